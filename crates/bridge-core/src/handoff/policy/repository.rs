//! Reads the parts of a repository that a run must leave alone: its refs and its settings.

use std::{collections::BTreeMap, path::PathBuf};

use tracing::debug;

use crate::{
    handoff::workspace::Git,
    sys::{Result, files},
};

/// The id that each ref points to, by the ref's full name.
pub(super) type Refs = BTreeMap<String, String>;

/// The content of each file that configures git, hooks included.
pub(super) type Settings = BTreeMap<PathBuf, Vec<u8>>;

pub(super) fn read_refs(git: &Git<'_>) -> Result<Refs> {
    let listing = git.text(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
    Ok(listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, id)| (name.into(), id.into()))
        .collect())
}

pub(super) fn read_settings(git: &Git<'_>) -> Settings {
    let common = &git.dirs.common;
    let config = common.join("config");
    let mut paths = vec![
        config.clone(),
        common.join("info/exclude"),
        common.join("info/attributes"),
        git.dirs.git.join("config.worktree"),
        git.root.join(".git"),
    ];
    match files::list(&common.join("hooks")) {
        Ok(hooks) => paths.extend(hooks),
        Err(error) => debug!(%error, "the repository's hooks could not be listed"),
    }

    let mut settings = Settings::new();
    for path in paths {
        // Most of these files are optional. One that appears or disappears still shows as a change.
        let Ok(mut content) = std::fs::read(&path) else {
            continue;
        };
        if path == config {
            content = without_branch_sections(&content);
        }
        settings.insert(path, content);
    }
    settings
}

/// A user's everyday `git push -u` writes `[branch]` sections, so they must not fail a run.
fn without_branch_sections(config: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut in_branch_section = false;
    for line in config.split_inclusive(|&byte| byte == b'\n') {
        if line.starts_with(b"[") {
            in_branch_section = line.starts_with(b"[branch ");
        }
        if !in_branch_section {
            kept.extend_from_slice(line);
        }
    }
    kept
}
