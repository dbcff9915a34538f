//! The events that put a turn or a plan to the gate, and those that end a turn without it.

use std::{path::Path, time::Instant};

use codex_peek_contract::{
    Alert, AlertKind, Contract, Ending, Event, Mode, Turn,
    text::{joined, one_line},
};
use codex_peek_hook_protocol::{Host, Tool, event::Stop};
use codex_peek_rollout::Step;

use super::{
    Observer, OpenTurn, Reckoning,
    driver::{Decision, Driver},
    hook::Hook,
    reply::TEXT_LIMIT,
    turn::{Baseline, log},
};
use crate::{Bridge, Project, Snapshot, error::Result, store::Books};

const UNSEEN_TURN: &str =
    "A turn began before the gate could see its files. Run `codex-peek review`.";

/// Cancels a review as soon as the user turns the gate off.
struct WhileOn<'a>(&'a Project);

impl Observer for WhileOn<'_> {
    fn keep_going(&self) -> bool {
        !self
            .0
            .contract()
            .is_ok_and(|contract| contract.verify == Mode::Off)
    }
}

impl Hook<'_> {
    pub fn stop(&mut self, stop: &Stop) -> Result<()> {
        let started = Instant::now();
        let Some(mut turn) = self.session.read_or_discard()?.filter(|turn| !turn.dormant) else {
            return self.stop_without_turn();
        };
        if turn.baselines.keys().any(|root| !root.exists()) {
            self.catch_up()?;
            turn = self.session.read()?.unwrap_or(turn);
        }
        if let Some(project) = self.unwatched_here(&turn) {
            self.update_turn(|stored| {
                stored
                    .iter_mut()
                    .filter_map(|stored| stored.watch(&project))
                    .collect()
            })?;
            turn = self.session.read()?.unwrap_or(turn);
        }
        // The transcript moves when the session enters a worktree.
        if let (Some((path, _)), Some(current)) =
            (&mut turn.transcript, &self.input.transcript_path)
        {
            *path = current.into();
        }
        let waiting = stop.running_tasks().any(|task| task.r#type == "subagent");
        let message = stop.last_assistant_message.as_deref().unwrap_or_default();
        let (mut snapshots, mut is_unrecorded) = (Vec::new(), false);
        for (root, baseline) in &turn.baselines {
            match (baseline, self.bridge.configured_at(root)) {
                (Ok(baseline), Some(project)) => match self.gate(&project, &turn, message, waiting, started) {
                    Ok(snapshot) => snapshots.push((project, snapshot)),
                    Err(error) => {
                        self.reply.failure(error);
                        // The user has been told. A later review takes the work up: from the debt, or if that cannot be
                        // written, from this turn, which then stays open for as long as it has its baseline.
                        is_unrecorded |= project.keep_as_debt(&turn).is_err()
                            && project.worktree.stored(baseline.generation).is_ok();
                    }
                },
                _ if !turn.can_write() => {}
                (Err(reason), project) => {
                    self.reply.failure(reason);
                    project.inspect(|project| project.note_unverified(UNSEEN_TURN));
                }
                (Ok(_), None) if !root.exists() => self.reply.warn(format!(
                    "{} was removed during the turn. Work from there that was not merged is NOT verified.",
                    root.display()
                )),
                (Ok(_), None) => {
                    self.reply.failure(format_args!("the contract of {} was removed during the turn", root.display()))
                }
            }
        }
        if self.reply.for_model.is_empty() && !waiting && !is_unrecorded {
            let closed = self.close(&turn, stop.running_tasks().next().is_some(), &snapshots);
            self.reply.for_user.extend(
                closed
                    .err()
                    .map(|error| format!("The turn could not be closed: {error}")),
            );
        }
        self.reply
            .for_user
            .extend(snapshots.iter().filter_map(|(project, _)| project.tidy()));
        Ok(())
    }

    /// The gated worktree that the turn's last command has moved to, if it has no baseline there.
    fn unwatched_here(&self, turn: &OpenTurn) -> Option<Project> {
        let cwd = self.input.cwd.as_std_path();
        let has_moved = turn.used_writing_tool && !turn.baselines.contains_key(cwd);
        let (project, contract) = has_moved.then(|| self.project_here().ok()?)??;
        (contract.verify != Mode::Off && !turn.baselines.contains_key(project.root()))
            .then_some(project)
    }

    /// Puts the turn's work in one worktree to the gate. Returns the snapshot if nothing had to be recorded.
    fn gate(
        &mut self,
        project: &Project,
        turn: &OpenTurn,
        message: &str,
        waiting: bool,
        started: Instant,
    ) -> Result<Option<Snapshot>> {
        self.reply.for_user.extend(project.upgrade_contract()?);
        let contract = project.contract()?;
        let (snapshot, hidden) = project.snapshot_for(turn)?;
        if !hidden.is_empty() && contract.verify != Mode::Off {
            let paths = one_line(&joined(hidden), 300);
            self.reply.for_user.push(format!(
                "Not shown, since this turn's own ignore rules hide it: {paths}."
            ));
        }
        let existing = self.bridge.existing_store()?;
        let books = existing
            .as_ref()
            .map(|store| store.books(project))
            .transpose()?
            .unwrap_or_default();
        let is_same = turn
            .baseline(project)
            .is_some_and(|baseline| baseline.is_at(&snapshot));
        let work = if is_same {
            Default::default()
        } else {
            Reckoning::new(project, &contract, &snapshot)?.work(turn, &books)?
        };
        // With several worktrees, the answer is reviewed in that of the session's folder.
        let reviews_answer = contract.verify == Mode::Always
            && self
                .project_here()?
                .is_none_or(|(here, _)| here.root() == project.root());
        let is_held = books.ledger.holds(&turn.id, false)
            || (books.ledger.holds(&turn.id, true) && turn.can_write());
        let has_worked = !work.change.is_empty() || !work.left.is_empty();
        let is_due = contract.verify != Mode::Off && (has_worked || is_held || reviews_answer);
        if !is_due && !has_worked && work.undone.is_empty() && !books.ledger.knows(&turn.id) {
            return Ok(Some(snapshot));
        }
        let (store, observer) = (
            existing.map_or_else(|| self.bridge.store(), Ok)?,
            WhileOn(project),
        );
        let facts = Turn {
            can_write: turn.can_write(),
            waiting,
            message,
            ..facts(turn)
        };
        let mut driver = Driver::new(project, &store, contract, facts, started, &observer);
        (driver.worker, driver.prompts) = (Some(turn.clone()), turn.prompts.clone());
        if is_due {
            if let Some(alert) = self.implementer_drift(&driver.contract) {
                driver.notices.push(alert.message.clone());
                store.update(project, |books| {
                    books.ledger.raise(alert);
                    Ok(())
                })?;
            }
            let decision = driver.run(Event::Stop)?;
            let place = (turn.baselines.len() > 1).then(|| project.root());
            self.say(decision, driver, place, TEXT_LIMIT / turn.baselines.len());
        } else {
            driver.reckon(&snapshot, |_, _, _| ())?;
        }
        Ok(None)
    }

    pub fn plan(&mut self, project: &Project, contract: &Contract, plan: &str) -> Result<()> {
        if contract.verify < Mode::PlanCode {
            return Ok(());
        }
        let (host, input, now, started) =
            (self.host, self.input, self.bridge.now(), Instant::now());
        self.update_turn(|turn| {
            Vec::from_iter(
                OpenTurn::renew(
                    turn,
                    |turn| turn.dormant,
                    || OpenTurn::new(host, input, now),
                )
                .watch(project),
            )
        })?;
        let Some(turn) = self.session.read()? else {
            return Ok(());
        };
        let (store, observer) = (self.bridge.store()?, WhileOn(project));
        let facts = Turn {
            message: plan,
            ..facts(&turn)
        };
        let mut driver = Driver::new(project, &store, contract.clone(), facts, started, &observer);
        driver.prompts.clone_from(&turn.prompts);
        let decision = driver.run(Event::Plan)?;
        self.say(decision, driver, None, TEXT_LIMIT);
        Ok(())
    }

    fn say(&mut self, decision: Decision, driver: Driver<'_>, place: Option<&Path>, limit: usize) {
        let place = place
            .map(|root| format!("In {}: ", root.display()))
            .unwrap_or_default();
        let for_user = match decision {
            Decision::Block(block) => {
                self.reply.for_model.push(format!(
                    "{place}{}",
                    block.for_implementer(&driver.contract, limit.saturating_sub(place.len()))
                ));
                Some(block.for_user(&driver.contract))
            }
            Decision::End(ending) => {
                self.reply.is_unverified |= ending.is_unverified();
                self.reply.has_passed |= matches!(ending, Ending::Passed { .. });
                ending.for_user(&driver.contract)
            }
            Decision::Cancelled => {
                self.reply.is_unverified = true;
                Some("the gate was turned off, so this work is NOT verified.".into())
            }
        };
        // The result comes before any notice.
        let earlier = std::mem::take(&mut self.reply.for_user);
        self.reply
            .for_user
            .extend(for_user.map(|line| place + &line));
        self.reply
            .for_user
            .extend(driver.notices.into_iter().chain(earlier));
    }

    /// Ends the turn. A prompt that came during the review keeps it open, and a running task leaves it dormant.
    fn close(
        &self,
        turn: &OpenTurn,
        has_tasks: bool,
        snapshots: &[(Project, Option<Snapshot>)],
    ) -> Result<()> {
        let stays = self.session.update(|stored| {
            // A task that has only just ended has yet to send its notification.
            let may_wake = has_tasks || !turn.before_tasks.is_empty();
            stored.take_if(|stored| {
                stored.id == turn.id && stored.person_prompts == turn.person_prompts && !may_wake
            });
            let Some(stored) = stored else { return false };
            stored.has_tasks = has_tasks;
            stored.dormant = stored.person_prompts == turn.person_prompts;
            for (project, snapshot) in snapshots
                .iter()
                .filter_map(|(project, snapshot)| Some((project, snapshot.as_ref()?)))
            {
                stored.baselines.insert(
                    project.root().to_owned(),
                    Ok(Baseline::of(snapshot, self.bridge.now())),
                );
            }
            true
        })?;
        let mut recorded = snapshots
            .iter()
            .filter(|(_, snapshot)| snapshot.is_none() && !stays);
        recorded.try_for_each(|(project, _)| {
            self.bridge.store()?.update(project, |books| {
                books.ledger.forget_turns(|id| id != turn.id, 0);
                Ok(())
            })
        })
    }

    /// The turn was given up, the gate was turned on during it, or the hooks before this one did not run.
    fn stop_without_turn(&mut self) -> Result<()> {
        if self.session.was_given_up() {
            let message = "NOT verified: this turn was silent for a day, so its work became debt. Run `codex-peek review`.";
            self.reply.warn(message.into());
        }
        if self.session.is_known() {
            return Ok(());
        }
        let Some((project, _)) = self
            .project_here()?
            .filter(|(_, contract)| contract.verify != Mode::Off)
        else {
            return Ok(());
        };
        let last_turn = self
            .input
            .transcript_path
            .as_ref()
            .and_then(|path| log(self.host, path).last_turn().ok()?.turns.pop());
        let wrote = |step: &Step| matches!(step, Step::Tool(call) if Tool::new(&call.name, &call.input).can_write());
        if last_turn.is_some_and(|turn| turn.steps.iter().any(wrote)) {
            self.reply.warn(
                "NOT verified: this turn began before the gate saw it. Run `codex-peek review`."
                    .into(),
            );
            project.note_unverified(UNSEEN_TURN);
        }
        self.session.update(|_| ())
    }

    fn implementer_drift(&self, contract: &Contract) -> Option<Alert> {
        // Another provider's name for a model says nothing about the name in the transcript.
        let chosen = self.input.model.as_deref().filter(|model| {
            self.host == Host::Claude && model.starts_with("claude-") && !model.contains('@')
        });
        let asked = [
            contract.implementer.model.as_deref().or(chosen),
            contract.implementer.effort.as_deref(),
        ];
        let logged = self
            .input
            .transcript_path
            .as_ref()
            .filter(|_| asked != [None; 2])
            .and_then(|path| log(self.host, path).last_turn().ok())
            .unwrap_or_default();
        let effort = self
            .input
            .effort
            .as_ref()
            .map(|effort| effort.level.as_str());
        Alert::drift(
            AlertKind::ImplementerDrift,
            asked,
            [
                logged.model.as_deref().or(self.input.model.as_deref()),
                effort.or(logged.effort.as_deref()),
            ],
        )
    }

    pub fn interrupt(&mut self) -> Result<()> {
        let Some(turn) = self.session.read_or_discard()? else {
            return Ok(());
        };
        let leaves_work = self.bridge.abandon(&turn)?;
        if leaves_work && self.bridge.environment().is_in_headless_claude() {
            self.reply.warn(
                "NOT verified: the run ended before its work had a pass. Run `codex-peek review`."
                    .into(),
            );
        }
        Ok(())
    }
}

