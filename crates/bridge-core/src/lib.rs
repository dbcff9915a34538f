#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

mod agent;
mod ask;
mod bridge;
mod contract_file;
#[cfg(feature = "handoff")]
pub mod dsh;
mod environment;
mod error;
mod files;
mod gate;
mod git;
#[cfg(feature = "handoff")]
pub mod handoff;
mod housekeeping;
mod jobs;
mod link;
#[cfg(feature = "panel")]
pub mod live;
mod moves;
mod own_files;
#[cfg(feature = "panel")]
pub mod panel;
mod process;
mod project;
mod proofs;
#[cfg(feature = "scout")]
pub mod scout;
mod setup;
mod snapshot;
mod store;
mod tidy;
mod views;

pub use agent::{Agent, AgentError, Call, Exchange, Model, Thread};
pub use ask::{Answer, Question};
pub use bridge::Bridge;
pub use contract_file::Draft;
pub use environment::Environment;
pub use error::Error;
pub use gate::{HookAnswer, Observer, Phase, Preview, ReviewOptions, ReviewResult, Step, Waiver};
pub use jobs::{Job, JobResult, JobState, Remote, Task};
pub use link::Link;
pub use project::Project;
pub use proofs::{ProofSource, Verification, VerifiedPath};
pub use setup::{Diagnosis, Health, HostInfo, Imported, Setup, SetupOptions};
pub use snapshot::{Snapshot, Worktree};
pub use store::{LaneStats, Spread, Stats, StatsQuery};
pub use views::*;
