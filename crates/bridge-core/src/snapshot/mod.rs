//! Snapshots: what every tracked or unignored file holds, by the ids that a commit would give them.
//!
//! A file's *stamp* is its size, times and inode, which show without reading it whether it has changed.
//!
//! The last snapshot is also the cache. `verify` compares its stamps with the disk, and only if any differs does
//! `scan` open a repository and read what has changed.

mod content;
mod disk;
mod layout;
mod objects;
mod rules;
mod scan;
mod verify;
mod worktree;

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    sync::OnceLock,
};

use bstr::ByteSlice;
use codex_peek_contract::{Change, Content, Edit, Entry, RepoPath};

use self::layout::{FolderView, Parsed, Role};
use crate::{git::Repository, sys::child};

#[cfg(feature = "scout")]
pub(crate) use self::layout::Writer;
pub use self::worktree::Worktree;
pub(crate) use self::{disk::Stamp, layout::Reader, rules::PLAIN_IGNORES};

/// The files of a worktree at one moment. Those of submodules and nested repositories are ordinary paths.
pub struct Snapshot {
    bytes: Vec<u8>,
    parsed: Parsed,
    /// For each folder that has been asked about, where its entries start.
    offsets: Vec<OnceLock<Vec<u32>>>,
}

impl Snapshot {
    fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let parsed = layout::parse(&bytes)?;
        Some(Self {
            offsets: vec![OnceLock::new(); parsed.folders.len()],
            parsed,
            bytes,
        })
    }

    /// A counter that grows with each snapshot of the worktree that differs from the one before.
    pub fn generation(&self) -> u64 {
        self.parsed.generation
    }

    /// A hash of every file's path and content. Unlike the generation, it stays the same when only their times differ.
    pub(crate) fn content_hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for file in self.files() {
            file.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Every path with what it holds, folder by folder.
    pub fn files(&self) -> impl Iterator<Item = (RepoPath, Entry)> {
        self.folders().flat_map(|folder| {
            Reader(folder.files)
                .all(Reader::file)
                .filter_map(move |file| Some((child(folder.path, file.name).into(), file.entry()?)))
        })
    }

    /// What `path` holds.
    pub fn get(&self, path: &RepoPath) -> Content {
        let (folder, name) = path
            .as_bytes()
            .rsplit_once_str("/")
            .unwrap_or((b"", path.as_bytes()));
        let position = self.position(folder)?;
        let files = self.folder(position).files;
        let offsets = self.offsets[position].get_or_init(|| entry_offsets(files));

        let file_at = |offset: u32| Reader(&files[offset as usize..]).file();
        let found = offsets
            .binary_search_by_key(&Some(name), |&offset| Some(file_at(offset)?.name))
            .ok()?;
        file_at(offsets[found])?.entry()
    }

    /// What has changed since `earlier`.
    pub fn since(&self, earlier: &Self) -> Change {
        let mut old = earlier.folders().peekable();
        let mut new = self.folders().peekable();
        let mut edits = Vec::new();

        // Both are sorted by path, so one pass pairs them up.
        loop {
            let order = match (old.peek(), new.peek()) {
                (Some(before), Some(after)) => before.path.cmp(after.path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => break,
            };
            match order {
                Ordering::Less => compare_folder(old.next(), None, &mut edits),
                Ordering::Equal => compare_folder(old.next(), new.next(), &mut edits),
                Ordering::Greater => compare_folder(None, new.next(), &mut edits),
            }
        }
        edits.into_iter().collect()
    }

    /// Whether it has a file or a folder at `path`.
    pub(crate) fn has(&self, path: &[u8]) -> bool {
        self.position(path).is_some() || self.get(&path.to_vec().into()).is_some()
    }

    /// The folders that `earlier` does not have, or in which other ignore rules may have applied then.
    pub(crate) fn folders_with_other_rules(&self, earlier: &Self) -> Vec<Vec<u8>> {
        let has_other_rules = |folder: &FolderView<'_>| {
            let earlier_key = earlier
                .position(folder.path)
                .map(|at| earlier.folder(at).facts.ignore_key);
            folder.facts.role != Role::LeftOut && earlier_key != Some(folder.facts.ignore_key)
        };
        self.folders()
            .filter(has_other_rules)
            .map(|folder| folder.path.to_vec())
            .collect()
    }

    /// Up to `limit` files from all over the tree, each with its stamp unless that is untrusted or absent.
    pub(crate) fn sample(&self, limit: usize) -> Vec<(Vec<u8>, Option<Stamp>)> {
        let all = || {
            self.folders().flat_map(|folder| {
                Reader(folder.files)
                    .all(Reader::file)
                    .map(move |file| (folder.path, file))
            })
        };
        let step = all().count().div_ceil(limit).max(1);

        let mut sample = Vec::new();
        for (folder, file) in all().step_by(step) {
            let is_usable = file.stamp != Stamp::UNTRUSTED && file.stamp != Stamp::ABSENT;
            sample.push((child(folder, file.name), is_usable.then_some(file.stamp)));
        }
        sample
    }

    /// The repositories in the tree, each before those inside it.
    pub(crate) fn repositories(&self) -> &[Repository] {
        &self.parsed.repositories
    }

    fn folder(&self, position: usize) -> FolderView<'_> {
        Reader(&self.bytes[self.parsed.folders[position].clone()])
            .folder()
            .expect("each record was parsed on loading")
    }

    fn folders(&self) -> impl Iterator<Item = FolderView<'_>> {
        (0..self.parsed.folders.len()).map(|at| self.folder(at))
    }

    /// Where the folder at `path` is in the sorted list of folders.
    fn position(&self, path: &[u8]) -> Option<usize> {
        self.parsed
            .folders
            .binary_search_by_key(&Some(path), |range| {
                Reader(&self.bytes[range.clone()]).bytes()
            })
            .ok()
    }
}

/// Where each entry starts in the encoded `files` of a folder.
fn entry_offsets(files: &[u8]) -> Vec<u32> {
    let mut offsets = Vec::new();
    let mut rest = Reader(files);
    loop {
        let offset = files.len() - rest.0.len();
        if rest.file().is_none() {
            return offsets;
        }
        offsets.push(offset as u32);
    }
}

/// Adds to `edits` the files that differ between two records of one folder.
fn compare_folder(
    old: Option<FolderView<'_>>,
    new: Option<FolderView<'_>>,
    edits: &mut Vec<(RepoPath, Edit)>,
) {
    let Some(folder) = old.or(new) else {
        return;
    };
    let old_files = old.map_or(&[][..], |folder| folder.files);
    let new_files = new.map_or(&[][..], |folder| folder.files);
    if old_files == new_files {
        return;
    }

    let unseen = Edit {
        before: None,
        after: None,
    };
    let mut by_name = BTreeMap::new();
    for file in Reader(old_files).all(Reader::file) {
        by_name.entry(file.name).or_insert(unseen).before = file.entry();
    }
    for file in Reader(new_files).all(Reader::file) {
        by_name.entry(file.name).or_insert(unseen).after = file.entry();
    }

    for (name, edit) in by_name {
        if edit.before != edit.after {
            edits.push((child(folder.path, name).into(), edit));
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.files()).finish()
    }
}
