//! Masking values that are known to be secrets, wherever they are repeated.

use std::{borrow::Cow, collections::BTreeSet};

use super::{MASK, files, is_secret_file, replace, scan::find_secrets, values};
use crate::RepoPath;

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
    /// Adds what [`mask_file`](super::mask_file) would mask.
    pub fn learn(&mut self, path: &RepoPath, text: &str) {
        // Masking a shorter value, such as the `pass` of `user:pass@host`, would garble ordinary words.
        const SHORTEST: usize = 6;

        for range in find_secrets(text, files::syntax_of(path)) {
            let secret = &text[range];
            if secret.len() >= SHORTEST && secret != MASK {
                self.0.insert(secret.to_owned());
            }
        }
        if is_secret_file(path) {
            self.learn_generated_values(text);
        }
    }

    /// In a file that holds secrets, a value that looks generated is a secret whatever its name.
    fn learn_generated_values(&mut self, text: &str) {
        for line in text.lines() {
            let Some((_, value)) = line.split_once('=') else {
                continue;
            };
            let value = value.trim().trim_matches(['"', '\'']);
            if values::looks_generated(value) {
                self.0.insert(value.to_owned());
            }
        }
    }

    /// The values that are not plain words or names. Masking a password such as `postgres` everywhere would hide code.
    #[must_use]
    pub fn distinctive(&self) -> Self {
        let secrets = self
            .0
            .iter()
            .filter(|secret| values::is_distinctive(secret));
        Self(secrets.cloned().collect())
    }

    /// `text` with each of the values masked.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = Vec::new();
        for secret in &self.0 {
            for (start, _) in text.match_indices(secret) {
                found.push(start..start + secret.len());
            }
        }
        replace(text, found)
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
