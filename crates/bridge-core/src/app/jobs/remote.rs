//! Jobs on another machine, through the user's own `ssh`. The command that it runs is constant: all else is JSON on
//! its stdin.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    str::FromStr,
    time::{Duration, Instant},
};

use codex_peek_contract::text::{one_line, tail};
use serde::{Deserialize, Serialize};

use super::{Job, JobResult, JobState, Task};
use crate::{
    app::{Bridge, Project},
    store::Database,
    sys::{Error, Observer, Process, Result, files, real_path, side_by_side},
};

/// A shell that ssh starts for a command often lacks the folders that a login adds.
const COMMAND: &str =
    r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin" exec codex-peek remote'"#;
/// For the connection and the start of a job.
const PATIENCE: Duration = Duration::from_secs(60);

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
        // A `ProxyCommand` puts the name into a shell line.
        let is_plain = host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "@._-".contains(c));
        if !is_plain
            || host
                .split('@')
                .any(|part| part.is_empty() || part.starts_with('-'))
        {
            return Err(
                "expected a host as ssh knows it, such as `build` or `me@build:src/app`".into(),
            );
        }
        let folder =
            (!folder.is_empty()).then(|| folder.strip_prefix("~/").unwrap_or(folder).into());
        Ok(Self {
            host: host.into(),
            folder,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    /// A relative folder is below the home.
    Start {
        folder: PathBuf,
        task: Box<Task>,
    },
    Wait {
        ids: Vec<String>,
        limit: Duration,
    },
    Cancel {
        id: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fault {
    Invalid(String),
    Refused(String),
    Failed(String),
}

impl Project {
    /// Starts `task` on another machine, in the folder that `remote` names, or else in the one that lies in its home
    /// as this worktree does in ours. No file is copied.
    pub fn start_job_on(&self, remote: &Remote, mut task: Task) -> Result<Job> {
        let bridge = &self.bridge;
        bridge.environment().require_outside_agent()?;
        bridge.environment().require_writable(None)?;
        task.mask();
        let home = real_path(bridge.environment().home());
        let folder = remote
            .folder
            .clone()
            .unwrap_or_else(|| self.root().strip_prefix(home).unwrap_or(self.root()).into());
        let (store, order) = (
            Database::open(bridge.environment())?,
            Order::Start {
                folder,
                task: task.into(),
            },
        );
        let job = bridge.order_one(&remote.host, &order, &())?;
        store.add_job(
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
    /// Answers what another machine has sent. `worker` is as for [`Project::start_job`].
    pub fn serve_remote(&self, order: &str, worker: &[impl AsRef<OsStr>]) -> Result<String> {
        let is_known = |id: &&String| !matches!(self.stored_job(id), Err(Error::Invalid(_)));
        let jobs =
            files::decode(Path::new("the order"), order.as_bytes()).and_then(|order| match order {
                Order::Start { folder, task } => {
                    let folder = self.environment().home().join(folder);
                    if !folder.is_dir() {
                        let folder = folder.display();
                        return Err(Error::Refused(format!(
                            "there is no folder {folder}; name one with `--host NAME:FOLDER`"
                        )));
                    }
                    Ok(vec![self.project(&folder)?.start_job(*task, worker)?])
                }
                Order::Wait { ids, limit } => ids
                    .iter()
                    .filter(is_known)
                    .map(|id| self.wait_for_job(id, limit, &()))
                    .collect(),
                Order::Cancel { id } => [id]
                    .iter()
                    .filter(is_known)
                    .map(|id| self.cancel_job(id))
                    .collect(),
            });
        files::encode(&jobs.map_err(|error| match error {
            Error::Invalid(reason) => Fault::Invalid(reason),
            error if error.kind().is_refusal() => Fault::Refused(error.to_string()),
            other => Fault::Failed(other.to_string()),
        }))
    }

    fn order(&self, host: &str, order: &Order, observer: &dyn Observer) -> Result<Vec<Job>> {
        let mut ssh = self.environment().command("ssh", self.environment().home());
        // No one may be there to answer a prompt.
        ssh.args([
            "-T",
            "-o",
            "BatchMode=yes",
            "-o",
            "RemoteCommand=none",
            "-o",
            "ConnectTimeout=15",
            "--",
            host,
            COMMAND,
        ]);
        let limit = if let Order::Wait { limit, .. } = order {
            *limit + PATIENCE
        } else {
            PATIENCE
        };
        // A shell's start-up files may print too.
        let mut reply = None;
        let mut keep = |line: &str| {
            line.find(r#"{"format":"#)
                .into_iter()
                .for_each(|at| reply = Some(line[at..].to_owned()))
        };
        let keep_going = || observer.keep_going();
        let process = Process::new(ssh, Instant::now() + limit)
            .input(files::encode(order)?)
            .lines(&mut keep);
        let finished = process.while_true(&keep_going).spare_daemons().run();
        let finished = finished
            .map_err(|error| Error::Unavailable(format!("ssh could not be started: {error}")))?;
        let Some(reply) = reply else {
            let said = one_line(&tail(finished.tail.trim(), 400), 400);
            let remedy = format!("`ssh {host} codex-peek --version` must work without a prompt");
            return Err(Error::Unavailable(format!(
                "{host} gave no answer ({said}); {remedy}"
            )));
        };
        let at = |reason: String| format!("on {host}: {reason}");
        let mut jobs = match files::decode::<Result<Vec<Job>, Fault>>(
            Path::new(&format!("the answer of {host}")),
            reply.as_bytes(),
        )? {
            Ok(jobs) => jobs,
            Err(Fault::Invalid(reason)) => return Err(Error::Invalid(at(reason))),
            Err(Fault::Refused(reason)) => return Err(Error::Refused(at(reason))),
            Err(Fault::Failed(reason)) => return Err(Error::Unavailable(at(reason))),
        };
        let asked = match order {
            Order::Start { .. } => &[],
            Order::Wait { ids, .. } => &ids[..],
            Order::Cancel { id } => std::slice::from_ref(id),
        };
        for id in asked
            .iter()
            .filter(|id| jobs.iter().all(|job| job.id != **id))
            .collect::<Vec<_>>()
        {
            let result = Some(JobResult::Failed(format!("{host} no longer knows it")));
            jobs.push(Job {
                state: JobState::Failed,
                result,
                ..self.stored_job(id)?
            });
        }
        for job in &mut jobs {
            if !job.id.chars().all(|c| c.is_ascii_hexdigit()) {
                return Err(Error::Unavailable(at(
                    "it answered with a malformed job id".into(),
                )));
            }
            job.host = Some(host.into());
            if let Some(result) = job
                .result
                .as_ref()
                .filter(|_| !self.environment.is_read_only())
            {
                Database::open(&self.environment)?.end_job(&job.id, Some(host), result)?;
            }
        }
        Ok(jobs)
    }

    fn order_one(&self, host: &str, order: &Order, observer: &dyn Observer) -> Result<Job> {
        self.order(host, order, observer)?
            .pop()
            .ok_or_else(|| Error::Unavailable(format!("{host} named no job")))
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
            let slice = limit.saturating_sub(started.elapsed()).min(PATIENCE);
            match self.order_one(
                host,
                &Order::Wait {
                    ids: vec![id.into()],
                    limit: slice,
                },
                observer,
            ) {
                Ok(job) if job.state == JobState::Running && started.elapsed() < limit => {}
                Err(_) if !observer.keep_going() => return self.stored_job(id),
                other => return other,
            }
        }
    }

    pub(super) fn cancel_remotely(&self, host: &str, id: &str) -> Result<Job> {
        self.order_one(host, &Order::Cancel { id: id.into() }, &())
    }

    /// Asks each machine once about its jobs that have no result here. Those of one that is silent stay unknown.
    pub fn refresh_jobs(&self, jobs: &mut [Job]) {
        let mut hosts = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (host, id) in jobs
            .iter()
            .filter_map(|job| Some((job.pending_host()?.to_owned(), job.id.clone())))
        {
            hosts.entry(host).or_default().push(id);
        }
        let ask = |(host, ids): &(String, Vec<String>)| {
            self.order(
                host,
                &Order::Wait {
                    ids: ids.clone(),
                    limit: Duration::ZERO,
                },
                &(),
            )
        };
        for fresh in side_by_side(&Vec::from_iter(hosts), ask)
            .into_iter()
            .flatten()
            .flatten()
        {
            jobs.iter_mut()
                .filter(|job| (&job.id, &job.host) == (&fresh.id, &fresh.host))
                .for_each(|job| *job = fresh.clone());
        }
    }
}
