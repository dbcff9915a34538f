//! The ways in which a host ends a turn.

use codex_peek_hook_protocol::{Event, EventKind, event::Stop};

use super::Hook;
use crate::{
    gate::{Prompt, Reply, StopRequest},
    hosts::{
        delivery,
        notes::{Notes, Prefix},
    },
    sys::Result,
};

impl Hook<'_> {
    pub(super) fn stop(&self, stop: &Stop) -> Result<Reply> {
        let notes = self.notes();
        let is_woken = self.support.wakes_without_prompt()
            && notes.is_idle
            && stop.stop_hook_active != Some(true);
        if notes.has_given_up && !is_woken {
            return self.stop_after_warning();
        }
        let mut reply = Reply::default();
        if is_woken {
            reply = self.gate.begin_turn(&self.caller, Prompt::TaskEnded);
        }

        reply.append(self.end_turn(stop, &notes)?);
        // Cursor's own count still grows if a hold has been taken for a prompt.
        let holds = notes.holds.max(stop.loop_count.unwrap_or(0));
        if self.support.needs_notes() && reply.holds() && holds >= self.support.max_holds() {
            self.gate.interrupt(&self.caller)?;
            delivery::give_up_hold(&mut reply, self.support);
        }

        let has_news = !reply.for_user.is_empty() || !notes.untold.is_empty();
        if self.support.needs_notes() && (has_news || self.session().is_known()) {
            self.notes_file().update(|notes| {
                notes.last_hold = None;
                notes.last_stop_text = stop.last_assistant_message.as_deref().map(Prefix::of);
                notes.response.clear();
                delivery::finish_stop(&mut reply, notes, self.support);
            })?;
        }
        Ok(reply)
    }

    /// The user has been told that the turn's work is not verified, and no prompt has come since.
    fn stop_after_warning(&self) -> Result<Reply> {
        let mut reply = Reply::default();
        let leaves_work = self.gate.interrupt(&self.caller)?;
        if leaves_work && self.support.host().shows_messages_at(EventKind::Stop) {
            let message =
                "NOT verified: the agent went on after its turn had ended without a pass.";
            reply.warn(self.gate.suggest_review(message));
        }
        Ok(reply)
    }

    fn end_turn(&self, stop: &Stop, notes: &Notes) -> Result<Reply> {
        let turn = self.session().read();
        // Finding the message can take a moment, and without a turn no one needs it.
        let message = match turn {
            Ok(Some(_)) => self.support.last_message(self.input, stop, notes),
            _ => String::new(),
        };
        let request = StopRequest {
            message: &message,
            has_running_tasks: notes.unlisted_tasks > 0 || stop.running_tasks().next().is_some(),
            waits_for_subagent: stop.running_tasks().any(|task| task.r#type == "subagent"),
        };
        // The turn itself may have renamed its project. The gate reports a turn that cannot be read.
        let has_lost_worktree = match turn {
            Ok(Some(turn)) => turn.baselines.keys().any(|root| !root.exists()),
            _ => false,
        };
        let moved = if has_lost_worktree {
            self.follow_move()?
        } else {
            Reply::default()
        };

        let mut reply = self.gate.stop(&self.caller, &request);
        reply.append(moved);
        Ok(reply)
    }

    pub(super) fn interrupt(&self) -> Result<Reply> {
        let mut reply = Reply::default();
        let leaves_work = self.gate.interrupt(&self.caller)?;
        // Some hosts end a turn by themselves without any event, so the end of the session is the first word of it.
        let is_first_word =
            self.support.needs_notes() && matches!(self.input.event, Event::SessionEnd(_));
        if leaves_work && (self.is_headless() || is_first_word) {
            let message = "NOT verified: the run ended before its work had a pass.";
            reply.warn(self.gate.suggest_review(message));
        }
        Ok(reply)
    }
}
