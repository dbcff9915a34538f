//! Keeping one worktree's ledger in step with the project's backlog.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Backlog, Commit, EditId, Origin, Workspace, recording::Recording, search::Search,
    sightings::Sightings,
};
use crate::{
    Action, Change, Content, Contract, Edit, Ending, Entry, Event, Finding, FindingId, Ledger,
    Proof, Record, RepoPath, TaskEntry, TaskKind, Turn, UnknownFinding,
};

/// Where a worktree held work without a pass when it was last looked at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Whereabouts {
    pub(super) in_files: Sightings,
    /// Only for the paths whose file differs from the commit.
    in_commit: Sightings,
    /// The edits of requested reviews that did not pass. They are not an implementer's, so they stay in this worktree.
    pub(super) requested: Backlog,
    pub(super) requested_in_files: Sightings,
}

impl Whereabouts {
    pub fn contents(&self) -> impl Iterator<Item = Entry> {
        let edits = self
            .in_files
            .change()
            .into_iter()
            .chain(self.in_commit.change());
        let sides = edits
            .flat_map(|(_, edit)| [edit.before, edit.after])
            .flatten();
        sides.chain(self.requested.contents())
    }
}

/// What has changed in a worktree since its last [`Tracker`].
#[derive(Clone, Debug, Default)]
pub struct Changed {
    /// The paths whose content differs, in the files or in the commit that is checked out.
    pub paths: BTreeSet<RepoPath>,
    /// Whether that commit does not descend from the one that was checked out then.
    pub has_switched: bool,
}

/// One worktree's ledger together with the project's backlog, for as long as the files stay as they are.
///
/// Use it in place of [`Ledger::record`], [`Ledger::decide`] and [`Ledger::waive`] where work can move: where turns
/// overlap, people edit by hand or git is used. Record the implementer's new work, then call [`Self::search`].
pub struct Tracker<'a> {
    /// The worktree's ledger. Its debt is up to date after [`Self::search`].
    pub ledger: &'a mut Ledger,
    backlog: &'a mut Backlog,
    workspace: &'a dyn Workspace,
    now: Timestamp,
    /// The paths that the next search has to look at.
    unsearched: BTreeSet<RepoPath>,
}

impl<'a> Tracker<'a> {
    /// A tracker for `workspace` as it is `now`.
    pub fn new(
        ledger: &'a mut Ledger,
        backlog: &'a mut Backlog,
        workspace: &'a dyn Workspace,
        changed: Changed,
        now: Timestamp,
    ) -> Self {
        let seen = &mut ledger.whereabouts;
        seen.requested.is_the_users = true;
        for backlog in [&mut *backlog, &mut seen.requested] {
            backlog.expire(now);
            backlog.read_unread(workspace);
        }

        let mut unsearched = changed.paths;
        for sightings in [&mut seen.in_files, &mut seen.requested_in_files] {
            unsearched.extend(sightings.changed(|path| workspace.file(path)));
            if changed.has_switched {
                // What a switch has put in place was not edited, and has to show its work anew.
                for path in &unsearched {
                    sightings.forget(path);
                }
            }
        }
        let stale = seen.in_files.take_stale(backlog);
        seen.in_files.refresh(&stale, backlog, workspace);
        unsearched.extend(stale);
        Self {
            ledger,
            backlog,
            workspace,
            now,
            unsearched,
        }
    }

    /// Records what an implementer has changed in the files. Tell the ledger whose it is with [`Ledger::engage`].
    pub fn record(&mut self, change: &Change, origin: &Origin) {
        let recording = self.recording(origin);
        self.backlog
            .add_change(change, &mut self.ledger.whereabouts.in_files, recording);
        self.unsearched.extend(change.paths().cloned());
    }

    /// Records what an implementer has committed or stashed, whether or not that is in the files.
    pub fn record_commit(&mut self, commit: &Commit, origin: &Origin) {
        self.backlog.add_commit(commit, self.recording(origin));
    }

