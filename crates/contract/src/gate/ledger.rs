//! The state that the gate keeps between calls.
//!
//! *Debt* is the implementers' work that no pass covers. It is *asleep* while its content is not in the files, as
//! after a stash. Sleeping work does not count as unreviewed until it comes back.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Record, progress::Progress};
use crate::{
    Alert, Change, Content, Edit, Entry, Finding, FindingState, Level, Observed, RepoPath, Work,
    debt::Debt,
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
    /// The paths of the work that the parked findings, and those put to the user, are about.
    pub(super) set_aside_paths: BTreeSet<RepoPath>,
    /// Edits that are not debt, such as the user's own, whose requested review has not passed. They block no turn,
    /// but the worktree is unverified while they are in its files.
    pub(super) requested_edits: Debt,
    /// The paths of those edits that a reviewer has judged, and that only its findings keep from passing.
    pub(super) judged_edits: BTreeSet<RepoPath>,
    /// The highest number that a finding has been given.
    pub(super) last_finding: u32,
    pub(super) last_review: Option<LastReview>,
    pub(super) cooldown: Option<Cooldown>,
    pub(super) alerts: Vec<Alert>,
    pub(super) turns: BTreeMap<String, Progress>,
    #[serde(skip)]
    pub(super) records: Vec<Record>,
}

/// The newest review that says something about the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LastReview {
    pub change: Change,
    /// The hash of the contract that was in force.
    pub contract: String,
    pub passed: bool,
    /// Whether findings, and nothing else, kept it from passing. Asking again would then cost a call for nothing.
    pub held_by_findings: bool,
}

/// When and why the reviewer was last unavailable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cooldown {
    pub since: Timestamp,
    pub cause: String,
    /// The hash of the contract that was in force.
    pub contract: String,
}

/// Where the work in a worktree stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// No work waits for a pass.
    Clean,
    /// No work waits for a pass, and what last passed is still in place.
    Verified,
    /// Some work has no pass.
    Unverified,
}

impl Ledger {
    /// The implementers' changes that no pass covers. Work that is not in the files now, such as a stash, is left out.
    pub fn debt(&self) -> Change {
        self.debt.change()
    }

    /// All that is in the files without a pass: the debt, and the edits of a requested review that did not pass.
    pub fn without_pass(&self) -> Change {
        self.requested_edits.change().overlaid_with(self.debt())
    }

    /// What a review for `turn` is about: the change that it has requested, or else the debt.
    pub fn under_review(&self, turn: &str) -> Change {
        let requested = self
            .turns
            .get(turn)
            .and_then(|progress| progress.requested.clone());
        requested.unwrap_or_else(|| self.debt())
    }

