//! Putting a run's patch into the user's checkout: all of it, where it belongs, or none.

use std::{
    fs::Permissions,
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
#[cfg(unix)]
use fs_err::os::unix::fs::symlink;
#[cfg(windows)]
use fs_err::os::windows::fs::symlink_file as symlink;
use rusqlite::params;

use super::{Run, RunStatus, workspace::Git};
use crate::{
    Bridge, Error,
    error::Result,
    files,
    git::{Trees, merged},
    snapshot::{Blob, is_binary, join},
};

/// What a path held before the patch.
#[derive(PartialEq)]
enum Held {
    /// Or a folder, whose files are paths of their own.
    Nothing,
    File(Vec<u8>, Permissions),
    Link(PathBuf),
}

impl Bridge {
    /// Applies a run's patch to the files of the checkout that it came from: all of it or, on a conflict, none. A run
    /// that did not pass needs `force`. Nothing is staged or committed.
    pub fn apply_run(&self, id: &str, force: bool) -> Result<Run> {
        let mut run = self.run(id)?;
        let (id, refuse) = (&run.id, |reason| Err(Error::Refused(reason)));
        if run.status != Some(RunStatus::Passed) && !force {
            return refuse(format!("{id} did not pass ({}); --force applies its patch anyway", run.outcome()));
        }
        let (patch, path) = (run.patch()?, run.patch_path().unwrap_or_default());
        let by_hand = format!("git apply --3way {}", path.display());
        if patch.is_empty() {
            return refuse(format!("{id} changed nothing"));
        }
        let Ok(git) = Git::at(self.environment(), &run.repository) else {
            return refuse(format!(
                "its checkout is no longer at {}. Where it is now, run: {by_hand}",
                run.repository.display()
            ));
        };
        if let Some(conflict) = apply_or_undo(&git, &run, &patch)? {
            return refuse(match git.apply(patch, &["--reverse", "--check"]) {
                Ok(_) => format!("the patch of {id} is already applied"),
                Err(_) => format!(
                    "the patch does not fit, so nothing was changed. {conflict}\nTo merge it by hand, `git add` those files and run: {by_hand}"
                ),
            });
        }
        run.applied = true;
        // A sandboxed agent may change its own checkout, though not our record.
        if !self.is_sandboxed() {
            self.store()?.execute("UPDATE runs SET json = ? WHERE id = ?", params![files::encode(&run)?, run.id])?;
        }
        Ok(run)
    }
}

/// Returns the conflict, if there was one. Git removes the old files first and stops at the first write that fails,
/// and it puts a hunk wherever its context fits.
fn apply_or_undo(git: &Git<'_>, run: &Run, patch: &[u8]) -> Result<Option<String>> {
    let listing = git.apply(patch.into(), &["--numstat", "-z"])?;
    let mut paths: Vec<_> = listing.split_str("\0").filter_map(|row| row.splitn_str(3, "\t").nth(2)).collect();
    // A link that took a folder's place must go before anything below it is touched.
    paths.sort();
    paths.dedup();
    let saved = paths.iter().map(|path| Held::at(&join(&git.root, path))).collect::<io::Result<Vec<_>>>()?;
    let folders = paths.iter().flat_map(|path| path.find_iter("/").map(|slash| join(&git.root, &path[..slash])));
    let new_folders: Vec<_> = folders.filter(|folder| !folder.is_dir()).collect();
    let trees = Trees::open(&git.root)?;
    let conflict = git.apply(patch.into(), &[]).err().map(|error| error.to_string()).or_else(|| {
        let misplaced = paths.iter().zip(&saved).find(|(path, held)| !is_in_place(&trees, run, path, held));
        misplaced.map(|(path, _)| format!("{} has changed where the patch belongs.", path.as_bstr()))
    });
    if conflict.is_some() {
        let saved: Vec<_> = paths.iter().map(|path| join(&git.root, path)).zip(saved).collect();
        restore(&saved, &new_folders)
            .map_err(|error| Error::Unavailable(format!("the patch does not fit, and could not be undone: {error}")))?;
    }
    Ok(conflict)
}

/// Whether a text file now holds the merge of the run's change with the user's own.
fn is_in_place(trees: &Trees, run: &Run, path: &[u8], held: &Held) -> bool {
    let (Held::File(ours, _), Ok(Held::File(result, _))) = (held, Held::at(&join(&run.repository, path))) else {
        return true;
    };
    let stored = |tree: &str| trees.blob(trees.content(tree.parse().ok(), path).ok()??.id);
    match [Some(&run.base.tree), run.tree.as_ref()].map(|tree| stored(tree?)) {
        [Some(Blob::Text(base)), Some(Blob::Text(theirs))] if !is_binary(ours) => {
            // Git may have converted the line endings on disk.
            let [base, ours, theirs, result] = [&base, ours, &theirs, &result].map(|text| text.replace("\r\n", "\n"));
            merged(&base, &ours, &theirs) == Some(result)
        }
        // Git checks the whole old content of a binary file, and it drops a run's trees after some weeks.
        _ => true,
    }
}

impl Held {
    fn at(path: &Path) -> io::Result<Self> {
        Ok(match files::if_exists(fs_err::symlink_metadata(path))? {
            Some(found) if found.is_symlink() => Self::Link(fs_err::read_link(path)?),
            Some(found) if found.is_file() => Self::File(fs_err::read(path)?, found.permissions()),
            _ => Self::Nothing,
        })
    }
}

/// One failure does not keep the other files from coming back.
fn restore(saved: &[(PathBuf, Held)], new_folders: &[PathBuf]) -> io::Result<()> {
    let is_intact = |path: &Path, held: &Held| Held::at(path).is_ok_and(|now| now == *held);
    let mut outcome = Ok(());
    for (path, _) in saved.iter().filter(|(path, held)| !is_intact(path, held) && !is_intact(path, &Held::Nothing)) {
        outcome = outcome.and(fs_err::remove_file(path));
    }
    new_folders.iter().rev().for_each(|folder| _ = std::fs::remove_dir(folder));
    for (path, held) in saved.iter().filter(|(path, held)| !is_intact(path, held)) {
        let written = fs_err::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| match held {
            Held::Nothing => Ok(()),
            Held::File(bytes, mode) => {
                fs_err::write(path, bytes).and_then(|()| fs_err::set_permissions(path, mode.clone()))
            }
            Held::Link(target) => symlink(target, path),
        });
        outcome = outcome.and(written);
    }
    outcome
}
