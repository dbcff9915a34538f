use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::PathBuf,
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Entry, Event, Header, RateLimit, Records, Skipped, Tokens, translate::Translator,
    usage::Counter,
};

/// How much of a tool's output is kept. [`Log::entries`](crate::Log::entries) has all of it.
const KEPT_OUTPUT: usize = 2000;
/// How many steps back the call that a tool's result belongs to is looked for.
const CALL_SEARCH_STEPS: usize = 1000;

/// A conversation, whichever agent had it.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Turn {
    /// The prompt. Only what comes before the first one has none.
    pub prompt: Option<String>,
    /// When the turn began.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub time: Option<Timestamp>,
    /// What happened, in order.
    pub steps: Vec<Step>,
    /// The files that edit tools changed.
    pub files_changed: BTreeSet<PathBuf>,
}

/// One thing that happened in a turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
        // A rollback can bring back earlier turns, so keep some spare ones until the end.
        const SPARE_TURNS: usize = 16;

        let mut conversation = Self::default();
        let mut translator = Translator::default();
        let mut counter = Counter::default();
        for record in records {
            let record = match record {
                Ok(record) => record,
                Err(skipped) => {
                    conversation.skipped.push(skipped);
                    continue;
                }
            };

            if let Some(kind) = record.unknown_kind() {
                *conversation.unknown.entry(kind.to_owned()).or_default() += 1;
            }
            counter.count(&record);
            for entry in translator.entries(record) {
                conversation.add(entry);
            }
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
        let surplus = self.turns.len().saturating_sub(turns);
        self.turns.drain(..surplus);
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
            Event::Model { name, effort } => {
                self.model = Some(name);
                self.effort = effort;
            }
            Event::Context { used, window } => {
                self.context_used = Some(used);
                self.context_window = window;
            }
            Event::RateLimits(limits) => self.rate_limits = limits,
            Event::FilesChanged(files) => self.current_turn().files_changed.extend(files),
            Event::Answer(text) => self.current_turn().steps.push(Step::Answer(text)),
            Event::TurnEnded | Event::Skill(_) | Event::UserReply(_) | Event::Plan(_) => {}
            Event::Compacted => self.current_turn().steps.push(Step::Compacted),
            Event::Interrupted => self.current_turn().steps.push(Step::Interrupted),
            Event::Error(text) => self.current_turn().steps.push(Step::Error(text)),
            Event::ToolCall { id, name, input } => {
                self.current_turn().steps.push(Step::Tool(ToolUse {
                    id,
                    name,
                    input,
                    ok: None,
                    output: None,
                }));
            }
            Event::ToolResult { id, ok, output } => {
                if let Some(call) = self.recent_call(&id) {
                    let kept = output.floor_char_boundary(KEPT_OUTPUT);
                    call.ok = ok;
                    call.output = Some(output[..kept].to_owned());
                }
            }
        }
    }

    fn recent_call(&mut self, id: &str) -> Option<&mut ToolUse> {
        let newest_first = self
            .turns
            .iter_mut()
            .rev()
            .flat_map(|turn| turn.steps.iter_mut().rev());
        for step in newest_first.take(CALL_SEARCH_STEPS) {
            if let Step::Tool(call) = step
                && call.id == id
            {
                return Some(call);
            }
        }
        None
    }

    /// The last turn. Steps that come before any prompt get a turn without one.
    fn current_turn(&mut self) -> &mut Turn {
        if self.turns.is_empty() {
            self.turns.push(Turn::default());
        }
        self.turns.last_mut().expect("one was just added")
    }
}
