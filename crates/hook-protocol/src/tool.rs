use camino::Utf8Path;
use serde_json::Value;

/// Tools of either host that cannot change a file themselves. A subagent's own calls fire their own hooks.
const READ_ONLY: &[&str] = &[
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
    /// `Bash`, on both hosts.
    Shell {
        /// The command line.
        command: &'a str,
    },
    /// Claude Code's `Edit`, `MultiEdit` and `NotebookEdit`.
    Edit {
        /// The file.
        path: &'a Utf8Path,
        /// The text to replace, if the call replaces one piece.
        old: Option<&'a str>,
        /// What replaces it.
        new: Option<&'a str>,
    },
    /// Claude Code's `Write`.
    Write {
        /// The file.
        path: &'a Utf8Path,
        /// Its whole new content.
        content: &'a str,
    },
    /// Codex's `apply_patch`.
    ApplyPatch {
        /// The patch, in Codex's own format.
        patch: &'a str,
    },
    /// Claude Code's `ExitPlanMode`.
    Plan {
        /// The plan, unless the model wrote no plan file.
        plan: Option<&'a str>,
        /// That file.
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
        let text = |key| input.get(key).and_then(Value::as_str);
        let path = |key| text(key).map(Utf8Path::new);
        let known = match name {
            "Bash" => text("command").map(|command| Self::Shell { command }),
            "Edit" | "MultiEdit" | "NotebookEdit" => path("file_path")
                .or(path("notebook_path"))
                .map(|path| Self::Edit {
                    path,
                    old: text("old_string"),
                    new: text("new_string").or(text("new_source")),
                }),
            "Write" => path("file_path")
                .zip(text("content"))
                .map(|(path, content)| Self::Write { path, content }),
            "apply_patch" => text("command").map(|patch| Self::ApplyPatch { patch }),
            "ExitPlanMode" => Some(Self::Plan {
                plan: text("plan"),
                path: path("planFilePath"),
            }),
            _ => None,
        };
        known.unwrap_or(Self::Other { name, input })
    }

    /// Whether the call might change a file. A shell command or an unknown tool might.
    pub fn can_write(&self) -> bool {
        match self {
            Self::Plan { .. } => false,
            Self::Other { name, .. } => !READ_ONLY.contains(name),
            _ => true,
        }
    }

    /// The files that an edit tool names, as it spells them: absolute, or relative to the hook's `cwd`.
    pub fn written_paths(&self) -> Vec<&'a Utf8Path> {
        const HEADERS: [&str; 4] = [
            "*** Add File: ",
            "*** Update File: ",
            "*** Delete File: ",
            "*** Move to: ",
        ];
        match *self {
            Self::Edit { path, .. } | Self::Write { path, .. } => vec![path],
            Self::ApplyPatch { patch } => patch
                .lines()
                .filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header)))
                .map(|path| Utf8Path::new(path.trim()))
                .collect(),
            _ => Vec::new(),
        }
    }
}
