//! The hook's entry, and the events that open a turn and take notes on it.

use std::path::PathBuf;

use codex_peek_contract::{Contract, Mode, text::count};
use codex_peek_hook_protocol::{Event, HookInput, Host, Tool, event::UserPromptSubmit};

use super::{
    OpenTurn, guard,
    reply::{Reply, TEXT_LIMIT},
    turn::Session,
};
use crate::{Bridge, Project, error::Result, moves::Move, project::real_path};

/// One call of the hook.
pub(super) struct Hook<'a> {
    pub bridge: &'a Bridge,
    pub host: Host,
    pub input: &'a HookInput,
    pub session: Session,
    pub reply: Reply,
}

/// What a hook prints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookAnswer {
    /// For stdout: nothing, or one JSON value that the host accepts.
    pub output: String,
    /// For stderr, with exit code 1. It is the only word from a hook that `claude -p` shows, at the session's end.
    pub warning: Option<String>,
}

impl Bridge {
    /// Handles one hook event and returns what to print: nothing, or one JSON value that `host` accepts.
    ///
    /// At a Stop it runs the checks and the review, and so may take as long as `reviewer.timeout`. It never fails:
    /// when it cannot do its job, its output says so to the user.
    pub fn hook(&self, host: Host, input: &HookInput) -> String {
        self.answer_hook(host, input).output
    }

    /// The same, with the warning that a headless run ends with if its work is not verified.
    pub fn answer_hook(&self, host: Host, input: &HookInput) -> HookAnswer {
        // Other editors run Claude Code's hooks too, with no session or folder.
        if self.environment().is_inside_agent()
            || input.session_id.is_empty()
            || !input.cwd.is_absolute()
        {
            return HookAnswer::default();
        }
        let marker = input
            .event
            .kind()
            .map(|kind| std::fs::File::create(self.fired_marker(host, kind.name())));
        // Only after `setup`. The gate does not depend on it, so a failure here is not the gate's to report.
        if marker.is_some_and(|marker| marker.is_ok()) {
            #[cfg(feature = "panel")]
            let _ = self.note_live(host, input);
        }
        let mut hook = Hook {
            bridge: self,
            host,
            input,
            session: self.session(&input.session_id),
            reply: Reply::default(),
        };
        let result = match &input.event {
            Event::UserPromptSubmit(prompt) => hook.prompt(prompt),
            Event::SessionStart(start) if start.source.as_deref() == Some("compact") => {
                hook.compacted()
            }
            Event::PreToolUse(call) => hook.before_tool(call.tool()),
            Event::PreSkillShellCommand(call) => hook.before_tool(call.tool()),
            Event::Stop(stop) => hook.stop(stop),
            Event::Interrupt(_) | Event::StopFailure(_) | Event::SessionEnd(_)
                if input.agent_id.is_none() =>
            {
                hook.interrupt()
            }
            _ => Ok(()),
        };
        result.unwrap_or_else(|error| hook.reply.failure(error));
        HookAnswer {
            output: hook.reply.render(host, &input.event),
            warning: hook.headless_warning(),
        }
    }

    /// An empty file whose time says when the event last reached us. Its folder exists once `setup` has run.
    pub(crate) fn fired_marker(&self, host: Host, event: &str) -> PathBuf {
        self.state()
            .join("fired")
            .join(format!("{}-{event}", host.name()))
    }
}

