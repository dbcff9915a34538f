//! Finding a work tree's git directories without opening the repository.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// Where a work tree's repository is. Finding out costs a few system calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GitDirs {
    /// The directory of this work tree alone, with its HEAD and index.
    pub git: PathBuf,
    /// The directory that all worktrees share, with the objects and branches.
    pub common: PathBuf,
}

impl GitDirs {
    /// The directories of the work tree whose top is `root`. `None` if it is not one, or they cannot be read.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git = if dot_git.metadata().ok()?.is_dir() {
            dot_git
        } else {
            let link = read_trimmed(&dot_git)?;
            root.join(link.strip_prefix(b"gitdir: ")?.to_path_lossy())
        };
        let has_head = git.join("HEAD").symlink_metadata().is_ok();
        if !has_head {
            return None;
        }

        let git = dunce::canonicalize(git).ok()?;
        let common = match read_trimmed(&git.join("commondir")) {
            Some(relative) => dunce::canonicalize(git.join(relative.to_path_lossy())).ok()?,
            None => git.clone(),
        };
        Some(Self { git, common })
    }

    /// The tops of all the repository's worktrees that still exist.
    pub fn worktrees(&self) -> impl Iterator<Item = PathBuf> + use<> {
        super::reflog::git_dirs(self).filter_map(|git| Self::top_of(&git))
    }

    /// Whether the repository has no worktree of its own, as when a folder holds `.bare` and linked worktrees.
    pub fn is_bare(&self) -> bool {
        // Nearly every worktree has an index, which spares reading the configuration.
        if self.is_linked_worktree() || self.git.join("index").exists() {
            return false;
        }
        let config = gix::config::File::from_path_no_includes(
            self.git.join("config"),
            gix::config::Source::Local,
        );
        config.is_ok_and(|config| matches!(config.boolean("core.bare"), Ok(Some(true))))
    }

    /// The top of the worktree whose git directory is `git`, if it still exists.
    pub(super) fn top_of(git: &Path) -> Option<PathBuf> {
        if git.ends_with(".git") {
            let top = git.parent()?;
            return (!Self::at(top)?.is_bare()).then(|| top.to_owned());
        }
        let link = read_trimmed(&git.join("gitdir"))?;
        let dot_git = git.join(link.to_path_lossy());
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

    /// Whether jj works on the same commits and files.
    pub(super) fn is_shared_with_jj(&self) -> bool {
        self.main_worktree()
            .is_some_and(|top| top.join(".jj").is_dir())
    }

    pub fn is_linked_worktree(&self) -> bool {
        self.git != self.common
    }

    pub(super) fn has_reftable(&self) -> bool {
        self.common.join("reftable").is_dir()
    }
}

fn read_trimmed(file: &Path) -> Option<Vec<u8>> {
    let content = std::fs::read(file).ok()?;
    Some(content.trim_end().to_vec())
}
