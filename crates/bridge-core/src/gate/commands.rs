//! What a person, or an agent outside a hook, can ask of the gate.

use std::{path::PathBuf, time::Instant};

use codex_peek_contract::{
    Alert, Block, Change, CheckResult, Contract, Ending, Event, Finding, FindingId, Outcome, Proof,
    Review, Turn, Unverified, text::count,
};
use serde::{Deserialize, Serialize};

use super::{
    Observer, Reckoning,
    driver::{Decision, Driver},
    phase::ReviewLock,
};
use crate::{
    Error, Project,
    error::Result,
    git,
    store::{Books, Store},
};

/// What [`Project::review`] looks at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewOptions {
    /// All since the merge base with this revision. Without it: the open turns and the debt, or else all that is
    /// uncommitted.
    pub base: Option<String>,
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

/// What a waiver has closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Waiver {
    /// The findings.
    pub findings: Vec<Finding>,
    /// The record of the debt that has ended, if any has.
    pub proof: Option<Proof>,
}

impl Project {
    /// Reviews now, whatever the mode and any cooldown. A pass counts for the gate.
    pub fn review(&self, options: &ReviewOptions, observer: &dyn Observer) -> Result<ReviewResult> {
        let upgraded = self.upgrade_contract()?;
        let (contract, base) = self.check_review(options)?;
        let store = self.bridge.store()?;
        let seen = store.last_review(self)?.map(|(id, _)| id);

        let (mut driver, lock) =
            self.requested_review(&store, contract, &options.notes, observer)?;

        driver.notices.extend(upgraded);

        let snapshot = self.worktree.snapshot()?;
        let reckoning = Reckoning::new(self, &driver.contract, &snapshot)?;
        driver.prompts = reckoning.prompts();
        let (debt, without_pass) = store.update(self, |books| {
            reckoning.record_all(books)?;
            Ok((books.ledger.debt(), books.ledger.without_pass()))
        })?;
        let change = match base {
            Some(_) => reckoning.since_commit(base)?,
            None if !debt.is_empty() => debt.clone(),
            // Edits that an earlier review did not pass may have been committed since.
            None => reckoning
                .since_commit(None)?
                .into_iter()
                .chain(without_pass)
                .collect(),
        };

        // The review that we waited for may have done the job.
        let covers = |review: &Review| {
            review.change == change
                || (base.is_none()
                    && debt.is_empty()
                    && review.outcome.is_pass()
                    && !review.change.is_empty())
        };
        let finished = store.last_review(self)?.filter(|(id, review)| {
            Some(*id) != seen && review.contract == driver.contract.hash() && covers(review)
        });
        let mut result = ReviewResult {
            change: change.clone(),
            language: driver.contract.language.clone(),
            ..ReviewResult::default()
        };
        if let Some((_, review)) = finished {
            result.message = format!(
                "the review that was already running ended with: {}.",
                review.outcome
            );
            return Ok(result.with(review));
        }
        if base.is_none() && debt.is_empty() && !self.is_git() {
            return Ok(ReviewResult {
                change: Change::default(),
                message: "nothing to review: no turn has changed this folder.".into(),
                ..result
            });
        }

        self.finish_review(driver, &lock, result)
    }

    /// Reviews exactly `change`, which was made for `task`. Its checks have run already.
    #[cfg(feature = "handoff")]
    pub(crate) fn review_change(
        &self,
        mut contract: Contract,
        change: Change,
        task: &str,
        observer: &dyn Observer,
    ) -> Result<ReviewResult> {
        contract.gate.checks.clear();
        let (store, language) = (self.bridge.store()?, contract.language.clone());
        let (mut driver, lock) = self.requested_review(&store, contract, "", observer)?;
        driver.prompts.push(task.to_owned());
        self.finish_review(
            driver,
            &lock,
            ReviewResult {
                change,
                language,
                ..ReviewResult::default()
            },
        )
    }

