//! How the files differ from a commit, where there is no earlier snapshot to go by.

use std::{collections::HashMap, path::Path};

use codex_peek_contract::{Change, Contract, Edit};
use jiff::Timestamp;

use super::{Attribution, Baseline, Checkout};
use crate::{
    git::Marks,
    snapshot::Stamp,
    sys::{Result, join},
};

impl Attribution<'_> {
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
                .filter(|start| start.is_none_or(|id| trees.has_object(&id)));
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

impl Baseline {
    /// The baseline of a turn that comes to `checkout` only after the marks `earlier` were taken elsewhere. It counts
    /// the files that were written since as the turn's, less the changes that the gate here has `already_met`.
    pub fn late(checkout: &Checkout, earlier: &Marks, already_met: &[Change]) -> Result<Self> {
        let worktree = checkout.worktree();
        // A plain folder has no commit to compare with.
        let previous = match worktree.newest()? {
            // Another process may have replaced and pruned it since.
            Some(newest) if !checkout.is_git() => worktree.stored(newest).ok(),
            _ => None,
        };
        let snapshot = worktree.snapshot()?;
        let attribution = Attribution::new(checkout, &Contract::default(), &snapshot)?;
        let marks = earlier.extended_to(snapshot.repositories());

        let repositories = &attribution.files.repositories;
        let mut unseen = match repositories.around(b"") {
            Some((top, _)) => attribution.since_commit(repositories.head_at(&marks, top))?,
            None => previous
                .map(|previous| snapshot.since(&previous))
                .unwrap_or_default(),
        };
        unseen.retain(|path, edit| {
            let is_met = |change: &Change| {
                change
                    .get(path)
                    .is_some_and(|known| known.after == edit.after)
            };
            may_have_changed_since(&join(checkout.root(), path.as_bytes()), marks.time)
                && !already_met.iter().any(is_met)
        });
        Ok(Self {
            generation: snapshot.generation(),
            marks,
            unseen: Some(unseen),
            excluded: None,
            is_visit: false,
        })
    }
}

fn may_have_changed_since(file: &Path, time: Timestamp) -> bool {
    // A deletion shows in the time of the nearest folder that is left.
    let nearest = file
        .ancestors()
        .find_map(|place| place.symlink_metadata().ok());
    nearest.is_none_or(|found| i128::from(Stamp::from(found).changed) >= time.as_nanosecond())
}
