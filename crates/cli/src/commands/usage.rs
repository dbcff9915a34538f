//! `usage` and `stats`.

use std::fmt::Display;

use codex_peek_bridge_core::{Grouping, Spread, StatsQuery, UsageQuery};
use codex_peek_contract::text::{count, one_line};
use codex_peek_rollout::Tokens;
use console::style;
use jiff::{civil::Date, tz::TimeZone};

use super::Context;
use crate::{
    arguments::{self, By},
    output::{Report, Result, bar, indented, lines, number, safe, table},
    progress,
};

pub fn usage(context: &Context, arguments: &arguments::Usage) -> Result {
    let (by, title) = match arguments.by {
        By::Day => (Grouping::Day, "Day"),
        By::Model => (Grouping::Model, "Model"),
        By::Project => (Grouping::Project, "Project"),
        By::Session => (Grouping::Session, "Session"),
    };
    let query = UsageQuery {
        agent: arguments.agent,
        by,
        since: arguments.since,
        until: arguments.until,
        zone: TimeZone::system(),
    };
    let progress = progress::scan_bar();
    let report = context.bridge.usage(&query, |logs| {
        progress.update(|state| state.set_len(logs as u64));
        progress.inc(1);
    })?;
    drop(progress);

    let most = report
        .rows
        .iter()
        .map(|row| row.total.total())
        .max()
        .unwrap_or(0);
    let cells = |name: String, total: &Tokens, reviewer: &Tokens, bar: String| {
        let numbers = [
            total.input,
            total.cache_read,
            total.cache_write,
            total.output,
            total.total(),
            reviewer.total(),
        ];
        [name]
            .into_iter()
            .chain(numbers.map(number))
            .chain([bar])
            .collect()
    };
    let rows = report.rows.iter().map(|row| {
        cells(
            one_line(&context.short(&row.key), 200),
            &row.total,
            &row.reviewer,
            bar(row.total.total(), most),
        )
    });
    let sum = cells(
        style("Total").bold().to_string(),
        &report.total,
        &report.reviewer,
        String::new(),
    );
    let mut text = match report.rows.is_empty() {
        true if query.since.or(query.until).is_some() => "No usage on those days.\n".into(),
        true => "No usage in the logs of Codex, Claude Code or DSH.\n".into(),
        false => table(
            &[
                title,
                ">Input",
                ">Cache read",
                ">Cache write",
                ">Output",
                ">Total",
                ">By reviewer",
                "",
            ],
            rows.chain([sum]),
        ),
    };
    if report.lower_bound {
        let reasons = lines(report.caveats.iter().take(3).map(safe));
        text += &format!(
            "\nThis is a lower bound, for {} (--json lists all):\n{}",
            count(report.caveats.len(), "reason"),
            indented(&reasons, "  ")
        );
    }
    Ok(Report::new(text, report))
}

pub fn stats(context: &Context, all: bool, since: Option<Date>) -> Result {
    let project = (!all).then(|| context.project()).transpose()?;
    let stats = context.bridge.stats(&StatsQuery {
        project: project.as_ref(),
        since,
        zone: TimeZone::system(),
    })?;
    let lanes = stats.lanes.iter().map(|(name, lane)| {
        let outcomes: Vec<_> = lane
            .outcomes
            .iter()
            .map(|(outcome, count)| format!("{count} {outcome}"))
            .collect();
        vec![
            safe(name),
            seconds(lane.milliseconds),
            number(lane.tokens),
            outcomes.join(", "),
        ]
    });
    let lanes = if stats.lanes.is_empty() {
        String::new()
    } else {
        table(&["Lane", ">Time", ">Tokens", "Attempts"], lanes)
    };
    if stats.reviews == 0 && !lanes.is_empty() {
        return Ok(Report::new(lanes, stats));
    }
    if stats.reviews == 0 {
        let text = match (since, all) {
            (Some(day), _) => format!("No reviews since {day}."),
            (_, true) => "No reviews yet.".into(),
            _ => "No reviews in this project yet. --all shows every project.".into(),
        };
        return Ok(Report::new(text, stats));
    }
    let cost = |name: &str, spread: Spread, show: fn(u64) -> String| {
        [name.to_owned()]
            .into_iter()
            .chain([spread.median, spread.most, spread.total].map(show))
            .collect()
    };
    let costs = [
        cost("Time", stats.milliseconds, seconds),
        cost("Tokens", stats.tokens, number),
    ];
    let sections = [
        shares("Outcome", &stats.outcomes),
        shares("Passed in round", &stats.rounds_to_pass),
        shares("Findings", &stats.findings),
        table(&["For each review", ">Median", ">Most", ">Total"], costs),
        lanes,
    ];
    let text = sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n");
    Ok(Report::new(
        format!("{}\n\n{text}", count(stats.reviews as usize, "review")),
        stats,
    ))
}

pub(super) fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}

fn shares(title: &str, counts: &std::collections::BTreeMap<impl Display, u64>) -> String {
    let total: u64 = counts.values().sum();
    let rows = counts.iter().map(|(name, &count)| {
        vec![
            safe(name),
            number(count),
            format!("{}%", (count * 100 + total / 2) / total.max(1)),
            bar(count, total),
        ]
    });
    if counts.is_empty() {
        String::new()
    } else {
        table(&[title, ">", ">", ""], rows)
    }
}
