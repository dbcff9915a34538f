//! Taking the snapshot that a turn's work is measured from.

use tracing::debug;

use super::Gate;
use crate::{
    attribution::{Baseline, Checkout, OpenTurn},
    sys::Result,
};

impl Gate {
    /// Gives `turn` a baseline in each of `checkouts` where it has none. Returns why any could not be taken.
    pub(super) fn watch<'a>(
        &self,
        turn: &mut OpenTurn,
        checkouts: impl IntoIterator<Item = &'a Checkout>,
    ) -> Vec<String> {
        self.add_baselines(turn, checkouts, |turn, checkout| {
            self.take_baseline(turn, checkout)
        })
    }

    /// The same for worktrees that a command is about to reach into.
    pub(super) fn watch_as_visitor(
        &self,
        turn: &mut OpenTurn,
        checkouts: &[Checkout],
    ) -> Vec<String> {
        self.add_baselines(turn, checkouts, |turn, checkout| {
            Ok(Baseline {
                is_visit: true,
                ..self.baseline_now(turn, checkout)?
            })
        })
    }

    fn add_baselines<'a>(
        &self,
        turn: &mut OpenTurn,
        checkouts: impl IntoIterator<Item = &'a Checkout>,
        take: impl Fn(&OpenTurn, &Checkout) -> Result<Baseline>,
    ) -> Vec<String> {
        let mut failures = Vec::new();
        for checkout in checkouts {
            if turn.baselines.contains_key(checkout.root()) {
                continue;
            }
            debug!(turn = turn.id, root = %checkout.root().display(), "taking a baseline");
            let baseline = take(turn, checkout).map_err(|error| error.to_string());
            if let Err(reason) = &baseline {
                failures.push(reason.clone());
            }
            turn.baselines.insert(checkout.root().to_owned(), baseline);
        }
        failures
    }

    fn take_baseline(&self, turn: &OpenTurn, checkout: &Checkout) -> Result<Baseline> {
        let elsewhere = turn.baselines.values().flatten().map(|other| &other.marks);
        // A shell command can have written here already, as in `cd ../other && make`.
        if turn.used_writing_tool
            && let Some(marks) = elsewhere.min_by_key(|marks| marks.time)
        {
            let proofs = self.store.proofs_since(checkout, marks.time)?;
            let mut already_met: Vec<_> = proofs.into_iter().map(|proof| proof.change).collect();
            already_met.push(self.store.load(checkout)?.ledger.debt());
            return Baseline::late(checkout, marks, &already_met);
        }
        self.baseline_now(turn, checkout)
    }

    fn baseline_now(&self, turn: &OpenTurn, checkout: &Checkout) -> Result<Baseline> {
        let now = self.environment.now();
        self.hide_reviewed_files(checkout, turn)?;
        Ok(Baseline::of(
            checkout,
            &checkout.worktree().snapshot()?,
            now,
        ))
    }

    /// Files that a turn hid with its own ignore rules are kept in snapshots until they have had their review.
    fn hide_reviewed_files(&self, checkout: &Checkout, new_turn: &OpenTurn) -> Result<()> {
        let worktree = checkout.worktree();
        if !worktree.has_revealed() || checkout.turns()?.iter().any(|turn| turn.id != new_turn.id) {
            return Ok(());
        }
        let debt = self.store.load(checkout)?.ledger.debt();
        worktree.edit_revealed(|revealed| revealed.retain(|path| debt.get(path).is_some()))
    }
}
