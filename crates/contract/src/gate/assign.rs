//! Starting a round: whether a reviewer is needed, and what each one is given.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Action, Assignment, Unverified, decider::Decider, ledger::Cooldown};
use crate::{Change, Diff, Member, OnUnavailable, RepoPath, Subject};

/// How long a reviewer that was unavailable is not asked again.
const COOLDOWN: SignedDuration = SignedDuration::from_mins(5);

impl Decider<'_> {
    /// Whether a model is worth asking: it would be shown something, or has a finding to rule on.
    pub fn needs_reviewer(&self, change: &Change) -> bool {
        if !self.has_reviewer() {
            return false;
        }

        let block_on = self.contract.gate.block_on;
        let findings = &self.ledger.findings;
        findings.iter().any(|finding| finding.blocks(block_on))
            || self.ledger.has_set_aside_work(change)
            || self.not_shown(change).len() < change.len()
    }

    /// The paths of `change` that a reviewer is not shown, each with the reason.
    fn not_shown(&self, change: &Change) -> BTreeMap<RepoPath, String> {
        // With no reviewer the checks decide on every file, so none counts as not shown.
        if !self.has_reviewer() {
            return BTreeMap::new();
        }

        let mut hidden = BTreeMap::new();
        for (path, reason) in self.turn.not_shown {
            hidden.insert(path, *reason);
        }
        Diff::not_shown(change, |path, _| hidden.get(path).copied())
            .into_iter()
            .map(|(path, reason)| (path, reason.to_owned()))
            .collect()
    }

    /// Remembers what the checks or the review are about to run on, since the files may change meanwhile.
    pub fn mark_pending(&mut self, subject: Subject, change: &Change) {
        self.progress.pending = Some((subject, change.clone()));
        self.progress.waived = None;
        self.progress.not_shown = self.not_shown(change);
    }

    pub fn start_review(&mut self, subject: Subject) -> Action {
        if let Some(cooldown) = self.active_cooldown() {
            let reason = Unverified::CoolingDown(cooldown.cause.clone());
            return self.give_up(subject, reason);
        }

        if subject == Subject::Plan {
            self.progress.spent.plan_rounds += 1;
        } else {
            self.progress.spent.rounds += 1;
        }
        self.progress.has_news = false;
        let change = self.change(subject);
        self.mark_pending(subject, &change);

        let members = &self.contract.reviewer.agent;
        self.progress.conversations.retain(|conversation| {
            conversation.subject == subject && members.contains(&conversation.reviewer)
        });
        let assignments = members
            .iter()
            .map(|member| self.assignment(member, subject, &change))
            .collect();
        Action::Review(assignments)
    }

    /// The cooldown, if it applies now. A requested review, a contract that insists on a review and a changed contract
    /// all try the reviewer at once.
    fn active_cooldown(&self) -> Option<&Cooldown> {
        let cooldown = self.ledger.cooldown.as_ref()?;
        let elapsed = self.turn.now.duration_since(cooldown.since);
        let applies = !self.is_asked_for()
            && self.contract.gate.on_unavailable == OnUnavailable::Warn
            && cooldown.contract == self.contract.hash()
            && (SignedDuration::ZERO..COOLDOWN).contains(&elapsed);
        applies.then_some(cooldown)
    }

    fn assignment(&mut self, member: &Member, subject: Subject, change: &Change) -> Assignment {
        let mut assignment = Assignment::first(member, change, self.findings(subject));
        assignment.subject = subject;
        assignment.round = self.rounds_spent(subject);
        assignment.checks = self.progress.check_results(subject).to_vec();
        assignment.since_last_round = self.since_last_round(subject, change);

        let conversations = &self.progress.conversations;
        let resumable = conversations
            .iter()
            .find(|conversation| conversation.reviewer == *member);
        if let Some(conversation) = resumable {
            assignment.unseen = change.since(&conversation.seen);
            assignment.thread = Some(conversation.thread.clone());
        }
        assignment
    }

    /// What has changed since a round of this prompt judged the work, if one has.
    pub fn since_last_round(&self, subject: Subject, change: &Change) -> Option<Change> {
        if subject != Subject::Change || self.progress.spent.rounds < 2 {
            return None;
        }
        let judged = self.progress.judged.as_ref()?;
        Some(change.since(judged))
    }
}
