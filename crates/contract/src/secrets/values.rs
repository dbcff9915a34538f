//! Telling a secret from the code, references and placeholders that are assigned to the same names.

use super::names::{NameKind, STEMS};

/// How sure it is that a value is data, and not an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// It has no quotes, and may be in source code.
    Bare,
    /// It is in quotes, or where only data can be.
    Literal,
    /// It is data in a file or a line of settings, where even a plain word is a password.
    Setting,
}

/// Whether `value` is a secret, given the `kind` of name that it is assigned to and the `form` that it is written in.
pub(super) fn is_secret(value: &str, kind: NameKind, form: Form) -> bool {
    if value.len() < 6 || is_reference(value) {
        return false;
    }
    if value.contains(char::is_whitespace) {
        return kind == NameKind::Passphrase && !names_a_secret(value);
    }
    if form != Form::Setting && is_call(value) {
        return false;
    }
    if form == Form::Bare && is_dotted_name(value) {
        return false;
    }

    if is_random(value) {
        return kind != NameKind::Ambiguous || (value.len() >= 20 && form != Form::Bare);
    }
    if kind == NameKind::Ambiguous || is_member_access(value) {
        return false;
    }

    match (form, kind) {
        (Form::Bare, _) => is_unquoted_password(value),
        (_, NameKind::Credential) => is_credential(value),
        _ => is_password(value, form),
    }
}

/// Whether it mixes cases and digits as no word, host, path or version does.
pub(super) fn looks_generated(value: &str) -> bool {
    is_mixed_case(value, 10)
        && digit_runs(value) >= 2
        && !value.contains([' ', '.', ':'])
        && !is_reference(value)
}

/// Whether it is unlikely to appear anywhere as ordinary text or code.
pub(super) fn is_distinctive(value: &str) -> bool {
    let has_letters = value.contains(char::is_alphabetic);
    let is_mixed = digit_count(value) >= 2 || has_symbol(value) || is_mixed_case(value, 20);
    value.len() >= 8 && has_letters && is_mixed
}

/// Whether it only says where the secret is: a variable, a template, a path or an address.
pub(super) fn is_reference(value: &str) -> bool {
    const STARTS: &[&str] = &[
        "$(", "{", "<", "%(", "%s", "[", "./", "../", "~/", "ENC[", "ENC(", "!Ref", "!vault",
        "!secret", "^", "arn:",
    ];
    const PARTS: &[&str] = &[
        "${", "{{", "#{", "<%", "://", "[masked]", "***", "xxxx", "XXXX", "...",
    ];

    if STARTS.iter().any(|start| value.starts_with(start))
        || PARTS.iter().any(|part| value.contains(part))
    {
        return true;
    }

    // A name behind a sigil, such as `$PASSWORD`, `%PASSWORD%`, `*anchor` or `/run/secrets/db`.
    let is_name = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./:%@>".contains(c))
    };
    let is_marked_name = value
        .strip_prefix(['$', '%', '*', '&', '@', '/', '!', '-'])
        .is_some_and(is_name);
    is_marked_name && digit_runs(value) < 2
}

/// Whether it starts like `name(`, `name[` or `Name<`.
fn is_call(value: &str) -> bool {
    let rest =
        value.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.:&!?*$->".contains(c));
    let name = &value[..value.len() - rest.len()];
    let is_qualified = name.contains(['.', '_', ':']);
    rest.starts_with(['(', '[', '<']) && (is_qualified || digit_runs(name) < 2)
}

/// Whether it reads like `var.db_password` or `Kind::Secret`.
fn is_member_access(value: &str) -> bool {
    let is_path = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_.:?!".contains(c));
    let has_member = value
        .split(['.', ':'])
        .skip(1)
        .any(|part| part.starts_with(char::is_alphabetic));
    is_path && has_member && digit_runs(value) < 2
}

