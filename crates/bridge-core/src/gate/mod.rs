//! The gate's effects. Hook input becomes facts, the contract crate decides, and what it asks for is done here.

mod checks;
mod commands;
mod driver;
mod guard;
mod hook;
mod phase;
mod reckoning;
mod reply;
mod reviewer;
mod stop;
mod turn;

pub use self::{
    commands::{ReviewOptions, ReviewResult, Waiver},
    phase::{Phase, Step},
};
pub(crate) use self::{
    reckoning::Reckoning,
    turn::{OpenTurn, log_agent},
};

/// Hears how a long call is going, and can end it. `()` hears nothing.
pub trait Observer {
    /// A new step has begun.
    fn phase(&self, _phase: &Phase) {}

    /// The agent has run this command or read this file.
    fn activity(&self, _what: &str) {}

    /// The agent's thread now exists.
    fn thread_started(&self, _id: &str) {}

    /// Asked many times a second. `false` cancels the call and ends its processes.
    fn keep_going(&self) -> bool {
        true
    }
}

impl Observer for () {}
