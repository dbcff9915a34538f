//! From the answers of one or several reviewers to the findings that end, stay and begin.

use super::{Record, decide::Gate};
use crate::{
    Change, EarlierStatus, Finding, FindingId, FindingState, Remark, ReviewAnswer, RuleReport,
    RuleStatus, Severity, Subject,
};

/// A member's name, and its answer unless it gave none.
pub(super) type Voice<'a> = (String, Option<&'a ReviewAnswer>);

/// What `answer` makes of an earlier finding, if it speaks of it.
fn ruling(answer: &ReviewAnswer, finding: &Finding) -> Option<(FindingState, Option<String>)> {
    let said = answer
        .earlier
        .iter()
        .rev()
        .find(|earlier| earlier.id.parse() == Ok(finding.id));
    let rule = answer
        .rules
        .iter()
        .find(|report| Some(report.n) == finding.rule)
        .map(|report| report.status);
    let state = match (rule, said.map(|said| said.status)) {
        (None, None) => return None,
        (Some(RuleStatus::Broken), _) | (_, Some(EarlierStatus::Open)) => finding.state,
        (_, Some(EarlierStatus::Withdrawn)) => FindingState::Withdrawn,
        _ => FindingState::Fixed,
    };
    Some((state, said.map(|said| said.reason.clone())))
}

/// A finding ends when no member keeps it, and every member that raised it ends it. Returns whether a member that
/// answered stands by it.
fn rule_on(finding: &mut Finding, voices: &[Voice<'_>]) -> bool {
    let has_owner = voices.iter().any(|(name, _)| finding.by.contains(name));
    let (mut ended, mut kept, mut is_upheld, mut is_unheard) = (None, None, false, false);
    for (name, answer) in voices {
        let is_owner = !has_owner || finding.by.contains(name);
        match answer.map(|answer| ruling(answer, finding)) {
            Some(Some((state, reason))) if state.is_closed() => {
                ended = ended.or(is_owner.then_some((state, reason)))
            }
            Some(Some((_, reason))) => (kept, is_upheld) = (reason, true),
            Some(None) => is_upheld |= is_owner,
            None => is_unheard |= is_owner,
        }
    }
    (finding.state, finding.resolution) = ended
        .filter(|_| !is_upheld && !is_unheard)
        .unwrap_or((finding.state, kept));
    finding
        .reply
        .take_if(|_| finding.state == FindingState::Open && !is_unheard);
    is_upheld
}

/// Whether a new remark is a mild one about code that has not changed since the last round. Such remarks would keep
/// a turn going for as long as the reviewer looks. On doubt it is about the new code.
fn is_late(remark: &Remark, since_last_round: Option<&Change>) -> bool {
    let Some(new) = since_last_round else {
        return false;
    };
    if remark.severity < Severity::P2 {
        return false;
    }
    match &remark.file {
        Some(file) if !remark.unconfirmed => {
            new.get(&file.as_str().into()).is_none() || remark.cites_old_lines
        }
        _ => new.is_empty(),
    }
}

impl Gate<'_> {
    /// Closes what the answers close and numbers what they add. Returns all of those and the ones that stay, and
    /// whether a member that answered stands by one that blocks.
    pub fn hear(
        &mut self,
        subject: Subject,
        change: &Change,
        voices: &[Voice<'_>],
    ) -> (Vec<Finding>, bool) {
        let since_last_round = self.since_last_round(subject, change);
        let (mut findings, block_on) = (
            std::mem::take(self.findings(subject)),
            self.contract.gate.block_on,
        );
        let mut fails = false;
        for finding in &mut findings {
            fails |= rule_on(finding, voices) && finding.blocks(block_on);
        }
        for (name, answer) in voices
            .iter()
            .filter_map(|(name, answer)| Some((name, (*answer)?)))
        {
            let broken = answer
                .rules
                .iter()
                .filter(|report| report.status == RuleStatus::Broken);
            let broken: Vec<_> = broken
                .map(|report| (self.broken_rule(report), Some(report.n)))
                .collect();
            for (remark, rule) in answer
                .findings
                .iter()
                .map(|remark| (remark.clone(), None))
                .chain(broken)
            {
                // Findings that are merely alike stay apart, since a wrong match would hide one from the implementer.
                let is_repeat = |known: &Finding| {
                    let said = &known.remark;
                    let is_same = (&said.title, &said.file, &said.quote)
                        == (&remark.title, &remark.file, &remark.quote);
                    !known.state.is_closed() && is_same && said.severity <= remark.severity
                };
                let known = findings.iter().position(is_repeat);
                let late = rule.is_none() && is_late(&remark, since_last_round.as_ref());
                let at = known.unwrap_or_else(|| {
                    self.ledger.last_finding += 1;
                    let (id, state, by) = (
                        FindingId(self.ledger.last_finding),
                        FindingState::Open,
                        Vec::new(),
                    );
                    findings.push(Finding {
                        id,
                        state,
                        subject,
                        remark,
                        rule,
                        by,
                        late,
                        reply: None,
                        resolution: None,
                    });
                    findings.len() - 1
                });
                let finding = &mut findings[at];
                finding.late &= late;
                finding
                    .by
                    .extend((!finding.by.contains(name)).then(|| name.clone()));
                fails |= finding.blocks(block_on);
            }
        }
        let (closed, staying): (Vec<_>, _) = findings
            .iter()
            .cloned()
            .partition(|finding| finding.state.is_closed());
        self.ledger
            .records
            .extend(closed.into_iter().map(Record::Closed));
        *self.findings(subject) = staying;
        (findings, fails)
    }

    fn broken_rule(&self, report: &RuleReport) -> Remark {
        let rule = (report.n as usize)
            .checked_sub(1)
            .and_then(|index| self.contract.reviewer.rules.get(index));
        Remark {
            severity: self.contract.gate.block_on,
            title: format!(
                "Rule {} is broken: {}",
                report.n,
                rule.map_or("(no such rule)", String::as_str)
            ),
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
