use std::fmt;

use camino::Utf8PathBuf;
use codex_peek_hook_protocol::Host;
use serde::Serialize;

/// How much of a manifest is in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Each hook, status line and MCP server that belongs in a target.
    pub entries: Vec<Entry>,
}

impl Status {
    /// Whether everything is there, current and able to run. An entry that is [`EntryState::Taken`] is ignored.
    pub fn is_installed(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| matches!(entry.state, EntryState::Installed | EntryState::Taken))
    }
}

/// One thing that a manifest installs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The host.
    pub host: Host,
    /// The file that holds it, or would.
    pub file: Utf8PathBuf,
    /// What it is, such as `Stop hook`.
    pub what: String,
    /// Whether it is in force.
    pub state: EntryState,
    /// For a hook that is there, the copy of the manifest's program that it runs. That may be another copy than the
    /// manifest names, or one that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Utf8PathBuf>,
}

/// Whether an entry is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EntryState {
    /// It is there and, on Codex, trusted.
    Installed,
    /// It is not there.
    Missing,
    /// It is there, but not as the manifest has it.
    Outdated,
    /// Codex skips it because it has never been trusted.
    Untrusted,
    /// Codex skips it because it has changed since it was trusted.
    Modified,
    /// The host's settings turn off this hook, or all hooks.
    Disabled,
    /// Something of the user's is in its place, and is left alone.
    Taken,
}

impl EntryState {
    /// The state of an entry that is there and up to date.
    pub(crate) fn disabled_if(is_disabled: bool) -> Self {
        if is_disabled {
            Self::Disabled
        } else {
            Self::Installed
        }
    }
}

impl fmt::Display for EntryState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Installed => "installed",
            Self::Missing => "missing",
            Self::Outdated => "out of date",
            Self::Untrusted => "not trusted",
            Self::Modified => "changed after it was trusted",
            Self::Disabled => "turned off in the host's settings",
            Self::Taken => "left out, since the user has their own",
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}: {}", self.host, self.what, self.state)
    }
}
