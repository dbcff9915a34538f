//! From the reviewers' reports to an outcome, and from the outcome to the next action.

use super::{
    Action, Block, Ending, Record, Unverified,
    decide::{Conversation, Gate},
    hearing::Voice,
    ledger::{Cooldown, LastReview},
};
use crate::{
    Alert, AlertKind, Change, EarlierStatus, Failure, Finding, FindingState, Member, OnUnavailable,
    Outcome, Proof, Report, Review, ReviewAnswer, ReviewerRun, RuleStatus, Subject, Verdict, Work,
    text::{digest, joined},
};

/// What the reports of one round say, apart from their findings.
#[derive(Default)]
struct Reading {
    /// The threads that a later round can resume.
    conversations: Vec<Conversation>,
    /// The yellow alerts.
    doubts: Vec<Alert>,
    /// Why a member's answer cannot pass the work. An unavailable member comes first.
    gaps: Vec<Unverified>,
    summaries: Vec<String>,
    /// Whether some member has not judged all of the change.
    is_partial: bool,
}

/// What a round comes to.
enum Judgement {
    Pass,
    /// A finding holds the turn.
    Fail,
    /// Nothing is wrong but for these findings, which are parked or put to the user.
    SetAside(Vec<Finding>),
    Unverified(Unverified),
}

