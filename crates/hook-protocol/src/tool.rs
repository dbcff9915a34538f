use camino::Utf8Path;
use serde_json::Value;

use crate::{Host, hosts};

/// A typed view of a tool call, borrowed from its input.
///
/// ```
/// use codex_peek_hook_protocol::Tool;
///
/// let input = serde_json::json!({"command": "*** Begin Patch\n*** Update File: a.rs\n*** Move to: b.rs\n*** End Patch"});
/// let tool = Tool::new("apply_patch", &input);
/// assert!(tool.can_write());
/// assert_eq!(tool.written_paths(), ["a.rs", "b.rs"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tool<'a> {
    /// A shell command, such as `Bash` or `run_shell_command`.
    Shell {
        /// The command line.
        command: &'a str,
    },
    /// A change to one file, such as Claude Code's `Edit`, `MultiEdit` and `NotebookEdit`, or Cursor's `Delete`.
    Edit {
        /// The file.
        path: &'a Utf8Path,
        /// The text to replace, if the call replaces one piece.
        old: Option<&'a str>,
        /// What replaces it.
        new: Option<&'a str>,
    },
    /// A whole file, such as `Write` or `write_file`.
    Write {
        /// The file.
        path: &'a Utf8Path,
        /// Its whole new content.
        content: &'a str,
    },
    /// `apply_patch`, on Codex and Copilot CLI.
    ApplyPatch {
        /// The patch, in Codex's own format.
        patch: &'a str,
    },
    /// `ExitPlanMode` or `exit_plan_mode`.
    Plan {
        /// The plan, if the input has it. Copilot CLI sends its summary.
        plan: Option<&'a str>,
        /// The plan's file. Gemini CLI sends only its name in the folder `GEMINI_PLANS_DIR`.
        path: Option<&'a Utf8Path>,
    },
    /// Any other tool, or a known one with input of another shape.
    Other {
        /// The tool's name.
        name: &'a str,
        /// Its input.
        input: &'a Value,
    },
}

impl<'a> Tool<'a> {
    /// The view of a call with this `tool_name` and `tool_input`.
    pub fn new(name: &'a str, input: &'a Value) -> Self {
        // Hook input does not say which host sent it, so every host gets a chance to recognise the tool.
        for host in Host::ALL {
            if let Some(tool) = (host.protocol().parse_tool)(name, input) {
                return tool;
            }
        }
        Self::Other { name, input }
    }

    /// Whether the call might change a file. A shell command or an unknown tool might.
    pub fn can_write(&self) -> bool {
        match self {
            Self::Shell { .. }
            | Self::Edit { .. }
            | Self::Write { .. }
            | Self::ApplyPatch { .. } => true,
            Self::Plan { .. } => false,
            Self::Other { name, .. } => !is_read_only(name),
        }
    }

    /// The files that an edit tool names, as it spells them: absolute, or relative to the hook's `cwd`.
    pub fn written_paths(&self) -> Vec<&'a Utf8Path> {
        match *self {
            Self::Edit { path, .. } | Self::Write { path, .. } => vec![path],
            Self::ApplyPatch { patch } => hosts::codex::paths_in_patch(patch),
            Self::Shell { .. } | Self::Plan { .. } | Self::Other { .. } => Vec::new(),
        }
    }
}

fn is_read_only(name: &str) -> bool {
    Host::ALL
        .iter()
        .any(|host| host.protocol().read_only_tools.contains(&name))
}

/// The string at `key` in a tool's input.
pub(crate) fn text_field<'a>(input: &'a Value, key: &str) -> Option<&'a str> {
    input.get(key)?.as_str()
}

/// The path at `key` in a tool's input.
pub(crate) fn path_field<'a>(input: &'a Value, key: &str) -> Option<&'a Utf8Path> {
    text_field(input, key).map(Utf8Path::new)
}
