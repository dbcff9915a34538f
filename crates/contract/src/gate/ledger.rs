use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Record, decide::Progress};
use crate::{
    Alert, Change, Content, Contract, Edit, Entry, Finding, FindingId, FindingState, Level, Observed, Proof, RepoPath,
    Subject, Work, debt::Debt, secrets::mask,
};

/// All that the gate remembers about one worktree. Keep it between calls; it serialises with serde.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub(super) debt: Debt,
    /// Whether the debt holds an interrupted turn's work, which the next turn that can write takes on.
    pub(super) interrupted: bool,
    /// The findings about changes that have not ended.
    pub(super) findings: Vec<Finding>,
    /// The paths of the review that they came from.
    pub(super) finding_paths: BTreeSet<RepoPath>,
    pub(super) last_finding: u32,
    pub(super) last_review: Option<LastReview>,
    pub(super) cooldown: Option<Cooldown>,
    pub(super) alerts: Vec<Alert>,
    pub(super) turns: BTreeMap<String, Progress>,
    #[serde(skip)]
    pub(super) records: Vec<Record>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LastReview {
    pub change: Change,
    pub contract: String,
    pub passed: bool,
    /// Whether findings, and nothing else, kept it from passing. Asking again would then cost a call for nothing.
    pub held_by_findings: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cooldown {
    pub since: Timestamp,
    pub cause: String,
    pub contract: String,
}

/// Where the work in a worktree stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Nothing is owed.
    Clean,
    /// Nothing is owed, and what last passed is still in place.
    Verified,
    /// Some work has no pass.
    Unverified,
}

/// A finding that does not exist or has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not an open finding in this worktree")]
pub struct UnknownFinding(pub FindingId);

impl Ledger {
    /// The implementers' changes that no pass covers, less those that sleep.
    pub fn debt(&self) -> Change {
        self.debt.change()
    }

