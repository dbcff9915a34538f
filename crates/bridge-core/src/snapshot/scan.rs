//! Taking a new snapshot, reusing every folder and id that is known to be current.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use codex_peek_contract::{BlobId, Entry, FileMode, RepoPath};

use super::{
    Snapshot,
    content::{self, Converter, FILE_LIMIT, Filter},
    disk::{Folder, Kind, Stamp},
    layout::{self, Facts, FolderView, Reader, Role, Watched, Writer},
    objects::Objects,
    rules::{Rules, Tracked, key},
};
use crate::{
    git::{GitDirs, Repository},
    sys::{Error, Result, below, child, join},
};

const FILE_COUNT_LIMIT: usize = 1_000_000;
/// The most that one snapshot reads of files for which neither we nor git have an id.
const READ_LIMIT: u64 = 8 << 30;

pub(super) struct Scan<'a> {
    pub root: &'a Path,
    pub folder: &'a Folder,
    /// Our own state, which may lie inside the tree.
    pub state: &'a Path,
    pub objects: &'a Objects,
    /// The files to include although they are ignored.
    pub revealed: BTreeSet<RepoPath>,
    /// The last snapshot, and which of its folders are stale.
    pub last: Option<(&'a Snapshot, Vec<bool>)>,
    /// When the first stamp was taken, in nanoseconds since 1970.
    pub start: i64,
}

#[derive(Default)]
struct Found<'a> {
    watched: Vec<Watched>,
    repositories: Vec<Repository>,
    folders: Vec<Draft<'a>>,
    file_count: usize,
    bytes_to_read: u64,
}

struct Draft<'a> {
    path: Vec<u8>,
    facts: Facts,
    subfolders: Cow<'a, [u8]>,
    files: Cow<'a, [u8]>,
}

/// A file whose id is missing has yet to be read.
struct DraftFile {
    name: Vec<u8>,
    stamp: Stamp,
    mode: FileMode,
    id: Option<BlobId>,
}

/// The repository, or plain folder, that is being walked.
struct Context {
    prefix: Vec<u8>,
    rules: Rules,
    converter: Option<Option<Converter>>,
    index_is_same: bool,
    /// Reading waits until the walk is done, so that a tree over a limit is refused at once.
    unread: Vec<(usize, Vec<DraftFile>)>,
}

/// What a folder inherits: the keys of the ignore and conversion rules above it.
type Inherited = (u64, u64);

#[derive(Default)]
struct Listing {
    files: Vec<Vec<u8>>,
    subfolders: Vec<Vec<u8>>,
}

impl<'a> Scan<'a> {
    /// `revealed_list` is the file that `revealed` was read from.
    pub fn run(&self, generation: u64, revealed_list: Watched) -> Result<Vec<u8>> {
        let mut found = Found {
            watched: vec![revealed_list],
            ..Found::default()
        };
        self.repository(&mut found, b"", GitDirs::at(self.root))?;
        let folders = found.folders.iter().map(
            |Draft {
                 path,
                 facts,
                 subfolders,
                 files,
             }| FolderView {
                path,
                facts: *facts,
                subfolders,
                files,
            },
        );
        let mut folders: Vec<_> = folders.collect();
        Ok(layout::write(
            generation,
            &found.watched,
            &found.repositories,
            &mut folders,
        ))
    }

    fn repository(
        &self,
        found: &mut Found<'a>,
        prefix: &[u8],
        dirs: Option<GitDirs>,
    ) -> Result<()> {
        let root = join(self.root, prefix);
        let rules = if dirs.is_some() {
            Rules::of_repository(root)?
        } else {
            Rules::plain(root)
        };
        let mut inherited = (
            key(&(
                dirs.is_some(),
                rules.settings_key(&["core.ignoreCase"]),
                &self.revealed,
            )),
            rules.settings_key(CONVERSION_SETTINGS),
        );
        let mut index_is_same = true;
        if let Some(dirs) = dirs {
            let mut watch = |paths: Vec<PathBuf>| {
                let stamps: Vec<_> = paths
                    .iter()
                    .map(|path| Stamp::of(path).trusted_before(self.start))
                    .collect();
                found.watched.extend(paths.into_iter().zip(stamps.clone()));
                stamps
            };
            let [ignores, attributes, _] = rules.outside_files(&dirs).map(&mut watch);
            inherited = (
                self.extend_key(inherited.0, &ignores),
                self.extend_key(inherited.1, &attributes),
            );
            let index = dirs.git.join("index");
            let index = (index.clone(), watch(vec![index])[0]);
            index_is_same = index.1 != Stamp::UNTRUSTED
                && self
                    .last
                    .as_ref()
                    .is_some_and(|(last, _)| last.parsed.watched.contains(&index));
            found.repositories.push(Repository {
                prefix: prefix.to_vec(),
                dirs,
            });
        }
        let mut context = Context {
            prefix: prefix.to_vec(),
            rules,
            converter: None,
            index_is_same,
            unread: Vec::new(),
        };
        self.walk(found, &mut context, prefix, inherited, true)?;
        for (at, files) in std::mem::take(&mut context.unread) {
            found.folders[at].files = self
                .read(&mut context, &found.folders[at].path, files)?
                .into();
        }
        Ok(())
    }

