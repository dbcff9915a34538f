//! Running a task's shell checks and acceptance scripts.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use codex_peek_contract::{Change, Check, secrets::mask};

use super::{AcceptanceRun, CheckRun, Execution, execute::Recorder, sha256};
use crate::{
    gate::checks,
    sys::{Environment, Observer},
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(900);
/// The variables that a check inherits, besides those that start with `LC_`.
const CHECK_VARIABLES: &str = "CI COLORTERM COREPACK_HOME FORCE_COLOR HOME LANG LOGNAME NO_COLOR NVM_BIN NVM_DIR NVM_INC \
    PATH PNPM_HOME SHELL TEMP TERM TMP TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME CARGO_HOME RUSTUP_HOME \
    VIRTUAL_ENV APPDATA COMSPEC LOCALAPPDATA PATHEXT SYSTEMROOT USERPROFILE";

/// A check that runs whichever paths have changed.
pub(super) fn always(line: String) -> Check {
    Check {
        run: line,
        paths: Vec::new(),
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
        let mut recorder = Recorder::start(&command, None);
        let finished = checks::process(command, Instant::now() + timeout)
            .lines(&mut |_| {})
            .tap(&mut |is_stdout, chunk| recorder.push(is_stdout, chunk))
            .while_true(&|| self.observer.keep_going())
            .run();
        recorder.finish(&finished)
    }

    /// Runs the checks that apply to `change`, until the caller cancels.
    pub fn shell(&self, checks: &[Check], change: &Change) -> Vec<CheckRun> {
        let due = checks::due(checks, change, self.observer);
        due.map(|check| self.run_line(&check.run)).collect()
    }

    fn run_line(&self, line: &str) -> CheckRun {
        let check = mask(line).into_owned();
        self.observer.activity(&format!("check: {check}"));

        let command = checks::command(&self.environment, line, self.worktree);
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
