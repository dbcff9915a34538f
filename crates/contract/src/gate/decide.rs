//! The entry point of the gate, and the choice of whether a turn needs another round.

use super::{
    Action, Assignment, Block, Ending, Event, Ledger, Turn, Unverified,
    decider::Decider,
    progress::{Progress, Spent},
};
use crate::{
    Alert, AlertKind, Change, Contract, Finding, Member, Mode, RuleStatus, Subject,
    replies::checklist,
    text::{digest, joined},
};

/// How often, for one prompt, a turn is reminded of open findings or of its checklist.
const MAX_REMINDERS: u32 = 3;
/// How often, for one prompt, a review is put off because a subagent is still at work.
const MAX_DEFERRALS: u32 = 3;

impl Ledger {
    /// The gate's decision. It reads nothing but its arguments and changes nothing but the ledger.
    ///
    /// For one prompt, a turn gets at most `gate.rounds` reviews of its work and as many of its plan, and is
    /// blocked at most six times more than it is reviewed.
    pub fn decide(&mut self, contract: &Contract, turn: &Turn<'_>, event: Event) -> Action {
        let mut progress = self.turns.remove(turn.id).unwrap_or_default();
        if progress.prompts != turn.prompts {
            progress.prompts = turn.prompts;
            progress.spent = Spent::default();
        }

        if matches!(event, Event::Stop | Event::Push) {
            progress.unfinished.clear();
        }
        if !matches!(event, Event::Checked(_) | Event::Reviewed(_)) {
            progress.is_push = matches!(event, Event::Push);
        }
        let is_requested = matches!(event, Event::Requested(_)) || progress.requested.is_some();
        let others_work = if is_requested {
            Change::default()
        } else {
            self.unfinished_by_others(&progress)
        };
        self.debt.forget(|path| others_work.contains(path));

        let mut decider = Decider {
            contract,
            turn,
            ledger: self,
            progress,
        };
        let action = match event {
            Event::Stop => decider.on_stop(),
            Event::Push => decider.on_push(),
            Event::Plan => decider.on_plan(),
            Event::Requested(change) => decider.on_requested(change),
            Event::Checked(results) => decider.on_checked(results),
            Event::Reviewed(reports) => decider.on_reviewed(reports),
        };
        let action = match action {
            Action::End(ending) => Action::End(decider.with_work_elsewhere(ending)),
            other => other,
        };

        let progress = decider.progress;
        self.turns.insert(turn.id.to_owned(), progress);
        self.debt.add(&others_work);
        action
    }

    /// The debt that other turns are still at work on, and that the turn with this `progress` has not touched.
    pub(super) fn unfinished_by_others(&self, progress: &Progress) -> Change {
        let mut debt = self.debt();
        debt.retain(|path, _| {
            let is_unfinished = self
                .turns
                .values()
                .any(|other| other.unfinished.contains(path));
            is_unfinished && !progress.paths.contains(path)
        });
        debt
    }

    /// Makes `ending` agree with what a search has found after the decision: a pass may have covered more than the
    /// ledger knew, and the commit may hold what the files no longer do.
    pub(crate) fn with_remaining_work(&self, turn: &str, ending: Ending) -> Ending {
        let ending = match ending {
            Ending::Incomplete {
                reason: Unverified::OtherWork,
                rest,
            } => *rest,
            other => other,
        };
        let has_passed = match &ending {
            Ending::Passed { review, .. } if review.subject != Subject::Plan => true,
            Ending::Quiet | Ending::Reverted => false,
            _ => return ending,
        };

        let own_debt = self.under_review(turn);
        let mut committed = self.committed();
        committed.retain(|path, _| !self.debt.owes(path));
        let reason = if has_passed && !(own_debt.is_empty() && self.requested_edits.is_empty()) {
            Unverified::OtherWork
        } else if !committed.is_empty() {
            Unverified::Committed(committed.paths().cloned().collect())
        } else {
            return ending;
        };
        Ending::Incomplete {
            reason,
            rest: Box::new(ending),
        }
    }

