//! What was found in one set of files when they were last looked at.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Backlog, EditId, Workspace,
    search::{Found, Search},
};
use crate::{Change, Content, Edit, RepoPath};

/// The paths that hold some of a backlog's edits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sightings {
    /// The backlog's revision at the last look.
    revision: u64,
    paths: BTreeMap<RepoPath, Sighting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// From what the path would hold without the edits to what it holds.
    pub edit: Edit,
    pub ids: BTreeSet<EditId>,
}

impl Sightings {
    pub fn change(&self) -> Change {
        self.paths
            .iter()
            .map(|(path, seen)| (path.clone(), seen.edit))
            .collect()
    }

    pub(super) fn ids(&self) -> BTreeSet<EditId> {
        self.paths
            .values()
            .flat_map(|seen| &seen.ids)
            .copied()
            .collect()
    }

    pub(super) fn at(&self, path: &RepoPath) -> Option<&Sighting> {
        self.paths.get(path)
    }

    pub(super) fn ids_at(&self, path: &RepoPath) -> BTreeSet<EditId> {
        self.paths
            .get(path)
            .map(|seen| seen.ids.clone())
            .unwrap_or_default()
    }

    /// The paths that hold any of `ids`.
    pub(super) fn paths_with(&self, ids: &BTreeSet<EditId>) -> impl Iterator<Item = &RepoPath> {
        let holding = self
            .paths
            .iter()
            .filter(|(_, seen)| !seen.ids.is_disjoint(ids));
        holding.map(|(path, _)| path)
    }

    /// Forgets the paths whose present content `covered` has settled, so that nothing is carried over from it.
    pub(super) fn forget_settled(&mut self, covered: &Change) {
        self.paths
            .retain(|path, seen| covered.get(path) != Some(&seen.edit));
    }

    pub(super) fn forget(&mut self, path: &RepoPath) {
        self.paths.remove(path);
    }

    pub(super) fn note(&mut self, path: &RepoPath, edit: Edit, ids: BTreeSet<EditId>) {
        if edit.before == edit.after {
            self.paths.remove(path);
        } else {
            self.paths.insert(path.clone(), Sighting { edit, ids });
        }
    }

    pub(super) fn note_found(&mut self, path: &RepoPath, after: Content, found: &Found) {
        let before = found.before;
        self.note(path, Edit { before, after }, found.ids());
    }

    /// The paths whose answer may differ because the backlog has changed since the last call.
    pub(super) fn take_stale(&mut self, backlog: &Backlog) -> BTreeSet<RepoPath> {
        let mut stale = BTreeSet::new();
        let last = std::mem::replace(&mut self.revision, backlog.revision);
        if last == backlog.revision {
            return stale;
        }
        for owed in backlog.edits.values().filter(|owed| owed.revision > last) {
            stale.insert(owed.path.clone());
        }
        let has_changed = |id| {
            backlog
                .edits
                .get(id)
                .is_none_or(|owed| owed.revision > last)
        };
        for (path, seen) in &self.paths {
            if seen.ids.iter().any(has_changed) {
                stale.insert(path.clone());
            }
        }
        stale
    }

    /// Asks again what `paths` held, where they have been edited since. Lines that have had a pass in another worktree
    /// would otherwise be followed through that edit.
    pub(super) fn refresh(
        &mut self,
        paths: &BTreeSet<RepoPath>,
        backlog: &Backlog,
        workspace: &dyn Workspace,
    ) {
        let mut edited = self.changed(|path| workspace.file(path));
        edited.retain(|path| paths.contains(path));
        if edited.is_empty() {
            return;
        }
        let search = Search::new(backlog, workspace);
        for path in &edited {
            let content = self.paths[path].edit.after;
            let found = search.find(path, content, self.at(path));
            self.note_found(path, content, &found);
        }
    }

    /// The paths that hold other content than when they were seen.
    pub(super) fn changed(&self, content: impl Fn(&RepoPath) -> Content) -> Vec<RepoPath> {
        let changed = self
            .paths
            .iter()
            .filter(|(path, seen)| content(path) != seen.edit.after);
        changed.map(|(path, _)| path.clone()).collect()
    }
}
