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
    /// Hashes of what decides which names are ignored here, how content is converted, and what the index tracks.
    pub ignore_key: u64,
    pub conversion_key: u64,
    pub tracked_key: u64,
    pub role: Role,
}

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
    pub folders: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// What lies between `header` and the checksum, if both are right.
    pub fn checked(bytes: &'a [u8], header: &[u8]) -> Option<Self> {
        let (body, _) = bytes
            .split_last_chunk()
            .filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum)?;
        body.strip_prefix(header).map(Self)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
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

    pub(super) fn file(&mut self) -> Option<FileView<'a>> {
        Some(FileView {
            name: self.bytes()?,
            stamp: self.stamp()?,
            mode: self.array::<1>()?[0],
            id: self.bytes()?,
        })
    }

    pub(super) fn folder(mut self) -> Option<FolderView<'a>> {
        let path = self.bytes()?;
        let (stamp, gitignore, gitattributes) = (self.stamp()?, self.stamp()?, self.stamp()?);
        let (ignore_key, conversion_key, tracked_key) =
            (self.number()?, self.number()?, self.number()?);
        let role = *ROLES.get(usize::from(self.array::<1>()?[0]))?;
        let facts = Facts {
            stamp,
            gitignore,
            gitattributes,
            ignore_key,
            conversion_key,
            tracked_key,
            role,
        };
        Some(FolderView {
            path,
            facts,
            subfolders: self.bytes()?,
            files: self.bytes()?,
        })
    }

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
    let repository = |list: &mut Reader<'_>| {
        Some(Repository {
            prefix: list.bytes()?.to_vec(),
            dirs: GitDirs {
                git: list.path()?,
                common: list.path()?,
            },
        })
    };
    let repositories = Reader(reader.bytes()?).all(repository).collect();
    let mut folders = Vec::new();
    while !reader.0.is_empty() {
        let record = reader.bytes()?;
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
        [
            stamp.size,
            stamp.modified as u64,
            stamp.changed as u64,
            stamp.inode,
        ]
        .into_iter()
        .for_each(|number| self.number(number));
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
        self.0.extend(
            MODES
                .iter()
                .position(|mode| *mode == entry.mode)
                .map(|index| index as u8),
        );
        self.bytes(entry.id.as_bytes());
    }
}

pub(super) fn write(
    generation: u64,
    watched: &[Watched],
    repositories: &[Repository],
    folders: &mut [FolderView<'_>],
) -> Vec<u8> {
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
    for FolderView {
        path,
        facts,
        subfolders,
        files,
    } in folders
    {
        writer.nested(|record| {
            record.bytes(path);
            [facts.stamp, facts.gitignore, facts.gitattributes]
                .into_iter()
                .for_each(|stamp| record.stamp(stamp));
            [facts.ignore_key, facts.conversion_key, facts.tracked_key]
                .into_iter()
                .for_each(|key| record.number(key));
            record.0.extend(
                ROLES
                    .iter()
                    .position(|role| *role == facts.role)
                    .map(|index| index as u8),
            );
            record.bytes(subfolders);
            record.bytes(files);
        });
    }
    writer.checked()
}
