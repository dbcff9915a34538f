//! `find`, `show`, `link` and `unlink`.

use std::{thread, time::Duration};

use codex_peek_bridge_core::{Error, SessionQuery};
use codex_peek_contract::{
    secrets::{mask, mask_json},
    text::{one_line, tail},
};
use codex_peek_rollout::{Agent, Conversation, Event, Log, Step, Update};
use console::style;
use serde_json::{Value, json};

use super::Context;
use crate::output::{Report, Result, age, indented, lines, number, print, safe, table};

pub fn find(
    context: &Context,
    search: Option<String>,
    agent: Option<Agent>,
    limit: usize,
) -> Result {
    let sessions = context.bridge.sessions(
        context.project()?.root(),
        &SessionQuery {
            agent,
            search,
            limit,
            ..SessionQuery::default()
        },
    );
    let rows = sessions.iter().map(|session| {
        let summary = &session.summary;
        let folder = summary
            .header
            .cwd
            .as_ref()
            .map(|cwd| tail(&context.short(cwd), 32).into_owned());
        let [model, prompt] = [(&summary.model, 30), (&summary.first_prompt, 120)]
            .map(|(text, limit)| one_line(text.as_deref().unwrap_or("-"), limit));
        vec![
            one_line(session.log.id(), 60),
            session.log.agent.to_string(),
            age(session.modified),
            model,
            folder.unwrap_or_default(),
            prompt,
        ]
    });
    let text = if sessions.is_empty() {
        "No sessions found.".into()
    } else {
        table(
            &[
                "Session",
                "Agent",
                ">Age",
                "Model",
                "Folder",
                "First prompt",
            ],
            rows,
        )
    };
    Ok(Report::new(text, json!({ "sessions": sessions })))
}

pub fn link(context: &Context, id: Option<&str>) -> Result {
    let project = context.project()?;
    let link = id.map_or_else(|| project.link_last(), |id| project.link_to(id))?;
    Ok(Report::new(
        format!(
            "Reviews and questions now go to the {} session {}.",
            link.agent,
            safe(&link.thread)
        ),
        link,
    ))
}

pub fn unlink(context: &Context) -> Result {
    let link = context.project()?.unlink()?;
    let text = link
        .as_ref()
        .map_or("No session was linked.".into(), |link| {
            format!(
                "Unlinked {}. Each change now gets a fresh session.",
                safe(&link.thread)
            )
        });
    Ok(Report::new(text, json!({ "unlinked": link })))
}

pub fn show(context: &Context, id: Option<&str>, follow: bool) -> Result {
    let log = match id {
        Some(id) => context.bridge.find_log(id, None)?,
        None => context.project()?.linked_log().ok_or(Error::Refused(
            "no linked session has a log; give an id from `codex-peek find`".into(),
        ))?,
    };
    if follow {
        return keep_showing(&log, context.json);
    }
    let conversation = log.conversation()?;
    if context.json {
        return Ok(Report::new("", masked(json!(conversation))));
    }
    Ok(Report::raw(mask(&describe(context, &log, &conversation))))
}

fn masked(mut json: Value) -> Value {
    mask_json(&mut json);
    json
}

fn describe(context: &Context, log: &Log, conversation: &Conversation) -> String {
    let facts = [
        Some(format!("{} session {}", log.agent, log.id())),
        conversation
            .header
            .cwd
            .as_ref()
            .map(|cwd| context.short(cwd)),
        conversation.model.clone(),
        conversation.effort.clone(),
        Some(format!("{} tokens", number(conversation.usage.total()))),
        conversation
            .context_left()
            .map(|left| format!("{} of context left", number(left))),
    ];
    let mut text = format!(
        "{}\n",
        style(safe(
            facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
        ))
        .dim()
    );
    for turn in &conversation.turns {
        text.extend(turn.prompt.as_deref().map(prompt));
        text.extend(turn.steps.iter().map(|step| {
            match step {
                Step::Answer(answer) => indented(&safe(answer), ""),
                Step::Tool(call) => {
                    tool(&call.name, &call.input)
                        + &call
                            .output
                            .as_deref()
                            .map(|output| outcome(call.ok, output))
                            .unwrap_or_default()
                }
                Step::Error(error) => note(&format!("error: {error}")),
                Step::Interrupted => note("interrupted"),
                _ => note("compacted"),
            }
        }));
        text.extend(
            turn.files_changed
                .iter()
                .map(|file| note(&format!("changed {}", file.display()))),
        );
    }
    text + &lines(
        conversation
            .skipped
            .iter()
            .take(20)
            .map(|skipped| note(&skipped.to_string()).trim_end().to_owned()),
    )
}

fn keep_showing(log: &Log, as_json: bool) -> Result {
    let mut follower = log.follow();
    loop {
        let mut printed = Ok(());
        let polled = follower.poll(|update| {
            let text = match update {
                Update::Entry(entry) if as_json => masked(json!(entry)).to_string(),
                Update::Skipped(skipped) if as_json => json!({ "skipped": skipped }).to_string(),
                _ if as_json => json!({ "replaced": true }).to_string(),
                Update::Entry(entry) => mask(&event(&entry.event)).into_owned(),
                Update::Skipped(skipped) => note(&skipped.to_string()),
                _ => note("the log was replaced, and starts again"),
            };
            printed = std::mem::replace(&mut printed, Ok(())).and_then(|()| print(&text));
        });
        if polled.is_err() && !log.path.exists() {
            return Ok(Report::new(
                note("the session was archived or deleted"),
                json!({ "gone": true }),
            ));
        }
        polled?;
        printed?;
        thread::sleep(Duration::from_millis(200));
    }
}

fn event(event: &Event) -> String {
    match event {
        Event::Prompt(text) => prompt(text),
        Event::Answer(text) => indented(&safe(text), ""),
        Event::ToolCall { name, input, .. } => tool(name, input),
        Event::ToolResult { ok, output, .. } => outcome(*ok, output),
        Event::FilesChanged(files) => files
            .iter()
            .map(|file| note(&format!("changed {}", file.display())))
            .collect(),
        Event::Error(error) => note(&format!("error: {error}")),
        Event::RolledBack(turns) => note(&format!(
            "the last {} undone",
            codex_peek_contract::text::count(*turns, "turn")
        )),
        Event::Interrupted => note("interrupted"),
        Event::Compacted => note("compacted"),
        _ => String::new(),
    }
}

fn prompt(text: &str) -> String {
    format!(
        "\n{}\n",
        style(indented(&safe(text), "> ").trim_end()).bold()
    )
}

fn tool(name: &str, input: &Value) -> String {
    let main = ["command", "cmd", "file_path", "pattern", "description"]
        .iter()
        .find_map(|key| input[key].as_str())
        .or(input.as_str());
    format!(
        "  {} {}\n",
        style(one_line(name, 60)).cyan(),
        one_line(main.unwrap_or(&input.to_string()), 200)
    )
}

fn outcome(ok: Option<bool>, output: &str) -> String {
    if ok == Some(false) {
        format!("    {} {}\n", style("failed:").red(), one_line(output, 200))
    } else {
        String::new()
    }
}

fn note(text: &str) -> String {
    format!("  {}\n", style(format!("({})", one_line(text, 400))).dim())
}
