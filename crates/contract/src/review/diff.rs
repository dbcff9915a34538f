//! A change as text for a model, within a budget.

use std::collections::{BTreeMap, BTreeSet};

use super::order::{has_generators_mark, in_reading_order, looks_machine_made};
use crate::{
    Change, Edit, FileMode, RepoPath,
    secrets::{is_secret_file, mask_file},
    text::{count, head, quoted, section},
};

/// After this many files have not fitted the budget, the rest are left out without computing their diffs.
const MAX_OVERSIZED: usize = 50;
const OVERSIZED: &str = "over the size limit of a review";
const LOCK_FILE: &str = "lock file";

/// How a changed file can be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileView {
    /// The hunks of a unified diff. For a lock file, a list of the packages that have changed will do.
    Hunks(String),
    /// This new file takes the place of one that the change deletes.
    Renamed {
        /// The deleted file, which is then not shown by itself.
        from: RepoPath,
        /// The hunks that lead from its text to that of the new one.
        hunks: String,
    },
    /// Nothing is worth reading, for this reason, such as `binary`. The diff is still whole.
    Named(&'static str),
    /// It should be read but cannot be shown, for this reason. The diff is then partial.
    LeftOut(&'static str),
}

/// What is shown of a change. Secrets are masked, and files that hold them only named.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// For each file a line that starts with `=== `, then its hunks. Hand-written files come first.
    pub hunks: String,
    /// The files that are not worth reading, each with the reason.
    pub named: Vec<String>,
    /// The files that should be read but are not shown, each with the reason.
    pub left_out: Vec<String>,
    /// The bytes of each of those two lists.
    pub(super) list_budget: usize,
}

/// What is shown of one file.
#[derive(Clone, Debug)]
pub(super) struct FileDiff {
    pub path: RepoPath,
    /// What has happened to it, such as `modified`.
    pub note: String,
    pub hunks: String,
}

impl FileDiff {
    pub fn text(&self) -> String {
        format!("=== {} ({})\n{}", self.path, self.note, self.hunks)
    }
}

/// A change whose files have been looked at, before it is put into one text or several.
#[derive(Default)]
pub(super) struct ViewedChange {
    pub files: Vec<FileDiff>,
    pub named: Vec<String>,
    pub left_out: Vec<String>,
    /// Whether some file was left out for want of room.
    pub is_over_budget: bool,
}

impl ViewedChange {
    /// Takes the files of `change` in reading order, while their hunks fit in `budget` bytes.
    pub fn new(
        change: &Change,
        budget: usize,
        mut view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Self {
        let moves = moves(change);
        let mut viewed = Self::default();
        let mut renamed = BTreeSet::new();
        let mut room = budget;
        let mut oversized = 0;

        for (path, edit) in in_reading_order(change) {
            let shown = if let Some(reason) = named_by_kind(path) {
                FileView::Named(reason)
            } else if let Some(other) = moves.get(path) {
                // A move is listed once, under its new name.
                if edit.after.is_some() {
                    let entry = format!("{path} (moved from {other}, unchanged)");
                    viewed.named.push(entry);
                }
                continue;
            } else if renamed.contains(path) {
                continue;
            } else if oversized >= MAX_OVERSIZED {
                FileView::LeftOut(OVERSIZED)
            } else {
                view(path, edit)
            };

            let name = |reason| format!("{path} ({}, {reason})", verb(edit));
            let (note, hunks) = match shown {
                FileView::Hunks(hunks) if hunks.len() <= room => (note(verb(edit), edit), hunks),
                FileView::Renamed { from, hunks } if hunks.len() <= room => {
                    let before = change.get(&from).and_then(|old| old.before);
                    let note = note(&format!("renamed from {from}"), &Edit { before, ..*edit });
                    // What counts as a secret depends on the kind of file, which the old name may tell better.
                    let hunks = mask_file(&from, &hunks).into_owned();
                    renamed.insert(from);
                    (note, hunks)
                }
                FileView::Hunks(_) | FileView::Renamed { .. } => {
                    oversized += 1;
                    viewed.left_out.push(name(OVERSIZED));
                    continue;
                }
                FileView::Named(reason) => {
                    viewed.named.push(name(reason));
                    continue;
                }
                FileView::LeftOut(reason) => {
                    viewed.left_out.push(name(reason));
                    continue;
                }
            };
            room = room.saturating_sub(hunks.len());
            viewed.files.push(FileDiff {
                path: path.clone(),
                note,
                hunks: mask_file(path, &hunks).into_owned(),
            });
        }

        viewed.is_over_budget = oversized > 0;
        viewed
            .files
            .sort_by_key(|file| looks_machine_made(&file.path) || has_generators_mark(&file.hunks));
        viewed
    }
}

impl Diff {
    /// The most bytes of hunks in one request.
    pub const BUDGET: usize = 200_000;
    /// The most bytes of hunks in all the requests of one review.
    pub const LIMIT: usize = 1_500_000;

    /// Shows up to `budget` bytes of `change`. `view` is never asked about a secret or generated file.
    pub fn new(
        change: &Change,
        budget: usize,
        view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Self {
        let viewed = ViewedChange::new(change, budget, view);
        Self {
            hunks: viewed.files.iter().map(FileDiff::text).collect(),
            named: viewed.named,
            left_out: viewed.left_out,
            list_budget: budget / 5,
        }
    }

    /// Why the lines of a file with this name are not worth reading, or `None` if they are.
    pub fn only_names(path: &RepoPath) -> Option<&'static str> {
        named_by_kind(path).or(Self::is_lock_file(path).then_some(LOCK_FILE))
    }

    /// Whether `path` has the name of a package manager's lock file.
    pub fn is_lock_file(path: &RepoPath) -> bool {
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

        let name = String::from_utf8_lossy(path.file_name());
        LOCKS.iter().any(|ending| name.ends_with(ending)) || LOCK_NAMES.contains(&&*name)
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
        let list = head(&list, self.list_budget);
        section(&heading, &quoted(&list, usize::MAX))
    }
}

/// Why a file with this name is never shown, or `None` if it can be shown.
fn named_by_kind(path: &RepoPath) -> Option<&'static str> {
    const GENERATED: &[&str] = &[
        ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".pb.cc", ".pb.h",
    ];

    let name = String::from_utf8_lossy(path.file_name());
    if is_secret_file(path) {
        Some("holds secrets")
    } else if GENERATED.iter().any(|ending| name.ends_with(ending)) {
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
        if is_secret_file(path) || Diff::only_names(path).is_none() {
            deleted.insert(content, path);
        }
    }

    let mut moves = BTreeMap::new();
    for (to, edit) in change.iter() {
        if let (None, Some(content)) = (edit.before, edit.after)
            && Diff::only_names(to).is_none()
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

/// `what` has happened to a file, with its mode if that is worth telling.
fn note(what: &str, edit: &Edit) -> String {
    let old_mode = edit.before.map(|entry| entry.mode);
    let new_mode = edit.after.map(|entry| entry.mode);
    match (old_mode, new_mode) {
        (Some(old), Some(new)) if old != new => format!("{what}, was {old}, is {new}"),
        (_, Some(new)) if new != FileMode::File => format!("{what}, {new}"),
        _ => what.to_owned(),
    }
}
