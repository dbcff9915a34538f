//! The contents of a worktree's files, and the check of what a model cites from them.

use std::{
    io::Read,
    path::{Component, PathBuf},
};

use codex_peek_contract::{Change, Content, Remark, RepoPath, secrets::is_secret_file};

use super::Checkout;
use crate::{
    git::{Blob, Repositories, TEXT_LIMIT},
    snapshot::Snapshot,
    sys::{child, join},
};

pub(crate) struct Files<'a> {
    checkout: &'a Checkout,
    snapshot: &'a Snapshot,
    pub repositories: Repositories<'a>,
}

impl<'a> Files<'a> {
    pub fn new(checkout: &'a Checkout, snapshot: &'a Snapshot) -> Self {
        Self {
            checkout,
            snapshot,
            repositories: Repositories::new(checkout.root(), snapshot.repositories()),
        }
    }

    pub fn blob(&self, path: &RepoPath, content: Content) -> Option<Blob> {
        let Some(entry) = content else {
            return Some(Blob::Text(Vec::new()));
        };
        self.checkout
            .worktree()
            .object(entry.id)
            .or_else(|| self.repositories.blob(path, entry.id))
    }

    pub fn text(&self, path: &RepoPath, content: Content) -> Option<Vec<u8>> {
        if let Blob::Text(text) = self.blob(path, content)? {
            Some(text)
        } else {
            None
        }
    }

    /// What `path` holds now.
    pub fn content(&self, path: &RepoPath) -> Content {
        self.snapshot.get(path)
    }

    pub fn holds_now(&self, path: &RepoPath, content: Content) -> bool {
        self.content(path) == content
    }

    pub fn is_ignored_on_disk(&self, path: &RepoPath) -> bool {
        self.content(path).is_none() && join(self.checkout.root(), path.as_bytes()).is_file()
    }

    /// The files in `folder` that hold secrets by their names, ignored ones too.
    pub fn secret_files_in(&self, folder: &[u8]) -> Vec<RepoPath> {
        // A folder that the change has deleted holds none.
        let entries = std::fs::read_dir(join(self.checkout.root(), folder))
            .into_iter()
            .flatten()
            .flatten();
        let paths = entries.map(|entry| child(folder, entry.file_name().as_encoded_bytes()).into());
        paths.filter(is_secret_file).collect()
    }

    /// Up to `limit` bytes of the plain file at `path`, with no conversion.
    pub fn start_on_disk(&self, path: &RepoPath, limit: u64) -> Option<Vec<u8>> {
        let file = join(self.checkout.root(), path.as_bytes());
        if !file.symlink_metadata().ok()?.is_file() {
            return None;
        }
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .ok()?
            .take(limit)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(bytes)
    }

    pub fn check_citation(&self, remark: &mut Remark, change: &Change) {
        let Some(cited) = remark.file.as_deref().map(PathBuf::from) else {
            return;
        };
        let relative = cited.strip_prefix(self.checkout.root()).unwrap_or(&cited);
        let spellings = [
            Ok(relative),
            relative.strip_prefix("a"),
            relative.strip_prefix("b"),
        ]
        .into_iter()
        .flatten();
        let mut paths = spellings.filter_map(|path| {
            let parts = path.components().filter(|part| *part != Component::CurDir);
            let parts = parts.map(|part| {
                if let Component::Normal(name) = part {
                    name.to_str()
                } else {
                    None
                }
            });
            Some(RepoPath::from(parts.collect::<Option<Vec<_>>>()?.join("/")))
        });
        let on_disk = |path: &RepoPath| {
            Some(join(self.checkout.root(), path.as_bytes()))
                .filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
        };
        let known = paths.find(|path| {
            change.get(path).is_some()
                || self.snapshot.get(path).is_some()
                || on_disk(path).is_some()
        });
        let Some(path) = known else {
            return remark.check_citation(&[""; 0]);
        };
        remark.file = Some(path.to_string());
        if is_secret_file(&path) {
            remark.quote = None;
            return;
        }
        let sides = change
            .get(&path)
            .map_or([self.snapshot.get(&path), None], |edit| {
                [edit.after, edit.before]
            });
        let stored = sides.into_iter().filter_map(|side| self.text(&path, side));
        let ignored = on_disk(&path).filter(|file| {
            sides == [None; 2] && file.metadata().is_ok_and(|file| file.len() <= TEXT_LIMIT)
        });
        let versions = stored
            .chain(ignored.and_then(|file| std::fs::read(file).ok()))
            .chain([Vec::new()]);
        remark.check_citation(
            &versions
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
                .collect::<Vec<_>>(),
        );
    }
}
