//! Errors in a contract, worded for the person who edits it.

use std::ops::Range;

use super::Contract;
use crate::text::head;

/// What is wrong with a contract, or with an edit to one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct ContractError {
    /// The line of the fault, counting from 1.
    pub line: Option<usize>,
    /// The fault and, for a mistyped key or value, the nearest valid one.
    pub message: String,
}

impl ContractError {
    pub(super) fn new(message: String) -> Self {
        Self {
            line: None,
            message,
        }
    }

    /// The error for a parser's `message` about the bytes `span` of `text`.
    pub(super) fn at(text: &str, span: Option<Range<usize>>, message: &str) -> Self {
        Self {
            line: span.map(|span| line_at(text, span.start)),
            message: with_suggestion(message)
                .unwrap_or_else(|| message.replace("a sequence", "a list")),
        }
    }
}

/// The line of the byte at `offset`, counting from 1.
fn line_at(text: &str, offset: usize) -> usize {
    let line_breaks = text.bytes().take(offset).filter(|&byte| byte == b'\n');
    line_breaks.count() + 1
}

/// Rewords serde's "unknown field `x`, expected one of `a`, `b`", and the same for a variant.
fn with_suggestion(message: &str) -> Option<String> {
    let mut quoted_names = message.split('`').skip(1).step_by(2);
    let wrong = quoted_names.next()?;
    let valid: Vec<_> = quoted_names.collect();

    if message.starts_with("unknown variant") {
        let suggestion = nearest(wrong, &valid)?;
        let all = valid.join(", ");
        return Some(format!(
            "unknown value `{wrong}`; did you mean `{suggestion}`? (one of: {all})"
        ));
    }
    if !message.starts_with("unknown field") {
        return None;
    }

    if let Some(place) = proper_place(wrong) {
        return Some(format!("unknown key `{wrong}` here; it belongs {place}"));
    }
    let suggestion = nearest(wrong, &valid)?;
    Some(format!(
        "unknown key `{wrong}`; did you mean `{suggestion}`?"
    ))
}

/// Where in the file a key called `name` belongs, if any table has one.
fn proper_place(name: &str) -> Option<String> {
    let key = Contract::keys()
        .into_iter()
        .find(|key| last_part(key) == name)?;
    match key.split_once('.') {
        Some((table, _)) => Some(format!("under [{table}]")),
        None => Some("above the first [table]".into()),
    }
}

/// The valid name that is spelled most like `wrong`. A dotted key also matches by its last part.
pub(super) fn nearest<'a>(wrong: &str, valid: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let wrong = head(wrong, 100).to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong, &name.to_lowercase());
    valid
        .iter()
        .map(AsRef::as_ref)
        .min_by_key(|name| distance(name).min(distance(last_part(name))))
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}
