//! What the implementer and the user are told.

use super::{Block, Ending, Unverified};
use crate::{
    Alert, AlertKind, CheckResult, Contract, Finding, FindingState, Review, Subject,
    contract::{CHECKLIST_FORMAT, numbered},
    text::{count, fenced, head, joined, one_line, printable, tail},
};

impl Block {
    /// The text that keeps the implementer going: instructions first, in at most `limit` bytes.
    pub fn for_implementer(&self, contract: &Contract, limit: usize) -> String {
        let text = match self {
            Self::Checks(failed) => failed_checks(failed, limit),
            Self::Findings { findings, round } if *round >= contract.gate.rounds => with_findings(
                "The review failed, and that was its last round. Change nothing more: only answer each finding below, \
                 and tell the user that the work is unverified.",
                findings,
                contract,
                limit,
            ),
            Self::Findings { findings, .. } => with_findings(
                "The review failed. Its findings are claims: check each against the code before you act, and never \
                 revert what you did not write.",
                findings,
                contract,
                limit,
            ),
            Self::Reminder(findings) => with_findings(
                "Nothing has changed since the review, and these findings are still open.",
                findings,
                contract,
                limit,
            ),
            Self::Checklist(numbers) => format!(
                "Before you stop, give one line on each of these rules, like {CHECKLIST_FORMAT}. Missing: {}.\n{}",
                joined(numbers.iter().map(|number| format!("R{number}"))),
                numbered(&contract.implementer.rules)
                    .collect::<Vec<_>>()
                    .join("\n")
            ),
            Self::NoReview(reason) => format!(
                "This project requires a review, and none could be completed. That is no fault in your work, so change \
                 nothing for it. Tell the user, then stop again to retry.\n{}",
                reason.explain(contract)
            ),
        };
        head(&text, limit).into_owned()
    }

    /// One line for the user.
    pub fn for_user(&self, contract: &Contract) -> String {
        match self {
            Self::Checks(failed) => {
                format!(
                    "held: {} failed.",
                    joined(failed.iter().take(3).map(|check| command(&check.command)))
                )
            }
            Self::Findings { findings, round } => {
                let round = if *round == 0 {
                    String::new()
                } else {
                    format!(" in round {round} of {}", contract.gate.rounds)
                };
                format!(
                    "held: the review{round} has {}.",
                    count(findings.len(), "open finding")
                )
            }
            Self::Reminder(findings) => format!("held: no answer yet to {}.", ids(findings)),
            Self::Checklist(_) => "held: the rule checklist is missing.".into(),
            Self::NoReview(reason) => format!("held. {}", reason.explain(contract)),
        }
    }
}

fn failed_checks(failed: &[CheckResult], limit: usize) -> String {
    let mut text =
        "A check of this project fails. Fix the cause, then stop again. If your work is not the cause, say so \
                    and change nothing for it.\n"
            .to_owned();
    let share = (limit.saturating_sub(text.len()) / failed.len().max(1))
        .saturating_sub(250)
        .min(3000);
    for check in failed {
        text += &format!(
            "\n{}\n{}",
            command(&check.command),
            fenced(&tail(&printable(check.output.trim_end()), share))
        );
    }
    text
}

