//! The shapes `consensus` and `panel`: points are raised apart, matched, and put to those who did not raise them.

use std::{cmp::Reverse, fmt};

use codex_peek_contract::{
    Remark, ReviewAnswer, Severity,
    text::{cleaned, joined, quoted},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Agenda, Seat, Shape,
    likeness::{is_same_fault, says_the_same},
    sitting::Sitting,
};
use crate::{
    agent::answer::{list, object, typed},
    sys::Result,
};

const VIEWPOINTS: [&str; 8] = [
    "correctness",
    "security",
    "maintenance",
    "performance",
    "users",
    "operations",
    "testing",
    "cost",
];
/// Keeps the second round's prompt bounded.
const POINTS_OF_A_MEMBER: usize = 40;

const ON_A_CHANGE: &str = "Review the change. In `findings`, report only faults that it brings in, each with a concrete \
    case that goes wrong in `scenario`. P0 loses data or opens a hole, P1 is wrong in ordinary use, P2 in a rare case, \
    P3 is taste. Finding nothing is a good result.";
const ON_A_QUESTION: &str = "Answer the question below in `summary`. In `findings`, state your conclusion and each claim that \
    it rests on, one each: the claim in `title`, the evidence in `scenario`, what to do in `fix`. Your conclusion is \
    P1, and so is a claim that decides it; P2 matters less, and P3 is taste.";
const CITING: &str = "`quote` is copied exactly from `file`, a path from the project's root; `file`, `line` and `quote` \
    may be null. `questions` are those that only the user can answer.";
const BALLOT: &str = "Other agents raised the points below, and you did not. Check each against the code and vote on it. \
    Agree only if you find it true, not because someone said it.";

/// How many of all the members, missing ones included, stand behind a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    /// All.
    Unanimous,
    /// More than half.
    Majority,
    /// Half or fewer.
    Minority,
}

impl fmt::Display for Support {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Where one member stands on a point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vote {
    /// Who.
    pub member: String,
    /// The severity that it gave, if it raised the point by itself.
    pub raised: Option<Severity>,
    /// Its own title and case for the point, or why it voted so.
    pub reason: String,
}

/// A finding or a recommendation, with who stands behind it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// What was said, with the worst severity that anyone gave it.
    #[serde(flatten)]
    pub remark: Remark,
    /// How many agree.
    pub support: Support,
    /// Those who raised it or voted for it.
    pub agree: Vec<Vote>,
    /// Those who voted against it.
    pub disagree: Vec<Vote>,
    /// Those who are missing or gave no vote.
    pub silent: Vec<String>,
}

#[derive(Deserialize)]
struct Opinion {
    findings: Vec<Remark>,
    #[serde(default)]
    questions: Vec<String>,
    summary: String,
}

#[derive(Deserialize)]
struct Ballot {
    votes: Vec<Cast>,
}

#[derive(Deserialize)]
struct Cast {
    n: usize,
    agree: bool,
    reason: String,
}

impl Point {
    fn has_vote(&self, member: &str) -> bool {
        self.agree
            .iter()
            .chain(&self.disagree)
            .any(|vote| vote.member == member)
    }
}

