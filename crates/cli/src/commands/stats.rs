//! `stats`, which shows what the reviews have cost and found.

use std::{collections::BTreeMap, fmt::Display};

use codex_peek_bridge_core::{Spread, Stats, StatsQuery};
use codex_peek_contract::text::count;
use jiff::{civil::Date, tz::TimeZone};

use super::Context;
use crate::output::{Report, Result, bar, number, percent, safe, seconds, table};

pub fn stats(context: &Context, all: bool, since: Option<Date>) -> Result {
    let project = if all { None } else { Some(context.project()?) };
    let stats = context.bridge.stats(&StatsQuery {
        project: project.as_ref(),
        since,
        zone: TimeZone::system(),
    })?;

    let text = if stats.reviews > 0 {
        describe(&stats)
    } else if !stats.lanes.is_empty() {
        lanes_table(&stats)
    } else if let Some(day) = since {
        format!("No reviews since {day}.")
    } else if all {
        "No reviews yet.".into()
    } else {
        "No reviews in this project yet. --all shows every project.".into()
    };
    Ok(Report::new(text, stats))
}

fn describe(stats: &Stats) -> String {
    let mut costs = vec![
        cost_row("Time", stats.milliseconds, seconds),
        cost_row("Tokens", stats.tokens, number),
    ];
    if stats.priced > 0 {
        let name = format!("Cost at list prices, of {}", stats.priced);
        costs.push(cost_row(&name, stats.microdollars, dollars));
    }
    let mut sections = vec![
        shares_table("Outcome", &stats.outcomes),
        shares_table("Passed in round", &stats.rounds_to_pass),
        shares_table("Findings", &stats.findings),
        table(&["For each review", ">Median", ">Most", ">Total"], costs),
        waits_table(stats),
        lanes_table(stats),
    ];
    sections.retain(|section| !section.is_empty());

    let reviews = count(stats.reviews as usize, "review");
    format!("{reviews}\n\n{}", sections.join("\n"))
}

fn dollars(microdollars: u64) -> String {
    format!("${:.2}", microdollars as f64 / 1e6)
}

fn waits_table(stats: &Stats) -> String {
    if stats.turns == 0 {
        return String::new();
    }
    let rows = [cost_row("Waited for the gate", stats.waited, seconds)];
    let turns = count(stats.turns as usize, "turn");
    let held = format!(
        "Held and sent back to work: {} of {turns}\n",
        stats.turns_held
    );
    table(&["For each turn", ">Median", ">Most", ">Total"], rows) + &held
}

fn cost_row(name: &str, spread: Spread, format: fn(u64) -> String) -> Vec<String> {
    vec![
        name.to_owned(),
        format(spread.median),
        format(spread.most),
        format(spread.total),
    ]
}

/// Each count with its share of the total. Without any counts, the text is empty.
fn shares_table(title: &str, counts: &BTreeMap<impl Display, u64>) -> String {
    if counts.is_empty() {
        return String::new();
    }

    let total: u64 = counts.values().sum();
    let rows = counts.iter().map(|(name, &count)| {
        vec![
            safe(name),
            number(count),
            percent(count, total),
            bar(count, total),
        ]
    });
    table(&[title, ">", ">", ""], rows)
}

/// What the delegated tasks cost on each lane. Without any, the text is empty.
fn lanes_table(stats: &Stats) -> String {
    if stats.lanes.is_empty() {
        return String::new();
    }

    let mut rows = Vec::new();
    for (name, lane) in &stats.lanes {
        let outcomes: Vec<_> = lane
            .outcomes
            .iter()
            .map(|(outcome, count)| format!("{count} {outcome}"))
            .collect();
        rows.push(vec![
            safe(name),
            seconds(lane.milliseconds),
            number(lane.tokens),
            outcomes.join(", "),
        ]);
    }
    table(&["Lane", ">Time", ">Tokens", "Attempts"], rows)
}
