//! Tells a check that cannot start from one that fails, which the agent may be there to mend.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex_lite::Regex;

use super::{CheckRun, dependencies::INCLUDE_FILE, workspace::Git};
use crate::sys::{Result, files};

/// Where package managers usually put what a project depends on.
const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

/// How sh, bash, make and cmd say that a program is not there.
static NO_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let posix = r": ([^\s:]+): (?:not found|command not found|No such file or directory)\s*$";
    Regex::new(&format!("(?m){posix}|^'([^']+)' is not recognized")).expect("the pattern is valid")
});

/// How Python and Node say that a module is not there.
static NO_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:No module named|Cannot find (?:module|package)) '?([@\w][\w-]*)")
        .expect("the pattern is valid")
});

/// Why `run` failed in `worktree`, with the remedy, if that is for want of something that the agent cannot supply.
pub(super) fn explain(
    run: &CheckRun,
    checkout: &Git<'_>,
    worktree: &Path,
) -> Result<Option<String>> {
    let output = format!("{}\n{}", run.execution.stdout, run.execution.stderr);
    let program = first_name(&NO_PROGRAM, &output);
    let module = first_name(&NO_MODULE, &output);
    if run.execution.passed() || (program.is_none() && module.is_none()) {
        return Ok(None);
    }

    // Other programs use the same words for a missing file, so only the exit code tells that the shell has said them.
    let unknown_to_shell = program.filter(|_| matches!(run.execution.exit_code, Some(127 | 9009)));

    let check = &run.check;
    for path in left_behind(checkout, worktree)? {
        let place = checkout.root.join(&path);
        let is_the_program =
            unknown_to_shell.is_some_and(|name| name.trim_start_matches("./") == path);
        let has_program = is_the_program || program.is_some_and(|name| holds_program(&place, name));
        if has_program || module.is_some_and(|module| holds_module(&place, module)) {
            return Ok(Some(format!(
                "the check `{check}` needs {path}, which git ignores, so the task's worktree lacks it. \
                 List it in {INCLUDE_FILE}, or have the check install it"
            )));
        }
    }

    match unknown_to_shell {
        Some(program) if is_run_from_outside(check, program) => Ok(Some(format!(
            "the check `{check}` needs {program}, which is not installed"
        ))),
        _ => Ok(None),
    }
}

/// The name in the first `complaint` in `output`. Each wording of a complaint has it in a group of its own.
fn first_name<'a>(complaint: &Regex, output: &'a str) -> Option<&'a str> {
    let (_, [name]) = complaint.captures(output)?.extract();
    Some(name)
}

/// The ignored files and folders that the checkout has and the worktree lacks.
fn left_behind(checkout: &Git<'_>, worktree: &Path) -> Result<Vec<String>> {
    let ignored = checkout.text(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;
    let mut paths = Vec::new();
    for path in ignored.split_terminator('\0') {
        if !worktree.join(path).exists() {
            paths.push(path.trim_end_matches('/').to_owned());
        }
    }
    Ok(paths)
}

/// Whether the check itself names `program`, and not as a file of the project. The agent can write a script and mend a
/// name in one, but it cannot put a program on this machine.
fn is_run_from_outside(check: &str, program: &str) -> bool {
    let is_in_project = program.contains('/') && Path::new(program).is_relative();
    let mut words = check.split([' ', ';', '&', '|', '(', ')']);
    !is_in_project && words.any(|word| word == program)
}

fn is_dependency_folder(folder: &Path) -> bool {
    DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn holds_program(folder: &Path, program: &str) -> bool {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    let places = [
        format!(".bin/{name}"),
        format!("bin/{name}"),
        format!("Scripts/{name}.exe"),
    ];
    is_dependency_folder(folder) && places.iter().any(|place| folder.join(place).exists())
}

fn holds_module(folder: &Path, name: &str) -> bool {
    let has_it =
        |place: &PathBuf| place.join(name).exists() || place.join(format!("{name}.py")).exists();
    is_dependency_folder(folder) && package_folders(folder).iter().any(has_it)
}

/// The folder itself, and the `site-packages` that it has if it is a virtual environment.
fn package_folders(folder: &Path) -> Vec<PathBuf> {
    let mut places = vec![folder.to_owned(), folder.join("Lib/site-packages")];
    for version in files::list(&folder.join("lib")).unwrap_or_default() {
        places.push(version.join("site-packages"));
    }
    places
}
