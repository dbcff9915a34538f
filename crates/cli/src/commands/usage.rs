//! `usage`, which counts the tokens in the agents' own logs.

use codex_peek_bridge_core::{Grouping, UsageQuery, UsageReport};
use codex_peek_contract::text::{count, one_line};
use codex_peek_rollout::Tokens;
use console::style;
use jiff::tz::TimeZone;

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

    let mut text = if !report.rows.is_empty() {
        usage_table(context, title, &report)
    } else if query.since.is_some() || query.until.is_some() {
        "No usage on those days.\n".into()
    } else {
        "No usage in the logs of Codex, Claude Code or DSH.\n".into()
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

fn usage_table(context: &Context, first_title: &str, report: &UsageReport) -> String {
    let totals = report.rows.iter().map(|row| row.total.total());
    let largest = totals.max().unwrap_or(0);

    let mut rows = Vec::new();
    for row in &report.rows {
        let name = one_line(&context.display_path(&row.key), 200);
        let bar = bar(row.total.total(), largest);
        rows.push(cells(name, &row.total, &row.reviewer, bar));
    }
    let name = style("Total").bold().to_string();
    rows.push(cells(name, &report.total, &report.reviewer, String::new()));

    let titles = [
        first_title,
        ">Input",
        ">Cache read",
        ">Cache write",
        ">Output",
        ">Total",
        ">By reviewer",
        "",
    ];
    table(&titles, rows)
}

fn cells(name: String, total: &Tokens, reviewer: &Tokens, bar: String) -> Vec<String> {
    vec![
        name,
        number(total.input),
        number(total.cache_read),
        number(total.cache_write),
        number(total.output),
        number(total.total()),
        number(reviewer.total()),
        bar,
    ]
}
