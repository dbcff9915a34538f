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

/// The search of a project enters no more folders once it has seen this many entries.
const SEARCH_LIMIT: usize = 200_000;
/// Where people's credentials usually are, below their home.
const CREDENTIALS_IN_HOME: &[&str] = &[
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".password-store",
    ".config/gcloud",
    ".config/gh",
    ".copilot",
    ".gemini",
    ".qwen",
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
    found.extend(files_with_secret_names(project));
    found.sort_by_key(|path| path.components().count());

    // A path that cannot be resolved, such as a broken link, leads to nothing that could be read.
    found
        .iter()
        .filter_map(|path| dunce::canonicalize(path).ok())
        .filter(|path| path.is_file())
        .collect()
}

/// Searches breadth first, so that the limit cuts off only the deepest folders.
fn files_with_secret_names(project: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = VecDeque::from([project.to_owned()]);
    let mut entries_seen = 0;
    while entries_seen < SEARCH_LIMIT
        && let Some(folder) = pending.pop_front()
    {
        // The reviewer runs as the same user, so it cannot list a folder that we cannot.
        let Ok(entries) = std::fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            entries_seen += 1;
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_worth_searching(&path) {
                    pending.push_back(path);
                }
            } else if has_secret_name(&path, project) {
                found.push(path);
            }
        }
    }
    found
}

fn has_secret_name(path: &Path, project: &Path) -> bool {
    let Ok(relative) = path.strip_prefix(project) else {
        return false;
    };
    let bytes = relative.as_os_str().as_encoded_bytes();
    is_secret_file(&bytes.to_vec().into())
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

/// The real paths of the user's credentials and of our state, except any folder that holds `project`.
pub(super) fn outside_project(environment: &Environment, project: &Path) -> Vec<PathBuf> {
    let state = environment.state();
    let codex = environment.agent_home(Agent::Codex);
    let mut paths: Vec<_> = CREDENTIALS_IN_HOME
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

    // The whole state folder can be denied only if nothing that the reviewer needs is inside it.
    let needed = [project, environment.home(), &codex];
    if needed.iter().any(|path| path.starts_with(state)) {
        paths.extend(environment.state_dir().private_parts());
    } else {
        paths.push(state.to_owned());
    }

    let existing = paths
        .iter()
        .filter_map(|path| dunce::canonicalize(path).ok());
    existing.filter(|path| !project.starts_with(path)).collect()
}
