//! What is kept of an edit to recognise it by: hashes of the lines that it added and removed, and of their neighbours.

use std::{collections::HashSet, ops::Range};

use serde::{Deserialize, Serialize};

use super::{
    common::is_common,
    diff::hunks,
    lines::{EDGE, Line, LineHash, Lines, MAX_OCCURRENCES, Neighbour, as_neighbour},
};

/// How many lines of a file stand for it once it has another name.
const SAMPLES: usize = 8;
/// How many of the lines of one removal are kept.
const REMOVED_LINES: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Traces {
    /// In the order of the file.
    pub added: Vec<Added>,
    pub removed: Vec<Removal>,
    pub changes_mode: bool,
    /// Some lines that the file had before.
    pub samples: Vec<LineHash>,
}

/// How much it says that a text has an added line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Weight {
    /// The line alone is evidence.
    Telling,
    /// It was new to the file, but any file may have it.
    Common,
    /// It counts only at its place, since the file had it elsewhere or it has had a pass elsewhere.
    Repeated,
    /// It is no evidence anywhere, and only goes with the lines around it.
    Filler,
}

/// An added line.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredAdded", into = "StoredAdded")]
pub(super) struct Added {
    /// Its position in the file after the edit.
    pub position: usize,
    pub hash: LineHash,
    pub indent: u16,
    pub above: Neighbour,
    pub below: Neighbour,
    pub weight: Weight,
    /// Whether a slightly altered form of it has had a pass, so that only the line itself still counts.
    pub was_altered: bool,
}

/// There can be many thousands, so they are stored without the names of their fields.
type StoredAdded = (usize, LineHash, u16, Neighbour, Neighbour, Weight, bool);

impl From<StoredAdded> for Added {
    fn from((position, hash, indent, above, below, weight, was_altered): StoredAdded) -> Self {
        Self {
            position,
            hash,
            indent,
            above,
            below,
            weight,
            was_altered,
        }
    }
}

impl From<Added> for StoredAdded {
    fn from(line: Added) -> Self {
        (
            line.position,
            line.hash,
            line.indent,
            line.above,
            line.below,
            line.weight,
            line.was_altered,
        )
    }
}

/// A run of removed lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Removal {
    /// Their positions in the file before the edit.
    pub old: Range<usize>,
    /// The positions of the lines that took their place, after the edit.
    pub new: Range<usize>,
    pub above: Neighbour,
    pub below: Neighbour,
    /// How many lines without words lie between `above` and the run.
    pub offset: usize,
    /// Those of the lines that the file no longer had anywhere.
    pub gone: Vec<LineHash>,
    /// Whether any of the lines that took their place has words.
    pub is_replacement: bool,
    /// Whether `above` and `below` were next to each other somewhere even before, so that this shows nothing.
    pub is_ambiguous: bool,
}

impl Traces {
    /// The traces of the edit from `before` to `after`.
    pub fn of(before: &Lines<'_>, after: &Lines<'_>) -> Self {
        let mut traces = Self {
            samples: samples_of(before),
            ..Self::default()
        };
        for (old, new) in hunks(before, after) {
            for position in new.clone() {
                traces
                    .added
                    .push(added(position, &after.all[position], before));
            }
            if !old.is_empty() {
                traces.removed.push(removal(old, new, before, after));
            }
        }
        traces
    }

    /// Whether anything is left by which the edit could be recognised in a text.
    pub fn has_evidence(&self) -> bool {
        self.changes_mode
            || self.added.iter().any(|line| line.weight != Weight::Filler)
            || self.removed.iter().any(|removal| !removal.is_ambiguous)
    }

    pub fn telling(&self) -> impl Iterator<Item = &Added> {
        self.added
            .iter()
            .filter(|line| line.weight == Weight::Telling)
    }

    /// Lines that were only `moved` here from another file are that file's, so alone they do not show this edit.
    pub fn discount(&mut self, moved: &HashSet<LineHash>) {
        for line in &mut self.added {
            if line.weight == Weight::Telling && moved.contains(&line.hash) {
                line.weight = Weight::Common;
            }
        }
    }

    /// Whether `lines` has most of the samples, as the same file under another name would.
    pub fn resembles(&self, lines: &Lines<'_>) -> bool {
        let found = self
            .samples
            .iter()
            .filter(|&&hash| lines.contains(hash))
            .count();
        found >= 2 && found * 2 >= self.samples.len()
    }
}

fn added(position: usize, line: &Line<'_>, before: &Lines<'_>) -> Added {
    let is_twin = |&other: &usize| {
        let other = &before.all[other];
        other.hash == line.hash && other.indent == line.indent
    };
    let alike = before.between(line.above, line.below);
    let weight = if !line.has_words || alike.iter().take(MAX_OCCURRENCES).any(is_twin) {
        Weight::Filler
    } else if before.contains(line.hash) {
        Weight::Repeated
    } else if is_common(line.raw) {
        Weight::Common
    } else {
        Weight::Telling
    };
    Added {
        position,
        hash: line.hash,
        indent: line.indent,
        above: line.above,
        below: line.below,
        weight,
        was_altered: false,
    }
}

fn removal(old: Range<usize>, new: Range<usize>, before: &Lines<'_>, after: &Lines<'_>) -> Removal {
    let upper = after.all[..new.start]
        .iter()
        .rposition(|line| line.has_words);
    let lower = after.all[new.end..].iter().find(|line| line.has_words);
    let above = upper.map_or(EDGE, |position| as_neighbour(after.all[position].hash));
    let below = lower.map_or(EDGE, |line| as_neighbour(line.hash));

    let gone = before.all[old.clone()]
        .iter()
        .filter(|line| line.has_words && !after.contains(line.hash))
        .map(|line| line.hash)
        .take(REMOVED_LINES)
        .collect();
    Removal {
        offset: new.start - upper.map_or(0, |position| position + 1),
        is_replacement: after.all[new.clone()].iter().any(|line| line.has_words),
        is_ambiguous: before.gap(above, below).is_some(),
        old,
        new,
        above,
        below,
        gone,
    }
}

/// The lines with the lowest hashes, which are spread evenly over the file.
fn samples_of(lines: &Lines<'_>) -> Vec<LineHash> {
    let mut hashes: Vec<_> = lines.hashes().collect();
    hashes.sort_unstable();
    let is_telling = |hash: &LineHash| !is_common(lines.all[lines.positions(*hash)[0]].raw);
    hashes
        .into_iter()
        .filter(is_telling)
        .take(SAMPLES)
        .collect()
}
