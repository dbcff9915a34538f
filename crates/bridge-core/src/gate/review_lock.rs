//! One review at a time in a worktree, and what it is doing.

use std::{path::PathBuf, time::Instant};

use codex_peek_contract::{Alert, AlertKind, Hint, Hints};

use super::Gate;
use crate::{
    attribution::Checkout,
    sys::{Lock, Observer, Phase, Result, files},
};

const DIED: &str = "An earlier review was cut off before it ended, so its work is NOT verified.";

/// The two files that tell whether a worktree is under review.
pub(crate) struct ReviewFiles {
    lock: PathBuf,
    /// It is removed on any ending of a review but the death of its process.
    phase: PathBuf,
    hints: Hints,
}

impl ReviewFiles {
    pub fn of(checkout: &Checkout) -> Self {
        let folder = checkout.worktree().folder();
        Self {
            lock: folder.join("review.lock"),
            phase: folder.join("phase.json"),
            hints: checkout.environment().hints(),
        }
    }

    /// What the running review is doing, if there is one.
    pub fn phase(&self) -> Option<Phase> {
        // A phase that cannot be read only makes a view say less.
        let phase = files::load(&self.phase).ok()??;
        Lock::is_held(&self.lock).then_some(phase)
    }

    /// The alert for a review whose process has died, if one has.
    pub fn dead_review(&self) -> Option<Alert> {
        // The second look rules out a review that ended between the first two.
        let has_died = self.phase.exists() && !Lock::is_held(&self.lock) && self.phase.exists();
        has_died.then(|| {
            Alert::new(
                AlertKind::ReviewDied,
                self.hints.after(DIED, &Hint::ReviewNow),
            )
        })
    }
}

/// The right to review a worktree.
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
        // If the file stays, the review counts as cut off, which errs on the safe side.
        let _ = files::remove(&self.phase);
    }
}

impl Gate {
    /// Waits for the lock until `deadline`. If its last holder died, that is put on record and added to `notices`.
    pub(super) fn lock_review(
        &self,
        checkout: &Checkout,
        deadline: Instant,
        observer: &dyn Observer,
        notices: &mut Vec<String>,
    ) -> Result<Option<ReviewLock>> {
        let ReviewFiles { lock, phase, .. } = ReviewFiles::of(checkout);
        let Some(lock) = Lock::acquire_observed(&lock, deadline, observer, self.environment.now())?
        else {
            return Ok(None);
        };
        if phase.exists() {
            let message = self.suggest_review(DIED);
            self.raise(checkout, Alert::new(AlertKind::ReviewDied, &message))?;
            files::remove(&phase)?;
            notices.push(message);
        }
        Ok(Some(ReviewLock { phase, _lock: lock }))
    }

    /// Puts a review that has died on record, once. Returns what to tell the user.
    pub(super) fn notice_dead_review(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        if ReviewFiles::of(checkout).dead_review().is_some() {
            self.lock_review(checkout, Instant::now(), &(), &mut notices)?;
        }
        Ok(notices)
    }
}
