//! The events of an implementer's turn, as a harness reports them.

use std::path::Path;

use codex_peek_contract::{Contract, secrets::mask};
use codex_peek_hook_protocol::Host;
use codex_peek_rollout::Log;
use jiff::Timestamp;

use super::{Gate, Push, Reply};
use crate::{
    attribution::{Checkout, OpenTurn, Session, transcript_log},
    sys::{Result, real_path},
};

/// The implementer's session that an event comes from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Caller<'a> {
    /// An id that no other session has.
    pub session: &'a str,
    /// The absolute path of the folder that it works in now.
    pub folder: &'a Path,
    /// An id that changes with each turn, if the harness has one.
    pub turn: Option<&'a str>,
    /// Whether a subagent of the session causes the event.
    pub is_subagent: bool,
    /// Whether the session may only plan, if that is known.
    pub in_plan_mode: Option<bool>,
    /// The model that does the work, if that is known.
    pub model: Option<&'a str>,
    /// Its effort.
    pub effort: Option<&'a str>,
    /// Whether `model` is what the user chose, so that another model in the transcript is worth an alert.
    pub(crate) is_model_chosen: bool,
    pub(crate) host: Option<Host>,
    pub(crate) transcript: Option<&'a Path>,
}

/// What starts a turn, or adds to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prompt<'a> {
    /// What the user typed.
    Text(&'a str),
    /// The harness wakes the implementer, because a background task has ended.
    TaskEnded,
}

/// A tool call that is about to run. One that only reads need not be reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolUse<'a> {
    /// It may write any file. This is its shell command, which may name other worktrees, or else empty.
    Command(&'a str),
    /// It writes these files. A relative path starts at the caller's folder.
    Edit(&'a [&'a Path]),
    /// It sends commits to a remote. Report its [`Command`](Self::Command) first. This may take as long as a stop.
    Push(&'a Push),
    /// It presents this plan to the user.
    Plan(&'a str),
}

/// The implementer wants to end its turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StopRequest<'a> {
    /// Its last message, with its answers to any findings.
    pub message: &'a str,
    /// Whether a background task of the session is still running.
    pub has_running_tasks: bool,
    /// Whether one of those is a subagent, whose work the review should wait for.
    pub waits_for_subagent: bool,
}

impl<'a> Caller<'a> {
    /// The session `session`, at work in `folder`.
    pub fn new(session: &'a str, folder: &'a Path) -> Self {
        Self {
            session,
            folder,
            turn: None,
            is_subagent: false,
            in_plan_mode: None,
            model: None,
            effort: None,
            is_model_chosen: false,
            host: None,
            transcript: None,
        }
    }

    pub(super) fn log(&self) -> Option<Log> {
        transcript_log(self.host?, self.transcript?)
    }

    pub(super) fn new_turn(&self, now: Timestamp) -> OpenTurn {
        let length = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        OpenTurn {
            id: format!("{}-{}", self.session, now.as_nanosecond()),
            host: self.host,
            session: self.session.to_owned(),
            host_turn: self.turn.map(str::to_owned),
            started: now,
            active: now,
            transcript: self.transcript.map(|path| (path.to_owned(), length(path))),
            ..OpenTurn::default()
        }
    }
}

impl<'a> StopRequest<'a> {
    /// A stop after `message`, with nothing left running.
    pub fn new(message: &'a str) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }
}

/// A method that returns a [`Reply`] never fails. When the gate cannot do its job, the reply says so to the user.
impl Gate {
    /// Opens a turn, or adds to the open one. The reply has the project's rules for the implementer.
    pub fn begin_turn(&self, caller: &Caller<'_>, prompt: Prompt<'_>) -> Reply {
        self.handle(caller, |event| event.begin_turn(prompt))
    }

    /// The project's rules again, for an implementer whose context has been shortened.
    pub fn rules(&self, caller: &Caller<'_>) -> Reply {
        self.handle(caller, EventHandler::repeat_rules)
    }

    /// Notes a tool call before it runs. Only a turn that has reported one has its changes reviewed.
    pub fn before_tool(&self, caller: &Caller<'_>, tool: ToolUse<'_>) -> Reply {
        self.handle(caller, |event| event.before_tool(tool))
    }

    /// Runs the checks and the review of the turn's work, which may take as long as `reviewer.timeout`. If the reply
    /// [holds](Reply::holds) the turn, give its text to the implementer and call this again when that has answered.
    pub fn stop(&self, caller: &Caller<'_>, request: &StopRequest<'_>) -> Reply {
        self.handle(caller, |event| event.stop(request))
    }

    /// Closes a turn that will get no stop. Returns whether it leaves work that a later turn or review must pass.
    pub fn interrupt(&self, caller: &Caller<'_>) -> Result<bool> {
        match Session::new(&self.environment, caller.session).read_or_discard()? {
            Some(turn) => self.abandon(&turn),
            None => Ok(false),
        }
    }

    fn handle<'a>(
        &'a self,
        caller: &'a Caller<'a>,
        handle: impl FnOnce(&mut EventHandler<'a>) -> Result<()>,
    ) -> Reply {
        let session = Session::new(&self.environment, caller.session);
        let mut event = EventHandler {
            gate: self,
            caller,
            session,
            reply: Reply::default(),
        };
        if let Err(error) = handle(&mut event) {
            event.reply.fail(error.describe(self.environment.hints()));
        }
        for message in &mut event.reply.for_user {
            *message = mask(message).into_owned();
        }
        event.reply
    }
}

/// The handling of one event.
pub(super) struct EventHandler<'a> {
    pub gate: &'a Gate,
    pub caller: &'a Caller<'a>,
    pub session: Session,
    pub reply: Reply,
}

impl EventHandler<'_> {
    /// The project with a contract around the caller's folder.
    pub fn checkout_here(&self) -> Option<Checkout> {
        Checkout::configured_around(&self.gate.environment, &real_path(self.caller.folder))
    }

    /// The same, with its settings.
    pub fn contract_here(&self) -> Result<Option<(Checkout, Contract)>> {
        let Some(checkout) = self.checkout_here() else {
            return Ok(None);
        };
        let contract = checkout.contract()?;
        Ok(Some((checkout, contract)))
    }

    /// Applies `change`, which returns why any baselines could not be taken. After a damaged turn it starts a new one.
    pub fn update_turn(
        &mut self,
        change: impl Fn(&mut Option<OpenTurn>) -> Vec<String>,
    ) -> Result<()> {
        let failures = match self.session.update(&change) {
            Ok(failures) => failures,
            Err(error) => {
                self.reply.fail(error);
                self.session.update(&change)?
            }
        };
        for failure in failures {
            self.reply.fail(failure);
        }
        Ok(())
    }
}
