//! The loop between the pure decision and its effects.

use std::time::Instant;

use codex_peek_contract::{
    Action, Block, Change, CheckResult, Contract, Ending, Event, Ledger, RepoPath, TaskEntry, Turn,
    Unverified, Wording,
};
use tracing::debug;

use super::{
    ChangeView, Gate, Wait, briefing::Provenance, checks, review_lock::ReviewLock, round::Round,
};
use crate::{
    attribution::{Attribution, Checkout, Files, OpenTurn, snapshot_after_turns},
    snapshot::Snapshot,
    sys::{Observer, OrLog, Phase, Result, Step},
};

/// The id under which the ledger keeps a review that belongs to no turn.
pub(super) const REQUESTED: &str = "requested";

/// What the gate has decided, once nothing is left to do.
pub(super) enum Decision {
    Block(Block),
    End(Ending),
    Cancelled,
}

/// Takes one worktree through its checks and reviews.
pub(super) struct Driver<'a> {
    pub gate: &'a Gate,
    pub checkout: &'a Checkout,
    pub contract: Contract,
    pub facts: Turn<'a>,
    /// The turn that has stopped. A plan or a requested review has none.
    pub worker: Option<OpenTurn>,
    /// What the user asked for.
    pub task: Vec<TaskEntry>,
    /// The commit that a requested review starts from, if it names one.
    pub base: Option<gix::ObjectId>,
    /// Where the work without a pass came from, as of the last decision.
    pub provenance: Provenance,
    /// What the person who requested the review wants looked at.
    pub notes: &'a str,
    pub deadline: Instant,
    pub observer: &'a dyn Observer,
    /// What the user should hear beside the decision.
    pub notices: Vec<String>,
    /// Whether a check timed out at its last run.
    has_slow_check: bool,
    /// The last change that was decided on, and its files that a reviewer is not shown. Finding those reads them all.
    not_shown: (Change, Vec<(RepoPath, &'static str)>),
}

/// Cancels a review as soon as the user turns the gate off.
pub(super) struct WhileOn<'a>(pub &'a Checkout);

impl Observer for WhileOn<'_> {
    fn keep_going(&self) -> bool {
        self.0.is_gate_on()
    }
}

/// The facts about `turn` that every decision needs.
pub(super) fn facts_of(turn: &OpenTurn) -> Turn<'_> {
    Turn {
        id: &turn.id,
        prompts: turn.person_prompts,
        ..Turn::default()
    }
}

