//! Antigravity's `agy`.

use std::{process::Command, time::Instant};

use codex_peek_contract::Tokens;
use serde_json::{Value, json};

use super::{
    Ability, Access, AgentError, Call, Definition, Model, ModelChoice, Program, Stream, as_text,
    locate, run_quick_command,
};
use crate::sys::Environment;

pub(super) const DEFINITION: Definition = Definition {
    name: "agy",
    ability: Ability::Worker(|environment| Box::new(Agy { environment })),
    log: None,
    model_choice: ModelChoice::Listed,
    takes_effort: true,
    is_on_default_panel: false,
    login_remedy: "Log in to agy",
};

struct Agy<'a> {
    environment: &'a Environment,
}

impl Program for Agy<'_> {
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, DEFINITION.name, call.folder)?;
        command.args(["--input-format", "stream-json"]);
        command.args(["--output-format", "stream-json"]);
        command.args(["--mode", "accept-edits"]);
        // Its own limit is five minutes by default. Set it beyond ours, so that ours is reached first.
        let time_left = call.deadline.saturating_duration_since(Instant::now());
        let seconds = time_left.as_secs_f64().ceil() + 60.0;
        command.arg(format!("--print-timeout={seconds}s"));

        if access == Access::Shell {
            command.arg("--dangerously-skip-permissions");
        }
        if let Some(model) = call.model {
            command.arg(format!("--model={model}"));
        }
        if let Some(effort) = call.effort {
            command.arg(format!("--effort={effort}"));
        }
        Ok(command)
    }

    fn input(&self, prompt: &str) -> String {
        let event = json!({"event": "user", "message": {"content": as_text(prompt)}});
        format!("{event}\n")
    }

    /// An event keeps its data in a field that is named after its kind.
    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>) {
        let kind = text(&event["event"]);
        let data = &event[kind];
        match kind {
            "init" => stream.run.model = data["model"].as_str().map(Into::into),
            "step_update" if data["step_type"] == "tool" => {
                stream.looked_at(text(&data["tool_name"]), call)
            }
            "result" => read_result(stream, data),
            _ => {}
        }
    }

    /// It prints a name at the start of each line.
    fn models(&self) -> Result<Vec<Model>, String> {
        let home = self.environment.home();
        let listing = run_quick_command(self.environment, DEFINITION.name, home, &["models"])?;
        let names = listing
            .lines()
            .filter_map(|line| line.split_whitespace().next());
        Ok(names.map(Model::named).collect())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn read_result(stream: &mut Stream, result: &Value) {
    stream.run.usage = Tokens {
        input: number(&result["usage"]["input_tokens"]),
        output: number(&result["usage"]["output_tokens"]),
        ..Tokens::default()
    };
    stream.run.thread = result["conversation_id"].as_str().map(Into::into);
    stream.answer = text(&result["response"]).into();
    stream.ending = Some(ending(result));
}

/// Whether the turn succeeded, or else the most specific reason that the result gives.
fn ending(result: &Value) -> Result<(), String> {
    if result["status"] == "SUCCESS" {
        return Ok(());
    }
    for key in ["error", "finished_reason", "status"] {
        let reason = text(&result[key]);
        if !reason.is_empty() {
            return Err(reason.into());
        }
    }
    Err("no status".into())
}
