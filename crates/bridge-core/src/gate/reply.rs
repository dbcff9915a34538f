//! What the gate has to say about one event of a turn.

use std::fmt;

/// The most bytes of text for the implementer in one reply.
pub(crate) const REPLY_LIMIT: usize = 7000;

/// The gate's answer to one event of a turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "it says whether the turn may go on, and what the user must be told"]
pub struct Reply {
    /// With a prompt, this is context. Before a tool call it denies the call, and at a stop it holds the turn.
    pub for_implementer: Vec<String>,
    /// What the user must be told.
    pub for_user: Vec<String>,
    /// Whether the user is told that some work is not verified.
    pub is_unverified: bool,
    /// Whether a review has passed, in any of the turn's worktrees.
    pub(crate) has_passed: bool,
    /// Whether the work is unverified only because its review has yet to end.
    pub(crate) is_pending: bool,
}

impl Reply {
    /// At a stop, whether the implementer must go on. Before a tool call, whether the call is denied.
    pub fn holds(&self) -> bool {
        !self.for_implementer.is_empty()
    }

    /// Whether the turn's work has passed, in every worktree. Nothing else may be shown as a pass.
    pub fn is_verified(&self) -> bool {
        self.has_passed && !self.is_unverified && !self.holds()
    }

    /// Tells the user that the gate itself has failed.
    pub(crate) fn fail(&mut self, error: impl fmt::Display) {
        self.warn(format!(
            "the gate cannot do its job, so this work is NOT verified: {error}"
        ));
    }

    /// Tells the user that work is not verified.
    pub(crate) fn warn(&mut self, message: String) {
        self.is_unverified = true;
        self.is_pending = false;
        if !self.for_user.contains(&message) {
            self.for_user.push(message);
        }
    }

    /// Adds all that `later` says.
    pub(crate) fn append(&mut self, later: Self) {
        self.for_implementer.extend(later.for_implementer);
        self.for_user.extend(later.for_user);
        if later.is_unverified {
            self.is_pending = later.is_pending && (self.is_pending || !self.is_unverified);
        }
        self.is_unverified |= later.is_unverified;
        self.has_passed |= later.has_passed;
    }
}
