//! The loop between the pure decision and its effects.

use std::time::Instant;

use codex_peek_contract::{
    Action, Block, Contract, Ending, Event, Finding, Ledger, Turn, Unverified,
};
use jiff::Timestamp;

use super::{
    ChangeView, Files, Observer, Phase, Reckoning, Step, checks,
    phase::ReviewLock,
    reviewer::Sent,
    turn::{Baseline, OpenTurn},
};
use crate::{Project, Snapshot, error::Result, store::Store};

/// What the gate has decided, once nothing is left to do.
pub(super) enum Decision {
    Block(Block),
    End(Ending),
    Cancelled,
}

pub(super) struct Driver<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub contract: Contract,
    pub turn: Turn<'a>,
    /// The turn whose work is recorded before each decision. A plan or a requested review has none.
    pub worker: Option<OpenTurn>,
    pub prompts: Vec<String>,
    pub notes: &'a str,
    pub deadline: Instant,
    pub observer: &'a dyn Observer,
    /// What the user should hear beside the decision.
    pub notices: Vec<String>,
}

impl<'a> Driver<'a> {
    /// One with no worker, prompts or notes, whose time runs from `started`.
    pub fn new(
        project: &'a Project,
        store: &'a Store,
        contract: Contract,
        turn: Turn<'a>,
        started: Instant,
        observer: &'a dyn Observer,
    ) -> Self {
        let (deadline, prompts, notices) = (
            started + contract.reviewer.timeout.get(),
            Vec::new(),
            Vec::new(),
        );
        Self {
            project,
            store,
            contract,
            turn,
            worker: None,
            prompts,
            notes: "",
            deadline,
            observer,
            notices,
        }
    }

    /// Waits for the worktree's review lock, until the deadline.
    pub fn lock(&mut self) -> Result<Option<ReviewLock>> {
        let (observer, mut waiting) = (
            self.observer,
            Some(Phase {
                step: Step::Waiting,
                since: self.project.bridge.now(),
            }),
        );
        let keep_waiting = || {
            waiting.take().inspect(|phase| observer.phase(phase));
            observer.keep_going()
        };
        self.project
            .lock_review(self.deadline, keep_waiting, &mut self.notices)
    }

    /// Waits for the lock, then decides and acts until the turn is blocked or ended.
    pub fn run(&mut self, event: Event) -> Result<Decision> {
        if let Some(lock) = self.lock()? {
            return self.run_locked(&lock, event);
        }
        let (cause, remedy) = (
            "another review of this worktree took all the time".into(),
            "Let it end".into(),
        );
        let reason = Unverified::Unavailable { cause, remedy };
        self.reckon(&self.project.worktree.snapshot()?, |ledger, _, contract| {
            ledger.raise(reason.alert(contract))
        })?;
        Ok(if self.observer.keep_going() {
            Decision::End(Ending::Unverified(reason))
        } else {
            Decision::Cancelled
        })
    }

    pub fn run_locked(&mut self, lock: &ReviewLock, mut event: Event) -> Result<Decision> {
        let (mut requests, mut earlier) = (Vec::new(), Vec::new());
        loop {
            let snapshot = self.project.worktree.snapshot()?;
            if !self.observer.keep_going() {
                self.reckon(&snapshot, |_, _, _| ())?;
                return Ok(Decision::Cancelled);
            }
            let now = self.project.bridge.now();
            let action = self.store.transaction(|| {
                let last_review = self.store.last_review_id(self.project)?;
                let action = self.decide(&snapshot, now, event)?;
                let sent = std::mem::take(&mut requests);
                if let Some(review) = self
                    .store
                    .last_review_id(self.project)?
                    .filter(|id| Some(*id) != last_review)
                {
                    self.keep_round(review, sent, &earlier, &snapshot)?;
                }
                Ok(action)
            })?;
            self.move_baseline(&snapshot, now)?;
            event = match action {
                Action::Block(block) => return Ok(Decision::Block(block)),
                Action::End(ending) => return Ok(Decision::End(ending)),
                Action::RunChecks(change) => {
                    self.announce(lock, Step::Checks)?;
                    let checks = &self.contract.gate.checks;
                    let mut results =
                        checks::run(checks, &change, self.project, self.deadline, self.observer);
                    if results.iter().any(|result| !result.output.is_empty()) {
                        let files = Files::new(self.project, &snapshot);
                        let secrets = ChangeView::new(&files, &change).secrets().distinctive();
                        for result in &mut results {
                            result.output = secrets.mask(&result.output).into_owned();
                        }
                    }
                    Event::Checked(results)
                }
                Action::Review(assignments) => {
                    let (agent, rounds) = (
                        self.contract.reviewer.agent.to_string(),
                        self.contract.gate.rounds,
                    );
                    let round = assignments.first().map_or(1, |assignment| assignment.round);
                    self.announce(
                        lock,
                        Step::Review {
                            agent,
                            round,
                            rounds,
                        },
                    )?;
                    let reports;
                    (reports, requests) = self.review(&assignments, &snapshot)?;
                    earlier = assignments
                        .into_iter()
                        .next()
                        .map(|first| first.earlier)
                        .unwrap_or_default();
                    Event::Reviewed(reports)
                }
            };
        }
    }

