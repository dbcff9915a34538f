//! Reads how a DSH run ended from its session log.
//!
//! The exit code does not tell: DSH exits with 0 even after a SIGTERM, or after an approval that no one could give.

use std::{path::Path, time::SystemTime};

use codex_peek_rollout::{self as rollout, Agent, Log, Record, dsh::Item};
use serde_json::Value;
use tracing::debug;

use super::CALLS_LIMIT;
use crate::{
    agent::{Stream, tokens},
    sys::Environment,
};

/// Fills `stream` from the log of the session that ran in `worktree`, if there is one, and returns its tool calls.
pub(super) fn read_log(
    environment: &Environment,
    worktree: &Path,
    started: SystemTime,
    stream: &mut Stream,
) -> Option<String> {
    let logs = logs_since(environment, worktree, started)?;
    let (log, conversation) = logs
        .iter()
        .find_map(|log| Some((log, main_conversation(log)?)))?;

    stream.run.thread = Some(conversation.header.id);
    stream.run.model = conversation.model;
    stream.run.effort = conversation.effort;
    // The tokens of subagents count too.
    stream.run.usage = tokens(rollout::Usage::count(&logs).total());

    read_records(log, stream)
}

/// The logs of the sessions in `worktree` that were written to since `started`.
fn logs_since(environment: &Environment, worktree: &Path, started: SystemTime) -> Option<Vec<Log>> {
    // File times lag behind the clock, so allow for some slack.
    let since = jiff::Timestamp::try_from(started).ok()? - jiff::SignedDuration::from_secs(2);
    let newest_first = rollout::discover(Agent::Dsh, &environment.agent_home(Agent::Dsh)).logs;
    let logs = newest_first
        .into_iter()
        .take_while(|log| log.modified().is_ok_and(|time| time >= since))
        .filter(|log| log.cwd().is_ok_and(|cwd| cwd.as_deref() == Some(worktree)))
        .collect();
    Some(logs)
}

/// The last turn in `log`, unless the log is a subagent's or cannot be read.
fn main_conversation(log: &Log) -> Option<rollout::Conversation> {
    match log.last_turn() {
        Ok(conversation) if conversation.header.is_subagent => None,
        Ok(conversation) => Some(conversation),
        Err(error) => {
            debug!(%error, "skipped a DSH log that cannot be read");
            None
        }
    }
}

/// Sets the ending of `stream`, and returns the tool calls and their results as text.
fn read_records(log: &Log, stream: &mut Stream) -> Option<String> {
    let records = log
        .records()
        .inspect_err(|error| debug!(%error, "cannot read the records of a DSH log"))
        .ok()?;

    let mut calls = String::new();
    let mut first_denial = None;
    let mut ending = Err("its log has no end of the turn".to_owned());
    for record in records {
        // A damaged record is skipped, since the others may still tell how the turn ended.
        let Ok(Record::Dsh(record)) = record else {
            continue;
        };
        match record.item {
            Item::ToolCall(call) if calls.len() < CALLS_LIMIT => calls += &call.arguments,
            Item::ToolResult(result) if calls.len() < CALLS_LIMIT => {
                calls += &result.content.to_string()
            }
            Item::TurnEnd(reason) => ending = crate::dsh::outcome(&reason),
            Item::Unknown(row) if row.kind == "approval/decided" && first_denial.is_none() => {
                first_denial = denial(row.json.get());
            }
            _ => {}
        }
    }

    if ending.is_ok()
        && let Some(outcome) = first_denial
    {
        ending = Err(format!("it needed an approval, which was {outcome}"));
    }
    stream.ending = Some(ending);
    Some(calls)
}

/// The outcome in an `approval/decided` row, unless it allowed the action.
fn denial(row: &str) -> Option<String> {
    let row: Value = serde_json::from_str(row).unwrap_or_default();
    let outcome = row["data"]["outcome"].as_str()?;
    if outcome.starts_with("allow") {
        return None;
    }
    Some(outcome.to_owned())
}
