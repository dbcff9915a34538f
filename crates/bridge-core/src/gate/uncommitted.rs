//! How the files differ from a commit, where there is no earlier snapshot to go by.

use std::collections::HashMap;

use codex_peek_contract::{Change, Contract, Edit, Proof};
use rusqlite::params;

use super::{Reckoning, turn::Baseline};
use crate::{
    Project,
    error::Result,
    git::Marks,
    snapshot::{Stamp, join},
};

impl Reckoning<'_> {
    /// From the commit `base`, or else HEAD, to the files as they are, less what the contract ignores.
    pub fn since_commit(&self, base: Option<gix::ObjectId>) -> Result<Change> {
        let mut before = HashMap::new();
        // Where each submodule starts: at the commit that the outer one names, or from nothing if it was added since.
        let mut starts = base
            .map(|base| (Vec::new(), Some(base)))
            .into_iter()
            .collect::<HashMap<_, _>>();
        for repository in self.files.repositories.each() {
            let Some(trees) = self.files.repositories.trees(repository) else {
                continue;
            };
            let named = starts
                .get(&repository.prefix)
                .filter(|start| start.is_none_or(|id| trees.repository.has_object(id)));
            let start = named.copied().unwrap_or(trees.head());
            let (files, submodules) = trees.difference(&repository.prefix, [None, start])?;
            before.extend(files.into_iter().map(|(path, edit)| (path, edit.after)));
            starts.extend(
                submodules
                    .into_iter()
                    .map(|(path, [_, commit])| (path, commit)),
            );
            let (_, moved) = trees.difference(&repository.prefix, [start, trees.head()])?;
            starts.extend(moved.into_iter().map(|(path, [commit, _])| (path, commit)));
        }
        let present = self.snapshot.files().filter_map(|(path, entry)| {
            let edit = Edit {
                before: before.remove(&path).flatten(),
                after: Some(entry),
            };
            (edit.before != edit.after).then_some((path, edit))
        });
        let mut edits: Vec<_> = present.collect();
        edits.extend(before.into_iter().map(|(path, before)| {
            (
                path,
                Edit {
                    before,
                    after: None,
                },
            )
        }));
        Ok(edits
            .into_iter()
            .filter(|(path, _)| !self.ignored.matches(path))
            .collect())
    }
}

impl Project {
    /// The baseline of a turn that comes here only after `earlier` were taken, with the files that were written since.
    pub(super) fn late_baseline(&self, earlier: &Marks) -> Result<Baseline> {
        let last = self
            .worktree
            .newest()?
            .filter(|_| !self.is_git())
            .and_then(|last| self.worktree.stored(last).ok());
        let snapshot = self.worktree.snapshot()?;
        let (reckoning, marks) = (
            Reckoning::new(self, &Contract::default(), &snapshot)?,
            earlier.extended_to(&snapshot),
        );
        let repositories = &reckoning.files.repositories;
        let mut unseen = match repositories.around(b"") {
            Some((top, _)) => reckoning.since_commit(repositories.head_at(&marks, top))?,
            None => last.map(|last| snapshot.since(&last)).unwrap_or_default(),
        };
        // The gate here has already met what other turns wrote.
        let sql = "SELECT json FROM proofs WHERE project = ? AND time >= ?";
        let proofs: Vec<Proof> = self
            .bridge
            .read(|store| store.records(sql, params![&*self.key, marks.time.as_millisecond()]))?;
        let met: Vec<_> = proofs
            .into_iter()
            .map(|proof| proof.change)
            .chain([self.books()?.ledger.debt()])
            .collect();
        unseen.retain(|path, edit| {
            // A deletion shows in the folder's time.
            let file = join(self.root(), path.as_bytes());
            let stamp = file
                .ancestors()
                .find_map(|place| place.symlink_metadata().ok())
                .map(Stamp::from);
            stamp.is_none_or(|stamp| i128::from(stamp.changed) >= marks.time.as_nanosecond())
                && met.iter().all(|change| {
                    change
                        .get(path)
                        .is_none_or(|known| known.after != edit.after)
                })
        });
        Ok(Baseline {
            generation: snapshot.generation(),
            marks,
            unseen: Some(unseen),
            excluded: None,
        })
    }
}
