//! The user's word that findings, or all work without a pass, may stay as they are.

use std::str::FromStr;

use jiff::Timestamp;

use super::{Ledger, Record};
use crate::{Change, Contract, Finding, FindingId, FindingState, Proof, Subject, secrets::mask};

/// What people write around and between the ids of a list.
const SEPARATORS: &str = ",;:./&+#()[]\"'`";

/// A finding that does not exist or has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not an open finding in this worktree")]
pub struct UnknownFinding(pub FindingId);

/// A waiver as a person types it: any ids, then the reason.
///
/// No ids waive everything, so text that may have been meant to name a finding is refused.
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
    let id = text[..end].parse().ok()?;
    // A range is not read, since `F1..F3` could as well be two ids.
    let rest = &text[end..];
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
    const NOUNS: &[&str] = &[
        "f", "finding", "findings", "issue", "issues", "item", "no", "number", "one", "point",
    ];
    const NUMBERS: &[&str] = &[
        "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    ];
    const ORDINALS: &[&str] = &[
        "first", "second", "third", "fourth", "fifth", "last", "1st", "2nd", "3rd", "other",
    ];
    const SEVERITIES: &[&str] = &["p0", "p1", "p2", "p3"];

    let lower: String = text.to_lowercase().chars().map(narrow).collect();
    let words: Vec<_> = words(&lower).collect();
    let picks_some = |pair: &[&str]| {
        // A longer number is that of a ticket.
        let is_small_number =
            (is_number(pair[1]) && pair[1].len() <= 2) || NUMBERS.contains(&pair[1]);
        let is_numbered = NOUNS.contains(&pair[0]) && is_small_number && pair != ["no", "one"];
        let is_long_id = matches!(pair[0], "f" | "finding" | "findings") && is_number(pair[1]);
        let is_counted = ORDINALS.contains(&pair[0]) && NOUNS.contains(&pair[1]);
        let is_exception = matches!(pair, ["all" | "everything", "but" | "except"]);
        is_numbered || is_long_id || is_counted || is_exception
    };
    words.first().is_some_and(|word| is_number(word))
        || words
            .iter()
            .any(|word| starts_like_an_id(word) || SEVERITIES.contains(word))
        || words.windows(2).any(picks_some)
}

/// The ASCII letter or digit for a full-width one, which East Asian keyboards type.
fn narrow(letter: char) -> char {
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
        snapshot: u64,
        now: Timestamp,
    ) -> Result<(Vec<Finding>, Option<Proof>), UnknownFinding> {
        if let Some(&id) = ids
            .iter()
            .find(|id| self.findings().all(|finding| finding.id != **id))
        {
            return Err(UnknownFinding(id));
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
        self.debt.settle(&covered, snapshot);
        self.requested_edits
            .forget_awake(|path| covered.get(path).is_some());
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

    fn close_as_waived(&mut self, ids: &[FindingId], reason: &str) -> Vec<Finding> {
        let lists = self
            .turns
            .values_mut()
            .map(|progress| &mut progress.text_findings)
            .chain([&mut self.findings]);
        let is_waived = |finding: &mut Finding| ids.is_empty() || ids.contains(&finding.id);
        let mut waived: Vec<_> = lists
            .flat_map(|list| list.extract_if(.., is_waived))
            .collect();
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

    /// The work that nothing holds any more, now that the findings `waived` are closed.
    fn freed_by(&self, waived: &[Finding], contract: &Contract) -> Change {
        let is_about_a_change = waived
            .iter()
            .any(|finding| finding.subject == Subject::Change);
        let is_still_held = self
            .findings
            .iter()
            .any(|finding| finding.is_serious(contract.gate.block_on));
        match &self.last_review {
            Some(last) if last.held_by_findings && is_about_a_change && !is_still_held => {
                let mut judged = self.requested_edits.change();
                judged.retain(|path, _| self.judged_edits.contains(path));
                judged.into_iter().chain(last.change.clone()).collect()
            }
            _ => Change::default(),
        }
    }
}
