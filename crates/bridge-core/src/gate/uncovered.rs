//! The part of a change that no proof covers.

use codex_peek_contract::{Change, Coverage, Edit, Entry, Followed, ProofIndex, RepoPath};
use jiff::Timestamp;

use super::Gate;
use crate::{
    attribution::{Attribution, Files},
    sys::Result,
};

/// Follows the proofs of `path` line by line. `None` if no proof is about it, or if `edit` has no two texts to compare.
pub(crate) fn follow_lines(
    index: &ProofIndex,
    files: &Files<'_>,
    path: &RepoPath,
    edit: &Edit,
) -> Option<Followed> {
    if !index.mentions(path) || edit.after.is_none() {
        return None;
    }
    let before = files.text(path, edit.before)?;
    let after = files.text(path, edit.after)?;
    Some(index.follow(path, edit, [&before, &after]))
}

impl Gate {
    /// What of `change` has no proof. Where some lines of a file have one, its edit starts from a version with those.
    pub(super) fn uncovered(
        &self,
        attribution: &Attribution<'_>,
        mut change: Change,
    ) -> Result<Change> {
        let proofs = self
            .store
            .proofs_since(attribution.checkout(), Timestamp::MIN)?;
        let index = ProofIndex::from_iter(&proofs);
        let files = &attribution.files;

        change.retain(|path, edit| {
            if index.coverage(path, edit) != Coverage::Uncovered {
                return false;
            }
            let (Some(followed), Some(after)) =
                (follow_lines(&index, files, path, edit), edit.after)
            else {
                return true;
            };
            if followed.coverage != Coverage::Uncovered {
                return false;
            }
            // With no line to point at, it is the file's mode or its existence that lacks a proof.
            if !followed.lines.is_empty() && !followed.proven_text.is_empty() {
                edit.before = Some(Entry {
                    id: files.keep_text(&followed.proven_text, after.id),
                    ..edit.before.unwrap_or(after)
                });
            }
            true
        });
        Ok(change)
    }
}
