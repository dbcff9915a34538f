//! Handing tasks to other agents.

use std::path::{Path, PathBuf};

use super::{Bridge, Project};
use crate::{
    dsh::*,
    handoff::*,
    sys::{Observer, Result},
};

impl Project {
    /// Has another agent do a task in a worktree of its own. An error means that nothing was started.
    pub fn delegate(&self, task: &Delegation, observer: &dyn Observer) -> Result<Delegated> {
        self.handoff().delegate(task, observer)
    }

    /// The same for several tasks, whose results come in their order. None starts unless all are sound.
    pub fn delegate_all(&self, batch: &Batch, observer: &dyn Observer) -> Result<Vec<Delegated>> {
        self.handoff().delegate_all(batch, observer)
    }

    /// The project's newest runs, up to `limit`.
    pub fn runs(&self, limit: u32) -> Result<Vec<Run>> {
        self.handoff().runs(limit)
    }

    /// Removes the worktrees and branches of ended runs whose patch holds all their work. The evidence stays.
    pub fn clean_runs(&self) -> Result<Vec<Cleaned>> {
        self.handoff().clean_runs()
    }

    pub(super) fn handoff(&self) -> Handoff {
        Handoff {
            gate: self.bridge.gate(),
            checkout: self.checkout.clone(),
        }
    }
}

impl Bridge {
    /// Applies a run's patch to the files of the checkout that it came from: all of it or, on a conflict, none. A run
    /// that did not pass needs `force`. Nothing is staged or committed.
    pub fn apply_run(&self, id: &str, force: bool) -> Result<Run> {
        self.all_runs().apply_run(id, force)
    }

    /// The run with this id, or the only one whose id starts so.
    pub fn run(&self, id: &str) -> Result<Run> {
        self.all_runs().run(id)
    }

    /// Runs a task contract or a repair overlay. `caller` is the folder that `execution.worktreeRoot` starts from.
    ///
    /// An error means that nothing was started. Every later ending, a cancellation too, is in the report.
    pub fn run_contract(
        &self,
        file: &Path,
        caller: &Path,
        observer: &dyn Observer,
    ) -> Result<RunReport> {
        self.all_runs().run_contract(file, caller, observer)
    }

    /// Checks the review in `candidate` against a run's report, and writes it beside that. Returns it with its path.
    pub fn record_verdict(&self, report: &Path, candidate: &Path) -> Result<(Verdict, PathBuf)> {
        self.all_runs().record_verdict(report, candidate)
    }

    /// Has Codex review a run's patch, and records that. A review without an outcome is an error and records nothing.
    pub fn review_run(&self, report: &Path, observer: &dyn Observer) -> Result<(Verdict, PathBuf)> {
        self.all_runs().review_run(report, observer)
    }

    /// Probes the host, sends the prompt once and follows its turn to the end.
    pub fn run_on_dsh(&self, run: &WebRun, observer: &dyn Observer) -> Result<WebOutcome> {
        self.dsh().run_on_dsh(run, observer)
    }

    /// The runs below `artifact_root`, by default `~/.dsh-bridge/runs`, that match `query`.
    pub fn dsh_runs(&self, artifact_root: Option<&Path>, query: &Query) -> Result<Runs> {
        self.dsh().dsh_runs(artifact_root, query)
    }

    /// Probes a web host, and writes the result below `artifact_root`, by default `~/.dsh-bridge/runs`.
    pub fn probe_dsh(
        &self,
        project: &Path,
        endpoint: &Endpoint,
        artifact_root: Option<&Path>,
    ) -> Result<Compatibility> {
        self.dsh().probe_dsh(project, endpoint, artifact_root)
    }

    fn all_runs(&self) -> AllRuns {
        AllRuns { gate: self.gate() }
    }

    fn dsh(&self) -> Dsh {
        Dsh {
            environment: self.environment.clone(),
        }
    }
}
