//! Bringing a worktree's ledger and the project's backlog up to date with the files and the open turns.

use std::{cell::OnceCell, path::Path};

use codex_peek_contract::{
    Backlog, Contract, Origin, Proof, ProofIndex, TaskEntry, Tracker, Workspace, text::abridged,
};
use jiff::Timestamp;
use tracing::debug;

use super::{
    Baseline, Checkout, Files, OpenTurn, Session, WorktreeState,
    baselines::Recorded,
    owners::engage_owners,
    work::{Span, Work},
    workspace::GitWorkspace,
};
use crate::{git::Patterns, snapshot::Snapshot, sys::Result};

/// How much of a turn's prompts is kept with its edits, for people.
const GIST_LIMIT: usize = 1000;
/// How much of its whole task is kept with them, for a later review.
const TASK_LIMIT: usize = 60_000;

/// A worktree at one moment, with the turns that are open in it.
///
/// All that changes while a turn can write is recorded once, by whichever hook comes first. That hook then moves the
/// baseline of every turn, so that none of them records it again.
pub(crate) struct Attribution<'a> {
    pub(super) checkout: &'a Checkout,
    pub snapshot: &'a Snapshot,
    pub files: Files<'a>,
    pub(super) ignored: Patterns,
    pub(super) turns: Vec<OpenTurn>,
    /// The turn whose hook this is.
    caller: Option<String>,
    /// The passes that a turn may have slept through.
    pub(super) proofs: ProofIndex,
    /// What [`Self::track`] has recorded, once it has run.
    pub(super) recorded: OnceCell<Recorded>,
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
            recorded: OnceCell::new(),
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
    pub fn task(&self) -> Vec<TaskEntry> {
        let active = self.turns.iter().filter(|turn| !turn.dormant);
        active
            .flat_map(|turn| task_of(turn, self.checkout))
            .collect()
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
        let next = Baseline::of(self.checkout, self.snapshot, now);
        let writers = self.writers();
        let spans = self.spans(&writers)?;
        self.recorded
            .get_or_init(|| Recorded::new(next, &writers, &spans));

        let mut changed = self.changed_since_search(state, backlog)?;
        for span in &spans {
            changed.paths.extend(span.on_disk.paths().cloned());
        }
        state.searched = Some(self.as_searched());
        backlog.forget_worktrees(now, |root| !Path::new(root).is_dir());

        let workspace = GitWorkspace::new(self, backlog);
        let mut tracker = Tracker::new(&mut state.ledger, backlog, &workspace, changed, now);
        self.record_spans(&mut tracker, &spans, &workspace);
        then(&mut tracker)
    }

    fn record_spans(
        &self,
        tracker: &mut Tracker<'_>,
        spans: &[Span<'_>],
        workspace: &dyn Workspace,
    ) {
        let committed_before = tracker.ledger.committed();
        let mut written = Vec::new();
        let mut places = Vec::new();
        for (position, span) in spans.iter().enumerate() {
            // The oldest span covers the others, but for what came before a late baseline.
            if position == 0 || span.start.unseen.is_some() {
                let work = self.work(
                    span,
                    &tracker.ledger.paths_changed_by(&span.turn.id),
                    workspace,
                );
                record(tracker, &work, || self.origin(spans, span.start, workspace));
                written.extend(work.change.paths().cloned());
                places.extend(work.places);
            }
        }
        tracker.search();

        // What no turn is known to have done goes to the one that has stopped, so that it does not end without a word.
        let Some(answerable) = spans
            .iter()
            .find(|span| self.is_caller(span.turn))
            .or(spans.first())
        else {
            return;
        };
        for path in tracker.ledger.committed().paths() {
            if committed_before.get(path).is_none() {
                written.push(path.clone());
            }
        }
        engage_owners(
            tracker.ledger,
            self.checkout.root(),
            spans,
            &written,
            answerable.turn,
        );
        for (place, versions) in places {
            let left = tracker.shelve(&versions);
            tracker.ledger.note_left(&answerable.turn.id, place, left);
        }
    }

    /// Records the commits that `turn` has made since `start` in a worktree that is gone.
    pub fn record_removed(&self, tracker: &mut Tracker<'_>, turn: &OpenTurn, start: &Baseline) {
        let work = self.work_elsewhere(start);
        record(tracker, &work, || Origin {
            worktree: self.checkout.root().to_string_lossy().into_owned(),
            since: Some(start.marks.time),
            ..self.origin_with_task(&[turn])
        });
        tracker.search();
        for (_, versions) in &work.places {
            tracker.shelve(versions);
        }
    }

    pub(super) fn is_caller(&self, turn: &OpenTurn) -> bool {
        self.caller.as_ref() == Some(&turn.id)
    }

    /// The turns that may have written something since their baselines, oldest baseline first.
    fn writers(&self) -> Vec<(&OpenTurn, &Baseline)> {
        let mut writers = Vec::new();
        for turn in self.turns.iter().filter(|turn| !turn.dormant) {
            // Another hook may have moved a baseline past our snapshot.
            if let Some(start) = turn.baseline(self.checkout)
                && start.generation <= self.snapshot.generation()
                && !start.is_at(self.snapshot)
                && turn.can_write()
            {
                writers.push((turn, start));
            }
        }
        writers.sort_by_key(|(_, start)| (start.generation, start.marks.time));
        writers
    }

    fn spans<'t>(&self, writers: &[(&'t OpenTurn, &'t Baseline)]) -> Result<Vec<Span<'t>>> {
        let mut spans = Vec::new();
        for &(turn, start) in writers {
            match self.span(turn, start) {
                Ok(span) => spans.push(span),
                Err(error) if self.caller.is_none() || self.is_caller(turn) => return Err(error),
                Err(error) => {
                    debug!(turn = turn.id, %error, "its own stop will report that its baseline is lost")
                }
            }
        }
        Ok(spans)
    }

    fn origin(&self, spans: &[Span<'_>], start: &Baseline, workspace: &dyn Workspace) -> Origin {
        let repositories = &self.files.repositories;
        let top = repositories.around(b"").map(|(top, _)| top);
        let commit = top.and_then(|top| repositories.first_head(&start.marks, top));
        let turns: Vec<_> = spans.iter().map(|span| span.turn).collect();
        Origin {
            worktree: workspace.name(),
            since: Some(start.marks.time),
            commit: commit.map(|id| id.to_string()),
            ..self.origin_with_task(&turns)
        }
    }

    /// An origin that only says what `turns` were asked for.
    fn origin_with_task(&self, turns: &[&OpenTurn]) -> Origin {
        let mut prompts = Vec::new();
        let mut whole_task = Vec::new();
        for turn in turns {
            prompts.extend(turn.prompts.iter().map(String::as_str));
            whole_task.extend(task_of(turn, self.checkout));
        }
        TaskEntry::fit(&mut whole_task, TASK_LIMIT);
        Origin {
            task: abridged(&prompts.join("\n\n"), GIST_LIMIT).into_owned(),
            whole_task,
            turns: turns.iter().map(|turn| turn.id.clone()).collect(),
            ..Origin::default()
        }
    }
}

/// Finding the `origin` reads the session's log, so it is asked for only if there is work.
fn record(tracker: &mut Tracker<'_>, work: &Work, origin: impl FnOnce() -> Origin) {
    let origin = if work.change.is_empty() && work.commits.is_empty() {
        Origin::default()
    } else {
        origin()
    };
    tracker.record(&work.change, &origin);
    for commit in &work.commits {
        tracker.record_commit(commit, &origin);
    }
}

/// What a reviewer in `checkout` is told about the task of `turn`.
pub(crate) fn task_of(turn: &OpenTurn, checkout: &Checkout) -> Vec<TaskEntry> {
    let log = Session::new(checkout.environment(), &turn.session).task_log();
    log.task_of(turn, checkout.project_key())
}
