//! Putting a run's patch into the user's checkout: all of it, where it belongs, or none.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{Metadata, Permissions},
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::{Coverage, Mode, ProofIndex, RepoPath, Work};

use super::{AllRuns, Run, RunStatus, merge::Merge, workspace::Git};
use crate::{
    attribution::Checkout,
    git::Patterns,
    store::Database,
    sys::{Error, Result, files, join},
};

#[cfg(unix)]
use fs_err::os::unix::fs::symlink;
#[cfg(windows)]
use fs_err::os::windows::fs::symlink_file as symlink;

/// The patch's paths as they were before it.
struct Saved {
    root: PathBuf,
    files: Vec<(RepoPath, Held)>,
    new_folders: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
enum Held {
    /// Or a folder, whose files are paths of their own, or what a link above it leads to.
    Nothing,
    File(Vec<u8>, Permissions),
    Link(PathBuf),
}

impl AllRuns {
    /// Applies a run's patch to the files of the checkout that it came from: all of it or, on a conflict, none. A run
    /// that did not pass needs `force`. Nothing is staged or committed.
    pub fn apply_run(&self, id: &str, force: bool) -> Result<Run> {
        let mut run = self.run(id)?;
        let (id, refuse) = (&run.id, |reason| Err(Error::Refused(reason)));
        if run.status != Some(RunStatus::Passed) && !force {
            return refuse(format!(
                "{id} did not pass ({}); --force applies its patch anyway",
                run.outcome()
            ));
        }
        let (patch, path) = (run.patch()?, run.patch_path().unwrap_or_default());
        let word = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy())
                .map(String::from)
                .unwrap_or_default()
        };
        let by_hand = |root: &Path| format!("git -C {} apply --3way {}", word(root), word(&path));
        if patch.is_empty() {
            return refuse(format!("{id} changed nothing"));
        }
        let Ok(git) = Git::at(self.gate.environment(), &run.repository) else {
            let (root, by_hand) = (run.repository.display(), by_hand("CHECKOUT".as_ref()));
            return refuse(format!(
                "its checkout is no longer at {root}. With the place where it is now, run: {by_hand}"
            ));
        };
        let saved = Saved::of(&git, &patch)?;
        let gated = self.gated_checkout(&run.repository)?;
        let before = gated
            .as_ref()
            .map(|checkout| checkout.worktree().snapshot())
            .transpose()?;
        let conflict = match saved.merge(&git, &patch) {
            Ok((merge, _)) if merge.patch.is_empty() => {
                return refuse(format!("the patch of {id} is already applied"));
            }
            Ok((merge, exact)) => saved.apply_or_restore(&git, &merge, &exact)?,
            Err(conflict) => Some(conflict),
        };
        if let Some(conflict) = conflict {
            return refuse(
                match run.applied && git.apply(patch, &["--reverse", "--check"]).is_ok() {
                    true => format!("the patch of {id} is already applied"),
                    false => format!(
                        "the patch does not fit, so nothing was changed. {conflict}\nTo merge it by hand, `git add` those files and run: {}",
                        by_hand(&git.root)
                    ),
                },
            );
        }
        run.applied = true;
        // A sandboxed agent may change its own checkout, though not our record.
        if !self.gate.environment().is_sandboxed() {
            Database::open(self.gate.environment())?.update_run(&run.id, &run)?;
        }
        if let (Some(checkout), Some(before)) = (gated, before) {
            let after = checkout.worktree().snapshot()?;
            let mut change = after.since(&before);
            change.retain(|path, _| {
                saved
                    .files
                    .binary_search_by_key(&path, |(saved, _)| saved)
                    .is_ok()
            });
            let work = Work {
                change,
                from: before.generation(),
                to: after.generation(),
                ..Work::default()
            };
            self.owe(&checkout, work)?;
        }
        Ok(run)
    }

    /// Adds to the debt the part of `work` that has no proof.
    fn owe(&self, checkout: &Checkout, mut work: Work) -> Result<()> {
        let ignored = Patterns::new(&checkout.contract()?.gate.ignore);
        let proofs = Database::read(self.gate.environment(), |database| {
            database.proofs_touching(checkout, &work.change)
        })?;
        let proofs = ProofIndex::from_iter(&proofs);
        work.change.retain(|path, edit| {
            !ignored.matches(path) && proofs.coverage(path, edit) == Coverage::Uncovered
        });
        self.gate.add_debt(checkout, work)
    }

    /// The project at `root` if its gate is on. In a sandbox there is none to tell: the agent's own turn sees the patch.
    fn gated_checkout(&self, root: &Path) -> Result<Option<Checkout>> {
        let checkout = Checkout::find(self.gate.environment(), root)?;
        let is_gated =
            checkout.contract()?.verify != Mode::Off && !self.gate.environment().is_sandboxed();
        Ok(is_gated.then_some(checkout))
    }
}

/// The contents that must be written in place of git's.
type Exact = BTreeMap<RepoPath, Vec<u8>>;

impl Saved {
    fn of(git: &Git<'_>, patch: &[u8]) -> Result<Self> {
        let listing = git.apply(patch.into(), &["--numstat", "-z"])?;
        let paths: BTreeSet<_> = listing
            .split_str("\0")
            .filter_map(|row| row.splitn_str(3, "\t").nth(2))
            .collect();
        let new_folders = paths
            .iter()
            .flat_map(|path| folders(&git.root, path))
            .filter(|folder| !is_folder(folder))
            .collect();
        let files = paths
            .iter()
            .map(|path| Ok((path.to_vec().into(), Held::at(&git.root, path)?)));
        Ok(Self {
            root: git.root.clone(),
            files: files.collect::<io::Result<_>>()?,
            new_folders,
        })
    }

