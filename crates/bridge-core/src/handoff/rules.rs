//! Helpers for validating contracts, skills and reviews.

use std::{collections::BTreeSet, path::Path};

use super::invalid;
use crate::sys::Result;

/// Fails with `rule` as the fault of the file at `path`, unless it `holds`.
pub(super) fn require(path: &Path, holds: bool, rule: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(invalid(path, rule))
    }
}

/// Whether `text` may be the id of a task, a check or a finding.
pub(super) fn is_id(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    (2..=64).contains(&text.len())
        && is_plain(text.as_bytes()[0])
        && text
            .bytes()
            .all(|byte| is_plain(byte) || b"._-".contains(&byte))
}

pub(super) fn are_unique<T: Ord>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.into_iter().all(|item| seen.insert(item))
}
