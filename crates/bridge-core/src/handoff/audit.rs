//! What was written in a worktree during one phase of a run.
//!
//! A snapshot obeys the ignore files that are there now. An agent can edit those, so here every file is looked at,
//! and what counts as ignored is decided by the base alone.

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

type Listing = BTreeMap<Vec<u8>, Stamp>;

pub(super) struct Auditor {
    repository: gix::Repository,
    base: gix::index::State,
    ignores: gix::worktree::Stack,
    listing: Listing,
}

/// The paths whose stamps have changed. Their content may not have.
#[derive(Default)]
pub(super) struct Touched {
    pub gone: Vec<RepoPath>,
    pub present: Vec<RepoPath>,
    pub ignored: Vec<RepoPath>,
}

impl Auditor {
    /// Takes the worktree's index as the base, and its files as they are. `scratch` is a folder on the same disk.
    pub fn new(root: &Path, scratch: &Path) -> Result<Self> {
        let repository = git::open(root)?;
        let base = git::full_index(&repository)?;
        let ignores = repository
            .excludes(&base, None, Source::IdMapping)
            .map_err(|error| Error::git(root, error))?
            .detach();
        let listing = list(root)?;
        outwait_tick(&listing, scratch)?;
        Ok(Self {
            repository,
            base,
            ignores,
            listing,
        })
    }

    /// What has been touched since the last call.
    pub fn touched(&mut self, root: &Path) -> Result<Touched> {
        let before = std::mem::replace(&mut self.listing, list(root)?);
        let gone = before
            .keys()
            .filter(|path| !self.listing.contains_key(*path))
            .map(|path| (path, false));
        let written = self
            .listing
            .iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp))
            .map(|(path, _)| (path, true));
        let mut touched = Touched::default();
        for (path, is_present) in gone.chain(written) {
            let entry = |path: &[u8]| self.base.entry_by_path(path.as_bstr());
            let in_submodule = path
                .find_iter("/")
                .any(|slash| entry(&path[..slash]).is_some_and(|entry| entry.mode.is_submodule()));
            let mut is_excluded = || {
                let found = self.ignores.at_entry(
                    path.as_bstr(),
                    Some(gix::index::entry::Mode::FILE),
                    &self.repository.objects,
                );
                found
                    .map(|found| found.is_excluded())
                    .map_err(|error| Error::git(root, error))
            };
            let list = match entry(path).is_none() && (in_submodule || is_excluded()?) {
                true => &mut touched.ignored,
                false if is_present => &mut touched.present,
                false => &mut touched.gone,
            };
            list.push(path.clone().into());
        }
        Ok(touched)
    }
}

/// Every file and link, those of nested repositories too.
fn list(root: &Path) -> Result<Listing> {
    let (mut files, mut folders) = (Vec::new(), vec![Vec::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs_err::read_dir(join(root, &folder))? {
            let entry = entry?;
            let (name, metadata) = (entry.file_name(), entry.metadata()?);
            let path = child(&folder, name.as_encoded_bytes());
            match name == ".git" {
                false if metadata.is_dir() => folders.push(path),
                false if metadata.is_file() || metadata.is_symlink() => {
                    files.push((path, metadata.into()))
                }
                _ => {}
            }
        }
    }
    Ok(files.into_iter().collect())
}

/// Waits until the disk's clock has moved on, so that no later write can leave a file's stamp as it is.
fn outwait_tick(listing: &Listing, scratch: &Path) -> Result<()> {
    let newest = listing
        .values()
        .map(|stamp| stamp.changed)
        .max()
        .unwrap_or(0);
    let patience = Instant::now() + Duration::from_secs(3);
    while Stamp::from(tempfile::tempfile_in(scratch)?.metadata()?).changed <= newest
        && Instant::now() < patience
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