    /// Works out all that will be written, and writes nothing.
    fn merge<'a>(&self, git: &Git<'a>, patch: &[u8]) -> Result<(Merge<'a>, Exact)> {
        let paths = |are_there| {
            let chosen = self
                .files
                .iter()
                .filter(|(_, held)| (*held != Held::Nothing) == are_there);
            chosen.map(|(path, _)| path.clone()).collect::<Vec<_>>()
        };
        let merge = Merge::new(git, patch, &paths(false), &paths(true))?;
        let mut exact = Exact::new();
        for (path, held) in &self.files {
            let Held::File(bytes, _) = held else { continue };
            // Looking for a move reads the whole index, so it is spared where git would write the same bytes.
            if !merge.stores_exactly(path, bytes)
                && let Some(new_path) = merge.moved_to(path)
            {
                exact.insert(new_path.clone(), bytes.clone());
            } else if let Some(content) = merge.exact_content(path, bytes)? {
                exact.insert(path.clone(), content);
            }
        }
        Ok((merge, exact))
    }

    fn write(&self, git: &Git<'_>, merge: &Merge<'_>, exact: &Exact) -> Result<()> {
        git.apply(merge.patch.clone(), &[])?;
        for (path, held) in &self.files {
            let file = join(&self.root, path.as_bytes());
            let Held::File(new, _) = Held::at(&self.root, path.as_bytes())? else {
                continue;
            };
            if let Some(content) = exact.get(path) {
                fs_err::write(file, content)?;
            } else if let Held::File(old, _) = held
                && new.contains_str("\r\n")
                && !old.contains_str("\r\n")
                && let Some(stored) = merge
                    .stored_content(path)?
                    .filter(|stored| *stored == new.replace("\r\n", "\n"))
            {
                // The file had LF, and only git's conversion has given it CRLF.
                fs_err::write(file, stored)?;
            }
        }
        Ok(self.keep_modes()?)
    }

    /// Returns why the patch could not be written, if it could not. Git removes the old files first, and stops at the
    /// first write that fails.
    fn apply_or_restore(
        &self,
        git: &Git<'_>,
        merge: &Merge<'_>,
        exact: &Exact,
    ) -> Result<Option<Error>> {
        let Err(fault) = self.write(git, merge, exact) else {
            return Ok(None);
        };
        let stuck = |error| {
            Error::Unavailable(format!(
                "the patch could be neither applied nor undone: {error}. {fault}"
            ))
        };
        self.restore().map_err(stuck)?;
        Ok(Some(fault))
    }

    /// Git writes each file anew, which would make a private one readable.
    fn keep_modes(&self) -> io::Result<()> {
        #[cfg(unix)]
        for (path, held) in &self.files {
            use std::os::unix::fs::PermissionsExt;
            if let Held::File(_, old) = held
                && let Some(new) = look_at(&self.root, path.as_bytes())?.filter(Metadata::is_file)
            {
                let new = new.permissions();
                let executable = if new.mode() & 0o100 == 0 {
                    0
                } else {
                    (old.mode() & 0o444) >> 2
                };
                let mode = if (old.mode() ^ new.mode()) & 0o100 == 0 {
                    old.mode()
                } else {
                    old.mode() & !0o111 | executable
                };
                fs_err::set_permissions(
                    join(&self.root, path.as_bytes()),
                    Permissions::from_mode(mode),
                )?;
            }
        }
        Ok(())
    }

    /// One failure does not keep the other files from coming back.
    fn restore(&self) -> io::Result<()> {
        let holds = |path: &RepoPath, held: &Held| {
            Held::at(&self.root, path.as_bytes()).is_ok_and(|now| now == *held)
        };
        let (changed, mut outcome) = (
            || self.files.iter().filter(|(path, held)| !holds(path, held)),
            Ok(()),
        );
        for (path, _) in changed().filter(|(path, _)| !holds(path, &Held::Nothing)) {
            outcome = outcome.and(fs_err::remove_file(join(&self.root, path.as_bytes())));
        }
        self.new_folders
            .iter()
            .rev()
            .for_each(|folder| _ = std::fs::remove_dir(folder));
        for (path, held) in changed() {
            let path = &join(&self.root, path.as_bytes());
            let written =
                fs_err::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| match held {
                    Held::Nothing => Ok(()),
                    Held::File(bytes, mode) => fs_err::write(path, bytes)
                        .and_then(|()| fs_err::set_permissions(path, mode.clone())),
                    Held::Link(target) => symlink(target, path),
                });
            outcome = outcome.and(written);
        }
        outcome
    }
}

impl Held {
    fn at(root: &Path, path: &[u8]) -> io::Result<Self> {
        let file = join(root, path);
        Ok(match look_at(root, path)? {
            Some(found) if found.is_symlink() => Self::Link(fs_err::read_link(file)?),
            Some(found) if found.is_file() => Self::File(fs_err::read(file)?, found.permissions()),
            _ => Self::Nothing,
        })
    }
}

/// None also for what a link above `path` leads to.
fn look_at(root: &Path, path: &[u8]) -> io::Result<Option<Metadata>> {
    let found = files::if_exists(fs_err::symlink_metadata(join(root, path)))?;
    Ok(found.filter(|_| folders(root, path).all(|folder| is_folder(&folder))))
}

/// Those that `path` lies in, the outermost first.
fn folders(root: &Path, path: &[u8]) -> impl Iterator<Item = PathBuf> {
    path.find_iter("/").map(|slash| join(root, &path[..slash]))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
