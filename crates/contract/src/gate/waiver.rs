//! Waivers: the user accepts some findings, or all work without a pass, as they are.

use std::{collections::BTreeSet, str::FromStr};

use jiff::Timestamp;

use super::{Ending, Ledger, Record, Unverified};
use crate::{
    Change, Contract, Finding, FindingId, FindingState, Proof, RepoPath, Subject, secrets::mask,
};

/// What people write around and between the ids of a list.
const SEPARATORS: &str = ",;:./&+#()[]\"'`";

/// A finding that does not exist or has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not an open finding in this worktree")]
pub struct UnknownFinding(pub FindingId);

/// A waiver as a person types it: any ids, then the reason.
///
/// A waiver without ids waives everything. Text that may have been meant to name a finding is therefore refused.
///
/// ```
/// use codex_peek_contract::{FindingId, WaiverText};
///
/// let waiver: WaiverText = "F1,F2: both are by design".parse()?;
/// assert_eq!(waiver.ids, [FindingId(1), FindingId(2)]);
/// assert_eq!(waiver.reason, "both are by design");
/// assert!("all but F3".parse::<WaiverText>().is_err());
/// # Ok::<(), codex_peek_contract::UnclearWaiver>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaiverText {
    /// The findings that it names.
    pub ids: Vec<FindingId>,
    /// The rest of the text.
    pub reason: String,
}

/// A waiver whose scope is in doubt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it is not clear which findings `{0}` means, so nothing was waived. Put each id first, as in `F1 F2 the reason`, \
     or give a reason that names no finding to waive everything"
)]
pub struct UnclearWaiver(String);

impl FromStr for WaiverText {
    type Err = UnclearWaiver;

    fn from_str(text: &str) -> Result<Self, UnclearWaiver> {
        let mut ids = Vec::new();
        let mut rest = text;
        while let Some((id, after)) = leading_id(rest) {
            ids.push(id);
            rest = after;
        }

        let is_unclear = if ids.is_empty() {
            may_name_a_finding(rest)
        } else {
            may_continue_the_list(rest)
        };
        if is_unclear {
            return Err(UnclearWaiver(crate::text::one_line(text, 80)));
        }

        if !ids.is_empty() {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ",;:.)]-–—".contains(c));
        }
        Ok(Self {
            ids,
            reason: rest.trim().to_owned(),
        })
    }
}

fn skip_separators(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(c));
    text.strip_prefix("and ").map_or(text, str::trim_start)
}

