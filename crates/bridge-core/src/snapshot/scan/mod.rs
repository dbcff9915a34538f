//! Taking a new snapshot, reusing every folder and id that is known to be current.
//!
//! This module walks the tree and decides what can be reused. `listing` finds the names in a folder that has changed,
//! and `ids` finds the ids of its files.

mod ids;
mod listing;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use codex_peek_contract::RepoPath;

use self::{ids::DraftFile, listing::Listing};
use super::{
    Snapshot,
    content::Converter,
    disk::{Folder, Stamp},
    layout::{self, Facts, FolderView, Reader, Role, Watched, Writer},
    objects::Objects,
    rules::{Rules, Tracked, TrackedNames, key},
};
use crate::{
    git::{GitDirs, Repository},
    sys::{Error, OrLog, Result, below, child, join},
};

const FILE_COUNT_LIMIT: usize = 1_000_000;
/// The most that one snapshot reads of files for which neither we nor git have an id.
const READ_LIMIT: u64 = 8 << 30;

/// The git settings that can change the id or the mode of a file.
const CONVERSION_SETTINGS: &[&str] = &[
    "core.autocrlf",
    "core.eol",
    "core.fileMode",
    "core.symlinks",
    "filter.lfs.clean",
    "filter.lfs.process",
];

/// The inputs of one walk over a worktree.
pub(super) struct Scan<'a> {
    pub root: &'a Path,
    /// `root`, opened.
    pub root_folder: &'a Folder,
    /// Our own state folder, which may lie inside the tree.
    pub state: &'a Path,
    pub objects: &'a Objects,
    /// The files to include although they are ignored.
    pub revealed: BTreeSet<RepoPath>,
    pub last: Option<&'a Snapshot>,
    /// For each folder of `last`, whether it may have changed.
    pub stale: &'a [bool],
    /// When the first stamp was taken, in nanoseconds since 1970.
    pub start: i64,
}

/// What the walk has collected so far.
#[derive(Default)]
struct Found<'a> {
    watched: Vec<Watched>,
    repositories: Vec<Repository>,
    folders: Vec<DraftFolder<'a>>,
    file_count: usize,
    bytes_to_read: u64,
}

/// A folder of the new snapshot. Its lists are encoded, and are borrowed from the last snapshot if they are unchanged.
struct DraftFolder<'a> {
    path: Vec<u8>,
    facts: Facts,
    subfolders: Cow<'a, [u8]>,
    files: Cow<'a, [u8]>,
}

/// The repository, or plain folder, that is being walked.
struct Context {
    /// Its top, relative to the root of the worktree.
    prefix: Vec<u8>,
    rules: Rules,
    /// `None` until it is first needed, and `Some(None)` for a plain folder.
    converter: Option<Option<Converter>>,
    index_is_same: bool,
    /// The files of each folder that has some left to read, with its position in [`Found::folders`]. Reading waits
    /// until the walk is done, so that a tree over a limit is refused at once.
    unread: Vec<(usize, Vec<DraftFile>)>,
}

/// Hashes of the ignore and conversion rules that a folder inherits from above.
#[derive(Clone, Copy)]
struct RuleKeys {
    ignore: u64,
    conversion: u64,
}

/// The folder that the walk has reached.
struct Visit<'a, 'p> {
    path: &'p [u8],
    facts: Facts,
    /// Its record in the last snapshot.
    last: Option<FolderView<'a>>,
    /// Whether every stamp in `last` still matches the disk.
    is_unchanged: bool,
    /// False if the parent is missing, as it can be in a sparse checkout.
    may_exist: bool,
    /// `None` if it cannot be opened, or is unchanged and has not had to be opened.
    folder: Option<Folder>,
}

