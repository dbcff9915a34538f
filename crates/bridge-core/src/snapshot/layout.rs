//! A snapshot as bytes. It is read in place, so that checking one costs little more than a `stat` for each file.
//!
//! ```text
//! file:   MAGIC, generation, watched paths, repositories, folders (sorted by path), CRC-32 of all that
//! folder: path, three stamps, three keys, role, subfolder names, files (sorted by name)
//! entry:  name, stamp, mode, id
//! ```
//! Numbers are little-endian, and each string or list follows its length in bytes as a `u32`.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::{Entry, FileMode};

use super::disk::Stamp;
use crate::git::{GitDirs, Repository};

const MAGIC: &[u8] = b"codex-peek snapshot 1\n";
const MODES: [FileMode; 3] = [FileMode::File, FileMode::Executable, FileMode::Symlink];
const ROLES: [Role; 3] = [Role::Ordinary, Role::Repository, Role::LeftOut];

/// A file outside the snapshot that it depends on, such as an index or a global ignore file.
pub(super) type Watched = (PathBuf, Stamp);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Ordinary,
    Repository,
    /// A linked worktree, which has its own snapshots.
    LeftOut,
}

/// All of a folder's record but its lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Facts {
    pub stamp: Stamp,
    pub gitignore: Stamp,
    pub gitattributes: Stamp,
    /// A hash of the rules that decide which names are ignored here.
    pub ignore_key: u64,
    /// A hash of the rules that decide how content is converted.
    pub conversion_key: u64,
    /// A hash of what the index tracks here.
    pub tracked_key: u64,
    pub role: Role,
}

/// A folder's record. Its two lists are still encoded, and a [`Reader`] goes through them.
#[derive(Clone, Copy)]
pub(super) struct FolderView<'a> {
    pub path: &'a [u8],
    pub facts: Facts,
    pub subfolders: &'a [u8],
    pub files: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) struct FileView<'a> {
    pub name: &'a [u8],
    pub stamp: Stamp,
    mode: u8,
    id: &'a [u8],
}

impl FileView<'_> {
    pub fn entry(&self) -> Option<Entry> {
        Some(Entry {
            mode: *MODES.get(usize::from(self.mode))?,
            id: self.id.try_into().ok()?,
        })
    }
}

pub(super) struct Parsed {
    pub generation: u64,
    pub watched: Vec<Watched>,
    pub repositories: Vec<Repository>,
    /// Where each folder's record is in the snapshot's bytes.
    pub folders: Vec<Range<usize>>,
}

/// The bytes that are left to decode. Each method takes one value off the front, or gives `None` if there is none.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// What lies between `header` and the checksum, if both are right.
    pub fn checked(bytes: &'a [u8], header: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(body).to_le_bytes() != *checksum {
            return None;
        }
        body.strip_prefix(header).map(Self)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    fn number(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_le_bytes(self.array()?);
        self.0.split_off(..length as usize)
    }

    fn path(&mut self) -> Option<PathBuf> {
        Some(self.bytes()?.to_path_lossy().into_owned())
    }

    fn stamp(&mut self) -> Option<Stamp> {
        Some(Stamp {
            size: self.number()?,
            modified: self.number()? as i64,
            changed: self.number()? as i64,
            inode: self.number()?,
        })
    }

    fn repository(&mut self) -> Option<Repository> {
        Some(Repository {
            prefix: self.bytes()?.to_vec(),
            dirs: GitDirs {
                git: self.path()?,
                common: self.path()?,
            },
        })
    }

    pub(super) fn file(&mut self) -> Option<FileView<'a>> {
        Some(FileView {
            name: self.bytes()?,
            stamp: self.stamp()?,
            mode: self.byte()?,
            id: self.bytes()?,
        })
    }

    pub(super) fn folder(mut self) -> Option<FolderView<'a>> {
        let path = self.bytes()?;
        let facts = Facts {
            stamp: self.stamp()?,
            gitignore: self.stamp()?,
            gitattributes: self.stamp()?,
            ignore_key: self.number()?,
            conversion_key: self.number()?,
            tracked_key: self.number()?,
            role: *ROLES.get(usize::from(self.byte()?))?,
        };
        Some(FolderView {
            path,
            facts,
            subfolders: self.bytes()?,
            files: self.bytes()?,
        })
    }

    /// Decodes one `item` after another, until that fails.
    pub fn all<T>(
        mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || item(&mut self))
    }
}

