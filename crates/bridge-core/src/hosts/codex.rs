//! Codex as a host.

use std::path::Path;

use codex_peek_hook_protocol::Host;

use super::HostSupport;
use crate::{
    agent::codex_config,
    sys::{Diagnosis, Environment, read_toml},
};

pub(super) struct Codex;

impl HostSupport for Codex {
    fn host(&self) -> Host {
        Host::Codex
    }

    fn needs_trust(&self) -> bool {
        true
    }

    fn enable_hooks(&self) -> &'static str {
        "Remove `hooks = false` under `[features]`, or `enabled = false` under `[hooks.state]`, in its config.toml."
    }

    fn needs_notes(&self) -> bool {
        false
    }

    fn check_project_settings(
        &self,
        environment: &Environment,
        folder: &Path,
    ) -> Option<Diagnosis> {
        const TOPIC: &str = "Codex hooks";
        const REMEDY: &str = "Remove `hooks = false` there.";

        let path = folder.join(".codex/config.toml");
        let has_hooks = read_toml(&path).get("features")?.get("hooks")?.as_bool()?;
        if has_hooks {
            return None;
        }
        let message = format!("disabled by {}", path.display());
        if is_trusted(environment, folder) {
            Some(Diagnosis::problem(TOPIC, message, REMEDY))
        } else {
            Some(Diagnosis::warning(
                TOPIC,
                message + ", once you trust this project",
                REMEDY,
            ))
        }
    }
}

/// Codex reads a project's settings only if the user trusts it.
fn is_trusted(environment: &Environment, folder: &Path) -> bool {
    let config = codex_config(environment);
    let trust_level = |folder: &Path| {
        config
            .get("projects")?
            .get(folder.to_str()?)?
            .get("trust_level")?
            .as_str()
    };
    folder.ancestors().find_map(trust_level) == Some("trusted")
}
