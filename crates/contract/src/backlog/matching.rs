//! Looking for the traces of one edit in one text.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    lines::{EDGE, Lines, MAX_OCCURRENCES},
    traces::{Added, Removal, Traces, Weight},
};

/// So many telling lines of one edit are no coincidence in any file.
const SURELY_COPIED: usize = 5;

/// How the text is related to the edit. The closer it is, the less evidence is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    OtherFile,
    SameFile,
    /// The file held the edit when it was last looked at, and has only been edited since.
    HeldItBefore,
}

/// What a text has of one edit.
#[derive(Clone, Debug, Default)]
pub(super) struct Match {
    /// By the index of an added line, where the text has it.
    pub added: BTreeMap<usize, Vec<usize>>,
    /// Those of them that have neither of their neighbours there.
    pub displaced: BTreeSet<usize>,
    /// By the index of an added line, where the text has a slightly changed form of it.
    pub altered: BTreeMap<usize, usize>,
    /// By the index of a removal, where its lines would be.
    pub removed: BTreeMap<usize, usize>,
    pub has_mode: bool,
}

impl Match {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
            && self.altered.is_empty()
            && self.removed.is_empty()
            && !self.has_mode
    }

    /// Takes out all that `other` has too.
    pub fn subtract(&mut self, other: &Self) {
        self.added
            .retain(|index, _| !other.added.contains_key(index));
        self.altered
            .retain(|index, _| !other.altered.contains_key(index));
        self.removed
            .retain(|index, _| !other.removed.contains_key(index));
        self.has_mode &= !other.has_mode;
    }
}

impl Traces {
    /// The telling lines that `lines` has, wherever they are.
    pub fn find_telling(&self, lines: &Lines<'_>) -> Match {
        let mut found = Match::default();
        let mut times_added = HashMap::new();
        for (index, line) in self.added.iter().enumerate() {
            let positions = lines.positions(line.hash);
            if line.weight != Weight::Telling || positions.is_empty() {
                continue;
            }
            // Where the edit added one line many times, its first stands for every occurrence and each other for one.
            let times: &mut usize = times_added.entry(line.hash).or_default();
            let own = match *times {
                0 => positions.to_vec(),
                earlier => vec![positions[earlier.min(positions.len() - 1)]],
            };
            *times += 1;
            found.added.insert(index, own);

            let mut places = positions
                .iter()
                .take(MAX_OCCURRENCES)
                .map(|&position| &lines.all[position]);
            if !places.any(|here| here.above == line.above || here.below == line.below) {
                found.displaced.insert(index);
            }
        }
        found
    }

    /// Whether the `telling` lines in another file show that the edit has gone there, and are no coincidence.
    pub fn has_moved_to(&self, lines: &Lines<'_>, telling: &Match, is_own_file_gone: bool) -> bool {
        let count = telling.added.len();
        let keeps_a_neighbour = telling.added.iter().any(|(&index, positions)| {
            let line = &self.added[index];
            positions.iter().any(|&position| {
                let here = &lines.all[position];
                (line.above != EDGE && line.above == here.above)
                    || (line.below != EDGE && line.below == here.below)
            })
        });
        let total = self.telling().count();
        let is_much_of_the_edit = keeps_a_neighbour && count * 4 >= total;
        let may_be_chance = count == 1 && total > 1 && !keeps_a_neighbour && !is_own_file_gone;
        let is_much_of_the_file = count > 0 && !may_be_chance && count * 8 >= lines.hashes().len();
        count >= SURELY_COPIED
            || is_much_of_the_edit
            || is_much_of_the_file
            || self.resembles(lines)
    }

    /// Adds the lines that tell only by where they are.
    pub fn find_placed(&self, lines: &Lines<'_>, relation: Relation, found: &mut Match) {
        for (index, line) in self.added.iter().enumerate() {
            let needs_one_neighbour = match line.weight {
                Weight::Telling | Weight::Filler => continue,
                Weight::Common => relation == Relation::HeldItBefore,
                Weight::Repeated => false,
            };
            if let Some(position) = placed(line, lines, needs_one_neighbour) {
                found.added.insert(index, vec![position]);
            }
        }
    }

