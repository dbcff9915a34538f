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
    if reply.holds() {
        notes.holds += 1;
        if support.shows_holds() {
            // That the turn is held, and why, is on the screen already.
            if !reply.is_unverified {
                reply.for_user.clear();
            }
            postpone_messages(reply, notes);
        }
        return;
    }

    if reply.has_passed {
        notes.holds = 0;
    }
    notes.is_idle = true;
    reply.for_user.append(&mut notes.untold);
    // A pass has the last word on the work that an earlier warning was about.
    reply.is_unverified |= mem::take(&mut notes.has_untold_warning) && !reply.has_passed;
    if support.host().shows_messages_at(EventKind::Stop) {
        return;
    }

    // A hold is the only text that this host shows. It costs a model call, so it is kept for warnings.
    if reply.is_unverified
        && let Some(message) = output::user_message(reply)
    {
        notes.is_relaying = true;
        reply.for_implementer.push(format!(
            "{message}\n\nThis notice is for the user. Pass it on in one sentence, change nothing and run nothing."
        ));
    }
    reply.for_user.clear();
}
