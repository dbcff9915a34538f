//! Turns a task contract into a plan, and runs it.

use std::{path::Path, time::Duration};

use super::{
    AllRuns, Brief, Handoff, Lineage, RunReport,
    boundary::Limits,
    checks::{Acceptance, always},
    invalid,
    lane::{Lane, LaneProgram},
    outside,
    pipeline::{Base, Plan},
    sha256,
    skills::Skills,
    task_file::{self, AcceptanceCheck, Harness, Runner, TaskFile},
};
use crate::{
    attribution::Checkout,
    sys::{Error, Observer, Result, canonical},
};

const DEFAULT_ACCEPTANCE_TIMEOUT_MS: u64 = 900_000;
const DEFAULT_HARNESS_TIMEOUT_MS: u64 = 1_800_000;

impl AllRuns {
    /// Runs a task contract or a repair overlay. `caller` is the folder that `execution.worktreeRoot` starts from.
    ///
    /// An error means that nothing was started. Every later ending, a cancellation too, is in the report.
    pub fn run_contract(
        &self,
        file: &Path,
        caller: &Path,
        observer: &dyn Observer,
    ) -> Result<RunReport> {
        let (task, lineage) = task_file::load(&caller.join(file), None)?;

        let repository = lineage
            .root_contract_path
            .with_file_name("")
            .join(&task.repository);
        let repository = canonical(&repository)
            .map_err(|_| invalid(&repository, "there is no such repository"))?;
        let handoff = self.handoff_in(Checkout::innermost(self.gate.environment(), &repository)?);
        handoff.check_handoff()?;

        let plan = handoff.plan_contract(task, lineage, caller, observer)?;
        Ok(handoff.run_attempt(plan, observer)?.report)
    }
}

impl Handoff {
    fn plan_contract(
        &self,
        task: TaskFile,
        mut lineage: Lineage,
        caller: &Path,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        let root = self.checkout.root();
        let contract_folder = lineage.root_contract_path.with_file_name("");

        let mut acceptance = Vec::new();
        for check in &task.acceptance_checks {
            let check = load_acceptance(check, &contract_folder, root)?;
            lineage
                .sha256
                .insert(check.script.clone(), check.hash.clone());
            acceptance.push(check);
        }

        let parent_run = match &lineage.parent_contract_path {
            Some(path) => self.last_run_of(path)?,
            None => None,
        };
        let base = match &parent_run {
            Some(parent) => parent.base_for_repair(&lineage)?,
            None => Base::of(root, task.base_commit.as_deref())?,
        };
        if parent_run.is_none() && lineage.iteration > 0 {
            observer.activity("warning: no run of the parent contract is on record, so this starts without its patch");
        }

        let mut prompt = brief(&task, &lineage, parent_run.is_some()).render();
        let skills = match task.skills {
            Some(settings) => Some(Skills::load(settings, &lineage.root_contract_path, root)?),
            None => None,
        };
        if let Some(skills) = &skills {
            prompt.insert_str(0, &skills.invocations());
        }

        let limits = Limits::new(&task.allowed_paths, &task.forbidden_paths, root)?;
        let folder = match task.execution.worktree_root {
            Some(path) => Some(outside(&caller.join(path), root, "`worktreeRoot`")?),
            None => None,
        };
        Ok(Plan {
            // Scripts that were written for the DSH bridge know its branches by this name.
            branch_prefix: "deepseek-loop",
            task_id: task.task_id,
            base,
            earlier: parent_run,
            limits,
            prompt,
            lane: harness_lane(task.harness),
            plans_first: false,
            baseline: shell_checks(task.baseline_checks),
            baseline_may_fail: false,
            checks: shell_checks(task.required_checks),
            acceptance,
            skills,
            review: None,
            folder,
            lineage,
        })
    }
}

/// Finds an acceptance script and hashes it, so that a change to it during the run is noticed.
fn load_acceptance(
    check: &AcceptanceCheck,
    contract_folder: &Path,
    repository: &Path,
) -> Result<Acceptance> {
    let script = contract_folder.join(&check.script);
    let script = outside(&script, repository, "an acceptance script")?;
    let content = fs_err::read(&script).map_err(|error| Error::Invalid(error.to_string()))?;

    let runner = match check.runner {
        Runner::Node => "node",
        Runner::Shell => "/bin/sh",
    };
    let timeout_ms = check.timeout_ms.unwrap_or(DEFAULT_ACCEPTANCE_TIMEOUT_MS);
    Ok(Acceptance {
        id: check.id.clone(),
        runner,
        script,
        hash: sha256(content),
        args: check.args.clone(),
        timeout: Duration::from_millis(timeout_ms),
    })
}

/// What the agent is told: the contract's task and terms, and the findings of every repair so far.
fn brief(task: &TaskFile, lineage: &Lineage, has_earlier_work: bool) -> Brief {
    let mut context = vec![task.instructions.clone()];
    if has_earlier_work {
        context.push("The earlier work on this task is already in the folder.".into());
    }

    let mut must_do = Vec::new();
    for finding in lineage.history.iter().flat_map(|repair| &repair.findings) {
        must_do.push(format!(
            "Mend {} [{}] {}: {}",
            finding.id, finding.severity, finding.title, finding.description
        ));
    }

    let brief = Brief {
        task: task.objective.clone(),
        expected_outcome: task.acceptance_criteria.clone(),
        context,
        must_do,
        ..Brief::default()
    };
    brief.with_terms(
        &task.allowed_paths,
        &task.forbidden_paths,
        &task.required_checks,
    )
}

fn harness_lane(harness: Harness) -> Lane {
    let program = LaneProgram::Command {
        command: harness.command.unwrap_or("dsh".into()),
        args: harness.args.unwrap_or_else(LaneProgram::dsh_arguments),
    };
    let timeout_ms = harness.timeout_ms.unwrap_or(DEFAULT_HARNESS_TIMEOUT_MS);
    Lane::new(program, Duration::from_millis(timeout_ms))
}

fn shell_checks(lines: Vec<String>) -> Vec<codex_peek_contract::Check> {
    lines.into_iter().map(always).collect()
}
