//! Merging a run's patch with the files as they are, in a store of our own.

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
    /// The patch from one to the other. By itself, git would put a hunk of the run's patch wherever its context fits.
    pub patch: Vec<u8>,
}

impl<'a> Merge<'a> {
    /// `gone` and `present` are the paths of `patch`, by whether the checkout has them.
    pub fn new(
        git: &Git<'a>,
        patch: &[u8],
        gone: &[RepoPath],
        present: &[RepoPath],
    ) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let git = git.with_private_store(scratch.path())?;
        git.text(&["read-tree", "HEAD"])?;
        let ours = git.stage(gone, present)?;
        let before = git.staged_ids()?;
        // Without a file's old content git falls back on the context. It drops that of a dirty base after some weeks.
        let bases = patch
            .lines()
            .filter_map(|line| line.strip_prefix(b"index ")?.split_str("..").next());
        let bases = bstr::join(
            "\n",
            bases.filter(|id| id.iter().any(|digit| *digit != b'0')),
        );
        if git
            .run(git.command(["cat-file", "--batch-check"]), bases)?
            .contains_str("missing")
        {
            return Err(Error::Refused(
                "Git no longer has the files that the run started from.".into(),
            ));
        }
        git.apply(patch.into(), &["--cached", "--3way"])?;
        let patch = git.patch(&ours, &git.text(&["write-tree"])?)?;
        Ok(Self {
            after: git.staged_ids()?,
            git,
            scratch,
            before,
            patch,
        })
    }

    /// What the file at `path`, which holds `on_disk`, must hold after the patch, if git would not write that itself.
    /// Git writes what it stores, without what a clean filter strips and with line ends of its own.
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
        self.merge_texts([on_disk, &base, &patched])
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
        // With two files of one content, it is not known which went where.
        let mut gone = self
            .before
            .iter()
            .filter(|(old, held)| *held == id && !self.after.contains_key(old));
        let mut new = self
            .after
            .iter()
            .filter(|(new, held)| *held == id && !self.before.contains_key(new));
        if gone.nth(1).is_some() {
            None
        } else {
            new.next().map(|(path, _)| path)
        }
    }

    /// What git stores for `path` after the patch.
    pub fn stored_content(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let read = |id: &ObjectId| {
            self.git.run(
                self.git.command(["cat-file", "blob", &id.to_string()]),
                Vec::new(),
            )
        };
        self.after.get(path).map(read).transpose()
    }

    /// What git would write to `path` for the blob `id`.
    fn checked_out(&self, path: &RepoPath, id: &ObjectId) -> Result<Vec<u8>> {
        let mut command = self.git.command(["cat-file", "--filters", "--path"]);
        command
            .arg(&*path.as_bytes().to_os_str_lossy())
            .arg(id.to_string());
        self.git.run(command, Vec::new())
    }

    /// Merges ours, the base and theirs. A conflict is an error.
    fn merge_texts(&self, texts: [&[u8]; 3]) -> Result<Vec<u8>> {
        let mut command = self.git.command(["merge-file", "--stdout"]);
        for (name, text) in ["ours", "base", "theirs"].into_iter().zip(texts) {
            let file = self.scratch.path().join(name);
            fs_err::write(&file, text)?;
            command.arg(file);
        }
        self.git.run(command, Vec::new())
    }
}

fn would_lose(path: &RepoPath) -> Error {
    Error::Refused(format!(
        "{path} holds content that git does not store, and the patch would destroy it."
    ))
}

/// `text` with the line ends that all lines of `model` have, if they agree.
fn with_line_ends_of(model: &[u8], text: Vec<u8>) -> Vec<u8> {
    let lines = model.find_iter("\n").count();
    match model.find_iter("\r\n").count() {
        _ if lines == 0 || model.contains(&0) => text,
        0 => text.replace("\r\n", "\n"),
        crlf if crlf == lines => text.replace("\r\n", "\n").replace("\n", "\r\n"),
        _ => text,
    }
}
