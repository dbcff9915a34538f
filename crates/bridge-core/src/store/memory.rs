//! The gate's store in memory.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use codex_peek_contract::{Backlog, Finding, Proof, Record, Review};
use jiff::Timestamp;

use crate::{
    attribution::{Checkout, WorktreeState},
    gate::{Store, Update},
    sys::Result,
};

/// A store that keeps everything in memory, for tests and for harnesses that live no longer than their work. Its
/// clones share their contents.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    worktrees: Arc<Mutex<BTreeMap<PathBuf, Kept>>>,
    /// By the key of the project. It is changed only while `worktrees` is locked too.
    backlogs: Arc<Mutex<BTreeMap<String, Backlog>>>,
}

/// All that is kept of one worktree.
#[derive(Debug, Default)]
struct Kept {
    project: String,
    state: WorktreeState,
    reviews: Vec<Review>,
    proofs: Vec<Proof>,
    dismissed: Vec<Finding>,
}

impl MemoryStore {
    fn worktrees(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Kept>> {
        // An update works on a copy, so a panic in one leaves nothing half changed.
        self.worktrees
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn backlogs(&self) -> MutexGuard<'_, BTreeMap<String, Backlog>> {
        self.backlogs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn load(&self, checkout: &Checkout) -> Result<WorktreeState> {
        let worktrees = self.worktrees();
        Ok(worktrees
            .get(checkout.root())
            .map(|kept| kept.state.clone())
            .unwrap_or_default())
    }

    fn backlog(&self, checkout: &Checkout) -> Result<Backlog> {
        Ok(self
            .backlogs()
            .get(checkout.project_key())
            .cloned()
            .unwrap_or_default())
    }

    fn update(&self, checkout: &Checkout, update: Update<'_>) -> Result<()> {
        let mut worktrees = self.worktrees();
        let kept = worktrees.entry(checkout.root().to_owned()).or_default();
        let mut state = kept.state.clone();
        let mut backlog = self.backlog(checkout)?;
        let history = update(&mut state, &mut backlog)?;

        self.backlogs()
            .insert(checkout.project_key().to_owned(), backlog);
        kept.project = checkout.project_key().to_owned();
        kept.state = state;
        for record in history.records {
            match record {
                Record::Review(review) => kept.reviews.push(review),
                Record::Proof(proof) => kept.proofs.push(proof),
                Record::Closed(finding) if finding.is_dismissed() => kept.dismissed.push(finding),
                _ => {}
            }
        }
        Ok(())
    }

    fn last_review(&self, checkout: &Checkout) -> Result<Option<(i64, Review)>> {
        let worktrees = self.worktrees();
        let Some(kept) = worktrees.get(checkout.root()) else {
            return Ok(None);
        };
        let number = kept.reviews.len() as i64;
        Ok(kept.reviews.last().map(|review| (number, review.clone())))
    }

    fn withdrawn_or_waived(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        let worktrees = self.worktrees();
        let of_project = worktrees
            .values()
            .filter(|kept| kept.project == checkout.project_key());
        Ok(of_project.flat_map(|kept| kept.dismissed.clone()).collect())
    }

    fn proofs_since(&self, checkout: &Checkout, since: Timestamp) -> Result<Vec<Proof>> {
        let worktrees = self.worktrees();
        let of_project = worktrees
            .values()
            .filter(|kept| kept.project == checkout.project_key());
        let proofs = of_project.flat_map(|kept| &kept.proofs);
        Ok(proofs
            .filter(|proof| proof.time >= since)
            .cloned()
            .collect())
    }
}