impl<'a> Scan<'a> {
    /// Returns the encoded snapshot. `revealed_list` is the file that `revealed` was read from.
    pub fn run(&self, generation: u64, revealed_list: Watched) -> Result<Vec<u8>> {
        let mut found = Found {
            watched: vec![revealed_list],
            ..Found::default()
        };
        self.walk_repository(&mut found, b"", GitDirs::at(self.root))?;

        let mut folders: Vec<_> = found.folders.iter().map(DraftFolder::view).collect();
        Ok(layout::write(
            generation,
            &found.watched,
            &found.repositories,
            &mut folders,
        ))
    }

    /// Walks the repository at `prefix`, or the plain folder there if it has no `dirs`.
    fn walk_repository(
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
        let ignore_settings = rules.settings_key(&["core.ignoreCase"]);
        let mut keys = RuleKeys {
            ignore: key(&(dirs.is_some(), ignore_settings, &self.revealed)),
            conversion: rules.settings_key(CONVERSION_SETTINGS),
        };

        let mut index_is_same = true;
        if let Some(dirs) = dirs {
            let outside = rules.outside_files(&dirs);
            let ignore_stamps = self.watch_all(found, outside.ignores);
            let attribute_stamps = self.watch_all(found, outside.attributes);
            self.watch_all(found, outside.configs);
            keys.ignore = self.extend_key(keys.ignore, &ignore_stamps);
            keys.conversion = self.extend_key(keys.conversion, &attribute_stamps);

            let index = dirs.git.join("index");
            let index_stamp = self.watch(found, index.clone());
            index_is_same = self.is_same_as_last_time(&(index, index_stamp));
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
        self.walk_folder(found, &mut context, prefix, keys, true)?;

        for (position, files) in std::mem::take(&mut context.unread) {
            let draft = &mut found.folders[position];
            draft.files = self
                .read_and_encode(&mut context, &draft.path, files)?
                .into();
        }
        Ok(())
    }

    /// Records that the snapshot depends on the file at `path`, and returns its stamp.
    fn watch(&self, found: &mut Found<'a>, path: PathBuf) -> Stamp {
        let stamp = Stamp::of(&path).trusted_before(self.start);
        found.watched.push((path, stamp));
        stamp
    }

    fn watch_all(&self, found: &mut Found<'a>, paths: Vec<PathBuf>) -> Vec<Stamp> {
        let mut stamps = Vec::with_capacity(paths.len());
        for path in paths {
            stamps.push(self.watch(found, path));
        }
        stamps
    }

    fn is_same_as_last_time(&self, watched: &Watched) -> bool {
        let (_, stamp) = watched;
        *stamp != Stamp::UNTRUSTED
            && self
                .last
                .is_some_and(|last| last.parsed.watched.contains(watched))
    }

    /// Adds the stamps of rule files to a key. An untrusted stamp says nothing about the rules, so the time of this
    /// scan is added too, which gives a key that matches no other.
    fn extend_key(&self, inherited: u64, stamps: &[Stamp]) -> u64 {
        let salt = stamps.contains(&Stamp::UNTRUSTED).then_some(self.start);
        key(&(inherited, stamps, salt))
    }

    /// Records the folder at `path` and everything below it.
    fn walk_folder(
        &self,
        found: &mut Found<'a>,
        context: &mut Context,
        path: &[u8],
        inherited: RuleKeys,
        may_exist: bool,
    ) -> Result<()> {
        let mut visit = self.visit(path, inherited, may_exist);

        if path == context.prefix {
            if context.rules.repository.is_some() {
                visit.facts.role = Role::Repository;
            }
        } else if let Some(dirs) = self.nested_repository(&visit) {
            if !dirs.is_linked_worktree() {
                return self.walk_repository(found, path, Some(dirs));
            }
            visit.facts.role = Role::LeftOut;
            found
                .folders
                .push(visit.draft(Cow::default(), Cow::default()));
            return Ok(());
        }

        let keys = RuleKeys {
            ignore: visit.facts.ignore_key,
            conversion: visit.facts.conversion_key,
        };
        let exists = visit.facts.stamp != Stamp::ABSENT;
        for name in self.record_folder(found, context, visit)? {
            self.walk_folder(found, context, &child(path, &name), keys, exists)?;
        }
        Ok(())
    }

    /// Gathers the stamps and rule keys of a folder. An unchanged folder costs no system call.
    fn visit<'p>(&self, path: &'p [u8], inherited: RuleKeys, may_exist: bool) -> Visit<'a, 'p> {
        let mut last = None;
        let mut is_unchanged = false;
        if let Some(snapshot) = self.last
            && let Some(position) = snapshot.position(path)
        {
            last = Some(snapshot.folder(position));
            is_unchanged = !self.stale[position];
        }

        let mut folder = None;
        let stamp;
        let gitignore;
        let gitattributes;
        if is_unchanged && let Some(last) = last {
            stamp = last.facts.stamp;
            gitignore = last.facts.gitignore;
            gitattributes = last.facts.gitattributes;
        } else {
            folder = self.open(path, may_exist);
            stamp = folder
                .as_ref()
                .map_or(Stamp::ABSENT, Folder::stamp)
                .trusted_before(self.start);
            gitignore = self.stamp_in(folder.as_ref(), b".gitignore");
            gitattributes = self.stamp_in(folder.as_ref(), b".gitattributes");
        }

        let facts = Facts {
            stamp,
            gitignore,
            gitattributes,
            ignore_key: self.extend_key(inherited.ignore, &[gitignore]),
            conversion_key: self.extend_key(inherited.conversion, &[gitattributes]),
            // The caller fills in these two.
            tracked_key: 0,
            role: Role::Ordinary,
        };
        Visit {
            path,
            facts,
            last,
            is_unchanged,
            may_exist,
            folder,
        }
    }

