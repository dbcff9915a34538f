//! Calendar days.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

/// Days in a time zone. Offsets are whole quarters of an hour, so the last answer holds for its whole quarter.
pub(crate) struct Days<'a> {
    zone: &'a TimeZone,
    last: Option<(i64, Date)>,
}

impl<'a> Days<'a> {
    pub fn new(zone: &'a TimeZone) -> Self {
        Self { zone, last: None }
    }

    pub fn of(&mut self, time: Timestamp) -> Date {
        let quarter = time.as_second().div_euclid(900);
        self.last.take_if(|(known, _)| *known != quarter);
        self.last
            .get_or_insert_with(|| (quarter, self.zone.to_datetime(time).date()))
            .1
    }
}
