//! What a project's checks need beside the files in git, and a new worktree lacks.

use std::{ffi::OsString, io, path::Path};

use bstr::ByteSlice;

use super::workspace::Git;
use crate::{
    git::Patterns,
    sys::{Result, files, join},
};

/// Names the ignored files that a new worktree gets, in the syntax of `.gitignore`.
pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";

/// Copies the ignored files that `.worktreeinclude` names from the checkout to `worktree`.
pub(super) fn copy_included(checkout: &Git<'_>, worktree: &Git<'_>) -> Result<()> {
    let list = checkout.root.join(INCLUDE_FILE);
    if !list.is_file() {
        return Ok(());
    }
    let wanted = Patterns::of_file(files::read_text(&list)?.as_bytes());
    let list_ignored = checkout.command([
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
    ]);
    for path in checkout.run(list_ignored, Vec::new())?.split_str("\0") {
        // A repository inside the project is listed as a folder, and is left out.
        let is_file = !path.is_empty() && !path.ends_with(b"/");
        if is_file && wanted.matches(&path.to_vec().into()) {
            copy(&join(&checkout.root, path), &join(&worktree.root, path))?;
        }
    }
    // An older base may not ignore one of them, such as a secret file. It could then get into the patch.
    worktree.text(&["clean", "-d", "--force"])?;
    Ok(())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    // With another base than the checkout's, git may have put a file there.
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    #[cfg(unix)]
    if from.is_symlink() {
        return fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to);
    }
    fs_err::copy(from, to).map(drop)
}

/// The variables with which Python imports the worktree's code where the checkout is installed as editable. The file
/// that does so is put in `artifacts`.
pub(super) fn python_variables(
    checkout: &Path,
    worktree: &Path,
    artifacts: &Path,
) -> io::Result<[(&'static str, OsString); 3]> {
    let folder = artifacts.join("python");
    files::replace(
        &folder.join("sitecustomize.py"),
        include_bytes!("sitecustomize.py"),
    )?;
    Ok([
        ("PYTHONPATH", folder.into()),
        ("CODEX_PEEK_CHECKOUT", checkout.into()),
        ("CODEX_PEEK_WORKTREE", worktree.into()),
    ])
}
