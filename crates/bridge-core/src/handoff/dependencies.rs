//! What a project's checks need beside the files in git, and a new worktree lacks.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use bstr::ByteSlice;
use regex_lite::Regex;

use super::{CheckRun, workspace::Git};
use crate::{
    git::Patterns,
    sys::{Result, files, join},
};

/// Names the ignored files that a new worktree gets, in the syntax of `.gitignore`.
const INCLUDE_FILE: &str = ".worktreeinclude";
/// Where package managers usually put what a project depends on.
const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

/// Copies the ignored files that `.worktreeinclude` names from the checkout to `worktree`.
pub(super) fn copy_included(checkout: &Git<'_>, worktree: &Path) -> Result<()> {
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
            copy(&join(&checkout.root, path), &join(worktree, path))?;
        }
    }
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

/// Tells a check that cannot start from one that fails, and that the agent may be there to mend.
pub(super) struct Places<'a> {
    pub checkout: &'a Path,
    pub worktree: &'a Path,
}

impl Places<'_> {
    /// Why `run` failed, with the remedy, if that is for want of something that only the checkout has.
    pub fn explain_missing_files(&self, run: &CheckRun) -> Option<String> {
        if run.execution.passed() {
            return None;
        }
        let missing = self
            .missing_program(run)
            .or_else(|| self.missing_module(run))?;
        Some(format!(
            "the check `{}` needs {missing}, which git ignores, so the task's worktree lacks it. \
             List it in {INCLUDE_FILE}, or have the check install it",
            run.check
        ))
    }

    fn missing_program(&self, run: &CheckRun) -> Option<String> {
        if !matches!(run.execution.exit_code, Some(126 | 127 | 9009)) {
            return None;
        }
        let paths: Vec<_> = run
            .check
            .split_whitespace()
            .filter(|word| word.contains(['/', '.']))
            .collect();
        if let Some(path) = paths.iter().find(|path| self.is_left_behind(path)) {
            // A program in a dependency folder needs the rest of that folder too.
            let folder = DEPENDENCY_FOLDERS
                .into_iter()
                .find(|folder| path.contains(&format!("{folder}/")));
            return Some(folder.unwrap_or(path).to_owned());
        }
        let is_yet_to_be_written = |path: &&str| {
            run.execution.stderr.contains(*path) && !self.worktree.join(path).exists()
        };
        if paths.iter().any(is_yet_to_be_written) {
            return None;
        }
        let folder = DEPENDENCY_FOLDERS
            .into_iter()
            .find(|folder| self.is_left_behind(folder))?;
        Some(folder.to_owned())
    }

    /// The dependency folder that has the module which the check could not load.
    fn missing_module(&self, run: &CheckRun) -> Option<String> {
        static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:No module named|Cannot find (?:module|package)) '?([@\w][\w-]*)")
                .expect("the pattern is valid")
        });
        let output = format!("{}{}", run.execution.stdout, run.execution.stderr);
        let name = COMPLAINT.captures(&output)?.get(1)?.as_str();

        let has_module = |folder: &&str| {
            let places = package_folders(&self.checkout.join(folder));
            places
                .iter()
                .any(|place| place.join(name).exists() || place.join(format!("{name}.py")).exists())
        };
        let mut left_behind = DEPENDENCY_FOLDERS
            .into_iter()
            .filter(|folder| self.is_left_behind(folder));
        left_behind.find(has_module).map(str::to_owned)
    }

    fn is_left_behind(&self, path: &str) -> bool {
        self.checkout.join(path).exists() && !self.worktree.join(path).exists()
    }
}

/// The folder itself, and the `site-packages` that it has if it is a virtual environment.
fn package_folders(folder: &Path) -> Vec<PathBuf> {
    let mut places = vec![folder.to_owned(), folder.join("Lib/site-packages")];
    for version in files::list(&folder.join("lib")).unwrap_or_default() {
        places.push(version.join("site-packages"));
    }
    places
}

/// Why `run` failed, if its program is not on this machine at all.
pub(super) fn explain_missing_command(run: &CheckRun) -> Option<String> {
    let program = run.check.split_whitespace().next()?;
    let complaints = [
        format!("{program}: not found"),
        format!("{program}: command not found"),
    ];
    let is_missing = complaints
        .iter()
        .any(|complaint| run.execution.stderr.contains(complaint));
    // The agent can write a script, but it cannot put a program on PATH.
    (is_missing && !program.contains('/') && !run.execution.passed()).then(|| {
        format!(
            "the check `{}` needs {program}, which is not installed",
            run.check
        )
    })
}