impl Sitting<'_> {
    pub fn vote(&mut self, agenda: &Agenda, check_citation: impl Fn(&mut Remark)) -> Result<()> {
        let viewpoints = agenda
            .viewpoints
            .iter()
            .map(|text| cleaned(text))
            .chain(VIEWPOINTS.map(Into::into));
        for (seat, viewpoint) in self.result.members.iter_mut().zip(viewpoints) {
            seat.viewpoint = (agenda.shape == Shape::Panel).then_some(viewpoint);
        }
        self.gather(agenda, check_citation)?;
        self.put_to_the_others()?;
        self.count(agenda);
        Ok(())
    }

    fn gather(&mut self, agenda: &Agenda, check_citation: impl Fn(&mut Remark)) -> Result<()> {
        let findings =
            serde_json::from_str::<Value>(ReviewAnswer::SCHEMA).unwrap_or_default()["properties"]["findings"].take();
        let schema = object(
            json!({"findings": findings, "questions": list(typed("string")), "summary": typed("string")}),
        );
        let task = |_, seat: &Seat| {
            let viewpoint = seat
                .viewpoint
                .as_ref()
                .map(|name| format!("Judge from this viewpoint: {name}. "));
            let task = if agenda.is_review() {
                ON_A_CHANGE
            } else {
                ON_A_QUESTION
            };
            Some(format!("{}{task} {CITING}", viewpoint.unwrap_or_default()))
        };
        for (seat, mut opinion) in self.round::<Opinion>(&schema, task, |_| Ok(()))? {
            let (member, result) = (self.name(seat), &mut self.result);
            result.gaps.extend(match opinion.findings.len() {
                // There is then nothing to vote on, and opposite answers would look like agreement.
                0 if !agenda.is_review() => Some(format!(
                    "{member} stated no conclusion for the others to check."
                )),
                ..=POINTS_OF_A_MEMBER => None,
                many => Some(format!(
                    "{member} raised {many} points, of which only the worst 40 were kept."
                )),
            });
            opinion.findings.sort_by_key(|remark| remark.severity);
            opinion.findings.truncate(POINTS_OF_A_MEMBER);
            result.members[seat].summary = cleaned(&opinion.summary);
            for question in opinion
                .questions
                .iter()
                .take(POINTS_OF_A_MEMBER)
                .map(|text| cleaned(text))
            {
                let is_new = !question.is_empty()
                    && !result
                        .questions
                        .iter()
                        .any(|known| says_the_same(known, &question));
                result.questions.extend(is_new.then_some(question));
            }
            for mut remark in opinion.findings {
                check_citation(&mut remark);
                let vote = Vote {
                    member: member.clone(),
                    raised: Some(remark.severity),
                    reason: format!("{}: {}", remark.title, remark.scenario),
                };
                let mut others = result
                    .points
                    .iter_mut()
                    .filter(|point| !point.has_vote(&member));
                // Opposite conclusions cite the same code in nearly the same words.
                let is_same = |known: &Remark| {
                    if agenda.is_review() {
                        is_same_fault(known, &remark)
                    } else {
                        says_the_same(&known.title, &remark.title)
                    }
                };
                if let Some(point) = others.find(|point| is_same(&point.remark)) {
                    point.remark.severity = point.remark.severity.min(remark.severity);
                    point.agree.push(vote);
                } else {
                    let (agree, disagree, silent) = (vec![vote], Vec::new(), Vec::new());
                    result.points.push(Point {
                        remark,
                        support: Support::Minority,
                        agree,
                        disagree,
                        silent,
                    });
                }
            }
        }
        Ok(())
    }

    fn put_to_the_others(&mut self) -> Result<()> {
        let cast = object(
            json!({"n": typed("integer"), "agree": typed("boolean"), "reason": typed("string")}),
        );
        let mut points = std::mem::take(&mut self.result.points);
        let task = |_, seat: &Seat| {
            let open = points
                .iter()
                .zip(1..)
                .filter(|(point, _)| !point.has_vote(&seat.member.to_string()));
            let open: String = open
                .map(|(point, n)| format!("{n}. {}\n", point.remark.describe("en", 1000)))
                .collect();
            (!open.is_empty()).then(|| format!("{BALLOT}\n{}", quoted(&open, usize::MAX)))
        };
        for (seat, Ballot { votes }) in
            self.round(&object(json!({"votes": list(cast)})), task, |_| Ok(()))?
        {
            let member = self.name(seat);
            for Cast { n, agree, reason } in votes {
                if let Some(point) = points
                    .get_mut(n.wrapping_sub(1))
                    .filter(|point| !point.has_vote(&member))
                {
                    let side = if agree {
                        &mut point.agree
                    } else {
                        &mut point.disagree
                    };
                    side.push(Vote {
                        member: member.clone(),
                        raised: None,
                        reason: cleaned(&reason),
                    });
                }
            }
        }
        self.result.points = points;
        Ok(())
    }

    fn count(&mut self, agenda: &Agenda) {
        let (result, block_on) = (&mut self.result, self.contract.gate.block_on);
        result
            .points
            .sort_by_key(|point| (point.remark.severity, Reverse(point.agree.len())));
        // Answers to a question have no severity of their own, so the worst that was given marks the conclusions.
        let conclusions = result.points.first().filter(|_| !agenda.is_review());
        let deciding =
            conclusions.map_or(block_on, |first| first.remark.severity.max(Severity::P1));
        for (point, n) in result.points.iter_mut().zip(1..) {
            let silent: Vec<_> = result
                .members
                .iter()
                .filter(|seat| !point.has_vote(&seat.member.to_string()))
                .collect();
            point.silent = silent.iter().map(|seat| seat.member.to_string()).collect();
            point.support = match point.agree.len() {
                all if all == result.members.len() => Support::Unanimous,
                some if some * 2 > result.members.len() => Support::Majority,
                _ => Support::Minority,
            };
            let skipping = joined(
                silent
                    .iter()
                    .filter(|seat| seat.missing.is_none())
                    .map(|seat| &seat.member),
            );
            result.gaps.extend(
                (!skipping.is_empty()).then(|| format!("No vote on point {n} from {skipping}.")),
            );
            let is_deciding = point.remark.severity <= deciding;
            result.blocks |= is_deciding && agenda.is_review();
            if is_deciding && !point.disagree.is_empty() {
                let [agree, disagree] = [&point.agree, &point.disagree]
                    .map(|side| joined(side.iter().map(|vote| &vote.member)));
                result
                    .disagreements
                    .push(format!("Point {n}: {agree} for, {disagree} against."));
            }
        }
    }
}
