//! Codex rollouts, 0.63 to 0.177: legacy, paginated and mixed.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use super::Unknown;
use super::{Translator, kind_of};
use crate::{
    Event, Header, RateLimit, Tokens,
    json::{arguments, null_as_default, peek, text_of, time},
};

/// One line of a rollout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// When it was logged. A fork stamps its parent's records anew.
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
    /// A response item `message`, with its role and text. Those of the role `user` include injected text.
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
    #[serde(default, deserialize_with = "any_limit")]
    pub primary: Option<RateLimit>,
    /// The longer one.
    #[serde(default, deserialize_with = "any_limit")]
    pub secondary: Option<RateLimit>,
}

/// A limit of another shape must not cost the totals beside it.
fn any_limit<'de, D: serde::Deserializer<'de>>(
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

#[derive(Deserialize)]
struct Completed<T> {
    item: T,
}

/// The few fields that the small payloads have.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Small {
    message: Value,
    content: Value,
    role: String,
    turn_id: Option<String>,
    error: Value,
    num_turns: usize,
}

impl Record {
    pub(super) fn parse(line: &str) -> serde_json::Result<Self> {
        fn typed<T: DeserializeOwned>(
            line: &str,
            item: impl FnOnce(T) -> Item,
        ) -> serde_json::Result<Record> {
            let Envelope { timestamp, payload } = serde_json::from_str(line)?;
            Ok(Record {
                time: timestamp,
                item: item(payload),
            })
        }
        let kind = kind_of(line)?;
        let inner = matches!(&*kind, "event_msg" | "response_item")
            .then(|| peek(line, &["payload", "type"]))
            .flatten();
        let item = (inner.as_deref() == Some("item_completed"))
            .then(|| peek(line, &["payload", "item", "type"]))
            .flatten();
        match (
            &*kind,
            item.as_deref().or(inner.as_deref()).unwrap_or_default(),
        ) {
            ("session_meta", _) => typed(line, Item::SessionMeta),
            ("turn_context", _) => typed(line, Item::TurnContext),
            ("token_usage_record", _) => typed(line, Item::UsageRecord),
            ("compacted", _) => typed(line, |serde::de::IgnoredAny| Item::Compacted),
            ("event_msg", "token_count") => typed(line, Item::TokenCount),
            ("event_msg", "user_message") => typed(line, |small: Small| {
                Item::UserMessage(text_of(&small.message))
            }),
            ("event_msg", "agent_message") => typed(line, |small: Small| {
                Item::AgentMessage(text_of(&small.message))
            }),
            ("event_msg", "task_started") => {
                typed(line, |small: Small| Item::TaskStarted(small.turn_id))
            }
            ("event_msg", "task_complete") => typed(line, |small: Small| {
                Item::TaskComplete(
                    (!small.error.is_null())
                        .then(|| text_of(small.error.get("message").unwrap_or(&small.error))),
                )
            }),
            ("event_msg", "turn_aborted") => typed(line, |serde::de::IgnoredAny| Item::TurnAborted),
            ("event_msg", "thread_rolled_back") => {
                typed(line, |small: Small| Item::RolledBack(small.num_turns))
            }
            ("event_msg", "patch_apply_end") => typed(line, Item::Patch),
            ("event_msg", "UserMessage") => typed(line, |done: Completed<Small>| {
                Item::UserMessage(text_of(&done.item.content))
            }),
            ("event_msg", "AgentMessage") => typed(line, |done: Completed<Small>| {
                Item::AgentMessage(text_of(&done.item.content))
            }),
            ("event_msg", "CommandExecution") => {
                typed(line, |Completed { item }| Item::Command(item))
            }
            ("event_msg", "FileChange") => typed(line, |Completed { item }| Item::Patch(item)),
            ("response_item", "message") => typed(line, |small: Small| {
                Item::Message(small.role, text_of(&small.content))
            }),
            ("response_item", "function_call" | "custom_tool_call") => typed(line, Item::ToolCall),
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                typed(line, Item::ToolOutput)
            }
            (kind, inner) => {
                let unknown =
                    Unknown::parse(format!("{kind}/{inner}").trim_end_matches('/'), line)?;
                Ok(Self {
                    time: peek(line, &["timestamp"]).and_then(|text| text.parse().ok()),
                    item: Item::Unknown(unknown),
                })
            }
        }
    }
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

impl Translator {
    pub(super) fn codex(&mut self, record: Record) {
        match record.item {
            Item::SessionMeta(meta) => self.header(|| meta.header(record.time)),
            Item::TurnContext(TurnContext {
                model: Some(model),
                effort,
                ..
            }) => self.model(model, effort),
            Item::UserMessage(text) => self.prompt(text),
            Item::AgentMessage(text) => self.answer(text),
            Item::Compacted => self.events.push(Event::Compacted),
            Item::TurnAborted => self.events.push(Event::Interrupted),
            Item::RolledBack(turns) => self.events.push(Event::RolledBack(turns)),
            Item::TaskComplete(error) => self.events.extend(
                error
                    .map(Event::Error)
                    .into_iter()
                    .chain([Event::TurnEnded]),
            ),
            Item::TokenCount(count) => {
                self.events.extend(count.info.and_then(|info| {
                    Some(Event::Context {
                        used: info.last_token_usage?.total_tokens,
                        window: info.model_context_window,
                    })
                }));
                let limits: Vec<_> = count
                    .rate_limits
                    .iter()
                    .flat_map(|both| [both.primary, both.secondary])
                    .flatten()
                    .collect();
                self.events
                    .extend((!limits.is_empty()).then_some(Event::RateLimits(limits)));
            }
            Item::ToolCall(call) => self.call(call.call_id, call.name, arguments(call.arguments)),
            Item::ToolOutput(ToolOutput { call_id, output }) => {
                let output = text_of(&output);
                self.result(call_id, exit_code(&output).map(|code| code == 0), output);
            }
            Item::Command(command) if !self.open_calls.contains_key(&command.id) => {
                let line = match command.command.as_slice() {
                    [_, flag, script] if flag.starts_with('-') && flag.ends_with('c') => {
                        script.clone()
                    }
                    words => words.join(" "),
                };
                self.call(
                    command.id.clone(),
                    "exec_command".into(),
                    serde_json::json!({ "cmd": line }),
                );
                self.result(
                    command.id,
                    command.exit_code.map(|code| code == 0),
                    command.aggregated_output.unwrap_or_default(),
                );
            }
            Item::Patch(patch)
                if patch
                    .success
                    .unwrap_or(patch.status.as_deref() == Some("completed")) =>
            {
                let moved_to = patch
                    .changes
                    .values()
                    .filter_map(|change| change["move_path"].as_str().map(PathBuf::from));
                self.events.push(Event::FilesChanged(
                    patch.changes.keys().cloned().chain(moved_to).collect(),
                ));
            }
            _ => {}
        }
    }
}

/// The exit code in the preamble that Codex puts before a tool's output.
fn exit_code(output: &str) -> Option<i64> {
    if output.starts_with('{') {
        return serde_json::from_str::<Value>(output).ok()?["metadata"]["exit_code"].as_i64();
    }
    let mut preamble = output.lines().take(6).take_while(|line| *line != "Output:");
    preamble.find_map(|line| {
        line.strip_prefix("Exit code: ")
            .or(line.strip_prefix("Process exited with code "))?
            .parse()
            .ok()
    })
}
