//! Building the answer to an event. Each host's file under `hosts` turns that answer into the host's JSON.

mod common_json;
mod error;

use std::marker::PhantomData;

use serde_json::{Map, Value, json};

pub(crate) use self::common_json::CommonJson;
pub use self::error::OutputError;
use crate::{EventKind, Host, event::*};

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
    answer: Answer,
    event: PhantomData<E>,
}

/// What an [`Output`] asks for, independent of the event's type and of the host.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answer {
    pub user_message: Option<String>,
    /// The reason to end the turn.
    pub halt: Option<String>,
    /// The reason to block the event.
    pub block: Option<String>,
    pub context: Option<String>,
    pub permission: Option<Permission>,
    pub updated_input: Option<Map<String, Value>>,
}

impl Answer {
    /// The reason to deny the call, for a host that takes no other decision about it.
    pub fn denial(&self, host: Host, event: EventKind) -> Result<Option<&str>, OutputError> {
        match &self.permission {
            Some(Permission::Deny(_)) if self.updated_input.is_some() => {
                Err(host.unsupported(event, "new input for a denied call"))
            }
            Some(Permission::Deny(reason)) => {
                check_not_blank("the reason to deny", reason)?;
                Ok(Some(reason))
            }
            Some(Permission::Allow) => Err(host.unsupported(event, "`allow`")),
            Some(Permission::Ask(_)) => Err(host.unsupported(event, "`ask`")),
            None => Ok(None),
        }
    }
}

/// A decision about a tool call, with its reason.
#[derive(Clone, Debug)]
pub(crate) enum Permission {
    Allow,
    Ask(String),
    Deny(String),
}

impl Permission {
    /// The word for it in output.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask(_) => "ask",
            Self::Deny(_) => "deny",
        }
    }
}

pub(crate) fn check_not_blank(what: &'static str, text: &str) -> Result<(), OutputError> {
    if text.trim().is_empty() {
        return Err(OutputError::Blank(what));
    }
    Ok(())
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
            answer: Answer::default(),
            event: PhantomData,
        }
    }

    /// Shows `message` to the user. The model does not see it. See [`Host::shows_messages_at`].
    pub fn tell_user(mut self, message: impl Into<String>) -> Self {
        self.answer.user_message = Some(message.into());
        self
    }

    /// Blocks the event. At a stop the model carries on with `reason`, a prompt is dropped, and after a tool call
    /// the model is told `reason`.
    pub fn block(mut self, reason: impl Into<String>) -> Self
    where
        E: Blockable,
    {
        self.answer.block = Some(reason.into());
        self
    }

    /// Adds `text` to what the model sees. At a stop it keeps the turn going, on Claude Code and Qwen Code.
    pub fn context(mut self, text: impl Into<String>) -> Self
    where
        E: AcceptsContext,
    {
        self.answer.context = Some(text.into());
        self
    }

    /// The text to print for `host`: one JSON value, or nothing when there is nothing to say. For Copilot CLI, a
    /// message to the user is a line of its own before that.
    pub fn to_json(&self, host: Host) -> Result<String, OutputError> {
        if E::KIND.since(host).is_none() {
            return Err(host.unsupported(E::KIND, "any output"));
        }

        if self.answer.user_message.is_some() && !host.shows_messages_at(E::KIND) {
            return Err(host.unsupported(E::KIND, "a message to the user"));
        }
        (host.protocol().write_output)(E::KIND, &self.answer)
    }
}

impl Output<Stop> {
    /// Ends the turn even if another hook blocks it.
    pub fn halt(mut self, reason: impl Into<String>) -> Self {
        self.answer.halt = Some(reason.into());
        self
    }
}

impl Output<PreToolUse> {
    /// Has the host ask the user about the call, on Claude Code, Copilot CLI and Qwen Code.
    pub fn ask(mut self, reason: impl Into<String>) -> Self {
        self.answer.permission = Some(Permission::Ask(reason.into()));
        self
    }

    /// Runs the tool with `input` in place of the model's.
    pub fn rewrite_input(mut self, input: Map<String, Value>) -> Self {
        self.answer.updated_input = Some(input);
        self
    }
}

/// Adds `deny` and `allow` to the output of each event that decides whether a tool call runs.
macro_rules! decides_permission {
    ($($event:ident),*) => {$(
        impl Output<$event> {
            /// Refuses the call and tells the model why.
            pub fn deny(mut self, reason: impl Into<String>) -> Self {
                self.answer.permission = Some(Permission::Deny(reason.into()));
                self
            }

            /// Runs the call **without asking the user**. To leave the decision to the host, set nothing.
            pub fn allow(mut self) -> Self {
                self.answer.permission = Some(Permission::Allow);
                self
            }
        }
    )*};
}

decides_permission!(PreToolUse, PreSkillShellCommand, PermissionRequest);

/// An output that only shows `message` to the user, in the form that most hosts take. If you know the host, use
/// [`Host::notice`].
pub fn notice(message: &str) -> String {
    json!({ "systemMessage": message }).to_string()
}
