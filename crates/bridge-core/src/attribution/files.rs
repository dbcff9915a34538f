//! The contents of a worktree's files, and the check of what a model cites from them.

use std::{
    cell::RefCell,
    collections::HashMap,
    io::Read,
    path::{Component, Path, PathBuf},
};

use codex_peek_contract::{BlobId, Change, Content, Remark, RepoPath, secrets::is_secret_file};
use tracing::debug;

use super::Checkout;
use crate::{
    git::{Blob, Repositories, TEXT_LIMIT},
    snapshot::Snapshot,
    sys::{OrLog, child, join},
};

/// Reads the versions of a worktree's files: those in a snapshot, in git and on disk.
pub(crate) struct Files<'a> {
    checkout: &'a Checkout,
    snapshot: &'a Snapshot,
    pub repositories: Repositories<'a>,
    /// The versions that were worked out here and could not be stored, as in a sandbox.
    unstored: RefCell<HashMap<BlobId, Blob>>,
}

impl<'a> Files<'a> {
    pub fn new(checkout: &'a Checkout, snapshot: &'a Snapshot) -> Self {
        Self {
            checkout,
            snapshot,
            repositories: Repositories::new(checkout.root(), snapshot.repositories()),
            unstored: RefCell::default(),
        }
    }

    /// Looks `content` up in the worktree's own store, then in git. A file that does not exist reads as empty text.
    pub fn blob(&self, path: &RepoPath, content: Content) -> Option<Blob> {
        let Some(entry) = content else {
            return Some(Blob::Text(Vec::new()));
        };
        self.checkout
            .worktree()
            .object(entry.id)
            .or_else(|| self.repositories.blob(path, entry.id))
            .or_else(|| self.unstored.borrow().get(&entry.id).cloned())
    }

    /// Whether git stores `content` encrypted.
    pub fn is_encrypted(&self, content: Content) -> bool {
        content.is_some_and(|entry| self.checkout.worktree().object(entry.id) == Some(Blob::Secret))
    }

    /// Makes a version readable that no file here has held.
    pub fn keep(&self, id: BlobId, blob: Blob) {
        if self.repositories.has_blob(id) {
            return;
        }
        if let Err(error) = self.checkout.worktree().keep_object(id, &blob) {
            debug!(%error, "could not store a version of a file");
            self.unstored.borrow_mut().insert(id, blob);
        }
    }

    /// Makes `text` readable as a version, and returns an id for it of the same kind as `like`.
    pub fn keep_text(&self, text: &[u8], like: BlobId) -> BlobId {
        let id = git_id(text, like).unwrap_or_else(|| BlobId::of(text));
        self.keep(id, Blob::Text(text.to_vec()));
        id
    }

