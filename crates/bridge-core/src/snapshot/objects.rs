//! The private store of content that git does not have, so that a diff can show what a file held before.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use codex_peek_contract::BlobId;

use crate::{git::Blob, sys::files};

/// A stored object is its kind's letter, followed by the text if it has one.
const KINDS: [(u8, Blob); 5] = [
    (b'B', Blob::Binary),
    (b'L', Blob::LongText),
    (b'S', Blob::Secret),
    (b'O', Blob::OverLimit),
    (b'U', Blob::Unreadable),
];

#[derive(Clone, Debug)]
pub(super) struct Objects {
    pub folder: PathBuf,
    pub read_only: bool,
}

impl Objects {
    pub fn keep(&self, id: BlobId, blob: &Blob) -> io::Result<()> {
        if self.read_only {
            return Ok(());
        }

        // An object that is in use again must look new to `prune`. If it cannot be touched, it is written anew.
        let path = self.folder.join(id.to_string());
        let touched = std::fs::File::open(&path)
            .and_then(|file| file.set_modified(std::time::SystemTime::now()));
        if touched.is_ok() {
            return Ok(());
        }

        let stored = match blob {
            Blob::Text(text) => [b"T", text.as_slice()].concat(),
            _ => KINDS
                .iter()
                .filter(|(_, kind)| kind == blob)
                .map(|(letter, _)| *letter)
                .collect(),
        };
        files::replace(&path, &stored)
    }

    /// `None` if the object is missing or cannot be read.
    pub fn get(&self, id: BlobId) -> Option<Blob> {
        let stored = std::fs::read(self.folder.join(id.to_string())).ok()?;
        match stored.split_first()? {
            (b'T', text) => Some(Blob::Text(text.to_vec())),
            (letter, _) => KINDS
                .into_iter()
                .find(|(kind, _)| kind == letter)
                .map(|(_, blob)| blob),
        }
    }

    /// The contents that git stores encrypted.
    pub fn secrets(&self) -> HashSet<BlobId> {
        let mut secrets = HashSet::new();
        for path in files::list(&self.folder).unwrap_or_default() {
            // A secret is stored as its letter alone, so no longer file has to be read.
            let is_one_letter = path.metadata().is_ok_and(|file| file.len() == 1);
            if is_one_letter
                && let Some(id) = id_of(&path)
                && self.get(id) == Some(Blob::Secret)
            {
                secrets.insert(id);
            }
        }
        secrets
    }

    /// Removes what is not `needed`, unless a snapshot that is being taken may be about to need it.
    pub fn prune(&self, needed: &HashSet<BlobId>, grace: Duration) -> io::Result<()> {
        for path in files::list(&self.folder)? {
            let is_needed = id_of(&path).is_some_and(|id| needed.contains(&id));
            if !is_needed && files::is_older_than(&path, grace) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

fn id_of(path: &Path) -> Option<BlobId> {
    path.file_name()?.to_str()?.parse().ok()
}
