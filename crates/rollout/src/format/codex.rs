//! Codex rollouts, 0.63 to 0.177: legacy, paginated and mixed.

use std::{borrow::Cow, collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use super::Unknown;
use super::kind_of;
use crate::{
    Header, RateLimit, Tokens,
    json::{null_as_default, peek, text_of, time},
};

/// One line of a rollout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// When it was logged. A fork gives the records that it copies a new time.
    pub time: Option<Timestamp>,
    /// Its payload.
    pub item: Item,
}

/// The payload of a record. The docs give the `type` in the file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Item {
    /// `session_meta`.
    SessionMeta(Box<SessionMeta>),
    /// `turn_context`.
    TurnContext(TurnContext),
    /// `token_usage_record`.
    UsageRecord(Box<UsageRecord>),
    /// `compacted`.
    Compacted,
    /// `token_count`.
    TokenCount(Box<TokenCount>),
    /// `user_message`, or a completed `UserMessage`.
    UserMessage(String),
    /// `agent_message`, or a completed `AgentMessage`.
    AgentMessage(String),
    /// A completed `Plan`, which the model proposes in plan mode.
    Plan(String),
    /// `task_started`, with the turn's id.
    TaskStarted(Option<String>),
    /// `task_complete`, with the error if the turn failed.
    TaskComplete(Option<String>),
    /// `turn_aborted`.
    TurnAborted,
    /// `thread_rolled_back`, with the number of turns.
    RolledBack(usize),
    /// `function_call` or `custom_tool_call`.
    ToolCall(ToolCall),
    /// `function_call_output` or `custom_tool_call_output`.
    ToolOutput(ToolOutput),
    /// A completed `CommandExecution`. In code mode it is the only trace of a command.
    Command(Command),
    /// `patch_apply_end`, or a completed `FileChange`.
    Patch(Patch),
    /// A response item `message`, with its role and text. Those of the role `user` include injected
    /// text.
    Message(String, String),
    /// Anything else.
    Unknown(Unknown),
}

/// Which thread a rollout is of.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct SessionMeta {
    /// The thread. A subagent's `session_id` is that of its parent, so this is the key.
    pub id: String,
    /// When it was created.
    #[serde(default, deserialize_with = "time")]
    pub timestamp: Option<Timestamp>,
    /// The working directory.
    pub cwd: Option<PathBuf>,
    /// The version of Codex.
    pub cli_version: Option<String>,
    /// The `model_provider` that it was started with.
    pub model_provider: Option<String>,
    /// The thread that this one is a fork of.
    pub forked_from_id: Option<String>,
    /// A string such as `exec`, or an object for a subagent.
    #[serde(default)]
    pub source: Value,
    /// Set when a fork refers to its parent's history instead of copying it.
    pub history_base: Option<Value>,
}

/// The settings of a turn.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct TurnContext {
    /// The turn.
    pub turn_id: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The effort, if one was set.
    pub effort: Option<String>,
}

/// Codex's counters, in which cached tokens are part of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counters {
    /// All input.
    #[serde(deserialize_with = "null_as_default")]
    pub input_tokens: u64,
    /// The part that was read from the cache.
    #[serde(deserialize_with = "null_as_default")]
    pub cached_input_tokens: u64,
    /// The part that was written to it.
    #[serde(deserialize_with = "null_as_default")]
    pub cache_write_input_tokens: u64,
    /// All output, with reasoning.
    #[serde(deserialize_with = "null_as_default")]
    pub output_tokens: u64,
    /// Input and output, or an estimate of the context after a compaction or an overflow.
    #[serde(deserialize_with = "null_as_default")]
    pub total_tokens: u64,
}

impl From<Counters> for Tokens {
    fn from(counters: Counters) -> Self {
        let cache_read = counters.cached_input_tokens.min(counters.input_tokens);
        let cache_write = counters
            .cache_write_input_tokens
            .min(counters.input_tokens - cache_read);
        Self {
            input: counters.input_tokens - cache_read - cache_write,
            cache_read,
            cache_write,
            output: counters.output_tokens,
        }
    }
}

