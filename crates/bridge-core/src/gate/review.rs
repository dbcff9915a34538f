//! A review that a person, or an agent outside a hook, asks for.

use std::{path::PathBuf, time::Instant};

use codex_peek_contract::{
    Block, Change, CheckResult, Contract, Ending, Event, Finding, Outcome, Review, TaskEntry,
    TaskKind, Turn, Unverified, Wording, text::count,
};
use serde::{Deserialize, Serialize};

use super::{
    Gate,
    driver::{Decision, Driver, REQUESTED},
    review_lock::ReviewLock,
};
use crate::{
    attribution::{Checkout, snapshot_after_turns},
    git::Trees,
    sys::{Error, ErrorKind, Observer, Result},
};

/// What a requested review looks at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewOptions {
    /// All since the merge base with this revision. Without it: the open turns and the debt, or else all that is
    /// uncommitted.
    pub base: Option<String>,
    /// With `base`, only the lines that no proof covers.
    #[serde(default)]
    pub uncovered: bool,
    /// A contract file to use in place of the project's.
    pub contract: Option<PathBuf>,
    /// What the reviewer should look at.
    pub notes: String,
}

/// How a requested review went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReviewResult {
    /// The outcome, or none if there was nothing to review.
    pub outcome: Option<Outcome>,
    /// One line that says what happened and what to do next.
    pub message: String,
    /// The reviewer's own summary.
    pub summary: String,
    /// The files that were reviewed.
    pub change: Change,
    /// The findings that stand.
    pub findings: Vec<Finding>,
    /// The checks that ran, or only those that failed if that ended the review.
    pub checks: Vec<CheckResult>,
    /// The proof's id, after a pass.
    pub proof: Option<String>,
    /// The contract's language, for labels.
    pub language: String,
    /// Anything else that the user should hear.
    pub notices: Vec<String>,
}

impl Gate {
    /// Reviews now, whatever the mode and any cooldown. A pass counts for the gate.
    pub fn review(
        &self,
        checkout: &Checkout,
        options: &ReviewOptions,
        observer: &dyn Observer,
    ) -> Result<ReviewResult> {
        let upgrade_notice = self.contract_editor(checkout).upgrade()?;
        let (contract, base) = self.check_review(checkout, options)?;
        let before_waiting = self.last_review_number(checkout)?;
        let (mut driver, lock) = self.start_review(checkout, contract, observer)?;
        driver.notes = &options.notes;
        driver.notices.extend(upgrade_notice);

        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = self.attribution(checkout, &driver.contract, &snapshot)?;
        driver.task = attribution.task();
        driver.base = base;
        if let Some(base) = base {
            let trees = Trees::open(checkout.root())?;
            trees.fetch_contents(base, None);
            let messages = trees.messages_since(base)?;
            let commits = messages
                .into_iter()
                .map(|text| TaskEntry::new(TaskKind::Commit, text));
            driver.task.splice(..0, commits);
        }
        let (debt, without_pass) = self.track(&attribution, |tracker| {
            let ledger = &tracker.ledger;
            // What only the commit has is reviewed once the files have passed.
            let debt = if ledger.debt().is_empty() {
                ledger.committed()
            } else {
                ledger.debt()
            };
            Ok((debt, ledger.without_pass()))
        })?;
        let has_no_target = base.is_none() && debt.is_empty();
        let change = match base {
            Some(_) if options.uncovered => {
                self.uncovered(&attribution, attribution.since_commit(base)?)?
            }
            Some(_) => attribution.since_commit(base)?,
            None if !debt.is_empty() => debt,
            // Edits that an earlier review did not pass may have been committed since.
            None => attribution
                .since_commit(None)?
                .into_iter()
                .chain(without_pass)
                .collect(),
        };
        let mut result = ReviewResult::new(&driver.contract, change);

        // The review that we waited for may have done the job.
        if let Some(review) = self.review_after(checkout, before_waiting)? {
            let has_ended_the_debt =
                has_no_target && review.outcome.is_pass() && !review.change.is_empty();
            if review.contract == driver.contract.hash()
                && (review.change == result.change || has_ended_the_debt)
            {
                result.message = format!(
                    "the review that was already running ended with: {}.",
                    review.outcome
                );
                return Ok(result.with(review));
            }
        }
        if has_no_target && !checkout.is_git() {
            result.change = Change::default();
            result.message = "nothing to review: no turn has changed this folder.".into();
            return Ok(result);
        }
        let mut result = self.finish_review(driver, &lock, result)?;
        result.notices.extend(self.tidy(checkout));
        Ok(result)
    }

