//! `statusline`.

use std::{
    io::{self, BufReader, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use codex_peek_bridge_core::{BriefStatus, Gauge, Headline};
use codex_peek_contract::text::{count, one_line};
use console::{Color, style};
use serde::Deserialize;
use serde_json::json;

use super::Context;
use crate::{
    input::TimedStdin,
    output::{Report, age, error_json},
};

const INPUT_DEADLINE: Duration = Duration::from_millis(200);

/// The part that we use of what Claude Code sends to its status line command.
#[derive(Deserialize)]
struct ClaudeInput {
    cwd: PathBuf,
}

/// One piece of the line, between two separators.
struct Segment {
    text: String,
    colour: Option<Color>,
}

impl Segment {
    fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            colour: None,
        }
    }

    fn coloured(colour: Color, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            colour: Some(colour),
        }
    }

    fn render(self, tmux: bool, use_colour: bool) -> String {
        let mut text = self.text;
        if tmux {
            // Without this, tmux would run a `#(command)` in a path.
            text = text.replace('#', "##");
        }

        match self.colour {
            Some(colour) if use_colour && tmux => {
                let name = format!("{colour:?}").to_lowercase();
                format!("#[fg={name}]{text}#[default]")
            }
            Some(colour) if use_colour => style(text).fg(colour).force_styling(true).to_string(),
            _ => text,
        }
    }
}

/// Puts even an error in the line, because a host shows nothing for a command that fails.
pub fn statusline(context: &Context, folder: Option<PathBuf>, tmux: bool) -> Report {
    let may_be_claude = folder.is_none() && !tmux && !io::stdin().is_terminal();
    let claude_folder = if may_be_claude {
        read_claude_folder()
    } else {
        None
    };

    // Claude Code and tmux render colour, although they read from a pipe.
    let shows_colour = tmux || claude_folder.is_some() || console::colors_enabled();
    let use_colour = shows_colour && context.bridge.environment().get("NO_COLOR").is_none();

    let folder = folder
        .or(claude_folder)
        .unwrap_or_else(|| context.cwd.clone());
    let project = context.bridge.project(&folder);
    let (segments, json) = match project.and_then(|project| project.brief_status()) {
        Ok(status) => (segments(&status), json!(status)),
        Err(error) => {
            let segment = Segment::coloured(Color::Red, one_line(&error.to_string(), 120));
            (vec![segment], error_json(&error))
        }
    };

    let rendered: Vec<_> = segments
        .into_iter()
        .map(|segment| segment.render(tmux, use_colour))
        .collect();
    Report::new(format!("peek: {}", rendered.join(" · ")), json)
}

fn read_claude_folder() -> Option<PathBuf> {
    let stdin = BufReader::new(TimedStdin::new(INPUT_DEADLINE));
    // Unlike `serde_json::from_reader`, this does not wait for stdin to close after the value.
    let mut deserializer = serde_json::Deserializer::from_reader(stdin);
    // Missing or different input only means that the caller is not Claude Code.
    let input = ClaudeInput::deserialize(&mut deserializer).ok()?;
    Some(input.cwd)
}

fn segments(status: &BriefStatus) -> Vec<Segment> {
    let headline = status.headline();
    let mut segments = vec![headline_segment(headline)];
    if headline == Headline::Off {
        return segments;
    }

    if status.findings > 0 {
        segments.push(Segment::plain(count(status.findings, "finding")));
    }
    if status.red > 0 {
        let alerts = count(status.red, "red alert");
        segments.push(Segment::coloured(Color::Red, alerts));
    }
    if status.yellow > 0 {
        let alerts = count(status.yellow, "yellow alert");
        segments.push(Segment::coloured(Color::Yellow, alerts));
    }
    if let Some(gauge) = &status.reviewer {
        if let Some(percent) = gauge.context_left {
            segments.push(Segment::plain(format!("reviewer context {percent}% left")));
        }
        if !gauge.limits.is_empty() {
            segments.push(Segment::plain(rate_limits(gauge)));
        }
    }
    segments
}

fn headline_segment(headline: Headline<'_>) -> Segment {
    match headline {
        Headline::Off => Segment::plain("off"),
        Headline::Reviewing(phase) => {
            let step = format!("{} ({})", phase.step, age(phase.since));
            Segment::coloured(Color::Cyan, step)
        }
        Headline::FilesUnverified(files) => {
            let files = count(files, "file");
            Segment::coloured(Color::Red, format!("{files} unverified"))
        }
        Headline::Unverified => Segment::coloured(Color::Red, "unverified"),
        Headline::ReviewPending => Segment::plain("review pending"),
        Headline::Passed => Segment::coloured(Color::Green, "last review passed"),
        Headline::On => Segment::plain("on"),
    }
}

fn rate_limits(gauge: &Gauge) -> String {
    let mut limits = Vec::new();
    for limit in &gauge.limits {
        let window = match limit.window_minutes {
            Some(minutes @ 1440..) => format!("{}d ", minutes / 1440),
            Some(minutes @ 60..) => format!("{}h ", minutes / 60),
            Some(minutes) => format!("{minutes}m "),
            None => String::new(),
        };
        limits.push(format!("{window}{:.0}% used", limit.used_percent));
    }
    limits.join(", ")
}
