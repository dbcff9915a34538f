//! GitHub Copilot CLI as a host.

mod transcript;

use std::path::{Path, PathBuf};

use codex_peek_hook_protocol::{
    HookInput, Host,
    event::{PreToolUse, Stop, UserPromptSubmit},
};

use super::{
    notes::Notes,
    support::{HostSupport, check_disable_all_hooks},
};
use crate::sys::{Diagnosis, Environment, files};

/// How the prompt begins with which autopilot keeps the model going.
const AUTOPILOT_PROMPT: &str = "You have not yet marked the task as complete";

pub(super) struct Copilot;

impl HostSupport for Copilot {
    fn host(&self) -> Host {
        Host::Copilot
    }

    /// A tool of AWS has the same name.
    fn is_own_version(&self, printed: &str) -> bool {
        !printed.starts_with("copilot version:")
    }

    fn check_project_settings(&self, _: &Environment, folder: &Path) -> Option<Diagnosis> {
        let paths = [
            ".github/copilot/settings.local.json",
            ".github/copilot/settings.json",
        ];
        check_disable_all_hooks(Host::Copilot, &paths.map(|path| folder.join(path)))
    }

    fn diagnose(&self, environment: &Environment, _: &Path) -> Option<Diagnosis> {
        let paths = ["settings.json", "config.json"].map(|name| home(environment).join(name));
        check_disable_all_hooks(Host::Copilot, &paths)
    }

    /// VS Code reads its `hooks` folder.
    fn shares_its_settings(&self) -> bool {
        true
    }

    /// It runs those of a repository, though not the user's.
    fn runs_claudes_hooks(&self) -> bool {
        true
    }

    fn is_continuation(&self, prompt: &UserPromptSubmit, _: bool) -> bool {
        prompt.prompt.starts_with(AUTOPILOT_PROMPT)
    }

    /// A subagent's events name its parent, which may be another subagent.
    fn separate_subagent_tool(&self) -> Option<&'static str> {
        Some("Agent")
    }

    fn question_tool(&self) -> Option<&'static str> {
        Some("AskUserQuestion")
    }

    fn starts_unlisted_task(&self, call: &PreToolUse) -> bool {
        let mode = call.tool_input["mode"].as_str().unwrap_or_default();
        matches!(
            (call.tool_name.as_str(), mode),
            ("Bash", "async") | ("Agent", "background")
        )
    }

    fn read_plan(
        &self,
        environment: &Environment,
        session: &str,
        _: Option<&Path>,
    ) -> Option<String> {
        let folder = home(environment).join("session-state").join(session);
        // Without this file, the summary in the call is the whole plan.
        files::read_text(&folder.join("plan.md")).ok()
    }

    fn last_message(&self, input: &HookInput, stop: &Stop, _: &Notes) -> String {
        let Some(path) = &input.transcript_path else {
            return String::new();
        };
        let time = stop
            .extra
            .get("timestamp")
            .and_then(|time| time.as_str()?.parse().ok());
        transcript::last_message(path.as_std_path(), time.unwrap_or_default())
    }

    fn shows_holds(&self) -> bool {
        true
    }

    /// Under `-p`, autopilot exits once the model has called this.
    fn may_end_run(&self, call: &PreToolUse) -> bool {
        call.tool_name == "task_complete"
    }

    /// All hooks share its limit, so one block is left for another tool's.
    fn max_holds(&self) -> u32 {
        Host::Copilot
            .max_blocks()
            .map_or(u32::MAX, |limit| limit - 1)
    }
}

fn home(environment: &Environment) -> PathBuf {
    let chosen = environment.folder("COPILOT_HOME");
    chosen.unwrap_or_else(|| environment.home().join(".copilot"))
}
