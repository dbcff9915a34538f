//! What is remembered about a worktree between calls.

use std::collections::BTreeSet;

use codex_peek_contract::{Content, Ledger, RepoPath};
use serde::{Deserialize, Serialize};

use crate::git::Marks;

/// All that the gate keeps about one worktree. It serialises with serde.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorktreeState {
    /// Its debt, findings and alerts.
    pub ledger: Ledger,
    /// The reflogs when the debt was last compared with the files.
    pub(crate) marks: Marks,
    /// Each stashed edit that was sought in a path's content and not found, so that it is not sought there again.
    #[serde(default)]
    pub(crate) not_merged: BTreeSet<(RepoPath, [Content; 3])>,
}
