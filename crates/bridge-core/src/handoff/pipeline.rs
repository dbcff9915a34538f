//! One attempt, from the worktree to the evidence.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Change, Check, Contract, Hint, Outcome, RepoPath, text::count};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Cause, CheckRun, Handoff, Lineage, Run, RunReport, RunStatus, SkillAudit, Violation,
    ViolationReason,
    agent_step::AgentStep,
    audit::Auditor,
    boundary::{Limits, listed},
    cannot_start,
    checks::{Acceptance, Checker},
    dependencies::python_variables,
    iso,
    lane::Lane,
    policy::Watch,
    pretty, sha256,
    skills::Skills,
    workspace::{Git, difference},
    worktree::{paths_without_filter, restore},
};
use crate::{
    attribution::Checkout,
    gate::ReviewResult,
    git::Trees,
    snapshot::Worktree,
    sys::{Error, Folder, Lock, Observer, Result, canonical, files},
};

/// The folder, beside the worktrees, that holds the evidence of each run.
const ARTIFACTS: &str = ".artifacts";
/// How many paths that are out of bounds are named in the reason for a failure.
const NAMED_VIOLATIONS: usize = 10;
/// How many files that a check rewrote are named.
const NAMED_REWRITES: usize = 20;

/// What a run starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Base {
    pub commit: String,
    /// The commit again, or a tree with the user's uncommitted work.
    pub tree: String,
}

impl Base {
    /// The commit that `revision` names, or else HEAD.
    pub fn of(root: &Path, revision: Option<&str>) -> Result<Self> {
        let trees = Trees::open(root)?;
        let commit = match revision {
            Some(name) => trees.commit(name)?,
            None => trees.head().ok_or_else(|| {
                Error::Refused("a worktree needs a commit to start from; make one first".into())
            })?,
        };
        Ok(Self {
            tree: commit.to_string(),
            commit: commit.to_string(),
        })
    }
}

/// Everything that is settled before an attempt starts.
#[derive(Clone)]
pub(super) struct Plan {
    pub task_id: String,
    /// What the name of its branch starts with.
    pub branch_prefix: &'static str,
    pub base: Base,
    /// The run whose patch is applied first.
    pub earlier: Option<Run>,
    pub limits: Limits,
    pub prompt: String,
    pub lane: Lane,
    /// Whether the agent is asked for a plan before it is asked to do the task.
    pub plans_first: bool,
    /// The checks that run before the agent starts.
    pub baseline: Vec<Check>,
    /// Whether those need only be able to start, since the task may be to make them pass.
    pub baseline_may_fail: bool,
    /// The checks that must pass afterwards.
    pub checks: Vec<Check>,
    pub acceptance: Vec<Acceptance>,
    pub skills: Option<Skills>,
    /// The contract to review the patch by, if a review is wanted.
    pub review: Option<Contract>,
    /// Where the worktree goes, if not in the state folder.
    pub folder: Option<PathBuf>,
    pub lineage: Lineage,
}

/// The records of one attempt, which each step adds to.
pub(super) struct Pipeline {
    pub run: Run,
    pub report: RunReport,
    pub review: Option<ReviewResult>,
}

impl Handoff {
    /// Fails if no task may be handed off from this process or this checkout.
    pub(super) fn check_handoff(&self) -> Result<()> {
        let environment = self.gate.environment();
        environment.require_outside_agent()?;
        environment.require_writable(Some("delegate"))?;
        self.checkout.refuse_home()?;
        Git::at(environment, self.checkout.root())?;
        Ok(())
    }

    /// Makes one attempt. A step that fails is recorded in the report, and is not returned as an error.
    pub(super) fn run_attempt(&self, plan: Plan, observer: &dyn Observer) -> Result<Pipeline> {
        for warning in &plan.limits.warnings {
            observer.activity(warning);
        }

        let place = self.reserve_place(&plan)?;
        let mut pipeline = Pipeline::new(&plan, &place, self.checkout.root());
        // Other processes tell by this lock that the run is still alive.
        let _alive = Lock::acquire(&pipeline.run.lock_path())?;
        self.keep_run(&pipeline.run)?;
        pipeline.write_unfinished_report()?;

        let outcome = pipeline.run_steps(self, &plan, &place.artifacts, observer);
        if !observer.keep_going() && pipeline.run.cause != Some(Cause::Cancelled) {
            pipeline.fail(Cause::Cancelled, "the run was cancelled".into());
        } else if let Err(error) = outcome {
            pipeline.fail(Cause::Error, error.to_string());
        }

        pipeline.conclude(self)?;
        Ok(pipeline)
    }

