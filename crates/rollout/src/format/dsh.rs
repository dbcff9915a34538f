//! DeepSeek Harness logs, format versions 0, 3 and 4.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use super::Unknown;
use super::kind_of;
use crate::{
    Header, Tokens,
    json::{null_as_default, time},
};

/// One line of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// Its place in the session, counting from 0. The header has none.
    pub seq: Option<u64>,
    /// When it was logged.
    pub time: Option<Timestamp>,
    /// Its data.
    pub item: Item,
}

/// The data of a record. The docs give the `type` in the file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Item {
    /// `session`, the header.
    Session(Session),
    /// `session/end-seed`, with whether the rows before it are a parent's.
    EndSeed(bool),
    /// `user/message`. It is a prompt if `source.kind` is `user`.
    UserMessage(Message),
    /// `assistant/message`, with its usage.
    AssistantMessage(Message, Option<Usage>),
    /// A `compaction/` record that carries usage.
    Compaction(Usage),
    /// `tool/call`.
    ToolCall(ToolCall),
    /// `tool/result`.
    ToolResult(Message),
    /// `request/header`, with its model and effort.
    Request(Option<String>, Option<String>),
    /// `request/context`, with the size of the context.
    ContextWindow(Option<u64>),
    /// `turn/end`, with its reason, whose `kind` is `completed`, `error`, `max-tokens` or
    /// `aborted`.
    TurnEnd(Value),
    /// Anything else.
    Unknown(Unknown),
}

/// Which session a log is of.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// The session.
    pub id: String,
    /// The log's format.
    pub version: u32,
    /// When it was created.
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
    /// The working directory.
    pub cwd: Option<PathBuf>,
    /// The session that it was forked from or is a subagent of.
    pub parent_session: Option<String>,
    /// `subagent` for one.
    pub origin: Option<String>,
    /// In format 0, how many rows are the parent's.
    pub seed_length: Option<u64>,
}

/// A message to or from the model.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Message {
    /// The message's own id, which a fork's copy keeps.
    pub id: Option<String>,
    /// Its parts.
    pub content: Value,
    /// Where it comes from: `kind`, and `model` or `callId`.
    pub source: Value,
    /// Whether a tool failed, in format 4.
    pub is_error: Option<bool>,
}

/// DSH's counters, in which cached tokens are not part of the input.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Input that was not cached.
    #[serde(deserialize_with = "null_as_default")]
    pub input_tokens: u64,
    /// Input read from the cache.
    #[serde(deserialize_with = "null_as_default")]
    pub cache_read_tokens: u64,
    /// Input written to the cache.
    #[serde(deserialize_with = "null_as_default")]
    pub cache_write_tokens: u64,
    /// Output, with reasoning.
    #[serde(deserialize_with = "null_as_default")]
    pub output_tokens: u64,
    /// The reasoning alone.
    #[serde(deserialize_with = "null_as_default")]
    pub reasoning_tokens: u64,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens,
            cache_read: usage.cache_read_tokens,
            cache_write: usage.cache_write_tokens,
            output: usage.output_tokens,
        }
    }
}

/// A call of a tool.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolCall {
    /// What its result refers to.
    pub call_id: String,
    /// The tool.
    pub name: String,
    /// JSON, as text.
    pub arguments: String,
}

/// The fields around the data of every record but the header.
#[derive(Default, Deserialize)]
struct Envelope<T> {
    seq: Option<u64>,
    #[serde(default, deserialize_with = "time")]
    time: Option<Timestamp>,
    data: T,
}

#[derive(Deserialize)]
struct MessageData {
    message: Message,
    usage: Option<Usage>,
}

impl Record {
    pub(super) fn parse(line: &str) -> serde_json::Result<Self> {
        match &*kind_of(line)? {
            "session" => {
                let session: Session = serde_json::from_str(line)?;
                Ok(Self {
                    seq: None,
                    time: session.created_at,
                    item: Item::Session(session),
                })
            }
            "session/end-seed" => {
                parse_as(line, |data: Value| Item::EndSeed(data["inherited"] == true))
            }
            "user/message" => parse_as(line, Item::UserMessage),
            "assistant/message" => parse_as(line, |data: MessageData| {
                Item::AssistantMessage(data.message, data.usage)
            }),
            "tool/call" => parse_as(line, Item::ToolCall),
            "tool/result" => parse_as(line, |data: MessageData| Item::ToolResult(data.message)),
            "request/header" => parse_as(line, |data: Value| {
                let setting = |key: &str| data["header"]["config"][key].as_str().map(str::to_owned);
                Item::Request(setting("model"), setting("reasoningEffort"))
            }),
            "request/context" => parse_as(line, |data: Value| {
                Item::ContextWindow(data["contextWindow"].as_u64())
            }),
            "turn/end" => parse_as(line, |data: Value| Item::TurnEnd(data["reason"].clone())),
            kind => Self::parse_other(kind, line),
        }
    }

    /// Parses a record that is either a compaction with usage, or unknown.
    fn parse_other(kind: &str, line: &str) -> serde_json::Result<Self> {
        // An unknown record may have another shape. It is then kept without a place or a time.
        let envelope: Envelope<Option<Value>> = serde_json::from_str(line).unwrap_or_default();

        let item = if kind.starts_with("compaction/")
            && let Some(data) = &envelope.data
            && let Some(usage) = data.get("usage")
            && let Ok(usage) = Usage::deserialize(usage)
        {
            Item::Compaction(usage)
        } else {
            Item::Unknown(Unknown::parse(kind, line)?)
        };
        Ok(Self {
            seq: envelope.seq,
            time: envelope.time,
            item,
        })
    }
}

/// Parses a record whose data is a `T`, and makes the item from that.
fn parse_as<T: DeserializeOwned>(
    line: &str,
    item: impl FnOnce(T) -> Item,
) -> serde_json::Result<Record> {
    let Envelope { seq, time, data } = serde_json::from_str(line)?;
    Ok(Record {
        seq,
        time,
        item: item(data),
    })
}

impl Session {
    pub(crate) fn header(&self) -> Header {
        Header {
            id: self.id.clone(),
            cwd: self.cwd.clone(),
            started: self.created_at,
            parent: self.parent_session.clone(),
            is_subagent: self.origin.as_deref() == Some("subagent"),
            provider: None,
        }
    }
}
