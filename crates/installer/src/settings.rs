//! The settings files that one plan or one status report works on.

use std::collections::{BTreeMap, btree_map::Entry};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Error, FileChange, Installer, Target, backup::Backup, document::Document, files};

/// Whether a hook file that its host would ignore is an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Validation {
    On,
    Off,
}

/// Reads each file once, and keeps all edits to it in memory.
pub(crate) struct Settings<'a> {
    installer: &'a Installer,
    validation: Validation,
    documents: BTreeMap<Utf8PathBuf, Document>,
}

impl<'a> Settings<'a> {
    pub fn new(installer: &'a Installer, validation: Validation) -> Self {
        Self {
            installer,
            validation,
            documents: BTreeMap::new(),
        }
    }

    /// One of `target`'s files, which is read on first use.
    pub fn open(&mut self, target: &Target, path: &Utf8Path) -> Result<&mut Document, Error> {
        let slot = match self.documents.entry(path.to_owned()) {
            Entry::Occupied(open) => return Ok(open.into_mut()),
            Entry::Vacant(slot) => slot,
        };

        let allows_comments = target.adapter().format().allows_comments;
        let mut document = Document::new(path, files::read(path)?, allows_comments)?;
        if self.validation == Validation::On && target.hook_files().contains(&path) {
            target.adapter().validate(&document)?;
        }
        if let Some(original) = Backup::of(self.installer, path).read_original() {
            document.remember_original(original.text);
        }
        Ok(slot.insert(document))
    }

    /// A file that [`Self::open`] has already read. Panics for any other.
    pub fn opened(&self, path: &Utf8Path) -> &Document {
        &self.documents[path]
    }

    /// The files whose content the edits have changed.
    pub fn into_changes(self) -> Vec<FileChange> {
        let mut changes = Vec::new();
        for document in self.documents.into_values() {
            let after = document.text_to_write();
            if after != document.on_disk {
                changes.push(FileChange {
                    path: document.path,
                    before: document.on_disk,
                    after,
                });
            }
        }
        changes
    }
}
