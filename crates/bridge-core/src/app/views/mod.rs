//! Answers to "what is going on", as data. They change nothing.

mod glance;
mod history;
mod sessions;
mod stats;
mod status;
mod usage;

pub use self::{
    glance::{Gauge, Glance},
    history::{ReviewRecord, ReviewRow},
    sessions::{SessionInfo, SessionQuery},
    stats::StatsQuery,
    status::{LastReview, State, Status, TurnInfo},
    usage::{Grouping, UsageQuery, UsageReport, UsageRow},
};
