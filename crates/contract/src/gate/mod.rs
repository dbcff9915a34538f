//! The gate's decision: it takes the facts of a turn and returns the next action.
//!
//! A round goes through these modules in order:
//!
//! 1. `decide` receives the event and works out whether there is anything new to review.
//! 2. `checks` asks for the project's checks and reads their results.
//! 3. `assign` prepares what each reviewer is given.
//! 4. `judge` decides the outcome, with the help of `reports` and `findings`.
//! 5. `conclude` records that outcome, and blocks the turn or lets it end.
//!
//! Each step is a method of `Decider`, which lives for one call. `ledger` and `progress` hold the state between calls.

mod assign;
mod checks;
mod conclude;
mod debt;
mod decide;
mod decider;
mod findings;
mod judge;
mod ledger;
mod messages;
mod progress;
mod red_checks;
mod reports;
mod waiver;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::debt::Debt;
pub use self::{
    ledger::{Ledger, Standing},
    red_checks::RedCheck,
    waiver::{UnclearWaiver, UnknownFinding, WaiverText},
};
use crate::{
    Alert, Change, CheckResult, Finding, Hints, Member, Proof, RepoPath, Report, Review, Subject,
};

/// The facts of the turn that the gate is asked about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn<'a> {
    /// Distinguishes it from the other turns that are open in the worktree.
    pub id: &'a str,
    /// How many prompts a person has given it. A new one resets its rounds and reminders.
    pub prompts: u32,
    /// Whether it has used a tool that can write.
    pub can_write: bool,
    /// Whether a subagent of it is still at work.
    pub waiting: bool,
    /// The implementer's last message, or the plan under review.
    pub message: &'a str,
    /// The paths of the [work under review](Ledger::under_review) that a reviewer would not be shown, from
    /// [`Diff::not_shown`](crate::Diff::not_shown). Those that are known by their name alone need not be listed.
    pub not_shown: &'a [(RepoPath, &'static str)],
    /// A number that changes whenever any file of the worktree does, if the harness has one. The checks' results then
    /// outlive the turn.
    pub files_version: Option<u64>,
    /// Whether reviews run while the turns go on. A stop then ends with [`Ending::InBackground`] where it would start
    /// one, and the harness has the [finished debt](Ledger::finished_debt) reviewed with [`Event::Requested`].
    pub in_background: bool,
    /// The current time.
    pub now: Timestamp,
    /// How the alerts that this decision raises suggest a next step.
    pub hints: Hints,
}

/// What has just happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The implementer wants to end its turn.
    Stop,
    /// The implementer wants to push its work. All the debt is reviewed as at a stop, and then the turn goes on.
    Push,
    /// The implementer wants to put a plan to the user.
    Plan,
    /// Someone asks for a review of this change now, whatever the mode and any cooldown.
    Requested(Change),
    /// The checks of [`Action::RunChecks`] have run.
    Checked(Vec<CheckResult>),
    /// The reviews of [`Action::Review`] have ended: one report for each assignment, in their order.
    Reviewed(Vec<Report>),
}

/// What to do next. After the first two, record any new work and report back with an [`Event`].
#[derive(Clone, Debug)]
pub enum Action {
    /// Run the contract's checks that apply to this change.
    RunChecks(Change),
    /// Have each member review, without showing one the answer of another.
    Review(Vec<Assignment>),
    /// Keep the turn going.
    Block(Block),
    /// Let the turn end.
    End(Ending),
}

/// One round for a reviewer. [`Request::new`](crate::Request::new) turns it into text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assignment {
    /// Who is to review.
    pub member: Member,
    /// What is reviewed.
    pub subject: Subject,
    /// The round's number, counting from 1.
    pub round: u32,
    /// The whole change that a pass would cover.
    pub change: Change,
    /// The part of it that the thread has not seen.
    pub unseen: Change,
    /// What has changed since the last round, if one has judged this work.
    pub since_last_round: Option<Change>,
    /// The thread to resume.
    pub thread: Option<String>,
    /// The findings that have not ended, with the implementer's answers.
    pub earlier: Vec<Finding>,
    /// The results of the checks.
    pub checks: Vec<CheckResult>,
}

impl Assignment {
    pub(super) fn first(member: &Member, change: &Change, earlier: &[Finding]) -> Self {
        Self {
            member: member.clone(),
            subject: Subject::Change,
            round: 1,
            change: change.clone(),
            unseen: change.clone(),
            since_last_round: None,
            thread: None,
            earlier: earlier.to_vec(),
            checks: Vec::new(),
        }
    }

    /// The same round for a new thread, when the old one cannot be resumed.
    pub fn afresh(&self) -> Self {
        Self {
            thread: None,
            unseen: self.change.clone(),
            ..self.clone()
        }
    }
}

/// Why a turn is held.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Block {
    /// These checks failed.
    Checks(Vec<CheckResult>),
    /// A review failed.
    Findings {
        /// The open findings, worst first.
        findings: Vec<Finding>,
        /// The round, or 0 if the result is that of another turn's review.
        round: u32,
    },
    /// The implementer has neither changed the work nor disputed these findings.
    Reminder(Vec<Finding>),
    /// The implementer has not reported on the rules with these numbers.
    Checklist(Vec<u32>),
    /// There was no review, and the contract says to try again.
    NoReview(Unverified),
}

/// How a turn ends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Ending {
    /// There was nothing to review.
    Quiet,
    /// The review waits for a subagent. The turn stays open.
    Deferred,
    /// The work is due for a review, which is to run in the background.
    InBackground,
    /// The user's prompt has waived the turn's work.
    Skipped {
        /// How many files that covers.
        files: usize,
    },
    /// The change that had failed is gone.
    Reverted,
    /// The user waived the work while it was being checked or reviewed.
    Waived,
    /// The review passed.
    Passed {
        /// The last round.
        review: Box<Review>,
        /// The yellow alerts that the round raised.
        doubts: Vec<Alert>,
    },
    /// The work stays unverified. Always tell the user.
    Unverified(Unverified),
    /// Some work stays unverified, whatever became of the rest. Always tell the user.
    Incomplete {
        /// Why that work is unverified.
        reason: Unverified,
        /// What became of the rest.
        rest: Box<Ending>,
    },
}

/// Why work stays unverified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unverified {
    /// The reviewer could not run.
    Unavailable {
        /// What happened.
        cause: String,
        /// What the user can do about it.
        remedy: String,
    },
    /// The reviewer could not run a moment ago, for this cause, so it was not asked.
    CoolingDown(String),
    /// The review proves nothing, for this reason.
    Inconclusive(String),
    /// These findings were parked or put to the user.
    SetAside(Vec<Finding>),
    /// The rounds are spent, with these findings open.
    RoundsSpent(Vec<Finding>),
    /// The reminders are spent, with these findings open.
    NoProgress(Vec<Finding>),
    /// The implementer would not report on its rules.
    ChecklistMissing,
    /// This check does not pass.
    CheckFails(RedCheck),
    /// There is no reviewer, and no check applies to the change.
    NothingChecked,
    /// The files changed each time that they were checked or reviewed.
    KeptChanging,
    /// The turn left work outside the files. Each place, such as a branch, comes with its paths.
    Left(Vec<(String, Vec<RepoPath>)>),
    /// The commit that is checked out holds work without a pass in these paths, although their files do not.
    Committed(Vec<RepoPath>),
    /// The worktree holds other work that has no pass.
    OtherWork,
}

/// Something for the harness to store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Record {
    /// A round has ended.
    Review(Review),
    /// A change was passed or waived.
    Proof(Proof),
    /// A finding has ended.
    Closed(Finding),
}
