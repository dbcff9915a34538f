//! Answers to "what is going on", as data. They change nothing.

mod glance;
mod history;
mod sessions;
mod status;
mod usage;

pub(crate) use self::usage::Days;
pub use self::{
    glance::{Gauge, Glance},
    history::{ReviewQuery, ReviewRecord, ReviewRow, SentRequest},
    sessions::{SessionInfo, SessionQuery},
    status::{LastReview, State, Status, TurnInfo},
    usage::{Grouping, UsageQuery, UsageReport, UsageRow},
};
