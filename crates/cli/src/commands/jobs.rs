//! `ask` and `job`, and running any task here, in the background or on another machine.

use std::{env, ffi::OsString, io};

use codex_peek_bridge_core::{Error, Job, JobResult, JobState, Observer, Question, Task};
use serde_json::json;

use super::{Context, delegate, panel, peer, review};
use crate::{
    arguments::{self, Place},
    input::words_or_stdin,
    output::{Exit, Report, Result, age, safe, table},
    progress::{ProgressLog, Spinner},
};

pub fn ask(context: &Context, question: arguments::Question, place: &Place) -> Result {
    let task = question_task(question)?;
    let spinner = || Ok(Spinner::new("asking"));
    perform(context, task, place, spinner, result_report)
}

pub fn question_task(arguments: arguments::Question) -> Result<Task> {
    Ok(Task::Ask(Question {
        text: words_or_stdin(&arguments.text)?,
        allow_new: arguments.allow_new,
        network: arguments.net,
    }))
}

/// The command line that the library starts to do a job in the background.
pub fn worker_command() -> Result<[OsString; 2]> {
    Ok([env::current_exe()?.into(), "worker".into()])
}

/// Starts `task` as a background job on this machine.
pub fn start(context: &Context, task: Task) -> Result<Job> {
    context.project()?.start_job(task, &worker_command()?)
}

/// Answers one request that another machine sends through ssh.
pub fn serve_remote(context: &Context) -> Result {
    let request = io::read_to_string(io::stdin())?;
    let answer = context.bridge.serve_remote(&request, &worker_command()?)?;
    Ok(Report::only_text(answer))
}

/// Does `task` where `place` says, and passes its result to `report`.
///
/// With `--background` there is no result yet, so the job's id is reported instead. The observer is
/// made only if the task runs in this process.
pub fn perform<O: Observer>(
    context: &Context,
    task: Task,
    place: &Place,
    make_observer: impl FnOnce() -> io::Result<O>,
    report: impl FnOnce(JobResult) -> Result,
) -> Result {
    let job = match &place.host {
        Some(host) => context.project()?.start_job_on(host, task)?,
        None if place.background => start(context, task)?,
        None => return report(context.project()?.perform(&task, &make_observer()?)?),
    };
    if place.background {
        return Ok(Report::new(&job.id, &job));
    }

    // The job runs on another machine, and the user wants to wait for it.
    let progress = ProgressLog::new()?;
    let host = job.host.unwrap_or_default();
    progress.activity(&format!("job {} runs on {host}", job.id));

    let job = context.bridge.finish_job(&job.id, &progress)?;
    match job.result {
        Some(result) => report(result),
        None => Ok(job_report(job)),
    }
}

pub fn result_report(result: JobResult) -> Result {
    match result {
        JobResult::Answer(answer) => Ok(Report::new(safe(&answer.answer), answer)),
        JobResult::Review(result) => Ok(review::report(&result)),
        JobResult::Delegated(tasks) => Ok(delegate::report(&tasks)),
        JobResult::Panel(result) => Ok(panel::report(&result)),
        JobResult::Dialogue(dialogue) => Ok(peer::report_with_messages(&dialogue)),
        JobResult::Refused(reason) => Err(Error::Refused(reason)),
        JobResult::Failed(reason) => Err(Error::Unavailable(reason)),
        _ => Err(Error::Refused("the job was cancelled".into())),
    }
}

/// A job's result, with the exit code that the same command has in the foreground.
pub fn job_report(job: Job) -> Report {
    let Some(result) = job.result.clone() else {
        return unfinished_job_report(job);
    };
    match result_report(result) {
        Ok(report) => Report::new(report.text, job).with_exit(report.exit),
        Err(error) => {
            let text = format!("Job {} ended: {}", job.id, safe(&error));
            Report::new(text, job).with_exit(Exit::from(&error))
        }
    }
}

fn unfinished_job_report(job: Job) -> Report {
    let id = &job.id;
    if matches!(job.state, JobState::Running | JobState::Unknown) {
        let text =
            format!("Job {id} is still running. Wait again with `codex-peek job wait {id}`.");
        return Report::new(text, job).with_exit(Exit::Refused);
    }

    let text =
        format!("Job {id} is dead: its worker was killed before it had a result. Start it again.");
    Report::new(text, job).with_exit(Exit::CouldNotTell)
}

pub fn job(context: &Context, action: arguments::Job, observer: &dyn Observer) -> Result {
    let bridge = &context.bridge;
    match action {
        arguments::Job::List => list(context),
        arguments::Job::Wait { id, timeout } => {
            let job = bridge.wait_for_job(&id, timeout.unsigned_abs(), observer)?;
            Ok(job_report(job))
        }
        arguments::Job::Result { id } => Ok(job_report(bridge.job(&id)?)),
        arguments::Job::Cancel { id } => {
            let job = bridge.cancel_job(&id)?;
            let text = format!("Job {} is {}.", job.id, job.state);
            Ok(Report::new(text, job))
        }
    }
}

fn list(context: &Context) -> Result {
    let mut jobs = context.project()?.jobs(50)?;
    context.bridge.refresh_jobs(&mut jobs);

    let text = if jobs.is_empty() {
        "No jobs. `ask`, `review`, `panel`, `peer` and `delegate` start one with --background."
            .into()
    } else {
        table(&["Job", "State", ">Age", "Task"], jobs.iter().map(job_row))
    };
    Ok(Report::new(text, json!({ "jobs": jobs })))
}

fn job_row(job: &Job) -> Vec<String> {
    let task = match &job.host {
        Some(host) => format!("on {host}, {}", job.task.title()),
        None => job.task.title(),
    };
    vec![
        job.id.clone(),
        job.state.to_string(),
        age(job.started),
        task,
    ]
}
