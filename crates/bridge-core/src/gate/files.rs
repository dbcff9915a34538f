//! A worktree's files as a model is shown them, and the check of what it cites.

use std::{
    io::Read,
    path::{Component, PathBuf},
    time::Duration,
};

use codex_peek_contract::{Change, Content, Edit, FileView, Remark, RepoPath, secrets::is_secret_file};
use similar::TextDiff;

use crate::{
    Project, Snapshot,
    git::Repositories,
    snapshot::{Blob, TEXT_LIMIT, join},
};

pub(super) const UNREAD: FileView = FileView::LeftOut("over 1 GiB");

pub(crate) struct Files<'a> {
    project: &'a Project,
    snapshot: &'a Snapshot,
    pub repositories: Repositories<'a>,
}

impl<'a> Files<'a> {
    pub fn new(project: &'a Project, snapshot: &'a Snapshot) -> Self {
        Self { project, snapshot, repositories: Repositories::new(project.root(), snapshot) }
    }

    pub fn blob(&self, path: &RepoPath, content: Content) -> Option<Blob> {
        let Some(entry) = content else { return Some(Blob::Text(Vec::new())) };
        self.project.worktree.object(entry.id).or_else(|| self.repositories.blob(path, entry.id))
    }

    pub fn text(&self, path: &RepoPath, content: Content) -> Option<Vec<u8>> {
        if let Blob::Text(text) = self.blob(path, content)? { Some(text) } else { None }
    }

    pub fn view(&self, path: &RepoPath, edit: &Edit) -> FileView {
        if self.repositories.is_generated(path) {
            return FileView::Named("generated");
        }
        // Someone who ignores a file does not want it sent.
        if edit.after.is_none()
            && join(self.project.root(), path.as_bytes()).is_file()
            && self.snapshot.get(path).is_none()
        {
            return FileView::Named("still on disk, but git now ignores it: do not open it");
        }
        let (before, after) = match (self.blob(path, edit.before), self.blob(path, edit.after)) {
            (Some(Blob::Secret), _) | (_, Some(Blob::Secret)) => {
                return FileView::Named("git stores it encrypted: do not open it");
            }
            (_, Some(Blob::Binary)) if self.is_utf16(path) => return FileView::LeftOut("text in UTF-16"),
            (_, Some(Blob::Binary)) => return FileView::Named("binary"),
            (Some(Blob::Text(before)), Some(Blob::Text(after))) => (before, after),
            (_, Some(Blob::Text(_))) if edit.after.is_none() => return FileView::Named("binary or very long"),
            (Some(Blob::Binary), Some(Blob::Text(after))) => (Vec::new(), after),
            (_, Some(Blob::Text(_))) => return FileView::LeftOut("what it held before is not known"),
            (_, Some(Blob::OverLimit)) => return UNREAD,
            (_, Some(Blob::LongText)) => return FileView::LeftOut("over 4 MiB"),
            _ => return FileView::LeftOut("unreadable"),
        };
        // Escapes keep a change visible that is only in bytes which are not UTF-8.
        let [before, after] = [before, after].map(|bytes| {
            String::from_utf8(bytes).unwrap_or_else(|error| {
                error
                    .as_bytes()
                    .utf8_chunks()
                    .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
                    .collect()
            })
        });
        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&before, &after);
        FileView::Hunks(diff.unified_diff().context_radius(5).to_string())
    }

    /// Git takes it for binary, but PowerShell scripts and the like are code.
    fn is_utf16(&self, path: &RepoPath) -> bool {
        let (file, mut start) = (std::fs::File::open(join(self.project.root(), path.as_bytes())), [0; 2]);
        file.and_then(|mut file| file.read_exact(&mut start)).is_ok() && matches!(start, [0xff, 0xfe] | [0xfe, 0xff])
    }

    pub fn check_citation(&self, remark: &mut Remark, change: &Change) {
        let Some(cited) = remark.file.as_deref().map(PathBuf::from) else { return };
        let relative = cited.strip_prefix(self.project.root()).unwrap_or(&cited);
        let spellings = [Ok(relative), relative.strip_prefix("a"), relative.strip_prefix("b")].into_iter().flatten();
        let mut paths = spellings.filter_map(|path| {
            let parts = path.components().filter(|part| *part != Component::CurDir);
            let parts = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
            Some(RepoPath::from(parts.collect::<Option<Vec<_>>>()?.join("/")))
        });
        let on_disk = |path: &RepoPath| {
            Some(join(self.project.root(), path.as_bytes()))
                .filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
        };
        let known = paths
            .find(|path| change.get(path).is_some() || self.snapshot.get(path).is_some() || on_disk(path).is_some());
        let Some(path) = known else { return remark.check_citation(&[""; 0]) };
        remark.file = Some(path.to_string());
        if is_secret_file(&path) {
            remark.quote = None;
            return;
        }
        let sides = change.get(&path).map_or([self.snapshot.get(&path), None], |edit| [edit.after, edit.before]);
        let stored = sides.into_iter().filter_map(|side| self.text(&path, side));
        let ignored = on_disk(&path)
            .filter(|file| sides == [None; 2] && file.metadata().is_ok_and(|file| file.len() <= TEXT_LIMIT));
        let versions = stored.chain(ignored.and_then(|file| std::fs::read(file).ok())).chain([Vec::new()]);
        remark.check_citation(&versions.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect::<Vec<_>>());
    }
}
