//! The text that a reviewer is sent.

use crate::{
    Assignment, Contract, Diff, Edit, FileView, FindingState, RepoPath, Subject,
    contract::numbered,
    secrets::{KnownSecrets, mask},
    text::{count, quoted, section, tail},
};

const PROMPTS_BUDGET: usize = 40_000;
const SUBJECT_BUDGET: usize = 200_000;
const CLAIMS_BUDGET: usize = 16_000;
const FINDINGS_BUDGET: usize = 100_000;

/// What the harness knows about the turn, beside its files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Background<'a> {
    /// What the user asked for, oldest first.
    pub prompts: &'a [String],
    /// The implementer's last message, or the plan under review.
    pub message: &'a str,
    /// What the person who asked for this review wants looked at.
    pub notes: &'a str,
    /// Files that the change did not touch but may affect, one a line with the reason.
    pub related: &'a str,
}

/// The text for a reviewer, within a fixed budget and with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The prompt.
    pub text: String,
    /// Whether something that should be read was left out.
    pub partial: bool,
    /// The part of the prompt that is [`Diff::hunks`].
    pub hunks: String,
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
        let mut request = Self {
            text: String::new(),
            partial: false,
            hunks: String::new(),
        };
        request.text += match assignment.thread {
            Some(_) => {
                "The implementer has responded. Check the open findings and what is new, not what you have passed."
            }
            None => contract
                .reviewer
                .directive
                .as_deref()
                .unwrap_or(Self::DIRECTIVE)
                .trim_end(),
        };
        request.text += "\n";
        request.section("Your answer", &answer_format(contract, assignment));
        request.section(
            "Rules that the work must keep",
            &numbered(&contract.reviewer.rules)
                .collect::<Vec<_>>()
                .join("\n"),
        );
        let share = PROMPTS_BUDGET / background.prompts.len().max(1);
        request.section(
            "What the user asked for",
            &background
                .prompts
                .iter()
                .map(|prompt| quoted(prompt, share))
                .collect::<String>(),
        );
        request.section(
            "Notes from the person who asked for this review",
            &quoted(background.notes, CLAIMS_BUDGET),
        );
        request.open_findings(assignment);
        request.checks(assignment);
        match assignment.subject {
            Subject::Change => {
                request.section(
                    "The implementer's last message: claims to test",
                    &quoted(background.message, CLAIMS_BUDGET),
                );
                request.diff(assignment, view);
                request.section(
                    "Unchanged files that may be affected: hints, not faults",
                    &quoted(background.related, CLAIMS_BUDGET),
                );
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

    /// Masks the `secrets` of the changed files wherever they stand. A hunk, a check's output or a message can have a
    /// value without the name that marks it.
    pub fn mask(&mut self, secrets: &KnownSecrets) {
        let secrets = secrets.distinctive();
        self.text = secrets.mask(&self.text).into_owned();
        self.hunks = secrets.mask(&self.hunks).into_owned();
    }

    fn section(&mut self, heading: &str, body: &str) {
        self.text += &section(heading, body);
    }

    fn open_findings(&mut self, assignment: &Assignment) {
        let described = assignment.earlier.iter().map(|finding| match finding.state {
            FindingState::Open => finding.describe("en", 2000),
            _ => {
                finding.describe("en", 600)
                    + "\n  Set aside for the user: say whether it still holds, but do not fail the work for it."
            }
        });
        self.section(
            "Open findings",
            &quoted(&described.collect::<Vec<_>>().join("\n"), FINDINGS_BUDGET),
        );
    }

    fn checks(&mut self, assignment: &Assignment) {
        let results = assignment.checks.iter().map(|check| {
            let (word, limit) = if check.passed {
                ("passed", 400)
            } else {
                ("FAILED", 3000)
            };
            format!(
                "$ {} ({word})\n{}",
                check.command,
                tail(check.output.trim_end(), limit)
            )
        });
        self.section(
            "The project's checks, run just now",
            &quoted(&results.collect::<Vec<_>>().join("\n"), PROMPTS_BUDGET),
        );
    }

    fn diff(&mut self, assignment: &Assignment, view: impl FnMut(&RepoPath, &Edit) -> FileView) {
        let change = &assignment.unseen;
        let heading = match assignment.thread {
            Some(_) if change.is_empty() => {
                return self.text += "\nNo file has changed since the last round.\n";
            }
            Some(_) => "The diff since the last round".to_owned(),
            None => format!("The diff ({})", count(change.len(), "file")),
        };
        let diff = Diff::new(change, Diff::BUDGET, view);
        self.text += &diff.sections(&heading);
        (self.partial, self.hunks) = (!diff.left_out.is_empty(), diff.hunks);
    }
}

fn answer_format(contract: &Contract, assignment: &Assignment) -> String {
    let rules = match (
        contract.reviewer.rules.is_empty(),
        contract.reviewer.checklist,
    ) {
        (true, _) => "empty",
        (false, true) => "one entry for every rule below",
        (false, false) => {
            "an entry for each rule below that is broken, or was broken and is now met"
        }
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
