//! Task contracts and repair overlays, in the format of codex-dsh-bridge.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use codex_peek_contract::Severity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AllRuns, Brief, RunReport,
    boundary::Limits,
    checks::{Acceptance, ShellCheck},
    invalid,
    lane::{Lane, LaneProgram},
    outside, parse_json,
    pipeline::{Base, Plan},
    read_text, sha256,
    skills::{SkillSettings, Skills},
};
use crate::{
    attribution::Checkout,
    sys::{Error, Observer, Result, canonical},
};

const ID: &str = "^[a-z0-9][a-z0-9._-]{1,63}$";
const REPAIR_LIMIT: u32 = 2;

/// A task for another agent, with the terms that its work is held to.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TaskFile {
    #[schemars(range(min = 1, max = 1))]
    version: u32,
    #[schemars(pattern(ID))]
    task_id: String,
    /// Relative to this file.
    repository: PathBuf,
    /// `HEAD` by default.
    base_commit: Option<String>,
    #[schemars(length(min = 10))]
    objective: String,
    #[schemars(length(min = 1))]
    allowed_paths: Vec<String>,
    #[serde(default)]
    forbidden_paths: Vec<String>,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    acceptance_criteria: Vec<String>,
    #[serde(default)]
    instructions: String,
    /// Shell commands that must pass before the agent starts.
    #[serde(default)]
    baseline_checks: Vec<String>,
    /// Shell commands that must pass afterwards.
    required_checks: Vec<String>,
    /// Scripts that the agent is not told about.
    #[serde(default)]
    acceptance_checks: Vec<AcceptanceCheck>,
    skills: Option<SkillSettings>,
    #[serde(default)]
    harness: Harness,
    #[serde(default)]
    execution: ExecutionSettings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AcceptanceCheck {
    #[schemars(pattern(ID))]
    id: String,
    runner: Runner,
    /// Relative to the root contract, and outside the repository.
    script: PathBuf,
    #[serde(default)]
    args: Vec<String>,
    #[schemars(range(min = 1000, max = 1_800_000))]
    timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Runner {
    Node,
    Shell,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Harness {
    /// `dsh` by default.
    command: Option<String>,
    /// With `{prompt}`, `{worktree}` and `{skillPatch}`.
    args: Option<Vec<String>>,
    #[schemars(range(min = 1000, max = 7_200_000))]
    timeout_ms: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ExecutionSettings {
    /// Relative to the caller's folder, and outside the repository.
    worktree_root: Option<PathBuf>,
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

pub(super) fn is_id(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    (2..=64).contains(&text.len())
        && is_plain(text.as_bytes()[0])
        && text
            .bytes()
            .all(|byte| is_plain(byte) || b"._-".contains(&byte))
}

pub(super) fn are_unique<T: Ord>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

/// The first rule that does not hold is the error.
pub(super) fn require(path: &Path, rules: &[(bool, &str)]) -> Result<()> {
    rules
        .iter()
        .find(|(holds, _)| !holds)
        .map_or(Ok(()), |(_, rule)| Err(invalid(path, rule)))
}

const ID_RULE: &str =
    "an id has 2 to 64 of a-z, 0-9, `.`, `_` and `-`, and starts with a letter or digit";

fn at_least(length: usize, text: &str) -> bool {
    text.chars().count() >= length
}

impl TaskFile {
    fn validate(&self, path: &Path) -> Result<()> {
        let (checks, criteria) = (&self.acceptance_checks, &self.acceptance_criteria);
        let within =
            |limit: Option<u64>, most| limit.is_none_or(|limit| (1000..=most).contains(&limit));
        let has_patch = self
            .harness
            .args
            .iter()
            .flatten()
            .any(|argument| argument.contains("{skillPatch}"));
        let mut commands = self
            .baseline_checks
            .iter()
            .chain(&self.required_checks)
            .chain(&self.harness.command);
        let rules = [
            (self.version == 1, "`version` must be 1"),
            (is_id(&self.task_id), &format!("`taskId`: {ID_RULE}")),
            (
                at_least(10, &self.objective),
                "`objective` needs 10 characters or more",
            ),
            (
                !self.allowed_paths.is_empty(),
                "`allowedPaths` needs a pattern",
            ),
            (
                are_unique(&self.allowed_paths),
                "`allowedPaths` has a pattern twice",
            ),
            (
                are_unique(&self.forbidden_paths),
                "`forbiddenPaths` has a pattern twice",
            ),
            (!criteria.is_empty(), "`acceptanceCriteria` needs an entry"),
            (
                criteria.iter().all(|text| at_least(3, text)),
                "each of `acceptanceCriteria` needs 3 characters or more",
            ),
            (
                commands.all(|command| !command.trim().is_empty()),
                "a check or `harness.command` is empty",
            ),
            (
                checks.iter().all(|check| is_id(&check.id)),
                &format!("`acceptanceChecks`: {ID_RULE}"),
            ),
            (
                are_unique(checks.iter().map(|check| &check.id)),
                "`acceptanceChecks` has an id twice",
            ),
            (
                checks
                    .iter()
                    .all(|check| within(check.timeout_ms, 1_800_000)),
                "`acceptanceChecks`: `timeoutMs` must be 1000 to 1800000",
            ),
            (
                within(self.harness.timeout_ms, 7_200_000),
                "`harness.timeoutMs` must be 1000 to 7200000",
            ),
            (
                has_patch == self.skills.is_some(),
                "`harness.args` must hold `{skillPatch}` exactly when `skills` is given",
            ),
            (
                self.execution.keep_worktree != Some(false),
                "`keepWorktree` must be true; `run clean` removes worktrees",
            ),
        ];
        require(path, &rules)
    }
}

/// Follows overlays to their contract. `expected` is the iteration that the file's child says it has.
fn load(path: &Path, expected: Option<u32>) -> Result<(TaskFile, Lineage)> {
    let text = read_text(path)?;
    let path = &canonical(path)?;
    let follows = |iteration| {
        (
            expected.is_none_or(|expected| expected == iteration),
            "the `iteration` of its repair must be one more than its own",
        )
    };
    let (task, mut lineage) = if parse_json::<serde_json::Value>(path, &text)?
        .get("repair")
        .is_none()
    {
        let task: TaskFile = parse_json(path, &text)?;
        task.validate(path)
            .and_then(|()| require(path, &[follows(0)]))?;
        (
            task,
            Lineage {
                root_contract_path: path.clone(),
                ..Lineage::default()
            },
        )
    } else {
        let Overlay {
            version,
            task_id,
            repair:
                RepairRequest {
                    parent_contract,
                    iteration,
                    findings,
                },
        } = parse_json(path, &text)?;
        let is_told = |finding: &RepairFinding| {
            at_least(3, &finding.title) && at_least(10, &finding.description)
        };
        let rules = [
            (version == 1, "`version` must be 1"),
            (
                is_id(&task_id) && findings.iter().all(|finding| is_id(&finding.id)),
                ID_RULE,
            ),
            (
                (1..=REPAIR_LIMIT).contains(&iteration),
                "`iteration` must be 1 or 2",
            ),
            follows(iteration),
            (!findings.is_empty(), "a repair needs a finding"),
            (
                findings.iter().all(is_told),
                "a finding needs a title of 3 characters and a description of 10",
            ),
        ];
        require(path, &rules)?;
        let (task, mut parent) = load(
            &path.with_file_name("").join(parent_contract),
            Some(iteration - 1),
        )?;
        parent.history.push(Repair {
            iteration,
            findings: findings.clone(),
        });
        let parent_contract_path = Some(parent.contract_path.clone());
        (
            TaskFile { task_id, ..task },
            Lineage {
                parent_contract_path,
                iteration,
                findings,
                ..parent
            },
        )
    };
    lineage.contract_path.clone_from(path);
    lineage.sha256.insert(path.clone(), sha256(&text));
    Ok((task, lineage))
}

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
        let (task, mut lineage) = load(&caller.join(file), None)?;
        let folder = lineage.root_contract_path.with_file_name("");
        let repository = folder.join(&task.repository);
        let checkout = Checkout::innermost(
            self.gate.environment(),
            &canonical(&repository)
                .map_err(|_| invalid(&repository, "there is no such repository"))?,
        )?;
        let handoff = self.handoff_in(checkout);
        handoff.check_handoff()?;
        let root = handoff.checkout.root();
        let mut acceptance = Vec::new();
        for AcceptanceCheck {
            id,
            runner,
            script,
            args,
            timeout_ms,
        } in task.acceptance_checks
        {
            let script = outside(&folder.join(script), root, "an acceptance script")?;
            let hash =
                sha256(fs_err::read(&script).map_err(|error| Error::Invalid(error.to_string()))?);
            lineage.sha256.insert(script.clone(), hash.clone());
            let (runner, timeout) = (
                if runner == Runner::Node {
                    "node"
                } else {
                    "/bin/sh"
                },
                timeout_ms.unwrap_or(900_000),
            );
            acceptance.push(Acceptance {
                id,
                runner,
                script,
                hash,
                args,
                timeout: Duration::from_millis(timeout),
            });
        }
        let parent = lineage
            .parent_contract_path
            .as_deref()
            .map(|path| handoff.last_run_of(path))
            .transpose()?
            .flatten();
        let base = match &parent {
            Some(parent) => parent.base_for_repair(&lineage)?,
            None => Base::of(root, task.base_commit.as_deref())?,
        };
        let mut context = vec![task.instructions];
        if parent.is_some() {
            context.push("The earlier work on this task is already in the folder.".into());
        } else if lineage.iteration > 0 {
            observer.activity("warning: no run of the parent contract is on record, so this starts without its patch");
        }
        let findings = lineage.history.iter().flat_map(|repair| &repair.findings);
        let must_do = findings
            .map(|each| {
                format!(
                    "Mend {} [{}] {}: {}",
                    each.id, each.severity, each.title, each.description
                )
            })
            .collect();
        let brief = Brief {
            task: task.objective,
            expected_outcome: task.acceptance_criteria,
            context,
            must_do,
            ..Brief::default()
        };
        let skills = task
            .skills
            .map(|settings| Skills::load(settings, &lineage.root_contract_path, root))
            .transpose()?;
        let prompt = brief
            .with_terms(
                &task.allowed_paths,
                &task.forbidden_paths,
                &task.required_checks,
            )
            .render();
        let Harness {
            command,
            args,
            timeout_ms,
        } = task.harness;
        let args = args.unwrap_or_else(LaneProgram::dsh_arguments);
        let shell = |lines: Vec<String>| lines.into_iter().map(ShellCheck::always).collect();
        let plan = Plan {
            task_id: task.task_id,
            base,
            limits: Limits::new(&task.allowed_paths, &task.forbidden_paths, root)?,
            prompt: skills.as_ref().map(Skills::invocations).unwrap_or_default() + &prompt,
            lane: Lane::new(
                LaneProgram::Command {
                    command: command.unwrap_or("dsh".into()),
                    args,
                },
                Duration::from_millis(timeout_ms.unwrap_or(1_800_000)),
            ),
            baseline: shell(task.baseline_checks),
            checks: shell(task.required_checks),
            acceptance,
            skills,
            folder: task
                .execution
                .worktree_root
                .map(|path| outside(&caller.join(path), root, "`worktreeRoot`"))
                .transpose()?,
            plans_first: false,
            review: None,
            lineage,
            earlier: parent,
        };
        Ok(handoff.run_attempt(plan, observer)?.report)
    }
}
