//! Codex as a host.

use std::path::Path;

use codex_peek_hook_protocol::Host;
use toml_edit::{DocumentMut, Item};

use super::support::{HostSupport, check_policy};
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
        "Remove `hooks = false` or `codex_hooks = false` under `[features]`, or `enabled = false` under `[hooks.state]`, in its config.toml."
    }

    fn diagnose(&self, environment: &Environment, _: &Path) -> Option<Diagnosis> {
        let folder = match environment.folder("PROGRAMDATA") {
            Some(data) if cfg!(windows) => data.join("OpenAI/Codex"),
            _ => "/etc/codex".into(),
        };
        let paths = ["requirements.toml", "managed_config.toml"].map(|name| folder.join(name));
        check_policy(Host::Codex, &paths, |path| {
            let policy = read_toml(path);
            if policy
                .get("allow_managed_hooks_only")
                .and_then(Item::as_bool)
                == Some(true)
            {
                return Some("allow_managed_hooks_only");
            }
            turns_hooks_off(&policy).then_some("features.hooks")
        })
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
        if !turns_hooks_off(&read_toml(&path)) {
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

/// `codex_hooks` is the switch's older name, which counts where the newer is absent.
fn turns_hooks_off(settings: &DocumentMut) -> bool {
    let switch = |name: &str| settings.get("features")?.get(name)?.as_bool();
    switch("hooks").or(switch("codex_hooks")) == Some(false)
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
