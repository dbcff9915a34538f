use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The agent whose hooks call you. Input does not say which it is, so install a command that does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    /// Claude Code.
    Claude,
    /// The Codex CLI.
    Codex,
}

impl Host {
    /// Both hosts.
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    /// The name of the host's program: `claude` or `codex`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }
}

/// The product's name, for people.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let host = Self::ALL.into_iter().find(|host| host.name() == name);
        host.ok_or_else(|| format!("unknown host `{name}`; expected `claude` or `codex`"))
    }
}

/// A host's version, without any pre-release part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version([u32; 3]);

impl Version {
    /// The version `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self([major, minor, patch])
    }

    /// The first version in `text`, such as the output of `--version`.
    ///
    /// ```
    /// use codex_peek_hook_protocol::{EventKind, Host, Version};
    ///
    /// let version = Version::find_in("codex-cli 0.144.1").unwrap();
    /// assert!(EventKind::Stop.is_in(Host::Codex, version));
    /// assert!(!EventKind::Interrupt.is_in(Host::Codex, version));
    /// ```
    pub fn find_in(text: &str) -> Option<Self> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.')
            .find_map(|word| {
                let mut numbers = word.split('.').map(str::parse);
                Some(Self([
                    numbers.next()?.ok()?,
                    numbers.next()?.ok()?,
                    numbers.next()?.ok()?,
                ]))
            })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(formatter, "{major}.{minor}.{patch}")
    }
}

impl Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
