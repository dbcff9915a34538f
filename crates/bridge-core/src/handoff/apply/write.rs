//! Writes a patch to the checkout, keeping the line ends and the content that git does not store.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;

use super::backup::{Backup, FileState};
use crate::{
    handoff::{merge::Merge, workspace::Git},
    sys::{Result, join},
};

/// All that applying a patch will write, worked out before any file is touched.
pub(super) struct PlannedWrite<'a> {
    backup: &'a Backup,
    merge: Merge<'a>,
    /// The contents that must replace what git writes.
    exact_contents: BTreeMap<RepoPath, Vec<u8>>,
}

impl<'a> PlannedWrite<'a> {
    /// Fails if `patch` conflicts with the checkout.
    pub fn new(git: &Git<'a>, patch: &[u8], backup: &'a Backup) -> Result<Self> {
        let mut gone = Vec::new();
        let mut present = Vec::new();
        for (path, saved) in &backup.files {
            if *saved == FileState::Absent {
                gone.push(path.clone());
            } else {
                present.push(path.clone());
            }
        }
        let merge = Merge::new(git, patch, &gone, &present)?;

        let mut exact_contents = BTreeMap::new();
        for (path, saved) in &backup.files {
            let FileState::File(on_disk, _) = saved else {
                continue;
            };
            // Looking for a move reads the whole index, so skip it where git would write the same
            // bytes anyway.
            if !merge.stores_exactly(path, on_disk)
                && let Some(new_path) = merge.moved_to(path)
            {
                exact_contents.insert(new_path.clone(), on_disk.clone());
            } else if let Some(content) = merge.exact_content(path, on_disk)? {
                exact_contents.insert(path.clone(), content);
            }
        }
        Ok(Self {
            backup,
            merge,
            exact_contents,
        })
    }

    /// Whether the checkout already has all that the patch does.
    pub fn is_empty(&self) -> bool {
        self.merge.patch.is_empty()
    }

    /// Patches the checkout. After an error, the caller must restore the backup.
    pub fn write(&self, git: &Git<'_>) -> Result<()> {
        git.apply(self.merge.patch.clone(), &[])?;
        for (path, saved) in &self.backup.files {
            self.correct_content(path, saved)?;
        }
        self.backup.restore_permissions()?;
        Ok(())
    }

    /// Rewrites the file at `path` if what git has written there is not what it should hold.
    fn correct_content(&self, path: &RepoPath, saved: &FileState) -> Result<()> {
        let root = &self.backup.root;
        let FileState::File(new, _) = FileState::read(root, path.as_bytes())? else {
            return Ok(());
        };

        let file = join(root, path.as_bytes());
        if let Some(content) = self.exact_contents.get(path) {
            fs_err::write(file, content)?;
        } else if let FileState::File(old, _) = saved
            && new.contains_str("\r\n")
            && !old.contains_str("\r\n")
            && let Some(stored) = self.merge.stored_content(path)?
            && stored == new.replace("\r\n", "\n")
        {
            // The file had LF, and only git's conversion has given it CRLF.
            fs_err::write(file, stored)?;
        }
        Ok(())
    }
}