impl Gate<'_> {
    pub fn reviewed(&mut self, reports: Vec<Report>) -> Action {
        let Some((subject, change)) = self.progress.pending.take() else {
            return Action::End(Ending::Quiet);
        };
        let members = &self.contract.reviewer.agent;
        let reports = one_report_each(members, reports);
        let mut review = self.new_review(
            subject,
            change,
            reports.iter().map(|report| report.run.clone()).collect(),
        );
        review.stances = reports.iter().map(Into::into).collect();

        let mut reading = Reading::default();
        for (member, report) in members.iter().zip(&reports) {
            self.read_report(member, report, &review, &mut reading);
        }
        review.summary = reading.summaries.join("\n");

        let voices: Vec<_> = members
            .iter()
            .zip(&reports)
            .map(|(member, report)| (member.to_string(), report.answer.as_ref().ok()))
            .collect();
        let judgement = self.judge(&mut review, &voices, reading.gaps.into_iter().next());
        if let Some(reason) = self.progress.waived.take() {
            return self.keep_waived(review, &reason);
        }
        reading
            .doubts
            .extend(unconfirmed_citations(&review.findings));
        for alert in &reading.doubts {
            self.ledger.raise(alert.clone());
        }
        self.ledger.cooldown = match &judgement {
            Judgement::Unverified(Unverified::Unavailable { cause, .. }) => Some(Cooldown {
                since: self.turn.now,
                cause: cause.clone(),
                contract: review.contract.clone(),
            }),
            _ => None,
        };
        let can_go_on = matches!(judgement, Judgement::Pass | Judgement::Fail);
        self.progress.conversations = if can_go_on {
            reading.conversations
        } else {
            Vec::new()
        };
        self.progress.judged = (can_go_on && !reading.is_partial).then(|| review.change.clone());
        self.act_on(judgement, review, reading.doubts)
    }

    fn read_report(
        &mut self,
        member: &Member,
        report: &Report,
        review: &Review,
        reading: &mut Reading,
    ) {
        let Report {
            run,
            answer,
            partial,
        } = report;
        let is_one_of_several = self.contract.reviewer.agent.len() > 1;
        let named = |text: &str| {
            if is_one_of_several {
                format!("{member}: {text}")
            } else {
                text.to_owned()
            }
        };
        let used = [&run.model, &run.effort].map(Option::as_deref);
        reading.doubts.extend(Alert::drift(
            AlertKind::ReviewerDrift,
            self.contract.reviewer.choices(member),
            used,
        ));

        let answer = match answer {
            Ok(answer) => answer,
            Err(Failure::Unavailable { cause, remedy }) => {
                reading.is_partial = true;
                reading.summaries.push(cause.clone());
                reading.gaps.insert(
                    0,
                    Unverified::Unavailable {
                        cause: cause.clone(),
                        remedy: remedy.clone(),
                    },
                );
                return;
            }
            Err(Failure::Unreadable(reason)) => {
                reading.is_partial = true;
                reading.summaries.push(named(reason));
                reading.gaps.push(Unverified::Inconclusive(named(reason)));
                return;
            }
        };
        let resumed = self
            .progress
            .conversations
            .iter()
            .find(|talk| Some(&talk.thread) == run.thread.as_ref());
        let was_cut = *partial || resumed.is_some_and(|talk| talk.unread);
        let unread = was_cut && run.looked_at.is_empty();
        let has_judged = self.has_judged(answer, review.subject);
        reading.is_partial |= was_cut || !has_judged;
        reading.summaries.push(named(&answer.summary));
        if let Some(reason) = self.inconclusive_because(answer, has_judged, unread) {
            reading.gaps.push(Unverified::Inconclusive(named(&reason)));
        }
        // A resumed thread gets only the new diff, so it is resumed only if it has judged this one.
        if has_judged && let Some(thread) = run.thread.clone() {
            let seen = review.change.clone();
            let conversation = Conversation {
                subject: review.subject,
                reviewer: member.clone(),
                thread,
                seen,
                unread,
            };
            reading.conversations.push(conversation);
        }
    }

    /// Whether the answer passes the work, or names a finding that is reason enough for its verdict.
    fn has_judged(&mut self, answer: &ReviewAnswer, subject: Subject) -> bool {
        let block_on = self.contract.gate.block_on;
        let keeps = |finding: &Finding| {
            let is_reason_to_fail = finding.remark.severity <= block_on || finding.rule.is_some();
            is_reason_to_fail && keeps_open(answer, finding)
        };
        let objects = answer
            .findings
            .iter()
            .any(|remark| remark.severity <= block_on)
            || answer
                .rules
                .iter()
                .any(|report| report.status == RuleStatus::Broken)
            || self.findings(subject).iter().any(keeps);
        answer.verdict == Verdict::Pass || (answer.verdict == Verdict::Fail && objects)
    }

    /// Why the answer could not pass the work even if none of its findings held the turn.
    fn inconclusive_because(
        &self,
        answer: &ReviewAnswer,
        has_judged: bool,
        unread: bool,
    ) -> Option<String> {
        if answer.verdict == Verdict::Inconclusive {
            return Some(format!("it could not judge: {}", answer.summary));
        }
        if !has_judged {
            return Some("it said fail but gave no blocking finding".into());
        }
        if unread {
            return Some(
                "the diff was too large or could not be made whole, and it read none of the rest"
                    .into(),
            );
        }
        let reviewer = &self.contract.reviewer;
        let unreported = (1..=reviewer.rules.len() as u32)
            .filter(|&n| answer.rules.iter().all(|rule| rule.n != n));
        let unreported = joined(unreported.map(|number| format!("R{number}")));
        (reviewer.checklist && !unreported.is_empty())
            .then(|| format!("it did not report on {unreported}"))
    }

    /// Hears the findings, and sets them and the outcome in `review`.
    fn judge(
        &mut self,
        review: &mut Review,
        voices: &[Voice<'_>],
        gap: Option<Unverified>,
    ) -> Judgement {
        let is_answered = voices.iter().any(|(_, answer)| answer.is_some());
        if is_answered {
            let (findings, fails) = self.hear(review.subject, &review.change, voices);
            review.findings = findings;
            if fails {
                review.outcome = Outcome::Fail;
                return Judgement::Fail;
            }
        }
        if let Some(reason @ Unverified::Unavailable { .. }) = gap {
            review.outcome = Outcome::Unavailable;
            return Judgement::Unverified(reason);
        }
        if is_answered && let Some(check) = review.checks.iter().find(|check| !check.passed) {
            review.outcome = Outcome::Fail;
            return Judgement::Unverified(Unverified::CheckFails(check.command.clone()));
        }
        if let Some(reason) = gap {
            review.outcome = Outcome::Inconclusive;
            return Judgement::Unverified(reason);
        }
        let set_aside = self.set_aside_against(review, voices);
        if !set_aside.is_empty() {
            review.outcome = Outcome::Fail;
            return Judgement::SetAside(set_aside);
        }
        review.outcome = if self.findings(review.subject).is_empty() {
            Outcome::Pass
        } else {
            Outcome::PassWithNotes
        };
        Judgement::Pass
    }

    /// The findings that are set aside, unless their work has left the files and no reviewer sees their fault.
    fn set_aside_against(&mut self, review: &Review, voices: &[Voice<'_>]) -> Vec<Finding> {
        let findings = self.set_aside_findings(review.subject);
        if review.subject != Subject::Change {
            return findings;
        }
        if findings.is_empty() {
            self.ledger.set_aside_paths.clear();
            return findings;
        }
        // A stored ledger may have parked findings, and no list of their paths.
        if self.ledger.set_aside_paths.is_empty() {
            self.ledger.note_set_aside_work();
        }
        let mut answers = voices.iter().filter_map(|(_, answer)| *answer);
        let is_seen =
            answers.any(|answer| findings.iter().any(|finding| keeps_open(answer, finding)));
        if is_seen && !self.ledger.has_set_aside_work(&review.change) {
            self.ledger
                .set_aside_paths
                .extend(review.change.paths().cloned());
        }
        if self.ledger.has_set_aside_work(&review.change) {
            findings
        } else {
            Vec::new()
        }
    }

    fn act_on(&mut self, judgement: Judgement, mut review: Review, doubts: Vec<Alert>) -> Action {
        let subject = review.subject;
        match judgement {
            Judgement::Pass => {
                self.keep_pass(&mut review);
                self.pass(review, doubts)
            }
            Judgement::Fail => {
                let checks_pass = review.checks.iter().all(|check| check.passed);
                self.keep_without_pass(&review, review.change.clone(), checks_pass);
                self.block_with_findings(subject)
            }
            Judgement::SetAside(findings) => self.pass_the_rest(review, doubts, findings),
            Judgement::Unverified(reason) => {
                self.keep_without_pass(&review, review.change.clone(), false);
                let can_retry = matches!(
                    reason,
                    Unverified::Unavailable { .. } | Unverified::Inconclusive(_)
                );
                if can_retry && self.retries(subject) {
                    self.ledger.raise(reason.alert(self.contract));
                    return Action::Block(Block::NoReview(reason));
                }
                self.give_up(subject, reason)
            }
        }
    }

    /// Puts a round on record whose work the user waived while it ran. The waiver covers what it found.
    fn keep_waived(&mut self, review: Review, reason: &str) -> Action {
        let is_open = |finding: &mut Finding| finding.state == FindingState::Open;
        let found: Vec<_> = self
            .findings(review.subject)
            .extract_if(.., is_open)
            .collect();
        for finding in found {
            self.ledger.close(
                Finding {
                    resolution: Some(reason.to_owned()),
                    ..finding
                },
                FindingState::Waived,
            );
        }
        self.ledger.records.push(Record::Review(review));
        self.after_waiver()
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
        self.keep_pass(&mut review);
        self.pass(review, Vec::new())
    }

    fn new_review(
        &mut self,
        subject: Subject,
        change: Change,
        reviewers: Vec<ReviewerRun>,
    ) -> Review {
        let replies = self
            .findings(subject)
            .iter()
            .filter_map(|finding| Some((finding.id, finding.reply.clone()?)));
        Review {
            replies: replies.collect(),
            not_shown: std::mem::take(&mut self.progress.not_shown),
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

    /// Puts a pass on record, with its proof.
    fn keep_pass(&mut self, review: &mut Review) {
        let proof = (review.subject == Subject::Change).then(|| Proof::of_pass(review));
        review.proof = proof.as_ref().map(|proof| proof.id.clone());
        self.ledger.records.push(Record::Review(review.clone()));
        self.ledger.records.extend(proof.map(Record::Proof));
        if review.subject != Subject::Change {
            self.progress.failed_text = None;
        }
        if review.is_all_not_shown() {
            self.ledger.last_review = None;
            return;
        }
        let change = review.change.clone();
        self.note_last(
            review,
            LastReview {
                change,
                contract: review.contract.clone(),
                passed: true,
                held_by_findings: false,
            },
        );
    }

    /// Puts a round on record that leaves `change` without a pass.
    fn keep_without_pass(&mut self, review: &Review, change: Change, held_by_findings: bool) {
        self.ledger.records.push(Record::Review(review.clone()));
        if review.subject == Subject::Change {
            self.ledger.finding_paths.extend(change.paths().cloned());
            if held_by_findings && self.progress.requested.is_some() {
                self.ledger.judged_edits.extend(change.paths().cloned());
            }
        } else {
            self.progress.failed_text = held_by_findings.then(|| digest(&self.turn.message));
        }
        self.note_last(
            review,
            LastReview {
                change,
                contract: review.contract.clone(),
                passed: false,
                held_by_findings,
            },
        );
    }

    /// The review of a plan says nothing about the files. Nor does that of an answer, while work waits for a pass.
    fn note_last(&mut self, review: &Review, last: LastReview) {
        let counts = match review.subject {
            Subject::Change => true,
            Subject::Answer => !self.ledger.has_work_without_pass(),
            Subject::Plan => false,
        };
        if counts {
            self.ledger.last_review = Some(last);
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
        let blocking = joined(
            findings
                .iter()
                .filter(|finding| finding.blocks(block_on))
                .map(|finding| finding.id),
        );
        self.progress.spent.findings_shown = true;
        self.ledger.clear_red_alerts();
        self.ledger.raise(Alert::new(
            AlertKind::Fail,
            format!("The review of the {subject} failed: {blocking}."),
        ));
        Action::Block(Block::Findings {
            findings,
            round: *self.rounds(subject),
        })
    }

    fn pass(&mut self, review: Review, doubts: Vec<Alert>) -> Action {
        let subject = review.subject;
        self.close_notes(&review);
        if subject == Subject::Change {
            self.settle(&review.change);
            // No finding is left, and nothing else held these edits.
            let judged = std::mem::take(&mut self.ledger.judged_edits);
            self.ledger
                .requested_edits
                .forget_awake(|path| judged.contains(path));
        }
        if self.ledger.debt.is_empty() {
            self.ledger.interrupted = false;
        } else if subject == Subject::Change && self.progress.requested.is_none() {
            if self.progress.spent.rounds < self.contract.gate.rounds
                && !review.reviewers.is_empty()
            {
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
        Action::End(Ending::Passed {
            review: Box::new(review),
            doubts,
        })
    }

    /// Leaves the work of the findings `set_aside` without a pass, and passes the other files of the change.
    fn pass_the_rest(
        &mut self,
        mut review: Review,
        doubts: Vec<Alert>,
        set_aside: Vec<Finding>,
    ) -> Action {
        let mut held = Change::default();
        if review.subject == Subject::Change {
            held = self
                .ledger
                .requested_edits
                .change()
                .into_iter()
                .chain(review.change.clone())
                .collect();
        }
        held.retain(|path, _| self.ledger.set_aside_paths.contains(path));
        let mut rest = Review {
            outcome: Outcome::PassWithNotes,
            ..review.clone()
        };
        rest.change.retain(|path, _| held.get(path).is_none());
        rest.not_shown.retain(|path, _| held.get(path).is_none());
        rest.findings
            .retain(|finding| set_aside.iter().all(|other| other.id != finding.id));

        let reason = Unverified::SetAside(set_aside);
        if rest.change.is_empty() {
            self.keep_without_pass(&review, held, true);
            return self.give_up(review.subject, reason);
        }
        let proof = Proof::of_pass(&rest);
        review.proof = Some(proof.id.clone());
        self.close_notes(&review);
        self.settle(&rest.change);
        self.keep_without_pass(&review, held, true);
        self.ledger.records.push(Record::Proof(proof));
        self.end_unverified(review.subject, &reason);
        let rest = Ending::Passed {
            review: Box::new(rest),
            doubts,
        };
        Action::End(Ending::Incomplete {
            reason,
            rest: Box::new(rest),
        })
    }

    /// Ends the findings that were too mild to hold the work that has now passed.
    fn close_notes(&mut self, review: &Review) {
        let is_open = |finding: &mut Finding| finding.state == FindingState::Open;
        let notes: Vec<_> = self
            .findings(review.subject)
            .extract_if(.., is_open)
            .collect();
        let state = if review.reviewers.is_empty() {
            FindingState::Dropped
        } else {
            FindingState::Noted
        };
        for note in notes {
            self.ledger.close(note, state);
        }
    }

    fn settle(&mut self, passed: &Change) {
        let mut undone = passed.clone();
        undone.retain(|path, _| self.progress.requested.is_none() && !self.ledger.debt.owes(path));
        self.ledger
            .debt
            .settle(passed, self.progress.reviewed_snapshot);
        self.ledger
            .requested_edits
            .settle(passed, self.progress.reviewed_snapshot);
        self.ledger.finding_paths.clear();
        // A path that was put back during the review differs from what passed, like any other late edit.
        self.ledger.debt.record(&Work {
            change: Change::default().since(&undone),
            from: self.progress.reviewed_snapshot,
            to: self.turn.snapshot,
            ..Work::default()
        });
        if self.progress.judged.is_some() {
            self.progress.judged = Some(Change::default());
        }
        for conversation in &mut self.progress.conversations {
            conversation.seen = Change::default();
        }
    }
}

/// The reports in the order of `members`. A member without one counts as unavailable.
fn one_report_each(members: &[Member], mut reports: Vec<Report>) -> Vec<Report> {
    reports.truncate(members.len());
    for member in &members[reports.len()..] {
        let answer = Err(Failure::Unavailable {
            cause: format!("{member} was not asked"),
            remedy: "Ask it".into(),
        });
        reports.push(Report {
            answer,
            ..Report::from_text(&member.agent.to_string(), "")
        });
    }
    reports
}

/// Whether `answer` says in so many words that `finding` still holds.
fn keeps_open(answer: &ReviewAnswer, finding: &Finding) -> bool {
    answer.earlier.iter().any(|earlier| {
        earlier.status == EarlierStatus::Open && earlier.id.parse() == Ok(finding.id)
    })
}

fn unconfirmed_citations(findings: &[Finding]) -> Option<Alert> {
    let doubtful = findings
        .iter()
        .filter(|finding| finding.remark.unconfirmed && !finding.state.is_closed());
    let ids = joined(doubtful.map(|finding| finding.id));
    if ids.is_empty() {
        return None;
    }
    Some(Alert::new(
        AlertKind::Citation,
        format!("The reviewer cited code that is not there: {ids}."),
    ))
}
