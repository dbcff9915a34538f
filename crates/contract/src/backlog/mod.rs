//! The implementers' edits that have had no pass, and the search for them in a worktree's content.
//!
//! An edit belongs to the project, not to a worktree or a path. It is recorded as the `traces` of its lines, and ends
//! only when a pass or a waiver has covered them. Whether a worktree holds it is asked of the content (`search`), so
//! a stash, a merge or a rename needs no code here. `tracker` keeps a worktree's ledger in step with the answers.

mod altered;
mod carrying;
mod common;
mod diff;
mod findings;
mod lines;
mod matching;
mod migration;
mod recording;
mod search;
mod settling;
mod shelf;
mod sightings;
mod traces;
mod tracker;
mod undo;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::tracker::Whereabouts;
use self::{findings::SharedFindings, traces::Traces};
pub use self::{
    recording::Commit,
    shelf::Shelved,
    tracker::{Changed, Tracker},
    workspace::{Origin, Workspace},
};
use crate::{Edit, Entry, RepoPath};

/// Edits and origins are numbered in the order in which they were recorded.
type EditId = u64;
type OriginId = u64;

/// The edits of one project that no pass covers, wherever they are now. Keep it between calls; it serialises with
/// serde. A [`Tracker`] adds to it and searches it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    /// It grows with every change to `edits`, and also gives the ids.
    revision: u64,
    edits: BTreeMap<EditId, OwedEdit>,
    origins: BTreeMap<OriginId, Origin>,
    /// By the name of each worktree, the edits that it held when it was last looked at.
    present: BTreeMap<String, BTreeSet<EditId>>,
    findings: SharedFindings,
    /// Whether its edits are the user's own, so that what the user then writes over one is part of it.
    #[serde(skip)]
    is_the_users: bool,
}

/// One edit of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OwedEdit {
    /// Where it was made.
    path: RepoPath,
    /// It starts from a content that holds no other edit of the backlog.
    edit: Edit,
    body: Body,
    /// Its own origin, and those of the edits that it builds on.
    origins: BTreeSet<OriginId>,
    /// The backlog's revision when it last changed.
    revision: u64,
    /// When it was recorded, or last left a worktree.
    last_seen: Timestamp,
    /// Whether `body` is only a part of `edit`, since the rest has had a pass or is someone else's.
    is_partial: bool,
    /// Whether the user is told of it while it is shelved. A version that was replaced by a later one is not listed,
    /// nor a commit that was not left anywhere. Both are still recognised.
    is_listed: bool,
}

/// What an edit is recognised by.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Body {
    Lines(Traces),
    /// Its result, at its own path. This is a deleted file, or a change of only braces and blank lines.
    Whole,
    /// Its result, at any path. This is a binary, secret or lock file, or one past the limit of lines.
    Opaque,
    /// It comes from an older version's ledger, and its lines have not been read yet.
    Unread,
}

impl Backlog {
    /// Whether it has no edit, shelved or not.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// Every content that its edits refer to. A store of contents must keep them.
    pub fn contents(&self) -> impl Iterator<Item = Entry> {
        let sides = self
            .edits
            .values()
            .flat_map(|owed| [owed.edit.before, owed.edit.after]);
        sides.flatten()
    }

    /// Where its edits come from, oldest first.
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.origins.values()
    }

    fn first_origin(&self, owed: &OwedEdit) -> Option<&Origin> {
        self.origins.get(owed.origins.first()?)
    }

    fn next_revision(&mut self) -> u64 {
        self.revision += 1;
        self.revision
    }
}
