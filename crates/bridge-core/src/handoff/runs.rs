//! Past runs: listing them, and removing their worktrees.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use codex_peek_contract::ReviewerRun;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AllRuns, Cause, Handoff, Lineage, RunReport, RunStatus, parse_json,
    pipeline::{Base, Plan},
    read_text, sha256,
    workspace::{Git, difference},
};
use crate::{
    git::Trees,
    snapshot::{Stamp, Worktree},
    store::{Database, RunRow},
    sys::{Error, Lock, Result, below},
};

/// Our own record of a run. Unlike the evidence files, it is never where a contract could put it in an agent's reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: String,
    /// When it started.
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
    /// The base with the patch.
    pub(super) tree: Option<String>,
    contract: PathBuf,
    sources: BTreeMap<PathBuf, String>,
}

/// What became of a run's worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cleaned {
    /// The run.
    pub id: String,
    /// Why it was kept, or none if it was removed.
    pub kept: Option<String>,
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
            (_, cause) => cause.map_or("passed".into(), |cause| cause.to_string()),
        }
    }

    /// Where its patch is, if it has one.
    pub fn patch_path(&self) -> Option<PathBuf> {
        self.patch_sha256
            .as_ref()
            .map(|_| self.report.with_file_name("changes.patch"))
    }

    /// Its patch, which must be the one that was audited.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let path = self
            .patch_path()
            .ok_or_else(|| Error::Refused(format!("{} has no patch", self.id)))?;
        let patch =
            Some(fs_err::read(&path)?).filter(|patch| Some(sha256(patch)) == self.patch_sha256);
        patch.ok_or_else(|| Error::damaged(&path, "it is not the patch that was audited"))
    }

    /// Reads its report.
    pub fn read_report(&self) -> Result<RunReport> {
        parse_json(&self.report, &read_text(&self.report)?)
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.report.with_file_name("running.lock")
    }

    /// A repair is judged by the same terms as the work that it mends, and starts from the same commit.
    pub(super) fn base_for_repair(&self, lineage: &Lineage) -> Result<Base> {
        match self
            .sources
            .iter()
            .find(|(path, hash)| lineage.sha256.get(*path) != Some(hash))
        {
            Some((path, _)) => Err(Error::Refused(format!(
                "{} has changed since the run {}; restore it, or run its contract again",
                path.display(),
                self.id
            ))),
            None => self.patch().map(|_| self.base.clone()),
        }
    }

    fn noticing_death(self) -> Self {
        let is_dead = self.status.is_none() && !Lock::is_held(&self.lock_path());
        if is_dead {
            Self {
                status: Some(RunStatus::Failed),
                cause: Some(Cause::Error),
                ..self
            }
        } else {
            self
        }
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
        Ok(runs.into_iter().map(Run::noticing_death).collect())
    }

    pub(super) fn last_run_of(&self, contract: &Path) -> Result<Option<Run>> {
        Ok(self
            .runs(u32::MAX)?
            .into_iter()
            .find(|run| run.contract == contract && run.patch_sha256.is_some()))
    }

    /// Removes the worktrees and branches of ended runs whose patch holds all their work. The evidence stays.
    pub fn clean_runs(&self) -> Result<Vec<Cleaned>> {
        self.check_handoff()?;
        let checkout = Git::at(self.gate.environment(), self.checkout.root())?;
        let clean = |run: Run| {
            let kept = self.unsaved_work(&run).and_then(|unsaved| {
                unsaved.map_or_else(
                    || remove(&checkout, &run).map(|()| None),
                    |reason| Ok(Some(reason)),
                )
            });
            Cleaned {
                id: run.id,
                kept: kept.unwrap_or_else(|error| Some(error.to_string())),
            }
        };
        let trees = Trees::open(self.checkout.root())?;
        let is_left = |run: &Run| run.worktree.exists() || trees.commit(&run.branch).is_ok();
        Ok(self
            .runs(u32::MAX)?
            .into_iter()
            .filter(is_left)
            .map(clean)
            .collect())
    }

    fn unsaved_work(&self, run: &Run) -> Result<Option<String>> {
        if run.status.is_none() {
            return Ok(Some("it is still running".into()));
        }
        let has_moved = |root: &Path, name: &str| {
            Ok::<_, Error>(
                Trees::open(root)?
                    .commit(name)
                    .is_ok_and(|id| id != run.base.commit),
            )
        };
        let exists = run.worktree.exists();
        if has_moved(self.checkout.root(), &run.branch)?
            || (exists && has_moved(&run.worktree, "HEAD")?)
        {
            return Ok(Some("it has commits of its own".into()));
        } else if !exists {
            return Ok(None);
        }
        let git = Git::at(self.gate.environment(), &run.worktree)?;
        let (submodules, snapshot) = (
            git.submodules(&run.base.tree)?,
            Worktree::new(&run.worktree, self.gate.environment().state())
                .read_only()
                .snapshot()?,
        );
        let nested = snapshot
            .repositories()
            .iter()
            .skip(1)
            .map(|repository| &repository.prefix);
        let mut foreign = nested.filter(|prefix| {
            submodules
                .iter()
                .all(|(path, _)| below(path, prefix).is_none())
        });
        let edited = submodules
            .iter()
            .find(|(path, commit)| git.has_work_in(path, commit))
            .map(|(path, _)| path);
        if let Some(path) = edited.or(foreign.next()) {
            return Ok(Some(format!(
                "no patch can hold the repository in {}",
                String::from_utf8_lossy(path)
            )));
        }
        let saved = run
            .tree
            .as_ref()
            .map(|tree| run.patch().map(|_| tree))
            .transpose()?
            .unwrap_or(&run.base.tree);
        let [in_files, staged] = git.all_work()?;
        if let Some(path) = git.file_with_stripped_content(&in_files)? {
            return Ok(Some(format!(
                "{path} holds content that git does not store"
            )));
        }
        let since = difference(self.checkout.root(), saved, &in_files)?;
        let newly_staged = difference(self.checkout.root(), &run.base.commit.to_string(), &staged)?;
        let not_in_base = difference(self.checkout.root(), &run.base.tree, &staged)?;
        let only_staged = difference(self.checkout.root(), saved, &staged)?
            .into_iter()
            .find(|(path, edit)| {
                edit.after.is_some()
                    && newly_staged.get(path).is_some()
                    && not_in_base.get(path).is_some()
            });
        if let Some((path, _)) = only_staged {
            return Ok(Some(format!(
                "what is staged for {path} is not in its patch"
            )));
        }
        let (report, ended) = (
            run.read_report()?,
            Stamp::from(fs_err::metadata(&run.report)?).modified,
        );
        // What a check wrote is no one's work, unless it was edited afterwards.
        let is_check_output = |path: &str| {
            // A file that is moved here keeps its time of writing, but it or its folder gets a new time of change.
            let places = Path::new(path)
                .ancestors()
                .filter(|place| *place != Path::new(""));
            let mut stamps =
                places.map(|place| run.worktree.join(place).symlink_metadata().map(Stamp::from));
            let is_as_left = stamps.all(|stamp| stamp.is_ok_and(|stamp| stamp.changed <= ended));
            is_as_left
                && (report
                    .boundary
                    .written_by_checks
                    .iter()
                    .any(|written| written == path)
                    || !report.baseline_checks.is_empty() && run.tree.is_some())
        };
        let unsaved = since
            .iter()
            .filter(|(_, edit)| edit.after.is_some())
            .map(|(path, _)| path.to_string())
            .find(|path| !is_check_output(path));
        Ok(unsaved.map(|path| format!("{path} is not in its patch")))
    }
}

