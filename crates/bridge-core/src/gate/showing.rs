//! What a model is shown of each file of a change.

use std::{cell::OnceCell, collections::BTreeSet, path::Path, time::Duration};

use bstr::ByteSlice;
use codex_peek_contract::{
    Change, Content, Diff, Edit, FileView, Remark, RepoPath, secrets::KnownSecrets,
};
use gix::{
    attrs::{
        Search, StateRef,
        search::{MetadataCollection, Outcome},
    },
    glob::search::pattern::List,
};
use similar::TextDiff;

use crate::{
    attribution::Files,
    git::{Blob, TEXT_LIMIT},
    sys::child,
};

pub(super) const UNREAD: FileView = FileView::LeftOut("over 1 GiB");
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
}

impl<'a> ChangeView<'a> {
    pub fn new(files: &'a Files<'a>, change: &'a Change) -> Self {
        Self {
            files,
            change,
            attributes: OnceCell::new(),
        }
    }

    /// How `edit` is shown. It may be only the newest part of what the change does to `path`.
    pub fn view(&self, path: &RepoPath, edit: &Edit) -> FileView {
        let [before, after] = match self.texts(path, edit) {
            Ok(texts) => texts.map(escaped),
            Err(view) => return view,
        };
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_lines(&before, &after);
        FileView::Hunks(diff.unified_diff().context_radius(5).to_string())
    }

    /// The paths that are only named, each with the reason.
    pub fn not_shown(&self) -> Vec<(RepoPath, &'static str)> {
        Diff::not_shown(self.change, |path, edit| {
            // The old version of a file that still exists hides it only if git encrypted it, so it need not be read.
            let mut edit = *edit;
            if edit.after.is_some() && !self.files.is_encrypted(edit.before) {
                edit.before = None;
            }
            match self.texts(path, &edit) {
                Err(FileView::Named(reason)) => Some(reason),
                _ => None,
            }
        })
    }

    /// The values that are masked in any version of the files, and those of the secret files near them.
    pub fn secrets(&self) -> KnownSecrets {
        let mut secrets = KnownSecrets::default();
        for (path, edit) in self.change.iter() {
            for text in [edit.before, edit.after]
                .into_iter()
                .filter_map(|side| self.files.text(path, side))
            {
                secrets.learn(path, &text.to_str_lossy());
            }
        }
        for folder in self.folders() {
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

        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(2))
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
                Err(FileView::LeftOut("text in UTF-16"))
            }
            (_, Some(Blob::Binary)) => Err(FileView::Named("binary")),
            (Some(Blob::Text(before)), Some(Blob::Text(after))) => Ok([before, after]),
            (_, Some(Blob::Text(_))) if edit.after.is_none() => {
                Err(FileView::Named("binary or very long"))
            }
            (Some(Blob::Binary), Some(Blob::Text(after))) => Ok([Vec::new(), after]),
            (_, Some(Blob::Text(_))) => Err(FileView::LeftOut("what it held before is not known")),
            (_, Some(Blob::OverLimit)) => Err(UNREAD),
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
        self.folders()
            .into_iter()
            .map(|folder| child(folder, b".gitattributes").into())
            .collect()
    }

    /// Each folder above a changed path.
    fn folders(&self) -> BTreeSet<&[u8]> {
        let mut folders = BTreeSet::from([&b""[..]]);
        for path in self.change.paths().map(RepoPath::as_bytes) {
            folders.extend(path.find_iter("/").map(|slash| &path[..slash]));
        }
        folders
    }
}

/// What some `.gitattributes` files say. The files in `.git` and in the home folder do not count, since no review
/// would see a change to them.
#[derive(Default)]
struct Attributes {
    search: Search,
    names: MetadataCollection,
}

impl Attributes {
    fn add(&mut self, file: &RepoPath, text: Option<Vec<u8>>) {
        let Some(text) = text.filter(|text| !text.is_empty()) else {
            return;
        };
        let source = Path::new("/").join(file.as_bytes().to_path_lossy());
        let allows_macros = !file.as_bytes().contains(&b'/');
        // A file that cannot be parsed hides nothing.
        if let Ok(list) = List::from_bytes(&text, source, Some(Path::new("/")), Default::default())
        {
            self.search
                .add_pattern_list(list, &mut self.names, allows_macros);
        }
    }

    fn is_generated(&self, path: &RepoPath) -> bool {
        self.value(path, "linguist-generated")
            .is_some_and(|value| value == "true")
    }

    fn value(&self, path: &RepoPath, name: &str) -> Option<String> {
        let mut found = Outcome::default();
        found.initialize_with_selection(&self.names, [name]);
        let case = gix::glob::pattern::Case::Sensitive;
        self.search.pattern_matching_relative_path(
            path.as_bytes().as_bstr(),
            case,
            Some(false),
            &mut found,
        );
        match found.iter_selected().next()?.assignment.state {
            StateRef::Set => Some("true".into()),
            state => state.as_bstr().map(ToString::to_string),
        }
    }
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
