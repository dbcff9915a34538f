//! From a host's hook input to the gate's events.

use std::path::Path;

use codex_peek_contract::Mode;
use codex_peek_hook_protocol::{
    Event, HookInput, Host, Tool,
    event::{Stop, UserPromptSubmit},
};
use tracing::debug;

use super::{HostSupport, guard, output, pushes::pushes_in, support_for};
use crate::{
    attribution::{Checkout, Session},
    gate::{Caller, Gate, Prompt, Reply, SessionEvent, StopRequest, ToolUse},
    store::{Move, follow_move},
    sys::{Result, real_path},
};

/// What a hook prints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookAnswer {
    /// For stdout: nothing, or one JSON value that the host accepts.
    pub output: String,
    /// For stderr, with exit code 1. It is the only word from a hook that `claude -p` shows, at the session's end.
    pub warning: Option<String>,
}

/// Handles one hook event of `host`.
pub(crate) fn answer_hook(gate: &Gate, host: Host, input: &HookInput) -> HookAnswer {
    let environment = gate.environment();
    // Other editors run Claude Code's hooks too, with no session or folder.
    if environment.is_inside_agent() || input.session_id.is_empty() || !input.cwd.is_absolute() {
        return HookAnswer::default();
    }
    let support = support_for(host);
    let hook = Hook {
        gate,
        support,
        caller: caller_of(support, input),
    };
    debug!(%host, event = ?input.event.kind(), session = input.session_id, folder = %input.cwd, "hook");
    hook.note_event(&input.event);

    let reply = hook.handle(&input.event).unwrap_or_else(|error| {
        let mut reply = Reply::default();
        reply.fail(error.describe(environment.hints()));
        reply
    });
    HookAnswer {
        output: output::render(&reply, host, &input.event),
        warning: hook.headless_warning(&reply, &input.event),
    }
}

fn caller_of<'a>(support: &HostSupport, input: &'a HookInput) -> Caller<'a> {
    let model = input.model.as_deref();
    Caller {
        session: &input.session_id,
        folder: input.cwd.as_std_path(),
        turn: input.turn(),
        is_subagent: input.agent_id.is_some(),
        in_plan_mode: input.permission_mode.as_deref().map(|mode| mode == "plan"),
        model,
        effort: input.effort.as_ref().map(|effort| effort.level.as_str()),
        is_model_chosen: model.is_some_and(support.is_chosen_model),
        host: Some(support.host),
        transcript: input
            .transcript_path
            .as_ref()
            .map(|path| path.as_std_path()),
    }
}

/// One call of the hook.
struct Hook<'a> {
    gate: &'a Gate,
    support: &'a HostSupport,
    caller: Caller<'a>,
}

impl Hook<'_> {
    fn handle(&self, event: &Event) -> Result<Reply> {
        match event {
            Event::UserPromptSubmit(prompt) => self.prompt(prompt),
            Event::SessionStart(start) if start.source.as_deref() == Some("compact") => {
                Ok(self.gate.rules(&self.caller))
            }
            Event::PreToolUse(call) => self.before_tool(call.tool()),
            Event::PreSkillShellCommand(call) => self.before_tool(call.tool()),
            Event::Stop(stop) => self.stop(stop),
            Event::Interrupt(_) | Event::StopFailure(_) | Event::SessionEnd(_)
                if !self.caller.is_subagent =>
            {
                self.interrupt()
            }
            _ => Ok(Reply::default()),
        }
    }

    /// Notes for `doctor` that the event has reached us, and for the extensions that the session lives.
    fn note_event(&self, event: &Event) {
        let Some(kind) = event.kind() else { return };
        let marker = self
            .gate
            .environment()
            .state_dir()
            .fired_marker(self.support.host.name(), kind.name());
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

    fn prompt(&self, submitted: &UserPromptSubmit) -> Result<Reply> {
        let prompt = if submitted.is_task_notification() {
            Prompt::TaskEnded
        } else {
            Prompt::Text(&submitted.prompt)
        };
        let mut reply = self.follow_move()?;
        reply.append(self.gate.begin_turn(&self.caller, prompt));
        Ok(reply)
    }

    fn before_tool(&self, tool: Tool<'_>) -> Result<Reply> {
        if let Tool::Plan { plan, .. } = tool {
            return Ok(self
                .gate
                .before_tool(&self.caller, ToolUse::Plan(plan.unwrap_or_default())));
        }
        if !tool.can_write() {
            return Ok(Reply::default());
        }
        if let Tool::Shell { command } = tool
            && let Some(reason) = self.guard_objection(command)?
        {
            return Ok(Reply {
                for_implementer: vec![reason],
                ..Reply::default()
            });
        }

        let written = tool.written_paths();
        let paths: Vec<&Path> = written.iter().map(AsRef::as_ref).collect();
        if !paths.is_empty() {
            return Ok(self.gate.before_tool(&self.caller, ToolUse::Edit(&paths)));
        }

        let command = match tool {
            Tool::Shell { command } => command,
            _ => "",
        };
        let mut reply = self
            .gate
            .before_tool(&self.caller, ToolUse::Command(command));
        for push in pushes_in(command, self.caller.folder, self.gate.environment().home()) {
            if !reply.holds() {
                reply.append(self.gate.before_tool(&self.caller, ToolUse::Push(&push)));
            }
        }
        Ok(reply)
    }

    fn guard_objection(&self, command: &str) -> Result<Option<String>> {
        if !guard::may_object(command) {
            return Ok(None);
        }
        let place = real_path(self.caller.folder);
        let Some(checkout) = Checkout::configured_around(self.gate.environment(), &place) else {
            return Ok(None);
        };
        let contract = checkout.contract()?;
        if contract.verify == Mode::Off || !contract.gate.guard {
            return Ok(None);
        }
        Ok(guard::objection(command, contract.verify))
    }

    fn stop(&self, stop: &Stop) -> Result<Reply> {
        let request = StopRequest {
            message: stop.last_assistant_message.as_deref().unwrap_or_default(),
            has_running_tasks: stop.running_tasks().next().is_some(),
            waits_for_subagent: stop.running_tasks().any(|task| task.r#type == "subagent"),
        };
        // The turn itself may have renamed its project. The gate reports a turn that cannot be read.
        let has_lost_worktree = match self.session().read() {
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

    fn interrupt(&self) -> Result<Reply> {
        let mut reply = Reply::default();
        let leaves_work = self.gate.interrupt(&self.caller)?;
        if leaves_work && self.is_headless() {
            let message = "NOT verified: the run ended before its work had a pass.";
            reply.warn(self.gate.suggest_review(message));
        }
        Ok(reply)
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
        (self.support.is_headless)(self.gate.environment())
    }

    fn session(&self) -> Session {
        Session::new(self.gate.environment(), self.caller.session)
    }
}