impl Hook<'_> {
    /// The configured project around the session's folder, with its contract.
    pub fn project_here(&self) -> Result<Option<(Project, Contract)>> {
        let project = self
            .bridge
            .configured_project(&real_path(self.input.cwd.as_std_path()));
        project
            .map(|project| Ok((project.clone(), project.contract()?)))
            .transpose()
    }

    /// A headless Claude Code shows no message of a hook, so the last warning is kept for the end of the session.
    fn headless_warning(&self) -> Option<String> {
        if self.host != Host::Claude || !self.bridge.environment().is_in_headless_claude() {
            return None;
        }
        let warning = self.reply.message().filter(|_| self.reply.is_unverified);
        let has_passed = matches!(self.input.event, Event::Stop(_)) && self.reply.has_passed;
        if matches!(self.input.event, Event::SessionEnd(_)) {
            return warning.or(self.session.take_warning());
        }
        if warning.is_some() || has_passed {
            // If this cannot be written, neither can the rest of the state, and the last hook will say so.
            let _ = self.session.keep_warning(warning.as_deref());
        }
        None
    }

    /// Catches up with what has happened to the project between turns: a move, or an upgrade of ours.
    pub fn catch_up(&mut self) -> Result<()> {
        let place = real_path(self.input.cwd.as_std_path());
        if self.bridge.configured_project(&place).is_none() {
            match self
                .bridge
                .follow_move(&place, Some(&self.input.session_id))?
            {
                Some(moved @ Move::Followed { .. }) => self.reply.for_user.push(moved.to_string()),
                Some(moved) => self.reply.warn(moved.to_string()),
                None => return Ok(()),
            }
        }
        if let Some(project) = self.bridge.configured_project(&place) {
            self.reply.for_user.extend(project.upgrade_contract()?);
        }
        Ok(())
    }

    fn prompt(&mut self, prompt: &UserPromptSubmit) -> Result<()> {
        self.catch_up()?;
        let here = self.project_here()?;
        let is_notification = prompt.is_task_notification();
        let is_person = !is_notification && self.input.agent_id.is_none();
        let in_plan_mode = self.input.permission_mode.as_deref() == Some("plan");
        if let Some((_, contract)) = here.as_ref().filter(|_| !is_notification) {
            self.inject(contract, in_plan_mode);
        }
        let gated = here
            .filter(|(_, contract)| contract.verify != Mode::Off)
            .map(|(project, _)| project);
        if gated.is_none() && self.session.read().is_ok_and(|turn| turn.is_none()) {
            return Ok(());
        }
        let (host, input, now) = (self.host, self.input, self.bridge.now());
        self.update_turn(|turn| {
            // A turn that never got its Stop, and could not have changed anything, need not go on.
            let is_over = |turn: &mut OpenTurn| {
                turn.dormant || (turn.host_turn.as_deref() != input.turn() && !turn.can_write())
            };
            let turn = OpenTurn::renew(
                turn,
                |turn| is_person && is_over(turn),
                || OpenTurn::new(host, input, now),
            );
            if is_notification && !turn.before_tasks.is_empty() {
                turn.baselines.append(&mut turn.before_tasks);
                turn.used_writing_tool = true;
            }
            turn.used_writing_tool |= std::mem::take(&mut turn.dormant);
            turn.active = now;
            if is_person {
                (turn.host_turn, turn.in_plan_mode) =
                    (input.turn().map(str::to_owned), in_plan_mode);
                turn.hear_person(&prompt.prompt);
            }
            gated
                .iter()
                .filter_map(|project| turn.watch(project))
                .collect()
        })?;
        gated.map_or(Ok(()), |project| {
            project.notice_dead_review(&mut self.reply.for_user)
        })
    }

    fn compacted(&mut self) -> Result<()> {
        if let Some((_, contract)) = self.project_here()? {
            let was_planning = self
                .session
                .read()
                .is_ok_and(|turn| turn.is_some_and(|turn| turn.in_plan_mode));
            self.inject(
                &contract,
                self.input
                    .permission_mode
                    .as_deref()
                    .map_or(was_planning, |mode| mode == "plan"),
            );
        }
        Ok(())
    }

    fn inject(&mut self, contract: &Contract, in_plan_mode: bool) {
        if let Some(injection) = contract.injection(in_plan_mode, TEXT_LIMIT) {
            let left_out = (injection.left_out > 0).then(|| count(injection.left_out, "rule"));
            self.reply.for_user.extend(left_out.map(|rules| {
                format!("the last {rules} did not fit in {TEXT_LIMIT} bytes and reached no one.")
            }));
            self.reply.for_model.push(injection.text);
        }
    }

    fn before_tool(&mut self, tool: Tool<'_>) -> Result<()> {
        if !tool.can_write() && !matches!(tool, Tool::Plan { .. }) {
            return Ok(());
        }
        let is_on = |(_, contract): &(Project, Contract)| contract.verify != Mode::Off;
        let here = self.project_here()?;
        #[cfg(feature = "scout")]
        if let (Tool::Plan { plan, .. }, Some((project, contract))) = (tool, &here)
            && let Some(reason) = project.plan_objection(
                contract,
                &self.input.session_id,
                plan.unwrap_or_default(),
                &mut self.reply.for_user,
            )?
        {
            self.reply.for_model.push(reason);
            return Ok(());
        }
        let here = here.filter(is_on);
        match (tool, &here) {
            (Tool::Plan { plan, .. }, Some((project, contract))) => {
                return self.plan(project, contract, plan.unwrap_or_default());
            }
            (Tool::Plan { .. }, None) => return Ok(()),
            (Tool::Shell { command }, Some((_, contract))) if contract.gate.guard => {
                if let Some(reason) = guard::objection(command, contract.verify) {
                    self.reply.for_model.push(reason);
                    return Ok(());
                }
            }
            _ => {}
        }
        let named: Vec<_> = tool
            .written_paths()
            .iter()
            .map(|path| real_path(self.input.cwd.join(path).as_std_path()))
            .collect();
        let mut projects = Vec::from_iter(here.map(|(project, _)| project));
        for path in &named {
            let found = self
                .bridge
                .configured_project(path.parent().unwrap_or(path));
            if let Some(project) =
                found.filter(|found| projects.iter().all(|known| known.root() != found.root()))
            {
                projects.extend((project.contract()?.verify != Mode::Off).then_some(project));
            }
        }
        let is_noted = |turn: &OpenTurn| {
            turn.used_writing_tool
                && !turn.dormant
                && projects
                    .iter()
                    .all(|project| turn.baselines.contains_key(project.root()))
        };
        let needs_no_note = |turn: Option<OpenTurn>| {
            turn.map_or(projects.is_empty(), |turn| {
                named.is_empty() && is_noted(&turn)
            })
        };
        if (named.is_empty() || projects.is_empty()) && self.session.read().is_ok_and(needs_no_note)
        {
            return Ok(());
        }
        let (host, input, now) = (self.host, self.input, self.bridge.now());
        self.update_turn(|turn| {
            let turn = OpenTurn::renew(
                turn,
                |turn| turn.dormant && input.agent_id.is_none(),
                || OpenTurn::new(host, input, now),
            );
            let failures = projects
                .iter()
                .filter_map(|project| turn.watch(project))
                .collect();
            (turn.used_writing_tool, turn.dormant, turn.active) = (true, false, now);
            turn.edited
                .extend(named.iter().map(|path| (path.clone(), now)));
            failures
        })
    }

    /// Applies `change`, which returns the baselines that failed. After a damaged turn it starts a new one.
    pub fn update_turn(
        &mut self,
        change: impl Fn(&mut Option<OpenTurn>) -> Vec<String>,
    ) -> Result<()> {
        let failures = self.session.update(&change).or_else(|error| {
            self.reply.failure(error);
            self.session.update(&change)
        })?;
        failures
            .into_iter()
            .for_each(|failure| self.reply.failure(failure));
        Ok(())
    }
}
