//! Starting and following jobs on another machine, through the user's own `ssh`.
//!
//! The remote command is a constant, so nothing needs quoting for the remote shell. The [`Order`] goes to its stdin
//! as JSON.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    str::FromStr,
    time::{Duration, Instant},
};

use codex_peek_contract::text::{one_line, tail};
use tracing::debug;

use super::{
    Job, JobResult, JobState, Task, is_valid_id,
    order::{Fault, Order},
};
use crate::{
    app::{Bridge, Project},
    store::Database,
    sys::{Error, Observer, Process, Result, files, real_path, side_by_side},
};

/// This extends `PATH`, because the shell that ssh starts for a command often lacks the folders that a login adds.
const REMOTE_COMMAND: &str =
    r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin" exec codex-peek remote'"#;
/// `BatchMode` makes ssh fail rather than prompt, since no one may be there to answer.
const SSH_OPTIONS: [&str; 7] = [
    "-T",
    "-o",
    "BatchMode=yes",
    "-o",
    "RemoteCommand=none",
    "-o",
    "ConnectTimeout=15",
];
/// How long connecting and carrying out an order may take, on top of any wait that the order asks for.
const ORDER_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest wait that one order asks for.
const WAIT_SLICE: Duration = Duration::from_secs(60);

/// A machine as `ssh` knows it, written `NAME` or `NAME:FOLDER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    host: String,
    folder: Option<PathBuf>,
}

impl FromStr for Remote {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, folder) = text.split_once(':').unwrap_or((text, ""));
        if !is_safe_host(host) {
            return Err(
                "expected a host as ssh knows it, such as `build` or `me@build:src/app`".into(),
            );
        }

        let folder = if folder.is_empty() {
            None
        } else {
            Some(folder.strip_prefix("~/").unwrap_or(folder).into())
        };
        Ok(Self {
            host: host.into(),
            folder,
        })
    }
}

/// A `ProxyCommand` puts the host's name into a shell line, so the name must hold no shell syntax and no part of it
/// may look like an option.
fn is_safe_host(host: &str) -> bool {
    let is_plain = host
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "@._-".contains(c));
    let has_bad_part = host
        .split('@')
        .any(|part| part.is_empty() || part.starts_with('-'));
    is_plain && !has_bad_part
}

impl Project {
    /// Starts `task` on another machine, in the folder that `remote` names. The default is this worktree's path,
    /// relative to the home folder if it is below that. No file is copied.
    pub fn start_job_on(&self, remote: &Remote, mut task: Task) -> Result<Job> {
        let bridge = &self.bridge;
        bridge.environment().require_outside_agent()?;
        bridge.environment().require_writable(None)?;
        task.mask_secrets();

        let home = real_path(bridge.environment().home());
        let folder = match &remote.folder {
            Some(folder) => folder.clone(),
            None => self.root().strip_prefix(home).unwrap_or(self.root()).into(),
        };
        let order = Order::Start {
            folder,
            task: task.into(),
        };

        // The database is opened first, so that a failure to open it leaves no unrecorded job running.
        let database = Database::open(bridge.environment())?;
        let job = bridge.send_order_for_one_job(&remote.host, &order, &())?;
        database.add_job(
            &self.checkout,
            &job.id,
            &job.root,
            &job.task,
            Some(&remote.host),
        )?;
        Ok(job)
    }
}

impl Bridge {
    /// Sends `order` to `host` and returns the jobs that it concerns. The results of those that have ended are stored.
    fn send_order(&self, host: &str, order: &Order, observer: &dyn Observer) -> Result<Vec<Job>> {
        let json = self.send_over_ssh(host, order, observer)?;
        let source = format!("the answer of {host}");
        let answer: Result<Vec<Job>, Fault> = files::decode(Path::new(&source), json.as_bytes())?;
        let mut jobs = answer.map_err(|fault| fault.into_error(host))?;

        let forgotten = self.forgotten_jobs(host, order, &jobs)?;
        jobs.extend(forgotten);

        for job in &mut jobs {
            if !is_valid_id(&job.id) {
                let fault = Fault::Failed("it answered with a malformed job id".into());
                return Err(fault.into_error(host));
            }
            job.host = Some(host.into());
            if let Some(result) = &job.result
                && !self.environment.is_read_only()
            {
                Database::open(&self.environment)?.end_job(&job.id, Some(host), result)?;
            }
        }
        Ok(jobs)
    }

