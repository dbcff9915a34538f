//! The difference between two snapshots of a worktree.

mod content;
mod path;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{
    content::{BlobId, Content, Entry, FileMode, InvalidId},
    path::RepoPath,
};

/// How one path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edit {
    /// What it held.
    pub before: Content,
    /// What it holds.
    pub after: Content,
}

/// The paths that differ between two snapshots, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Change(BTreeMap<RepoPath, Edit>);

impl Change {
    /// A change of one path.
    pub fn of(path: impl Into<RepoPath>, before: Content, after: Content) -> Self {
        Self::from_iter([(path.into(), Edit { before, after })])
    }

    /// How `path` changed, if it did.
    pub fn get(&self, path: &RepoPath) -> Option<&Edit> {
        self.0.get(path)
    }

    /// Whether `path` changed.
    pub(crate) fn contains(&self, path: &RepoPath) -> bool {
        self.0.contains_key(path)
    }

    /// Each path with its edit.
    pub fn iter(&self) -> impl Iterator<Item = (&RepoPath, &Edit)> {
        self.0.iter()
    }

    /// The paths.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.keys()
    }

    /// The number of paths.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The number of files, as a person would count them: one that has moved unchanged counts once.
    pub fn count_files(&self) -> usize {
        let mut deleted = BTreeMap::<Entry, usize>::new();
        for edit in self.0.values() {
            if let (Some(content), None) = (edit.before, edit.after) {
                *deleted.entry(content).or_default() += 1;
            }
        }
        let mut moves = 0;
        for edit in self.0.values() {
            if let (None, Some(content)) = (edit.before, edit.after)
                && let Some(left @ 1..) = deleted.get_mut(&content)
            {
                *left -= 1;
                moves += 1;
            }
        }
        self.len() - moves
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets `keep` alter each edit, then drops those that it rejects or that no longer change anything.
    pub fn retain(&mut self, mut keep: impl FnMut(&RepoPath, &mut Edit) -> bool) {
        self.0
            .retain(|path, edit| keep(path, edit) && edit.before != edit.after);
    }

    /// The paths of both changes. Where both have a path, the edit is that of `other`.
    pub(crate) fn overlaid_with(self, other: Self) -> Self {
        self.into_iter().chain(other).collect()
    }

    /// The edits that `other` does not have as they are.
    pub(crate) fn except(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.retain(|path, edit| other.get(path) != Some(edit));
        rest
    }

    /// What someone who has seen `earlier` has yet to see. A path that has left the change shows as undone.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut unseen = Vec::new();
        for (path, seen) in earlier.iter() {
            if !self.contains(path) {
                let undone = Edit {
                    before: seen.after,
                    after: seen.before,
                };
                unseen.push((path.clone(), undone));
            }
        }

        for (path, edit) in self.iter() {
            // What was seen can be skipped only if it started from the same content.
            let before = match earlier.get(path) {
                Some(seen) if seen.before == edit.before => seen.after,
                _ => edit.before,
            };
            unseen.push((path.clone(), Edit { before, ..*edit }));
        }
        Self::from_iter(unseen)
    }
}

impl IntoIterator for Change {
    type Item = (RepoPath, Edit);
    type IntoIter = std::collections::btree_map::IntoIter<RepoPath, Edit>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Edits that change nothing are left out.
impl FromIterator<(RepoPath, Edit)> for Change {
    fn from_iter<I: IntoIterator<Item = (RepoPath, Edit)>>(edits: I) -> Self {
        Self(
            edits
                .into_iter()
                .filter(|(_, edit)| edit.before != edit.after)
                .collect(),
        )
    }
}
