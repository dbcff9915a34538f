//! From what the gate has to say to the one JSON value that a host takes.

use codex_peek_contract::{
    secrets::mask,
    text::{head, printable},
};
use codex_peek_hook_protocol::{Event, HookEvent, Host, Output, OutputError, notice};

/// The most text for the model. With the message and JSON's escapes, the output stays below `OUTPUT_LIMIT`.
pub(super) const TEXT_LIMIT: usize = 7000;
/// The most text for the user beside text for the model, and alone.
const MESSAGE_LIMITS: [usize; 2] = [1500, 4000];
/// Both hosts cut or file away anything over 10,000.
const OUTPUT_LIMIT: usize = 9000;

#[derive(Debug, Default)]
pub(super) struct Reply {
    /// Context with a prompt, the reason of a denial before a tool call, or of a block at a stop.
    pub for_model: Vec<String>,
    pub for_user: Vec<String>,
    /// Whether the user is told that work is not verified.
    pub is_unverified: bool,
    /// Whether a review has passed.
    pub has_passed: bool,
}

impl Reply {
    pub fn failure(&mut self, error: impl std::fmt::Display) {
        self.warn(format!(
            "the gate cannot do its job, so this work is NOT verified: {error}"
        ));
    }

    /// Tells the user that work is not verified.
    pub fn warn(&mut self, message: String) {
        self.is_unverified = true;
        if !self.for_user.contains(&message) {
            self.for_user.push(message);
        }
    }

    /// All that the user is told.
    pub fn message(&self) -> Option<String> {
        if self.for_user.is_empty() {
            return None;
        }
        let message = format!("codex-peek: {}", self.for_user.join(" "));
        let limit = MESSAGE_LIMITS[usize::from(self.for_model.is_empty())];
        Some(head(&printable(&mask(&message)), limit).into_owned())
    }

    pub fn render(&self, host: Host, event: &Event) -> String {
        let message = self.message();
        let (whole, mut limit) = (self.for_model.join("\n\n"), TEXT_LIMIT);
        loop {
            let text = (!whole.is_empty()).then(|| head(&whole, limit).into_owned());
            let json = match event {
                Event::Stop(stop) => finish(host, stop.reply(), text, Output::block, &message),
                Event::PreToolUse(call) => finish(
                    host,
                    call.reply(),
                    text,
                    |output, text| output.deny(text),
                    &message,
                ),
                Event::PreSkillShellCommand(call) => finish(
                    host,
                    call.reply(),
                    text,
                    |output, text| output.deny(text),
                    &message,
                ),
                Event::UserPromptSubmit(prompt) => {
                    finish(host, prompt.reply(), text, Output::context, &message)
                }
                Event::SessionStart(start) => {
                    finish(host, start.reply(), text, Output::context, &message)
                }
                _ => Ok(message.as_deref().map(notice).unwrap_or_default()),
            };
            match json {
                Ok(json) if json.len() >= OUTPUT_LIMIT => limit = limit * 9 / 10,
                Ok(json) => return json,
                Err(error) => {
                    return notice(&format!(
                        "codex-peek: the gate cannot answer this hook: {error}"
                    ));
                }
            }
        }
    }
}

fn finish<E: HookEvent>(
    host: Host,
    mut output: Output<E>,
    text: Option<String>,
    say: impl FnOnce(Output<E>, String) -> Output<E>,
    message: &Option<String>,
) -> Result<String, OutputError> {
    if let Some(text) = text {
        output = say(output, text);
    }
    if let Some(message) = message {
        output = output.tell_user(message);
    }
    output.to_json(host)
}
