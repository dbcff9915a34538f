use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use sha2::{Digest, Sha256};
use similar::TextDiff;

use crate::{
    Error, Installer,
    files::{self, Staged},
    installer::Goal,
};

/// What an install or an uninstall would do. Nothing is written until [`Plan::apply`].
#[derive(Debug)]
#[must_use = "a plan changes nothing until it is applied"]
pub struct Plan<'a> {
    pub(crate) installer: &'a Installer,
    pub(crate) goal: Goal,
    pub(crate) changes: Vec<FileChange>,
}

/// One file before and after. `None` is no file.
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
        let name = |side: &Option<String>| {
            if side.is_some() {
                self.path.as_str()
            } else {
                "/dev/null"
            }
        };
        let diff = TextDiff::from_lines(
            self.before.as_deref().unwrap_or_default(),
            self.after.as_deref().unwrap_or_default(),
        );
        diff.unified_diff()
            .context_radius(2)
            .header(name(&self.before), name(&self.after))
            .to_string()
    }
}

/// The path and the diff, but not the rest of the file, which may hold keys.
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
        let Self {
            installer,
            goal,
            changes,
        } = self;
        let folders = installer.targets.iter().map(|target| target.folder());
        let mut folders: Vec<_> = folders
            .filter(|folder| !changes.is_empty() && (goal == Goal::Install || folder.exists()))
            .collect();
        folders.sort();
        folders.dedup();
        let _locks = folders
            .into_iter()
            .map(files::lock)
            .collect::<Result<Vec<_>, _>>()?;
        // The hosts take no lock, so look once more just before the renames.
        for _ in 0..5 {
            let changes = if changes.is_empty() {
                Vec::new()
            } else {
                installer.changes(goal)?
            };
            let holding_ours = installer.changes(Goal::Uninstall)?;
            let mut staged = Vec::new();
            for FileChange { path, before, .. } in &changes {
                let backup = Backup::of(installer, path);
                staged.push(Staged::new(&backup.previous, before.as_deref())?);
                // On a first visit, an unmarked entry that runs our program is the user's own.
                let is_first_visit = goal == Goal::Install
                    && !backup.original.exists()
                    && before
                        .as_ref()
                        .is_none_or(|text| !text.contains(crate::hooks::OWNER));
                if is_first_visit || holding_ours.iter().all(|change| change.path != *path) {
                    staged.push(Staged::new(
                        &backup.original,
                        Some(&serde_json::json!(before).to_string()),
                    )?);
                }
            }
            // Hooks go in after their trust and out before it, so that none is ever there untrusted.
            let mut ordered: Vec<_> = changes.iter().collect();
            ordered.sort_by_key(|change| {
                (change.path.extension() == Some("toml")) != (goal == Goal::Install)
            });
            for change in ordered {
                staged.push(Staged::new(&change.path, change.after.as_deref())?);
            }
            if changes
                .iter()
                .all(|change| files::read(&change.path).is_ok_and(|now| now == change.before))
            {
                staged.into_iter().try_for_each(Staged::commit)?;
                return Ok(changes);
            }
        }
        Err(Error::io(&changes[0].path)(std::io::Error::other(
            "another program keeps rewriting the settings",
        )))
    }
}

/// The two copies that are kept of a settings file.
pub(crate) struct Backup {
    /// The file before the latest write.
    previous: Utf8PathBuf,
    /// Its text before the install, as a JSON string, or `null` if there was no file.
    original: Utf8PathBuf,
}

impl Backup {
    pub fn of(installer: &Installer, path: &Utf8Path) -> Self {
        let name = format!(
            "{}-{}",
            hex::encode(&Sha256::digest(path.as_str())[..4]),
            path.file_name().unwrap_or_default()
        );
        let file = |ending| {
            installer
                .backups
                .join(&installer.manifest.name)
                .join(format!("{name}.{ending}"))
        };
        Self {
            previous: file("previous"),
            original: file("original"),
        }
    }

    pub fn original(&self) -> Option<Option<String>> {
        serde_json::from_str(&files::read(&self.original).ok()??).ok()
    }
}
