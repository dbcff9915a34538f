//! What the reviews have cost and found.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use rusqlite::params;
use serde::Serialize;

use super::Database;
use crate::{
    attribution::Checkout,
    gate::Wait,
    sys::{Days, Result},
};

/// Selects by project, if one is given, and by time.
const FILTER: &str = "WHERE (?1 IS NULL OR project = ?1) AND time >= ?2";

/// The values for [`FILTER`].
type Filter<'a> = (Option<&'a str>, i64);

/// What the reviews have cost and found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Stats {
    /// How many rounds were run.
    pub reviews: u64,
    /// How many had each outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// The same for each day that had any.
    #[cfg_attr(
        feature = "schema",
        schemars(with = "BTreeMap<String, BTreeMap<String, u64>>")
    )]
    pub days: BTreeMap<Date, BTreeMap<String, u64>>,
    /// The tokens of each model, or of each agent that named none.
    pub models: BTreeMap<String, u64>,
    /// The tokens of each project, by the top of its first worktree.
    pub projects: BTreeMap<String, u64>,
    /// How many passes came in each round.
    pub rounds_to_pass: BTreeMap<u32, u64>,
    /// How many findings stand or ended in each way.
    pub findings: BTreeMap<String, u64>,
    /// The time of the rounds in which an agent ran.
    pub milliseconds: Spread,
    /// The tokens of those in which it used any.
    pub tokens: Spread,
    /// What those reviews cost whose agent reports a price, in millionths of a US dollar at list prices.
    pub microdollars: Spread,
    /// How many answers of a reviewer came with a price.
    pub priced: u64,
    /// How many turns were put to the gate.
    pub turns: u64,
    /// How many of those were sent back to work at least once.
    pub turns_held: u64,
    /// How long each of them waited for checks and reviews in all, in milliseconds.
    pub waited: Spread,
    /// The attempts at tasks that were handed to other agents, by lane.
    pub lanes: BTreeMap<String, LaneStats>,
}

/// The attempts of one lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LaneStats {
    /// How many passed, and how many failed for each cause.
    pub outcomes: BTreeMap<String, u64>,
    /// The time of its agent.
    pub milliseconds: u64,
    /// The tokens that it reported.
    pub tokens: u64,
}

/// A cost over many reviews.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Spread {
    /// That of the middle one.
    pub median: u64,
    /// That of the dearest.
    pub most: u64,
    /// The sum.
    pub total: u64,
}

impl Spread {
    fn of(costs: impl Iterator<Item = i64>) -> Self {
        let mut costs: Vec<_> = costs
            .filter(|cost| *cost > 0)
            .map(i64::unsigned_abs)
            .collect();
        costs.sort_unstable();
        let at = |index| costs.get(index).copied().unwrap_or(0);
        Self {
            median: at(costs.len() / 2),
            most: at(costs.len().saturating_sub(1)),
            total: costs.iter().copied().fold(0, u64::saturating_add),
        }
    }
}

impl Database {
    /// The figures of one project, or of all, from the day `since` on.
    pub fn stats(
        &self,
        checkout: Option<&Checkout>,
        since: Option<Date>,
        zone: &TimeZone,
    ) -> Result<Stats> {
        // Only a day at the very edge of the calendar has no time, and then nothing is left out.
        let since = since.and_then(|day| zone.to_timestamp(day.into()).ok());
        let filter = (
            checkout.map(Checkout::project_key),
            since.map_or(i64::MIN, Timestamp::as_millisecond),
        );

        let mut stats = Stats::default();
        self.count_reviews(filter, zone, &mut stats)?;
        self.count_findings(filter, &mut stats)?;
        self.count_runs(filter, &mut stats)?;
        self.count_spending(filter, &mut stats)?;
        self.count_waits(filter, &mut stats)?;
        Ok(stats)
    }

    pub(super) fn keep_wait(&self, checkout: &Checkout, wait: &Wait<'_>) -> Result<()> {
        let row = params![
            checkout.project_key(),
            wait.turn,
            checkout.environment().now().as_millisecond(),
            wait.duration.as_millis() as i64,
            wait.is_hold
        ];
        self.execute("INSERT INTO waits VALUES (?, ?, ?, ?, ?)", row)?;
        Ok(())
    }

