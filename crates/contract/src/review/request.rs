//! The text that a reviewer is sent.

use std::collections::BTreeMap;

use crate::{
    Assignment, Change, Contract, Edit, Entry, FindingState, RepoPath, Subject,
    contract::numbered,
    secrets::{is_secret_file, mask},
    text::{both_ends, count, fenced, head, tail},
};

const DIFF_BUDGET: usize = 300_000;
const NAMES_BUDGET: usize = 60_000;
const PROMPTS_BUDGET: usize = 40_000;
const SUBJECT_BUDGET: usize = 200_000;
const CLAIMS_BUDGET: usize = 16_000;
const FINDINGS_BUDGET: usize = 100_000;
/// Diffs that are made only to find that they do not fit.
const MAX_MISFITS: usize = 50;

/// What the harness knows about the turn, beside its files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Background<'a> {
    /// What the user asked for, oldest first.
    pub prompts: &'a [String],
    /// The implementer's last message, or the plan under review.
    pub message: &'a str,
    /// What the person who asked for this review wants looked at.
    pub notes: &'a str,
}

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

/// The text for a reviewer, within a fixed budget and with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The prompt.
    pub text: String,
    /// Whether something that should be read was left out.
    pub partial: bool,
}

impl Request {
    /// The instructions that `reviewer.directive` replaces.
    pub const DIRECTIVE: &str = include_str!("directive.md");

    /// Writes the request for `assignment`. `view` is never asked about a secret, lock or generated file.
    pub fn new(
        contract: &Contract,
        assignment: &Assignment,
        background: Background<'_>,
        view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Self {
        let mut request = Self { text: String::new(), partial: false };
        request.text += match assignment.thread {
            Some(_) => {
                "The implementer has responded. Check the open findings and what is new, not what you have passed."
            }
            None => contract.reviewer.directive.as_deref().unwrap_or(Self::DIRECTIVE).trim_end(),
        };
        request.text += "\n";
        request.section("Your answer", &answer_format(contract, assignment));
        request.section(
            "Rules that the work must keep",
            &numbered(&contract.reviewer.rules).collect::<Vec<_>>().join("\n"),
        );
        let share = PROMPTS_BUDGET / background.prompts.len().max(1);
        request.section(
            "What the user asked for",
            &background.prompts.iter().map(|prompt| quoted(prompt, share)).collect::<String>(),
        );
        request.section("Notes from the person who asked for this review", &quoted(background.notes, CLAIMS_BUDGET));
        request.open_findings(assignment);
        request.checks(assignment);
        match assignment.subject {
            Subject::Change => {
                request.section(
                    "The implementer's last message: claims to test",
                    &quoted(background.message, CLAIMS_BUDGET),
                );
                request.diff(assignment, view);
            }
            subject => {
                request.partial = background.message.len() > SUBJECT_BUDGET;
                let heading = format!("The {subject} to review (no file has changed)");
                request.section(&heading, &quoted(background.message, SUBJECT_BUDGET));
            }
        }
        request.text = mask(&request.text).into_owned();
        request
    }

    fn section(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.text += &format!("\n## {heading}\n\n{}\n", body.trim_end());
        }
    }

    fn open_findings(&mut self, assignment: &Assignment) {
        let described = assignment.earlier.iter().map(|finding| match finding.state {
            FindingState::Open => finding.describe("en", 2000),
            _ => finding.describe("en", 600) + "\n  Set aside for the user: it does not count towards your verdict.",
        });
        self.section("Open findings", &quoted(&described.collect::<Vec<_>>().join("\n"), FINDINGS_BUDGET));
    }

    fn checks(&mut self, assignment: &Assignment) {
        let results = assignment.checks.iter().map(|check| {
            let (word, limit) = if check.passed { ("passed", 400) } else { ("FAILED", 3000) };
            format!("$ {} ({word})\n{}", check.command, tail(check.output.trim_end(), limit))
        });
        self.section(
            "The project's checks, run just now",
            &quoted(&results.collect::<Vec<_>>().join("\n"), PROMPTS_BUDGET),
        );
    }

