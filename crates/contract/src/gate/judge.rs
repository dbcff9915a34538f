//! From a reviewer's report to an outcome, and from the outcome to the next action.

use super::{
    Action, Block, Ending, Record, Unverified,
    decide::{Conversation, Gate},
    ledger::{Cooldown, LastReview},
};
use crate::{
    Alert, AlertKind, Change, EarlierStatus, Failure, Finding, FindingState, OnUnavailable, Outcome, Proof, Report,
    Review, ReviewAnswer, ReviewerRun, RuleStatus, Subject, Verdict,
    text::{digest, joined},
};

impl Gate<'_> {
    pub fn reviewed(&mut self, mut reports: Vec<Report>) -> Action {
        let Some((subject, change)) = self.progress.pending.take() else { return Action::End(Ending::Quiet) };
        let members = &self.contract.reviewer.agent;
        reports.truncate(members.len());
        reports.extend(members[reports.len()..].iter().map(|member| {
            let answer =
                Err(Failure::Unavailable { cause: format!("{member} was not asked"), remedy: "Ask it".into() });
            Report { answer, ..Report::from_text(&member.agent.to_string(), "") }
        }));
        let mut review = self.new_review(subject, change, reports.iter().map(|report| report.run.clone()).collect());
        review.stances = reports.iter().map(Into::into).collect();
        let (mut talks, mut doubts, mut gaps, mut summaries) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (member, Report { run, answer, partial }) in members.iter().zip(&reports) {
            let named = |text: &str| if members.len() > 1 { format!("{member}: {text}") } else { text.to_owned() };
            let resumed = self.progress.conversations.iter().find(|talk| Some(&talk.thread) == run.thread.as_ref());
            let unread = (*partial || resumed.is_some_and(|talk| talk.unread)) && run.looked_at.is_empty();
            let used = [&run.model, &run.effort].map(Option::as_deref);
            doubts.extend(Alert::drift(AlertKind::ReviewerDrift, self.contract.reviewer.choices(member), used));
            match answer {
                Err(Failure::Unavailable { cause, remedy }) => {
                    summaries.push(cause.clone());
                    gaps.insert(0, Unverified::Unavailable { cause: cause.clone(), remedy: remedy.clone() });
                }
                Err(Failure::Unreadable(reason)) => {
                    summaries.push(named(reason));
                    gaps.push(Unverified::Inconclusive(named(reason)));
                }
                Ok(answer) => {
                    summaries.push(named(&answer.summary));
                    let doubt = self.inconclusive_because(answer, unread);
                    gaps.extend(doubt.map(|doubt| Unverified::Inconclusive(named(&doubt))));
                    let (reviewer, seen) = (member.clone(), review.change.clone());
                    // A thread that goes on is sent only what is new, so one that has not judged the rest must not.
                    let thread = run.thread.clone().filter(|_| self.has_judged(answer));
                    talks.extend(thread.map(|thread| Conversation { subject, reviewer, thread, seen, unread }));
                }
            }
        }
        review.summary = summaries.join("\n");
        let voices: Vec<_> = members
            .iter()
            .zip(&reports)
            .map(|(member, report)| (member.to_string(), report.answer.as_ref().ok()))
            .collect();
        let (gap, mut fails) = (gaps.into_iter().next(), false);
        let is_answered = voices.iter().any(|(_, answer)| answer.is_some());
        if is_answered {
            (review.findings, fails) = self.hear(subject, &voices);
            doubts.extend(unconfirmed_citations(&review.findings));
        }
        let obstacle = self.derive_outcome(&mut review, fails, gap, is_answered);
        self.ledger.cooldown = match &obstacle {
            Some(Unverified::Unavailable { cause, .. }) => {
                Some(Cooldown { since: self.turn.now, cause: cause.clone(), contract: review.contract.clone() })
            }
            _ => None,
        };
        doubts.iter().for_each(|alert| self.ledger.raise(alert.clone()));
        let failed = review.outcome == Outcome::Fail && obstacle.is_none();
        self.progress.conversations = if obstacle.is_none() { talks } else { Vec::new() };
        let checks_pass = review.checks.iter().all(|check| check.passed);
        let held_by_findings = (failed || matches!(obstacle, Some(Unverified::SetAside(_)))) && checks_pass;
        self.keep(&mut review, !failed && obstacle.is_none(), held_by_findings);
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
        self.keep(&mut review, true, false);
        self.pass(review, Vec::new())
    }

    fn new_review(&mut self, subject: Subject, change: Change, reviewers: Vec<ReviewerRun>) -> Review {
        let replies = self.findings(subject).iter().filter_map(|finding| Some((finding.id, finding.reply.clone()?)));
        Review {
            replies: replies.collect(),
            proof: None,
            time: self.turn.now,
            subject,
            change,
            round: *self.rounds(subject),
            outcome: Outcome::Pass,
            summary: String::new(),
            findings: Vec::new(),
            checks: self.progress.check_results(subject).to_vec(),
            reviewers,
            stances: Vec::new(),
            contract: self.contract.hash(),
        }
    }

    /// Whether the answer passes the work, or names all that keeps it from that.
    fn has_judged(&self, answer: &ReviewAnswer) -> bool {
        let objects = answer.findings.iter().any(|remark| remark.severity <= self.contract.gate.block_on)
            || answer.rules.iter().any(|report| report.status == RuleStatus::Broken)
            || answer.earlier.iter().any(|earlier| earlier.status == EarlierStatus::Open);
        answer.verdict == Verdict::Pass || (answer.verdict == Verdict::Fail && objects)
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
    fn derive_outcome(
        &mut self,
        review: &mut Review,
        fails: bool,
        gap: Option<Unverified>,
        is_answered: bool,
    ) -> Option<Unverified> {
        let is_unavailable = matches!(gap, Some(Unverified::Unavailable { .. }));
        let failed_check = review.checks.iter().find(|check| !check.passed && is_answered && !is_unavailable);
        let failed_check = failed_check.map(|check| Unverified::CheckFails(check.command.clone()));
        let set_aside = self.sorted_findings(review.subject, |finding| finding.state != FindingState::Open);
        review.outcome = match &gap {
            _ if fails || failed_check.is_some() => Outcome::Fail,
            Some(_) if is_unavailable => Outcome::Unavailable,
            Some(_) => Outcome::Inconclusive,
            None if self.findings(review.subject).is_empty() => Outcome::Pass,
            None => Outcome::PassWithNotes,
        };
        // Otherwise parking a finding and touching a file would be a way to a pass.
        let parked_here = self.progress.spent.set_aside && !set_aside.is_empty() && is_answered && !is_unavailable;
        failed_check.or(parked_here.then_some(Unverified::SetAside(set_aside))).or(gap).filter(|_| !fails)
    }

    fn keep(&mut self, review: &mut Review, passed: bool, held_by_findings: bool) {
        let proof = (passed && review.subject == Subject::Change).then(|| Proof::of_pass(review));
        review.proof = proof.as_ref().map(|proof| proof.id.clone());
        self.ledger.records.push(Record::Review(review.clone()));
        self.ledger.records.extend(proof.map(Record::Proof));
        if review.subject == Subject::Change {
            self.ledger.finding_paths.extend(review.change.paths().cloned());
        } else {
            self.progress.failed_text = held_by_findings.then(|| digest(&self.turn.message));
        }
        if review.subject == Subject::Change || (review.subject == Subject::Answer && !self.ledger.has_failed_change())
        {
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
        if subject == Subject::Change {
            self.settle(&review.change);
        }
        if self.ledger.debt.is_empty() {
            self.ledger.interrupted = false;
            if !self.ledger.has_failed_change() {
                self.ledger.clear_red_alerts();
            }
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
        Action::End(Ending::Passed { review: Box::new(review), doubts })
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
        self.progress.conversations.iter_mut().for_each(|talk| talk.seen = Change::default());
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
