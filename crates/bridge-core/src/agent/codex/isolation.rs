//! Keeping a project's settings, skills and MCP servers away from Codex.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use codex_peek_rollout::Agent;
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::{
    agent::{Access, AgentError, codex_config, locate},
    sys::{Environment, files, process},
};

/// How deep Codex looks for skills.
const SKILL_DEPTH: usize = 7;
/// The settings that an administrator can give every user.
const SYSTEM_SETTINGS: [&str; 2] = ["/etc/codex/config.toml", "/etc/codex/managed_config.toml"];

/// The setting that keeps Codex from loading the `.codex` of `project`, or of any folder above it.
pub(super) fn distrust(project: &Path) -> String {
    let mut entries = Vec::new();
    for folder in project.ancestors() {
        let quoted = Value::from(folder.to_string_lossy());
        entries.push(format!("{quoted}={{trust_level=\"untrusted\"}}"));
    }
    format!("projects={{{}}}", entries.join(","))
}

/// The MCP servers that Codex would start in `folder`. Each must be turned off by name, and a name that Codex does not
/// know is an error.
pub(super) fn mcp_servers(
    environment: &Environment,
    folder: &Path,
    access: Access,
) -> Result<BTreeSet<String>, AgentError> {
    // Asking Codex takes a process, so that is done only where another file might add a server.
    if !other_settings_name_a_server(environment, folder, access) {
        return Ok(server_names(&codex_config(environment)));
    }

    let mut list = locate(environment, Agent::Codex, folder)?;
    if access == Access::Read {
        list.arg("-c").arg(distrust(folder));
    }
    list.args(["-c", "features.plugins=false", "mcp", "list", "--json"]);
    let failed = |reason: String| {
        AgentError::from_message(&format!("its MCP servers could not be listed: {reason}"))
    };
    let json = process::output(list, Duration::from_secs(30)).map_err(failed)?;
    let servers: Vec<Value> =
        serde_json::from_str(&json).map_err(|error| failed(error.to_string()))?;
    Ok(servers
        .iter()
        .filter_map(|server| server["name"].as_str())
        .map(str::to_owned)
        .collect())
}

/// Whether any settings but the user's own mention MCP servers. A reviewer does not load those of a project.
fn other_settings_name_a_server(environment: &Environment, folder: &Path, access: Access) -> bool {
    let mut paths = Vec::from(SYSTEM_SETTINGS.map(PathBuf::from));
    if access != Access::Read {
        paths.extend(
            folder
                .ancestors()
                .map(|folder| folder.join(".codex/config.toml")),
        );
    }
    let own = environment.agent_home(Agent::Codex).join("config.toml");
    paths.retain(|path| *path != own);
    paths
        .iter()
        .any(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("mcp_servers")))
}

pub(super) fn server_names(settings: &DocumentMut) -> BTreeSet<String> {
    match settings.get("mcp_servers").and_then(Item::as_table_like) {
        Some(servers) => servers.iter().map(|(name, _)| name.to_owned()).collect(),
        None => BTreeSet::new(),
    }
}

/// The setting that turns off every skill by its path, if there are any. Codex loads those of a project that it does
/// not trust too, and a `$name` anywhere in a prompt, as in a diff, would make one an instruction.
pub(super) fn without_skills(environment: &Environment, project: &Path) -> Option<String> {
    let mut roots = Vec::new();
    for folder in project.ancestors() {
        roots.extend([folder.join(".agents"), folder.join(".codex")]);
    }
    roots.extend([
        environment.agent_home(Agent::Codex),
        environment.home().join(".agents"),
    ]);

    let mut entries = Vec::new();
    for skill in skills_below(roots) {
        entries.push(format!(
            "{{path={},enabled=false}}",
            Value::from(skill.to_string_lossy())
        ));
    }
    if entries.is_empty() {
        return None;
    }
    Some(format!("skills.config=[{}]", entries.join(",")))
}

/// The real path of each `SKILL.md` in the `skills` folders of `roots`. What we cannot read, Codex cannot either.
fn skills_below(roots: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut pending: Vec<_> = roots
        .into_iter()
        .map(|root| (root.join("skills"), 0))
        .collect();
    let mut seen = BTreeSet::new();
    let mut skills = Vec::new();
    while let Some((folder, depth)) = pending.pop() {
        let Ok(real) = dunce::canonicalize(&folder) else {
            continue;
        };
        if !seen.insert(real.clone()) {
            continue;
        }
        let skill = real.join("SKILL.md");
        if skill.is_file() {
            skills.push(skill);
        }
        if depth < SKILL_DEPTH {
            let inner = files::list(&real).unwrap_or_default();
            pending.extend(
                inner
                    .into_iter()
                    .filter(|path| path.is_dir())
                    .map(|path| (path, depth + 1)),
            );
        }
    }
    skills
}