    /// What `member` would be given if a review of `change` began now, without the results of checks.
    pub fn preview(mut self, member: &Member, change: &Change) -> Assignment {
        self.drop_stale_findings(change);
        Assignment::first(member, change, &self.findings)
    }
}

impl Decider<'_> {
    fn on_stop(&mut self) -> Action {
        if self.contract.verify == Mode::Off {
            return Action::End(Ending::Quiet);
        }

        let has_debt = !self.ledger.debt.is_empty();
        if has_debt && self.ledger.interrupted && self.turn.can_write {
            // This turn takes over the work of one that was interrupted.
            self.ledger.interrupted = false;
            self.progress.engaged = true;
        }
        if self.progress.engaged && !has_debt {
            let ending = self.end_without_change();
            if !matches!(ending, Ending::Quiet) {
                return Action::End(ending);
            }
        }

        let subject = if self.progress.engaged {
            Subject::Change
        } else if self.has_answer_to_review() {
            Subject::Answer
        } else {
            return Action::End(Ending::Quiet);
        };
        self.apply_replies(subject);

        if self.turn.waiting && self.progress.spent.deferrals < MAX_DEFERRALS {
            self.progress.spent.deferrals += 1;
            return Action::End(Ending::Deferred);
        }

        let missing_rules = self.read_checklist();
        if !missing_rules.is_empty() {
            let reminder = Block::Checklist(missing_rules);
            return self.remind(Subject::Change, reminder, Unverified::ChecklistMissing);
        }
        self.advance(subject)
    }

    fn on_push(&mut self) -> Action {
        if self.contract.verify == Mode::Off || self.ledger.debt.is_empty() {
            return Action::End(Ending::Quiet);
        }
        self.progress.engaged = true;
        self.apply_replies(Subject::Change);
        self.advance(Subject::Change)
    }

    fn has_answer_to_review(&self) -> bool {
        self.contract.verify == Mode::Always
            && !self.turn.in_background
            && self.has_reviewer()
            && !self.turn.message.trim().is_empty()
    }

    fn on_plan(&mut self) -> Action {
        if self.contract.verify < Mode::PlanCode || !self.has_reviewer() {
            return Action::End(Ending::Quiet);
        }
        if self.turn.message.trim().is_empty() {
            let reason = Unverified::Inconclusive("the host passed no plan text".into());
            return self.give_up(Subject::Plan, reason);
        }

        self.apply_replies(Subject::Plan);
        self.advance(Subject::Plan)
    }

    fn on_requested(&mut self, change: Change) -> Action {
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
            is_in_background: self.turn.in_background,
            ..Progress::default()
        };
        // The edits are recorded before anything runs, so that they stay unverified unless the review passes.
        self.record_requested_edits(&change);
        self.run_checks(change)
    }

    /// Records the part of a requested change that is not debt, in place of any older request for the same paths.
    fn record_requested_edits(&mut self, change: &Change) {
        let ledger = &mut *self.ledger;
        let mut edits = change.clone();
        edits.retain(|path, edit| {
            !ledger.debt.owes(path) && ledger.committed.get(path) != Some(edit)
        });

        ledger.judged_edits.retain(|path| !edits.contains(path));
        ledger.requested_edits.forget(|path| edits.contains(path));
        ledger.requested_edits.add(&edits);
    }

    /// Starts the next round, if there is something new to review and a round left to do it in.
    pub fn advance(&mut self, subject: Subject) -> Action {
        let change = self.change(subject);
        if subject == Subject::Change {
            self.ledger.drop_stale_findings(&change);
        }

        let block_on = self.contract.gate.block_on;
        let blocking = self.sorted_findings(subject, |finding| finding.blocks(block_on));
        let set_aside = self.set_aside_findings(subject);
        let has_dispute = self.findings(subject).iter().any(Finding::is_disputed);
        let has_news = has_dispute || self.progress.has_news;
        let nothing_is_new = self.is_same_as_last_failure(subject, &change) && !has_news;

        // A message that only sets findings aside has new text, but it is not a new answer to review.
        let all_are_set_aside = blocking.is_empty() && !set_aside.is_empty();
        if all_are_set_aside && (nothing_is_new || subject == Subject::Answer) {
            return self.give_up(subject, Unverified::SetAside(set_aside));
        }
        if !self.has_rounds_left(subject) {
            return self.give_up(subject, Unverified::RoundsSpent(blocking));
        }
        if nothing_is_new && !blocking.is_empty() {
            return self.repeat_findings(subject, blocking);
        }

        if self.turn.in_background {
            self.progress.release();
            return Action::End(Ending::InBackground);
        }

        if subject == Subject::Change {
            let is_ready = self.has_passed_checks(&change) && self.needs_reviewer(&change);
            if !is_ready {
                return self.run_checks(change);
            }
        }
        self.start_review(subject)
    }

    /// Whether findings failed exactly this work in the last review, so that another review would say the same.
    fn is_same_as_last_failure(&self, subject: Subject, change: &Change) -> bool {
        if subject != Subject::Change {
            return self.progress.failed_text == Some(digest(&self.turn.message));
        }
        self.last_review_of(change)
            .is_some_and(|last| last.held_by_findings)
    }

    /// Blocks the turn with the findings of an earlier review, without asking the reviewer again.
    fn repeat_findings(&mut self, subject: Subject, findings: Vec<Finding>) -> Action {
        if !self.progress.spent.findings_shown {
            self.progress.spent.findings_shown = true;
            return Action::Block(Block::Findings { findings, round: 0 });
        }

        let reminder = Block::Reminder(findings.clone());
        self.remind(subject, reminder, Unverified::NoProgress(findings))
    }

    /// Blocks the turn with `reminder`, or gives up for the reason `otherwise` once the reminders are spent.
    fn remind(&mut self, subject: Subject, reminder: Block, otherwise: Unverified) -> Action {
        if self.progress.spent.reminders >= MAX_REMINDERS {
            return self.give_up(subject, otherwise);
        }
        self.progress.spent.reminders += 1;
        Action::Block(reminder)
    }

    /// Reads the implementer's report on its rules, if one is due, and returns the numbers that it leaves out.
    /// Rules that it reports as broken raise an alert.
    fn read_checklist(&mut self) -> Vec<u32> {
        if !self.contract.implementer.checklist || self.progress.spent.checklist_given {
            return Vec::new();
        }

        let report = checklist(self.turn.message);
        let mut broken = Vec::new();
        let mut missing = Vec::new();
        for number in 1..=self.contract.implementer.rules.len() as u32 {
            match report.get(&number) {
                Some(RuleStatus::Broken) => broken.push(format!("R{number}")),
                Some(_) => {}
                None => missing.push(number),
            }
        }

        if !broken.is_empty() {
            let message = format!("The implementer says that it broke {}.", joined(broken));
            self.ledger
                .raise(Alert::new(AlertKind::RuleBroken, message));
        }
        self.progress.spent.checklist_given = missing.is_empty();
        missing
    }

    /// Continues after the user waived the work during its checks or review. Later edits still need a review.
    pub fn after_waiver(&mut self) -> Action {
        if self.progress.engaged && !self.ledger.debt.is_empty() {
            return self.advance(Subject::Change);
        }
        Action::End(Ending::Waived)
    }

    /// Adds to `ending` any unverified work that it does not mention, so that the message agrees with the ledger.
    fn with_work_elsewhere(&mut self, ending: Ending) -> Ending {
        if matches!(ending, Ending::Deferred) || self.progress.is_push {
            return ending;
        }

        let mut left = Vec::new();
        for (place, change) in std::mem::take(&mut self.progress.left) {
            left.push((place, change.paths().cloned().collect()));
        }
        let has_passed =
            matches!(&ending, Ending::Passed { review, .. } if review.subject != Subject::Plan);
        let reason = if !left.is_empty() {
            let reason = Unverified::Left(left);
            self.ledger.raise(reason.alert(self.wording()));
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
}
