//! Bringing a worktree's ledger and the project's backlog up to date with the files and the open turns.

use std::{cell::OnceCell, collections::BTreeSet};

use codex_peek_contract::{
    Backlog, Contract, Origin, Proof, ProofIndex, RepoPath, Tracker, Workspace, text::both_ends,
};
use jiff::Timestamp;
use tracing::debug;

use super::{
    Baseline, Checkout, Files, OpenTurn, Session, WorktreeState,
    work::{Span, Work},
    workspace::GitWorkspace,
};
use crate::{git::Patterns, snapshot::Snapshot, sys::Result};

/// How much of a turn's prompts is kept with its edits.
const TASK_LIMIT: usize = 4000;

/// A worktree at one moment, with the turns that are open in it.
///
/// All that changes while a turn can write is recorded once, by whichever hook comes first. That hook then moves the
/// baseline of every turn, so that none of them records it again.
pub(crate) struct Attribution<'a> {
    pub(super) checkout: &'a Checkout,
    pub snapshot: &'a Snapshot,
    pub files: Files<'a>,
    pub(super) ignored: Patterns,
    turns: Vec<OpenTurn>,
    /// The turn whose hook this is.
    caller: Option<String>,
    /// The passes that a turn may have slept through.
    pub(super) proofs: ProofIndex,
    /// Where the turns go on from, once their work is recorded.
    next_baseline: OnceCell<Baseline>,
    /// The turns that may have written something since their baselines, oldest baseline first.
    writers: OnceCell<Vec<usize>>,
}

impl<'a> Attribution<'a> {
    pub fn new(
        checkout: &'a Checkout,
        contract: &Contract,
        snapshot: &'a Snapshot,
    ) -> Result<Self> {
        Ok(Self {
            checkout,
            snapshot,
            files: Files::new(checkout, snapshot),
            ignored: Patterns::new(&contract.gate.ignore),
            turns: checkout.turns()?,
            caller: None,
            proofs: ProofIndex::default(),
            next_baseline: OnceCell::new(),
            writers: OnceCell::new(),
        })
    }

    /// The same for the hook of `turn`, which may know better than its file where its transcript is.
    pub fn for_turn(mut self, turn: &OpenTurn) -> Self {
        if let Some(stored) = self.turns.iter_mut().find(|stored| stored.id == turn.id) {
            stored.transcript.clone_from(&turn.transcript);
        }
        self.caller = Some(turn.id.clone());
        self
    }

    /// A turn that was dormant still has its old baseline. `since` gives the proofs that were made from a moment on.
    pub fn with_proofs(
        mut self,
        since: impl FnOnce(Timestamp) -> Result<Vec<Proof>>,
    ) -> Result<Self> {
        let resumed = self.turns.iter().filter(|turn| turn.was_dormant);
        let starts = resumed.filter_map(|turn| turn.baseline(self.checkout));
        if let Some(oldest) = starts.map(|start| start.marks.time).min() {
            self.proofs = ProofIndex::from_iter(&since(oldest)?);
        }
        Ok(self)
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.checkout
    }

    /// What people have asked for in the open turns.
    pub fn prompts(&self) -> Vec<String> {
        let active = self.turns.iter().filter(|turn| !turn.dormant);
        active.flat_map(|turn| turn.prompts.clone()).collect()
    }

    pub fn is_open(&self, turn: &str) -> bool {
        self.turns.iter().any(|open| open.id == turn)
    }

