//! Answering an agent that runs a host's hooks, but that the gate does not work in.

use std::{mem, path::Path};

use codex_peek_hook_protocol::{OtherAgent, notice};

use super::{HookAnswer, notes::NotesFile};
use crate::{
    attribution::{Checkout, Session},
    gate::{Caller, Gate},
    sys::{OrLog, real_path},
};

/// Says once in a session that `agent` is not gated, if the gate is on there. The hook was started in `cwd`.
pub(crate) fn answer_other_agent(gate: &Gate, agent: &OtherAgent, cwd: &Path) -> HookAnswer {
    let environment = gate.environment();
    // Some of them show nothing that a hook says before the end of a turn.
    if environment.is_inside_agent() || !agent.is_stop() {
        return HookAnswer::default();
    }

    let sent = agent.cwd.as_ref().map(|folder| cwd.join(folder));
    let folder = sent.or_else(|| environment.folder("DEVIN_PROJECT_DIR"));
    let folder = real_path(folder.as_deref().unwrap_or(cwd));
    let checkout = Checkout::configured_around(environment, &folder);
    if !checkout.as_ref().is_some_and(Checkout::is_gate_on) {
        return HookAnswer::default();
    }

    let place = folder.to_string_lossy();
    let id = agent.session_id.as_deref().unwrap_or(&place);
    // Its earlier events may have passed for a host's, and opened a turn.
    gate.interrupt(&Caller::new(id, &folder))
        .or_log("cannot close the turn of another agent");

    let notes = NotesFile::of(&Session::new(environment, id));
    // If this cannot be noted, it is said again.
    if let Ok(true) = notes.update(|notes| mem::replace(&mut notes.knows_of_no_gate, true)) {
        return HookAnswer::default();
    }
    let name = match agent.name {
        Some(name) => name,
        None if agent.cwd.is_none() => "This agent, whose hook input has no `cwd`,",
        None => "This agent",
    };
    let message = format!("codex-peek: {name} is not gated, so its work is NOT verified.");
    HookAnswer {
        output: notice(&gate.suggest_review(&message)),
        ..HookAnswer::default()
    }
}
