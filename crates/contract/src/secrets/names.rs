//! What a name says about the value that it is given.

/// How likely the value of a name is to be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    /// A person chooses it, so it can look like anything.
    Password,
    /// Like a password, but it may have spaces.
    Passphrase,
    /// A machine makes it, so it is never a plain word.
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
/// What comes before `key` in the name of something that is not a secret.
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
/// Words that can follow the name of a secret without changing what it is, as in `API_KEY_PROD` or `token_hex`.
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
    /// The kind of secret that `name` stands for, judged by its last word. `None` if it names no secret.
    pub fn of(name: &str) -> Option<Self> {
        if name.len() > 80 || !has_stem(name) {
            return None;
        }

        let mut words = words(name);
        let mut last = words.pop()?;
        while QUALIFIERS.contains(&last.as_str()) {
            last = words.pop()?;
        }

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
            if is_setting {
                return Some(Self::Password);
            }
            return Some(Self::Credential);
        }
        if ends_with(&["secret", "token", "credential", "credentials"]) {
            return Some(Self::Credential);
        }
        if let Some(start) = last.strip_suffix("key") {
            let word_before = if start.is_empty() {
                words.last().map_or("", String::as_str)
            } else {
                start
            };
            return Self::of_key(word_before);
        }
        match last.as_str() {
            "auth" | "salt" | "sig" | "secrets" | "tokens" | "keys" => Some(Self::Ambiguous),
            _ => None,
        }
    }

    /// The kind of a name that ends in `key`, judged by the word before that.
    fn of_key(word_before: &str) -> Option<Self> {
        if SECRET_KEYS.contains(&word_before) {
            Some(Self::Credential)
        } else if PLAIN_KEYS.contains(&word_before) {
            None
        } else {
            Some(Self::Ambiguous)
        }
    }
}

/// Whether `name` contains one of the [`STEMS`], in any case.
pub(super) fn has_stem(name: &str) -> bool {
    let bytes = name.as_bytes();
    for (at, pair) in bytes.windows(2).enumerate() {
        // This runs for every word of a text, so two letters are checked before any stem is compared.
        let pair = [pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase()];
        let can_start_a_stem = matches!(
            &pair,
            b"pa" | b"pw" | b"se" | b"to" | b"ke" | b"cr" | b"au" | b"sa" | b"si" | b"mn" | b"ps"
        );
        if can_start_a_stem && starts_with_stem(&bytes[at..]) {
            return true;
        }
    }
    false
}

fn starts_with_stem(text: &[u8]) -> bool {
    STEMS.iter().any(|stem| {
        let start = text.get(..stem.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(stem.as_bytes()))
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
