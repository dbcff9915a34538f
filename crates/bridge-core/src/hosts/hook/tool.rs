//! From a host's tool call to what it means for the gate.

use std::path::Path;

use codex_peek_contract::{Mode, TaskKind};
use codex_peek_hook_protocol::{
    Tool,
    event::{PostToolUse, PreToolUse},
};
use serde_json::Value;

use super::Hook;
use crate::{
    gate::{Reply, ToolUse},
    hosts::{guard, pushes::pushes_in},
    sys::Result,
};

impl Hook<'_> {
    pub(super) fn before_call(&self, call: &PreToolUse) -> Result<Reply> {
        let reply = if self.support.separate_subagent_tool() == Some(&call.tool_name) {
            self.gate.before_tool(&self.caller, ToolUse::Command(""))
        } else {
            self.before_tool(call.tool())?
        };
        if self.support.may_end_run(call) {
            self.note(|notes| notes.may_end_run = true)?;
        }
        if !reply.holds() && self.support.starts_unlisted_task(call) {
            self.note(|notes| notes.unlisted_tasks += 1)?;
        }
        Ok(reply)
    }

    /// Keeps the user's answers to the model's questions for the reviewer.
    pub(super) fn after_call(&self, call: &PostToolUse) -> Result<Reply> {
        if self.support.question_tool() == Some(&call.tool_name)
            && let Some(response) = &call.tool_response
            && let Some(turn) = self.session().read()?
        {
            let for_model = ["text_result_for_llm", "llmContent"]
                .iter()
                .find_map(|key| response.get(key));
            let answer = match for_model.unwrap_or(response) {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let text = format!("Asked: {}\n{answer}", call.tool_input);
            self.session()
                .log_task(&turn, |log| log.add(TaskKind::Answers, &text));
        }
        Ok(Reply::default())
    }

    pub(super) fn before_tool(&self, tool: Tool<'_>) -> Result<Reply> {
        if let Tool::Plan { plan, path } = tool {
            let path = path.map(AsRef::as_ref);
            let file = self
                .support
                .read_plan(self.gate.environment(), self.caller.session, path);
            // The user approves what the call says, and the file may be older or say more.
            let parts: Vec<_> = plan.into_iter().chain(file.as_deref()).collect();
            return Ok(self
                .gate
                .before_tool(&self.caller, ToolUse::Plan(&parts.join("\n\n"))));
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

        if self.is_unknown_subagent() {
            return Ok(self.before_subagents_call(tool));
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

    /// A subagent with a session of its own has no turn whose work could be reviewed before a push.
    fn before_subagents_call(&self, tool: Tool<'_>) -> Reply {
        let mut reply = Reply::default();
        if let Tool::Shell { command } = tool
            && !pushes_in(command, self.caller.folder, self.gate.environment().home()).is_empty()
            && let Some(Ok(contract)) = self.checkout_here().map(|checkout| checkout.contract())
            && contract.verify != Mode::Off
            && contract.gate.before_push
        {
            let reason = "codex-peek reviews work before it is pushed, and cannot do so for a subagent here. \
                Leave the push to the main agent.";
            reply.for_implementer.push(reason.into());
        }
        reply
    }

    fn guard_objection(&self, command: &str) -> Result<Option<String>> {
        if !guard::may_object(command) {
            return Ok(None);
        }
        let Some(checkout) = self.checkout_here() else {
            return Ok(None);
        };
        let contract = checkout.contract()?;
        if contract.verify == Mode::Off || !contract.gate.guard {
            return Ok(None);
        }
        Ok(guard::objection(command, contract.verify))
    }
}
