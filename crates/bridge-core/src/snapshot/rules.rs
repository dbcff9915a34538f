//! What one repository says about its files: which are tracked, which are ignored, and how they are stored.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::Entry;
use gix::{
    index::entry::{Flags, Mode},
    worktree::stack::state::{Ignore, ignore},
};

use super::disk::{Stamp, nanoseconds};
use crate::{
    git::{self, GitDirs},
    sys::{Error, Result, child},
};

/// What a folder without git leaves out, beside what its own `.gitignore` files name.
pub(crate) const PLAIN_IGNORES: &[&str] = &[
    ".DS_Store",
    ".cache/",
    ".gradle/",
    ".hg/",
    ".idea/",
    ".jj/",
    ".mypy_cache/",
    ".next/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".svn/",
    ".terraform/",
    ".tox/",
    ".venv/",
    "*.pyc",
    "*.swp",
    "__pycache__/",
    "build/",
    "coverage/",
    "dist/",
    "node_modules/",
    "target/",
    "venv/",
];

/// What the index has directly in one folder, by name.
pub(super) type TrackedNames = BTreeMap<Vec<u8>, Tracked>;

/// What the index has under one name in a folder.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tracked {
    File(TrackedFile),
    Folder { is_sparse: bool },
    Submodule,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TrackedFile {
    pub entry: Entry,
    pub skips_worktree: bool,
    /// The file as git saw it when it computed the id, or `None` if a match would not prove the id current.
    stamp: Option<Stamp>,
}

impl TrackedFile {
    /// Whether the id in the index is that of a file with this stamp.
    pub fn is_current(&self, file: Stamp) -> bool {
        // The index keeps only the low half of the size and the inode.
        let truncated = Stamp {
            size: file.size & 0xFFFF_FFFF,
            inode: file.inode & 0xFFFF_FFFF,
            ..file
        };
        self.stamp == Some(truncated)
    }
}

/// The files outside the work tree that the rules come from.
#[derive(Default)]
pub(super) struct OutsideFiles {
    pub ignores: Vec<PathBuf>,
    pub attributes: Vec<PathBuf>,
    pub configs: Vec<PathBuf>,
}

/// Everything is read on first use: an edit to a known file needs neither the index nor the ignore rules.
pub(super) struct Rules {
    pub root: PathBuf,
    pub repository: Option<gix::Repository>,
    pub trusts_modes: bool,
    pub has_symlinks: bool,
    index: Option<gix::index::State>,
    ignores: Option<gix::worktree::Stack>,
}

impl Rules {
    pub fn plain(root: PathBuf) -> Self {
        Self {
            root,
            repository: None,
            trusts_modes: true,
            has_symlinks: true,
            index: None,
            ignores: None,
        }
    }

    pub fn of_repository(root: PathBuf) -> Result<Self> {
        let repository = git::open(&root)?;
        let trusts_modes = git::flag(&repository, "core.fileMode").unwrap_or(true);
        let has_symlinks = git::flag(&repository, "core.symlinks").unwrap_or(true);
        Ok(Self {
            repository: Some(repository),
            trusts_modes,
            has_symlinks,
            ..Self::plain(root)
        })
    }

    pub fn outside_files(&self, dirs: &GitDirs) -> OutsideFiles {
        let Some(repository) = &self.repository else {
            return OutsideFiles::default();
        };

        let mut ignores = vec![dirs.common.join("info/exclude")];
        if let Some(path) = git::global_ignore_file(repository) {
            ignores.push(path);
        }

        let mut attributes = vec![dirs.common.join("info/attributes")];
        attributes.extend(repository.attribute_global_paths().unwrap_or_default());

        OutsideFiles {
            ignores,
            attributes,
            configs: config_files(repository, dirs),
        }
    }

    /// A hash of the values of these settings. The files that hold them change far more often than the values do.
    pub fn settings_key(&self, names: &[&str]) -> u64 {
        let config = self
            .repository
            .as_ref()
            .map(gix::Repository::config_snapshot);
        let values: Vec<_> = names
            .iter()
            .map(|name| config.as_ref()?.string(*name))
            .collect();
        key(&values)
    }

    pub fn index(&mut self) -> Result<&gix::index::State> {
        let index = match (self.index.take(), &self.repository) {
            (Some(index), _) => index,
            (None, Some(repository)) => git::full_index(repository)?,
            (None, None) => gix::index::State::new(gix::hash::Kind::Sha1),
        };
        Ok(self.index.insert(index))
    }

    /// The index that rule files are taken from when they are not on disk, which only a sparse checkout needs.
    pub fn index_for_rules(&mut self) -> Result<gix::index::State> {
        match &self.repository {
            Some(repository) if git::flag(repository, "core.sparseCheckout") != Some(true) => {
                Ok(gix::index::State::new(repository.object_hash()))
            }
            _ => self.index().cloned(),
        }
    }

