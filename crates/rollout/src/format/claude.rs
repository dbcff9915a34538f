//! Claude Code transcripts, those of subagents included.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

pub use super::Unknown;
use super::kind_of;
use crate::{
    Header, Tokens,
    json::{null_as_default, parse_leniently, time},
};

/// One line of a transcript.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Record {
    /// A prompt, a tool's result, or text that the host sent in the user's name.
    User(Box<Row>),
    /// One content block of a response. Each repeats the response's usage.
    Assistant(Box<Row>),
    /// Context from the host, or a prompt that was typed during a turn.
    Attachment(Box<Row>),
    /// A note from the host, such as a `compact_boundary`.
    System(Box<Row>),
    /// Bookkeeping, or anything else.
    Unknown(Unknown),
}

/// A row of the conversation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Row {
    #[serde(rename = "type")]
    kind: Kind,
    /// When it was logged.
    #[serde(deserialize_with = "time")]
    pub timestamp: Option<Timestamp>,
    /// The row's own id.
    pub uuid: Option<String>,
    /// The session. A subagent's rows carry that of its parent.
    pub session_id: Option<String>,
    /// The subagent.
    pub agent_id: Option<String>,
    /// The working directory.
    pub cwd: Option<PathBuf>,
    /// The `prompt_id` that hooks see, on user rows.
    pub prompt_id: Option<String>,
    /// Who wrote a user row: `kind` is `human` or `task-notification`.
    pub origin: Value,
    /// Whether the host wrote it.
    #[serde(deserialize_with = "null_as_default")]
    pub is_meta: bool,
    /// Whether it is the summary after a compaction.
    #[serde(deserialize_with = "null_as_default")]
    pub is_compact_summary: bool,
    /// Whether it reports an API error in the model's place.
    #[serde(deserialize_with = "null_as_default")]
    pub is_api_error_message: bool,
    /// The reasoning effort, on assistant rows.
    pub effort: Value,
    /// The kind of a system row.
    pub subtype: Option<String>,
    /// The message of a user or assistant row.
    pub message: Option<Message>,
    /// The content of an attachment row.
    pub attachment: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    User,
    Assistant,
    Attachment,
    System,
    #[default]
    #[serde(other)]
    Other,
}

/// A message to or from the model.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The response, shared by all its rows.
    pub id: Option<String>,
    /// The model that gave it.
    pub model: Option<String>,
    /// What it used. The last row of a response has the final count.
    pub usage: Option<Usage>,
    content: Option<Box<RawValue>>,
}

impl Message {
    /// The content: a string, or a list of blocks. It is parsed on each call.
    pub fn content(&self) -> Value {
        let Some(json) = &self.content else {
            return Value::Null;
        };
        // The line was valid JSON, so only extreme nesting or a huge number can fail here.
        parse_leniently(json.get()).unwrap_or_default()
    }
}

/// Anthropic's counters, in which cached tokens are not part of the input.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was not cached.
    #[serde(deserialize_with = "null_as_default")]
    pub input_tokens: u64,
    /// Input written to the cache.
    #[serde(deserialize_with = "null_as_default")]
    pub cache_creation_input_tokens: u64,
    /// Input read from the cache.
    #[serde(deserialize_with = "null_as_default")]
    pub cache_read_input_tokens: u64,
    /// Output, with thinking.
    #[serde(deserialize_with = "null_as_default")]
    pub output_tokens: u64,
    /// The steps of the response. Those of an advisor are not in the counters above.
    #[serde(deserialize_with = "null_as_default")]
    pub iterations: Vec<Usage>,
    /// The kind of a step, such as `advisor_message`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The model of a step.
    pub model: Option<String>,
}

impl From<&Usage> for Tokens {
    fn from(usage: &Usage) -> Self {
        Self {
            input: usage.input_tokens,
            cache_read: usage.cache_read_input_tokens,
            cache_write: usage.cache_creation_input_tokens,
            output: usage.output_tokens,
        }
    }
}

impl Record {
    pub(super) fn parse(line: &str) -> serde_json::Result<Self> {
        // `type` follows the message in assistant rows, so looking for it first would read them
        // twice.
        let row = match serde_json::from_str::<Box<Row>>(line) {
            Ok(row) => row,
            Err(error) if matches!(&*kind_of(line)?, "user" | "assistant") => return Err(error),
            // A row of any other type may have another shape. It is kept as unknown below.
            Err(_) => Box::default(),
        };
        Ok(match row.kind {
            Kind::User => Self::User(row),
            Kind::Assistant => Self::Assistant(row),
            Kind::Attachment => Self::Attachment(row),
            Kind::System => Self::System(row),
            Kind::Other => Self::Unknown(Unknown::parse(&kind_of(line)?, line)?),
        })
    }

    /// The row, unless the record is unknown.
    pub fn row(&self) -> Option<&Row> {
        match self {
            Self::User(row) | Self::Assistant(row) | Self::Attachment(row) | Self::System(row) => {
                Some(row)
            }
            Self::Unknown(_) => None,
        }
    }
}

impl Row {
    pub(crate) fn header(&self) -> Header {
        let id = self.agent_id.as_ref().or(self.session_id.as_ref());
        let is_subagent = self.agent_id.is_some();
        let parent = if is_subagent {
            self.session_id.clone()
        } else {
            None
        };
        Header {
            id: id.cloned().unwrap_or_default(),
            cwd: self.cwd.clone(),
            started: self.timestamp,
            parent,
            is_subagent,
            provider: None,
        }
    }
}
