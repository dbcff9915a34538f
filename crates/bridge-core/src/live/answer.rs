//! Reads the answer to a delivered message from the session's log.

use std::{
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{Hint, secrets::mask, text::one_line};
use codex_peek_rollout::{Event, Update};

use super::LiveSession;
use crate::{
    attribution::transcript_log,
    sys::{Error, Observer, Result},
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waits for the end of the turn whose prompt contains `tag`, and returns the session's last message in it.
pub(super) fn await_answer(
    session: &LiveSession,
    tag: &str,
    deadline: Instant,
    observer: &dyn Observer,
) -> Result<String> {
    let Some(path) = &session.log else {
        return Err(no_answer(
            "the session keeps no log to read its answer from",
        ));
    };
    let Some(log) = transcript_log(session.host, path) else {
        return Err(no_answer("its log cannot be read"));
    };

    let mut follower = log.follow();
    let mut turn = AwaitedTurn {
        tag,
        answer: None,
        outcome: None,
    };
    loop {
        // This is checked before the log is read, so that an answer written just before the host exits is not lost.
        let is_alive = session.process.is_alive();
        // Claude Code does not create its log until the first prompt.
        if path.exists() {
            follower.poll(|update| {
                if let Update::Entry(entry) = update {
                    turn.record(entry.event);
                }
            })?;
        }

        if let Some(outcome) = turn.outcome {
            return outcome;
        }
        if !is_alive {
            return Err(no_answer("the session ended before it answered"));
        }
        if Instant::now() >= deadline || !observer.keep_going() {
            let error = no_answer("there is no answer yet: it may wait for a person");
            return Err(error.with_hint(Hint::FollowSession(session.id.clone())));
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// What the log has shown so far of the turn that the message began.
struct AwaitedTurn<'a> {
    tag: &'a str,
    /// The session's latest message in the turn, or `None` until the tagged prompt appears.
    answer: Option<String>,
    /// Set once the turn has ended.
    outcome: Option<Result<String>>,
}

impl AwaitedTurn<'_> {
    fn record(&mut self, event: Event) {
        if self.outcome.is_some() {
            return;
        }
        if let Event::Prompt(text) = &event
            && text.contains(self.tag)
        {
            self.answer = Some(String::new());
            return;
        }
        let Some(answer) = &mut self.answer else {
            return;
        };

        match event {
            Event::Answer(text) => *answer = text,
            Event::TurnEnded => self.outcome = Some(Ok(mask(answer).into_owned())),
            Event::Interrupted => self.outcome = Some(Err(no_answer("its turn was interrupted"))),
            Event::Error(error) => {
                let reason = format!("its turn failed: {}", one_line(&mask(&error), 300));
                self.outcome = Some(Err(no_answer(&reason)));
            }
            _ => {}
        }
    }
}

fn no_answer(reason: &str) -> Error {
    Error::Unavailable(format!("the message was delivered, but {reason}"))
}