    /// What the index has directly in `folder`, which is relative to this repository.
    pub fn tracked(&mut self, folder: &[u8]) -> Result<TrackedNames> {
        let index = self.index()?;
        let timestamp = index.timestamp();
        let index_written = nanoseconds(timestamp.unix_seconds(), timestamp.nanoseconds().into());

        // The index is sorted by path, so all that is below a folder lies together.
        let prefix = child(folder, b"");
        let first = index
            .entries()
            .partition_point(|entry| entry.path(index) < prefix.as_bstr());
        let mut entries = &index.entries()[first..];

        let mut tracked = BTreeMap::new();
        while let Some(entry) = entries.first()
            && let Some(relative) = entry.path(index).strip_prefix(&*prefix)
        {
            if let Some(slash) = relative.find_byte(b'/') {
                let subfolder = &entry.path(index)[..prefix.len() + slash + 1];
                let count =
                    entries.partition_point(|entry| entry.path(index).starts_with(subfolder));
                let is_sparse = entries[..count].iter().any(skips_worktree);
                tracked.insert(relative[..slash].to_vec(), Tracked::Folder { is_sparse });
                entries = &entries[count..];
            } else {
                let file = tracked_file(entry, index_written);
                tracked.insert(
                    relative.to_vec(),
                    file.map_or(Tracked::Submodule, Tracked::File),
                );
                entries = &entries[1..];
            }
        }
        Ok(tracked)
    }

    pub fn is_ignored(&mut self, path: &[u8], is_folder: bool) -> Result<bool> {
        let stack = match self.ignores.take() {
            Some(stack) => stack,
            None => self.load_ignores()?,
        };
        let stack = self.ignores.insert(stack);

        let mode = Some(if is_folder { Mode::DIR } else { Mode::FILE });
        let found = match &self.repository {
            Some(repository) => stack.at_entry(path.as_bstr(), mode, &repository.objects),
            None => stack.at_entry(path.as_bstr(), mode, &gix::objs::find::Never),
        };
        let found = found.map_err(|error| Error::git(&self.root, error))?;
        Ok(found.is_excluded())
    }

    fn load_ignores(&mut self) -> Result<gix::worktree::Stack> {
        const SOURCE: ignore::Source = ignore::Source::WorktreeThenIdMappingIfNotSkipped;

        let index = self.index_for_rules()?;
        let Some(repository) = &self.repository else {
            return Ok(plain_ignores(&self.root, SOURCE));
        };
        let excludes = repository
            .excludes(&index, None, SOURCE)
            .map_err(|error| Error::git(&self.root, error))?;
        Ok(excludes.detach())
    }
}

/// The files that the configuration was read from, and those that would be read if they existed.
fn config_files(repository: &gix::Repository, dirs: &GitDirs) -> Vec<PathBuf> {
    let config = repository.config_snapshot();
    let sections = config.plumbing().sections();
    let mut files: Vec<_> = sections
        .filter_map(|section| section.meta().path.clone())
        .collect();

    files.push(dirs.common.join("config"));
    files.push(dirs.git.join("config.worktree"));
    if let Some(home) = gix::path::env::home_dir() {
        files.push(home.join(".gitconfig"));
    }
    if let Some(file) = gix::path::env::xdg_config("config", &mut gix::path::env::var) {
        files.push(file);
    }

    files.sort();
    files.dedup();
    files
}

/// `None` for a submodule.
fn tracked_file(entry: &gix::index::Entry, index_written: i64) -> Option<TrackedFile> {
    let stat = entry.stat;
    let stamp = Stamp {
        size: stat.size.into(),
        modified: nanoseconds(stat.mtime.secs.into(), stat.mtime.nsecs.into()),
        changed: nanoseconds(stat.ctime.secs.into(), stat.ctime.nsecs.into()),
        inode: stat.ino.into(),
    };
    // A file that is as new as the index may have changed again unnoticed. The id of a file in conflict, or of one
    // added with `git add -N`, is not that of its content on disk.
    let stamp_proves_id = stamp.changed < index_written
        && entry.stage_raw() == 0
        && !entry.flags.contains(Flags::INTENT_TO_ADD);

    let mode = entry.mode.to_tree_entry_mode()?;
    Some(TrackedFile {
        entry: git::entry(mode, &entry.id)?,
        skips_worktree: skips_worktree(entry),
        stamp: stamp_proves_id.then_some(stamp),
    })
}

fn skips_worktree(entry: &gix::index::Entry) -> bool {
    entry.flags.contains(Flags::SKIP_WORKTREE)
}

fn plain_ignores(root: &Path, source: ignore::Source) -> gix::worktree::Stack {
    let built_in = gix::ignore::Search::from_overrides(PLAIN_IGNORES, Default::default());
    let state = gix::worktree::stack::State::IgnoreStack(Ignore::new(
        Default::default(),
        built_in,
        None,
        source,
        Default::default(),
    ));
    gix::worktree::Stack::new(
        root,
        state,
        gix::glob::pattern::Case::Sensitive,
        Vec::new(),
        Vec::new(),
    )
}

/// A hash that is only compared with one from an earlier run. If the algorithm changes, a folder is read again.
pub(super) fn key(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
