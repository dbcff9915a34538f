//! What a model is shown of each file of a change.

mod attributes;
mod hunks;
mod packages;
mod renames;

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use codex_peek_contract::{
    Change, Content, Diff, Edit, FileView, Remark, RepoPath, secrets::KnownSecrets,
};

use self::attributes::Attributes;
use crate::{
    attribution::Files,
    git::{Blob, TEXT_LIMIT},
    sys::child,
};

/// How long the search for one file's shortest diff may take. After that the diff is longer, but still right.
const DIFF_TIME: Duration = Duration::from_secs(2);
/// How near to a changed line a remark must point to be about it.
const NEAR: usize = 3;
/// How much of a secret file is read for its values.
const SECRET_FILE_LIMIT: u64 = 64 * 1024;

/// The files of one change.
pub(crate) struct ChangeView<'a> {
    files: &'a Files<'a>,
    change: &'a Change,
    /// As they were before the change, and as they are.
    attributes: OnceCell<[Attributes; 2]>,
    /// After this, no further file is read.
    deadline: Option<Instant>,
}

impl<'a> ChangeView<'a> {
    pub fn new(files: &'a Files<'a>, change: &'a Change) -> Self {
        Self {
            files,
            change,
            attributes: OnceCell::new(),
            deadline: None,
        }
    }

    /// The same, but the files that are not diffed by `deadline` are left out.
    pub fn until(self, deadline: Instant) -> Self {
        Self {
            deadline: Some(deadline),
            ..self
        }
    }

    /// Tells how each edit of `part` is shown, which is the change or what a thread has not seen of it.
    pub fn viewer(&self, part: &Change) -> impl FnMut(&RepoPath, &Edit) -> FileView {
        let renames = self.renames(part);
        move |path, edit| {
            if self.is_late() {
                return FileView::LeftOut("no time was left for its diff");
            }
            let shown = match renames.get(path) {
                Some((from, old)) => self.renamed(from, old, path, edit),
                _ if Diff::is_lock_file(path) => self.packages(path, edit).map(FileView::Hunks),
                _ => self
                    .texts(path, edit)
                    .map(|texts| FileView::Hunks(self.hunks(texts))),
            };
            shown.unwrap_or_else(|view| view)
        }
    }

    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn diff_deadline(&self) -> Instant {
        let own = Instant::now() + DIFF_TIME;
        self.deadline.map_or(own, |deadline| deadline.min(own))
    }

    fn hunks(&self, texts: [Vec<u8>; 2]) -> String {
        let [before, after] = texts.map(escaped);
        hunks::unified(&before, &after, self.diff_deadline())
    }

    /// For each new file of `part` that is much like a deleted one, that one's path and edit.
    fn renames(&self, part: &Change) -> BTreeMap<RepoPath, (RepoPath, Edit)> {
        // The old text is then not shown, so it must be one that a reviewer could have been shown.
        let text_of = |path: &RepoPath, edit: &Edit| {
            if self.is_late() || Diff::only_names(path).is_some() {
                return None;
            }
            let [before, after] = self.texts(path, edit).ok()?;
            Some(if edit.after.is_none() { before } else { after })
        };
        renames::find(part, text_of)
    }

    fn renamed(
        &self,
        from: &RepoPath,
        old: &Edit,
        path: &RepoPath,
        new: &Edit,
    ) -> Result<FileView, FileView> {
        let [before, _] = self.texts(from, old)?;
        let [_, after] = self.texts(path, new)?;
        Ok(FileView::Renamed {
            from: from.clone(),
            hunks: self.hunks([before, after]),
        })
    }

    /// What has happened to the packages in a lock file. If that cannot be told, the file is only named.
    fn packages(&self, path: &RepoPath, edit: &Edit) -> Result<String, FileView> {
        let listed = || {
            let before = self.files.text(path, edit.before)?;
            let after = self.files.text(path, edit.after)?;
            packages::changes(path, &before.to_str_lossy(), &after.to_str_lossy())
        };
        if edit.after.is_none() && self.files.is_ignored_on_disk(path) {
            return Err(FileView::Named("lock file"));
        }
        listed().ok_or(FileView::Named("lock file"))
    }

