//! Codex's events, tools and output.

use camino::Utf8Path;
use serde_json::Value;

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version, notice,
    output::{Answer, CommonJson, Permission},
    tool::text_field,
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "codex",
    product_name: "Codex",
    first_version_with,
    renamed_events: &[],
    // Its input is the shared form, which has no mark of its own.
    recognises: |_| false,
    translate: |_| (),
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    // Codex cuts the middle out of longer text.
    text_limit: 10_000,
    text_length: str::len,
    shows_messages_at: |_| true,
    max_blocks: None,
    write_output,
    write_notice: notice,
};

const READ_ONLY_TOOLS: &[&str] = &[
    "close_agent",
    "list_agent_models",
    "list_mcp_resources",
    "read_mcp_resource",
    "request_user_input",
    "spawn_agent",
    "tool_search",
    "update_plan",
    "view_image",
    "wait_agent",
    "web_search",
];

/// The lines of an `apply_patch` patch that name a file start with one of these.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

fn first_version_with(event: EventKind) -> Option<Version> {
    use EventKind::*;

    let version = match event {
        SessionStart | UserPromptSubmit | PreToolUse | PermissionRequest | PostToolUse | Stop
        | SubagentStart | SubagentStop | PreCompact | PostCompact => Version::new(0, 144, 1),
        SessionEnd | Interrupt | PreModelRequest | PostModelRequest => Version::new(0, 177, 4),
        _ => return None,
    };
    Some(version)
}

fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match name {
        "Bash" => Tool::Shell {
            command: text_field(input, "command")?,
        },
        "apply_patch" => Tool::ApplyPatch {
            patch: text_field(input, "command")?,
        },
        _ => return None,
    };
    Some(tool)
}

/// The files that an `apply_patch` patch adds, updates, deletes or moves a file to.
pub(crate) fn paths_in_patch(patch: &str) -> Vec<&Utf8Path> {
    let mut paths = Vec::new();
    for line in patch.lines() {
        if let Some(path) = PATCH_HEADERS
            .iter()
            .find_map(|header| line.strip_prefix(header))
        {
            paths.push(Utf8Path::new(path.trim()));
        }
    }
    paths
}

fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    let mut json = CommonJson::new(Host::Codex, event);

    if let Some(reason) = &answer.block {
        Host::Codex.check_length(reason)?;
        json.block(reason)?;
    }
    if let Some(reason) = &answer.halt {
        json.halt(reason)?;
    }
    if let Some(permission) = &answer.permission {
        json.permission(permission)?;
        check_permission(event, permission, answer)?;
    }
    if let Some(input) = &answer.updated_input {
        if answer.permission.is_none() {
            // Codex takes new input only together with `allow`.
            json.permission(&Permission::Allow)?;
        }
        json.updated_input(input)?;
    }
    if let Some(text) = &answer.context {
        if event == EventKind::Stop {
            return Err(Host::Codex.unsupported(event, "context"));
        }
        Host::Codex.check_length(text)?;
        json.context(text)?;
    }
    if let Some(message) = &answer.user_message {
        json.user_message(message)?;
    }
    Ok(json.finish())
}

/// Refuses the decisions that Codex would ignore before a tool call.
fn check_permission(
    event: EventKind,
    permission: &Permission,
    answer: &Answer,
) -> Result<(), OutputError> {
    if event == EventKind::PermissionRequest {
        return Ok(());
    }
    match permission {
        Permission::Ask(_) => Err(Host::Codex.unsupported(event, "`ask`")),
        Permission::Allow if answer.updated_input.is_none() => {
            Err(Host::Codex.unsupported(event, "`allow` without new input"))
        }
        Permission::Allow | Permission::Deny(_) => Ok(()),
    }
}
