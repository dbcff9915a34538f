//! GitHub Copilot CLI's events, tools and output, for hooks that are listed under the events' PascalCase names.

use serde_json::{Value, json};

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version,
    output::{Answer, CommonJson, Permission, check_not_blank},
    tool::{path_field, text_field},
    translation::Translation,
    wire::Fields,
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "copilot",
    product_name: "Copilot CLI",
    first_version_with,
    renamed_events: &[],
    recognises: has_vs_code_form,
    translate,
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    // The context of all hooks after a tool call is cut to this. No limit was found for a prompt or a block.
    text_limit: 10_000,
    text_length: str::len,
    shows_messages_at: |_| true,
    max_blocks: Some(8),
    write_output,
    write_notice,
};

/// The tools that Claude Code has too come under its names.
const READ_ONLY_TOOLS: &[&str] = &[
    "fetch_copilot_cli_documentation",
    "list_agents",
    "list_bash",
    "read_agent",
    "read_bash",
    "session_store_sql",
    "skill",
    "sql",
    "task_complete",
];

/// SubagentStart, PermissionRequest and Notification exist too, but their input is in another form.
fn first_version_with(event: EventKind) -> Option<Version> {
    use EventKind::*;

    match event {
        // The form came in 1.0.21, but tools have had the names that are used here only since this version.
        SessionStart | SessionEnd | UserPromptSubmit | PreToolUse | PostToolUse
        | PostToolUseFailure | Stop | SubagentStop | PreCompact | ErrorOccurred => {
            Some(Version::new(1, 0, 62))
        }
        _ => None,
    }
}

/// Whether `fields` have the form that Copilot CLI shares with VS Code.
pub(super) fn has_vs_code_form(fields: &Fields) -> bool {
    let is_of_another_host = fields.contains_key("permission_mode")
        || super::gemini::recognises(fields)
        || super::qwen::recognises(fields);
    fields.contains_key("timestamp") && !is_of_another_host
}

fn translate(input: &mut Translation) {
    // A subagent's events carry its own id as the session.
    if input.get("agent_id").is_some() && input.get("agent_id") == input.get("session_id") {
        input.copy("parent_agent_id", "session_id");
    }
    input.copy("tool_result", "tool_response");
    if input.text("prompt").starts_with("[[PLAN]]") {
        input.set("permission_mode", "plan");
    }
}

fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match (name, input) {
        // With some models the only edit tool is `apply_patch`, whose input is the bare patch.
        ("Edit", Value::String(patch)) => Tool::ApplyPatch { patch },
        ("Edit", _) => Tool::Edit {
            path: path_field(input, "path")?,
            old: text_field(input, "old_str"),
            new: text_field(input, "new_str"),
        },
        ("Write", _) => Tool::Write {
            path: path_field(input, "path")?,
            content: text_field(input, "file_text")?,
        },
        ("exit_plan_mode", _) => Tool::Plan {
            plan: Some(text_field(input, "summary")?),
            path: None,
        },
        _ => return None,
    };
    Some(tool)
}

/// Copilot CLI reads the top level. VS Code runs the same hook files and reads `hookSpecificOutput`, so both are
/// written.
fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    use EventKind::*;

    let mut json = CommonJson::new(Host::Copilot, event);
    if let Some(reason) = &answer.block {
        Host::Copilot.require(event, &[Stop, SubagentStop], "a block")?;
        json.block(reason)?;
    }
    if answer.halt.is_some() {
        return Err(Host::Copilot.unsupported(event, "`halt`"));
    }
    if let Some(permission) = &answer.permission {
        json.permission(permission)?;
        json.set("permissionDecision", permission.name());
        if let Permission::Ask(reason) | Permission::Deny(reason) = permission {
            json.set("permissionDecisionReason", reason.as_str());
        }
    }
    if let Some(input) = &answer.updated_input {
        json.updated_input(input)?;
        json.set("modifiedArgs", input.clone());
    }
    if let Some(text) = &answer.context {
        let events = [SessionStart, UserPromptSubmit, PreToolUse, PostToolUse];
        Host::Copilot.require(event, &events, "context")?;
        Host::Copilot.check_length(text)?;
        json.context(text)?;
        json.set("additionalContext", text.as_str());
    }

    let decision = json.finish();
    let Some(message) = &answer.user_message else {
        return Ok(decision);
    };
    check_not_blank("the message to the user", message)?;
    if decision.is_empty() {
        return Ok(write_notice(message));
    }
    Ok(format!("{}\n{decision}", write_notice(message)))
}

/// A message is a line of its own, which Copilot CLI takes out of the output. `systemMessage` is for VS Code.
fn write_notice(message: &str) -> String {
    json!({ "type": "progress", "message": message, "systemMessage": message }).to_string()
}
