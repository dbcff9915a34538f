//! A message to a running session, and its answer from the session's log.

use std::{
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{
    secrets::mask,
    text::{one_line, printable},
};
use codex_peek_hook_protocol::Host;
use codex_peek_rollout::{Entry, Event, Update};
use serde::Serialize;

use super::{LiveSession, LiveSessions, pane::Keyboard};
use crate::{
    agent::run_quick_command,
    attribution::transcript_log,
    sys::{Error, Observer, Result, files},
};

/// `codex queue` takes the message as one argument.
const LIMIT: usize = 100_000;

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
        if message.text.trim().is_empty() || message.text.len() > LIMIT {
            return Err(Error::Invalid(
                "a message must have from 1 to 100,000 bytes".into(),
            ));
        }
        let (session, environment) = (self.live_session(&message.to)?, &self.environment);
        let deadline = Instant::now() + message.timeout.min(Duration::from_secs(86_400));
        let sender = match (
            environment.calling_session(),
            environment.get("USER").or(environment.get("LOGNAME")),
        ) {
            // A prompt resets the gate's rounds.
            (Some(own), _) if own == session.id => {
                return Err(Error::Refused("a session cannot prompt itself".into()));
            }
            (Some(agent), _) => format!("the agent in session {}", one_line(agent, 80)),
            (None, Some(user)) => format!("the user {}", one_line(&user.to_string_lossy(), 80)),
            (None, None) => "the user".into(),
        };
        // The first line keeps the text from being a host's command, and the last from opening a completion list.
        let tag = format!("codex-peek-{}", files::unique_id());
        let text = format!(
            "[Message from {sender}]\n{}\n[End of {tag}]",
            printable(&mask(message.text.trim()))
        );
        let way = self.deliver(&session, &text, &tag, deadline, observer)?;
        let answer = message
            .wait
            .then(|| await_answer(&session, &tag, deadline, observer))
            .transpose()?;
        Ok(Delivery {
            session: session.id,
            way,
            sender,
            answer,
        })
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
        // A Codex that is itself in a pane has no daemon, and so no queue.
        if let Some(keyboard) = Keyboard::of(environment, session) {
            let text = if session.host == Host::Claude {
                without_mentions(text)
            } else {
                text.into()
            };
            return keyboard
                .submit(&text, tag, deadline, observer)
                .map(|()| Way::Tmux);
        }
        let unreachable = format!("{} is not in the foreground of a tmux pane", session.id);
        if session.host != Host::Codex {
            return Err(Error::Refused(format!(
                "{unreachable}, and Claude Code has no other way in"
            )));
        }
        let (thread, message) = (
            format!("--thread={}", session.id),
            format!("--message={text}"),
        );
        let queued = run_quick_command(
            environment,
            "codex",
            environment.home(),
            &["queue", &thread, &message],
        );
        let failed = |why: String| {
            Error::Refused(format!(
                "{unreachable}, and `codex queue` failed: {}",
                one_line(&why, 300)
            ))
        };
        queued.map(|_| Way::Queue).map_err(failed)
    }
}

/// Claude Code would attach the file that an `@path` names.
fn without_mentions(text: &str) -> String {
    let mut previous = ' ';
    text.chars().fold(String::new(), |mut escaped, letter| {
        escaped.extend((letter == '@' && !previous.is_alphanumeric()).then_some('\\'));
        escaped.push(letter);
        previous = letter;
        escaped
    })
}

fn await_answer(
    session: &LiveSession,
    tag: &str,
    deadline: Instant,
    observer: &dyn Observer,
) -> Result<String> {
    let without = |why: &str| Error::Unavailable(format!("the message was delivered, but {why}"));
    let path = session
        .log
        .as_ref()
        .ok_or_else(|| without("the session keeps no log to read its answer from"))?;
    let log =
        transcript_log(session.host, path).ok_or_else(|| without("its log cannot be read"))?;
    let mut follower = log.follow();
    let mut answer = None;
    let mut ending = None;
    loop {
        let is_alive = session.process.is_alive();
        // Claude Code makes its log with the first prompt.
        if path.exists() {
            follower.poll(|update| match (update, &mut answer) {
                _ if ending.is_some() => {}
                (
                    Update::Entry(Entry {
                        event: Event::Prompt(text),
                        ..
                    }),
                    _,
                ) if text.contains(tag) => answer = Some(String::new()),
                (Update::Entry(Entry { event, .. }), Some(answer)) => match event {
                    Event::Answer(text) => *answer = text,
                    Event::TurnEnded => ending = Some(Ok(mask(answer).into_owned())),
                    Event::Interrupted => ending = Some(Err(without("its turn was interrupted"))),
                    Event::Error(error) => {
                        ending = Some(Err(without(&format!(
                            "its turn failed: {}",
                            one_line(&mask(&error), 300)
                        ))))
                    }
                    _ => {}
                },
                _ => {}
            })?;
        }
        match ending {
            Some(ending) => return ending,
            None if !is_alive => return Err(without("the session ended before it answered")),
            None if Instant::now() >= deadline || !observer.keep_going() => {
                let follow = format!(
                    "it may wait for a person. `codex-peek show {} --follow` reads on",
                    session.id
                );
                return Err(without(&format!("there is no answer yet: {follow}")));
            }
            None => thread::sleep(Duration::from_millis(50)),
        }
    }
}
