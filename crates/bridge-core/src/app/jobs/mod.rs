//! Tasks that run in a process of their own, here or on another machine, and outlive their caller.

mod order;
mod remote;
mod serve;
mod task;
mod worker;

use std::{
    fmt,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::Hint;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Bridge, Project};
use crate::{
    gate::Extension,
    store::{Database, JobRow},
    sys::{Environment, Error, Folder, Lock, Observer, Result, files},
};

pub use self::{
    remote::Remote,
    task::{JobResult, Task},
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a worker may take to start, or to end after it was told to.
const WORKER_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// Its worker lives.
    Running,
    /// It has an answer or an outcome.
    Done,
    /// It ended with an error.
    Failed,
    /// It was cancelled.
    Cancelled,
    /// Its worker was killed.
    Dead,
    /// It runs or ran on another machine, which has not said how it stands.
    Unknown,
}

impl fmt::Display for JobState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A task that was started in the background.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Job {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub state: JobState,
    /// When it was started.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub started: Timestamp,
    /// The worktree that it works in.
    pub root: PathBuf,
    /// The machine that it runs on, if not this one.
    pub host: Option<String>,
    /// What it does. The JSON Schema of a job leaves the shapes of its task and its result open.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    pub task: Task,
    /// How it ended.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    pub result: Option<JobResult>,
}

impl Job {
    /// The machine to ask about this job, if it is remote and its result is not stored here yet.
    fn pending_host(&self) -> Option<&str> {
        if self.result.is_some() {
            return None;
        }
        self.host.as_deref()
    }
}

/// Ids become part of file names, so one that comes from outside must pass this check first.
fn is_valid_id(id: &str) -> bool {
    id.chars().all(|c| c.is_ascii_hexdigit())
}

/// The files through which a job's worker and other processes signal to each other.
#[derive(Clone, Copy)]
enum JobFile {
    /// Locked by the process that starts the job, so that it does not look dead before its worker is up.
    Starting,
    /// Locked by the worker for as long as it works.
    WorkerLock,
    /// Created to tell the worker to stop.
    Cancel,
}

impl Project {
    /// The project's newest jobs, up to `limit`. It asks no other machine; [`Bridge::refresh_jobs`] does.
    pub fn jobs(&self, limit: u32) -> Result<Vec<Job>> {
        self.bridge.read(|database| {
            let mut jobs = Vec::new();
            for id in database.job_ids(&self.checkout, limit)? {
                if let Some(job) = self.bridge.load_job(database, &id)? {
                    jobs.push(job);
                }
            }
            Ok(jobs)
        })
    }
}

/// Removes old jobs in the gate's hourly sweep.
pub(super) struct JobSweeper;

impl Extension for JobSweeper {
    fn sweep(&self, environment: &Environment) -> Result<()> {
        const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

        Database::read(environment, |database| {
            database.prune_jobs(environment.now(), RETENTION)
        })?;

        for path in environment.state_dir().own_entries(Folder::Jobs)? {
            if files::is_older_than(&path, RETENTION) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

impl Bridge {
    fn job_file(&self, id: &str, file: JobFile) -> PathBuf {
        let extension = match file {
            JobFile::Starting => "starting",
            JobFile::WorkerLock => "lock",
            JobFile::Cancel => "cancel",
        };
        self.environment
            .state_dir()
            .entry(Folder::Jobs, format!("{id}.{extension}"))
    }

    /// The job `id` as it stands.
    pub fn job(&self, id: &str) -> Result<Job> {
        self.wait_for_job(id, Duration::ZERO, &())
    }

    /// The job `id` as this machine knows it. Unlike [`Self::job`], this never asks another machine.
    fn stored_job(&self, id: &str) -> Result<Job> {
        self.read(|database| self.load_job(database, id))?
            .ok_or_else(|| {
                Error::Invalid(format!("there is no job `{id}`")).with_hint(Hint::ListJobs)
            })
    }

    fn load_job(&self, database: &Database, id: &str) -> Result<Option<Job>> {
        // A worker stores its result before it releases its lock. The lock must be checked before the row is read,
        // or a job that ends in between would have neither, and look dead.
        let is_alive = is_valid_id(id) && self.has_worker(id);
        let Some(JobRow {
            started,
            root,
            task,
            result,
            host,
        }) = database.job(id)?
        else {
            return Ok(None);
        };

        let state = match result {
            None if host.is_some() => JobState::Unknown,
            None if is_alive => JobState::Running,
            None => JobState::Dead,
            Some(JobResult::Cancelled) => JobState::Cancelled,
            Some(JobResult::Refused(_) | JobResult::Failed(_)) => JobState::Failed,
            Some(_) => JobState::Done,
        };
        Ok(Some(Job {
            id: id.to_owned(),
            state,
            started,
            root,
            host,
            task,
            result,
        }))
    }

    fn has_worker(&self, id: &str) -> bool {
        Lock::is_held(&self.job_file(id, JobFile::Starting))
            || Lock::is_held(&self.job_file(id, JobFile::WorkerLock))
    }

    /// Waits until the job has ended, for `limit` at most and while `observer` keeps going.
    pub fn wait_for_job(&self, id: &str, limit: Duration, observer: &dyn Observer) -> Result<Job> {
        let job = self.stored_job(id)?;
        let started = Instant::now();
        if let Some(host) = job.pending_host() {
            return self.wait_remotely(host, id, limit, observer);
        }

        while self.has_worker(&job.id) && started.elapsed() < limit && observer.keep_going() {
            thread::sleep(POLL_INTERVAL);
        }
        if job.state == JobState::Running {
            self.stored_job(id)
        } else {
            Ok(job)
        }
    }

    /// Ends the job and all its processes. One that has already ended is left as it is.
    pub fn cancel_job(&self, id: &str) -> Result<Job> {
        self.environment.require_writable(Some("jobs"))?;
        let job = self.stored_job(id)?;
        if let Some(host) = job.pending_host() {
            return self.cancel_remotely(host, id);
        }

        if job.state == JobState::Running {
            files::replace(&self.job_file(id, JobFile::Cancel), b"")?;
        }
        self.wait_for_job(id, WORKER_TIMEOUT, &())
    }

    /// Waits for the end of the job, and cancels it if `observer` stops.
    pub fn finish_job(&self, id: &str, observer: &dyn Observer) -> Result<Job> {
        let waited = self.wait_for_job(id, Duration::MAX, observer);
        let job = if observer.keep_going() {
            waited
        } else {
            self.cancel_job(id)
        };
        job.map_err(|error| {
            Error::Unavailable(format!("{error}. The job may run on"))
                .with_hint(Hint::WaitOrCancel(id.to_owned()))
        })
    }
}
