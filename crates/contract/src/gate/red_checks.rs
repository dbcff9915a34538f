//! What the ledger remembers of the checks: their last results, and how those that are red have failed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Turn;
use crate::{Check, CheckFailure, CheckResult, secrets::mask};

/// How many lines of failures are remembered of one check. Past that, only those of its last run are.
const MAX_SIGNS: usize = 500;

/// A check that does not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RedCheck {
    /// Its command.
    pub command: String,
    /// In what way.
    pub failure: CheckFailure,
    /// When it was first seen not to pass.
    pub since: Timestamp,
    /// Whether a reviewer has answered about the work all the same.
    pub is_work_reviewed: bool,
    /// Whether it fails in a way of which no earlier turn was told.
    pub is_new: bool,
}

impl RedCheck {
    pub(super) fn after_review(self) -> Self {
        Self {
            is_work_reviewed: true,
            ..self
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CheckMemory {
    /// The newest results, with a digest of all that they depend on.
    pub last: Option<(String, Vec<CheckResult>)>,
    /// By the command.
    red: BTreeMap<String, Red>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Red {
    since: Timestamp,
    failure: CheckFailure,
    signs: BTreeSet<u64>,
    /// Whether an implementer has been held for all of those.
    has_held: bool,
    /// The first turn that was told of the newest of them.
    told_turn: Option<String>,
}

impl CheckMemory {
    /// Takes in `results`, and returns those that fail in a way that is news. A failure that only the user has seen is
    /// still news `for_implementer`.
    pub fn learn(
        &mut self,
        results: &[CheckResult],
        now: Timestamp,
        for_implementer: bool,
    ) -> Vec<CheckResult> {
        let mut news = Vec::new();
        for result in results {
            let Some(failure) = result.failure() else {
                self.red.remove(&result.command);
                continue;
            };
            let signs = result.signs();
            let earlier = self.red.remove(&result.command);
            let is_known = earlier
                .as_ref()
                .is_some_and(|red| signs.is_subset(&red.signs));
            let has_held = is_known && earlier.as_ref().is_some_and(|red| red.has_held);
            if !is_known || (for_implementer && !has_held) {
                news.push(result.clone());
            }

            let mut red = Red {
                since: now,
                failure,
                signs,
                has_held: has_held || for_implementer,
                told_turn: None,
            };
            if let Some(earlier) = earlier {
                red.since = earlier.since;
                if is_known {
                    red.told_turn = earlier.told_turn;
                }
                if earlier.signs.len() < MAX_SIGNS {
                    red.signs.extend(earlier.signs);
                }
            }
            self.red.insert(result.command.clone(), red);
        }
        news
    }

    /// Notes that `turn` is told of the failures that no turn has heard of.
    pub fn hand_over(&mut self, turn: &str) {
        for red in self.red.values_mut() {
            red.told_turn.get_or_insert_with(|| turn.to_owned());
        }
    }

    /// Forgets the commands that are no longer among `checks`.
    pub fn keep_only(&mut self, checks: &[Check]) {
        self.red
            .retain(|command, _| checks.iter().any(|check| mask(&check.run) == *command));
    }

    /// What is known of the check that has given the failed `result`.
    pub fn describe(&self, result: &CheckResult, turn: &Turn<'_>) -> RedCheck {
        let red = self.red.get(&result.command);
        let told_turn = red.and_then(|red| red.told_turn.as_deref());
        RedCheck {
            command: result.command.clone(),
            failure: result.failure().unwrap_or(CheckFailure::Failed),
            since: red.map_or(turn.now, |red| red.since),
            is_work_reviewed: false,
            is_new: told_turn.is_none_or(|told| told == turn.id),
        }
    }

    pub fn has_timed_out(&self) -> bool {
        self.red
            .values()
            .any(|red| red.failure == CheckFailure::TimedOut)
    }
}
