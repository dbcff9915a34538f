//! A prompt opens a turn, and brings the implementer the project's rules.

use codex_peek_contract::{Contract, Mode, TaskKind, asks_to_skip, text::count};
use jiff::Timestamp;

use super::{Caller, Prompt, REPLY_LIMIT, events::EventHandler};
use crate::{
    attribution::{Checkout, ENTRY_LIMIT, OpenTurn},
    sys::Result,
};

impl EventHandler<'_> {
    pub fn begin_turn(&mut self, prompt: Prompt<'_>) -> Result<()> {
        if prompt != Prompt::TaskEnded && !self.caller.is_subagent {
            self.mention_team_contract();
        }
        let mut gated = None;
        if let Some(checkout) = self.checkout_here() {
            self.reply
                .for_user
                .extend(self.gate.contract_editor(&checkout).upgrade()?);
            let contract = checkout.contract()?;
            if prompt != Prompt::TaskEnded {
                self.give_rules(&contract, self.caller.in_plan_mode.unwrap_or(false));
            }
            if contract.verify != Mode::Off {
                gated = Some(checkout);
            }
        }
        // A session above some gated worktrees gets their baselines at its first command, but its task is needed too.
        let below = self.gated_below()?;
        let earlier = self.session.read();
        if gated.is_none() && below.is_empty() && matches!(earlier, Ok(None)) {
            return Ok(());
        }
        if let Ok(Some(earlier)) = &earlier {
            // That turn may have had no stop, so what its transcript says is read now.
            self.session.log_task(earlier, |_| ());
            if !self.caller.is_subagent
                && is_new_task(earlier, prompt, gated.as_ref())
                && self.gate.abandon(earlier)?
            {
                let notice = "The work of the interrupted prompt is NOT verified, and waits for a later review.";
                self.reply.for_user.push(notice.into());
            }
        }

        let Self { gate, caller, .. } = *self;
        let now = gate.environment.now();
        self.update_turn(|slot| {
            let turn = turn_for_prompt(slot, caller, prompt, now);
            gate.watch(turn, &gated)
        })?;
        if let Prompt::Text(text) = prompt
            && !caller.is_subagent
        {
            self.log_prompt(text, gated.as_ref().or(only_project(&below)))?;
        }
        if let Some(checkout) = &gated {
            self.reply
                .for_user
                .extend(gate.notice_dead_review(checkout)?);
        }
        if !caller.is_subagent {
            for checkout in gated.iter().chain(&below) {
                self.deliver_news_with_prompt(checkout)?;
            }
        }
        Ok(())
    }

    /// Keeps a person's prompt for the reviewers of this turn, and for later ones in the project `here`.
    fn log_prompt(&mut self, text: &str, here: Option<&Checkout>) -> Result<()> {
        let Some(turn) = self.session.read()? else {
            return Ok(());
        };
        self.session.log_task(&turn, |log| {
            log.add(TaskKind::Prompt, text);
            if let Some(checkout) = here {
                log.note_project(checkout.project_key());
            }
        });
        if text.len() > ENTRY_LIMIT && here.is_some() {
            self.reply.for_user.push(format!(
                "This prompt has over {} kB, so a reviewer gets only its start and its end.",
                ENTRY_LIMIT / 1000
            ));
        }
        Ok(())
    }

    pub fn repeat_rules(&mut self) -> Result<()> {
        if let Some((_, contract)) = self.contract_here()? {
            let was_planning = matches!(self.session.read(), Ok(Some(turn)) if turn.in_plan_mode);
            self.give_rules(&contract, self.caller.in_plan_mode.unwrap_or(was_planning));
        }
        Ok(())
    }

    fn give_rules(&mut self, contract: &Contract, in_plan_mode: bool) {
        let Some(injection) = contract.injection(in_plan_mode, REPLY_LIMIT) else {
            return;
        };
        if injection.left_out > 0 {
            let rules = count(injection.left_out, "rule");
            let notice =
                format!("the last {rules} did not fit in {REPLY_LIMIT} bytes and reached no one.");
            self.reply.for_user.push(notice);
        }
        self.reply.for_implementer.push(injection.text);
    }
}

/// Whether `prompt`, typed in the worktree `here`, must not join the `interrupted` turn. A skip must not waive that
/// turn's work, and another project's reviewer must not read its prompts.
fn is_new_task(interrupted: &OpenTurn, prompt: Prompt<'_>, here: Option<&Checkout>) -> bool {
    let Prompt::Text(text) = prompt else {
        return false;
    };
    let begins_to_skip = asks_to_skip(text) && !interrupted.asks_to_skip;
    let has_moved = here.is_some_and(|here| !interrupted.baselines.contains_key(here.root()));
    !interrupted.dormant && (begins_to_skip || has_moved)
}

/// One of `worktrees`, if they all belong to the same project.
fn only_project(worktrees: &[Checkout]) -> Option<&Checkout> {
    let first = worktrees.first()?;
    let is_alike = |other: &Checkout| other.project_key() == first.project_key();
    worktrees.iter().all(is_alike).then_some(first)
}

/// The turn that `prompt` belongs to, with the prompt added.
fn turn_for_prompt<'a>(
    slot: &'a mut Option<OpenTurn>,
    caller: &Caller<'_>,
    prompt: Prompt<'_>,
    now: Timestamp,
) -> &'a mut OpenTurn {
    let from_person = match prompt {
        Prompt::Text(text) if !caller.is_subagent => Some(text),
        _ => None,
    };
    let is_over = |turn: &mut OpenTurn| {
        // A turn that never got its stop, and could not have changed anything, need not go on.
        let is_idle = || turn.host_turn.as_deref() != caller.turn && !turn.can_write();
        from_person.is_some() && (turn.dormant || is_idle())
    };
    let turn = OpenTurn::continue_or_start(slot, is_over, || caller.new_turn(now));

    // What a background task wrote is measured from the baselines of the turn that started it.
    if prompt == Prompt::TaskEnded && !turn.before_tasks.is_empty() {
        turn.baselines.append(&mut turn.before_tasks);
        turn.used_writing_tool = true;
        turn.was_dormant = true;
    }
    if turn.dormant {
        turn.was_dormant = true;
        turn.dormant = false;
        turn.used_writing_tool = true;
    }
    turn.active = now;
    if let Some(text) = from_person {
        turn.host_turn = caller.turn.map(str::to_owned);
        turn.in_plan_mode = caller.in_plan_mode.unwrap_or(false);
        turn.add_prompt(text);
    }
    turn
}
