//! Reading the history.

use std::collections::{BTreeMap, HashSet};

use codex_peek_contract::{Finding, Proof, Review};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use rusqlite::params;
use serde::Serialize;

use super::Store;
use crate::{Bridge, Project, error::Result, views::Days};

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

/// What the reviews have cost and found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How many rounds were run.
    pub reviews: u64,
    /// How many had each outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// The same for each day that had any.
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
    /// The attempts at tasks that were handed to other agents, by lane.
    pub lanes: BTreeMap<String, LaneStats>,
}

/// The attempts of one lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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

impl Bridge {
    /// The figures of one project, or of all.
    pub fn stats(&self, query: &StatsQuery<'_>) -> Result<Stats> {
        let Some(store) = self.existing_store()? else {
            return Ok(Stats::default());
        };
        const FILTER: &str = "WHERE (?1 IS NULL OR project = ?1) AND time >= ?2";
        let since = query
            .since
            .and_then(|day| query.zone.to_timestamp(day.into()).ok())
            .map(Timestamp::as_millisecond);
        let filter = params![
            query.project.map(|project| &*project.key),
            since.unwrap_or(i64::MIN)
        ];
        let sql =
            format!("SELECT outcome, round, milliseconds, tokens, time FROM reviews {FILTER}");
        let reviews: Vec<(String, u32, i64, i64, i64)> =
            store.rows(&sql, filter, |row| row.try_into())?;
        let findings: Vec<(String, u32)> = store.rows(
            &format!("SELECT state, count(*) FROM findings {FILTER} GROUP BY state"),
            filter,
            |row| row.try_into(),
        )?;
        let mut stats = Stats {
            reviews: reviews.len() as u64,
            findings: findings
                .into_iter()
                .map(|(state, count)| (state, count.into()))
                .collect(),
            milliseconds: Spread::of(reviews.iter().map(|review| review.2)),
            tokens: Spread::of(reviews.iter().map(|review| review.3)),
            ..Stats::default()
        };
        let sql = format!("SELECT lane, outcome, milliseconds, tokens FROM runs {FILTER}");
        for (lane, outcome, milliseconds, tokens) in
            store.rows::<(String, String, i64, i64)>(&sql, filter, |row| row.try_into())?
        {
            let lane = stats.lanes.entry(lane).or_default();
            *lane.outcomes.entry(outcome).or_default() += 1;
            lane.milliseconds = lane.milliseconds.saturating_add_signed(milliseconds);
            lane.tokens = lane.tokens.saturating_add_signed(tokens);
        }
        let root = "coalesce((SELECT min(root) FROM worktrees WHERE worktrees.project = spending.project), project)";
        let sql = format!(
            "SELECT model, {root}, total(tokens) FROM spending {FILTER} AND tokens > 0 GROUP BY model, project"
        );
        for (model, root, tokens) in
            store.rows::<(String, String, f64)>(&sql, filter, |row| row.try_into())?
        {
            for sum in [
                stats.models.entry(model).or_default(),
                stats.projects.entry(root).or_default(),
            ] {
                *sum = sum.saturating_add(tokens as u64);
            }
        }
        let mut days = Days::new(&query.zone);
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
        Ok(stats)
    }

    pub(crate) fn reviewer_threads(&self) -> Result<HashSet<String>> {
        Ok(self
            .read(|store| store.rows("SELECT id FROM threads", [], |row| row.get(0)))?
            .into_iter()
            .collect())
    }

    /// The answer of a query, which without a history is empty.
    pub(crate) fn read<T: Default>(&self, query: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        self.existing_store()?
            .map_or_else(|| Ok(T::default()), |store| query(&store))
    }
}

impl Store {
    pub fn last_review_id(&self, project: &Project) -> Result<Option<i64>> {
        let sql = "SELECT max(id) FROM reviews WHERE worktree = ?";
        Ok(self
            .rows(sql, [project.worktree.key()], |row| row.get(0))?
            .pop()
            .flatten())
    }

    /// The worktree's newest review, with its place in the history.
    pub fn last_review(&self, project: &Project) -> Result<Option<(i64, Review)>> {
        let id = self.last_review_id(project)?;
        Ok(id.zip(
            self.records("SELECT json FROM reviews WHERE id = ?", [id])?
                .pop(),
        ))
    }
}

impl Project {
    /// The project's proofs, newest first, up to `limit`.
    pub fn proofs(&self, limit: Option<u32>) -> Result<Vec<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? ORDER BY rowid DESC LIMIT ?";
        self.bridge
            .read(|store| store.records(sql, params![&*self.key, limit.map_or(-1, i64::from)]))
    }

    /// The worktree's findings that have not ended, then the notes of its last review.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        self.bridge.read(|store| {
            let mut findings: Vec<_> = store.books(self)?.ledger.findings().cloned().collect();
            for noted in store.last_review(self)?.into_iter().flat_map(|(_, review)| review.findings) {
                let sql = "SELECT json FROM findings WHERE project = ? AND number = ? AND state = 'noted'";
                findings.extend(store.records(sql, params![&*self.key, noted.id.0])?);
            }
            Ok(findings)
        })
    }

    /// Every finding that is kept of the project, oldest first.
    pub fn all_findings(&self) -> Result<Vec<Finding>> {
        self.bridge.read(|store| {
            store.records(
                "SELECT json FROM findings WHERE project = ? ORDER BY number",
                [&*self.key],
            )
        })
    }
}
