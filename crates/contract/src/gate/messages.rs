//! What the implementer and the user are told.

use super::{Block, Ending, RedCheck, Unverified};
use crate::{
    Alert, AlertKind, CheckFailure, CheckResult, Finding, FindingState, Hint, Review, ReviewerRun,
    Subject, Wording,
    contract::{CHECKLIST_FORMAT, numbered},
    text::{count, fenced, head, joined, one_line, printable, tail},
};

impl Block {
    /// The text that keeps the implementer going: instructions first, in at most `limit` bytes.
    pub fn for_implementer<'a>(&self, wording: impl Into<Wording<'a>>, limit: usize) -> String {
        let wording = wording.into();
        let text = match self {
            Self::Checks(failed) => failed_checks(failed, limit),
            Self::Findings { findings, round } if *round >= wording.contract.gate.rounds => {
                with_findings(
                    "The review failed, and that was its last round. Change nothing more: only answer each finding below, \
                 and tell the user that the work is unverified.",
                    findings,
                    wording,
                    limit,
                )
            }
            Self::Findings { findings, .. } => with_findings(
                "The review failed. Its findings are claims: check each against the code before you act, and never \
                 revert what you did not write.",
                findings,
                wording,
                limit,
            ),
            Self::Reminder(findings) => with_findings(
                "Nothing has changed since the review, and these findings are still open.",
                findings,
                wording,
                limit,
            ),
            Self::Checklist(numbers) => format!(
                "Before you stop, give one line on each of these rules, like {CHECKLIST_FORMAT}. Missing: {}.\n{}",
                joined(numbers.iter().map(|number| format!("R{number}"))),
                numbered(&wording.contract.implementer.rules).join("\n")
            ),
            Self::NoReview(reason) => format!(
                "This project requires a review, and none could be completed. That is no fault in your work, so change \
                 nothing for it. Tell the user, then stop again to retry.\n{}",
                reason.explain(wording)
            ),
        };
        head(&text, limit).into_owned()
    }

    /// One line for the user.
    pub fn for_user<'a>(&self, wording: impl Into<Wording<'a>>) -> String {
        let wording = wording.into();
        match self {
            Self::Checks(failed) => {
                let each = failed.iter().take(3).map(|check| {
                    let failure = check.failure().unwrap_or(CheckFailure::Failed);
                    format!("{} {}", command(&check.command), failure.verb())
                });
                format!("held: {}.", joined(each))
            }
            Self::Findings { findings, round } => {
                let round = if *round == 0 {
                    String::new()
                } else {
                    format!(" in round {round} of {}", wording.contract.gate.rounds)
                };
                format!(
                    "held: the review{round} has {}.",
                    count(findings.len(), "open finding")
                )
            }
            Self::Reminder(findings) => format!("held: no answer yet to {}.", ids(findings)),
            Self::Checklist(_) => "held: the rule checklist is missing.".into(),
            Self::NoReview(reason) => format!("held. {}", reason.explain(wording)),
        }
    }
}

fn failed_checks(failed: &[CheckResult], limit: usize) -> String {
    const INSTRUCTIONS: &str = "A check of this project does not pass. Fix the cause, then stop again. If your work is \
                                not the cause, say so and change nothing for it: it will not hold you again.\n";
    /// The bytes that are kept free for a check's command and the fence around its output.
    const FRAME: usize = 250;
    const MAX_OUTPUT: usize = 3000;

    let share = limit.saturating_sub(INSTRUCTIONS.len()) / failed.len().max(1);
    let output_limit = share.saturating_sub(FRAME).min(MAX_OUTPUT);

    let mut text = INSTRUCTIONS.to_owned();
    for check in failed {
        let output = printable(check.output.trim_end());
        let output = fenced(&tail(&output, output_limit));
        text += &format!("\n{}\n{output}", command(&check.command));
    }
    text
}

/// `opening`, how to reply, and then the findings in as much detail as fits in `limit` bytes.
fn with_findings(
    opening: &str,
    findings: &[Finding],
    wording: Wording<'_>,
    limit: usize,
) -> String {
    let language = &wording.contract.language;
    let (blocking, notes): (Vec<_>, Vec<_>) = findings
        .iter()
        .partition(|finding| finding.blocks(wording.contract.gate.block_on));
    let is_plan = findings
        .iter()
        .any(|finding| finding.subject == Subject::Plan);
    let instructions = format!("{opening}\n{}", how_to_reply(&blocking, is_plan, language));

    for detail_limit in [1000, 400, 150] {
        let describe = |finding: &Finding| finding.describe(language, detail_limit);
        let text = instructions.clone() + &list_findings(&blocking, &notes, language, describe);
        if text.len() <= limit {
            return text;
        }
    }

    let headline = |finding: &Finding| finding.headline(language);
    let text = instructions + &list_findings(&blocking, &notes, language, headline);
    let more = wording
        .hints
        .after("\nOnly their titles fit here.", &Hint::ListFindings);
    head(&text, limit.saturating_sub(more.len())).into_owned() + &more
}

