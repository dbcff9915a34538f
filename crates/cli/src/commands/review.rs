//! `review`, `findings` and `waive`.

use codex_peek_bridge_core::{JobResult, ReviewOptions, ReviewResult, Task};
use codex_peek_contract::{Finding, FindingState, Outcome, WaiverText, text::count};
use console::style;
use serde_json::json;

use super::{Context, export, jobs};
use crate::{
    arguments,
    output::{Exit, Report, Result, capitalized, indented, lines, safe},
    progress::Spinner,
};

pub fn review(context: &Context, arguments: arguments::Review) -> Result {
    let contract = arguments.contract.map(|path| {
        if arguments.place.host.is_some() {
            path
        } else {
            context.cwd.join(path)
        }
    });
    let options = ReviewOptions {
        base: arguments.base,
        contract,
        notes: arguments.notes.join(" "),
    };
    let export = |result: JobResult| match result {
        JobResult::Review(result) => Ok(report(&result)
            .and_write(arguments.sarif.as_deref(), || {
                format!("{:#}\n", export::sarif(&result))
            })
            .and_write(arguments.markdown.as_deref(), || export::markdown(&result))),
        other => jobs::result_report(other),
    };
    jobs::perform(
        context,
        Task::Review(options),
        &arguments.place,
        || Ok(Spinner::new("starting")),
        export,
    )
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
    let failed = result.checks.iter().filter(|check| !check.passed);
    let mut text = lines(failed.map(|check| {
        format!(
            "$ {}\n{}",
            safe(&check.command),
            indented(&safe(&check.output), "  ")
        )
    }));
    text += &describe(&result.findings, &result.language);
    text.extend(
        (exit != Exit::CouldNotTell && !result.summary.trim().is_empty())
            .then(|| format!("{}\n", safe(result.summary.trim()))),
    );
    text += &lines(result.notices.iter().map(safe));
    let proof = result
        .proof
        .as_ref()
        .map(|id| format!(" Proof {id}."))
        .unwrap_or_default();
    Report::new(format!("{text}{message}{proof}"), result).exit(exit)
}

pub fn describe(findings: &[Finding], language: &str) -> String {
    lines(findings.iter().map(|finding| {
        let whole = finding.describe(language, 4000);
        let (headline, details) = whole.split_once('\n').unwrap_or((&whole, ""));
        let state = if finding.state == FindingState::Open {
            String::new()
        } else {
            format!(" ({})", finding.state)
        };
        format!(
            "{}{state}\n{}",
            style(headline).bold(),
            lines(details.lines())
        )
    }))
}

pub fn findings(context: &Context, all: bool) -> Result {
    let project = context.project()?;
    let findings = if all {
        project.all_findings()
    } else {
        project.findings()
    }?;
    let text = if findings.is_empty() {
        "No findings.".into()
    } else {
        describe(&findings, &project.contract()?.language)
    };
    Ok(Report::new(
        text.trim_end(),
        json!({ "findings": findings }),
    ))
}

pub fn waive(context: &Context, words: &[String]) -> Result {
    let text: WaiverText = words.join(" ").parse()?;
    let waiver = context.project()?.waive(&text.ids, &text.reason)?;
    let findings = waiver.findings.iter().map(|finding| finding.id.to_string());
    let files = waiver.proof.iter().map(|proof| {
        format!(
            "{} (record {})",
            count(proof.change.len(), "file"),
            proof.id
        )
    });
    let waived = findings.chain(files).collect::<Vec<_>>().join(", ");
    Ok(Report::new(
        if waived.is_empty() {
            "Nothing was owed.".into()
        } else {
            format!("Waived {waived}.")
        },
        waiver,
    ))
}
