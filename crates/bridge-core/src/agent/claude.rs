//! `claude -p`, with only the tools that its access needs.

use std::process::Command;

use codex_peek_rollout::{self as rollout, claude::Usage};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Access, Agent, AgentError, Call, Exchange, Stream, Thread, claude_settings::UserSettings,
    converse, off_limits, tokens, variable,
};
use crate::{Environment, environment::CLAUDE_KEYS};

pub(crate) struct Claude<'a>(pub &'a Environment);

impl Agent for Claude<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let mut exchange = converse(
            "claude",
            self.command(call, Access::Read),
            call,
            |stream, event| hear(stream, &event, call),
        );
        // Only the transcript says which effort was really used.
        if let Some(thread) = exchange
            .run
            .thread
            .as_deref()
            .filter(|_| call.effort.is_some())
        {
            let log = rollout::find(
                rollout::Agent::Claude,
                &self.0.agent_home(rollout::Agent::Claude),
                thread,
            );
            exchange.run.effort = log.and_then(|log| log.last_turn().ok()?.effort);
        }
        exchange
    }
}

impl Claude<'_> {
    /// The program with the user's login, endpoint, model and denials, and with none of their other settings.
    pub fn with_settings(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = self.0.agent(rollout::Agent::Claude, call.folder)?;
        let mut settings = UserSettings::read(self.0, call)?;
        for name in &settings.unwanted_variables {
            command.env_remove(name);
        }
        command.envs(settings.variables.iter().cloned());
        let endpoint = variable(&command, "ANTHROPIC_BASE_URL");
        let has_gateway = endpoint.is_some_and(|url| {
            url.to_string_lossy().trim_end_matches('/') != "https://api.anthropic.com"
        });
        if call.apply_billing(&mut command, &CLAUDE_KEYS, has_gateway) {
            settings.forget_api_key_helper();
        }
        if access == Access::Read {
            // Its tools reach nothing outside the project.
            settings.deny_reading(&off_limits::in_project(self.0, call.folder));
        }
        command
            .args(["--safe-mode", "--restricted", "--settings"])
            .arg(settings.save(self.0)?);
        Ok(command)
    }

    pub fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = self.with_settings(call, access)?;
        // By default it retries a refused login for three minutes.
        command.env("CLAUDE_CODE_MAX_RETRIES", "2");
        // Else an `@.env` in a diff or a message would attach that file to the prompt.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        command.args(["-p", "--strict-mcp-config", "--permission-mode"]);
        command.arg(if access == Access::Read {
            "dontAsk"
        } else {
            "acceptEdits"
        });
        command.args(["--output-format", "stream-json", "--verbose"]);
        command.args::<&[&str], _>(match access {
            Access::Read if call.network => {
                &["--tools=Read,Grep,Glob,WebFetch", "--allowedTools=WebFetch"]
            }
            Access::Read => &["--tools=Read,Grep,Glob"],
            Access::Write => &["--tools=Read,Grep,Glob,Edit,Write"],
            Access::Shell => &[
                "--tools=Read,Grep,Glob,Edit,Write,Bash",
                "--allowedTools=Bash",
            ],
        });
        command.args(call.model.map(|model| format!("--model={model}")));
        command.args(call.effort.map(|effort| format!("--effort={effort}")));
        // On one line, since Windows' shims cut an argument at its first line end.
        command.args(
            call.schema
                .map(|schema| format!("--json-schema={}", schema.replace(['\r', '\n'], ""))),
        );
        match call.thread {
            Thread::New => &mut command,
            Thread::Resume(id) => command.args(["--resume", id]),
            Thread::Fork(id) => command.args(["--fork-session", "--resume", id]),
        };
        Ok(command)
    }
}

pub(crate) fn hear(stream: &mut Stream, event: &Value, call: &Call<'_>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let blocks = event["message"]["content"].as_array().into_iter().flatten();
    match event["type"].as_str().unwrap_or_default() {
        "system" if event["subtype"] == "init" => stream.start(&text(&event["session_id"]), call),
        "assistant" => {
            // On a 404 Claude Code falls back to another model, so the one that answered counts.
            stream.run.model = Some(text(&event["message"]["model"]))
                .filter(|model| model != "<synthetic>")
                .or(stream.run.model.take());
            for block in blocks
                .filter(|block| block["type"] == "tool_use" && block["name"] != "StructuredOutput")
            {
                let target = ["file_path", "pattern", "url"]
                    .iter()
                    .find_map(|key| block["input"][key].as_str());
                stream.open_calls.insert(
                    text(&block["id"]),
                    format!("{} {}", text(&block["name"]), target.unwrap_or_default()),
                );
            }
        }
        "user" => {
            let succeeded = blocks.filter(|block| block["is_error"] != true);
            succeeded.for_each(|block| stream.succeeded(&text(&block["tool_use_id"]), call));
        }
        "result" => {
            stream.run.usage =
                tokens((&Usage::deserialize(&event["usage"]).unwrap_or_default()).into());
            let structured = &event["structured_output"];
            stream.answer = if structured.is_object() {
                structured.to_string()
            } else {
                text(&event["result"])
            };
            // An API error still has the subtype `success`.
            let failure = event["errors"][0]
                .as_str()
                .map_or_else(|| text(&event["result"]), str::to_owned);
            stream.ending = Some(if event["is_error"] == false {
                Ok(())
            } else {
                Err(failure)
            });
        }
        _ => {}
    }
}
