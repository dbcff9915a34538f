//! From a Stop to a review. Every block spends something from [`Spent`], which is why every loop ends.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{Action, Assignment, Block, Ending, Event, Ledger, Turn, Unverified};
use crate::{
    Alert, AlertKind, Change, CheckResult, Contract, Diff, Finding, FindingState, Member, Mode,
    OnUnavailable, ReplyKind, RepoPath, RuleStatus, Subject, Work,
    replies::{checklist, finding_replies},
    text::{digest, joined},
};

const REMINDERS: u32 = 3;
const CHECK_BLOCKS: u32 = 2;
const CHECK_RERUNS: u32 = 2;
const DEFERRALS: u32 = 3;
const COOLDOWN: SignedDuration = SignedDuration::from_mins(5);

/// How far one turn has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    prompts: u32,
    pub spent: Spent,
    /// Whether the debt is this turn's to answer for.
    pub engaged: bool,
    /// The change of a review that was asked for. Such a review holds no one.
    pub requested: Option<Change>,
    /// What the effect that is under way was started on.
    pub pending: Option<(Subject, Change)>,
    /// The reason of a waiver that came while that effect was under way.
    pub waived: Option<String>,
    /// The counter of the snapshot that it was started on.
    pub reviewed_snapshot: u64,
    /// The paths of that change which a reviewer is not shown, each with the reason.
    pub not_shown: BTreeMap<RepoPath, String>,
    /// The change as the last round judged it.
    pub judged: Option<Change>,
    /// The work that the turn has left outside the files, by where it is. The user hears of it when the turn ends.
    pub left: BTreeMap<String, Change>,
    /// The newest check results, with the digest of the content that they hold for.
    checks: Option<(String, Vec<CheckResult>)>,
    pub conversations: Vec<Conversation>,
    /// Findings about a plan or an answer, which end with the turn.
    pub text_findings: Vec<Finding>,
    /// The digest of the plan or answer that last failed.
    pub failed_text: Option<String>,
}

/// What has been used up since a person's last prompt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spent {
    pub rounds: u32,
    pub plan_rounds: u32,
    reminders: u32,
    check_blocks: u32,
    check_reruns: u32,
    deferrals: u32,
    checklist_given: bool,
    pub findings_shown: bool,
}

/// A member's thread and what it has seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Conversation {
    pub subject: Subject,
    pub reviewer: Member,
    pub thread: String,
    pub seen: Change,
    /// Whether part of what it was sent was left out, and it has read nothing since.
    pub unread: bool,
}

impl Progress {
    pub fn release(&mut self) {
        (self.engaged, self.requested, self.pending, self.checks) = (false, None, None, None);
        self.judged = None;
        self.conversations.clear();
    }

    /// Lets the turn go. An effect that is under way stays pending, so that its result can still be put on record.
    pub fn waive(&mut self, reason: &str) {
        let pending = self.pending.take();
        self.release();
        self.waived = pending.is_some().then(|| reason.to_owned());
        self.pending = pending;
    }

    pub fn check_results(&self, subject: Subject) -> &[CheckResult] {
        self.checks
            .as_ref()
            .filter(|_| subject == Subject::Change)
            .map_or(&[], |(_, results)| results)
    }
}

impl Ledger {
    /// The gate's decision. It reads nothing but its arguments and changes nothing but the ledger.
    ///
    /// For one prompt, a turn gets at most `gate.rounds` reviews of its work and as many of its plan, and is
    /// blocked at most six times more than it is reviewed.
    pub fn decide(&mut self, contract: &Contract, turn: &Turn<'_>, event: Event) -> Action {
        let mut progress = self.turns.remove(turn.id).unwrap_or_default();
        if progress.prompts != turn.prompts {
            (progress.prompts, progress.spent) = (turn.prompts, Spent::default());
        }
        let mut gate = Gate {
            contract,
            turn,
            ledger: self,
            progress,
        };
        let action = match event {
            Event::Stop => gate.stop(),
            Event::Plan => gate.plan(),
            Event::Requested(change) => gate.requested(change),
            Event::Checked(results) => gate.checked(results),
            Event::Reviewed(reports) => gate.reviewed(reports),
        };
        let action = match action {
            Action::End(ending) => Action::End(gate.with_work_elsewhere(ending)),
            other => other,
        };
        let progress = gate.progress;
        self.turns.insert(turn.id.to_owned(), progress);
        action
    }

