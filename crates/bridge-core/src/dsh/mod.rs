//! Sends a task to a running web host of DeepSeek Harness (`dsh web`), and keeps evidence of it.
//!
//! It speaks both of DSH's protocols, over loopback only. The files are those of codex-dsh-bridge.

mod client;
mod evidence;
mod index;
mod metrics;
mod probe;
mod session;

use serde::Serialize;
use serde_json::Value;

use crate::sys::Environment;

pub use self::{
    client::Endpoint,
    evidence::{Evidence, WebOutcome, WebRun, WebStatus},
    index::{IndexEntry, Query, Runs},
    metrics::Metrics,
    probe::{Compatibility, ProbeCheck},
    session::Session,
};

/// Why a run on a web host did not complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WebError {
    /// `WebHostError`.
    pub name: &'static str,
    /// What happened. It never holds the login token.
    pub message: String,
    /// `invalid-response`, `connection-lost`, `stream-error`, `sequence-gap`, `agent-error`, `timeout`,
    /// `cancel-unconfirmed` or `interaction-required`.
    pub code: Option<&'static str>,
}

impl WebError {
    fn new(code: impl Into<Option<&'static str>>, message: impl ToString) -> Self {
        Self {
            name: "WebHostError",
            message: codex_peek_contract::secrets::mask(&message.to_string()).into_owned(),
            code: code.into(),
        }
    }
}

/// Whether the `reason` of a `turn/end` event is a success.
pub(crate) fn outcome(reason: &Value) -> Result<(), String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match &*text(&reason["kind"]) {
        "completed" => Ok(()),
        "error" => Err(format!(
            "{}: {}",
            text(&reason["error"]["code"]),
            text(&reason["error"]["message"])
        )),
        kind => Err(format!("its turn ended as `{kind}`")),
    }
}

/// Runs tasks on a DSH web host, and lists those that it has run.
pub(crate) struct Dsh {
    pub environment: Environment,
}
