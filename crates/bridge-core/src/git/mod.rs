//! Reading repositories. gix does the work, except that it cannot read references in the reftable format, so for those
//! we run git.

mod activity;
mod authorship;
mod blob;
mod borrowed;
mod dirs;
mod earlier;
mod imports;
mod patterns;
pub(crate) mod program;
mod references;
mod reflog;
mod repositories;
mod staged;
mod stashes;
mod steps;
mod trees;
mod versions;

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use codex_peek_contract::{Entry, FileMode};
use gix::{
    ObjectId, index::entry::Flags, objs::tree::EntryKind,
    odb::pack::cache::lru::MemoryCappedHashmap,
};

use crate::sys::{Error, OrLog, Result};

pub(crate) use self::{
    activity::{Activity, Reach},
    blob::{Blob, LFS_POINTER, TEXT_LIMIT, is_binary},
    dirs::GitDirs,
    patterns::Patterns,
    program::{ask, ask_with_input},
    reflog::Marks,
    repositories::{Repositories, Repository},
    trees::{Trees, as_one_path},
};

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
    let settings = repository.config_snapshot();
    let configured = settings
        .trusted_path("core.excludesFile")
        .or_log("cannot read core.excludesFile")
        .flatten();
    let Some(configured) = configured else {
        return gix::path::env::xdg_config("ignore", &mut gix::path::env::var);
    };
    // Git reads a relative path from the top of the worktree.
    let path = configured
        .to_absolute_path_with_bases(repository.workdir())
        .or_log("cannot resolve core.excludesFile")??;
    Some(path.into_owned())
}

/// Whether `repository` has the object. One that cannot be looked up is of no more use than a missing one.
pub(crate) fn has_object(repository: &gix::Repository, id: &gix::oid) -> bool {
    id.kind() == repository.object_hash()
        && repository.has_object(id).or_log("cannot look an object up") == Some(true)
}

/// Makes a function for `map_err` that names the repository in the error.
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
    if folders.is_empty() {
        return Ok(index);
    }

    index.remove_entries(|_, _, entry| entry.mode.is_sparse());
    for (prefix, tree) in folders {
        let inside = repository
            .index_from_tree(&tree)
            .map_err(failed(repository))?;
        for entry in inside.entries() {
            let path = [prefix.as_slice(), entry.path(&inside)].concat();
            // The only danger is that the entries are out of order until they are sorted below.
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
    Ok(index)
}

/// The commit that the work tree at `root` has checked out, if it is one and has one.
#[cfg(feature = "scout")]
pub(crate) fn head(root: &Path) -> Option<ObjectId> {
    let dirs = GitDirs::at(root)?;
    // A branch is nearly always a file of its own, which spares opening the repository.
    if let Some(id) = head_from_branch_file(&dirs) {
        return Some(id);
    }
    let repository = open(root).ok()?;
    commit(&repository, "HEAD")
}

/// `None` unless HEAD is on a branch that has a file of its own.
#[cfg(feature = "scout")]
fn head_from_branch_file(dirs: &GitDirs) -> Option<ObjectId> {
    let head = std::fs::read_to_string(dirs.git.join("HEAD")).ok()?;
    let branch = head.strip_prefix("ref: ")?.trim();
    let id = std::fs::read_to_string(dirs.common.join(branch)).ok()?;
    id.trim().parse().ok()
}

/// The commit that `revision` names, if any.
pub(crate) fn commit(repository: &gix::Repository, revision: &str) -> Option<ObjectId> {
    let revision = format!("{revision}^{{commit}}");
    if repository.common_dir().join("reftable").is_dir() {
        let arguments = ["rev-parse", "--verify", "--end-of-options", &revision];
        let id = ask(repository.git_dir(), &arguments).ok()?;
        return id.trim().parse().ok();
    }
    let id = repository.rev_parse_single(revision.as_str()).ok()?;
    Some(id.detach())
}
