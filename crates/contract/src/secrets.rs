//! Keeping secrets out of what is stored and sent.

use std::{borrow::Cow, ops::Range};

use crate::RepoPath;

const MASK: &str = "[masked]";

/// The start of a token, and how many characters at least follow it.
const TOKEN_PREFIXES: &[(&str, usize)] = &[
    ("AIza", 30),
    ("AKIA", 16),
    ("ASIA", 16),
    ("SG.", 40),
    ("dop_v1_", 40),
    ("eyJ", 40),
    ("gho_", 20),
    ("ghp_", 20),
    ("ghr_", 20),
    ("ghs_", 20),
    ("ghu_", 20),
    ("github_pat_", 20),
    ("glpat-", 20),
    ("hf_", 30),
    ("npm_", 30),
    ("pypi-", 40),
    ("rk_live_", 16),
    ("sk-", 20),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("whsec_", 20),
    ("xapp-", 10),
    ("xoxa-", 10),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxs-", 10),
    ("ya29.", 20),
];

/// The ends of names that secrets are assigned to.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "api_key",
    "api-key",
    "access_key",
    "secret_key",
    "private_key",
];

/// Whether a file holds secrets by its kind. Such a file is hashed and named, never stored or sent.
///
/// ```
/// use codex_peek_contract::secrets::is_secret_file;
///
/// assert!(is_secret_file(&"app/.env.local".into()));
/// assert!(!is_secret_file(&".env.example".into()) && !is_secret_file(&"src/token.rs".into()));
/// ```
pub fn is_secret_file(path: &RepoPath) -> bool {
    const NAMES: &[&str] = &[
        ".dockercfg",
        ".envrc",
        ".git-credentials",
        ".htpasswd",
        ".netrc",
        ".npmrc",
        ".pgpass",
        ".pypirc",
        ".dev.vars",
        "_netrc",
        "credentials",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "id_rsa",
        "kubeconfig",
    ];
    const ENDINGS: &[&str] = &[
        ".env",
        ".jks",
        ".kdbx",
        ".key",
        ".keystore",
        ".p12",
        ".p8",
        ".pem",
        ".pfx",
        ".ppk",
        ".tfstate",
        ".tfstate.backup",
        ".tfvars",
        ".tfvars.json",
    ];
    let name = String::from_utf8_lossy(path.file_name()).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_sample = ["example", "sample", "template", "dist"].contains(&extension);
    let is_secret_data = ["secret", "secrets", "credentials", "service-account"]
        .contains(&stem.trim_start_matches('.'))
        && ["json", "yaml", "yml", "toml", "ini"].contains(&extension);
    NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.starts_with(".env.") && !is_sample)
        || is_secret_data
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
    let mut secrets = private_keys(text);
    let mut previous = 0..0;
    for word in words(text) {
        let (before, gap, after) = (&text[previous.clone()], &text[previous.end..word.start], &text[word.end..]);
        if is_token(&text[word.clone()]) {
            secrets.push(word.clone());
        } else if secrets.last().is_none_or(|last| !last.contains(&word.start)) {
            let length = assigned_secret(before, gap, &text[word.start..]);
            secrets.extend(length.map(|length| word.start..word.start + length));
        }
        secrets.extend(url_password(after).map(|range| word.end + range.start..word.end + range.end));
        previous = word;
    }
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for range in secrets {
        if range.start >= done {
            masked = masked + &text[done..range.start] + MASK;
        }
        done = done.max(range.end);
    }
    (masked + &text[done..]).into()
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_alphanumeric)?;
        end = start + bytes[start..].iter().take_while(|byte| is_word(byte)).count();
        Some(start..end)
    })
}

fn is_token(word: &str) -> bool {
    word.len() >= 15
        && TOKEN_PREFIXES.iter().any(|(prefix, length)| {
            word.strip_prefix(prefix).is_some_and(|rest| {
                // Names such as `npm_config_registry` and `sk-fading-circle` are short lower-case words.
                let is_name = rest
                    .split(['_', '-', '.'])
                    .all(|part| part.len() < 16 && part.bytes().all(|b| b.is_ascii_lowercase()));
                rest.len() >= *length && !is_name
            })
        })
}

/// The length of the literal that starts `rest`, if `name` and `gap` assign it to a secret.
fn assigned_secret(name: &str, gap: &str, rest: &str) -> Option<usize> {
    let ends_with = |end: &&str| name.len() >= end.len() && name[name.len() - end.len()..].eq_ignore_ascii_case(end);
    let is_assignment = || matches!(gap.trim_matches([' ', '\t', '"', '\'']), "=" | ":" | ":=" | "=>");
    let is_bearer = name == "Bearer" && gap == " ";
    if !(is_bearer || (SECRET_NAMES.iter().any(ends_with) && is_assignment())) {
        return None;
    }
    let length = rest.find(|c: char| c.is_whitespace() || "\"'`,;&".contains(c)).unwrap_or(rest.len());
    let value = &rest[..length];
    let is_code = !gap.ends_with(['"', '\'']) && !is_bearer && value.contains(['(', '[', '<', '.', ':', ')']);
    (length >= 8 && value.contains(|c: char| c.is_ascii_digit()) && !is_code).then_some(length)
}

/// Where the password is, if `rest` starts like `://user:password@host`.
fn url_password(rest: &str) -> Option<Range<usize>> {
    let authority = rest.strip_prefix("://")?.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = "://".len() + user.len() + 1;
    (!password.is_empty() && !password.starts_with(['$', '{', '%'])).then_some(start..start + password.len())
}

/// The base64 runs that follow each private key header.
fn private_keys(text: &str) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut rest = 0;
    while let Some(header) = text[rest..].find("PRIVATE KEY") {
        let start = rest + header + "PRIVATE KEY".len();
        let body = text[start..].trim_start_matches(" BLOCK");
        rest = start;
        let line =
            text[text.floor_char_boundary(start.saturating_sub(40))..start].rsplit("-----").next().unwrap_or_default();
        let Some(body) = body.strip_prefix("-----").filter(|_| line.starts_with("BEGIN")) else { continue };
        let mut at = text.len() - body.len();
        rest = at + body.find("-----END").unwrap_or(body.len());
        for run in text[at..rest].split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)) {
            let length = run.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)).len();
            if length >= 20 {
                runs.push(at..at + length);
            }
            at += run.len();
        }
    }
    runs
}
