//! Which runs of lines differ between two texts.

use std::{
    hash::Hash,
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag};

use super::lines::Lines;

/// Past this, a coarser diff is used, which only makes more lines count as changed.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// The positions of a changed run before and after.
pub(super) type Hunk = (Range<usize>, Range<usize>);

/// The runs that differ in any byte.
pub(super) fn hunks(before: &Lines<'_>, after: &Lines<'_>) -> Vec<Hunk> {
    let [old, new] =
        [before, after].map(|lines| Vec::from_iter(lines.all.iter().map(|line| line.raw)));
    changed_runs(&old, &new)
}

pub(super) fn changed_runs<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let deadline = Some(Instant::now() + DIFF_TIME);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);

    // The positions are counted here, since those of a step on the side that it does not touch are only approximate.
    let mut runs = Vec::<Hunk>::new();
    let mut old_next = 0;
    let mut new_next = 0;
    for step in steps {
        let old = old_next..old_next + step.old_range().len();
        let new = new_next..new_next + step.new_range().len();
        old_next = old.end;
        new_next = new.end;
        if step.tag() != DiffTag::Equal {
            runs.push((old, new));
        }
    }
    runs
}
