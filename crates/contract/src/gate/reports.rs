//! Reading the reports of a round for everything except their findings.

use super::{Unverified, decider::Decider, progress::Conversation};
use crate::{
    Alert, AlertKind, Failure, Member, Report, Review, ReviewAnswer, RuleStatus, Subject, Verdict,
    text::joined,
};

/// What the reports of one round say, apart from their findings.
#[derive(Default)]
pub(super) struct ReportSummary {
    /// The threads that a later round can resume.
    pub conversations: Vec<Conversation>,
    /// The yellow alerts.
    pub doubts: Vec<Alert>,
    /// Why the reports cannot pass the work, whatever their findings. An unavailable member takes precedence.
    pub obstacle: Option<Unverified>,
    /// Each member's own summary, or why it gave none.
    pub lines: Vec<String>,
    /// Whether some member has not judged all of the change.
    pub is_partial: bool,
}

impl ReportSummary {
    fn note_inconclusive(&mut self, reason: String) {
        if self.obstacle.is_none() {
            self.obstacle = Some(Unverified::Inconclusive(reason));
        }
    }
}

impl Decider<'_> {
    /// Summarises `reports`, which must be in the order of the contract's members.
    pub fn summarise_reports(&mut self, reports: &[Report], review: &Review) -> ReportSummary {
        let reviewer = &self.contract.reviewer;
        let mut summary = ReportSummary::default();

        for (member, report) in reviewer.agent.iter().zip(reports) {
            // The contract's model and effort are not asked of a fallback.
            let asked = match report.run.fallback_reason {
                None => reviewer.choices(member),
                Some(_) => [None; 2],
            };
            let used = [report.run.model.as_deref(), report.run.effort.as_deref()];
            if let Some(alert) = Alert::drift(AlertKind::ReviewerDrift, asked, used) {
                summary.doubts.push(alert);
            }

            match &report.answer {
                Ok(answer) => self.summarise_answer(member, report, answer, review, &mut summary),
                Err(Failure::Unavailable { cause, remedy }) => {
                    summary.is_partial = true;
                    summary.lines.push(cause.clone());
                    summary.obstacle = Some(Unverified::Unavailable {
                        cause: cause.clone(),
                        remedy: remedy.clone(),
                    });
                }
                Err(Failure::Unreadable(reason)) => {
                    let reason = self.attributed(member, reason);
                    summary.is_partial = true;
                    summary.lines.push(reason.clone());
                    summary.note_inconclusive(reason);
                }
            }
        }
        summary
    }

    fn summarise_answer(
        &mut self,
        member: &Member,
        report: &Report,
        answer: &ReviewAnswer,
        review: &Review,
        summary: &mut ReportSummary,
    ) {
        let run = &report.run;
        let has_judged = self.has_judged(answer, review.subject);

        summary.is_partial |= report.partial || !has_judged;
        summary.lines.push(self.attributed(member, &answer.summary));
        if let Some(reason) = self.why_inconclusive(answer, has_judged, report.partial) {
            summary.note_inconclusive(self.attributed(member, &reason));
        }

        // A resumed thread gets only the new diff, so it is resumed only if it has judged all of this one. The next
        // round goes to the member again, who cannot resume a fallback's thread.
        let can_go_on = has_judged && !report.partial && run.fallback_reason.is_none();
        if can_go_on && let Some(thread) = run.thread.clone() {
            summary.conversations.push(Conversation {
                subject: review.subject,
                reviewer: member.clone(),
                thread,
                seen: review.change.clone(),
            });
        }
    }

    /// `text`, with the member's name in front if there are several members.
    fn attributed(&self, member: &Member, text: &str) -> String {
        if self.contract.reviewer.agent.len() > 1 {
            format!("{member}: {text}")
        } else {
            text.to_owned()
        }
    }

    /// Whether the answer passes the work, or fails it for a sufficient reason.
    fn has_judged(&mut self, answer: &ReviewAnswer, subject: Subject) -> bool {
        match answer.verdict {
            Verdict::Pass => true,
            Verdict::Fail => self.gives_reason_to_fail(answer, subject),
            Verdict::Inconclusive => false,
        }
    }

    fn gives_reason_to_fail(&mut self, answer: &ReviewAnswer, subject: Subject) -> bool {
        let block_on = self.contract.gate.block_on;
        let has_serious_remark = answer
            .findings
            .iter()
            .any(|remark| remark.severity <= block_on);
        let has_broken_rule = answer
            .rules
            .iter()
            .any(|rule| rule.status == RuleStatus::Broken);
        let keeps_serious_finding = self.findings(subject).iter().any(|finding| {
            let is_serious = finding.remark.severity <= block_on || finding.rule.is_some();
            is_serious && answer.keeps_open(finding.id)
        });
        has_serious_remark || has_broken_rule || keeps_serious_finding
    }

    /// Why the answer could not pass the work even if none of its findings blocked the turn.
    fn why_inconclusive(
        &self,
        answer: &ReviewAnswer,
        has_judged: bool,
        is_partial: bool,
    ) -> Option<String> {
        if answer.verdict == Verdict::Inconclusive {
            return Some(format!("it could not judge: {}", answer.summary));
        }
        if !has_judged {
            return Some("it said fail but gave no blocking finding".into());
        }
        if is_partial {
            return Some("some of the work could not be shown to it".into());
        }

        let reviewer = &self.contract.reviewer;
        let mut unreported = Vec::new();
        for number in 1..=reviewer.rules.len() as u32 {
            if !answer.rules.iter().any(|rule| rule.n == number) {
                unreported.push(format!("R{number}"));
            }
        }
        if reviewer.checklist && !unreported.is_empty() {
            return Some(format!("it did not report on {}", joined(unreported)));
        }
        None
    }
}

/// Exactly one report for each of `members`, in their order. A member without one counts as unavailable.
pub(super) fn one_report_each(members: &[Member], mut reports: Vec<Report>) -> Vec<Report> {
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
