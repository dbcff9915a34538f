//! When to try again, and with whom.

use std::sync::LazyLock;

// The full `regex` crate has tables that every start of a hook would have to relocate.
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::Cause;

const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_ATTEMPTS_UNTIL_STUCK: u32 = 10;

/// What follows a failed attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    /// Another with the same agent, up to the number of attempts.
    #[default]
    Bounded,
    /// The same, until a failure comes back.
    UntilStuck,
    /// The next route of the configured chain, once one is stuck, out of attempts or unavailable.
    Escalate,
}

/// What to do after a failed attempt.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// Try the same route again.
    Again,
    /// Go on to the next route of the chain.
    Escalate,
    /// Give up.
    Stop,
}

/// The failed attempts on one route.
pub(super) struct FailedAttempts {
    retry: Retry,
    attempt_limit: usize,
    /// The fingerprint of each failure so far.
    failures: Vec<String>,
    /// Whether the last failure repeats an earlier one. Never set for [`Retry::Bounded`].
    pub is_stuck: bool,
}

impl FailedAttempts {
    pub fn new(retry: Retry, limit: Option<u32>) -> Self {
        let default_limit = match retry {
            Retry::UntilStuck => DEFAULT_ATTEMPTS_UNTIL_STUCK,
            Retry::Bounded | Retry::Escalate => DEFAULT_ATTEMPTS,
        };
        Self {
            retry,
            attempt_limit: limit.unwrap_or(default_limit) as usize,
            failures: Vec::new(),
            is_stuck: false,
        }
    }

    /// Records a failed attempt, and decides what follows it.
    pub fn after(&mut self, cause: Cause, explanation: &str) -> Next {
        let failure = fingerprint(explanation);
        self.is_stuck = self.retry != Retry::Bounded && self.failures.contains(&failure);
        self.failures.push(failure);

        let is_route_exhausted = match cause {
            // No agent can mend these, and after a breach of policy a person should look first.
            Cause::Baseline
            | Cause::Cancelled
            | Cause::Error
            | Cause::Unreviewed
            | Cause::Policy => return Next::Stop,
            Cause::NotInstalled | Cause::Login | Cause::RateLimit => true,
            _ => self.is_stuck || self.failures.len() >= self.attempt_limit,
        };

        if !is_route_exhausted {
            Next::Again
        } else if self.retry == Retry::Escalate {
            Next::Escalate
        } else {
            Next::Stop
        }
    }
}

/// Strips from a failure's text what differs from run to run, so that a repeat can be recognised.
/// Counts are kept, because fewer failing tests is progress.
fn fingerprint(text: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let parts = [
            // Absolute paths.
            r#"\B/[^\s:'"`)]+"#,
            // Dates and times of day.
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}T?|[0-9]{1,2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?Z?",
            // Durations.
            r"\b[0-9]+(\.[0-9]+)? ?(ns|µs|ms|s|secs?|seconds?|m|mins?|minutes?)\b|[0-9]+\.[0-9]{3,}",
            // Hashes, addresses, and the ids of findings, processes and threads.
            r"\b(0x)?[0-9a-f]{7,}\b|\bF[0-9]+\b|\bpid[ =:]*[0-9]+|\([0-9]{3,}\)",
        ];
        Regex::new(&parts.join("|")).expect("the pattern is valid")
    });
    NOISE
        .replace_all(text, "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_failure_that_comes_back_is_stuck_whatever_its_times_and_paths() {
    let mut tally = FailedAttempts::new(Retry::UntilStuck, None);
    let mut after = |text| tally.after(Cause::Checks, text);
    assert_eq!(
        after("2027-01-02T10:00:01Z 3 failed in 1.25s at /runs/a-1/x.py"),
        Next::Again
    );
    assert_eq!(
        after("2027-01-02T10:00:09Z 2 failed in 1.25s at /runs/a-2/x.py"),
        Next::Again
    );
    assert_eq!(
        after("2027-01-03T11:30:00Z 3 failed in 980 ms at /runs/a-3/x.py"),
        Next::Stop
    );
}
