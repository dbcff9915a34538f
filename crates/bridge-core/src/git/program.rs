//! The one way to run the git program.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use bstr::ByteSlice;

use crate::sys::{Exit, Process};

/// The time for a command that only reads or adds a note.
const QUICK: Duration = Duration::from_secs(60);
/// The variables that point git at a repository. They are removed, because a caller inside a git
/// hook has them set for another one.
pub(crate) const REPOSITORY_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];
/// Keeps our commands from running the user's hooks or file monitor, and an index in one file.
const SETTINGS: [&str; 3] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
];

/// Prepares a bare `git` command, so that neither the caller's repository nor its hooks take part.
pub(crate) fn isolated(mut git: Command) -> Command {
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git.env("GIT_OPTIONAL_LOCKS", "0");
    for setting in SETTINGS {
        git.args(["-c", setting]);
    }
    git
}

/// Runs a git command with `input` on its stdin. Returns its stdout, or else why it failed.
pub(crate) fn run(command: Command, input: Vec<u8>, timeout: Duration) -> Result<Vec<u8>, String> {
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let mut tap = |is_stdout: bool, chunk: &[u8]| {
        if is_stdout {
            stdout.extend_from_slice(chunk);
        } else {
            stderr.extend_from_slice(chunk);
        }
    };
    let finished = Process::new(command, Instant::now() + timeout)
        .input(input)
        .tap(&mut tap)
        .spare_daemons()
        .run();

    match finished.map(|finished| finished.exit) {
        Ok(exit) if exit.is_success() => Ok(stdout),
        Ok(Exit::Exited(_)) => Err(stderr.trim().to_str_lossy().into_owned()),
        Ok(Exit::TimedOut | Exit::Cancelled) => {
            Err(format!("it took more than {} seconds", timeout.as_secs()))
        }
        Err(error) => Err(format!("it could not be started: {error}")),
    }
}

/// Runs a quick command in the repository at `git_dir`, and returns its stdout or else why it failed.
pub(crate) fn ask(git_dir: &Path, arguments: &[&str]) -> Result<String, String> {
    ask_with_input(git_dir, arguments, Vec::new())
}

/// The same with `input` on its stdin. Like gix, it finds git's configuration through the variables of this process.
pub(crate) fn ask_with_input(
    git_dir: &Path,
    arguments: &[&str],
    input: Vec<u8>,
) -> Result<String, String> {
    let mut command = isolated(Command::new("git"));
    command.arg("--git-dir").arg(git_dir).args(arguments);
    Ok(run(command, input, QUICK)?.to_str_lossy().into_owned())
}
