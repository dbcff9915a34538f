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
        let path = self.folder.join(id.to_string());
        // An object that is in use again must look new to `prune`.
        if self.read_only
            || std::fs::File::open(&path)
                .and_then(|file| file.set_modified(std::time::SystemTime::now()))
                .is_ok()
        {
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

    pub fn get(&self, id: BlobId) -> Option<Blob> {
        match std::fs::read(self.folder.join(id.to_string()))
            .ok()?
            .split_first()?
        {
            (b'T', text) => Some(Blob::Text(text.to_vec())),
            (letter, _) => KINDS
                .into_iter()
                .find(|(kind, _)| kind == letter)
                .map(|(_, blob)| blob),
        }
    }

    /// The contents that git stores encrypted.
    pub fn secrets(&self) -> HashSet<BlobId> {
        let all = files::list(&self.folder).unwrap_or_default();
        let without_text = all
            .iter()
            .filter(|path| path.metadata().is_ok_and(|file| file.len() == 1));
        without_text
            .filter_map(|path| id_of(path))
            .filter(|id| self.get(*id) == Some(Blob::Secret))
            .collect()
    }

    /// Removes what is not `needed`, unless a snapshot that is being taken may be about to need it.
    pub fn prune(&self, needed: &HashSet<BlobId>, grace: Duration) -> io::Result<()> {
        for path in files::list(&self.folder)? {
            if id_of(&path).is_none_or(|id| !needed.contains(&id))
                && files::is_older_than(&path, grace)
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

fn id_of(path: &Path) -> Option<BlobId> {
    path.file_name()?.to_str()?.parse().ok()
}
