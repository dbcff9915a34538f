//! A file's content, told apart by whether a person could read it.

use bstr::ByteSlice;

/// A longer text is not kept or shown.
pub(crate) const TEXT_LIMIT: u64 = 4 << 20;
pub(crate) const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

/// A file's content if a person could read it in a diff, else why not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blob {
    Text(Vec<u8>),
    Binary,
    LongText,
    /// Git stores it encrypted.
    Secret,
    OverLimit,
    Unreadable,
}

/// Git's own test, which looks for a NUL in the first 8,000 bytes.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

/// Whether content that git calls binary is still readable, as source code with a stray NUL in it is.
fn is_mostly_text(bytes: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let mut unreadable = 0;
    for chunk in bytes.utf8_chunks() {
        unreadable += chunk.invalid().len();
        unreadable += chunk.valid().bytes().filter(is_control).count();
    }
    unreadable == 1 || unreadable * 10 <= bytes.len()
}

fn is_lfs_pointer(bytes: &[u8]) -> bool {
    let is_field = |line: &[u8]| {
        [&b"oid "[..], b"size ", b"ext-"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    bytes
        .strip_prefix(LFS_POINTER)
        .is_some_and(|fields| fields.lines().all(is_field))
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        if (is_binary(&bytes) && !is_mostly_text(&bytes)) || is_lfs_pointer(&bytes) {
            Self::Binary
        } else if bytes.len() as u64 > TEXT_LIMIT {
            Self::LongText
        } else {
            Self::Text(bytes)
        }
    }
}
