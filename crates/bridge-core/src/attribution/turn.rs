//! An implementer's open turn.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use codex_peek_contract::{
    Change, TaskEntry, TaskKind, asks_to_skip, secrets::mask, text::abridged,
};
use codex_peek_hook_protocol::{Host, Tool};
use codex_peek_rollout::{Agent, Event, Log};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::{git::Marks, snapshot::Snapshot};

const KEPT_PROMPTS: usize = 8;
/// The hook before each tool call reads the turn, so it has only the gist of a prompt. The session's task log has it all.
const PROMPT_LIMIT: usize = 2000;

/// What the gate knows about a turn from its prompt to its Stop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenTurn {
    pub id: String,
    /// There is none in a harness that embeds the gate.
    pub host: Option<Host>,
    pub session: String,
    /// The host's id of the turn at the last prompt.
    pub host_turn: Option<String>,
    #[serde(default)]
    pub started: Timestamp,
    pub active: Timestamp,
    pub prompts: Vec<String>,
    pub person_prompts: u32,
    /// Whether its last prompt asks to skip the review.
    #[serde(default)]
    pub asks_to_skip: bool,
    /// Why its work did not pass before a push, if that was the last word on it.
    #[serde(default)]
    pub push_warning: Option<String>,
    pub in_plan_mode: bool,
    pub used_writing_tool: bool,
    /// It has ended, but a background task of it still runs. That task's notification takes it up again.
    pub dormant: bool,
    /// Whether it has been dormant, so that its baselines may be older than work that has passed since.
    #[serde(default)]
    pub was_dormant: bool,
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

/// How a worktree stood when a turn began to work in it.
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
    /// Whether the turn only reaches into the worktree from elsewhere. A turn that works there is the likelier author.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_visit: bool,
}

impl Baseline {
    pub fn of(checkout: &Checkout, snapshot: &Snapshot, time: Timestamp) -> Self {
        let state = checkout.environment().state_dir();
        let cache = state.session_note("marks", checkout.project_key().as_bytes());
        Self {
            generation: snapshot.generation(),
            marks: Marks::now(snapshot.repositories(), time, &cache),
            unseen: None,
            excluded: super::newly_ignored::exclude_list(snapshot),
            is_visit: false,
        }
    }

    /// Whether there can be no work between it and `snapshot`.
    pub fn is_at(&self, snapshot: &Snapshot) -> bool {
        self.generation == snapshot.generation()
            && self.unseen.is_none()
            && !self.marks.are_outdated(snapshot.repositories())
    }
}

impl OpenTurn {
    /// The turn in `slot`, or `new` if there is none or it `is_over`.
    pub fn continue_or_start(
        slot: &mut Option<Self>,
        is_over: impl FnOnce(&mut Self) -> bool,
        new: impl FnOnce() -> Self,
    ) -> &mut Self {
        // A background task of the ended turn may still write, so the new turn keeps the baselines for it.
        let mut before_tasks = BTreeMap::new();
        if let Some(ended) = slot.take_if(is_over) {
            if ended.has_tasks {
                before_tasks.extend(ended.baselines);
            }
            if ended.has_tasks || !ended.dormant {
                before_tasks.extend(ended.before_tasks);
            }
        }
        slot.get_or_insert_with(|| Self {
            before_tasks,
            ..new()
        })
    }

    /// Adds a person's prompt. The first usually holds the task, so it is the later ones that make room.
    pub fn add_prompt(&mut self, prompt: &str) {
        if self.prompts.len() >= KEPT_PROMPTS {
            self.prompts.remove(1);
        }
        self.prompts
            .push(abridged(&mask(prompt), PROMPT_LIMIT).into_owned());
        self.person_prompts += 1;
        self.asks_to_skip = asks_to_skip(prompt);
    }

    pub(super) fn prompt_entries(&self) -> impl Iterator<Item = TaskEntry> {
        self.prompts.iter().enumerate().map(|(number, prompt)| {
            let mut entry = TaskEntry::new(TaskKind::Prompt, prompt);
            entry.id = format!("{}/prompt-{number}", self.id);
            entry
        })
    }

    /// Whether `other` is this turn, with no prompt in between.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.id == other.id && self.person_prompts == other.person_prompts
    }

    pub fn baseline(&self, checkout: &Checkout) -> Option<&Baseline> {
        // One that could not be taken is reported at the Stop.
        self.baselines.get(checkout.root())?.as_ref().ok()
    }

    /// The snapshots of `checkout` that it may still need.
    pub fn generations(&self, checkout: &Checkout) -> impl Iterator<Item = u64> {
        let all =
            [&self.baselines, &self.before_tasks].map(|baselines| baselines.get(checkout.root()));
        all.into_iter()
            .flatten()
            .flatten()
            .map(|baseline| baseline.generation)
    }

    /// The host's log of the session.
    pub fn log(&self) -> Option<Log> {
        let (path, _) = self.transcript.as_ref()?;
        transcript_log(self.host?, path)
    }

    /// Whether it has used a tool that can write. Our notes can miss a call, as when the hook timed out, so without
    /// one the transcript is asked too.
    pub fn can_write(&self) -> bool {
        if self.used_writing_tool {
            return true;
        }
        let (Some(log), Some((_, start))) = (self.log(), &self.transcript) else {
            return false;
        };
        let Ok(entries) = log.entries_from(*start) else {
            return false;
        };
        entries.flatten().any(|entry| match entry.event {
            Event::ToolCall { name, input, .. } => Tool::new(&name, &input).can_write(),
            _ => false,
        })
    }
}

/// Whether we can read the transcripts of `host`.
pub(crate) fn has_readable_logs(host: Host) -> bool {
    host.name().parse::<Agent>().is_ok()
}

/// The transcript at `path`, if we can read the logs of `host`.
pub(crate) fn transcript_log(host: Host, path: &Path) -> Option<Log> {
    let agent = host.name().parse().ok()?;
    Some(Log::new(agent, path))
}
