//! Telling what we made in the state folder from what we did not. `CODEX_PEEK_HOME` may name any folder, such as one
//! with a `projects` or `sessions` of its own, so nothing is deleted for where it is alone.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use super::{Folder, StateDir, files};

/// The folders that hold only what we can make again or the user has asked us to delete.
const REMOVABLE: [Folder; 16] = [
    Folder::Claude,
    Folder::Drafts,
    Folder::Fired,
    Folder::Copilot,
    Folder::Gemini,
    Folder::Jobs,
    Folder::Links,
    Folder::Live,
    Folder::Locks,
    Folder::Measurements,
    Folder::Private,
    Folder::Projects,
    Folder::Schemas,
    Folder::Sessions,
    Folder::Turns,
    Folder::Worktrees,
];

impl StateDir {
    /// What we made in one of our folders.
    pub fn own_entries(&self, folder: Folder) -> io::Result<Vec<PathBuf>> {
        entries_named(&self.folder(folder), |name| is_ours(folder, name))
    }

    /// Deletes what we made in our folders, and each folder that is then empty.
    pub fn remove_own_files(&self) -> io::Result<()> {
        let backups = self.entry(Folder::Backups, "codex-peek");
        remove_files(&entries_named(&backups, is_backup)?)?;
        remove_only(&backups, &[])?;
        remove_only(&self.folder(Folder::Backups), &[])?;

        let gemini_settings = self.entry(Folder::Gemini, ".gemini");
        remove_files(&entries_named(&gemini_settings, |name| {
            name == "settings.json"
        })?)?;
        remove_only(&gemini_settings, &[])?;

        for folder in REMOVABLE {
            let entries = self.own_entries(folder)?;
            for path in entries.iter().filter(|path| path.is_dir()) {
                if folder == Folder::Projects {
                    remove_only(path, &["contract.toml", "root", "block-on-chosen"])?;
                } else if folder == Folder::Worktrees && is_worktree_cache(path) {
                    fs_err::remove_dir_all(path)?;
                }
            }
            remove_files(&entries)?;
            remove_only(&self.folder(folder), &[])?;
        }
        Ok(())
    }

    /// Deletes the JSON file at `path` if it has our format.
    pub fn remove_own_json(path: &Path) -> io::Result<()> {
        if files::load::<serde::de::IgnoredAny>(path).is_ok() {
            files::remove(path)
        } else {
            Ok(())
        }
    }
}

/// Whether we would give this name to an entry of `folder`.
fn is_ours(folder: Folder, name: &str) -> bool {
    match folder {
        Folder::Backups | Folder::Copilot | Folder::Runs => false,
        Folder::Drafts => name.strip_prefix("contract-").is_some_and(starts_with_id),
        Folder::Fired => name
            .split_once('-')
            .is_some_and(|(host, event)| is_hook(host, event)),
        Folder::Gemini => name == "policy.toml" || has_key(name),
        Folder::Jobs => {
            starts_with_id(name) && [".starting", ".lock", ".cancel"].contains(&&name[8..])
        }
        Folder::Locks => ["contracts", "hidden", "history", "worktrees"].contains(&name),
        Folder::Private => name == "dashboard.html",
        Folder::Turns => has_key(name) || is_unfinished(name),
        Folder::Claude
        | Folder::Links
        | Folder::Live
        | Folder::Measurements
        | Folder::Projects
        | Folder::Schemas
        | Folder::Sessions
        | Folder::Worktrees => has_key(name),
    }
}

fn entries_named(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut entries = files::list(folder)?;
    entries.retain(|path| {
        path.file_name()
            .and_then(OsStr::to_str)
            .is_some_and(&is_wanted)
    });
    Ok(entries)
}

fn remove_files(paths: &[PathBuf]) -> io::Result<()> {
    for path in paths {
        if !path.is_dir() && !is_namesake(path) {
            files::remove(path)?;
        }
    }
    Ok(())
}

/// Deletes the files `names` in `folder`, and then the folder if that leaves it empty.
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
    has_hash
        && [
            "",
            "json",
            "toml",
            "given-up",
            "damaged",
            "warning",
            "task",
            "notes",
            "notes-lock",
        ]
        .contains(&ending)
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
