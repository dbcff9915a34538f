//! Gemini CLI's events, tools and output.

use serde_json::Value;

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version, notice,
    output::{Answer, CommonJson},
    tool::{path_field, text_field},
    translation::Translation,
    wire::Fields,
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "gemini",
    product_name: "Gemini CLI",
    first_version_with,
    renamed_events: RENAMED_EVENTS,
    recognises,
    translate,
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    text_limit: usize::MAX,
    text_length: str::len,
    shows_messages_at: |_| true,
    max_blocks: None,
    write_output,
    write_notice: notice,
};

const RENAMED_EVENTS: &[(EventKind, &str)] = &[
    (EventKind::UserPromptSubmit, "BeforeAgent"),
    (EventKind::Stop, "AfterAgent"),
    (EventKind::PreToolUse, "BeforeTool"),
    (EventKind::PostToolUse, "AfterTool"),
    (EventKind::PreCompact, "PreCompress"),
];

const READ_ONLY_TOOLS: &[&str] = &[
    "activate_skill",
    "ask_user",
    "enter_plan_mode",
    "get_internal_docs",
    "glob",
    "google_web_search",
    "grep_search",
    "invoke_agent",
    "list_background_processes",
    "list_directory",
    "read_background_output",
    "read_file",
    "read_many_files",
    "update_topic",
    "web_fetch",
    "write_todos",
];

fn first_version_with(event: EventKind) -> Option<Version> {
    use EventKind::*;

    match event {
        SessionStart | SessionEnd | UserPromptSubmit | PreToolUse | PostToolUse | Stop
        | PreCompact | Notification => Some(Version::new(0, 40, 1)),
        _ => None,
    }
}

pub(super) fn recognises(fields: &Fields) -> bool {
    let text = |key: &str| fields.get(key).and_then(Value::as_str).unwrap_or_default();
    let event = text("hook_event_name");
    let has_own_log = text("transcript_path")
        .replace('\\', "/")
        .contains("/chats/session-");
    has_own_log || RENAMED_EVENTS.iter().any(|(_, name)| *name == event)
}

fn translate(input: &mut Translation) {
    match input.event() {
        Some(EventKind::Stop) => input.copy("prompt_response", "last_assistant_message"),
        // With `-p`, the context of SessionStart hooks comes in front of what the user typed.
        Some(EventKind::UserPromptSubmit) => {
            let prompt = input.text("prompt");
            if prompt.starts_with("<hook_context>")
                && let Some((_, typed)) = prompt.split_once("</hook_context>\n\n")
            {
                input.set("prompt", typed.to_owned());
            }
        }
        _ => {}
    }
}

/// Qwen Code began as a fork, and still has the tools for the shell and for a whole file.
fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match name {
        "run_shell_command" => Tool::Shell {
            command: text_field(input, "command")?,
        },
        "replace" => Tool::Edit {
            path: path_field(input, "file_path")?,
            old: text_field(input, "old_string"),
            new: text_field(input, "new_string"),
        },
        "write_file" => Tool::Write {
            path: path_field(input, "file_path")?,
            content: text_field(input, "content")?,
        },
        "exit_plan_mode" => Tool::Plan {
            plan: None,
            path: Some(path_field(input, "plan_filename")?),
        },
        _ => return None,
    };
    Some(tool)
}

fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    use EventKind::*;

    let mut json = CommonJson::new(Host::Gemini, event);
    if let Some(reason) = &answer.block {
        json.block(reason)?;
    }
    if let Some(reason) = &answer.halt {
        json.halt(reason)?;
    }
    if let Some(reason) = answer.denial(Host::Gemini, event)? {
        json.set("decision", "deny");
        json.set("reason", reason);
    }
    if let Some(input) = &answer.updated_input {
        json.set_hook_specific("tool_input", input.clone());
    }
    if let Some(text) = &answer.context {
        let events = [SessionStart, UserPromptSubmit, PostToolUse];
        Host::Gemini.require(event, &events, "context")?;
        json.context(text)?;
    }
    if let Some(message) = &answer.user_message {
        json.user_message(message)?;
    }
    Ok(json.finish())
}
