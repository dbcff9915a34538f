//! A text as hashed lines, each with its neighbours, so that a line can be looked up in constant time.

use std::{
    collections::{HashMap, HashSet},
    hash::Hasher,
};

use bstr::ByteSlice;

/// The hash of a line, without what a formatter changes. It has 48 bits, so that any JSON reader keeps it whole.
pub(super) type LineHash = u64;
/// The short hash of a neighbouring line. It is only ever compared once the line itself has matched.
pub(super) type Neighbour = u32;

/// The neighbour of a line that has no other above or below it.
pub(super) const EDGE: Neighbour = 0;

/// How many occurrences of one line are looked at, so that a file of equal lines stays quick.
pub(super) const MAX_OCCURRENCES: usize = 64;

/// The hashes are stored, so this function must never change.
pub(super) fn hash(line: &[u8]) -> LineHash {
    let mut hasher = fnv::FnvHasher::default();
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let line = line.trim_ascii_end();
    let line = line
        .strip_suffix(b";")
        .or(line.strip_suffix(b","))
        .unwrap_or(line);
    for &byte in line.iter().filter(|byte| !byte.is_ascii_whitespace()) {
        hasher.write_u8(if byte == b'\'' { b'"' } else { byte });
    }
    let hash = hasher.finish();
    (hash ^ (hash >> 48)) & ((1 << 48) - 1)
}

pub(super) fn as_neighbour(hash: LineHash) -> Neighbour {
    (hash as u32).max(EDGE + 1)
}

/// One line. Its neighbours are the nearest lines that have words, since a brace or a blank line tells nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub raw: &'a [u8],
    pub hash: LineHash,
    pub indent: u16,
    pub has_words: bool,
    pub above: Neighbour,
    pub below: Neighbour,
}

impl<'a> Line<'a> {
    pub fn words(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.raw
            .split(|&byte| !is_in_word(byte))
            .filter(|word| !word.is_empty())
    }
}

/// The different words of some lines.
pub(super) fn words_of<'l, 'a: 'l>(
    lines: impl IntoIterator<Item = &'l Line<'a>>,
) -> HashSet<&'a [u8]> {
    lines.into_iter().flat_map(Line::words).collect()
}

/// Whether `words` has at least half of `wanted`, and that is not nothing.
pub(super) fn has_most(words: &HashSet<&[u8]>, wanted: &HashSet<&[u8]>) -> bool {
    !wanted.is_empty() && wanted.intersection(words).count() * 2 >= wanted.len()
}

pub(super) struct Lines<'a> {
    pub all: Vec<Line<'a>>,
    positions: HashMap<LineHash, Vec<usize>>,
    /// The lines with words, by their two neighbours.
    between: HashMap<(Neighbour, Neighbour), Vec<usize>>,
    /// The first line with words that has each hash as a neighbour would give it.
    first: HashMap<Neighbour, usize>,
    /// For two lines with words and none in between, the position just after the upper one.
    gaps: HashMap<(Neighbour, Neighbour), usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut lines = Self {
            all: split(text),
            positions: HashMap::new(),
            between: HashMap::new(),
            first: HashMap::new(),
            gaps: HashMap::new(),
        };

        let mut top = EDGE;
        for (position, line) in lines.all.iter().enumerate() {
            if !line.has_words {
                continue;
            }
            let own = as_neighbour(line.hash);
            if line.above == EDGE {
                top = own;
            }
            lines.positions.entry(line.hash).or_default().push(position);
            let between = lines.between.entry((line.above, line.below));
            between.or_default().push(position);
            lines.first.entry(own).or_insert(position);
            lines.gaps.entry((own, line.below)).or_insert(position + 1);
        }
        lines.gaps.insert((EDGE, top), 0);
        lines
    }

    /// Where a line with words occurs.
    pub fn positions(&self, hash: LineHash) -> &[usize] {
        self.positions.get(&hash).map_or(&[], Vec::as_slice)
    }

    pub fn contains(&self, hash: LineHash) -> bool {
        self.positions.contains_key(&hash)
    }

    /// The different lines that have words.
    pub fn hashes(&self) -> impl ExactSizeIterator<Item = LineHash> {
        self.positions.keys().copied()
    }

    /// The lines that have exactly these neighbours.
    pub fn between(&self, above: Neighbour, below: Neighbour) -> &[usize] {
        self.between.get(&(above, below)).map_or(&[], Vec::as_slice)
    }

    /// Where `below` follows `above` with no words in between.
    pub fn gap(&self, above: Neighbour, below: Neighbour) -> Option<usize> {
        self.gaps.get(&(above, below)).copied()
    }

    pub fn position_of(&self, neighbour: Neighbour) -> Option<usize> {
        self.first.get(&neighbour).copied()
    }
}

fn split(text: &[u8]) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut above = EDGE;
    for raw in text.lines_with_terminator() {
        let indent = raw.iter().take_while(|byte| b" \t".contains(byte)).count();
        let line = Line {
            raw,
            hash: hash(raw),
            indent: indent.try_into().unwrap_or(u16::MAX),
            has_words: raw.iter().any(|&byte| is_in_word(byte)),
            above,
            below: EDGE,
        };
        if line.has_words {
            above = as_neighbour(line.hash);
        }
        lines.push(line);
    }

    let mut below = EDGE;
    for line in lines.iter_mut().rev() {
        line.below = below;
        if line.has_words {
            below = as_neighbour(line.hash);
        }
    }
    lines
}

/// Every byte outside ASCII counts, so that words in any script do.
pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
