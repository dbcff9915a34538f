//! Finding the id of each file: from the last snapshot, from git's index, or as a last resort by reading it.

use codex_peek_contract::{BlobId, Entry, FileMode};

use super::{Context, Scan, Visit};
use crate::{
    snapshot::{
        content::{FILE_LIMIT, FileHasher, Filter},
        disk::{Kind, Stamp},
        layout::{FileView, FolderView, Reader, Writer},
        rules::{Rules, Tracked, TrackedFile, TrackedNames},
    },
    sys::{Result, child},
};

/// A file of the new snapshot.
pub(super) struct DraftFile {
    name: Vec<u8>,
    stamp: Stamp,
    mode: FileMode,
    /// `None` if the file has yet to be read.
    id: Option<BlobId>,
}

impl DraftFile {
    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    pub fn bytes_to_read(&self) -> u64 {
        if self.has_id() || self.stamp.size > FILE_LIMIT {
            return 0;
        }
        self.stamp.size
    }
}

/// Gives each file the id that the last snapshot or the index has for it, if its stamp proves that id current.
pub(super) fn stat_files(
    context: &mut Context,
    visit: &Visit<'_, '_>,
    names: Vec<Vec<u8>>,
    last: Option<FolderView<'_>>,
    tracked: &TrackedNames,
) -> Result<Vec<DraftFile>> {
    let relative = context.relative(visit.path);
    let last_files = Reader(last.map_or(&[], |last| last.files));
    let mut last_files = last_files.all(Reader::file).peekable();

    let mut files = Vec::with_capacity(names.len());
    for name in names {
        // Both lists are sorted by name, so one pass pairs them up.
        while last_files
            .next_if(|file| file.name < name.as_slice())
            .is_some()
        {}
        let known = last_files.next_if(|file| file.name == name);
        let staged = match tracked.get(&name) {
            Some(Tracked::File(file)) => Some(file),
            _ => None,
        };

        let Some(stat) = visit.folder.as_ref().and_then(|folder| folder.stat(&name)) else {
            if let Some(Entry { mode, id }) = sparse_entry(staged, known) {
                files.push(DraftFile {
                    name,
                    stamp: Stamp::ABSENT,
                    mode,
                    id: Some(id),
                });
            }
            continue;
        };
        let staged_mode = staged.map(|staged| staged.entry.mode);
        let Some(mode) = commit_mode(&context.rules, stat.kind, staged_mode) else {
            continue;
        };

        let id = if let Some(known) = known
            && known.stamp == stat.stamp
            && let Some(entry) = known.entry()
        {
            Some(entry.id)
        } else if let Some(staged) = staged
            && staged.is_current(stat.stamp)
            && !has_foreign_filter(context, relative, &name)?
        {
            Some(staged.entry.id)
        } else {
            None
        };
        files.push(DraftFile {
            name,
            stamp: stat.stamp,
            mode,
            id,
        });
    }
    Ok(files)
}

/// What a file that is not on disk counts as holding. `None` means that it was deleted, and not merely left out by a
/// sparse checkout.
fn sparse_entry(staged: Option<&TrackedFile>, known: Option<FileView<'_>>) -> Option<Entry> {
    if let Some(staged) = staged {
        return staged.skips_worktree.then_some(staged.entry);
    }
    known.filter(|file| file.stamp == Stamp::ABSENT)?.entry()
}

/// The mode that a commit would give a file, or `None` if git stores no such file. Where the file system has no links
/// or no executable bit, the index decides.
fn commit_mode(rules: &Rules, kind: Kind, staged: Option<FileMode>) -> Option<FileMode> {
    let mode = match (kind, staged) {
        (Kind::Folder | Kind::Special, _) => return None,
        (Kind::Symlink, _) => FileMode::Symlink,
        (_, Some(FileMode::Symlink)) if !rules.has_symlinks => FileMode::Symlink,
        (_, Some(FileMode::Executable)) if !rules.trusts_modes => FileMode::Executable,
        (Kind::Executable, _) if rules.trusts_modes => FileMode::Executable,
        _ => FileMode::File,
    };
    Some(mode)
}

/// Whether git passes the file through a program that we do not run, so that the id in the index is of no use.
fn has_foreign_filter(context: &mut Context, folder: &[u8], name: &[u8]) -> Result<bool> {
    let (rules, Some(converter)) = context.rules_and_converter()? else {
        return Ok(false);
    };
    if !converter.has_foreign_filters() {
        return Ok(false);
    }
    let filter = converter.filter(rules, &child(folder, name));
    Ok(matches!(filter, Filter::Foreign { .. }))
}

impl Scan<'_> {
    /// Reads the files that have no id yet, and returns the encoded entries of the folder.
    pub(super) fn read_and_encode(
        &self,
        context: &mut Context,
        folder: &[u8],
        files: Vec<DraftFile>,
    ) -> Result<Vec<u8>> {
        let mut entries = Writer::default();
        for file in files {
            let id = match file.id {
                Some(id) => id,
                None => self.read_id(context, folder, &file)?,
            };
            let stamp = file.stamp.trusted_before(self.start);
            entries.file(
                &file.name,
                stamp,
                Entry {
                    mode: file.mode,
                    id,
                },
            );
        }
        Ok(entries.0)
    }

    fn read_id(&self, context: &mut Context, folder: &[u8], file: &DraftFile) -> Result<BlobId> {
        let path = child(context.relative(folder), &file.name);
        let (rules, converter) = context.rules_and_converter()?;
        let mut hasher = FileHasher {
            rules,
            converter,
            objects: self.objects,
        };
        hasher.id(&path, file.mode, file.stamp)
    }
}
