//! Qwen Code's events, tools and output.

use serde_json::Value;

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version, notice,
    output::{Answer, CommonJson, Permission},
    tool::{path_field, text_field},
    translation::Translation,
    wire::Fields,
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "qwen",
    product_name: "Qwen Code",
    first_version_with,
    renamed_events: &[],
    recognises,
    translate,
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    // Context before a tool call is cut like the tool's output, by default to this.
    text_limit: 25_000,
    text_length: |text| text.encode_utf16().count(),
    shows_messages_at: |event| event == EventKind::Stop,
    // By default it overrides the eighth block.
    max_blocks: Some(7),
    write_output,
    write_notice: notice,
};

/// It also has several of Gemini CLI's. `agent` is not one, since a subagent may be another program with no hooks.
const READ_ONLY_TOOLS: &[&str] = &[
    "ask_user_question",
    "ask_user_question_async",
    "get_context_remaining",
    "lsp",
    "search_memory",
    "task_list",
    "todo_write",
    "wait_for_user_input",
    "zoom_image",
];

fn first_version_with(event: EventKind) -> Option<Version> {
    use EventKind::*;

    let version = match event {
        SessionStart | SessionEnd | UserPromptSubmit | PreToolUse | PostToolUse | Stop
        | StopFailure => Version::new(0, 24, 4),
        UserPromptExpansion | PostToolUseFailure | PostToolBatch | PermissionRequest
        | PermissionDenied | SubagentStart | SubagentStop | PreCompact | PostCompact
        | Notification | MessageDisplay | InstructionsLoaded | FileChanged => {
            Version::new(0, 35, 1)
        }
        _ => return None,
    };
    Some(version)
}

pub(super) fn recognises(fields: &Fields) -> bool {
    let own_fields = ["submitted_prompt", "tool_call_id", "crons"];
    let log = fields.get("transcript_path").and_then(Value::as_str);
    let has_own_log = log.is_some_and(|path| path.replace('\\', "/").contains("/chats/"));
    fields.contains_key("timestamp")
        && fields.contains_key("permission_mode")
        && (has_own_log || own_fields.iter().any(|key| fields.contains_key(*key)))
}

/// Its background tasks have no `type`, since it lists only subagents.
fn translate(input: &mut Translation) {
    let Some(Value::Array(tasks)) = input.get("background_tasks") else {
        return;
    };
    let mut tasks = tasks.clone();
    for task in tasks.iter_mut().filter_map(Value::as_object_mut) {
        task.entry("type").or_insert_with(|| "subagent".into());
    }
    input.set("background_tasks", tasks);
}

fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match name {
        "monitor" => Tool::Shell {
            command: text_field(input, "command")?,
        },
        "edit" => Tool::Edit {
            path: path_field(input, "file_path")?,
            old: text_field(input, "old_string"),
            new: text_field(input, "new_string"),
        },
        "notebook_edit" => Tool::Edit {
            path: path_field(input, "notebook_path")?,
            old: None,
            new: text_field(input, "new_source"),
        },
        "exit_plan_mode" => Tool::Plan {
            plan: Some(text_field(input, "plan")?),
            path: None,
        },
        _ => return None,
    };
    Some(tool)
}

fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    let mut json = CommonJson::new(Host::Qwen, event);

    if let Some(reason) = &answer.block {
        if event == EventKind::PostToolUse {
            return Err(Host::Qwen.unsupported(event, "a block"));
        }
        json.block(reason)?;
    }
    if answer.halt.is_some() {
        // A block wins over it.
        return Err(Host::Qwen.unsupported(event, "`halt`"));
    }
    if let Some(permission) = &answer.permission {
        if event == EventKind::PreToolUse && matches!(permission, Permission::Allow) {
            // It would still ask the user.
            return Err(Host::Qwen.unsupported(event, "`allow`"));
        }
        json.permission(permission)?;
    }
    if let Some(input) = &answer.updated_input {
        json.updated_input(input)?;
    }
    if let Some(text) = &answer.context {
        Host::Qwen.check_length(text)?;
        json.context(text)?;
    }
    if let Some(message) = &answer.user_message {
        json.user_message(message)?;
    }
    Ok(json.finish())
}
