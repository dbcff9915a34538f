//! The record of each run: saving it, and finding it again.

mod clean;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Hint, ReviewerRun};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AllRuns, Cause, Handoff, Lineage, RunReport, RunStatus, parse_json,
    pipeline::{Base, Plan},
    read_text, sha256,
};
use crate::{
    store::{Database, RunRow},
    sys::{Error, Lock, Result},
};

pub use self::clean::Cleaned;

/// Our own record of a run. It is kept in the database, because a contract can put the evidence
/// files where an agent could edit them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: String,
    /// When it started.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub started: Timestamp,
    /// How it ended, or none while it runs.
    pub status: Option<RunStatus>,
    /// Why it did not pass.
    pub cause: Option<Cause>,
    /// Its lane.
    pub lane: String,
    /// The model, time and tokens of its agent.
    pub agent: Option<ReviewerRun>,
    /// The user's checkout.
    pub repository: PathBuf,
    /// Its worktree, which may have been removed.
    pub worktree: PathBuf,
    /// That worktree's branch.
    pub branch: String,
    /// Its `result.json`.
    pub report: PathBuf,
    /// The hash of its patch.
    pub patch_sha256: Option<String>,
    /// Whether the patch was applied.
    pub applied: bool,
    pub(super) base: Base,
    /// The id of the tree that the patch makes of the base.
    pub(super) tree: Option<String>,
    /// The task contract that it ran.
    contract: PathBuf,
    /// The hash of each file that defined its task.
    sources: BTreeMap<PathBuf, String>,
}

impl Run {
    pub(super) fn new(report: &RunReport, plan: &Plan, started: Timestamp) -> Self {
        Self {
            id: report.run_id.clone(),
            started,
            status: None,
            cause: None,
            lane: plan.lane.name.clone(),
            agent: None,
            repository: report.repository.clone(),
            worktree: report.worktree.clone(),
            branch: report.branch.clone(),
            report: report.report_path.clone(),
            patch_sha256: None,
            applied: false,
            base: plan.base.clone(),
            tree: None,
            contract: plan.lineage.contract_path.clone(),
            sources: plan.lineage.sha256.clone(),
        }
    }

    /// `running`, `passed`, or the cause of its failure.
    pub fn outcome(&self) -> String {
        match (self.status, self.cause) {
            (None, _) => "running".into(),
            (Some(_), None) => "passed".into(),
            (Some(_), Some(cause)) => cause.to_string(),
        }
    }

    /// Where its patch is, if it has one.
    pub fn patch_path(&self) -> Option<PathBuf> {
        if self.patch_sha256.is_some() {
            Some(self.report.with_file_name("changes.patch"))
        } else {
            None
        }
    }

    /// Reads its patch, and fails if that is not the one that was audited.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let Some(path) = self.patch_path() else {
            return Err(Error::Refused(format!("{} has no patch", self.id)));
        };

        let patch = fs_err::read(&path)?;
        if Some(sha256(&patch)) != self.patch_sha256 {
            return Err(Error::damaged(
                &path,
                "it is not the patch that was audited",
            ));
        }
        Ok(patch)
    }

    /// Reads its report.
    pub fn read_report(&self) -> Result<RunReport> {
        parse_json(&self.report, &read_text(&self.report)?)
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.report.with_file_name("running.lock")
    }

    /// Returns the base that a repair of this run starts from.
    ///
    /// A repair must be judged by the same terms as this run, so this fails if a file that defined
    /// the task, or the patch, has changed since.
    pub(super) fn base_for_repair(&self, lineage: &Lineage) -> Result<Base> {
        for (path, hash) in &self.sources {
            if lineage.sha256.get(path) != Some(hash) {
                return Err(Error::Refused(format!(
                    "{} has changed since the run {}; restore it, or run its contract again",
                    path.display(),
                    self.id
                )));
            }
        }

        // Reading the patch checks its hash.
        self.patch()?;
        Ok(self.base.clone())
    }

    /// A run that has no status and no longer holds its lock has died without recording its end.
    fn mark_failed_if_dead(mut self) -> Self {
        if self.status.is_none() && !Lock::is_held(&self.lock_path()) {
            self.status = Some(RunStatus::Failed);
            self.cause = Some(Cause::Error);
        }
        self
    }
}

impl Handoff {
    pub(super) fn keep_run(&self, run: &Run) -> Result<()> {
        let row = RunRow {
            id: &run.id,
            started: run.started,
            lane: &run.lane,
            outcome: run.outcome(),
            agent: run.agent.as_ref(),
        };
        Database::open(self.gate.environment())?.keep_run(&self.checkout, &row, run)
    }

    /// The project's newest runs, up to `limit`.
    pub fn runs(&self, limit: u32) -> Result<Vec<Run>> {
        let runs: Vec<Run> = Database::read(self.gate.environment(), |database| {
            database.runs(&self.checkout, limit)
        })?;
        Ok(runs.into_iter().map(Run::mark_failed_if_dead).collect())
    }

    /// The newest run of `contract` that left a patch.
    pub(super) fn last_run_of(&self, contract: &Path) -> Result<Option<Run>> {
        Ok(self
            .runs(u32::MAX)?
            .into_iter()
            .find(|run| run.contract == contract && run.patch_sha256.is_some()))
    }
}

impl AllRuns {
    /// The run with this id, or the only one whose id starts with it.
    pub fn run(&self, id: &str) -> Result<Run> {
        let mut runs: Vec<Run> = Database::read(self.gate.environment(), |database| {
            database.runs_starting_with(id)
        })?;

        if id.is_empty() {
            return Err(Error::Invalid("the run's id is empty".into()));
        }
        if runs.is_empty() {
            return Err(Error::Invalid(format!("there is no run `{id}`")).with_hint(Hint::ListRuns));
        }
        // The database returns at most two runs, and an exact match comes first.
        if runs.len() == 2 && runs[0].id != id {
            return Err(Error::Invalid(format!(
                "`{id}` starts the id of several runs"
            )));
        }
        Ok(runs.swap_remove(0).mark_failed_if_dead())
    }
}
