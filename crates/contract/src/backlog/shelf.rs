//! Edits that no worktree holds now, and when they are forgotten.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Backlog, Body, EditId, OwedEdit};
use crate::{RepoPath, text::head};

/// How many of the newest origins keep their whole task. Of the others only the start is kept.
const WHOLE_TASKS: usize = 50;
const OLD_TASK_BYTES: usize = 300;
/// The bytes of all whole tasks together. The backlog is read at each Stop that has work, so it must stay small.
const WHOLE_TASK_BYTES: usize = 400_000;

/// Work without a pass that is in no worktree now, as after a stash. It counts again when it comes back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Shelved {
    /// The file that it changed.
    pub path: RepoPath,
    /// When it was last known to be in a worktree.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub since: Timestamp,
    /// What it was for.
    pub task: String,
}

impl Backlog {
    /// How long a shelved edit is recognised.
    pub const SHELF_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
    /// How many shelved edits are kept. The oldest go first.
    pub const MAX_SHELVED: usize = 5000;
    /// How many of them may be unlisted, as the versions are that the implementer has replaced.
    pub const MAX_UNLISTED: usize = 500;
    /// How many added lines they may have in all.
    pub const MAX_SHELVED_LINES: usize = 100_000;

    /// The shelved work, with one entry for each path.
    pub fn shelved(&self) -> Vec<Shelved> {
        let mut by_path = BTreeMap::new();
        for (_, owed) in self.absent().filter(|(_, owed)| owed.is_listed) {
            let origin = owed.origins.last().and_then(|id| self.origins.get(id));
            let shelved = Shelved {
                path: owed.path.clone(),
                since: owed.last_seen,
                task: origin.map(|origin| origin.task.clone()).unwrap_or_default(),
            };
            by_path.insert(&owed.path, shelved);
        }
        by_path.into_values().collect()
    }

    /// Shelves what only those worktrees held for whose name `is_gone` is true.
    pub fn forget_worktrees(&mut self, now: Timestamp, is_gone: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self
            .present
            .keys()
            .filter(|name| is_gone(name))
            .cloned()
            .collect();
        for name in gone {
            self.note_present(name, BTreeSet::new(), now);
        }
    }

    pub(super) fn note_present(&mut self, worktree: String, ids: BTreeSet<EditId>, now: Timestamp) {
        let earlier = self.present.remove(&worktree).unwrap_or_default();
        for id in earlier.difference(&ids) {
            if let Some(owed) = self.edits.get_mut(id) {
                owed.last_seen = now;
            }
        }
        if !ids.is_empty() {
            self.present.insert(worktree, ids);
        }
    }

    fn absent(&self) -> impl Iterator<Item = (&EditId, &OwedEdit)> {
        let is_present = |id| self.present.values().any(|ids| ids.contains(id));
        self.edits.iter().filter(move |(id, _)| !is_present(id))
    }

    /// Forgets the shelved edits that are past a limit, and all that only they needed.
    pub(super) fn expire(&mut self, now: Timestamp) {
        let mut shelf: Vec<_> = self.absent().collect();
        shelf
            .sort_by_key(|(id, owed)| (!owed.is_listed, std::cmp::Reverse((owed.last_seen, **id))));

        let mut expired = Vec::new();
        let mut unlisted = 0;
        let mut lines = 0;
        for (rank, (id, owed)) in shelf.into_iter().enumerate() {
            unlisted += usize::from(!owed.is_listed);
            if let Body::Lines(traces) = &owed.body {
                lines += traces.added.len();
            }
            let is_too_many = rank >= Self::MAX_SHELVED || unlisted > Self::MAX_UNLISTED;
            let is_too_old = now.duration_since(owed.last_seen) > Self::SHELF_LIFE;
            if is_too_many || is_too_old || lines > Self::MAX_SHELVED_LINES {
                expired.push(*id);
            }
        }
        for id in expired {
            self.edits.remove(&id);
            self.next_revision();
        }

        self.findings
            .forget_ended_edits(|id| self.edits.contains_key(id));
        self.forget_origins();
    }

    fn forget_origins(&mut self) {
        let needed: BTreeSet<_> = self.edits.values().flat_map(|owed| &owed.origins).collect();
        self.origins.retain(|id, _| needed.contains(id));
        let mut room = WHOLE_TASK_BYTES;
        for origin in self.origins.values_mut().rev() {
            let size = origin.whole_task.iter().map(|entry| entry.text.len()).sum();
            match room.checked_sub(size) {
                Some(left) => room = left,
                None => origin.whole_task.clear(),
            }
        }
        for origin in self.origins.values_mut().rev().skip(WHOLE_TASKS) {
            origin.whole_task.clear();
            origin.task = head(&origin.task, OLD_TASK_BYTES).into_owned();
        }
    }
}