/// The usage of one response.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct UsageRecord {
    /// The response.
    pub response_id: Option<String>,
    /// The model that gave it.
    pub model: Option<String>,
    /// What it used.
    pub usage: Counters,
    /// What the thread has used so far.
    pub thread_token_usage: Option<Counters>,
}

/// The running totals. They are repeated, so they must never be summed.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct TokenCount {
    /// The totals, once there are any.
    pub info: Option<TokenInfo>,
    /// The account's limits.
    pub rate_limits: Option<RateLimits>,
}

/// The totals of a [`TokenCount`].
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct TokenInfo {
    /// The thread so far.
    pub total_token_usage: Counters,
    /// The latest response.
    pub last_token_usage: Option<Counters>,
    /// The size of the context.
    pub model_context_window: Option<u64>,
}

/// The account's two limits.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct RateLimits {
    /// The shorter window.
    #[serde(default, deserialize_with = "lenient_limit")]
    pub primary: Option<RateLimit>,
    /// The longer one.
    #[serde(default, deserialize_with = "lenient_limit")]
    pub secondary: Option<RateLimit>,
}

/// Reads a limit of an unknown shape as `None`, so that the totals in the same record are not lost.
fn lenient_limit<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<RateLimit>, D::Error> {
    let json = Option::<&serde_json::value::RawValue>::deserialize(deserializer)?;
    Ok(json.and_then(|json| serde_json::from_str(json.get()).ok()))
}

/// A call of a tool.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// What its output refers to.
    pub call_id: String,
    /// The tool.
    pub name: String,
    /// JSON for a function, free text for a custom tool.
    #[serde(alias = "input")]
    pub arguments: String,
}

/// What a tool returned.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The call.
    pub call_id: String,
    /// A string, or a list of parts.
    #[serde(default)]
    pub output: Value,
}

/// A command that has ended.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Command {
    /// The call.
    pub id: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What it printed.
    pub aggregated_output: Option<String>,
    /// Its exit code.
    pub exit_code: Option<i64>,
}

/// A patch that was tried.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Patch {
    /// The call.
    #[serde(alias = "call_id")]
    pub id: String,
    /// What it does to each file.
    #[serde(default)]
    pub changes: BTreeMap<PathBuf, Value>,
    /// Whether it applied, in legacy rollouts.
    pub success: Option<bool>,
    /// `completed` if it applied.
    pub status: Option<String>,
}

#[derive(Deserialize)]
struct Envelope<T> {
    #[serde(default, deserialize_with = "time")]
    timestamp: Option<Timestamp>,
    payload: T,
}

/// The payload of `item_completed`.
#[derive(Deserialize)]
struct Completed<T> {
    item: T,
}

/// The fields of all those payloads that are too simple to have a type of their own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonFields {
    message: Value,
    content: Value,
    text: Value,
    role: String,
    turn_id: Option<String>,
    error: Value,
    num_turns: usize,
}

