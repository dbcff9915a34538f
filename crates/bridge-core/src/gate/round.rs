//! One round: what the reviewers are told, and asking all of them at once.

use codex_peek_contract::{
    Assignment, Background, Change, Finding, Member, Report, Request, Subject, TaskEntry, Verdict,
};

use super::{
    Link,
    briefing::{Briefing, Provenance, guidelines},
    driver::Driver,
    reviewers::{Answered, Reviewers},
};
use crate::{
    attribution::Files,
    snapshot::Snapshot,
    sys::{Result, side_by_side},
};

/// What is kept of a round until its outcome is on record.
#[derive(Default)]
pub(super) struct Round {
    /// What each reviewer was sent.
    pub requests: Vec<(Member, Request)>,
    /// The findings that were open before it.
    pub earlier: Vec<Finding>,
}

impl Driver<'_> {
    /// Asks all reviewers at once, and returns the report of each.
    pub(super) fn ask_reviewers(
        &mut self,
        assignments: &[Assignment],
        snapshot: &Snapshot,
    ) -> Result<(Vec<Report>, Round)> {
        let link = Link::for_review(self.checkout, &mut self.notices)?;
        // A session takes one call at a time, so it goes to the first member of its kind.
        let linked = link.as_ref().and_then(|link| {
            assignments
                .iter()
                .find(|each| each.member.agent == link.agent)
        });
        let briefing = self.briefing(&assignments[0], snapshot)?;
        let reviewers = Reviewers {
            gate: self.gate,
            checkout: self.checkout,
            contract: &self.contract,
            snapshot,
            background: Background {
                message: self.facts.message,
                notes: self.notes,
                ..briefing.background()
            },
            deadline: self.deadline,
            observer: self.observer,
        };
        let answers = side_by_side(assignments, |assignment| {
            let is_linked = linked.is_some_and(|first| first.member == assignment.member);
            reviewers.ask(assignment, if is_linked { link.as_ref() } else { None })
        });

        let mut reports = Vec::new();
        let mut round = Round {
            requests: Vec::new(),
            earlier: assignments[0].earlier.clone(),
        };
        for (answered, assignment) in answers.into_iter().zip(assignments) {
            let Answered {
                report,
                requests,
                notices,
                ..
            } = answered?;
            for notice in notices {
                if !self.notices.contains(&notice) {
                    self.notices.push(notice);
                }
            }
            let sent = requests
                .into_iter()
                .map(|request| (assignment.member.clone(), request));
            round.requests.extend(sent);
            reports.push(report);
        }
        self.note_missing_verdicts(assignments, &reports);
        Ok((reports, round))
    }

    fn briefing(&mut self, assignment: &Assignment, snapshot: &Snapshot) -> Result<Briefing> {
        let mut task = Vec::new();
        if assignment.subject == Subject::Change {
            task.clone_from(&self.provenance.task);
        }
        TaskEntry::merge(&mut task, self.task.clone());

        let provenance = Provenance {
            start: self.base.or(self.provenance.start),
            ..self.provenance.clone()
        };
        let files = Files::new(self.checkout, snapshot);
        Ok(Briefing {
            task,
            guidelines: guidelines(&files, &self.contract, &assignment.change, &provenance),
            dismissed: self.gate.dismissed_findings(self.checkout)?,
            related: self.related_files(&assignment.change, snapshot),
        })
    }

    /// A review is worth more than its hints, so it goes on without them.
    fn related_files(&mut self, change: &Change, snapshot: &Snapshot) -> String {
        match self
            .gate
            .related_files(self.checkout, snapshot, &self.contract, change)
        {
            Ok(related) => related,
            Err(error) => {
                self.notices
                    .push(format!("The review got no related files: {error}"));
                String::new()
            }
        }
    }

    /// Where the other reviewers fail the work, nothing else would tell of one that gave no verdict.
    fn note_missing_verdicts(&mut self, assignments: &[Assignment], reports: &[Report]) {
        let has_verdict = |report: &Report| {
            report
                .answer
                .as_ref()
                .is_ok_and(|answer| answer.verdict != Verdict::Inconclusive)
        };
        if !reports.iter().any(has_verdict) {
            return;
        }
        for (assignment, report) in assignments.iter().zip(reports) {
            if !has_verdict(report) {
                self.notices
                    .push(format!("{} gave no verdict.", assignment.member));
            }
        }
    }
}
