//! Warnings for the user, which stay with a worktree until they are cleared.

use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// Something that the user should know about a worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Alert {
    /// How serious it is.
    pub level: Level,
    /// What it is about. A newer alert replaces one of the same kind.
    pub kind: AlertKind,
    /// What happened and what to do.
    pub message: String,
}

/// How serious an alert is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Work is not verified. A pass or a waiver clears it, and so does undoing the work.
    Red,
    /// A review may be worth less than it seems. It stays until it is acknowledged.
    Yellow,
}

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AlertKind {
    /// A review or a check failed.
    Fail,
    /// The reviewer could not run.
    Unavailable,
    /// The reviewer gave no usable verdict.
    Inconclusive,
    /// A turn ended unverified for another reason.
    Unverified,
    /// The process that ran a review was killed.
    ReviewDied,
    /// A finding quotes code that is not there.
    Citation,
    /// The reviewer's model or effort is not the one asked for.
    ReviewerDrift,
    /// The implementer's model or effort is not the one asked for.
    ImplementerDrift,
    /// The implementer says that it broke a rule.
    RuleBroken,
    /// The contract was changed for the user, as by an upgrade.
    Contract,
}

display_as_serialized!(Level, AlertKind);

impl Alert {
    /// An alert at the level that its kind has.
    pub fn new(kind: AlertKind, message: impl Into<String>) -> Self {
        use AlertKind::*;
        let level = match kind {
            Fail | Unavailable | Inconclusive | Unverified | ReviewDied => Level::Red,
            Citation | ReviewerDrift | ImplementerDrift | RuleBroken | Contract => Level::Yellow,
        };
        Self {
            level,
            kind,
            message: message.into(),
        }
    }

    /// An alert if the model or effort that was `used` is not the one that was `asked` for. Both are
    /// `[model, effort]`, and an unknown value never differs. An alias such as `opus` matches its full name.
    pub fn drift(
        kind: AlertKind,
        asked: [Option<&str>; 2],
        used: [Option<&str>; 2],
    ) -> Option<Self> {
        let mut differences = Vec::new();
        for (index, setting) in ["model", "effort"].into_iter().enumerate() {
            if let Some(asked) = asked[index]
                && let Some(used) = used[index]
                && !is_same_setting(asked, used)
            {
                differences.push(format!("{setting} {used} instead of {asked}"));
            }
        }
        if differences.is_empty() {
            return None;
        }

        let who = if kind == AlertKind::ReviewerDrift {
            "reviewer"
        } else {
            "implementer"
        };
        let differences = one_line(&differences.join(" and "), 300);
        Some(Self::new(kind, format!("The {who} used {differences}.")))
    }
}

fn is_same_setting(asked: &str, used: &str) -> bool {
    let asked = base_name(asked);
    let used = base_name(used);

    let is_alias = used.split('-').any(|part| part == asked);
    let is_dated_release = used.strip_prefix(&asked).is_some_and(is_date_suffix);
    asked == used || is_alias || is_dated_release
}

/// `name` in lower case, without an option in brackets such as `[1m]`.
fn base_name(name: &str) -> String {
    name.split('[').next().unwrap_or(name).to_lowercase()
}

/// Whether `suffix` looks like `-20250929` or `-2025-09-29`.
fn is_date_suffix(suffix: &str) -> bool {
    suffix.len() > 8 && suffix.chars().all(|c| c == '-' || c.is_ascii_digit())
}