    /// The findings that have not ended.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(self.turns.values().flat_map(|progress| &progress.text_findings))
    }

    /// Differs whenever a waiver of everything would cover something else.
    pub fn stamp(&self) -> String {
        crate::text::digest(&(self.debt(), Vec::from_iter(self.findings().map(|finding| finding.id))))
    }

    /// The alerts, red before yellow.
    pub fn alerts(&self) -> &[Alert] {
        &self.alerts
    }

    /// Where the work stands, given what each path holds now. Call [`Ledger::observe`] first.
    pub fn standing(&self, mut content: impl FnMut(&RepoPath) -> Content) -> Standing {
        let in_place = |last: &&LastReview| last.change.iter().all(|(path, edit)| content(path) == edit.after);
        match self.last_review.as_ref().filter(in_place) {
            _ if !self.debt.is_empty() => Standing::Unverified,
            Some(last) if last.passed => Standing::Verified,
            Some(_) => Standing::Unverified,
            None => Standing::Clean,
        }
    }

    /// Takes out of `work` what a pass or a waiver has covered since its baseline, and what only another turn's
    /// edit tool wrote. `content` tells what a path holds now.
    pub fn rebase(&self, work: &mut Work, content: impl FnMut(&RepoPath) -> Content) {
        self.debt.rebase(work, content);
    }

    /// Adds a turn's work to the debt. That turn must then pass the gate, and its baseline is the later snapshot.
    pub fn record(&mut self, turn: &str, work: impl Into<Work>) {
        let work = work.into();
        self.debt.record(&work);
        if !work.change.is_empty() {
            self.turns.entry(turn.to_owned()).or_default().engaged = true;
        }
    }

    /// Brings the debt up to date with the snapshot whose counter is `at`. An entry follows the user's own edits,
    /// sleeps while its content is undone or replaced from HEAD, and wakes when that content returns.
    pub fn observe(&mut self, at: u64, look: impl FnMut(&RepoPath) -> Observed) {
        self.debt.observe(at, look);
    }

    /// Puts the debt of these paths to sleep, for as long as you do so after each [`Ledger::observe`].
    pub fn ignore(&mut self, is_ignored: impl FnMut(&RepoPath) -> bool) {
        self.debt.ignore(is_ignored);
    }

    /// Brings the change that `turn` has requested up to date, after checks that may rewrite files.
    pub fn refresh_request(&mut self, turn: &str, mut content: impl FnMut(&RepoPath) -> Content) {
        if let Some(change) = self.turns.get_mut(turn).and_then(|progress| progress.requested.as_mut()) {
            change.retain(|path, edit| {
                edit.after = content(path);
                true
            });
        }
    }

    /// The changes that have no pass and are not in the files now.
    pub fn sleeping(&self) -> Vec<(RepoPath, Edit)> {
        self.debt.sleeping()
    }

    /// Makes `path` owe `edit`, in which you have recognised `sleeper`: merged with other work, or under a new name.
    pub fn wake(&mut self, path: &RepoPath, sleeper: Edit, edit: Edit, at: u64) {
        self.debt.wake(path, sleeper, edit, at);
    }

    /// Notes that a turn ended without a Stop. Record its work first.
    pub fn interrupt(&mut self, turn: &str) {
        self.interrupted |= self.turns.get(turn).is_some_and(|progress| progress.engaged);
        self.forget_turns(|id| id != turn, 0);
    }

    /// Forgets the turns that are no longer open, and what only a baseline up to `oldest_baseline` would not need.
    pub fn forget_turns(&mut self, mut is_open: impl FnMut(&str) -> bool, oldest_baseline: u64) {
        let ended: Vec<_> = self.turns.extract_if(.., |id, _| !is_open(id)).collect();
        for finding in ended.into_iter().flat_map(|(_, progress)| progress.text_findings) {
            self.close(finding, FindingState::Dropped);
        }
        self.debt.forget_moves_until(oldest_baseline);
    }

    /// Whether anything is remembered about this turn.
    pub fn knows(&self, turn: &str) -> bool {
        self.turns.contains_key(turn)
    }

    /// Every content that the debt refers to, asleep or awake. A store of contents must keep them.
    pub fn contents(&self) -> impl Iterator<Item = Entry> {
        self.debt.edits().flat_map(|edit| [edit.before, edit.after]).flatten()
    }

    /// Whether a Stop of this turn could need more than [`Ending::Quiet`](super::Ending::Quiet) with no new work.
    pub fn holds(&self, turn: &str, can_write: bool) -> bool {
        self.turns.get(turn).is_some_and(|progress| progress.engaged) || (can_write && self.interrupted)
    }

    /// Closes the findings `ids` on the user's word, or with no ids every finding and the whole debt. Waiving the
    /// last finding that held a change waives that change. Returns the findings, and the proof if debt has ended.
    pub fn waive(
        &mut self,
        contract: &Contract,
        ids: &[FindingId],
        reason: &str,
        snapshot: u64,
        now: Timestamp,
    ) -> Result<(Vec<Finding>, Option<Proof>), UnknownFinding> {
        if let Some(&id) = ids.iter().find(|id| self.findings().all(|finding| finding.id != **id)) {
            return Err(UnknownFinding(id));
        }
        let reason = mask(reason);
        let lists = self.turns.values_mut().map(|progress| &mut progress.text_findings).chain([&mut self.findings]);
        let is_waived = |finding: &mut Finding| ids.is_empty() || ids.contains(&finding.id);
        let mut waived: Vec<_> = lists.flat_map(|list| list.extract_if(.., is_waived)).collect();
        for finding in &mut waived {
            (finding.state, finding.resolution) = (FindingState::Waived, Some(reason.to_string()));
        }
        self.records.extend(waived.iter().cloned().map(Record::Closed));

        let would_block = |finding: &Finding| finding.is_serious(contract.gate.block_on);
        let is_freed =
            waived.iter().any(|finding| finding.subject == Subject::Change) && !self.findings.iter().any(would_block);
        let covered = match &self.last_review {
            _ if ids.is_empty() => self.debt(),
            Some(last) if last.held_by_findings && is_freed => last.change.clone(),
            _ => return Ok((waived, None)),
        };
        self.debt.settle(&covered, snapshot);
        self.last_review = None;
        if self.debt.is_empty() {
            self.interrupted = false;
            self.turns.values_mut().for_each(Progress::release);
            self.clear_red_alerts();
        }
        let proof =
            (!covered.is_empty()).then(|| Proof::of_waiver(now, covered, &reason, waived.clone(), contract.hash()));
        self.records.extend(proof.clone().map(Record::Proof));
        Ok((waived, proof))
    }

    /// Raises an alert, in place of any of the same kind.
    pub fn raise(&mut self, alert: Alert) {
        self.alerts.retain(|other| other.kind != alert.kind);
        self.alerts.push(alert);
        self.alerts.sort_by_key(|alert| alert.level);
    }

    /// Clears the alerts and returns them. The debt and the findings stay.
    pub fn acknowledge(&mut self) -> Vec<Alert> {
        std::mem::take(&mut self.alerts)
    }

    /// Makes new findings start above `last`, for a project whose worktrees share one sequence.
    pub fn number_findings_after(&mut self, last: u32) {
        self.last_finding = self.last_finding.max(last);
    }

    /// The reviews, proofs and ended findings since the last call. They are not serialised with the ledger.
    pub fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.records)
    }

    /// Whether the last review of a change left findings that stand. A pass of a plan or an answer does not end that.
    pub(super) fn has_failed_change(&self) -> bool {
        !self.findings.is_empty()
            && self.last_review.as_ref().is_some_and(|last| !last.passed && !last.change.is_empty())
    }

    pub(super) fn clear_red_alerts(&mut self) {
        self.alerts.retain(|alert| alert.level != Level::Red);
    }

    pub(super) fn close(&mut self, finding: Finding, state: FindingState) {
        self.records.push(Record::Closed(Finding { state, ..finding }));
    }

    /// Ends the open findings if none of the paths that they came from is owed or in `under_review`.
    pub(super) fn drop_stale_findings(&mut self, under_review: &Change) -> bool {
        if self.finding_paths.iter().any(|path| self.debt.owes(path) || under_review.get(path).is_some()) {
            return false;
        }
        self.finding_paths.clear();
        let stale: Vec<_> = self.findings.extract_if(.., |finding| finding.state == FindingState::Open).collect();
        let any = !stale.is_empty();
        // Should the change come back, these findings no longer hold it, so it needs a review of its own.
        self.last_review.iter_mut().for_each(|last| last.held_by_findings &= !any);
        stale.into_iter().for_each(|finding| self.close(finding, FindingState::Dropped));
        any
    }
}
