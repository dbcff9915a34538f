//! What two machines say to each other about jobs.
//!
//! One sends an [`Order`] as JSON, and the other answers with the jobs concerned or with a [`Fault`].

use std::{path::PathBuf, time::Duration};

use codex_peek_contract::Hints;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::sys::{Error, ErrorKind};

/// A request to the machine that runs a job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    /// Start `task` in `folder`. A relative path is resolved against the home folder.
    Start { folder: PathBuf, task: Box<Task> },
    /// Report these jobs, after waiting up to `limit` for each to end.
    Wait { ids: Vec<String>, limit: Duration },
    /// Cancel this job, and report it.
    Cancel { id: String },
}

impl Order {
    /// The existing jobs that the order asks about.
    pub fn job_ids(&self) -> &[String] {
        match self {
            Self::Start { .. } => &[],
            Self::Wait { ids, .. } => ids,
            Self::Cancel { id } => std::slice::from_ref(id),
        }
    }
}

/// Why an order was not carried out.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fault {
    Invalid(String),
    Refused(String),
    Failed(String),
}

impl Fault {
    pub fn from_error(error: &Error, hints: Hints) -> Self {
        let reason = error.describe(hints);
        match error.kind() {
            ErrorKind::Invalid => Self::Invalid(reason),
            kind if kind.is_refusal() => Self::Refused(reason),
            _ => Self::Failed(reason),
        }
    }

    /// The error to report here for a fault that happened on `host`.
    pub fn into_error(self, host: &str) -> Error {
        let on_host = |reason: String| format!("on {host}: {reason}");
        match self {
            Self::Invalid(reason) => Error::Invalid(on_host(reason)),
            Self::Refused(reason) => Error::Refused(on_host(reason)),
            Self::Failed(reason) => Error::Unavailable(on_host(reason)),
        }
    }
}
