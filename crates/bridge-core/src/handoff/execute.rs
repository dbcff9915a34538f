//! Running an agent or a check, and the record of that.

use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use codex_peek_contract::{
    Change, Check,
    secrets::mask,
    text::{one_line, tail},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AcceptanceRun, CheckRun, sha256};
use crate::{
    git::Patterns,
    sys::{Environment, Exit, Finished, INSIDE_AGENT, Observer, Process, files},
};

/// How much of the end of each stream goes in a report.
const KEPT: usize = 256 << 10;
/// How much of the start of each goes in a log file.
const LOGGED: u64 = 256 << 20;
const CHECK_TIMEOUT: Duration = Duration::from_secs(900);
const CHECK_VARIABLES: &str = "CI COLORTERM COREPACK_HOME FORCE_COLOR HOME LANG LOGNAME NO_COLOR NVM_BIN NVM_DIR NVM_INC \
    PATH PNPM_HOME SHELL TEMP TERM TMP TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME CARGO_HOME RUSTUP_HOME";

/// One program that was run. Secrets in its text are masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Execution {
    /// The program.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its folder.
    pub cwd: PathBuf,
    /// Its exit code, if it exited by itself and in time.
    pub exit_code: Option<i32>,
    /// The signal that ended it, such as `SIGTERM`.
    pub signal: Option<String>,
    /// The last 256 KiB of its output.
    pub stdout: String,
    /// The same of its errors, or why it could not be started.
    pub stderr: String,
    /// How long it took.
    pub duration_ms: u64,
    /// Whether it was ended for taking too long.
    pub timed_out: bool,
}

impl Execution {
    /// Whether it exited with 0, in time.
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// How it ended, as the rest of a sentence.
    pub(super) fn ending(&self) -> String {
        match (self.exit_code, &self.signal) {
            _ if self.timed_out => "timed out".into(),
            (Some(code), _) => format!("exited with {code}"),
            (_, Some(signal)) => format!("was ended by {signal}"),
            _ => format!("could not be started: {}", one_line(&self.stderr, 200)),
        }
    }
}

/// A program to run.
pub(super) struct Launch<'a> {
    pub command: Command,
    pub timeout: Duration,
    pub input: &'a str,
    /// Gets `.stdout.log` and `.stderr.log` added.
    pub log: Option<&'a Path>,
    pub observer: &'a dyn Observer,
}

impl Launch<'_> {
    pub fn run(mut self, on_line: &mut dyn FnMut(&str)) -> (Execution, std::io::Result<Finished>) {
        let masked = |text: &std::ffi::OsStr| mask(&text.to_string_lossy()).into_owned();
        let mut execution = Execution {
            command: masked(self.command.get_program()),
            args: self.command.get_args().map(masked).collect(),
            cwd: self
                .command
                .get_current_dir()
                .map(Path::to_owned)
                .unwrap_or_default(),
            ..Execution::default()
        };
        self.command.env(INSIDE_AGENT, "1");
        let mut streams = ["stderr", "stdout"].map(|name| {
            let file = self.log.and_then(|log| {
                files::open_private(&log.with_extension(format!("{name}.log"))).ok()
            });
            (Vec::new(), file, 0)
        });
        let mut tap = |is_stdout: bool, chunk: &[u8]| {
            let (kept, file, length) = &mut streams[usize::from(is_stdout)];
            *length += chunk.len() as u64;
            // The report has the end of the output even if the log cannot be written.
            file.take_if(|file| *length > LOGGED || file.write_all(chunk).is_err());
            kept.extend_from_slice(chunk);
            if kept.len() > 2 * KEPT {
                kept.drain(..kept.len() - KEPT);
            }
        };
        let (started, keep_going, mut on_line) = (
            Instant::now(),
            || self.observer.keep_going(),
            |line: &str| on_line(line),
        );
        let process = Process::new(self.command, started + self.timeout).input(self.input);
        let finished = process
            .lines(&mut on_line)
            .tap(&mut tap)
            .while_true(&keep_going)
            .run();
        execution.duration_ms = started.elapsed().as_millis() as u64;
        [execution.stderr, execution.stdout] = streams
            .map(|(kept, ..)| tail(&mask(&String::from_utf8_lossy(&kept)), KEPT).into_owned());
        match finished.as_ref().map(|finished| finished.exit) {
            Ok(Exit::Exited(status)) => {
                (execution.exit_code, execution.signal) = (status.code(), signal(status))
            }
            Ok(ended) => {
                (execution.timed_out, execution.signal) =
                    (ended == Exit::TimedOut, Some("SIGTERM".into()))
            }
            Err(error) => execution.stderr = error.to_string(),
        }
        (execution, finished)
    }
}

