//! The input of each hook event. The fields that all events share are on [`HookInput`](crate::HookInput).

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Host, InputError, Output, Tool, Version, output::HookEvent, wire::Fields};

wire_struct! {
    /// The reasoning effort of the current model.
    Effort { level: String } {}
}
wire_struct! {
    /// Work that goes on after the model has stopped: a `shell`, a `subagent` or an `MCP task`.
    BackgroundTask { id: String, r#type: String } { status: String, description: String, command: String }
}
wire_struct! {
    /// The MCP server that offers a tool.
    McpServer { name: String } { source: String }
}
wire_struct! {
    /// One call of a [`PostToolBatch`].
    BatchedCall { tool_name: String, tool_input: Value } { tool_use_id: String, tool_response: Value }
}

/// Defines a struct for each event, and the enums `Event` and `EventKind` over all of them.
///
/// Each row is the event's name, its required fields and its optional fields. Which host has which event is recorded
/// in that host's file under `hosts`.
macro_rules! events {
    ($($(#[$meta:meta])* $name:ident $required:tt $optional:tt)*) => {
        $(
            wire_struct! { $(#[$meta])* $name $required $optional }

            impl HookEvent for $name {
                const KIND: EventKind = EventKind::$name;
            }

            impl $name {
                /// An empty answer to this event, to build on.
                pub fn reply(&self) -> Output<Self> {
                    Output::new()
                }
            }
        )*

        /// What happened, with the fields that are particular to it.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "hook_event_name")]
        #[non_exhaustive]
        pub enum Event {
            $($(#[$meta])* $name($name),)*
            /// An event that this version of the crate does not know.
            #[serde(untagged)]
            Unknown {
                /// The event's name.
                #[serde(rename = "hook_event_name")]
                name: String,
                /// Its fields.
                #[serde(flatten)]
                extra: Map<String, Value>,
            },
        }

        impl Event {
            pub(crate) fn from_fields(name: String, fields: Fields) -> Result<Self, InputError> {
                Ok(match EventKind::from_name(&name) {
                    $(Some(EventKind::$name) => Self::$name(fields.try_into()?),)*
                    None => Self::Unknown { name, extra: fields },
                })
            }

            /// Which known event this is.
            pub fn kind(&self) -> Option<EventKind> {
                match self {
                    $(Self::$name(_) => Some(EventKind::$name),)*
                    Self::Unknown { .. } => None,
                }
            }

            /// The fields that have no typed place.
            pub fn extra(&self) -> &Map<String, Value> {
                match self {
                    $(Self::$name(event) => &event.extra,)*
                    Self::Unknown { extra, .. } => extra,
                }
            }
        }

        /// The name of a known event.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum EventKind {
            $($(#[$meta])* $name,)*
        }

        impl EventKind {
            /// Every event of any host.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name that most hosts use in hook input and in settings files. See [`Self::name_in`].
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The schema of this event's own fields, without those that all events share.
            #[cfg(feature = "schema")]
            pub(crate) fn event_schema(self) -> schemars::Schema {
                match self {
                    $(Self::$name => schemars::schema_for!($name),)*
                }
            }
        }
    };
}

events! {
    /// A session starts: `source` is `startup`, `resume`, `clear`, `compact` or `fork`.
    SessionStart {} { source: String, session_title: String, context_tokens: u64, initial_prompt: String }
    /// A session ends. Hosts give this hook only a second or so.
    SessionEnd {} { reason: String }
    /// Claude Code was started to set a project up.
    Setup {} { trigger: String }
    /// A prompt arrives from a person, a finished background task or a parent agent. On Copilot CLI, Cursor and
    /// Gemini CLI, the reason for blocking a stop can come back as a prompt too.
    UserPromptSubmit { prompt: String } { session_title: String, attachments: Vec<Value>, submitted_prompt: String }
    /// A slash command is about to become a prompt.
    UserPromptExpansion {} {
        prompt: String, expansion_type: String, command_name: String, command_args: String, command_source: String
    }
    /// A tool is about to run.
    PreToolUse { tool_name: String, tool_input: Value } {
        tool_use_id: String, mcp_server: McpServer
    }
    /// A skill's inline shell command is about to run. It fires in place of [`PreToolUse`].
    PreSkillShellCommand { tool_name: String, tool_input: Value } {
        tool_use_id: String, command_name: String, command_source: String, invoked_by: String
    }
    /// The host is about to ask the user to allow a tool call.
    PermissionRequest { tool_name: String, tool_input: Value } {
        permission_suggestions: Vec<Value>
    }
    /// The host denied a tool call. A hook's denial does not fire it.
    PermissionDenied { tool_name: String, tool_input: Value } {
        tool_use_id: String, reason: String, mcp_server: McpServer
    }
    /// A tool has run. `tool_response` is a string on Codex and Cursor, and elsewhere an object.
    PostToolUse { tool_name: String, tool_input: Value } {
        tool_use_id: String, tool_response: Value, duration_ms: u64, mcp_server: McpServer
    }
    /// A tool has failed. It fires in place of [`PostToolUse`].
    PostToolUseFailure { tool_name: String, tool_input: Value } {
        tool_use_id: String, error: String, is_interrupt: bool, duration_ms: u64, mcp_server: McpServer
    }
    /// All the tool calls of one model response have ended.
    PostToolBatch { tool_calls: Vec<BatchedCall> } {}
    /// The model wants to end its turn. It does not fire after an interrupt or an API error.
    ///
    /// Copilot CLI also fires it in a subagent, and sends no `last_assistant_message`. On Gemini CLI that field has all
    /// that the model has said since the user's prompt.
    Stop {} {
        stop_hook_active: bool, last_assistant_message: String, background_tasks: Vec<BackgroundTask>,
        session_crons: Vec<Value>, stop_reason: String, loop_count: u32
    }
    /// The model has finished a message. Cursor sends it in place of a stop's `last_assistant_message`.
    AgentResponse { text: String } {}
    /// Something has gone wrong in Copilot CLI. The turn may go on.
    ErrorOccurred {} { error: Value, error_context: String, recoverable: bool }
    /// The turn ended with an API error.
    StopFailure {} { error: String, last_assistant_message: String }
    /// The user interrupted the turn.
    Interrupt {} { source: String, reason: String, via: String }
    /// A subagent starts.
    SubagentStart {} {}
    /// A subagent wants to end. Claude Code also fires it for compaction, with an empty `agent_type`.
    SubagentStop {} {
        stop_hook_active: bool, last_assistant_message: String, agent_transcript_path: String,
        background_tasks: Vec<BackgroundTask>, session_crons: Vec<Value>
    }
    /// The conversation is about to be compacted.
    PreCompact {} { trigger: String, custom_instructions: String }
    /// The conversation was compacted.
    PostCompact {} { trigger: String, compact_summary: String }
    /// The model is about to change.
    PreModelSwitch {} { from_model: String, to_model: String, requested_model: String, source: String }
    /// The model has changed.
    PostModelSwitch {} { from_model: String, to_model: String, requested_model: String, source: String }
    /// A request to the model is about to be sent.
    PreModelRequest {} { kind: String, request_id: String, attempt_number: u32, thread_id: String }
    /// A request to the model has ended.
    PostModelRequest {} {
        kind: String, request_id: String, attempt_number: u32, thread_id: String, status: String, error: String,
        token_usage: Value, response_id: String
    }
    /// The host shows a notification.
    Notification {} { message: String, notification_type: String }
    /// A piece of the model's answer is about to be shown.
    MessageDisplay {} { message_id: String, index: u64, r#final: bool, delta: String }
    /// A settings file has changed.
    ConfigChange {} { source: String, file_path: String }
    /// The session's working directory has changed.
    CwdChanged {} { old_cwd: String, new_cwd: String }
    /// An instruction file such as `CLAUDE.md` was loaded.
    InstructionsLoaded {} { file_path: String, memory_type: String, load_reason: String }
    /// A watched file has changed.
    FileChanged {} { file_path: String, event: String }
    /// A working directory was added to the session.
    DirectoryAdded {} { directory: String, source: String }
    /// The host asks for a worktree to be made.
    WorktreeCreate {} { name: String }
    /// The host asks for a worktree to be removed.
    WorktreeRemove {} { worktree_path: String }
    /// A team task was created.
    TaskCreated {} {
        task_id: String, task_subject: String, task_description: String, teammate_name: String, team_name: String
    }
    /// A team task was completed.
    TaskCompleted {} {
        task_id: String, task_subject: String, task_description: String, teammate_name: String, team_name: String
    }
    /// A teammate has nothing left to do.
    TeammateIdle {} { teammate_name: String, team_name: String }
    /// An MCP server asks the user for input.
    Elicitation {} {
        mcp_server_name: String, message: String, mode: String, url: String, elicitation_id: String,
        requested_schema: Value
    }
    /// The user has answered an MCP server.
    ElicitationResult {} {
        mcp_server_name: String, elicitation_id: String, mode: String, action: String, content: Value
    }
}

impl EventKind {
    /// The event with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// The name that `host` uses for this event, such as `AfterAgent` for a stop on Gemini CLI.
    pub fn name_in(self, host: Host) -> &'static str {
        let renamed = host.protocol().renamed_events;
        match renamed.iter().find(|(kind, _)| *kind == self) {
            Some((_, name)) => name,
            None => self.name(),
        }
    }

    /// The earliest version of `host` that was seen to have this event. Versions between two that were
    /// checked may have it too.
    pub fn since(self, host: Host) -> Option<Version> {
        (host.protocol().first_version_with)(self)
    }

    /// Whether this version of `host` is known to have the event.
    pub fn is_in(self, host: Host, version: Version) -> bool {
        self.since(host).is_some_and(|since| since <= version)
    }
}

impl std::fmt::Display for EventKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// Adds the `tool` method to each struct that has `tool_name` and `tool_input`.
macro_rules! tool_events {
    ($($name:ident),*) => {$(
        impl $name {
            /// A typed view of the tool and its input.
            pub fn tool(&self) -> Tool<'_> {
                Tool::new(&self.tool_name, &self.tool_input)
            }
        }
    )*};
}

tool_events!(
    PreToolUse,
    PreSkillShellCommand,
    PermissionRequest,
    PermissionDenied,
    PostToolUse,
    PostToolUseFailure,
    BatchedCall
);

impl UserPromptSubmit {
    /// The prompt without the files that Gemini CLI and Qwen Code append for each `@path` in it.
    pub fn typed(&self) -> &str {
        let end = self.prompt.find("--- Content from referenced files ---");
        end.map_or(&self.prompt, |end| self.prompt[..end].trim_end())
    }

    /// Whether Claude Code or Copilot CLI wrote this prompt to report that a background task has ended.
    pub fn is_task_notification(&self) -> bool {
        self.prompt.starts_with("<task-notification>")
            || self.prompt.starts_with("<system_notification>")
    }
}

impl Stop {
    /// The background tasks that have not ended.
    pub fn running_tasks(&self) -> impl Iterator<Item = &BackgroundTask> {
        let tasks = self.background_tasks.iter().flatten();
        tasks.filter(|task| matches!(task.status.as_deref(), None | Some("running" | "pending")))
    }
}
