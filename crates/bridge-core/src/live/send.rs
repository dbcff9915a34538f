//! Sends a message to a running session.

use std::time::{Duration, Instant};

use codex_peek_contract::{
    secrets::mask,
    text::{one_line, printable},
    without_skip_marker,
};
use codex_peek_hook_protocol::Host;
use serde::Serialize;

use super::{LiveSession, LiveSessions, answer::await_answer, pane::Keyboard};
use crate::{
    agent::run_quick_command,
    sys::{Error, Observer, Result, files},
};

/// The size is limited because `codex queue` takes the message as one argument.
const MAX_MESSAGE_BYTES: usize = 100_000;
const MAX_WAIT: Duration = Duration::from_secs(86_400);

/// What [`Bridge::send`](crate::Bridge::send) delivers.
#[derive(Clone, Debug)]
pub struct Message {
    /// The session's id, or the start of it.
    pub to: String,
    /// The text.
    pub text: String,
    /// Whether to wait for the answer.
    pub wait: bool,
    /// How long to wait for a session that is working, and for the answer.
    pub timeout: Duration,
}

/// How a message went in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    /// Through `codex queue`.
    Queue,
    /// Pasted into its tmux pane.
    Tmux,
}

/// What became of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The session's whole id.
    pub session: String,
    /// How it went in.
    pub way: Way,
    /// Who it says that it is from.
    pub sender: String,
    /// The session's last words in the turn that the message began, if they were waited for.
    pub answer: Option<String>,
}

impl LiveSessions {
    /// Delivers a message as a prompt that names its sender. It never answers a dialog.
    pub fn send(&self, message: &Message, observer: &dyn Observer) -> Result<Delivery> {
        self.environment.require_outside_agent()?;
        self.environment.require_writable(None)?;
        if message.text.trim().is_empty() || message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::Invalid(
                "a message must have from 1 to 100,000 bytes".into(),
            ));
        }

        let session = self.find_by_prefix(&message.to)?;
        let deadline = Instant::now() + message.timeout.min(MAX_WAIT);
        // A prompt resets the gate's count of rounds, which a session must not be able to do for itself.
        if self.environment.calling_session() == Some(session.id.as_str()) {
            return Err(Error::Refused("a session cannot prompt itself".into()));
        }

        // The first line keeps the host from reading the text as a command, and the last keeps it from opening a
        // completion list. The tag also identifies the message in the session's log.
        let sender = self.sender();
        let tag = format!("codex-peek-{}", files::unique_id());
        let text = format!(
            "[Message from {sender}]\n{}\n[End of {tag}]",
            without_skip_marker(&printable(&mask(message.text.trim())))
        );
        let way = self.deliver(&session, &text, &tag, deadline, observer)?;

        let answer = if message.wait {
            Some(await_answer(&session, &tag, deadline, observer)?)
        } else {
            None
        };
        Ok(Delivery {
            session: session.id,
            way,
            sender,
            answer,
        })
    }

    /// Describes who is sending, for the first line of the message.
    fn sender(&self) -> String {
        let environment = &self.environment;
        if let Some(session) = environment.calling_session() {
            return format!("the agent in session {}", one_line(session, 80));
        }
        match environment.get("USER").or(environment.get("LOGNAME")) {
            Some(user) => format!("the user {}", one_line(&user.to_string_lossy(), 80)),
            None => "the user".into(),
        }
    }

    fn deliver(
        &self,
        session: &LiveSession,
        text: &str,
        tag: &str,
        deadline: Instant,
        observer: &dyn Observer,
    ) -> Result<Way> {
        let environment = &self.environment;
        // The pane is tried first, because a Codex that runs in one has no daemon, and so no queue.
        if let Some(keyboard) = Keyboard::of(environment, session) {
            let text = if session.host == Host::Claude {
                escape_mentions(text)
            } else {
                text.into()
            };
            keyboard.submit(&text, tag, deadline, observer)?;
            return Ok(Way::Tmux);
        }

        let unreachable = format!("{} is not in the foreground of a tmux pane", session.id);
        if session.host != Host::Codex {
            return Err(Error::Refused(format!(
                "{unreachable}, and Claude Code has no other way in"
            )));
        }

        let thread = format!("--thread={}", session.id);
        let message = format!("--message={text}");
        let queued = run_quick_command(
            environment,
            "codex",
            environment.home(),
            &["queue", &thread, &message],
        );
        match queued {
            Ok(_) => Ok(Way::Queue),
            Err(reason) => Err(Error::Refused(format!(
                "{unreachable}, and `codex queue` failed: {}",
                one_line(&reason, 300)
            ))),
        }
    }
}

/// Escapes each `@` that starts a word, since Claude Code would attach the file that an `@path` names.
fn escape_mentions(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for letter in text.chars() {
        if letter == '@' && !previous.is_alphanumeric() {
            escaped.push('\\');
        }
        escaped.push(letter);
        previous = letter;
    }
    escaped
}