    fn decide(&mut self, snapshot: &Snapshot, now: Timestamp, event: Event) -> Result<Action> {
        let files = Files::new(self.project, snapshot);
        self.record(snapshot, now, |ledger, turn, contract| {
            if matches!(event, Event::Checked(_)) {
                ledger.refresh_request(turn.id, |path| snapshot.get(path));
            }
            let change = match &event {
                Event::Requested(change) => change.clone(),
                _ => ledger.under_review(turn.id),
            };
            let not_shown = ChangeView::new(&files, &change).not_shown();
            ledger.decide(
                contract,
                &Turn {
                    not_shown: &not_shown,
                    ..*turn
                },
                event,
            )
        })
    }

    /// Adds to the review that was just recorded what it was sent, and the links that it claims.
    #[cfg_attr(not(feature = "scout"), expect(unused_variables))]
    fn keep_round(
        &self,
        id: i64,
        requests: Sent,
        earlier: &[Finding],
        snapshot: &Snapshot,
    ) -> Result<()> {
        #[cfg(feature = "scout")]
        if self.contract.scout.enabled
            && !requests.is_empty()
            && let Some((_, review)) = self.store.last_review(self.project)?
        {
            self.store
                .keep_links(self.project, &review, earlier, snapshot)?;
        }
        self.store.keep_requests(id, &requests)
    }

    fn announce(&self, lock: &ReviewLock, step: Step) -> Result<()> {
        let phase = Phase {
            step,
            since: self.project.bridge.now(),
        };
        self.observer.phase(&phase);
        lock.announce(&phase)
    }

    /// Records the worker's new work and runs `then` in the same transaction. Only once that is stored does the
    /// baseline move, so a crash in between records the work again rather than never.
    pub fn reckon<T>(
        &mut self,
        snapshot: &Snapshot,
        then: impl FnOnce(&mut Ledger, &Turn<'_>, &Contract) -> T,
    ) -> Result<T> {
        let now = self.project.bridge.now();
        let result = self.record(snapshot, now, then)?;
        self.move_baseline(snapshot, now).map(|()| result)
    }

    fn record<T>(
        &mut self,
        snapshot: &Snapshot,
        now: Timestamp,
        then: impl FnOnce(&mut Ledger, &Turn<'_>, &Contract) -> T,
    ) -> Result<T> {
        let project = self.project;
        let reckoning = Reckoning::new(project, &self.contract, snapshot)?;
        self.store.update(project, |books| {
            if let Some(worker) = &self.worker {
                let work = reckoning.work(worker, books)?;
                books.ledger.record(&worker.id, work);
            }
            reckoning.observe(books);
            reckoning.forget_closed_turns(books, self.turn.id);
            Ok(then(
                &mut books.ledger,
                &Turn {
                    snapshot: snapshot.generation(),
                    now,
                    ..self.turn
                },
                &self.contract,
            ))
        })
    }

    fn move_baseline(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<()> {
        let project = self.project;
        if let Some(worker) = self.worker.as_mut().filter(|worker| {
            worker
                .baseline(project)
                .is_some_and(|old| !old.is_at(snapshot))
        }) {
            let baseline = Ok(Baseline::of(snapshot, now));
            worker
                .baselines
                .insert(project.root().to_owned(), baseline.clone());
            project.bridge.session(&worker.session).update(|stored| {
                stored
                    .iter_mut()
                    .filter(|stored| stored.id == worker.id)
                    .for_each(|stored| {
                        _ = stored
                            .baselines
                            .insert(project.root().to_owned(), baseline.clone())
                    });
            })?;
        }
        Ok(())
    }
}
