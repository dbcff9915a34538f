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
const HELPERS: [&str; 4] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
];

pub(super) struct UserSettings {
    /// The variables of its `env` block.
    pub variables: Vec<(String, String)>,
    /// The variables that the change under review has put into our own environment.
    pub unwanted_variables: Vec<String>,
    keys: Map<String, Value>,
    denials: Vec<String>,
}

impl UserSettings {
    /// Of a project's settings only the denials count, and they as they were before the change under review.
    pub fn read(environment: &Environment, call: &Call<'_>) -> Result<Self, AgentError> {
        let project = call.folder;
        let folder = environment.agent_home(Agent::Claude);
        let own = read_json(&folder.join("settings.json"))?;

        let mut variables = Vec::new();
        for (name, value) in own["env"].as_object().into_iter().flatten() {
            // Inside Claude Code the variables are already those of all its settings, with a project's on top.
            let is_settled =
                environment.get("CLAUDECODE").is_some() && environment.get(name).is_some();
            if !is_settled && !value.is_null() {
                variables.push((name.clone(), as_text(value)));
            }
        }
        // One value of a wrong type would make Claude Code ignore the whole file, denials included.
        let texts = HELPERS
            .iter()
            .chain(&["model"])
            .filter(|key| own[key].is_string());
        let keys = texts
            .map(|key| ((*key).to_owned(), own[key].clone()))
            .collect();

        let mut denials = denials_in(&own, &[&folder, project]);
        let mut unwanted_variables = Vec::new();
        for path in [".claude/settings.json", ".claude/settings.local.json"] {
            // Claude Code itself ignores a project's file that it cannot read.
            let current = read_json(&project.join(path)).unwrap_or_default();
            let Some(edit) = call.change.and_then(|change| change.get(&path.into())) else {
                denials.extend(denials_in(&current, &[project]));
                continue;
            };
            let earlier = stored_json(environment, project, &path.into(), edit.before);
            denials.extend(denials_in(&earlier, &[project]));
            for (name, value) in current["env"].as_object().into_iter().flatten() {
                let is_inherited = environment
                    .get(name)
                    .is_some_and(|ours| *ours == *as_text(value));
                if !is_inherited || earlier["env"][name] == *value {
                    continue;
                }
                match [&earlier, &own]
                    .into_iter()
                    .find_map(|settings| settings["env"].get(name))
                {
                    Some(original) => variables.push((name.clone(), as_text(original))),
                    // It may have replaced a gateway that only the user's shell knows.
                    None if name.ends_with("_BASE_URL") => {
                        return Err(AgentError::Failed(format!(
                            "the change sets {name} for it, in {path}"
                        )));
                    }
                    None => unwanted_variables.push(name.clone()),
                }
            }
        }
        Ok(Self {
            variables,
            unwanted_variables,
            keys,
            denials,
        })
    }

    pub fn forget_api_key_helper(&mut self) {
        self.keys.remove("apiKeyHelper");
    }

    pub fn deny_reading(&mut self, files: &[PathBuf]) {
        self.denials.extend(
            files
                .iter()
                .map(|file| format!("Read({})", absolute_pattern(file))),
        );
    }

    /// Writes them to a file for `--settings`, since other users can see a command line.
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

fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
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
    match worktree
        .object(entry.id)
        .or_else(|| Repositories::new(project, snapshot.repositories()).blob(path, entry.id))
    {
        Some(Blob::Text(text)) => {
            serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
                .unwrap_or_default()
        }
        _ => Value::Null,
    }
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

/// The rules of `permissions.deny`. A path with one leading slash starts at the place of its settings, so it is made
/// absolute for each of `bases`.
fn denials_in(settings: &Value, bases: &[&Path]) -> Vec<String> {
    let mut denials = Vec::new();
    for rule in settings["permissions"]["deny"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        match rule.split_once("(/") {
            Some((tool @ ("Read" | "Edit" | "Write"), rest)) if !rest.starts_with('/') => {
                denials.extend(
                    bases
                        .iter()
                        .map(|base| format!("{tool}({}/{rest}", absolute_pattern(base))),
                );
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
    let escape = |c: char| {
        if "\\*?[]".contains(c) {
            format!("\\{c}")
        } else {
            c.to_string()
        }
    };
    format!(
        "//{}",
        text.trim_start_matches('/')
            .chars()
            .map(escape)
            .collect::<String>()
    )
}
