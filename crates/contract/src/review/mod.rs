//! One review: what is asked, what comes back, and what is kept of it.

mod answer;
mod check;
mod citation;
mod diff;
mod guidelines;
mod order;
mod parts;
mod request;
mod task;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{
    answer::{
        Earlier, EarlierStatus, Remark, ReviewAnswer, RuleReport, RuleStatus, Verdict, parse_answer,
    },
    check::{CheckFailure, CheckResult},
    diff::{Diff, FileView},
    guidelines::Guideline,
    request::{Background, Request},
    task::{TaskEntry, TaskKind},
};
use crate::{Change, Finding, FindingId, Reply, RepoPath, Subject};

/// How a review ended. The gate decides this, and the reviewer's verdict is only one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// No finding.
    Pass,
    /// Only findings that do not block.
    PassWithNotes,
    /// A serious finding that is open or set aside, a broken rule or a failing check.
    Fail,
    /// The reviewer ran, but its answer proves nothing.
    Inconclusive,
    /// The reviewer could not run to the end.
    Unavailable,
}

display_as_serialized!(Outcome);

impl Outcome {
    /// Whether it is a pass, with or without notes.
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Pass | Self::PassWithNotes)
    }
}

/// The tokens of one review.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tokens {
    /// Input that was not cached.
    pub input: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache.
    pub cache_write: u64,
    /// Output, with reasoning.
    pub output: u64,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}

impl Tokens {
    /// The sum of the four.
    pub fn total(&self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

/// Who reviewed, and what it cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ReviewerRun {
    /// The agent's name.
    pub agent: String,
    /// The model that answered, if known.
    pub model: Option<String>,
    /// Its effort, if known.
    pub effort: Option<String>,
    /// The thread that a later round can resume.
    pub thread: Option<String>,
    /// The tokens of this round alone.
    pub usage: Tokens,
    /// What the agent says that it cost at list prices, in millionths of a US dollar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microdollars: Option<u64>,
    /// How long it took.
    pub milliseconds: u64,
    /// The commands that it ran and the files that it read, with success.
    pub looked_at: Vec<String>,
    /// Why it reviewed in the place of the contract's reviewer, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_reason: Option<String>,
    /// In how many parts it got the change, or 0 if it got it whole.
    #[serde(skip_serializing_if = "is_zero")]
    pub parts: usize,
    /// The threads of the parts after the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_threads: Vec<String>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// Why a review gave no answer to judge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    /// A crash, a timeout, a quota, a login or a missing program.
    Unavailable {
        /// What happened.
        cause: String,
        /// What the user can do about it.
        remedy: String,
    },
    /// The answer does not have the agreed shape, for this reason.
    Unreadable(String),
}

/// What came back from a reviewer.
#[derive(Clone, Debug)]
pub struct Report {
    /// Who it was.
    pub run: ReviewerRun,
    /// Its answer.
    pub answer: Result<ReviewAnswer, Failure>,
    /// Whether some of the work has not been judged, as after a [partial](Request::partial) request. It then cannot pass.
    pub partial: bool,
}

impl Report {
    /// The report of an `agent` that got the whole diff and answered with `text`.
    pub fn from_text(agent: &str, text: &str) -> Self {
        let run = ReviewerRun {
            agent: agent.into(),
            ..ReviewerRun::default()
        };
        Self {
            run,
            answer: ReviewAnswer::parse(text),
            partial: false,
        }
    }
}

/// What is kept of one reviewer's own answer, beside its findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Stance {
    /// It answered.
    Answered {
        /// Its own verdict, which need not be the round's outcome.
        verdict: Verdict,
        /// Its report on the reviewer's rules.
        rules: Vec<RuleReport>,
    },
    /// It gave no usable answer.
    Failed(Failure),
}

impl From<&Report> for Stance {
    fn from(report: &Report) -> Self {
        match &report.answer {
            Ok(answer) => Self::Answered {
                verdict: answer.verdict,
                rules: answer.rules.iter().take(200).cloned().collect(),
            },
            Err(failure) => Self::Failed(failure.clone()),
        }
    }
}

/// One round, as it is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Review {
    /// When it ended.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: Timestamp,
    /// What was reviewed.
    pub subject: Subject,
    /// The files, if the subject is a change.
    pub change: Change,
    /// Its number since the user's last prompt.
    pub round: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// The reviewer's summary, or why there is none.
    pub summary: String,
    /// The findings that it opened, kept or closed.
    pub findings: Vec<Finding>,
    /// The checks that ran before it.
    pub checks: Vec<CheckResult>,
    /// Who reviewed. It is empty when the checks alone decided.
    pub reviewers: Vec<ReviewerRun>,
    /// What each of them said.
    #[serde(default)]
    pub stances: Vec<Stance>,
    /// The hash of the contract in force.
    pub contract: String,
    /// What the implementer had answered to the findings of the round before.
    #[serde(default)]
    pub replies: BTreeMap<FindingId, Reply>,
    /// The paths of the change that were only named to the reviewer, each with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub not_shown: BTreeMap<RepoPath, String>,
    /// The id of its proof.
    #[serde(default)]
    pub proof: Option<String>,
}

impl Review {
    /// Whether no file of its change could be shown to a reviewer. Such a pass ends the debt, but verifies nothing.
    pub fn is_all_not_shown(&self) -> bool {
        !self.change.is_empty() && self.not_shown.len() == self.change.len()
    }
}
