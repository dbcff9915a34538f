//! Claude Code as a host.

use std::{ffi::OsStr, path::Path};

use codex_peek_hook_protocol::Host;

use super::support::{HostSupport, check_disable_all_hooks, check_policy, read_settings};
use crate::{
    agent::CLAUDE_POLICY_FOLDER,
    sys::{Diagnosis, Environment, files},
};

pub(super) struct Claude;

impl HostSupport for Claude {
    fn host(&self) -> Host {
        Host::Claude
    }

    fn check_project_settings(&self, _: &Environment, folder: &Path) -> Option<Diagnosis> {
        let paths = [".claude/settings.local.json", ".claude/settings.json"];
        check_disable_all_hooks(Host::Claude, &paths.map(|path| folder.join(path)))
    }

    fn diagnose(&self, _: &Environment, _: &Path) -> Option<Diagnosis> {
        let folder = Path::new(CLAUDE_POLICY_FOLDER);
        let mut paths = files::list(&folder.join("managed-settings.d")).unwrap_or_default();
        paths.push(folder.join("managed-settings.json"));
        check_policy(Host::Claude, &paths, |path| {
            let policy = read_settings(path);
            let locked = &policy["strictPluginOnlyCustomization"];
            if *locked == true
                || locked
                    .as_array()
                    .is_some_and(|kinds| kinds.contains(&"hooks".into()))
            {
                return Some("strictPluginOnlyCustomization");
            }
            ["disableAllHooks", "allowManagedHooksOnly"]
                .into_iter()
                .find(|key| policy[key] == true)
        })
    }

    fn shares_its_settings(&self) -> bool {
        true
    }

    fn needs_notes(&self) -> bool {
        false
    }

    /// Another provider's name for a model says nothing about the name in the transcript.
    fn is_chosen_model(&self, model: &str) -> bool {
        model.starts_with("claude-") && !model.contains('@')
    }

    /// Whether `claude -p` or an SDK has started us.
    fn is_headless(&self, environment: &Environment) -> bool {
        let entry_point = environment
            .get("CLAUDE_CODE_ENTRYPOINT")
            .and_then(OsStr::to_str);
        entry_point.is_some_and(|name| name.starts_with("sdk"))
    }
}
