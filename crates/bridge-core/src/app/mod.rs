//! The operations that the program offers, with their requests and responses. [`Bridge`] and [`Project`] wire the
//! layers below together for them.

mod ask;
mod bridge;
#[cfg(feature = "handoff")]
mod handoff;
mod housekeeping;
mod jobs;
mod link;
mod measure;
#[cfg(feature = "panel")]
mod panel;
mod preview;
mod project;
mod proofs;
#[cfg(feature = "scout")]
mod scout;
mod views;

pub use self::{
    ask::{Answer, Question},
    bridge::Bridge,
    jobs::{Job, JobResult, JobState, Remote, Task},
    preview::Preview,
    project::Project,
    proofs::{ProofSource, Verification, VerifiedPath},
    views::*,
};
