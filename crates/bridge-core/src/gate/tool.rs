//! Before a tool call: noting that the turn can write, and reviewing a plan.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use codex_peek_contract::{Event, Mode, TaskKind, Turn};

use super::{
    REPLY_LIMIT, ToolUse,
    driver::{Driver, WhileOn, facts_of},
    events::EventHandler,
    places::places_in,
};
use crate::{
    attribution::{Checkout, OpenTurn, task_of},
    sys::{Result, real_path},
};

impl EventHandler<'_> {
    pub fn before_tool(&mut self, tool: ToolUse<'_>) -> Result<()> {
        match tool {
            ToolUse::Command(command) => self.note_writing(&[], self.visited_by(command)?),
            ToolUse::Edit(paths) => self.note_writing(paths, Vec::new()),
            ToolUse::Push(push) => self.before_push(push),
            ToolUse::Plan(plan) => {
                self.review_plan(plan)?;
                self.log_plan(plan)
            }
        }
    }

    /// Keeps a plan for the reviewers of the work. A transcript tells better, since it has the user's decision.
    fn log_plan(&self, plan: &str) -> Result<()> {
        if self.reply.holds() || self.caller.log().is_some() {
            return Ok(());
        }
        if let Some(turn) = self.session.read()? {
            self.session
                .log_task(&turn, |log| log.add(TaskKind::Plan, plan));
        }
        Ok(())
    }

    /// The other worktrees with the gate on that `command` may write to: those that it names, and those below.
    fn visited_by(&self, command: &str) -> Result<Vec<Checkout>> {
        let environment = &self.gate.environment;
        let mut visited = self.gated_below()?;
        for place in places_in(command, self.caller.folder, environment.home()) {
            if let Some(checkout) = Checkout::configured_around(environment, &real_path(&place))
                && !checkout.root().starts_with(real_path(environment.state()))
                && checkout.is_gate_on()
            {
                visited.push(checkout);
            }
        }
        Ok(visited)
    }

    /// The worktrees with the gate on below the caller's folder, unless that is itself in a project.
    pub fn gated_below(&self) -> Result<Vec<Checkout>> {
        if self.checkout_here().is_some() {
            return Ok(Vec::new());
        }
        let mut below =
            Checkout::configured_below(&self.gate.environment, &real_path(self.caller.folder))?;
        below.retain(Checkout::is_gate_on);
        Ok(below)
    }

    fn note_writing(&mut self, paths: &[&Path], visited: Vec<Checkout>) -> Result<()> {
        let Self { gate, caller, .. } = *self;
        let named: Vec<_> = paths
            .iter()
            .map(|path| real_path(&caller.folder.join(path)))
            .collect();
        let checkouts = self.gated_checkouts(&named)?;
        if self.needs_no_note(&named, &[&checkouts[..], &visited].concat()) {
            return Ok(());
        }

        let now = gate.environment.now();
        self.update_turn(|slot| {
            // A subagent's call is the background task of a dormant turn, and takes that turn up again.
            let is_over = |turn: &mut OpenTurn| turn.dormant && !caller.is_subagent;
            let turn = OpenTurn::continue_or_start(slot, is_over, || caller.new_turn(now));
            let mut failures = gate.watch(turn, &checkouts);
            failures.extend(gate.watch_as_visitor(turn, &visited));
            turn.was_dormant |= turn.dormant;
            turn.used_writing_tool = true;
            turn.dormant = false;
            turn.active = now;
            turn.edited
                .extend(named.iter().map(|path| (path.clone(), now)));
            failures
        })
    }

    /// The worktrees with the gate on that hold the caller's folder or one of the files `named`.
    fn gated_checkouts(&self, named: &[PathBuf]) -> Result<Vec<Checkout>> {
        let around =
            |file: &PathBuf| Checkout::configured_around(&self.gate.environment, file.parent()?);
        let mut gated = Vec::<Checkout>::new();
        for checkout in self
            .checkout_here()
            .into_iter()
            .chain(named.iter().filter_map(around))
        {
            let is_known = gated.iter().any(|known| known.root() == checkout.root());
            if !is_known && checkout.contract()?.verify != Mode::Off {
                gated.push(checkout);
            }
        }
        Ok(gated)
    }

    /// Most calls add nothing to the turn, and are spared its lock.
    fn needs_no_note(&self, named: &[PathBuf], checkouts: &[Checkout]) -> bool {
        if !named.is_empty() && !checkouts.is_empty() {
            return false;
        }
        match self.session.read() {
            Ok(Some(turn)) => {
                let is_watched = |checkout: &Checkout| turn.baselines.contains_key(checkout.root());
                named.is_empty()
                    && turn.used_writing_tool
                    && !turn.dormant
                    && checkouts.iter().all(is_watched)
            }
            Ok(None) => checkouts.is_empty(),
            // Updating the turn reports the error.
            Err(_) => false,
        }
    }

    fn review_plan(&mut self, plan: &str) -> Result<()> {
        let started = Instant::now();
        let Self { gate, caller, .. } = *self;
        let Some((checkout, contract)) = self.contract_here()? else {
            return Ok(());
        };
        for extension in gate.extensions {
            self.reply.append(extension.check_plan(
                gate,
                &checkout,
                &contract,
                caller.session,
                plan,
            )?);
        }
        if self.reply.holds() || contract.verify < Mode::PlanCode {
            return Ok(());
        }

        let now = gate.environment.now();
        self.update_turn(|slot| {
            let turn =
                OpenTurn::continue_or_start(slot, |turn| turn.dormant, || caller.new_turn(now));
            gate.watch(turn, [&checkout])
        })?;
        let Some(turn) = self.session.read()? else {
            return Ok(());
        };

        let observer = WhileOn(&checkout);
        let facts = Turn {
            message: plan,
            ..facts_of(&turn)
        };
        let mut driver = Driver::new(gate, &checkout, contract, facts, started, &observer);
        driver.task = task_of(&turn, &checkout);
        let decision = driver.run(Event::Plan)?;
        self.report(decision, driver, None, REPLY_LIMIT);
        Ok(())
    }
}
