//! Added lines that are still at their place in a slightly altered form, as after a typo was corrected.

use bstr::ByteSlice;

use super::{
    OwedEdit,
    lines::{Lines, has_most, words_of},
    matching::Match,
    search::Search,
    traces::{Traces, Weight},
};

/// How alike two lines must be, from 0 to 1, for one to count as a form of the other.
const MIN_LIKENESS: f64 = 0.6;
/// Comparing two lines takes quadratic time, so only so many are compared, and none that is longer.
const MAX_CANDIDATES: usize = 50;
const MAX_REPLACED_LINES: usize = 8;
const MAX_COMPARED_BYTES: usize = 400;

impl Search<'_> {
    /// Adds to `found` the telling lines of `owed` that `lines` has in such a form.
    pub(super) fn find_altered(
        &self,
        lines: &Lines<'_>,
        owed: &OwedEdit,
        traces: &Traces,
        found: &mut Match,
    ) {
        let mut candidates = Vec::new();
        for (index, line) in traces.added.iter().enumerate() {
            if line.weight == Weight::Telling
                && !line.was_altered
                && !found.added.contains_key(&index)
                && let Some(&position) = lines.between(line.above, line.below).first()
            {
                candidates.push((index, position));
            }
        }
        candidates.truncate(MAX_CANDIDATES);
        if candidates.is_empty() {
            return;
        }

        let sides = [owed.edit.before, owed.edit.after];
        let [old_text, new_text] =
            sides.map(|side| self.text(&owed.path, side).unwrap_or_default());
        let old_lines = Lines::new(&old_text);
        let new_lines = Lines::new(&new_text);
        for (index, position) in candidates {
            let line = &lines.all[position];
            let written_at = traces.added[index].position;
            let Some(written) = new_lines.all.get(written_at) else {
                continue;
            };
            let to_written = likeness(line.raw, written.raw);
            if to_written < MIN_LIKENESS || old_lines.contains(line.hash) {
                continue;
            }

            // A line that is more like one that the edit replaced is someone's own change to that one.
            let removal = traces
                .removed
                .iter()
                .find(|removal| removal.new.contains(&written_at));
            let replaced = removal.and_then(|removal| old_lines.all.get(removal.old.clone()));
            let replaced = replaced.unwrap_or_default().iter().take(MAX_REPLACED_LINES);
            let is_nearest = replaced
                .clone()
                .all(|old| likeness(line.raw, old.raw) < to_written);
            let introduced = &words_of([written]) - &words_of(replaced);
            if is_nearest && (introduced.is_empty() || has_most(&words_of([line]), &introduced)) {
                found.altered.insert(index, position);
            }
        }
    }
}

fn likeness(one: &[u8], other: &[u8]) -> f64 {
    if one.len().max(other.len()) > MAX_COMPARED_BYTES {
        return 0.0;
    }
    strsim::normalized_levenshtein(&one.trim().to_str_lossy(), &other.trim().to_str_lossy())
}
