//! DSH exits with 0 after a SIGTERM and after an approval that no one could give, so only its log tells.

use std::{path::Path, time::SystemTime};

use codex_peek_rollout::{self as rollout, Agent, Record, dsh::Item};
use serde_json::Value;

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
    // File times lag behind the clock.
    let since = jiff::Timestamp::try_from(started).ok()? - jiff::SignedDuration::from_secs(2);
    let recent = rollout::discover(Agent::Dsh, &environment.agent_home(Agent::Dsh))
        .logs
        .into_iter();
    let recent = recent.take_while(|log| log.modified().is_ok_and(|time| time >= since));
    let logs: Vec<_> = recent
        .filter(|log| log.cwd().is_ok_and(|cwd| cwd.as_deref() == Some(worktree)))
        .collect();
    let mut conversations = logs
        .iter()
        .filter_map(|log| Some((log, log.last_turn().ok()?)));
    let (log, conversation) =
        conversations.find(|(_, conversation)| !conversation.header.is_subagent)?;
    (stream.run.thread, stream.run.model, stream.run.effort) = (
        Some(conversation.header.id),
        conversation.model,
        conversation.effort,
    );
    stream.run.usage = tokens(rollout::Usage::count(&logs).total());

    let (mut calls, mut denial, mut ending) = (
        String::new(),
        None,
        Err("its log has no end of the turn".to_owned()),
    );
    for record in log.records().ok()?.flatten() {
        let Record::Dsh(record) = record else {
            continue;
        };
        match record.item {
            Item::ToolCall(call) if calls.len() < CALLS_LIMIT => calls += &call.arguments,
            Item::ToolResult(result) if calls.len() < CALLS_LIMIT => {
                calls += &result.content.to_string()
            }
            Item::TurnEnd(reason) => ending = crate::dsh::outcome(&reason),
            Item::Unknown(row) if row.kind == "approval/decided" => {
                let row: Value = serde_json::from_str(row.json.get()).unwrap_or_default();
                denial = denial.or(row["data"]["outcome"]
                    .as_str()
                    .filter(|outcome| !outcome.starts_with("allow"))
                    .map(str::to_owned));
            }
            _ => {}
        }
    }
    let denial = denial.map(|outcome| Err(format!("it needed an approval, which was {outcome}")));
    stream.ending = Some(ending.and(denial.unwrap_or(Ok(()))));
    Some(calls)
}
