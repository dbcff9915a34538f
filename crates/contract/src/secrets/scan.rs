//! The pass over a text that asks each detector where the secrets are.

use std::ops::Range;

use super::{
    Syntax,
    assignments::{self, REACH, Word},
    colours::Uncoloured,
    commands, keys, kubernetes, tokens,
};

/// How many bytes before a name are read to learn its context.
const LOOK_BEHIND: usize = 80;

/// Where the secrets are in `text`. The ranges are in no order, and may overlap.
pub(super) fn find_secrets(text: &str, syntax: Syntax) -> Vec<Range<usize>> {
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

    let mut skip_until = 0;
    for word in words(text) {
        if word.start < skip_until {
            continue;
        }

        // In `\nghp_…` the word seems to start with `n`, so it is also tried without its escape.
        let unescaped = escape_length(text, &word).map(|length| word.start + length..word.end);
        for word in [word].into_iter().chain(unescaped) {
            let found = token_in(text, &word).or_else(|| secret_after(text, &word, syntax));
            let Some(secret) = found else {
                continue;
            };

            // Words between a name and its value may be the names of other secrets, so they must not be skipped.
            let between = &text[word.end.min(secret.start)..secret.start];
            if !between.contains(char::is_alphanumeric) {
                skip_until = secret.end;
            }
            secrets.push(secret);
        }
    }
    secrets
}

/// The token of a well-known format that starts in `word`.
fn token_in(text: &str, word: &Range<usize>) -> Option<Range<usize>> {
    let start = word.start + tokens::token_start(&text[word.clone()])?;
    let mut end = word.end;

    // A PEM block in base64 goes on past the `+`, `/` or `=` that ends a word.
    if text[start..].starts_with("LS0t") {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        end += text[end..].bytes().take_while(is_base64).count();
    }
    Some(start..end)
}

/// The secret that `word` introduces, as the start of an address, as a program or as a name.
fn secret_after(text: &str, word: &Range<usize>, syntax: Syntax) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let after = &text[word.end..];
    let rest = &after[..after.floor_char_boundary(REACH)];
    let in_text = |in_rest: Range<usize>| word.end + in_rest.start..word.end + in_rest.end;

    if let Some(found) = tokens::secret_in_address(name, rest) {
        return Some(in_text(found));
    }
    if let Some(found) = commands::password_of(name, rest) {
        return Some(in_text(found));
    }
    if !assignments::may_lead_to_secret(name) {
        return None;
    }

    let nearby =
        &text[text.floor_char_boundary(word.start.saturating_sub(LOOK_BEHIND))..word.start];
    let before = nearby.rsplit('\n').next().unwrap_or_default();
    let in_context = Word {
        before,
        name,
        rest,
        syntax,
    };
    let mut found = in_context.assigned_secret()?;

    // A key can be longer than `REACH`, and its end must be masked too.
    if found.end == rest.len() {
        let is_in_value = |byte: &u8| byte.is_ascii_graphic() && !b"\"'".contains(byte);
        found.end += after[found.end..].bytes().take_while(is_in_value).count();
    }
    Some(in_text(found))
}

/// How much of the start of `word` belongs to an escape, as the `n` of `\n` or the `3D` of `%3D` does.
fn escape_length(text: &str, word: &Range<usize>) -> Option<usize> {
    let bytes = text[word.clone()].as_bytes();
    let previous = text[..word.start].bytes().next_back()?;
    let length = match (previous, bytes[0]) {
        (b'\\', b'n' | b'r' | b't') => 1,
        (b'\\', b'x') => 3,
        (b'\\', b'u') => 5,
        (b'%', _) => 2,
        _ => return None,
    };
    (length < bytes.len()).then_some(length)
}

/// Each run of ASCII letters, digits, `_`, `-` and `.` that starts with a letter or a digit.
pub(super) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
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
