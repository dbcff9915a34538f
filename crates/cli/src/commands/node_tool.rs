//! The verbs that users of Codex Peek for Node type, with that tool's kind of output.

use std::time::Duration;

use codex_peek_bridge_core::{Job, JobState};
use serde_json::{Value, json};

use super::{Context, jobs};
use crate::{
    arguments::Question,
    output::{Report, Result},
};

fn pending(job: &Job) -> Value {
    json!({ "jobId": job.id, "state": job.state, "pending": job.state == JobState::Running, "next": format!("codex-peek ask-wait {}", job.id) })
}

pub fn ask_start(context: &Context, question: Question) -> Result {
    Ok(Report::only_json(pending(&jobs::start(
        context,
        jobs::question(question)?,
    )?)))
}

pub fn ask_wait(context: &Context, id: &str) -> Result {
    let job = context
        .bridge
        .wait_for_job(id, Duration::from_secs(45), &())?;
    Ok(if job.state == JobState::Running {
        Report::only_json(pending(&job))
    } else {
        jobs::job_report(job)
    })
}

pub fn ask_active(context: &Context) -> Result {
    let project = context.project()?;
    let (job, phase) = (
        project
            .jobs(50)?
            .into_iter()
            .find(|job| job.state == JobState::Running),
        project.phase(),
    );
    Ok(Report::only_json(
        json!({ "active": job.is_some() || phase.is_some(), "jobId": job.map(|job| job.id), "phase": phase }),
    ))
}

pub fn timeout(context: &Context) -> Result {
    let timeout = context.project()?.contract()?.reviewer.timeout;
    Ok(Report::new(
        timeout.to_string(),
        json!({ "timeout": timeout, "seconds": timeout.get().as_secs() }),
    ))
}
