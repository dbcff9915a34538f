//! The copies of Codex and Claude Code inside editors' extensions, which for many people are the only ones.

use std::{
    env::consts::{ARCH, EXE_SUFFIX, OS},
    path::{Path, PathBuf},
};

use codex_peek_hook_protocol::Version;

use crate::sys::files;

/// The folders in the home that have the `extensions` of VS Code and its forks.
const EDITORS: [&str; 9] = [
    ".vscode",
    ".vscode-insiders",
    ".vscode-server",
    ".vscode-oss",
    ".cursor",
    ".cursor-server",
    ".windsurf",
    ".windsurf-server",
    ".antigravity",
];

/// Whether `program` is inside an extension.
pub(super) fn holds(home: &Path, program: &Path) -> bool {
    EDITORS
        .iter()
        .any(|editor| program.starts_with(home.join(editor).join("extensions")))
}

/// The program of `agent` in the newest extension that has one.
pub(super) fn find(home: &Path, agent: &str) -> Option<PathBuf> {
    let (prefix, inner) = match agent {
        "codex" => (
            "openai.chatgpt-",
            format!("bin/{OS}-{ARCH}/codex{EXE_SUFFIX}"),
        ),
        "claude" => (
            "anthropic.claude-code-",
            format!("resources/native-binary/claude{EXE_SUFFIX}"),
        ),
        _ => return None,
    };

    let mut found = Vec::new();
    for editor in EDITORS {
        for extension in files::list(&home.join(editor).join("extensions")).unwrap_or_default() {
            let name = extension.file_name().unwrap_or_default().to_string_lossy();
            let program = extension.join(&inner);
            if let Some(version) = name.strip_prefix(prefix)
                && program.is_file()
            {
                found.push((Version::find_in(version), program));
            }
        }
    }
    found.into_iter().max().map(|(_, program)| program)
}
