//! `review`, `findings` and `waive`.

use codex_peek_bridge_core::{JobResult, ReviewOptions, ReviewResult, Task};
use codex_peek_contract::{
    Finding, FindingState, Outcome, WaiverText,
    text::{count, joined},
};
use console::style;
use serde_json::json;

use super::{Context, export, jobs};
use crate::{
    arguments,
    output::{Exit, Report, Result, capitalized, indented, lines, safe},
    progress::Spinner,
};

pub fn review(context: &Context, arguments: arguments::Review) -> Result {
    let contract = match arguments.contract {
        // With `--host` the path is for the other machine, so our folder does not apply.
        Some(path) if arguments.place.host.is_none() => Some(context.absolute(path)),
        as_given => as_given,
    };
    let task = Task::Review(ReviewOptions {
        base: arguments.base,
        uncovered: arguments.uncovered,
        contract,
        notes: arguments.notes.join(" "),
    });

    let report_and_export = |result: JobResult| {
        let JobResult::Review(result) = result else {
            return jobs::result_report(result);
        };
        let mut report = report(&result);
        if let Some(path) = &arguments.sarif {
            report.also_write(path, &format!("{:#}\n", export::sarif(&result)));
        }
        if let Some(path) = &arguments.markdown {
            report.also_write(
                path,
                &export::markdown(&result, arguments.link_base.as_deref()),
            );
        }
        Ok(report)
    };
    let spinner = || Ok(Spinner::new("starting"));
    jobs::perform(context, task, &arguments.place, spinner, report_and_export)
}

pub fn report(result: &ReviewResult) -> Report {
    let message = style(safe(capitalized(&result.message))).bold();
    let (exit, message) = match result.outcome {
        None => (Exit::Yes, message),
        Some(Outcome::Pass | Outcome::PassWithNotes) => (Exit::Yes, message.green()),
        Some(Outcome::Fail) => (Exit::No, message.red()),
        Some(Outcome::Inconclusive | Outcome::Unavailable) => {
            (Exit::CouldNotTell, message.yellow())
        }
    };

    let mut text = String::new();
    for check in result.checks.iter().filter(|check| !check.passed) {
        let output = indented(&safe(&check.output), "  ");
        text += &format!("$ {}\n{output}\n", safe(&check.command));
    }
    text += &describe_findings(&result.findings, &result.language);

    let summary = result.summary.trim();
    if exit != Exit::CouldNotTell && !summary.is_empty() {
        text += &format!("{}\n", safe(summary));
    }
    text += &lines(result.notices.iter().map(safe));

    text += &message.to_string();
    if let Some(id) = &result.proof {
        text += &format!(" Proof {id}.");
    }
    Report::new(text, result).with_exit(exit)
}

pub fn describe_findings(findings: &[Finding], language: &str) -> String {
    lines(
        findings
            .iter()
            .map(|finding| describe_finding(finding, language)),
    )
}

fn describe_finding(finding: &Finding, language: &str) -> String {
    let description = finding.describe(language, 4000);
    let (headline, details) = description.split_once('\n').unwrap_or((&description, ""));

    let mut text = style(headline).bold().to_string();
    if finding.state != FindingState::Open {
        text += &format!(" ({})", finding.state);
    }
    text.push('\n');
    text + &lines(details.lines())
}

pub fn findings(context: &Context, arguments: &arguments::Findings) -> Result {
    let project = context.project()?;
    if !arguments.forget.is_empty() {
        let findings = project.forget_findings(&arguments.forget)?;
        let ids = joined(findings.iter().map(|finding| finding.id));
        let text = format!("Reviewers are no longer told of {ids}.");
        return Ok(Report::new(text, json!({ "findings": findings })));
    }

    let findings = if arguments.all {
        project.all_findings()?
    } else if arguments.dismissed {
        project.dismissed_findings()?
    } else {
        project.findings()?
    };

    let text = if findings.is_empty() {
        "No findings.".into()
    } else {
        describe_findings(&findings, &project.contract()?.language)
    };
    Ok(Report::new(
        text.trim_end(),
        json!({ "findings": findings }),
    ))
}

pub fn waive(context: &Context, words: &[String]) -> Result {
    let request: WaiverText = words.join(" ").parse()?;
    let waiver = context.project()?.waive(&request.ids, &request.reason)?;

    let mut waived = Vec::new();
    for finding in &waiver.findings {
        waived.push(finding.id.to_string());
    }
    if let Some(proof) = &waiver.proof {
        let files = count(proof.change.count_files(), "file");
        waived.push(format!("{files} (record {})", proof.id));
    }

    let text = if waived.is_empty() {
        "There were no unreviewed changes.".into()
    } else {
        format!("Waived {}.", waived.join(", "))
    };
    Ok(Report::new(text, waiver))
}
