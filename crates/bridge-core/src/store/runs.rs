//! The table of handed-off runs. The record of a run is the caller's type.

use codex_peek_contract::ReviewerRun;
use jiff::Timestamp;
use rusqlite::params;
use serde::{Serialize, de::DeserializeOwned};

use super::Database;
use crate::{
    attribution::Checkout,
    sys::{Result, files},
};

/// What is stored beside a run's record, for lists and figures.
pub(crate) struct RunRow<'a> {
    pub id: &'a str,
    pub started: Timestamp,
    pub lane: &'a str,
    pub outcome: String,
    /// The agent's part, once it has ended.
    pub agent: Option<&'a ReviewerRun>,
}

impl Database {
    pub fn keep_run(
        &self,
        checkout: &Checkout,
        row: &RunRow<'_>,
        record: &impl Serialize,
    ) -> Result<()> {
        let row = params![
            row.id,
            checkout.project_key(),
            row.started.as_millisecond(),
            row.lane,
            row.outcome,
            row.agent.map_or(0, |agent| agent.milliseconds as i64),
            row.agent.map_or(0, |agent| agent.usage.total() as i64),
            files::encode(record)?
        ];
        self.execute(
            "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            row,
        )?;
        Ok(())
    }

    pub fn update_run(&self, id: &str, record: &impl Serialize) -> Result<()> {
        self.execute(
            "UPDATE runs SET json = ? WHERE id = ?",
            params![files::encode(record)?, id],
        )?;
        Ok(())
    }

    /// The project's newest runs, up to `limit`.
    pub fn runs<T: DeserializeOwned>(&self, checkout: &Checkout, limit: u32) -> Result<Vec<T>> {
        let sql = "SELECT json FROM runs WHERE project = ? ORDER BY time DESC LIMIT ?";
        self.records(sql, params![checkout.project_key(), limit])
    }

    /// Up to two runs of any project whose id starts with `start`, the shortest id first.
    pub fn runs_starting_with<T: DeserializeOwned>(&self, start: &str) -> Result<Vec<T>> {
        self.records(
            "SELECT json FROM runs WHERE substr(id, 1, length(?1)) = ?1 ORDER BY id LIMIT 2",
            [start],
        )
    }
}
