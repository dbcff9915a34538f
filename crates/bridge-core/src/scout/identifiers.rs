//! The names that a change is about, and the files that use them, in any language.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, Match, MatchKind};
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

/// A longer file is data or generated.
pub(super) const FILE_LIMIT: u64 = 512 << 10;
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

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_letter(byte)).filter(|word| !word.is_empty())
}

fn defined(line: &[u8]) -> Option<&[u8]> {
    let mut rest = words(line).take(8).skip_while(|word| !DEFINERS.iter().any(|definer| definer.as_bytes() == *word));
    let is_go_method = line.starts_with(b"func (");
    rest.nth(if is_go_method { 3 } else { 1 })
}

/// The names to look for, each with its weight.
#[derive(Default)]
pub(super) struct Wanted(BTreeMap<Vec<u8>, f32>);

impl Wanted {
    fn want(&mut self, name: &[u8], weight: f32) {
        if (4..=80).contains(&name.len()) && !name[0].is_ascii_digit() && self.0.len() < NAME_LIMIT {
            let known = self.0.entry(name.to_vec()).or_default();
            *known = known.max(weight);
        }
    }

    /// Adds a file's own name, and the names on the lines that differ. If none does, all that the file defines.
    pub fn add(&mut self, path: &str, before: &[u8], after: &[u8]) {
        self.want(super::rank::stem(path).as_bytes(), WEIGHTS[1]);
        if before == after {
            return after.lines().filter_map(defined).for_each(|name| self.want(name, WEIGHTS[1]));
        }
        for (side, other) in [(before, after), (after, before)] {
            let (unchanged, mut enclosing): (FxHashSet<_>, _) = (other.lines().map(<[u8]>::trim_ascii).collect(), None);
            for line in side.lines() {
                enclosing = defined(line).or(enclosing);
                if !unchanged.contains(line.trim_ascii()) {
                    defined(line).into_iter().for_each(|name| self.want(name, WEIGHTS[0]));
                    enclosing.into_iter().for_each(|name| self.want(name, WEIGHTS[1]));
                    words(line).for_each(|name| self.want(name, WEIGHTS[2]));
                }
            }
        }
    }

    pub fn names(&self) -> Vec<(&[u8], f32)> {
        self.0.iter().map(|(name, weight)| (name.as_slice(), *weight)).collect()
    }

    /// A function from a text to the places in `names` of those that it uses.
    pub fn finder(&self) -> impl Fn(&[u8]) -> Vec<usize> + Sync + use<> {
        let names = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.0.keys()).ok();
        move |text| {
            let Some(names) = names.as_ref().filter(|_| !crate::snapshot::is_binary(text)) else { return Vec::new() };
            let is_whole = |found: &Match| {
                ![text[..found.start()].last(), text.get(found.end())].into_iter().flatten().any(is_letter)
            };
            let mut found: Vec<_> =
                names.find_iter(text).filter(is_whole).map(|found| found.pattern().as_usize()).collect();
            found.sort_unstable();
            found.dedup();
            found
        }
    }
}
