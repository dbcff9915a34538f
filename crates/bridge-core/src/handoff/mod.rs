//! Hands a task to another agent and gets back an audited patch.
//!
//! [`Bridge::run_contract`](crate::Bridge::run_contract) and [`Project::delegate`](crate::Project::delegate) feed one
//! pipeline: worktree, baseline checks, agent, audit, checks, review, evidence. The user's files are written only by
//! [`Bridge::apply_run`](crate::Bridge::apply_run).

mod agent_step;
mod apply;
mod audit;
mod boundary;
mod brief;
mod cannot_start;
mod catalogue;
mod checks;
mod delegate;
mod dependencies;
mod execute;
mod glob;
mod lane;
mod merge;
mod pipeline;
mod policy;
mod report;
mod retry;
pub(crate) mod routing;
mod rules;
mod runs;
mod skills;
mod task;
mod task_file;
mod verdict;
pub(crate) mod workspace;
mod worktree;

use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{
    attribution::Checkout,
    gate::Gate,
    sys::{Error, Result, files, real_path},
};

pub use self::{
    boundary::{Boundary, Violation, ViolationReason},
    brief::Brief,
    delegate::{Attempt, Batch, Delegated, Delegation},
    execute::Execution,
    lane::AgentRun,
    policy::{BlockedCommand, GitPolicy, RefChange},
    report::{AcceptanceRun, Cause, CheckRun, RunReport, RunStatus},
    retry::Retry,
    routing::Route,
    runs::{Cleaned, Run},
    skills::{Invocation, SkillAudit, SkillBundle},
    task_file::{Lineage, Repair, RepairFinding},
    verdict::{Resolution, Verdict, VerdictFinding, VerdictStatus},
};

/// Hands off the tasks of one worktree.
pub(crate) struct Handoff {
    pub gate: Gate,
    pub checkout: Checkout,
}

/// Works with the runs of any project, which are known by their id or their files.
pub(crate) struct AllRuns {
    pub gate: Gate,
}

impl AllRuns {
    fn handoff_in(&self, checkout: Checkout) -> Handoff {
        Handoff {
            gate: self.gate.clone(),
            checkout,
        }
    }
}

/// The JSON Schema of each file of a run, by name.
pub fn schemas() -> [(&'static str, serde_json::Value); 4] {
    [
        ("task", schemars::schema_for!(task_file::TaskFile).into()),
        ("repair", schemars::schema_for!(task_file::Overlay).into()),
        ("result", schemars::schema_for!(RunReport).into()),
        ("review", schemars::schema_for!(Verdict).into()),
    ]
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn invalid(path: &Path, fault: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {fault}", path.display()))
}

/// Reads a file that the caller named. It is part of the request, so a failure to read it is an invalid request.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    files::read_text(path).map_err(|error| Error::Invalid(error.to_string()))
}

fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| invalid(path, error))
}

/// The content of an evidence file: indented JSON with a final newline.
pub(crate) fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok((json + "\n").into_bytes())
}

/// A time as the evidence files have it: UTC, with milliseconds.
pub(crate) fn iso(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}

/// Resolves `path` as far as it exists, and fails if it then lies in `forbidden`. The error calls it `what`.
pub(crate) fn outside(path: &Path, forbidden: &Path, what: &str) -> Result<PathBuf> {
    let real = real_path(path);
    if real.starts_with(forbidden) {
        return Err(invalid(
            path,
            format!("{what} must lie outside {}", forbidden.display()),
        ));
    }
    Ok(real)
}
