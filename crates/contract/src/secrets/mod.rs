//! Keeping secrets out of what is stored and sent.

mod assignments;
mod colours;
mod commands;
mod files;
mod keys;
mod known;
mod kubernetes;
mod names;
mod scan;
mod tokens;
mod values;

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

pub use self::{files::is_secret_file, known::KnownSecrets};
use self::{names::NameKind, scan::find_secrets, values::Form};
use crate::RepoPath;

const MASK: &str = "[masked]";

/// What is known about the language of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Syntax {
    /// It may be source code, in which a value without quotes is an expression.
    Unknown,
    /// It is a file of settings, in which such a value is data.
    Settings,
}

/// `text` with well-known tokens, private keys, passwords in URLs and literals assigned to secret names masked.
/// The number of lines stays the same.
///
/// ```
/// use codex_peek_contract::secrets::mask;
///
/// assert_eq!(mask("url = postgres://app:s3cret@db/x"), "url = postgres://app:[masked]@db/x");
/// assert_eq!(mask("let token = next_token();"), "let token = next_token();");
/// ```
pub fn mask(text: &str) -> Cow<'_, str> {
    replace(text, find_secrets(text, Syntax::Unknown))
}

/// Like [`mask`], for the text or the diff of the file at `path`. More is masked in a file of settings, where a value
/// without quotes cannot be code.
///
/// ```
/// use codex_peek_contract::secrets::mask_file;
///
/// assert_eq!(mask_file(&"db.yml".into(), "password: swordfish"), "password: [masked]");
/// assert_eq!(mask_file(&"db.js".into(), "password: swordfish"), "password: swordfish");
/// ```
pub fn mask_file<'a>(path: &RepoPath, text: &'a str) -> Cow<'a, str> {
    replace(text, find_secrets(text, files::syntax_of(path)))
}

/// Masks every string in `json`, by its own text and by the key that it has.
pub fn mask_json(json: &mut Value) {
    match json {
        Value::String(text) => *text = mask(text).into_owned(),
        Value::Array(items) => {
            for item in items {
                mask_json(item);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                if is_secret_field(key, value) {
                    *value = MASK.into();
                } else {
                    mask_json(value);
                }
            }
        }
        _ => {}
    }
}

fn is_secret_field(key: &str, value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return false;
    };
    NameKind::of(key).is_some_and(|kind| values::is_secret(text, kind, Form::Literal))
}

/// `text` with a mask in the place of each of the `secrets`. Ranges that overlap share one mask.
fn replace(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|range| range.start);

    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for range in secrets {
        if range.start >= done {
            masked += &text[done..range.start];
            masked += MASK;
        }
        done = done.max(range.end);
    }
    masked += &text[done..];
    masked.into()
}
