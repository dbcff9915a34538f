//! The text that a reviewer is sent.

use std::collections::BTreeSet;

use super::{
    diff::{FileDiff, ViewedChange},
    parts, task,
};
use crate::{
    Assignment, CheckFailure, Contract, Diff, Edit, FileView, Finding, Guideline, RepoPath,
    Severity, Subject, TaskEntry, TaskKind,
    contract::numbered,
    secrets::{KnownSecrets, mask},
    text::{count, joined, quoted, section, tail},
};

// The most bytes of each part of a request. The task, the guidelines and the diff have their own limits.
const CHECKS_BUDGET: usize = 40_000;
const SUBJECT_BUDGET: usize = 200_000;
const CLAIMS_BUDGET: usize = 16_000;
const FINDINGS_BUDGET: usize = 100_000;
/// How many dismissed findings are sent at most, newest first.
const MAX_DISMISSED: usize = 20;

/// What the harness knows about the turn, beside its files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Background<'a> {
    /// What the user asked for, oldest first. Use `task` instead to tell more than their prompts.
    pub prompts: &'a [String],
    /// All that was said about the work, oldest first.
    pub task: &'a [TaskEntry],
    /// The repository's guidelines. Those that apply to no changed path are not sent.
    pub guidelines: &'a [Guideline],
    /// The findings that were withdrawn or waived, oldest first. Those on other files are not sent.
    pub dismissed: &'a [Finding],
    /// The implementer's last message, or the plan under review.
    pub message: &'a str,
    /// What the person who asked for this review wants looked at.
    pub notes: &'a str,
    /// Files that the change did not touch but may affect, one a line with the reason.
    pub related: &'a str,
}

/// The text for a reviewer, within a fixed budget and with secrets masked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The prompt.
    pub text: String,
    /// Whether something that should be read is in no request, so that the work cannot pass.
    pub partial: bool,
    /// The files that this is about, each with the reason.
    pub left_out: Vec<String>,
    /// The part of the prompt that is [`Diff::hunks`].
    pub hunks: String,
}

/// What one request has of the change.
#[derive(Default)]
struct Share<'a> {
    diff: Diff,
    /// How many files it shows or names. One that has moved counts once.
    files: usize,
    /// The paths that it answers for. The first request also has all those that no other shows.
    paths: BTreeSet<&'a RepoPath>,
    /// The paths that other requests show.
    elsewhere: BTreeSet<&'a RepoPath>,
    /// The open findings that it has to rule on.
    earlier: Vec<&'a Finding>,
}

impl Request {
    /// The instructions that `reviewer.directive` replaces.
    pub const DIRECTIVE: &str = include_str!("directive.md");

