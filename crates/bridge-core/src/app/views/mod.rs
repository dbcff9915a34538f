//! Answers to "what is going on", as data. They change nothing.

mod gauge;
mod glance;
mod history;
mod sessions;
mod stats;
mod status;
mod usage;

pub use self::{
    gauge::Gauge,
    glance::Glance,
    history::{ReviewRecord, ReviewRow},
    sessions::{SessionInfo, SessionQuery},
    stats::StatsQuery,
    status::{LastReview, State, Status, TurnInfo},
    usage::{Grouping, UsageQuery, UsageReport, UsageRow},
};