    fn recording<'o>(&self, origin: &'o Origin) -> Recording<'o>
    where
        'a: 'o,
    {
        Recording {
            workspace: self.workspace,
            origin,
            now: self.now,
        }
    }

    /// Looks for the backlog's edits in what has changed, and makes those that it finds the ledger's debt.
    pub fn search(&mut self) {
        let origin = self.undated_origin();
        let recording = self.recording(&origin);
        self.backlog
            .follow_edits(&mut self.ledger.whereabouts.in_files, recording);

        let paths = std::mem::take(&mut self.unsearched);
        self.search_for_requested(paths.clone());
        self.search_for_owed(paths);

        let seen = &self.ledger.whereabouts;
        let mut present = seen.in_files.ids();
        let requested_present = seen.requested_in_files.ids();
        present.extend(seen.in_commit.ids());
        let [debt, committed, requested] =
            [&seen.in_files, &seen.in_commit, &seen.requested_in_files].map(|sightings| {
                let mut change = sightings.change();
                change.retain(|path, _| !self.workspace.is_ignored(path));
                change
            });
        self.ledger.observe(debt, committed, requested);

        let name = self.workspace.name();
        let requested = &mut self.ledger.whereabouts.requested;
        requested.note_present(name.clone(), requested_present, self.now);
        self.backlog.note_present(name, present, self.now);

        let seen = std::mem::take(&mut self.ledger.whereabouts);
        self.backlog
            .findings
            .hand_to(self.ledger, &seen.in_files, &seen.in_commit);
        self.ledger.whereabouts = seen;
        self.forget_left_work_that_is_back();
    }

    fn search_for_owed(&mut self, mut paths: BTreeSet<RepoPath>) {
        let Whereabouts {
            in_files,
            in_commit,
            ..
        } = &mut self.ledger.whereabouts;
        paths.extend(in_files.take_stale(self.backlog));
        paths.extend(in_commit.take_stale(self.backlog));
        if paths.is_empty() {
            return;
        }

        let search = Search::new(self.backlog, self.workspace);
        for path in &paths {
            let file = self.workspace.file(path);
            let found = search.find(path, file, in_files.at(path));
            in_files.note_found(path, file, &found);

            let committed = if self.backlog.is_empty() {
                file
            } else {
                self.workspace.committed(path)
            };
            if committed == file {
                in_commit.forget(path);
            } else {
                let found = search.find(path, committed, None);
                in_commit.note_found(path, committed, &found);
            }
        }
    }

    fn search_for_requested(&mut self, mut paths: BTreeSet<RepoPath>) {
        let Whereabouts {
            requested,
            requested_in_files: sightings,
            ..
        } = &mut self.ledger.whereabouts;
        paths.extend(sightings.take_stale(requested));
        let search = Search::new(requested, self.workspace);
        for path in &paths {
            let file = self.workspace.file(path);
            let found = search.find(path, file, sightings.at(path));
            sightings.note_found(path, file, &found);
        }
    }

    /// Of `versions`, the work that has no pass and is not in this worktree. It is listed as shelved from now on.
    pub fn shelve(&mut self, versions: &BTreeMap<RepoPath, Content>) -> Change {
        let mut left = Vec::new();
        for (path, edit, ids) in self.work_elsewhere(versions) {
            for id in ids {
                if let Some(owed) = self.backlog.edits.get_mut(&id) {
                    owed.is_listed = true;
                }
            }
            left.push((path, edit));
        }
        left.into_iter().collect()
    }

    fn work_elsewhere(
        &self,
        versions: &BTreeMap<RepoPath, Content>,
    ) -> Vec<(RepoPath, Edit, BTreeSet<EditId>)> {
        let seen = &self.ledger.whereabouts;
        let mut present = seen.in_files.ids();
        present.extend(seen.in_commit.ids());

        let search = Search::new(self.backlog, self.workspace);
        let mut elsewhere = Vec::new();
        for (path, &after) in versions {
            let found = search.find(path, after, None);
            let absent = &found.ids() - &present;
            if !absent.is_empty() && !self.workspace.is_ignored(path) {
                let before = found.before;
                elsewhere.push((path.clone(), Edit { before, after }, absent));
            }
        }
        elsewhere
    }

    fn forget_left_work_that_is_back(&mut self) {
        let mut all_left = self.ledger.take_left_work();
        for change in all_left.values_mut().flat_map(BTreeMap::values_mut) {
            let versions = change
                .iter()
                .map(|(path, edit)| (path.clone(), edit.after))
                .collect();
            let still_left = self.work_elsewhere(&versions).into_iter();
            *change = still_left.map(|(path, edit, _)| (path, edit)).collect();
        }
        for (turn, places) in all_left {
            for (place, change) in places {
                self.ledger.note_left(&turn, place, change);
            }
        }
    }

    /// Where the worktree's work without a pass comes from, oldest first.
    pub fn origins(&self) -> Vec<&Origin> {
        let whereabouts = &self.ledger.whereabouts;
        let ids = &whereabouts.in_files.ids() | &whereabouts.in_commit.ids();
        let edits = ids.iter().filter_map(|id| self.backlog.edits.get(id));
        let origins: BTreeSet<_> = edits.flat_map(|owed| &owed.origins).collect();
        origins
            .iter()
            .filter_map(|id| self.backlog.origins.get(id))
            .collect()
    }

    /// What that work was for, oldest first.
    pub fn task(&self) -> Vec<TaskEntry> {
        let mut task = Vec::new();
        for origin in self.origins() {
            if !origin.whole_task.is_empty() {
                TaskEntry::merge(&mut task, origin.whole_task.iter().cloned());
            } else if task.last().is_none_or(|last| last.text != origin.task) {
                task.push(TaskEntry::new(TaskKind::Prompt, &origin.task));
            }
        }
        task
    }

    /// As [`Ledger::decide`]. A pass ends the edits that it was shown, in every worktree.
    pub fn decide(&mut self, contract: &Contract, turn: &Turn<'_>, event: Event) -> Action {
        match self.update(|ledger| ledger.decide(contract, turn, event)) {
            Action::End(ending) => Action::End(self.ledger.with_remaining_work(turn.id, ending)),
            other => other,
        }
    }

    /// As [`Ledger::waive`].
    pub fn waive(
        &mut self,
        contract: &Contract,
        ids: &[FindingId],
        reason: &str,
    ) -> Result<(Vec<Finding>, Option<Proof>), UnknownFinding> {
        let now = self.now;
        self.update(|ledger| ledger.waive(contract, ids, reason, now))
    }

    /// Waives the work of `turn`, whose prompt asked for that. A file with unreviewed work that may be another
    /// turn's is left as it is, since a waiver covers a whole file.
    pub fn skip(&mut self, contract: &Contract, turn: &str, reason: &str) -> Ending {
        let seen = &self.ledger.whereabouts;
        let is_own = |id: &EditId| {
            let origins = self
                .backlog
                .edits
                .get(id)
                .into_iter()
                .flat_map(|owed| &owed.origins);
            let mut origins = origins.filter_map(|id| self.backlog.origins.get(id));
            origins.all(|origin| origin.turns == [turn])
        };
        let mut paths = self.ledger.paths_changed_by(turn);
        paths.retain(|path| {
            (&seen.in_files.ids_at(path) | &seen.in_commit.ids_at(path))
                .iter()
                .all(is_own)
        });

        let now = self.now;
        self.update(|ledger| ledger.skip(contract, turn, &paths, reason, now))
    }

    /// The paths at which another version of the files, such as a commit, holds work without a pass. `content` tells
    /// what a path holds there. Only the paths at which such work was made or is now are looked at.
    pub fn owed_in(&self, content: impl Fn(&RepoPath) -> Content) -> Vec<RepoPath> {
        let mut paths: BTreeSet<_> = self
            .backlog
            .edits
            .values()
            .map(|owed| owed.path.clone())
            .collect();
        paths.extend(self.ledger.without_pass().paths().cloned());

        let search = Search::new(self.backlog, self.workspace);
        let seen = &self.ledger.whereabouts.in_files;
        let is_owed = |path: &RepoPath| {
            let version = content(path);
            // What the files hold is known better than a search could tell.
            if version == self.workspace.file(path) {
                return seen.at(path).is_some();
            }
            !search.find(path, version, None).ids().is_empty()
        };
        paths
            .into_iter()
            .filter(|path| !self.workspace.is_ignored(path) && is_owed(path))
            .collect()
    }

    /// Lets the ledger decide something, and carries over to the backlog what that has ended or added.
    fn update<T>(&mut self, decide: impl FnOnce(&mut Ledger) -> T) -> T {
        self.backlog
            .findings
            .learn(self.ledger, &self.ledger.whereabouts.in_files);
        let old_debt = self.ledger.debt();
        let old_committed = self.ledger.committed();
        let old_requested = self.ledger.requested_edits.change.clone();
        let first_record = self.ledger.records.len();
        let result = decide(self.ledger);

        let ledger = &mut *self.ledger;
        self.backlog
            .findings
            .learn(ledger, &ledger.whereabouts.in_files);
        self.backlog
            .findings
            .note_ended(&ledger.records[first_record..]);
        self.settle_proofs(first_record);
        self.follow_requested(&old_requested);

        // A waiver has no proof of its own for what only the commit held.
        let waived = old_committed.except(&self.ledger.committed);
        let seen = &mut self.ledger.whereabouts;
        self.backlog
            .settle(&waived, &mut seen.in_commit, self.workspace);

        // A file that changed during its review is owed from the content that passed.
        let late_edits = self.ledger.debt.change.except(&old_debt);
        for path in late_edits.paths() {
            seen.in_files.forget(path);
        }
        self.record(&late_edits, &self.undated_origin());

        self.search();
        result
    }

    fn settle_proofs(&mut self, first_record: usize) {
        let seen = &mut self.ledger.whereabouts;
        for record in &mut self.ledger.records[first_record..] {
            if let Record::Proof(proof) = record {
                proof.add_lines(|path, version| self.workspace.text(path, version));
                let change = &proof.change;
                self.unsearched.extend(change.paths().cloned());
                self.backlog
                    .settle(change, &mut seen.in_files, self.workspace);
                seen.requested
                    .settle(change, &mut seen.requested_in_files, self.workspace);
            }
        }
    }

    /// Ends the requested edits of `old` that the ledger no longer has, and adds its new ones.
    fn follow_requested(&mut self, old: &Change) {
        let origin = self.undated_origin();
        let recording = self.recording(&origin);
        let new = &self.ledger.requested_edits.change;
        let Whereabouts {
            requested,
            requested_in_files: sightings,
            ..
        } = &mut self.ledger.whereabouts;
        requested.settle(&old.except(new), sightings, self.workspace);
        requested.add_change(&new.except(old), sightings, recording);
    }

    /// The origin of edits that no commit is known to be older than.
    fn undated_origin(&self) -> Origin {
        Origin {
            worktree: self.workspace.name(),
            ..Origin::default()
        }
    }
}
