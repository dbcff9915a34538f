//! Keeping the work of a turn that ends without a review.

use std::path::Path;

use super::Gate;
use crate::{
    attribution::{Checkout, OpenTurn, Session, snapshot_after_turns},
    sys::Result,
};

impl Gate {
    /// Closes a turn that will get no stop, and moves its change to the debt. Returns whether it leaves work there.
    pub(super) fn abandon(&self, turn: &OpenTurn) -> Result<bool> {
        let mut leaves_work = false;
        if !turn.dormant && turn.can_write() {
            for root in turn.baselines.keys() {
                if !root.is_dir() {
                    self.keep_commits_of_removed(turn, root)?;
                } else if let Some(checkout) = Checkout::configured_at(&self.environment, root) {
                    leaves_work |= self.keep_as_debt(&checkout, turn)?;
                }
            }
        }
        let session = Session::new(&self.environment, &turn.session);
        session.log_task(turn, |_| ());
        session.update(|slot| {
            slot.take_if(|stored| stored.is_same_as(turn));
        })?;
        Ok(leaves_work)
    }

    /// Returns whether the turn had any work in `checkout`.
    pub(super) fn keep_as_debt(&self, checkout: &Checkout, turn: &OpenTurn) -> Result<bool> {
        let (snapshot, _) = snapshot_after_turns(checkout)?;
        // Even a damaged contract does not keep the work from being recorded.
        let contract = checkout.contract().unwrap_or_default();
        let attribution = self
            .attribution(checkout, &contract, &snapshot)?
            .for_turn(turn);
        self.track(&attribution, |tracker| {
            let has_work = tracker.ledger.holds(&turn.id, false);
            tracker.ledger.interrupt(&turn.id);
            Ok(has_work)
        })
    }

    /// Records what `turn` had committed in the worktree at `root`, which is gone, through another of the repository.
    pub(super) fn keep_commits_of_removed(&self, turn: &OpenTurn, root: &Path) -> Result<()> {
        let Some(Ok(start)) = turn.baselines.get(root) else {
            return Ok(());
        };
        let mut others = start.marks.worktrees();
        let Some(checkout) =
            others.find_map(|top| Checkout::configured_at(&self.environment, &top))
        else {
            return Ok(());
        };

        let (snapshot, _) = snapshot_after_turns(&checkout)?;
        let contract = checkout.contract().unwrap_or_default();
        let attribution = self
            .attribution(&checkout, &contract, &snapshot)?
            .for_turn(turn);
        self.track(&attribution, |tracker| {
            attribution.record_removed(tracker, turn, start);
            Ok(())
        })
    }
}
