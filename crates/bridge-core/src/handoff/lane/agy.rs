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
    // Its own limit is five minutes. Ours comes first.
    command.arg(format!("--print-timeout={}s", lane.timeout.as_secs() + 60));
    command.args(lane.shell.then_some("--dangerously-skip-permissions"));
    command.args(lane.model.as_ref().map(|model| format!("--model={model}")));
    command.args(
        lane.effort
            .as_ref()
            .map(|effort| format!("--effort={effort}")),
    );
    command
}

/// Each event has its data under its own name.
pub(super) fn read_event(stream: &mut Stream, event: &Value, call: &Call<'_>) {
    let kind = text(&event["event"]);
    let data = &event[kind];
    match kind {
        "init" => stream.run.model = data["model"].as_str().map(Into::into),
        "step_update" if data["step_type"] == "tool" => {
            stream.looked_at(text(&data["tool_name"]), call)
        }
        "result" => {
            let [input, output] =
                ["input_tokens", "output_tokens"].map(|key| number(&data["usage"][key]));
            stream.run.usage = Tokens {
                input,
                output,
                ..Tokens::default()
            };
            (stream.run.thread, stream.answer) = (
                data["conversation_id"].as_str().map(Into::into),
                text(&data["response"]).into(),
            );
            let failure = ["error", "finished_reason", "status"]
                .iter()
                .map(|key| text(&data[key]))
                .find(|text| !text.is_empty());
            stream.ending = Some(if data["status"] == "SUCCESS" {
                Ok(())
            } else {
                Err(failure.unwrap_or("no status").into())
            });
        }
        _ => {}
    }
}
