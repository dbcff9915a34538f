//! The text that a reviewer is sent.

use crate::{
    Assignment, Contract, Diff, Edit, FileView, RepoPath, Subject,
    contract::numbered,
    secrets::{KnownSecrets, mask},
    text::{count, quoted, section, tail},
};

// The most bytes of each part of a request. The diff has its own limit, `Diff::BUDGET`.
const PROMPTS_BUDGET: usize = 40_000;
const CHECKS_BUDGET: usize = 40_000;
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
            text: format!("{}\n", opening(contract, assignment)),
            partial: false,
            hunks: String::new(),
        };

        request.add_section("Your answer", &answer_format(contract, assignment));
        let rules = numbered(&contract.reviewer.rules).join("\n");
        request.add_section("Rules that the work must keep", &rules);
        request.add_prompts(background.prompts);
        request.add_section(
            "Notes from the person who asked for this review",
            &quoted(background.notes, CLAIMS_BUDGET),
        );
        request.add_open_findings(assignment);
        request.add_checks(assignment);

        match assignment.subject {
            Subject::Change => {
                request.add_section(
                    "The implementer's last message: claims to test",
                    &quoted(background.message, CLAIMS_BUDGET),
                );
                request.add_diff(assignment, view);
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

    fn add_prompts(&mut self, prompts: &[String]) {
        let share = PROMPTS_BUDGET / prompts.len().max(1);
        let body: String = prompts.iter().map(|prompt| quoted(prompt, share)).collect();
        self.add_section("What the user asked for", &body);
    }

    fn add_open_findings(&mut self, assignment: &Assignment) {
        const SET_ASIDE: &str = "\n  Set aside for the user: say whether it still holds, but do not fail the work for it.";

        let mut described = Vec::new();
        for finding in &assignment.earlier {
            if finding.is_open() {
                described.push(finding.describe("en", 2000));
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
            let status = if check.passed { "passed" } else { "FAILED" };
            let output_limit = if check.passed { 400 } else { 3000 };
            let output = tail(check.output.trim_end(), output_limit);
            results.push(format!("$ {} ({status})\n{output}", check.command));
        }
        let body = quoted(&results.join("\n"), CHECKS_BUDGET);
        self.add_section("The project's checks, run just now", &body);
    }

    fn add_diff(
        &mut self,
        assignment: &Assignment,
        view: impl FnMut(&RepoPath, &Edit) -> FileView,
    ) {
        let change = &assignment.unseen;
        let is_resumed = assignment.thread.is_some();
        if is_resumed && change.is_empty() {
            self.text += "\nNo file has changed since the last round.\n";
            return;
        }

        let heading = if is_resumed {
            "The diff since the last round".to_owned()
        } else {
            format!("The diff ({})", count(change.len(), "file"))
        };
        let diff = Diff::new(change, Diff::BUDGET, view);
        self.text += &diff.sections(&heading);
        self.partial = !diff.left_out.is_empty();
        self.hunks = diff.hunks;
    }
}

/// The instructions at the top of a request. A resumed thread has had the directive already.
fn opening<'a>(contract: &'a Contract, assignment: &Assignment) -> &'a str {
    if assignment.thread.is_some() {
        return "The implementer has responded. Check the open findings and what is new, not what you have passed.";
    }
    let directive = contract.reviewer.directive.as_deref();
    directive.unwrap_or(Request::DIRECTIVE).trim_end()
}

fn answer_format(contract: &Contract, assignment: &Assignment) -> String {
    let rules = if contract.reviewer.rules.is_empty() {
        "empty"
    } else if contract.reviewer.checklist {
        "one entry for every rule below"
    } else {
        "an entry for each rule below that is broken, or was broken and is now met"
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
