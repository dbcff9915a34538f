//! `claude -p`, with only the tools that its access needs.

mod private_threads;
mod settings;

use std::{path::Path, process::Command};

use codex_peek_contract::ReviewerRun;
use codex_peek_hook_protocol::Version;
use codex_peek_rollout::{self as rollout, claude::Usage};
use serde::Deserialize as _;
use serde_json::Value;

use self::settings::UserSettings;
use super::{
    Ability, Access, Agent, AgentError, Call, Definition, Exchange, Model, ModelChoice, Program,
    ReviewingProgram, Stream, Thread, locate,
    models::{ask_for_models, items},
    off_limits,
    program::{TOPIC, diagnose_billing, key_in},
    run_quick_command,
    stream::{run_turn, text_of},
    tokens, variable,
};
use crate::sys::{Diagnosis, Environment, OrLog, files};

pub(super) const DEFINITION: Definition = Definition {
    name: "claude",
    ability: Ability::Reviewer(|environment| Box::new(Claude { environment })),
    log: Some(rollout::Agent::Claude),
    model_choice: ModelChoice::Alias,
    takes_effort: true,
    is_on_default_panel: true,
    login_remedy: "Run `claude auth login`",
};

/// The variables that can hold its API key.
const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];

/// The first version that has `--restricted`.
const OLDEST: Version = Version::new(2, 1, 248);

/// Where an administrator's policy is.
pub(crate) const POLICY_FOLDER: &str = if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

struct Claude<'a> {
    environment: &'a Environment,
}

impl Agent for Claude<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let home = self.environment.agent_home(rollout::Agent::Claude);
        if let Thread::Resume(id) | Thread::Fork(id) = call.thread {
            private_threads::bring_back(&home, id).or_log("cannot bring a thread back");
        }
        let command = self.command(call, Access::Read);
        let mut exchange = run_turn(command, call, |stream, event| {
            self.read_event(stream, event, call)
        });
        if call.effort.is_some()
            && let Some(thread) = &exchange.run.thread
        {
            exchange.run.effort = self.effort_used(thread);
        }
        exchange.run.microdollars = self.cost_of_call(&exchange.run, call.thread);

        if let Err(AgentError::Failed(_)) = exchange.answer
            && let Err(too_old) = self.require_version(call)
        {
            exchange.answer = Err(too_old);
        }
        if call.is_private
            && let Some(thread) = &exchange.run.thread
        {
            private_threads::put_away(&home, thread).or_log("cannot put a thread away");
        }
        exchange
    }
}

impl Program for Claude<'_> {
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = self.with_settings(call, access)?;
        // By default it retries a refused login for three minutes.
        command.env("CLAUDE_CODE_MAX_RETRIES", "2");
        // Else an `@.env` in a diff or a message would attach that file to the prompt.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        command
            .arg("-p")
            .args(strict_mcp_flag())
            .arg("--permission-mode");
        command.arg(if access == Access::Read {
            "dontAsk"
        } else {
            "acceptEdits"
        });
        command.args(["--output-format", "stream-json", "--verbose"]);
        let tools: &[&str] = match access {
            Access::Read if call.network => {
                &["--tools=Read,Grep,Glob,WebFetch", "--allowedTools=WebFetch"]
            }
            Access::Read => &["--tools=Read,Grep,Glob"],
            Access::Write => &["--tools=Read,Grep,Glob,Edit,Write"],
            Access::Shell => &[
                "--tools=Read,Grep,Glob,Edit,Write,Bash",
                "--allowedTools=Bash",
            ],
        };
        command.args(tools);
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

    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>) {
        match event["type"].as_str().unwrap_or_default() {
            "system" if event["subtype"] == "init" => {
                stream.start(&text_of(&event["session_id"]), call)
            }
            "assistant" => read_assistant_message(stream, &event["message"]),
            "user" => {
                for result in items(&event["message"]["content"]) {
                    if result["is_error"] != true {
                        stream.succeeded(&text_of(&result["tool_use_id"]), call);
                    }
                }
            }
            "result" => read_result(stream, event),
            _ => {}
        }
    }

    fn models(&self) -> Result<Vec<Model>, String> {
        const ARGUMENTS: &[&str] = &[
            "-p",
            "--safe-mode",
            "--restricted",
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
            "--verbose",
        ];
        const REQUEST: &str = r#"{"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}"#;

        let arguments = [ARGUMENTS, strict_mcp_flag().as_slice()].concat();
        let mut models = Vec::new();
        for reply in ask_for_models(
            self.environment,
            DEFINITION.name,
            &arguments,
            &format!("{REQUEST}\n"),
        )? {
            for model in items(&reply["response"]["response"]["models"]) {
                let Some(name) = model["value"].as_str() else {
                    continue;
                };
                let efforts = items(&model["supportedEffortLevels"])
                    .map(text_of)
                    .collect();
                models.push(Model {
                    name: name.into(),
                    is_listed: true,
                    efforts,
                });
            }
        }
        Ok(models)
    }
}