impl<'a> Driver<'a> {
    /// One with no worker, task or notes, whose time runs from `started`.
    pub fn new(
        gate: &'a Gate,
        checkout: &'a Checkout,
        contract: Contract,
        facts: Turn<'a>,
        started: Instant,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            gate,
            checkout,
            deadline: started + contract.reviewer.timeout.get(),
            contract,
            facts: Turn {
                hints: gate.environment.hints(),
                ..facts
            },
            worker: None,
            task: Vec::new(),
            base: None,
            provenance: Provenance::default(),
            notes: "",
            observer,
            notices: Vec::new(),
            has_slow_check: false,
            not_shown: Default::default(),
        }
    }

    pub fn wording(&self) -> Wording<'_> {
        Wording {
            contract: &self.contract,
            hints: self.facts.hints,
        }
    }

    /// Waits for the worktree's review lock, until the deadline.
    pub fn lock(&mut self) -> Result<Option<ReviewLock>> {
        self.gate.lock_review(
            self.checkout,
            self.deadline,
            self.observer,
            &mut self.notices,
        )
    }

    /// Waits for the lock, then decides and acts until the turn is blocked or ended.
    pub fn run(&mut self, event: Event) -> Result<Decision> {
        if let Some(lock) = self.lock()? {
            return self.run_locked(&lock, event);
        }
        let reason = Unverified::Unavailable {
            cause: "another review of this worktree took all the time".into(),
            remedy: "Let it end".into(),
        };
        let alert = reason.alert(self.wording());
        let (snapshot, _) = snapshot_after_turns(self.checkout)?;
        self.record_work(&snapshot, |ledger| ledger.raise(alert))?;
        if self.observer.keep_going() {
            Ok(Decision::End(Ending::Unverified(reason)))
        } else {
            Ok(Decision::Cancelled)
        }
    }

    /// Decides on a stop whose review is to run in the background. That needs no lock, so it never waits for one.
    pub fn stop_at_once(&mut self) -> Result<Decision> {
        let (snapshot, _) = snapshot_after_turns(self.checkout)?;
        match self.decide(&snapshot, Event::Stop, None)? {
            Action::Block(block) => Ok(Decision::Block(block)),
            Action::End(ending) => Ok(Decision::End(ending)),
            Action::RunChecks(_) | Action::Review(_) => unreachable!("such a stop starts neither"),
        }
    }

    pub fn run_locked(&mut self, lock: &ReviewLock, mut event: Event) -> Result<Decision> {
        let mut last_round = None;
        loop {
            let (snapshot, _) = snapshot_after_turns(self.checkout)?;
            if !self.observer.keep_going() {
                self.record_work(&snapshot, |_| ())?;
                return Ok(Decision::Cancelled);
            }
            event = match self.decide(&snapshot, event, last_round.take())? {
                Action::Block(block) => {
                    debug!("holding the turn: {}", block.for_user(&self.contract));
                    return Ok(Decision::Block(block));
                }
                Action::End(ending) => {
                    debug!(
                        "ending: {}",
                        ending.for_user(&self.contract).unwrap_or_default()
                    );
                    return Ok(Decision::End(ending));
                }
                Action::RunChecks(change) => {
                    self.announce(lock, Step::Checks)?;
                    Event::Checked(self.run_checks(&change, &snapshot))
                }
                Action::Review(assignments) => {
                    let step = Step::Review {
                        agent: self.contract.reviewer.agent.to_string(),
                        round: assignments.first().map_or(1, |assignment| assignment.round),
                        rounds: self.contract.gate.rounds,
                    };
                    self.announce(lock, step)?;
                    let (reports, round) = self.ask_reviewers(&assignments, &snapshot)?;
                    last_round = Some(round);
                    Event::Reviewed(reports)
                }
            };
        }
    }

    /// Records the open turns' new work and applies `then` to the ledger, in one update.
    pub fn record_work<T>(
        &mut self,
        snapshot: &Snapshot,
        then: impl FnOnce(&mut Ledger) -> T,
    ) -> Result<T> {
        let attribution = self.attribution(snapshot)?;
        self.gate.track(&attribution, |tracker| {
            self.forget_closed_turns(&attribution, tracker.ledger);
            Ok(then(tracker.ledger))
        })
    }

    fn attribution<'s>(&self, snapshot: &'s Snapshot) -> Result<Attribution<'s>>
    where
        'a: 's,
    {
        let attribution = self
            .gate
            .attribution(self.checkout, &self.contract, snapshot)?;
        Ok(match &self.worker {
            Some(worker) => attribution.for_turn(worker),
            None => attribution,
        })
    }

    fn forget_closed_turns(&self, attribution: &Attribution<'_>, ledger: &mut Ledger) {
        // Without the lock, a requested review may be running.
        let may_be_running = |id: &str| id == REQUESTED && self.facts.in_background;
        ledger.forget_turns(|id| {
            id == self.facts.id || attribution.is_open(id) || may_be_running(id)
        });
    }

    /// Has the ledger decide on `event`. `round` is what the reviewers were sent, if the event is their answer.
    fn decide(
        &mut self,
        snapshot: &Snapshot,
        event: Event,
        round: Option<Round>,
    ) -> Result<Action> {
        let now = self.gate.environment.now();
        let Round { requests, earlier } = round.unwrap_or_default();
        let was_asked = !requests.is_empty();
        let attribution = self.attribution(snapshot)?;

        // Only the checks' results depend on it, and it takes a pass over every file.
        let has_checks = !self.contract.gate.checks.is_empty();
        let files_version = has_checks.then(|| snapshot.content_hash());

        let mut has_slow_check = false;
        let mut provenance = Provenance::default();
        let (mut last_change, mut not_shown) = std::mem::take(&mut self.not_shown);
        let (action, review) = self.gate.track_round(&attribution, requests, |tracker| {
            self.forget_closed_turns(&attribution, tracker.ledger);
            provenance = Provenance::of(tracker);
            let ledger = &mut *tracker.ledger;
            has_slow_check = ledger.has_slow_check();
            if matches!(event, Event::Checked(_)) {
                ledger.refresh_request(self.facts.id, |path| snapshot.get(path));
            }
            let change = match &event {
                Event::Requested(change) => change.clone(),
                _ => ledger.under_review(self.facts.id),
            };
            if change != last_change {
                not_shown = ChangeView::new(&attribution.files, &change).not_shown();
                last_change = change;
            }
            let facts = Turn {
                now,
                not_shown: &not_shown,
                files_version,
                ..self.facts
            };
            Ok(tracker.decide(&self.contract, &facts, event))
        })?;
        self.not_shown = (last_change, not_shown);
        self.provenance = provenance;
        self.has_slow_check = has_slow_check;

        if was_asked && let Some(review) = review {
            for extension in self.gate.extensions {
                // The review is on record, and nothing that is learned from it changes its result.
                if let Err(error) = extension.after_round(
                    self.checkout,
                    snapshot,
                    &self.contract,
                    &review,
                    &earlier,
                ) {
                    self.notices.push(format!(
                        "What this review found could not be noted for later ones: {error}"
                    ));
                }
            }
        }
        Ok(action)
    }

    fn run_checks(&self, change: &Change, snapshot: &Snapshot) -> Vec<CheckResult> {
        // A check that is known to take all the time must leave some for the review. A requested one gives it all again.
        let mut deadline = self.deadline;
        let is_requested = self.facts.id == REQUESTED && !self.facts.in_background;
        if self.has_slow_check && !is_requested {
            deadline -= deadline.saturating_duration_since(Instant::now()) / 2;
        }
        let mut results = checks::run(
            &self.contract.gate.checks,
            change,
            self.checkout,
            deadline,
            self.observer,
        );
        // A check may print a value without the name that marks it as a secret.
        if results.iter().any(|result| !result.output.is_empty()) {
            let files = Files::new(self.checkout, snapshot);
            let secrets = ChangeView::new(&files, change).secrets().distinctive();
            for result in &mut results {
                result.output = secrets.mask(&result.output).into_owned();
            }
        }
        results
    }

    fn announce(&self, lock: &ReviewLock, step: Step) -> Result<()> {
        let phase = Phase {
            step,
            since: self.gate.environment.now(),
        };
        self.observer.phase(&phase);
        lock.announce(&phase)
    }
}

impl Gate {
    /// Notes for the statistics how long `turn` has waited for `decision`.
    pub(super) fn note_wait(
        &self,
        checkout: &Checkout,
        turn: &OpenTurn,
        since: Instant,
        decision: &Decision,
    ) {
        if matches!(decision, Decision::End(Ending::Quiet)) {
            return;
        }
        let wait = Wait {
            turn: &turn.id,
            duration: since.elapsed(),
            is_hold: matches!(decision, Decision::Block(_)),
        };
        self.store
            .note_wait(checkout, &wait)
            .or_log("cannot note a wait");
    }
}
