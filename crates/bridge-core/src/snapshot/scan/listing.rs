//! Which names in a folder belong in the snapshot.

use std::{collections::BTreeMap, fs::DirEntry};

use super::{Context, Scan};
use crate::{
    snapshot::{
        layout::Reader,
        rules::{Tracked, TrackedNames},
    },
    sys::{Result, below, child, join},
};

/// The names in one folder. Both lists are sorted.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<Vec<u8>>,
    pub subfolders: Vec<Vec<u8>>,
}

impl Listing {
    /// Takes the names from the encoded lists of a folder's record.
    pub fn decode(subfolders: &[u8], files: &[u8]) -> Self {
        let files = Reader(files).all(Reader::file);
        let subfolders = Reader(subfolders).all(Reader::bytes);
        Self {
            files: files.map(|file| file.name.to_vec()).collect(),
            subfolders: subfolders.map(<[u8]>::to_vec).collect(),
        }
    }
}

impl Scan<'_> {
    /// The names that are tracked or not ignored, with those that a sparse checkout has left out.
    pub(super) fn list(
        &self,
        context: &mut Context,
        path: &[u8],
        exists: bool,
        tracked: &TrackedNames,
    ) -> Result<Listing> {
        let relative = context.relative(path);
        let mut is_folder_by_name = BTreeMap::new();

        // Like git, we pass over a folder or an entry that we may not read.
        if exists && let Ok(entries) = std::fs::read_dir(join(self.root, path)) {
            for entry in entries.flatten() {
                let name = entry.file_name().into_encoded_bytes();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if name == b".git" || (is_folder && self.is_state_folder(&entry)) {
                    continue;
                }

                let is_tracked = match tracked.get(&name) {
                    Some(Tracked::File(_)) => !is_folder,
                    Some(Tracked::Folder { .. } | Tracked::Submodule) => is_folder,
                    None => false,
                };
                if is_tracked
                    || self.is_revealed(path, &name)
                    || !context
                        .rules
                        .is_ignored(&child(relative, &name), is_folder)?
                {
                    is_folder_by_name.insert(name, is_folder);
                }
            }
        }

        // What a sparse checkout has left out is only in the index.
        for (name, tracked) in tracked {
            let is_folder = match tracked {
                Tracked::File(file) if file.skips_worktree => false,
                Tracked::Folder { is_sparse: true } => true,
                _ => continue,
            };
            is_folder_by_name.entry(name.clone()).or_insert(is_folder);
        }

        let mut listing = Listing::default();
        for (name, is_folder) in is_folder_by_name {
            if is_folder {
                listing.subfolders.push(name);
            } else {
                listing.files.push(name);
            }
        }
        Ok(listing)
    }

    fn is_state_folder(&self, entry: &DirEntry) -> bool {
        // Comparing the names first saves building a path for each folder.
        self.state.file_name() == Some(&entry.file_name()) && entry.path() == self.state
    }

    /// Whether `name` in `folder` is a revealed file, or a folder with one.
    fn is_revealed(&self, folder: &[u8], name: &[u8]) -> bool {
        self.revealed
            .iter()
            .any(|file| below(&child(folder, name), file.as_bytes()).is_some())
    }
}
