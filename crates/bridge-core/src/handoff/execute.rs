//! The record of running an agent or a check.

use std::{
    ffi::OsStr,
    fmt::Display,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use codex_peek_contract::{
    secrets::mask,
    text::{one_line, tail},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::sys::{Exit, Finished, files};

/// How many bytes from the end of each stream go in a report.
const REPORTED_BYTES: usize = 256 << 10;
/// How many bytes from the start of each stream go in a log file.
const LOGGED_BYTES: u64 = 256 << 20;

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
        if self.timed_out {
            "timed out".into()
        } else if let Some(code) = self.exit_code {
            format!("exited with {code}")
        } else if let Some(signal) = &self.signal {
            format!("was ended by {signal}")
        } else {
            format!("could not be started: {}", one_line(&self.stderr, 200))
        }
    }
}

/// Makes the [`Execution`] of a program while it runs.
pub(super) struct Recorder {
    execution: Execution,
    stdout: Capture,
    stderr: Capture,
    started: Instant,
}

impl Recorder {
    /// With a `log`, the output also goes to two files that end in `.stdout.log` and `.stderr.log`.
    pub fn start(command: &Command, log: Option<&Path>) -> Self {
        let masked = |text: &OsStr| mask(&text.to_string_lossy()).into_owned();
        let folder = command.get_current_dir();
        Self {
            execution: Execution {
                command: masked(command.get_program()),
                args: command.get_args().map(masked).collect(),
                cwd: folder.map(Path::to_owned).unwrap_or_default(),
                ..Execution::default()
            },
            stdout: Capture::new(log, "stdout.log"),
            stderr: Capture::new(log, "stderr.log"),
            started: Instant::now(),
        }
    }

    pub fn push(&mut self, is_stdout: bool, chunk: &[u8]) {
        if is_stdout {
            self.stdout.push(chunk);
        } else {
            self.stderr.push(chunk);
        }
    }

    pub fn finish(self, finished: &Result<Finished, impl Display>) -> Execution {
        let mut execution = self.execution;
        execution.duration_ms = self.started.elapsed().as_millis() as u64;
        execution.stderr = self.stderr.into_masked_tail();
        execution.stdout = self.stdout.into_masked_tail();
        match finished.as_ref().map(|finished| finished.exit) {
            Ok(Exit::Exited(status)) => {
                execution.exit_code = status.code();
                execution.signal = signal(status);
            }
            Ok(stopped) => {
                execution.timed_out = stopped == Exit::TimedOut;
                execution.signal = Some("SIGTERM".into());
            }
            Err(error) => execution.stderr = error.to_string(),
        }
        execution
    }
}

/// Collects one output stream: its start in a log file, and its end in memory.
///
/// A log that cannot be written does not stop the run, since the report still gets the end of the output.
struct Capture {
    recent: Vec<u8>,
    log: Option<File>,
    total_bytes: u64,
}

impl Capture {
    fn new(log: Option<&Path>, extension: &str) -> Self {
        Self {
            recent: Vec::new(),
            log: log.and_then(|log| open_log(&log.with_extension(extension))),
            total_bytes: 0,
        }
    }

    fn push(&mut self, chunk: &[u8]) {
        self.total_bytes += chunk.len() as u64;
        if self.total_bytes > LOGGED_BYTES {
            self.log = None;
        }
        if let Some(log) = &mut self.log
            && let Err(error) = log.write_all(chunk)
        {
            debug!(%error, "stopped logging a program's output");
            self.log = None;
        }

        // Trimming only at twice the limit avoids moving the buffer for every chunk.
        self.recent.extend_from_slice(chunk);
        if self.recent.len() > 2 * REPORTED_BYTES {
            self.recent.drain(..self.recent.len() - REPORTED_BYTES);
        }
    }

    fn into_masked_tail(self) -> String {
        let text = String::from_utf8_lossy(&self.recent);
        tail(&mask(&text), REPORTED_BYTES).into_owned()
    }
}

fn open_log(path: &Path) -> Option<File> {
    files::open_private(path)
        .inspect_err(|error| debug!(%error, path = %path.display(), "cannot open an output log"))
        .ok()
}

/// The name of the signal that ended a program, if one did.
#[cfg(unix)]
fn signal(status: std::process::ExitStatus) -> Option<String> {
    let name = match std::os::unix::process::ExitStatusExt::signal(&status)? {
        1 => "HUP",
        2 => "INT",
        3 => "QUIT",
        6 => "ABRT",
        9 => "KILL",
        11 => "SEGV",
        13 => "PIPE",
        15 => "TERM",
        number => return Some(format!("SIG{number}")),
    };
    Some(format!("SIG{name}"))
}

#[cfg(not(unix))]
fn signal(_: std::process::ExitStatus) -> Option<String> {
    None
}
