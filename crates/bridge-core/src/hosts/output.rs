//! From the gate's reply to the one JSON value that a host takes.

use codex_peek_contract::{
    secrets::mask,
    text::{head, printable},
};
use codex_peek_hook_protocol::{Event, HookEvent, Host, Output, OutputError};

use crate::gate::{REPLY_LIMIT, Reply};

/// The most text for the user beside text for the implementer.
const SHORT_MESSAGE_LIMIT: usize = 1500;
/// The most text for the user alone.
const MESSAGE_LIMIT: usize = 4000;
/// Several hosts cut, drop or file away anything over 10,000 bytes.
const OUTPUT_LIMIT: usize = 9000;

/// All that the user is told, as one line.
pub(super) fn user_message(reply: &Reply) -> Option<String> {
    if reply.for_user.is_empty() {
        return None;
    }
    let message = format!("codex-peek: {}", reply.for_user.join(" "));
    let limit = if reply.for_implementer.is_empty() {
        MESSAGE_LIMIT
    } else {
        SHORT_MESSAGE_LIMIT
    };
    Some(head(&printable(&mask(&message)), limit).into_owned())
}

/// What a hook prints for a reply.
pub(super) struct Rendered {
    pub output: String,
    /// The text for the implementer, as it is in there.
    pub for_implementer: String,
}

/// JSON's escapes can make a text much longer, so it is cut until the whole output fits.
pub(super) fn render(reply: &Reply, host: Host, event: &Event) -> Rendered {
    let message = user_message(reply);
    let whole = reply.for_implementer.join("\n\n");
    let mut limit = REPLY_LIMIT;
    loop {
        let parts = Parts {
            host,
            for_implementer: &head(&whole, limit),
            for_user: message.as_deref(),
        };
        let output = parts.to_json(event).unwrap_or_else(|error| {
            host.notice(&format!(
                "codex-peek: the gate cannot answer this hook: {error}"
            ))
        });
        if output.len() < OUTPUT_LIMIT
            || parts.for_implementer.is_empty()
            || limit < SHORT_MESSAGE_LIMIT
        {
            return Rendered {
                output,
                for_implementer: parts.for_implementer.to_owned(),
            };
        }
        limit = limit * 9 / 10;
    }
}

/// The texts of one output.
struct Parts<'a> {
    host: Host,
    for_implementer: &'a str,
    for_user: Option<&'a str>,
}

impl Parts<'_> {
    fn to_json(&self, event: &Event) -> Result<String, OutputError> {
        match event {
            Event::Stop(stop) => self.fill(stop.reply(), Output::block),
            Event::PreToolUse(call) => self.fill(call.reply(), |output, text| output.deny(text)),
            Event::PreSkillShellCommand(call) => {
                self.fill(call.reply(), |output, text| output.deny(text))
            }
            Event::UserPromptSubmit(prompt) => self.fill(prompt.reply(), Output::context),
            Event::SessionStart(start) => self.fill(start.reply(), Output::context),
            _ => Ok(self
                .for_user
                .map(|message| self.host.notice(message))
                .unwrap_or_default()),
        }
    }

    /// `tell_implementer` puts the text for the implementer where this event has it.
    fn fill<E: HookEvent>(
        &self,
        mut output: Output<E>,
        tell_implementer: impl FnOnce(Output<E>, String) -> Output<E>,
    ) -> Result<String, OutputError> {
        if !self.for_implementer.is_empty() {
            output = tell_implementer(output, self.for_implementer.to_owned());
        }
        if let Some(message) = self.for_user {
            output = output.tell_user(message);
        }
        output.to_json(self.host)
    }
}
