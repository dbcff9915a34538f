//! Literals that are assigned to a name such as `password`, in source code, settings and headers.

use std::ops::Range;

/// The ends of names that secrets are assigned to. A person chooses the first three, so they need have no digit.
const NAMES: [&str; 4] = ["password", "passwd", "secret", "token"];
/// The same for names that end in `key`, with or without a separator.
const KEYS: [&str; 5] = ["api", "access", "secret", "private", "account"];
const LONGEST: usize = 4096;
const QUOTES: [char; 2] = ['"', '\''];

fn strip_ending<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (start, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(start)
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| strip_ending(name, ending).is_some())
}

/// Where in `rest` the secret is that the word `name` is given.
pub(super) fn assigned_secret(before: &str, name: &str, rest: &str) -> Option<Range<usize>> {
    // One long line can have a great many names, and each must not read all the rest of it.
    let rest = &rest[..rest.floor_char_boundary(LONGEST)];
    let is_key = strip_ending(name, "key").is_some_and(|kind| ends_with_any(kind.trim_end_matches(['_', '-']), &KEYS));
    let is_header = || ends_with_any(before.trim_end_matches([' ', ':', '=', '"', '\'']), &["authorization"]);
    let (value, secret) = if name == "Bearer" || (name == "Basic" && is_header()) {
        let value = rest.strip_prefix(' ')?;
        (value, Some(bare(value)).filter(|secret| name == "Basic" || has_digit(secret))?)
    } else if is_key || ends_with_any(name, &NAMES) {
        assignment(name, rest)?
    } else {
        return None;
    };
    let start = rest.len() - value.len();
    (secret.len() >= 8 && !secret.starts_with(['$', '{', '%', '<'])).then_some(start..start + secret.len())
}

/// The text from the value on, and the secret that it starts with.
fn assignment<'a>(name: &str, rest: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = rest.trim_start_matches(['"', '\'', ']', '\\']);
    let value =
        [":=", "=>", "=", ":"].iter().find_map(|sign| rest.trim_start_matches([' ', '\t']).strip_prefix(sign))?;
    let (is_spaced, value) = (value.starts_with([' ', '\t']), value.trim_start_matches([' ', '\t', '\\']));
    let is_in_type = |c: char| c.is_ascii_alphanumeric() || " &'_<>[]|?".contains(c);
    let typed = value.trim_start_matches(is_in_type).strip_prefix("= ").filter(|_| rest.starts_with(':'));
    let value = typed.filter(|value| value.starts_with(QUOTES)).unwrap_or(value);
    if let Some(inner) = value.strip_prefix(QUOTES) {
        let secret = inner.split(|c: char| c.is_whitespace() || value.starts_with(c)).next()?.trim_end_matches('\\');
        let is_phrase = ends_with_any(name, &NAMES[..3])
            && secret.len() >= 12
            && secret.contains(char::is_uppercase)
            && secret.contains(char::is_lowercase)
            && !NAMES.iter().any(|name| secret.to_lowercase().contains(name));
        return ((has_digit(secret) || is_phrase) && !secret.contains("://")).then_some((inner, secret));
    }
    let secret = bare(value);
    let is_setting = !name.contains(char::is_lowercase) && !rest.starts_with(" =");
    let is_code = secret.contains(['(', '[', '<'])
        || (secret.contains([':', ')', '*', '.']) && !is_setting)
        || (is_spaced && (value[secret.len()..].starts_with([',', ';']) || name.starts_with("self.")));
    (has_digit(secret) && !is_code).then_some((value, secret))
}

fn bare(value: &str) -> &str {
    value.split(|c: char| c.is_whitespace() || "\"'`,;&".contains(c)).next().unwrap_or_default()
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
