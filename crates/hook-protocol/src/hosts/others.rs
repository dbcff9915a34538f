//! Agents that run the hooks in a host's settings, but whose protocol this crate does not speak.

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::wire::Fields;

/// What can be told about a call from an agent that is not a [`Host`](crate::Host).
///
/// Such an agent may ignore any answer, so a hook should not count on holding its turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherAgent {
    /// The product's name, if its input gives that away.
    pub name: Option<&'static str>,
    /// The event, as the agent spells it.
    pub event: String,
    /// The session, if it sent one.
    pub session_id: Option<String>,
    /// The working directory, if it sent one.
    pub cwd: Option<Utf8PathBuf>,
}

impl OtherAgent {
    /// Whether its model wants to end the turn.
    pub fn is_stop(&self) -> bool {
        self.event.eq_ignore_ascii_case("stop")
    }

    /// The agent that sent `fields`, if they are not those of a host.
    pub(crate) fn recognise(fields: &Fields) -> Option<Self> {
        let text = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| fields.get(*key).and_then(Value::as_str))
        };
        let has = |key: &str| fields.contains_key(key);

        let event = text(&["hook_event_name", "hookEventName"])?;
        let name = if has("hookEventName") {
            // VS Code's documentation shows this spelling too, but only Grok Build names a root beside it.
            has("workspaceRoot").then_some("Grok Build")
        } else if event == "Stop" && super::copilot::has_vs_code_form(fields) && !has("stop_reason")
        {
            // The other events of its local agent cannot be told from Copilot CLI's.
            Some("VS Code's local agent")
        } else if !has("cwd") && !has("workspace_roots") {
            // Devin CLI is one that sends no folder.
            None
        } else {
            return None;
        };
        Some(Self {
            name,
            event: event.to_owned(),
            session_id: text(&["session_id", "sessionId"]).map(str::to_owned),
            cwd: text(&["cwd", "workspaceRoot"]).map(Utf8PathBuf::from),
        })
    }
}
