//! Telling what we made in the state folder from what we did not. `CODEX_PEEK_HOME` may name any folder, such as one
//! with a `projects` or `sessions` of its own, so nothing is deleted for where it is alone.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::files;

/// Whether an entry of this name is one of ours.
type IsOurs = fn(&str) -> bool;

/// Each folder of ours, inner ones first.
const FOLDERS: &[(&str, IsOurs)] = &[
    ("backups/codex-peek", is_backup),
    ("backups", |_| false),
    ("claude", has_key),
    ("drafts", |name| {
        name.strip_prefix("contract-").is_some_and(starts_with_id)
    }),
    ("fired", |name| {
        name.split_once('-')
            .is_some_and(|(host, event)| is_hook(host, event))
    }),
    ("gemini/.gemini", |name| name == "settings.json"),
    ("gemini", |name| name == "policy.toml" || has_key(name)),
    ("jobs", |name| {
        starts_with_id(name) && [".starting", ".lock", ".cancel"].contains(&&name[8..])
    }),
    ("links", has_key),
    ("live", has_key),
    ("locks", |name| {
        ["contracts", "hidden", "history", "worktrees"].contains(&name)
    }),
    ("private", |name| name == "dashboard.html"),
    ("projects", has_key),
    ("schemas", has_key),
    ("sessions", has_key),
    ("turns", |name| has_key(name) || is_unfinished(name)),
    ("worktrees", has_key),
];

/// What we made in one of our folders.
pub(crate) fn list(state: &Path, folder: &str) -> io::Result<Vec<PathBuf>> {
    let Some((_, is_ours)) = FOLDERS.iter().find(|(name, _)| *name == folder) else {
        return Ok(Vec::new());
    };
    let mut entries = files::list(&state.join(folder))?;
    entries.retain(|path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(is_ours)
    });
    Ok(entries)
}

/// Deletes what we made in our folders, and each folder that is then empty.
pub(crate) fn remove_all(state: &Path) -> io::Result<()> {
    for (folder, _) in FOLDERS {
        for path in list(state, folder)? {
            match *folder {
                "projects" => remove_only(&path, &["contract.toml", "root", "block-on-chosen"])?,
                "worktrees" if is_worktree_cache(&path) => fs_err::remove_dir_all(path)?,
                _ if path.is_dir() || is_namesake(&path) => {}
                _ => files::remove(&path)?,
            }
        }
        remove_only(&state.join(folder), &[])?;
    }
    Ok(())
}

/// Deletes the JSON file at `path` if it has our format.
pub(crate) fn remove_json(path: &Path) -> io::Result<()> {
    if files::load::<serde::de::IgnoredAny>(path).is_ok() {
        files::remove(path)
    } else {
        Ok(())
    }
}

fn remove_only(folder: &Path, names: &[&str]) -> io::Result<()> {
    for name in names {
        files::remove(&folder.join(name))?;
    }
    // It fails, as it should, if the folder holds anything else.
    let _ = std::fs::remove_dir(folder);
    Ok(())
}

/// Whether a file only shares one of our few ordinary names. Ours has a phrase that tells it.
fn is_namesake(file: &Path) -> bool {
    let phrase = match file.file_name().and_then(|name| name.to_str()) {
        Some("settings.json") => r#"{"hooksConfig": {"enabled": false}, "skills""#,
        Some("policy.toml") => "decision = \"deny\"\npriority = 997",
        Some("dashboard.html") => ">codex-peek</a>",
        _ => return false,
    };
    !files::read_text(file).is_ok_and(|text| text.contains(phrase))
}

fn is_worktree_cache(folder: &Path) -> bool {
    ["snapshot.lock", "review.lock", "tidied"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

/// Whether the name is one that [`files::key`] makes, with any ending of ours.
fn has_key(name: &str) -> bool {
    let (key, ending) = name.split_once('.').unwrap_or((name, ""));
    let has_hash = key
        .rsplit_once('-')
        .is_some_and(|(_, hash)| hash.len() == 16 && is_hex(hash));
    has_hash && ["", "json", "toml", "given-up", "damaged", "warning"].contains(&ending)
}

/// Whether it starts with one that [`files::unique_id`] makes.
fn starts_with_id(name: &str) -> bool {
    name.get(..8).is_some_and(is_hex)
}

fn is_backup(name: &str) -> bool {
    starts_with_id(name) && (name.ends_with(".previous") || name.ends_with(".original"))
}

fn is_hook(host: &str, event: &str) -> bool {
    host.parse::<codex_peek_hook_protocol::Host>().is_ok()
        && event.chars().all(|c| c.is_ascii_alphabetic())
}

/// Whether it is the temporary file of a write that was killed.
fn is_unfinished(name: &str) -> bool {
    name.strip_prefix(".tmp")
        .is_some_and(|rest| rest.len() == 6)
}

fn is_hex(text: &str) -> bool {
    text.bytes()
        .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}