    /// A rule file that has only just changed gives a key that matches no other.
    fn extend_key(&self, inherited: u64, stamps: &[Stamp]) -> u64 {
        key(&(
            inherited,
            stamps,
            stamps.contains(&Stamp::UNTRUSTED).then_some(self.start),
        ))
    }

    fn walk(
        &self,
        found: &mut Found<'a>,
        context: &mut Context,
        path: &[u8],
        inherited: Inherited,
        may_exist: bool,
    ) -> Result<()> {
        let last = self
            .last
            .as_ref()
            .and_then(|(last, stale)| last.position(path).map(|at| (last.folder(at), stale[at])));
        let unchanged = last.filter(|(_, stale)| !stale).map(|(last, _)| last.facts);
        let last = last.map(|(last, _)| last);
        let open = || self.folder.below(path).ok().filter(|_| may_exist);
        let folder = if unchanged.is_none() { open() } else { None };
        let stamp = |name: Option<&[u8]>| {
            let stamp = folder
                .as_ref()
                .map(|folder| name.map_or_else(|| folder.stamp(), |name| folder.stamp_of(name)));
            stamp.unwrap_or(Stamp::ABSENT).trusted_before(self.start)
        };
        let (own, gitignore, gitattributes) = match unchanged {
            Some(facts) => (facts.stamp, facts.gitignore, facts.gitattributes),
            None => (
                stamp(None),
                stamp(Some(b".gitignore")),
                stamp(Some(b".gitattributes")),
            ),
        };
        let (ignore_key, conversion_key) = (
            self.extend_key(inherited.0, &[gitignore]),
            self.extend_key(inherited.1, &[gitattributes]),
        );
        let mut facts = Facts {
            stamp: own,
            gitignore,
            gitattributes,
            ignore_key,
            conversion_key,
            tracked_key: 0,
            role: Role::Ordinary,
        };

        let is_top = path == context.prefix;
        let may_be_repository = unchanged.map_or_else(
            || stamp(Some(b".git")) != Stamp::ABSENT,
            |facts| facts.role != Role::Ordinary,
        );
        if is_top && context.rules.repository.is_some() {
            facts.role = Role::Repository;
        } else if let Some(dirs) = (may_be_repository && !is_top)
            .then(|| GitDirs::at(&join(self.root, path)))
            .flatten()
        {
            if dirs.is_linked_worktree() {
                let (facts, empty) = (
                    Facts {
                        role: Role::LeftOut,
                        ..facts
                    },
                    Cow::Borrowed(&[][..]),
                );
                found.folders.push(Draft {
                    path: path.to_vec(),
                    facts,
                    subfolders: empty.clone(),
                    files: empty,
                });
                return Ok(());
            }
            return self.repository(found, path, Some(dirs));
        }

        let relative = below(&context.prefix, path).unwrap_or_default();
        let same_names = last.filter(|last| {
            own != Stamp::UNTRUSTED
                && (last.facts.stamp, last.facts.ignore_key, last.facts.role)
                    == (own, ignore_key, facts.role)
        });
        let same_ids = last.filter(|last| last.facts.conversion_key == conversion_key);
        let needs_index = same_names.is_none() || same_ids.is_none() || !context.index_is_same;
        let has_own_modes = context.rules.trusts_modes && context.rules.has_symlinks;
        let tracked = if needs_index || !has_own_modes {
            context.rules.tracked(relative)?
        } else {
            BTreeMap::new()
        };
        facts.tracked_key = same_names.filter(|_| !needs_index).map_or_else(
            || tracked_key(&tracked, has_own_modes),
            |last| last.facts.tracked_key,
        );

        let at = found.folders.len();
        let subfolders = match same_names.filter(|last| last.facts.tracked_key == facts.tracked_key)
        {
            Some(last) if unchanged.is_some() && same_ids.is_some() => {
                found.file_count += Reader(last.files).all(Reader::file).count();
                found.folders.push(Draft {
                    path: path.to_vec(),
                    facts,
                    subfolders: last.subfolders.into(),
                    files: last.files.into(),
                });
                Listing::from(last.subfolders, &[]).subfolders
            }
            same_names => {
                let folder = folder.or_else(open);
                let listing = match same_names {
                    Some(last) => Listing::from(last.subfolders, last.files),
                    None => self.list(context, path, folder.is_some(), &tracked)?,
                };
                found.file_count += listing.files.len();
                self.check_limit(
                    found.file_count > FILE_COUNT_LIMIT,
                    "more than 1,000,000 files",
                )?;
                let files = self.stat_files(
                    context,
                    folder.as_ref(),
                    relative,
                    listing.files,
                    same_ids,
                    &tracked,
                )?;
                found.bytes_to_read += files
                    .iter()
                    .filter(|file| file.id.is_none() && file.stamp.size <= FILE_LIMIT)
                    .map(|file| file.stamp.size)
                    .sum::<u64>();
                self.check_limit(
                    found.bytes_to_read > READ_LIMIT,
                    "more than 8 GiB of new or changed files",
                )?;
                let mut names = Writer::default();
                listing.subfolders.iter().for_each(|name| names.bytes(name));
                found.folders.push(Draft {
                    path: path.to_vec(),
                    facts,
                    subfolders: names.0.into(),
                    files: Cow::Borrowed(&[]),
                });
                if files.iter().all(|file| file.id.is_some()) {
                    found.folders[at].files = self.read(context, path, files)?.into();
                } else {
                    context.unread.push((at, files));
                }
                listing.subfolders
            }
        };
        let inherited = (ignore_key, conversion_key);
        subfolders.iter().try_for_each(|name| {
            self.walk(
                found,
                context,
                &child(path, name),
                inherited,
                own != Stamp::ABSENT,
            )
        })
    }