    /// Records the work of the open turns, searches the worktree for all work without a pass, and calls `then`.
    pub fn track<T>(
        &self,
        state: &mut WorktreeState,
        backlog: &mut Backlog,
        then: impl FnOnce(&mut Tracker<'_>) -> Result<T>,
    ) -> Result<T> {
        let now = self.checkout.environment().now();
        // It is taken before any commit is looked at, so that one which is made meanwhile is seen twice and not never.
        self.next_baseline
            .get_or_init(|| Baseline::of(self.snapshot, now));
        let spans = self.spans()?;
        let mut changed = self.changed_since_search(state, backlog)?;
        for (_, span) in &spans {
            changed.paths.extend(span.on_disk.paths().cloned());
        }
        state.searched = Some(self.as_searched());
        backlog.forget_worktrees(now, |root| !std::path::Path::new(root).is_dir());

        let workspace = GitWorkspace::new(self, backlog);
        let mut tracker = Tracker::new(&mut state.ledger, backlog, &workspace, changed, now);
        let committed_before = tracker.ledger.committed();
        let mut all_work = Vec::new();
        for (position, (turn, span)) in spans.iter().enumerate() {
            // The oldest span covers the others, but for what came before a late baseline.
            if position == 0 || span.start.unseen.is_some() {
                let work = self.work(span, &tracker.ledger.paths_changed_by(&turn.id), &workspace);
                record(
                    &mut tracker,
                    &work,
                    &self.origin(&spans, span.start, &workspace),
                );
                all_work.push((turn, work));
            }
        }
        tracker.search();

        let mut written: BTreeSet<_> = all_work
            .iter()
            .flat_map(|(_, work)| work.change.paths().cloned())
            .collect();
        let committed = tracker.ledger.committed();
        written.extend(
            committed
                .paths()
                .filter(|path| committed_before.get(path).is_none())
                .cloned(),
        );
        self.engage(&mut tracker, &spans, written);
        for (turn, work) in all_work {
            // Whoever stops first is the likelier to have left it, and must not end without a word.
            let teller = spans.iter().find(|(other, _)| self.is_caller(other));
            let teller = teller.map_or(&turn.id, |(caller, _)| &caller.id);
            for (place, versions) in work.places {
                let left = tracker.shelve(&versions);
                tracker.ledger.note_left(teller, place, left);
            }
        }
        then(&mut tracker)
    }

    /// Records the commits that `turn` has made since `start` in a worktree that is gone.
    pub fn record_removed(&self, tracker: &mut Tracker<'_>, turn: &OpenTurn, start: &Baseline) {
        let work = self.work_elsewhere(start);
        let origin = Origin {
            worktree: self.checkout.root().to_string_lossy().into_owned(),
            since: Some(start.marks.time),
            commit: None,
            task: task_of(&turn.prompts),
        };
        record(tracker, &work, &origin);
        tracker.search();
        for (_, versions) in &work.places {
            tracker.shelve(versions);
        }
    }

    fn is_caller(&self, turn: &OpenTurn) -> bool {
        self.caller.as_ref() == Some(&turn.id)
    }

    fn writers(&self) -> impl Iterator<Item = (&OpenTurn, &Baseline)> {
        let positions = self.writers.get_or_init(|| {
            let mut writers = Vec::new();
            for (position, turn) in self.turns.iter().enumerate() {
                // Another hook may have moved a baseline past our snapshot.
                if let Some(start) = turn.baseline(self.checkout)
                    && !turn.dormant
                    && start.generation <= self.snapshot.generation()
                    && !start.is_at(self.snapshot)
                    && turn.can_write()
                {
                    writers.push((start.generation, start.marks.time, position));
                }
            }
            writers.sort();
            writers
                .into_iter()
                .map(|(_, _, position)| position)
                .collect()
        });
        let turns = positions.iter().map(|&position| &self.turns[position]);
        turns.filter_map(|turn| Some((turn, turn.baseline(self.checkout)?)))
    }

    fn spans(&self) -> Result<Vec<(&OpenTurn, Span<'_>)>> {
        let mut spans = Vec::new();
        for (turn, start) in self.writers() {
            match self.span(start) {
                Ok(span) => spans.push((turn, span)),
                Err(error) if self.caller.is_none() || self.is_caller(turn) => return Err(error),
                Err(error) => {
                    debug!(turn = turn.id, %error, "its own stop will report that its baseline is lost")
                }
            }
        }
        Ok(spans)
    }

    fn origin(
        &self,
        spans: &[(&OpenTurn, Span<'_>)],
        start: &Baseline,
        workspace: &dyn Workspace,
    ) -> Origin {
        let repositories = &self.files.repositories;
        let top = repositories.around(b"").map(|(top, _)| top);
        let commit = top.and_then(|top| repositories.first_head(&start.marks, top));
        let prompts: Vec<_> = spans
            .iter()
            .flat_map(|(turn, _)| turn.prompts.clone())
            .collect();
        Origin {
            worktree: workspace.name(),
            since: Some(start.marks.time),
            commit: commit.map(|id| id.to_string()),
            task: task_of(&prompts),
        }
    }

    /// Holds each turn for what it has `written`, and for the debt that it has brought back.
    fn engage(
        &self,
        tracker: &mut Tracker<'_>,
        spans: &[(&OpenTurn, Span<'_>)],
        written: BTreeSet<RepoPath>,
    ) {
        let debt = tracker.ledger.debt();
        let mut paths = vec![BTreeSet::new(); spans.len()];
        for path in written.iter().chain(debt.paths()) {
            let mut owners = self.owners(spans, path);
            if owners.is_empty() && written.contains(path) && !spans.is_empty() {
                owners.push(
                    spans
                        .iter()
                        .position(|(turn, _)| self.is_caller(turn))
                        .unwrap_or(0),
                );
            }
            for owner in owners {
                paths[owner].insert(path.clone());
            }
        }
        for ((turn, _), paths) in spans.iter().zip(paths) {
            tracker.ledger.engage(&turn.id, paths);
        }
    }

    /// The positions of the spans whose turns may have changed `path`.
    fn owners(&self, spans: &[(&OpenTurn, Span<'_>)], path: &RepoPath) -> Vec<usize> {
        let mut owners: Vec<_> = (0..spans.len()).collect();
        owners.retain(|&position| spans[position].1.on_disk.get(path).is_some());
        if owners.len() < 2 {
            return owners;
        }

        // An edit tool's call explains a change, unless it came before the other turn's baseline.
        let file = crate::sys::join(self.checkout.root(), path.as_bytes());
        let named_at = |position: usize| spans[position].0.edited.get(&file).copied();
        let last_named = owners
            .iter()
            .filter_map(|&position| named_at(position))
            .max();
        owners.retain(|&position| {
            named_at(position).is_some() || last_named < Some(spans[position].1.start.marks.time)
        });

        let is_resident = |position: &usize| !spans[*position].1.start.is_visit;
        if owners.iter().any(is_resident) {
            owners.retain(is_resident);
        }
        owners
    }

    /// Moves the baselines past the work that [`Self::track`] has recorded. Call it only once that is stored, so that
    /// a crash in between records the work again rather than never.
    pub fn move_baselines(&self) -> Result<()> {
        let Some(next) = self.next_baseline.get() else {
            return Ok(());
        };
        let worktree = self.checkout.worktree();
        let recorded = self
            .writers()
            .filter(|(_, start)| worktree.has_snapshot(start.generation));
        let recorded: Vec<_> = recorded
            .map(|(turn, start)| (&turn.id, start.generation))
            .collect();
        let recorded_since = recorded
            .first()
            .map_or(u64::MAX, |(_, generation)| *generation);

        let root = self.checkout.root();
        for turn in &self.turns {
            // A background task may have written before the first of the recorded turns began.
            let is_covered =
                |start: &Baseline| start.unseen.is_none() && start.generation >= recorded_since;
            let is_writer = self.writers().any(|(writer, _)| writer.id == turn.id);
            let is_recorded = recorded.iter().any(|(id, _)| **id == turn.id);
            let only_reads =
                !turn.dormant && !is_writer && (self.is_caller(turn) || !recorded.is_empty());

            let mut moved = turn.clone();
            for (baselines, is_due) in [
                (&mut moved.baselines, is_recorded || only_reads),
                (&mut moved.before_tasks, false),
            ] {
                if let Some(Ok(start)) = baselines.get_mut(root)
                    && (is_due || is_covered(start))
                    && start.generation <= next.generation
                    && !start.is_at(self.snapshot)
                {
                    *start = Baseline {
                        is_visit: start.is_visit,
                        ..next.clone()
                    };
                }
            }
            if moved != *turn {
                self.store_baselines(turn, &moved)?;
            }
        }
        Ok(())
    }

    /// Stores the baselines that `moved` has here, unless another hook has changed those of `turn` meanwhile.
    fn store_baselines(&self, turn: &OpenTurn, moved: &OpenTurn) -> Result<()> {
        let root = self.checkout.root();
        Session::new(self.checkout.environment(), &turn.session).update(|slot| {
            let Some(stored) = slot.as_mut().filter(|stored| stored.id == turn.id) else {
                return;
            };
            let all = [
                (&mut stored.baselines, &turn.baselines, &moved.baselines),
                (
                    &mut stored.before_tasks,
                    &turn.before_tasks,
                    &moved.before_tasks,
                ),
            ];
            for (stored, old, new) in all {
                if let Some(new) = new.get(root)
                    && stored.get(root) == old.get(root)
                {
                    stored.insert(root.to_owned(), new.clone());
                }
            }
        })
    }
}

fn record(tracker: &mut Tracker<'_>, work: &Work, origin: &Origin) {
    tracker.record(&work.change, origin);
    for commit in &work.commits {
        tracker.record_commit(commit, origin);
    }
}

pub(crate) fn task_of(prompts: &[String]) -> String {
    both_ends(&prompts.join("\n\n"), TASK_LIMIT).into_owned()
}
