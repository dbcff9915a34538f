//! Sends a task to a running web host of DeepSeek Harness (`dsh web`), and keeps evidence of it.
//!
//! DSH has two protocols, named here after their methods: the *dotted* one of 0.1.0 (`session.list`) and the *slashed*
//! one of later versions (`session/list`). Both are spoken, over loopback only. The files that are written have the
//! formats of codex-dsh-bridge.

mod client;
mod endpoint;
mod evidence;
mod index;
mod metrics;
mod probe;
mod run;
mod session;
mod turn;

use serde::Serialize;
use serde_json::Value;

use crate::sys::Environment;

pub use self::{
    endpoint::Endpoint,
    evidence::{Evidence, WebOutcome, WebStatus},
    index::{IndexEntry, Query, Runs},
    metrics::Metrics,
    probe::{Compatibility, ProbeCheck},
    run::WebRun,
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
    match text_of(&reason["kind"]) {
        "completed" => Ok(()),
        "error" => {
            let error = &reason["error"];
            Err(format!(
                "{}: {}",
                text_of(&error["code"]),
                text_of(&error["message"])
            ))
        }
        kind => Err(format!("its turn ended as `{kind}`")),
    }
}

/// The string in `value`, or an empty one if it holds anything else.
fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items in `value`, or none if it is not an array.
fn items_of(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Runs tasks on a DSH web host, and lists those that it has run.
pub(crate) struct Dsh {
    pub environment: Environment,
}
