//! The state of one decision, and the operations that all of its steps share.

use super::{Action, Ending, Ledger, Turn, Unverified, ledger::LastReview, progress::Progress};
use crate::{Change, Contract, Finding, FindingState, Subject, Wording};

/// Everything that one call of [`Ledger::decide`] reads and changes.
pub(super) struct Decider<'a> {
    pub contract: &'a Contract,
    pub turn: &'a Turn<'a>,
    pub ledger: &'a mut Ledger,
    /// The turn's entry, which is taken out of the ledger for the length of the call.
    pub progress: Progress,
}

impl Decider<'_> {
    pub fn wording(&self) -> Wording<'_> {
        Wording {
            contract: self.contract,
            hints: self.turn.hints,
        }
    }

    pub fn has_reviewer(&self) -> bool {
        !self.contract.reviewer.agent.is_empty()
    }

    /// Whether a person or an agent has asked for this review, outside the end of a turn.
    pub fn is_asked_for(&self) -> bool {
        self.progress.requested.is_some() && !self.turn.in_background
    }

    /// The files under review: the requested change, or else the debt. A plan or an answer has none.
    pub fn change(&self, subject: Subject) -> Change {
        match (subject, &self.progress.requested) {
            (Subject::Change, Some(change)) => change.clone(),
            (Subject::Change, None) => self.ledger.debt(),
            _ => Change::default(),
        }
    }

    /// The last review, if it was of exactly this change under the present contract.
    pub fn last_review_of(&self, change: &Change) -> Option<&LastReview> {
        let last = self.ledger.last_review.as_ref()?;
        let is_same = last.change == *change && last.contract == self.contract.hash();
        is_same.then_some(last)
    }

    /// How many rounds have been started since the last prompt. Plans are counted separately.
    pub fn rounds_spent(&self, subject: Subject) -> u32 {
        if subject == Subject::Plan {
            self.progress.spent.plan_rounds
        } else {
            self.progress.spent.rounds
        }
    }

    pub fn has_rounds_left(&self, subject: Subject) -> bool {
        self.rounds_spent(subject) < self.contract.gate.rounds
    }

    /// The findings about `subject` that have not ended.
    ///
    /// Plans and answers share one list, so asking for the findings of one drops those of the other.
    pub fn findings(&mut self, subject: Subject) -> &mut Vec<Finding> {
        if subject == Subject::Change {
            return &mut self.ledger.findings;
        }

        let findings = &mut self.progress.text_findings;
        for finding in findings.extract_if(.., |finding| finding.subject != subject) {
            self.ledger.close(finding, FindingState::Dropped);
        }
        findings
    }

    /// Copies of the `wanted` findings, worst first.
    pub fn sorted_findings(
        &mut self,
        subject: Subject,
        wanted: impl Fn(&Finding) -> bool,
    ) -> Vec<Finding> {
        let mut findings = self.findings(subject).clone();
        findings.retain(wanted);
        findings.sort_by_key(|finding| (finding.remark.severity, finding.id));
        findings
    }

    /// The findings that would block the turn if they were not parked or put to the user.
    pub fn set_aside_findings(&mut self, subject: Subject) -> Vec<Finding> {
        let block_on = self.contract.gate.block_on;
        self.sorted_findings(subject, |finding| {
            finding.is_set_aside() && finding.is_serious(block_on)
        })
    }

    /// Frees a turn whose change has become empty.
    pub fn end_without_change(&mut self) -> Ending {
        self.progress.release();
        self.ledger.clear_red_alerts();

        let had_findings = self.ledger.drop_stale_findings(&Change::default());
        if had_findings || self.progress.spent.findings_shown {
            Ending::Reverted
        } else {
            Ending::Quiet
        }
    }

    /// Lets the turn end with its work unverified.
    pub fn give_up(&mut self, subject: Subject, reason: Unverified) -> Action {
        self.mark_unverified(subject, &reason);
        Action::End(Ending::Unverified(reason))
    }

    /// Makes `reason` the only red alert. It also frees the turn, except after a plan, where the turn goes on.
    pub fn mark_unverified(&mut self, subject: Subject, reason: &Unverified) {
        if subject != Subject::Plan {
            self.progress.release();
        }
        self.ledger.clear_red_alerts();
        self.ledger.raise(reason.alert(self.wording()));
    }
}
