//! Counting what the replays have shown.

use codex_peek_contract::{Finding, Outcome, RepoPath, Severity};
use serde::Serialize;

use super::{Case, history::Place, replay::Replay};

/// How many lines away from one that the fix changed a finding may point.
const NEAR: usize = 3;

/// The result of a measurement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// One for each setting.
    pub scores: Vec<Score>,
    /// Why some commits have no result, if any have none. The scores leave those out.
    pub unfinished: Option<String>,
}

/// How the reviewer did under one setting.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The setting.
    pub label: String,
    /// How many commits with a known fault were replayed.
    pub faulty: usize,
    /// How many of those the gate would have held.
    pub faulty_held: usize,
    /// How many of those were held by a finding that cites lines which the fix changed.
    pub held_at_the_fix: usize,
    /// How many findings the faulty commits got.
    pub findings: usize,
    /// How many of those cite lines which the fix changed.
    pub findings_at_the_fix: usize,
    /// How many commits without a known fault were replayed.
    pub clean: usize,
    /// How many of those the gate would have held.
    pub clean_held: usize,
    /// How many reviews gave no verdict. Such a commit is not held, and is not verified either.
    pub inconclusive: usize,
    /// The time of all reviews.
    pub milliseconds: u64,
    /// Their tokens.
    pub tokens: u64,
    /// The commands and reads that they made with success.
    pub tool_calls: usize,
    /// Each commit's result.
    pub cases: Vec<CaseResult>,
}

/// The review of one commit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The commit.
    #[serde(flatten)]
    pub case: Case,
    /// How its review ended.
    pub outcome: Outcome,
    /// Whether a finding that held it cites lines which the fix changed.
    pub is_held_at_the_fix: bool,
    /// What the reviewer found.
    pub findings: Vec<Finding>,
}

impl Score {
    pub(super) fn new(label: &str) -> Self {
        Self {
            label: label.to_owned(),
            ..Self::default()
        }
    }

    /// Adds the `replay` of `case`, whose fix changed the lines `fault`.
    pub(super) fn add(&mut self, case: &Case, fault: &[Place], replay: Replay, block_on: Severity) {
        let is_held = replay.outcome == Outcome::Fail;
        let at_the_fix: Vec<_> = replay
            .findings
            .iter()
            .filter(|finding| fault.iter().any(|place| cites(finding, place)))
            .collect();
        let is_held_at_the_fix = at_the_fix.iter().any(|finding| finding.blocks(block_on));

        if case.fixed_by.is_some() {
            self.faulty += 1;
            self.faulty_held += usize::from(is_held);
            self.held_at_the_fix += usize::from(is_held_at_the_fix);
            self.findings += replay.findings.len();
            self.findings_at_the_fix += at_the_fix.len();
        } else {
            self.clean += 1;
            self.clean_held += usize::from(is_held);
        }
        self.inconclusive += usize::from(replay.outcome == Outcome::Inconclusive);
        self.milliseconds += replay.milliseconds;
        self.tokens = self.tokens.saturating_add(replay.tokens);
        self.tool_calls += replay.tool_calls;
        self.cases.push(CaseResult {
            case: case.clone(),
            outcome: replay.outcome,
            is_held_at_the_fix,
            findings: replay.findings,
        });
    }
}

fn cites(finding: &Finding, place: &Place) -> bool {
    let remark = &finding.remark;
    let (Some(file), Some(line)) = (&remark.file, remark.line) else {
        return false;
    };
    let first = line as usize;
    let quoted_lines = remark
        .quote
        .as_ref()
        .map_or(0, |quote| quote.matches('\n').count());
    let near = first.saturating_sub(NEAR)..=first + quoted_lines + NEAR;
    RepoPath::from(file.as_str()) == place.path && near.contains(&place.line)
}
