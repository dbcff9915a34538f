//! Findings go with the edits that they are about, into whichever worktree holds those.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{EditId, sightings::Sightings};
use crate::{Finding, FindingId, FindingState, Ledger, Record};

/// How many ended findings are remembered, for the worktrees that still have a copy.
const REMEMBERED: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SharedFindings {
    standing: BTreeMap<FindingId, Shared>,
    ended: BTreeSet<FindingId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Shared {
    finding: Finding,
    edits: BTreeSet<EditId>,
}

impl SharedFindings {
    /// Ties each finding of `ledger` to the edits that its review was about.
    pub fn learn(&mut self, ledger: &Ledger, sightings: &Sightings) {
        for finding in &ledger.findings {
            let paths = ledger.paths_of(finding).iter();
            let mut edits: BTreeSet<_> = paths.flat_map(|path| sightings.ids_at(path)).collect();
            if let Some(earlier) = self.standing.remove(&finding.id) {
                edits.extend(earlier.edits);
            }
            if !edits.is_empty() {
                let finding = finding.clone();
                self.standing.insert(finding.id, Shared { finding, edits });
            }
        }
    }

    /// Ties the findings of the `earlier` edits to the `later` one, which builds on them or is meant to fix them.
    pub fn pass_on(&mut self, earlier: &BTreeSet<EditId>, later: EditId) {
        for shared in self.standing.values_mut() {
            if !shared.edits.is_disjoint(earlier) {
                shared.edits.insert(later);
            }
        }
    }

    /// Notes the findings that have ended. One that was dropped has only lost sight of its work.
    pub fn note_ended(&mut self, records: &[Record]) {
        for record in records {
            if let Record::Closed(finding) = record
                && finding.state != FindingState::Dropped
                && self.standing.remove(&finding.id).is_some()
            {
                self.ended.insert(finding.id);
            }
        }
        while self.ended.len() > REMEMBERED {
            self.ended.pop_first();
        }
    }

    /// Gives `ledger` the findings of the edits that its worktree holds, and takes those whose edits have left or
    /// that have ended elsewhere.
    pub fn hand_to(&self, ledger: &mut Ledger, in_files: &Sightings, in_commit: &Sightings) {
        ledger
            .findings
            .retain(|finding| !self.ended.contains(&finding.id));
        for Shared { finding, edits } in self.standing.values() {
            let in_debt = in_files.paths_with(edits).filter(|path| ledger.owes(path));
            // Where the file has other debt, a review of that would be asked about code that it is not shown.
            let only_committed = in_commit
                .paths_with(edits)
                .filter(|path| !ledger.owes(path));
            let paths: Vec<_> = in_debt.chain(only_committed).cloned().collect();
            if !paths.is_empty() {
                ledger.take_up(finding, paths);
            } else {
                ledger.put_away(finding.id);
            }
        }
    }

    pub fn forget_ended_edits(&mut self, is_owed: impl Fn(&EditId) -> bool) {
        self.standing.retain(|_, shared| {
            shared.edits.retain(&is_owed);
            !shared.edits.is_empty()
        });
    }
}
