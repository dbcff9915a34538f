//! Gemini CLI as a host.

use std::path::{Path, PathBuf};

use codex_peek_hook_protocol::{HookInput, Host, event::Stop};

use super::{
    notes::Notes,
    support::{HostSupport, read_settings},
};
use crate::sys::{Diagnosis, Environment, files};

const TOPIC: &str = "Gemini CLI hooks";

pub(super) struct Gemini;

impl HostSupport for Gemini {
    fn host(&self) -> Host {
        Host::Gemini
    }

    fn enable_hooks(&self) -> &'static str {
        "Remove `enabled: false`, or our name from `disabled`, under `hooksConfig` in its settings."
    }

    fn check_project_settings(&self, _: &Environment, folder: &Path) -> Option<Diagnosis> {
        let path = folder.join(".gemini/settings.json");
        let config = &read_settings(&path)["hooksConfig"];
        let names_us = config["disabled"]
            .as_array()
            .is_some_and(|names| names.contains(&"codex-peek".into()));
        if config["enabled"] != false && !names_us {
            return None;
        }
        let message = format!("disabled by {}", path.display());
        Some(Diagnosis::problem(TOPIC, message, self.enable_hooks()))
    }

    fn diagnose(&self, environment: &Environment, cwd: &Path) -> Option<Diagnosis> {
        let folder = distrusted_folder(environment, cwd)?;
        let message = format!(
            "do not run here, since you have told it not to trust {}",
            folder.display()
        );
        Some(Diagnosis::problem(
            TOPIC,
            message,
            "Trust this folder with `/permissions` in Gemini CLI.",
        ))
    }

    fn question_tool(&self) -> Option<&'static str> {
        Some("ask_user")
    }

    fn command_folder_key(&self) -> Option<&'static str> {
        Some("dir_path")
    }

    fn read_plan(&self, environment: &Environment, _: &str, name: Option<&Path>) -> Option<String> {
        // The model chooses the name, which must not lead to another folder.
        let path = environment
            .folder("GEMINI_PLANS_DIR")?
            .join(name?.file_name()?);
        // The gate says so if a plan has no text.
        files::read_text(&path).ok()
    }

    /// Its text begins with all that it sent at the last stop, whose answers must not be heard again.
    fn last_message(&self, _: &HookInput, stop: &Stop, notes: &Notes) -> String {
        let all = stop.last_assistant_message.as_deref().unwrap_or_default();
        let new = notes
            .last_stop_text
            .as_ref()
            .and_then(|earlier| earlier.strip_from(all));
        new.unwrap_or(all).to_owned()
    }
}

/// The folder at or above `cwd` that the user has declined to trust. For one without a rule, Gemini CLI asks.
fn distrusted_folder(environment: &Environment, cwd: &Path) -> Option<PathBuf> {
    let home = environment.folder("GEMINI_CLI_HOME");
    let home = home
        .as_deref()
        .unwrap_or(environment.home())
        .join(".gemini");
    let settings = read_settings(&home.join("settings.json"));
    let trusts_all = environment
        .get("GEMINI_CLI_TRUST_WORKSPACE")
        .is_some_and(|value| value == "true");
    if trusts_all || settings["security"]["folderTrust"]["enabled"] == false {
        return None;
    }

    let rules = read_settings(&home.join("trustedFolders.json"));
    let applies = |(path, level): &(&String, &serde_json::Value)| {
        let path = Path::new(path);
        match path.parent() {
            Some(parent) if *level == "TRUST_PARENT" => cwd.starts_with(parent),
            _ => cwd.starts_with(path),
        }
    };
    let (path, level) = rules
        .as_object()?
        .iter()
        .filter(applies)
        .max_by_key(|(path, _)| path.len())?;
    (level == "DO_NOT_TRUST").then(|| path.into())
}
