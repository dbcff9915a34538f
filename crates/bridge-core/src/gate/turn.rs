//! A session's open turn: one small file, so that the hook before a tool call needs nothing else.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Change, secrets::mask, text::both_ends};
use codex_peek_hook_protocol::{HookInput, Host, Tool};
use codex_peek_rollout::{Agent, Event, Log};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Bridge, Project, Snapshot,
    error::Result,
    files::{self, Lock},
    git::Marks,
};

const KEPT_PROMPTS: usize = 8;
const PROMPT_LIMIT: usize = 16_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenTurn {
    pub id: String,
    pub host: Host,
    pub session: String,
    /// The host's id of the turn at the last prompt.
    pub host_turn: Option<String>,
    pub active: Timestamp,
    pub prompts: Vec<String>,
    pub person_prompts: u32,
    pub in_plan_mode: bool,
    pub used_writing_tool: bool,
    /// It has ended, but a background task of it still runs. That task's notification takes it up again.
    pub dormant: bool,
    /// The host's log, and its length when the turn opened.
    pub transcript: Option<(PathBuf, u64)>,
    /// When an edit tool last named each real path.
    pub edited: BTreeMap<PathBuf, Timestamp>,
    /// By the top of the worktree. One that could not be taken holds the reason.
    pub baselines: BTreeMap<PathBuf, Result<Baseline, String>>,
    /// Whether a background task ran at its last Stop.
    pub has_tasks: bool,
    /// The baselines of the earlier turn that left such a task behind. They count again at the task's notification.
    pub before_tasks: BTreeMap<PathBuf, Result<Baseline, String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub generation: u64,
    pub marks: Marks,
    /// What the turn may have changed in the worktree before a hook first pointed there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<Change>,
    /// The patterns in the repository's `info/exclude`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded: Option<String>,
}

impl Baseline {
    pub fn of(snapshot: &Snapshot, time: Timestamp) -> Self {
        let excluded = super::newly_ignored::exclude_list(snapshot);
        Self {
            generation: snapshot.generation(),
            marks: Marks::now(snapshot, time),
            unseen: None,
            excluded,
        }
    }

    /// Whether there can be no work between it and `snapshot`.
    pub fn is_at(&self, snapshot: &Snapshot) -> bool {
        self.generation == snapshot.generation()
            && self.unseen.is_none()
            && !self.marks.misses_worktree(snapshot)
    }
}

impl OpenTurn {
    pub fn new(host: Host, input: &HookInput, now: Timestamp) -> Self {
        let length = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        Self {
            id: format!("{}-{}", input.session_id, now.as_nanosecond()),
            host,
            session: input.session_id.clone(),
            host_turn: input.turn().map(str::to_owned),
            active: now,
            prompts: Vec::new(),
            person_prompts: 0,
            in_plan_mode: false,
            used_writing_tool: false,
            dormant: false,
            transcript: input
                .transcript_path
                .as_ref()
                .map(|path| (path.into(), length(path.as_std_path()))),
            edited: BTreeMap::new(),
            baselines: BTreeMap::new(),
            has_tasks: false,
            before_tasks: BTreeMap::new(),
        }
    }

    /// The first prompt usually holds the task, so it is the later ones that make room.
    pub fn hear_person(&mut self, prompt: &str) {
        if self.prompts.len() >= KEPT_PROMPTS {
            self.prompts.remove(1);
        }
        self.prompts
            .push(both_ends(&mask(prompt), PROMPT_LIMIT).into_owned());
        self.person_prompts += 1;
    }

    /// Takes the baseline of a worktree that has none. Returns why that failed, if it did.
    pub fn watch(&mut self, project: &Project) -> Option<String> {
        if self.baselines.contains_key(project.root()) {
            return None;
        }
        // A shell command can have written here already, as in `cd ../other && make`.
        let earlier = self
            .baselines
            .values()
            .flatten()
            .map(|other| &other.marks)
            .min_by_key(|marks| marks.time);
        let now = project.bridge.now();
        let baseline = match earlier.filter(|_| self.used_writing_tool) {
            Some(marks) => project.late_baseline(marks),
            None => project
                .hide_reviewed_files(&self.id)
                .and_then(|()| project.worktree.snapshot())
                .map(|snapshot| Baseline::of(&snapshot, now)),
        };
        let baseline = baseline.map_err(|error| error.to_string());
        self.baselines
            .entry(project.root().to_owned())
            .or_insert(baseline)
            .as_ref()
            .err()
            .cloned()
    }

    pub fn baseline(&self, project: &Project) -> Option<&Baseline> {
        self.baselines.get(project.root())?.as_ref().ok()
    }

    /// The snapshots of `project` that it may still need.
    pub fn generations(&self, project: &Project) -> impl Iterator<Item = u64> {
        let all =
            [&self.baselines, &self.before_tasks].map(|baselines| baselines.get(project.root()));
        all.into_iter()
            .flatten()
            .flatten()
            .map(|baseline| baseline.generation)
    }

