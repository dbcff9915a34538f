//! Keeping secrets out of what is stored and sent.

mod assignments;
mod keys;

use std::{borrow::Cow, ops::Range};

use self::{assignments::assigned_secret, keys::private_keys};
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
    for word in words(text) {
        let after = &text[word.end..];
        secrets.extend(is_token(&text[word.clone()]).then(|| word.clone()));
        let value = url_password(after).or_else(|| assigned_secret(&text[..word.start], &text[word.clone()], after));
        secrets.extend(value.map(|range| word.end + range.start..word.end + range.end));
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

/// Where the password is, if `rest` starts like `://user:password@host`.
fn url_password(rest: &str) -> Option<Range<usize>> {
    let authority = rest.strip_prefix("://")?.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = "://".len() + user.len() + 1;
    let is_port = password.split_once('?').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!password.is_empty() && !password.starts_with(['$', '{', '%']) && !is_port)
        .then_some(start..start + password.len())
}
