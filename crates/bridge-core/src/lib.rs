#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

// The layers, lowest first. Each may use only those before it, and `tests/layers.rs` checks that.
mod sys;

mod git;

mod snapshot;

mod agent;

mod attribution;

mod gate;

mod store;

mod hosts;

#[cfg(feature = "handoff")]
pub mod dsh;
#[cfg(feature = "handoff")]
pub mod handoff;
#[cfg(feature = "panel")]
pub mod live;
pub mod measure;
#[cfg(feature = "panel")]
pub mod panel;
#[cfg(feature = "scout")]
pub mod scout;

mod app;

pub use agent::{Agent, AgentError, Call, Exchange, Model, Thread};
pub use app::*;
pub use attribution::{Checkout, WorktreeState};
pub use gate::{
    Caller, ContractEditor, Draft, Gate, Link, NewHistory, Prompt, Push, Reply, ReviewOptions,
    ReviewResult, StopRequest, Store, TeamContract, ToolUse, TurnReview, Update, Wait, Waiver,
};
pub use hosts::{HookAnswer, HostInfo, Imported, Setup, SetupOptions, SetupPlan};
pub use snapshot::{Snapshot, Worktree};
pub use store::{LaneStats, MemoryStore, ReviewQuery, SentRequest, Spread, SqliteStore, Stats};
pub use sys::{Diagnosis, Environment, Error, ErrorKind, Health, Observer, Phase, Step};
