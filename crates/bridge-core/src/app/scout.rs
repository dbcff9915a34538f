//! Related files, impact maps and the journal.

use std::path::{Path, PathBuf};

use super::Project;
use crate::{
    scout::*,
    sys::{Observer, Result},
};

impl Project {
    /// The project's links, the most trusted first.
    pub fn journal(&self) -> Result<Vec<JournalEntry>> {
        self.scout().journal()
    }

    /// The entry with this id.
    pub fn journal_entry(&self, id: &str) -> Result<JournalEntry> {
        self.scout().journal_entry(id)
    }

    /// Puts a person's word on the link between two files, which need not be in the journal yet.
    pub fn mark_link(
        &self,
        files: [&Path; 2],
        mark: Mark,
        note: Option<&str>,
    ) -> Result<JournalEntry> {
        self.scout().mark_link(files, mark, note)
    }

    /// Exactly what [`Project::map`] would send.
    pub fn map_package(&self, request: &MapRequest) -> Result<String> {
        self.scout().map_package(request)
    }

    /// Has the scout make a map, and keeps it as the worktree's newest.
    pub fn map(&self, request: &MapRequest, observer: &dyn Observer) -> Result<StoredMap> {
        self.scout().map(request, observer)
    }

    /// The worktree's newest map, checked against the files as they are.
    pub fn stored_map(&self) -> Result<Option<StoredMap>> {
        self.scout().stored_map()
    }

    /// Adds the journal's entries `ids`, or without any all that are trusted, to `docs/MAP.md`.
    pub fn publish(&self, ids: &[String]) -> Result<Published> {
        self.scout().publish(ids)
    }

    /// The files that are related to `paths`, or without any to all that is uncommitted. A folder stands for its
    /// files. It calls no model, and works with scouting off.
    pub fn related(&self, paths: &[PathBuf]) -> Result<Related> {
        self.scout().related(paths)
    }

    /// Replays the newest `commits`. Each is ranked from its parent's files and from older commits alone.
    pub fn replay_history(&self, commits: usize, observer: &dyn Observer) -> Result<Replay> {
        self.scout().replay_history(commits, observer)
    }

    fn scout(&self) -> Scout {
        Scout {
            gate: self.bridge.gate(),
            checkout: self.checkout.clone(),
        }
    }
}
