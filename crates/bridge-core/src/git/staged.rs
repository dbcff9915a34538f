//! What has been added to the index since some moment.

use codex_peek_contract::{Entry, RepoPath};
use jiff::Timestamp;

use super::{Trees, entry, full_index, references::may_be_written_since};
use crate::sys::{Result, child};

impl Trees {
    /// The entries of the index, each with `prefix` before its path, whose content git has first stored since `start`.
    /// Those that `is_skipped` accepts are left out.
    pub fn staged_since(
        &self,
        prefix: &[u8],
        start: Timestamp,
        is_skipped: impl Fn(&RepoPath, Entry) -> bool,
    ) -> Result<Vec<(RepoPath, Entry)>> {
        let mut staged = Vec::new();
        if !may_be_written_since(&self.repository.index_path(), start) {
            return Ok(staged);
        }

        let index = full_index(&self.repository)?;
        for file in index.entries() {
            let path = RepoPath::from(child(prefix, file.path(&index)));
            // The sides of a conflict are at the other stages.
            if file.stage_raw() == 0
                && let Some(mode) = file.mode.to_tree_entry_mode()
                && let Some(content) = entry(mode, &file.id)
                && !is_skipped(&path, content)
                && self.written_at(file.id) > Some(start)
            {
                staged.push((path, content));
            }
        }
        Ok(staged)
    }
}
