//! What the work was for: the user's words, and what it takes to understand them.

use serde::{Deserialize, Serialize};

use crate::text::{abridged, count, fair_share, quoted};

/// How many entries a request has at most. Past that, the oldest are left out.
const MAX_ENTRIES: usize = 100;

/// One thing that was said about the work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskEntry {
    /// Tells it from others with the same text, and stays the same when its text is cut. It may be empty.
    pub id: String,
    /// What it is.
    pub kind: TaskKind,
    /// What was said.
    pub text: String,
    /// Whether it comes from a turn before the work, and so only gives background.
    pub is_background: bool,
}

/// What a [`TaskEntry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TaskKind {
    /// What the user typed.
    Prompt,
    /// The implementer's message that the next prompt replies to.
    Proposal,
    /// A plan that the implementer has put to the user.
    Plan,
    /// The user's answers to the implementer's questions.
    Answers,
    /// The text of a command or a skill that the user has called.
    Skill,
    /// The message of a commit under review.
    Commit,
}

impl TaskEntry {
    /// The bytes of a request for the entries that are not background.
    pub const BUDGET: usize = 120_000;
    /// The bytes for those that are.
    pub const BACKGROUND_BUDGET: usize = 30_000;

    /// An entry with no id, which is not background.
    pub fn new(kind: TaskKind, text: impl Into<String>) -> Self {
        Self {
            id: String::new(),
            kind,
            text: text.into(),
            is_background: false,
        }
    }

    /// Cuts the longest of `entries` until their texts fit in `budget` bytes together.
    pub fn fit(entries: &mut [Self], budget: usize) {
        let share = fair_share(entries.iter().map(|entry| entry.text.len()), budget);
        for entry in entries {
            entry.text = abridged(&entry.text, share).into_owned();
        }
    }

    /// Adds the `later` entries to `entries`. One that both have keeps its place and its longer text, and is
    /// background only if it is so in both.
    pub fn merge(entries: &mut Vec<Self>, later: impl IntoIterator<Item = Self>) {
        for entry in later {
            let same = entries
                .iter_mut()
                .find(|known| !known.id.is_empty() && known.id == entry.id);
            let Some(known) = same else {
                entries.push(entry);
                continue;
            };
            known.is_background &= entry.is_background;
            if entry.text.len() > known.text.len() {
                known.text = entry.text;
            }
        }
    }
}

impl TaskKind {
    fn introduction(self) -> &'static str {
        match self {
            Self::Prompt => "The user wrote",
            Self::Proposal => "The implementer said",
            Self::Plan => "The implementer's plan, as it was put to the user",
            Self::Answers => "The user answered the implementer",
            Self::Skill => "The command or skill that the user called says",
            Self::Commit => "A commit's message",
        }
    }
}

/// `entries` as Markdown, in their order and within the budgets.
pub(super) fn describe(entries: &[TaskEntry]) -> String {
    let (left_out, entries) = entries.split_at(entries.len().saturating_sub(MAX_ENTRIES));
    let share_of = |is_background: bool, budget: usize| {
        let alike = entries
            .iter()
            .filter(|entry| entry.is_background == is_background);
        fair_share(alike.map(|entry| entry.text.len()), budget)
    };
    let share = share_of(false, TaskEntry::BUDGET);
    let background_share = share_of(true, TaskEntry::BACKGROUND_BUDGET);

    let mut text = String::new();
    if !left_out.is_empty() {
        text += &format!(
            "({} left out here.)\n\n",
            count(left_out.len(), "older message")
        );
    }
    for entry in entries.iter().filter(|entry| !entry.text.trim().is_empty()) {
        let introduction = entry.kind.introduction();
        if entry.is_background {
            text += &format!("{introduction} (in an earlier turn, whose work may be done):\n");
            text += &quoted(&entry.text, background_share);
        } else {
            text += &format!("{introduction}:\n");
            text += &quoted(&entry.text, share);
        }
    }
    text
}
