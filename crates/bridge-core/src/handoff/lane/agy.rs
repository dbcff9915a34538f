//! Antigravity's `agy`.

use std::process::Command;

use codex_peek_contract::Tokens;
use serde_json::Value;

use super::Lane;
use crate::agent::{Call, Stream};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(super) fn command(mut command: Command, lane: &Lane) -> Command {
    command.args([
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
        "--mode",
        "accept-edits",
    ]);
    // Its own limit is five minutes by default. Set it beyond ours, so that ours is reached first.
    command.arg(format!("--print-timeout={}s", lane.timeout.as_secs() + 60));

    if lane.shell {
        command.arg("--dangerously-skip-permissions");
    }
    if let Some(model) = &lane.model {
        command.arg(format!("--model={model}"));
    }
    if let Some(effort) = &lane.effort {
        command.arg(format!("--effort={effort}"));
    }
    command
}

/// Adds one event to `stream`. An event keeps its data in a field that is named after its kind.
pub(super) fn read_event(stream: &mut Stream, event: &Value, call: &Call<'_>) {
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
