//! Paths inside a worktree, and how they are written as text.

use std::fmt::{self, Write};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::text::is_bidi_control;

/// A path below a worktree's root, with `/` between its parts. It need not be UTF-8.
///
/// As text it is quoted in git's manner when it holds anything that is not safe to print.
///
/// ```
/// use codex_peek_contract::RepoPath;
///
/// assert_eq!(RepoPath::from("src/내 파일.rs").to_string(), "src/내 파일.rs");
/// assert_eq!(RepoPath::from(b"caf\xe9\n".to_vec()).to_string(), r#""caf\351\012""#);
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "String", from = "String")]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    /// The path's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The last part of the path.
    pub fn file_name(&self) -> &[u8] {
        self.0
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default()
    }
}

impl From<Vec<u8>> for RepoPath {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

/// Undoes the quoting that `Display` applies.
impl From<&str> for RepoPath {
    fn from(text: &str) -> Self {
        let quoted = text
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        let Some(quoted) = quoted else {
            return Self(text.into());
        };

        let mut pieces = quoted.split('\\');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            if let Some((digits, rest)) = piece.split_at_checked(3)
                && let Ok(byte) = u8::from_str_radix(digits, 8)
            {
                bytes.push(byte);
                bytes.extend_from_slice(rest.as_bytes());
            } else {
                // This backslash starts no escape, so it stands for itself.
                bytes.push(b'\\');
                bytes.extend_from_slice(piece.as_bytes());
            }
        }
        Self(bytes)
    }
}

impl From<String> for RepoPath {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<RepoPath> for String {
    fn from(path: RepoPath) -> Self {
        path.to_string()
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_quotes = |c: char| c.is_control() || is_bidi_control(c) || c == '"';
        if let Ok(text) = str::from_utf8(&self.0)
            && !text.contains(needs_quotes)
        {
            return formatter.pad(text);
        }

        formatter.write_char('"')?;
        for (start, end, c) in self.0.char_indices() {
            if needs_quotes(c) || matches!(c, '\\' | char::REPLACEMENT_CHARACTER) {
                for byte in &self.0[start..end] {
                    write!(formatter, "\\{byte:03o}")?;
                }
            } else {
                formatter.write_char(c)?;
            }
        }
        formatter.write_char('"')
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
