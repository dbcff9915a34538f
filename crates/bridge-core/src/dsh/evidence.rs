//! `evidence.json`: the record of a run on a web host.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Compatibility, Session, WebError};

/// How a run on a web host ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebStatus {
    /// The agent ended its turn. Nothing has checked its work.
    Completed,
    /// The turn failed, timed out or was cancelled.
    Failed,
    /// It needed a person.
    Blocked,
}

/// What came of asking a web host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum WebOutcome {
    /// The probe failed, so nothing was sent.
    Incompatible(Box<Compatibility>),
    /// The probe passed.
    Ran(Box<Evidence>),
}

/// The record of a run on a web host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Evidence {
    pub(super) version: u32,
    pub(super) kind: &'static str,
    pub(super) mode: &'static str,
    /// How it ended.
    pub status: WebStatus,
    /// The project.
    pub execution_path: PathBuf,
    /// The session.
    pub session_id: String,
    /// When it started.
    pub started_at: String,
    /// When it ended.
    pub completed_at: String,
    /// How long it took.
    pub duration_ms: u64,
    /// What is known of the session.
    pub session: Session,
    /// Why it did not complete.
    pub error: Option<WebError>,
    pub(super) capabilities: Value,
    /// What changed in the project meanwhile, if that is a git repository.
    pub patch_path: Option<PathBuf>,
    /// This file. The session's events are in `events.jsonl` beside it.
    pub evidence_path: PathBuf,
    /// Its entry in the index.
    pub index_path: PathBuf,
    /// The probe's result.
    pub compatibility_probe_path: PathBuf,
}
