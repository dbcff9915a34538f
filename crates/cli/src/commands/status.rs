//! `status`.

use std::{
    thread,
    time::{Duration, Instant},
};

use codex_peek_bridge_core::{Project, State, Status};
use codex_peek_contract::{
    FindingState, Level, Shelved,
    text::{count, one_line},
};
use console::{Term, style};
use serde_json::json;

use super::Context;
use crate::{
    arguments,
    output::{Report, Result, age, error_json, print, safe},
};

/// How many items of a list are shown before the rest is only counted.
const ITEMS_SHOWN: usize = 8;

pub fn status(context: &Context, arguments: &arguments::Status) -> Result {
    let project = context.project()?;
    if arguments.ack {
        project.acknowledge()?;
    }
    if arguments.watch {
        return watch(context, &project);
    }

    let status = project.status()?;
    let report = Report::new(describe(context, &status), &status);
    if arguments.check {
        return Ok(report.yes_if(status.state.is_settled()));
    }
    Ok(report)
}

/// Prints the status again whenever it changes, until the process is stopped.
fn watch(context: &Context, project: &Project) -> Result {
    let terminal = Term::stdout();
    let redraws = terminal.is_term() && !context.json;
    let mut previous = None;
    loop {
        let started = Instant::now();
        let (json, text) = match project.status() {
            Ok(status) => (json!(status).to_string(), describe(context, &status)),
            Err(error) => (error_json(&error).to_string(), safe(error)),
        };

        // The text holds ages, which change by themselves. That is worth redrawing a screen for,
        // but a pipe should get only real changes, so there the JSON is compared.
        let current = if redraws { &text } else { &json };
        if previous.as_ref() != Some(current) {
            previous = Some(current.clone());
            if redraws {
                terminal.clear_screen()?;
            }
            let output = if context.json { json } else { text + "\n" };
            print(&output)?;
        }

        // Pause longer where the status is slow to read, so that watching stays cheap.
        thread::sleep(Duration::from_millis(250).max(started.elapsed() * 5));
    }
}

fn describe(context: &Context, status: &Status) -> String {
    let mut text = row("State", &describe_state(status));
    text += &row("Project", &context.display_path(&status.root));
    text += &row("Mode", &status.mode.to_string());
    text += &row("Reviewer", &describe_reviewer(status));
    for problem in &status.hook_problems {
        text += &row("Problem", &safe(problem));
    }
    if let Some(team) = &status.team_contract {
        text += &row("Team", &safe(team.notice()));
    }
    if let Some(last) = &status.last_review {
        let review = format!(
            "{} in round {}, {} ago. {}",
            last.outcome,
            last.round,
            age(last.time),
            one_line(&last.summary, 160)
        );
        text += &row("Last", &review);
    }

    let debt: Vec<_> = status.debt.iter().map(ToString::to_string).collect();
    text += &list_rows("Changes", &debt, "more file");
    let describe_shelved = |work: &Shelved| {
        let line = format!(
            "{}, {} ago: {}",
            work.path,
            age(work.since),
            one_line(&work.task, 80)
        );
        line.trim_end_matches([':', ' ']).to_owned()
    };
    let shelved: Vec<_> = status.shelved.iter().map(describe_shelved).collect();
    text += &list_rows("Shelved", &shelved, "more file");
    text += &list_rows("Findings", &finding_headlines(status), "more finding");
    text += &list_rows("Alerts", &alert_lines(status), "more alert");
    text
}

fn describe_state(status: &Status) -> String {
    let name = style(status.state.to_string()).bold();
    let (name, meaning) = match status.state {
        State::Off => (name, "`codex-peek on` turns the gate on".to_owned()),
        State::Clean => (name.green(), "no unreviewed changes".into()),
        State::Verified => (name.green(), "the latest work has passed".into()),
        State::Reviewing => (name.cyan(), describe_phase(status)),
        State::Unverified if status.open_turns > 0 => (
            name.red(),
            "an open turn will be reviewed when it stops".into(),
        ),
        State::Unverified if status.debt.is_empty() => (
            name.red(),
            "see the alerts; `codex-peek status --ack` clears them".into(),
        ),
        State::Unverified => (
            name.red(),
            "there are unreviewed changes; run `codex-peek review`, or `codex-peek waive REASON`"
                .into(),
        ),
    };
    format!("{name}: {meaning}")
}

fn describe_phase(status: &Status) -> String {
    match &status.phase {
        Some(phase) => format!("{}, for {}", phase.step, age(phase.since)),
        None => String::new(),
    }
}

fn describe_reviewer(status: &Status) -> String {
    if status.reviewer.is_empty() {
        return "none: the checks decide".into();
    }
    match &status.link {
        Some(link) => format!("{}, linked to {}", status.reviewer, safe(&link.thread)),
        None => format!("{}, a fresh session for each change", status.reviewer),
    }
}

fn finding_headlines(status: &Status) -> Vec<String> {
    let mut headlines = Vec::new();
    for finding in &status.findings {
        let mut headline = finding.headline(&status.language);
        if finding.state != FindingState::Open {
            headline += &format!(" ({})", finding.state);
        }
        headlines.push(headline);
    }
    headlines
}

fn alert_lines(status: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    for alert in &status.alerts {
        let level = if alert.level == Level::Red {
            style(alert.level).red()
        } else {
            style(alert.level).yellow()
        };
        lines.push(format!("{level}: {}", one_line(&alert.message, 1000)));
    }
    lines
}

fn row(label: &str, value: &str) -> String {
    let label = style(format!("{label:<9}")).dim();
    format!("{label} {value}\n")
}

/// One row for each item, with the label on the first only.
fn list_rows(label: &str, items: &[String], noun_for_rest: &str) -> String {
    let mut text = String::new();
    for (index, item) in items.iter().take(ITEMS_SHOWN).enumerate() {
        let label = if index == 0 { label } else { "" };
        text += &row(label, item);
    }
    if items.len() > ITEMS_SHOWN {
        let rest = count(items.len() - ITEMS_SHOWN, noun_for_rest);
        text += &row("", &format!("and {rest}"));
    }
    text
}
