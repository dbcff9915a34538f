//! Claude Code's events, tools and output.

use serde_json::Value;

use super::{Host, Protocol};
use crate::{
    EventKind, OutputError, Tool, Version, notice,
    output::{Answer, CommonJson},
    tool::{path_field, text_field},
};

pub(super) const PROTOCOL: Protocol = Protocol {
    name: "claude",
    product_name: "Claude Code",
    first_version_with,
    renamed_events: &[],
    // Its input is the shared form, which has no mark of its own.
    recognises: |_| false,
    translate: |_| (),
    parse_tool,
    read_only_tools: READ_ONLY_TOOLS,
    // Claude Code keeps only a preview of longer context.
    text_limit: 10_000,
    text_length: |text| text.encode_utf16().count(),
    shows_messages_at: |_| true,
    max_blocks: None,
    write_output,
    write_notice: notice,
};

const READ_ONLY_TOOLS: &[&str] = &[
    "Agent",
    "AskUserQuestion",
    "EnterPlanMode",
    "Glob",
    "Grep",
    "LS",
    "LSP",
    "ListMcpResourcesTool",
    "NotebookRead",
    "Read",
    "ReadMcpResourceTool",
    "Skill",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
];

fn first_version_with(event: EventKind) -> Option<Version> {
    use EventKind::*;

    let version = match event {
        SessionStart | SessionEnd | UserPromptSubmit | PreToolUse | PostToolUse | Stop
        | SubagentStop | PreCompact | Notification => Version::new(2, 0, 0),
        PermissionRequest | PostToolUseFailure | SubagentStart => Version::new(2, 1, 0),
        Setup | StopFailure | PostCompact | ConfigChange | InstructionsLoaded | WorktreeCreate
        | WorktreeRemove | TaskCompleted | TeammateIdle | Elicitation | ElicitationResult => {
            Version::new(2, 1, 80)
        }
        PermissionDenied | CwdChanged | FileChanged | TaskCreated => Version::new(2, 1, 100),
        UserPromptExpansion | PostToolBatch | MessageDisplay => Version::new(2, 1, 200),
        PreModelSwitch | PostModelSwitch | DirectoryAdded => Version::new(2, 1, 300),
        PreSkillShellCommand | Interrupt => Version::new(2, 1, 358),
        _ => return None,
    };
    Some(version)
}

fn parse_tool<'a>(name: &str, input: &'a Value) -> Option<Tool<'a>> {
    let tool = match name {
        "Bash" => Tool::Shell {
            command: text_field(input, "command")?,
        },
        "Edit" | "MultiEdit" | "NotebookEdit" => Tool::Edit {
            path: path_field(input, "file_path").or_else(|| path_field(input, "notebook_path"))?,
            old: text_field(input, "old_string"),
            new: text_field(input, "new_string").or_else(|| text_field(input, "new_source")),
        },
        "Write" => Tool::Write {
            path: path_field(input, "file_path")?,
            content: text_field(input, "content")?,
        },
        "ExitPlanMode" => Tool::Plan {
            plan: text_field(input, "plan"),
            path: path_field(input, "planFilePath"),
        },
        _ => return None,
    };
    Some(tool)
}

fn write_output(event: EventKind, answer: &Answer) -> Result<String, OutputError> {
    let mut json = CommonJson::new(Host::Claude, event);

    if let Some(reason) = &answer.block {
        // Claude Code passes on a reason of any length, so there is no limit to check.
        json.block(reason)?;
    }
    if let Some(reason) = &answer.halt {
        json.halt(reason)?;
    }
    if let Some(permission) = &answer.permission {
        json.permission(permission)?;
    }
    if let Some(input) = &answer.updated_input {
        json.updated_input(input)?;
    }
    if let Some(text) = &answer.context {
        Host::Claude.check_length(text)?;
        json.context(text)?;
    }
    if let Some(message) = &answer.user_message {
        json.user_message(message)?;
    }
    Ok(json.finish())
}
