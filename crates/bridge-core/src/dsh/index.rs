//! Finding past runs on web hosts.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Dsh, Evidence, WebStatus};
use crate::sys::{Result, files, real_path};

/// One run in the index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IndexEntry {
    version: u32,
    kind: String,
    /// The project.
    pub project_path: PathBuf,
    /// Its workspace.
    pub workspace_id: Option<String>,
    /// The session.
    pub session_id: String,
    mode: String,
    /// How it ended.
    pub status: WebStatus,
    /// When it started.
    pub started_at: String,
    /// When it ended.
    pub completed_at: String,
    /// Its evidence.
    pub evidence_path: PathBuf,
    /// This file.
    pub index_path: PathBuf,
}

impl From<&Evidence> for IndexEntry {
    fn from(evidence: &Evidence) -> Self {
        Self {
            version: 1,
            kind: "web-host-run-index".into(),
            project_path: evidence.execution_path.clone(),
            workspace_id: evidence.session.workspace_id.clone(),
            session_id: evidence.session_id.clone(),
            mode: "web-direct".into(),
            status: evidence.status,
            started_at: evidence.started_at.clone(),
            completed_at: evidence.completed_at.clone(),
            evidence_path: evidence.evidence_path.clone(),
            index_path: evidence.index_path.clone(),
        }
    }
}

/// Which runs are wanted. Each field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The project.
    pub project: Option<PathBuf>,
    /// The workspace's id.
    pub workspace: Option<String>,
    /// The session's id.
    pub session: Option<String>,
    /// How it ended.
    pub status: Option<WebStatus>,
    /// The earliest start.
    pub since: Option<Timestamp>,
    /// The latest start.
    pub until: Option<Timestamp>,
    /// The most runs.
    pub limit: Option<usize>,
}

impl Query {
    /// Compares paths as they are, so `project` must have been resolved.
    fn matches(&self, entry: &IndexEntry, started: Timestamp) -> bool {
        if let Some(project) = &self.project
            && *project != entry.project_path
        {
            return false;
        }
        if self.workspace.is_some() && self.workspace != entry.workspace_id {
            return false;
        }
        if let Some(session) = &self.session
            && *session != entry.session_id
        {
            return false;
        }
        if let Some(status) = self.status
            && status != entry.status
        {
            return false;
        }

        let since = self.since.unwrap_or(Timestamp::MIN);
        let until = self.until.unwrap_or(Timestamp::MAX);
        (since..=until).contains(&started)
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Runs {
    version: u32,
    /// Where they are kept.
    pub artifact_root: PathBuf,
    count: usize,
    /// Newest first.
    pub runs: Vec<IndexEntry>,
    /// The index files that could not be read.
    pub skipped: Vec<PathBuf>,
}

impl Dsh {
    /// The runs below `artifact_root`, by default `~/.dsh-bridge/runs`, that match `query`.
    pub fn dsh_runs(&self, artifact_root: Option<&Path>, query: &Query) -> Result<Runs> {
        let artifact_root = self.artifact_root(artifact_root);
        let query = Query {
            project: query.project.as_deref().map(real_path),
            ..query.clone()
        };

        let mut found = Vec::new();
        let mut skipped = Vec::new();
        for day in files::list(&artifact_root.join("index"))? {
            for path in files::list(&day)? {
                let Some((started, entry)) = read_entry(&path) else {
                    skipped.push(path);
                    continue;
                };
                if query.matches(&entry, started) {
                    found.push((started, entry));
                }
            }
        }

        found.sort_by_key(|(started, _)| std::cmp::Reverse(*started));
        let runs: Vec<_> = found
            .into_iter()
            .take(query.limit.unwrap_or(usize::MAX))
            .map(|(_, entry)| entry)
            .collect();
        Ok(Runs {
            version: 1,
            artifact_root,
            count: runs.len(),
            runs,
            skipped,
        })
    }
}

/// Reads an index file and its start time. The caller reports a file that gives `None` as skipped.
fn read_entry(path: &Path) -> Option<(Timestamp, IndexEntry)> {
    let json = std::fs::read(path).ok()?;
    let entry: IndexEntry = serde_json::from_slice(&json).ok()?;
    let started = entry.started_at.parse().ok()?;
    Some((started, entry))
}
