use std::{fmt, str::FromStr};

use serde::Serialize;

/// The agent that wrote a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Agent {
    /// The Codex CLI.
    Codex,
    /// Claude Code.
    Claude,
    /// DeepSeek Harness.
    Dsh,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 3] = [Self::Codex, Self::Claude, Self::Dsh];
}

impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Dsh => "dsh",
        })
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let agent = Self::ALL
            .into_iter()
            .find(|agent| agent.to_string() == name);
        agent.ok_or_else(|| format!("unknown agent `{name}`; expected codex, claude or dsh"))
    }
}
