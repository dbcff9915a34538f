//! What was written in a worktree during one phase of a run.
//!
//! A snapshot obeys the current ignore files, which an agent can edit to hide a change. So the
//! audit looks at every file, and takes the ignore rules from the run's base.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;
use gix::worktree::stack::state::ignore::Source;

use crate::{
    git,
    snapshot::Stamp,
    sys::{Error, Result, child, join},
};

/// The longest wait for the file system's clock to advance.
const CLOCK_TICK_LIMIT: Duration = Duration::from_secs(3);

/// The stamp of each file, by its path from the worktree's top.
type Listing = BTreeMap<Vec<u8>, Stamp>;

/// Finds the files that were written or removed between one look at a worktree and the next.
pub(super) struct Auditor {
    base: BaseRules,
    /// The files at the last look.
    listing: Listing,
}

/// What the run's base tracks and ignores.
struct BaseRules {
    repository: gix::Repository,
    index: gix::index::State,
    excludes: gix::worktree::Stack,
}

/// The paths whose stamps have changed. Their content may not have.
#[derive(Default)]
pub(super) struct Touched {
    pub gone: Vec<RepoPath>,
    pub present: Vec<RepoPath>,
    pub ignored: Vec<RepoPath>,
}

impl Auditor {
    /// Takes the worktree's index as the base, and records its files as they are now. `scratch` is
    /// a folder on the same file system.
    pub fn new(root: &Path, scratch: &Path) -> Result<Self> {
        let repository = git::open(root)?;
        let index = git::full_index(&repository)?;
        let excludes = repository
            .excludes(&index, None, Source::IdMapping)
            .map_err(|error| Error::git(root, error))?
            .detach();

        let listing = list_files(root)?;
        wait_for_clock_tick(&listing, scratch)?;
        Ok(Self {
            base: BaseRules {
                repository,
                index,
                excludes,
            },
            listing,
        })
    }

    /// Returns what has been touched since the last call or, the first time, since `new`.
    pub fn touched(&mut self, root: &Path) -> Result<Touched> {
        let before = std::mem::replace(&mut self.listing, list_files(root)?);

        let mut touched = Touched::default();
        for path in before.keys() {
            if self.listing.contains_key(path) {
                continue;
            }
            if self.base.ignores(root, path)? {
                touched.ignored.push(path.clone().into());
            } else {
                touched.gone.push(path.clone().into());
            }
        }
        for (path, stamp) in &self.listing {
            if before.get(path) == Some(stamp) {
                continue;
            }
            if self.base.ignores(root, path)? {
                touched.ignored.push(path.clone().into());
            } else {
                touched.present.push(path.clone().into());
            }
        }
        Ok(touched)
    }
}

impl BaseRules {
    /// Whether `path` is untracked, and either lies in a submodule or matches an ignore rule.
    fn ignores(&mut self, root: &Path, path: &[u8]) -> Result<bool> {
        if self.index.entry_by_path(path.as_bstr()).is_some() {
            return Ok(false);
        }
        if self.is_in_submodule(path) {
            return Ok(true);
        }

        let mode = Some(gix::index::entry::Mode::FILE);
        let entry = self
            .excludes
            .at_entry(path.as_bstr(), mode, &self.repository.objects)
            .map_err(|error| Error::git(root, error))?;
        Ok(entry.is_excluded())
    }

    fn is_in_submodule(&self, path: &[u8]) -> bool {
        path.find_iter("/").any(|slash| {
            let folder = self.index.entry_by_path(path[..slash].as_bstr());
            folder.is_some_and(|entry| entry.mode.is_submodule())
        })
    }
}

/// Lists every file and link outside `.git`, those of nested repositories too.
fn list_files(root: &Path) -> Result<Listing> {
    let mut files = Vec::new();
    let mut folders = vec![Vec::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs_err::read_dir(join(root, &folder))? {
            let entry = entry?;
            let name = entry.file_name();
            let metadata = entry.metadata()?;
            if name == ".git" {
                continue;
            }

            let path = child(&folder, name.as_encoded_bytes());
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_file() || metadata.is_symlink() {
                files.push((path, metadata.into()));
            }
        }
    }
    Ok(files.into_iter().collect())
}

/// Waits until the file system's clock is past the newest stamp in `listing`. A write within the
/// same tick could leave a file's stamp unchanged, and so go unnoticed.
fn wait_for_clock_tick(listing: &Listing, scratch: &Path) -> Result<()> {
    let newest = listing
        .values()
        .map(|stamp| stamp.changed)
        .max()
        .unwrap_or(0);

    let deadline = Instant::now() + CLOCK_TICK_LIMIT;
    loop {
        let probe = Stamp::from(tempfile::tempfile_in(scratch)?.metadata()?);
        if probe.changed > newest || Instant::now() >= deadline {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
