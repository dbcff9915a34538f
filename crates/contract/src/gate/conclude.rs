//! Acting on the judgement of a round: recording it, settling the debt and choosing the next action.

use super::{
    Action, Block, Ending, Record, Unverified, decider::Decider, judge::Judgement,
    ledger::LastReview,
};
use crate::{
    Alert, AlertKind, Change, Finding, FindingState, OnUnavailable, Outcome, Proof, Review,
    Subject,
    text::{digest, joined},
};

impl Decider<'_> {
    pub fn act_on(&mut self, judgement: Judgement, review: Review, doubts: Vec<Alert>) -> Action {
        let subject = review.subject;
        match judgement {
            Judgement::Pass => self.pass(review, doubts),
            Judgement::Fail => {
                let held_by_findings = review.checks.iter().all(|check| check.passed);
                self.record_without_pass(&review, review.change.clone(), held_by_findings);
                self.block_with_findings(subject)
            }
            Judgement::SetAside(findings) => self.pass_the_rest(review, doubts, findings),
            Judgement::Unverified(reason) => {
                self.record_without_pass(&review, review.change.clone(), false);
                if let (Unverified::CheckFails(_), Some(last)) =
                    (&reason, &mut self.ledger.last_review)
                {
                    last.held_by_check = true;
                    self.renew_rounds_after_push();
                }
                if self.should_retry(subject, &reason) {
                    self.ledger.raise(reason.alert(self.wording()));
                    return Action::Block(Block::NoReview(reason));
                }
                self.give_up(subject, reason)
            }
        }
    }

    /// Whether to block the turn so that a review without a result is tried again.
    fn should_retry(&self, subject: Subject, reason: &Unverified) -> bool {
        let had_no_result = matches!(
            reason,
            Unverified::Unavailable { .. } | Unverified::Inconclusive(_)
        );
        had_no_result
            && self.contract.gate.on_unavailable == OnUnavailable::Block
            && self.progress.requested.is_none()
            && self.has_rounds_left(subject)
    }

    fn block_with_findings(&mut self, subject: Subject) -> Action {
        let findings = self.sorted_findings(subject, Finding::is_open);
        self.progress.spent.findings_shown = true;

        let block_on = self.contract.gate.block_on;
        let blocking = findings.iter().filter(|finding| finding.blocks(block_on));
        let ids = joined(blocking.map(|finding| finding.id));
        let message = format!("The review of the {subject} failed: {ids}.");
        self.ledger.clear_red_alerts();
        self.ledger.raise(Alert::new(AlertKind::Fail, message));

        Action::Block(Block::Findings {
            findings,
            round: self.rounds_spent(subject),
        })
    }

    /// Passes a change that needs no model: there is no reviewer, or it would be shown nothing.
    pub fn pass_on_checks(&mut self, change: Change) -> Action {
        let mut review = self.new_review(Subject::Change, change, Vec::new());
        review.round = review.round.max(1);
        review.summary = if review.not_shown.is_empty() {
            "The project's checks passed. No agent reviewed the change.".into()
        } else {
            "No agent reviewed the change, since none of its files can be shown.".into()
        };
        self.pass(review, Vec::new())
    }

    fn pass(&mut self, mut review: Review, doubts: Vec<Alert>) -> Action {
        let subject = review.subject;
        self.record_pass(&mut review);
        self.close_notes(&review);

        if subject == Subject::Change {
            self.settle(&review.change);
            // Only findings kept these edits from passing, and no finding is left.
            let judged = std::mem::take(&mut self.ledger.judged_edits);
            self.ledger
                .requested_edits
                .forget(|path| judged.contains(path));
        }

        if self.ledger.debt.is_empty() {
            self.ledger.interrupted = false;
        } else if subject == Subject::Change && self.progress.requested.is_none() {
            // The files changed during the review, so the pass does not cover all of the turn's work.
            if self.has_rounds_left(subject) && !review.reviewers.is_empty() {
                return self.advance(subject);
            }
            return self.give_up(subject, Unverified::KeptChanging);
        }

        if !self.ledger.has_work_without_pass() {
            self.ledger.clear_red_alerts();
        }
        if subject != Subject::Plan {
            self.progress.release();
        }
        self.renew_rounds_after_push();
        Action::End(Ending::Passed {
            review: Box::new(review),
            doubts,
        })
    }

    /// The turn goes on after a push, and its further work must not find the rounds used up by work without a fault.
    fn renew_rounds_after_push(&mut self) {
        if self.progress.is_push {
            self.progress.spent.rounds = 0;
        }
    }

    /// Leaves the work of the findings `set_aside` without a pass, and passes the other files of the change.
    fn pass_the_rest(
        &mut self,
        mut review: Review,
        doubts: Vec<Alert>,
        set_aside: Vec<Finding>,
    ) -> Action {
        let held = self.set_aside_work(&review);
        let mut rest = review.clone();
        rest.outcome = Outcome::PassWithNotes;
        rest.change.retain(|path, _| !held.contains(path));
        rest.not_shown.retain(|path, _| !held.contains(path));
        rest.findings
            .retain(|finding| set_aside.iter().all(|other| other.id != finding.id));

        let reason = Unverified::SetAside(set_aside);
        if rest.change.is_empty() {
            self.record_without_pass(&review, held, true);
            return self.give_up(review.subject, reason);
        }

        let proof = Proof::of_pass(&rest);
        review.proof = Some(proof.id.clone());
        self.close_notes(&review);
        self.settle(&rest.change);
        self.record_without_pass(&review, held, true);
        self.ledger.records.push(Record::Proof(proof));
        self.mark_unverified(review.subject, &reason);

        let rest = Ending::Passed {
            review: Box::new(rest),
            doubts,
        };
        Action::End(Ending::Incomplete {
            reason,
            rest: Box::new(rest),
        })
    }

    /// The edits, of `review` or of an earlier requested review, that the set-aside findings are about.
    fn set_aside_work(&self, review: &Review) -> Change {
        if review.subject != Subject::Change {
            return Change::default();
        }
        let requested = self.ledger.requested_edits.change.clone();
        let mut work = requested.overlaid_with(review.change.clone());
        work.retain(|path, _| self.ledger.set_aside_paths.contains(path));
        work
    }

    /// Takes the change that has `passed` out of the work without a pass.
    fn settle(&mut self, passed: &Change) {
        // A path that has left the debt was reverted during the review. It now differs from what passed, so the
        // revert becomes debt like any other late edit.
        let mut reverted = Change::default();
        if self.progress.requested.is_none() {
            reverted = passed.clone();
            reverted.retain(|path, _| !self.ledger.debt.owes(path));
        }

        self.ledger.debt.settle(passed);
        self.ledger.requested_edits.settle(passed);
        self.ledger.finding_paths.clear();
        self.ledger.debt.add(&Change::default().since(&reverted));

        // What passed is the new baseline, so all debt from here on is new to the reviewers.
        if self.progress.judged.is_some() {
            self.progress.judged = Some(Change::default());
        }
        for conversation in &mut self.progress.conversations {
            conversation.seen = Change::default();
        }
    }

    /// Closes the findings that were too mild to block the work that has now passed.
    fn close_notes(&mut self, review: &Review) {
        let state = if review.reviewers.is_empty() {
            FindingState::Dropped
        } else {
            FindingState::Noted
        };
        for note in self.take_open_findings(review.subject) {
            self.ledger.close(note, state);
        }
    }

    fn take_open_findings(&mut self, subject: Subject) -> Vec<Finding> {
        self.findings(subject)
            .extract_if(.., |finding| finding.is_open())
            .collect()
    }

    /// Records a round whose work the user waived while it ran. The waiver also covers what the round found.
    pub fn record_waived_round(&mut self, review: Review, reason: &str) -> Action {
        for mut finding in self.take_open_findings(review.subject) {
            finding.resolution = Some(reason.to_owned());
            self.ledger.close(finding, FindingState::Waived);
        }
        self.ledger.records.push(Record::Review(review));
        self.after_waiver()
    }

    /// Records a round that passed. A change also gets a proof.
    fn record_pass(&mut self, review: &mut Review) {
        if review.subject == Subject::Change {
            let proof = Proof::of_pass(review);
            review.proof = Some(proof.id.clone());
            self.ledger.records.push(Record::Review(review.clone()));
            self.ledger.records.push(Record::Proof(proof));
        } else {
            self.ledger.records.push(Record::Review(review.clone()));
            self.progress.failed_text = None;
        }

        // A pass in which no file was shown ends the debt, but must not make the worktree look verified.
        if review.is_all_not_shown() {
            self.ledger.last_review = None;
            return;
        }
        let last = LastReview {
            change: review.change.clone(),
            contract: review.contract.clone(),
            passed: true,
            held_by_findings: false,
            held_by_check: false,
        };
        self.set_last_review(review.subject, last);
    }

    /// Records a round that leaves `change` without a pass.
    fn record_without_pass(&mut self, review: &Review, change: Change, held_by_findings: bool) {
        self.ledger.records.push(Record::Review(review.clone()));

        if review.subject == Subject::Change {
            self.ledger.finding_paths.extend(change.paths().cloned());
            if held_by_findings && self.progress.requested.is_some() {
                self.ledger.judged_edits.extend(change.paths().cloned());
            }
        } else {
            self.progress.failed_text = held_by_findings.then(|| digest(&self.turn.message));
        }

        let last = LastReview {
            change,
            contract: review.contract.clone(),
            passed: false,
            held_by_findings,
            held_by_check: false,
        };
        self.set_last_review(review.subject, last);
    }

    /// Makes `last` the review that the worktree's standing rests on. The review of a plan never counts, and that of
    /// an answer counts only while no work waits for a pass.
    fn set_last_review(&mut self, subject: Subject, last: LastReview) {
        let counts = match subject {
            Subject::Change => true,
            Subject::Answer => !self.ledger.has_work_without_pass(),
            Subject::Plan => false,
        };
        if counts {
            self.ledger.last_review = Some(last);
        }
    }
}
