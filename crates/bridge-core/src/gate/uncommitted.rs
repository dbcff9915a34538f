//! How the files differ from a commit, where there is no earlier snapshot to go by.

use std::collections::HashMap;

use codex_peek_contract::{Change, Edit};

use super::Reckoning;
use crate::{
    error::Result,
    git::Marks,
    snapshot::{Stamp, join},
};

impl Reckoning<'_> {
    /// From the commit `base`, or else HEAD, to the files as they are, less what the contract ignores.
    pub fn since_commit(&self, base: Option<gix::ObjectId>) -> Result<Change> {
        let mut before = HashMap::new();
        // Where each submodule starts: at the commit that the outer one names, or from nothing if it was added since.
        let mut starts = base.map(|base| (Vec::new(), Some(base))).into_iter().collect::<HashMap<_, _>>();
        for repository in self.files.repositories.each() {
            let Some(trees) = self.files.repositories.trees(repository) else { continue };
            let named =
                starts.get(&repository.prefix).filter(|start| start.is_none_or(|id| trees.repository.has_object(id)));
            let start = named.copied().unwrap_or(trees.head());
            let (files, submodules) = trees.difference(&repository.prefix, [None, start])?;
            before.extend(files.into_iter().map(|(path, edit)| (path, edit.after)));
            starts.extend(submodules.into_iter().map(|(path, [_, commit])| (path, commit)));
            let (_, moved) = trees.difference(&repository.prefix, [start, trees.head()])?;
            starts.extend(moved.into_iter().map(|(path, [commit, _])| (path, commit)));
        }
        let present = self.snapshot.files().filter_map(|(path, entry)| {
            let edit = Edit { before: before.remove(&path).flatten(), after: Some(entry) };
            (edit.before != edit.after).then_some((path, edit))
        });
        let mut edits: Vec<_> = present.collect();
        edits.extend(before.into_iter().map(|(path, before)| (path, Edit { before, after: None })));
        Ok(edits.into_iter().filter(|(path, _)| !self.ignored.matches(path)).collect())
    }

    /// The files that were written after `marks` were taken, from what was committed then.
    pub fn written_since(&self, marks: &Marks) -> Result<Change> {
        let repositories = &self.files.repositories;
        let Some((top, _)) = repositories.around(b"") else { return Ok(Change::default()) };
        let mut change = self.since_commit(repositories.head_at(marks, top))?;
        change.retain(|path, _| {
            // A deletion shows in the folder's time.
            let file = join(self.project.root(), path.as_bytes());
            let stamp = file.ancestors().find_map(|place| place.symlink_metadata().ok()).map(Stamp::from);
            stamp.is_none_or(|stamp| i128::from(stamp.changed) >= marks.time.as_nanosecond())
        });
        if marks.knows(&top.dirs.common) {
            repositories.drop_imports(marks, &mut change, |path, content| self.files.text(path, content));
        }
        Ok(change)
    }
}
