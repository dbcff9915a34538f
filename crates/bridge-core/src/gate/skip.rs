//! A person's `[skip review]` waives the work of their turn.

use std::{thread, time::Duration};

use codex_peek_contract::{Contract, Ending, SKIP_MARKER, Wording, asks_to_skip};
use codex_peek_rollout::Event;

use super::events::EventHandler;
use crate::{
    attribution::{Checkout, OpenTurn, snapshot_after_turns},
    sys::Result,
};

/// How often the transcript is read for the prompt, and how far apart. A host writes it a little late.
const LOOKS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(100);

impl EventHandler<'_> {
    /// Waives the work of `turn` in `checkout` if its prompt asks for that. Returns whether it does.
    pub fn skip_review(
        &mut self,
        checkout: &Checkout,
        contract: &Contract,
        turn: &OpenTurn,
    ) -> Result<bool> {
        if !turn.asks_to_skip {
            return Ok(false);
        }
        if !is_asked_by_a_person(turn) {
            let notice = format!("`{SKIP_MARKER}` was ignored, since no person typed it.");
            self.reply.for_user.push(notice);
            return Ok(false);
        }

        let gate = self.gate;
        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = gate
            .attribution(checkout, contract, &snapshot)?
            .for_turn(turn);
        let reason = format!("{SKIP_MARKER} in the user's prompt");
        let ending = gate.track(&attribution, |tracker| {
            if !tracker.ledger.holds(&turn.id, false) {
                return Ok(Ending::Quiet);
            }
            Ok(tracker.skip(contract, &turn.id, &reason))
        })?;

        let wording = Wording {
            contract,
            hints: gate.environment.hints(),
        };
        self.reply.is_unverified |= ending.is_unverified();
        self.reply.for_user.extend(ending.for_user(wording));
        Ok(true)
    }
}

/// A host's hook does not say who wrote a prompt, but its transcript tells a person's from an agent's or a timer's.
/// Where there is no transcript, the caller's word counts.
fn is_asked_by_a_person(turn: &OpenTurn) -> bool {
    let (Some(log), Some((_, start))) = (turn.log(), &turn.transcript) else {
        return true;
    };
    for _ in 0..LOOKS {
        let Ok(entries) = log.entries_from(*start) else {
            return true;
        };
        let mut events = entries.flatten().map(|entry| entry.event);
        if events.any(|event| matches!(event, Event::Prompt(text) if asks_to_skip(&text))) {
            return true;
        }
        thread::sleep(PAUSE);
    }
    false
}
