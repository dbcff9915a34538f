//! The end of a turn: recording its work, and putting that to the gate.

use std::{path::Path, time::Instant};

use codex_peek_contract::{
    Alert, AlertKind, Contract, Ending, Event, Finding, FindingState, Ledger, Mode, TaskKind, Turn,
    text::{joined, one_line},
};
use codex_peek_hook_protocol::Tool;
use codex_peek_rollout::Step;
use tracing::debug;

use super::{
    REPLY_LIMIT, StopRequest,
    driver::{Decision, Driver, WhileOn, facts_of},
    events::EventHandler,
};
use crate::{
    attribution::{Baseline, Checkout, OpenTurn, has_readable_logs, snapshot_after_turns, task_of},
    snapshot::Snapshot,
    sys::{Error, OrLog, Result},
};

const UNSEEN_TURN: &str = "A turn began before the gate could see its files.";

/// How a stop left one worktree.
enum Stopped {
    /// The turn did nothing there, so the store was not touched. These are its files now.
    Idle(Snapshot),
    /// The ledger knows the turn.
    Recorded,
}

/// What is left to do in one worktree once the turn's work there is on record.
enum Recorded {
    Done(Stopped),
    /// It has to be put to the gate.
    Due(Box<Due>),
}

struct Due {
    contract: Contract,
    /// Whether the turn has changed something. Otherwise only its answer is reviewed.
    has_work: bool,
    /// When the oldest of that work began. A turn that was interrupted may have pushed it unnoticed.
    since: jiff::Timestamp,
}