    /// Writes one request for `assignment`, with up to [`Diff::BUDGET`] bytes of its diff. `view` is never asked about
    /// a secret or generated file.
    pub fn new(
        contract: &Contract,
        assignment: &Assignment,
        background: Background<'_>,
        view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Self {
        let viewed = ViewedChange::new(&assignment.unseen, Diff::BUDGET, view);
        let share = &shares(assignment, &viewed, std::slice::from_ref(&viewed.files))[0];
        Self::write(contract, assignment, background, share)
    }

    /// Writes as many requests as it takes to show the whole diff, each with related files. Send them at the same
    /// time, and join the reports with [`Report::of_parts`](crate::Report::of_parts). A thread takes one request, so if
    /// there are several, write them for [`Assignment::afresh`] and give each a new thread.
    ///
    /// A change past [`Diff::LIMIT`] cannot pass. It gets one [partial](Self::partial) request, which may still find a
    /// fault in the files that come first.
    pub fn in_parts(
        contract: &Contract,
        assignment: &Assignment,
        background: Background<'_>,
        view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) -> Vec<Self> {
        let mut viewed = ViewedChange::new(&assignment.unseen, Diff::LIMIT, view);
        let mut parts = parts::divide(std::mem::take(&mut viewed.files));
        if viewed.is_over_budget {
            let dropped = parts.drain(1..).flatten();
            let names = dropped.map(|file| format!("{} ({})", file.path, file.note));
            viewed.left_out.extend(names);
        }
        shares(assignment, &viewed, &parts)
            .iter()
            .map(|share| Self::write(contract, assignment, background, share))
            .collect()
    }

    fn write(
        contract: &Contract,
        assignment: &Assignment,
        background: Background<'_>,
        share: &Share<'_>,
    ) -> Self {
        let mut request = Self {
            text: format!("{}\n", opening(contract, assignment)),
            ..Self::default()
        };
        let is_resumed = assignment.thread.is_some();

        request.add_section("Your answer", &answer_format(contract, &share.earlier));
        let rules = numbered(&contract.reviewer.rules).join("\n");
        request.add_section("Rules that the work must keep", &rules);
        request.add_guidelines(background.guidelines, share, is_resumed);
        request.add_task(background, is_resumed);
        request.add_section(
            "Notes from the person who asked for this review",
            &quoted(background.notes, CLAIMS_BUDGET),
        );
        request.add_open_findings(&share.earlier);
        request.add_dismissed(background.dismissed, share);
        request.add_checks(assignment);

        match assignment.subject {
            Subject::Change => {
                request.add_section(
                    "The implementer's last message: claims to test",
                    &quoted(background.message, CLAIMS_BUDGET),
                );
                request.add_diff(share, is_resumed);
                request.add_section(
                    "Unchanged files that may be affected: hints, not faults",
                    &quoted(background.related, CLAIMS_BUDGET),
                );
            }
            subject => {
                request.partial = background.message.len() > SUBJECT_BUDGET;
                let heading = format!("The {subject} to review (no file has changed)");
                request.add_section(&heading, &quoted(background.message, SUBJECT_BUDGET));
            }
        }

        request.text = mask(&request.text).into_owned();
        request
    }

    /// Masks the `secrets` of the changed files wherever they stand. A hunk, a check's output or a message can have a
    /// value without the name that marks it.
    pub fn mask(&mut self, secrets: &KnownSecrets) {
        let secrets = secrets.distinctive();
        self.text = secrets.mask(&self.text).into_owned();
        self.hunks = secrets.mask(&self.hunks).into_owned();
    }

    fn add_section(&mut self, heading: &str, body: &str) {
        self.text += &section(heading, body);
    }

    fn add_guidelines(&mut self, guidelines: &[Guideline], share: &Share<'_>, is_resumed: bool) {
        let applies = |guideline: &&Guideline| match guideline.scope() {
            // A resumed thread has had those at the top.
            [] => !is_resumed,
            scope => share
                .paths
                .iter()
                .any(|path| path.as_bytes().starts_with(scope)),
        };
        let body = Guideline::describe(guidelines.iter().filter(applies));
        self.add_section(Guideline::HEADING, &body);
    }

    fn add_task(&mut self, background: Background<'_>, is_resumed: bool) {
        let mut entries = background.task.to_vec();
        if is_resumed {
            entries.retain(|entry| !entry.is_background);
        }
        for prompt in background.prompts {
            entries.push(TaskEntry::new(TaskKind::Prompt, prompt));
        }
        self.add_section("What the user asked for", &task::describe(&entries));
    }

    fn add_dismissed(&mut self, dismissed: &[Finding], share: &Share<'_>) {
        let is_on_these_files = |finding: &&Finding| {
            let file = finding.remark.file.as_deref();
            file.is_some_and(|file| share.paths.contains(&RepoPath::from(file)))
        };
        let newest_first = dismissed.iter().rev().filter(is_on_these_files);

        let mut described = Vec::new();
        for finding in newest_first.take(MAX_DISMISSED) {
            described.push(format!(
                "({}) {}",
                finding.state,
                finding.describe("en", 400)
            ));
        }
        self.add_section(
            "Findings that were dismissed before: raise none again, unless this change makes its reason untrue",
            &quoted(&described.join("\n"), FINDINGS_BUDGET),
        );
    }

    fn add_open_findings(&mut self, earlier: &[&Finding]) {
        const SET_ASIDE: &str = "\n  Set aside for the user: say whether it still holds, but do not fail the work for it.";
        const ANSWERED: &str = "\n  The user has replied. Withdraw it if that accepts the work as it is. \
            Otherwise say whether it still holds, but do not fail the work for it.";

        let mut described = Vec::new();
        for finding in earlier {
            if finding.is_open() {
                described.push(finding.describe("en", 2000));
            } else if finding.user_answer.is_some() {
                described.push(finding.describe("en", 2000) + ANSWERED);
            } else {
                described.push(finding.describe("en", 600) + SET_ASIDE);
            }
        }
        let body = quoted(&described.join("\n"), FINDINGS_BUDGET);
        self.add_section("Open findings", &body);
    }

    fn add_checks(&mut self, assignment: &Assignment) {
        let mut results = Vec::new();
        for check in &assignment.checks {
            let status = match check.failure() {
                None => "passed",
                Some(CheckFailure::Failed) => "FAILED, which need not be the doing of this work",
                Some(_) => "did not run to its end",
            };
            let output_limit = if check.passed { 400 } else { 3000 };
            let output = tail(check.output.trim_end(), output_limit);
            results.push(format!("$ {} ({status})\n{output}", check.command));
        }
        let body = quoted(&results.join("\n"), CHECKS_BUDGET);
        self.add_section("The project's checks, run just now", &body);
    }

    fn add_diff(&mut self, share: &Share<'_>, is_resumed: bool) {
        if is_resumed && share.paths.is_empty() {
            self.text += "\nNo file has changed since the last round.\n";
            return;
        }

        let heading = if is_resumed {
            "The diff since the last round".to_owned()
        } else {
            format!("The diff ({})", count(share.files, "file"))
        };
        self.text += &share.diff.sections(&heading);
        self.add_section(
            "The rest of the change, which others review: read it where your part depends on it",
            &quoted(&joined(&share.elsewhere), CLAIMS_BUDGET),
        );
        self.partial = !share.diff.left_out.is_empty();
        self.left_out.clone_from(&share.diff.left_out);
        self.hunks.clone_from(&share.diff.hunks);
    }
}

/// What each of the `parts` has of `assignment`. The first takes all that belongs to no other.
fn shares<'a>(
    assignment: &'a Assignment,
    viewed: &ViewedChange,
    parts: &'a [Vec<FileDiff>],
) -> Vec<Share<'a>> {
    let shown: BTreeSet<_> = parts.iter().flatten().map(|file| &file.path).collect();
    let mut shares = Vec::new();
    for files in parts {
        let paths = files.iter().map(|file| &file.path).collect();
        shares.push(Share {
            diff: Diff {
                hunks: files.iter().map(FileDiff::text).collect(),
                list_budget: Diff::BUDGET / 5,
                ..Diff::default()
            },
            files: files.len(),
            elsewhere: &shown - &paths,
            paths,
            earlier: Vec::new(),
        });
    }

    let first = &mut shares[0];
    first.files += viewed.named.len() + viewed.left_out.len();
    first.diff.named.clone_from(&viewed.named);
    first.diff.left_out.clone_from(&viewed.left_out);
    let unshown = assignment
        .unseen
        .paths()
        .filter(|path| !shown.contains(path));
    first.paths.extend(unshown);

    for finding in &assignment.earlier {
        let file = finding.remark.file.as_deref().map(RepoPath::from);
        let has_file =
            |share: &Share<'_>| file.as_ref().is_some_and(|file| share.paths.contains(file));
        let position = shares.iter().position(has_file).unwrap_or(0);
        shares[position].earlier.push(finding);
    }
    shares
}

