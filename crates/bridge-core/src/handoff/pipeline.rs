//! One attempt, from the worktree to the evidence.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Change, Contract, Outcome, RepoPath, secrets::mask, text::count};
use serde::{Deserialize, Serialize};

use super::{
    Cause, CheckRun, Handoff, Lineage, Run, RunReport, RunStatus, SkillAudit, Violation,
    ViolationReason,
    audit::Auditor,
    boundary::{Limits, listed},
    execute::{Acceptance, Checker, ShellCheck},
    iso,
    lane::{Assignment, Lane, Worked},
    policy::Watch,
    pretty, sha256,
    skills::Skills,
    workspace::{Git, difference},
};
use crate::{
    attribution::Checkout,
    gate::ReviewResult,
    git::Trees,
    snapshot::Worktree,
    sys::{Error, Folder, Lock, LockName, Observer, Result, canonical, files},
};

const PLANNING: &str = "Plan the task below: read the code, then answer with the steps and their risks. Change no file yet.";

/// What a run starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Base {
    pub commit: String,
    /// The commit again, or a tree with the user's uncommitted work.
    pub tree: String,
}

impl Base {
    pub fn of(root: &Path, revision: Option<&str>) -> Result<Self> {
        let trees = Trees::open(root)?;
        let unborn =
            || Error::Refused("a worktree needs a commit to start from; make one first".into());
        let commit = revision
            .map_or_else(
                || trees.head().ok_or_else(unborn),
                |name| trees.commit(name),
            )?
            .to_string();
        Ok(Self {
            tree: commit.clone(),
            commit,
        })
    }
}

#[derive(Clone)]
pub(super) struct Plan {
    pub task_id: String,
    pub base: Base,
    /// The run whose patch is applied first.
    pub earlier: Option<Run>,
    pub limits: Limits,
    pub prompt: String,
    pub lane: Lane,
    pub plans_first: bool,
    pub baseline: Vec<ShellCheck>,
    pub checks: Vec<ShellCheck>,
    pub acceptance: Vec<Acceptance>,
    pub skills: Option<Skills>,
    /// The contract to review by.
    pub review: Option<Contract>,
    /// Where the worktree goes, if not in the state folder.
    pub folder: Option<PathBuf>,
    pub lineage: Lineage,
}

pub(super) struct Pipeline {
    pub run: Run,
    pub report: RunReport,
    pub review: Option<ReviewResult>,
}

impl Handoff {
    pub(super) fn check_handoff(&self) -> Result<()> {
        self.gate.environment().require_outside_agent()?;
        self.gate.environment().require_writable(Some("delegate"))?;
        self.checkout.refuse_home()?;
        Git::at(self.gate.environment(), self.checkout.root()).map(drop)
    }

    pub(super) fn carry_out(&self, plan: Plan, observer: &dyn Observer) -> Result<Pipeline> {
        plan.limits
            .warnings
            .iter()
            .for_each(|warning| observer.activity(warning));
        let folder = plan.folder.clone().unwrap_or_else(|| {
            self.gate
                .environment()
                .state_dir()
                .entry(Folder::Runs, self.checkout.project_key())
        });
        files::make_folder(&folder.join(".artifacts"))?;
        let (folder, mut started) = (canonical(&folder)?, self.gate.environment().now());
        let (id, artifacts) = loop {
            let id = format!("{}-{}", plan.task_id, started.strftime("%Y%m%d%H%M%S%3f"));
            match fs_err::create_dir(folder.join(".artifacts").join(&id)) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                    started += jiff::SignedDuration::from_millis(1)
                }
                made => break made.map(|()| (id.clone(), folder.join(".artifacts").join(id)))?,
            }
        };
        let report = RunReport {
            version: 1,
            task_id: plan.task_id.clone(),
            repository: self.checkout.root().to_owned(),
            base_commit: plan.base.commit.clone(),
            branch: format!("deepseek-loop/{id}"),
            worktree: folder.join(&id),
            started_at: iso(started),
            report_path: artifacts.join("result.json"),
            lineage: Lineage {
                parent_run_id: plan.earlier.as_ref().map(|run| run.id.clone()),
                ..plan.lineage.clone()
            },
            run_id: id,
            ..RunReport::default()
        };
        let mut pipeline = Pipeline {
            run: Run::new(&report, &plan, started),
            report,
            review: None,
        };
        let _alive = Lock::acquire(&pipeline.run.lock_path())?;
        self.keep_run(&pipeline.run)?;
        // Should we be killed, this report stays.
        let blockers = vec!["the run has not ended, or its process was killed".into()];
        let unfinished = RunReport {
            blockers,
            completed_at: iso(started),
            ..pipeline.report.clone()
        };
        files::replace(&unfinished.report_path, &pretty(&unfinished)?)?;

        match pipeline.go(self, &plan, &artifacts, observer) {
            _ if !observer.keep_going() && pipeline.run.cause != Some(Cause::Cancelled) => {
                pipeline.fail(Cause::Cancelled, ["the run was cancelled".into()]);
            }
            Err(error) => pipeline.fail(Cause::Error, [error.to_string()]),
            Ok(()) => {}
        }
        pipeline.conclude(self)?;
        Ok(pipeline)
    }
}

