//! The state that the gate keeps between calls.
//!
//! *Debt* is the implementers' work in the worktree's files that no pass covers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Debt, Record, progress::Progress, red_checks::CheckMemory};
use crate::{
    Alert, Change, Content, Entry, Finding, FindingId, FindingState, Level, ReplyKind, RepoPath,
    backlog::Whereabouts,
    replies::{finding_replies, mentioned_findings},
    text::cleaned,
};

/// All that the gate remembers about one worktree. Keep it between calls; it serialises with serde.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub(crate) debt: Debt,
    /// The work without a pass in the commit that is checked out, for the paths whose file differs from it.
    pub(crate) committed: Change,
    /// What a tracker has found. It is empty if none is used.
    pub(crate) whereabouts: Whereabouts,
    /// Whether the debt holds an interrupted turn's work, which the next turn that can write takes on.
    pub(super) interrupted: bool,
    /// The findings about changes that have not ended.
    pub(crate) findings: Vec<Finding>,
    /// The paths of the review that they came from.
    pub(super) finding_paths: BTreeSet<RepoPath>,
    /// The paths of the work that the parked findings, and those put to the user, are about.
    pub(super) set_aside_paths: BTreeSet<RepoPath>,
    /// Edits that are not debt, such as the user's own, whose requested review has not passed. They block no turn,
    /// but the worktree is unverified while they are in its files.
    pub(crate) requested_edits: Debt,
    /// The paths of those edits that a reviewer has judged, and that only its findings keep from passing.
    pub(super) judged_edits: BTreeSet<RepoPath>,
    /// The highest number that a finding has been given.
    pub(super) last_finding: u32,
    pub(super) last_review: Option<LastReview>,
    pub(super) cooldown: Option<Cooldown>,
    pub(super) checks: CheckMemory,
    pub(super) alerts: Vec<Alert>,
    pub(super) turns: BTreeMap<String, Progress>,
    #[serde(skip)]
    pub(crate) records: Vec<Record>,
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
    /// Whether a red check, and nothing else, kept it from passing.
    #[serde(default)]
    pub held_by_check: bool,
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
        self.debt.change.clone()
    }

    /// The implementers' changes without a pass that the commit has, where the files differ from it.
    pub fn committed(&self) -> Change {
        self.committed.clone()
    }

    /// All that has no pass here: the debt, what only the commit has, and the edits of a requested review that did
    /// not pass.
    pub fn without_pass(&self) -> Change {
        let requested = self.requested_edits.change.clone();
        self.committed()
            .overlaid_with(requested)
            .overlaid_with(self.debt())
    }

    /// What a review for `turn` is about: the change that it has requested, or else the debt.
    pub fn under_review(&self, turn: &str) -> Change {
        let Some(progress) = self.turns.get(turn) else {
            return self.debt();
        };
        match &progress.requested {
            Some(change) => change.clone(),
            None => self.debt().except(&self.unfinished_by_others(progress)),
        }
    }

    /// The debt that no open turn is still at work on.
    pub fn finished_debt(&self) -> Change {
        self.debt()
            .except(&self.unfinished_by_others(&Progress::default()))
    }

    /// Whether a check has timed out at its last run. It should then not be given all the time again.
    pub fn has_slow_check(&self) -> bool {
        self.checks.has_timed_out()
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

    /// Where the work stands, given what each path holds now.
    pub fn standing(&self, mut content: impl FnMut(&RepoPath) -> Content) -> Standing {
        let has_red_alert = self.alerts.iter().any(|alert| alert.level == Level::Red);
        if self.has_work_without_pass() || !self.committed.is_empty() || has_red_alert {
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
        } else if last.change.is_empty() {
            // It was an answer that failed. A change that failed counts for as long as it is owed.
            Standing::Unverified
        } else {
            Standing::Clean
        }
    }

    /// Adds what a turn has changed since the last call to the debt. That turn must then pass the gate.
    pub fn record(&mut self, turn: &str, change: Change) {
        self.debt.add(&change);
        self.engage(turn, change.paths().cloned().collect());
    }

    /// Notes that `turn` has changed `paths`, and so must pass the gate.
    pub fn engage(&mut self, turn: &str, paths: BTreeSet<RepoPath>) {
        if paths.is_empty() {
            return;
        }
        // Work that touches a file with a parked fault may have moved that fault to any of its other files.
        if !self.set_aside_paths.is_disjoint(&paths) {
            self.set_aside_paths.extend(paths.iter().cloned());
        }
        let progress = self.progress_of(turn);
        progress.engaged = true;
        progress.unfinished.extend(paths.iter().cloned());
        progress.paths.extend(paths);
    }

    /// Holds `turn` for the debt, as when it has been told of a review that failed before it began.
    pub fn take_over(&mut self, turn: &str) {
        if !self.debt.is_empty() {
            self.progress_of(turn).engaged = true;
        }
        self.checks.hand_over(turn);
    }

    /// Takes the `prompt` of `turn` for the user's answer to the findings that were put to them, if it names them or
    /// replies to the implementer's message `question` that asked. Returns whether a reviewer now has to hear it.
    pub fn hear_user(&mut self, turn: &str, prompt: &str, question: &str) -> bool {
        let mut named = mentioned_findings(prompt);
        // A question in return decides nothing yet.
        if !prompt.trim_end().ends_with(['?', '？']) {
            let mut asked = finding_replies(question);
            asked.retain(|_, reply| reply.kind == ReplyKind::AskUser);
            named.extend(asked.into_keys());
        }

        let answer = Some(cleaned(prompt));
        let mut has_news = false;
        for finding in &mut self.findings {
            if finding.state == FindingState::AskUser
                && named.contains(&finding.id)
                && finding.user_answer != answer
            {
                finding.user_answer.clone_from(&answer);
                has_news = true;
            }
        }
        if !has_news || self.debt.is_empty() {
            return false;
        }
        self.take_over(turn);
        self.progress_of(turn).has_news = true;
        true
    }

    /// The paths that `turn` has changed, and that have not passed since.
    pub fn paths_changed_by(&self, turn: &str) -> BTreeSet<RepoPath> {
        self.turns
            .get(turn)
            .map(|progress| progress.paths.clone())
            .unwrap_or_default()
    }

    /// Notes that `turn` has left `change` outside the files, at a `place` such as "the stash". The user is told when
    /// the turn ends.
    pub fn note_left(&mut self, turn: &str, place: String, change: Change) {
        if change.is_empty() {
            return;
        }
        let left = self.progress_of(turn).left.entry(place).or_default();
        *left = std::mem::take(left).overlaid_with(change);
    }

    /// Takes what each turn has left, by the turn and the place.
    pub(crate) fn take_left_work(&mut self) -> BTreeMap<String, BTreeMap<String, Change>> {
        let turns = self.turns.iter_mut();
        turns
            .map(|(id, progress)| (id.clone(), std::mem::take(&mut progress.left)))
            .collect()
    }

    fn progress_of(&mut self, turn: &str) -> &mut Progress {
        self.turns.entry(turn.to_owned()).or_default()
    }

    /// Replaces the work without a pass by what a search has found. The red alerts were about that work, so they go
    /// when it does.
    pub(crate) fn observe(&mut self, debt: Change, committed: Change, requested: Change) {
        let had_work = self.has_work_without_pass();
        self.debt.change = debt;
        self.committed = committed;
        self.requested_edits.change = requested;
        if had_work && !self.has_work_without_pass() {
            self.clear_red_alerts();
        }
    }

    pub(crate) fn owes(&self, path: &RepoPath) -> bool {
        self.debt.owes(path)
    }

    /// The paths of the review that `finding` came from.
    pub(crate) fn paths_of(&self, finding: &Finding) -> &BTreeSet<RepoPath> {
        if finding.is_set_aside() && !self.set_aside_paths.is_empty() {
            &self.set_aside_paths
        } else {
            &self.finding_paths
        }
    }

    /// Makes `finding` one of this worktree's, because the work that it is about is now at `paths`.
    pub(crate) fn take_up(&mut self, finding: &Finding, paths: Vec<RepoPath>) {
        if self.findings.iter().all(|known| known.id != finding.id) {
            self.findings.push(finding.clone());
            self.findings.sort_by_key(|finding| finding.id);
        }
        if finding.is_set_aside() {
            self.set_aside_paths.extend(paths.iter().cloned());
        }
        self.finding_paths.extend(paths);
    }

    /// Drops an open finding whose work has left the files, so that it does not hold other work in the same paths.
    pub(crate) fn put_away(&mut self, id: FindingId) {
        let may_be_the_users = self
            .finding_paths
            .iter()
            .any(|path| self.requested_edits.owes(path));
        let position = self
            .findings
            .iter()
            .position(|finding| finding.id == id && finding.is_open());
        if let Some(position) = position
            && !may_be_the_users
        {
            let finding = self.findings.remove(position);
            self.close(finding, FindingState::Dropped);
        }
    }

    /// Brings the change that `turn` has requested up to date, after checks that may rewrite files.
    pub fn refresh_request(&mut self, turn: &str, mut content: impl FnMut(&RepoPath) -> Content) {
        // What a turn has written meanwhile is not the checks' doing, and belongs to a later review. The checks may
        // have read it in place of the requested version, so that whole file waits too.
        let unfinished = self.unfinished_by_others(&Progress::default());
        if let Some(progress) = self.turns.get_mut(turn)
            && let Some(change) = &mut progress.requested
        {
            change.retain(|path, edit| {
                let is_only_committed = self.committed.get(path) == Some(edit);
                if progress.is_in_background && (is_only_committed || unfinished.contains(path)) {
                    return edit.after == content(path);
                }
                if !is_only_committed {
                    edit.after = content(path);
                }
                true
            });
        }
    }

    /// Notes that a turn ended without a Stop. Record its work first.
    pub fn interrupt(&mut self, turn: &str) {
        if self.is_engaged(turn) {
            self.interrupted = true;
        }
        self.forget_turns(|id| id != turn);
    }

    /// Forgets the turns that are no longer open.
    pub fn forget_turns(&mut self, mut is_open: impl FnMut(&str) -> bool) {
        let ended: Vec<_> = self.turns.extract_if(.., |id, _| !is_open(id)).collect();
        for (_, progress) in ended {
            for finding in progress.text_findings {
                self.close(finding, FindingState::Dropped);
            }
        }
    }

    /// Whether anything is remembered about this turn.
    pub fn knows(&self, turn: &str) -> bool {
        self.turns.contains_key(turn)
    }

    /// Every content that it refers to. A store of contents must keep them.
    pub fn contents(&self) -> impl Iterator<Item = Entry> {
        let edits = self
            .debt()
            .into_iter()
            .chain(self.requested_edits.change.clone());
        let sides = edits
            .flat_map(|(_, edit)| [edit.before, edit.after])
            .flatten();
        sides.chain(self.whereabouts.contents())
    }

    /// Whether a Stop of this turn could need more than [`Ending::Quiet`](super::Ending::Quiet) with no new work.
    pub fn holds(&self, turn: &str, can_write: bool) -> bool {
        let has_left_work = self
            .turns
            .get(turn)
            .is_some_and(|progress| !progress.left.is_empty());
        self.is_engaged(turn) || has_left_work || (can_write && self.interrupted)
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
