//! `review.json`: a verdict on a finished run.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Finding, Outcome, ReviewerKind, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AllRuns, RunStatus, outside, parse_json, pretty, read_text,
    task::{are_unique, is_id, require},
    workspace::{Git, difference},
};
use crate::{
    attribution::Checkout,
    sys::{Error, Observer, Result, files, real_path},
};

/// A review of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Verdict {
    /// 1.
    pub version: u32,
    /// The run.
    pub run_id: String,
    /// Its task.
    pub task_id: String,
    /// The outcome.
    pub status: VerdictStatus,
    /// In a few words.
    pub summary: String,
    /// What is wrong.
    pub findings: Vec<VerdictFinding>,
    /// Why there is no other outcome than `blocked`.
    pub blockers: Vec<String>,
}

/// The outcome of a run's review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum VerdictStatus {
    /// The run passed and no finding is open.
    Approved,
    /// A finding is open.
    ChangesRequested,
    /// It cannot be judged.
    Blocked,
}

/// One fault in a run's work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct VerdictFinding {
    /// Its id.
    pub id: String,
    /// How bad it is.
    #[schemars(with = "String", pattern("^P[0-3]$"))]
    pub severity: Severity,
    /// One line.
    pub title: String,
    /// Where it is.
    pub file: String,
    /// Its first line, from 1.
    pub start_line: Option<u32>,
    /// Its last.
    pub end_line: Option<u32>,
    /// What shows it.
    pub evidence: String,
    /// The least that mends it.
    pub minimal_fix: String,
    /// Whether it stands.
    pub resolution: Resolution,
}

/// Whether a finding stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    /// It does.
    Open,
    /// It was mended.
    Resolved,
}

/// What `result.json` and the bridge's direct evidence have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    run_id: String,
    task_id: String,
    status: RunStatus,
    worktree: PathBuf,
    base_commit: String,
    #[serde(default)]
    blockers: Vec<String>,
    #[serde(default)]
    failure_reasons: Vec<String>,
    #[serde(skip)]
    verdict_path: PathBuf,
}

impl AllRuns {
    fn evidence(&self, report: &Path) -> Result<Evidence> {
        let mut evidence: Evidence = parse_json(report, &read_text(report)?)?;
        evidence.worktree = real_path(&evidence.worktree);
        evidence.verdict_path =
            outside(report, &evidence.worktree, "a report")?.with_file_name("review.json");
        if let Some(run) = self
            .run(&evidence.run_id)
            .ok()
            .filter(|run| run.id == evidence.run_id)
        {
            require(
                report,
                &[(
                    run.status == Some(evidence.status),
                    "its status is not the one on record",
                )],
            )?;
            run.patch_path().map(|_| run.patch()).transpose()?;
        }
        if evidence.verdict_path.exists() {
            return Err(Error::Refused(format!(
                "{} exists, and a review is never replaced",
                evidence.verdict_path.display()
            )));
        }
        Ok(evidence)
    }

    /// Checks the review in `candidate` against a run's report, and writes it beside that. Returns it with its path.
    pub fn record_verdict(&self, report: &Path, candidate: &Path) -> Result<(Verdict, PathBuf)> {
        let evidence = self.evidence(report)?;
        let candidate = &outside(candidate, &evidence.worktree, "a review")?;
        evidence.record(parse_json(candidate, &read_text(candidate)?)?, candidate)
    }

