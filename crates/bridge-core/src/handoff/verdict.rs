//! `review.json`: a verdict on a finished run.

use std::path::{Path, PathBuf};

use codex_peek_contract::{AgentId, Contract, Finding, Outcome, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AllRuns, Handoff, RunStatus, outside, parse_json, pretty, read_text,
    rules::{are_unique, is_id, require},
    workspace::{Git, difference},
};
use crate::{
    attribution::Checkout,
    gate::ReviewResult,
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
    /// Checks the review in `candidate` against a run's report, and writes it beside that. Returns it with its path.
    pub fn record_verdict(&self, report: &Path, candidate: &Path) -> Result<(Verdict, PathBuf)> {
        let evidence = self.read_evidence(report)?;
        let candidate = outside(candidate, &evidence.worktree, "a review")?;
        let verdict = parse_json(&candidate, &read_text(&candidate)?)?;
        evidence.record(verdict, &candidate)
    }

    /// Has Codex review a run's patch, and records that. A review without an outcome is an error and records nothing.
    pub fn review_run(&self, report: &Path, observer: &dyn Observer) -> Result<(Verdict, PathBuf)> {
        let evidence = self.read_evidence(report)?;
        if evidence.status == RunStatus::Blocked {
            let summary = "The agent was not started.".into();
            let verdict = evidence.verdict(VerdictStatus::Blocked, summary, Vec::new());
            return evidence.record(verdict, report);
        }

        let checkout = Checkout::innermost(self.gate.environment(), &evidence.worktree)?;
        let handoff = self.handoff_in(checkout);
        handoff.check_handoff()?;
        let (before, after) = self.trees_to_compare(&evidence, &handoff)?;

        let mut contract = handoff.checkout.contract()?;
        use_codex_as_reviewer(&mut contract);
        let block_on = contract.gate.block_on;

        // The prompt is only background for the reviewer, so the review goes on without it.
        let prompt_path = evidence.verdict_path.with_file_name("prompt.md");
        let task = read_text(&prompt_path).unwrap_or_default();
        let change = difference(handoff.checkout.root(), &before, &after)?;
        let result =
            self.gate
                .review_change(&handoff.checkout, contract, change, &task, observer)?;

        let verdict = evidence.verdict_from_review(result, block_on)?;
        evidence.record(verdict, report)
    }

    /// Reads the report of a run that has no review yet.
    fn read_evidence(&self, report: &Path) -> Result<Evidence> {
        let mut evidence: Evidence = parse_json(report, &read_text(report)?)?;
        evidence.worktree = real_path(&evidence.worktree);
        evidence.verdict_path =
            outside(report, &evidence.worktree, "a report")?.with_file_name("review.json");
        self.compare_with_record(&evidence, report)?;

        if evidence.verdict_path.exists() {
            return Err(Error::Refused(format!(
                "{} exists, and a review is never replaced",
                evidence.verdict_path.display()
            )));
        }
        Ok(evidence)
    }

    /// Fails if the report or its patch differs from our own record of the run. Not all evidence has such a record.
    fn compare_with_record(&self, evidence: &Evidence, report: &Path) -> Result<()> {
        let run = match self.run(&evidence.run_id) {
            Ok(run) => run,
            // A report from another machine or from the bridge has no record here.
            Err(Error::Invalid(_)) => return Ok(()),
            Err(error) => return Err(error),
        };
        // The lookup also finds a run whose id merely starts with this one.
        if run.id != evidence.run_id {
            return Ok(());
        }

        require(
            report,
            run.status == Some(evidence.status),
            "its status is not the one on record",
        )?;
        if run.patch_path().is_some() {
            // Reading the patch checks its hash.
            run.patch()?;
        }
        Ok(())
    }

    /// The trees before and after the work: those on record, or else the base commit and the worktree as it is now.
    fn trees_to_compare(&self, evidence: &Evidence, handoff: &Handoff) -> Result<(String, String)> {
        if let Ok(run) = self.run(&evidence.run_id)
            && let Some(tree) = run.tree
        {
            return Ok((run.base.tree, tree));
        }
        let git = Git::at(self.gate.environment(), handoff.checkout.root())?;
        Ok((evidence.base_commit.clone(), git.working_tree()?))
    }
}

/// Makes Codex the reviewer unless it is the first already, and drops the model and effort meant for the other agent.
fn use_codex_as_reviewer(contract: &mut Contract) {
    let reviewer = &mut contract.reviewer;
    if reviewer
        .agent
        .first()
        .is_some_and(|first| first.agent == AgentId::CODEX)
    {
        return;
    }
    reviewer.agent = AgentId::CODEX.into();
    reviewer.model = None;
    reviewer.effort = None;
}

impl From<&Finding> for VerdictFinding {
    fn from(Finding { id, remark, .. }: &Finding) -> Self {
        Self {
            id: id.to_string().to_lowercase(),
            severity: remark.severity,
            title: or_not_given(&remark.title),
            file: or_not_given(remark.file.as_deref().unwrap_or_default()),
            start_line: remark.line,
            end_line: remark.line,
            evidence: or_not_given(&remark.scenario),
            minimal_fix: or_not_given(&remark.fix),
            resolution: Resolution::Open,
        }
    }
}