fn how_to_reply(blocking: &[&Finding], is_plan: bool, language: &str) -> String {
    // The gate receives only the plan's text, so a reply in the message beside it would be lost.
    let place = if is_plan {
        "At the end of the plan"
    } else {
        "In your next message"
    };
    let each_of = if blocking.len() > 1 { "each of " } else { "" };
    let ids = joined(blocking.iter().map(|finding| finding.id));
    let ids = head(&ids, 600);
    let first = match blocking.first() {
        Some(finding) => finding.id.to_string(),
        None => String::new(),
    };
    let keep_english = if language == "en" {
        ""
    } else {
        " Keep the word before the colon in English."
    };

    format!(
        "{place} give one line for {each_of}{ids}: `{first} fixed: what you changed`, `{first} disputed: why it is \
         wrong`, `{first} parked: why not now` or `{first} ask-user: the question`.{keep_english}\n"
    )
}

/// The `blocking` findings as `describe` writes them, then the headlines of the `notes`.
fn list_findings(
    blocking: &[&Finding],
    notes: &[&Finding],
    language: &str,
    describe: impl Fn(&Finding) -> String,
) -> String {
    let mut text = String::new();
    for finding in blocking {
        text += &format!("\n{}", describe(finding));
    }

    if !notes.is_empty() {
        text += "\n\nNotes, which need no answer:";
    }
    for note in notes {
        text += &format!("\n{}", note.headline(language));
    }
    text
}

impl Ending {
    /// What the user is told, if anything.
    pub fn for_user<'a>(&self, wording: impl Into<Wording<'a>>) -> Option<String> {
        let wording = wording.into();
        let text = match self {
            Self::Quiet => return None,
            Self::Deferred => "not reviewed yet: the review waits for a background agent.".into(),
            Self::InBackground => "not verified yet: the review runs in the background.".into(),
            Self::Skipped { files } => format!(
                "review skipped, as you asked: {} waived, on record.",
                count(*files, "file")
            ),
            Self::Reverted => "the change that failed its review is no longer in the files.".into(),
            Self::Waived => wording
                .hints
                .after("waived during its review.", &Hint::ListEndedFindings),
            Self::Passed { review, .. } if review.is_all_not_shown() => {
                format!("not shown: {}", unreviewed(review))
            }
            Self::Passed { review, doubts } => {
                format!("verified: {}", passed(review, doubts, wording))
            }
            Self::Unverified(reason) => format!("NOT verified. {}", reason.explain(wording)),
            Self::Incomplete { reason, rest } => {
                let rest = rest.as_postscript(wording)?;
                format!("NOT verified. {}{rest}", reason.explain(wording))
            }
        };
        Some(text)
    }

    /// How this ending is told when it follows the news that other work is unverified.
    fn as_postscript(&self, wording: Wording<'_>) -> Option<String> {
        let text = match self {
            Self::Passed { review, .. } if review.is_all_not_shown() => {
                format!(" Not shown: {}", unreviewed(review))
            }
            Self::Passed { review, doubts } => {
                format!(" Apart from that, {}", passed(review, doubts, wording))
            }
            Self::InBackground => " The rest is being reviewed in the background.".into(),
            Self::Skipped { files } => format!(
                " The review of {} was skipped, as you asked.",
                count(*files, "file")
            ),
            Self::Unverified(_) | Self::Incomplete { .. } => {
                format!(" {}", self.for_user(wording)?)
            }
            Self::Quiet | Self::Deferred | Self::Reverted | Self::Waived => String::new(),
        };
        Some(text)
    }

    /// What the user is told of a review that has ended in the background. The files may have changed since it began,
    /// so a pass is not called verified.
    pub fn as_news<'a>(&self, wording: impl Into<Wording<'a>>) -> Option<String> {
        let wording = wording.into();
        match self {
            Self::Passed { review, doubts } if !review.is_all_not_shown() => Some(format!(
                "in the background, {}",
                passed(review, doubts, wording)
            )),
            Self::Incomplete {
                reason: Unverified::OtherWork,
                rest,
            } => rest.as_news(wording),
            _ => Some(format!(
                "the background review has ended: {}",
                self.for_user(wording)?
            )),
        }
    }

    /// Whether a review has passed, whatever other work has no pass.
    pub fn has_passed(&self) -> bool {
        match self {
            Self::Passed { .. } => true,
            Self::Incomplete {
                reason: Unverified::OtherWork,
                rest,
            } => rest.has_passed(),
            _ => false,
        }
    }

    /// Whether the harness now has to start a review in the background.
    pub fn starts_background_review(&self) -> bool {
        match self {
            Self::InBackground => true,
            Self::Incomplete { rest, .. } => rest.starts_background_review(),
            _ => false,
        }
    }

    /// Whether it leaves work unverified.
    pub fn is_unverified(&self) -> bool {
        matches!(
            self,
            Self::Unverified(_) | Self::Incomplete { .. } | Self::InBackground
        )
    }
}