impl Pipeline {
    fn fail(&mut self, cause: Cause, reasons: impl IntoIterator<Item = String>) {
        let list = if self.report.harness.is_some() {
            &mut self.report.failure_reasons
        } else {
            &mut self.report.blockers
        };
        for reason in reasons {
            // The first cause counts, but for those that decide whether anything is tried again.
            let rank = |cause| {
                [Cause::Policy, Cause::Cancelled]
                    .iter()
                    .position(|decisive| *decisive == cause)
            };
            self.run.cause = self
                .run
                .cause
                .filter(|first| rank(*first) >= rank(cause))
                .or(Some(cause));
            list.extend((!list.contains(&reason)).then_some(reason));
        }
    }

    fn go(
        &mut self,
        handoff: &Handoff,
        plan: &Plan,
        artifacts: &Path,
        observer: &dyn Observer,
    ) -> Result<()> {
        let (environment, worktree) = (handoff.gate.environment(), self.report.worktree.clone());
        observer.activity(&format!("preparing {}", worktree.display()));
        let git = &self
            .add_worktree(handoff, &plan.base)?
            .with_private_index(artifacts)?;
        let mut checker = Checker::new(environment, &worktree, observer);
        self.report.baseline_checks = checker.shell(&plan.baseline, &Change::default());
        let failures: Vec<_> = self
            .report
            .baseline_checks
            .iter()
            .filter_map(CheckRun::failure)
            .collect();
        self.fail(Cause::Baseline, failures);
        if self.run.cause.is_some() || !observer.keep_going() {
            return Ok(());
        }

        let mut auditor = Auditor::new(&worktree, artifacts)?;
        if let Some(patch) = plan
            .earlier
            .as_ref()
            .map(Run::patch)
            .transpose()?
            .filter(|patch| !patch.is_empty())
        {
            git.apply(patch, &[])?;
        }
        let skills = plan
            .skills
            .as_ref()
            .map(|skills| skills.stage(artifacts))
            .transpose()?
            .unwrap_or_default();
        let watch = Watch::start(handoff, git, artifacts, &self.run.id)?;
        checker.extra = watch.variables();
        let Worked {
            run,
            failure,
            calls,
        } = work(
            handoff,
            plan,
            (&worktree, artifacts),
            (&watch, &skills),
            observer,
        )?;
        self.report.harness = Some(run);
        self.fail(
            failure.as_ref().map_or(Cause::Crash, Cause::from),
            failure.map(|error| format!("{} {error}", plan.lane.name)),
        );

        observer.activity("auditing");
        let change = self.take_patch(git, &mut auditor, plan, artifacts)?;
        if self
            .report
            .harness
            .as_ref()
            .is_some_and(|agent| agent.execution.passed())
            || !change.is_empty()
        {
            self.report.checks = checker.shell(&plan.checks, &change);
            self.report.acceptance_checks = checker.acceptance(&plan.acceptance);
        }
        if !self.report.checks.is_empty() || !self.report.acceptance_checks.is_empty() {
            let touched = auditor.touched(&worktree)?;
            let written = [touched.gone, touched.present].concat();
            self.report.boundary.written_by_checks = listed(&written);
            self.refuse_rewrites(handoff, &change, &written)?;
        }
        let (skills, policy) = (
            skills.verify(),
            watch.finish(&self.report.branch, calls.as_deref())?,
        );
        self.fail(Cause::Policy, policy.violations.clone());
        self.fail(Cause::Boundary, skills.violations.clone());
        (self.report.skills, self.report.git_policy) = (Some(skills), Some(policy));
        let hidden = self
            .report
            .acceptance_checks
            .iter()
            .filter(|check| !check.execution.passed());
        let hidden = hidden.map(|check| {
            format!(
                "the acceptance check {} {}",
                check.id,
                check.execution.ending()
            )
        });
        let failures: Vec<_> = self
            .report
            .checks
            .iter()
            .filter_map(CheckRun::failure)
            .chain(hidden)
            .collect();
        self.fail(Cause::Checks, failures);

        if let Some(contract) = plan
            .review
            .as_ref()
            .filter(|_| self.run.cause.is_none() && observer.keep_going())
        {
            self.have_reviewed(handoff, contract, change, &plan.prompt, observer)?;
        }
        Ok(())
    }

