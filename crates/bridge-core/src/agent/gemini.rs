//! Gemini CLI, headless.

use std::{io, path::PathBuf, process::Command};

use codex_peek_contract::Tokens;
use serde_json::Value;

use super::{Access, Agent, AgentError, Call, Exchange, Stream, Thread, converse};
use crate::{Environment, environment::GEMINI_KEYS, files};

/// A workspace's settings beat the user's.
const SETTINGS: &str = r#"{"hooksConfig": {"enabled": false}, "skills": {"enabled": false},
"experimental": {"enableAgents": false}}"#;
/// An admin policy beats any rule of the user's that allows a command.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"#;

pub(crate) struct Gemini<'a>(pub &'a Environment);

impl Agent for Gemini<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let prompt = format!("The project is in {}.\n\n{}", call.folder.display(), literal(call.prompt));
        let call = &Call { prompt: &prompt, ..*call };
        converse("gemini", self.command(call, Access::Read), &GEMINI_KEYS, call, |stream, event| {
            hear(stream, &event, call)
        })
    }
}

impl Gemini<'_> {
    pub fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = self.0.agent("gemini", call.folder)?;
        // It does not start in a folder that it does not trust.
        command.args(["--output-format", "stream-json", "--skip-trust", "--approval-mode"]);
        match access {
            Access::Shell => command.arg("yolo"),
            Access::Write => command.arg("auto_edit"),
            // Trusting the project would run its hooks and servers, so a reader starts in a folder of ours.
            Access::Read => {
                let seat = self.seat().map_err(|error| AgentError::Failed(error.to_string()))?;
                // The flag comes too late for the folder's settings to count.
                command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
                command.args(["default", "--extensions=none", "--allowed-mcp-server-names=none", "--admin-policy"]);
                command.arg(seat.join("policy.toml")).arg("--include-directories").arg(call.folder).current_dir(seat)
            }
        };
        command.args(call.model.map(|model| format!("--model={model}")));
        match call.thread {
            Thread::New => &mut command,
            Thread::Resume(id) => command.arg(format!("--resume={id}")),
            Thread::Fork(_) => return Err(AgentError::ThreadGone),
        };
        Ok(command)
    }

    fn seat(&self) -> io::Result<PathBuf> {
        let folder = self.0.state.join("gemini");
        files::ensure(&folder.join(".gemini/settings.json"), SETTINGS.as_bytes())?;
        files::ensure(&folder.join("policy.toml"), POLICY.as_bytes()).map(|()| folder)
    }
}

/// It would attach the file that any `@path` names, be it in a diff or in a model's words.
pub(crate) fn literal(prompt: &str) -> String {
    let note = if prompt.contains('@') { "In this message, read each `\\@` as the at sign alone.\n" } else { "" };
    format!("{note}{}", prompt.replace('@', "\\@"))
}

pub(crate) fn hear(stream: &mut Stream, event: &Value, call: &Call<'_>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match event["type"].as_str().unwrap_or_default() {
        "init" => {
            stream.start(&text(&event["session_id"]), call);
            stream.run.model = event["model"].as_str().map(Into::into);
        }
        "message" if event["role"] == "assistant" => stream.answer += &text(&event["content"]),
        "tool_use" => {
            stream.answer.clear();
            let target = ["file_path", "command", "pattern"].iter().find_map(|key| event["parameters"][key].as_str());
            let what = format!("{} {}", text(&event["tool_name"]), target.unwrap_or_default());
            stream.open_calls.insert(text(&event["tool_id"]), what);
        }
        "tool_result" if event["status"] == "success" => stream.succeeded(&text(&event["tool_id"]), call),
        "result" => {
            let [input, cache_read, output] =
                ["input", "cached", "output_tokens"].map(|key| event["stats"][key].as_u64().unwrap_or(0));
            stream.run.usage = Tokens { input, cache_read, cache_write: 0, output };
            let failure = event["error"]["message"].as_str().unwrap_or("its turn ended with an error");
            stream.ending = Some(if event["status"] == "success" { Ok(()) } else { Err(failure.into()) });
        }
        _ => {}
    }
}