/// Whether it reads like `ed25519.Ed25519PrivateKey`: short names with dots between them.
fn is_dotted_name(value: &str) -> bool {
    let is_name = |part: &str| {
        let is_identifier = part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_identifier && part.starts_with(char::is_alphabetic) && digit_runs(part) < 2
    };
    value.contains('.') && value.split('.').all(is_name)
}

/// Whether letters, cases and digits alternate more often than they do in words.
fn is_random(value: &str) -> bool {
    if value.len() < 16 || !value.is_ascii() {
        return false;
    }

    let letters = value.as_bytes();
    let is_change = |pair: &&[u8]| match (pair[0], pair[1]) {
        (b'a'..=b'z', b'A'..=b'Z') => true,
        (b'0'..=b'9', next) => next.is_ascii_alphabetic(),
        (previous, b'0'..=b'9') => previous.is_ascii_alphabetic(),
        _ => false,
    };
    let changes = letters.windows(2).filter(is_change).count();
    changes * 4 >= letters.len() && digit_runs(value) >= 2
}

/// Whether a value without quotes is more likely a password than the name of a variable or a type.
fn is_unquoted_password(value: &str) -> bool {
    if value.len() < 8 || !value.contains(char::is_alphabetic) || digit_runs(value) == 0 {
        return false;
    }

    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    let is_snake_case = value.contains('_') && value.chars().all(is_in_name);
    if is_snake_case {
        return false;
    }

    // People end a password with a year and a symbol, as in `Summer2024!`.
    let without_symbols = value.trim_end_matches(['!', '#', '$']);
    let final_digits = without_symbols
        .bytes()
        .rev()
        .take_while(u8::is_ascii_digit)
        .count();
    digit_runs(value) >= 2 || final_digits > 1 || value.contains(['@', '#', '$'])
}

/// Whether a literal could be a key that a machine made, and is not a regular expression or a label.
fn is_credential(value: &str) -> bool {
    let is_pattern = value.contains(['\\', '[', '|']) || value.trim_end_matches('=').contains('=');
    let is_label =
        names_a_secret(value) && !value.contains(char::is_uppercase) && digit_count(value) < 2;
    let is_mixed = digit_count(value) > 0
        || (has_symbol(value) && value.len() >= 12)
        || is_mixed_case(value, 32);
    value.len() >= 8 && value.contains(char::is_alphabetic) && is_mixed && !is_pattern && !is_label
}

/// Whether a literal could be a password that a person chose.
fn is_password(value: &str, form: Form) -> bool {
    // Forms and translations assign "password", "password2" and "EnterYourPassword".
    if names_a_secret(value) && digit_count(value) < 2 && !has_symbol(value) {
        return false;
    }
    if digit_count(value) > 0 || (has_symbol(value) && value.contains(char::is_alphabetic)) {
        return value.is_ascii() || digit_count(value) > 0;
    }

    // A single capitalised word is more likely a translation, such as "Passwort".
    let is_capitalised_word =
        value.starts_with(char::is_uppercase) && !value.chars().skip(1).any(char::is_uppercase);
    let is_plain_setting =
        form == Form::Setting && value.len() >= 8 && value.is_ascii() && !is_capitalised_word;
    let is_keyword = matches!(value, "required" | "optional" | "disabled");
    is_mixed_case(value, 12) || (is_plain_setting && !is_keyword)
}

fn names_a_secret(value: &str) -> bool {
    let lower = value.to_lowercase();
    STEMS.iter().any(|stem| lower.contains(stem))
}

fn is_mixed_case(value: &str, shortest: usize) -> bool {
    value.len() >= shortest
        && value.chars().skip(1).any(char::is_uppercase)
        && value.contains(char::is_lowercase)
}

fn has_symbol(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_punctuation() && !"_-./:,'".contains(c))
}

fn digit_count(value: &str) -> usize {
    value.bytes().filter(u8::is_ascii_digit).count()
}

/// How many separate groups of digits there are. A name rarely has more than one, as in `sha256`.
fn digit_runs(value: &str) -> usize {
    value
        .split(|c: char| !c.is_ascii_digit())
        .filter(|run| !run.is_empty())
        .count()
}
