//! A copy in memory of the files that a patch touches, from which a failed write is undone.

use std::{
    collections::BTreeSet,
    fs::{Metadata, Permissions},
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;
use tracing::debug;

use crate::{
    handoff::workspace::Git,
    sys::{Result, files, join},
};

#[cfg(unix)]
use fs_err::os::unix::fs::symlink;
#[cfg(windows)]
use fs_err::os::windows::fs::symlink_file as symlink;

/// The paths of a patch as they were before it was applied.
pub(super) struct Backup {
    pub root: PathBuf,
    /// Sorted by path.
    pub files: Vec<(RepoPath, FileState)>,
    /// The folders that the patch would have to create.
    new_folders: BTreeSet<PathBuf>,
}

/// What is at a path.
#[derive(PartialEq)]
pub(super) enum FileState {
    /// No file or link. A folder counts as absent, since its files are paths of their own, and so
    /// does anything that is reached through a link.
    Absent,
    File(Vec<u8>, Permissions),
    Link(PathBuf),
}

impl Backup {
    pub fn take(git: &Git<'_>, patch: &[u8]) -> Result<Self> {
        // Each row is the lines added, the lines removed and the path, separated by tabs.
        let listing = git.apply(patch.into(), &["--numstat", "-z"])?;
        let paths: BTreeSet<_> = listing
            .split_str("\0")
            .filter_map(|row| row.splitn_str(3, "\t").nth(2))
            .collect();

        let new_folders = paths
            .iter()
            .flat_map(|path| parent_folders(&git.root, path))
            .filter(|folder| !is_folder(folder))
            .collect();

        let mut files = Vec::new();
        for path in paths {
            files.push((path.to_vec().into(), FileState::read(&git.root, path)?));
        }
        Ok(Self {
            root: git.root.clone(),
            files,
            new_folders,
        })
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.files
            .binary_search_by_key(&path, |(saved, _)| saved)
            .is_ok()
    }

    /// Gives the patched files their old permissions. Git writes each file anew, which would make a
    /// private one readable.
    pub fn restore_permissions(&self) -> io::Result<()> {
        #[cfg(unix)]
        for (path, saved) in &self.files {
            use std::os::unix::fs::PermissionsExt;

            if let FileState::File(_, old) = saved
                && let Some(new) = metadata_without_links(&self.root, path.as_bytes())?
                && new.is_file()
            {
                let mode = mode_after_patch(old.mode(), new.permissions().mode());
                let file = join(&self.root, path.as_bytes());
                fs_err::set_permissions(file, Permissions::from_mode(mode))?;
            }
        }
        Ok(())
    }

    /// Puts every path back as it was. It goes on after an error, and returns the first one.
    pub fn restore(&self) -> io::Result<()> {
        let mut outcome = Ok(());

        for (path, saved) in &self.files {
            if !self.is_in_state(path, saved) && !self.is_in_state(path, &FileState::Absent) {
                let removed = fs_err::remove_file(join(&self.root, path.as_bytes()));
                outcome = outcome.and(removed);
            }
        }

        // In reverse order, a folder comes before its parent.
        for folder in self.new_folders.iter().rev() {
            if let Err(error) = fs_err::remove_dir(folder) {
                // Git may not have created it, or someone else may have put a file in it.
                debug!(%error, "a folder of the patch was not removed");
            }
        }

        for (path, saved) in &self.files {
            if !self.is_in_state(path, saved) {
                let written = saved.write(&join(&self.root, path.as_bytes()));
                outcome = outcome.and(written);
            }
        }
        outcome
    }

    fn is_in_state(&self, path: &RepoPath, state: &FileState) -> bool {
        FileState::read(&self.root, path.as_bytes()).is_ok_and(|now| now == *state)
    }
}

impl FileState {
    pub fn read(root: &Path, path: &[u8]) -> io::Result<Self> {
        let file = join(root, path);
        Ok(match metadata_without_links(root, path)? {
            Some(found) if found.is_symlink() => Self::Link(fs_err::read_link(file)?),
            Some(found) if found.is_file() => Self::File(fs_err::read(file)?, found.permissions()),
            _ => Self::Absent,
        })
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        match self {
            Self::Absent => Ok(()),
            Self::File(content, permissions) => {
                fs_err::write(path, content)?;
                fs_err::set_permissions(path, permissions.clone())
            }
            Self::Link(target) => symlink(target, path),
        }
    }
}

/// Returns the `old` mode of a file, made executable or not as the mode that git has `written`.
#[cfg(unix)]
fn mode_after_patch(old: u32, written: u32) -> u32 {
    let was_executable = old & 0o100 != 0;
    let is_executable = written & 0o100 != 0;
    if was_executable == is_executable {
        return old;
    }

    let without_execute = old & !0o111;
    if is_executable {
        // Whoever may read the file may now execute it.
        without_execute | ((old & 0o444) >> 2)
    } else {
        without_execute
    }
}

/// Returns the metadata of `path`, or none if it does not exist or a folder above it is a link.
fn metadata_without_links(root: &Path, path: &[u8]) -> io::Result<Option<Metadata>> {
    let Some(metadata) = files::if_exists(fs_err::symlink_metadata(join(root, path)))? else {
        return Ok(None);
    };
    if parent_folders(root, path).any(|folder| !is_folder(&folder)) {
        return Ok(None);
    }
    Ok(Some(metadata))
}

/// The folders below `root` that `path` lies in, the outermost first.
fn parent_folders(root: &Path, path: &[u8]) -> impl Iterator<Item = PathBuf> {
    path.find_iter("/").map(|slash| join(root, &path[..slash]))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
