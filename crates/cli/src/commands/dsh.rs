//! `dsh`. Its output is always JSON.

use std::time::Duration;

use codex_peek_bridge_core::dsh::{Metrics, Query, WebOutcome, WebRun, WebStatus};

use super::Context;
use crate::{
    arguments::{Dsh, WebRuns},
    output::{Report, Result},
    progress::Journal,
};

pub fn dsh(context: &Context, action: Dsh) -> Result {
    let (bridge, absolute) = (&context.bridge, |path: Option<std::path::PathBuf>| {
        path.map(|path| context.cwd.join(path))
    });
    match action {
        Dsh::WebRun {
            host,
            prompt,
            timeout_ms,
            wait,
        } => {
            let mut run = WebRun::from_file(host.project, &prompt, host.endpoint.parse()?)?;
            (run.timeout, run.artifact_root, run.wait_for_person) = (
                Duration::from_millis(timeout_ms),
                absolute(host.artifact_root),
                wait,
            );
            let outcome = bridge.run_on_dsh(&run, &Journal::new()?)?;
            let is_completed = matches!(&outcome, WebOutcome::Ran(evidence) if evidence.status == WebStatus::Completed);
            Ok(Report::only_json(outcome).yes_if(is_completed))
        }
        Dsh::WebProbe(host) => {
            let found = bridge.probe_dsh(
                &host.project,
                &host.endpoint.parse()?,
                absolute(host.artifact_root).as_deref(),
            )?;
            Ok(Report::only_json(&found).yes_if(found.failure_reasons.is_empty()))
        }
        Dsh::WebRuns(WebRuns {
            artifact_root,
            project,
            workspace,
            session,
            status,
            since,
            until,
            limit,
        }) => {
            let query = Query {
                project: absolute(project),
                workspace,
                session,
                status,
                since,
                until,
                limit: Some(limit.into()),
            };
            bridge
                .dsh_runs(absolute(artifact_root).as_deref(), &query)
                .map(Report::only_json)
        }
        Dsh::Metrics { log } => Metrics::of(&log).map(Report::only_json),
    }
}
