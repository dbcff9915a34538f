use std::{fmt, marker::PhantomData};

use serde_json::{Map, Value, json};

use crate::{EventKind, Host, event::*};

/// Past this, Claude Code (in UTF-16 units) keeps only a preview and Codex (in bytes) cuts out the middle.
const TEXT_LIMIT: usize = 10_000;

/// An event that can be answered. Each struct of [`event`](crate::event) is one.
pub trait HookEvent {
    /// The event's name.
    const KIND: EventKind;
}

/// An event that [`Output::block`] can hold back.
pub trait Blockable: HookEvent {}
impl Blockable for Stop {}
impl Blockable for SubagentStop {}
impl Blockable for UserPromptSubmit {}
impl Blockable for PostToolUse {}

/// An event at which [`Output::context`] reaches the model.
pub trait AcceptsContext: HookEvent {}
impl AcceptsContext for SessionStart {}
impl AcceptsContext for UserPromptSubmit {}
impl AcceptsContext for UserPromptExpansion {}
impl AcceptsContext for PreToolUse {}
impl AcceptsContext for PostToolUse {}
impl AcceptsContext for PostToolUseFailure {}
impl AcceptsContext for PostToolBatch {}
impl AcceptsContext for SubagentStart {}
impl AcceptsContext for Stop {}

/// The answer to an event of type `E`. Only what that event can do has a method, and [`Output::to_json`] refuses
/// what the chosen host would drop without a word.
///
/// ```
/// use codex_peek_hook_protocol::{Host, Output, event::PreToolUse};
///
/// let ask = Output::<PreToolUse>::new().ask("This deletes a branch.");
/// assert!(ask.to_json(Host::Claude)?.contains(r#""permissionDecision":"ask""#));
/// assert!(ask.to_json(Host::Codex).is_err());
/// # Ok::<(), codex_peek_hook_protocol::OutputError>(())
/// ```
///
/// ```compile_fail
/// use codex_peek_hook_protocol::{Output, event::SessionEnd};
///
/// Output::<SessionEnd>::new().block("A session's end cannot be blocked.");
/// ```
#[derive(Clone, Debug)]
#[must_use = "an output does nothing until its JSON is printed"]
pub struct Output<E> {
    user_message: Option<String>,
    halt: Option<String>,
    block: Option<String>,
    context: Option<String>,
    permission: Option<Permission>,
    updated_input: Option<Map<String, Value>>,
    event: PhantomData<E>,
}

#[derive(Clone, Debug)]
enum Permission {
    Allow,
    Ask(String),
    Deny(String),
}

impl<E: HookEvent> Default for Output<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<E: HookEvent> Output<E> {
    /// An output that changes nothing.
    pub fn new() -> Self {
        Self {
            user_message: None,
            halt: None,
            block: None,
            context: None,
            permission: None,
            updated_input: None,
            event: PhantomData,
        }
    }

    /// Shows `message` to the user. The model does not see it.
    pub fn tell_user(self, message: impl Into<String>) -> Self {
        Self {
            user_message: Some(message.into()),
            ..self
        }
    }

    /// Blocks the event. At a stop the model carries on with `reason`, a prompt is dropped, and after a tool call
    /// the model is told `reason`.
    pub fn block(self, reason: impl Into<String>) -> Self
    where
        E: Blockable,
    {
        Self {
            block: Some(reason.into()),
            ..self
        }
    }

    /// Adds `text` to what the model sees. At a stop it keeps the turn going, on Claude Code only.
    pub fn context(self, text: impl Into<String>) -> Self
    where
        E: AcceptsContext,
    {
        Self {
            context: Some(text.into()),
            ..self
        }
    }

    /// The text to print for `host`: one JSON value, or nothing when there is nothing to say.
    pub fn to_json(&self, host: Host) -> Result<String, OutputError> {
        if E::KIND.since(host).is_none() {
            return Err(unsupported::<E>(host, "any output"));
        }
        let mut top = Map::new();
        if let Some(reason) = &self.block {
            // Claude Code passes a reason of any length on whole.
            let reason = if host == Host::Codex {
                within_limit(host, reason)?
            } else {
                reason
            };
            top.insert("decision".into(), "block".into());
            top.insert(
                "reason".into(),
                not_blank("the reason for a block", reason)?.into(),
            );
        }
        if let Some(reason) = &self.halt {
            top.insert("continue".into(), false.into());
            top.insert(
                "stopReason".into(),
                not_blank("the reason to halt", reason)?.into(),
            );
        }
        let mut specific = self.permission_fields(host)?;
        if let Some(text) = &self.context {
            if (host, E::KIND) == (Host::Codex, EventKind::Stop) {
                return Err(unsupported::<E>(host, "context"));
            }
            specific.insert(
                "additionalContext".into(),
                not_blank("the context", within_limit(host, text)?)?.into(),
            );
        }
        if !specific.is_empty() {
            specific.shift_insert(0, "hookEventName".into(), E::KIND.name().into());
            top.insert("hookSpecificOutput".into(), specific.into());
        }
        if let Some(message) = &self.user_message {
            top.insert(
                "systemMessage".into(),
                not_blank("the message to the user", message)?.into(),
            );
        }
        Ok(if top.is_empty() {
            String::new()
        } else {
            Value::Object(top).to_string()
        })
    }

