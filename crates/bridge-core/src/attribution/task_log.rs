//! What has been said in a session about its work. It outlives each turn, since "go ahead" says nothing by itself.

use std::collections::BTreeSet;

use codex_peek_contract::{TaskEntry, TaskKind, secrets::mask, text::abridged};
use codex_peek_rollout::Event;
use serde::{Deserialize, Serialize};

use super::OpenTurn;
use crate::sys::OrLog;

/// The most bytes of one entry.
pub(crate) const ENTRY_LIMIT: usize = 100_000;
/// The most bytes of an implementer's message.
const PROPOSAL_LIMIT: usize = 12_000;
/// A prompt of up to this many bytes may be a reply that needs the message before it.
const SHORT_PROMPT: usize = 1000;
const KEPT_TURNS: usize = 12;
const KEPT_ENTRIES: usize = 40;
/// How many turns that only talked can belong to the task of the turn after them.
const LEADING_TURNS: usize = 3;
/// The bytes that are kept of each turn before those.
const OLD_TURN_LIMIT: usize = 8000;

/// The words of a session's newest turns, and of its first, which usually holds the task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskLog {
    turns: Vec<TurnWords>,
    /// How many bytes of the host's transcript have been read.
    read_to: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct TurnWords {
    turn: String,
    /// The keys of the projects whose reviewers may hear of it later.
    projects: BTreeSet<String>,
    has_work: bool,
    entries: Vec<TaskEntry>,
    /// How many entries it has had, which numbers them.
    count: u32,
}

impl TaskLog {
    /// Makes `turn` the newest, and adds what only its host's transcript tells.
    pub fn catch_up(&mut self, turn: &OpenTurn) {
        if self.turns.last().is_none_or(|last| last.turn != turn.id) {
            self.start(turn);
        }
        let (Some(log), Some((path, _))) = (turn.log(), &turn.transcript) else {
            return;
        };
        let length = path.metadata().map_or(0, |metadata| metadata.len());
        let start = self.read_to;
        if length <= start {
            return;
        }
        self.read_to = length;
        let Some(entries) = log
            .entries_from(start)
            .or_log("cannot read the task from the transcript")
        else {
            return;
        };
        for entry in entries.flatten() {
            match entry.event {
                Event::Skill(text) => self.add(TaskKind::Skill, &text),
                Event::UserReply(text) => self.add(TaskKind::Answers, &text),
                Event::Plan(text) => self.add(TaskKind::Plan, &text),
                _ => {}
            }
        }
    }

    fn start(&mut self, turn: &OpenTurn) {
        if self.turns.len() >= KEPT_TURNS {
            self.turns.remove(1);
        }
        if let Some(old) = self.turns.iter_mut().rev().nth(LEADING_TURNS) {
            TaskEntry::fit(&mut old.entries, OLD_TURN_LIMIT);
        }
        self.turns.push(TurnWords {
            turn: turn.id.clone(),
            ..TurnWords::default()
        });
        self.read_to = turn.transcript.as_ref().map_or(0, |(_, start)| *start);
    }

    /// Adds `text` to the newest turn.
    pub fn add(&mut self, kind: TaskKind, text: &str) {
        // A long prompt speaks for itself, and the implementer's message matters only until it has said more.
        let is_reply = kind == TaskKind::Prompt && text.len() <= SHORT_PROMPT;
        if !is_reply {
            self.drop_unanswered_proposal();
        }
        let Some(words) = self.turns.last_mut() else {
            return;
        };
        if text.trim().is_empty() {
            return;
        }
        if kind == TaskKind::Plan {
            words.entries.retain(|entry| entry.kind != TaskKind::Plan);
        }
        if words.entries.len() >= KEPT_ENTRIES {
            words.entries.remove(1);
        }

        let limit = match kind {
            TaskKind::Proposal => PROPOSAL_LIMIT,
            _ => ENTRY_LIMIT,
        };
        let mut entry = TaskEntry::new(kind, abridged(&mask(text), limit));
        words.count += 1;
        entry.id = format!("{}/{}", words.turn, words.count);
        words.entries.push(entry);
        TaskEntry::fit(&mut words.entries, TaskEntry::BUDGET);
    }

    fn drop_unanswered_proposal(&mut self) {
        let mut newest_first = self.turns.iter_mut().rev();
        if let Some(words) = newest_first.find(|words| !words.entries.is_empty()) {
            words
                .entries
                .pop_if(|entry| entry.kind == TaskKind::Proposal);
        }
    }

    /// Notes that the newest turn takes place in the project with this key.
    pub fn note_project(&mut self, project: &str) {
        if let Some(words) = self.turns.last_mut() {
            words.projects.insert(project.to_owned());
        }
    }

    /// Notes that the newest turn has changed something there.
    pub fn note_work(&mut self, project: &str) {
        self.note_project(project);
        if let Some(words) = self.turns.last_mut() {
            words.has_work = true;
        }
    }

    /// What a reviewer of `project` is told about `turn`, oldest first. It hears of no turn in another project.
    pub fn task_of(mut self, turn: &OpenTurn, project: &str) -> Vec<TaskEntry> {
        self.catch_up(turn);
        let mut task = self.turns.pop().unwrap_or_default().entries;
        task.pop_if(|entry| entry.kind == TaskKind::Proposal);
        if task.iter().all(|entry| entry.kind != TaskKind::Prompt) {
            // The log was lost or could not be written, but the turn has the gist of its own prompts.
            task.splice(..0, turn.prompt_entries());
        }

        // Talk that leads up to a short prompt is the task itself. Finished work is only its background.
        let mut leads_up = true;
        for (age, words) in self.turns.into_iter().rev().enumerate() {
            if !words.projects.contains(project) {
                leads_up = false;
                continue;
            }
            let is_replied_to = task
                .first()
                .is_none_or(|entry| entry.text.len() <= SHORT_PROMPT);
            leads_up &= is_replied_to && age < LEADING_TURNS;

            let mut entries = words.entries;
            for entry in &mut entries {
                let is_task = leads_up && (!words.has_work || entry.kind == TaskKind::Proposal);
                entry.is_background = !is_task;
            }
            // What the implementer said of old work is the least use, and the longest.
            entries.retain(|entry| {
                !(entry.is_background && entry.kind == TaskKind::Proposal && words.has_work)
            });
            leads_up &= !words.has_work;
            task.splice(..0, entries);
        }
        task
    }
}