pub(super) fn parse(bytes: &[u8]) -> Option<Parsed> {
    let mut reader = Reader::checked(bytes, MAGIC)?;
    let generation = reader.number()?;
    let watched = Reader(reader.bytes()?)
        .all(|list| Some((list.path()?, list.stamp()?)))
        .collect();
    let repositories = Reader(reader.bytes()?).all(Reader::repository).collect();

    let mut folders = Vec::new();
    while !reader.0.is_empty() {
        let record = reader.bytes()?;
        // Checking each record here lets later reads rely on it.
        Reader(record).folder()?;
        let end = bytes.len() - size_of::<u32>() - reader.0.len();
        folders.push(end - record.len()..end);
    }
    Some(Parsed {
        generation,
        watched,
        repositories,
        folders,
    })
}

/// Encodes values for a [`Reader`].
#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
    /// Ends with the checksum.
    pub fn checked(mut self) -> Vec<u8> {
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0
    }

    fn number(&mut self, number: u64) {
        self.0.extend(number.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend((bytes.len() as u32).to_le_bytes());
        self.0.extend_from_slice(bytes);
    }

    fn path(&mut self, path: &Path) {
        self.bytes(path.as_os_str().as_encoded_bytes());
    }

    fn stamp(&mut self, stamp: Stamp) {
        self.number(stamp.size);
        self.number(stamp.modified as u64);
        self.number(stamp.changed as u64);
        self.number(stamp.inode);
    }

    /// Writes the length once `content` has written the rest.
    fn nested(&mut self, content: impl FnOnce(&mut Self)) {
        let start = self.0.len() + 4;
        self.0.extend([0; 4]);
        content(self);
        let length = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn file(&mut self, name: &[u8], stamp: Stamp, entry: Entry) {
        self.bytes(name);
        self.stamp(stamp);
        self.position_in(&MODES, entry.mode);
        self.bytes(entry.id.as_bytes());
    }

    fn folder(&mut self, folder: &FolderView<'_>) {
        let facts = &folder.facts;
        self.bytes(folder.path);
        self.stamp(facts.stamp);
        self.stamp(facts.gitignore);
        self.stamp(facts.gitattributes);
        self.number(facts.ignore_key);
        self.number(facts.conversion_key);
        self.number(facts.tracked_key);
        self.position_in(&ROLES, facts.role);
        self.bytes(folder.subfolders);
        self.bytes(folder.files);
    }

    /// Writes `value` as one byte, which is its position in `table`.
    fn position_in<T: PartialEq>(&mut self, table: &[T], value: T) {
        if let Some(position) = table.iter().position(|known| *known == value) {
            self.0.push(position as u8);
        }
    }
}

pub(super) fn write(
    generation: u64,
    watched: &[Watched],
    repositories: &[Repository],
    folders: &mut [FolderView<'_>],
) -> Vec<u8> {
    // This only estimates the capacity. The fixed fields of a record take about 140 bytes.
    let size: usize = folders
        .iter()
        .map(|folder| folder.path.len() + folder.subfolders.len() + folder.files.len() + 140)
        .sum();
    let mut writer = Writer(Vec::with_capacity(size + 4096));

    writer.0.extend(MAGIC);
    writer.number(generation);
    writer.nested(|list| {
        for (path, stamp) in watched {
            list.path(path);
            list.stamp(*stamp);
        }
    });
    writer.nested(|list| {
        for Repository { prefix, dirs } in repositories {
            list.bytes(prefix);
            list.path(&dirs.git);
            list.path(&dirs.common);
        }
    });

    folders.sort_unstable_by_key(|folder| folder.path);
    for folder in folders {
        writer.nested(|record| record.folder(folder));
    }
    writer.checked()
}