fn remove(checkout: &Git<'_>, run: &Run) -> Result<()> {
    let mut remove = checkout.command(["worktree", "remove", "--force"]);
    remove.arg(&run.worktree);
    // Git may already have forgotten a worktree that was deleted by hand.
    checkout
        .run(remove, Vec::new())
        .map(drop)
        .or_else(|error| {
            if run.worktree.exists() {
                Err(error)
            } else {
                Ok(())
            }
        })?;
    checkout
        .text(&[
            "update-ref",
            "-d",
            &format!("refs/heads/{}", run.branch),
            &run.base.commit,
        ])
        .map(drop)
}

impl AllRuns {
    /// The run with this id, or the only one whose id starts so.
    pub fn run(&self, id: &str) -> Result<Run> {
        let mut runs: Vec<Run> = Database::read(self.gate.environment(), |database| {
            database.runs_starting_with(id)
        })?;
        match runs.len() {
            _ if id.is_empty() => Err(Error::Invalid("the run's id is empty".into())),
            0 => Err(Error::Invalid(format!(
                "there is no run `{id}`; `codex-peek run list` shows them"
            ))),
            2 if runs[0].id != id => Err(Error::Invalid(format!(
                "`{id}` starts the id of several runs"
            ))),
            _ => Ok(runs.swap_remove(0).noticing_death()),
        }
    }
}
