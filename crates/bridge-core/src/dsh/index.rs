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
        let Evidence {
            status,
            execution_path,
            session_id,
            started_at,
            completed_at,
            session,
            evidence_path,
            index_path,
            ..
        } = evidence.clone();
        let (kind, mode, project_path, workspace_id) = (
            "web-host-run-index".into(),
            "web-direct".into(),
            execution_path,
            session.workspace_id,
        );
        Self {
            version: 1,
            kind,
            project_path,
            workspace_id,
            session_id,
            mode,
            status,
            started_at,
            completed_at,
            evidence_path,
            index_path,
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
        let (artifact_root, project) = (
            self.artifact_root(artifact_root),
            query.project.as_deref().map(real_path),
        );
        let is_wanted = |started: Timestamp, entry: &IndexEntry| {
            project
                .as_ref()
                .is_none_or(|project| *project == entry.project_path)
                && (query.workspace.is_none() || query.workspace == entry.workspace_id)
                && query
                    .session
                    .as_ref()
                    .is_none_or(|session| *session == entry.session_id)
                && query.status.is_none_or(|status| status == entry.status)
                && (query.since.unwrap_or(Timestamp::MIN)..=query.until.unwrap_or(Timestamp::MAX))
                    .contains(&started)
        };
        let (mut found, mut skipped) = (Vec::new(), Vec::new());
        for day in files::list(&artifact_root.join("index"))? {
            for path in files::list(&day)? {
                let entry = std::fs::read(&path)
                    .ok()
                    .and_then(|json| serde_json::from_slice::<IndexEntry>(&json).ok());
                match entry.and_then(|entry| Some((entry.started_at.parse().ok()?, entry))) {
                    Some((started, entry)) => {
                        found.extend(is_wanted(started, &entry).then_some((started, entry)))
                    }
                    None => skipped.push(path),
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