    fn check_limit(&self, is_over: bool, excess: &str) -> Result<()> {
        if is_over {
            Err(Error::TooLarge {
                root: self.root.to_owned(),
                excess: excess.to_owned(),
            })
        } else {
            Ok(())
        }
    }

    /// The names that are tracked or not ignored, with those that a sparse checkout has left out.
    fn list(
        &self,
        context: &mut Context,
        path: &[u8],
        exists: bool,
        tracked: &BTreeMap<Vec<u8>, Tracked>,
    ) -> Result<Listing> {
        let relative = below(&context.prefix, path).unwrap_or_default();
        let mut is_folder_by_name = BTreeMap::new();
        // Like git, we pass over a folder that we may not read.
        for entry in exists
            .then(|| std::fs::read_dir(join(self.root, path)))
            .into_iter()
            .flatten()
            .flatten()
            .flatten()
        {
            let (name, is_folder) = (
                entry.file_name().into_encoded_bytes(),
                entry.file_type().is_ok_and(|kind| kind.is_dir()),
            );
            let is_tracked = tracked
                .get(&name)
                .is_some_and(|tracked| matches!(tracked, Tracked::File(_)) != is_folder);
            let is_ours = is_folder
                && self.state.file_name() == Some(&entry.file_name())
                && entry.path() == self.state;
            if name != b".git"
                && !is_ours
                && (is_tracked
                    || self.is_revealed(path, &name)
                    || !context
                        .rules
                        .is_ignored(&child(relative, &name), is_folder)?)
            {
                is_folder_by_name.insert(name, is_folder);
            }
        }
        for (name, tracked) in tracked {
            match tracked {
                Tracked::File(file) if file.skips_worktree => {
                    _ = is_folder_by_name.entry(name.clone()).or_insert(false)
                }
                Tracked::Folder { is_sparse: true } => {
                    _ = is_folder_by_name.entry(name.clone()).or_insert(true)
                }
                _ => {}
            }
        }
        let mut listing = Listing::default();
        for (name, is_folder) in is_folder_by_name {
            if is_folder {
                &mut listing.subfolders
            } else {
                &mut listing.files
            }
            .push(name);
        }
        Ok(listing)
    }

    /// Whether `name` in `folder` is a revealed file, or a folder with one.
    fn is_revealed(&self, folder: &[u8], name: &[u8]) -> bool {
        self.revealed
            .iter()
            .any(|file| below(&child(folder, name), file.as_bytes()).is_some())
    }