impl ReviewingProgram for Claude<'_> {
    fn variables(&self) -> Vec<String> {
        let names = [
            "ANTHROPIC_BASE_URL",
            "ANTHROPIC_BEDROCK_BASE_URL",
            "ANTHROPIC_CUSTOM_HEADERS",
            "ANTHROPIC_FOUNDRY_API_KEY",
            "ANTHROPIC_FOUNDRY_RESOURCE",
            "ANTHROPIC_MODEL",
            "ANTHROPIC_VERTEX_BASE_URL",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "CLAUDE_BIN",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CONFIG_DIR",
        ];
        names.into_iter().chain(KEYS).map(str::to_owned).collect()
    }

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        self.require_version(call)?;
        let mut command = self.with_settings(call, Access::Read)?;
        if let Some(key) = key_in(&command, &KEYS)
            && variable(&command, "ANTHROPIC_BASE_URL").is_some()
        {
            let message = format!("claude, through ANTHROPIC_BASE_URL with the key in {key}");
            return Ok(vec![Diagnosis::ok(TOPIC, message)]);
        }
        command.args(["auth", "status"]);
        Ok(vec![diagnose_billing(
            self.environment,
            call,
            command,
            &KEYS,
        )])
    }
}

impl Claude<'_> {
    fn require_version(&self, call: &Call<'_>) -> Result<(), AgentError> {
        // A program that cannot say its version has some other fault.
        let printed = run_quick_command(
            self.environment,
            DEFINITION.name,
            call.folder,
            &["--version"],
        );
        match Version::find_in(&printed.unwrap_or_default()) {
            Some(version) if version < OLDEST => Err(AgentError::TooOld(OLDEST)),
            _ => Ok(()),
        }
    }

    /// The program with the user's login, endpoint, model and denials, and with none of their other settings.
    fn with_settings(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, rollout::Agent::Claude, call.folder)?;
        let mut settings = UserSettings::read(self.environment, call)?;
        for name in &settings.unwanted_variables {
            command.env_remove(name);
        }
        command.envs(settings.variables.iter().cloned());
        let endpoint = variable(&command, "ANTHROPIC_BASE_URL");
        let has_gateway = endpoint.is_some_and(|url| {
            url.to_string_lossy().trim_end_matches('/') != "https://api.anthropic.com"
        });
        if call.apply_billing(&mut command, &KEYS, has_gateway) {
            settings.forget_api_key_helper();
        }
        if access == Access::Read {
            // Its tools reach nothing outside the project.
            settings.deny_reading(&off_limits::in_project(self.environment, call.folder));
        }
        command
            .args(["--safe-mode", "--restricted", "--settings"])
            .arg(settings.save(self.environment)?);
        Ok(command)
    }

    /// It reports what the whole thread has cost, so the total of each call is noted for the next.
    fn cost_of_call(&self, run: &ReviewerRun, thread: Thread<'_>) -> Option<u64> {
        let total = run.microdollars?;
        let note = |thread: &str| {
            self.environment
                .state_dir()
                .session_note("cost", thread.as_bytes())
        };
        let earlier = match thread {
            Thread::New => Some(0),
            Thread::Resume(id) | Thread::Fork(id) => files::load(&note(id))
                .or_log("cannot read a cost")
                .flatten(),
        };
        files::save(&note(run.thread.as_ref()?), &total).or_log("cannot note a cost");
        total.checked_sub(earlier?)
    }

    /// Only the transcript says which effort was really used.
    fn effort_used(&self, thread: &str) -> Option<String> {
        let home = self.environment.agent_home(rollout::Agent::Claude);
        rollout::find(rollout::Agent::Claude, &home, thread)?
            .last_turn()
            .or_log("cannot read the reviewer's effort from its log")?
            .effort
    }
}

/// Claude Code refuses this flag where an administrator lists the MCP servers. `--safe-mode` starts none of those.
fn strict_mcp_flag() -> Option<&'static str> {
    let is_managed = Path::new(POLICY_FOLDER).join("managed-mcp.json").exists();
    (!is_managed).then_some("--strict-mcp-config")
}

fn read_assistant_message(stream: &mut Stream, message: &Value) {
    // On a 404 Claude Code falls back to another model, so the one that answered counts.
    let model = text_of(&message["model"]);
    if model != "<synthetic>" {
        stream.run.model = Some(model);
    }
    for block in items(&message["content"]) {
        if block["type"] != "tool_use" || block["name"] == "StructuredOutput" {
            continue;
        }
        let target = ["file_path", "pattern", "url"]
            .iter()
            .find_map(|key| block["input"][key].as_str());
        let what = format!("{} {}", text_of(&block["name"]), target.unwrap_or_default());
        stream.open_calls.insert(text_of(&block["id"]), what);
    }
}

fn read_result(stream: &mut Stream, event: &Value) {
    let usage = Usage::deserialize(&event["usage"]).unwrap_or_default();
    stream.run.usage = tokens((&usage).into());
    let dollars = event["total_cost_usd"].as_f64();
    stream.run.microdollars = dollars.map(|dollars| (dollars * 1e6).round() as u64);

    let structured = &event["structured_output"];
    stream.answer = if structured.is_object() {
        structured.to_string()
    } else {
        text_of(&event["result"])
    };

    // An API error still has the subtype `success`.
    stream.ending = Some(if event["is_error"] == false {
        Ok(())
    } else if let Some(error) = event["errors"][0].as_str() {
        Err(error.to_owned())
    } else {
        Err(text_of(&event["result"]))
    });
}