/// A verdict may hold no blank text, so a placeholder stands for what the reviewer left out.
fn or_not_given(text: &str) -> String {
    if is_blank(text) {
        "(not given)".into()
    } else {
        text.to_owned()
    }
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

impl Evidence {
    /// A verdict on this run. If it is blocked, its blockers are the reasons why the run did not pass.
    fn verdict(
        &self,
        status: VerdictStatus,
        summary: String,
        findings: Vec<VerdictFinding>,
    ) -> Verdict {
        let mut blockers = Vec::new();
        if status == VerdictStatus::Blocked {
            blockers.extend_from_slice(&self.blockers);
            blockers.extend_from_slice(&self.failure_reasons);
        }
        Verdict {
            version: 1,
            run_id: self.run_id.clone(),
            task_id: self.task_id.clone(),
            status,
            summary,
            findings,
            blockers,
        }
    }

    fn verdict_from_review(&self, result: ReviewResult, block_on: Severity) -> Result<Verdict> {
        let findings: Vec<_> = result
            .findings
            .iter()
            .filter(|finding| finding.blocks(block_on))
            .map(VerdictFinding::from)
            .collect();

        let review_passed = result.outcome.is_some_and(Outcome::is_pass);
        let status = if result.outcome == Some(Outcome::Fail) && !findings.is_empty() {
            VerdictStatus::ChangesRequested
        } else if self.status == RunStatus::Passed && review_passed {
            VerdictStatus::Approved
        } else if self.status == RunStatus::Failed && (review_passed || result.outcome.is_none()) {
            // The reviewer asks for no change, but a run that failed cannot be approved.
            VerdictStatus::Blocked
        } else {
            return Err(Error::Unavailable(result.message));
        };

        let summary = if is_blank(&result.summary) {
            result.message
        } else {
            result.summary
        };
        Ok(self.verdict(status, summary, findings))
    }

    /// Validates `verdict` and writes it beside the report. A fault is reported as one of the file `source`.
    fn record(self, verdict: Verdict, source: &Path) -> Result<(Verdict, PathBuf)> {
        require(source, verdict.version == 1, "`version` must be 1")?;
        require(
            source,
            verdict.run_id == self.run_id && verdict.task_id == self.task_id,
            "`runId` and `taskId` must be those of the run",
        )?;
        verdict.validate_content(source)?;
        verdict.validate_status(self.status, source)?;

        files::create(&self.verdict_path, &pretty(&verdict)?)?;
        Ok((verdict, self.verdict_path))
    }
}

impl Verdict {
    fn validate_content(&self, source: &Path) -> Result<()> {
        let findings = &self.findings;
        let has_blank_text = is_blank(&self.summary)
            || self.blockers.iter().any(|blocker| is_blank(blocker))
            || findings.iter().any(VerdictFinding::has_blank_text);
        require(source, !has_blank_text, "no text may be blank")?;

        require(
            source,
            findings.iter().all(|finding| is_id(&finding.id)),
            "a finding's id has 2 to 64 of a-z, 0-9, `.`, `_` and `-`",
        )?;
        let ids = findings.iter().map(|finding| &finding.id);
        require(
            source,
            are_unique(ids) && are_unique(&self.blockers),
            "a finding's id or a blocker stands twice",
        )?;

        require(
            source,
            findings.iter().all(VerdictFinding::has_valid_lines),
            "lines count from 1, and `endLine` is not before `startLine`",
        )
    }

    /// Checks that the status agrees with the run, the findings and the blockers.
    fn validate_status(&self, run_status: RunStatus, source: &Path) -> Result<()> {
        let is_blocked = self.status == VerdictStatus::Blocked;
        if run_status == RunStatus::Blocked {
            require(
                source,
                is_blocked,
                "a blocked run allows only a blocked review",
            )?;
        }

        let has_open_finding = self
            .findings
            .iter()
            .any(|finding| finding.resolution == Resolution::Open);
        match self.status {
            VerdictStatus::Approved => require(
                source,
                run_status == RunStatus::Passed && !has_open_finding,
                "`approved` needs a passed run and no open finding",
            )?,
            VerdictStatus::ChangesRequested => require(
                source,
                has_open_finding,
                "`changes-requested` needs an open finding",
            )?,
            VerdictStatus::Blocked => {}
        }

        let has_blockers = !self.blockers.is_empty();
        require(
            source,
            has_blockers == is_blocked,
            "there must be `blockers` exactly when the review is blocked",
        )
    }
}

impl VerdictFinding {
    fn has_blank_text(&self) -> bool {
        let texts = [&self.title, &self.file, &self.evidence, &self.minimal_fix];
        texts.iter().any(|text| is_blank(text))
    }

    fn has_valid_lines(&self) -> bool {
        let start = self.start_line.unwrap_or(1);
        start >= 1 && self.end_line.is_none_or(|end| end >= start)
    }
}
