//! Deciding the outcome of a round from the reviewers' reports.

use super::{
    Action, Ending, Unverified, decider::Decider, findings::MemberAnswer, ledger::Cooldown,
    reports::one_report_each,
};
use crate::{
    Alert, AlertKind, Change, Finding, Outcome, Report, Review, ReviewerRun, Stance, Subject,
    text::joined,
};

/// The gate's conclusion from one round.
pub(super) enum Judgement {
    Pass,
    /// A finding blocks the turn.
    Fail,
    /// Nothing is wrong except for these findings, which are parked or put to the user.
    SetAside(Vec<Finding>),
    Unverified(Unverified),
}

impl Decider<'_> {
    pub fn on_reviewed(&mut self, reports: Vec<Report>) -> Action {
        let Some((subject, change)) = self.progress.pending.take() else {
            return Action::End(Ending::Quiet);
        };

        let members = &self.contract.reviewer.agent;
        let reports = one_report_each(members, reports);
        let runs = reports.iter().map(|report| report.run.clone()).collect();
        let mut review = self.new_review(subject, change, runs);
        review.stances = reports.iter().map(Stance::from).collect();
        let summary = self.summarise_reports(&reports, &review);
        review.summary = summary.lines.join("\n");

        let mut answers = Vec::new();
        for (member, report) in members.iter().zip(&reports) {
            let name = match report.run.fallback_reason {
                None => member.to_string(),
                Some(_) => report.run.agent.clone(),
            };
            answers.push(MemberAnswer {
                name,
                // A failure is already in `summary.obstacle`.
                answer: report.answer.as_ref().ok(),
            });
        }
        let judgement = self.judge(&mut review, &answers, summary.obstacle);
        if let Some(reason) = self.progress.waived.take() {
            return self.record_waived_round(review, &reason);
        }

        let mut doubts = summary.doubts;
        if let Some(alert) = citation_alert(&review.findings) {
            doubts.push(alert);
        }
        for alert in &doubts {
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

        // The next round can build on this one only if it ended in a clear pass or fail.
        self.progress.conversations.clear();
        self.progress.judged = None;
        if matches!(judgement, Judgement::Pass | Judgement::Fail) {
            self.progress.conversations = summary.conversations;
            if !summary.is_partial {
                self.progress.judged = Some(review.change.clone());
            }
        }

        self.act_on(judgement, review, doubts)
    }

    /// The record of the round that has just ended. The caller fills in its outcome, summary and findings.
    pub fn new_review(
        &mut self,
        subject: Subject,
        change: Change,
        reviewers: Vec<ReviewerRun>,
    ) -> Review {
        let replies = self
            .findings(subject)
            .iter()
            .filter_map(|finding| Some((finding.id, finding.reply.clone()?)))
            .collect();
        Review {
            replies,
            not_shown: std::mem::take(&mut self.progress.not_shown),
            proof: None,
            time: self.turn.now,
            subject,
            change,
            round: self.rounds_spent(subject),
            outcome: Outcome::Pass,
            summary: String::new(),
            findings: Vec::new(),
            checks: self.progress.check_results(subject).to_vec(),
            reviewers,
            stances: Vec::new(),
            contract: self.contract.hash(),
        }
    }

    /// Applies the answers to the findings, and sets the findings and the outcome in `review`.
    fn judge(
        &mut self,
        review: &mut Review,
        answers: &[MemberAnswer<'_>],
        obstacle: Option<Unverified>,
    ) -> Judgement {
        let is_answered = answers.iter().any(|member| member.answer.is_some());
        if is_answered {
            let round = self.apply_answers(review.subject, &review.change, answers);
            review.findings = round.findings;
            if round.fails {
                review.outcome = Outcome::Fail;
                return Judgement::Fail;
            }
        }

        if let Some(reason @ Unverified::Unavailable { .. }) = obstacle {
            review.outcome = Outcome::Unavailable;
            return Judgement::Unverified(reason);
        }
        if let Some(reason) = obstacle {
            review.outcome = Outcome::Inconclusive;
            return Judgement::Unverified(reason);
        }

        let set_aside = self.set_aside_in_force(review, answers);
        if let Some(check) = review.checks.iter().find(|check| !check.passed) {
            let red = self.red_check(check).after_review();
            // The reviewer's summary alone would say that nothing is wrong with work that has failed.
            review.summary = format!("{} The reviewer said: {}", red.state(), review.summary);
            review.outcome = Outcome::Fail;
            return Judgement::Unverified(if set_aside.is_empty() {
                Unverified::CheckFails(red)
            } else {
                Unverified::SetAside(set_aside)
            });
        }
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

    /// The set-aside findings that keep `review` from passing. They stop counting once their work has left the files,
    /// unless a reviewer still sees the fault.
    fn set_aside_in_force(
        &mut self,
        review: &Review,
        answers: &[MemberAnswer<'_>],
    ) -> Vec<Finding> {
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
        if self.ledger.has_set_aside_work(&review.change) {
            return findings;
        }

        // The original files are gone, so a fault that is still seen must have moved into this change.
        let is_still_seen = answers
            .iter()
            .filter_map(|member| member.answer)
            .any(|answer| findings.iter().any(|finding| answer.keeps_open(finding.id)));
        if is_still_seen && !review.change.is_empty() {
            self.ledger
                .set_aside_paths
                .extend(review.change.paths().cloned());
            return findings;
        }
        Vec::new()
    }
}

/// An alert that lists the findings whose cited code was not found, if there are any.
fn citation_alert(findings: &[Finding]) -> Option<Alert> {
    let unconfirmed = findings
        .iter()
        .filter(|finding| finding.remark.unconfirmed && !finding.state.is_closed());
    let ids = joined(unconfirmed.map(|finding| finding.id));
    if ids.is_empty() {
        return None;
    }

    let message = format!("The reviewer cited code that is not there: {ids}.");
    Some(Alert::new(AlertKind::Citation, message))
}