fn with_findings(opening: &str, findings: &[Finding], contract: &Contract, limit: usize) -> String {
    let (blocking, notes): (Vec<_>, Vec<_>) = findings
        .iter()
        .cloned()
        .partition(|finding| finding.blocks(contract.gate.block_on));
    let first = blocking
        .first()
        .map(|finding| finding.id.to_string())
        .unwrap_or_default();
    // The gate hears a plan, and not the message beside it.
    let is_plan = findings
        .iter()
        .any(|finding| finding.subject == Subject::Plan);
    let place = if is_plan {
        "At the end of the plan"
    } else {
        "In your next message"
    };
    let keep = if contract.language == "en" {
        ""
    } else {
        " Keep the word before the colon in English."
    };
    let instructions = format!(
        "{opening}\n{place} give one line for {}{}: `{first} fixed: what you changed`, `{first} disputed: why it is \
         wrong`, `{first} parked: why not now` or `{first} ask-user: the question`.{keep}\n",
        if blocking.len() > 1 { "each of " } else { "" },
        head(&joined(blocking.iter().map(|finding| finding.id)), 600),
    );
    let render = |describe: &dyn Fn(&Finding) -> String| {
        let mut text = instructions.clone();
        blocking
            .iter()
            .for_each(|finding| text += &format!("\n{}", describe(finding)));
        if !notes.is_empty() {
            text += "\n\nNotes, which need no answer:";
            notes
                .iter()
                .for_each(|finding| text += &format!("\n{}", finding.headline(&contract.language)));
        }
        text
    };
    let mut in_full = [1000, 400, 150]
        .into_iter()
        .map(|detail| render(&|finding| finding.describe(&contract.language, detail)));
    in_full.find(|text| text.len() <= limit).unwrap_or_else(|| {
        const MORE: &str = "\nRun `codex-peek findings` for every finding in full.";
        head(
            &render(&|finding| finding.headline(&contract.language)),
            limit.saturating_sub(MORE.len()),
        )
        .into_owned()
            + MORE
    })
}

impl Ending {
    /// What the user is told, if anything.
    pub fn for_user(&self, contract: &Contract) -> Option<String> {
        Some(match self {
            Self::Quiet => return None,
            Self::Deferred => "not reviewed yet: the review waits for a background agent.".into(),
            Self::Reverted => "the change that failed its review is no longer in the files.".into(),
            Self::Waived => {
                "waived during its review. `codex-peek findings --all` lists anything that it found.".into()
            }
            Self::Passed { review, .. } if review.is_all_not_shown() => format!("not shown: {}", unreviewed(review)),
            Self::Passed { review, doubts } => format!("verified: {}", passed(review, doubts, contract)),
            Self::Unverified(reason) => format!("NOT verified. {}", reason.explain(contract)),
            Self::Incomplete { reason, rest } => {
                let rest = match &**rest {
                    Self::Passed { review, .. } if review.is_all_not_shown() => {
                        format!(" Not shown: {}", unreviewed(review))
                    }
                    Self::Passed { review, doubts } => {
                        format!(" Apart from that, {}", passed(review, doubts, contract))
                    }
                    Self::Unverified(_) | Self::Incomplete { .. } => format!(" {}", rest.for_user(contract)?),
                    Self::Quiet | Self::Deferred | Self::Reverted | Self::Waived => String::new(),
                };
                format!("NOT verified. {}{rest}", reason.explain(contract))
            }
        })
    }

    /// Whether it leaves work unverified.
    pub fn is_unverified(&self) -> bool {
        matches!(self, Self::Unverified(_) | Self::Incomplete { .. })
    }
}

fn passed(review: &Review, doubts: &[Alert], contract: &Contract) -> String {
    let what = match review.subject {
        Subject::Change => count(review.change.len() - review.not_shown.len(), "file"),
        subject => format!("the {subject}"),
    };
    if review.reviewers.is_empty() {
        return format!(
            "{what} passed {}, with no reviewer.",
            count(review.checks.len(), "check")
        );
    }
    let who = joined(review.reviewers.iter().map(|run| match &run.model {
        Some(model) => format!("{} ({})", run.agent, one_line(model, 60)),
        None => run.agent.clone(),
    }));
    let round = if review.round > 1 {
        format!(" in round {}", review.round)
    } else {
        String::new()
    };
    let mut text = format!("{who} passed {what}{round}.");
    if !review.not_shown.is_empty() {
        text += &format!(" Not shown to it: {}.", not_shown(review));
    }
    for alert in doubts {
        text += &format!(" {}", alert.message);
    }
    text + &notes(review, contract)
}

