//! What is known of a session on a web host, and how its events add to that.

use std::path::PathBuf;

use codex_peek_contract::{Tokens, secrets::mask};
use codex_peek_rollout::dsh::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{items_of, text_of};
use crate::agent::tokens;

/// What is known of a session, also after an error.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// `completed`, `failed` or `aborted`, once its turn has ended.
    pub outcome: Option<&'static str>,
    /// The host's origin.
    pub endpoint: String,
    /// What the host says of itself.
    pub host: Value,
    /// Its workspace, if the host has those.
    pub workspace_id: Option<String>,
    /// The project.
    pub workspace_path: PathBuf,
    /// Whether the workspace is new.
    pub workspace_created: bool,
    /// How often the socket was opened again.
    pub reconnects: u32,
    /// Its id.
    pub session_id: String,
    /// Whether the host said that it took the prompt.
    pub prompt_accepted: bool,
    /// The last event before the prompt.
    pub baseline_last_seq: Option<u64>,
    /// The event that ended the turn.
    pub terminal_seq: Option<u64>,
    /// That event's reason.
    pub terminal_reason: Value,
    /// Whether the turn started.
    pub saw_running: bool,
    /// Whether the host called it running at the end.
    pub final_running: Option<bool>,
    /// The agent's last message.
    pub answer: String,
    /// Its tokens.
    pub usage: Tokens,
}

impl Session {
    pub(super) fn has_ended(&self) -> bool {
        self.terminal_seq.is_some()
    }

    /// Takes in the `data` of an `assistant/message` event.
    pub(super) fn record_message(&mut self, data: &Value) {
        // A message need not report its usage.
        let usage = Usage::deserialize(&data["usage"]).unwrap_or_default();
        self.usage += tokens(usage.into());

        let mut text = String::new();
        for part in items_of(&data["message"]["content"]) {
            if part["type"] == "text" {
                text += text_of(&part["text"]);
            }
        }
        self.answer = mask(&text).into_owned();
    }

    /// Takes in the number and the `reason` of the `turn/end` event.
    pub(super) fn record_end(&mut self, seq: u64, reason: &Value) {
        let outcome = match text_of(&reason["kind"]) {
            "completed" => "completed",
            "aborted" => "aborted",
            _ => "failed",
        };
        self.outcome = Some(outcome);
        self.terminal_seq = Some(seq);
        self.terminal_reason = reason.clone();
    }
}
