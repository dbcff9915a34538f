//! The tables of reviews: the rounds, what was sent, the reviewers' threads and what they cost.

use std::collections::HashSet;

use codex_peek_contract::{Member, Outcome, Request, Review, ReviewerRun};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Database;
use crate::{
    attribution::Checkout,
    sys::{Result, files},
};

/// How many of the newest requests are kept. One can have half a megabyte.
const KEPT_REQUESTS: u32 = 200;
/// How many of each project's newest reviews are kept. Proofs do not depend on them.
const KEPT_REVIEWS: u32 = 10_000;

/// Which reviews to list.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReviewQuery {
    /// Only those before the one with this id.
    pub before: Option<i64>,
    /// Only those that ended so.
    pub outcome: Option<Outcome>,
    /// At most this many.
    pub limit: u32,
}

/// What one member was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SentRequest {
    /// Who.
    pub member: String,
    /// The whole prompt.
    pub text: String,
    /// The hunks in it.
    pub diff: String,
}

impl Database {
    /// The worktree's newest review, with its place in the history.
    pub fn last_review(&self, checkout: &Checkout) -> Result<Option<(i64, Review)>> {
        let clauses = "WHERE worktree = ? ORDER BY id DESC LIMIT 1";
        Ok(self
            .reviews_where(clauses, [checkout.worktree().key()])?
            .pop())
    }

    /// How that review ended. This spares parsing it.
    pub fn last_outcome(&self, checkout: &Checkout) -> Result<Option<Outcome>> {
        let sql = "SELECT outcome FROM reviews WHERE worktree = ? ORDER BY id DESC LIMIT 1";
        let name: Option<String> = self.value(sql, [checkout.worktree().key()])?;
        // A newer version may have outcomes that we do not know.
        Ok(name.and_then(|name| serde_json::from_value(name.into()).ok()))
    }

    /// The project's reviews, newest first.
    pub fn reviews(&self, checkout: &Checkout, query: &ReviewQuery) -> Result<Vec<(i64, Review)>> {
        let clauses = "WHERE project = ?1 AND id < ?2 AND (?3 IS NULL OR outcome = ?3) ORDER BY id DESC LIMIT ?4";
        let before = query.before.unwrap_or(i64::MAX);
        let outcome = query.outcome.map(|outcome| outcome.to_string());
        self.reviews_where(
            clauses,
            params![checkout.project_key(), before, outcome, query.limit],
        )
    }

    /// The review `id`, among the rounds before and after it on the same work.
    pub fn rounds_around(&self, checkout: &Checkout, id: i64) -> Result<Vec<(i64, Review)>> {
        const SAME_WORKTREE: &str = "WHERE worktree = (SELECT worktree FROM reviews WHERE id = ?1)";
        let previous = format!("{SAME_WORKTREE} AND id < ?1 ORDER BY id DESC LIMIT 1");
        let next = format!("{SAME_WORKTREE} AND id > ?1 ORDER BY id LIMIT 1");
        let follows = |earlier: &Review, later: &Review| {
            earlier.round + 1 == later.round && earlier.subject == later.subject
        };

        let mut rounds = self.reviews_where(
            "WHERE id = ? AND project = ?",
            params![id, checkout.project_key()],
        )?;
        while let Some((id, first)) = rounds.first()
            && let Some((before_id, before)) = self.reviews_where(&previous, [id])?.pop()
            && follows(&before, first)
        {
            rounds.insert(0, (before_id, before));
        }
        while let Some((id, last)) = rounds.last()
            && let Some((after_id, after)) = self.reviews_where(&next, [id])?.pop()
            && follows(last, &after)
        {
            rounds.push((after_id, after));
        }
        Ok(rounds)
    }

    /// What the members of the review `id` were sent, unless that is too old to be kept.
    pub fn requests(&self, id: i64) -> Result<Vec<SentRequest>> {
        self.rows(
            "SELECT member, text, diff FROM requests WHERE review = ? ORDER BY rowid",
            [id],
            |row| {
                Ok(SentRequest {
                    member: row.get(0)?,
                    text: row.get(1)?,
                    diff: row.get(2)?,
                })
            },
        )
    }