    /// What `member` would be given if a review of `change` began now, but for the results of checks.
    pub fn preview(mut self, member: &Member, change: &Change) -> Assignment {
        self.drop_stale_findings(change);
        Assignment::first(member, change, &self.findings)
    }
}

pub(super) struct Gate<'a> {
    pub contract: &'a Contract,
    pub turn: &'a Turn<'a>,
    pub ledger: &'a mut Ledger,
    pub progress: Progress,
}

impl Gate<'_> {
    fn stop(&mut self) -> Action {
        if self.contract.verify == Mode::Off {
            return Action::End(Ending::Quiet);
        }
        if self.turn.can_write && !self.ledger.debt.is_empty() {
            self.progress.engaged |= std::mem::take(&mut self.ledger.interrupted);
        }
        if self.progress.engaged && self.ledger.debt.is_empty() {
            let ending = self.nothing_owed();
            if !matches!(ending, Ending::Quiet) {
                return Action::End(ending);
            }
        }
        let reviews_answer = self.contract.verify == Mode::Always
            && self.has_reviewer()
            && !self.turn.message.trim().is_empty();
        let subject = match (self.progress.engaged, reviews_answer) {
            (true, _) => Subject::Change,
            (false, true) => Subject::Answer,
            (false, false) => return Action::End(Ending::Quiet),
        };
        self.hear_replies(subject);
        if self.turn.waiting && self.progress.spent.deferrals < DEFERRALS {
            self.progress.spent.deferrals += 1;
            return Action::End(Ending::Deferred);
        }
        match self.unreported_rules() {
            missing if missing.is_empty() => self.advance(subject),
            missing => self.remind(
                Subject::Change,
                Block::Checklist(missing),
                Unverified::ChecklistMissing,
            ),
        }
    }

    fn plan(&mut self) -> Action {
        if self.contract.verify < Mode::PlanCode || !self.has_reviewer() {
            return Action::End(Ending::Quiet);
        }
        if self.turn.message.trim().is_empty() {
            return self.give_up(
                Subject::Plan,
                Unverified::Inconclusive("the host passed no plan text".into()),
            );
        }
        self.hear_replies(Subject::Plan);
        self.advance(Subject::Plan)
    }

    fn requested(&mut self, change: Change) -> Action {
        if change.is_empty() {
            if !self.ledger.has_work_without_pass() {
                self.ledger.clear_red_alerts();
            }
            return Action::End(Ending::Quiet);
        }
        self.ledger.drop_stale_findings(&change);
        self.progress = Progress {
            prompts: self.turn.prompts,
            requested: Some(change.clone()),
            ..Progress::default()
        };
        // The edits are noted before anything runs, so that only a pass can leave them looking settled.
        let mut edits = change.clone();
        edits.retain(|path, _| !self.ledger.debt.owes(path));
        let at = self.turn.snapshot;
        self.ledger
            .judged_edits
            .retain(|path| edits.get(path).is_none());
        self.ledger
            .requested_edits
            .forget_awake(|path| edits.get(path).is_some());
        self.ledger.requested_edits.record(&Work {
            change: edits,
            from: at,
            to: at,
            ..Work::default()
        });
        self.run_checks(change)
    }

    /// Starts the next round, if there is something new to review and a round left to do it in.
    pub fn advance(&mut self, subject: Subject) -> Action {
        let change = self.change(subject);
        if subject == Subject::Change {
            self.ledger.drop_stale_findings(&change);
        }
        let block_on = self.contract.gate.block_on;
        let open = self.sorted_findings(subject, |finding| finding.blocks(block_on));
        let is_disputed = |finding: &Finding| {
            finding
                .reply
                .as_ref()
                .is_some_and(|reply| reply.kind == ReplyKind::Disputed)
        };
        let is_stuck = self.has_failed_as_it_is(subject, &change)
            && !self.findings(subject).iter().any(is_disputed);
        let set_aside = self.set_aside_findings(subject);
        // An answer that only sets findings aside is new text, but no new answer.
        let is_only_set_aside = subject == Subject::Answer && !set_aside.is_empty();
        if open.is_empty() && !set_aside.is_empty() && (is_stuck || is_only_set_aside) {
            return self.give_up(subject, Unverified::SetAside(set_aside));
        }
        let is_stuck = is_stuck && !open.is_empty();
        if *self.rounds(subject) >= self.contract.gate.rounds {
            return self.give_up(subject, Unverified::RoundsSpent(open));
        }
        if is_stuck && !std::mem::replace(&mut self.progress.spent.findings_shown, true) {
            return Action::Block(Block::Findings {
                findings: open,
                round: 0,
            });
        }
        if is_stuck {
            return self.remind(
                subject,
                Block::Reminder(open.clone()),
                Unverified::NoProgress(open),
            );
        }
        let has_passed = |(checked, results): &(String, Vec<CheckResult>)| {
            *checked == digest(&(&change, &self.contract.gate.checks))
                && results.iter().all(|result| result.passed)
        };
        let is_checked = self.progress.checks.as_ref().is_some_and(has_passed);
        if subject == Subject::Change && !(is_checked && self.needs_reviewer(&change)) {
            return self.run_checks(change);
        }
        self.review(subject)
    }

    fn has_failed_as_it_is(&self, subject: Subject, change: &Change) -> bool {
        match (subject, &self.ledger.last_review) {
            (Subject::Change, Some(last)) => {
                last.held_by_findings
                    && last.change == *change
                    && last.contract == self.contract.hash()
            }
            (Subject::Change, None) => false,
            _ => self.progress.failed_text == Some(digest(&self.turn.message)),
        }
    }

    fn start(&mut self, subject: Subject, change: &Change) {
        self.progress.pending = Some((subject, change.clone()));
        self.progress.waived = None;
        self.progress.reviewed_snapshot = self.turn.snapshot;
        self.progress.not_shown = self.not_shown(change);
    }

    /// With no reviewer the checks decide on every file, so none counts as not shown.
    fn not_shown(&self, change: &Change) -> BTreeMap<RepoPath, String> {
        if !self.has_reviewer() {
            return BTreeMap::new();
        }
        let hidden: BTreeMap<_, _> = self
            .turn
            .not_shown
            .iter()
            .map(|(path, reason)| (path, *reason))
            .collect();
        let all = Diff::not_shown(change, |path, _| hidden.get(path).copied());
        all.into_iter()
            .map(|(path, reason)| (path, reason.to_owned()))
            .collect()
    }

    /// Whether a model is worth asking: it would be shown something, or has a finding to rule on.
    fn needs_reviewer(&self, change: &Change) -> bool {
        let block_on = self.contract.gate.block_on;
        let has_open_finding = self
            .ledger
            .findings
            .iter()
            .any(|finding| finding.blocks(block_on));
        let has_finding = has_open_finding || self.ledger.has_set_aside_work(change);
        self.has_reviewer() && (has_finding || self.not_shown(change).len() < change.len())
    }

    fn run_checks(&mut self, change: Change) -> Action {
        self.start(Subject::Change, &change);
        if self.contract.gate.checks.is_empty() {
            self.checked(Vec::new())
        } else {
            Action::RunChecks(change)
        }
    }

    fn checked(&mut self, results: Vec<CheckResult>) -> Action {
        let Some((_, checked)) = self.progress.pending.take() else {
            return Action::End(Ending::Quiet);
        };
        if self.progress.waived.take().is_some() {
            return self.after_waiver();
        }
        let change = self.change(Subject::Change);
        let failed: Vec<_> = results
            .iter()
            .filter(|result| !result.passed)
            .cloned()
            .collect();
        let ran_any = !results.is_empty();
        self.progress.checks = Some((digest(&(&change, &self.contract.gate.checks)), results));
        if change.is_empty() {
            return Action::End(self.nothing_owed());
        }
        if let Some(first) = failed.first()
            && self.progress.spent.check_blocks < CHECK_BLOCKS
        {
            self.progress.spent.check_blocks += 1;
            self.ledger
                .raise(Unverified::CheckFails(first.command.clone()).alert(self.contract));
            return Action::Block(Block::Checks(failed));
        }
        if self.needs_reviewer(&change) {
            return self.review(Subject::Change);
        }
        let set_aside = self.set_aside_findings(Subject::Change);
        let is_set_aside = !set_aside.is_empty() && self.ledger.has_set_aside_work(&change);
        let reason = match failed.first() {
            Some(first) => Unverified::CheckFails(first.command.clone()),
            None if is_set_aside => Unverified::SetAside(set_aside),
            None if !ran_any && !self.has_reviewer() => Unverified::NothingChecked,
            None if change == checked => return self.pass_on_checks(change),
            // A check that rewrites files, such as a formatter, has not checked what it left behind.
            None if self.progress.spent.check_reruns < CHECK_RERUNS => {
                self.progress.spent.check_reruns += 1;
                return self.run_checks(change);
            }
            None => Unverified::KeptChanging,
        };
        self.give_up(Subject::Change, reason)
    }

    fn review(&mut self, subject: Subject) -> Action {
        if let Some(cooldown) = &self.ledger.cooldown
            && self.progress.requested.is_none()
            && self.contract.gate.on_unavailable == OnUnavailable::Warn
            && cooldown.contract == self.contract.hash()
            && (SignedDuration::ZERO..COOLDOWN)
                .contains(&self.turn.now.duration_since(cooldown.since))
        {
            return self.give_up(subject, Unverified::CoolingDown(cooldown.cause.clone()));
        }
        *self.rounds(subject) += 1;
        let change = self.change(subject);
        self.start(subject, &change);
        let members = &self.contract.reviewer.agent;
        self.progress
            .conversations
            .retain(|talk| talk.subject == subject && members.contains(&talk.reviewer));
        let (round, earlier) = (*self.rounds(subject), self.findings(subject).clone());
        let since_last_round = self.since_last_round(subject, &change);
        let assignment = |member: &Member| {
            let checks = self.progress.check_results(subject).to_vec();
            let since_last_round = since_last_round.clone();
            let fresh = Assignment {
                subject,
                round,
                checks,
                since_last_round,
                ..Assignment::first(member, &change, &earlier)
            };
            match self
                .progress
                .conversations
                .iter()
                .find(|talk| talk.reviewer == *member)
            {
                Some(talk) => Assignment {
                    unseen: change.since(&talk.seen),
                    thread: Some(talk.thread.clone()),
                    ..fresh
                },
                None => fresh,
            }
        };
        Action::Review(members.iter().map(assignment).collect())
    }

    /// What has changed since a round of this prompt judged the work, if one has.
    pub fn since_last_round(&self, subject: Subject, change: &Change) -> Option<Change> {
        if subject != Subject::Change || self.progress.spent.rounds < 2 {
            return None;
        }
        Some(change.since(self.progress.judged.as_ref()?))
    }

    fn hear_replies(&mut self, subject: Subject) {
        let (mut replies, block_on) = (
            finding_replies(self.turn.message),
            self.contract.gate.block_on,
        );
        let mut set_aside = false;
        for finding in self.findings(subject) {
            let Some(reply) = replies.remove(&finding.id) else {
                continue;
            };
            let blocked = finding.blocks(block_on);
            finding.state = match reply.kind {
                ReplyKind::Parked => FindingState::Parked,
                ReplyKind::AskUser => FindingState::AskUser,
                ReplyKind::Fixed | ReplyKind::Disputed => FindingState::Open,
            };
            finding.reply = Some(reply);
            set_aside |= blocked && finding.state != FindingState::Open;
        }
        if set_aside && subject == Subject::Change {
            self.ledger.note_set_aside_work();
            // What the turn has changed since the review may hold the fault as well.
            self.ledger
                .set_aside_paths
                .extend(self.ledger.debt().paths().cloned());
        }
    }

    /// The findings that would hold the turn if they were not parked or put to the user.
    pub fn set_aside_findings(&mut self, subject: Subject) -> Vec<Finding> {
        let block_on = self.contract.gate.block_on;
        self.sorted_findings(subject, |finding| {
            finding.is_set_aside() && finding.is_serious(block_on)
        })
    }

    /// Adds to `ending` the work without a pass that it does not speak of, so that it agrees with the ledger.
    fn with_work_elsewhere(&mut self, ending: Ending) -> Ending {
        if matches!(ending, Ending::Deferred) {
            return ending;
        }
        let left = self.take_left_work();
        let has_passed =
            matches!(&ending, Ending::Passed { review, .. } if review.subject != Subject::Plan);
        let reason = if !left.is_empty() {
            let reason = Unverified::Left(left);
            self.ledger.raise(reason.alert(self.contract));
            reason
        } else if has_passed && self.ledger.has_work_without_pass() {
            Unverified::OtherWork
        } else {
            return ending;
        };
        Ending::Incomplete {
            reason,
            rest: Box::new(ending),
        }
    }

    /// The work that the turn left outside the files, less what it has brought back since.
    fn take_left_work(&mut self) -> Vec<(String, Vec<RepoPath>)> {
        let mut places = Vec::new();
        for (place, mut change) in std::mem::take(&mut self.progress.left) {
            change.retain(|path, edit| {
                edit.after.is_none() || self.ledger.debt.is_asleep(path, edit.after)
            });
            if !change.is_empty() {
                places.push((place, change.paths().cloned().collect()));
            }
        }
        places
    }

    fn unreported_rules(&mut self) -> Vec<u32> {
        if !self.contract.implementer.checklist || self.progress.spent.checklist_given {
            return Vec::new();
        }
        let (report, numbers) = (
            checklist(self.turn.message),
            1..=self.contract.implementer.rules.len() as u32,
        );
        let broken = joined(
            numbers
                .clone()
                .filter(|n| report.get(n) == Some(&RuleStatus::Broken))
                .map(|n| format!("R{n}")),
        );
        if !broken.is_empty() {
            self.ledger.raise(Alert::new(
                AlertKind::RuleBroken,
                format!("The implementer says that it broke {broken}."),
            ));
        }
        let missing: Vec<_> = numbers
            .filter(|number| !report.contains_key(number))
            .collect();
        self.progress.spent.checklist_given = missing.is_empty();
        missing
    }

    fn remind(&mut self, subject: Subject, reminder: Block, otherwise: Unverified) -> Action {
        if self.progress.spent.reminders >= REMINDERS {
            return self.give_up(subject, otherwise);
        }
        self.progress.spent.reminders += 1;
        Action::Block(reminder)
    }

    /// Goes on after an effect whose work the user waived meanwhile. Anything written since is owed as usual.
    pub fn after_waiver(&mut self) -> Action {
        if self.progress.engaged && !self.ledger.debt.is_empty() {
            return self.advance(Subject::Change);
        }
        Action::End(Ending::Waived)
    }

    pub fn nothing_owed(&mut self) -> Ending {
        self.progress.release();
        self.ledger.clear_red_alerts();
        if self.ledger.drop_stale_findings(&Change::default()) {
            Ending::Reverted
        } else {
            Ending::Quiet
        }
    }

    pub fn give_up(&mut self, subject: Subject, reason: Unverified) -> Action {
        self.end_unverified(subject, &reason);
        Action::End(Ending::Unverified(reason))
    }

    pub fn end_unverified(&mut self, subject: Subject, reason: &Unverified) {
        if subject != Subject::Plan {
            self.progress.release();
        }
        self.ledger.clear_red_alerts();
        self.ledger.raise(reason.alert(self.contract));
    }

    fn has_reviewer(&self) -> bool {
        !self.contract.reviewer.agent.is_empty()
    }

    pub fn change(&self, subject: Subject) -> Change {
        match (subject, &self.progress.requested) {
            (Subject::Change, Some(change)) => change.clone(),
            (Subject::Change, None) => self.ledger.debt(),
            _ => Change::default(),
        }
    }

    pub fn rounds(&mut self, subject: Subject) -> &mut u32 {
        if subject == Subject::Plan {
            &mut self.progress.spent.plan_rounds
        } else {
            &mut self.progress.spent.rounds
        }
    }

    pub fn findings(&mut self, subject: Subject) -> &mut Vec<Finding> {
        if subject == Subject::Change {
            return &mut self.ledger.findings;
        }
        for finding in self
            .progress
            .text_findings
            .extract_if(.., |finding| finding.subject != subject)
        {
            self.ledger.close(finding, FindingState::Dropped);
        }
        &mut self.progress.text_findings
    }

    pub fn sorted_findings(
        &mut self,
        subject: Subject,
        wanted: impl Fn(&Finding) -> bool,
    ) -> Vec<Finding> {
        let mut findings: Vec<_> = self
            .findings(subject)
            .iter()
            .filter(|finding| wanted(finding))
            .cloned()
            .collect();
        findings.sort_by_key(|finding| (finding.remark.severity, finding.id));
        findings
    }
}
