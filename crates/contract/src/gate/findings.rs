//! Updating the findings from the implementer's replies and from the reviewers' answers.

use super::{Record, decider::Decider};
use crate::{
    Change, EarlierStatus, Finding, FindingId, FindingState, Remark, ReplyKind, ReviewAnswer,
    RuleReport, RuleStatus, Severity, Subject,
    replies::{finding_replies, mentioned_findings},
};

/// What one member answered in a round.
pub(super) struct MemberAnswer<'a> {
    pub name: String,
    /// `None` if the member was unavailable or its answer was unreadable.
    pub answer: Option<&'a ReviewAnswer>,
}

/// The findings after the answers of a round have been applied.
pub(super) struct RoundFindings {
    /// Those that the round closed, kept or opened.
    pub findings: Vec<Finding>,
    /// Whether a member that answered raised or upheld a finding that blocks.
    pub fails: bool,
}

/// What one answer says about an earlier finding.
struct Ruling {
    state: FindingState,
    reason: Option<String>,
}

impl Decider<'_> {
    /// Attaches the replies in the implementer's message to their findings.
    pub fn apply_replies(&mut self, subject: Subject) {
        let mut replies = finding_replies(self.turn.message);
        let block_on = self.contract.gate.block_on;

        let mentioned = mentioned_findings(self.turn.message);

        let mut set_aside_a_blocker = false;
        let mut has_unread_reply = false;
        for finding in self.findings(subject) {
            let Some(reply) = replies.remove(&finding.id) else {
                has_unread_reply |= finding.blocks(block_on) && mentioned.contains(&finding.id);
                continue;
            };
            let was_blocking = finding.blocks(block_on);
            finding.state = match reply.kind {
                ReplyKind::Parked => FindingState::Parked,
                ReplyKind::AskUser => FindingState::AskUser,
                ReplyKind::Fixed | ReplyKind::Disputed => FindingState::Open,
            };
            finding.reply = Some(reply);
            set_aside_a_blocker |= was_blocking && finding.is_set_aside();
        }

        // The reviewer gets the whole message, and can read what we cannot.
        self.progress.has_news |= has_unread_reply && subject != Subject::Plan;

        if set_aside_a_blocker && subject == Subject::Change {
            self.ledger.note_set_aside_work();
            // The files that the turn has changed since the review may contain the fault as well.
            let debt = self.ledger.debt();
            self.ledger.set_aside_paths.extend(debt.paths().cloned());
        }
    }

    /// Closes the findings that the answers close, and numbers the ones that they add.
    pub fn apply_answers(
        &mut self,
        subject: Subject,
        change: &Change,
        answers: &[MemberAnswer<'_>],
    ) -> RoundFindings {
        let block_on = self.contract.gate.block_on;
        let since_last_round = self.since_last_round(subject, change);
        let mut findings = std::mem::take(self.findings(subject));
        let mut fails = false;

        for finding in &mut findings {
            let is_upheld = apply_rulings(finding, answers);
            fails |= is_upheld && finding.blocks(block_on);
        }

        for member in answers {
            let Some(answer) = member.answer else {
                continue;
            };
            for (remark, rule) in self.remarks_of(answer) {
                let late = rule.is_none() && is_late(&remark, since_last_round.as_ref());
                let finding = self.find_or_open(&mut findings, subject, remark, rule, late);
                if !finding.by.contains(&member.name) {
                    finding.by.push(member.name.clone());
                }
                fails |= finding.blocks(block_on);
            }
        }

        for finding in findings.iter().cloned() {
            if finding.state.is_closed() {
                self.ledger.records.push(Record::Closed(finding));
            } else {
                self.findings(subject).push(finding);
            }
        }
        RoundFindings { findings, fails }
    }

    /// The new remarks of `answer`, followed by one for each broken rule, which comes with the rule's number.
    fn remarks_of(&self, answer: &ReviewAnswer) -> Vec<(Remark, Option<u32>)> {
        let mut remarks = Vec::new();
        for remark in &answer.findings {
            remarks.push((remark.clone(), None));
        }
        for report in &answer.rules {
            if report.status == RuleStatus::Broken {
                remarks.push((self.broken_rule_remark(report), Some(report.n)));
            }
        }
        remarks
    }

    /// The finding that `remark` repeats, or else a new one with the next number.
    fn find_or_open<'f>(
        &mut self,
        findings: &'f mut Vec<Finding>,
        subject: Subject,
        remark: Remark,
        rule: Option<u32>,
        late: bool,
    ) -> &'f mut Finding {
        if let Some(index) = findings.iter().position(|known| repeats(&remark, known)) {
            let known = &mut findings[index];
            known.late &= late;
            return known;
        }

        self.ledger.last_finding += 1;
        findings.push_mut(Finding {
            id: FindingId(self.ledger.last_finding),
            state: FindingState::Open,
            subject,
            remark,
            rule,
            by: Vec::new(),
            late,
            reply: None,
            resolution: None,
            user_answer: None,
            forgotten: false,
        })
    }

    fn broken_rule_remark(&self, report: &RuleReport) -> Remark {
        let rule = (report.n as usize)
            .checked_sub(1)
            .and_then(|index| self.contract.reviewer.rules.get(index))
            .map_or("(no such rule)", String::as_str);
        Remark {
            severity: self.contract.gate.block_on,
            title: format!("Rule {} is broken: {rule}", report.n),
            file: None,
            line: None,
            quote: None,
            scenario: report.evidence.clone(),
            fix: String::new(),
            unconfirmed: false,
            cites_old_lines: false,
        }
    }
}

