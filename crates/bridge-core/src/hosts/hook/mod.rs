//! From a host's hook input to the gate's events.

mod prompt;
mod stop;
mod tool;

use std::path::{Path, PathBuf};

use codex_peek_contract::{secrets::mask, text::abridged};
use codex_peek_hook_protocol::{Event, HookInput, Host, Tool};
use tracing::debug;

use super::{
    HostSupport, answer_other_agent, delivery,
    notes::{Notes, NotesFile},
    output, support_for,
};
use crate::{
    attribution::{Checkout, ENTRY_LIMIT, Session},
    gate::{Caller, Gate, Reply, SessionEvent},
    store::{Move, follow_move},
    sys::{Environment, OrLog, Result, real_path},
};

/// What a hook prints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookAnswer {
    /// For stdout: nothing, or JSON that the host accepts.
    pub output: String,
    /// For stderr, with exit code 1. It is the only word from a hook that `claude -p` shows, at the session's end.
    pub warning: Option<String>,
}

/// Handles one event that has come through the hook in the settings of `entry`.
pub(crate) fn answer_hook(gate: &Gate, entry: Host, input: &HookInput) -> HookAnswer {
    let environment = gate.environment();
    let mut host = entry;
    if support_for(entry).shares_its_settings() {
        if let Some(agent) = input.other_agent() {
            return answer_other_agent(gate, agent, input.cwd.as_std_path());
        }
        host = input.host().unwrap_or(entry);
    }
    // An editor's window may have no folder open.
    if environment.is_inside_agent() || input.session_id.is_empty() || !input.cwd.is_absolute() {
        return HookAnswer::default();
    }

    let support = support_for(host);
    let folder = folder_of(environment, support, input);
    let hook = Hook {
        gate,
        support,
        input,
        caller: caller_of(support, input, &folder),
    };
    debug!(%host, %entry, event = ?input.event.kind(), session = input.session_id, folder = %input.cwd, "hook");
    hook.note_event(&input.event);

    let mut reply = hook.handle(entry).unwrap_or_else(|error| {
        let mut reply = Reply::default();
        reply.fail(error.describe(environment.hints()));
        reply
    });
    let warning = hook.headless_warning(&reply, &input.event);
    HookAnswer {
        output: hook.deliver(&mut reply),
        warning,
    }
}

/// Where the event takes place. A shell call may name a folder of its own, and of a window's folders the first
/// with the gate on counts.
fn folder_of(environment: &Environment, support: &dyn HostSupport, input: &HookInput) -> PathBuf {
    let cwd = input.cwd.as_std_path();
    let roots = support.open_folders(input);
    if roots.len() > 1 && roots[0] == cwd {
        let is_gated = |root: &&PathBuf| {
            Checkout::configured_around(environment, &real_path(root))
                .is_some_and(|found| found.is_gate_on())
        };
        return roots.iter().find(is_gated).unwrap_or(&roots[0]).clone();
    }
    if let Event::PreToolUse(call) = &input.event
        && let Tool::Shell { .. } = call.tool()
        && let Some(key) = support.command_folder_key()
        && let Some(folder) = call.tool_input[key].as_str()
    {
        return cwd.join(folder);
    }
    cwd.to_owned()
}

fn caller_of<'a>(support: &dyn HostSupport, input: &'a HookInput, folder: &'a Path) -> Caller<'a> {
    let model = input.model.as_deref();
    Caller {
        session: &input.session_id,
        folder,
        turn: input.turn(),
        is_subagent: input.agent_id.is_some(),
        in_plan_mode: input.permission_mode.as_deref().map(|mode| mode == "plan"),
        model,
        effort: input.effort.as_ref().map(|effort| effort.level.as_str()),
        is_model_chosen: model.is_some_and(|model| support.is_chosen_model(model)),
        host: Some(support.host()),
        transcript: input
            .transcript_path
            .as_ref()
            .map(|path| path.as_std_path()),
    }
}

/// One call of the hook.
struct Hook<'a> {
    gate: &'a Gate,
    support: &'static dyn HostSupport,
    input: &'a HookInput,
    caller: Caller<'a>,
}