fn passed(review: &Review, doubts: &[Alert], wording: Wording<'_>) -> String {
    let what = match review.subject {
        Subject::Change => {
            let mut shown = review.change.clone();
            shown.retain(|path, _| !review.not_shown.contains_key(path));
            count(shown.count_files(), "file")
        }
        subject => format!("the {subject}"),
    };
    if review.reviewers.is_empty() {
        return format!(
            "{what} passed {}, with no reviewer.",
            count(review.checks.len(), "check")
        );
    }

    let who = joined(review.reviewers.iter().map(reviewer_name));
    let round = if review.round > 1 {
        format!(" in round {}", review.round)
    } else {
        String::new()
    };

    let most_parts = review.reviewers.iter().map(|run| run.parts).max();
    let parts = match most_parts {
        Some(parts @ 2..) => format!(", in {parts} parts"),
        _ => String::new(),
    };

    let mut text = format!("{who} passed {what}{round}{parts}.");
    if !review.not_shown.is_empty() {
        text += &format!(" Not shown to it: {}.", not_shown(review));
    }
    for alert in doubts {
        text += &format!(" {}", alert.message);
    }
    text + &notes(review, wording)
}

fn reviewer_name(run: &ReviewerRun) -> String {
    match &run.model {
        Some(model) => format!("{} ({})", run.agent, one_line(model, 60)),
        None => run.agent.clone(),
    }
}

/// The headline of each finding that is still open after a pass, one a line.
fn notes(review: &Review, wording: Wording<'_>) -> String {
    const LISTED: usize = 12;
    let notes: Vec<_> = review
        .findings
        .iter()
        .filter(|finding| !finding.state.is_closed())
        .collect();
    if notes.is_empty() {
        return String::new();
    }
    let mut text = format!(" It leaves {}:", count(notes.len(), "note"));
    for note in notes.iter().take(LISTED) {
        text += &format!(
            "\n{}",
            head(&note.headline(&wording.contract.language), 200)
        );
    }
    if notes.len() > LISTED {
        text += &format!("\nand {} more", notes.len() - LISTED);
    }
    if let Some(hint) = wording.hints.sentence(&Hint::ListFindings) {
        text += &format!("\n{hint}");
    }
    text
}

fn unreviewed(review: &Review) -> String {
    let checks = match review.checks.len() {
        0 => String::new(),
        number => format!(" {} passed.", count(number, "check")),
    };
    format!("no reviewer saw {}.{checks}", not_shown(review))
}

fn not_shown(review: &Review) -> String {
    first_few(
        review
            .not_shown
            .iter()
            .map(|(path, reason)| format!("{path} ({reason})")),
    )
}

/// The start of a list, and how many items are left out.
fn first_few(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    const LISTED: usize = 8;
    let more = items.len().saturating_sub(LISTED);
    let listed = joined(
        items
            .take(LISTED)
            .map(|item| tail(&item.to_string(), 120).into_owned()),
    );
    if more == 0 {
        listed
    } else {
        format!("{listed} and {more} more")
    }
}