    pub fn text(&self, path: &RepoPath, content: Content) -> Option<Vec<u8>> {
        match self.blob(path, content)? {
            Blob::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What `path` holds now.
    pub fn content(&self, path: &RepoPath) -> Content {
        self.snapshot.get(path)
    }

    pub fn holds_now(&self, path: &RepoPath, content: Content) -> bool {
        self.content(path) == content
    }

    /// Whether `path` is a file on disk that the snapshot leaves out.
    pub fn is_ignored_on_disk(&self, path: &RepoPath) -> bool {
        self.content(path).is_none() && join(self.checkout.root(), path.as_bytes()).is_file()
    }

    /// The files in `folder` whose names mark them as holding secrets, including ignored files.
    pub fn secret_files_in(&self, folder: &[u8]) -> Vec<RepoPath> {
        // Listing fails for a folder that the change has deleted, and such a folder holds no secrets.
        let Ok(entries) = std::fs::read_dir(join(self.checkout.root(), folder)) else {
            return Vec::new();
        };
        entries
            .flatten()
            .map(|entry| child(folder, entry.file_name().as_encoded_bytes()).into())
            .filter(is_secret_file)
            .collect()
    }

    /// Up to `limit` bytes of the plain file at `path`, with no conversion.
    pub fn start_on_disk(&self, path: &RepoPath, limit: u64) -> Option<Vec<u8>> {
        let file = self.plain_file_on_disk(path)?;
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(file).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        if let Err(error) = read {
            debug!(%path, %error, "could not read the start of a file");
            return None;
        }
        Some(bytes)
    }

    /// The full path of `path`, if it is a plain file. A symlink is not followed.
    fn plain_file_on_disk(&self, path: &RepoPath) -> Option<PathBuf> {
        let file = join(self.checkout.root(), path.as_bytes());
        let is_plain = file
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        is_plain.then_some(file)
    }

    /// Checks what `remark` cites against the file that it names, and normalises that name.
    pub fn check_citation(&self, remark: &mut Remark, change: &Change) {
        let Some(cited) = remark.file.as_deref() else {
            return;
        };
        let Some(path) = self.resolve_cited_path(Path::new(cited), change) else {
            // With no version to compare with, the remark is marked as unconfirmed.
            let no_versions: [&str; 0] = [];
            remark.check_citation(&no_versions);
            return;
        };

        remark.file = Some(path.to_string());
        if is_secret_file(&path) {
            remark.quote = None;
            return;
        }
        remark.check_citation(&self.citable_versions(&path, change));
    }

    /// Finds the file that a model means. It may give an absolute path, or keep the `a/` or `b/` of a diff header.
    fn resolve_cited_path(&self, cited: &Path, change: &Change) -> Option<RepoPath> {
        let relative = cited.strip_prefix(self.checkout.root()).unwrap_or(cited);
        let spellings = [
            Ok(relative),
            relative.strip_prefix("a"),
            relative.strip_prefix("b"),
        ];

        for spelling in spellings.into_iter().flatten() {
            let Some(path) = to_repo_path(spelling) else {
                continue;
            };
            let is_known = change.get(&path).is_some()
                || self.snapshot.get(&path).is_some()
                || self.plain_file_on_disk(&path).is_some();
            if is_known {
                return Some(path);
            }
        }
        None
    }

    /// The texts of `path` that a model may have quoted from, newest first.
    fn citable_versions(&self, path: &RepoPath, change: &Change) -> Vec<String> {
        let sides = match change.get(path) {
            Some(edit) => [edit.after, edit.before],
            None => [self.snapshot.get(path), None],
        };
        let mut versions: Vec<_> = sides
            .into_iter()
            .filter_map(|side| self.text(path, side))
            .collect();

        let is_ignored = sides == [None; 2];
        if is_ignored && let Some(bytes) = self.read_small_file(path) {
            versions.push(bytes);
        }
        // An empty list would mean that the file does not exist, but it may only have no text to show.
        versions.push(Vec::new());

        versions
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            .collect()
    }

    /// The plain file at `path` as it is on disk, unless it is larger than [`TEXT_LIMIT`].
    fn read_small_file(&self, path: &RepoPath) -> Option<Vec<u8>> {
        let file = self.plain_file_on_disk(path)?;
        let is_small = file
            .metadata()
            .is_ok_and(|metadata| metadata.len() <= TEXT_LIMIT);
        if !is_small {
            return None;
        }
        std::fs::read(file)
            .inspect_err(|error| debug!(%path, %error, "could not read a cited file"))
            .ok()
    }
}

/// Returns `None` for a path that could lead out of the worktree, or that is not UTF-8.
fn to_repo_path(path: &Path) -> Option<RepoPath> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.to_str()?),
            Component::CurDir => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(RepoPath::from(names.join("/")))
}

/// The id that git would give `text`, so that a proof from it fits a commit that has it.
fn git_id(text: &[u8], like: BlobId) -> Option<BlobId> {
    let kind = gix::oid::try_from_bytes(like.as_bytes()).ok()?.kind();
    let id =
        gix::objs::compute_hash(kind, gix::objs::Kind::Blob, text).or_log("cannot hash a text")?;
    id.as_bytes().try_into().ok()
}
