//! Following a proof by its lines, where a rebase has changed the rest of the file.
//!
//! A line is known by its exact bytes together with those of its two neighbours. A clean rebase leaves a change's
//! neighbours alone, so it keeps these. Any edit by hand breaks them, even one that only moves or indents a line. The
//! backlog recognises lines more loosely, because there a wrong match costs a review, and here it would claim one.

use std::{collections::HashMap, ops::RangeInclusive, time::Duration};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

use crate::{Coverage, text::short_hash};

/// What one edit has made of a file's lines, as hashes. It holds no text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct ProvenLines(Vec<u64>);

/// How far proofs account for the lines of an edit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Followed {
    /// The label of the whole edit.
    pub coverage: Coverage,
    /// The lines of the new text that no proof has, or next to which something is removed that none has. They count
    /// from 1.
    pub lines: Vec<RangeInclusive<usize>>,
    /// The new text without those changes. A diff from it shows only what lacks a proof.
    pub proven_text: Vec<u8>,
}

/// What a hash stands for.
#[derive(Clone, Copy)]
enum Fact {
    /// A line between its two neighbours.
    Line,
    /// Two lines that follow each other.
    Join,
    /// A line that is gone from between its two neighbours.
    Removal,
}

/// How often each fact holds, or has been proven.
type Counts = HashMap<u64, isize>;

/// The hashes of a text's lines, with one more at each end for the edges of the file.
struct Hashed(Vec<u64>);

impl Hashed {
    fn new(lines: &[&[u8]]) -> Self {
        let mut hashes = vec![0];
        hashes.extend(lines.iter().map(short_hash));
        hashes.push(0);
        Self(hashes)
    }

    fn len(&self) -> usize {
        self.0.len() - 2
    }

    /// The fact about the line at `index`. For a join, that is the later of its two lines.
    fn fact(&self, fact: Fact, index: usize) -> u64 {
        let lines = match fact {
            Fact::Line | Fact::Removal => &self.0[index..index + 3],
            Fact::Join => &self.0[index..index + 2],
        };
        let mut bytes = vec![fact as u8];
        bytes.extend(lines.iter().flat_map(|hash| hash.to_be_bytes()));
        short_hash(bytes)
    }
}