fn leading_id(text: &str) -> Option<(FindingId, &str)> {
    let text = skip_separators(text);
    let end = text
        .find(|c: char| !c.is_alphanumeric())
        .unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    let Ok(id) = word.parse() else {
        return None;
    };

    // A range is not read, since `F1..F3` could as well be two ids.
    if rest.starts_with("..") {
        None
    } else {
        Some((id, rest))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

fn starts_like_an_id(word: &str) -> bool {
    word.strip_prefix(['F', 'f'])
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether text with no id at its start has one elsewhere, or picks findings out in some other way, as `finding 2`,
/// `the second one`, `P2 only` and `all but 3` do.
fn may_name_a_finding(text: &str) -> bool {
    const SEVERITIES: &[&str] = &["p0", "p1", "p2", "p3"];

    let lower: String = text.to_lowercase().chars().map(to_half_width).collect();
    let words: Vec<_> = words(&lower).collect();

    let starts_with_number = words.first().is_some_and(|word| is_number(word));
    let has_id = words.iter().any(|word| starts_like_an_id(word));
    let has_severity = words.iter().any(|word| SEVERITIES.contains(word));
    let has_selection = words
        .windows(2)
        .any(|pair| selects_findings(pair[0], pair[1]));
    starts_with_number || has_id || has_severity || has_selection
}

/// Whether two neighbouring words pick out some findings, as `finding 2`, `second one` and `all but` do.
fn selects_findings(first: &str, second: &str) -> bool {
    const NOUNS: &[&str] = &[
        "f", "finding", "findings", "issue", "issues", "item", "no", "number", "one", "point",
    ];
    const NUMBERS: &[&str] = &[
        "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    ];
    const ORDINALS: &[&str] = &[
        "first", "second", "third", "fourth", "fifth", "last", "1st", "2nd", "3rd", "other",
    ];

    if first == "no" && second == "one" {
        return false;
    }

    // After a word such as `issue`, a longer number is more likely a ticket than a finding.
    let is_small_number = (is_number(second) && second.len() <= 2) || NUMBERS.contains(&second);
    let is_numbered = NOUNS.contains(&first) && is_small_number;
    let is_long_id = matches!(first, "f" | "finding" | "findings") && is_number(second);
    let is_counted = ORDINALS.contains(&first) && NOUNS.contains(&second);
    let is_exception = matches!(first, "all" | "everything") && matches!(second, "but" | "except");
    is_numbered || is_long_id || is_counted || is_exception
}

/// The ASCII letter or digit for a full-width one, which East Asian keyboards type.
fn to_half_width(letter: char) -> char {
    match letter {
        '！'..='～' => char::from_u32(u32::from(letter) - 0xfee0).unwrap_or(letter),
        _ => letter,
    }
}

/// Whether what follows the ids reads like more of them, as in `F1-F3`, `F1 to F3` or `F1,2`.
fn may_continue_the_list(rest: &str) -> bool {
    let is_attached = !rest.starts_with([' ', ':']);
    let mut words = words(rest).skip_while(|word| matches!(*word, "to" | "through"));
    words
        .next()
        .is_some_and(|word| starts_like_an_id(word) || (is_attached && is_number(word)))
}

impl Ledger {
    /// Closes the findings `ids` on the user's word, or with no ids every finding and all work without a pass. Waiving
    /// the last finding that held a change waives that change. Returns the findings, and the proof if work was waived.
    pub fn waive(
        &mut self,
        contract: &Contract,
        ids: &[FindingId],
        reason: &str,
        now: Timestamp,
    ) -> Result<(Vec<Finding>, Option<Proof>), UnknownFinding> {
        for &id in ids {
            if !self.findings().any(|finding| finding.id == id) {
                return Err(UnknownFinding(id));
            }
        }

        let reason = mask(reason);
        let waived = self.close_as_waived(ids, &reason);

        let covered = if ids.is_empty() {
            self.without_pass()
        } else {
            self.freed_by(&waived, contract)
        };
        if !ids.is_empty() && covered.is_empty() {
            return Ok((waived, None));
        }

        self.debt.settle(&covered);
        self.requested_edits.forget(|path| covered.contains(path));
        if ids.is_empty() {
            self.committed = Change::default();
        }
        self.last_review = None;
        if self.debt.is_empty() {
            self.interrupted = false;
            for progress in self.turns.values_mut() {
                progress.waive(&reason);
            }
            self.clear_red_alerts();
        }

        if covered.is_empty() {
            return Ok((waived, None));
        }
        let proof = Proof::of_waiver(now, covered, &reason, waived.clone(), contract.hash());
        self.records.push(Record::Proof(proof.clone()));
        Ok((waived, Some(proof)))
    }

    /// Waives what `turn` has done in `paths`, which hold no other work, and frees the turn.
    pub(crate) fn skip(
        &mut self,
        contract: &Contract,
        turn: &str,
        paths: &BTreeSet<RepoPath>,
        reason: &str,
        now: Timestamp,
    ) -> Ending {
        let mut covered = self.committed().overlaid_with(self.debt());
        covered.retain(|path, _| paths.contains(path));
        let about_it = self
            .findings
            .iter()
            .filter(|finding| self.paths_of(finding).is_subset(paths));
        let ids: Vec<_> = about_it.map(|finding| finding.id).collect();
        if let Some(progress) = self.turns.get_mut(turn) {
            progress.release();
        }

        let mut ending = Ending::Quiet;
        if !covered.is_empty() {
            // An empty list of ids would stand for every finding.
            let waived = if ids.is_empty() {
                Vec::new()
            } else {
                self.close_as_waived(&ids, reason)
            };
            self.debt.settle(&covered);
            self.committed.retain(|path, _| !paths.contains(path));
            self.last_review = None;
            if !self.has_work_without_pass() {
                self.clear_red_alerts();
            }
            ending = Ending::Skipped {
                files: covered.count_files(),
            };
            let proof = Proof::of_waiver(now, covered, reason, waived, contract.hash());
            self.records.push(Record::Proof(proof));
        }
        if self.has_work_without_pass() {
            return Ending::Incomplete {
                reason: Unverified::OtherWork,
                rest: Box::new(ending),
            };
        }
        ending
    }

    fn close_as_waived(&mut self, ids: &[FindingId], reason: &str) -> Vec<Finding> {
        let is_waived = |finding: &mut Finding| ids.is_empty() || ids.contains(&finding.id);
        let mut waived = Vec::new();
        for progress in self.turns.values_mut() {
            waived.extend(progress.text_findings.extract_if(.., is_waived));
        }
        waived.extend(self.findings.extract_if(.., is_waived));

        for finding in &mut waived {
            finding.state = FindingState::Waived;
            finding.resolution = Some(reason.to_owned());
            self.records.push(Record::Closed(finding.clone()));
        }
        if !self.findings.iter().any(Finding::is_set_aside) {
            self.set_aside_paths.clear();
        }
        waived
    }

    /// The work that only the findings `waived` kept from passing.
    fn freed_by(&self, waived: &[Finding], contract: &Contract) -> Change {
        let Some(last) = &self.last_review else {
            return Change::default();
        };
        let block_on = contract.gate.block_on;
        let is_about_a_change = waived
            .iter()
            .any(|finding| finding.subject == Subject::Change);
        let is_still_held = self
            .findings
            .iter()
            .any(|finding| finding.is_serious(block_on));
        if !last.held_by_findings || !is_about_a_change || is_still_held {
            return Change::default();
        }

        let mut judged = self.requested_edits.change.clone();
        judged.retain(|path, _| self.judged_edits.contains(path));
        judged.overlaid_with(last.change.clone())
    }
}
