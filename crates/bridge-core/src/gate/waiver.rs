//! What changes the ledger without a review: waivers, acknowledged alerts, and work from outside any turn.

use codex_peek_contract::{Alert, Change, Finding, FindingId, Origin, Proof};
use jiff::Timestamp;
use serde::Serialize;

use super::Gate;
use crate::{
    attribution::{Checkout, snapshot_after_turns},
    sys::{Error, Result},
};

/// What a waiver has closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Waiver {
    /// The findings.
    pub findings: Vec<Finding>,
    /// The record of the debt that has ended, if any has.
    pub proof: Option<Proof>,
}

impl Gate {
    /// Closes the findings `ids`, or with none every finding and the whole debt, and keeps the reason on record.
    pub fn waive(&self, checkout: &Checkout, ids: &[FindingId], reason: &str) -> Result<Waiver> {
        self.waive_as_seen(checkout, None, ids, reason)
    }

    /// The same, but refused unless the ledger still has the [`stamp`](Ledger::stamp) that the user saw.
    pub(crate) fn waive_as_seen(
        &self,
        checkout: &Checkout,
        stamp: Option<&str>,
        ids: &[FindingId],
        reason: &str,
    ) -> Result<Waiver> {
        if reason.trim().is_empty() {
            return Err(Error::Invalid("a waiver needs a reason".into()));
        }
        let contract = checkout.contract()?;
        self.environment.require_writable(None)?;
        checkout.refuse_home()?;
        self.notice_dead_review(checkout)?;

        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = self.attribution(checkout, &contract, &snapshot)?;
        self.track(&attribution, |tracker| {
            if stamp.is_some_and(|seen| seen != tracker.ledger.stamp()) {
                return Err(Error::Refused(
                    "The unreviewed changes are no longer the same, so nothing was waived. Look at them again."
                        .into(),
                ));
            }
            let (findings, proof) = tracker.waive(&contract, ids, reason)?;
            Ok(Waiver { findings, proof })
        })
    }

    /// Clears the alerts and returns them.
    pub(crate) fn acknowledge(&self, checkout: &Checkout) -> Result<Vec<Alert>> {
        self.environment.require_writable(None)?;
        self.notice_dead_review(checkout)?;
        self.update(checkout, |state| Ok(state.ledger.acknowledge()))
    }

    /// Adds a `change` that no turn made, `since` a moment, to the debt. It goes with the next turn that can write.
    #[cfg_attr(not(feature = "handoff"), expect(dead_code))]
    pub(crate) fn add_debt(
        &self,
        checkout: &Checkout,
        change: &Change,
        since: Timestamp,
    ) -> Result<()> {
        const TURN: &str = "applied";
        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = self.attribution(checkout, &checkout.contract()?, &snapshot)?;
        let origin = Origin {
            worktree: checkout.root().to_string_lossy().into_owned(),
            since: Some(since),
            ..Origin::default()
        };
        self.track(&attribution, |tracker| {
            tracker.record(change, &origin);
            tracker.search();
            tracker
                .ledger
                .engage(TURN, change.paths().cloned().collect());
            tracker.ledger.interrupt(TURN);
            Ok(())
        })
    }
}
