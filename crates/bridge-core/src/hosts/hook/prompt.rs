//! Telling a person's prompt from those that a host sends by itself.

use codex_peek_hook_protocol::event::UserPromptSubmit;

use super::Hook;
use crate::{
    gate::{Prompt, Reply},
    hosts::notes::Notes,
    sys::Result,
};

impl Hook<'_> {
    pub(super) fn prompt(&self, submitted: &UserPromptSubmit) -> Result<Reply> {
        if self.is_continuation(submitted)? || self.is_unknown_subagent() {
            return Ok(Reply::default());
        }
        let prompt = if submitted.is_task_notification() {
            self.note(|notes| {
                notes.unlisted_tasks = notes.unlisted_tasks.saturating_sub(1);
                notes.has_given_up = false;
            })?;
            Prompt::TaskEnded
        } else {
            if !self.caller.is_subagent {
                self.note(Notes::start_task)?;
            }
            Prompt::Text(submitted.typed())
        };
        let mut reply = self.follow_move()?;
        reply.append(self.gate.begin_turn(&self.caller, prompt));
        Ok(reply)
    }

    /// Whether `prompt` only keeps the model going. It must not restart the rounds, or pass for the user's words.
    fn is_continuation(&self, prompt: &UserPromptSubmit) -> Result<bool> {
        if !self.support.needs_notes() {
            return Ok(false);
        }
        if self.notes().is_last_hold(&prompt.prompt) {
            // It comes back only once. After that, it is a person who quotes it.
            self.note(|notes| notes.last_hold = None)?;
            return Ok(true);
        }
        let is_of_open_turn = matches!(
            self.session().read(),
            Ok(Some(turn)) if !turn.dormant && turn.host_turn.as_deref() == self.caller.turn
        );
        Ok(self.support.is_continuation(prompt, is_of_open_turn))
    }
}
