//! `delegate` and `run`.

use std::env;

use codex_peek_bridge_core::{
    Bridge, Environment, State, Task,
    handoff::{self, Batch, Brief, Delegated, Delegation, Route, Run, RunStatus},
};
use codex_peek_contract::text::{both_ends, count, one_line};
use serde_json::json;

use super::{Context, jobs};
use crate::{
    arguments::{self, RunAction},
    output::{Report, Result, age, indented, lines, number, safe, table},
    progress::Journal,
};

pub fn delegate(context: &Context, options: arguments::Delegate) -> Result {
    let texts = if options.jobs.is_some() && !options.task.is_empty() {
        options.task
    } else {
        vec![jobs::text(&options.task)?]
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
    let tasks = texts.into_iter().map(|task| Delegation {
        brief: Brief {
            task,
            ..template.brief.clone()
        },
        ..template.clone()
    });
    let task = Task::Delegate(Batch {
        tasks: tasks.collect(),
        jobs: options.jobs.unwrap_or(1).into(),
    });
    jobs::perform(
        context,
        task,
        &options.place,
        Journal::new,
        jobs::result_report,
    )
}

pub fn report(tasks: &[Delegated]) -> Report {
    let text = tasks.iter().map(describe).collect::<Vec<_>>().join("\n");
    Report::new(text, json!({ "tasks": tasks }))
        .yes_if(tasks.iter().all(|task| task.cause.is_none()))
}

fn describe(task: &Delegated) -> String {
    let (attempts, last) = (count(task.attempts.len(), "attempt"), task.attempts.last());
    let (id, lane) = last.map_or(("", ""), |attempt| (&attempt.run, &attempt.lane));
    let answer = indented(&safe(both_ends(&task.answer, 4000)), "  | ");
    let text = match task.cause {
        None => {
            let review = if task.proof.is_some() {
                "reviewed"
            } else {
                "not reviewed"
            };
            let (files, checks) = (count(task.files.len(), "file"), count(task.checks, "check"));
            let names = lines(
                task.files
                    .iter()
                    .take(20)
                    .map(|file| format!("  {}", one_line(file, 200))),
            ) + &left_out(&task.ignored);
            format!(
                "Passed: {lane} changed {files} in {attempts}; {checks} ran, {review}.\n{names}{answer}Apply it with `codex-peek run apply {id}`.\n"
            )
        }
        Some(cause) => {
            let stuck = if task.stuck { ", stuck" } else { "" };
            let more = last
                .map(|_| format!(" `codex-peek run show {id}` has more."))
                .unwrap_or_default();
            format!(
                "Failed ({cause}{stuck}) after {attempts}:\n{}{answer}Nothing was applied, and the task is yours again.{more}\n",
                indented(&task.explanation, "  ")
            )
        }
    };
    safe(text)
}

pub fn run(context: &Context, options: arguments::Run) -> Result {
    let (bridge, absolute) = (&context.bridge, |path| {
        context.cwd.join::<std::path::PathBuf>(path)
    });
    let Some(action) = options.action else {
        let report = bridge.run_contract(
            &options.contract.unwrap_or_default(),
            &context.cwd,
            &Journal::new()?,
        )?;
        return Ok(Report::only_json(&report).yes_if(report.status == RunStatus::Passed));
    };
    let recorded =
        |(review, path)| Report::only_json(json!({"review": review, "reviewPath": path}));
    match action {
        RunAction::List { limit } => {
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
        RunAction::Show { id } => show(context, &bridge.run(&id)?),
        RunAction::Apply { id, force } => {
            let run = bridge.apply_run(&id, force)?;
            let mut text = format!(
                "Applied {} to {}. Nothing is staged or committed.",
                run.id,
                context.short(&run.repository)
            );
            if bridge
                .project(&run.repository)?
                .status()
                .is_ok_and(|status| status.state == State::Unverified)
            {
                text += " It is NOT verified until the next turn or `codex-peek review` passes it.";
            }
            Ok(Report::new(text, run))
        }
        RunAction::Clean => {
            let runs = context.project()?.clean_runs()?;
            let kept: Vec<_> = runs
                .iter()
                .filter_map(|run| Some(safe(format!("Kept {}: {}", run.id, run.kept.as_ref()?))))
                .collect();
            let removed = count(runs.len() - kept.len(), "worktree");
            Ok(Report::new(
                format!(
                    "{}Removed {removed}. Every patch and report stays.",
                    lines(kept)
                ),
                json!({ "runs": runs }),
            ))
        }
        RunAction::RecordReview { report, candidate } => bridge
            .record_verdict(&absolute(report), &absolute(candidate))
            .map(recorded),
        RunAction::CodexReview { report, command } => {
            // The review runs in the worktree, where a relative path would mean something else.
            let command = command.map(|name| {
                if name.contains('/') {
                    absolute(name.into()).into()
                } else {
                    name.into()
                }
            });
            let environment = Environment::new(
                env::vars_os().chain(command.map(|command| ("CODEX_BIN".into(), command))),
            )?;
            Bridge::new(environment)
                .review_run(&absolute(report), &Journal::new()?)
                .map(recorded)
        }
        RunAction::Schema { name } => Ok(Report::only_json(
            handoff::schemas()
                .into_iter()
                .find(|(known, _)| *known == name)
                .map(|(_, schema)| schema),
        )),
    }
}

fn left_out(ignored: &[String]) -> String {
    if ignored.is_empty() {
        String::new()
    } else {
        format!(
            "Ignored by git, so not in the patch: {}\n",
            one_line(&ignored.join(", "), 200)
        )
    }
}

fn outcome(run: &Run) -> String {
    run.outcome() + if run.applied { ", applied" } else { "" }
}

fn show(context: &Context, run: &Run) -> Result {
    let report = run.read_report()?;
    let agent = run.agent.as_ref().map(|agent| {
        let model = agent
            .model
            .as_ref()
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        format!(
            "{}{model}, {}, {} tokens",
            agent.agent,
            super::usage::seconds(agent.milliseconds),
            number(agent.usage.total())
        )
    });
    let facts = [
        ("Run", Some(run.id.clone())),
        ("Outcome", Some(outcome(run))),
        ("Agent", agent),
    ]
    .into_iter();
    let places = [
        (
            "Worktree",
            Some(run.worktree.clone()).filter(|path| path.exists()),
        ),
        ("Patch", run.patch_path()),
        ("Report", Some(run.report.clone())),
    ];
    let facts =
        facts.chain(places.map(|(name, path)| (name, path.map(|path| context.short(path)))));
    let facts = facts.filter_map(|(name, value)| Some(format!("{name:<9} {}", value?)));
    let reasons = report
        .blockers
        .iter()
        .chain(&report.failure_reasons)
        .map(|reason| format!("Failure   {reason}"));
    let files = report
        .boundary
        .changed_files
        .iter()
        .map(|file| format!("Changed   {}", one_line(file, 200)));
    Ok(Report::new(
        safe(lines(facts.chain(reasons).chain(files)) + &left_out(&report.boundary.ignored_files)),
        &report,
    ))
}
