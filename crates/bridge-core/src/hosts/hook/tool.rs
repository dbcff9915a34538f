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
            let whole = self
                .support
                .read_plan(self.gate.environment(), self.caller.session, path);
            let plan = whole.as_deref().or(plan).unwrap_or_default();
            return Ok(self.gate.before_tool(&self.caller, ToolUse::Plan(plan)));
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
            return Ok(Reply::default());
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