    fn count_waits(&self, filter: Filter<'_>, stats: &mut Stats) -> Result<()> {
        let sql =
            format!("SELECT sum(milliseconds), max(is_hold) FROM waits {FILTER} GROUP BY turn");
        let turns: Vec<(i64, bool)> = self.rows(&sql, filter, |row| row.try_into())?;
        stats.turns = turns.len() as u64;
        stats.turns_held = turns.iter().filter(|(_, was_held)| *was_held).count() as u64;
        stats.waited = Spread::of(turns.iter().map(|(milliseconds, _)| *milliseconds));
        Ok(())
    }

    fn count_reviews(&self, filter: Filter<'_>, zone: &TimeZone, stats: &mut Stats) -> Result<()> {
        let sql =
            format!("SELECT outcome, round, milliseconds, tokens, time FROM reviews {FILTER}");
        let reviews: Vec<(String, u32, i64, i64, i64)> =
            self.rows(&sql, filter, |row| row.try_into())?;
        stats.reviews = reviews.len() as u64;
        stats.milliseconds =
            Spread::of(reviews.iter().map(|(_, _, milliseconds, ..)| *milliseconds));
        stats.tokens = Spread::of(reviews.iter().map(|(.., tokens, _)| *tokens));

        let mut days = Days::new(zone);
        for (outcome, round, .., time) in reviews {
            let day = days.of(Timestamp::from_millisecond(time).unwrap_or_default());
            *stats
                .days
                .entry(day)
                .or_default()
                .entry(outcome.clone())
                .or_default() += 1;
            if outcome.starts_with("pass") {
                *stats.rounds_to_pass.entry(round).or_default() += 1;
            }
            *stats.outcomes.entry(outcome).or_default() += 1;
        }
        Ok(())
    }

    fn count_findings(&self, filter: Filter<'_>, stats: &mut Stats) -> Result<()> {
        let sql = format!("SELECT state, count(*) FROM findings {FILTER} GROUP BY state");
        let states: Vec<(String, u32)> = self.rows(&sql, filter, |row| row.try_into())?;
        for (state, findings) in states {
            stats.findings.insert(state, findings.into());
        }
        Ok(())
    }

    fn count_runs(&self, filter: Filter<'_>, stats: &mut Stats) -> Result<()> {
        let sql = format!("SELECT lane, outcome, milliseconds, tokens FROM runs {FILTER}");
        let runs: Vec<(String, String, i64, i64)> =
            self.rows(&sql, filter, |row| row.try_into())?;
        for (lane, outcome, milliseconds, tokens) in runs {
            let lane = stats.lanes.entry(lane).or_default();
            *lane.outcomes.entry(outcome).or_default() += 1;
            lane.milliseconds = lane.milliseconds.saturating_add_signed(milliseconds);
            lane.tokens = lane.tokens.saturating_add_signed(tokens);
        }
        Ok(())
    }

    fn count_spending(&self, filter: Filter<'_>, stats: &mut Stats) -> Result<()> {
        let sql = format!("SELECT microdollars FROM spending {FILTER} AND microdollars > 0");
        let prices: Vec<i64> = self.rows(&sql, filter, |row| row.get(0))?;
        stats.priced = prices.len() as u64;
        stats.microdollars = Spread::of(prices.into_iter());

        let root = "coalesce((SELECT min(root) FROM worktrees WHERE worktrees.project = spending.project), project)";
        let sql = format!(
            "SELECT model, {root}, total(tokens) FROM spending {FILTER} AND tokens > 0 GROUP BY model, project"
        );
        let spending: Vec<(String, String, f64)> = self.rows(&sql, filter, |row| row.try_into())?;
        for (model, root, tokens) in spending {
            for sum in [
                stats.models.entry(model).or_default(),
                stats.projects.entry(root).or_default(),
            ] {
                *sum = sum.saturating_add(tokens as u64);
            }
        }
        Ok(())
    }
}
