//! The names that a change is about, in any language.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{WordHash, hash_word, is_name, split_words};

/// Bounds the search when a change is huge.
const NAME_LIMIT: usize = 20_000;
/// Words that, in one language or another, come before the name that is being defined.
const DEFINING_KEYWORDS: [&str; 14] = [
    "class",
    "const",
    "def",
    "define",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "interface",
    "module",
    "struct",
    "trait",
    "type",
];
/// The weight of a name that a changed line defines.
const DEFINED_WEIGHT: f32 = 1.0;
/// The weight of the name of a definition or file that contains a change.
const ENCLOSING_WEIGHT: f32 = 0.5;
/// The weight of a name that a changed line only uses.
const USED_WEIGHT: f32 = 0.25;

fn is_defining_keyword(word: &[u8]) -> bool {
    DEFINING_KEYWORDS
        .iter()
        .any(|keyword| keyword.as_bytes() == word)
}

/// The name that `line` seems to define.
fn defined_name(line: &[u8]) -> Option<&[u8]> {
    let mut from_keyword = split_words(line)
        .take(8)
        .skip_while(|word| !is_defining_keyword(word));
    // In Go, the receiver and its type stand between `func` and a method's name.
    let is_go_method = line.starts_with(b"func (");
    from_keyword.nth(if is_go_method { 3 } else { 1 })
}

/// The names to look for in other files, each with its weight.
#[derive(Default)]
pub(super) struct WantedNames(BTreeMap<Vec<u8>, f32>);

impl WantedNames {
    /// Adds a file's own name and the names on its changed lines. For an unchanged file, adds all that it defines.
    pub fn add_file(&mut self, path: &str, before: &[u8], after: &[u8]) {
        self.add_name(super::rank::stem(path).as_bytes(), ENCLOSING_WEIGHT);
        if before == after {
            for name in after.lines().filter_map(defined_name) {
                self.add_name(name, ENCLOSING_WEIGHT);
            }
        } else {
            self.add_changed_lines(before, after);
            self.add_changed_lines(after, before);
        }
    }

    /// Adds the names on the lines of `text` that `other` lacks.
    fn add_changed_lines(&mut self, text: &[u8], other: &[u8]) {
        let unchanged: FxHashSet<_> = other.lines().map(<[u8]>::trim_ascii).collect();
        let mut enclosing = None;
        for line in text.lines() {
            let defined = defined_name(line);
            enclosing = defined.or(enclosing);
            if unchanged.contains(line.trim_ascii()) {
                continue;
            }

            if let Some(name) = defined {
                self.add_name(name, DEFINED_WEIGHT);
            }
            if let Some(name) = enclosing {
                self.add_name(name, ENCLOSING_WEIGHT);
            }
            for name in split_words(line) {
                self.add_name(name, USED_WEIGHT);
            }
        }
    }

    /// A name that is added twice keeps the higher weight.
    fn add_name(&mut self, name: &[u8], weight: f32) {
        if is_name(name) && self.0.len() < NAME_LIMIT {
            let known = self.0.entry(name.to_vec()).or_default();
            *known = known.max(weight);
        }
    }

    pub fn names(&self) -> Vec<(&[u8], f32)> {
        self.0
            .iter()
            .map(|(name, weight)| (name.as_slice(), *weight))
            .collect()
    }

    pub fn finder(&self) -> NameFinder {
        let hashes = self
            .0
            .keys()
            .map(|name| u64::from_le_bytes(hash_word(name)));
        NameFinder {
            index_by_hash: hashes.zip(0..).collect(),
        }
    }
}

/// Finds the wanted names among the words of a file.
pub(super) struct NameFinder {
    index_by_hash: FxHashMap<u64, usize>,
}

impl NameFinder {
    /// The sorted indices, in [`WantedNames::names`], of the names that are among `words`.
    pub fn find(&self, words: &[WordHash]) -> Vec<usize> {
        let mut found: Vec<_> = words
            .iter()
            .filter_map(|word| self.index_by_hash.get(&u64::from_le_bytes(*word)))
            .copied()
            .collect();
        found.sort_unstable();
        found
    }
}