    /// Once a check has rewritten a file of the patch, the later ones have not seen the patch.
    fn refuse_rewrites(
        &mut self,
        handoff: &Handoff,
        change: &Change,
        written: &[RepoPath],
    ) -> Result<()> {
        let touched: Vec<_> = written
            .iter()
            .filter_map(|path| Some((path, change.get(path)?.after)))
            .collect();
        if self.report.checks.len() + self.report.acceptance_checks.len() > 1 && !touched.is_empty()
        {
            let files = Worktree::new(&self.report.worktree, handoff.gate.environment().state())
                .read_only()
                .snapshot()?;
            let rewritten = touched
                .into_iter()
                .filter(|(path, after)| files.get(path) != *after)
                .take(20);
            let told = |(path, _)| {
                format!(
                    "a check rewrote {path}; the patch must hold the file as the checks leave it"
                )
            };
            self.fail(Cause::Checks, rewritten.map(told));
        }
        Ok(())
    }

    fn add_worktree<'a>(&self, handoff: &'a Handoff, base: &Base) -> Result<Git<'a>> {
        let (
            environment,
            RunReport {
                branch, worktree, ..
            },
        ) = (handoff.gate.environment(), &self.report);
        let checkout = Git::at(environment, handoff.checkout.root())?;
        let mut add = checkout.command([
            "-c",
            "core.sparseCheckout=false",
            "worktree",
            "add",
            "--quiet",
            "--no-checkout",
            "-b",
            branch,
        ]);
        add.arg(worktree).arg(&base.commit);
        // Git trips over a worktree that another git has only half made.
        Lock::acquire(
            &handoff
                .gate
                .environment()
                .state_dir()
                .lock(LockName::Worktrees),
        )
        .map(|_lock| checkout.run(add, Vec::new()))??;
        let git = Git::at(environment, worktree)?;
        git.text(&[
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "checkout.workers=0",
            "read-tree",
            "--no-recurse-submodules",
            "--reset",
            "-u",
            &base.tree,
        ])?;
        git.copy_submodules(handoff.checkout.root(), &base.tree)?;
        Ok(git)
    }

    fn take_patch(
        &mut self,
        git: &Git<'_>,
        auditor: &mut Auditor,
        plan: &Plan,
        artifacts: &Path,
    ) -> Result<Change> {
        let touched = auditor.touched(&git.root)?;
        let tree = git.stage(&touched.gone, &touched.present)?;
        let (patch, path) = (
            git.patch(&plan.base.tree, &tree)?,
            artifacts.join("changes.patch"),
        );
        files::replace(&path, &patch)?;
        files::remove(&artifacts.join("index"))?;
        let change = difference(&self.report.repository, &plan.base.tree, &tree)?;
        let is_unmended = plan
            .earlier
            .as_ref()
            .is_some_and(|earlier| earlier.tree.as_ref() == Some(&tree));
        (self.run.tree, self.run.patch_sha256, self.report.patch_path) =
            (Some(tree), Some(sha256(patch)), Some(path));
        self.report.boundary = plan.limits.judge(&git.root, &change, &touched.ignored);
        let edited = git
            .submodules(&plan.base.tree)?
            .into_iter()
            .filter(|(path, commit)| git.has_work_in(path, commit));
        let edited = edited.map(|(path, _)| Violation {
            path: String::from_utf8_lossy(&path).into(),
            reason: ViolationReason::InsideSubmodule,
        });
        self.report.boundary.violations.extend(edited);
        let violations = &self.report.boundary.violations;
        let names = violations
            .iter()
            .take(10)
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        let reason = (!violations.is_empty())
            .then(|| format!("{} out of bounds: {names}", count(violations.len(), "path")));
        self.fail(Cause::Boundary, reason);
        let is_idle = change.is_empty() || (is_unmended && plan.lineage.iteration > 0);
        self.fail(
            Cause::NoChange,
            (is_idle && self.run.cause.is_none()).then(|| "the agent changed nothing".into()),
        );
        Ok(change)
    }

    fn have_reviewed(
        &mut self,
        handoff: &Handoff,
        contract: &Contract,
        change: Change,
        task: &str,
        observer: &dyn Observer,
    ) -> Result<()> {
        observer.activity("reviewing");
        let checkout = Checkout::innermost(handoff.gate.environment(), &self.report.worktree)?;
        let result =
            handoff
                .gate
                .review_change(&checkout, contract.clone(), change, task, observer)?;
        let findings = result
            .findings
            .iter()
            .map(|finding| finding.describe(&result.language, 1000));
        match result.outcome {
            Some(outcome) if outcome.is_pass() => {}
            Some(Outcome::Fail) => self.fail(
                Cause::Review,
                ["the review failed".into()].into_iter().chain(findings),
            ),
            _ => {
                let remedy = format!(
                    "`codex-peek review` sees this patch after `codex-peek run apply --force {}`.",
                    self.run.id
                );
                self.fail(Cause::Unreviewed, [result.message.clone(), remedy])
            }
        }
        self.review = Some(result);
        Ok(())
    }

    fn conclude(&mut self, handoff: &Handoff) -> Result<()> {
        let (run, report) = (&mut self.run, &mut self.report);
        report.status = match (run.cause, &report.harness) {
            (None, _) => RunStatus::Passed,
            (_, Some(_)) => RunStatus::Failed,
            (_, None) => RunStatus::Blocked,
        };
        report.completed_at = iso(handoff.gate.environment().now());
        files::replace(&report.report_path, &pretty(report)?)?;
        (run.status, run.agent) = (
            Some(report.status),
            report.harness.as_ref().map(|harness| harness.agent.clone()),
        );
        handoff.keep_run(run)
    }
}

