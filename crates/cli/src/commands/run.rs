//! `run`, which runs a task contract and manages past runs.

use std::{env, ffi::OsString, path::Path};

use codex_peek_bridge_core::{
    Bridge, Environment, State,
    handoff::{self, Run, RunStatus},
};
use codex_peek_contract::text::{count, one_line};
use serde::Serialize;
use serde_json::json;

use super::{Context, delegate::describe_ignored};
use crate::{
    arguments::{self, RunAction},
    hints::HINTS,
    output::{Report, Result, age, lines, number, safe, seconds, table},
    progress::ProgressLog,
};

pub fn run(context: &Context, options: arguments::Run) -> Result {
    let Some(action) = options.action else {
        // Clap requires the contract whenever there is no subcommand.
        return run_contract(context, &options.contract.unwrap_or_default());
    };
    match action {
        RunAction::List { limit } => list(context, limit),
        RunAction::Show { id } => show(context, &context.bridge.run(&id)?),
        RunAction::Apply { id, force } => apply(context, &id, force),
        RunAction::Clean => clean(context),
        RunAction::RecordReview { report, candidate } => {
            record_review(context, &report, &candidate)
        }
        RunAction::CodexReview { report, command } => codex_review(context, &report, command),
        RunAction::Schema { name } => Ok(schema(&name)),
    }
}

fn run_contract(context: &Context, contract: &Path) -> Result {
    let progress = ProgressLog::new()?;
    let report = context
        .bridge
        .run_contract(contract, &context.cwd, &progress)?;
    Ok(Report::only_json(&report).yes_if(report.status == RunStatus::Passed))
}

fn list(context: &Context, limit: u32) -> Result {
    let runs = context.project()?.runs(limit)?;
    let rows = runs.iter().map(|run| {
        vec![
            run.id.clone(),
            age(run.started),
            safe(&run.lane),
            outcome(run),
        ]
    });

    let text = if runs.is_empty() {
        "No runs in this project.".into()
    } else {
        table(&["Run", ">Age", "Lane", "Outcome"], rows)
    };
    Ok(Report::new(text, json!({ "runs": runs })))
}

fn outcome(run: &Run) -> String {
    let mut outcome = run.outcome();
    if run.applied {
        outcome += ", applied";
    }
    outcome
}

fn show(context: &Context, run: &Run) -> Result {
    let report = run.read_report()?;

    let mut text = row("Run", &run.id);
    text += &row("Outcome", &outcome(run));
    if let Some(agent) = describe_agent(run) {
        text += &row("Agent", &agent);
    }

    if run.worktree.exists() {
        text += &row("Worktree", &context.display_path(&run.worktree));
    }
    if let Some(patch) = run.patch_path() {
        text += &row("Patch", &context.display_path(patch));
    }
    text += &row("Report", &context.display_path(&run.report));

    for reason in report.blockers.iter().chain(&report.failure_reasons) {
        text += &row("Failure", reason);
    }
    for file in &report.boundary.changed_files {
        text += &row("Changed", &one_line(file, 200));
    }
    text += &describe_ignored(&report.boundary.ignored_files);
    Ok(Report::new(safe(text), &report))
}

fn row(label: &str, value: &str) -> String {
    format!("{label:<9} {value}\n")
}

fn describe_agent(run: &Run) -> Option<String> {
    let agent = run.agent.as_ref()?;
    let mut name = agent.agent.clone();
    if let Some(model) = &agent.model {
        name += &format!(" ({model})");
    }

    let time = seconds(agent.milliseconds);
    let tokens = number(agent.usage.total());
    Some(format!("{name}, {time}, {tokens} tokens"))
}

fn apply(context: &Context, id: &str, force: bool) -> Result {
    let run = context.bridge.apply_run(id, force)?;
    let mut text = format!(
        "Applied {} to {}. Nothing is staged or committed.",
        run.id,
        context.display_path(&run.repository)
    );

    // The patch is already applied, so a status that cannot be read must not fail the command.
    let project = context.bridge.project(&run.repository)?;
    if let Ok(status) = project.status()
        && status.state == State::Unverified
    {
        text += " It is NOT verified until the next turn or `codex-peek review` passes it.";
    }
    Ok(Report::new(text, run))
}

fn clean(context: &Context) -> Result {
    let runs = context.project()?.clean_runs()?;

    let mut kept = Vec::new();
    for run in &runs {
        if let Some(reason) = &run.kept {
            kept.push(safe(format!("Kept {}: {reason}", run.id)));
        }
    }

    let removed = count(runs.len() - kept.len(), "worktree");
    let text = lines(kept) + &format!("Removed {removed}. Every patch and report stays.");
    Ok(Report::new(text, json!({ "runs": runs })))
}

fn record_review(context: &Context, report: &Path, candidate: &Path) -> Result {
    let report = context.absolute(report);
    let candidate = context.absolute(candidate);
    let (review, path) = context.bridge.record_verdict(&report, &candidate)?;
    Ok(recorded_review_report(review, &path))
}

fn codex_review(context: &Context, report: &Path, program: Option<String>) -> Result {
    let mut variables: Vec<_> = env::vars_os().collect();
    if let Some(program) = program {
        variables.push(("CODEX_BIN".into(), resolve_program(context, program)));
    }
    let bridge = Bridge::new(Environment::new(variables)?.with_hints(HINTS));

    let (review, path) = bridge.review_run(&context.absolute(report), &ProgressLog::new()?)?;
    Ok(recorded_review_report(review, &path))
}

/// Makes a program's path absolute, because the review starts it from the run's worktree.
/// A bare name is left to be found on `PATH`.
fn resolve_program(context: &Context, program: String) -> OsString {
    if program.contains('/') {
        context.absolute(program).into()
    } else {
        program.into()
    }
}

fn recorded_review_report(review: impl Serialize, path: &Path) -> Report {
    Report::only_json(json!({ "review": review, "reviewPath": path }))
}

fn schema(name: &str) -> Report {
    let schema = handoff::schemas()
        .into_iter()
        .find(|(known, _)| *known == name)
        .map(|(_, schema)| schema);
    Report::only_json(schema)
}