#[cfg(unix)]
fn signal(status: std::process::ExitStatus) -> Option<String> {
    let names = [
        (1, "HUP"),
        (2, "INT"),
        (3, "QUIT"),
        (6, "ABRT"),
        (9, "KILL"),
        (11, "SEGV"),
        (13, "PIPE"),
        (15, "TERM"),
    ];
    let number = std::os::unix::process::ExitStatusExt::signal(&status)?;
    Some(
        names
            .iter()
            .find(|(known, _)| *known == number)
            .map_or(format!("SIG{number}"), |(_, name)| format!("SIG{name}")),
    )
}

#[cfg(not(unix))]
fn signal(_: std::process::ExitStatus) -> Option<String> {
    None
}

#[derive(Clone, Debug)]
pub(super) struct ShellCheck {
    pub line: String,
    /// Gitignore patterns, of which a changed path must match one, if there are any.
    paths: Vec<String>,
}

impl ShellCheck {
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

#[derive(Clone, Debug)]
pub(super) struct Acceptance {
    pub id: String,
    pub runner: &'static str,
    pub script: PathBuf,
    pub hash: String,
    pub args: Vec<String>,
    pub timeout: Duration,
}

/// Checks run the agent's code, so they get none of the user's keys.
pub(super) struct Checker<'a> {
    environment: Environment,
    pub extra: Vec<(&'static str, OsString)>,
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
            extra: Vec::new(),
            worktree,
            observer,
        }
    }

    fn run(&self, mut command: Command, timeout: Duration) -> Execution {
        command.envs(self.extra.iter().cloned());
        Launch {
            command,
            timeout,
            input: "",
            log: None,
            observer: self.observer,
        }
        .run(&mut |_| {})
        .0
    }

    pub fn shell(&self, checks: &[ShellCheck], change: &Change) -> Vec<CheckRun> {
        let applying = checks
            .iter()
            .filter(|check| Patterns::any_or_none(&check.paths, change));
        let run = |ShellCheck { line, .. }: &ShellCheck| {
            let check = mask(line).into_owned();
            self.observer.activity(&format!("check: {check}"));
            // A login shell may reset PATH, and so lose the tools that the caller has.
            let mut command = self.environment.shell(line, self.worktree);
            command.env("NO_COLOR", "1");
            CheckRun {
                check,
                execution: self.run(command, CHECK_TIMEOUT),
            }
        };
        applying
            .take_while(|_| self.observer.keep_going())
            .map(run)
            .collect()
    }

    pub fn acceptance(&self, checks: &[Acceptance]) -> Vec<AcceptanceRun> {
        let run = |Acceptance {
                       id,
                       runner,
                       script,
                       hash,
                       args,
                       timeout,
                   }: &Acceptance| {
            self.observer.activity(&format!("acceptance check: {id}"));
            let mut command = self.environment.command(
                runner,
                &script.with_file_name("").components().collect::<PathBuf>(),
            );
            command.arg(script).arg(self.worktree).args(args);
            let execution = match std::fs::read(script).is_ok_and(|bytes| sha256(bytes) == *hash) {
                true => self.run(command, *timeout),
                false => Execution {
                    stderr: "its script was changed during the run".into(),
                    ..Execution::default()
                },
            };
            AcceptanceRun {
                id: id.clone(),
                script: script.clone(),
                execution,
            }
        };
        checks
            .iter()
            .take_while(|_| self.observer.keep_going())
            .map(run)
            .collect()
    }
}
