//! When to try again, and with whom.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::Cause;

// The full crate has tables that every start of a hook would have to relocate.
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

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    Again,
    Climb,
    Stop,
}

/// The attempts on one route.
pub(super) struct Tally {
    retry: Retry,
    limit: usize,
    failures: Vec<String>,
    pub is_stuck: bool,
}

impl Tally {
    pub fn new(retry: Retry, limit: Option<u32>) -> Self {
        let limit = limit.unwrap_or(if retry == Retry::UntilStuck { 10 } else { 3 }) as usize;
        Self {
            retry,
            limit,
            failures: Vec::new(),
            is_stuck: false,
        }
    }

    pub fn after(&mut self, cause: Cause, explanation: &str) -> Next {
        let failure = fingerprint(explanation);
        self.is_stuck = self.retry != Retry::Bounded && self.failures.contains(&failure);
        self.failures.push(failure);
        let is_spent = match cause {
            // No agent can mend these, and after a breach of policy a person should look first.
            Cause::Baseline
            | Cause::Cancelled
            | Cause::Error
            | Cause::Unreviewed
            | Cause::Policy => return Next::Stop,
            Cause::NotInstalled | Cause::Login | Cause::RateLimit => true,
            _ => self.is_stuck || self.failures.len() >= self.limit,
        };
        match (is_spent, self.retry) {
            (false, _) => Next::Again,
            (true, Retry::Escalate) => Next::Climb,
            (true, _) => Next::Stop,
        }
    }
}

/// A failure without what differs from run to run. Counts stay: fewer failing tests is progress.
fn fingerprint(text: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let parts = [
            r#"\B/[^\s:'"`)]+"#,
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}T?|[0-9]{1,2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?Z?",
            r"\b[0-9]+(\.[0-9]+)? ?(ns|µs|ms|s|secs?|seconds?|m|mins?|minutes?)\b|[0-9]+\.[0-9]{3,}",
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
    let mut tally = Tally::new(Retry::UntilStuck, None);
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
