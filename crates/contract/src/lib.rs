#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

/// Shows each variant of an enum as it is spelled in TOML and JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let value = serde_json::to_value(self).map_err(|_| std::fmt::Error)?;
                formatter.pad(value.as_str().ok_or(std::fmt::Error)?)
            }
        }
    )*};
}

mod alert;
mod backlog;
mod change;
mod contract;
mod finding;
mod gate;
mod hint;
mod proof;
mod replies;
mod review;
pub mod secrets;
mod skip;
pub mod text;

pub use alert::{Alert, AlertKind, Level};
pub use backlog::{Backlog, Changed, Commit, Origin, Shelved, Tracker, Workspace};
pub use change::{BlobId, Change, Content, Edit, Entry, FileMode, InvalidId, RepoPath};
pub use contract::{
    AgentId, Billing, Check, Contract, ContractError, ContractFile, GateSettings, Implementer,
    Inject, Injection, KnownAgents, Member, Members, Mode, OnUnavailable, OwnReviewer, Reviewer,
    Role, ScoutSettings, Timeout,
};
pub use finding::{Finding, FindingId, FindingState, Reply, ReplyKind, Severity, Subject};
pub use gate::{
    Action, Assignment, Block, Ending, Event, Ledger, Record, RedCheck, Standing, Turn,
    UnclearWaiver, UnknownFinding, Unverified, WaiverText,
};
pub use hint::{Hint, Hints, Wording};
pub use proof::{Basis, Coverage, Followed, Proof, ProofIndex, ProvenLines};
pub use review::{
    Background, CheckFailure, CheckResult, Diff, Earlier, EarlierStatus, Failure, FileView,
    Guideline, Outcome, Remark, Report, Request, Review, ReviewAnswer, ReviewerRun, RuleReport,
    RuleStatus, Stance, TaskEntry, TaskKind, Tokens, Verdict, parse_answer,
};
pub use skip::{SKIP_MARKER, asks_to_skip, without_skip_marker};