    /// Adds the removals that show by themselves.
    pub fn find_removals(&self, lines: &Lines<'_>, relation: Relation, found: &mut Match) {
        for (index, removal) in self.removed.iter().enumerate() {
            if let Some(position) = place_of_removal(removal, lines, relation) {
                found.removed.insert(index, position);
            }
        }
    }

    /// Adds what goes with the lines that were found: the edit's lines next to them, and what they replaced.
    pub fn complete(&self, lines: &Lines<'_>, found: &mut Match) {
        let mut pending: Vec<_> = found
            .added
            .iter()
            .map(|(&index, at)| (index, at[0]))
            .collect();
        pending.extend(found.altered.clone());
        while let Some((index, position)) = pending.pop() {
            for step in [-1, 1] {
                let Some((next, at)) = self.next_to(index, position, step, lines) else {
                    continue;
                };
                if !found.added.contains_key(&next) && !found.altered.contains_key(&next) {
                    found.added.insert(next, vec![at]);
                    pending.push((next, at));
                }
            }
        }

        for (index, removal) in self.removed.iter().enumerate() {
            let first = self
                .added
                .partition_point(|line| line.position < removal.new.start);
            let end = self
                .added
                .partition_point(|line| line.position < removal.new.end);
            let exact = found.added.range(first..end).next().map(|(_, at)| at[0]);
            let altered = found.altered.range(first..end).next().map(|(_, &at)| at);
            let is_back =
                !removal.gone.is_empty() && removal.gone.iter().all(|&hash| lines.contains(hash));
            if let Some(position) = exact.or(altered)
                && !is_back
            {
                found.removed.insert(index, position);
            }
        }
    }

    /// The added line one `step` from that at `index`, if the text has it one step from `position`.
    fn next_to(
        &self,
        index: usize,
        position: usize,
        step: isize,
        lines: &Lines<'_>,
    ) -> Option<(usize, usize)> {
        let next = index.checked_add_signed(step)?;
        let at = position.checked_add_signed(step)?;
        let line = self.added.get(next)?;
        let was_adjacent = line.position.abs_diff(self.added[index].position) == 1;
        (was_adjacent && lines.all.get(at)?.hash == line.hash).then_some((next, at))
    }
}

/// Where `lines` has `line` with its indentation and neighbours.
fn placed(line: &Added, lines: &Lines<'_>, needs_one_neighbour: bool) -> Option<usize> {
    let is_same = |position: &usize| {
        let here = &lines.all[*position];
        here.hash == line.hash && here.indent == line.indent
    };
    let between = lines.between(line.above, line.below).iter().copied();
    let with_both = between.take(MAX_OCCURRENCES).find(is_same);
    if with_both.is_some() || !needs_one_neighbour {
        return with_both;
    }

    let occurrences = lines.positions(line.hash).iter().copied();
    occurrences.take(MAX_OCCURRENCES).find(|&position| {
        let here = &lines.all[position];
        here.above == line.above || here.below == line.below
    })
}

/// Where the lines of `removal` are missing from `lines`, if they are.
fn place_of_removal(removal: &Removal, lines: &Lines<'_>, relation: Relation) -> Option<usize> {
    // Someone else who deletes a line has not made the edit that replaced it.
    if removal.is_ambiguous || removal.is_replacement {
        return None;
    }
    let past_fillers = |start: usize| {
        let fillers = lines.all[start..].iter().take_while(|line| !line.has_words);
        start + fillers.take(removal.offset).count()
    };
    if let Some(start) = lines.gap(removal.above, removal.below) {
        return Some(past_fillers(start));
    }

    // One of the neighbours may have been changed. Then it takes several missing lines to be sure.
    let is_still_gone =
        removal.gone.len() >= 2 && !removal.gone.iter().any(|&hash| lines.contains(hash));
    if relation == Relation::OtherFile || !is_still_gone {
        return None;
    }
    let is_there = |neighbour| neighbour == EDGE || lines.position_of(neighbour).is_some();
    if is_there(removal.above) == is_there(removal.below) {
        return None;
    }
    match lines.position_of(removal.above) {
        Some(above) => Some(past_fillers(above + 1)),
        None => lines.position_of(removal.below),
    }
}