/// How many times more often each fact holds after an edit than before it.
fn gains(old: &Hashed, new: &Hashed) -> Counts {
    let mut counts = Counts::new();
    for (text, sign) in [(old, -1), (new, 1)] {
        for index in 0..text.len() {
            *counts.entry(text.fact(Fact::Line, index)).or_default() += sign;
            *counts.entry(text.fact(Fact::Removal, index)).or_default() -= sign;
        }
        for index in 0..=text.len() {
            *counts.entry(text.fact(Fact::Join, index)).or_default() += sign;
        }
    }
    counts.retain(|_, count| *count > 0);
    counts
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

impl ProvenLines {
    pub(super) fn new(before: &[u8], after: &[u8]) -> Self {
        let [old, new] = [before, after].map(|text| Hashed::new(&lines_of(text)));
        let mut hashes = Vec::new();
        for (hash, count) in gains(&old, &new) {
            hashes.extend(std::iter::repeat_n(hash, count.unsigned_abs()));
        }
        hashes.sort_unstable();
        Self(hashes)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

/// Compares the edit between `texts` with what the `proofs` have. The coverage is left for the caller to set.
pub(super) fn follow<'a>(
    proofs: impl Iterator<Item = &'a ProvenLines>,
    texts: [&[u8]; 2],
) -> Followed {
    let [old_lines, new_lines] = texts.map(lines_of);
    let [old, new] = [&old_lines, &new_lines].map(|lines| Hashed::new(lines));

    let mut unproven = gains(&old, &new);
    for hash in proofs.flat_map(|lines| &lines.0) {
        if let Some(count) = unproven.get_mut(hash) {
            *count -= 1;
        }
    }
    let lacks = |hash: u64| unproven.get(&hash).is_some_and(|count| *count > 0);

    let mut followed = Followed::default();
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_slices(&old_lines, &new_lines);
    for step in diff.ops() {
        let (removed, added) = (step.old_range(), step.new_range());
        if step.tag() == DiffTag::Equal {
            followed.proven_text.extend(new_lines[added].concat());
            continue;
        }

        // Blocks that begin and end alike can trade places and leave every fact as it was. No proof can vouch for that.
        let join = new.fact(Fact::Join, added.start);
        let new_facts = added.clone().map(|index| new.fact(Fact::Line, index));
        let removals = removed.clone().map(|index| old.fact(Fact::Removal, index));
        let leaves_no_trace = !new_facts
            .chain(removals)
            .chain([join])
            .any(|fact| unproven.contains_key(&fact));

        let lacks_join = added.is_empty() && lacks(join);
        let mut is_removal_unproven = false;
        for index in removed {
            if leaves_no_trace || lacks_join || lacks(old.fact(Fact::Removal, index)) {
                followed.proven_text.extend(old_lines[index]);
                is_removal_unproven = true;
            }
        }
        if is_removal_unproven {
            followed.add_line((added.start + 1).min(new.len().max(1)));
        }
        for index in added {
            if leaves_no_trace || lacks(new.fact(Fact::Line, index)) {
                followed.add_line(index + 1);
            } else {
                followed.proven_text.extend(new_lines[index]);
            }
        }
    }
    followed
}

impl Followed {
    fn add_line(&mut self, line: usize) {
        match self.lines.last_mut() {
            Some(last) if line <= last.end() + 1 => *last = *last.start()..=line.max(*last.end()),
            _ => self.lines.push(line..=line),
        }
    }
}

impl From<ProvenLines> for String {
    fn from(lines: ProvenLines) -> Self {
        hex::encode(Vec::from_iter(
            lines.0.iter().flat_map(|hash| hash.to_be_bytes()),
        ))
    }
}

impl TryFrom<String> for ProvenLines {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = hex::decode(text)?;
        let (hashes, []) = bytes.as_chunks() else {
            return Err(hex::FromHexError::InvalidStringLength);
        };
        Ok(Self(
            hashes.iter().copied().map(u64::from_be_bytes).collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A text with one line for each letter.
    fn text(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    /// The lines of `range` that lack a proof, where each step of `history` has one.
    fn unproven(history: &[&str], range: [&str; 2]) -> Vec<RangeInclusive<usize>> {
        let steps = history.windows(2);
        let proofs: Vec<_> = steps
            .map(|pair| ProvenLines::new(&text(pair[0]), &text(pair[1])))
            .collect();
        let [before, after] = range.map(text);
        follow(proofs.iter(), [&before, &after]).lines
    }

    #[test]
    fn proofs_follow_a_rebase_over_edits_two_lines_away() {
        let history = ["abcdefgh", "abXYcdefgh", "abXZcdegh"];
        assert_eq!(unproven(&history, ["1bc2efg3", "1bXZc2eg3"]), []);
    }

    #[test]
    fn any_edit_by_hand_lacks_a_proof() {
        let history = ["abcdefgh", "abXYcdegh"];
        let by_hand = [
            ("abXYcdegQh", 9..=9),
            ("abYXcdegh", 3..=4),
            ("abXcdegh", 3..=3),
            ("abXYcdeg", 8..=8),
            ("abcdXYegh", 5..=6),
            ("abXYcdegXYh", 9..=10),
        ];
        for (after, lines) in by_hand {
            assert_eq!(unproven(&history, ["abcdefgh", after]), [lines], "{after}");
        }
    }

    #[test]
    fn a_line_that_was_removed_in_one_place_is_not_covered_in_another() {
        assert_eq!(
            unproven(&["aXbcXd", "abcXd"], ["aXbcXd", "aXbcd"]),
            vec![5..=5; 1]
        );
    }

    #[test]
    fn an_old_removal_does_not_cover_a_line_that_a_rebase_has_dropped() {
        let history = ["abcdeKf", "abcdef", "abXcdef"];
        assert_eq!(unproven(&history, ["abKcdef", "abXcdef"]), vec![3..=3; 1]);
    }

    #[test]
    fn blocks_that_trade_places_lack_a_proof() {
        assert_ne!(unproven(&[], ["..ABC..XYZ..", "..XYZ..ABC.."]), []);
    }
}
