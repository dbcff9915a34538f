//! Claude Code as a host.

use std::{ffi::OsStr, path::Path};

use codex_peek_hook_protocol::Host;

use super::support::{HostSupport, check_disable_all_hooks};
use crate::sys::{Diagnosis, Environment};

pub(super) struct Claude;

impl HostSupport for Claude {
    fn host(&self) -> Host {
        Host::Claude
    }

    fn check_project_settings(&self, _: &Environment, folder: &Path) -> Option<Diagnosis> {
        let paths = [".claude/settings.local.json", ".claude/settings.json"];
        check_disable_all_hooks(Host::Claude, &paths.map(|path| folder.join(path)))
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