impl EventHandler<'_> {
    pub fn stop(&mut self, request: &StopRequest<'_>) -> Result<()> {
        let started = Instant::now();
        let turn = match self.session.read_or_discard()? {
            Some(turn) if !turn.dormant => self.follow_caller(turn)?,
            _ => return self.stop_without_turn(),
        };

        // All the work is recorded before any is reviewed, so that a pass in one worktree counts in the others.
        let mut stopped = Vec::new();
        let mut due = Vec::new();
        let mut is_unrecorded = false;
        for (root, baseline) in &turn.baselines {
            let checkout = Checkout::configured_at(&self.gate.environment, root);
            let (Ok(_), Some(checkout)) = (baseline, &checkout) else {
                self.report_lost_worktree(&turn, root, checkout.as_ref());
                continue;
            };
            match self.record_in(checkout, &turn) {
                Ok(Recorded::Due(work)) => due.push((checkout.clone(), work)),
                Ok(Recorded::Done(result)) => stopped.push((checkout.clone(), result)),
                Err(error) => is_unrecorded |= self.fail_in(checkout, &turn, &error),
            }
        }
        self.session.log_task(&turn, |log| {
            log.add(TaskKind::Proposal, request.message);
            for (checkout, _) in &due {
                log.note_work(checkout.project_key());
            }
        });

        let shares = due.len();
        for (checkout, result) in &stopped {
            if matches!(result, Stopped::Recorded) && turn.used_writing_tool {
                self.report_remotes(checkout, turn.started, false);
            }
        }
        for (checkout, work) in due {
            let since = work.since;
            match self.decide_in(&checkout, *work, &turn, request, started, shares) {
                Ok(()) => {
                    if turn.used_writing_tool {
                        self.report_remotes(&checkout, since, true);
                    }
                    stopped.push((checkout, Stopped::Recorded));
                }
                Err(error) => is_unrecorded |= self.fail_in(&checkout, &turn, &error),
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

    /// Reports `error`, and keeps the turn's work for a later review. Returns whether even that has failed while the
    /// turn still has its baseline, so that it must stay open.
    fn fail_in(&mut self, checkout: &Checkout, turn: &OpenTurn, error: &Error) -> bool {
        self.reply
            .fail(error.describe(self.gate.environment.hints()));
        let has_baseline = |start: &Baseline| checkout.worktree().stored(start.generation).is_ok();
        self.gate.keep_as_debt(checkout, turn).is_err()
            && turn.baseline(checkout).is_some_and(has_baseline)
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
            if let Err(error) = self.gate.keep_commits_of_removed(turn, root) {
                self.reply.fail(error);
            }
            self.reply.warn(format!(
                "{place} was removed during the turn. Work from there that has had no review is NOT verified."
            ));
        }
    }

    /// Records the turn's work in one worktree.
    fn record_in(&mut self, checkout: &Checkout, turn: &OpenTurn) -> Result<Recorded> {
        let gate = self.gate;
        self.reply
            .for_user
            .extend(gate.contract_editor(checkout).upgrade()?);
        let contract = checkout.contract()?;
        let is_on = contract.verify != Mode::Off;

        let (snapshot, hidden) = snapshot_after_turns(checkout)?;
        if is_on && !hidden.is_empty() {
            let paths = one_line(&joined(hidden), 300);
            self.reply.for_user.push(format!(
                "Not shown, since this turn's own ignore rules hide it: {paths}."
            ));
        }

        if is_on && has_unexplained_changes(turn, checkout, &snapshot) {
            let message = "Files changed during this turn, which reported no tool that can write. They were NOT reviewed.";
            self.reply.for_user.push(message.into());
        }

        let is_unchanged = turn
            .baseline(checkout)
            .is_some_and(|start| start.is_at(&snapshot));
        let is_idle = is_unchanged || !turn.can_write();
        let mut since = turn.started;
        let (ledger, is_known) = if is_idle {
            debug!(
                turn = turn.id,
                is_unchanged, "nothing is attributed: the turn has written nothing"
            );
            let ledger = gate.store.load(checkout)?.ledger;
            let is_known = ledger.knows(&turn.id);
            (ledger, is_known)
        } else {
            let attribution = gate
                .attribution(checkout, &contract, &snapshot)?
                .for_turn(turn);
            let ledger = gate.track(&attribution, |tracker| {
                for origin in tracker.origins() {
                    if let Some(began) = origin.since {
                        since = since.min(began);
                    }
                }
                Ok(tracker.ledger.clone())
            })?;
            (ledger, true)
        };

        // A skip, or a failed review from the background, decides this stop, so no review follows.
        if is_on
            && (self.skip_review(checkout, &contract, turn)?
                || self.deliver_news(checkout, &contract, turn)?)
        {
            return Ok(Recorded::Done(Stopped::Recorded));
        }

        let is_held =
            ledger.holds(&turn.id, false) || (ledger.holds(&turn.id, true) && turn.can_write());
        let has_work = (is_on && self.hear_user(checkout, turn, &ledger)?) || is_held;
        if !has_work
            && !ledger.debt().is_empty()
            && let Some(warning) = &turn.push_warning
        {
            self.reply.warn(warning.clone());
        }

        let reviews_answer = contract.verify == Mode::Always && self.answers_in(checkout)?;
        let is_due = is_on && (has_work || reviews_answer);
        debug!(root = %checkout.root().display(), is_on, has_work, is_due, "stop");
        Ok(if is_due {
            Recorded::Due(Box::new(Due {
                contract,
                has_work,
                since,
            }))
        } else if is_known {
            Recorded::Done(Stopped::Recorded)
        } else {
            Recorded::Done(Stopped::Idle(snapshot))
        })
    }

    /// Passes the turn's prompt on to the findings that wait for the user. Returns whether it answers any.
    fn hear_user(&self, checkout: &Checkout, turn: &OpenTurn, ledger: &Ledger) -> Result<bool> {
        let waits_for_user = |finding: &Finding| finding.state == FindingState::AskUser;
        if turn.person_prompts == 0 || !ledger.findings().any(waits_for_user) {
            return Ok(false);
        }
        let task = task_of(turn, checkout);
        let Some(last) = task
            .iter()
            .rposition(|entry| entry.kind == TaskKind::Prompt)
        else {
            return Ok(false);
        };
        let question = match task[..last].last() {
            Some(entry) if entry.kind == TaskKind::Proposal => entry.text.as_str(),
            _ => "",
        };
        self.gate.update(checkout, |state| {
            Ok(state.ledger.hear_user(&turn.id, &task[last].text, question))
        })
    }

    /// Puts the turn's work in one worktree to the gate. The reply's room is divided into `shares`.
    fn decide_in(
        &mut self,
        checkout: &Checkout,
        Due {
            contract, has_work, ..
        }: Due,
        turn: &OpenTurn,
        request: &StopRequest<'_>,
        started: Instant,
        shares: usize,
    ) -> Result<()> {
        let gate = self.gate;
        let observer = WhileOn(checkout);
        let facts = Turn {
            can_write: turn.can_write(),
            waiting: request.waits_for_subagent,
            message: request.message,
            in_background: has_work && !contract.gate.wait && gate.start_job.is_some(),
            ..facts_of(turn)
        };
        let mut driver = Driver::new(gate, checkout, contract, facts, started, &observer);
        driver.worker = Some(turn.clone());
        driver.task = task_of(turn, checkout);

        if let Some(alert) = self.implementer_drift(&driver.contract) {
            driver.notices.push(alert.message.clone());
            gate.raise(checkout, alert)?;
        }
        let decision = if facts.in_background {
            driver.stop_at_once()?
        } else {
            driver.run(Event::Stop)?
        };
        if matches!(&decision, Decision::End(ending) if ending.starts_background_review()) {
            gate.start_in_background(checkout, turn, request.message)?;
        }
        gate.note_wait(checkout, turn, started, &decision);

        let is_elsewhere = turn.baseline(checkout).is_some_and(|start| start.is_visit);
        let place = if turn.baselines.len() > 1 || is_elsewhere {
            Some(checkout.root())
        } else {
            None
        };
        self.report(decision, driver, place, REPLY_LIMIT / shares);
        Ok(())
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
                if ending.is_unverified() {
                    let has_no_other_warning = self.reply.is_pending || !self.reply.is_unverified;
                    let is_pending = matches!(ending, Ending::InBackground | Ending::Deferred);
                    self.reply.is_pending = is_pending && has_no_other_warning;
                    self.reply.is_unverified = true;
                }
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
                    let baseline = Baseline::of(checkout, snapshot, self.gate.environment.now());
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
                    state.ledger.forget_turns(|id| id != turn.id);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// The turn was given up, the gate was turned on during it, or its earlier events never reached us.
    fn stop_without_turn(&mut self) -> Result<()> {
        if self.session.was_given_up() {
            let message = "NOT verified: this turn was silent for a day, so its changes were kept as unreviewed.";
            self.reply.warn(self.gate.suggest_review(message));
        }
        if self.session.is_known() {
            return Ok(());
        }
        let checkout = match self.contract_here()? {
            Some((checkout, contract)) if contract.verify != Mode::Off => checkout,
            _ => return Ok(()),
        };
        // Only a transcript can tell that the turn only read.
        if !self.caller.host.is_some_and(has_readable_logs) || self.transcript_shows_writing() {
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

/// A host's hooks see every tool call. An embedding harness may instead have failed to report
/// one, so there the user is told of any change.
fn has_unexplained_changes(turn: &OpenTurn, checkout: &Checkout, snapshot: &Snapshot) -> bool {
    if turn.host.is_some() || turn.used_writing_tool {
        return false;
    }
    turn.baseline(checkout)
        .is_some_and(|baseline| !baseline.is_at(snapshot))
}