    /// Has Codex review a run's patch, and records that. A review without an outcome is an error and records nothing.
    pub fn review_run(&self, report: &Path, observer: &dyn Observer) -> Result<(Verdict, PathBuf)> {
        let evidence = self.evidence(report)?;
        let mut verdict = Verdict {
            version: 1,
            run_id: evidence.run_id.clone(),
            task_id: evidence.task_id.clone(),
            status: VerdictStatus::Blocked,
            summary: "The agent was not started.".into(),
            findings: Vec::new(),
            blockers: [&evidence.blockers[..], &evidence.failure_reasons].concat(),
        };
        if evidence.status == RunStatus::Blocked {
            return evidence.record(verdict, report);
        }
        let checkout = Checkout::innermost(self.gate.environment(), &evidence.worktree)?;
        let handoff = self.handoff_in(checkout);
        handoff.check_handoff()?;
        let [from, to] = match self
            .run(&evidence.run_id)
            .map(|run| (run.base.tree, run.tree))
        {
            Ok((base, Some(tree))) => [base, tree],
            _ => [
                evidence.base_commit.clone(),
                Git::at(self.gate.environment(), handoff.checkout.root())?.working_tree()?,
            ],
        };
        let mut contract = handoff.checkout.contract()?;
        if contract
            .reviewer
            .agent
            .first()
            .is_none_or(|first| first.agent != ReviewerKind::Codex)
        {
            (
                contract.reviewer.agent,
                contract.reviewer.model,
                contract.reviewer.effort,
            ) = (ReviewerKind::Codex.into(), None, None);
        }
        let (task, block_on) = (
            read_text(&evidence.verdict_path.with_file_name("prompt.md")).unwrap_or_default(),
            contract.gate.block_on,
        );
        let result = self.gate.review_change(
            &handoff.checkout,
            contract,
            difference(handoff.checkout.root(), &from, &to)?,
            &task,
            observer,
        )?;
        verdict.findings = result
            .findings
            .iter()
            .filter(|finding| finding.blocks(block_on))
            .map(VerdictFinding::from)
            .collect();
        verdict.status = match result.outcome {
            Some(Outcome::Fail) if !verdict.findings.is_empty() => VerdictStatus::ChangesRequested,
            Some(outcome) if outcome.is_pass() && evidence.status == RunStatus::Passed => {
                VerdictStatus::Approved
            }
            outcome
                if outcome.is_none_or(Outcome::is_pass) && evidence.status == RunStatus::Failed =>
            {
                VerdictStatus::Blocked
            }
            _ => return Err(Error::Unavailable(result.message)),
        };
        verdict
            .blockers
            .retain(|_| verdict.status == VerdictStatus::Blocked);
        verdict.summary = if result.summary.trim().is_empty() {
            result.message
        } else {
            result.summary
        };
        evidence.record(verdict, report)
    }
}

impl From<&Finding> for VerdictFinding {
    fn from(Finding { id, remark, .. }: &Finding) -> Self {
        let filled = |text: &str| {
            if text.trim().is_empty() {
                "(not given)".into()
            } else {
                text.to_owned()
            }
        };
        Self {
            id: id.to_string().to_lowercase(),
            severity: remark.severity,
            title: filled(&remark.title),
            file: filled(remark.file.as_deref().unwrap_or_default()),
            start_line: remark.line,
            end_line: remark.line,
            evidence: filled(&remark.scenario),
            minimal_fix: filled(&remark.fix),
            resolution: Resolution::Open,
        }
    }
}

impl Evidence {
    fn record(self, verdict: Verdict, source: &Path) -> Result<(Verdict, PathBuf)> {
        let Verdict {
            status,
            findings,
            blockers,
            ..
        } = &verdict;
        let is_open = findings
            .iter()
            .any(|finding| finding.resolution == Resolution::Open);
        let texts = findings
            .iter()
            .flat_map(|each| [&each.title, &each.file, &each.evidence, &each.minimal_fix]);
        let in_order = |each: &VerdictFinding| {
            each.start_line != Some(0)
                && each
                    .end_line
                    .is_none_or(|end| end >= each.start_line.unwrap_or(1))
        };
        let is_blocked = *status == VerdictStatus::Blocked;
        let rules = [
            (verdict.version == 1, "`version` must be 1"),
            (
                verdict.run_id == self.run_id && verdict.task_id == self.task_id,
                "`runId` and `taskId` must be those of the run",
            ),
            (
                texts
                    .chain(blockers)
                    .chain([&verdict.summary])
                    .all(|text| !text.trim().is_empty()),
                "no text may be blank",
            ),
            (
                findings.iter().all(|each| is_id(&each.id)),
                "a finding's id has 2 to 64 of a-z, 0-9, `.`, `_` and `-`",
            ),
            (
                are_unique(findings.iter().map(|each| &each.id)) && are_unique(blockers),
                "a finding's id or a blocker stands twice",
            ),
            (
                findings.iter().all(in_order),
                "lines count from 1, and `endLine` is not before `startLine`",
            ),
            (
                is_blocked || self.status != RunStatus::Blocked,
                "a blocked run allows only a blocked review",
            ),
            (
                *status != VerdictStatus::Approved
                    || (self.status == RunStatus::Passed && !is_open),
                "`approved` needs a passed run and no open finding",
            ),
            (
                *status != VerdictStatus::ChangesRequested || is_open,
                "`changes-requested` needs an open finding",
            ),
            (
                is_blocked != blockers.is_empty(),
                "there must be `blockers` exactly when the review is blocked",
            ),
        ];
        require(source, &rules)?;
        files::create(&self.verdict_path, &pretty(&verdict)?)?;
        Ok((verdict, self.verdict_path))
    }
}