/// Has the agent plan, if that is wanted, and then do the task.
fn work(
    handoff: &Handoff,
    plan: &Plan,
    (worktree, artifacts): (&Path, &Path),
    (watch, skills): (&Watch<'_>, &SkillAudit),
    observer: &dyn Observer,
) -> Result<Worked> {
    let mut variables = watch.variables();
    variables.push(watch.path());
    variables.extend(
        skills
            .staged_root
            .as_ref()
            .map(|folder| ("DSH_BUNDLED_SKILL_DIR", folder.into())),
    );
    let ask = |prompt: &str, [prompt_file, log, doing]: [&str; 3]| {
        files::replace(&artifacts.join(prompt_file), mask(prompt).as_bytes())?;
        observer.activity(&format!("{} is {doing}", plan.lane.name));
        let (environment, skill_patch) = (handoff.gate.environment(), skills.patch_path.as_deref());
        let log = &artifacts.join(log);
        Ok::<_, Error>(plan.lane.work(&Assignment {
            environment,
            prompt,
            worktree,
            log,
            variables: &variables,
            skill_patch,
            observer,
        }))
    };
    let working = ["prompt.md", "harness", "working"];
    if !plan.plans_first {
        return ask(&plan.prompt, working);
    }
    let planned = ask(
        &format!("{PLANNING}\n\n{}", plan.prompt),
        ["plan-prompt.md", "plan", "planning"],
    )?;
    if planned.failure.is_some() {
        return Ok(planned);
    }
    let mut worked = ask(
        &format!("{}\n## YOUR PLAN\n\n{}\n", plan.prompt, planned.run.answer),
        working,
    )?;
    worked.run.agent.usage += planned.run.agent.usage;
    worked.run.agent.milliseconds += planned.run.agent.milliseconds;
    worked
        .calls
        .iter_mut()
        .zip(planned.calls)
        .for_each(|(calls, earlier)| *calls += &earlier);
    Ok(worked)
}
