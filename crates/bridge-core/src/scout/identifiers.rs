//! The names that a change is about, in any language.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{Word, is_name, split, word};

/// Bounds the search when a change is huge.
const NAME_LIMIT: usize = 20_000;
/// Words that, in one language or another, come before the name that is being defined.
const DEFINERS: [&str; 14] = [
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
/// How much a name says when the change is to its definition, to its body, or to a line that only uses it.
const WEIGHTS: [f32; 3] = [1.0, 0.5, 0.25];

fn defined(line: &[u8]) -> Option<&[u8]> {
    let mut rest = split(line)
        .take(8)
        .skip_while(|word| !DEFINERS.iter().any(|definer| definer.as_bytes() == *word));
    let is_go_method = line.starts_with(b"func (");
    rest.nth(if is_go_method { 3 } else { 1 })
}

/// The names to look for, each with its weight.
#[derive(Default)]
pub(super) struct Wanted(BTreeMap<Vec<u8>, f32>);

impl Wanted {
    fn want(&mut self, name: &[u8], weight: f32) {
        if is_name(name) && self.0.len() < NAME_LIMIT {
            let known = self.0.entry(name.to_vec()).or_default();
            *known = known.max(weight);
        }
    }

    /// Adds a file's own name, and the names on the lines that differ. If none does, all that the file defines.
    pub fn add(&mut self, path: &str, before: &[u8], after: &[u8]) {
        self.want(super::rank::stem(path).as_bytes(), WEIGHTS[1]);
        if before == after {
            return after
                .lines()
                .filter_map(defined)
                .for_each(|name| self.want(name, WEIGHTS[1]));
        }
        for (side, other) in [(before, after), (after, before)] {
            let (unchanged, mut enclosing): (FxHashSet<_>, _) =
                (other.lines().map(<[u8]>::trim_ascii).collect(), None);
            for line in side.lines() {
                enclosing = defined(line).or(enclosing);
                if !unchanged.contains(line.trim_ascii()) {
                    defined(line)
                        .into_iter()
                        .for_each(|name| self.want(name, WEIGHTS[0]));
                    enclosing
                        .into_iter()
                        .for_each(|name| self.want(name, WEIGHTS[1]));
                    split(line).for_each(|name| self.want(name, WEIGHTS[2]));
                }
            }
        }
    }

    pub fn names(&self) -> Vec<(&[u8], f32)> {
        self.0
            .iter()
            .map(|(name, weight)| (name.as_slice(), *weight))
            .collect()
    }

    /// A function from a file's words to the places in `names` of those that it uses, in order.
    pub fn finder(&self) -> impl Fn(&[Word]) -> Vec<usize> + Sync + use<> {
        let places: FxHashMap<_, _> = self
            .0
            .keys()
            .map(|name| u64::from_le_bytes(word(name)))
            .zip(0..)
            .collect();
        move |words| {
            let mut found: Vec<_> = words
                .iter()
                .filter_map(|word| places.get(&u64::from_le_bytes(*word)))
                .copied()
                .collect();
            found.sort_unstable();
            found
        }
    }
}
