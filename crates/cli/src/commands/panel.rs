//! `panel`, which puts a question or a change to several agents.

use codex_peek_bridge_core::{
    JobResult, Task,
    panel::{Agenda, PanelResult, PanelStatus, Point, Ranked, Vote},
};
use codex_peek_contract::text::{count, fenced, joined, one_line};
use console::style;

use super::{Context, jobs};
use crate::{
    arguments,
    input::words_or_stdin,
    output::{Exit, Report, Result, indented, lines, safe},
    progress::Spinner,
};

pub fn panel(context: &Context, arguments: arguments::Panel) -> Result {
    // Without a question the panel reviews the change, so stdin is read only for a `-`.
    let text = if arguments.text.is_empty() {
        String::new()
    } else {
        words_or_stdin(&arguments.text)?
    };
    let task = Task::Panel(Agenda {
        text,
        change: arguments.change,
        base: arguments.base,
        with: arguments.with.unwrap_or_default(),
        shape: arguments.shape,
        options: arguments.option,
        criteria: arguments.criterion,
        viewpoints: arguments.viewpoint,
    });

    let report_and_export = |result: JobResult| {
        let JobResult::Panel(result) = result else {
            return jobs::result_report(result);
        };
        let mut report = report(&result);
        if let Some(path) = &arguments.markdown {
            report.also_write(path, &markdown(&result));
        }
        Ok(report)
    };
    let spinner = || Ok(Spinner::new("the panel sits"));
    jobs::perform(context, task, &arguments.place, spinner, report_and_export)
}

pub fn report(result: &PanelResult) -> Report {
    let answered = result
        .members
        .iter()
        .filter(|seat| seat.missing.is_none())
        .count();
    let status = style(format!(
        "{}: {answered} of {} answered in full.",
        result.status,
        count(result.members.len(), "member")
    ));
    let (exit, status) = match result.status {
        PanelStatus::Complete if !result.blocks => (Exit::Yes, status.green()),
        PanelStatus::Partial => (Exit::CouldNotTell, status.yellow()),
        _ => (Exit::No, status.red()),
    };

    let mut text = String::new();
    for (title, body) in sections(result) {
        text += &format!("{}\n{}\n", style(title).bold(), indented(&body, "  "));
    }
    text += &status.bold().to_string();
    Report::new(text, result).with_exit(exit)
}

/// What a model wrote is fenced, so that it cannot become a link, image, mention or HTML.
fn markdown(result: &PanelResult) -> String {
    let mut text = format!("## codex-peek panel: {}\n\n", result.status);
    for (title, body) in sections(result) {
        text += &format!("### {title}\n\n{}\n", fenced(&body));
    }
    text
}

/// The title and body of each section that has something to say. The bodies are safe to print.
fn sections(result: &PanelResult) -> Vec<(&'static str, String)> {
    let mut sections = vec![
        ("Members", member_summaries(result)),
        ("Points", points(result)),
        ("Ranking", ranking(result)),
        ("Open questions", bullet_list(&result.questions)),
        ("Missing", bullet_list(&missing(result))),
        ("Yours to decide", bullet_list(&result.disagreements)),
    ];
    sections.retain(|(_, body)| !body.is_empty());
    sections
}

fn bullet_list(items: &[String]) -> String {
    lines(
        items
            .iter()
            .map(|item| format!("- {}", one_line(item, 4000))),
    )
}

fn member_summaries(result: &PanelResult) -> String {
    let mut summaries = Vec::new();
    for seat in &result.members {
        if seat.summary.is_empty() {
            continue;
        }
        let summary = match &seat.viewpoint {
            Some(viewpoint) => format!("{} on {viewpoint}: {}", seat.member, seat.summary),
            None => format!("{}: {}", seat.member, seat.summary),
        };
        summaries.push(one_line(&summary, 4200));
    }
    lines(summaries)
}

/// The members that did not answer in full, and then the result's other gaps.
fn missing(result: &PanelResult) -> Vec<String> {
    let mut missing = Vec::new();
    for seat in &result.members {
        if let Some(reason) = &seat.missing {
            missing.push(format!("{} {reason}", seat.member));
        }
    }
    missing.extend_from_slice(&result.gaps);
    missing
}

fn points(result: &PanelResult) -> String {
    let numbered = result.points.iter().zip(1..);
    lines(numbered.map(|(point, number)| describe_point(point, number, &result.language)))
}

fn describe_point(point: &Point, number: usize, language: &str) -> String {
    let mut text = format!(
        "{number}. {}\n  For ({}): {}",
        point.remark.describe(language, 4000),
        point.support,
        joined(point.agree.iter().map(supporter))
    );

    // The point itself is in the words of its first supporter, so only the others are quoted.
    for vote in point.agree.iter().skip(1) {
        if vote.raised.is_some() {
            let reason = one_line(&vote.reason, 4000);
            text += &format!("\n  As {} put it: {reason}", vote.member);
        }
    }
    for vote in &point.disagree {
        let reason = one_line(&vote.reason, 4000);
        text += &format!("\n  Against: {}: {reason}", vote.member);
    }
    if !point.silent.is_empty() {
        text += &format!("\n  No vote: {}", joined(&point.silent));
    }
    safe(text)
}

fn supporter(vote: &Vote) -> String {
    match vote.raised {
        Some(severity) => format!("{} (raised it, {severity})", vote.member),
        None => vote.member.clone(),
    }
}

fn ranking(result: &PanelResult) -> String {
    if result.ranking.is_empty() {
        return String::new();
    }

    let criteria = result.criteria.iter().map(|criterion| {
        let name = one_line(&criterion.name, 100);
        format!("{name} ×{}", criterion.weight)
    });
    let numbered = result.ranking.iter().zip(1..);
    let options = lines(numbered.map(|(option, rank)| describe_option(option, rank)));
    format!("Scored from 1 to 5 on: {}\n{options}", joined(criteria))
}

fn describe_option(option: &Ranked, rank: usize) -> String {
    let total = f64::from(option.hundredths) / 100.0;
    let mut text = format!("{rank}. {total:.2}  {}", one_line(&option.option, 300));
    for score in &option.by {
        let reason = one_line(&score.reason, 4000);
        text += &format!("\n  {} {:?}: {reason}", score.member, score.scores);
        if let Some(rebuttal) = &score.rebuttal {
            text += &format!("\n    Rebuttal: {}", one_line(rebuttal, 4000));
        }
    }
    safe(text)
}
