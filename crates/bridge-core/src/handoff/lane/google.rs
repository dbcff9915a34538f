//! Gemini CLI and Antigravity's `agy`.

use std::process::Command;

use codex_peek_contract::Tokens;
use serde_json::Value;

use super::Lane;
use crate::{Call, agent::Stream};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(super) fn gemini(mut command: Command, lane: &Lane) -> Command {
    // In a folder that it does not trust, it refuses every edit.
    command.args(["--output-format", "stream-json", "--skip-trust", "--approval-mode"]);
    command
        .arg(if lane.shell { "yolo" } else { "auto_edit" })
        .args(lane.model.as_ref().map(|model| format!("--model={model}")));
    command
}

pub(super) fn hear_gemini(stream: &mut Stream, event: &Value, call: &Call<'_>) {
    match text(&event["type"]) {
        "init" => {
            stream.start(text(&event["session_id"]), call);
            stream.run.model = event["model"].as_str().map(Into::into);
        }
        "message" if event["role"] == "assistant" => stream.answer += text(&event["content"]),
        "tool_use" => {
            stream.answer.clear();
            let target = ["file_path", "command", "pattern"].iter().find_map(|key| event["parameters"][key].as_str());
            stream.looked_at(&format!("{} {}", text(&event["tool_name"]), target.unwrap_or_default()), call);
        }
        "result" => {
            let [input, cache_read, output] =
                ["input", "cached", "output_tokens"].map(|key| number(&event["stats"][key]));
            stream.run.usage = Tokens { input, cache_read, cache_write: 0, output };
            let failure = event["error"]["message"].as_str().unwrap_or("its turn ended with an error");
            stream.ending = Some(if event["status"] == "success" { Ok(()) } else { Err(failure.into()) });
        }
        _ => {}
    }
}

pub(super) fn agy(mut command: Command, lane: &Lane) -> Command {
    command.args(["--input-format", "stream-json", "--output-format", "stream-json", "--mode", "accept-edits"]);
    // Its own limit is five minutes. Ours comes first.
    command.arg(format!("--print-timeout={}s", lane.timeout.as_secs() + 60));
    command.args(lane.shell.then_some("--dangerously-skip-permissions"));
    command.args(lane.model.as_ref().map(|model| format!("--model={model}")));
    command.args(lane.effort.as_ref().map(|effort| format!("--effort={effort}")));
    command
}

/// Each event has its data under its own name.
pub(super) fn hear_agy(stream: &mut Stream, event: &Value, call: &Call<'_>) {
    let kind = text(&event["event"]);
    let data = &event[kind];
    match kind {
        "init" => stream.run.model = data["model"].as_str().map(Into::into),
        "step_update" if data["step_type"] == "tool" => stream.looked_at(text(&data["tool_name"]), call),
        "result" => {
            let [input, output] = ["input_tokens", "output_tokens"].map(|key| number(&data["usage"][key]));
            stream.run.usage = Tokens { input, output, ..Tokens::default() };
            (stream.run.thread, stream.answer) =
                (data["conversation_id"].as_str().map(Into::into), text(&data["response"]).into());
            let failure =
                ["error", "finished_reason", "status"].iter().map(|key| text(&data[key])).find(|text| !text.is_empty());
            stream.ending =
                Some(if data["status"] == "SUCCESS" { Ok(()) } else { Err(failure.unwrap_or("no status").into()) });
        }
        _ => {}
    }
}