    /// The paths that are only named, each with the reason.
    pub fn not_shown(&self) -> Vec<(RepoPath, &'static str)> {
        Diff::not_shown(self.change, |path, edit| {
            // The old version of a file that still exists hides it only if git encrypted it, so it need not be read.
            let mut newer = *edit;
            if edit.after.is_some() && !self.files.is_encrypted(edit.before) {
                newer.before = None;
            }
            let hidden = if Diff::is_lock_file(path) {
                self.packages(path, edit).err()
            } else {
                self.texts(path, &newer).err()
            };
            match hidden {
                Some(FileView::Named(reason)) => Some(reason),
                _ => None,
            }
        })
    }

    /// The values that are masked in any version of the files, and those of the secret files near them.
    pub fn secrets(&self) -> KnownSecrets {
        let mut secrets = KnownSecrets::default();
        // A file that there is no time for here is not diffed either.
        for (path, edit) in self.change.iter().take_while(|_| !self.is_late()) {
            for text in [edit.before, edit.after]
                .into_iter()
                .filter_map(|side| self.files.text(path, side))
            {
                secrets.learn(path, &text.to_str_lossy());
            }
        }
        for folder in folders_above(self.change) {
            for path in self.files.secret_files_in(folder) {
                let text = self
                    .files
                    .start_on_disk(&path, SECRET_FILE_LIMIT)
                    .unwrap_or_default();
                secrets.learn(&path, &text.to_str_lossy());
            }
        }
        secrets
    }

    /// Whether `remark` points at lines of a changed file that are not near any changed line.
    pub fn cites_old_lines(&self, remark: &Remark) -> bool {
        self.distance_from_changes(remark)
            .is_some_and(|distance| distance > NEAR)
    }

    /// In lines. It is not known for a remark about code that is no longer there.
    fn distance_from_changes(&self, remark: &Remark) -> Option<usize> {
        let path = RepoPath::from(remark.file.as_deref()?);
        let [before, after] = self
            .texts(&path, self.change.get(&path)?)
            .ok()?
            .map(escaped);
        let mut located = remark.clone();
        located.check_citation(&[&after]);
        if located.unconfirmed {
            return None;
        }
        let first = (located.line? as usize).checked_sub(1)?;
        let length = located.quote.map_or(1, |quote| quote.lines().count());

        let diff = similar::TextDiff::configure()
            .deadline(self.diff_deadline())
            .diff_lines(&before, &after);
        let changed = diff
            .ops()
            .iter()
            .filter(|step| step.tag() != similar::DiffTag::Equal)
            .map(|step| step.new_range());
        let distance = |lines: std::ops::Range<usize>| {
            let ahead = (lines.start + 1).saturating_sub(first + length);
            let behind = (first + 1).saturating_sub(lines.end);
            ahead.max(behind)
        };
        changed.map(distance).min()
    }

    /// The text before and after `edit`, or else why there is none to show.
    fn texts(&self, path: &RepoPath, edit: &Edit) -> Result<[Vec<u8>; 2], FileView> {
        let [earlier, current] = self.attributes();
        if earlier.is_generated(path) && current.is_generated(path) {
            return Err(FileView::Named("generated"));
        }
        // Someone who ignores a file does not want it sent.
        if edit.after.is_none() && self.files.is_ignored_on_disk(path) {
            return Err(FileView::Named("still on disk, but now ignored"));
        }
        let mut after = self.files.blob(path, edit.after);
        if after == Some(Blob::Binary) && earlier.value(path, "filter").is_none() {
            // Git LFS hides a file behind a pointer, which counts only if it did so before the change.
            after = self.text_on_disk(path, edit.after).or(after);
        }
        match (self.files.blob(path, edit.before), after) {
            (Some(Blob::Secret), _) | (_, Some(Blob::Secret)) => {
                Err(FileView::Named("holds secrets that git encrypts"))
            }
            (_, Some(Blob::Binary)) if self.is_utf16(path) => {
                let texts = self.utf16_texts(path, edit);
                texts.ok_or(FileView::LeftOut(
                    "text in UTF-16, of which a version was not kept",
                ))
            }
            (_, Some(Blob::Binary)) => Err(FileView::Named("binary")),
            (Some(Blob::Text(before)), Some(Blob::Text(after))) => Ok([before, after]),
            (_, Some(Blob::Text(_))) if edit.after.is_none() => {
                Err(FileView::Named("binary or very long"))
            }
            (Some(Blob::Binary), Some(Blob::Text(after))) => Ok([Vec::new(), after]),
            (_, Some(Blob::Text(_))) => Err(FileView::LeftOut("what it held before is not known")),
            (_, Some(Blob::OverLimit)) => {
                Err(FileView::LeftOut("over the limit of 1 GiB for a file"))
            }
            (_, Some(Blob::LongText)) => Err(FileView::LeftOut("over 4 MiB")),
            _ => Err(FileView::LeftOut("unreadable")),
        }
    }

