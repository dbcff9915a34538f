//! Whose change is it? From two snapshots to a turn's work, and from there to the debt.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use codex_peek_contract::{Change, Content, Contract, Edit, RepoPath, Work};
use jiff::Timestamp;
use tracing::debug;

use super::{Baseline, Checkout, Files, OpenTurn, WorktreeState};
use crate::{
    git::{Marks, Patterns, is_merge},
    snapshot::{Snapshot, Worktree},
    sys::{Result, real_path},
};

/// A worktree at one moment, with the turns that are open in it.
pub(crate) struct Attribution<'a> {
    pub(super) checkout: &'a Checkout,
    pub snapshot: &'a Snapshot,
    pub files: Files<'a>,
    pub(super) ignored: Patterns,
    pub turns: Vec<OpenTurn>,
}

impl<'a> Attribution<'a> {
    pub fn new(
        checkout: &'a Checkout,
        contract: &Contract,
        snapshot: &'a Snapshot,
    ) -> Result<Self> {
        let files = Files::new(checkout, snapshot);
        let ignored = Patterns::new(&contract.gate.ignore);
        Ok(Self {
            checkout,
            snapshot,
            files,
            ignored,
            turns: checkout.turns()?,
        })
    }

    /// What `turn` has changed here since its baseline.
    pub fn work(&self, turn: &OpenTurn, state: &WorktreeState) -> Result<Work> {
        let Some(start) = turn.baseline(self.checkout) else {
            return Ok(Work::default());
        };
        let marks = &start.marks;
        let mut work = Work {
            from: start.generation,
            to: self.snapshot.generation(),
            ..Work::default()
        };
        if start.is_at(self.snapshot) {
            debug!(turn = turn.id, "nothing is attributed: no file has changed");
            return Ok(work);
        }
        if !turn.can_write() {
            debug!(
                turn = turn.id,
                "nothing is attributed: the turn used no tool that can write"
            );
            return Ok(work);
        }
        let baseline = self.checkout.worktree().stored(work.from)?;
        let on_disk = self.snapshot.since(&baseline);
        work.change = self.with_unseen(&on_disk, start);
        work.edited = self.named_by(turn, Timestamp::MIN).collect();
        work.undone = self.reverted_edits(turn, &baseline, &on_disk);
        state
            .ledger
            .rebase(&mut work, |path| self.snapshot.get(path));
        log_dropped(
            &on_disk,
            &work.change,
            "it has had a pass or a waiver, or is another turn's debt",
        );

        // An edit that was named before our baseline cannot explain a change after it.
        let theirs: BTreeSet<_> = self
            .other_turns(turn)
            .flat_map(|other| self.named_by(other, marks.time))
            .collect();
        let is_own = |path: &RepoPath| {
            !self.ignored.matches(path) && (work.edited.contains(path) || !theirs.contains(path))
        };
        work.change.retain(|path, _| {
            if self.ignored.matches(path) {
                debug!(%path, "not attributed: the contract ignores it");
            } else if !is_own(path) {
                debug!(%path, "not attributed: only another turn's edit tool wrote it");
            }
            is_own(path)
        });
        self.drop_imports(marks, &mut work.change, state);

        let debt = state.ledger.debt();
        let mut is_restored = self.files.repositories.restored_test(&state.marks);
        work.left = self.left_behind(marks, |path, edit| {
            let is_work = edit.after != baseline.get(path)
                || debt.get(path).is_some_and(|owed| owed.after == edit.after);
            is_own(path) && is_work && !self.holds(path, self.snapshot.get(path), edit)
        });
        let is_replaced = |(path, edit): &(&RepoPath, &Edit)| {
            debt.get(path).is_some_and(|owed| {
                owed.after != edit.before && is_restored(path, owed.after, edit.before)
            })
        };
        work.restored = work
            .change
            .iter()
            .filter(is_replaced)
            .map(|(path, _)| path.clone())
            .collect();
        for path in work.change.paths() {
            debug!(%path, turn = turn.id, "attributed: it changed while the turn could write");
        }
        Ok(work)
    }

    /// The turns beside `turn` that are at work here.
    fn other_turns(&self, turn: &OpenTurn) -> impl Iterator<Item = &OpenTurn> {
        self.turns
            .iter()
            .filter(|other| other.id != turn.id && !other.dormant)
    }

    /// `on_disk`, with the files that the turn may have changed before its baseline here was taken.
    fn with_unseen(&self, on_disk: &Change, start: &Baseline) -> Change {
        let Some(unseen) = &start.unseen else {
            return on_disk.clone();
        };
        let mut edits = Vec::new();
        for (path, edit) in on_disk.iter() {
            if unseen.get(path).is_none() {
                edits.push((path.clone(), *edit));
            }
        }
        for (path, edit) in unseen.iter() {
            let after = self.snapshot.get(path);
            edits.push((path.clone(), Edit { after, ..*edit }));
        }
        edits.into_iter().collect()
    }

