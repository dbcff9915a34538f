//! The table of background jobs. What a job does and how it ends are the caller's types.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use rusqlite::params;
use serde::{Serialize, de::DeserializeOwned};

use super::Database;
use crate::{
    attribution::Checkout,
    sys::{Result, files},
};

/// A stored job.
pub(crate) struct JobRow<Task, TaskResult> {
    pub started: Timestamp,
    /// The worktree that it works in.
    pub root: PathBuf,
    pub task: Task,
    pub result: Option<TaskResult>,
    /// The machine that it runs on, if not this one.
    pub host: Option<String>,
}

impl Database {
    /// Adds a job that has no result yet. A job on another machine may be known already, if that machine is this one.
    pub fn add_job(
        &self,
        checkout: &Checkout,
        id: &str,
        root: &Path,
        task: &impl Serialize,
        host: Option<&str>,
    ) -> Result<()> {
        let sql = match host {
            Some(_) => "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, NULL, ?)",
            None => "INSERT INTO jobs VALUES (?, ?, ?, ?, NULL, ?)",
        };
        let time = checkout.environment().now().as_millisecond();
        self.execute(
            sql,
            params![
                id,
                checkout.project_key(),
                time,
                files::encode(&(root, task))?,
                host
            ],
        )?;
        Ok(())
    }

    /// Stores the result of the job `id` that ran on `host`.
    pub fn end_job(&self, id: &str, host: Option<&str>, result: &impl Serialize) -> Result<()> {
        self.execute(
            "UPDATE jobs SET result = ? WHERE id = ? AND host IS ?",
            params![files::encode(result)?, id, host],
        )?;
        Ok(())
    }

    pub fn job<Task: DeserializeOwned, TaskResult: DeserializeOwned>(
        &self,
        id: &str,
    ) -> Result<Option<JobRow<Task, TaskResult>>> {
        let sql = "SELECT time, json, result, host FROM jobs WHERE id = ?";
        let mut rows: Vec<(i64, String, Option<String>, Option<String>)> =
            self.rows(sql, [id], |row| row.try_into())?;
        let Some((time, json, result, host)) = rows.pop() else {
            return Ok(None);
        };
        let (root, task) = self.decode(&json)?;
        Ok(Some(JobRow {
            started: Timestamp::from_millisecond(time).unwrap_or_default(),
            root,
            task,
            result: result.map(|json| self.decode(&json)).transpose()?,
            host,
        }))
    }

    /// The ids of the project's newest jobs, up to `limit`.
    pub fn job_ids(&self, checkout: &Checkout, limit: u32) -> Result<Vec<String>> {
        let sql = "SELECT id FROM jobs WHERE project = ? ORDER BY rowid DESC LIMIT ?";
        self.rows(sql, params![checkout.project_key(), limit], |row| {
            row.get(0)
        })
    }

    /// Removes the jobs that were started longer than `age` before `now`.
    pub fn prune_jobs(&self, now: Timestamp, age: Duration) -> Result<()> {
        let before = now.as_millisecond() - age.as_millis() as i64;
        self.execute("DELETE FROM jobs WHERE time < ?", [before])?;
        Ok(())
    }
}
