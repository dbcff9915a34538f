//! Past reviews, as they went.

use std::collections::BTreeMap;

use codex_peek_contract::{
    Finding, FindingId, FindingState, Outcome, Proof, RepoPath, Review, Subject, text::one_line,
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    app::Project,
    store::{Database, ReviewQuery, SentRequest},
    sys::{Error, Result},
};

/// A review in one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewRow {
    /// Its place in the history.
    pub id: i64,
    /// When it ended.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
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

/// All that is kept of one round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

fn review_row((id, review): (i64, Review)) -> ReviewRow {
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

impl Project {
    /// The project's reviews, newest first.
    pub fn reviews(&self, query: &ReviewQuery) -> Result<Vec<ReviewRow>> {
        let reviews = self
            .bridge
            .read(|database| database.reviews(&self.checkout, query))?;
        Ok(reviews.into_iter().map(review_row).collect())
    }

    /// The proofs of the newest waivers after `since`, up to `limit`.
    pub fn waivers(&self, since: Option<Timestamp>, limit: u32) -> Result<Vec<Proof>> {
        self.bridge
            .read(|database| database.waivers(&self.checkout, since, limit))
    }

    /// The project's proofs, newest first, up to `limit`.
    pub fn proofs(&self, limit: Option<u32>) -> Result<Vec<Proof>> {
        self.bridge
            .read(|database| database.proofs(&self.checkout, limit))
    }

    /// The worktree's findings that have not ended, then the notes of its last review.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        self.bridge.read(|database| {
            let state = database.state(&self.checkout)?;
            let mut findings: Vec<_> = state.ledger.findings().cloned().collect();
            let Some((_, last_review)) = database.last_review(&self.checkout)? else {
                return Ok(findings);
            };

            for recorded in last_review.findings {
                if let Some(current) = database.finding(&self.checkout, recorded.id)?
                    && current.state == FindingState::Noted
                {
                    findings.push(current);
                }
            }
            Ok(findings)
        })
    }

    /// Every finding that is kept of the project, oldest first.
    pub fn all_findings(&self) -> Result<Vec<Finding>> {
        self.bridge
            .read(|database| database.all_findings(&self.checkout))
    }

    /// The withdrawn and waived findings that reviewers of their files are told of, oldest first.
    pub fn dismissed_findings(&self) -> Result<Vec<Finding>> {
        self.bridge.gate().dismissed_findings(&self.checkout)
    }

    /// Stops telling reviewers of the dismissed findings `ids`, and returns them. They stay in the history.
    pub fn forget_findings(&self, ids: &[FindingId]) -> Result<Vec<Finding>> {
        let mut findings = self.dismissed_findings()?;
        findings.retain(|finding| ids.contains(&finding.id));
        let is_found = |id: &FindingId| findings.iter().any(|finding| finding.id == *id);
        if let Some(id) = ids.iter().find(|id| !is_found(id)) {
            return Err(Error::Invalid(format!(
                "{id} is not among the withdrawn or waived findings that reviewers are told of"
            )));
        }

        self.bridge.environment().require_writable(None)?;
        let database = Database::open(self.bridge.environment())?;
        for finding in &mut findings {
            finding.forgotten = true;
            database.rewrite_finding(&self.checkout, finding)?;
        }
        Ok(findings)
    }

    /// One review in full.
    pub fn review_record(&self, id: i64) -> Result<ReviewRecord> {
        let unknown = || Error::Invalid(format!("this project has no review {id}"));
        let database = Database::existing(self.bridge.environment())?.ok_or_else(unknown)?;
        let rounds = database.rounds_around(&self.checkout, id)?;
        let index = rounds
            .iter()
            .position(|(round_id, _)| *round_id == id)
            .ok_or_else(unknown)?;
        let (_, review) = rounds[index].clone();
        let next_round = rounds.get(index + 1).map(|(_, next)| next);

        let mut findings = review.findings.clone();
        let mut states = BTreeMap::new();
        for recorded in &mut findings {
            let current = database
                .finding(&self.checkout, recorded.id)?
                .unwrap_or_else(|| recorded.clone());
            states.insert(recorded.id, current.state);
            if !recorded.state.is_closed() {
                add_answers(recorded, current, next_round);
            }
        }

        let proof = match &review.proof {
            Some(proof) => database.proof(&self.checkout, proof)?,
            None => None,
        };
        Ok(ReviewRecord {
            id,
            review,
            findings,
            states,
            requests: database.requests(id)?,
            rounds: rounds.into_iter().map(review_row).collect(),
            proof,
        })
    }
}

/// Adds the implementer's reply and the user's waiver to a finding as its round `recorded` it. Both came after that
/// round, so they are taken from the next round or from the `current` finding.
fn add_answers(recorded: &mut Finding, current: Finding, next_round: Option<&Review>) {
    recorded.reply = match next_round {
        Some(next) => next.replies.get(&recorded.id).cloned(),
        None => current.reply,
    };
    if current.state == FindingState::Waived && current.resolution.is_some() {
        recorded.resolution = current.resolution;
    }
}