    /// The open turn, which is a new one in place of one that `is_over`.
    pub fn renew(
        slot: &mut Option<Self>,
        is_over: impl FnOnce(&mut Self) -> bool,
        new: impl FnOnce() -> Self,
    ) -> &mut Self {
        let ended = slot
            .take_if(is_over)
            .filter(|ended| ended.has_tasks || !ended.dormant);
        let before_tasks = ended.map(|ended| {
            ended
                .baselines
                .into_iter()
                .filter(|_| ended.has_tasks)
                .chain(ended.before_tasks)
                .collect()
        });
        slot.get_or_insert_with(|| Self {
            before_tasks: before_tasks.unwrap_or_default(),
            ..new()
        })
    }

    /// Our notes can miss a call, as when the hook timed out, so without one the transcript is asked too.
    pub fn can_write(&self) -> bool {
        self.used_writing_tool
            || self.transcript.as_ref().is_some_and(|(path, start)| {
                let entries = log(self.host, path).entries_from(*start).into_iter().flatten().flatten();
                entries.into_iter().any(|entry| matches!(entry.event, Event::ToolCall { name, input, .. } if Tool::new(&name, &input).can_write()))
            })
    }
}

pub(crate) fn log_agent(host: Host) -> Agent {
    if host == Host::Codex {
        Agent::Codex
    } else {
        Agent::Claude
    }
}

pub(super) fn log(host: Host, path: impl Into<PathBuf>) -> Log {
    Log::new(log_agent(host), path)
}

/// Where a session's turn is kept.
pub(crate) struct Session {
    file: PathBuf,
    /// It outlives the turn, and so also tells that our hooks have seen the session.
    lock: PathBuf,
}

impl Session {
    pub fn read(&self) -> Result<Option<OpenTurn>> {
        files::load(&self.file)
    }

    /// Like `read`, but a damaged turn is reported only this once.
    pub fn read_or_discard(&self) -> Result<Option<OpenTurn>> {
        self.read().or_else(|_| self.update(|turn| turn.clone()))
    }

    pub fn is_known(&self) -> bool {
        self.lock.exists()
    }

    /// Its host may only have slept, and must then hear at its Stop that there was no review.
    pub fn note_given_up(&self) -> Result<()> {
        Ok(files::replace(&self.lock.with_extension("given-up"), b"")?)
    }

    /// True only once.
    pub fn was_given_up(&self) -> bool {
        std::fs::remove_file(self.lock.with_extension("given-up")).is_ok()
    }

    /// Keeps what the user was last told of unverified work, or with `None` forgets it.
    pub fn keep_warning(&self, warning: Option<&str>) -> Result<()> {
        let file = self.lock.with_extension("warning");
        Ok(warning.map_or_else(
            || files::remove(&file),
            |text| files::replace(&file, text.as_bytes()),
        )?)
    }

    pub fn take_warning(&self) -> Option<String> {
        let file = self.lock.with_extension("warning");
        let warning = std::fs::read_to_string(&file).ok()?;
        // At worst it is told again when a resumed session ends.
        let _ = files::remove(&file);
        Some(warning)
    }

    /// Changes the turn under a lock. `None` is no turn. A damaged one is removed, so that it is reported once.
    pub fn update<T>(&self, change: impl FnOnce(&mut Option<OpenTurn>) -> T) -> Result<T> {
        let _lock = Lock::acquire(&self.lock)?;
        let before = self.read().inspect_err(|error| {
            if matches!(error, crate::Error::Damaged { .. }) {
                let _ = std::fs::rename(&self.file, self.lock.with_extension("damaged"));
            }
        })?;
        let mut turn = before.clone();
        let result = change(&mut turn);
        match turn {
            _ if turn == before => {}
            Some(turn) => files::replace_quickly(&self.file, files::encode(&turn)?.as_bytes())?,
            None => files::remove(&self.file)?,
        }
        Ok(result)
    }
}

impl Bridge {
    pub(crate) fn session(&self, id: &str) -> Session {
        let name = files::key(id, id.as_bytes());
        Session {
            file: self.state().join("turns").join(format!("{name}.json")),
            lock: self.state().join("sessions").join(name),
        }
    }

    /// Every session's turn, dormant ones too. A damaged one is left for its own session to report.
    pub(crate) fn turns(&self) -> Result<Vec<OpenTurn>> {
        let files = files::list(&self.state().join("turns"))?
            .into_iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"));
        Ok(files.filter_map(|path| files::load(&path).ok()?).collect())
    }
}

impl Project {
    /// The turns that have a baseline in this worktree.
    pub(crate) fn turns(&self) -> Result<Vec<OpenTurn>> {
        Ok(self
            .bridge
            .turns()?
            .into_iter()
            .filter(|turn| turn.baseline(self).is_some())
            .collect())
    }
}
