//! The part of a worktree's files that has no pass.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Change, Edit, RepoPath};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Debt {
    /// For each path, from what it would hold without that work to what it holds.
    #[serde(rename = "awake")]
    pub change: Change,
    /// The edits that were not in the files, as version 0.1.0 stored them. A backlog takes them in.
    #[serde(rename = "asleep", skip_serializing_if = "BTreeMap::is_empty")]
    pub stashed: BTreeMap<RepoPath, Vec<Edit>>,
}

impl Debt {
    pub fn is_empty(&self) -> bool {
        self.change.is_empty()
    }

    pub fn owes(&self, path: &RepoPath) -> bool {
        self.change.contains(path)
    }

    /// Adds a later change of the files.
    pub fn add(&mut self, later: &Change) {
        let mut edits: BTreeMap<_, _> = std::mem::take(&mut self.change).into_iter().collect();
        for (path, edit) in later.iter() {
            edits.entry(path.clone()).or_insert(*edit).after = edit.after;
        }
        self.change = edits.into_iter().collect();
    }

    pub fn forget(&mut self, mut is_forgotten: impl FnMut(&RepoPath) -> bool) {
        self.change.retain(|path, _| !is_forgotten(path));
    }

    /// Takes out what has been `covered`. Edits that were made since then stay.
    pub fn settle(&mut self, covered: &Change) {
        self.change.retain(|path, owed| {
            if let Some(edit) = covered.get(path)
                && edit.before == owed.before
            {
                owed.before = edit.after;
            }
            true
        });
    }
}
