//! Hidden commands that match those of Codex Peek for Node, for people who come from that tool.

use std::time::Duration;

use codex_peek_bridge_core::{Job, JobState};
use serde_json::json;

use super::{Context, jobs};
use crate::{
    arguments::Question,
    output::{Report, Result},
};

fn pending_report(job: &Job) -> Report {
    Report::only_json(json!({
        "jobId": job.id,
        "state": job.state,
        "pending": job.state == JobState::Running,
        "next": format!("codex-peek ask-wait {}", job.id),
    }))
}

pub fn ask_start(context: &Context, question: Question) -> Result {
    let task = jobs::question_task(question)?;
    let job = jobs::start(context, task)?;
    Ok(pending_report(&job))
}

pub fn ask_wait(context: &Context, id: &str) -> Result {
    let job = context
        .bridge
        .wait_for_job(id, Duration::from_secs(45), &())?;
    if job.state == JobState::Running {
        return Ok(pending_report(&job));
    }
    Ok(jobs::job_report(job))
}

pub fn ask_active(context: &Context) -> Result {
    let project = context.project()?;
    let jobs = project.jobs(50)?;
    let running = jobs.iter().find(|job| job.state == JobState::Running);
    let phase = project.phase();

    Ok(Report::only_json(json!({
        "active": running.is_some() || phase.is_some(),
        "jobId": running.map(|job| &job.id),
        "phase": phase,
    })))
}

pub fn timeout(context: &Context) -> Result {
    let timeout = context.project()?.contract()?.reviewer.timeout;
    Ok(Report::new(
        timeout.to_string(),
        json!({ "timeout": timeout, "seconds": timeout.get().as_secs() }),
    ))
}