    fn text_on_disk(&self, path: &RepoPath, content: Content) -> Option<Blob> {
        if !self.files.holds_now(path, content) {
            return None;
        }
        let bytes = self.files.start_on_disk(path, TEXT_LIMIT + 1)?;
        Some(Blob::from(bytes))
    }

    /// Git takes it for binary, but PowerShell scripts and the like are code.
    fn is_utf16(&self, path: &RepoPath) -> bool {
        self.files
            .start_on_disk(path, 2)
            .is_some_and(|start| matches!(start[..], [0xff, 0xfe] | [0xfe, 0xff]))
    }

    /// We keep no copy of a file that git takes for binary, so each version must be on disk or in git.
    fn utf16_texts(&self, path: &RepoPath, edit: &Edit) -> Option<[Vec<u8>; 2]> {
        let text_of = |content: Content| {
            if let Some(text) = self.files.text(path, content) {
                return Some(text);
            }
            let bytes = if self.files.holds_now(path, content) {
                self.files.start_on_disk(path, TEXT_LIMIT + 1)?
            } else {
                let (repository, _) = self.files.repositories.around(path.as_bytes())?;
                self.files
                    .repositories
                    .trees(repository)?
                    .bytes(content?.id)?
            };
            match bytes.split_at_checked(2)? {
                _ if bytes.len() as u64 > TEXT_LIMIT => None,
                ([0xff, 0xfe], text) => Some(String::from_utf16le_lossy(text).into()),
                ([0xfe, 0xff], text) => Some(String::from_utf16be_lossy(text).into()),
                _ => None,
            }
        };
        Some([text_of(edit.before)?, text_of(edit.after)?])
    }

    fn attributes(&self) -> &[Attributes; 2] {
        self.attributes.get_or_init(|| {
            let mut earlier = Attributes::default();
            let mut current = Attributes::default();
            for file in self.attribute_files() {
                let now = self.files.content(&file);
                let edit = self.change.get(&file).copied().unwrap_or(Edit {
                    before: now,
                    after: now,
                });
                earlier.add(&file, self.files.text(&file, edit.before));
                current.add(&file, self.files.text(&file, edit.after));
            }
            [earlier, current]
        })
    }

    /// The `.gitattributes` of each folder above a changed path, outer ones first.
    fn attribute_files(&self) -> Vec<RepoPath> {
        folders_above(self.change)
            .into_iter()
            .map(|folder| child(folder, b".gitattributes").into())
            .collect()
    }
}

/// Each folder above a path of `change`, outer ones first.
pub(super) fn folders_above(change: &Change) -> BTreeSet<&[u8]> {
    let mut folders = BTreeSet::from([&b""[..]]);
    for path in change.paths().map(RepoPath::as_bytes) {
        folders.extend(path.find_iter("/").map(|slash| &path[..slash]));
    }
    folders
}

/// Escapes keep a change visible that is only in NUL bytes, or in bytes which are not UTF-8.
fn escaped(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes).unwrap_or_else(|error| {
        let chunks = error.as_bytes().utf8_chunks();
        chunks
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    });
    if text.contains('\0') {
        text.replace('\0', "\\x00")
    } else {
        text
    }
}