    /// Claims an id for a run by creating its evidence folder.
    fn reserve_place(&self, plan: &Plan) -> Result<RunPlace> {
        let environment = self.gate.environment();
        let folder = match &plan.folder {
            Some(folder) => folder.clone(),
            None => environment
                .state_dir()
                .entry(Folder::Runs, self.checkout.project_key()),
        };
        files::make_folder(&folder.join(ARTIFACTS))?;
        let folder = canonical(&folder)?;

        let mut started = environment.now();
        loop {
            let id = format!("{}-{}", plan.task_id, started.strftime("%Y%m%d%H%M%S%3f"));
            let artifacts = folder.join(ARTIFACTS).join(&id);
            match fs_err::create_dir(&artifacts) {
                Ok(()) => {
                    let worktree = folder.join(&id);
                    return Ok(RunPlace {
                        id,
                        started,
                        worktree,
                        artifacts,
                    });
                }
                // Another run of this task has the same start time, so try the next millisecond.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    started += SignedDuration::from_millis(1);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// The id of a new run, and the folders that are named after it.
struct RunPlace {
    id: String,
    started: Timestamp,
    worktree: PathBuf,
    artifacts: PathBuf,
}

/// A run keeps its first cause, unless a later one ranks higher. Those that do are causes that must stop all retries.
fn precedence(cause: Cause) -> u8 {
    match cause {
        Cause::Cancelled => 2,
        Cause::Policy => 1,
        _ => 0,
    }
}

impl Pipeline {
    fn new(plan: &Plan, place: &RunPlace, repository: &Path) -> Self {
        let report = RunReport {
            version: 1,
            run_id: place.id.clone(),
            task_id: plan.task_id.clone(),
            repository: repository.to_owned(),
            base_commit: plan.base.commit.clone(),
            branch: format!("{}/{}", plan.branch_prefix, place.id),
            worktree: place.worktree.clone(),
            started_at: iso(place.started),
            report_path: place.artifacts.join("result.json"),
            lineage: Lineage {
                parent_run_id: plan.earlier.as_ref().map(|run| run.id.clone()),
                ..plan.lineage.clone()
            },
            ..RunReport::default()
        };
        Self {
            run: Run::new(&report, plan, place.started),
            report,
            review: None,
        }
    }

    /// Writes the report that remains if this process is killed.
    fn write_unfinished_report(&self) -> Result<()> {
        let unfinished = RunReport {
            blockers: vec!["the run has not ended, or its process was killed".into()],
            completed_at: self.report.started_at.clone(),
            ..self.report.clone()
        };
        files::replace(&unfinished.report_path, &pretty(&unfinished)?)?;
        Ok(())
    }

    /// Records a reason why the run does not pass. Until the agent has run, that is a blocker.
    fn fail(&mut self, cause: Cause, reason: String) {
        if self
            .run
            .cause
            .is_none_or(|first| precedence(cause) > precedence(first))
        {
            self.run.cause = Some(cause);
        }

        let reasons = if self.report.harness.is_some() {
            &mut self.report.failure_reasons
        } else {
            &mut self.report.blockers
        };
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }

    /// Records each of `reasons`. If there is none, the run has not failed.
    fn fail_for_each(&mut self, cause: Cause, reasons: Vec<String>) {
        for reason in reasons {
            self.fail(cause, reason);
        }
    }

    /// The steps of an attempt, in order: worktree, baseline checks, agent, audit, checks, review.
    fn run_steps(
        &mut self,
        handoff: &Handoff,
        plan: &Plan,
        artifacts: &Path,
        observer: &dyn Observer,
    ) -> Result<()> {
        let environment = handoff.gate.environment();
        let worktree = self.report.worktree.clone();
        observer.activity(&format!("preparing {}", worktree.display()));
        let git = handoff
            .add_worktree(&worktree, &self.report.branch, &plan.base, observer)?
            .with_private_index(artifacts)?;
        let checkout = Git::at(environment, handoff.checkout.root())?;
        let watch = Watch::start(handoff, &git, artifacts, &self.run.id)?;
        let mut checker = Checker::new(environment, &worktree, observer);
        checker.extra_variables = watch.variables();
        checker
            .extra_variables
            .extend(python_variables(&checkout.root, &worktree, artifacts)?);

        self.run_baseline(plan, &checker, &checkout, &git)?;
        if self.run.cause.is_some() || !observer.keep_going() {
            return Ok(());
        }

        // The auditor starts before the earlier patch is applied, so that the new patch includes it.
        let mut auditor = Auditor::new(&worktree, artifacts)?;
        if let Some(earlier) = &plan.earlier {
            let patch = earlier.patch()?;
            if !patch.is_empty() {
                git.apply(patch, &[])?;
            }
        }
        let skills = match &plan.skills {
            Some(skills) => skills.stage(artifacts)?,
            None => SkillAudit::default(),
        };

        let step = AgentStep {
            environment,
            plan,
            worktree: &worktree,
            artifacts,
            skills: &skills,
            observer,
        };
        let outcome = step.run(&watch)?;
        let exited_cleanly = outcome.run.execution.passed();
        self.report.harness = Some(outcome.run);
        if let Some(error) = &outcome.failure {
            self.fail(Cause::from(error), format!("{} {error}", plan.lane.name));
        }

        observer.activity("auditing");
        let change = self.take_patch(&git, &mut auditor, plan, artifacts)?;
        if exited_cleanly || !change.is_empty() {
            self.report.checks = checker.shell(&plan.checks, &change);
            self.report.acceptance_checks = checker.acceptance(&plan.acceptance);
        }
        self.audit_checks(handoff, &mut auditor, &change)?;

        // Checks run the agent's code, so the skills and the repository are inspected only after them.
        let skills = skills.verify();
        let policy = watch.finish(&self.report.branch, outcome.calls.as_deref())?;
        self.fail_for_each(Cause::Policy, policy.violations.clone());
        self.fail_for_each(Cause::Boundary, skills.violations.clone());
        self.report.skills = Some(skills);
        self.report.git_policy = Some(policy);
        if plan.baseline_may_fail {
            // A check that depends on paths has not run before. No further attempt would help it either.
            let reasons = self.why_they_cannot_start(&self.report.checks, &checkout)?;
            self.fail_for_each(Cause::Baseline, reasons);
        }
        self.fail_for_each(Cause::Checks, self.check_failures());

        if let Some(contract) = &plan.review
            && self.run.cause.is_none()
            && observer.keep_going()
        {
            self.review_patch(handoff, contract, change, &plan.prompt, observer)?;
        }
        Ok(())
    }

    /// Runs the checks that come before the agent, and fails the run if they keep it from starting.
    fn run_baseline(
        &mut self,
        plan: &Plan,
        checker: &Checker<'_>,
        checkout: &Git<'_>,
        git: &Git<'_>,
    ) -> Result<()> {
        self.report.baseline_checks = checker.shell(&plan.baseline, &Change::default());
        if !plan.baseline_may_fail {
            self.fail_for_each(Cause::Baseline, failures(&self.report.baseline_checks));
        } else if !self.report.baseline_checks.is_empty() {
            // A check that mends files, as a formatter does, would otherwise pass on work that is in no patch.
            restore(git, &plan.base)?;
        }
        let reasons = self.why_they_cannot_start(&self.report.baseline_checks, checkout)?;
        self.fail_for_each(Cause::Baseline, reasons);
        Ok(())
    }

    fn why_they_cannot_start(
        &self,
        checks: &[CheckRun],
        checkout: &Git<'_>,
    ) -> Result<Vec<String>> {
        let mut reasons = Vec::new();
        for run in checks {
            reasons.extend(cannot_start::explain(run, checkout, &self.report.worktree)?);
        }
        Ok(reasons)
    }

    /// A sentence for each check that failed after the agent had worked.
    fn check_failures(&self) -> Vec<String> {
        let mut reasons = failures(&self.report.checks);
        for check in &self.report.acceptance_checks {
            if !check.execution.passed() {
                let ending = check.execution.ending();
                reasons.push(format!("the acceptance check {} {ending}", check.id));
            }
        }
        reasons
    }

    /// Records which files the checks wrote.
    fn audit_checks(
        &mut self,
        handoff: &Handoff,
        auditor: &mut Auditor,
        change: &Change,
    ) -> Result<()> {
        let check_count = self.report.checks.len() + self.report.acceptance_checks.len();
        if check_count == 0 {
            return Ok(());
        }

        let touched = auditor.touched(&self.report.worktree)?;
        let written = [touched.gone, touched.present].concat();
        self.report.boundary.written_by_checks = listed(&written);
        if check_count > 1 {
            self.refuse_rewrites(handoff, change, &written)?;
        }
        Ok(())
    }

    /// Fails the run if a check rewrote a file of the patch, because the later checks then tested other content.
    fn refuse_rewrites(
        &mut self,
        handoff: &Handoff,
        change: &Change,
        written: &[RepoPath],
    ) -> Result<()> {
        let in_patch: Vec<_> = written
            .iter()
            .filter_map(|path| Some((path, change.get(path)?.after)))
            .collect();
        if in_patch.is_empty() {
            return Ok(());
        }

        let files = Worktree::new(&self.report.worktree, handoff.gate.environment().state())
            .read_only()
            .snapshot()?;
        let rewritten = in_patch
            .into_iter()
            .filter(|(path, patched)| files.get(path) != *patched);
        for (path, _) in rewritten.take(NAMED_REWRITES) {
            let reason = format!(
                "a check rewrote {path}; the patch must hold the file as the checks leave it"
            );
            self.fail(Cause::Checks, reason);
        }
        Ok(())
    }

    /// Saves the agent's work as a patch, and fails the run if that is out of bounds or changes nothing.
    fn take_patch(
        &mut self,
        git: &Git<'_>,
        auditor: &mut Auditor,
        plan: &Plan,
        artifacts: &Path,
    ) -> Result<Change> {
        let touched = auditor.touched(&git.root)?;
        let tree = git.stage(&touched.gone, &touched.present)?;
        let patch = git.patch(&plan.base.tree, &tree)?;
        let patch_path = artifacts.join("changes.patch");
        files::replace(&patch_path, &patch)?;
        files::remove(&artifacts.join("index"))?;

        let change = difference(&self.report.repository, &plan.base.tree, &tree)?;
        let is_same_as_earlier = plan
            .earlier
            .as_ref()
            .is_some_and(|earlier| earlier.tree.as_ref() == Some(&tree));
        self.run.tree = Some(tree);
        self.run.patch_sha256 = Some(sha256(patch));
        self.report.patch_path = Some(patch_path);

        self.report.boundary = plan.limits.judge(&git.root, &change, &touched.ignored);
        self.note_edited_submodules(git, &plan.base)?;
        for path in paths_without_filter(git, &change)? {
            let reason = ViolationReason::Encrypted;
            self.report
                .boundary
                .violations
                .push(Violation { path, reason });
        }
        self.fail_if_out_of_bounds();

        let is_repair = plan.lineage.iteration > 0;
        let changed_nothing = change.is_empty() || (is_repair && is_same_as_earlier);
        if changed_nothing && self.run.cause.is_none() {
            self.fail(Cause::NoChange, "the agent changed nothing".into());
        }
        Ok(change)
    }

    /// A patch cannot carry work inside a submodule, so such work is a violation.
    fn note_edited_submodules(&mut self, git: &Git<'_>, base: &Base) -> Result<()> {
        for (path, commit) in git.submodules(&base.tree)? {
            if git.has_work_in(&path, &commit) {
                self.report.boundary.violations.push(Violation {
                    path: String::from_utf8_lossy(&path).into(),
                    reason: ViolationReason::InsideSubmodule,
                });
            }
        }
        Ok(())
    }

    fn fail_if_out_of_bounds(&mut self) {
        let violations = &self.report.boundary.violations;
        if violations.is_empty() {
            return;
        }

        let names: Vec<_> = violations
            .iter()
            .take(NAMED_VIOLATIONS)
            .map(ToString::to_string)
            .collect();
        let paths = count(violations.len(), "path");
        let reason = format!("{paths} out of bounds: {}", names.join(", "));
        self.fail(Cause::Boundary, reason);
    }

    fn review_patch(
        &mut self,
        handoff: &Handoff,
        contract: &Contract,
        change: Change,
        task: &str,
        observer: &dyn Observer,
    ) -> Result<()> {
        observer.activity("reviewing");
        let gate = &handoff.gate;
        let checkout = Checkout::innermost(gate.environment(), &self.report.worktree)?;
        let result = gate.review_change(&checkout, contract.clone(), change, task, observer)?;

        match result.outcome {
            Some(outcome) if outcome.is_pass() => {}
            Some(Outcome::Fail) => {
                self.fail(Cause::Review, "the review failed".into());
                for finding in &result.findings {
                    self.fail(Cause::Review, finding.describe(&result.language, 1000));
                }
            }
            _ => {
                self.fail(Cause::Unreviewed, result.message.clone());
                let hint = Hint::ReviewRun(self.run.id.clone());
                if let Some(remedy) = checkout.environment().hints().sentence(&hint) {
                    self.fail(Cause::Unreviewed, remedy);
                }
            }
        }
        self.review = Some(result);
        Ok(())
    }

    /// Writes the final report, and then our own record of the run.
    fn conclude(&mut self, handoff: &Handoff) -> Result<()> {
        let report = &mut self.report;
        report.status = if self.run.cause.is_none() {
            RunStatus::Passed
        } else if report.harness.is_some() {
            RunStatus::Failed
        } else {
            RunStatus::Blocked
        };
        report.completed_at = iso(handoff.gate.environment().now());
        files::replace(&report.report_path, &pretty(report)?)?;

        self.run.status = Some(report.status);
        self.run.agent = report.harness.as_ref().map(|harness| harness.agent.clone());
        handoff.keep_run(&self.run)
    }
}

/// A sentence for each of `checks` that failed.
fn failures(checks: &[CheckRun]) -> Vec<String> {
    checks.iter().filter_map(CheckRun::failure).collect()
}
