//! The types of single settings, and their validation.

use std::{fmt, time::Duration};

use jiff::SignedDuration;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};

/// What the gate reviews. Each mode includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Nothing.
    Off,
    /// Changes to files.
    Code,
    /// Plans too, before the user is asked to approve them.
    PlanCode,
    /// The answer of a turn that changed nothing, too.
    Always,
}

/// When the implementer's rules are injected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Inject {
    /// Never.
    Off,
    /// With prompts in plan mode.
    Plan,
    /// With every prompt.
    #[default]
    Always,
}

/// Which account pays for reviews.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Billing {
    /// The one that the agent picks. An API key in the environment wins over a login.
    Auto,
    /// The agent's stored login. API keys in the environment are kept from it.
    Login,
}

/// What a review without a result does to the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnUnavailable {
    /// The turn ends unverified, and the user is told.
    Warn,
    /// The turn is held and the review tried again, within the rounds.
    Block,
}

display_as_serialized!(Mode, Inject, Billing, OnUnavailable);

/// A shell command that must succeed. In TOML it is a string, or a table with `run` and `paths`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    /// The command, run in the worktree's root.
    pub run: String,
    /// Gitignore patterns. The check runs only when a changed path matches one; with none it always runs.
    pub paths: Vec<String>,
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            run: String,
            #[serde(default)]
            paths: Vec<String>,
        }

        struct CommandOrTable;

        impl<'de> Visitor<'de> for CommandOrTable {
            type Value = Check;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a command, or { run = \"...\", paths = [\"...\"] }")
            }

            fn visit_str<E: Error>(self, run: &str) -> Result<Check, E> {
                if run.trim().is_empty() {
                    return Err(E::custom(
                        "a check's command is empty, so it would always pass",
                    ));
                }
                Ok(Check {
                    run: run.to_owned(),
                    paths: Vec::new(),
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Check, A::Error> {
                let Table { run, paths } = Table::deserialize(MapAccessDeserializer::new(map))?;
                if let Some(pattern) = paths.iter().find(|pattern| has_brace_list(pattern)) {
                    return Err(A::Error::custom(format!(
                        "gitignore patterns have no braces, so {pattern:?} would never match; list each alone"
                    )));
                }

                let mut check = self.visit_str::<A::Error>(&run)?;
                check.paths = paths;
                Ok(check)
            }
        }

        deserializer.deserialize_any(CommandOrTable)
    }
}

/// Whether `pattern` has alternatives in braces, as `*.{js,ts}` does.
fn has_brace_list(pattern: &str) -> bool {
    pattern
        .split_once('{')
        .is_some_and(|(_, rest)| rest.contains(','))
}

/// A time limit of up to an hour, written like `90s` or `10m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(SignedDuration);

impl Timeout {
    /// The longest limit. A host's own timeout for the hook must lie above it.
    pub const MAX: Duration = Duration::from_secs(3600);

    /// The limit.
    pub fn get(self) -> Duration {
        self.0.unsigned_abs()
    }
}

impl Default for Timeout {
    fn default() -> Self {
        Self(SignedDuration::from_mins(10))
    }
}

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().parse::<SignedDuration>() {
            Ok(limit) if limit.is_positive() && limit.unsigned_abs() <= Self::MAX => {
                Ok(Self(limit))
            }
            Ok(_) => Err(format!(
                "the timeout {text:?} must be above zero and at most \"60m\""
            )),
            Err(_) => Err(format!(
                "the timeout {text:?} needs a number and a unit, such as \"90s\" or \"10m\""
            )),
        }
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        timeout.to_string()
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

/// Reads `gate.rounds`. It is read as a float so that a fraction or a negative number gets the same helpful message.
pub(super) fn rounds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let rounds = f64::deserialize(deserializer)
        .map_err(|_| D::Error::custom("rounds must be a number from 1 to 20"))?;
    (1..=20)
        .find(|whole| f64::from(*whole) == rounds)
        .ok_or_else(|| D::Error::custom(format!("rounds must be from 1 to 20, not {rounds}")))
}

pub(super) fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let words = Vec::<String>::deserialize(deserializer)?;
    if words
        .first()
        .is_none_or(|program| program.trim().is_empty())
    {
        return Err(serde::de::Error::custom(
            "`command` must start with a program, as in [\"ollama\", \"run\", \"qwen3\"]",
        ));
    }
    Ok(words)
}
