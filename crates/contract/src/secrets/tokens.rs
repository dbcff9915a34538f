//! Secrets that are known by their own shape, whatever they are assigned to.

use std::ops::Range;

/// The start of a token, and how many characters at least follow it.
const TOKEN_PREFIXES: &[(&str, usize)] = &[
    ("AIza", 30),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AGE-SECRET-KEY-", 40),
    ("GOCSPX-", 20),
    // A PEM block in base64, as kubeconfigs and Kubernetes secrets hold keys.
    ("LS0tLS1CRUdJTi", 40),
    ("SG.", 40),
    ("dckr_pat_", 20),
    ("dop_v1_", 40),
    ("eyJ", 40),
    ("gho_", 20),
    ("ghp_", 20),
    ("ghr_", 20),
    ("ghs_", 20),
    ("ghu_", 20),
    ("github_pat_", 20),
    ("glpat-", 20),
    ("gsk_", 30),
    ("hf_", 30),
    ("hvs.", 24),
    ("lin_api_", 30),
    ("npm_", 30),
    ("pypi-", 40),
    ("rk_live_", 16),
    ("shpat_", 30),
    ("sk-", 20),
    ("sntrys_", 30),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("whsec_", 20),
    ("xai-", 40),
    ("xapp-", 10),
    ("xoxa-", 10),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxs-", 10),
    ("ya29.", 20),
];

/// The addresses of webhooks, whose path is all that it takes to use them.
const WEBHOOKS: &[(&str, &str)] = &[
    ("hooks.slack.com", "/services/"),
    ("discord.com", "/api/webhooks/"),
    ("discordapp.com", "/api/webhooks/"),
];

/// Where in `word` a token of a well-known format starts.
pub(super) fn token_start(word: &str) -> Option<usize> {
    const SHORTEST: usize = 15;
    if word.len() < SHORTEST {
        return None;
    }
    let after_separators = word.match_indices(['.', '-', '_']).map(|(at, _)| at + 1);
    [0].into_iter()
        .chain(after_separators)
        .find(|&start| starts_with_token(&word[start..]))
}

fn starts_with_token(text: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|(prefix, length)| {
        let Some(rest) = text.strip_prefix(prefix) else {
            return false;
        };
        // Names such as `npm_config_registry` and `sk-fading-circle` are short lower-case words.
        let is_word =
            |part: &str| part.len() < 16 && part.bytes().all(|byte| byte.is_ascii_lowercase());
        rest.len() >= *length && !rest.split(['_', '-', '.']).take(32).all(is_word)
    })
}

/// Where in `rest` the secret part of an address is, if `word` begins one.
pub(super) fn secret_in_address(word: &str, rest: &str) -> Option<Range<usize>> {
    let webhook = WEBHOOKS
        .iter()
        .find(|(host, path)| word == *host && rest.starts_with(path));
    if let Some((_, path)) = webhook {
        let is_in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_-".contains(byte);
        let length = rest[path.len()..].bytes().take_while(is_in_path).count();
        return (length >= 20).then_some(path.len()..path.len() + length);
    }

    if rest.starts_with("://") {
        return url_password(rest);
    }
    go_database_password(rest)
}

/// Where the password is, if `rest` starts like `://user:password@host`.
fn url_password(rest: &str) -> Option<Range<usize>> {
    let ends_authority = |c: char| c.is_whitespace() || "/\"'".contains(c);
    let authority = rest["://".len()..].split(ends_authority).next()?;
    let (account, _host) = authority.rsplit_once('@')?;
    let (user, password) = account.split_once(':')?;

    // In `://localhost:3000?email=a@b.com`, what looks like a password is a port and a query.
    let is_port = password
        .split_once('?')
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    if is_port || !is_literal(password) {
        return None;
    }

    let start = "://".len() + user.len() + ":".len();
    Some(start..start + password.len())
}

/// Where the password is, if `rest` starts like `:password@tcp(`.
fn go_database_password(rest: &str) -> Option<Range<usize>> {
    let rest = rest.strip_prefix(':')?;
    let nearby = &rest[..rest.floor_char_boundary(100)];
    let address = nearby.split(char::is_whitespace).next()?;
    let (password, _) = address.split_once("@tcp(")?;
    is_literal(password).then_some(1..1 + password.len())
}

/// Whether `password` is written out, and is not a variable or a placeholder.
fn is_literal(password: &str) -> bool {
    !password.is_empty() && !password.starts_with(['$', '{', '%'])
}
