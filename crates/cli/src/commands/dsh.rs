//! `dsh`, the commands for DeepSeek Harness. Their output is always JSON.

use std::{path::Path, time::Duration};

use codex_peek_bridge_core::dsh::{Metrics, Query, WebOutcome, WebRun, WebStatus};

use super::Context;
use crate::{
    arguments::{Dsh, WebHost, WebRuns},
    output::{Report, Result},
    progress::ProgressLog,
};

pub fn dsh(context: &Context, action: Dsh) -> Result {
    match action {
        Dsh::WebRun {
            host,
            prompt,
            timeout_ms,
            wait,
        } => web_run(context, host, &prompt, timeout_ms, wait),
        Dsh::WebProbe(host) => web_probe(context, host),
        Dsh::WebRuns(filters) => web_runs(context, filters),
        Dsh::Metrics { log } => Ok(Report::only_json(Metrics::of(&log)?)),
    }
}

fn web_run(context: &Context, host: WebHost, prompt: &Path, timeout_ms: u64, wait: bool) -> Result {
    let mut run = WebRun::from_file(host.project, prompt, host.endpoint.parse()?)?;
    run.timeout = Duration::from_millis(timeout_ms);
    run.artifact_root = host.artifact_root.map(|path| context.absolute(path));
    run.wait_for_person = wait;

    let outcome = context.bridge.run_on_dsh(&run, &ProgressLog::new()?)?;
    let is_completed =
        matches!(&outcome, WebOutcome::Ran(evidence) if evidence.status == WebStatus::Completed);
    Ok(Report::only_json(outcome).yes_if(is_completed))
}

fn web_probe(context: &Context, host: WebHost) -> Result {
    let endpoint = host.endpoint.parse()?;
    let artifact_root = host.artifact_root.map(|path| context.absolute(path));

    let probe = context
        .bridge
        .probe_dsh(&host.project, &endpoint, artifact_root.as_deref())?;
    Ok(Report::only_json(&probe).yes_if(probe.failure_reasons.is_empty()))
}

fn web_runs(context: &Context, filters: WebRuns) -> Result {
    let artifact_root = filters.artifact_root.map(|path| context.absolute(path));
    let query = Query {
        project: filters.project.map(|path| context.absolute(path)),
        workspace: filters.workspace,
        session: filters.session,
        status: filters.status,
        since: filters.since,
        until: filters.until,
        limit: Some(filters.limit.into()),
    };

    let runs = context.bridge.dsh_runs(artifact_root.as_deref(), &query)?;
    Ok(Report::only_json(runs))
}
