//! The trait behind which the gate's hosts differ.

use std::path::{Path, PathBuf};

use codex_peek_hook_protocol::{
    HookInput, Host,
    event::{PreToolUse, Stop, UserPromptSubmit},
};
use serde_json::Value;

use super::notes::Notes;
use crate::sys::{Diagnosis, Environment, files};

/// The limit where a host has none. It is above what any contract allows for one prompt,
/// and below the `loop_limit` that the installer gives Cursor.
const MOST_HOLDS: u32 = 40;

/// What is particular to one host. Each default is that of a host whose hooks tell and take all that the gate needs.
pub(super) trait HostSupport {
    fn host(&self) -> Host;

    // Setting up

    /// The name of its program.
    fn program(&self) -> &'static str {
        self.host().name()
    }

    /// Whether a program of that name, which has printed this for `--version`, is the host.
    fn is_own_version(&self, _printed: &str) -> bool {
        true
    }

    /// Whether it runs a hook only once the user has trusted it.
    fn needs_trust(&self) -> bool {
        false
    }

    /// What to do when its own settings have turned hooks off.
    fn enable_hooks(&self) -> &'static str {
        "Remove `disableAllHooks` from its settings."
    }

    /// Whether the project's settings in `folder` turn its hooks off.
    fn check_project_settings(&self, _: &Environment, _folder: &Path) -> Option<Diagnosis> {
        None
    }

    /// What else keeps the gate from working in full when the host starts in `cwd`.
    fn diagnose(&self, _: &Environment, _cwd: &Path) -> Option<Diagnosis> {
        None
    }

    // Reading its events

    /// Whether other agents run the hooks in its settings too.
    fn shares_its_settings(&self) -> bool {
        false
    }

    /// Whether it runs the hooks in Claude Code's settings beside its own, so that an event can reach us twice.
    fn runs_claudes_hooks(&self) -> bool {
        false
    }

    /// Whether its events leave out so much that we keep [`Notes`] on its sessions.
    fn needs_notes(&self) -> bool {
        true
    }

    /// Whether the host has made up `prompt` to keep its model going. `is_of_open_turn` says whether it has the id of
    /// the turn that is running.
    fn is_continuation(&self, _prompt: &UserPromptSubmit, _is_of_open_turn: bool) -> bool {
        false
    }

    /// Whether a model in its hook input is the user's choice, under the name that its transcript would use.
    fn is_chosen_model(&self, _model: &str) -> bool {
        false
    }

    /// Whether a subagent's events may name a session of its own, and not the one that it works for.
    fn has_subagent_sessions(&self) -> bool {
        self.separate_subagent_tool().is_some()
    }

    /// The tool that starts such a subagent.
    fn separate_subagent_tool(&self) -> Option<&'static str> {
        None
    }

    /// The tool with which the model asks the user, if we cannot read the answers from a transcript.
    fn question_tool(&self) -> Option<&'static str> {
        None
    }

    /// The folders that are open in the host's window, if it can have several.
    fn open_folders(&self, _: &HookInput) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The key in a shell call's input that names the folder to run in.
    fn command_folder_key(&self) -> Option<&'static str> {
        None
    }

    /// Whether `call` starts background work that the host will not list at a stop, but will wake its model for.
    fn starts_unlisted_task(&self, _call: &PreToolUse) -> bool {
        false
    }

    /// Whether a background task wakes its model without any prompt event. It may do so often, and nothing tells
    /// that it has ended.
    fn wakes_without_prompt(&self) -> bool {
        false
    }

    /// The file of the plan that is being presented, if the call has less than that. `path` is from the call.
    fn read_plan(&self, _: &Environment, _session: &str, _path: Option<&Path>) -> Option<String> {
        None
    }

    /// What the model has said since it last tried to stop.
    fn last_message(&self, _: &HookInput, stop: &Stop, _: &Notes) -> String {
        stop.last_assistant_message.clone().unwrap_or_default()
    }

    // Answering

    /// Whether it runs with no screen, and so shows only a warning at the end of the session.
    fn is_headless(&self, _: &Environment) -> bool {
        false
    }

    /// Whether the user sees the reason for a hold, as a prompt of their own.
    fn shows_holds(&self) -> bool {
        false
    }

    /// Whether a stop that follows `call` may end the run although we hold it.
    fn may_end_run(&self, _call: &PreToolUse) -> bool {
        false
    }

    /// How often in a row we may hold a turn.
    fn max_holds(&self) -> u32 {
        self.host().max_blocks().unwrap_or(MOST_HOLDS)
    }
}

/// A host's settings file. It is null if the file is missing or cannot be parsed.
pub(super) fn read_settings(path: &Path) -> Value {
    let text = files::read_text(path).unwrap_or_default();
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap_or_default()
}

/// The problem that `disableAllHooks` is set in the first of `paths` that has the key.
pub(super) fn check_disable_all_hooks(host: Host, paths: &[impl AsRef<Path>]) -> Option<Diagnosis> {
    for path in paths {
        let path = path.as_ref();
        match read_settings(path)["disableAllHooks"].as_bool() {
            Some(true) => {
                return Some(Diagnosis::problem(
                    format!("{host} hooks"),
                    format!("disabled by {}", path.display()),
                    "Remove `disableAllHooks` there.",
                ));
            }
            Some(false) => return None,
            None => {}
        }
    }
    None
}

/// The problem that one of an administrator's files at `paths` keeps the user's hooks from running. `switch_in` names the
/// setting that does so in a file.
pub(super) fn check_policy(
    host: Host,
    paths: &[PathBuf],
    switch_in: impl Fn(&Path) -> Option<&'static str>,
) -> Option<Diagnosis> {
    let (path, switch) = paths
        .iter()
        .find_map(|path| Some((path, switch_in(path)?)))?;

    let command = format!("hook {}", host.name());
    let runs_us = |path: &PathBuf| {
        files::read_text(path)
            .is_ok_and(|text| text.contains("codex-peek") && text.contains(&command))
    };
    let allows_managed_hooks = switch.to_lowercase().contains("only");
    if allows_managed_hooks && paths.iter().any(runs_us) {
        return None;
    }
    Some(Diagnosis::problem(
        format!("{host} hooks"),
        format!("turned off by `{switch}` in {}", path.display()),
        "Ask your administrator to allow them, or to add them to that policy.",
    ))
}