    /// The findings that have not ended.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let text_findings = self
            .turns
            .values()
            .flat_map(|progress| &progress.text_findings);
        self.findings.iter().chain(text_findings)
    }

    /// A digest of all that a waiver of everything would cover. Compare two to learn whether that has changed.
    pub fn stamp(&self) -> String {
        let ids: Vec<_> = self.findings().map(|finding| finding.id).collect();
        crate::text::digest(&(self.without_pass(), ids))
    }

    /// The alerts, red before yellow.
    pub fn alerts(&self) -> &[Alert] {
        &self.alerts
    }

    /// Where the work stands, given what each path holds now. Call [`Ledger::observe`] first.
    pub fn standing(&self, mut content: impl FnMut(&RepoPath) -> Content) -> Standing {
        let has_red_alert = self.alerts.iter().any(|alert| alert.level == Level::Red);
        if self.has_work_without_pass() || has_red_alert {
            return Standing::Unverified;
        }

        let Some(last) = &self.last_review else {
            return Standing::Clean;
        };
        let is_in_place = last
            .change
            .iter()
            .all(|(path, edit)| content(path) == edit.after);
        if !is_in_place {
            Standing::Clean
        } else if last.passed {
            Standing::Verified
        } else {
            Standing::Unverified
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
            self.progress_of(turn).engaged = true;
        }
        if !work.left.is_empty() {
            self.progress_of(turn).left.extend(work.left);
        }

        self.follow_renamed_findings(&work.change);

        // Work that touches a file with a parked fault may have moved that fault to any of its other files.
        let touches_set_aside_work = work
            .change
            .paths()
            .any(|path| self.set_aside_paths.contains(path));
        if touches_set_aside_work {
            self.set_aside_paths.extend(work.change.paths().cloned());
        }
    }

    fn progress_of(&mut self, turn: &str) -> &mut Progress {
        self.turns.entry(turn.to_owned()).or_default()
    }

    /// Adds the new name of each renamed file to `finding_paths`, so that a rename does not drop its findings.
    fn follow_renamed_findings(&mut self, change: &Change) {
        let mut deleted_contents = BTreeSet::new();
        for (path, edit) in change.iter() {
            if let (Some(content), None) = (edit.before, edit.after)
                && self.finding_paths.contains(path)
            {
                deleted_contents.insert(content);
            }
        }

        for (path, edit) in change.iter() {
            if let Some(content) = edit.after
                && deleted_contents.contains(&content)
            {
                self.finding_paths.insert(path.clone());
            }
        }
    }

    /// Brings the debt up to date with the snapshot whose counter is `at`.
    ///
    /// The user's own edits to a path become part of its debt. Work that was undone or replaced from HEAD is put to
    /// sleep: it does not count as unreviewed until its content returns.
    pub fn observe(&mut self, at: u64, mut look: impl FnMut(&RepoPath) -> Observed) {
        self.update_work(|work| work.observe(at, &mut look));
    }

    /// Stops counting the debt of these paths. [`Ledger::observe`] brings it back, so call this again after each one.
    pub fn ignore(&mut self, mut is_ignored: impl FnMut(&RepoPath) -> bool) {
        self.update_work(|work| work.ignore(&mut is_ignored));
    }

    /// Updates both kinds of work without a pass. The red alerts were about that work, so they go when it does.
    fn update_work(&mut self, mut update: impl FnMut(&mut Debt)) {
        let had_work = self.has_work_without_pass();
        update(&mut self.debt);
        update(&mut self.requested_edits);
        if had_work && !self.has_work_without_pass() {
            self.clear_red_alerts();
        }
    }

    /// Brings the change that `turn` has requested up to date, after checks that may rewrite files.
    pub fn refresh_request(&mut self, turn: &str, mut content: impl FnMut(&RepoPath) -> Content) {
        if let Some(progress) = self.turns.get_mut(turn)
            && let Some(change) = &mut progress.requested
        {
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

    /// Counts the [sleeping](Ledger::sleeping) edit `sleeper` as debt again, in the form of `edit` to `path`. Use it
    /// when you recognise work that came back merged with other work, or under a new name.
    pub fn wake(&mut self, path: &RepoPath, sleeper: Edit, edit: Edit, at: u64) {
        self.debt.wake(path, sleeper, edit, at);

        // If work with a parked fault is missing from the debt, this may be that work under a new name.
        let set_aside_work_is_missing = self
            .set_aside_paths
            .iter()
            .any(|path| !self.debt.owes(path));
        if set_aside_work_is_missing {
            self.set_aside_paths.insert(path.clone());
        }
    }

    /// Notes that a turn ended without a Stop. Record its work first.
    pub fn interrupt(&mut self, turn: &str) {
        if self.is_engaged(turn) {
            self.interrupted = true;
        }
        self.forget_turns(|id| id != turn, 0);
    }

    /// Forgets the turns that are no longer open, and the history up to `oldest_baseline`, which is the counter of the
    /// oldest snapshot that an open turn started from.
    pub fn forget_turns(&mut self, mut is_open: impl FnMut(&str) -> bool, oldest_baseline: u64) {
        let ended: Vec<_> = self.turns.extract_if(.., |id, _| !is_open(id)).collect();
        for (_, progress) in ended {
            for finding in progress.text_findings {
                self.close(finding, FindingState::Dropped);
            }
        }

        self.debt.forget_moves_until(oldest_baseline);
        self.requested_edits.forget_moves_until(u64::MAX);
    }

    /// Whether anything is remembered about this turn.
    pub fn knows(&self, turn: &str) -> bool {
        self.turns.contains_key(turn)
    }

    /// Every content that the debt refers to, asleep or awake. A store of contents must keep them.
    pub fn contents(&self) -> impl Iterator<Item = Entry> {
        let edits = self.debt.edits().chain(self.requested_edits.edits());
        edits.flat_map(|edit| [edit.before, edit.after]).flatten()
    }

    /// Whether a Stop of this turn could need more than [`Ending::Quiet`](super::Ending::Quiet) with no new work.
    pub fn holds(&self, turn: &str, can_write: bool) -> bool {
        self.is_engaged(turn) || (can_write && self.interrupted)
    }

    fn is_engaged(&self, turn: &str) -> bool {
        self.turns
            .get(turn)
            .is_some_and(|progress| progress.engaged)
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

    pub(super) fn has_work_without_pass(&self) -> bool {
        !self.debt.is_empty() || !self.requested_edits.is_empty()
    }

    /// Whether the work of the findings that are set aside is in the files, or in the change `under_review`.
    pub(super) fn has_set_aside_work(&self, under_review: &Change) -> bool {
        self.set_aside_paths.iter().any(|path| {
            self.debt.owes(path) || self.requested_edits.owes(path) || under_review.contains(path)
        })
    }

    /// Notes which work the findings that were just set aside are about.
    pub(super) fn note_set_aside_work(&mut self) {
        self.set_aside_paths
            .extend(self.finding_paths.iter().cloned());
    }

    pub(super) fn clear_red_alerts(&mut self) {
        self.alerts.retain(|alert| alert.level != Level::Red);
    }

    pub(super) fn close(&mut self, finding: Finding, state: FindingState) {
        self.records
            .push(Record::Closed(Finding { state, ..finding }));
    }

    /// Drops the open findings if none of their paths is in the debt or in `under_review`, and returns whether any
    /// were dropped. Findings on edits that failed a requested review, and are still in the files, go to the user.
    pub(super) fn drop_stale_findings(&mut self, under_review: &Change) -> bool {
        let paths = &self.finding_paths;
        let are_current = paths
            .iter()
            .any(|path| self.debt.owes(path) || under_review.contains(path));
        if are_current {
            return false;
        }

        let are_about_requested_edits = paths.iter().any(|path| self.requested_edits.owes(path));
        if are_about_requested_edits {
            for finding in &mut self.findings {
                if finding.is_open() {
                    finding.state = FindingState::AskUser;
                }
            }
            self.note_set_aside_work();
        }
        self.finding_paths.clear();

        let stale: Vec<_> = self
            .findings
            .extract_if(.., |finding| finding.is_open())
            .collect();
        if stale.is_empty() {
            return false;
        }
        for finding in stale {
            self.close(finding, FindingState::Dropped);
        }
        // If the change comes back, these findings no longer block it, so it needs a new review.
        if let Some(last) = &mut self.last_review {
            last.held_by_findings = false;
        }
        true
    }
}