/// The instructions at the top of a request. A resumed thread has had the directive already.
fn opening<'a>(contract: &'a Contract, assignment: &Assignment) -> &'a str {
    if assignment.thread.is_some() {
        return "The implementer has responded. Check the open findings and what is new, not what you have passed.";
    }
    let directive = contract.reviewer.directive.as_deref();
    directive.unwrap_or(Request::DIRECTIVE).trim_end()
}

fn answer_format(contract: &Contract, earlier: &[&Finding]) -> String {
    let rules = if contract.reviewer.rules.is_empty() {
        "empty"
    } else if contract.reviewer.checklist {
        "one entry for every rule below"
    } else {
        "an entry for each rule below that is broken, or was broken and is now met"
    };
    let earlier = if earlier.is_empty() {
        "empty"
    } else {
        "one entry for each open finding below; withdraw one that the implementer has shown to be wrong"
    };
    let severities = Severity::ALL
        .map(|severity| format!("  - {severity}: {}.", severity.meaning()))
        .join("\n");
    format!(
        r#"One JSON object and nothing else:
{{"findings": [{{"severity": "P1", "title": "", "file": "src/a.rs", "line": 12, "quote": "", "scenario": "", "fix": ""}}], "earlier": [{{"id": "", "status": "fixed | withdrawn | open", "reason": ""}}], "rules": [{{"n": 1, "status": "met | broken | n/a", "evidence": ""}}], "summary": "", "verdict": "pass | fail | inconclusive"}}

- findings: new ones only. `quote` is copied exactly from `file`, a path from the project's root; `file`, `line` and `quote` may be null. `scenario` is the input or state, and what then happens. `severity` goes by what happens, not by how sure you are or how small the fix is:
{severities}
- earlier: {earlier}.
- rules: {rules}.
- verdict: fail only for an open finding at {} or worse, or a broken rule; inconclusive if you could not judge; otherwise pass.
- Write the texts in this language: {}."#,
        contract.gate.block_on, contract.language
    )
}