    /// The files that `turn` edited and then reverted, while a later turn's baseline saw the edit. Each comes with
    /// what it holds again.
    fn reverted_edits(
        &self,
        turn: &OpenTurn,
        baseline: &Snapshot,
        on_disk: &Change,
    ) -> BTreeMap<RepoPath, Content> {
        let others = self
            .other_turns(turn)
            .filter_map(|other| other.baseline(self.checkout));
        let mut later: BTreeSet<_> = others.map(|other| other.generation).collect();
        later.retain(|generation| {
            (baseline.generation() + 1..self.snapshot.generation()).contains(generation)
        });

        let mut reverted = BTreeMap::new();
        for generation in later {
            // A turn whose baseline is lost reports that at its own stop.
            let Ok(seen) = self.checkout.worktree().stored(generation) else {
                continue;
            };
            for (path, edit) in seen.since(baseline).iter() {
                if on_disk.get(path).is_none() {
                    reverted.insert(path.clone(), edit.before);
                }
            }
        }
        reverted
    }

    /// What the turn made and then left outside the files, by where it is, such as on another branch.
    fn left_behind(
        &self,
        marks: &Marks,
        is_missed: impl Fn(&RepoPath, &Edit) -> bool,
    ) -> BTreeMap<String, Change> {
        let state = self.checkout.environment().state();
        let since = marks.time.as_nanosecond();
        // A worktree that a hook has seen has a gate of its own, and one in our state holds a task that is audited.
        let is_seen = |top: &Path| {
            Worktree::new(top, state)
                .newest()
                .is_ok_and(|newest| newest.map(i128::from) >= Some(since))
        };
        let is_unwatched = |top: &Path| !is_seen(top) && !top.starts_with(real_path(state));
        let mut left =
            self.files
                .repositories
                .left_behind(marks, is_unwatched, &|path, content| {
                    self.files.text(path, content)
                });
        left.values_mut()
            .for_each(|change| change.retain(|path, edit| is_missed(path, edit)));
        left.retain(|_, change| !change.is_empty());
        left
    }

    /// What git brings in is not the turn's work, unless it is an implementer's that has had no pass.
    fn drop_imports(&self, marks: &Marks, change: &mut Change, state: &WorktreeState) {
        let whole = change.clone();
        self.files
            .repositories
            .drop_imports(marks, change, &|path, content| {
                self.files.text(path, content)
            });
        let returned = state
            .ledger
            .sleeping()
            .into_iter()
            .filter_map(|(path, sleeper)| {
                let after = whole
                    .get(&path)
                    .filter(|_| change.get(&path).is_none())?
                    .after;
                let has_it = is_merge([sleeper.before, sleeper.after, after], after, |content| {
                    self.files.text(&path, content)
                });
                has_it.then_some((path, Edit { after, ..sleeper }))
            });
        *change = change.clone().into_iter().chain(returned).collect();
        log_dropped(&whole, change, "git brought it in");
    }

    fn named_by(&self, turn: &OpenTurn, since: Timestamp) -> impl Iterator<Item = RepoPath> {
        let named = turn.edited.iter().filter(move |(_, time)| **time >= since);
        named.filter_map(|(path, _)| self.checkout.repo_path(path))
    }

    /// What people have asked for in the open turns.
    pub fn prompts(&self) -> Vec<String> {
        self.turns
            .iter()
            .filter(|turn| !turn.dormant)
            .flat_map(|turn| turn.prompts.clone())
            .collect()
    }

    /// Adds the work of every open turn to the debt.
    pub fn record_all(&self, state: &mut WorktreeState) -> Result<()> {
        for turn in self.turns.iter().filter(|turn| !turn.dormant) {
            let work = self.work(turn, state)?;
            state.ledger.record(&turn.id, work);
        }
        self.observe(state);
        Ok(())
    }

    /// Leaves in the ledger only what the open turns, and the one called `also`, can still need.
    pub fn forget_closed_turns(&self, state: &mut WorktreeState, also: &str) {
        let oldest = self
            .turns
            .iter()
            .flat_map(|turn| turn.generations(self.checkout))
            .min();
        state.ledger.forget_turns(
            |id| id == also || self.turns.iter().any(|turn| turn.id == id),
            oldest.unwrap_or(u64::MAX),
        );
    }
}

/// Logs why the paths of `before` that are not in `after` are not the turn's.
fn log_dropped(before: &Change, after: &Change, reason: &str) {
    if tracing::enabled!(tracing::Level::DEBUG) {
        for path in before.paths().filter(|path| after.get(path).is_none()) {
            debug!(%path, "not attributed: {reason}");
        }
    }
}
