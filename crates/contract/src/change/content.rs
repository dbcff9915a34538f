//! What a path holds: the kind of file and the id of its content.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The id of a file's content: a git blob id (SHA-1 or SHA-256), or any other hash of 20 or 32 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
        let length = hash.len();
        if length != 20 && length != 32 {
            return Err(InvalidId);
        }

        let mut bytes = [0; 32];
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
        let hash = hex::decode(text).map_err(|_| InvalidId)?;
        Self::try_from(hash.as_slice())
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
