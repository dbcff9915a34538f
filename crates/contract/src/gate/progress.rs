//! What the ledger remembers about one open turn.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Change, CheckResult, Finding, Member, RepoPath, Subject};

/// How far one turn has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// How many prompts the turn had received at the last decision.
    pub prompts: u32,
    pub spent: Spent,
    /// Whether this turn must get the debt through the gate before it ends.
    pub engaged: bool,
    /// The paths that it has changed.
    pub paths: BTreeSet<RepoPath>,
    /// Those of them that it has changed since it last tried to stop. No other turn is held for them.
    pub unfinished: BTreeSet<RepoPath>,
    /// The change of a review that someone asked for. Such a review does not block an implementer.
    pub requested: Option<Change>,
    /// Whether that review runs in the background, while turns go on.
    pub is_in_background: bool,
    /// What the running checks or review were started on.
    pub pending: Option<(Subject, Change)>,
    /// The reason of a waiver that came while they were running.
    pub waived: Option<String>,
    /// The paths of the pending change that a reviewer is not shown, each with the reason.
    pub not_shown: BTreeMap<RepoPath, String>,
    /// The change as the last round judged it.
    pub judged: Option<Change>,
    /// The work that the turn has left outside the files, by where it is. The user is told when the turn ends.
    pub left: BTreeMap<String, Change>,
    /// The newest check results, with a digest of the change and the commands that produced them.
    pub checks: Option<(String, Vec<CheckResult>)>,
    /// A digest of all that the running checks were started on.
    pub checked_content: Option<String>,
    /// Whether something has been said about a finding that only a reviewer can weigh.
    pub has_news: bool,
    /// Whether the review is for a push, after which the turn goes on.
    pub is_push: bool,
    pub conversations: Vec<Conversation>,
    /// Findings about a plan or an answer, which end with the turn.
    pub text_findings: Vec<Finding>,
    /// The digest of the plan or answer that last failed.
    pub failed_text: Option<String>,
}

/// What the turn has used up since a person's last prompt.
///
/// Every block increases one of these counts, and each count has a limit. That is why every turn ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spent {
    pub rounds: u32,
    pub plan_rounds: u32,
    pub reminders: u32,
    pub check_blocks: u32,
    pub check_reruns: u32,
    pub deferrals: u32,
    pub checklist_given: bool,
    pub findings_shown: bool,
}

/// A reviewer's thread that a later round can resume.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Conversation {
    pub subject: Subject,
    pub reviewer: Member,
    pub thread: String,
    /// The change as the thread last saw it.
    pub seen: Change,
}

impl Progress {
    /// Frees the turn from the work under review, and forgets the state of that review.
    pub fn release(&mut self) {
        self.engaged = false;
        self.paths.clear();
        self.unfinished.clear();
        self.requested = None;
        self.pending = None;
        self.checks = None;
        self.has_news = false;
        self.judged = None;
        self.conversations.clear();
    }

    /// Frees the turn because of a waiver. Running checks or reviews stay pending, so that their result is recorded.
    pub fn waive(&mut self, reason: &str) {
        let pending = self.pending.take();
        self.release();
        self.waived = pending.is_some().then(|| reason.to_owned());
        self.pending = pending;
    }

    /// The newest check results. Checks say nothing about a plan or an answer.
    pub fn check_results(&self, subject: Subject) -> &[CheckResult] {
        match &self.checks {
            Some((_, results)) if subject == Subject::Change => results,
            _ => &[],
        }
    }
}