    /// A folder that cannot be opened counts as absent.
    fn open(&self, path: &[u8], may_exist: bool) -> Option<Folder> {
        if !may_exist {
            return None;
        }
        self.root_folder.below(path).or_log("cannot open a folder")
    }

    fn stamp_in(&self, folder: Option<&Folder>, name: &[u8]) -> Stamp {
        let stamp = folder.map_or(Stamp::ABSENT, |folder| folder.stamp_of(name));
        stamp.trusted_before(self.start)
    }

    /// The git directories of the visited folder, if it is the top of another work tree.
    fn nested_repository(&self, visit: &Visit<'_, '_>) -> Option<GitDirs> {
        let may_be_repository = match &visit.last {
            Some(last) if visit.is_unchanged => last.facts.role != Role::Ordinary,
            _ => self.stamp_in(visit.folder.as_ref(), b".git") != Stamp::ABSENT,
        };
        if !may_be_repository {
            return None;
        }
        GitDirs::at(&join(self.root, visit.path))
    }

    /// Adds one folder to `found`, reusing what it can of the last record. Returns the names of its subfolders.
    fn record_folder(
        &self,
        found: &mut Found<'a>,
        context: &mut Context,
        mut visit: Visit<'a, '_>,
    ) -> Result<Vec<Vec<u8>>> {
        // Each of these is the last record, if that part of it still holds.
        let same_names = visit
            .last
            .filter(|last| has_same_names(&last.facts, &visit.facts));
        let same_ids = visit
            .last
            .filter(|last| last.facts.conversion_key == visit.facts.conversion_key);

        // The index is slow to load, so it is left alone where possible.
        let needs_index = same_names.is_none() || same_ids.is_none() || !context.index_is_same;
        let disk_has_modes = context.rules.trusts_modes && context.rules.has_symlinks;
        let tracked = if needs_index || !disk_has_modes {
            let relative = context.relative(visit.path);
            context.rules.tracked(relative)?
        } else {
            BTreeMap::new()
        };
        visit.facts.tracked_key = match same_names {
            Some(last) if !needs_index => last.facts.tracked_key,
            _ => tracked_key(&tracked, disk_has_modes),
        };
        let same_names =
            same_names.filter(|last| last.facts.tracked_key == visit.facts.tracked_key);

        if let Some(last) = same_names
            && same_ids.is_some()
            && visit.is_unchanged
        {
            found.file_count += Reader(last.files).all(Reader::file).count();
            found
                .folders
                .push(visit.draft(last.subfolders.into(), last.files.into()));
            return Ok(Listing::decode(last.subfolders, &[]).subfolders);
        }

        if visit.folder.is_none() {
            visit.folder = self.open(visit.path, visit.may_exist);
        }
        let listing = match same_names {
            Some(last) => Listing::decode(last.subfolders, last.files),
            None => self.list(context, visit.path, visit.folder.is_some(), &tracked)?,
        };
        found.file_count += listing.files.len();
        if found.file_count > FILE_COUNT_LIMIT {
            return Err(self.too_large("more than 1,000,000 files"));
        }

        let files = ids::stat_files(context, &visit, listing.files, same_ids, &tracked)?;
        found.bytes_to_read += files.iter().map(DraftFile::bytes_to_read).sum::<u64>();
        if found.bytes_to_read > READ_LIMIT {
            return Err(self.too_large("more than 8 GiB of new or changed files"));
        }

        let mut subfolders = Writer::default();
        for name in &listing.subfolders {
            subfolders.bytes(name);
        }
        let mut draft = visit.draft(subfolders.0.into(), Cow::default());
        if files.iter().all(DraftFile::has_id) {
            draft.files = self.read_and_encode(context, visit.path, files)?.into();
        } else {
            context.unread.push((found.folders.len(), files));
        }
        found.folders.push(draft);
        Ok(listing.subfolders)
    }

