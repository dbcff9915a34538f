//! Moving the turns' baselines past the work that has been recorded.

use std::collections::BTreeMap;

use super::{Attribution, Baseline, OpenTurn, Session, work::Span};
use crate::sys::Result;

/// What one look at a worktree has recorded.
pub(super) struct Recorded {
    /// Where the turns go on from.
    next: Baseline,
    /// The generation of the oldest baseline from which all work is recorded, if any is.
    since: Option<u64>,
    /// By the id of each turn that may have written something, whether its work could be recorded.
    writers: BTreeMap<String, bool>,
}

impl Recorded {
    pub fn new(next: Baseline, writers: &[(&OpenTurn, &Baseline)], spans: &[Span<'_>]) -> Self {
        let is_recorded = |turn: &OpenTurn| spans.iter().any(|span| span.turn.id == turn.id);
        Self {
            next,
            since: spans.first().map(|span| span.start.generation),
            writers: writers
                .iter()
                .map(|(turn, _)| (turn.id.clone(), is_recorded(turn)))
                .collect(),
        }
    }

    /// Whether all that has changed since `start` is recorded. A background task may have an older baseline.
    fn covers(&self, start: &Baseline) -> bool {
        start.unseen.is_none() && self.since.is_some_and(|since| since <= start.generation)
    }
}

impl Attribution<'_> {
    /// Moves the baselines past the work that [`Self::track`] has recorded. Call it only once that is stored, so that
    /// a crash in between records the work again rather than never.
    pub fn move_baselines(&self) -> Result<()> {
        let Some(recorded) = self.recorded.get() else {
            return Ok(());
        };
        for turn in &self.turns {
            let is_due = match recorded.writers.get(&turn.id) {
                Some(&is_recorded) => is_recorded,
                // A turn that has only read so far must not find the others' work at its own stop.
                None => !turn.dormant && (self.is_caller(turn) || recorded.since.is_some()),
            };
            self.move_baselines_of(turn, is_due, recorded)?;
        }
        Ok(())
    }

    fn move_baselines_of(&self, turn: &OpenTurn, is_due: bool, recorded: &Recorded) -> Result<()> {
        let root = self.checkout.root();
        let is_behind = |start: &Baseline| {
            start.generation <= recorded.next.generation && !start.is_at(self.snapshot)
        };
        let own = turn
            .baseline(self.checkout)
            .filter(|start| (is_due || recorded.covers(start)) && is_behind(start));
        let for_tasks = turn
            .before_tasks
            .get(root)
            .into_iter()
            .flatten()
            .find(|start| recorded.covers(start) && is_behind(start));
        if own.is_none() && for_tasks.is_none() {
            return Ok(());
        }

        Session::new(self.checkout.environment(), &turn.session).update(|slot| {
            let Some(stored) = slot.as_mut().filter(|stored| stored.id == turn.id) else {
                return;
            };
            for (baselines, old) in [
                (&mut stored.baselines, own),
                (&mut stored.before_tasks, for_tasks),
            ] {
                // Another hook may have moved it meanwhile.
                if let Some(Ok(start)) = baselines.get_mut(root)
                    && Some(&*start) == old
                {
                    *start = Baseline {
                        is_visit: start.is_visit,
                        ..recorded.next.clone()
                    };
                }
            }
        })
    }
}
