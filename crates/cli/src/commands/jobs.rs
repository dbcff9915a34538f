//! `ask`, `--background` and `job`.

use std::{
    env,
    io::{self, IsTerminal, Read},
};

use codex_peek_bridge_core::{Error, Job, JobResult, JobState, Observer, Question, Task};
use serde_json::json;

use super::{Context, handoff, review};
use crate::{
    arguments,
    output::{Exit, Report, Result, age, safe, table},
    progress::Spinner,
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
    Ok(Task::Ask(Question { text: text(&arguments.text)?, allow_new: arguments.allow_new, network: arguments.net }))
}

pub fn start(context: &Context, task: Task) -> Result<Job> {
    context.project()?.start_job(task, &[env::current_exe()?.as_os_str(), "worker".as_ref()])
}

pub fn perform(context: &Context, task: Task, background: bool) -> Result {
    if background {
        return start(context, task).map(|job| Report::new(&job.id, &job));
    }
    result_report(context.project()?.perform(&task, &Spinner::new("asking"))?)
}

pub fn result_report(result: JobResult) -> Result {
    match result {
        JobResult::Answer(answer) => Ok(Report::new(safe(&answer.answer), answer)),
        JobResult::Review(result) => Ok(review::report(&result)),
        JobResult::Delegated(tasks) => Ok(handoff::report(&tasks)),
        JobResult::Refused(reason) => Err(Error::Refused(reason)),
        JobResult::Failed(reason) => Err(Error::Unavailable(reason)),
        _ => Err(Error::Refused("the job was cancelled".into())),
    }
}

/// A job's result, with the exit code that the same command has in the foreground.
pub fn job_report(job: Job) -> Report {
    let (text, exit) = match (job.state, job.result.clone().map(result_report)) {
        (_, Some(Ok(report))) => (report.text, report.exit),
        (_, Some(Err(error))) => (format!("Job {} ended: {}", job.id, safe(&error)), Exit::from(&error)),
        (JobState::Running, None) => {
            (format!("Job {0} is still running. Wait again with `codex-peek job wait {0}`.", job.id), Exit::Refused)
        }
        (_, None) => (
            format!("Job {} is dead: its worker was killed before it had a result. Start it again.", job.id),
            Exit::CouldNotTell,
        ),
    };
    Report::new(text, job).exit(exit)
}

pub fn job(context: &Context, action: arguments::Job, observer: &dyn Observer) -> Result {
    match action {
        arguments::Job::Wait { id, timeout } => {
            context.bridge.wait_for_job(&id, timeout.unsigned_abs(), observer).map(job_report)
        }
        arguments::Job::Result { id } => context.bridge.job(&id).map(job_report),
        arguments::Job::Cancel { id } => {
            context.bridge.cancel_job(&id).map(|job| Report::new(format!("Job {} is {}.", job.id, job.state), job))
        }
        arguments::Job::List => {
            let jobs = context.project()?.jobs(50)?;
            let rows =
                jobs.iter().map(|job| vec![job.id.clone(), job.state.to_string(), age(job.started), job.task.title()]);
            let text = if jobs.is_empty() {
                "No jobs. `ask`, `review` and `delegate` start one with --background.".into()
            } else {
                table(&["Job", "State", ">Age", "Task"], rows)
            };
            Ok(Report::new(text, json!({ "jobs": jobs })))
        }
    }
}
