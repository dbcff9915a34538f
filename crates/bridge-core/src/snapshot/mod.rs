//! Snapshots: what every tracked or unignored file holds, by the ids that a commit would give them.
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

use std::{cmp::Ordering, collections::BTreeMap, fmt, sync::OnceLock};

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
        let at = self.position(folder)?;
        let files = self.folder(at).files;
        let start = |rest: &mut Reader<'_>| {
            Some((files.len() - rest.0.len()) as u32).filter(|_| rest.file().is_some())
        };
        let offsets = self.offsets[at].get_or_init(|| Reader(files).all(start).collect());
        let file = |offset: &u32| Reader(&files[*offset as usize..]).file();
        file(
            &offsets[offsets
                .binary_search_by_key(&Some(name), |offset| Some(file(offset)?.name))
                .ok()?],
        )?
        .entry()
    }

    /// What has changed since `earlier`.
    pub fn since(&self, earlier: &Self) -> Change {
        let (mut old, mut new) = (earlier.folders().peekable(), self.folders().peekable());
        let pairs = std::iter::from_fn(|| match (old.peek(), new.peek()) {
            (None, None) => None,
            (Some(before), Some(after)) => Some(match before.path.cmp(after.path) {
                Ordering::Less => [old.next(), None],
                Ordering::Equal => [old.next(), new.next()],
                Ordering::Greater => [None, new.next()],
            }),
            _ => Some([old.next(), new.next()]),
        });
        let differing = pairs.filter(|[before, after]| {
            before.map(|folder| folder.files) != after.map(|folder| folder.files)
        });
        let edits = differing.flat_map(|sides| {
            let mut by_name = BTreeMap::<&[u8], [Content; 2]>::new();
            for (side, folder) in sides.iter().enumerate() {
                for file in Reader(folder.map_or(&[], |folder| folder.files)).all(Reader::file) {
                    by_name.entry(file.name).or_default()[side] = file.entry();
                }
            }
            let path = sides[0].or(sides[1]).map_or(&[][..], |folder| folder.path);
            let changed = by_name
                .into_iter()
                .filter(|(_, [before, after])| before != after);
            changed.map(move |(name, [before, after])| {
                (child(path, name).into(), Edit { before, after })
            })
        });
        edits.collect()
    }

    /// Whether it has a file or a folder at `path`.
    pub(crate) fn has(&self, path: &[u8]) -> bool {
        self.position(path).is_some() || self.get(&path.to_vec().into()).is_some()
    }

    /// The folders that `earlier` does not have, or in which other ignore rules may have applied then.
    pub(crate) fn folders_with_other_rules(&self, earlier: &Self) -> Vec<Vec<u8>> {
        let has_other_rules = |folder: &FolderView<'_>| {
            let then = earlier
                .position(folder.path)
                .map(|at| earlier.folder(at).facts.ignore_key);
            folder.facts.role != Role::LeftOut && then != Some(folder.facts.ignore_key)
        };
        self.folders()
            .filter(has_other_rules)
            .map(|folder| folder.path.to_vec())
            .collect()
    }

    /// Up to `limit` files from all over the tree, each with its stamp unless that proves nothing.
    pub(crate) fn sample(&self, limit: usize) -> Vec<(Vec<u8>, Option<Stamp>)> {
        let all = || {
            self.folders().flat_map(|folder| {
                Reader(folder.files)
                    .all(Reader::file)
                    .map(move |file| (folder.path, file))
            })
        };
        let chosen = all().step_by(all().count().div_ceil(limit).max(1));
        let trusted =
            |stamp| Some(stamp).filter(|stamp| ![Stamp::UNTRUSTED, Stamp::ABSENT].contains(stamp));
        chosen
            .map(|(folder, file)| (child(folder, file.name), trusted(file.stamp)))
            .collect()
    }

    /// Outer ones first.
    pub(crate) fn repositories(&self) -> &[Repository] {
        &self.parsed.repositories
    }

    fn folder(&self, at: usize) -> FolderView<'_> {
        Reader(&self.bytes[self.parsed.folders[at].clone()])
            .folder()
            .expect("each record was parsed on loading")
    }

    fn folders(&self) -> impl Iterator<Item = FolderView<'_>> {
        (0..self.parsed.folders.len()).map(|at| self.folder(at))
    }

    fn position(&self, path: &[u8]) -> Option<usize> {
        self.parsed
            .folders
            .binary_search_by_key(&Some(path), |range| {
                Reader(&self.bytes[range.clone()]).bytes()
            })
            .ok()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.files()).finish()
    }
}
