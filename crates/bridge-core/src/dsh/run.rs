//! A run on a web host from start to finish: the probe, the turn, the evidence and the entry in the index.

use std::{path::PathBuf, time::Duration};

use serde_json::{Value, json};
use tracing::debug;

use super::{
    Dsh, Endpoint, Evidence, IndexEntry, Session, WebError, WebOutcome, WebStatus, turn::WebTurn,
};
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

        let run = &WebRun {
            project: canonical(&run.project)?,
            ..run.clone()
        };
        let started = self.environment.now();
        let checkout = Checkout::innermost(&self.environment, &run.project)?;
        let baseline = Git::at(&self.environment, checkout.root()).and_then(Baseline::take);

        let session = Session {
            endpoint: probe.endpoint,
            host: client.host.clone(),
            workspace_path: run.project.clone(),
            session_id: probe.planned_session_id.clone(),
            ..Session::default()
        };
        let beside = |name: &str| probe.probe_path.with_file_name(name);
        let mut turn = WebTurn {
            client,
            run,
            observer,
            session,
            log: files::open_private(&beside("events.jsonl"))?,
            next_seq: 0,
        };
        let error = turn.execute().err();
        let completed = self.environment.now();

        let patch_path = match baseline.and_then(|baseline| baseline.patch()) {
            Ok(patch) => {
                let path = beside("changes.patch");
                files::create(&path, &patch)?;
                Some(path)
            }
            // The project need not be a git repository, and the evidence is worth keeping without a patch.
            Err(error) => {
                debug!(%error, "the run has no patch");
                None
            }
        };

        let root = canonical(&self.artifact_root(run.artifact_root.as_deref()))?;
        let day = &probe.observed_at[..10];
        let index_path = root
            .join("index")
            .join(day)
            .join(probe.planned_session_id + ".json");
        let evidence = Evidence {
            version: 1,
            kind: "web-host",
            mode: "web-direct",
            status: status_of(error.as_ref()),
            execution_path: run.project.clone(),
            session_id: turn.session.session_id.clone(),
            started_at: iso(started),
            completed_at: iso(completed),
            duration_ms: completed.duration_since(started).unsigned_abs().as_millis() as u64,
            capabilities: capabilities(&turn.session),
            session: turn.session,
            error,
            patch_path,
            evidence_path: beside("evidence.json"),
            index_path,
            compatibility_probe_path: probe.probe_path,
        };
        files::create(&evidence.evidence_path, &pretty(&evidence)?)?;
        files::create(&evidence.index_path, &pretty(&IndexEntry::from(&evidence))?)?;
        Ok(WebOutcome::Ran(evidence.into()))
    }
}

/// The state of the project's files before the turn.
struct Baseline<'a> {
    git: Git<'a>,
    tree: String,
}

impl<'a> Baseline<'a> {
    fn take(git: Git<'a>) -> Result<Self> {
        let tree = git.working_tree()?;
        Ok(Self { git, tree })
    }

    /// What has changed since the baseline was taken.
    fn patch(&self) -> Result<Vec<u8>> {
        let now = self.git.working_tree()?;
        self.git.patch(&self.tree, &now)
    }
}

fn status_of(error: Option<&WebError>) -> WebStatus {
    match error {
        None => WebStatus::Completed,
        Some(error) if error.code == Some("interaction-required") => WebStatus::Blocked,
        Some(_) => WebStatus::Failed,
    }
}

/// Which of codex-dsh-bridge's features the run had.
fn capabilities(session: &Session) -> Value {
    json!({
        "workspaceGrouping": session.workspace_id.is_some(),
        "liveEvents": true,
        "processEnvironment": false,
        "skillPatch": false,
        "gitCommandWrapper": false,
        "postRunGitRefAudit": "not-requested",
        "postRunChecks": "not-requested",
        "postRunBoundaryCheck": "not-requested",
        "postRunArtifacts": "not-requested",
    })
}
