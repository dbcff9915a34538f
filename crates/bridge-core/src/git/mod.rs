//! Reading repositories. gix does it all, but for references in the reftable format, which git is asked about.

mod authorship;
mod blob;
mod displaced;
mod imports;
mod patterns;
mod reflog;
mod repositories;
mod steps;
mod trees;

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use bstr::ByteSlice;
use codex_peek_contract::{Entry, FileMode};
use gix::{
    ObjectId, index::entry::Flags, objs::tree::EntryKind,
    odb::pack::cache::lru::MemoryCappedHashmap,
};

use crate::sys::{Error, Result, process};

pub(crate) use self::{
    blob::{Blob, LFS_POINTER, TEXT_LIMIT, is_binary},
    patterns::Patterns,
    reflog::Marks,
    repositories::{Repositories, Repository},
    steps::is_merge,
    trees::{Trees, as_one_path},
};
/// Where a work tree's repository is. Finding out costs a few system calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GitDirs {
    pub git: PathBuf,
    pub common: PathBuf,
}

impl GitDirs {
    /// Those of the work tree whose top is `root`, if it is one.
    pub fn at(root: &Path) -> Option<Self> {
        let read = |file: PathBuf| Some(std::fs::read(file).ok()?.trim_end().to_vec());
        let dot_git = root.join(".git");
        let git = match dot_git.metadata().ok()?.is_dir() {
            true => dot_git,
            false => root.join(read(dot_git)?.strip_prefix(b"gitdir: ")?.to_path_lossy()),
        };
        git.join("HEAD").symlink_metadata().ok()?;
        let git = dunce::canonicalize(git).ok()?;
        let common = match read(git.join("commondir")) {
            Some(relative) => dunce::canonicalize(git.join(relative.to_path_lossy())).ok()?,
            None => git.clone(),
        };
        Some(Self { git, common })
    }

    /// The top of the linked worktree whose git directory is `git`.
    fn top_of(git: &Path) -> Option<PathBuf> {
        let dot_git = git.join(
            std::fs::read(git.join("gitdir"))
                .ok()?
                .trim_end()
                .to_path_lossy(),
        );
        dunce::canonicalize(dot_git.parent()?).ok()
    }

    /// The top of the repository's main worktree, unless it is bare or keeps its git directory elsewhere.
    pub fn main_worktree(&self) -> Option<&Path> {
        if self.common.ends_with(".git") {
            self.common.parent()
        } else {
            None
        }
    }

    pub fn is_linked_worktree(&self) -> bool {
        self.git != self.common
    }

    fn has_reftable(&self) -> bool {
        self.common.join("reftable").is_dir()
    }
}

pub(crate) fn open(root: &Path) -> Result<gix::Repository> {
    // Checking the index's checksum would take longer than all else that we do with it.
    let options = gix::open::Options::default().config_overrides(["index.skipHash=true"]);
    let mut repository = gix::open_opts(root, options).map_err(|error| Error::git(root, error))?;
    // A packed object is stored as a difference from another, which its neighbours mostly share.
    repository
        .objects
        .set_pack_cache(|| Box::new(MemoryCappedHashmap::new(16 << 20)));
    Ok(repository)
}

pub(crate) fn flag(repository: &gix::Repository, key: &str) -> Option<bool> {
    repository.config_snapshot().boolean(key)
}

/// The user's own list of files that every repository ignores.
pub(crate) fn global_ignore_file(repository: &gix::Repository) -> Option<PathBuf> {
    let configured = repository
        .config_snapshot()
        .trusted_path("core.excludesFile")
        .ok()
        .flatten();
    configured.or_else(|| gix::path::env::xdg_config("ignore", &mut gix::path::env::var))
}

fn failed<E: std::error::Error>(repository: &gix::Repository) -> impl Fn(E) -> Error {
    |error| Error::git(repository.workdir().unwrap_or(repository.git_dir()), error)
}

/// Whether the filter of this name keeps a file encrypted in the repository.
pub(crate) fn encrypts(filter: &[u8]) -> bool {
    ["crypt", "sops", "secret", "vault"]
        .iter()
        .any(|word| filter.contains_str(word))
}

/// `None` for a tree or a submodule.
pub(crate) fn entry(mode: gix::objs::tree::EntryMode, id: &gix::oid) -> Option<Entry> {
    let mode = match mode.kind() {
        EntryKind::Blob => FileMode::File,
        EntryKind::BlobExecutable => FileMode::Executable,
        EntryKind::Link => FileMode::Symlink,
        EntryKind::Tree | EntryKind::Commit => return None,
    };
    Some(Entry {
        mode,
        id: id.as_bytes().try_into().ok()?,
    })
}

/// The index, with the folders of a sparse one expanded to their files.
pub(crate) fn full_index(repository: &gix::Repository) -> Result<gix::index::State> {
    if !repository.index_path().exists() {
        return Ok(gix::index::State::new(repository.object_hash()));
    }
    let (mut index, _) = repository
        .open_index()
        .map_err(failed(repository))?
        .into_parts();
    let folders: Vec<_> = index
        .entries()
        .iter()
        .filter(|entry| entry.mode.is_sparse())
        .map(|entry| (entry.path(&index).to_owned(), entry.id))
        .collect();
    if !folders.is_empty() {
        index.remove_entries(|_, _, entry| entry.mode.is_sparse());
        for (prefix, tree) in folders {
            let inside = repository
                .index_from_tree(&tree)
                .map_err(failed(repository))?;
            for entry in inside.entries() {
                let path = [prefix.as_slice(), entry.path(&inside)].concat();
                index.dangerously_push_entry(
                    entry.stat,
                    entry.id,
                    Flags::SKIP_WORKTREE,
                    entry.mode,
                    path.as_bstr(),
                );
            }
        }
        index.sort_entries();
    }
    Ok(index)
}

/// The git program, for the repository at `git_dir` and no other that the environment names.
pub(crate) fn command(git_dir: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .env_remove("GIT_COMMON_DIR")
        .env("GIT_OPTIONAL_LOCKS", "0")
        .arg("--git-dir")
        .arg(git_dir);
    command
}

pub(crate) fn ask(git_dir: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = command(git_dir);
    command.args(arguments);
    process::output(command, Duration::from_secs(60))
}

/// The commit that the work tree at `root` has checked out, if it is one and has one.
#[cfg(feature = "scout")]
pub(crate) fn head(root: &Path) -> Option<ObjectId> {
    let (dirs, read) = (GitDirs::at(root)?, |path: PathBuf| {
        std::fs::read_to_string(path).ok()
    });
    // A branch is nearly always a file of its own, which spares opening the repository.
    let branch = read(dirs.git.join("HEAD"))
        .and_then(|head| read(dirs.common.join(head.strip_prefix("ref: ")?.trim())));
    branch
        .and_then(|id| id.trim().parse().ok())
        .or_else(|| commit(&open(root).ok()?, "HEAD"))
}

/// The commit that `revision` names, if any.
pub(crate) fn commit(repository: &gix::Repository, revision: &str) -> Option<ObjectId> {
    let revision = format!("{revision}^{{commit}}");
    if repository.common_dir().join("reftable").is_dir() {
        return ask(
            repository.git_dir(),
            &["rev-parse", "--verify", "--end-of-options", &revision],
        )
        .ok()?
        .trim()
        .parse()
        .ok();
    }
    Some(
        repository
            .rev_parse_single(revision.as_str())
            .ok()?
            .detach(),
    )
}
