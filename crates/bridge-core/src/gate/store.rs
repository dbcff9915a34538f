//! What the gate needs from the place that keeps its state and history.

use std::time::Duration;

use codex_peek_contract::{Backlog, Finding, Member, Proof, Record, Request, Review};
use jiff::Timestamp;

use crate::{
    attribution::{Checkout, WorktreeState},
    sys::Result,
};

/// Keeps each worktree's state, and the backlog, reviews, proofs and findings of each project.
///
/// [`SqliteStore`](crate::SqliteStore) is the one that the `codex-peek` program reads, and
/// [`MemoryStore`](crate::MemoryStore) keeps nothing on disk.
pub trait Store: Send + Sync {
    /// The state of a worktree. One that has none yet has the default.
    fn load(&self, checkout: &Checkout) -> Result<WorktreeState>;

    /// The backlog of a worktree's project. One that has none yet has the default.
    fn backlog(&self, checkout: &Checkout) -> Result<Backlog>;

    /// Applies `update` to the state of a worktree and to its project's backlog, and stores both with the history
    /// that it returns.
    ///
    /// This must be all or nothing, and no other update of the project may come in between. A pass ends debt and
    /// gives a proof, and neither may be kept without the other.
    fn update(&self, checkout: &Checkout, update: Update<'_>) -> Result<()>;

    /// The newest review of a worktree, with a number that no earlier review of it has.
    fn last_review(&self, checkout: &Checkout) -> Result<Option<(i64, Review)>>;

    /// The proofs of the whole project from `since` on.
    fn proofs_since(&self, checkout: &Checkout, since: Timestamp) -> Result<Vec<Proof>>;

    /// The project's findings that were withdrawn or waived, oldest first. Reviewers are told of them, so that a
    /// wrong finding does not come back.
    fn withdrawn_or_waived(&self, _checkout: &Checkout) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Notes that a turn has waited for the gate, for statistics.
    fn note_wait(&self, _checkout: &Checkout, _wait: &Wait<'_>) -> Result<()> {
        Ok(())
    }

    /// Called about once an hour, to remove history that is too old to keep.
    fn prune(&self, _checkout: &Checkout) -> Result<()> {
        Ok(())
    }
}

/// One stop or push that was put to the gate.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// The id of its turn.
    pub turn: &'a str,
    /// How long the gate took.
    pub duration: Duration,
    /// Whether the implementer was then sent back to work.
    pub is_hold: bool,
}

/// A change to the state of a worktree and to its project's backlog. If it fails, nothing may be stored.
pub type Update<'a> = Box<dyn FnOnce(&mut WorktreeState, &mut Backlog) -> Result<NewHistory> + 'a>;

/// What an [`Update`] adds to the history.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewHistory {
    /// The reviews, proofs and ended findings, oldest first.
    pub records: Vec<Record>,
    /// What each reviewer was sent, if the records have a review.
    pub requests: Vec<(Member, Request)>,
}
