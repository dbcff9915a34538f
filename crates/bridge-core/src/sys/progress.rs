//! Hearing how a long call is going, and cancelling it.

use std::{fmt, io, path::Path, time::Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Lock;

/// Hears how a long call is going, and can end it. `()` hears nothing.
pub trait Observer: Sync {
    /// A new step has begun.
    fn phase(&self, _phase: &Phase) {}

    /// The agent has run this command or read this file.
    fn activity(&self, _what: &str) {}

    /// One of two peers has spoken.
    fn said(&self, _speaker: &str, _message: &str) {}

    /// The agent's thread now exists.
    fn thread_started(&self, _id: &str) {}

    /// Asked many times a second. `false` cancels the call and ends its processes.
    fn keep_going(&self) -> bool {
        true
    }
}

impl Observer for () {}

/// What a review is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Phase {
    /// The step.
    #[serde(flatten)]
    pub step: Step,
    /// When it began.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub since: Timestamp,
}

/// A step of a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

impl Lock {
    /// Waits for the lock until `deadline`, and tells `observer` if that takes any time.
    pub(crate) fn acquire_observed(
        path: &Path,
        deadline: Instant,
        observer: &dyn Observer,
        now: Timestamp,
    ) -> io::Result<Option<Self>> {
        let mut is_announced = false;
        Self::acquire_by(path, deadline, || {
            if !is_announced {
                observer.phase(&Phase {
                    step: Step::Waiting,
                    since: now,
                });
                is_announced = true;
            }
            observer.keep_going()
        })
    }
}

/// Tells the activity of one of several agents from that of the others.
#[cfg(feature = "handoff")]
pub(crate) struct Labelled<'a> {
    pub label: String,
    pub observer: &'a dyn Observer,
}

#[cfg(feature = "handoff")]
impl Observer for Labelled<'_> {
    fn activity(&self, what: &str) {
        self.observer.activity(&format!("{}{what}", self.label));
    }

    fn keep_going(&self) -> bool {
        self.observer.keep_going()
    }
}