    /// The ids of all threads that we have started.
    pub fn reviewer_threads(&self) -> Result<HashSet<String>> {
        let ids = self.rows("SELECT id FROM threads", [], |row| row.get(0))?;
        Ok(ids.into_iter().collect())
    }

    /// The agent and the id of the project's newest thread.
    pub fn last_thread(&self, checkout: &Checkout) -> Result<Option<(String, String)>> {
        let sql = "SELECT agent, id FROM threads WHERE project = ? ORDER BY rowid DESC LIMIT 1";
        Ok(self
            .rows(sql, [checkout.project_key()], |row| row.try_into())?
            .pop())
    }

    /// Notes that the threads of `run` are ours, so that their tokens count as the reviewer's.
    pub fn keep_thread(&self, checkout: &Checkout, run: &ReviewerRun) -> Result<()> {
        let time = checkout.environment().now().as_millisecond();
        for thread in run.thread.iter().chain(&run.other_threads) {
            let row = params![thread, run.agent, checkout.project_key(), time];
            self.execute("INSERT OR REPLACE INTO threads VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    pub(super) fn last_review_id(&self, checkout: &Checkout) -> Result<Option<i64>> {
        self.value(
            "SELECT max(id) FROM reviews WHERE worktree = ?",
            [checkout.worktree().key()],
        )
    }

    pub(super) fn keep_review(&self, checkout: &Checkout, review: &Review) -> Result<()> {
        let time = review.time.as_millisecond();
        let mut milliseconds = 0;
        let mut all_tokens = 0_i64;
        for run in &review.reviewers {
            let used = run.usage.total() as i64;
            let model = run.model.as_ref().unwrap_or(&run.agent);
            self.execute(
                "INSERT INTO spending VALUES (?, ?, ?, ?, ?)",
                params![
                    checkout.project_key(),
                    time,
                    model,
                    used,
                    run.microdollars.map(u64::cast_signed)
                ],
            )?;
            self.keep_thread(checkout, run)?;
            // The reviewers work at the same time, so the round takes as long as the slowest.
            milliseconds = milliseconds.max(run.milliseconds as i64);
            all_tokens = all_tokens.saturating_add(used);
        }
        let row = params![
            checkout.project_key(),
            checkout.worktree().key(),
            time,
            review.round,
            review.outcome.to_string(),
            milliseconds,
            all_tokens,
            files::encode(review)?
        ];
        self.execute(
            "INSERT INTO reviews VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            row,
        )?;
        Ok(())
    }

    /// Adds to a review what its members were sent, and drops the oldest requests.
    pub(super) fn keep_requests(&self, review: i64, requests: &[(Member, Request)]) -> Result<()> {
        for (member, request) in requests {
            let row = params![review, member.to_string(), request.text, request.hunks];
            self.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", row)?;
        }
        let sql = "DELETE FROM requests WHERE rowid <= (SELECT rowid FROM requests ORDER BY rowid DESC LIMIT 1 OFFSET ?)";
        self.execute(sql, [KEPT_REQUESTS])?;
        Ok(())
    }

    pub(super) fn prune_reviews(&self, checkout: &Checkout) -> Result<()> {
        let mut pruned = 0;
        for table in ["reviews", "spending", "waits"] {
            let last = format!(
                "SELECT rowid FROM {table} WHERE project = ?1 ORDER BY rowid DESC LIMIT 1 OFFSET ?2"
            );
            let sql = format!("DELETE FROM {table} WHERE project = ?1 AND rowid <= ({last})");
            pruned += self.execute(&sql, params![checkout.project_key(), KEPT_REVIEWS])?;
        }
        if pruned > 0 {
            self.prune_findings(checkout)?;
        }
        Ok(())
    }

    fn reviews_where(
        &self,
        clauses: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<(i64, Review)>> {
        let sql = format!("SELECT id, json FROM reviews {clauses}");
        let rows: Vec<(i64, String)> = self.rows(&sql, params, |row| row.try_into())?;
        rows.into_iter()
            .map(|(id, json)| Ok((id, self.decode(&json)?)))
            .collect()
    }
}
