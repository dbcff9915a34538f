//! Tasks that run in a process of their own, here or on another machine, and outlive their caller.

mod remote;
mod task;

use std::{
    ffi::OsStr,
    fmt,
    path::PathBuf,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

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
const POLL: Duration = Duration::from_millis(20);
/// How long a worker may take to start, or to end after it was told to.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[non_exhaustive]
pub struct Job {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub state: JobState,
    /// When it was started.
    pub started: Timestamp,
    /// The worktree that it works in.
    pub root: PathBuf,
    /// The machine that it runs on, if not this one.
    pub host: Option<String>,
    /// What it does.
    pub task: Task,
    /// How it ended.
    pub result: Option<JobResult>,
}

impl Job {
    fn pending_host(&self) -> Option<&str> {
        self.host.as_deref().filter(|_| self.result.is_none())
    }
}

impl Project {
    /// Starts `task` in the background. `worker` is a program with its first arguments; it gets the job's id as
    /// one more, and must pass that to [`Bridge::work`].
    pub fn start_job(&self, mut task: Task, worker: &[impl AsRef<OsStr>]) -> Result<Job> {
        self.check_task(&task)?;
        task.mask();
        let bridge = &self.bridge;
        let database = Database::open(bridge.environment())?;
        let id = files::unique_id();
        // Until the worker has the lock, this one keeps the job from looking dead.
        let _starting = Lock::acquire(&bridge.job_file(&id, "starting"))?;
        database.add_job(&self.checkout, &id, self.root(), &task, None)?;

        let (program, arguments) = worker
            .split_first()
            .ok_or_else(|| Error::Invalid("a job needs a worker program".into()))?;
        let mut command = bridge.environment().command(program, self.root());
        command
            .args(arguments)
            .arg(&id)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut command = process_wrap::std::CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessSession);
        let (mut child, patience) = (command.spawn()?, Instant::now() + PATIENCE);
        while !Lock::is_held(&bridge.job_file(&id, "lock"))
            && child.try_wait()?.is_none()
            && Instant::now() < patience
        {
            thread::sleep(Duration::from_millis(1));
        }
        // A caller that lives on, such as a server, must not collect zombies.
        thread::spawn(move || child.wait());
        files::remove(&bridge.job_file(&id, "starting"))?;
        bridge.job(&id)
    }

    /// The project's newest jobs, up to `limit`. It asks no other machine; [`Bridge::refresh_jobs`] does.
    pub fn jobs(&self, limit: u32) -> Result<Vec<Job>> {
        self.bridge.read(|database| {
            let ids = database.job_ids(&self.checkout, limit)?;
            ids.iter()
                .filter_map(|id| self.bridge.load_job(database, id).transpose())
                .collect()
        })
    }
}

/// Removes old jobs in the gate's hourly sweep.
pub(super) struct JobSweeper;

impl Extension for JobSweeper {
    fn sweep(&self, environment: &Environment) -> Result<()> {
        const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);
        Database::read(environment, |database| {
            database.prune_jobs(environment.now(), KEPT)
        })?;
        for path in environment.state_dir().own_entries(Folder::Jobs)? {
            if files::is_older_than(&path, KEPT) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

/// Goes on until the file exists that cancels the job.
struct UntilCancelled(PathBuf);

impl Observer for UntilCancelled {
    fn keep_going(&self) -> bool {
        !self.0.exists()
    }
}

impl Bridge {
    fn job_file(&self, id: &str, ending: &str) -> PathBuf {
        self.environment
            .state_dir()
            .entry(Folder::Jobs, format!("{id}.{ending}"))
    }

    /// Does the job `id` and stores its result. This is the whole life of a worker.
    pub fn work(&self, id: &str) -> Result<()> {
        let job = self.stored_job(id)?;
        let (lock, observer) = (
            Lock::acquire(&self.job_file(id, "lock"))?,
            UntilCancelled(self.job_file(id, "cancel")),
        );
        if job.host.is_none() && self.stored_job(id)?.result.is_none() {
            let result = match self
                .project(&job.root)
                .and_then(|project| project.perform(&job.task, &observer))
            {
                #[cfg(feature = "panel")]
                Ok(JobResult::Dialogue(_)) if !observer.keep_going() => JobResult::Cancelled,
                #[cfg(feature = "handoff")]
                Ok(JobResult::Delegated(_)) if !observer.keep_going() => JobResult::Cancelled,
                Ok(result) => result,
                Err(_) if !observer.keep_going() => JobResult::Cancelled,
                Err(error) if error.kind().is_refusal() => JobResult::Refused(error.to_string()),
                Err(error) => JobResult::Failed(error.to_string()),
            };
            Database::open(&self.environment)?.end_job(id, None, &result)?;
        }
        drop(lock);
        Ok(["lock", "cancel"]
            .iter()
            .try_for_each(|ending| files::remove(&self.job_file(id, ending)))?)
    }

    /// The job `id` as it stands.
    pub fn job(&self, id: &str) -> Result<Job> {
        self.wait_for_job(id, Duration::ZERO, &())
    }

    fn stored_job(&self, id: &str) -> Result<Job> {
        self.read(|database| self.load_job(database, id))?
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "there is no job `{id}`; `codex-peek job list` shows them"
                ))
            })
    }

    fn load_job(&self, database: &Database, id: &str) -> Result<Option<Job>> {
        // The result is stored before the lock is let go, so this order never takes an ending for a death.
        let is_alive = id.chars().all(|c| c.is_ascii_hexdigit()) && self.has_worker(id);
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
        ["starting", "lock"]
            .iter()
            .any(|ending| Lock::is_held(&self.job_file(id, ending)))
    }

    /// Waits until the job has ended, for `limit` at most and while `observer` keeps going.
    pub fn wait_for_job(&self, id: &str, limit: Duration, observer: &dyn Observer) -> Result<Job> {
        let (job, started) = (self.stored_job(id)?, Instant::now());
        if let Some(host) = job.pending_host() {
            return self.wait_remotely(host, id, limit, observer);
        }
        while self.has_worker(&job.id) && started.elapsed() < limit && observer.keep_going() {
            thread::sleep(POLL);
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
        } else if job.state == JobState::Running {
            files::replace(&self.job_file(id, "cancel"), b"")?;
        }
        self.wait_for_job(id, PATIENCE, &())
    }

    /// Waits for the end of the job, and cancels it if `observer` stops.
    pub fn finish_job(&self, id: &str, observer: &dyn Observer) -> Result<Job> {
        let job = self.wait_for_job(id, Duration::MAX, observer);
        let job = if observer.keep_going() {
            job
        } else {
            self.cancel_job(id)
        };
        job.map_err(|error| {
            Error::Unavailable(format!(
                "{error}. The job may run on: `codex-peek job wait {id}`, or `job cancel {id}`"
            ))
        })
    }
}
