use std::fmt;

use serde::Serialize;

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
            .find_map(Self::from_dotted)
    }

    /// Returns `None` unless `word` starts with three numbers that are separated by dots.
    fn from_dotted(word: &str) -> Option<Self> {
        let mut parts = word.split('.');
        let major = parts.next()?.parse().ok()?;
        let minor = parts.next()?.parse().ok()?;
        let patch = parts.next()?.parse().ok()?;
        Some(Self::new(major, minor, patch))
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
