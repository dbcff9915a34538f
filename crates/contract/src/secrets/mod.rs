//! Keeping secrets out of what is stored and sent.

mod assignments;
mod colours;
mod commands;
mod files;
mod keys;
mod kubernetes;
mod names;
mod tokens;
mod values;

use std::{borrow::Cow, collections::BTreeSet, ops::Range};

use serde_json::Value;

pub use self::files::is_secret_file;
use self::{
    assignments::{REACH, Word},
    colours::Uncoloured,
    names::NameKind,
    values::Form,
};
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
    replace(text, find(text, Syntax::Unknown))
}

/// The same for the text or the diff of the file at `path`. In a file of settings, more can be told from code.
///
/// ```
/// use codex_peek_contract::secrets::mask_file;
///
/// assert_eq!(mask_file(&"db.yml".into(), "password: swordfish"), "password: [masked]");
/// assert_eq!(mask_file(&"db.js".into(), "password: swordfish"), "password: swordfish");
/// ```
pub fn mask_file<'a>(path: &RepoPath, text: &'a str) -> Cow<'a, str> {
    replace(text, find(text, files::syntax_of(path)))
}

/// Masks every string in `json`, by its own text and by the key that it has.
pub fn mask_json(json: &mut Value) {
    match json {
        Value::String(text) => *text = mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (NameKind::of(key), value.as_str()) {
                    (Some(kind), Some(text)) if values::is_secret(text, kind, Form::Literal) => {
                        *value = MASK.into()
                    }
                    _ => mask_json(value),
                }
            }
        }
        _ => {}
    }
}

/// The values that were masked in some files. A model can read those files itself and repeat a value where nothing
/// else marks it as a secret.
///
/// ```
/// use codex_peek_contract::secrets::KnownSecrets;
///
/// let mut known = KnownSecrets::default();
/// known.learn(&"c.py".into(), "password = 'Tr0ub4dor'");
/// assert_eq!(known.mask("Tr0ub4dor is hard-coded"), "[masked] is hard-coded");
/// ```
#[derive(Clone, Default)]
pub struct KnownSecrets(BTreeSet<String>);

impl KnownSecrets {
    /// Adds what [`mask_file`] would mask.
    pub fn learn(&mut self, path: &RepoPath, text: &str) {
        // Masking a shorter value, such as the `pass` of `user:pass@host`, would garble ordinary words.
        const SHORTEST: usize = 6;
        let found = find(text, files::syntax_of(path))
            .into_iter()
            .map(|range| &text[range]);
        self.0.extend(
            found
                .filter(|secret| secret.len() >= SHORTEST && *secret != MASK)
                .map(str::to_owned),
        );
        if is_secret_file(path) {
            // There a value that looks made up is a secret, whatever its name.
            let assigned = text.lines().filter_map(|line| line.split_once('='));
            let assigned = assigned.map(|(_, value)| value.trim().trim_matches(['"', '\'']));
            self.0.extend(
                assigned
                    .filter(|value| values::is_made_up(value))
                    .map(str::to_owned),
            );
        }
    }

    /// Those that are no plain words or names. Masking a password such as `postgres` everywhere would hide code.
    #[must_use]
    pub fn distinctive(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|secret| values::is_distinctive(secret))
                .cloned()
                .collect(),
        )
    }

    /// `text` with each of the values masked.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret));
        replace(
            text,
            found.map(|(at, secret)| at..at + secret.len()).collect(),
        )
    }
}

/// It never shows the values.
impl std::fmt::Debug for KnownSecrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("KnownSecrets")
            .finish_non_exhaustive()
    }
}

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

fn find(text: &str, syntax: Syntax) -> Vec<Range<usize>> {
    match Uncoloured::of(text) {
        Some(plain) => find_in_plain(&plain.text, syntax)
            .into_iter()
            .map(|range| plain.original(range))
            .collect(),
        None => find_in_plain(text, syntax),
    }
}

fn find_in_plain(text: &str, syntax: Syntax) -> Vec<Range<usize>> {
    let mut secrets = keys::private_keys(text);
    secrets.extend(kubernetes::secret_data(text));
    let mut masked_until = 0;
    for word in words(text) {
        if word.start < masked_until {
            continue;
        }
        let after_escape = escape_length(text, &word).map(|length| word.start + length..word.end);
        for word in [word].into_iter().chain(after_escape) {
            if let Some(secret) =
                token_in(text, &word).or_else(|| secret_after(text, &word, syntax))
            {
                // A value can lie some words ahead, and those before it may be the names of other secrets.
                if !text[word.end.min(secret.start)..secret.start].contains(char::is_alphanumeric) {
                    masked_until = secret.end;
                }
                secrets.push(secret);
            }
        }
    }
    secrets
}

fn token_in(text: &str, word: &Range<usize>) -> Option<Range<usize>> {
    let start = word.start + tokens::token_start(&text[word.clone()])?;
    let is_base64 = text[start..].starts_with("LS0t");
    let is_part = |byte: &u8| is_base64 && (byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    Some(start..word.end + text[word.end..].bytes().take_while(is_part).count())
}

fn secret_after(text: &str, word: &Range<usize>, syntax: Syntax) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let after = &text[word.end..];
    let rest = &after[..after.floor_char_boundary(REACH)];
    if let Some(found) =
        tokens::secret_in_address(name, rest).or_else(|| commands::password_of(name, rest))
    {
        return Some(word.end + found.start..word.end + found.end);
    }
    if !assignments::may_lead_to_secret(name) {
        return None;
    }
    let nearby = &text[text.floor_char_boundary(word.start.saturating_sub(80))..word.start];
    let before = nearby.rsplit('\n').next().unwrap_or_default();
    let found = Word {
        before,
        name,
        rest,
        syntax,
    }
    .assigned_secret()?;
    // A key can be longer than the reach.
    let is_in_value = |byte: &u8| byte.is_ascii_graphic() && !b"\"'".contains(byte);
    let beyond = if found.end == rest.len() {
        after[found.end..].bytes().take_while(is_in_value).count()
    } else {
        0
    };
    Some(word.end + found.start..word.end + found.end + beyond)
}

/// How much of the start of `word` belongs to an escape, as the `n` of `\n` or the `3D` of `%3D` does.
fn escape_length(text: &str, word: &Range<usize>) -> Option<usize> {
    let bytes = text[word.clone()].as_bytes();
    let length = match (text[..word.start].bytes().next_back()?, bytes[0]) {
        (b'\\', b'n' | b'r' | b't') => 1,
        (b'\\', b'x') => 3,
        (b'\\', b'u') => 5,
        (b'%', _) => 2,
        _ => return None,
    };
    (length < bytes.len()).then_some(length)
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_in_word =
        |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let bytes = text.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_alphanumeric)?;
        end = start + bytes[start..].iter().take_while(is_in_word).count();
        Some(start..end)
    })
}
