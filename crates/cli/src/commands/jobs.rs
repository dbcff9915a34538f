//! `ask`, `--background` and `job`.

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal, Read},
};

use codex_peek_bridge_core::{Error, Job, JobResult, JobState, Observer, Question, Task};
use serde_json::json;

use super::{Context, handoff, panel, review};
use crate::{
    arguments::{self, Place},
    output::{Exit, Report, Result, age, safe, table},
    progress::Journal,
};

/// One byte more than the library takes, so that it can refuse.
const STDIN_LIMIT: u64 = 1_000_001;

/// The words, or without any what comes on stdin.
pub fn text(words: &[String]) -> Result<String> {
    if words != ["-"] && (!words.is_empty() || io::stdin().is_terminal()) {
        return Ok(words.join(" "));
    }
    let mut bytes = Vec::new();
    io::stdin().take(STDIN_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn question(arguments: arguments::Question) -> Result<Task> {
    Ok(Task::Ask(Question {
        text: text(&arguments.text)?,
        allow_new: arguments.allow_new,
        network: arguments.net,
    }))
}

fn worker() -> Result<[OsString; 2]> {
    Ok([env::current_exe()?.into(), "worker".into()])
}

pub fn start(context: &Context, task: Task) -> Result<Job> {
    context.project()?.start_job(task, &worker()?)
}

pub fn serve_remote(context: &Context) -> Result {
    context
        .bridge
        .serve_remote(&io::read_to_string(io::stdin())?, &worker()?)
        .map(Report::raw)
}

/// Does `task` where `place` says. `report` gets its result, unless only a job was asked for.
pub fn perform<O: Observer>(
    context: &Context,
    task: Task,
    place: &Place,
    observer: impl FnOnce() -> io::Result<O>,
    report: impl FnOnce(JobResult) -> Result,
) -> Result {
    let job = match &place.host {
        Some(host) => context.project()?.start_job_on(host, task)?,
        None if place.background => start(context, task)?,
        None => return report(context.project()?.perform(&task, &observer()?)?),
    };
    if place.background {
        return Ok(Report::new(&job.id, &job));
    }
    let journal = Journal::new()?;
    journal.activity(&format!(
        "job {} runs on {}",
        job.id,
        job.host.unwrap_or_default()
    ));
    match context.bridge.finish_job(&job.id, &journal)? {
        Job {
            result: Some(result),
            ..
        } => report(result),
        unfinished => Ok(job_report(unfinished)),
    }
}

pub fn result_report(result: JobResult) -> Result {
    match result {
        JobResult::Answer(answer) => Ok(Report::new(safe(&answer.answer), answer)),
        JobResult::Review(result) => Ok(review::report(&result)),
        JobResult::Delegated(tasks) => Ok(handoff::report(&tasks)),
        JobResult::Panel(result) => Ok(panel::report(&result)),
        JobResult::Dialogue(dialogue) => Ok(panel::dialogue_report(&dialogue, true)),
        JobResult::Refused(reason) => Err(Error::Refused(reason)),
        JobResult::Failed(reason) => Err(Error::Unavailable(reason)),
        _ => Err(Error::Refused("the job was cancelled".into())),
    }
}

/// A job's result, with the exit code that the same command has in the foreground.
pub fn job_report(job: Job) -> Report {
    let (text, exit) = match (job.state, job.result.clone().map(result_report)) {
        (_, Some(Ok(report))) => (report.text, report.exit),
        (_, Some(Err(error))) => (
            format!("Job {} ended: {}", job.id, safe(&error)),
            Exit::from(&error),
        ),
        (JobState::Running | JobState::Unknown, None) => (
            format!(
                "Job {0} is still running. Wait again with `codex-peek job wait {0}`.",
                job.id
            ),
            Exit::Refused,
        ),
        (_, None) => (
            format!(
                "Job {} is dead: its worker was killed before it had a result. Start it again.",
                job.id
            ),
            Exit::CouldNotTell,
        ),
    };
    Report::new(text, job).exit(exit)
}

pub fn job(context: &Context, action: arguments::Job, observer: &dyn Observer) -> Result {
    match action {
        arguments::Job::Wait { id, timeout } => context
            .bridge
            .wait_for_job(&id, timeout.unsigned_abs(), observer)
            .map(job_report),
        arguments::Job::Result { id } => context.bridge.job(&id).map(job_report),
        arguments::Job::Cancel { id } => context
            .bridge
            .cancel_job(&id)
            .map(|job| Report::new(format!("Job {} is {}.", job.id, job.state), job)),
        arguments::Job::List => {
            let mut jobs = context.project()?.jobs(50)?;
            context.bridge.refresh_jobs(&mut jobs);
            let rows = jobs.iter().map(|job| {
                let host = job
                    .host
                    .as_ref()
                    .map(|host| format!("on {host}, "))
                    .unwrap_or_default();
                vec![
                    job.id.clone(),
                    job.state.to_string(),
                    age(job.started),
                    host + &job.task.title(),
                ]
            });
            let text = if jobs.is_empty() {
                "No jobs. `ask`, `review`, `panel`, `peer` and `delegate` start one with --background.".into()
            } else {
                table(&["Job", "State", ">Age", "Task"], rows)
            };
            Ok(Report::new(text, json!({ "jobs": jobs })))
        }
    }
}