impl Bridge {
    /// Closes a turn that will get no Stop, and moves its change to the debt. Returns whether it leaves work there.
    pub(crate) fn abandon(&self, turn: &OpenTurn) -> Result<bool> {
        let mut leaves_work = false;
        let roots = turn
            .baselines
            .keys()
            .filter(|root| !turn.dormant && root.is_dir() && turn.can_write());
        for project in roots.filter_map(|root| self.configured_at(root)) {
            leaves_work |= project.keep_as_debt(turn)?;
        }
        self.session(&turn.session).update(|stored| {
            stored.take_if(|stored| {
                stored.id == turn.id && stored.person_prompts == turn.person_prompts
            });
        })?;
        Ok(leaves_work)
    }
}

impl Project {
    /// Even a damaged contract does not keep the work from being recorded. Returns whether the turn had any.
    fn keep_as_debt(&self, turn: &OpenTurn) -> Result<bool> {
        let store = self.bridge.store()?;
        let (snapshot, _) = self.snapshot_for(turn)?;
        let driver = Driver::new(
            self,
            &store,
            self.contract().unwrap_or_default(),
            facts(turn),
            Instant::now(),
            &(),
        );
        Driver {
            worker: Some(turn.clone()),
            ..driver
        }
        .reckon(&snapshot, |ledger, turn, _| {
            let has_work = ledger.holds(turn.id, false);
            ledger.interrupt(turn.id);
            has_work
        })
    }

    /// Makes `status` agree with a warning about work that the gate has no record of.
    fn note_unverified(&self, message: &str) {
        let raise = |books: &mut Books| {
            books
                .ledger
                .raise(Alert::new(AlertKind::Unverified, message));
            Ok(())
        };
        // The user is being told either way, and state that cannot be written makes `status` fail too.
        let _ = self
            .bridge
            .store()
            .and_then(|store| store.update(self, raise));
    }
}

fn facts(turn: &OpenTurn) -> Turn<'_> {
    Turn {
        id: &turn.id,
        prompts: turn.person_prompts,
        ..Turn::default()
    }
}
