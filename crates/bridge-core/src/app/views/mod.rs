//! Answers to "what is going on", as data. They change nothing.

mod brief_status;
mod gauge;
mod history;
mod overview;
mod sessions;
mod stats;
mod status;
mod usage;
#[cfg(all(feature = "handoff", feature = "scout"))]
mod work;

#[cfg(all(feature = "handoff", feature = "scout"))]
pub use self::work::{JobRow, Work};
pub use self::{
    brief_status::{BriefStatus, Headline},
    gauge::Gauge,
    history::{ReviewRecord, ReviewRow},
    overview::{Overview, SessionTail},
    sessions::{SessionInfo, SessionQuery},
    stats::StatsQuery,
    status::{LastReview, State, Status, TurnInfo},
    usage::{Grouping, UsageQuery, UsageReport, UsageRow},
};
