//! Getting a reply through to the user on a host that shows few messages, or honours only so many holds.

use std::mem;

use codex_peek_hook_protocol::EventKind;

use super::{HostSupport, notes::Notes, output};
use crate::gate::Reply;

/// The most messages that wait for a stop.
const KEPT_MESSAGES: usize = 10;

/// Keeps the user's part of `reply` for the next stop.
pub(super) fn postpone_messages(reply: &mut Reply, notes: &mut Notes) {
    notes.has_untold_warning |= reply.is_unverified;
    for message in mem::take(&mut reply.for_user) {
        if !notes.untold.contains(&message) && notes.untold.len() < KEPT_MESSAGES {
            notes.untold.push(message);
        }
    }
}

/// Turns a hold into a warning, when the host would ignore it or has had enough of them.
pub(super) fn give_up_hold(reply: &mut Reply, support: &dyn HostSupport) {
    let host = support.host();
    let holds = support.max_holds();
    reply.for_implementer.clear();
    reply.is_unverified = true;
    for message in &mut reply.for_user {
        *message = message.replacen("held: ", "Still open: ", 1);
    }
    let warning = format!("NOT verified: {host} cannot be held more than {holds} times in a row.");
    reply.for_user.insert(0, warning);
}

/// Makes the reply to a stop one that the host can deliver, and notes how the stop went.
pub(super) fn finish_stop(reply: &mut Reply, notes: &mut Notes, support: &dyn HostSupport) {
    let may_end_run = mem::take(&mut notes.may_end_run);
    if reply.holds() {
        notes.holds += 1;
        let must_be_told = can_show_stops(support) && (reply.is_unverified || may_end_run);
        if may_end_run {
            reply.warn("If the run ends here, its work is NOT verified.".into());
        }
        if support.shows_holds() && !must_be_told {
            // That the turn is held, and why, is on the screen already. What still holds later is said again then.
            reply.for_user.clear();
        }
        return;
    }

    let has_warning = reply.is_unverified && !reply.is_pending;
    notes.is_idle = true;
    notes.has_given_up = has_warning;
    if reply.has_passed {
        notes.holds = 0;
    }

    // A pass has the last word on the work that an earlier warning was about.
    let untold = mem::take(&mut notes.untold);
    let had_warning = mem::take(&mut notes.has_untold_warning);
    if !(had_warning && reply.has_passed) {
        reply.for_user.extend(untold);
    }
    if !can_show_stops(support) {
        if has_warning || (had_warning && !reply.has_passed) {
            notes.has_given_up = true;
            relay(reply);
        }
        reply.for_user.clear();
    }
}

fn can_show_stops(support: &dyn HostSupport) -> bool {
    support.host().shows_messages_at(EventKind::Stop)
}

/// Turns what the user must be told into a hold, for a host that shows no other text. That costs a model call.
pub(super) fn relay(reply: &mut Reply) {
    if let Some(message) = output::user_message(reply) {
        reply.for_implementer = vec![format!(
            "{message}\n\nThis notice is for the user. Pass it on in one sentence, change nothing and run nothing."
        )];
    }
}