    /// Gives each file the id that the last snapshot or the index has for it, if its stamp proves that current.
    fn stat_files(
        &self,
        context: &mut Context,
        folder: Option<&Folder>,
        relative: &[u8],
        names: Vec<Vec<u8>>,
        last: Option<FolderView<'_>>,
        tracked: &BTreeMap<Vec<u8>, Tracked>,
    ) -> Result<Vec<DraftFile>> {
        let mut known = Reader(last.map_or(&[], |last| last.files))
            .all(Reader::file)
            .peekable();
        let mut files = Vec::with_capacity(names.len());
        for name in names {
            while known.next_if(|file| file.name < name.as_slice()).is_some() {}
            let known = known.next_if(|file| file.name == name);
            let staged = tracked.get(&name).and_then(|tracked| {
                if let Tracked::File(file) = tracked {
                    Some(file)
                } else {
                    None
                }
            });
            let Some(stat) = folder.and_then(|folder| folder.stat(&name)) else {
                let sparse = match staged {
                    Some(staged) => staged.skips_worktree.then_some(staged.entry),
                    None => known
                        .filter(|file| file.stamp == Stamp::ABSENT)
                        .and_then(|file| file.entry()),
                };
                files.extend(sparse.map(|Entry { mode, id }| DraftFile {
                    name,
                    stamp: Stamp::ABSENT,
                    mode,
                    id: Some(id),
                }));
                continue;
            };
            let mode = match (stat.kind, staged.map(|staged| staged.entry.mode)) {
                (Kind::Folder | Kind::Special, _) => continue,
                (Kind::Symlink, _) => FileMode::Symlink,
                (_, Some(FileMode::Symlink)) if !context.rules.has_symlinks => FileMode::Symlink,
                (_, Some(FileMode::Executable)) if !context.rules.trusts_modes => {
                    FileMode::Executable
                }
                (Kind::Executable, _) if context.rules.trusts_modes => FileMode::Executable,
                _ => FileMode::File,
            };
            let mut entry = known
                .filter(|file| file.stamp == stat.stamp)
                .and_then(|file| file.entry());
            if let Some(staged) =
                staged.filter(|staged| entry.is_none() && staged.is_current(stat.stamp))
            {
                let (rules, converter) = context.converter()?;
                let converter = converter.filter(|converter| converter.has_foreign_filters());
                let filter =
                    converter.map(|converter| converter.filter(rules, &child(relative, &name)));
                entry = (!matches!(filter, Some(Filter::Foreign { .. }))).then_some(staged.entry);
            }
            files.push(DraftFile {
                name,
                stamp: stat.stamp,
                mode,
                id: entry.map(|entry| entry.id),
            });
        }
        Ok(files)
    }

    /// Reads the files that have no id yet, and returns the folder's entries.
    fn read(&self, context: &mut Context, path: &[u8], files: Vec<DraftFile>) -> Result<Vec<u8>> {
        let mut entries = Writer::default();
        for DraftFile {
            name,
            stamp,
            mode,
            id,
        } in files
        {
            let id = match id {
                Some(id) => id,
                None => {
                    let path = child(below(&context.prefix, path).unwrap_or_default(), &name);
                    let (rules, converter) = context.converter()?;
                    content::Reader {
                        rules,
                        converter,
                        objects: self.objects,
                    }
                    .id(&path, mode, stamp)?
                }
            };
            entries.file(&name, stamp.trusted_before(self.start), Entry { mode, id });
        }
        Ok(entries.0)
    }
}

const CONVERSION_SETTINGS: &[&str] = &[
    "core.autocrlf",
    "core.eol",
    "core.fileMode",
    "core.symlinks",
    "filter.lfs.clean",
    "filter.lfs.process",
];

impl Context {
    fn converter(&mut self) -> Result<(&mut Rules, Option<&mut Converter>)> {
        let converter = match self.converter.take() {
            Some(converter) => converter,
            None => Converter::new(&mut self.rules)?,
        };
        Ok((&mut self.rules, self.converter.insert(converter).as_mut()))
    }
}

impl Listing {
    fn from(subfolders: &[u8], files: &[u8]) -> Self {
        Self {
            files: Reader(files)
                .all(Reader::file)
                .map(|file| file.name.to_vec())
                .collect(),
            subfolders: Reader(subfolders)
                .all(Reader::bytes)
                .map(<[u8]>::to_vec)
                .collect(),
        }
    }
}

/// All that the index adds to a folder's record. A mere refresh of the index leaves it the same.
fn tracked_key(tracked: &BTreeMap<Vec<u8>, Tracked>, has_own_modes: bool) -> u64 {
    let facts = tracked.iter().map(|(name, tracked)| match tracked {
        Tracked::File(file) => (
            name,
            0,
            file.skips_worktree.then_some(file.entry),
            (!has_own_modes).then_some(file.entry.mode),
        ),
        Tracked::Folder { is_sparse } => (name, 1 + u8::from(*is_sparse), None, None),
        Tracked::Submodule => (name, 3, None, None),
    });
    key(&facts.collect::<Vec<_>>())
}
