//! The gate's effects. Hook input becomes facts, the contract crate decides, and what it asks for is done here.

mod checks;
mod commands;
mod driver;
mod files;
mod following;
mod guard;
mod hook;
mod newly_ignored;
mod phase;
mod preview;
mod reckoning;
mod reply;
mod reviewer;
mod showing;
mod stop;
mod turn;
mod uncommitted;

#[cfg(all(unix, feature = "panel"))]
pub(crate) use self::guard::SHELLS;
pub use self::{
    commands::{ReviewOptions, ReviewResult, Waiver},
    hook::HookAnswer,
    phase::{Phase, Step},
    preview::Preview,
};
pub(crate) use self::{
    files::Files,
    reckoning::Reckoning,
    showing::ChangeView,
    turn::{OpenTurn, log_agent},
};

/// Hears how a long call is going, and can end it. `()` hears nothing.
pub trait Observer: Sync {
    /// A new step has begun.
    fn phase(&self, _phase: &Phase) {}

    /// The agent has run this command or read this file.
    fn activity(&self, _what: &str) {}

    /// One of two peers has spoken.
    fn said(&self, _speaker: &str, _message: &str) {}

    /// The agent's thread now exists.
    fn thread_started(&self, _id: &str) {}

    /// Asked many times a second. `false` cancels the call and ends its processes.
    fn keep_going(&self) -> bool {
        true
    }
}

impl Observer for () {}

/// Tells the activity of one of several agents from that of the others.
#[cfg(feature = "handoff")]
pub(crate) struct Labelled<'a> {
    pub label: String,
    pub observer: &'a dyn Observer,
}

#[cfg(feature = "handoff")]
impl Observer for Labelled<'_> {
    fn activity(&self, what: &str) {
        self.observer.activity(&format!("{}{what}", self.label));
    }

    fn keep_going(&self) -> bool {
        self.observer.keep_going()
    }
}
