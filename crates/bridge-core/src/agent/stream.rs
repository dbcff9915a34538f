//! Running an agent that reports its turn as one JSON event a line.

use std::{collections::HashMap, process::Command, time::Instant};

use codex_peek_contract::{
    ReviewerRun, Tokens,
    secrets::mask,
    text::{one_line, tail},
};
use serde_json::Value;

use super::{AgentError, Call, Exchange, Thread, as_text};
use crate::sys::{Exit, Finished, INSIDE_AGENT, Process};

/// How many of an agent's reads and commands are kept.
const LOOKED_AT_LIMIT: usize = 200;

/// What an agent's event stream has said so far.
#[derive(Default)]
pub(crate) struct Stream {
    pub run: ReviewerRun,
    pub answer: String,
    /// What each tool call that has not ended is about, by its id.
    pub open_calls: HashMap<String, String>,
    /// Set by the event that ends the turn. An exit code alone proves nothing.
    pub ending: Option<Result<(), String>>,
}

impl Stream {
    pub fn start(&mut self, thread: &str, call: &Call<'_>) {
        self.run.thread = Some(thread.to_owned());
        call.observer.thread_started(thread);
    }

    pub fn looked_at(&mut self, what: &str, call: &Call<'_>) {
        let what = one_line(&mask(what), 300);
        call.observer.activity(&what);
        if self.run.looked_at.len() < LOOKED_AT_LIMIT {
            self.run.looked_at.push(what);
        }
    }

    pub fn succeeded(&mut self, tool_call: &str, call: &Call<'_>) {
        if let Some(what) = self.open_calls.remove(tool_call) {
            self.looked_at(&what, call);
        }
    }

    /// The answer, if both the events and the process say that the turn went well.
    pub fn conclude(
        &mut self,
        Finished { exit, tail: stderr }: Finished,
        thread: Thread<'_>,
    ) -> Result<String, AgentError> {
        // Codex takes an id that it does not know as a name, and starts a new thread.
        let is_other_thread = match (thread, &self.run.thread) {
            (Thread::Resume(asked), Some(used)) => asked != used,
            _ => false,
        };
        match (exit, self.ending.take()) {
            (Exit::TimedOut, _) => Err(AgentError::TimedOut),
            (Exit::Cancelled, _) => Err(AgentError::Cancelled),
            (_, Some(Err(message))) => Err(AgentError::from_message(&message)),
            _ if is_other_thread => Err(AgentError::ThreadGone),
            (exit, Some(Ok(()))) if exit.is_success() => Ok(std::mem::take(&mut self.answer)),
            (Exit::Exited(status), _) if stderr.trim().is_empty() => Err(AgentError::Failed(
                format!("it ended without an answer ({status})"),
            )),
            _ => Err(AgentError::from_message(&tail(stderr.trim(), 400))),
        }
    }
}

/// Runs `command` with the prompt on stdin, and passes each JSON event to `read_event`.
pub(super) fn run_turn(
    command: Result<Command, AgentError>,
    call: &Call<'_>,
    mut read_event: impl FnMut(&mut Stream, &Value),
) -> Exchange {
    let started = Instant::now();
    let mut stream = Stream::default();
    let mut on_line = |line: &str| {
        // Agents print warnings between their events.
        if let Ok(event) = serde_json::from_str(line) {
            read_event(&mut stream, &event);
        }
    };
    let input = as_text(call.prompt);
    let finished =
        command.and_then(|command| run_agent(command, &input, call, &mut on_line, &mut |_, _| {}));
    let answer = finished.and_then(|finished| stream.conclude(finished, call.thread));

    let milliseconds = started.elapsed().as_millis() as u64;
    Exchange {
        run: ReviewerRun {
            agent: call.agent.to_string(),
            milliseconds,
            ..stream.run
        },
        answer,
    }
}

/// Runs an agent's `command` to its end, or until the call's deadline. Every agent's program is started here.
///
/// `on_line` gets each line of its output. `tap` gets each piece of both streams, and whether it is from stdout.
pub(crate) fn run_agent(
    mut command: Command,
    input: &str,
    call: &Call<'_>,
    on_line: &mut dyn FnMut(&str),
    tap: &mut dyn FnMut(bool, &[u8]),
) -> Result<Finished, AgentError> {
    command.env(INSIDE_AGENT, "1");
    let keep_going = || call.observer.keep_going();
    Process::new(command, call.deadline)
        .input(input)
        .lines(&mut |line| on_line(line))
        .tap(&mut |is_stdout, chunk| tap(is_stdout, chunk))
        .while_true(&keep_going)
        .run()
        .map_err(|error| AgentError::Failed(format!("it could not be started: {error}")))
}

/// The text in a field of an event, or else none.
pub(super) fn text_of(field: &Value) -> String {
    field.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn tokens(counted: codex_peek_rollout::Tokens) -> Tokens {
    Tokens {
        input: counted.input,
        cache_read: counted.cache_read,
        cache_write: counted.cache_write,
        output: counted.output,
    }
}
