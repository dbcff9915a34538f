//! Keeping text from models and files short and harmless.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// The bytes of the mark that shows where text was cut.
const ELLIPSIS_BYTES: usize = '…'.len_utf8();

/// `text` with everything that could steer a terminal replaced by U+FFFD. Line ends and tabs stay.
///
/// ```
/// assert_eq!(codex_peek_contract::text::printable("a\x1b[2J\r\nb"), "a\u{fffd}[2J\nb");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || is_bidi_control(c);
    if text.contains(steers) {
        text.replace("\r\n", "\n")
            .replace(steers, "\u{fffd}")
            .into()
    } else {
        text.into()
    }
}

/// Whether `c` changes the direction of text, which can make a line read differently from what it contains.
pub(crate) fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one printable line of at most `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(limit).collect();
    head(&printable(&words.join(" ")), limit).into_owned()
}

/// The start of `text`, at most `limit` bytes with the `…` that marks a cut.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let room = limit.saturating_sub(ELLIPSIS_BYTES);
    let end = text.floor_char_boundary(room);
    format!("{}…", &text[..end]).into()
}

/// The end of `text`, at most `limit` bytes with the `…` that marks a cut.
pub fn tail(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let room = limit.saturating_sub(ELLIPSIS_BYTES);
    let start = text.ceil_char_boundary(text.len() - room);
    format!("…{}", &text[start..]).into()
}

/// The start and the end of `text`, at most `limit` bytes together.
pub fn both_ends(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let start = head(text, limit / 2);
    let end = tail(text, limit / 2);
    format!("{start}{end}").into()
}

/// `text` for a model, in about `limit` bytes. A line in the middle says if some of it was left out there.
pub fn abridged(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = "\n[… too long: a part is left out here …]\n";

    if text.len() <= limit.max(GAP.len()) {
        return text.into();
    }
    let half = limit.saturating_sub(GAP.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{GAP}{end}").into()
}

/// The most bytes that each of several texts may have, so that together they fit in `budget`. What a short text does
/// not use goes to the longer ones.
pub(crate) fn fair_share(lengths: impl IntoIterator<Item = usize>, budget: usize) -> usize {
    let mut lengths: Vec<_> = lengths.into_iter().collect();
    lengths.sort_unstable();

    let mut left = budget;
    for (position, length) in lengths.iter().enumerate() {
        let share = left / (lengths.len() - position);
        if *length > share {
            return share;
        }
        left -= length;
    }
    budget
}

/// A model's text, fit to be kept and passed on: trimmed, with secrets masked, in at most 4,000 bytes.
pub fn cleaned(text: &str) -> String {
    head(&crate::secrets::mask(text.trim()), 4000).into_owned()
}

/// A number with its noun, as in `1 file` and `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// `text` in a Markdown fence that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// `text` for a model: masked, cut to `limit` bytes and fenced. It masks first, since a cut token would no longer be
/// recognised.
pub fn quoted(text: &str, limit: usize) -> String {
    if text.trim().is_empty() {
        String::new()
    } else {
        fenced(&abridged(&crate::secrets::mask(text), limit))
    }
}

/// A Markdown section, or nothing if `body` is empty.
pub fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("\n## {heading}\n\n{}\n", body.trim_end())
    }
}

/// The items with commas between them, as in `a, b, c`.
pub fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// The SHA-256, in hex, of a value's compact JSON.
pub(crate) fn digest(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_vec(value).expect("our types have string keys");
    hex::encode(Sha256::digest(json))
}

/// The first 64 bits of the SHA-256 of `bytes`.
pub(crate) fn short_hash(bytes: impl AsRef<[u8]>) -> u64 {
    let hash = Sha256::digest(bytes);
    u64::from_be_bytes(std::array::from_fn(|index| hash[index]))
}
