//! One review at a time in a worktree, and what it is doing.

use std::{fmt, path::PathBuf, time::Instant};

use codex_peek_contract::{Alert, AlertKind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Project,
    error::Result,
    files::{self, Lock},
};

const DIED: &str = "An earlier review was cut off before it ended, so its work is NOT verified. Run `codex-peek review`.";

/// What a review is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phase {
    /// The step.
    #[serde(flatten)]
    pub step: Step,
    /// When it began.
    pub since: Timestamp,
}

/// A step of a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Step {
    /// Another review or question has to end first.
    Waiting,
    /// The project's checks run.
    Checks,
    /// An agent is at work.
    Review {
        /// Which.
        agent: String,
        /// The round.
        round: u32,
        /// The most rounds that there may be.
        rounds: u32,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => write!(formatter, "waiting for another review"),
            Self::Checks => write!(formatter, "running the checks"),
            Self::Review {
                agent,
                round,
                rounds,
            } => {
                let verb = if agent.contains(',') { "are" } else { "is" };
                write!(
                    formatter,
                    "{agent} {verb} reviewing, round {round} of {rounds}"
                )
            }
        }
    }
}

/// The right to review a worktree. Its phase file is removed on any ending but the death of the process.
pub(super) struct ReviewLock {
    phase: PathBuf,
    _lock: Lock,
}

impl ReviewLock {
    pub fn announce(&self, phase: &Phase) -> Result<()> {
        files::save(&self.phase, phase)
    }
}

impl Drop for ReviewLock {
    fn drop(&mut self) {
        let _ = files::remove(&self.phase);
    }
}

impl Project {
    fn review_files(&self) -> [PathBuf; 2] {
        ["review.lock", "phase.json"].map(|name| self.worktree.folder().join(name))
    }

    /// Waits for the lock. If the last holder died, that is put on record and added to `notices`.
    pub(super) fn lock_review(
        &self,
        deadline: Instant,
        keep_waiting: impl FnMut() -> bool,
        notices: &mut Vec<String>,
    ) -> Result<Option<ReviewLock>> {
        let [lock, phase] = self.review_files();
        let Some(lock) = Lock::acquire_by(&lock, deadline, keep_waiting)? else {
            return Ok(None);
        };
        if phase.exists() {
            self.bridge.store()?.update(self, |books| {
                books.ledger.raise(Alert::new(AlertKind::ReviewDied, DIED));
                Ok(())
            })?;
            files::remove(&phase)?;
            notices.push(DIED.into());
        }
        Ok(Some(ReviewLock { phase, _lock: lock }))
    }

    /// Reports a review that died, once.
    pub(super) fn notice_dead_review(&self, notices: &mut Vec<String>) -> Result<()> {
        if self.dead_review().is_some() {
            self.lock_review(Instant::now(), || false, notices)?;
        }
        Ok(())
    }

    pub(crate) fn dead_review(&self) -> Option<Alert> {
        let [lock, phase] = self.review_files();
        (phase.exists() && !Lock::is_held(&lock) && phase.exists())
            .then(|| Alert::new(AlertKind::ReviewDied, DIED))
    }

    /// What the review that is running in this worktree is doing, if there is one.
    pub fn phase(&self) -> Option<Phase> {
        let [lock, phase] = self.review_files();
        files::load(&phase).ok()?.filter(|_| Lock::is_held(&lock))
    }
}
