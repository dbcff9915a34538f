//! Past reviews, as they went.

use std::collections::BTreeMap;

use codex_peek_contract::{
    Finding, FindingId, FindingState, Outcome, Proof, RepoPath, Review, Subject, text::one_line,
};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::{Error, Project, error::Result, store::Store};

/// Which reviews [`Project::reviews`] lists.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ReviewQuery {
    /// Only those before the one with this id.
    pub before: Option<i64>,
    /// Only those that ended so.
    pub outcome: Option<Outcome>,
    /// At most this many.
    pub limit: u32,
}

/// A review in one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ReviewRow {
    /// Its place in the history.
    pub id: i64,
    /// When it ended.
    pub time: Timestamp,
    /// What it looked at.
    pub subject: Subject,
    /// Its round.
    pub round: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// The start of its summary.
    pub summary: String,
    /// How many files it looked at.
    pub files: usize,
    /// The first three of them.
    pub paths: Vec<RepoPath>,
}

/// What one member was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SentRequest {
    /// Who.
    pub member: String,
    /// The whole prompt.
    pub text: String,
    /// The hunks in it.
    pub diff: String,
}

/// All that is kept of one round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ReviewRecord {
    /// Its place in the history.
    pub id: i64,
    /// The round, as it was when it ended.
    pub review: Review,
    /// Its findings as it left them, each with the implementer's answer to it.
    pub findings: Vec<Finding>,
    /// How each of those stands now.
    pub states: BTreeMap<FindingId, FindingState>,
    /// One for each reviewer, unless it is so old that they were removed.
    pub requests: Vec<SentRequest>,
    /// Every round on the same work, this one included.
    pub rounds: Vec<ReviewRow>,
    /// Its proof.
    pub proof: Option<Proof>,
}

fn row((id, review): (i64, Review)) -> ReviewRow {
    let Review {
        time,
        subject,
        round,
        outcome,
        summary,
        change,
        ..
    } = review;
    let paths = change.paths().take(3).cloned().collect();
    ReviewRow {
        id,
        time,
        subject,
        round,
        outcome,
        summary: one_line(&summary, 300),
        files: change.len(),
        paths,
    }
}

impl Store {
    fn numbered(&self, clauses: &str, params: impl rusqlite::Params) -> Result<Vec<(i64, Review)>> {
        let rows: Vec<(i64, String)> = self.rows(
            &format!("SELECT id, json FROM reviews {clauses}"),
            params,
            |row| row.try_into(),
        )?;
        rows.into_iter()
            .map(|(id, json)| Ok((id, self.decode(&json)?)))
            .collect()
    }

    /// The review `id` among the rounds that count up to it and on from it in its worktree.
    fn rounds_around(&self, project: &Project, id: i64) -> Result<Vec<(i64, Review)>> {
        const SAME: &str = "WHERE worktree = (SELECT worktree FROM reviews WHERE id = ?1)";
        let mut rounds =
            self.numbered("WHERE id = ? AND project = ?", params![id, &*project.key])?;
        let follows = |earlier: &Review, later: &Review| {
            earlier.round + 1 == later.round && earlier.subject == later.subject
        };
        while let Some((id, first)) = rounds.first()
            && let Some(before) = self
                .numbered(
                    &format!("{SAME} AND id < ?1 ORDER BY id DESC LIMIT 1"),
                    [id],
                )?
                .pop()
            && follows(&before.1, first)
        {
            rounds.insert(0, before);
        }
        while let Some((id, last)) = rounds.last()
            && let Some(after) = self
                .numbered(&format!("{SAME} AND id > ?1 ORDER BY id LIMIT 1"), [id])?
                .pop()
            && follows(last, &after.1)
        {
            rounds.push(after);
        }
        Ok(rounds)
    }
}

impl Project {
    /// The project's reviews, newest first.
    pub fn reviews(&self, query: &ReviewQuery) -> Result<Vec<ReviewRow>> {
        let clauses = "WHERE project = ?1 AND id < ?2 AND (?3 IS NULL OR outcome = ?3) ORDER BY id DESC LIMIT ?4";
        let (before, outcome) = (
            query.before.unwrap_or(i64::MAX),
            query.outcome.map(|outcome| outcome.to_string()),
        );
        let reviews = self.bridge.read(|store| {
            store.numbered(clauses, params![&*self.key, before, outcome, query.limit])
        })?;
        Ok(reviews.into_iter().map(row).collect())
    }

    /// The proofs of the newest waivers after `since`, up to `limit`.
    pub fn waivers(&self, since: Option<Timestamp>, limit: u32) -> Result<Vec<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? AND time > ? AND json ->> '$.data.basis' = 'waived'
            ORDER BY rowid DESC LIMIT ?";
        let since = since.map_or(i64::MIN, Timestamp::as_millisecond);
        self.bridge
            .read(|store| store.records(sql, params![&*self.key, since, limit]))
    }

    /// One review in full.
    pub fn review_record(&self, id: i64) -> Result<ReviewRecord> {
        let unknown = || Error::Invalid(format!("this project has no review {id}"));
        let store = self.bridge.existing_store()?.ok_or_else(unknown)?;
        let rounds = store.rounds_around(self, id)?;
        let at = rounds
            .iter()
            .position(|(each, _)| *each == id)
            .ok_or_else(unknown)?;
        let (review, next) = (
            rounds[at].1.clone(),
            rounds.get(at + 1).map(|(_, next)| next),
        );
        let (mut findings, mut states) = (review.findings.clone(), BTreeMap::new());
        for then in &mut findings {
            let sql = "SELECT json FROM findings WHERE project = ? AND number = ?";
            let now: Finding = store
                .records(sql, params![&*self.key, then.id.0])?
                .pop()
                .unwrap_or_else(|| then.clone());
            states.insert(then.id, now.state);
            if !then.state.is_closed() {
                then.reply = next.map_or(now.reply, |next| next.replies.get(&then.id).cloned());
                then.resolution = now
                    .resolution
                    .filter(|_| now.state == FindingState::Waived)
                    .or(then.resolution.take());
            }
        }
        let requests = store.rows(
            "SELECT member, text, diff FROM requests WHERE review = ? ORDER BY rowid",
            [id],
            |row| {
                Ok(SentRequest {
                    member: row.get(0)?,
                    text: row.get(1)?,
                    diff: row.get(2)?,
                })
            },
        )?;
        let proof = store
            .records(
                "SELECT json FROM proofs WHERE project = ? AND id = ?",
                params![&*self.key, review.proof],
            )?
            .pop();
        Ok(ReviewRecord {
            id,
            review,
            findings,
            states,
            requests,
            rounds: rounds.into_iter().map(row).collect(),
            proof,
        })
    }
}
