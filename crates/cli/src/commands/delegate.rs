//! `delegate`, which hands tasks to other agents.

use codex_peek_bridge_core::{
    Task,
    handoff::{Batch, Brief, Delegated, Delegation, Route},
};
use codex_peek_contract::text::{both_ends, count, one_line};
use serde_json::json;

use super::{Context, jobs};
use crate::{
    arguments,
    input::words_or_stdin,
    output::{Report, Result, indented, safe},
    progress::ProgressLog,
};

pub fn delegate(context: &Context, options: arguments::Delegate) -> Result {
    // With `--jobs` each argument is a task. Otherwise the arguments are the words of one task.
    let texts = if options.jobs.is_some() && !options.task.is_empty() {
        options.task
    } else {
        vec![words_or_stdin(&options.task)?]
    };

    let template = Delegation {
        brief: Brief {
            task: String::new(),
            expected_outcome: options.outcome,
            context: options.context,
            constraints: options.constraint,
            must_do: options.must,
            must_not_do: options.must_not,
            output_format: options.format,
        },
        to: options.to,
        route: Route {
            lanes: Vec::from_iter(options.lane),
            family: options.family,
            model: options.model,
            effort: options.effort,
            suffix: None,
        },
        allowed: options.allow,
        forbidden: options.forbid,
        checks: options.check,
        skills: options.skill,
        base: options.base,
        retry: options.retry,
        attempts: options.attempts,
        review: options.review,
        deep: options.deep,
    };

    let mut tasks = Vec::new();
    for text in texts {
        let mut delegation = template.clone();
        delegation.brief.task = text;
        tasks.push(delegation);
    }

    let batch = Task::Delegate(Batch {
        tasks,
        jobs: options.jobs.unwrap_or(1).into(),
    });
    jobs::perform(
        context,
        batch,
        &options.place,
        ProgressLog::new,
        jobs::result_report,
    )
}

pub fn report(tasks: &[Delegated]) -> Report {
    let descriptions: Vec<_> = tasks.iter().map(describe).collect();
    let all_passed = tasks.iter().all(|task| task.cause.is_none());
    Report::new(descriptions.join("\n"), json!({ "tasks": tasks })).yes_if(all_passed)
}

fn describe(task: &Delegated) -> String {
    let text = match task.cause {
        None => describe_pass(task),
        Some(cause) => describe_failure(task, &cause.to_string()),
    };
    safe(text)
}

fn describe_pass(task: &Delegated) -> String {
    let last_attempt = task.attempts.last();
    let run = last_attempt.map_or("", |attempt| &attempt.run);
    let lane = last_attempt.map_or("", |attempt| &attempt.lane);
    let files = count(task.files.len(), "file");
    let attempts = count(task.attempts.len(), "attempt");
    let checks = count(task.checks, "check");
    let review = if task.proof.is_some() {
        "reviewed"
    } else {
        "not reviewed"
    };

    let mut text =
        format!("Passed: {lane} changed {files} in {attempts}; {checks} ran, {review}.\n");
    for file in task.files.iter().take(20) {
        text += &format!("  {}\n", one_line(file, 200));
    }
    text += &describe_ignored(&task.ignored);
    text += &quoted_answer(task);
    text += &format!("Apply it with `codex-peek run apply {run}`.\n");
    text
}

fn describe_failure(task: &Delegated, cause: &str) -> String {
    let stuck = if task.stuck { ", stuck" } else { "" };
    let attempts = count(task.attempts.len(), "attempt");

    let mut text = format!("Failed ({cause}{stuck}) after {attempts}:\n");
    text += &indented(&task.explanation, "  ");
    text += &quoted_answer(task);
    text += "Nothing was applied, and the task is yours again.";
    if let Some(attempt) = task.attempts.last() {
        text += &format!(" `codex-peek run show {}` has more.", attempt.run);
    }
    text + "\n"
}

fn quoted_answer(task: &Delegated) -> String {
    indented(&safe(both_ends(&task.answer, 4000)), "  | ")
}

/// A line that names the files missing from a patch because git ignores them, if there are any.
pub fn describe_ignored(ignored: &[String]) -> String {
    if ignored.is_empty() {
        return String::new();
    }
    let names = one_line(&ignored.join(", "), 200);
    format!("Ignored by git, so not in the patch: {names}\n")
}