    fn permission_fields(&self, host: Host) -> Result<Map<String, Value>, OutputError> {
        let (decision, reason) = match &self.permission {
            None => (None, None),
            Some(Permission::Allow) => (Some("allow"), None),
            Some(Permission::Ask(reason)) => {
                (Some("ask"), Some(not_blank("the reason to ask", reason)?))
            }
            Some(Permission::Deny(reason)) => {
                (Some("deny"), Some(not_blank("the reason to deny", reason)?))
            }
        };
        let present = |fields: &[(&str, Option<&str>)]| -> Map<String, Value> {
            fields
                .iter()
                .filter_map(|(key, value)| Some(((*key).to_owned(), (*value)?.into())))
                .collect()
        };
        if E::KIND == EventKind::PermissionRequest {
            let answer =
                decision.map(|_| present(&[("behavior", decision), ("message", reason)]).into());
            return Ok(answer
                .map(|answer| ("decision".to_owned(), answer))
                .into_iter()
                .collect());
        }
        let decision = match (host, decision, &self.updated_input) {
            (_, Some("deny"), Some(_)) => {
                return Err(unsupported::<E>(host, "new input for a denied call"));
            }
            (Host::Codex, Some("ask"), _) => return Err(unsupported::<E>(host, "`ask`")),
            (Host::Codex, Some("allow"), None) => {
                return Err(unsupported::<E>(host, "`allow` without new input"));
            }
            // Codex takes new input only under this decision.
            (Host::Codex, None, Some(_)) => Some("allow"),
            _ => decision,
        };
        let mut fields = present(&[
            ("permissionDecision", decision),
            ("permissionDecisionReason", reason),
        ]);
        fields.extend(
            self.updated_input
                .clone()
                .map(|input| ("updatedInput".to_owned(), input.into())),
        );
        Ok(fields)
    }
}

impl Output<Stop> {
    /// Ends the turn even if another hook blocks it.
    pub fn halt(self, reason: impl Into<String>) -> Self {
        Self {
            halt: Some(reason.into()),
            ..self
        }
    }
}

impl Output<PreToolUse> {
    /// Has the host ask the user about the call. Claude Code only.
    pub fn ask(self, reason: impl Into<String>) -> Self {
        Self {
            permission: Some(Permission::Ask(reason.into())),
            ..self
        }
    }

    /// Runs the tool with `input` in place of the model's.
    pub fn rewrite_input(self, input: Map<String, Value>) -> Self {
        Self {
            updated_input: Some(input),
            ..self
        }
    }
}

macro_rules! decides_permission {
    ($($event:ident),*) => {$(
        impl Output<$event> {
            /// Refuses the call and tells the model why.
            pub fn deny(self, reason: impl Into<String>) -> Self {
                Self { permission: Some(Permission::Deny(reason.into())), ..self }
            }

            /// Runs the call **without asking the user**. To leave the decision to the host, set nothing.
            pub fn allow(self) -> Self {
                Self { permission: Some(Permission::Allow), ..self }
            }
        }
    )*};
}

decides_permission!(PreToolUse, PreSkillShellCommand, PermissionRequest);

/// An output that only shows `message` to the user. Both hosts take it at any event, so it can report input that
/// could not be read.
pub fn notice(message: &str) -> String {
    json!({ "systemMessage": message }).to_string()
}

fn unsupported<E: HookEvent>(host: Host, what: &'static str) -> OutputError {
    OutputError::Unsupported {
        host,
        event: E::KIND,
        what,
    }
}

fn not_blank<'a>(what: &'static str, text: &'a str) -> Result<&'a str, OutputError> {
    if text.trim().is_empty() {
        Err(OutputError::Blank(what))
    } else {
        Ok(text)
    }
}

fn within_limit(host: Host, text: &str) -> Result<&str, OutputError> {
    let length = match host {
        Host::Claude => text.encode_utf16().count(),
        Host::Codex => text.len(),
    };
    if length > TEXT_LIMIT {
        Err(OutputError::TooLong { host, length })
    } else {
        Ok(text)
    }
}

/// An output that the host would ignore or cut without telling anyone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputError {
    /// The named text is empty.
    Blank(&'static str),
    /// The host has no such output at this event.
    Unsupported {
        /// The host.
        host: Host,
        /// The event.
        event: EventKind,
        /// The output.
        what: &'static str,
    },
    /// Text for the model is over 10,000 UTF-16 units (Claude Code) or bytes (Codex).
    TooLong {
        /// The host.
        host: Host,
        /// The text's length in that host's unit.
        length: usize,
    },
}

impl fmt::Display for OutputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank(what) => write!(formatter, "{what} is empty"),
            Self::Unsupported { host, event, what } => {
                write!(formatter, "{host} does not take {what} at {event}")
            }
            Self::TooLong { host, length } => {
                write!(
                    formatter,
                    "{host} would cut this text: its length is {length}, and the limit is {TEXT_LIMIT}"
                )
            }
        }
    }
}

impl std::error::Error for OutputError {}