/// The title of each finding that a pass leaves standing, one a line.
fn notes(review: &Review, contract: &Contract) -> String {
    const LISTED: usize = 12;
    let notes: Vec<_> = review
        .findings
        .iter()
        .filter(|finding| !finding.state.is_closed())
        .collect();
    if notes.is_empty() {
        return String::new();
    }
    let mut text = format!(
        " It leaves {} (`codex-peek findings`):",
        count(notes.len(), "note")
    );
    for note in notes.iter().take(LISTED) {
        text += &format!("\n{}", head(&note.headline(&contract.language), 200));
    }
    if notes.len() > LISTED {
        text += &format!("\nand {} more", notes.len() - LISTED);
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
    pub fn explain(&self, contract: &Contract) -> String {
        const DECIDE: &str =
            "See `codex-peek findings`, then ask for a fix or run `codex-peek waive`.";
        const RETRY: &str = "run `codex-peek review`";
        const OFF: &str = "`codex-peek off` turns the gate off.";
        let sentence = |text: &str| one_line(text.trim_end_matches('.'), 600);
        match self {
            Self::Unavailable { cause, remedy } => {
                format!("The reviewer is unavailable: {}. {}, then {RETRY}. {OFF}", sentence(cause), sentence(remedy))
            }
            Self::CoolingDown(cause) => {
                format!("The reviewer was unavailable a moment ago: {}. To try it now, {RETRY}. {OFF}", sentence(cause))
            }
            Self::Inconclusive(reason) => {
                format!("The review is inconclusive: {}. To try again, {RETRY}.", sentence(reason))
            }
            Self::SetAside(findings) => findings.iter().take(5).map(set_aside).collect::<String>() + DECIDE,
            Self::RoundsSpent(findings) if findings.is_empty() => {
                format!("The latest changes came after the last round. To have them reviewed, {RETRY}.")
            }
            Self::RoundsSpent(findings) => {
                format!(
                    "Still open after {}: {}. {DECIDE}",
                    count(contract.gate.rounds as usize, "round"),
                    ids(findings)
                )
            }
            Self::NoProgress(findings) => format!("The implementer did not act on {}. {DECIDE}", ids(findings)),
            Self::ChecklistMissing => {
                format!("The implementer did not report on its rules. To review the work anyway, {RETRY}.")
            }
            Self::CheckFails(check) => format!("The check {} fails. Once it passes, {RETRY}.", command(check)),
            Self::NothingChecked => {
                "There is no reviewer, and no check applies to this change. Add one to `gate.checks`, \
                                     or set `reviewer.agent`."
                    .into()
            }
            Self::KeptChanging => {
                format!(
                    "Files kept changing while they were checked. Put generated ones in `gate.ignore`, then {RETRY}."
                )
            }
            Self::Left(places) => {
                let each = places.iter().map(|(place, paths)| {
                    format!(
                        "Work on {} was left in {} during this turn. ",
                        first_few(paths.iter()),
                        one_line(place, 200)
                    )
                });
                format!("{}Bring it back and {RETRY}.", each.collect::<String>())
            }
            Self::OtherWork => "Other work here has no pass; `codex-peek status` lists it.".into(),
        }
    }

    /// The red alert that says the same.
    pub fn alert(&self, contract: &Contract) -> Alert {
        let kind = match self {
            Self::Unavailable { .. } | Self::CoolingDown(_) => AlertKind::Unavailable,
            Self::Inconclusive(_) => AlertKind::Inconclusive,
            Self::CheckFails(_) => AlertKind::Fail,
            _ => AlertKind::Unverified,
        };
        Alert::new(kind, self.explain(contract))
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
        return format!("{} {how} ({title}). ", finding.id);
    };
    let why = one_line(&reply.text, 200);
    let stop = if why.ends_with(['.', '?', '!', '…']) {
        ""
    } else {
        "."
    };
    format!("{} {how} ({title}): {why}{stop} ", finding.id)
}

fn command(text: &str) -> String {
    format!("`{}`", one_line(text, 200))
}

fn ids(findings: &[Finding]) -> String {
    head(&joined(findings.iter().map(|finding| finding.id)), 200).into_owned()
}
