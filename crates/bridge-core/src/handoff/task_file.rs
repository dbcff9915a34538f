//! Reads and validates task contracts and repair overlays, in the format of codex-dsh-bridge.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Hint, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    parse_json, read_text,
    rules::{are_unique, is_id, require},
    sha256,
    skills::SkillSettings,
};
use crate::sys::{Result, canonical};

const ID: &str = "^[a-z0-9][a-z0-9._-]{1,63}$";
const ID_RULE: &str =
    "an id has 2 to 64 of a-z, 0-9, `.`, `_` and `-`, and starts with a letter or digit";
const REPAIR_LIMIT: u32 = 2;

/// A task for another agent, with the terms that its work is held to.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TaskFile {
    #[schemars(range(min = 1, max = 1))]
    version: u32,
    #[schemars(pattern(ID))]
    pub task_id: String,
    /// Relative to this file.
    pub repository: PathBuf,
    /// `HEAD` by default.
    pub base_commit: Option<String>,
    #[schemars(length(min = 10))]
    pub objective: String,
    #[schemars(length(min = 1))]
    pub allowed_paths: Vec<String>,
    #[serde(default)]
    pub forbidden_paths: Vec<String>,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    pub acceptance_criteria: Vec<String>,
    #[serde(default)]
    pub instructions: String,
    /// Shell commands that must pass before the agent starts.
    #[serde(default)]
    pub baseline_checks: Vec<String>,
    /// Shell commands that must pass afterwards.
    pub required_checks: Vec<String>,
    /// Scripts that the agent is not told about.
    #[serde(default)]
    pub acceptance_checks: Vec<AcceptanceCheck>,
    pub skills: Option<SkillSettings>,
    #[serde(default)]
    pub harness: Harness,
    #[serde(default)]
    pub execution: ExecutionSettings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct AcceptanceCheck {
    #[schemars(pattern(ID))]
    pub id: String,
    pub runner: Runner,
    /// Relative to the root contract, and outside the repository.
    pub script: PathBuf,
    #[serde(default)]
    pub args: Vec<String>,
    #[schemars(range(min = 1000, max = 1_800_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Runner {
    Node,
    Shell,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Harness {
    /// `dsh` by default.
    pub command: Option<String>,
    /// With `{prompt}`, `{worktree}` and `{skillPatch}`.
    pub args: Option<Vec<String>>,
    #[schemars(range(min = 1000, max = 7_200_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ExecutionSettings {
    /// Relative to the caller's folder, and outside the repository.
    pub worktree_root: Option<PathBuf>,
    /// Only `true`.
    keep_worktree: Option<bool>,
}

/// Findings to mend in the work of an earlier contract, from which all else is inherited.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Overlay {
    #[schemars(range(min = 1, max = 1))]
    version: u32,
    #[schemars(pattern(ID))]
    task_id: String,
    repair: RepairRequest,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RepairRequest {
    /// Relative to this file.
    parent_contract: PathBuf,
    #[schemars(range(min = 1, max = 2))]
    iteration: u32,
    #[schemars(length(min = 1))]
    findings: Vec<RepairFinding>,
}

/// What a repair must mend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RepairFinding {
    /// Its id.
    #[schemars(pattern(ID))]
    pub id: String,
    /// How bad it is.
    #[schemars(with = "String", pattern("^P[0-3]$"))]
    pub severity: Severity,
    /// One line.
    #[schemars(length(min = 3))]
    pub title: String,
    /// The rest.
    #[schemars(length(min = 10))]
    pub description: String,
}

/// One round of repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repair {
    /// 1 or 2.
    pub iteration: u32,
    /// What it was to mend.
    pub findings: Vec<RepairFinding>,
}

/// Where a run comes from. A delegated task has empty paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lineage {
    /// The file that was run.
    pub contract_path: PathBuf,
    /// The contract that it goes back to.
    pub root_contract_path: PathBuf,
    /// The file that it repairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_contract_path: Option<PathBuf>,
    /// 0 unless it is a repair.
    pub iteration: u32,
    /// What this repair is to mend.
    pub findings: Vec<RepairFinding>,
    /// Every repair so far.
    pub history: Vec<Repair>,
    /// The run whose patch it started from.
    pub parent_run_id: Option<String>,
    /// The SHA-256 of each contract and acceptance script.
    pub sha256: BTreeMap<PathBuf, String>,
}

/// Reads a contract, or follows a repair overlay back to the contract that it builds on.
///
/// When an overlay names this file as its parent, `expected_iteration` is the iteration that the file must have.
pub(super) fn load(path: &Path, expected_iteration: Option<u32>) -> Result<(TaskFile, Lineage)> {
    let text = read_text(path)?;
    let path = canonical(path)?;

    let json: serde_json::Value = parse_json(&path, &text)?;
    let (task, mut lineage) = if json.get("repair").is_some() {
        load_overlay(&path, &text, expected_iteration)?
    } else {
        load_contract(&path, &text, expected_iteration)?
    };

    lineage.contract_path.clone_from(&path);
    lineage.sha256.insert(path, sha256(&text));
    Ok((task, lineage))
}

fn load_contract(
    path: &Path,
    text: &str,
    expected_iteration: Option<u32>,
) -> Result<(TaskFile, Lineage)> {
    let task: TaskFile = parse_json(path, text)?;
    task.validate(path)?;
    require_iteration(path, 0, expected_iteration)?;

    let lineage = Lineage {
        root_contract_path: path.to_owned(),
        ..Lineage::default()
    };
    Ok((task, lineage))
}