    /// Reviews exactly `change`, which was made for `task`, and runs no check.
    pub(crate) fn review_change(
        &self,
        checkout: &Checkout,
        mut contract: Contract,
        change: Change,
        task: &str,
        observer: &dyn Observer,
    ) -> Result<ReviewResult> {
        contract.gate.checks.clear();
        let result = ReviewResult::new(&contract, change);
        let (mut driver, lock) = self.start_review(checkout, contract, observer)?;
        driver.task.push(TaskEntry::new(TaskKind::Prompt, task));
        self.finish_review(driver, &lock, result)
    }

    /// Refuses a review that cannot be run, and otherwise returns its contract and the commit that it starts from.
    pub(crate) fn check_review(
        &self,
        checkout: &Checkout,
        options: &ReviewOptions,
    ) -> Result<(Contract, Option<gix::ObjectId>)> {
        self.environment.require_outside_agent()?;
        self.environment.require_writable(Some("review"))?;
        checkout.refuse_home()?;
        let base = match &options.base {
            Some(revision) => Some(Trees::open(checkout.root())?.fork_point(revision, "HEAD")?),
            None => None,
        };
        Ok((checkout.contract_or(options.contract.as_deref())?, base))
    }

    fn start_review<'a>(
        &'a self,
        checkout: &'a Checkout,
        contract: Contract,
        observer: &'a dyn Observer,
    ) -> Result<(Driver<'a>, ReviewLock)> {
        let facts = Turn {
            id: REQUESTED,
            ..Turn::default()
        };
        let mut driver = Driver::new(self, checkout, contract, facts, Instant::now(), observer);
        match driver.lock()? {
            Some(lock) => Ok((driver, lock)),
            None => Err(Error::known(
                ErrorKind::Busy,
                "another review of this worktree is still running",
            )),
        }
    }

    fn finish_review(
        &self,
        mut driver: Driver<'_>,
        lock: &ReviewLock,
        result: ReviewResult,
    ) -> Result<ReviewResult> {
        let before = self.last_review_number(driver.checkout)?;
        let decision = driver.run_locked(lock, Event::Requested(result.change.clone()))?;
        self.result_of(driver, decision, before, result)
    }

    /// Completes `result` from `decision`, and from the review that has come after the number `before`, if any has.
    pub(super) fn result_of(
        &self,
        driver: Driver<'_>,
        decision: Decision,
        before: Option<i64>,
        mut result: ReviewResult,
    ) -> Result<ReviewResult> {
        if let Some(review) = self.review_after(driver.checkout, before)? {
            result = result.with(review);
        }
        result.conclude(decision, driver.wording())?;
        result.notices = driver.notices;
        Ok(result)
    }

    pub(super) fn last_review_number(&self, checkout: &Checkout) -> Result<Option<i64>> {
        Ok(self.store.last_review(checkout)?.map(|(number, _)| number))
    }

    /// The newest review, unless it is still the one with the number `known`.
    fn review_after(&self, checkout: &Checkout, known: Option<i64>) -> Result<Option<Review>> {
        match self.store.last_review(checkout)? {
            Some((number, review)) if Some(number) != known => Ok(Some(review)),
            _ => Ok(None),
        }
    }
}

impl ReviewResult {
    pub(super) fn new(contract: &Contract, change: Change) -> Self {
        Self {
            change,
            language: contract.language.clone(),
            ..Self::default()
        }
    }

    fn with(self, review: Review) -> Self {
        let findings = review
            .findings
            .into_iter()
            .filter(|finding| !finding.state.is_closed())
            .collect();
        Self {
            outcome: Some(review.outcome),
            summary: review.summary,
            change: review.change,
            findings,
            checks: review.checks,
            proof: review.proof,
            ..self
        }
    }

    fn conclude(&mut self, decision: Decision, wording: Wording<'_>) -> Result<()> {
        self.message = match decision {
            Decision::Cancelled => {
                return Err(Error::known(
                    ErrorKind::Cancelled,
                    "the review was cancelled",
                ));
            }
            Decision::Block(Block::Checks(failed)) => {
                self.outcome = Some(Outcome::Fail);
                let failure = failed.iter().find_map(CheckResult::failure);
                let verb = match failure {
                    Some(failure) if failed.len() == 1 => failure.verb(),
                    _ => "failed",
                };
                self.checks = failed;
                let checks = count(self.checks.len(), "check");
                format!("NOT verified: {checks} {verb}, so no reviewer was asked.")
            }
            Decision::Block(_) => {
                format!(
                    "NOT verified: the review failed with {}.",
                    count(self.findings.len(), "finding")
                )
            }
            Decision::End(ending) => {
                match ending {
                    Ending::Unverified(Unverified::NothingChecked | Unverified::KeptChanging) => {
                        self.outcome = Some(Outcome::Inconclusive);
                    }
                    Ending::Unverified(Unverified::CheckFails(_)) => {
                        self.outcome = Some(Outcome::Fail)
                    }
                    _ => {}
                }
                ending
                    .for_user(wording)
                    .unwrap_or_else(|| "nothing to review.".into())
            }
        };
        Ok(())
    }
}
