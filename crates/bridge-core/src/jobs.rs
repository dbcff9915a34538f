//! Questions, reviews and delegated tasks that run in a process of their own and outlive their caller.

use std::{
    ffi::OsStr,
    fmt,
    path::PathBuf,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{secrets::mask, text::one_line};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Bridge, Error, Observer, Project, Question, ReviewOptions, ReviewResult,
    error::Result,
    files::{self, Lock},
    store::Store,
};

const POLL: Duration = Duration::from_millis(20);
/// How long a worker may take to start, or to end after it was told to.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a job does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Task {
    /// [`Project::ask`].
    Ask(Question),
    /// [`Project::review`].
    Review(ReviewOptions),
    /// [`Project::delegate_all`].
    #[cfg(feature = "handoff")]
    Delegate(crate::handoff::Batch),
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobResult {
    /// The question was answered.
    Answer(Answer),
    /// The review came to an outcome.
    Review(ReviewResult),
    /// Each task came to an end.
    #[cfg(feature = "handoff")]
    Delegated(Vec<crate::handoff::Delegated>),
    /// It was refused, for this reason.
    Refused(String),
    /// It could not be done, for this reason.
    Failed(String),
    /// It was cancelled.
    Cancelled,
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
}

impl fmt::Display for JobState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A task that was started in the background.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
    /// What it does.
    pub task: Task,
    /// How it ended.
    pub result: Option<JobResult>,
}

impl Task {
    /// The task in a few words.
    pub fn title(&self) -> String {
        match self {
            Self::Ask(question) => format!("ask: {}", one_line(&question.text, 60)),
            Self::Review(ReviewOptions { base: Some(base), .. }) => format!("review since {}", one_line(base, 60)),
            Self::Review(_) => "review".into(),
            #[cfg(feature = "handoff")]
            Self::Delegate(batch) => {
                format!("delegate: {}", one_line(batch.tasks.first().map_or("", |task| &task.brief.task), 60))
            }
        }
    }
}

impl Project {
    /// Does `task` here and now.
    pub fn perform(&self, task: &Task, observer: &dyn Observer) -> Result<JobResult> {
        match task {
            Task::Ask(question) => self.ask(question, observer).map(JobResult::Answer),
            Task::Review(options) => self.review(options, observer).map(JobResult::Review),
            #[cfg(feature = "handoff")]
            Task::Delegate(batch) => self.delegate_all(batch, observer).map(JobResult::Delegated),
        }
    }

    /// Starts `task` in the background. `worker` is a program with its first arguments; it gets the job's id as
    /// one more, and must pass that to [`Bridge::work`].
    pub fn start_job(&self, mut task: Task, worker: &[impl AsRef<OsStr>]) -> Result<Job> {
        let texts = match &mut task {
            Task::Ask(question) => self.check_question(question).map(|_| vec![&mut question.text])?,
            Task::Review(options) => self.check_review(options).map(|_| vec![&mut options.notes])?,
            #[cfg(feature = "handoff")]
            Task::Delegate(batch) => {
                self.prepare_all(batch).map(|_| batch.tasks.iter_mut().flat_map(|task| task.brief.texts()).collect())?
            }
        };
        texts.into_iter().for_each(|text| *text = mask(text).into_owned());
        let (bridge, store, now) = (&self.bridge, self.bridge.store()?, self.bridge.now());
        let id =
            files::key("", format!("{now} {:?} {}", Instant::now(), std::process::id()).as_bytes())[1..9].to_owned();
        let row = params![id, &*self.key, now.as_millisecond(), files::encode(&(self.root(), &task))?];
        // Until the worker has the lock, this one keeps the job from looking dead.
        let _starting = Lock::acquire(&bridge.job_file(&id, "starting"))?;
        store.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, NULL)", row)?;

        let (program, arguments) =
            worker.split_first().ok_or_else(|| Error::Invalid("a job needs a worker program".into()))?;
        let mut command = bridge.environment().command(program, self.root());
        command.args(arguments).arg(&id).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut command = process_wrap::std::CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessSession);
        let (mut child, patience) = (command.spawn()?, Instant::now() + PATIENCE);
        while !Lock::is_held(&bridge.job_file(&id, "lock")) && child.try_wait()?.is_none() && Instant::now() < patience
        {
            thread::sleep(Duration::from_millis(1));
        }
        // A caller that lives on, such as a server, must not collect zombies.
        thread::spawn(move || child.wait());
        files::remove(&bridge.job_file(&id, "starting"))?;
        bridge.job(&id)
    }

    /// The project's newest jobs, up to `limit`.
    pub fn jobs(&self, limit: u32) -> Result<Vec<Job>> {
        self.bridge.read(|store| {
            let ids: Vec<String> = store.rows(
                "SELECT id FROM jobs WHERE project = ? ORDER BY rowid DESC LIMIT ?",
                params![&*self.key, limit],
                |row| row.get(0),
            )?;
            ids.iter().filter_map(|id| self.bridge.load_job(store, id).transpose()).collect()
        })
    }
}

