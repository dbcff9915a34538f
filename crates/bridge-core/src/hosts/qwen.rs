//! Qwen Code as a host.

use std::path::Path;

use codex_peek_hook_protocol::{
    Host, Tool,
    event::{PreToolUse, UserPromptSubmit},
};

use super::support::{HostSupport, check_disable_all_hooks};
use crate::sys::{Diagnosis, Environment};

pub(super) struct Qwen;

impl HostSupport for Qwen {
    fn host(&self) -> Host {
        Host::Qwen
    }

    fn enable_hooks(&self) -> &'static str {
        "Remove `disableAllHooks`, our name from `hooks.disabled`, or `enabled: false`, in its settings."
    }

    fn check_project_settings(&self, _: &Environment, folder: &Path) -> Option<Diagnosis> {
        check_disable_all_hooks(Host::Qwen, &[folder.join(".qwen/settings.json")])
    }

    /// Version 0.24 sends a prompt after each tool call. What a person types has `submitted_prompt`, except in Vim mode
    /// or from the history, and then it still starts another turn. A prompt with a `source` is from another session.
    fn is_continuation(&self, prompt: &UserPromptSubmit, is_of_open_turn: bool) -> bool {
        let is_typed = prompt.submitted_prompt.is_some();
        !is_typed
            && (is_of_open_turn || prompt.prompt.is_empty() || prompt.extra.contains_key("source"))
    }

    fn question_tool(&self) -> Option<&'static str> {
        Some("ask_user_question")
    }

    fn command_folder_key(&self) -> Option<&'static str> {
        Some("directory")
    }

    /// It lists only subagents.
    fn starts_unlisted_task(&self, call: &PreToolUse) -> bool {
        let is_command = matches!(call.tool(), Tool::Shell { .. });
        is_command && (call.tool_name == "monitor" || call.tool_input["is_background"] == true)
    }

    fn wakes_without_prompt(&self) -> bool {
        true
    }
}
