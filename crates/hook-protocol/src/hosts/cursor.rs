//! Cursor's events, tools and output. It sends the same input to the hooks in Claude Code's settings.

use serde_json::Value;

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version, notice,
    output::{Answer, CommonJson, check_not_blank},
    tool::{path_field, text_field},
    translation::Translation,
    wire::Fields,
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "cursor",
    product_name: "Cursor",
    first_version_with,
    renamed_events: RENAMED_EVENTS,
    recognises,
    translate,
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    // Longer context is dropped whole.
    text_limit: 10_000,
    text_length: |text| text.encode_utf16().count(),
    shows_messages_at: |_| false,
    // Each hook has its own `loop_limit`.
    max_blocks: None,
    write_output,
    // It only reaches Cursor's log of hooks.
    write_notice: notice,
};

const RENAMED_EVENTS: &[(EventKind, &str)] = &[
    (EventKind::SessionStart, "sessionStart"),
    (EventKind::SessionEnd, "sessionEnd"),
    (EventKind::UserPromptSubmit, "beforeSubmitPrompt"),
    (EventKind::PreToolUse, "preToolUse"),
    (EventKind::PostToolUse, "postToolUse"),
    (EventKind::PostToolUseFailure, "postToolUseFailure"),
    (EventKind::AgentResponse, "afterAgentResponse"),
    (EventKind::Stop, "stop"),
    (EventKind::SubagentStart, "subagentStart"),
    (EventKind::SubagentStop, "subagentStop"),
    (EventKind::PreCompact, "preCompact"),
];

/// `Read` and `Grep` are named as in Claude Code.
const READ_ONLY_TOOLS: &[&str] = &[
    "Fetch",
    "FetchMcpResource",
    "List",
    "ListMcpResources",
    "ReadLints",
];

fn first_version_with(event: EventKind) -> Option<Version> {
    let has_event = RENAMED_EVENTS.iter().any(|(kind, _)| *kind == event);
    has_event.then_some(Version::new(3, 7, 21))
}

fn recognises(fields: &Fields) -> bool {
    fields.contains_key("cursor_version") || fields.contains_key("workspace_roots")
}

fn translate(input: &mut Translation) {
    if input.text("session_id").is_empty() {
        input.copy("conversation_id", "session_id");
    }
    input.copy("generation_id", "turn_id");
    input.copy("tool_output", "tool_response");
    input.copy("error_message", "error");

    // Only some tool calls have a folder, and a window may have none open.
    if input.text("cwd").is_empty() {
        let first_root = input
            .get("workspace_roots")
            .and_then(|roots| roots[0].as_str());
        let folder = without_slash_before_drive(first_root.unwrap_or_default());
        input.set("cwd", folder.to_owned());
    }

    // One event ends every turn, and only a completed one can be held.
    if input.event() == Some(EventKind::Stop) {
        match input.text("status") {
            "aborted" => input.set_event(EventKind::Interrupt),
            "error" => input.set_event(EventKind::StopFailure),
            _ => {}
        }
    }
}

/// On Windows a root is spelled like `/d:/repo`.
pub(crate) fn without_slash_before_drive(root: &str) -> &str {
    match root.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => &root[1..],
        _ => root,
    }
}

/// `Write`, which it uses for every edit, has the same input as in Claude Code.
fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match name {
        "Shell" => Tool::Shell {
            command: text_field(input, "command")?,
        },
        "Delete" => Tool::Edit {
            path: path_field(input, "file_path")?,
            old: None,
            new: None,
        },
        _ => return None,
    };
    Some(tool)
}

fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    use EventKind::*;

    let mut json = CommonJson::new(Host::Cursor, event);
    if let Some(reason) = &answer.block {
        check_not_blank("the reason for a block", reason)?;
        Host::Cursor.require(event, &[Stop, SubagentStop, UserPromptSubmit], "a block")?;
        if event == UserPromptSubmit {
            json.set("continue", false);
            json.set("user_message", reason.as_str());
        } else {
            json.set("followup_message", reason.as_str());
        }
    }
    if answer.halt.is_some() {
        return Err(Host::Cursor.unsupported(event, "`halt`"));
    }
    if let Some(reason) = answer.denial(Host::Cursor, event)? {
        json.set("permission", "deny");
        // For its own tools, it is `user_message` that the model gets.
        json.set("user_message", reason);
        json.set("agent_message", reason);
    }
    if let Some(input) = &answer.updated_input {
        json.set("updated_input", input.clone());
    }
    if let Some(text) = &answer.context {
        let events = [
            SessionStart,
            UserPromptSubmit,
            PreToolUse,
            PostToolUse,
            PostToolUseFailure,
        ];
        Host::Cursor.require(event, &events, "context")?;
        check_not_blank("the context", text)?;
        Host::Cursor.check_length(text)?;
        json.set("additional_context", text.as_str());
    }
    Ok(json.finish())
}
