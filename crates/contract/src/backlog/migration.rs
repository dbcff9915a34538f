//! Taking in the work that version 0.1.0 kept in each worktree's ledger.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Backlog, Origin, sightings::Sightings};
use crate::{Ledger, gate::Debt};

impl Backlog {
    /// Moves here the debt, the stashed debt and the findings that `ledger` has from version 0.1.0, or from use
    /// without a [`Tracker`](super::Tracker). Call it once for each worktree, and store both.
    pub fn take_in(&mut self, worktree: &str, ledger: &mut Ledger, now: Timestamp) {
        let in_files = self.take_in_debt(worktree, &mut ledger.debt, now);
        self.findings.learn(ledger, &in_files);

        let seen = &mut ledger.whereabouts;
        seen.in_files = in_files;
        seen.requested_in_files =
            seen.requested
                .take_in_debt(worktree, &mut ledger.requested_edits, now);
    }

    /// Returns where the edits are that were in the files.
    fn take_in_debt(&mut self, worktree: &str, debt: &mut Debt, now: Timestamp) -> Sightings {
        let origin = self.add_origin(&Origin {
            worktree: worktree.to_owned(),
            ..Origin::default()
        });
        for (path, edits) in std::mem::take(&mut debt.stashed) {
            for edit in edits {
                self.add_unread(path.clone(), edit, origin, now);
            }
        }

        let mut in_files = Sightings::default();
        for (path, &edit) in debt.change.iter() {
            let id = self.add_unread(path.clone(), edit, origin, now);
            in_files.note(path, edit, BTreeSet::from([id]));
        }
        self.note_present(worktree.to_owned(), in_files.ids(), now);
        in_files
    }
}
