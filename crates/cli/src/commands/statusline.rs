//! `statusline`.

use std::{
    io::{self, BufReader, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use codex_peek_bridge_core::{Gauge, Glance};
use codex_peek_contract::{
    Mode,
    text::{count, one_line},
};
use console::{Color, style};
use serde::Deserialize;
use serde_json::json;

use super::Context;
use crate::{
    input::TimedStdin,
    output::{Report, age},
};

#[derive(Deserialize)]
struct FromClaude {
    cwd: PathBuf,
}

/// It always prints a line, since a host shows nothing for a command that fails.
pub fn statusline(context: &Context, folder: Option<PathBuf>, tmux: bool) -> Report {
    let read = || {
        FromClaude::deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(
            TimedStdin::new(Duration::from_millis(200)),
        )))
        .ok()
    };
    let from_claude = (folder.is_none() && !tmux && !io::stdin().is_terminal())
        .then(read)
        .flatten();
    // Claude Code renders colour although it reads from a pipe.
    let coloured = context.bridge.environment().get("NO_COLOR").is_none()
        && (tmux || from_claude.is_some() || console::colors_enabled());
    let folder = folder
        .or(from_claude.map(|input| input.cwd))
        .unwrap_or_else(|| context.cwd.clone());
    let (parts, json) = match context
        .bridge
        .project(&folder)
        .and_then(|project| project.glance())
    {
        Ok(glance) => (parts(&glance), json!(glance)),
        Err(error) => (
            vec![(Some(Color::Red), one_line(&error.to_string(), 120))],
            json!({ "error": error.to_string() }),
        ),
    };
    let painted = parts.into_iter().map(|(colour, text)| {
        // tmux would run a `#(command)` in a path.
        let text = if tmux { text.replace('#', "##") } else { text };
        match colour.filter(|_| coloured) {
            Some(colour) if tmux => format!(
                "#[fg={}]{text}#[default]",
                format!("{colour:?}").to_lowercase()
            ),
            Some(colour) => style(text).fg(colour).force_styling(true).to_string(),
            None => text,
        }
    });
    Report::new(
        format!("peek: {}", painted.collect::<Vec<_>>().join(" · ")),
        json,
    )
}

fn parts(glance: &Glance) -> Vec<(Option<Color>, String)> {
    let mut parts = vec![match (&glance.phase, glance.last_outcome) {
        (Some(phase), _) => (
            Some(Color::Cyan),
            format!("{} ({})", phase.step, age(phase.since)),
        ),
        _ if glance.mode == Mode::Off => return vec![(None, "off".into())],
        _ if glance.debt > 0 => (
            Some(Color::Red),
            format!("{} unverified", count(glance.debt, "file")),
        ),
        _ if glance.red > 0 => (Some(Color::Red), "unverified".into()),
        _ if glance.working => (None, "review pending".into()),
        (_, Some(outcome)) if outcome.is_pass() => {
            (Some(Color::Green), "last review passed".into())
        }
        _ => (None, "on".into()),
    }];
    let counts = [
        (glance.findings, "finding", None),
        (glance.red, "red alert", Some(Color::Red)),
        (glance.yellow, "yellow alert", Some(Color::Yellow)),
    ];
    parts.extend(
        counts
            .into_iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, colour)| (colour, count(number, noun))),
    );
    parts.extend(
        glance
            .reviewer
            .iter()
            .flat_map(gauge)
            .map(|text| (None, text)),
    );
    parts
}

fn gauge(gauge: &Gauge) -> [String; 2] {
    let limits = gauge.limits.iter().map(|limit| {
        let window = limit.window_minutes.map(|minutes| match minutes {
            1440.. => format!("{}d ", minutes / 1440),
            60.. => format!("{}h ", minutes / 60),
            _ => format!("{minutes}m "),
        });
        format!(
            "{}{:.0}% used",
            window.unwrap_or_default(),
            limit.used_percent
        )
    });
    [
        gauge
            .context_left
            .map_or("reviewer context unknown".into(), |left| {
                format!("reviewer context {left}% left")
            }),
        Some(limits.collect::<Vec<_>>().join(", "))
            .filter(|known| !known.is_empty())
            .unwrap_or_else(|| "limits unknown".into()),
    ]
}
