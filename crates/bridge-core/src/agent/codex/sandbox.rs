//! The strictest sandbox that the installed Codex can start for a reviewer.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use codex_peek_contract::text::tail;
use serde_json::Value;

use crate::{
    agent::{AgentError, Call, locate, off_limits},
    sys::{Environment, Exit, Process},
};

/// Each denied file makes every command of the reviewer start later.
const FILE_LIMIT: usize = 64;
/// The exit code of a Codex that does not know a subcommand or a flag.
const USAGE_ERROR: i32 = 2;

/// What a read-only Codex may do.
pub(super) struct Sandbox {
    network: bool,
    denied: Vec<PathBuf>,
    /// Whether `denied` has all that it should.
    pub is_complete: bool,
}

impl Sandbox {
    /// Tries sandboxes from the strictest down. If none starts, every command of the reviewer would fail, and it would
    /// judge without having read anything.
    pub fn choose(environment: &Environment, call: &Call<'_>) -> Result<Self, AgentError> {
        let plain = Self {
            network: call.network,
            denied: Vec::new(),
            is_complete: false,
        };
        // What Codex's sandbox does on Windows has not been measured.
        if cfg!(windows) {
            return Ok(plain);
        }
        let (folders, mut files) = off_limits_in(environment, call.folder);
        let is_complete = files.len() <= FILE_LIMIT;
        files.truncate(FILE_LIMIT);
        let with_files = |count: usize| Self {
            network: call.network,
            denied: folders
                .iter()
                .chain(files.iter().take(count))
                .cloned()
                .collect(),
            is_complete: is_complete && count >= files.len(),
        };
        // Codex 0.144 can deny any number of folders, but only one file.
        let mut stricter = vec![with_files(FILE_LIMIT)];
        if files.len() > 1 {
            stricter.push(with_files(1));
        }
        for sandbox in stricter {
            if sandbox.start(environment, call)?.is_ok() {
                return Ok(sandbox);
            }
        }
        match plain.start(environment, call)? {
            Err(Refusal::Failed(reason)) => Err(match AgentError::from_message(&reason) {
                AgentError::Failed(reason) => AgentError::Sandbox(reason),
                other => other,
            }),
            Err(Refusal::Writable) => Err(AgentError::NotReadOnly),
            Ok(()) | Err(Refusal::CannotTell) => Ok(plain),
        }
    }

    /// The values for Codex's `-c`. A `-s` beside them would win, so there must be none.
    pub fn settings(&self) -> [String; 2] {
        let denied: Vec<_> = self
            .denied
            .iter()
            .map(|path| format!("{}=\"deny\"", Value::from(without_globs(path))))
            .collect();
        let profile = format!(
            "permissions.codex-peek={{extends=\":read-only\",network={{enabled={}}},filesystem={{{}}}}}",
            self.network,
            denied.join(",")
        );
        [r#"default_permissions="codex-peek""#.into(), profile]
    }

    /// Whether it is Codex's own read-only sandbox, which needs no settings.
    pub fn is_plain(&self) -> bool {
        !self.network && self.denied.is_empty()
    }

    /// Tries to write in this sandbox. Codex goes on with another if an administrator's policy does not allow ours.
    fn start(
        &self,
        environment: &Environment,
        call: &Call<'_>,
    ) -> Result<Result<(), Refusal>, AgentError> {
        let scratch = tempfile::tempdir().map_err(|error| AgentError::Failed(error.to_string()))?;
        let mut command = locate(environment, "codex", call.folder)?;
        command.current_dir(&scratch).arg("sandbox");
        if self.is_plain() {
            super::set(
                &mut command,
                [r#"default_permissions=":read-only""#.to_owned()],
            );
        } else {
            super::set(&mut command, self.settings());
        }
        command.args(["--", "/bin/sh", "-c", "true 2>/dev/null >written; :"]);
        let keep_going = || call.observer.keep_going();
        let finished = Process::new(command, call.deadline)
            .while_true(&keep_going)
            .run();
        let finished = finished
            .map_err(|error| AgentError::Failed(format!("it could not be started: {error}")))?;
        match finished.exit {
            Exit::TimedOut => Err(AgentError::TimedOut),
            Exit::Cancelled => Err(AgentError::Cancelled),
            Exit::Exited(_) if scratch.path().join("written").exists() => {
                Ok(Err(Refusal::Writable))
            }
            Exit::Exited(status) if status.success() => Ok(Ok(())),
            Exit::Exited(status) if status.code() == Some(USAGE_ERROR) => {
                Ok(Err(Refusal::CannotTell))
            }
            Exit::Exited(status) if finished.tail.trim().is_empty() => {
                Ok(Err(Refusal::Failed(status.to_string())))
            }
            Exit::Exited(_) => Ok(Err(Refusal::Failed(
                tail(finished.tail.trim(), 400).into_owned(),
            ))),
        }
    }
}

enum Refusal {
    Failed(String),
    Writable,
    /// This version has no command to try its sandbox with.
    CannotTell,
}

/// The folders and the files to deny. The sandbox does not start if one lies in another, or holds Codex itself.
fn off_limits_in(environment: &Environment, project: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut paths = off_limits::in_project(environment, project);
    let outside = off_limits::outside_project(environment, project);
    // The project's first secret file is the likeliest to be opened, and the user's own come before its others.
    let first = paths.len().min(1);
    paths.splice(first..first, outside);

    // A Codex that cannot be found is reported when it is started.
    let program = locate(environment, "codex", project)
        .ok()
        .and_then(|command| dunce::canonicalize(command.get_program()).ok());
    paths.retain(|path| {
        path.to_str().is_some()
            && program
                .as_ref()
                .is_none_or(|program| !program.starts_with(path))
    });
    let folders: Vec<_> = paths.iter().filter(|path| path.is_dir()).cloned().collect();
    let mut seen = BTreeSet::new();
    paths.retain(|path| {
        seen.insert(path.clone())
            && !folders
                .iter()
                .any(|folder| path != folder && path.starts_with(folder))
    });
    paths.into_iter().partition(|path| path.is_dir())
}

/// Codex reads a path with `*`, `?` or a bracket as a pattern.
fn without_globs(path: &Path) -> String {
    let escape = |c: char| {
        if "*?[]".contains(c) {
            format!("[{c}]")
        } else {
            c.to_string()
        }
    };
    path.to_string_lossy().chars().map(escape).collect()
}