struct UntilCancelled(PathBuf);

impl Observer for UntilCancelled {
    fn keep_going(&self) -> bool {
        !self.0.exists()
    }
}

impl Bridge {
    fn job_file(&self, id: &str, ending: &str) -> PathBuf {
        self.state().join("jobs").join(format!("{id}.{ending}"))
    }

    /// Does the job `id` and stores its result. This is the whole life of a worker.
    pub fn work(&self, id: &str) -> Result<()> {
        let job = self.job(id)?;
        let (lock, observer) =
            (Lock::acquire(&self.job_file(id, "lock"))?, UntilCancelled(self.job_file(id, "cancel")));
        if self.job(id)?.result.is_none() {
            let result = match self.project(&job.root).and_then(|project| project.perform(&job.task, &observer)) {
                #[cfg(feature = "handoff")]
                Ok(JobResult::Delegated(_)) if !observer.keep_going() => JobResult::Cancelled,
                Ok(result) => result,
                Err(_) if !observer.keep_going() => JobResult::Cancelled,
                Err(Error::Refused(reason)) => JobResult::Refused(reason),
                Err(error) => JobResult::Failed(error.to_string()),
            };
            self.store()?.execute("UPDATE jobs SET result = ? WHERE id = ?", params![files::encode(&result)?, id])?;
        }
        drop(lock);
        Ok(["lock", "cancel"].iter().try_for_each(|ending| files::remove(&self.job_file(id, ending)))?)
    }

    /// The job `id` as it stands.
    pub fn job(&self, id: &str) -> Result<Job> {
        self.read(|store| self.load_job(store, id))?
            .ok_or_else(|| Error::Invalid(format!("there is no job `{id}`; `codex-peek job list` shows them")))
    }

    fn load_job(&self, store: &Store, id: &str) -> Result<Option<Job>> {
        // The result is stored before the lock is let go, so this order never takes an ending for a death.
        let is_alive = id.chars().all(|c| c.is_ascii_hexdigit()) && self.has_worker(id);
        let rows: Vec<(i64, String, Option<String>)> =
            store.rows("SELECT time, json, result FROM jobs WHERE id = ?", [id], |row| row.try_into())?;
        let Some((time, json, result)) = rows.into_iter().next() else { return Ok(None) };
        let ((root, task), result) = (store.decode(&json)?, result.map(|json| store.decode(&json)).transpose()?);
        let state = match result {
            None if is_alive => JobState::Running,
            None => JobState::Dead,
            Some(JobResult::Cancelled) => JobState::Cancelled,
            Some(JobResult::Refused(_) | JobResult::Failed(_)) => JobState::Failed,
            Some(_) => JobState::Done,
        };
        Ok(Some(Job {
            id: id.to_owned(),
            state,
            started: Timestamp::from_millisecond(time).unwrap_or_default(),
            root,
            task,
            result,
        }))
    }

    fn has_worker(&self, id: &str) -> bool {
        ["starting", "lock"].iter().any(|ending| Lock::is_held(&self.job_file(id, ending)))
    }

    /// Waits until the job has ended, for `limit` at most and while `observer` keeps going.
    pub fn wait_for_job(&self, id: &str, limit: Duration, observer: &dyn Observer) -> Result<Job> {
        let (job, started) = (self.job(id)?, Instant::now());
        while self.has_worker(&job.id) && started.elapsed() < limit && observer.keep_going() {
            thread::sleep(POLL);
        }
        self.job(id)
    }

    /// Ends the job and all its processes. One that has already ended is left as it is.
    pub fn cancel_job(&self, id: &str) -> Result<Job> {
        self.require_writable(Some("jobs"))?;
        if self.job(id)?.state == JobState::Running {
            files::replace(&self.job_file(id, "cancel"), b"")?;
        }
        self.wait_for_job(id, PATIENCE, &())
    }

    pub(crate) fn prune_jobs(&self, age: Duration) -> Result<()> {
        let before = self.now().as_millisecond() - age.as_millis() as i64;
        self.read(|store| store.execute("DELETE FROM jobs WHERE time < ?", [before]))?;
        let old = files::list(&self.state().join("jobs"))?.into_iter().filter(|path| files::is_older_than(path, age));
        Ok(old.into_iter().try_for_each(|path| files::remove(&path))?)
    }
}
