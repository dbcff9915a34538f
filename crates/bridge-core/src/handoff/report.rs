//! `result.json`, the report of one run, and the causes for which a run fails.

use std::{fmt, path::PathBuf};

use codex_peek_contract::text::{fenced, tail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AgentRun, Boundary, Execution, GitPolicy, Lineage, SkillAudit};

/// All that one run did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunReport {
    /// 1.
    pub version: u32,
    /// The task's id and the time.
    pub run_id: String,
    /// The task.
    pub task_id: String,
    /// How it ended.
    pub status: RunStatus,
    /// The user's checkout.
    pub repository: PathBuf,
    /// The commit that it started from.
    pub base_commit: String,
    /// The branch of its worktree.
    pub branch: String,
    /// Where the agent worked.
    pub worktree: PathBuf,
    /// When it started.
    pub started_at: String,
    /// When it ended.
    pub completed_at: String,
    /// The agent, unless the run was blocked.
    pub harness: Option<AgentRun>,
    /// The checks before the agent.
    pub baseline_checks: Vec<CheckRun>,
    /// Those after it.
    pub checks: Vec<CheckRun>,
    /// Those that it was not told about.
    pub acceptance_checks: Vec<AcceptanceRun>,
    /// The skills that it had.
    pub skills: Option<SkillAudit>,
    /// What it did to the repository.
    pub git_policy: Option<GitPolicy>,
    /// What it did to the files.
    pub boundary: Boundary,
    /// Its work, for `git apply`.
    pub patch_path: Option<PathBuf>,
    /// This file.
    pub report_path: PathBuf,
    /// Why the agent was not started.
    pub blockers: Vec<String>,
    /// Why its work did not pass.
    pub failure_reasons: Vec<String>,
    /// Where the task comes from.
    pub lineage: Lineage,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// There is a patch, and nothing speaks against it.
    Passed,
    /// See `failureReasons`.
    Failed,
    /// The agent was not started; see `blockers`.
    #[default]
    Blocked,
}

/// A shell check that was run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckRun {
    /// Its command line.
    pub check: String,
    /// How it went.
    #[serde(flatten)]
    pub execution: Execution,
}

/// An acceptance script that was run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AcceptanceRun {
    /// Its id in the contract.
    pub id: String,
    /// The file.
    pub script: PathBuf,
    /// How it went.
    #[serde(flatten)]
    pub execution: Execution,
}

/// The first thing that kept a run from passing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A check failed before the agent started.
    Baseline,
    /// The agent's program is missing.
    NotInstalled,
    /// It is not logged in.
    Login,
    /// It hit a usage limit.
    RateLimit,
    /// It took too long.
    Timeout,
    /// It did not finish its turn.
    Crash,
    /// It changed nothing.
    NoChange,
    /// It changed a path or a skill that it must not.
    Boundary,
    /// It committed, pushed or changed something else outside its worktree.
    Policy,
    /// A check failed.
    Checks,
    /// The reviewer found fault.
    Review,
    /// The reviewer gave no verdict.
    Unreviewed,
    /// The caller stopped the run.
    Cancelled,
    /// We could not do our part, or were killed.
    Error,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl CheckRun {
    /// A sentence that says how the check failed, if it did.
    pub(super) fn failure(&self) -> Option<String> {
        if self.execution.passed() {
            return None;
        }
        let ending = self.execution.ending();
        Some(format!("the check `{}` {ending}", self.check))
    }
}

impl RunReport {
    /// Why it did not pass, with the end of what each failed check printed.
    pub(super) fn explanation(&self) -> String {
        let mut parts = self.blockers.clone();
        parts.extend_from_slice(&self.failure_reasons);

        // Once the agent has run, how the checks ended before it is no reason any more.
        let checks = if self.harness.is_some() {
            &self.checks
        } else {
            &self.baseline_checks
        };
        for CheckRun { execution, .. } in checks {
            if execution.passed() {
                continue;
            }
            let output = format!("{}{}", execution.stdout, execution.stderr);
            let output = output.trim();
            if !output.is_empty() {
                parts.push(fenced(&tail(output, 2000)));
            }
        }
        parts.join("\n")
    }
}
