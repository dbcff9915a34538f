//! The end of a turn: putting its work to the gate, or keeping it as debt.

use std::{path::Path, time::Instant};

use codex_peek_contract::{
    Alert, AlertKind, Contract, Ending, Event, Mode, Turn, Work,
    text::{joined, one_line},
};
use codex_peek_hook_protocol::Tool;
use codex_peek_rollout::Step;
use tracing::debug;

use super::{
    Gate, REPLY_LIMIT, StopRequest,
    driver::{Decision, Driver, WhileOn, facts_of},
    events::EventHandler,
};
use crate::{
    attribution::{Attribution, Baseline, Checkout, OpenTurn, Session, snapshot_after},
    snapshot::Snapshot,
    sys::{OrLog, Result},
};

const UNSEEN_TURN: &str = "A turn began before the gate could see its files.";

/// How a stop left one worktree.
enum Stopped {
    /// The turn did nothing there, so the store was not touched. These are its files now.
    Idle(Snapshot),
    /// The ledger knows the turn.
    Recorded,
}

impl EventHandler<'_> {
    pub fn stop(&mut self, request: &StopRequest<'_>) -> Result<()> {
        let started = Instant::now();
        let turn = match self.session.read_or_discard()? {
            Some(turn) if !turn.dormant => self.follow_caller(turn)?,
            _ => return self.stop_without_turn(),
        };

        let mut stopped = Vec::new();
        let mut is_unrecorded = false;
        for (root, baseline) in &turn.baselines {
            let checkout = Checkout::configured_at(&self.gate.environment, root);
            let (Ok(baseline), Some(checkout)) = (baseline, &checkout) else {
                self.report_lost_worktree(&turn, root, checkout.as_ref());
                continue;
            };
            match self.stop_in(checkout, &turn, request, started) {
                Ok(result) => stopped.push((checkout.clone(), result)),
                Err(error) => {
                    self.reply
                        .fail(error.describe(self.gate.environment.hints()));
                    // A later review takes the work up from the debt. If that cannot be written, the turn stays open
                    // instead, for as long as it has its baseline.
                    let is_kept = self.gate.keep_as_debt(checkout, &turn).is_ok();
                    is_unrecorded |=
                        !is_kept && checkout.worktree().stored(baseline.generation).is_ok();
                }
            }
        }

        let goes_on = self.reply.holds() || request.waits_for_subagent || is_unrecorded;
        if !goes_on && let Err(error) = self.close(&turn, request.has_running_tasks, &stopped) {
            self.reply
                .for_user
                .push(format!("The turn could not be closed: {error}"));
        }
        for (checkout, _) in &stopped {
            self.reply.for_user.extend(self.gate.tidy(checkout));
        }
        Ok(())
    }

    /// Brings the turn up to date with where the caller is now.
    fn follow_caller(&mut self, mut turn: OpenTurn) -> Result<OpenTurn> {
        if let Some(checkout) = self.unwatched_here(&turn) {
            let gate = self.gate;
            self.update_turn(|slot| match slot {
                Some(turn) => gate.watch(turn, [&checkout]),
                None => Vec::new(),
            })?;
            turn = self.session.read()?.unwrap_or(turn);
        }
        // The transcript moves when the session enters a worktree.
        if let (Some((path, _)), Some(current)) = (&mut turn.transcript, self.caller.transcript) {
            *path = current.to_owned();
        }
        Ok(turn)
    }

    /// The gated worktree that the turn's last command has moved to, if the turn has no baseline there.
    fn unwatched_here(&self, turn: &OpenTurn) -> Option<Checkout> {
        if !turn.used_writing_tool || turn.baselines.contains_key(self.caller.folder) {
            return None;
        }
        // A damaged contract there must not keep the turn's other worktrees from their review.
        let (checkout, contract) = self.contract_here().ok()??;
        let is_unwatched =
            contract.verify != Mode::Off && !turn.baselines.contains_key(checkout.root());
        is_unwatched.then_some(checkout)
    }

    /// Tells the user why the turn's work at `root` cannot be reviewed.
    fn report_lost_worktree(&mut self, turn: &OpenTurn, root: &Path, checkout: Option<&Checkout>) {
        if !turn.can_write() {
            return;
        }
        let place = root.display();
        if let Some(Err(reason)) = turn.baselines.get(root) {
            self.reply.fail(reason);
            if let Some(checkout) = checkout {
                self.note_unseen_turn(checkout);
            }
        } else if root.exists() {
            self.reply.fail(format_args!(
                "the contract of {place} was removed during the turn"
            ));
        } else {
            self.reply.warn(format!(
                "{place} was removed during the turn. Work from there that was not merged is NOT verified."
            ));
        }
    }

    /// Puts the turn's work in one worktree to the gate.
    fn stop_in(
        &mut self,
        checkout: &Checkout,
        turn: &OpenTurn,
        request: &StopRequest<'_>,
        started: Instant,
    ) -> Result<Stopped> {
        let gate = self.gate;
        self.reply
            .for_user
            .extend(gate.contract_editor(checkout).upgrade()?);
        let contract = checkout.contract()?;
        let is_on = contract.verify != Mode::Off;

        let (snapshot, hidden) = snapshot_after(turn, checkout)?;
        if is_on && !hidden.is_empty() {
            let paths = one_line(&joined(hidden), 300);
            self.reply.for_user.push(format!(
                "Not shown, since this turn's own ignore rules hide it: {paths}."
            ));
        }

        let state = gate.store.load(checkout)?;
        let work = if turn
            .baseline(checkout)
            .is_some_and(|baseline| baseline.is_at(&snapshot))
        {
            debug!(turn = turn.id, "nothing is attributed: no file has changed");
            Work::default()
        } else {
            Attribution::new(checkout, &contract, &snapshot)?.work(turn, &state)?
        };
        if is_on && has_unexplained_changes(turn, checkout, &snapshot) {
            let message = "Files changed during this turn, which reported no tool that can write. They were NOT reviewed.";
            self.reply.for_user.push(message.into());
        }
        let has_worked = !work.change.is_empty() || !work.left.is_empty();
        let ledger = &state.ledger;
        let is_held =
            ledger.holds(&turn.id, false) || (ledger.holds(&turn.id, true) && turn.can_write());
        let reviews_answer = contract.verify == Mode::Always && self.answers_in(checkout)?;
        let is_due = is_on && (has_worked || is_held || reviews_answer);
        debug!(root = %checkout.root().display(), is_on, has_worked, is_held, is_due, "stop");
        if !is_due && !has_worked && work.undone.is_empty() && !ledger.knows(&turn.id) {
            return Ok(Stopped::Idle(snapshot));
        }

        let observer = WhileOn(checkout);
        let facts = Turn {
            can_write: turn.can_write(),
            waiting: request.waits_for_subagent,
            message: request.message,
            ..facts_of(turn)
        };
        let mut driver = Driver::new(gate, checkout, contract, facts, started, &observer);
        driver.worker = Some(turn.clone());
        driver.prompts.clone_from(&turn.prompts);
        if !is_due {
            driver.record_work(&snapshot, |_| ())?;
            return Ok(Stopped::Recorded);
        }

        if let Some(alert) = self.implementer_drift(&driver.contract) {
            driver.notices.push(alert.message.clone());
            gate.raise(checkout, alert)?;
        }
        let decision = driver.run(Event::Stop)?;
        let place = if turn.baselines.len() > 1 {
            Some(checkout.root())
        } else {
            None
        };
        self.report(decision, driver, place, REPLY_LIMIT / turn.baselines.len());
        Ok(Stopped::Recorded)
    }

    /// With several worktrees, the implementer's answer is reviewed in that of its folder.
    fn answers_in(&self, checkout: &Checkout) -> Result<bool> {
        Ok(self
            .contract_here()?
            .is_none_or(|(here, _)| here.root() == checkout.root()))
    }

    /// Adds `decision` to the reply, in at most `limit` bytes for the implementer.
    pub fn report(
        &mut self,
        decision: Decision,
        driver: Driver<'_>,
        place: Option<&Path>,
        limit: usize,
    ) {
        let place = place
            .map(|root| format!("In {}: ", root.display()))
            .unwrap_or_default();
        let for_user = match decision {
            Decision::Block(block) => {
                let text =
                    block.for_implementer(driver.wording(), limit.saturating_sub(place.len()));
                self.reply.for_implementer.push(format!("{place}{text}"));
                Some(block.for_user(driver.wording()))
            }
            Decision::End(ending) => {
                self.reply.is_unverified |= ending.is_unverified();
                self.reply.has_passed |= matches!(ending, Ending::Passed { .. });
                ending.for_user(driver.wording())
            }
            Decision::Cancelled => {
                self.reply.is_unverified = true;
                Some("the gate was turned off, so this work is NOT verified.".into())
            }
        };

        // The result comes before any notice.
        let earlier = std::mem::take(&mut self.reply.for_user);
        if let Some(line) = for_user {
            self.reply.for_user.push(place + &line);
        }
        self.reply.for_user.extend(driver.notices);
        self.reply.for_user.extend(earlier);
    }

    /// Ends the turn. A prompt that came during the review keeps it open, and a running task leaves it dormant.
    fn close(
        &self,
        turn: &OpenTurn,
        has_tasks: bool,
        stopped: &[(Checkout, Stopped)],
    ) -> Result<()> {
        // A task that has only just ended has yet to send its notification.
        let may_wake = has_tasks || !turn.before_tasks.is_empty();
        let stays = self.session.update(|slot| {
            slot.take_if(|stored| stored.is_same_as(turn) && !may_wake);
            let Some(stored) = slot else { return false };
            stored.has_tasks = has_tasks;
            stored.dormant = stored.person_prompts == turn.person_prompts;
            for (checkout, result) in stopped {
                if let Stopped::Idle(snapshot) = result {
                    let baseline = Baseline::of(snapshot, self.gate.environment.now());
                    stored
                        .baselines
                        .insert(checkout.root().to_owned(), Ok(baseline));
                }
            }
            true
        })?;
        if stays {
            return Ok(());
        }

        for (checkout, result) in stopped {
            if matches!(result, Stopped::Recorded) {
                self.gate.update(checkout, |state| {
                    state.ledger.forget_turns(|id| id != turn.id, 0);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// The turn was given up, the gate was turned on during it, or its earlier events never reached us.
    fn stop_without_turn(&mut self) -> Result<()> {
        if self.session.was_given_up() {
            let message = "NOT verified: this turn was silent for a day, so its work became debt.";
            self.reply.warn(self.gate.suggest_review(message));
        }
        if self.session.is_known() {
            return Ok(());
        }
        let checkout = match self.contract_here()? {
            Some((checkout, contract)) if contract.verify != Mode::Off => checkout,
            _ => return Ok(()),
        };
        // Without a host there is no transcript to tell that the turn only read.
        if self.caller.host.is_none() || self.transcript_shows_writing() {
            self.reply.warn(
                self.gate
                    .suggest_review("NOT verified: this turn began before the gate saw it."),
            );
            self.note_unseen_turn(&checkout);
        }
        // This makes the session known, so that the user is told only once.
        self.session.update(|_| ())
    }

    fn transcript_shows_writing(&self) -> bool {
        let Some(Ok(conversation)) = self.caller.log().map(|log| log.last_turn()) else {
            return false;
        };
        let writes = |step: &Step| matches!(step, Step::Tool(call) if Tool::new(&call.name, &call.input).can_write());
        conversation
            .turns
            .last()
            .is_some_and(|turn| turn.steps.iter().any(writes))
    }

    /// Makes `status` agree with a warning about work that the gate has no record of.
    fn note_unseen_turn(&self, checkout: &Checkout) {
        // The user is being told either way, and state that cannot be written makes `status` fail too.
        let _ = self.gate.raise(
            checkout,
            Alert::new(AlertKind::Unverified, self.gate.suggest_review(UNSEEN_TURN)),
        );
    }

    /// An alert if the implementer did not use the model or the effort that was asked for.
    fn implementer_drift(&self, contract: &Contract) -> Option<Alert> {
        let caller = self.caller;
        let chosen = if caller.is_model_chosen {
            caller.model
        } else {
            None
        };
        let asked = [
            contract.implementer.model.as_deref().or(chosen),
            contract.implementer.effort.as_deref(),
        ];
        if asked == [None; 2] {
            return None;
        }
        // Without a transcript, the caller's own word counts.
        let logged = caller
            .log()
            .and_then(|log| {
                log.last_turn()
                    .or_log("cannot read the implementer's model from its log")
            })
            .unwrap_or_default();
        let used = [
            logged.model.as_deref().or(caller.model),
            caller.effort.or(logged.effort.as_deref()),
        ];
        Alert::drift(AlertKind::ImplementerDrift, asked, used)
    }
}

/// A host's transcript confirms that a turn has only read. An embedding harness may instead have failed to report a
/// tool call, so there the user is told of any change.
fn has_unexplained_changes(turn: &OpenTurn, checkout: &Checkout, snapshot: &Snapshot) -> bool {
    if turn.host.is_some() || turn.used_writing_tool {
        return false;
    }
    turn.baseline(checkout)
        .is_some_and(|baseline| !baseline.is_at(snapshot))
}

impl Gate {
    /// Closes a turn that will get no stop, and moves its change to the debt. Returns whether it leaves work there.
    pub(super) fn abandon(&self, turn: &OpenTurn) -> Result<bool> {
        let mut leaves_work = false;
        if !turn.dormant && turn.can_write() {
            for root in turn.baselines.keys().filter(|root| root.is_dir()) {
                if let Some(checkout) = Checkout::configured_at(&self.environment, root) {
                    leaves_work |= self.keep_as_debt(&checkout, turn)?;
                }
            }
        }
        Session::new(&self.environment, &turn.session).update(|slot| {
            slot.take_if(|stored| stored.is_same_as(turn));
        })?;
        Ok(leaves_work)
    }

    /// Returns whether the turn had any work in `checkout`.
    fn keep_as_debt(&self, checkout: &Checkout, turn: &OpenTurn) -> Result<bool> {
        let (snapshot, _) = snapshot_after(turn, checkout)?;
        // Even a damaged contract does not keep the work from being recorded.
        let contract = checkout.contract().unwrap_or_default();
        let mut driver = Driver::new(
            self,
            checkout,
            contract,
            facts_of(turn),
            Instant::now(),
            &(),
        );
        driver.worker = Some(turn.clone());
        driver.record_work(&snapshot, |ledger| {
            let has_work = ledger.holds(&turn.id, false);
            ledger.interrupt(&turn.id);
            has_work
        })
    }
}
