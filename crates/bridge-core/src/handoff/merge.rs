//! Merges a run's patch with the checkout's current files. It works in a temporary index and object
//! folder, so the user's repository is not written.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;
use gix::ObjectId;

use super::workspace::Git;
use crate::sys::{Error, Result};

/// The checkout before and after a patch, as git would store it.
pub(super) struct Merge<'a> {
    git: Git<'a>,
    scratch: tempfile::TempDir,
    before: BTreeMap<RepoPath, ObjectId>,
    after: BTreeMap<RepoPath, ObjectId>,
    /// The patch from `before` to `after`. It is applied instead of the run's patch, whose hunks
    /// git would put wherever their context fits.
    pub patch: Vec<u8>,
}

impl<'a> Merge<'a> {
    /// Of the paths of `patch`, `present` are those that the checkout has and `gone` are the rest.
    pub fn new(
        git: &Git<'a>,
        patch: &[u8],
        gone: &[RepoPath],
        present: &[RepoPath],
    ) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let git = git.with_private_store(scratch.path())?;

        git.text(&["read-tree", "HEAD"])?;
        let tree_before = git.stage(gone, present)?;
        let before = git.staged_ids()?;

        require_base_blobs(&git, patch)?;
        git.apply(patch.into(), &["--cached", "--3way"])?;
        let tree_after = git.text(&["write-tree"])?;

        let patch = git.patch(&tree_before, &tree_after)?;
        Ok(Self {
            after: git.staged_ids()?,
            git,
            scratch,
            before,
            patch,
        })
    }

    /// Returns what the file at `path` must hold after the patch, or none if git will write just
    /// that. `on_disk` is what it holds now.
    ///
    /// Git writes what it stores, which lacks what a clean filter strips and may have other line
    /// ends.
    pub fn exact_content(&self, path: &RepoPath, on_disk: &[u8]) -> Result<Option<Vec<u8>>> {
        let after = self.after.get(path);
        let Some(before) = self.before.get(path) else {
            return Ok(None);
        };
        if Some(before) == after {
            // Git writes a file anew even to change its mode.
            return Ok(Some(on_disk.to_vec()));
        }
        if self.stores_exactly(path, on_disk) {
            return Ok(None);
        }

        let base = self.checked_out(path, before)?;
        if base == on_disk {
            return Ok(None);
        }
        let base = with_line_ends_of(on_disk, base);
        let Some(after) = after else {
            // The patch deletes the file, which is safe only if git can bring all of it back.
            return if base == on_disk {
                Ok(None)
            } else {
                Err(would_lose(path))
            };
        };

        let patched = with_line_ends_of(on_disk, self.checked_out(path, after)?);
        if base == on_disk {
            return Ok(Some(patched));
        }
        self.merge_texts(on_disk, &base, &patched)
            .map(Some)
            .map_err(|_| would_lose(path))
    }

    /// Whether git stores `on_disk` for `path` byte for byte.
    pub fn stores_exactly(&self, path: &RepoPath, on_disk: &[u8]) -> bool {
        let Some(stored) = self.before.get(path) else {
            return false;
        };
        gix::objs::compute_hash(stored.kind(), gix::objs::Kind::Blob, on_disk)
            .is_ok_and(|id| id == *stored)
    }

    /// The new path that the patch moves the file at `path` to, unchanged.
    pub fn moved_to(&self, path: &RepoPath) -> Option<&RepoPath> {
        if self.after.contains_key(path) {
            return None;
        }
        let id = self.before.get(path)?;

        // If two files with this content are gone, it is not known which went where.
        let mut removed = only_in(&self.before, &self.after, id);
        if removed.nth(1).is_some() {
            return None;
        }
        only_in(&self.after, &self.before, id).next()
    }

    /// What git stores for `path` after the patch.
    pub fn stored_content(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some(id) = self.after.get(path) else {
            return Ok(None);
        };
        let command = self.git.command(["cat-file", "blob", &id.to_string()]);
        self.git.run(command, Vec::new()).map(Some)
    }

    /// What git would write to `path` for the blob `id`.
    fn checked_out(&self, path: &RepoPath, id: &ObjectId) -> Result<Vec<u8>> {
        let mut command = self.git.command(["cat-file", "--filters", "--path"]);
        command
            .arg(&*path.as_bytes().to_os_str_lossy())
            .arg(id.to_string());
        self.git.run(command, Vec::new())
    }

    /// Makes a three-way merge. A conflict is an error.
    fn merge_texts(&self, ours: &[u8], base: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let mut command = self.git.command(["merge-file", "--stdout"]);
        for (name, text) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = self.scratch.path().join(name);
            fs_err::write(&file, text)?;
            command.arg(file);
        }
        self.git.run(command, Vec::new())
    }
}

/// Fails if git no longer has the old content of each file in `patch`.
///
/// Without it, git would place hunks by their context alone. It prunes that content after some
/// weeks if the run started from uncommitted work.
fn require_base_blobs(git: &Git<'_>, patch: &[u8]) -> Result<()> {
    // Each file has a line `index OLD..NEW`, where OLD is all zeros for a new file.
    let old_ids = patch
        .lines()
        .filter_map(|line| line.strip_prefix(b"index ")?.split_str("..").next())
        .filter(|id| id.iter().any(|digit| *digit != b'0'));

    let look_up = git.command(["cat-file", "--batch-check"]);
    let answers = git.run(look_up, bstr::join("\n", old_ids))?;
    if answers.contains_str("missing") {
        return Err(Error::Refused(
            "Git no longer has the files that the run started from.".into(),
        ));
    }
    Ok(())
}

/// The paths that hold the blob `id` in `files`, and are not in `other` at all.
fn only_in<'a>(
    files: &'a BTreeMap<RepoPath, ObjectId>,
    other: &BTreeMap<RepoPath, ObjectId>,
    id: &ObjectId,
) -> impl Iterator<Item = &'a RepoPath> {
    files
        .iter()
        .filter(move |(path, blob)| *blob == id && !other.contains_key(path))
        .map(|(path, _)| path)
}

fn would_lose(path: &RepoPath) -> Error {
    Error::Refused(format!(
        "{path} holds content that git does not store, and the patch would destroy it."
    ))
}

/// Gives `text` the line ends of `example`, unless that is binary or has no single kind of them.
fn with_line_ends_of(example: &[u8], text: Vec<u8>) -> Vec<u8> {
    let line_ends = example.find_iter("\n").count();
    if line_ends == 0 || example.contains(&0) {
        return text;
    }

    let crlf_ends = example.find_iter("\r\n").count();
    if crlf_ends == 0 {
        text.replace("\r\n", "\n")
    } else if crlf_ends == line_ends {
        text.replace("\r\n", "\n").replace("\n", "\r\n")
    } else {
        text
    }
}
