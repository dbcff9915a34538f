//! What the program prints, and its exit code.

use codex_peek_installer::{Error, FileChange, Status};
use serde_json::{Value, json};

/// The exit codes that the help text lists.
#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    NotInstalled = 1,
    BadArguments = 2,
    NoHost = 3,
    BadSettings = 4,
}

/// The result of an action, for people and for scripts.
pub struct Report {
    pub exit: Exit,
    pub text: String,
    pub json: Value,
}

impl Report {
    pub fn planned(changes: &[FileChange], diff: String) -> Self {
        if changes.is_empty() {
            return Self::nothing_to_change();
        }
        Self {
            exit: Exit::NotInstalled,
            text: diff,
            json: json!({ "changes": changes }),
        }
    }

    pub fn applied(changes: &[FileChange]) -> Self {
        if changes.is_empty() {
            return Self::nothing_to_change();
        }

        let lines = changes
            .iter()
            .map(|change| format!("Changed {}\n", change.path));
        Self {
            exit: Exit::Done,
            text: lines.collect(),
            json: json!({ "changes": changes }),
        }
    }

    pub fn status(status: &Status) -> Self {
        let installed = status.is_installed();
        let exit = if installed {
            Exit::Done
        } else {
            Exit::NotInstalled
        };

        let lines = status.entries.iter().map(|entry| format!("{entry}\n"));
        Self {
            exit,
            text: lines.collect(),
            json: json!({ "installed": installed, "entries": status.entries }),
        }
    }

    fn nothing_to_change() -> Self {
        Self {
            exit: Exit::Done,
            text: "Nothing to change.\n".into(),
            json: json!({ "changes": [] }),
        }
    }
}

/// Why an action could not be carried out.
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn new(exit: Exit, message: impl ToString) -> Self {
        Self {
            exit,
            message: message.to_string(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit = match error {
            Error::Manifest(_) => Exit::BadArguments,
            _ => Exit::BadSettings,
        };
        Self::new(exit, error)
    }
}
