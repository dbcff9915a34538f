//! Gathering what a reviewer is told beside the diff: the task, the repository's guidelines and dismissed findings.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use codex_peek_contract::{
    Background, Change, Content, Contract, FileMode, Finding, Guideline, RepoPath, TaskEntry,
    Tracker, secrets::is_secret_file,
};
use gix::ObjectId;

use super::showing::folders_above;
use crate::{
    attribution::Files,
    git::{Blob, Patterns},
    sys::{OrLog, child},
};

/// Where a worktree's work without a pass comes from.
#[derive(Clone, Default)]
pub(crate) struct Provenance {
    /// What it was for.
    pub task: Vec<TaskEntry>,
    /// The commit that was checked out before the first of it.
    pub start: Option<ObjectId>,
    /// All of that work, of which a review may be about only a part.
    pub work: Change,
}

impl Provenance {
    pub fn of(tracker: &Tracker<'_>) -> Self {
        let origins = tracker.origins();
        let mut commits = origins.iter().filter_map(|origin| origin.commit.as_ref());
        Self {
            task: tracker.task(),
            start: commits.find_map(|id| id.parse().or_log("an origin names no commit")),
            work: tracker.ledger.without_pass(),
        }
    }
}

/// The owned form of a [`Background`].
#[derive(Default)]
pub(crate) struct Briefing {
    pub task: Vec<TaskEntry>,
    pub guidelines: Vec<Guideline>,
    pub dismissed: Vec<Finding>,
    pub related: String,
}

impl Briefing {
    pub fn background(&self) -> Background<'_> {
        Background {
            task: &self.task,
            guidelines: &self.guidelines,
            dismissed: &self.dismissed,
            related: &self.related,
            ..Background::default()
        }
    }
}

/// The guidelines that apply to the paths of `change`, as they were before any work that has had no pass.
pub(crate) fn guidelines(
    files: &Files<'_>,
    contract: &Contract,
    change: &Change,
    provenance: &Provenance,
) -> Vec<Guideline> {
    let settled = SettledFiles {
        files,
        change,
        provenance,
        ignored: Patterns::new(&contract.gate.ignore),
    };
    let mut guidelines = Vec::new();
    for folder in folders_above(change) {
        // One of these files is often a link to another, or a copy of it.
        let mut seen = BTreeSet::new();
        for name in Guideline::NAMES {
            let path = child(folder, name.as_bytes()).into();
            if let Some(text) = settled.text(&path)
                && !text.trim().is_empty()
                && seen.insert(text.clone())
            {
                guidelines.push(Guideline { path, text });
            }
        }
    }
    guidelines
}

/// The files of a worktree, without what an implementer may have written to them unreviewed.
struct SettledFiles<'a> {
    files: &'a Files<'a>,
    change: &'a Change,
    provenance: &'a Provenance,
    ignored: Patterns,
}

impl SettledFiles<'_> {
    /// The text at `path`, or at the path that a link there leads to.
    fn text(&self, path: &RepoPath) -> Option<String> {
        let (mode, text) = self.read(path)?;
        if mode != FileMode::Symlink {
            return Some(text);
        }
        match self.read(&link_target(path, &text)?)? {
            (FileMode::Symlink, _) => None,
            (_, text) => Some(text),
        }
    }

    fn read(&self, path: &RepoPath) -> Option<(FileMode, String)> {
        let entry = self.content(path)?;
        if is_secret_file(path) {
            return None;
        }
        let text = match self.files.blob(path, Some(entry))? {
            Blob::Text(bytes) => bytes
                .to_str_lossy()
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n"),
            Blob::Secret => return None,
            _ => "(This file is too long or is not UTF-8, so it is left out here.)".into(),
        };
        Some((entry.mode, text))
    }

    fn content(&self, path: &RepoPath) -> Content {
        if let Some(edit) = self.change.get(path).or(self.provenance.work.get(path)) {
            return edit.before;
        }
        if !self.ignored.matches(path) {
            return self.files.content(path);
        }

        // No review sees a change to this path, so only what was committed before the work can be trusted.
        let (repository, inner_path) = self.files.repositories.around(path.as_bytes())?;
        let trees = self.files.repositories.trees(repository)?;
        let start = self
            .provenance
            .start
            .filter(|start| trees.has_object(start));
        trees
            .content(start.or(trees.head()), inner_path)
            .or_log("cannot read committed guidelines")?
    }
}

/// Where the link at `path` with this `target` leads, unless that is outside the worktree.
fn link_target(path: &RepoPath, target: &str) -> Option<RepoPath> {
    if target.starts_with('/') {
        return None;
    }
    let mut names: Vec<_> = path.as_bytes().split_str("/").collect();
    names.pop();
    for name in target.split('/') {
        match name {
            "" | "." => {}
            ".." => {
                names.pop()?;
            }
            name => names.push(name.as_bytes()),
        }
    }
    Some(names.join(&b'/').into())
}
