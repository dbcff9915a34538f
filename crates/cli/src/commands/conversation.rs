//! `show`, which prints a session's conversation with its secrets masked.

use std::{path::Path, thread, time::Duration};

use codex_peek_bridge_core::Error;
use codex_peek_contract::{
    secrets::{mask, mask_json},
    text::{count, one_line},
};
use codex_peek_rollout::{Conversation, Event, Log, Step, Update};
use console::style;
use serde_json::{Value, json};

use super::Context;
use crate::output::{Report, Result, indented, number, print, safe};

pub fn show(context: &Context, id: Option<&str>, follow: bool) -> Result {
    let log = match id {
        Some(id) => context.bridge.find_log(id, None)?,
        None => context.project()?.linked_log().ok_or(Error::Refused(
            "no linked session has a log; give an id from `codex-peek find`".into(),
        ))?,
    };
    if follow {
        return follow_log(&log, context.json);
    }

    let conversation = log.conversation()?;
    if context.json {
        return Ok(Report::new("", masked(json!(conversation))));
    }
    let text = describe(context, &log, &conversation);
    Ok(Report::only_text(mask(&text)))
}

fn masked(mut json: Value) -> Value {
    mask_json(&mut json);
    json
}

fn describe(context: &Context, log: &Log, conversation: &Conversation) -> String {
    let mut text = heading(context, log, conversation);
    for turn in &conversation.turns {
        if let Some(prompt) = &turn.prompt {
            text += &quoted_prompt(prompt);
        }
        for step in &turn.steps {
            text += &describe_step(step);
        }
        for file in &turn.files_changed {
            text += &changed_file(file);
        }
    }

    for skipped in conversation.skipped.iter().take(20) {
        text += &aside(&skipped.to_string());
    }
    text
}

fn heading(context: &Context, log: &Log, conversation: &Conversation) -> String {
    let mut facts = vec![format!("{} session {}", log.agent, log.id())];
    if let Some(cwd) = &conversation.header.cwd {
        facts.push(context.display_path(cwd));
    }
    facts.extend(conversation.model.clone());
    facts.extend(conversation.effort.clone());
    facts.push(format!("{} tokens", number(conversation.usage.total())));
    if let Some(left) = conversation.context_left() {
        facts.push(format!("{} of context left", number(left)));
    }
    format!("{}\n", style(safe(facts.join(" · "))).dim())
}

fn describe_step(step: &Step) -> String {
    match step {
        Step::Answer(answer) => indented(&safe(answer), ""),
        Step::Tool(call) => {
            let mut text = tool_call(&call.name, &call.input);
            if let Some(output) = &call.output {
                text += &tool_failure(call.ok, output);
            }
            text
        }
        Step::Error(error) => aside(&format!("error: {error}")),
        Step::Interrupted => aside("interrupted"),
        _ => aside("compacted"),
    }
}

/// Prints the log as it grows, until it is gone or stdout is closed.
fn follow_log(log: &Log, as_json: bool) -> Result {
    let mut follower = log.follow();
    loop {
        // The callback cannot return an error, so the first one is kept until the poll ends.
        let mut printed = Ok(());
        let polled = follower.poll(|update| {
            let text = if as_json {
                update_json(update).to_string()
            } else {
                describe_update(update)
            };
            if printed.is_ok() {
                printed = print(&text);
            }
        });

        if polled.is_err() && !log.path.exists() {
            let text = aside("the session was archived or deleted");
            return Ok(Report::new(text, json!({ "gone": true })));
        }
        polled?;
        printed?;
        thread::sleep(Duration::from_millis(200));
    }
}

fn update_json(update: Update) -> Value {
    match update {
        Update::Entry(entry) => masked(json!(entry)),
        Update::Skipped(skipped) => json!({ "skipped": skipped }),
        _ => json!({ "replaced": true }),
    }
}

fn describe_update(update: Update) -> String {
    match update {
        Update::Entry(entry) => mask(&describe_event(&entry.event)).into_owned(),
        Update::Skipped(skipped) => aside(&skipped.to_string()),
        _ => aside("the log was replaced, and starts again"),
    }
}

fn describe_event(event: &Event) -> String {
    match event {
        Event::Prompt(text) => quoted_prompt(text),
        Event::Answer(text) => indented(&safe(text), ""),
        Event::ToolCall { name, input, .. } => tool_call(name, input),
        Event::ToolResult { ok, output, .. } => tool_failure(*ok, output),
        Event::FilesChanged(files) => files.iter().map(|file| changed_file(file)).collect(),
        Event::Error(error) => aside(&format!("error: {error}")),
        Event::RolledBack(turns) => aside(&format!("the last {} undone", count(*turns, "turn"))),
        Event::Interrupted => aside("interrupted"),
        Event::Compacted => aside("compacted"),
        _ => String::new(),
    }
}

fn quoted_prompt(text: &str) -> String {
    let quoted = indented(&safe(text), "> ");
    format!("\n{}\n", style(quoted.trim_end()).bold())
}

/// The tool's name with its most telling argument, or else with its whole input.
fn tool_call(name: &str, input: &Value) -> String {
    let main_argument = ["command", "cmd", "file_path", "pattern", "description"]
        .iter()
        .find_map(|key| input[key].as_str());
    let detail = match main_argument.or(input.as_str()) {
        Some(text) => shortened(text, 200),
        None => shortened(&input.to_string(), 200),
    };
    format!("  {} {detail}\n", style(one_line(name, 60)).cyan())
}

/// The output of a tool that failed. Any other tool's output is left out.
fn tool_failure(ok: Option<bool>, output: &str) -> String {
    if ok == Some(false) {
        format!(
            "    {} {}\n",
            style("failed:").red(),
            shortened(output, 200)
        )
    } else {
        String::new()
    }
}

fn changed_file(file: &Path) -> String {
    aside(&format!("changed {}", file.display()))
}

/// A dim line in parentheses, for what happened around the conversation.
fn aside(text: &str) -> String {
    format!("  {}\n", style(format!("({})", shortened(text, 400))).dim())
}

/// The start of `text` on one line. It is masked first, since the start of a secret may no longer look like one.
fn shortened(text: &str, limit: usize) -> String {
    one_line(&mask(text), limit)
}
