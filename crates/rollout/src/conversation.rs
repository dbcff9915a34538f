use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::PathBuf,
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Entry, Event, Header, RateLimit, Records, Skipped, Tokens, format::Translator, usage::Counter,
};

/// How much of a tool's output is kept. [`Log::entries`](crate::Log::entries) has all of it.
const KEPT_OUTPUT: usize = 2000;

/// A conversation, whichever agent had it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Conversation {
    /// Which session it is. It is empty if only the end of the log was read.
    pub header: Header,
    /// Its turns, less those that were rolled back.
    pub turns: Vec<Turn>,
    /// The newest model.
    pub model: Option<String>,
    /// The newest effort.
    pub effort: Option<String>,
    /// The tokens in the lines that were read, a fork's copied history included.
    pub usage: Tokens,
    /// Codex's own running total for the thread, which a resume or a fork carries on from.
    pub running_total: Option<Tokens>,
    /// The tokens in the context.
    pub context_used: Option<u64>,
    /// The size of the context.
    pub context_window: Option<u64>,
    /// The newest rate limits.
    pub rate_limits: Vec<RateLimit>,
    /// How many records there were of each type that has no typed form.
    pub unknown: BTreeMap<String, u64>,
    /// The lines that could not be read.
    pub skipped: Vec<Skipped>,
}

/// A prompt and what followed it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Turn {
    /// The prompt. Only what comes before the first one has none.
    pub prompt: Option<String>,
    /// When the turn began.
    pub time: Option<Timestamp>,
    /// What happened, in order.
    pub steps: Vec<Step>,
    /// The files that edit tools changed.
    pub files_changed: BTreeSet<PathBuf>,
}

/// One thing that happened in a turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Text from the model.
    Answer(String),
    /// A tool call.
    Tool(ToolUse),
    /// The conversation was compacted.
    Compacted,
    /// The user interrupted.
    Interrupted,
    /// The turn failed.
    Error(String),
}

/// A tool call with its outcome.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolUse {
    /// The call's id.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its input.
    pub input: Value,
    /// Whether it succeeded, if the log says.
    pub ok: Option<bool>,
    /// The first 2,000 bytes of its output, once it has ended.
    pub output: Option<String>,
}

impl Conversation {
    /// The tokens that the context still has room for.
    pub fn context_left(&self) -> Option<u64> {
        Some(self.context_window?.saturating_sub(self.context_used?))
    }

    pub(crate) fn read(records: Records<impl Read>, last_turns: usize) -> Self {
        // A rollback can bring back earlier turns, so a few more than are wanted stay until the end.
        const SPARE_TURNS: usize = 16;
        let (mut conversation, mut translator, mut counter) =
            (Self::default(), Translator::default(), Counter::default());
        for record in records {
            let Ok(record) = record.map_err(|skipped| conversation.skipped.push(skipped)) else {
                continue;
            };
            if let Some(kind) = record.unknown_kind() {
                *conversation.unknown.entry(kind.to_owned()).or_default() += 1;
            }
            counter.count(&record);
            translator
                .entries(record)
                .for_each(|entry| conversation.add(entry));
            conversation.keep_last(last_turns.saturating_add(SPARE_TURNS));
        }
        conversation.keep_last(last_turns);
        Self {
            usage: counter.total(),
            running_total: counter.running_total(),
            ..conversation
        }
    }

    fn keep_last(&mut self, turns: usize) {
        self.turns.drain(..self.turns.len().saturating_sub(turns));
    }

    fn add(&mut self, Entry { time, event }: Entry) {
        match event {
            Event::Session(header) => self.header = header,
            Event::Prompt(text) => self.turns.push(Turn {
                prompt: Some(text),
                time,
                ..Turn::default()
            }),
            Event::RolledBack(turns) => self.turns.truncate(self.turns.len().saturating_sub(turns)),
            Event::Model { name, effort } => (self.model, self.effort) = (Some(name), effort),
            Event::Context { used, window } => {
                (self.context_used, self.context_window) = (Some(used), window)
            }
            Event::RateLimits(limits) => self.rate_limits = limits,
            Event::FilesChanged(files) => self.turn().files_changed.extend(files),
            Event::Answer(text) => self.turn().steps.push(Step::Answer(text)),
            Event::TurnEnded => {}
            Event::Compacted => self.turn().steps.push(Step::Compacted),
            Event::Interrupted => self.turn().steps.push(Step::Interrupted),
            Event::Error(text) => self.turn().steps.push(Step::Error(text)),
            Event::ToolCall { id, name, input } => {
                self.turn().steps.push(Step::Tool(ToolUse {
                    id,
                    name,
                    input,
                    ok: None,
                    output: None,
                }));
            }
            Event::ToolResult { id, ok, output } => {
                let recent = self
                    .turns
                    .iter_mut()
                    .rev()
                    .flat_map(|turn| turn.steps.iter_mut().rev())
                    .take(1000);
                let mut calls = recent.filter_map(|step| {
                    if let Step::Tool(call) = step {
                        Some(call)
                    } else {
                        None
                    }
                });
                if let Some(call) = calls.find(|call| call.id == id) {
                    (call.ok, call.output) = (
                        ok,
                        Some(output[..output.floor_char_boundary(KEPT_OUTPUT)].to_owned()),
                    );
                }
            }
        }
    }

    fn turn(&mut self) -> &mut Turn {
        if self.turns.is_empty() {
            self.turns.push(Turn::default());
        }
        self.turns.last_mut().expect("one was just added")
    }
}