/// Updates an earlier finding from all answers, and returns whether a member that answered upholds it.
///
/// The finding closes only if every owner closes it and no other member keeps it open. Its owners are the members
/// that raised it, or all members if none of those is still a reviewer.
fn apply_rulings(finding: &mut Finding, answers: &[MemberAnswer<'_>]) -> bool {
    let has_owner = answers
        .iter()
        .any(|member| finding.by.contains(&member.name));
    let mut closing = None;
    let mut reason_to_keep = None;
    let mut is_upheld = false;
    let mut owner_is_missing = false;

    for member in answers {
        let is_owner = !has_owner || finding.by.contains(&member.name);
        let Some(answer) = member.answer else {
            owner_is_missing |= is_owner;
            continue;
        };
        match ruling(answer, finding) {
            Some(ruling) if ruling.state.is_closed() => {
                if is_owner && closing.is_none() {
                    closing = Some(ruling);
                }
            }
            Some(ruling) => {
                reason_to_keep = ruling.reason;
                is_upheld = true;
            }
            // An owner that does not mention its finding leaves it open.
            None => is_upheld |= is_owner,
        }
    }

    match closing {
        Some(ruling) if !is_upheld && !owner_is_missing => {
            finding.state = ruling.state;
            finding.resolution = ruling.reason;
        }
        _ => finding.resolution = reason_to_keep,
    }
    // The implementer's reply is kept until every owner has seen it.
    if finding.state == FindingState::Open && !owner_is_missing {
        finding.reply = None;
    }
    is_upheld
}

/// What `answer` says about an earlier finding, by its id or by its rule. `None` if it mentions neither.
fn ruling(answer: &ReviewAnswer, finding: &Finding) -> Option<Ruling> {
    let mention = answer
        .earlier
        .iter()
        .rfind(|earlier| earlier.id.parse() == Ok(finding.id));
    let rule_status = answer
        .rules
        .iter()
        .find(|report| Some(report.n) == finding.rule)
        .map(|report| report.status);

    let state = match (rule_status, mention.map(|mention| mention.status)) {
        (None, None) => return None,
        (Some(RuleStatus::Broken), _) | (_, Some(EarlierStatus::Open)) => finding.state,
        (_, Some(EarlierStatus::Withdrawn)) => FindingState::Withdrawn,
        _ => FindingState::Fixed,
    };
    Some(Ruling {
        state,
        reason: mention.map(|mention| mention.reason.clone()),
    })
}

/// Whether `remark` says exactly what `known` says, and is no more severe. Remarks that are only similar stay
/// separate, since a wrong match would hide one from the implementer.
fn repeats(remark: &Remark, known: &Finding) -> bool {
    !known.state.is_closed()
        && known.remark.title == remark.title
        && known.remark.file == remark.file
        && known.remark.quote == remark.quote
        && known.remark.severity <= remark.severity
}

/// Whether a new remark is a mild one about code that has not changed since the last round. If such remarks blocked,
/// a turn would go on for as long as the reviewer kept looking.
fn is_late(remark: &Remark, since_last_round: Option<&Change>) -> bool {
    let Some(changed) = since_last_round else {
        return false;
    };
    if remark.severity < Severity::P2 {
        return false;
    }

    match &remark.file {
        Some(file) if !remark.unconfirmed => {
            !changed.contains(&file.as_str().into()) || remark.cites_old_lines
        }
        // A remark without a confirmed place is taken to be about the new code, if there is any.
        _ => changed.is_empty(),
    }
}
