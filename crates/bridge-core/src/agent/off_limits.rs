//! The files that a reviewer must not read.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use codex_peek_contract::secrets::is_secret_file;
use codex_peek_rollout::Agent;

use crate::{
    git::GitDirs,
    snapshot::{PLAIN_IGNORES, Worktree},
    sys::{Environment, join},
};

/// How many names of a project are looked at.
const SEARCH_LIMIT: usize = 200_000;
/// Where people's credentials usually are, below their home.
const IN_HOME: &[&str] = &[
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".password-store",
    ".config/gcloud",
    ".config/gh",
    ".gemini",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".cargo/credentials.toml",
    ".claude.json",
    ".env",
    ".vault-token",
    ".terraform.d",
    ".config/op",
    ".m2/settings.xml",
];

/// The real paths of the secret files in `project`, ignored ones too. Those nearest to its top come first.
pub(super) fn in_project(environment: &Environment, project: &Path) -> Vec<PathBuf> {
    let mut found = encrypted_files(environment, project);
    let mut pending = VecDeque::from([project.to_owned()]);
    let mut looked_at = 0;
    while let Some(folder) = pending.pop_front().filter(|_| looked_at < SEARCH_LIMIT) {
        // A folder that we cannot read, the reviewer cannot either.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            looked_at += 1;
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.extend(is_worth_searching(&path).then_some(path));
            } else if let Ok(relative) = path.strip_prefix(project) {
                let is_secret =
                    is_secret_file(&relative.as_os_str().as_encoded_bytes().to_vec().into());
                found.extend(is_secret.then_some(path));
            }
        }
    }
    found.sort_by_key(|path| path.components().count());
    found
        .iter()
        .filter_map(|path| dunce::canonicalize(path).ok())
        .filter(|path| path.is_file())
        .collect()
}

/// Dependencies and build output have many test keys and no secrets of the user's.
fn is_worth_searching(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name != ".git"
        && !PLAIN_IGNORES
            .iter()
            .any(|ignored| ignored.strip_suffix('/') == Some(&name))
}

fn encrypted_files(environment: &Environment, project: &Path) -> Vec<PathBuf> {
    let worktree = Worktree::new(project, environment.state());
    let encrypted = worktree.encrypted_contents();
    if encrypted.is_empty() {
        return Vec::new();
    }
    let Some(snapshot) = worktree.last_stored() else {
        return Vec::new();
    };
    let files = snapshot
        .files()
        .filter(|(_, entry)| encrypted.contains(&entry.id));
    files
        .map(|(path, _)| join(project, path.as_bytes()))
        .collect()
}

/// The real paths of the user's credentials and of our state, less any folder that holds `project`.
pub(super) fn outside_project(environment: &Environment, project: &Path) -> Vec<PathBuf> {
    let state = environment.state();
    let codex = environment.agent_home(Agent::Codex);
    let mut paths: Vec<_> = IN_HOME
        .iter()
        .map(|name| environment.home().join(name))
        .collect();
    paths.push(environment.agent_home(Agent::Claude));
    paths.extend(["auth.json", ".credentials.json", ".env"].map(|name| codex.join(name)));
    // People keep their secret files in the main worktree, and often in no other.
    if let Some(dirs) = GitDirs::at(project)
        && dirs.is_linked_worktree()
        && let Some(main) = dirs.main_worktree()
    {
        paths.extend(in_project(environment, main));
    }
    if [project, environment.home(), &codex]
        .iter()
        .any(|needed| needed.starts_with(state))
    {
        paths.extend(environment.state_dir().private_parts());
    } else {
        paths.push(state.to_owned());
    }
    let existing = paths
        .iter()
        .filter_map(|path| dunce::canonicalize(path).ok());
    existing.filter(|path| !project.starts_with(path)).collect()
}
