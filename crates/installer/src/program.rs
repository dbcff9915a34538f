//! Choosing a path for a program that will outlive its upgrades.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use camino::Utf8PathBuf;

/// The path to record for a program that was `invoked` by this name or path from `cwd`. Returns `None` if the program
/// cannot be found, for whatever reason, or if its path is not UTF-8.
///
/// Links are not resolved, and a link on `search_path` wins over the file that it points to. A package manager's
/// versioned path would die with the next upgrade, and a changed command loses Codex's trust.
pub fn stable_program(
    invoked: &OsStr,
    search_path: Option<&OsStr>,
    cwd: &Path,
) -> Option<Utf8PathBuf> {
    let found = which::which_in(invoked, search_path, cwd).ok()?;
    let real = dunce::canonicalize(&found).ok()?;

    let link = find_link(found.file_name()?, &real, search_path, cwd);
    let chosen = link.unwrap_or_else(|| cwd.join(&found));

    let absolute = std::path::absolute(chosen).ok()?;
    Utf8PathBuf::try_from(absolute).ok()
}

/// The first program called `name` on `search_path` that leads to `real` through a link.
fn find_link(
    name: &OsStr,
    real: &Path,
    search_path: Option<&OsStr>,
    cwd: &Path,
) -> Option<PathBuf> {
    // If there is nothing to search, there is no link either.
    let mut candidates = which::which_in_all(name, search_path, cwd).ok()?;
    candidates.find(|candidate| candidate.is_absolute() && is_link_to(candidate, real))
}

fn is_link_to(path: &Path, real: &Path) -> bool {
    path != real && dunce::canonicalize(path).is_ok_and(|target| target == real)
}
