//! What the three kinds of log have in common.

use std::{iter::Sum, ops::AddAssign, path::PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Tokens, split so that nothing is counted twice. In JSON it also has `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tokens {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache.
    pub cache_write: u64,
    /// Output, with reasoning.
    pub output: u64,
}

impl Tokens {
    /// The sum of the four.
    pub fn total(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
            .saturating_add(self.output)
    }

    /// What was added since `earlier`, for counters that run through a thread.
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            input: each(self.input, other.input),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            output: each(self.output, other.output),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        each.fold(Self::default(), |sum, tokens| {
            sum.combine(tokens, u64::saturating_add)
        })
    }
}

/// [`Tokens`] as they are written, with their total.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename = "Tokens")]
struct TokensWithTotal {
    input: u64,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    total: u64,
}

impl Serialize for Tokens {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = TokensWithTotal {
            input: self.input,
            cache_read: self.cache_read,
            cache_write: self.cache_write,
            output: self.output,
            total: self.total(),
        };
        written.serialize(serializer)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Tokens {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "TokensWithTotal".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        TokensWithTotal::json_schema(generator)
    }
}

/// Which session a log is of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Header {
    /// The session or thread.
    pub id: String,
    /// The folder where it started.
    pub cwd: Option<PathBuf>,
    /// When it started.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub started: Option<Timestamp>,
    /// The session that it was forked from or is a subagent of.
    pub parent: Option<String>,
    /// Whether it is a subagent.
    pub is_subagent: bool,
    /// The id of its model's provider, which only Codex records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
}

/// How much of a plan's allowance is used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RateLimit {
    /// From 0 to 100.
    pub used_percent: f64,
    /// The length of the window.
    pub window_minutes: Option<u64>,
    /// When the window ends, in seconds since 1970.
    pub resets_at: Option<i64>,
}

/// An event with its time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// When it was logged.
    pub time: Option<Timestamp>,
    /// What happened.
    pub event: Event,
}

/// Something that happened in a conversation, whichever agent logged it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The log says which session it is of.
    Session(Header),
    /// A real prompt: not hook feedback, a notification, a summary or injected context.
    Prompt(String),
    /// Text from the model.
    Answer(String),
    /// The text of a command or a skill that the user has called in the last prompt.
    Skill(String),
    /// What the user said between prompts: answers to the model's questions, or why a tool call was refused.
    UserReply(String),
    /// A plan from plan mode. Codex logs each that it proposes, and Claude Code's counts once the user approves it.
    Plan(String),
    /// The model calls a tool.
    ToolCall {
        /// What the result refers to.
        id: String,
        /// The tool, as the log names it.
        name: String,
        /// Its input.
        input: Value,
    },
    /// A tool call has ended.
    ToolResult {
        /// The call.
        id: String,
        /// Whether it succeeded, if the log says.
        ok: Option<bool>,
        /// What it printed.
        output: String,
    },
    /// An edit tool changed these files. A shell command's changes are in no log.
    FilesChanged(Vec<PathBuf>),
    /// The model and effort from here on.
    Model {
        /// The model.
        name: String,
        /// Its reasoning effort, if one was set.
        effort: Option<String>,
    },
    /// How full the context is.
    Context {
        /// The tokens in it.
        used: u64,
        /// Its size, if the log says.
        window: Option<u64>,
    },
    /// The account's limits, shortest window first.
    RateLimits(Vec<RateLimit>),
    /// The conversation was compacted.
    Compacted,
    /// The turn is over, its Stop hooks too. Claude Code logs this only when it is interactive.
    TurnEnded,
    /// The user interrupted the turn.
    Interrupted,
    /// This many turns before here were undone.
    RolledBack(usize),
    /// The turn failed.
    Error(String),
}
