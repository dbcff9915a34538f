//! Running a tracker against the store.

use codex_peek_contract::{Backlog, Contract, Member, Record, Request, Review, Tracker};

use super::{Gate, NewHistory};
use crate::{
    attribution::{Attribution, Checkout, WorktreeState},
    snapshot::Snapshot,
    sys::{Error, Result},
};

impl Gate {
    /// `checkout` as `snapshot` has it, with its open turns.
    pub(crate) fn attribution<'a>(
        &self,
        checkout: &'a Checkout,
        contract: &Contract,
        snapshot: &'a Snapshot,
    ) -> Result<Attribution<'a>> {
        Attribution::new(checkout, contract, snapshot)?
            .with_proofs(|since| self.store.proofs_since(checkout, since))
    }

    /// Where a worktree stands, with the work of its open turns. Nothing is stored.
    pub(crate) fn survey(&self, attribution: &Attribution<'_>) -> Result<WorktreeState> {
        let checkout = attribution.checkout();
        let mut state = self.store.load(checkout)?;
        let mut backlog = self.store.backlog(checkout)?;
        attribution.track(&mut state, &mut backlog, |_| Ok(()))?;
        Ok(state)
    }

    /// Records the work of the open turns and applies `change`, all or nothing.
    pub(super) fn track<T>(
        &self,
        attribution: &Attribution<'_>,
        change: impl FnOnce(&mut Tracker<'_>) -> Result<T>,
    ) -> Result<T> {
        let (result, _) = self.track_round(attribution, Vec::new(), change)?;
        Ok(result)
    }

    /// The same for a change that may put a review on record, which is then returned and stored with its `requests`.
    pub(super) fn track_round<T>(
        &self,
        attribution: &Attribution<'_>,
        requests: Vec<(Member, Request)>,
        change: impl FnOnce(&mut Tracker<'_>) -> Result<T>,
    ) -> Result<(T, Option<Review>)> {
        let checkout = attribution.checkout();
        let outcome = self.update_all(checkout, requests, |state, backlog| {
            attribution.track(state, backlog, change)
        })?;
        attribution.move_baselines()?;
        checkout
            .worktree()
            .keep_as_searched(attribution.snapshot.generation())?;
        Ok(outcome)
    }

    /// Changes the stored state of a worktree without looking at its files.
    pub(super) fn update<T>(
        &self,
        checkout: &Checkout,
        change: impl FnOnce(&mut WorktreeState) -> Result<T>,
    ) -> Result<T> {
        let (result, _) = self.update_all(checkout, Vec::new(), |state, _| change(state))?;
        Ok(result)
    }

    fn update_all<T>(
        &self,
        checkout: &Checkout,
        requests: Vec<(Member, Request)>,
        change: impl FnOnce(&mut WorktreeState, &mut Backlog) -> Result<T>,
    ) -> Result<(T, Option<Review>)> {
        let mut result = None;
        let mut review = None;
        let update = |state: &mut WorktreeState, backlog: &mut Backlog| {
            result = Some(change(state, backlog)?);
            let records = state.ledger.take_records();
            for record in &records {
                if let Record::Review(recorded) = record {
                    review = Some(recorded.clone());
                }
            }
            Ok(NewHistory { records, requests })
        };
        self.store.update(checkout, Box::new(update))?;

        let result =
            result.ok_or_else(|| Error::Invalid("the store did not apply an update".into()))?;
        Ok((result, review))
    }
}
