//! DeepSeek Harness logs, format versions 0, 3 and 4.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use super::Unknown;
use super::{Translator, kind_of};
use crate::{
    Event, Header, Tokens,
    json::{arguments, null_as_default, text_of, time},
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
    /// `turn/end`, with its reason, whose `kind` is `completed`, `error`, `max-tokens` or `aborted`.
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
        let Usage {
            input_tokens: input,
            cache_read_tokens: cache_read,
            cache_write_tokens: cache_write,
            output_tokens: output,
            ..
        } = usage;
        Self {
            input,
            cache_read,
            cache_write,
            output,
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

#[derive(Deserialize)]
struct Envelope<T> {
    seq: Option<u64>,
    #[serde(default, deserialize_with = "time")]
    time: Option<Timestamp>,
    data: T,
}

#[derive(Deserialize)]
struct Wrapped {
    message: Message,
    usage: Option<Usage>,
}

impl Record {
    pub(super) fn parse(line: &str) -> serde_json::Result<Self> {
        fn typed<T: DeserializeOwned>(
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
                typed(line, |data: Value| Item::EndSeed(data["inherited"] == true))
            }
            "user/message" => typed(line, Item::UserMessage),
            "assistant/message" => typed(line, |data: Wrapped| {
                Item::AssistantMessage(data.message, data.usage)
            }),
            "tool/call" => typed(line, Item::ToolCall),
            "tool/result" => typed(line, |data: Wrapped| Item::ToolResult(data.message)),
            "request/header" => typed(line, |data: Value| {
                let setting = |key: &str| data["header"]["config"][key].as_str().map(str::to_owned);
                Item::Request(setting("model"), setting("reasoningEffort"))
            }),
            "request/context" => typed(line, |data: Value| {
                Item::ContextWindow(data["contextWindow"].as_u64())
            }),
            "turn/end" => typed(line, |data: Value| Item::TurnEnd(data["reason"].clone())),
            kind => {
                let row: Envelope<Option<Value>> = serde_json::from_str(line).unwrap_or(Envelope {
                    seq: None,
                    time: None,
                    data: None,
                });
                let usage = row
                    .data
                    .filter(|_| kind.starts_with("compaction/"))
                    .and_then(|data| Usage::deserialize(data.get("usage")?).ok());
                let item = usage.map_or_else(
                    || Unknown::parse(kind, line).map(Item::Unknown),
                    |usage| Ok(Item::Compaction(usage)),
                )?;
                Ok(Self {
                    seq: row.seq,
                    time: row.time,
                    item,
                })
            }
        }
    }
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

impl Translator {
    pub(super) fn dsh(&mut self, record: Record) {
        match record.item {
            Item::Session(session) => self.header(|| session.header()),
            Item::Request(Some(model), effort) => self.model(model, effort),
            Item::ContextWindow(window) => self.window = window,
            Item::UserMessage(message) if message.source["kind"] == "user" => {
                self.prompt(text_of(&message.content))
            }
            Item::AssistantMessage(message, usage) => {
                let parts = message.content.as_array().into_iter().flatten();
                self.answer(
                    parts
                        .filter(|part| part["type"] == "text")
                        .map(text_of)
                        .collect(),
                );
                self.events.extend(usage.map(|usage| Event::Context {
                    used: Tokens::from(usage).total(),
                    window: self.window,
                }));
            }
            Item::Compaction(_) => self.events.push(Event::Compacted),
            Item::ToolCall(call) => self.call(call.call_id, call.name, arguments(call.arguments)),
            Item::ToolResult(message) => {
                let failed = message.is_error.or(message.content[0]["isError"].as_bool());
                self.result(
                    text_of(&message.source["callId"]),
                    failed.map(|failed| !failed),
                    text_of(&message.content),
                );
            }
            Item::TurnEnd(reason) => self.events.extend(match reason["kind"].as_str() {
                Some("completed") | None => None,
                Some("aborted" | "interrupted") => Some(Event::Interrupted),
                Some(kind) => Some(Event::Error(
                    reason["error"]["message"]
                        .as_str()
                        .unwrap_or(kind)
                        .to_owned(),
                )),
            }),
            _ => {}
        }
    }
}
