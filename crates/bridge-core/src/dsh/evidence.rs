//! `evidence.json`: a run on a web host, from the probe to the index.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Compatibility, Dsh, Endpoint, IndexEntry, Session, WebError, session::Turn};
use crate::{
    attribution::Checkout,
    handoff::{iso, pretty, read_text, workspace::Git},
    sys::{Error, Observer, Result, canonical, files},
};

/// A task for a web host. The agent works in the project itself, with no worktree and no audit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WebRun {
    /// The folder that it works in.
    pub project: PathBuf,
    /// What it is told.
    pub prompt: String,
    /// The host.
    pub endpoint: Endpoint,
    /// When the turn is cancelled: after 30 minutes by default.
    pub timeout: Duration,
    /// Where the evidence goes: `~/.dsh-bridge/runs` by default.
    pub artifact_root: Option<PathBuf>,
    /// Wait for a person to answer an approval or a question, rather than cancel the turn.
    pub wait_for_person: bool,
}

impl WebRun {
    /// A run with the defaults.
    pub fn new(project: PathBuf, prompt: String, endpoint: Endpoint) -> Self {
        Self {
            project,
            prompt,
            endpoint,
            timeout: Duration::from_secs(1800),
            artifact_root: None,
            wait_for_person: false,
        }
    }

    /// The same with the prompt in a file.
    pub fn from_file(
        project: PathBuf,
        prompt: &std::path::Path,
        endpoint: Endpoint,
    ) -> Result<Self> {
        Ok(Self::new(project, read_text(prompt)?, endpoint))
    }
}

/// How a run on a web host ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebStatus {
    /// The agent ended its turn. Nothing has checked its work.
    Completed,
    /// It did not.
    Failed,
    /// It needed a person.
    Blocked,
}

/// What came of asking a web host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum WebOutcome {
    /// The probe failed, so nothing was sent.
    Incompatible(Box<Compatibility>),
    /// The probe passed.
    Ran(Box<Evidence>),
}

/// The record of a run on a web host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Evidence {
    version: u32,
    kind: &'static str,
    mode: &'static str,
    /// How it ended.
    pub status: WebStatus,
    /// The project.
    pub execution_path: PathBuf,
    /// The session.
    pub session_id: String,
    /// When it started.
    pub started_at: String,
    /// When it ended.
    pub completed_at: String,
    /// How long it took.
    pub duration_ms: u64,
    /// What is known of the session.
    pub session: Session,
    /// Why it did not complete.
    pub error: Option<WebError>,
    capabilities: Value,
    /// What changed in the project meanwhile, if that is a git repository.
    pub patch_path: Option<PathBuf>,
    /// This file. The session's events are in `events.jsonl` beside it.
    pub evidence_path: PathBuf,
    /// Its entry in the index.
    pub index_path: PathBuf,
    /// The probe's result.
    pub compatibility_probe_path: PathBuf,
}

impl Dsh {
    /// Probes the host, sends the prompt once and follows its turn to the end.
    pub fn run_on_dsh(&self, run: &WebRun, observer: &dyn Observer) -> Result<WebOutcome> {
        if run.prompt.trim().is_empty() {
            return Err(Error::Invalid("the prompt is empty".into()));
        }
        let (probe, client) =
            self.probe(&run.project, &run.endpoint, run.artifact_root.as_deref())?;
        let Some(client) = &client else {
            return Ok(WebOutcome::Incompatible(probe.into()));
        };
        let (run, started) = (
            &WebRun {
                project: canonical(&run.project)?,
                ..run.clone()
            },
            self.environment.now(),
        );
        let git = Git::at(
            &self.environment,
            Checkout::innermost(&self.environment, &run.project)?.root(),
        );
        let before = git.and_then(|git| Ok((git.working_tree()?, git)));
        let session = Session {
            endpoint: probe.endpoint,
            host: client.host.clone(),
            workspace_path: run.project.clone(),
            session_id: probe.planned_session_id.clone(),
            ..Session::default()
        };
        let beside = |name: &str| probe.probe_path.with_file_name(name);
        let mut turn = Turn {
            client,
            run,
            observer,
            session,
            log: files::open_private(&beside("events.jsonl"))?,
            next_seq: 0,
        };
        let (error, completed) = (turn.take().err(), self.environment.now());

        let patch = before
            .and_then(|(tree, git)| git.patch(&tree, &git.working_tree()?))
            .ok();
        let patch_path = patch
            .map(|patch| {
                files::create(&beside("changes.patch"), &patch).map(|()| beside("changes.patch"))
            })
            .transpose()?;
        let (root, unasked) = (
            canonical(&self.artifact_root(run.artifact_root.as_deref()))?,
            "not-requested",
        );
        let evidence = Evidence {
            version: 1,
            kind: "web-host",
            mode: "web-direct",
            status: match &error {
                None => WebStatus::Completed,
                Some(error) if error.code == Some("interaction-required") => WebStatus::Blocked,
                Some(_) => WebStatus::Failed,
            },
            execution_path: run.project.clone(),
            session_id: turn.session.session_id.clone(),
            started_at: iso(started),
            completed_at: iso(completed),
            duration_ms: completed.duration_since(started).unsigned_abs().as_millis() as u64,
            capabilities: json!({
                "workspaceGrouping": turn.session.workspace_id.is_some(), "liveEvents": true,
                "processEnvironment": false, "skillPatch": false, "gitCommandWrapper": false,
                "postRunGitRefAudit": unasked, "postRunChecks": unasked,
                "postRunBoundaryCheck": unasked, "postRunArtifacts": unasked,
            }),
            session: turn.session,
            error,
            patch_path,
            evidence_path: beside("evidence.json"),
            index_path: root
                .join("index")
                .join(&probe.observed_at[..10])
                .join(probe.planned_session_id + ".json"),
            compatibility_probe_path: probe.probe_path,
        };
        files::create(&evidence.evidence_path, &pretty(&evidence)?)?;
        files::create(&evidence.index_path, &pretty(&IndexEntry::from(&evidence))?)?;
        Ok(WebOutcome::Ran(evidence.into()))
    }
}
