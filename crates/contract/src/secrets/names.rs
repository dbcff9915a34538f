//! What a name says about the value that it is given.

/// How likely the value of a name is to be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    /// A person chooses it, so it can look like anything.
    Password,
    /// The same, and it may have spaces.
    Passphrase,
    /// A machine makes it, so it is no plain word.
    Credential,
    /// The name has other uses too, so only a value that looks random counts.
    Ambiguous,
}

/// Every name of a secret has one of these in it.
pub(super) const STEMS: &[&str] = &[
    "pass", "pw", "secret", "token", "key", "cred", "auth", "salt", "sig", "mnemonic", "psk",
];
/// What comes before `key` in the name of a secret.
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "app",
    "application",
    "auth",
    "client",
    "consumer",
    "encryption",
    "hmac",
    "jwt",
    "licence",
    "license",
    "master",
    "private",
    "secret",
    "service",
    "session",
    "shared",
    "signing",
    "subscription",
];
/// What comes before `key` in the name of something that is no secret.
const PLAIN_KEYS: &[&str] = &[
    "cache",
    "foreign",
    "gpg",
    "idempotency",
    "object",
    "partition",
    "primary",
    "pub",
    "public",
    "publishable",
    "sort",
];
/// Last words that say which secret it is or how it is written, and not that it is something else.
const QUALIFIERS: &[&str] = &[
    "b",
    "base",
    "data",
    "dev",
    "development",
    "hex",
    "live",
    "local",
    "new",
    "old",
    "prod",
    "production",
    "stage",
    "staging",
    "str",
    "string",
    "test",
    "v",
    "value",
];

impl NameKind {
    pub fn of(name: &str) -> Option<Self> {
        if name.len() > 80 || !has_stem(name) {
            return None;
        }
        let mut words = words(name);
        while words
            .last()
            .is_some_and(|last| QUALIFIERS.contains(&last.as_str()))
        {
            words.pop();
        }
        let last = words.pop()?;
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
        if ends_with(&["passphrase", "mnemonic"]) {
            return Some(Self::Passphrase);
        }
        if ends_with(&[
            "password",
            "passwd",
            "requirepass",
            "masterauth",
            "rootpw",
            "bindpw",
        ]) {
            return Some(Self::Password);
        }
        if matches!(last.as_str(), "pass" | "pwd" | "pw" | "dbpass" | "psk") {
            // In lower-case code these are more often a compiler's pass or a working directory.
            let is_setting =
                !name.contains(char::is_lowercase) || name.contains(['.', '-']) || name == "Pwd";
            return Some(if is_setting {
                Self::Password
            } else {
                Self::Credential
            });
        }
        if ends_with(&["secret", "token", "credential", "credentials"]) {
            return Some(Self::Credential);
        }
        if let Some(start) = last.strip_suffix("key") {
            let owner = if start.is_empty() {
                words.last().map_or("", String::as_str)
            } else {
                start
            };
            return Self::of_key(owner);
        }
        matches!(
            last.as_str(),
            "auth" | "salt" | "sig" | "secrets" | "tokens" | "keys"
        )
        .then_some(Self::Ambiguous)
    }

    fn of_key(owner: &str) -> Option<Self> {
        if SECRET_KEYS.contains(&owner) {
            Some(Self::Credential)
        } else if PLAIN_KEYS.contains(&owner) {
            None
        } else {
            Some(Self::Ambiguous)
        }
    }
}

pub(super) fn has_stem(name: &str) -> bool {
    let bytes = name.as_bytes();
    // Looking at two letters first spares comparing each stem at each place.
    bytes.windows(2).enumerate().any(|(at, pair)| {
        let pair = [pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase()];
        let can_start_one = matches!(
            &pair,
            b"pa" | b"pw" | b"se" | b"to" | b"ke" | b"cr" | b"au" | b"sa" | b"si" | b"mn" | b"ps"
        );
        let starts_with = |stem: &&str| {
            bytes[at..]
                .get(..stem.len())
                .is_some_and(|part| part.eq_ignore_ascii_case(stem.as_bytes()))
        };
        can_start_one && STEMS.iter().any(starts_with)
    })
}

/// The lower-case words of a name in any style, without its digits.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for letter in name.chars() {
        let starts_word = !previous.is_ascii_alphabetic()
            || (previous.is_ascii_lowercase() && letter.is_ascii_uppercase());
        previous = letter;
        if !letter.is_ascii_alphabetic() {
            continue;
        }
        match words.last_mut() {
            Some(word) if !starts_word || word.is_empty() => word.push(letter.to_ascii_lowercase()),
            _ => words.push(letter.to_ascii_lowercase().into()),
        }
    }
    words
}