    fn send_order_for_one_job(
        &self,
        host: &str,
        order: &Order,
        observer: &dyn Observer,
    ) -> Result<Job> {
        self.send_order(host, order, observer)?
            .pop()
            .ok_or_else(|| Error::Unavailable(format!("{host} named no job")))
    }

    /// Runs `ssh` with `order` on its stdin, and returns the JSON that `host` answers with.
    fn send_over_ssh(&self, host: &str, order: &Order, observer: &dyn Observer) -> Result<String> {
        let mut ssh = self.environment().command("ssh", self.environment().home());
        ssh.args(SSH_OPTIONS).args(["--", host, REMOTE_COMMAND]);
        let timeout = match order {
            Order::Wait { limit, .. } => *limit + ORDER_TIMEOUT,
            Order::Start { .. } | Order::Cancel { .. } => ORDER_TIMEOUT,
        };

        // The remote shell's start-up files may print too, so the answer is recognised by how it begins.
        let mut answer = None;
        let mut keep_answer = |line: &str| {
            if let Some(start) = line.find(r#"{"format":"#) {
                answer = Some(line[start..].to_owned());
            }
        };
        let keep_going = || observer.keep_going();
        let finished = Process::new(ssh, Instant::now() + timeout)
            .input(files::encode(order)?)
            .lines(&mut keep_answer)
            .while_true(&keep_going)
            .spare_daemons()
            .run()
            .map_err(|error| Error::Unavailable(format!("ssh could not be started: {error}")))?;

        answer.ok_or_else(|| {
            let output = one_line(&tail(finished.tail.trim(), 400), 400);
            let remedy = format!("`ssh {host} codex-peek --version` must work without a prompt");
            Error::Unavailable(format!("{host} gave no answer ({output}); {remedy}"))
        })
    }

    /// The jobs that `order` asked about and `host` did not report, marked as failed.
    fn forgotten_jobs(&self, host: &str, order: &Order, reported: &[Job]) -> Result<Vec<Job>> {
        let mut forgotten = Vec::new();
        for id in order.job_ids() {
            if reported.iter().any(|job| job.id == *id) {
                continue;
            }
            forgotten.push(Job {
                state: JobState::Failed,
                result: Some(JobResult::Failed(format!("{host} no longer knows it"))),
                ..self.stored_job(id)?
            });
        }
        Ok(forgotten)
    }

    /// Waits in slices, so that a connection which has died is noticed.
    pub(super) fn wait_remotely(
        &self,
        host: &str,
        id: &str,
        limit: Duration,
        observer: &dyn Observer,
    ) -> Result<Job> {
        let started = Instant::now();
        loop {
            let remaining = limit.saturating_sub(started.elapsed());
            let order = Order::Wait {
                ids: vec![id.into()],
                limit: remaining.min(WAIT_SLICE),
            };
            let job = match self.send_order_for_one_job(host, &order, observer) {
                Ok(job) => job,
                // The observer has stopped ssh, so the missing answer is no fault of the host.
                Err(_) if !observer.keep_going() => return self.stored_job(id),
                Err(error) => return Err(error),
            };
            if job.state != JobState::Running || started.elapsed() >= limit {
                return Ok(job);
            }
        }
    }

    pub(super) fn cancel_remotely(&self, host: &str, id: &str) -> Result<Job> {
        self.send_order_for_one_job(host, &Order::Cancel { id: id.into() }, &())
    }

    /// Asks each machine once about its jobs that have no result here. If it does not answer, they stay unknown.
    pub fn refresh_jobs(&self, jobs: &mut [Job]) {
        let mut ids_by_host = BTreeMap::<String, Vec<String>>::new();
        for job in jobs.iter() {
            if let Some(host) = job.pending_host() {
                ids_by_host
                    .entry(host.to_owned())
                    .or_default()
                    .push(job.id.clone());
            }
        }

        let requests = Vec::from_iter(ids_by_host);
        let answers = side_by_side(&requests, |(host, ids)| self.poll_host(host, ids));

        for fresh in answers.into_iter().flatten() {
            for job in jobs.iter_mut() {
                if job.id == fresh.id && job.host == fresh.host {
                    *job = fresh.clone();
                }
            }
        }
    }

    /// The jobs `ids` as they stand on `host`, or none if it cannot be asked.
    fn poll_host(&self, host: &str, ids: &[String]) -> Vec<Job> {
        let order = Order::Wait {
            ids: ids.to_vec(),
            limit: Duration::ZERO,
        };
        self.send_order(host, &order, &()).unwrap_or_else(|error| {
            debug!(host, %error, "could not refresh remote jobs");
            Vec::new()
        })
    }
}
