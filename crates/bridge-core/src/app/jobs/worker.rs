//! The process that does a job: how it is started, and what it does.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::Hints;

use super::{Job, JobFile, JobResult, JobState, Task, WORKER_TIMEOUT};
use crate::{
    app::{Bridge, Project},
    attribution::Checkout,
    gate::TurnReview,
    store::Database,
    sys::{Error, Lock, Observer, Result, files, process::Detached},
};

impl Project {
    /// Starts `task` in the background. `worker` is a program with its first arguments; it gets the job's id as
    /// one more, and must pass that to [`Bridge::work`].
    pub fn start_job(&self, mut task: Task, worker: &[impl AsRef<OsStr>]) -> Result<Job> {
        self.check_task(&task)?;
        task.mask_secrets();

        let bridge = &self.bridge;
        let database = Database::open(bridge.environment())?;
        let id = files::unique_id();
        // Until the worker holds its own lock, this one keeps the job from looking dead.
        let starting = Lock::acquire(&bridge.job_file(&id, JobFile::Starting))?;
        database.add_job(&self.checkout, &id, self.root(), &task, None)?;

        if let Err(error) = self.spawn_worker(&id, worker) {
            let reason = format!("its worker could not be started: {error}");
            database.end_job(&id, None, &JobResult::Failed(reason))?;
            return Err(error);
        }
        drop(starting);
        files::remove(&bridge.job_file(&id, JobFile::Starting))?;
        bridge.job(&id)
    }

    /// Starts the worker of the job `id`, and waits until it holds its lock, has exited or has taken too long.
    fn spawn_worker(&self, id: &str, worker: &[impl AsRef<OsStr>]) -> Result<()> {
        let Some((program, arguments)) = worker.split_first() else {
            return Err(Error::Invalid("a job needs a worker program".into()));
        };

        let mut command = self.bridge.environment().command(program, self.root());
        command.args(arguments).arg(id);
        let mut worker = Detached::start(command)?;

        let deadline = Instant::now() + WORKER_TIMEOUT;
        let worker_lock = self.bridge.job_file(id, JobFile::WorkerLock);
        while !Lock::is_held(&worker_lock) && worker.is_running()? && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        worker.let_go();
        Ok(())
    }
}

impl Bridge {
    /// Starts the gate's review of a turn as a job, and returns a way to ask whether that has ended.
    pub(in crate::app) fn start_turn_review(
        &self,
        checkout: &Checkout,
        order: TurnReview,
        worker: &[OsString],
    ) -> Result<Box<dyn Fn() -> bool>> {
        let project = Project {
            bridge: self.clone(),
            checkout: checkout.clone(),
        };
        let job = project.start_job(Task::Turn(order), worker)?;
        if job.state == JobState::Dead {
            return Err(Error::Unavailable(
                "the review's job has ended before it began".into(),
            ));
        }
        Ok(Box::new(move || !project.bridge.has_worker(&job.id)))
    }

    /// Does the job `id` and stores its result. This is the whole life of a worker.
    pub fn work(&self, id: &str) -> Result<()> {
        let job = self.stored_job(id)?;
        let lock_file = self.job_file(id, JobFile::WorkerLock);
        let lock = Lock::acquire(&lock_file)?;
        let observer = UntilCancelled {
            cancel_file: self.job_file(id, JobFile::Cancel),
        };

        // The job is read again, because another worker may have finished it while this one waited for the lock.
        if job.host.is_none() && self.stored_job(id)?.result.is_none() {
            let outcome = self
                .project(&job.root)
                .and_then(|project| project.perform(&job.task, &observer));
            let result = result_to_store(outcome, &observer, self.environment.hints());
            Database::open(&self.environment)?.end_job(id, None, &result)?;
        }

        drop(lock);
        files::remove(&lock_file)?;
        files::remove(&observer.cancel_file)?;
        Ok(())
    }
}

/// Most tasks fail when they are cancelled. Dialogues and delegations return what they have so far, so for those
/// a success can be a cancellation too.
fn result_to_store(
    outcome: Result<JobResult>,
    observer: &UntilCancelled,
    hints: Hints,
) -> JobResult {
    match outcome {
        #[cfg(feature = "panel")]
        Ok(JobResult::Dialogue(_)) if observer.is_cancelled() => JobResult::Cancelled,
        #[cfg(feature = "handoff")]
        Ok(JobResult::Delegated(_)) if observer.is_cancelled() => JobResult::Cancelled,
        Ok(result) => result,
        Err(_) if observer.is_cancelled() => JobResult::Cancelled,
        Err(error) if error.kind().is_refusal() => JobResult::Refused(error.describe(hints)),
        Err(error) => JobResult::Failed(error.describe(hints)),
    }
}

/// Lets a task run until the job's cancel file appears.
struct UntilCancelled {
    cancel_file: PathBuf,
}

impl UntilCancelled {
    fn is_cancelled(&self) -> bool {
        self.cancel_file.exists()
    }
}

impl Observer for UntilCancelled {
    fn keep_going(&self) -> bool {
        !self.is_cancelled()
    }
}