    fn diff(&mut self, assignment: &Assignment, mut view: impl FnMut(&RepoPath, &Edit) -> FileView) {
        let change = &assignment.unseen;
        let moves = moves(change);
        let (mut diff, mut named, mut left_out, mut misfits) = (String::new(), Vec::new(), Vec::new(), 0);
        for (path, edit) in change.iter() {
            let shown = match (named_by_kind(path), moves.get(path)) {
                (Some(reason), _) => FileView::Named(reason),
                (_, Some(other)) => {
                    named.extend(edit.after.map(|_| format!("{path} (moved from {other}, unchanged)")));
                    continue;
                }
                _ if misfits >= MAX_MISFITS => FileView::LeftOut("over the size budget"),
                _ => view(path, edit),
            };
            let name = |reason| format!("{path} ({}, {reason})", verb(edit));
            match shown {
                FileView::Hunks(hunks) if diff.len() + hunks.len() <= DIFF_BUDGET => {
                    diff += &(header(path, edit) + &hunks)
                }
                FileView::Hunks(_) => {
                    misfits += 1;
                    left_out.push(name("over the size budget"));
                }
                FileView::Named(reason) => named.push(name(reason)),
                FileView::LeftOut(reason) => left_out.push(name(reason)),
            }
        }
        self.partial = !left_out.is_empty();
        let heading = match assignment.thread {
            Some(_) if change.is_empty() => return self.text += "\nNo file has changed since the last round.\n",
            Some(_) => "The diff since the last round".to_owned(),
            None => format!("The diff ({})", count(change.len(), "file")),
        };
        self.section(&heading, &quoted(&diff, usize::MAX));
        for (heading, names) in
            [("Changed too, and only named", named), ("Left out of the diff: read these yourself", left_out)]
        {
            let list = quoted(&head(&names.join("\n"), NAMES_BUDGET), usize::MAX);
            self.section(&format!("{heading} ({})", count(names.len(), "file")), &list);
        }
    }
}

/// Masks before it cuts, since a cut token would no longer be recognised.
fn quoted(text: &str, limit: usize) -> String {
    if text.trim().is_empty() { String::new() } else { fenced(&both_ends(&mask(text), limit)) }
}

fn answer_format(contract: &Contract, assignment: &Assignment) -> String {
    let rules = match (contract.reviewer.rules.is_empty(), contract.reviewer.checklist) {
        (true, _) => "empty",
        (false, true) => "one entry for every rule below",
        (false, false) => "an entry for each rule below that is broken, or was broken and is now met",
    };
    let earlier = if assignment.earlier.is_empty() {
        "empty"
    } else {
        "one entry for each open finding below; withdraw one that the implementer has shown to be wrong"
    };
    format!(
        r#"One JSON object and nothing else:
{{"findings": [{{"severity": "P1", "title": "", "file": "src/a.rs", "line": 12, "quote": "", "scenario": "", "fix": ""}}], "earlier": [{{"id": "", "status": "fixed | withdrawn | open", "reason": ""}}], "rules": [{{"n": 1, "status": "met | broken | n/a", "evidence": ""}}], "summary": "", "verdict": "pass | fail | inconclusive"}}

- findings: new ones only. P0 loses data, opens a hole or breaks everything; P1 gives a wrong result in ordinary use; P2 goes wrong in a rare case; P3 is taste. `quote` is copied exactly from `file`, a path from the project's root; `file`, `line` and `quote` may be null.
- earlier: {earlier}.
- rules: {rules}.
- verdict: fail only for an open finding at {} or worse, or a broken rule; inconclusive if you could not judge; otherwise pass.
- Write the texts in this language: {}."#,
        contract.gate.block_on, contract.language
    )
}

fn named_by_kind(path: &RepoPath) -> Option<&'static str> {
    const LOCKS: &[&str] = &[".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl"];
    const LOCK_NAMES: &[&str] = &["go.sum", "go.work.sum", "npm-shrinkwrap.json", "Package.resolved"];
    const GENERATED: &[&str] = &[".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".pb.cc", ".pb.h"];
    let name = String::from_utf8_lossy(path.file_name());
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if is_secret_file(path) {
        Some("holds secrets: do not open it")
    } else if ends_with_any(LOCKS) || LOCK_NAMES.contains(&&*name) {
        Some("lock file")
    } else {
        ends_with_any(GENERATED).then_some("generated")
    }
}

/// Both ends of each file that moved without changing, each mapped to the other.
fn moves(change: &Change) -> BTreeMap<&RepoPath, &RepoPath> {
    let deleted = change.iter().filter(|(_, edit)| edit.after.is_none());
    let mut deleted: BTreeMap<Entry, _> = deleted.filter_map(|(path, edit)| Some((edit.before?, path))).collect();
    let added = change.iter().filter(|(path, edit)| edit.before.is_none() && named_by_kind(path).is_none());
    let pairs = added.filter_map(|(to, edit)| Some((to, deleted.remove(&edit.after?)?)));
    pairs.flat_map(|(to, from)| [(to, from), (from, to)]).collect()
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