    fn requested_review<'a>(
        &'a self,
        store: &'a Store,
        contract: Contract,
        notes: &'a str,
        observer: &'a dyn Observer,
    ) -> Result<(Driver<'a>, ReviewLock)> {
        let turn = Turn {
            id: "requested",
            ..Turn::default()
        };
        let mut driver = Driver {
            notes,
            ..Driver::new(self, store, contract, turn, Instant::now(), observer)
        };
        let lock = driver.lock()?.ok_or_else(|| {
            Error::Refused("another review of this worktree is still running".into())
        })?;
        Ok((driver, lock))
    }

    fn finish_review(
        &self,
        mut driver: Driver<'_>,
        lock: &ReviewLock,
        mut result: ReviewResult,
    ) -> Result<ReviewResult> {
        let seen = driver.store.last_review(self)?.map(|(id, _)| id);
        let decision = driver.run_locked(lock, Event::Requested(result.change.clone()))?;
        if let Some((_, review)) = driver
            .store
            .last_review(self)?
            .filter(|(id, _)| Some(*id) != seen)
        {
            result = result.with(review);
        }
        result.conclude(decision, &driver.contract)?;
        driver.notices.extend(self.tidy());
        Ok(ReviewResult {
            notices: driver.notices,
            ..result
        })
    }

    /// Refuses a review that cannot be run, and otherwise returns its contract and the commit that it starts from.
    pub(crate) fn check_review(
        &self,
        options: &ReviewOptions,
    ) -> Result<(Contract, Option<gix::ObjectId>)> {
        self.bridge.require_outside_agent()?;
        self.bridge.require_writable(Some("review"))?;
        self.refuse_home()?;
        let base = options
            .base
            .as_deref()
            .map(|revision| self.merge_base(revision, "HEAD"))
            .transpose()?;
        Ok((self.contract_or(options.contract.as_deref())?, base))
    }

    pub(crate) fn merge_base(&self, revision: &str, tip: &str) -> Result<gix::ObjectId> {
        let trees = git::Trees::open(self.root())?;
        let other = trees.commit(revision)?;
        let base = trees.merge_base(trees.commit(tip)?, other);
        let unrelated = || {
            Error::Invalid(format!(
                "`{tip}` shares no history with `{revision}`; a shallow clone needs `git fetch --unshallow`"
            ))
        };
        base.ok_or_else(unrelated)
    }

    /// Closes the findings `ids`, or with none every finding and the whole debt, and keeps the reason on record.
    pub fn waive(&self, ids: &[FindingId], reason: &str) -> Result<Waiver> {
        self.waive_as_seen(None, ids, reason)
    }

    /// The same, but refused unless all is still as in the [`Status`](crate::Status) that had `stamp`.
    pub fn waive_as_seen(
        &self,
        stamp: Option<&str>,
        ids: &[FindingId],
        reason: &str,
    ) -> Result<Waiver> {
        if reason.trim().is_empty() {
            return Err(Error::Invalid("a waiver needs a reason".into()));
        }
        let contract = self.contract()?;
        let (findings, proof) = self.settle_books(&contract, |books, snapshot| {
            if stamp.is_some_and(|seen| seen != books.ledger.stamp()) {
                return Err(Error::Refused(
                    "The debt has changed meanwhile, so nothing was waived. Look at it again."
                        .into(),
                ));
            }
            Ok(books
                .ledger
                .waive(&contract, ids, reason, snapshot, self.bridge.now())?)
        })?;
        Ok(Waiver { findings, proof })
    }

    /// Clears the alerts and returns them.
    pub fn acknowledge(&self) -> Result<Vec<Alert>> {
        self.bridge.require_writable(None)?;
        self.notice_dead_review(&mut Vec::new())?;
        self.bridge
            .store()?
            .update(self, |books| Ok(books.ledger.acknowledge()))
    }

    /// Adds to the debt the part of `change` that has no proof. It goes with the next turn that can write.
    #[cfg(feature = "handoff")]
    pub(crate) fn owe(&self, mut change: Change, from: u64, to: u64) -> Result<()> {
        const TURN: &str = "applied";
        let ignored = git::Patterns::new(&self.contract()?.gate.ignore);
        let proofs = codex_peek_contract::ProofIndex::from_iter(&self.proofs_touching(&change)?);
        change.retain(|path, edit| {
            !ignored.matches(path)
                && proofs.coverage(path, edit) == codex_peek_contract::Coverage::Uncovered
        });
        self.bridge.store()?.update(self, |books| {
            books.ledger.record(
                TURN,
                codex_peek_contract::Work {
                    change,
                    from,
                    to,
                    ..Default::default()
                },
            );
            books.ledger.interrupt(TURN);
            Ok(())
        })
    }

    fn settle_books<T>(
        &self,
        contract: &Contract,
        change: impl FnOnce(&mut Books, u64) -> Result<T>,
    ) -> Result<T> {
        self.bridge.require_writable(None)?;
        self.refuse_home()?;
        self.notice_dead_review(&mut Vec::new())?;
        let snapshot = self.worktree.snapshot()?;
        let reckoning = Reckoning::new(self, contract, &snapshot)?;
        self.bridge.store()?.update(self, |books| {
            reckoning
                .record_all(books)
                .and_then(|()| change(books, snapshot.generation()))
        })
    }
}

impl ReviewResult {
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

    fn conclude(&mut self, decision: Decision, contract: &Contract) -> Result<()> {
        self.message = match decision {
            Decision::Cancelled => return Err(Error::Refused("the review was cancelled".into())),
            Decision::Block(Block::Checks(failed)) => {
                (self.outcome, self.checks) = (Some(Outcome::Fail), failed);
                format!(
                    "NOT verified: {} failed, so no reviewer was asked.",
                    count(self.checks.len(), "check")
                )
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
                    .for_user(contract)
                    .unwrap_or_else(|| "nothing to review.".into())
            }
        };
        Ok(())
    }
}
