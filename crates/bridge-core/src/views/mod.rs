//! Answers to "what is going on", as data. They change nothing.

mod glance;
mod sessions;
mod status;
mod usage;

pub use self::{
    glance::{Gauge, Glance},
    sessions::{SessionInfo, SessionQuery},
    status::{LastReview, State, Status},
    usage::{Grouping, UsageQuery, UsageReport, UsageRow},
};
