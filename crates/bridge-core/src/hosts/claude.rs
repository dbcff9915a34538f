//! Claude Code as a host.

use std::{ffi::OsStr, path::Path};

use codex_peek_hook_protocol::Host;
use serde_json::Value;

use super::HostSupport;
use crate::sys::{Diagnosis, Environment, files};

pub(super) const SUPPORT: HostSupport = HostSupport {
    host: Host::Claude,
    needs_trust: false,
    enable_hooks: "Remove `disableAllHooks` from its settings.",
    is_headless,
    is_chosen_model,
    check_project_settings,
};

/// Whether `claude -p` or an SDK has started us.
fn is_headless(environment: &Environment) -> bool {
    let entry_point = environment
        .get("CLAUDE_CODE_ENTRYPOINT")
        .and_then(OsStr::to_str);
    entry_point.is_some_and(|name| name.starts_with("sdk"))
}

/// Another provider's name for a model says nothing about the name in the transcript.
fn is_chosen_model(model: &str) -> bool {
    model.starts_with("claude-") && !model.contains('@')
}

fn check_project_settings(_: &Environment, folder: &Path) -> Option<Diagnosis> {
    // The local file wins, if it has the key. Claude Code ignores a file that it cannot read.
    for name in ["settings.local.json", "settings.json"] {
        let path = folder.join(".claude").join(name);
        let text = files::read_text(&path).unwrap_or_default();
        let settings: Value = serde_json::from_str(&text).unwrap_or_default();
        match settings["disableAllHooks"].as_bool() {
            Some(true) => {
                let message = format!("disabled by {}", path.display());
                return Some(Diagnosis::problem(
                    "Claude Code hooks",
                    message,
                    "Remove `disableAllHooks` there.",
                ));
            }
            Some(false) => return None,
            None => {}
        }
    }
    None
}
