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
    /// The file as git saw it when it computed the id, unless that proves nothing.
    stamp: Option<Stamp>,
}

impl TrackedFile {
    /// The index keeps only the low half of the size and the inode.
    pub fn is_current(&self, file: Stamp) -> bool {
        self.stamp
            == Some(Stamp {
                size: file.size & 0xFFFF_FFFF,
                inode: file.inode & 0xFFFF_FFFF,
                ..file
            })
    }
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
        let [trusts_modes, has_symlinks] = ["core.fileMode", "core.symlinks"]
            .map(|key| git::flag(&repository, key).unwrap_or(true));
        Ok(Self {
            repository: Some(repository),
            trusts_modes,
            has_symlinks,
            ..Self::plain(root)
        })
    }

    /// The files outside the work tree that decide what is ignored, those that decide how content is converted,
    /// and the configuration.
    pub fn outside_files(&self, dirs: &GitDirs) -> [Vec<PathBuf>; 3] {
        let Some(repository) = &self.repository else {
            return Default::default();
        };
        let config = repository.config_snapshot();
        let user_file = |name| gix::path::env::xdg_config(name, &mut gix::path::env::var);
        let global_ignore = git::global_ignore_file(repository);
        let ignores = [dirs.common.join("info/exclude")]
            .into_iter()
            .chain(global_ignore.map(|path| self.root.join(path)));
        let attributes = [dirs.common.join("info/attributes")]
            .into_iter()
            .chain(repository.attribute_global_paths().unwrap_or_default());
        let mut configs: Vec<_> = config
            .plumbing()
            .sections()
            .filter_map(|section| section.meta().path.clone())
            .collect();
        configs.extend([dirs.common.join("config"), dirs.git.join("config.worktree")]);
        configs.extend(
            gix::path::env::home_dir()
                .map(|home| home.join(".gitconfig"))
                .into_iter()
                .chain(user_file("config")),
        );
        configs.sort();
        configs.dedup();
        [ignores.collect(), attributes.collect(), configs]
    }

    /// The configured values of `keys`. The files that hold them change far more often than they do.
    pub fn settings_key(&self, keys: &[&str]) -> u64 {
        let config = self
            .repository
            .as_ref()
            .map(gix::Repository::config_snapshot);
        key(&keys
            .iter()
            .map(|name| config.as_ref()?.string(*name))
            .collect::<Vec<_>>())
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
    pub fn tracked(&mut self, folder: &[u8]) -> Result<BTreeMap<Vec<u8>, Tracked>> {
        let index = self.index()?;
        let written = nanoseconds(
            index.timestamp().unix_seconds(),
            index.timestamp().nanoseconds().into(),
        );
        let prefix = child(folder, b"");
        let mut entries = &index.entries()[index
            .entries()
            .partition_point(|entry| entry.path(index) < prefix.as_bstr())..];
        let mut tracked = BTreeMap::new();
        while let Some((entry, rest)) = entries
            .first()
            .and_then(|entry| Some((entry, entry.path(index).strip_prefix(&*prefix)?)))
        {
            let skips_worktree =
                |entry: &gix::index::Entry| entry.flags.contains(Flags::SKIP_WORKTREE);
            if let Some(slash) = rest.find_byte(b'/') {
                let subfolder = &entry.path(index)[..prefix.len() + slash + 1];
                let inside = entries
                    .split_off(
                        ..entries.partition_point(|entry| entry.path(index).starts_with(subfolder)),
                    )
                    .unwrap_or_default();
                tracked.insert(
                    rest[..slash].to_vec(),
                    Tracked::Folder {
                        is_sparse: inside.iter().any(skips_worktree),
                    },
                );
                continue;
            }
            let time = |time: gix::index::entry::stat::Time| {
                nanoseconds(time.secs.into(), time.nsecs.into())
            };
            let stat = entry.stat;
            let stamp = Stamp {
                size: stat.size.into(),
                modified: time(stat.mtime),
                changed: time(stat.ctime),
                inode: stat.ino.into(),
            };
            let is_proof = stamp.changed < written
                && entry.stage_raw() == 0
                && !entry.flags.contains(Flags::INTENT_TO_ADD);
            let file = entry
                .mode
                .to_tree_entry_mode()
                .and_then(|mode| git::entry(mode, &entry.id));
            let file = file.map(|file| TrackedFile {
                entry: file,
                skips_worktree: skips_worktree(entry),
                stamp: is_proof.then_some(stamp),
            });
            tracked.insert(
                rest.to_vec(),
                file.map_or(Tracked::Submodule, Tracked::File),
            );
            entries = &entries[1..];
        }
        Ok(tracked)
    }

    pub fn is_ignored(&mut self, path: &[u8], is_folder: bool) -> Result<bool> {
        const SOURCE: ignore::Source = ignore::Source::WorktreeThenIdMappingIfNotSkipped;
        let stack = match self.ignores.take() {
            Some(stack) => stack,
            None => match (self.index_for_rules()?, &self.repository) {
                (index, Some(repository)) => repository
                    .excludes(&index, None, SOURCE)
                    .map_err(|error| Error::git(&self.root, error))?
                    .detach(),
                (_, None) => plain_ignores(&self.root, SOURCE),
            },
        };
        let (stack, mode) = (
            self.ignores.insert(stack),
            Some(if is_folder { Mode::DIR } else { Mode::FILE }),
        );
        let found = match &self.repository {
            Some(repository) => stack.at_entry(path.as_bstr(), mode, &repository.objects),
            None => stack.at_entry(path.as_bstr(), mode, &gix::objs::find::Never),
        };
        Ok(found
            .map_err(|error| Error::git(&self.root, error))?
            .is_excluded())
    }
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
