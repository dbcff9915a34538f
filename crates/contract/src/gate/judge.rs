//! From a reviewer's report to an outcome, and from the outcome to the next action.

use super::{
    Action, Block, Ending, Record, Unverified,
    decide::{Conversation, Gate},
    ledger::{Cooldown, LastReview},
};
use crate::{
    Alert, AlertKind, Change, EarlierStatus, Failure, Finding, FindingId, FindingState, OnUnavailable, Outcome, Proof,
    Remark, Report, Review, ReviewAnswer, ReviewerRun, RuleStatus, Subject, Verdict,
    text::{digest, joined},
};

impl Gate<'_> {
    pub fn reviewed(&mut self, report: Report) -> Action {
        let Some((subject, change)) = self.progress.pending.take() else { return Action::End(Ending::Quiet) };
        let Report { run, answer, partial } = report;
        let resumed = self.progress.conversation.take().filter(|talk| Some(&talk.thread) == run.thread.as_ref());
        let unread = (partial || resumed.is_some_and(|talk| talk.unread)) && run.looked_at.is_empty();
        let mut review = self.new_review(subject, change, vec![run.clone()]);
        self.ledger.cooldown = None;
        let mut doubts = Vec::from_iter(self.drift(&run));
        let obstacle = match answer {
            Err(Failure::Unavailable { cause, remedy }) => {
                let contract = review.contract.clone();
                self.ledger.cooldown = Some(Cooldown { since: self.turn.now, cause: cause.clone(), contract });
                (review.outcome, review.summary) = (Outcome::Unavailable, cause.clone());
                Some(Unverified::Unavailable { cause, remedy })
            }
            Err(Failure::Unreadable(reason)) => {
                (review.outcome, review.summary) = (Outcome::Inconclusive, reason.clone());
                Some(Unverified::Inconclusive(reason))
            }
            Ok(answer) => {
                let doubt = self.inconclusive_because(&answer, unread);
                review.summary.clone_from(&answer.summary);
                review.findings = self.update_findings(subject, answer);
                doubts.extend(unconfirmed_citations(&review.findings));
                self.derive_outcome(&mut review, doubt)
            }
        };
        doubts.iter().for_each(|alert| self.ledger.raise(alert.clone()));
        let failed = review.outcome == Outcome::Fail && obstacle.is_none();
        if obstacle.is_none() {
            let (reviewer, seen) = (self.contract.reviewer.agent, review.change.clone());
            self.progress.conversation =
                run.thread.map(|thread| Conversation { subject, reviewer, thread, seen, unread });
        }
        let checks_pass = review.checks.iter().all(|check| check.passed);
        let held_by_findings = (failed || matches!(obstacle, Some(Unverified::SetAside(_)))) && checks_pass;
        self.keep(&review, !failed && obstacle.is_none(), held_by_findings);
        match obstacle {
            None if failed => self.block_with_findings(subject),
            None => self.pass(review, doubts),
            Some(reason @ (Unverified::Unavailable { .. } | Unverified::Inconclusive(_))) if self.retries(subject) => {
                self.ledger.raise(reason.alert(self.contract));
                Action::Block(Block::NoReview(reason))
            }
            Some(reason) => self.give_up(subject, reason),
        }
    }

    pub fn pass_on_checks(&mut self, change: Change) -> Action {
        let mut review = self.new_review(Subject::Change, change, Vec::new());
        review.round = review.round.max(1);
        review.summary = "The project's checks passed. No agent reviewed the change.".into();
        self.keep(&review, true, false);
        self.pass(review, Vec::new())
    }

    fn new_review(&mut self, subject: Subject, change: Change, reviewers: Vec<ReviewerRun>) -> Review {
        Review {
            time: self.turn.now,
            subject,
            change,
            round: *self.rounds(subject),
            outcome: Outcome::Pass,
            summary: String::new(),
            findings: Vec::new(),
            checks: self.progress.check_results(subject).to_vec(),
            reviewers,
            contract: self.contract.hash(),
        }
    }

    fn drift(&self, run: &ReviewerRun) -> Option<Alert> {
        let asked = [&self.contract.reviewer.model, &self.contract.reviewer.effort].map(Option::as_deref);
        Alert::drift(AlertKind::ReviewerDrift, asked, [&run.model, &run.effort].map(Option::as_deref))
    }

    fn inconclusive_because(&self, answer: &ReviewAnswer, unread: bool) -> Option<String> {
        let reviewer = &self.contract.reviewer;
        let unreported = (1..=reviewer.rules.len() as u32).filter(|&n| answer.rules.iter().all(|rule| rule.n != n));
        let unreported = joined(unreported.map(|number| format!("R{number}")));
        match answer.verdict {
            Verdict::Fail => Some("it said fail but gave no blocking finding".into()),
            Verdict::Inconclusive => Some(format!("it could not judge: {}", answer.summary)),
            Verdict::Pass if unread => {
                Some("the diff was too large or could not be made whole, and it read none of the rest".into())
            }
            Verdict::Pass if reviewer.checklist && !unreported.is_empty() => {
                Some(format!("it did not report on {unreported}"))
            }
            Verdict::Pass => None,
        }
    }

    /// Sets the outcome. Returns what keeps the work from passing, unless that is a blocking finding.
    fn derive_outcome(&mut self, review: &mut Review, doubt: Option<String>) -> Option<Unverified> {
        let block_on = self.contract.gate.block_on;
        let failed_check = review.checks.iter().find(|check| !check.passed).map(|check| check.command.clone());
        let set_aside = self.sorted_findings(review.subject, |finding| finding.state != FindingState::Open);
        let findings = self.findings(review.subject);
        if findings.iter().any(|finding| finding.blocks(block_on)) {
            review.outcome = Outcome::Fail;
            return None;
        }
        review.outcome = match (&failed_check, &doubt) {
            (Some(_), _) => Outcome::Fail,
            (_, Some(_)) => Outcome::Inconclusive,
            _ if findings.is_empty() => Outcome::Pass,
            _ => Outcome::PassWithNotes,
        };
        // Otherwise parking a finding and touching a file would be a way to a pass.
        let parked_here = self.progress.spent.set_aside && !set_aside.is_empty();
        (failed_check.map(Unverified::CheckFails))
            .or(parked_here.then_some(Unverified::SetAside(set_aside)))
            .or(doubt.map(Unverified::Inconclusive))
    }

    /// Closes what the answer closes and numbers what it adds. Returns all of those, and the ones that stay.
    fn update_findings(&mut self, subject: Subject, answer: ReviewAnswer) -> Vec<Finding> {
        let mut findings = std::mem::take(self.findings(subject));
        for finding in &mut findings {
            let said = answer.earlier.iter().rev().find(|earlier| earlier.id.parse() == Ok(finding.id));
            let rule = answer.rules.iter().find(|report| Some(report.n) == finding.rule).map(|report| report.status);
            finding.state = match (rule, said.map(|said| said.status)) {
                (Some(RuleStatus::Broken), _) | (_, Some(EarlierStatus::Open)) | (None, None) => finding.state,
                (_, Some(EarlierStatus::Withdrawn)) => FindingState::Withdrawn,
                _ => FindingState::Fixed,
            };
            finding.resolution = said.map(|said| said.reason.clone());
            finding.reply.take_if(|_| finding.state == FindingState::Open);
        }
        let broken = answer.rules.into_iter().filter(|report| report.status == RuleStatus::Broken).map(|report| {
            let rule = (report.n as usize).checked_sub(1).and_then(|index| self.contract.reviewer.rules.get(index));
            let remark = Remark {
                severity: self.contract.gate.block_on,
                title: format!("Rule {} is broken: {}", report.n, rule.map_or("(no such rule)", String::as_str)),
                file: None,
                line: None,
                quote: None,
                scenario: report.evidence,
                fix: String::new(),
                unconfirmed: false,
            };
            (remark, Some(report.n))
        });
        for (remark, rule) in answer.findings.into_iter().map(|remark| (remark, None)).chain(broken) {
            let is_repeat = |known: &Finding| {
                let said = &known.remark;
                let is_same = (&said.title, &said.file, &said.quote) == (&remark.title, &remark.file, &remark.quote);
                !known.state.is_closed() && is_same && said.severity <= remark.severity
            };
            if !findings.iter().any(is_repeat) {
                self.ledger.last_finding += 1;
                let (id, state) = (FindingId(self.ledger.last_finding), FindingState::Open);
                findings.push(Finding { id, state, subject, remark, rule, reply: None, resolution: None });
            }
        }
        let (closed, staying): (Vec<_>, _) = findings.iter().cloned().partition(|finding| finding.state.is_closed());
        self.ledger.records.extend(closed.into_iter().map(Record::Closed));
        *self.findings(subject) = staying;
        findings
    }

    fn keep(&mut self, review: &Review, passed: bool, held_by_findings: bool) {
        self.ledger.records.push(Record::Review(review.clone()));
        if review.subject == Subject::Change {
            self.ledger.finding_paths.extend(review.change.paths().cloned());
        } else {
            self.progress.failed_text = held_by_findings.then(|| digest(&self.turn.message));
        }
        if review.subject != Subject::Plan {
            let (change, contract) = (review.change.clone(), review.contract.clone());
            self.ledger.last_review = Some(LastReview { change, contract, passed, held_by_findings });
        }
    }

    fn retries(&mut self, subject: Subject) -> bool {
        self.contract.gate.on_unavailable == OnUnavailable::Block
            && self.progress.requested.is_none()
            && *self.rounds(subject) < self.contract.gate.rounds
    }

    fn block_with_findings(&mut self, subject: Subject) -> Action {
        let findings = self.sorted_findings(subject, |finding| finding.state == FindingState::Open);
        let block_on = self.contract.gate.block_on;
        let blocking = joined(findings.iter().filter(|finding| finding.blocks(block_on)).map(|finding| finding.id));
        self.progress.spent.findings_shown = true;
        self.ledger.clear_red_alerts();
        self.ledger.raise(Alert::new(AlertKind::Fail, format!("The review of the {subject} failed: {blocking}.")));
        Action::Block(Block::Findings { findings, round: *self.rounds(subject) })
    }

    fn pass(&mut self, review: Review, doubts: Vec<Alert>) -> Action {
        let subject = review.subject;
        let notes: Vec<_> =
            self.findings(subject).extract_if(.., |finding| finding.state == FindingState::Open).collect();
        let ending = if review.reviewers.is_empty() { FindingState::Dropped } else { FindingState::Noted };
        notes.into_iter().for_each(|finding| self.ledger.close(finding, ending));
        let proof = (subject == Subject::Change).then(|| Proof::of_pass(&review));
        self.ledger.records.extend(proof.clone().map(Record::Proof));
        if subject == Subject::Change {
            self.settle(&review.change);
        }
        if self.ledger.debt.is_empty() {
            self.ledger.interrupted = false;
            self.ledger.clear_red_alerts();
        } else if subject == Subject::Change && self.progress.requested.is_none() {
            return if self.progress.spent.rounds < self.contract.gate.rounds {
                self.advance(subject)
            } else {
                self.give_up(subject, Unverified::KeptChanging)
            };
        }
        if subject != Subject::Plan {
            self.progress.release();
        }
        Action::End(Ending::Passed { review: Box::new(review), proof: proof.map(|proof| proof.id), doubts })
    }

    fn settle(&mut self, passed: &Change) {
        let mut undone = passed.clone();
        undone.retain(|path, _| self.progress.requested.is_none() && !self.ledger.debt.owes(path));
        self.ledger.debt.settle(passed, self.progress.reviewed_snapshot);
        self.ledger.finding_paths.clear();
        // A path that was put back during the review differs from what passed, like any other late edit.
        let (from, to) = (self.progress.reviewed_snapshot, self.turn.snapshot);
        self.ledger.debt.record(&crate::Work {
            change: Change::default().since(&undone),
            from,
            to,
            ..Default::default()
        });
        if let Some(conversation) = &mut self.progress.conversation {
            conversation.seen = Change::default();
        }
    }
}

fn unconfirmed_citations(findings: &[Finding]) -> Option<Alert> {
    let ids = joined(
        findings
            .iter()
            .filter(|finding| finding.remark.unconfirmed && !finding.state.is_closed())
            .map(|finding| finding.id),
    );
    (!ids.is_empty())
        .then(|| Alert::new(AlertKind::Citation, format!("The reviewer cited code that is not there: {ids}.")))
}
