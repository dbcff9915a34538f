use std::{fs::File, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use similar::TextDiff;

use crate::{
    Error, Installer, Target,
    backup::Backup,
    files::{self, StagedWrite},
    hooks::OWNER_KEY,
    installer::Goal,
};

/// How often [`Plan::apply`] starts over when another program writes to a file in the meantime.
const MAX_ATTEMPTS: usize = 5;

/// What an install or an uninstall would do. Nothing is written until [`Plan::apply`].
#[derive(Debug)]
#[must_use = "a plan changes nothing until it is applied"]
pub struct Plan<'a> {
    pub(crate) installer: &'a Installer,
    pub(crate) goal: Goal,
    pub(crate) changes: Vec<FileChange>,
}

/// One file before and after. `None` means that the file does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileChange {
    /// The file, as the host names it.
    pub path: Utf8PathBuf,
    /// What it holds.
    pub before: Option<String>,
    /// What it will hold.
    pub after: Option<String>,
}

impl FileChange {
    /// The change as a unified diff.
    pub fn diff(&self) -> String {
        let before = self.before.as_deref();
        let after = self.after.as_deref();

        let diff = TextDiff::from_lines(before.unwrap_or_default(), after.unwrap_or_default());
        diff.unified_diff()
            .context_radius(2)
            .header(self.name_in_diff(before), self.name_in_diff(after))
            .to_string()
    }

    fn name_in_diff(&self, content: Option<&str>) -> &str {
        match content {
            Some(_) => self.path.as_str(),
            None => "/dev/null",
        }
    }

    /// Whether the file still holds `before`. If it cannot be read, the next attempt reports why.
    fn is_still_valid(&self) -> bool {
        files::read(&self.path).is_ok_and(|now| now == self.before)
    }
}

/// Writes the path and the diff, but not the rest of the file, which may hold secrets.
impl Serialize for FileChange {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "path": self.path, "diff": self.diff() }).serialize(serializer)
    }
}

impl Plan<'_> {
    /// The files that would change. A second install has none.
    pub fn changes(&self) -> &[FileChange] {
        &self.changes
    }

    /// All the changes as one unified diff.
    pub fn diff(&self) -> String {
        self.changes.iter().map(FileChange::diff).collect()
    }

    /// Carries the plan out, and returns what was written.
    ///
    /// Under a lock it reads the files again and makes the same edits to what they hold now, so that nothing saved
    /// meanwhile is lost. Each file is backed up and then replaced atomically, through any symlink, with its mode.
    /// One with hard links is written in place instead, so that they stay.
    pub fn apply(self) -> Result<Vec<FileChange>, Error> {
        let Some(first_change) = self.changes.first() else {
            // There is nothing to write, but a file that can no longer be read is still an error.
            self.files_with_our_entries()?;
            return Ok(Vec::new());
        };

        let _locks = self.lock_folders()?;
        for _ in 0..MAX_ATTEMPTS {
            let changes = self.installer.changes(self.goal)?;
            let mut writes = self.stage_backups(&changes)?;
            writes.extend(self.stage_changes(&changes)?);

            // The hosts take no lock, so look once more just before the renames.
            if changes.iter().all(FileChange::is_still_valid) {
                for write in writes {
                    write.commit()?;
                }
                self.remove_emptied_folders(&changes);
                return Ok(changes);
            }
        }

        let error = io::Error::other("another program keeps rewriting the settings");
        Err(Error::io(&first_change.path, error))
    }

    /// Removes a folder within a host's settings that held only a file of ours.
    fn remove_emptied_folders(&self, changes: &[FileChange]) {
        let targets = &self.installer.targets;
        for change in changes.iter().filter(|change| change.after.is_none()) {
            if let Some(folder) = change.path.parent()
                && targets
                    .iter()
                    .any(|target| folder.parent() == Some(target.folder()))
            {
                // It fails, as it should, if the folder holds anything else.
                let _ = std::fs::remove_dir(folder);
            }
        }
    }

    fn lock_folders(&self) -> Result<Vec<File>, Error> {
        // All installers lock in the same order, so that two cannot wait for each other.
        let mut folders: Vec<_> = self.installer.targets.iter().map(Target::folder).collect();
        folders.sort();
        folders.dedup();

        if self.goal == Goal::Uninstall {
            // Locking creates the folder, which an uninstall must not do.
            folders.retain(|folder| folder.exists());
        }

        let mut locks = Vec::new();
        for folder in folders {
            locks.push(files::lock(folder).map_err(|error| Error::io(folder, error))?);
        }
        Ok(locks)
    }

    fn stage_backups(&self, changes: &[FileChange]) -> Result<Vec<StagedWrite>, Error> {
        let files_with_our_entries = self.files_with_our_entries()?;

        let mut writes = Vec::new();
        for change in changes {
            let backup = Backup::of(self.installer, &change.path);
            let before = change.before.as_deref();
            writes.push(backup.stage_previous(before)?);

            // A file counts as the original while nothing in it is ours. At the first install, an unmarked entry that
            // runs our program only looks like ours: the user wrote it.
            let has_our_entries = files_with_our_entries.contains(&change.path);
            if !has_our_entries || self.is_first_install(&backup, before) {
                writes.push(backup.stage_original(before)?);
            }
        }
        Ok(writes)
    }

    /// The files that an uninstall would change.
    fn files_with_our_entries(&self) -> Result<Vec<Utf8PathBuf>, Error> {
        let changes = self.installer.changes(Goal::Uninstall)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    fn is_first_install(&self, backup: &Backup, text: Option<&str>) -> bool {
        let has_marked_hooks = text.is_some_and(|text| text.contains(OWNER_KEY));
        self.goal == Goal::Install && !backup.has_original() && !has_marked_hooks
    }

    /// Stages the settings files in the order in which they must be written.
    fn stage_changes(&self, changes: &[FileChange]) -> Result<Vec<StagedWrite>, Error> {
        let (trust_files, other_files): (Vec<_>, Vec<_>) = changes
            .iter()
            .partition(|change| self.is_trust_file(&change.path));

        // Hooks go in after their trust and come out before it, so that a host never sees one untrusted.
        let ordered = match self.goal {
            Goal::Install => [trust_files, other_files],
            Goal::Uninstall => [other_files, trust_files],
        };

        let mut writes = Vec::new();
        for change in ordered.concat() {
            writes.push(StagedWrite::new(&change.path, change.after.as_deref())?);
        }
        Ok(writes)
    }

    fn is_trust_file(&self, path: &Utf8Path) -> bool {
        let targets = &self.installer.targets;
        targets
            .iter()
            .any(|target| target.adapter().trust_file(target) == Some(path))
    }
}
