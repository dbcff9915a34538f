//! The figures about reviews.

use jiff::{civil::Date, tz::TimeZone};

use crate::{
    app::{Bridge, Project},
    store::Stats,
    sys::Result,
};

/// Which reviews [`Bridge::stats`] counts.
#[derive(Clone, Debug)]
pub struct StatsQuery<'a> {
    /// Only this project's.
    pub project: Option<&'a Project>,
    /// The first day to count.
    pub since: Option<Date>,
    /// The zone that days are in.
    pub zone: TimeZone,
}

impl Bridge {
    /// The figures of one project, or of all.
    pub fn stats(&self, query: &StatsQuery<'_>) -> Result<Stats> {
        let checkout = query.project.map(|project| &project.checkout);
        self.read(|database| database.stats(checkout, query.since, &query.zone))
    }
}
