//! Looking through the colour codes of a terminal, which can stand before a secret or in the middle of one.

use std::ops::Range;

/// The escape character, and the ways in which logs and source code spell it.
const ESCAPES: &[&str] = &[
    "\x1b", "\u{fffd}", r"\033", r"\x1b", r"\x1B", r"\u001b", r"\u001B", r"\e",
];

/// A text without its colour codes.
pub(super) struct Uncoloured {
    pub text: String,
    gaps: Vec<Gap>,
}

/// The place of a colour code that was removed.
struct Gap {
    /// Its offset in the text without codes.
    at: usize,
    /// The bytes of this code and of all codes before it.
    removed: usize,
}

impl Uncoloured {
    /// `None` if `coloured` has no code.
    pub fn of(coloured: &str) -> Option<Self> {
        let mut plain = Self {
            text: String::new(),
            gaps: Vec::new(),
        };
        let mut copied = 0;
        for (bracket, _) in coloured.match_indices('[') {
            if let Some(code) = code_around(coloured, bracket)
                && code.start >= copied
            {
                plain.text += &coloured[copied..code.start];
                plain.gaps.push(Gap {
                    at: plain.text.len(),
                    removed: code.end - plain.text.len(),
                });
                copied = code.end;
            }
        }

        if plain.gaps.is_empty() {
            return None;
        }
        plain.text += &coloured[copied..];
        Some(plain)
    }

    /// Where a range of `text`, which is not empty, is in the coloured text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        self.original_offset(range.start)..self.original_offset(range.end - 1) + 1
    }

    fn original_offset(&self, offset: usize) -> usize {
        let passed = self.gaps.partition_point(|gap| gap.at <= offset);
        match self.gaps[..passed].last() {
            Some(gap) => offset + gap.removed,
            None => offset,
        }
    }
}

/// The code such as `ESC[1;32m` whose bracket is at `bracket`, if it is one.
fn code_around(text: &str, bracket: usize) -> Option<Range<usize>> {
    let escape = ESCAPES
        .iter()
        .find(|escape| text[..bracket].ends_with(*escape))?;
    let rest =
        text[bracket + 1..].trim_start_matches(|c: char| c.is_ascii_digit() || ";:?".contains(c));
    let after = rest.strip_prefix(|c: char| c.is_ascii_alphabetic())?;
    Some(bracket - escape.len()..text.len() - after.len())
}
