//! `status`.

use std::{thread, time::Duration};

use codex_peek_bridge_core::{Project, State, Status};
use codex_peek_contract::{
    FindingState, Level,
    text::{count, one_line},
};
use console::{Term, style};
use serde_json::json;

use super::Context;
use crate::{
    arguments,
    output::{Report, Result, age, lines, print, safe},
};

const SHOWN: usize = 8;

pub fn status(context: &Context, arguments: &arguments::Status) -> Result {
    let project = context.project()?;
    if arguments.ack {
        project.acknowledge()?;
    }
    if arguments.watch {
        return watch(context, &project);
    }
    let status = project.status()?;
    Ok(Report::new(describe(context, &status), &status)
        .yes_if(!arguments.check || status.state.is_settled()))
}

fn watch(context: &Context, project: &Project) -> Result {
    let (terminal, mut shown) = (Term::stdout(), None);
    loop {
        let started = std::time::Instant::now();
        let (json, text) = match project.status() {
            Ok(status) => (json!(status).to_string(), describe(context, &status)),
            Err(error) => (
                json!({ "error": error.to_string() }).to_string(),
                safe(error),
            ),
        };
        // On a terminal the ages move on too; elsewhere only a real change is printed.
        let is_screen = terminal.is_term() && !context.json;
        let key = if is_screen {
            text.clone()
        } else {
            json.clone()
        };
        if shown.replace(key.clone()) != Some(key) {
            if is_screen {
                terminal.clear_screen()?;
            }
            print(&if context.json { json } else { text + "\n" })?;
        }
        thread::sleep(Duration::from_millis(250).max(started.elapsed() * 5));
    }
}

fn describe(context: &Context, status: &Status) -> String {
    let state = style(status.state.to_string()).bold();
    let (state, meaning) = match status.state {
        State::Off => (state, "`codex-peek on` turns the gate on".to_owned()),
        State::Clean => (state.green(), "nothing is owed".into()),
        State::Verified => (state.green(), "the latest work has passed".into()),
        State::Reviewing => (
            state.cyan(),
            status
                .phase
                .as_ref()
                .map(|phase| format!("{}, for {}", phase.step, age(phase.since)))
                .unwrap_or_default(),
        ),
        State::Unverified if status.open_turns > 0 => (
            state.red(),
            "an open turn will be reviewed when it stops".into(),
        ),
        State::Unverified => (
            state.red(),
            "run `codex-peek review`, or `codex-peek waive REASON`".into(),
        ),
    };
    let link = status
        .link
        .as_ref()
        .map_or("a fresh session for each change".into(), |link| {
            format!("linked to {}", safe(&link.thread))
        });
    let mut facts = vec![
        ("State", format!("{state}: {meaning}")),
        ("Project", context.short(&status.root)),
        ("Mode", status.mode.to_string()),
        (
            "Reviewer",
            if status.reviewer.is_empty() {
                "none: the checks decide".into()
            } else {
                format!("{}, {link}", status.reviewer)
            },
        ),
    ];
    facts.extend(status.last_review.as_ref().map(|last| {
        (
            "Last",
            format!(
                "{} in round {}, {} ago. {}",
                last.outcome,
                last.round,
                age(last.time),
                one_line(&last.summary, 160)
            ),
        )
    }));
    let mut list = |label, items: Vec<String>, noun| {
        let more = items
            .len()
            .checked_sub(SHOWN)
            .filter(|more| *more > 0)
            .map(|more| format!("and {}", count(more, noun)));
        facts.extend(
            items
                .into_iter()
                .take(SHOWN)
                .chain(more)
                .enumerate()
                .map(|(at, item)| (if at == 0 { label } else { "" }, item)),
        );
    };
    list(
        "Debt",
        status.debt.iter().map(ToString::to_string).collect(),
        "more file",
    );
    let findings = status.findings.iter().map(|finding| match finding.state {
        FindingState::Open => finding.headline(&status.language),
        state => format!("{} ({state})", finding.headline(&status.language)),
    });
    list("Findings", findings.collect(), "more finding");
    let alerts = status.alerts.iter().map(|alert| {
        let level = if alert.level == Level::Red {
            style(alert.level).red()
        } else {
            style(alert.level).yellow()
        };
        format!("{level}: {}", one_line(&alert.message, 1000))
    });
    list("Alerts", alerts.collect(), "more alert");
    lines(
        facts
            .into_iter()
            .map(|(label, value)| format!("{} {value}", style(format!("{label:<9}")).dim())),
    )
}