fn load_overlay(
    path: &Path,
    text: &str,
    expected_iteration: Option<u32>,
) -> Result<(TaskFile, Lineage)> {
    let overlay: Overlay = parse_json(path, text)?;
    overlay.validate(path, expected_iteration)?;

    let repair = overlay.repair;
    let parent_path = path.with_file_name("").join(repair.parent_contract);
    let (mut task, mut lineage) = load(&parent_path, Some(repair.iteration - 1))?;

    task.task_id = overlay.task_id;
    lineage.history.push(Repair {
        iteration: repair.iteration,
        findings: repair.findings.clone(),
    });
    lineage.parent_contract_path = Some(lineage.contract_path.clone());
    lineage.iteration = repair.iteration;
    lineage.findings = repair.findings;
    Ok((task, lineage))
}

impl TaskFile {
    fn validate(&self, path: &Path) -> Result<()> {
        require(path, self.version == 1, "`version` must be 1")?;
        require(path, is_id(&self.task_id), &format!("`taskId`: {ID_RULE}"))?;
        self.validate_terms(path)?;
        self.validate_commands(path)?;
        self.validate_settings(path)
    }

    /// Validates what the agent is to achieve, and where.
    fn validate_terms(&self, path: &Path) -> Result<()> {
        require(
            path,
            has_length(&self.objective, 10),
            "`objective` needs 10 characters or more",
        )?;

        require(
            path,
            !self.allowed_paths.is_empty(),
            "`allowedPaths` needs a pattern",
        )?;
        require(
            path,
            are_unique(&self.allowed_paths),
            "`allowedPaths` has a pattern twice",
        )?;
        require(
            path,
            are_unique(&self.forbidden_paths),
            "`forbiddenPaths` has a pattern twice",
        )?;

        let criteria = &self.acceptance_criteria;
        require(
            path,
            !criteria.is_empty(),
            "`acceptanceCriteria` needs an entry",
        )?;
        require(
            path,
            criteria.iter().all(|text| has_length(text, 3)),
            "each of `acceptanceCriteria` needs 3 characters or more",
        )
    }

    fn validate_commands(&self, path: &Path) -> Result<()> {
        let mut commands = self
            .baseline_checks
            .iter()
            .chain(&self.required_checks)
            .chain(&self.harness.command);
        require(
            path,
            commands.all(|command| !command.trim().is_empty()),
            "a check or `harness.command` is empty",
        )?;

        let checks = &self.acceptance_checks;
        require(
            path,
            checks.iter().all(|check| is_id(&check.id)),
            &format!("`acceptanceChecks`: {ID_RULE}"),
        )?;
        require(
            path,
            are_unique(checks.iter().map(|check| &check.id)),
            "`acceptanceChecks` has an id twice",
        )?;
        for check in checks {
            require(
                path,
                is_valid_timeout(check.timeout_ms, 1_800_000),
                "`acceptanceChecks`: `timeoutMs` must be 1000 to 1800000",
            )?;
        }
        Ok(())
    }

    fn validate_settings(&self, path: &Path) -> Result<()> {
        require(
            path,
            is_valid_timeout(self.harness.timeout_ms, 7_200_000),
            "`harness.timeoutMs` must be 1000 to 7200000",
        )?;

        let arguments = self.harness.args.as_deref().unwrap_or_default();
        let takes_skill_patch = arguments
            .iter()
            .any(|argument| argument.contains("{skillPatch}"));
        require(
            path,
            takes_skill_patch == self.skills.is_some(),
            "`harness.args` must hold `{skillPatch}` exactly when `skills` is given",
        )?;

        require(
            path,
            self.execution.keep_worktree != Some(false),
            "`keepWorktree` must be true",
        )
        .map_err(|error| error.with_hint(Hint::CleanRuns))
    }
}

impl Overlay {
    fn validate(&self, path: &Path, expected_iteration: Option<u32>) -> Result<()> {
        let findings = &self.repair.findings;
        require(path, self.version == 1, "`version` must be 1")?;
        require(path, is_id(&self.task_id), ID_RULE)?;
        for finding in findings {
            require(path, is_id(&finding.id), ID_RULE)?;
        }

        let iteration = self.repair.iteration;
        require(
            path,
            (1..=REPAIR_LIMIT).contains(&iteration),
            "`iteration` must be 1 or 2",
        )?;
        require_iteration(path, iteration, expected_iteration)?;

        require(path, !findings.is_empty(), "a repair needs a finding")?;
        for finding in findings {
            require(
                path,
                has_length(&finding.title, 3) && has_length(&finding.description, 10),
                "a finding needs a title of 3 characters and a description of 10",
            )?;
        }
        Ok(())
    }
}

fn require_iteration(path: &Path, iteration: u32, expected: Option<u32>) -> Result<()> {
    require(
        path,
        expected.is_none_or(|expected| expected == iteration),
        "the `iteration` of its repair must be one more than its own",
    )
}

fn has_length(text: &str, least_characters: usize) -> bool {
    text.chars().count() >= least_characters
}

fn is_valid_timeout(timeout_ms: Option<u64>, longest_ms: u64) -> bool {
    timeout_ms.is_none_or(|timeout| (1000..=longest_ms).contains(&timeout))
}
