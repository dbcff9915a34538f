use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    str::FromStr,
};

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
        let Some(quoted) = text
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        else {
            return Self(text.into());
        };
        let mut pieces = quoted.split('\\');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            match piece
                .get(..3)
                .and_then(|digits| u8::from_str_radix(digits, 8).ok())
            {
                Some(byte) => bytes.extend([&[byte], &piece.as_bytes()[3..]].concat()),
                None => bytes.extend([b"\\", piece.as_bytes()].concat()),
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
                self.0[start..end]
                    .iter()
                    .try_for_each(|byte| write!(formatter, "\\{byte:03o}"))?;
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

/// The id of a file's content: a git blob id (SHA-1 or SHA-256), or any other hash of 20 or 32 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BlobId {
    bytes: [u8; 32],
    length: u8,
}

/// An id that is not 20 or 32 bytes, or not hex.
#[derive(Debug, thiserror::Error)]
#[error("a blob id is 40 or 64 hex digits")]
pub struct InvalidId;

impl BlobId {
    /// The id that a SHA-256 repository gives `content`. It suits a harness that has no git.
    pub fn of(content: &[u8]) -> Self {
        use sha2::Digest;
        let hash = sha2::Sha256::new_with_prefix(format!("blob {}\0", content.len()))
            .chain_update(content);
        Self {
            bytes: hash.finalize().into(),
            length: 32,
        }
    }

    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl TryFrom<&[u8]> for BlobId {
    type Error = InvalidId;

    fn try_from(hash: &[u8]) -> Result<Self, InvalidId> {
        let mut bytes = [0; 32];
        let length @ (20 | 32) = hash.len() else {
            return Err(InvalidId);
        };
        bytes[..length].copy_from_slice(hash);
        Ok(Self {
            bytes,
            length: length as u8,
        })
    }
}

impl FromStr for BlobId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        hex::decode(text)
            .map_err(|_| InvalidId)?
            .as_slice()
            .try_into()
    }
}

impl TryFrom<String> for BlobId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl From<BlobId> for String {
    fn from(id: BlobId) -> Self {
        hex::encode(id.as_bytes())
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from(*self))
    }
}

impl fmt::Debug for BlobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self:.8}")
    }
}

/// The kinds of file that git tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileMode {
    /// Mode 100644.
    File,
    /// Mode 100755.
    Executable,
    /// Mode 120000. The content is the link's target.
    Symlink,
}

display_as_serialized!(FileMode);

/// What a path holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// The kind of file.
    pub mode: FileMode,
    /// Its content.
    pub id: BlobId,
}

impl Entry {
    /// A plain file with this content, identified by [`BlobId::of`].
    pub fn file(content: impl AsRef<[u8]>) -> Self {
        Self {
            mode: FileMode::File,
            id: BlobId::of(content.as_ref()),
        }
    }
}

/// What a path holds, or `None` when it is absent.
pub type Content = Option<Entry>;

/// How one path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// What it held.
    pub before: Content,
    /// What it holds.
    pub after: Content,
}

/// The paths that differ between two snapshots, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Change(BTreeMap<RepoPath, Edit>);

impl Change {
    /// A change of one path.
    pub fn of(path: impl Into<RepoPath>, before: Content, after: Content) -> Self {
        Self::from_iter([(path.into(), Edit { before, after })])
    }

    /// How `path` changed, if it did.
    pub fn get(&self, path: &RepoPath) -> Option<&Edit> {
        self.0.get(path)
    }

    /// Each path with its edit.
    pub fn iter(&self) -> impl Iterator<Item = (&RepoPath, &Edit)> {
        self.0.iter()
    }

    /// The paths.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.keys()
    }

    /// The number of paths.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets `keep` alter each edit, then drops those that it rejects or that no longer change anything.
    pub fn retain(&mut self, mut keep: impl FnMut(&RepoPath, &mut Edit) -> bool) {
        self.0
            .retain(|path, edit| keep(path, edit) && edit.before != edit.after);
    }

    /// What someone who has seen `earlier` has yet to see. A path that has left the change shows as undone.
    pub fn since(&self, earlier: &Self) -> Self {
        let undone = earlier.iter().filter(|(path, _)| self.get(path).is_none());
        let undone = undone.map(|(path, seen)| {
            (
                path.clone(),
                Edit {
                    before: seen.after,
                    after: seen.before,
                },
            )
        });
        let moved = self.iter().map(|(path, edit)| {
            let seen = earlier.get(path).filter(|seen| seen.before == edit.before);
            (
                path.clone(),
                Edit {
                    before: seen.map_or(edit.before, |seen| seen.after),
                    after: edit.after,
                },
            )
        });
        undone.chain(moved).collect()
    }
}

impl IntoIterator for Change {
    type Item = (RepoPath, Edit);
    type IntoIter = std::collections::btree_map::IntoIter<RepoPath, Edit>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Edits that change nothing are left out.
impl FromIterator<(RepoPath, Edit)> for Change {
    fn from_iter<I: IntoIterator<Item = (RepoPath, Edit)>>(edits: I) -> Self {
        Self(
            edits
                .into_iter()
                .filter(|(_, edit)| edit.before != edit.after)
                .collect(),
        )
    }
}
