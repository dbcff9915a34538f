//! Publishes journal entries to `docs/MAP.md`. Entries are only ever appended, so nothing that a person wrote there can be lost.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Hint, text::one_line};
use serde::Serialize;

use super::{JournalEntry, Scout, Trust};
use crate::sys::{Error, Result, files, real_path};

pub(super) const MAP_FILE: &str = "docs/MAP.md";

/// What [`Project::publish`](crate::Project::publish) did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Published {
    /// The file.
    pub path: PathBuf,
    /// The entries that it added.
    pub added: Vec<JournalEntry>,
    /// The entries in the file that are no longer trusted. They are left for a person to remove.
    pub doubted: Vec<JournalEntry>,
}

/// The comment that identifies an entry in the file. It depends only on the two paths, so it is the same in any clone.
fn marker(entry: &JournalEntry) -> String {
    format!(
        "<!-- {} -->",
        files::key("codex-peek", entry.files.join("\0").as_bytes())
    )
}

/// Puts `text` in a Markdown code span, so that it cannot become a link, image, mention or HTML.
fn code_span(text: &str) -> String {
    let text = one_line(text, 1000);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest_run + 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn list_item(entry: &JournalEntry, marker: &str) -> String {
    let [one, other] = entry.files.each_ref().map(|file| code_span(file));
    if entry.claim.is_empty() {
        format!("- {one} and {other} {marker}\n")
    } else {
        format!(
            "- {one} and {other}: {} {marker}\n",
            code_span(&entry.claim)
        )
    }
}

/// The text to append to `existing`: the list `items`, after any heading that they need, in the file's line endings.
fn text_to_append(existing: &str, items: &str) -> String {
    let mut text = String::new();
    if existing.is_empty() {
        text.push_str("# Project map\n");
    } else if !existing.ends_with('\n') {
        text.push('\n');
    }

    let last_line = existing.lines().last().unwrap_or_default();
    let ends_in_our_list = last_line.contains("<!-- codex-peek-");
    if !ends_in_our_list {
        text.push_str("\n## Files that affect each other\n\n");
    }
    text.push_str(items);

    if existing.contains("\r\n") {
        text.replace('\n', "\r\n")
    } else {
        text
    }
}

/// Whether `path` is a Markdown file below `root` and outside `.git`.
fn is_project_document(path: &Path, root: &Path) -> bool {
    let Ok(relative) = path.strip_prefix(root) else {
        return false;
    };
    let is_in_git_folder = relative.iter().any(|part| part == ".git");
    let is_markdown = relative
        .extension()
        .is_some_and(|extension| extension == "md");
    is_markdown && !is_in_git_folder
}

fn is_doubted(entry: &JournalEntry) -> bool {
    entry.trust >= Trust::Disputed
}

impl Scout {
    /// Adds the journal's entries `ids`, or without any all that are trusted, to `docs/MAP.md`.
    pub fn publish(&self, ids: &[String]) -> Result<Published> {
        let journal = self.journal()?;
        let path = self.publish_path()?;
        let chosen = self.entries_to_publish(ids, &journal)?;
        let existing = if path.exists() {
            files::read_text(&path)?
        } else {
            String::new()
        };

        let mut added = Vec::new();
        let mut items = String::new();
        for entry in chosen {
            let marker = marker(&entry);
            if !existing.contains(&marker) && !items.contains(&marker) {
                items.push_str(&list_item(&entry, &marker));
                added.push(entry);
            }
        }
        if !added.is_empty() {
            fs_err::create_dir_all(path.parent().unwrap_or(self.checkout.root()))?;
            let mut file = fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)?;
            file.write_all(text_to_append(&existing, &items).as_bytes())?;
        }

        let doubted = journal
            .into_iter()
            .filter(|entry| is_doubted(entry) && existing.contains(&marker(entry)))
            .collect();
        Ok(Published {
            path,
            added,
            doubted,
        })
    }

    /// The real path of the map file. A cloned repository may have made it a symbolic link to a script or to git's
    /// settings, where appended text would be executed, so only a link to another of its documents is followed.
    fn publish_path(&self) -> Result<PathBuf> {
        let root = self.checkout.root();
        let path = real_path(&root.join(MAP_FILE));
        if !is_project_document(&path, root) || path.is_symlink() {
            return Err(Error::Refused(format!(
                "{MAP_FILE} is a link that leads out of the project's documents"
            )));
        }
        Ok(path)
    }

    fn entries_to_publish(
        &self,
        ids: &[String],
        journal: &[JournalEntry],
    ) -> Result<Vec<JournalEntry>> {
        if ids.is_empty() {
            let trusted = journal.iter().filter(|entry| self.still_holds(entry));
            return Ok(trusted.cloned().collect());
        }

        let entries = ids
            .iter()
            .map(|id| self.journal_entry(id))
            .collect::<Result<Vec<_>>>()?;
        if let Some(entry) = entries.iter().find(|entry| is_doubted(entry)) {
            return Err(Error::Refused(format!("{0} is {1}", entry.id, entry.trust))
                .with_hint(Hint::ConfirmEntry(entry.id.clone())));
        }
        Ok(entries)
    }
}
