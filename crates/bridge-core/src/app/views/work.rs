//! The work that goes on beside the gate: jobs, delegated runs and scouting.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    app::{Job, JobState, Project},
    handoff::Run,
    scout::{JournalEntry, StoredMap},
    sys::Result,
};

/// The background jobs, the delegated runs, and the scout's journal and map.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Work {
    /// The background jobs.
    pub jobs: Vec<JobRow>,
    /// The runs of delegated tasks.
    pub runs: Vec<Run>,
    /// The entries of the scout's journal.
    pub journal: Vec<JournalEntry>,
    /// The impact map, if one is stored.
    pub map: Option<StoredMap>,
}

/// A job as a list shows it, without its full task or its result.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JobRow {
    /// The job's id.
    pub id: String,
    /// Whether it still runs, or how it ended.
    pub state: JobState,
    /// When it started.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub started: Timestamp,
    /// The machine that runs it, unless that is this one.
    pub host: Option<String>,
    /// Its task, in one line.
    pub title: String,
}

impl From<Job> for JobRow {
    fn from(job: Job) -> Self {
        Self {
            id: job.id,
            state: job.state,
            started: job.started,
            host: job.host,
            title: job.task.title(),
        }
    }
}

impl Project {
    /// Returns the project's work, with at most `limit` items in each list.
    pub fn work(&self, limit: u32) -> Result<Work> {
        let jobs = self.jobs(limit)?;
        let mut journal = self.journal()?;
        journal.truncate(limit as usize);

        Ok(Work {
            jobs: jobs.into_iter().map(JobRow::from).collect(),
            runs: self.runs(limit)?,
            journal,
            map: self.stored_map()?,
        })
    }
}