impl Record {
    pub(super) fn parse(line: &str) -> serde_json::Result<Self> {
        let kind = kind_of(line)?;
        let subtype = subtype_of(&kind, line);
        match (&*kind, subtype.as_deref().unwrap_or_default()) {
            ("session_meta", _) => parse_as(line, Item::SessionMeta),
            ("turn_context", _) => parse_as(line, Item::TurnContext),
            ("token_usage_record", _) => parse_as(line, Item::UsageRecord),
            ("compacted", _) => parse_as(line, |serde::de::IgnoredAny| Item::Compacted),
            ("event_msg", "token_count") => parse_as(line, Item::TokenCount),
            ("event_msg", "user_message") => parse_as(line, |fields: CommonFields| {
                Item::UserMessage(text_of(&fields.message))
            }),
            ("event_msg", "agent_message") => parse_as(line, |fields: CommonFields| {
                Item::AgentMessage(text_of(&fields.message))
            }),
            ("event_msg", "task_started") => parse_as(line, |fields: CommonFields| {
                Item::TaskStarted(fields.turn_id)
            }),
            ("event_msg", "task_complete") => parse_as(line, |fields: CommonFields| {
                Item::TaskComplete(error_text(&fields.error))
            }),
            ("event_msg", "turn_aborted") => {
                parse_as(line, |serde::de::IgnoredAny| Item::TurnAborted)
            }
            ("event_msg", "thread_rolled_back") => parse_as(line, |fields: CommonFields| {
                Item::RolledBack(fields.num_turns)
            }),
            ("event_msg", "patch_apply_end") => parse_as(line, Item::Patch),
            ("event_msg", "UserMessage") => parse_as(line, |done: Completed<CommonFields>| {
                Item::UserMessage(text_of(&done.item.content))
            }),
            ("event_msg", "AgentMessage") => parse_as(line, |done: Completed<CommonFields>| {
                Item::AgentMessage(text_of(&done.item.content))
            }),
            ("event_msg", "Plan") => parse_as(line, |done: Completed<CommonFields>| {
                Item::Plan(text_of(&done.item.text))
            }),
            ("event_msg", "CommandExecution") => {
                parse_as(line, |Completed { item }| Item::Command(item))
            }
            ("event_msg", "FileChange") => parse_as(line, |Completed { item }| Item::Patch(item)),
            ("response_item", "message") => parse_as(line, |fields: CommonFields| {
                Item::Message(fields.role, text_of(&fields.content))
            }),
            ("response_item", "function_call" | "custom_tool_call") => {
                parse_as(line, Item::ToolCall)
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                parse_as(line, Item::ToolOutput)
            }
            (kind, subtype) => Self::parse_unknown(kind, subtype, line),
        }
    }

    fn parse_unknown(kind: &str, subtype: &str, line: &str) -> serde_json::Result<Self> {
        let full_kind = format!("{kind}/{subtype}");
        let unknown = Unknown::parse(full_kind.trim_end_matches('/'), line)?;
        // As for any record, a bad time is no reason to lose it.
        let time = peek(line, &["timestamp"]).and_then(|text| text.parse().ok());
        Ok(Self {
            time,
            item: Item::Unknown(unknown),
        })
    }
}

/// Parses a record whose payload is a `T`, and makes the item from that.
fn parse_as<T: DeserializeOwned>(
    line: &str,
    item: impl FnOnce(T) -> Item,
) -> serde_json::Result<Record> {
    let Envelope { timestamp, payload } = serde_json::from_str(line)?;
    Ok(Record {
        time: timestamp,
        item: item(payload),
    })
}

/// Returns the `type` of the payload, or for `item_completed` that of the item inside it.
fn subtype_of<'a>(kind: &str, line: &'a str) -> Option<Cow<'a, str>> {
    if !matches!(kind, "event_msg" | "response_item") {
        return None;
    }
    let payload_type = peek(line, &["payload", "type"])?;
    if payload_type == "item_completed"
        && let Some(item_type) = peek(line, &["payload", "item", "type"])
    {
        return Some(item_type);
    }
    Some(payload_type)
}

/// A turn's error is null, a text, or an object with a `message`.
fn error_text(error: &Value) -> Option<String> {
    if error.is_null() {
        return None;
    }
    Some(text_of(error.get("message").unwrap_or(error)))
}

impl SessionMeta {
    pub(crate) fn header(&self, logged: Option<Timestamp>) -> Header {
        let spawner = self
            .source
            .pointer("/subagent/thread_spawn/parent_thread_id")
            .and_then(Value::as_str);
        Header {
            id: self.id.clone(),
            cwd: self.cwd.clone(),
            started: self.timestamp.or(logged),
            parent: self.forked_from_id.clone().or(spawner.map(str::to_owned)),
            is_subagent: self.source.get("subagent").is_some(),
            provider: self.model_provider.clone(),
        }
    }
}
