//! Running a task's shell checks and acceptance scripts.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use codex_peek_contract::{Change, Check, secrets::mask};

use super::{AcceptanceRun, CheckRun, Execution, execute::Launch, sha256};
use crate::{
    git::Patterns,
    sys::{Environment, Observer},
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(900);
/// The variables that a check inherits, besides those that start with `LC_`.
const CHECK_VARIABLES: &str = "CI COLORTERM COREPACK_HOME FORCE_COLOR HOME LANG LOGNAME NO_COLOR NVM_BIN NVM_DIR NVM_INC \
    PATH PNPM_HOME SHELL TEMP TERM TMP TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME CARGO_HOME RUSTUP_HOME";

/// A command line that must exit with 0.
#[derive(Clone, Debug)]
pub(super) struct ShellCheck {
    pub line: String,
    /// Gitignore patterns. If there are any, the check runs only when a changed path matches one.
    paths: Vec<String>,
}

impl ShellCheck {
    /// A check that runs whichever paths have changed.
    pub fn always(line: String) -> Self {
        Self {
            line,
            paths: Vec::new(),
        }
    }
}

impl From<&Check> for ShellCheck {
    fn from(check: &Check) -> Self {
        Self {
            line: check.run.clone(),
            paths: check.paths.clone(),
        }
    }
}

/// A script that judges the work, and that the agent is not told about.
#[derive(Clone, Debug)]
pub(super) struct Acceptance {
    pub id: String,
    pub runner: &'static str,
    pub script: PathBuf,
    /// The SHA-256 that the script had before the agent started.
    pub hash: String,
    pub args: Vec<String>,
    pub timeout: Duration,
}

/// Runs checks. They execute the agent's code, so their environment has none of the user's keys.
pub(super) struct Checker<'a> {
    environment: Environment,
    pub extra_variables: Vec<(&'static str, OsString)>,
    worktree: &'a Path,
    observer: &'a dyn Observer,
}

impl<'a> Checker<'a> {
    pub fn new(environment: &Environment, worktree: &'a Path, observer: &'a dyn Observer) -> Self {
        let environment = environment.only(|name| {
            name.starts_with("LC_") || CHECK_VARIABLES.split(' ').any(|kept| kept == name)
        });
        Self {
            environment,
            extra_variables: Vec::new(),
            worktree,
            observer,
        }
    }

    fn run(&self, mut command: Command, timeout: Duration) -> Execution {
        command.envs(self.extra_variables.iter().cloned());
        let launch = Launch {
            command,
            timeout,
            input: "",
            log: None,
            observer: self.observer,
        };
        // A failure to start is in the record too, so the raw result adds nothing.
        let (execution, _) = launch.run(&mut |_| {});
        execution
    }

    /// Runs the checks that apply to `change`, until the caller cancels.
    pub fn shell(&self, checks: &[ShellCheck], change: &Change) -> Vec<CheckRun> {
        let mut runs = Vec::new();
        for check in checks {
            if !Patterns::any_or_none(&check.paths, change) {
                continue;
            }
            if !self.observer.keep_going() {
                break;
            }
            runs.push(self.run_line(&check.line));
        }
        runs
    }

    fn run_line(&self, line: &str) -> CheckRun {
        let check = mask(line).into_owned();
        self.observer.activity(&format!("check: {check}"));

        // This is not a login shell, which could reset PATH and so lose the tools that the caller has.
        let mut command = self.environment.shell(line, self.worktree);
        command.env("NO_COLOR", "1");
        CheckRun {
            check,
            execution: self.run(command, CHECK_TIMEOUT),
        }
    }

    /// Runs the acceptance scripts, until the caller cancels.
    pub fn acceptance(&self, checks: &[Acceptance]) -> Vec<AcceptanceRun> {
        let mut runs = Vec::new();
        for check in checks {
            if !self.observer.keep_going() {
                break;
            }
            runs.push(AcceptanceRun {
                id: check.id.clone(),
                script: check.script.clone(),
                execution: self.run_script(check),
            });
        }
        runs
    }

    fn run_script(&self, check: &Acceptance) -> Execution {
        self.observer
            .activity(&format!("acceptance check: {}", check.id));

        // Collecting the components drops the trailing separator.
        let folder: PathBuf = check.script.with_file_name("").components().collect();
        let mut command = self.environment.command(check.runner, &folder);
        command
            .arg(&check.script)
            .arg(self.worktree)
            .args(&check.args);

        let is_unchanged =
            std::fs::read(&check.script).is_ok_and(|bytes| sha256(bytes) == check.hash);
        if !is_unchanged {
            return Execution {
                stderr: "its script was changed during the run".into(),
                ..Execution::default()
            };
        }
        self.run(command, check.timeout)
    }
}