impl Unverified {
    /// The cause and the remedy, for the user.
    pub fn explain<'a>(&self, wording: impl Into<Wording<'a>>) -> String {
        let wording = wording.into();
        let mut text = self.cause(wording.contract.gate.rounds);
        for hint in self.hints() {
            text = wording.hints.after(&text, hint);
        }
        text
    }

    fn cause(&self, rounds: u32) -> String {
        let sentence = |text: &str| one_line(text.trim_end_matches('.'), 600);
        match self {
            Self::Unavailable { cause, remedy } => {
                format!(
                    "The reviewer is unavailable: {}. {}.",
                    sentence(cause),
                    sentence(remedy)
                )
            }
            Self::CoolingDown(cause) => format!(
                "The reviewer was unavailable a moment ago: {}.",
                sentence(cause)
            ),
            Self::Inconclusive(reason) => {
                format!("The review is inconclusive: {}.", sentence(reason))
            }
            Self::SetAside(findings) => {
                let listed: Vec<_> = findings.iter().take(5).map(set_aside).collect();
                listed.join(" ")
            }
            Self::RoundsSpent(findings) if findings.is_empty() => {
                "The latest changes came after the last round.".into()
            }
            Self::RoundsSpent(findings) => {
                let rounds = count(rounds as usize, "round");
                format!("Still open after {rounds}: {}.", ids(findings))
            }
            Self::NoProgress(findings) => {
                format!("The implementer did not act on {}.", ids(findings))
            }
            Self::ChecklistMissing => "The implementer did not report on its rules.".into(),
            Self::CheckFails(check) => check.explain(),
            Self::NothingChecked => "There is no reviewer, and no check applies to this change. \
                Add one to `gate.checks`, or set `reviewer.agent`."
                .into(),
            Self::KeptChanging => "Files kept changing while they were checked. \
                Put generated ones in `gate.ignore`."
                .into(),
            Self::Left(places) => {
                let mut text = String::new();
                for (place, paths) in places {
                    let paths = first_few(paths.iter());
                    let place = one_line(place, 200);
                    text += &format!("Work on {paths} was left in {place} during this turn. ");
                }
                text + "Bring it back to have it reviewed."
            }
            Self::Committed(paths) => format!(
                "The last commit has a version of {} that never passed. Commit the files as they are now, or have \
                 that version reviewed.",
                first_few(paths.iter())
            ),
            Self::OtherWork => "Other work here has no pass.".into(),
        }
    }

    /// The steps that could get the work verified.
    fn hints(&self) -> &'static [Hint] {
        match self {
            Self::Unavailable { .. } | Self::CoolingDown(_) => &[Hint::ReviewAgain, Hint::TurnOff],
            Self::Inconclusive(_) | Self::CheckFails(_) | Self::KeptChanging => {
                &[Hint::ReviewAgain]
            }
            Self::RoundsSpent(findings) if findings.is_empty() => &[Hint::ReviewNow],
            Self::ChecklistMissing | Self::Committed(_) => &[Hint::ReviewNow],
            Self::SetAside(_) | Self::RoundsSpent(_) | Self::NoProgress(_) => &[Hint::FixOrWaive],
            Self::OtherWork => &[Hint::ListUnverified],
            Self::NothingChecked | Self::Left(_) => &[],
        }
    }

    /// The red alert that says the same.
    pub fn alert<'a>(&self, wording: impl Into<Wording<'a>>) -> Alert {
        let wording = wording.into();
        let kind = match self {
            Self::Unavailable { .. } | Self::CoolingDown(_) => AlertKind::Unavailable,
            Self::Inconclusive(_) => AlertKind::Inconclusive,
            Self::CheckFails(_) => AlertKind::Fail,
            _ => AlertKind::Unverified,
        };
        Alert::new(kind, self.explain(wording))
    }
}

impl CheckFailure {
    /// What has happened, to follow the check's command.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::NotInstalled => "needs a program that is not installed",
        }
    }
}

impl RedCheck {
    pub(super) fn state(&self) -> String {
        format!(
            "The check {} {}.",
            command(&self.command),
            self.failure.verb()
        )
    }

    fn explain(&self) -> String {
        let since = self.since.strftime("%F %R UTC");
        let mut text = format!("{} It has been red since {since}.", self.state());
        if self.is_work_reviewed {
            text += " The work was reviewed all the same, and no finding holds it.";
        }
        text
    }
}

fn set_aside(finding: &Finding) -> String {
    let how = if finding.state == FindingState::AskUser {
        "needs your decision"
    } else {
        "is parked"
    };
    let title = one_line(&finding.remark.title, 100);
    let Some(reply) = &finding.reply else {
        return format!("{} {how} ({title}).", finding.id);
    };

    let why = one_line(&reply.text, 200);
    let stop = if why.ends_with(['.', '?', '!', '…']) {
        ""
    } else {
        "."
    };
    format!("{} {how} ({title}): {why}{stop}", finding.id)
}

fn command(text: &str) -> String {
    format!("`{}`", one_line(text, 200))
}

fn ids(findings: &[Finding]) -> String {
    head(&joined(findings.iter().map(|finding| finding.id)), 200).into_owned()
}