impl Hook<'_> {
    fn handle(&self, entry: Host) -> Result<Reply> {
        if self.is_second_call(entry)? {
            return Ok(Reply::default());
        }
        // Where a subagent is a session of its own, it also has a stop of its own.
        let is_subagents_stop = self.caller.is_subagent && self.support.has_subagent_sessions();

        match &self.input.event {
            Event::UserPromptSubmit(prompt) => self.prompt(prompt),
            Event::SessionStart(start) if start.source.as_deref() == Some("compact") => {
                Ok(self.gate.rules(&self.caller))
            }
            Event::PreToolUse(call) => self.before_call(call),
            Event::PreSkillShellCommand(call) => self.before_tool(call.tool()),
            Event::PostToolUse(call) => self.after_call(call),
            Event::AgentResponse(response) if !self.caller.is_subagent => {
                self.note(|notes| {
                    notes.response = abridged(&mask(&response.text), ENTRY_LIMIT).into_owned()
                })?;
                Ok(Reply::default())
            }
            Event::Stop(stop) if !is_subagents_stop => self.stop(stop),
            Event::Interrupt(_) | Event::StopFailure(_) | Event::SessionEnd(_)
                if !self.caller.is_subagent =>
            {
                self.interrupt()
            }
            _ => Ok(Reply::default()),
        }
    }

    /// Whether the same event has already come through the hook in another settings file than that of `entry`.
    fn is_second_call(&self, entry: Host) -> Result<bool> {
        if !self.support.runs_claudes_hooks() {
            return Ok(false);
        }
        let matters = match &self.input.event {
            Event::UserPromptSubmit(_) | Event::Stop(_) => true,
            Event::PreToolUse(call) => {
                call.tool().can_write() || matches!(call.tool(), Tool::Plan { .. })
            }
            _ => false,
        };
        if !matters || !(self.session().is_known() || self.checkout_here().is_some()) {
            return Ok(false);
        }
        self.notes_file()
            .update(|notes| !notes.claim(self.input, entry))
    }

    /// The hook's output for `reply`. What the host cannot show now is kept for the end of the turn.
    fn deliver(&self, reply: &mut Reply) -> String {
        let host = self.support.host();
        let event = &self.input.event;
        let is_shown = event.kind().is_none_or(|kind| host.shows_messages_at(kind));
        if !is_shown && !reply.for_user.is_empty() {
            if let Event::Stop(stop) = event {
                // Our notes have failed, so only the host's own count keeps this from coming back for ever.
                if stop.loop_count.unwrap_or(0) == 0 {
                    delivery::relay(reply);
                }
            } else {
                // If this fails, the stop fails in the same way and says so.
                let kept = self
                    .notes_file()
                    .update(|notes| delivery::postpone_messages(reply, notes));
                kept.or_log("cannot keep a message for the stop");
            }
            reply.for_user.clear();
        }

        let rendered = output::render(reply, host, event);
        if matches!(event, Event::Stop(_)) && reply.holds() {
            // If this fails, so does the next stop, which then lets the turn end with a warning.
            self.note(|notes| notes.last_hold = Some(rendered.for_implementer))
                .or_log("cannot note a hold");
        }
        rendered.output
    }

    /// Notes for `doctor` that the event has reached us, and for the extensions that the session lives.
    fn note_event(&self, event: &Event) {
        let Some(kind) = event.kind() else { return };
        let marker = self
            .gate
            .environment()
            .state_dir()
            .fired_marker(self.support.host().name(), kind.name());
        // Its folder exists only after `setup`, and the gate does not depend on it.
        if std::fs::File::create(marker).is_err() {
            return;
        }
        let change = match event {
            Event::SessionStart(_) => SessionEvent::Started,
            Event::UserPromptSubmit(_) => SessionEvent::Prompted,
            Event::SessionEnd(_) => SessionEvent::Ended,
            _ => return,
        };
        self.gate.session_changed(&self.caller, change);
    }

    /// Whether the event names a subagent as its session. A turn of that would never get a stop, so the subagent's work
    /// is left to the turn that started it.
    fn is_unknown_subagent(&self) -> bool {
        self.caller.is_subagent
            && self.support.has_subagent_sessions()
            && !self.session().is_known()
    }

    /// Recognises a project that has been moved to the session's folder.
    fn follow_move(&self) -> Result<Reply> {
        let mut reply = Reply::default();
        let place = real_path(self.caller.folder);
        let environment = self.gate.environment();
        let hints = environment.hints();
        match follow_move(environment, &place, Some(self.caller.session))? {
            Some(moved @ Move::Followed { .. }) => reply.for_user.push(moved.describe(hints)),
            Some(moved @ Move::Suspected { .. }) => reply.warn(moved.describe(hints)),
            None => {}
        }
        Ok(reply)
    }

    /// A headless host shows no message of a hook, so the last warning is kept for the end of the session.
    fn headless_warning(&self, reply: &Reply, event: &Event) -> Option<String> {
        if !self.is_headless() {
            return None;
        }
        let warning = if reply.is_unverified {
            output::user_message(reply)
        } else {
            None
        };
        if matches!(event, Event::SessionEnd(_)) {
            let kept = self.session().take_warning();
            return warning.or(kept);
        }
        let has_passed = matches!(event, Event::Stop(_)) && reply.has_passed;
        if warning.is_some() || has_passed {
            // If this cannot be written, neither can the rest of the state, and the last hook will say so.
            let _ = self.session().keep_warning(warning.as_deref());
        }
        None
    }

    fn is_headless(&self) -> bool {
        self.support.is_headless(self.gate.environment())
    }

    fn checkout_here(&self) -> Option<Checkout> {
        Checkout::configured_around(self.gate.environment(), &real_path(self.caller.folder))
    }

    fn notes(&self) -> Notes {
        if self.support.needs_notes() {
            self.notes_file().read()
        } else {
            Notes::default()
        }
    }

    /// Changes the session's notes. A session that the gate has nothing to do with gets none.
    fn note(&self, change: impl FnOnce(&mut Notes)) -> Result<()> {
        if self.support.needs_notes() && self.session().is_known() {
            self.notes_file().update(change)?;
        }
        Ok(())
    }

    fn notes_file(&self) -> NotesFile {
        NotesFile::of(&self.session())
    }

    fn session(&self) -> Session {
        Session::new(self.gate.environment(), self.caller.session)
    }
}
