//! The copies that are kept of each settings file.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    Error, Installer,
    files::{self, StagedWrite},
};

/// The two copies of one settings file.
pub(crate) struct Backup {
    /// The file before the latest write.
    previous: Utf8PathBuf,
    /// Its text before the install, as a JSON string, or `null` if there was no file.
    original: Utf8PathBuf,
}

/// A settings file as it was before the install.
pub(crate) struct Original {
    /// `None` means that the file did not exist.
    pub text: Option<String>,
}

impl Backup {
    pub fn of(installer: &Installer, path: &Utf8Path) -> Self {
        // The hash tells apart files that have the same name in different folders.
        let hash = hex::encode(&Sha256::digest(path.as_str())[..4]);
        let name = path.file_name().unwrap_or_default();
        let folder = installer.backups.join(&installer.manifest.name);
        Self {
            previous: folder.join(format!("{hash}-{name}.previous")),
            original: folder.join(format!("{hash}-{name}.original")),
        }
    }

    pub fn has_original(&self) -> bool {
        self.original.exists()
    }

    /// Returns `None` if the copy is missing or damaged. That must not prevent an uninstall, which can still remove
    /// our entries without it.
    pub fn read_original(&self) -> Option<Original> {
        let Ok(Some(json)) = files::read(&self.original) else {
            return None;
        };
        let text = serde_json::from_str(&json).ok()?;
        Some(Original { text })
    }

    pub fn stage_previous(&self, text: Option<&str>) -> Result<StagedWrite, Error> {
        StagedWrite::new(&self.previous, text)
    }

    pub fn stage_original(&self, text: Option<&str>) -> Result<StagedWrite, Error> {
        StagedWrite::new(&self.original, Some(&json!(text).to_string()))
    }
}