    fn too_large(&self, excess: &str) -> Error {
        Error::TooLarge {
            root: self.root.to_owned(),
            excess: excess.to_owned(),
        }
    }
}

impl<'a> Visit<'a, '_> {
    fn draft(&self, subfolders: Cow<'a, [u8]>, files: Cow<'a, [u8]>) -> DraftFolder<'a> {
        DraftFolder {
            path: self.path.to_vec(),
            facts: self.facts,
            subfolders,
            files,
        }
    }
}

impl DraftFolder<'_> {
    fn view(&self) -> FolderView<'_> {
        FolderView {
            path: &self.path,
            facts: self.facts,
            subfolders: &self.subfolders,
            files: &self.files,
        }
    }
}

impl Context {
    /// Turns a path in the worktree into a path in this repository.
    fn relative<'p>(&self, path: &'p [u8]) -> &'p [u8] {
        below(&self.prefix, path).unwrap_or_default()
    }

    /// Returns both, because the converter needs the rules and each call borrows all of `self`.
    fn rules_and_converter(&mut self) -> Result<(&mut Rules, Option<&mut Converter>)> {
        let converter = match self.converter.take() {
            Some(converter) => converter,
            None => Converter::new(&mut self.rules)?,
        };
        Ok((&mut self.rules, self.converter.insert(converter).as_mut()))
    }
}

/// Whether a folder has the same entries on disk as last time, under the same ignore rules.
fn has_same_names(last: &Facts, now: &Facts) -> bool {
    now.stamp != Stamp::UNTRUSTED
        && last.stamp == now.stamp
        && last.ignore_key == now.ignore_key
        && last.role == now.role
}

/// A hash of all that the index adds to a folder's record. A mere refresh of the index leaves it the same.
fn tracked_key(tracked: &TrackedNames, disk_has_modes: bool) -> u64 {
    let mut facts = Vec::with_capacity(tracked.len());
    for (name, tracked) in tracked {
        // The number tells the kinds of entry apart.
        facts.push(match tracked {
            Tracked::File(file) => {
                let sparse_entry = file.skips_worktree.then_some(file.entry);
                let staged_mode = (!disk_has_modes).then_some(file.entry.mode);
                (name, 0_u8, sparse_entry, staged_mode)
            }
            Tracked::Folder { is_sparse: false } => (name, 1, None, None),
            Tracked::Folder { is_sparse: true } => (name, 2, None, None),
            Tracked::Submodule => (name, 3, None, None),
        });
    }
    key(&facts)
}
