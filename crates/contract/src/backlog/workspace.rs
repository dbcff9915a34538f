//! What the backlog needs to know about a worktree.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{BlobId, Content, Entry, RepoPath, TaskEntry};

/// A worktree at one moment. Only the first four methods are needed where there is no version control.
pub trait Workspace {
    /// A name that no other worktree of the project has.
    fn name(&self) -> String;

    /// What `path` holds.
    fn file(&self, path: &RepoPath) -> Content;

    /// The text of any version of a file, or `None` if it is not text, holds secrets or is lost.
    fn text(&self, path: &RepoPath, version: Entry) -> Option<Vec<u8>>;

    /// Makes `text` readable as a version, and returns an id for it of the same kind as `like`.
    fn keep(&self, text: &[u8], like: BlobId) -> BlobId;

    /// What `path` holds in the commit that is checked out.
    fn committed(&self, path: &RepoPath) -> Content {
        self.file(path)
    }

    /// What `path` held in the newest ancestors of that commit which are older than `origin`.
    fn earlier(&self, _path: &RepoPath, _origin: &Origin) -> Vec<Content> {
        Vec::new()
    }

    /// A few files that were in the folder of `path` then.
    fn earlier_siblings(&self, _path: &RepoPath, _origin: &Origin) -> Vec<(RepoPath, Entry)> {
        Vec::new()
    }

    /// Whether the contract leaves `path` out of reviews.
    fn is_ignored(&self, _path: &RepoPath) -> bool {
        false
    }
}

/// Where, when and why some edits were made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The [name](Workspace::name) of their worktree.
    pub worktree: String,
    /// A moment before the first of them, if one is known.
    pub since: Option<Timestamp>,
    /// The commit that was checked out then.
    pub commit: Option<String>,
    /// The turns that may have made them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<String>,
    /// What the user had asked for, in short.
    pub task: String,
    /// All that a reviewer needs to know of that. Only the newest origins keep it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub whole_task: Vec<TaskEntry>,
}
