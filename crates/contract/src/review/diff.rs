//! A change as text for a model, within a budget.

use std::collections::BTreeMap;

use crate::{
    Change, Edit, Entry, RepoPath,
    secrets::{is_secret_file, mask_file},
    text::{count, head, quoted, section},
};

/// Diffs that are made only to find that they do not fit.
const MAX_MISFITS: usize = 50;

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
        let (mut diff, mut named, mut left_out, mut misfits) =
            (String::new(), Vec::new(), Vec::new(), 0);
        for (path, edit) in change.iter() {
            let shown = match (named_by_kind(path), moves.get(path)) {
                (Some(reason), _) => FileView::Named(reason),
                (_, Some(other)) => {
                    named.extend(
                        edit.after
                            .map(|_| format!("{path} (moved from {other}, unchanged)")),
                    );
                    continue;
                }
                _ if misfits >= MAX_MISFITS => FileView::LeftOut("over the size budget"),
                _ => view(path, edit),
            };
            let name = |reason| format!("{path} ({}, {reason})", verb(edit));
            match shown {
                FileView::Hunks(hunks) if diff.len() + hunks.len() <= budget => {
                    diff += &header(path, edit);
                    diff += &mask_file(path, &hunks);
                }
                FileView::Hunks(_) => {
                    misfits += 1;
                    left_out.push(name("over the size budget"));
                }
                FileView::Named(reason) => named.push(name(reason)),
                FileView::LeftOut(reason) => left_out.push(name(reason)),
            }
        }
        Self {
            hunks: diff,
            named,
            left_out,
            budget,
        }
    }

    /// Why a file of this kind is never shown, if it is not.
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
        let names = |heading: &str, names: &[String]| {
            let list = quoted(&head(&names.join("\n"), self.budget / 5), usize::MAX);
            section(
                &format!("{heading} ({})", count(names.len(), "file")),
                &list,
            )
        };
        section(heading, &quoted(&self.hunks, usize::MAX))
            + &names(
                "Changed too, and only named: open none that holds secrets or is ignored",
                &self.named,
            )
            + &names("Left out of the diff: read these yourself", &self.left_out)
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
    } else {
        ends_with_any(GENERATED).then_some("generated")
    }
}

/// Both ends of each file that moved without changing, each mapped to the other. A generated file that takes the name
/// of source has never been shown, so it counts as new.
fn moves(change: &Change) -> BTreeMap<&RepoPath, &RepoPath> {
    let deleted = change.iter().filter(|(path, edit)| {
        edit.after.is_none() && (is_secret_file(path) || named_by_kind(path).is_none())
    });
    let mut deleted: BTreeMap<Entry, _> = deleted
        .filter_map(|(path, edit)| Some((edit.before?, path)))
        .collect();
    let added = change
        .iter()
        .filter(|(path, edit)| edit.before.is_none() && named_by_kind(path).is_none());
    let pairs = added.filter_map(|(to, edit)| Some((to, deleted.remove(&edit.after?)?)));
    pairs
        .flat_map(|(to, from)| [(to, from), (from, to)])
        .collect()
}

fn verb(edit: &Edit) -> &'static str {
    match (edit.before, edit.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

fn header(path: &RepoPath, edit: &Edit) -> String {
    let modes = [edit.before, edit.after].map(|side| side.map(|entry| entry.mode));
    let mode = match modes {
        [Some(before), Some(after)] if before != after => format!(", was {before}, is {after}"),
        [_, Some(mode)] if mode != crate::FileMode::File => format!(", {mode}"),
        _ => String::new(),
    };
    format!("=== {path} ({}{mode})\n", verb(edit))
}
