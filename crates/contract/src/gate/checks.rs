//! Asking for the project's checks, and deciding what follows from their results.

use super::{Action, Block, Ending, RedCheck, Unverified, decider::Decider};
use crate::{Change, CheckResult, Subject, text::digest};

/// How often, for one prompt, a check that fails in a new way blocks the turn.
const MAX_CHECK_BLOCKS: u32 = 2;
/// How often, for one prompt, the checks run again because the files changed while they ran.
const MAX_CHECK_RERUNS: u32 = 2;

impl Decider<'_> {
    pub fn run_checks(&mut self, change: Change) -> Action {
        self.mark_pending(Subject::Change, &change);
        if self.contract.gate.checks.is_empty() {
            return self.on_checked(Vec::new());
        }

        let key = self.content_key(&change);
        let known = self
            .ledger
            .checks
            .last
            .clone()
            .filter(|(known, _)| *known == key);
        self.progress.checked_content = Some(key);
        // Someone who asks for a review after a failure may have mended what no snapshot shows, such as a service.
        let is_asked_for = self.is_asked_for();
        match known {
            Some((_, results)) if !is_asked_for || results.iter().all(|result| result.passed) => {
                self.on_checked(results)
            }
            _ => Action::RunChecks(change),
        }
    }

    /// A digest of all that the checks' results depend on. If the harness cannot tell when other files have changed,
    /// it holds only for this turn.
    fn content_key(&self, change: &Change) -> String {
        let scope = match self.turn.files_version {
            Some(version) => version.to_string(),
            None => format!("{}/{}", self.turn.id, self.turn.prompts),
        };
        digest(&(self.checks_digest(change), scope))
    }

    /// Why work stays unverified for the failed check `result`.
    pub fn red_check(&self, result: &CheckResult) -> RedCheck {
        self.ledger.checks.describe(result, self.turn)
    }

    /// Whether the contract's present checks have already passed on exactly this change.
    pub fn has_passed_checks(&self, change: &Change) -> bool {
        let Some((checked, results)) = &self.progress.checks else {
            return false;
        };
        *checked == self.checks_digest(change) && results.iter().all(|result| result.passed)
    }

    fn checks_digest(&self, change: &Change) -> String {
        digest(&(change, &self.contract.gate.checks))
    }

    pub fn on_checked(&mut self, results: Vec<CheckResult>) -> Action {
        let Some((_, checked)) = self.progress.pending.take() else {
            return Action::End(Ending::Quiet);
        };
        if self.progress.waived.take().is_some() {
            return self.after_waiver();
        }

        let change = self.change(Subject::Change);
        let ran_any = !results.is_empty();
        let mut failed = results.clone();
        failed.retain(|result| !result.passed);

        let key = self.content_key(&change);
        let is_for_implementer = !self.is_asked_for();
        let memory = &mut self.ledger.checks;
        memory.keep_only(&self.contract.gate.checks);
        let new_failures = memory.learn(&results, self.turn.now, is_for_implementer);
        if self.progress.requested.is_none() {
            memory.hand_over(self.turn.id);
        }
        // If the files have changed meanwhile, the results say nothing certain about either content.
        if self.progress.checked_content.take().as_ref() == Some(&key) {
            memory.last = Some((key, results.clone()));
        }
        self.progress.checks = Some((self.checks_digest(&change), results));
        if change.is_empty() {
            return Action::End(self.end_without_change());
        }

        // In the background a whole turn can come and go while the checks run, so they may not have seen its edits.
        let is_outdated = change
            .iter()
            .any(|(path, edit)| checked.get(path) != Some(edit));
        if self.turn.in_background && is_outdated && failed.is_empty() {
            return self.rerun_checks(change);
        }

        if let Some(first) = new_failures.first()
            && self.progress.spent.check_blocks < MAX_CHECK_BLOCKS
        {
            self.progress.spent.check_blocks += 1;
            let reason = Unverified::CheckFails(self.red_check(first));
            self.ledger.raise(reason.alert(self.wording()));
            return Action::Block(Block::Checks(new_failures));
        }
        if let Some(first) = failed.first()
            && self.was_held_only_by_a_check(&change)
        {
            let reason = Unverified::CheckFails(self.red_check(first).after_review());
            return self.give_up(Subject::Change, reason);
        }
        if self.needs_reviewer(&change) {
            return self.start_review(Subject::Change);
        }

        // No reviewer will be asked, so the checks alone decide.
        if let Some(first) = failed.first() {
            let reason = Unverified::CheckFails(self.red_check(first));
            return self.give_up(Subject::Change, reason);
        }
        let set_aside = self.set_aside_findings(Subject::Change);
        if !set_aside.is_empty() && self.ledger.has_set_aside_work(&change) {
            return self.give_up(Subject::Change, Unverified::SetAside(set_aside));
        }
        if !ran_any && !self.has_reviewer() {
            return self.give_up(Subject::Change, Unverified::NothingChecked);
        }
        if change != checked {
            return self.rerun_checks(change);
        }
        self.pass_on_checks(change)
    }

    /// Whether the last review was of exactly this change, found no fault, and would only be repeated.
    fn was_held_only_by_a_check(&self, change: &Change) -> bool {
        let last = self.last_review_of(change);
        !self.is_asked_for() && last.is_some_and(|last| last.held_by_check)
    }

    /// A check that rewrites files, such as a formatter, has not checked its own output, so the checks run again.
    fn rerun_checks(&mut self, change: Change) -> Action {
        if self.progress.spent.check_reruns >= MAX_CHECK_RERUNS {
            return self.give_up(Subject::Change, Unverified::KeptChanging);
        }
        self.progress.spent.check_reruns += 1;
        self.run_checks(change)
    }
}
