//! A change as text for a model, within a budget.

use std::collections::BTreeMap;

use crate::{
    Change, Edit, FileMode, RepoPath,
    secrets::{is_secret_file, mask_file},
    text::{count, head, quoted, section},
};

/// After this many files have not fitted the budget, the rest are left out without computing their diffs.
const MAX_OVERSIZED: usize = 50;

/// How a changed file can be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileView {
    /// The hunks of a unified diff.
    Hunks(String),
    /// Nothing is worth reading, for this reason, such as `binary`. The diff is still whole.
    Named(&'static str),
    /// It should be read but cannot be shown, for this reason. The diff is then partial.
    LeftOut(&'static str),
}

/// What is shown of a change. Secrets are masked, and files that hold them only named.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// For each file a line that starts with `=== `, then its hunks.
    pub hunks: String,
    /// The files that are not worth reading, each with the reason.
    pub named: Vec<String>,
    /// The files that should be read but are not shown, each with the reason.
    pub left_out: Vec<String>,
    budget: usize,
}

impl Diff {
    /// The bytes of hunks in a review's request.
    pub const BUDGET: usize = 300_000;

    /// Shows up to `budget` bytes of `change`. `view` is never asked about a secret, lock or generated file.
    pub fn new(
        change: &Change,
        budget: usize,
        mut view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Self {
        let moves = moves(change);
        let mut diff = Self {
            budget,
            ..Self::default()
        };
        let mut oversized = 0;

        for (path, edit) in change.iter() {
            let shown = if let Some(reason) = named_by_kind(path) {
                FileView::Named(reason)
            } else if let Some(other) = moves.get(path) {
                // A move is listed once, under its new name.
                if edit.after.is_some() {
                    diff.named
                        .push(format!("{path} (moved from {other}, unchanged)"));
                }
                continue;
            } else if oversized >= MAX_OVERSIZED {
                FileView::LeftOut("over the size budget")
            } else {
                view(path, edit)
            };

            let name = |reason| format!("{path} ({}, {reason})", verb(edit));
            match shown {
                FileView::Hunks(hunks) if diff.hunks.len() + hunks.len() <= budget => {
                    diff.hunks += &header(path, edit);
                    diff.hunks += &mask_file(path, &hunks);
                }
                FileView::Hunks(_) => {
                    oversized += 1;
                    diff.left_out.push(name("over the size budget"));
                }
                FileView::Named(reason) => diff.named.push(name(reason)),
                FileView::LeftOut(reason) => diff.left_out.push(name(reason)),
            }
        }
        diff
    }

    /// Why a file with this name is never shown, or `None` if it can be shown.
    pub fn only_names(path: &RepoPath) -> Option<&'static str> {
        named_by_kind(path)
    }

    /// The paths of `change` whose content a reviewer does not get to see, each with the reason. `hidden` tells why
    /// the harness would answer [`FileView::Named`] for a path.
    pub fn not_shown(
        change: &Change,
        mut hidden: impl FnMut(&RepoPath, &Edit) -> Option<&'static str>,
    ) -> Vec<(RepoPath, &'static str)> {
        let mut reasons = BTreeMap::new();
        for (path, edit) in change.iter() {
            if let Some(reason) = named_by_kind(path).or_else(|| hidden(path, edit)) {
                reasons.insert(path, reason);
            }
        }

        // A move is only named, so content that was hidden under one name stays unseen under the other.
        for (path, other) in moves(change) {
            if let Some(&reason) = reasons.get(other) {
                reasons.insert(path, reason);
            }
        }
        reasons
            .into_iter()
            .map(|(path, reason)| (path.clone(), reason))
            .collect()
    }

    /// The hunks under `heading`, then the names of the rest, as Markdown.
    pub fn sections(&self, heading: &str) -> String {
        let hunks = section(heading, &quoted(&self.hunks, usize::MAX));
        let named = self.list_section(
            "Changed too, and only named: open none that holds secrets or is ignored",
            &self.named,
        );
        let left_out =
            self.list_section("Left out of the diff: read these yourself", &self.left_out);
        hunks + &named + &left_out
    }

    fn list_section(&self, heading: &str, names: &[String]) -> String {
        let heading = format!("{heading} ({})", count(names.len(), "file"));
        let list = names.join("\n");
        let list = head(&list, self.budget / 5);
        section(&heading, &quoted(&list, usize::MAX))
    }
}

fn named_by_kind(path: &RepoPath) -> Option<&'static str> {
    const LOCKS: &[&str] = &[
        ".lock",
        ".lockb",
        ".lockfile",
        "-lock.json",
        "-lock.yaml",
        ".lock.json",
        ".lock.hcl",
    ];
    const LOCK_NAMES: &[&str] = &[
        "go.sum",
        "go.work.sum",
        "npm-shrinkwrap.json",
        "Package.resolved",
    ];
    const GENERATED: &[&str] = &[
        ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".pb.cc", ".pb.h",
    ];

    let name = String::from_utf8_lossy(path.file_name());
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if is_secret_file(path) {
        Some("holds secrets")
    } else if ends_with_any(LOCKS) || LOCK_NAMES.contains(&&*name) {
        Some("lock file")
    } else if ends_with_any(GENERATED) {
        Some("generated")
    } else {
        None
    }
}

/// The old and the new name of each file that moved without changing, each mapped to the other.
fn moves(change: &Change) -> BTreeMap<&RepoPath, &RepoPath> {
    let mut deleted = BTreeMap::new();
    for (path, edit) in change.iter() {
        let (Some(content), None) = (edit.before, edit.after) else {
            continue;
        };
        // A lock or generated file was never shown, so under the name of a source file it must be shown as new.
        // A file that holds secrets must stay hidden under any name.
        if is_secret_file(path) || named_by_kind(path).is_none() {
            deleted.insert(content, path);
        }
    }

    let mut moves = BTreeMap::new();
    for (to, edit) in change.iter() {
        if let (None, Some(content)) = (edit.before, edit.after)
            && named_by_kind(to).is_none()
            && let Some(from) = deleted.remove(&content)
        {
            moves.insert(to, from);
            moves.insert(from, to);
        }
    }
    moves
}

fn verb(edit: &Edit) -> &'static str {
    match (edit.before, edit.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

fn header(path: &RepoPath, edit: &Edit) -> String {
    let old_mode = edit.before.map(|entry| entry.mode);
    let new_mode = edit.after.map(|entry| entry.mode);
    let mode = match (old_mode, new_mode) {
        (Some(old), Some(new)) if old != new => format!(", was {old}, is {new}"),
        (_, Some(new)) if new != FileMode::File => format!(", {new}"),
        _ => String::new(),
    };
    format!("=== {path} ({}{mode})\n", verb(edit))
}
