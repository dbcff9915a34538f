//! The part of the user's settings that Claude Code needs when we start it without its settings files: where its
//! requests go, how it logs in, its model, and what it may not read.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Content, RepoPath};
use codex_peek_rollout::Agent;
use serde_json::{Map, Value, json};

use crate::{
    agent::{AgentError, Call},
    git::{Blob, Repositories},
    snapshot::Worktree,
    sys::{Environment, Folder, files},
};

/// The commands with which Claude Code gets its credentials.
const CREDENTIAL_HELPERS: [&str; 4] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
];

/// A project's settings files, by their path from its top.
const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

pub(super) struct UserSettings {
    /// The variables of its `env` block.
    pub variables: Vec<(String, String)>,
    /// The variables that the change under review has put into our own environment.
    pub unwanted_variables: Vec<String>,
    /// The top-level settings that are passed on unchanged.
    keys: Map<String, Value>,
    /// The rules for `permissions.deny`.
    denials: Vec<String>,
}

impl UserSettings {
    /// Reads the user's settings. From the project's it takes only the denials, as they were before the change under
    /// review.
    pub fn read(environment: &Environment, call: &Call<'_>) -> Result<Self, AgentError> {
        let project = call.folder;
        let folder = environment.agent_home(Agent::Claude);
        let user = read_json(&folder.join("settings.json"))?;
        let mut settings = Self {
            variables: variables_in(&user, environment),
            unwanted_variables: Vec::new(),
            keys: keys_to_pass_on(&user),
            denials: denials_in(&user, &[&folder, project]),
        };

        for path in PROJECT_SETTINGS {
            // Claude Code itself ignores a project's file that it cannot read.
            let current = read_json(&project.join(path)).unwrap_or_default();
            let Some(edit) = call.change.and_then(|change| change.get(&path.into())) else {
                settings.denials.extend(denials_in(&current, &[project]));
                continue;
            };
            let earlier = stored_json(environment, project, &path.into(), edit.before);
            settings.denials.extend(denials_in(&earlier, &[project]));

            for (name, value) in env_block(&current) {
                let is_inherited = environment
                    .get(name)
                    .is_some_and(|ours| *ours == *as_text(value));
                let is_changed = earlier["env"][name] != *value;
                if is_inherited && is_changed {
                    let original = earlier["env"].get(name).or(user["env"].get(name));
                    settings.restore_variable(name, original, path)?;
                }
            }
        }
        Ok(settings)
    }

    /// Undoes a variable that the change under review set in the settings file at `path`, and that we have inherited.
    fn restore_variable(
        &mut self,
        name: &str,
        original: Option<&Value>,
        path: &str,
    ) -> Result<(), AgentError> {
        match original {
            Some(original) => self.variables.push((name.to_owned(), as_text(original))),
            // It may have replaced a gateway that only the user's shell knows, so unsetting it is not safe.
            None if name.ends_with("_BASE_URL") => {
                return Err(AgentError::Failed(format!(
                    "the change sets {name} for it, in {path}"
                )));
            }
            None => self.unwanted_variables.push(name.to_owned()),
        }
        Ok(())
    }

    pub fn forget_api_key_helper(&mut self) {
        self.keys.remove("apiKeyHelper");
    }

    pub fn deny_reading(&mut self, files: &[PathBuf]) {
        for file in files {
            self.denials
                .push(format!("Read({})", absolute_pattern(file)));
        }
    }

    /// Writes the settings to a file for `--settings`, since other users can see a command line.
    pub fn save(mut self, environment: &Environment) -> Result<PathBuf, AgentError> {
        self.keys
            .insert("permissions".into(), json!({ "deny": self.denials }));
        let text = Value::Object(self.keys).to_string();
        let path = environment
            .state_dir()
            .folder(Folder::Claude)
            .join(files::key("settings", text.as_bytes()) + ".json");
        // It is written each time, since the sweep removes one that looks old.
        match files::replace(&path, text.as_bytes()) {
            Ok(()) => Ok(path),
            Err(error) => Err(AgentError::Failed(error.to_string())),
        }
    }
}

fn env_block(settings: &Value) -> impl Iterator<Item = (&String, &Value)> {
    settings["env"].as_object().into_iter().flatten()
}

/// The variables of the user's `env` block that we have to set.
fn variables_in(user: &Value, environment: &Environment) -> Vec<(String, String)> {
    // Inside Claude Code, our environment already has the variables of all its settings, with a project's on top.
    let is_inside_claude = environment.get("CLAUDECODE").is_some();
    let mut variables = Vec::new();
    for (name, value) in env_block(user) {
        let is_already_set = is_inside_claude && environment.get(name).is_some();
        if !is_already_set && !value.is_null() {
            variables.push((name.clone(), as_text(value)));
        }
    }
    variables
}

/// The user's credential helpers and model.
fn keys_to_pass_on(user: &Value) -> Map<String, Value> {
    let mut keys = Map::new();
    for key in CREDENTIAL_HELPERS.into_iter().chain(["model"]) {
        // One value of a wrong type would make Claude Code ignore the whole file, denials included.
        if user[key].is_string() {
            keys.insert(key.to_owned(), user[key].clone());
        }
    }
    keys
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The settings that the file at `path` had when it held `content`.
fn stored_json(
    environment: &Environment,
    project: &Path,
    path: &RepoPath,
    content: Content,
) -> Value {
    let worktree = Worktree::new(project, environment.state());
    let (Some(entry), Some(snapshot)) = (content, worktree.last_stored()) else {
        return Value::Null;
    };
    let blob = worktree
        .object(entry.id)
        .or_else(|| Repositories::new(project, snapshot.repositories()).blob(path, entry.id));
    let Some(Blob::Text(text)) = blob else {
        return Value::Null;
    };

    let byte_order_mark = "\u{feff}".as_bytes();
    let json = text.strip_prefix(byte_order_mark).unwrap_or(&text);
    // Claude Code ignores a project's file that is not valid JSON, so such a file had no settings.
    serde_json::from_slice(json).unwrap_or_default()
}

/// A file that is missing or empty has no settings. Going on without a damaged one could send work to the wrong place.
fn read_json(path: &Path) -> Result<Value, AgentError> {
    if !path.exists() {
        return Ok(Value::Null);
    }
    let text = files::read_text(path).map_err(|error| AgentError::Failed(error.to_string()))?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&text).map_err(|error| {
        AgentError::Failed(format!("{} is not valid JSON: {error}", path.display()))
    })
}

/// The rules of `permissions.deny`. A path with one leading slash is relative to where its settings are, so it is
/// made absolute for each of `bases`.
fn denials_in(settings: &Value, bases: &[&Path]) -> Vec<String> {
    let Some(rules) = settings["permissions"]["deny"].as_array() else {
        return Vec::new();
    };

    let mut denials = Vec::new();
    for rule in rules.iter().filter_map(Value::as_str) {
        match rule.split_once("(/") {
            Some((tool @ ("Read" | "Edit" | "Write"), rest)) if !rest.starts_with('/') => {
                for base in bases {
                    denials.push(format!("{tool}({}/{rest}", absolute_pattern(base)));
                }
            }
            _ => denials.push(rule.to_owned()),
        }
    }
    denials
}

/// The pattern that matches only `path`. It starts with two slashes, and on Windows goes on with the drive's letter.
fn absolute_pattern(path: &Path) -> String {
    let mut text = path.to_string_lossy().into_owned();
    if cfg!(windows) {
        text = text.replacen(':', "", 1).replace('\\', "/");
    }

    let mut pattern = String::from("//");
    for character in text.trim_start_matches('/').chars() {
        if "\\*?[]".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}
