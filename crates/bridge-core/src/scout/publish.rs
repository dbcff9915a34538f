//! `docs/MAP.md`. Entries are only ever appended, so nothing that a person wrote there can be lost.

use std::{io::Write, path::PathBuf};

use codex_peek_contract::text::one_line;
use serde::Serialize;

use super::{JournalEntry, Scout};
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

/// It comes from the files' names, so another clone knows the entry too.
fn marker(entry: &JournalEntry) -> String {
    format!(
        "<!-- {} -->",
        files::key("codex-peek", entry.files.join("\0").as_bytes())
    )
}

/// Text that can be no link, image, mention or HTML.
fn literal(text: &str) -> String {
    let text = one_line(text, 1000);
    let ticks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

impl Scout {
    /// Adds the journal's entries `ids`, or without any all that are trusted, to `docs/MAP.md`.
    pub fn publish(&self, ids: &[String]) -> Result<Published> {
        let (journal, path) = (
            self.journal()?,
            real_path(&self.checkout.root().join(MAP_FILE)),
        );
        // A clone can bring a link, and what is appended to a script or to git's settings would be obeyed.
        let inside = path
            .strip_prefix(self.checkout.root())
            .ok()
            .filter(|inside| inside.iter().all(|part| part != ".git"));
        if inside.is_none_or(|inside| inside.extension().is_none_or(|ending| ending != "md"))
            || path.is_symlink()
        {
            return Err(Error::Refused(format!(
                "{MAP_FILE} is a link that leads out of the project's documents"
            )));
        }
        let mut added = ids
            .iter()
            .map(|id| self.journal_entry(id))
            .collect::<Result<Vec<_>>>()?;
        if let Some(entry) = added
            .iter()
            .find(|entry| entry.trust >= super::Trust::Disputed)
        {
            return Err(Error::Refused(format!(
                "{0} is {1}; run `codex-peek scout confirm {0}` first",
                entry.id, entry.trust
            )));
        }
        added.extend(
            journal
                .iter()
                .filter(|entry| ids.is_empty() && self.still_holds(entry))
                .cloned(),
        );
        let old = if path.exists() {
            files::read_text(&path)?
        } else {
            String::new()
        };
        let mut new = String::new();
        added.retain(|entry| {
            let ([one, other], marker) = (
                entry.files.each_ref().map(|file| literal(file)),
                marker(entry),
            );
            let claim = if entry.claim.is_empty() {
                String::new()
            } else {
                format!(": {}", literal(&entry.claim))
            };
            let is_new = !old.contains(&marker) && !new.contains(&marker);
            new.extend(is_new.then(|| format!("- {one} and {other}{claim} {marker}\n")));
            is_new
        });
        if !added.is_empty() {
            let last = old.lines().last().unwrap_or_default();
            let heading = if last.contains("<!-- codex-peek-") {
                ""
            } else {
                "\n## Files that affect each other\n\n"
            };
            let start = if old.is_empty() {
                "# Project map\n"
            } else if old.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            let text = [start, heading, &new]
                .concat()
                .replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
            fs_err::create_dir_all(path.parent().unwrap_or(self.checkout.root()))?;
            fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)?
                .write_all(text.as_bytes())?;
        }
        let doubted = journal
            .into_iter()
            .filter(|entry| entry.trust >= super::Trust::Disputed && old.contains(&marker(entry)));
        Ok(Published {
            path,
            added,
            doubted: doubted.collect(),
        })
    }
}
