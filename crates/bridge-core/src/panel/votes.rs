//! The shapes `consensus` and `panel`: each member raises points by itself, equal points are merged, and the members
//! vote on those that they did not raise.

use std::{cmp::Reverse, fmt};

use codex_peek_contract::{
    Remark, ReviewAnswer, Severity,
    text::{cleaned, joined, quoted},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Agenda, PanelResult, Seat, Shape,
    matching::{is_same_fault, says_the_same},
    meeting::Meeting,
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
const MAX_POINTS_PER_MEMBER: usize = 40;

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
    /// The member's name.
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

/// A member's answer in the first round.
#[derive(Deserialize)]
struct Opinion {
    findings: Vec<Remark>,
    #[serde(default)]
    questions: Vec<String>,
    summary: String,
}

/// A member's answer in the second round.
#[derive(Deserialize)]
struct Ballot {
    votes: Vec<Cast>,
}

/// One vote on a ballot.
#[derive(Deserialize)]
struct Cast {
    /// The point's number in the prompt, from 1.
    n: usize,
    agree: bool,
    reason: String,
}

impl Point {
    fn is_twin_of(&self, other: &Self) -> bool {
        let is_on_one_line = self.remark.line.is_some()
            && self.remark.line == other.remark.line
            && self.remark.file == other.remark.file;
        is_on_one_line && self.is_seconded_in(other) && other.is_seconded_in(self)
    }

    /// Whether no one is against this point, and all who raised it have voted for `other` without raising that too.
    fn is_seconded_in(&self, other: &Self) -> bool {
        let seconds = |member: &str| {
            other
                .agree
                .iter()
                .any(|vote| vote.member == member && vote.raised.is_none())
        };
        let mut raisers = self.agree.iter().filter(|vote| vote.raised.is_some());
        self.disagree.is_empty() && raisers.all(|vote| seconds(&vote.member))
    }

    fn has_vote(&self, member: &str) -> bool {
        self.agree
            .iter()
            .chain(&self.disagree)
            .any(|vote| vote.member == member)
    }
}

/// Makes one point of two that are most likely one fault in different words: different members have raised them on
/// the same line, and each of those has agreed with the other's. Each member's own words stay in its vote.
fn merge_twins(points: Vec<Point>) -> Vec<Point> {
    let mut merged = Vec::<Point>::new();
    for point in points {
        let Some(twin) = merged.iter_mut().find(|known| known.is_twin_of(&point)) else {
            merged.push(point);
            continue;
        };
        twin.remark.severity = twin.remark.severity.min(point.remark.severity);
        for vote in point.agree {
            match twin
                .agree
                .iter_mut()
                .find(|known| known.member == vote.member)
            {
                Some(known) if vote.raised.is_some() => *known = vote,
                Some(_) => {}
                None => twin.agree.push(vote),
            }
        }
    }
    merged
}

impl Support {
    fn of(agreeing: usize, member_count: usize) -> Self {
        if agreeing == member_count {
            Self::Unanimous
        } else if agreeing * 2 > member_count {
            Self::Majority
        } else {
            Self::Minority
        }
    }
}

impl Opinion {
    fn schema() -> Value {
        // The review schema is a constant, so it always parses.
        let mut review: Value = serde_json::from_str(ReviewAnswer::SCHEMA).unwrap_or_default();
        let findings = review["properties"]["findings"].take();
        object(json!({
            "findings": findings,
            "questions": list(typed("string")),
            "summary": typed("string"),
        }))
    }
}

impl Ballot {
    fn schema() -> Value {
        let vote = object(json!({
            "n": typed("integer"),
            "agree": typed("boolean"),
            "reason": typed("string"),
        }));
        object(json!({"votes": list(vote)}))
    }
}

impl Meeting<'_> {
    /// Holds both rounds, and leaves the points and their votes in the result.
    pub fn vote(&mut self, agenda: &Agenda, check_citation: impl Fn(&mut Remark)) -> Result<()> {
        if agenda.shape == Shape::Panel {
            self.assign_viewpoints(agenda);
        }
        self.ask_for_opinions(agenda, check_citation)?;
        self.ask_for_votes()?;
        self.count_votes(agenda);
        Ok(())
    }

    fn assign_viewpoints(&mut self, agenda: &Agenda) {
        let chosen = agenda.viewpoints.iter().map(|text| cleaned(text));
        let viewpoints = chosen.chain(VIEWPOINTS.map(String::from));
        for (seat, viewpoint) in self.result.members.iter_mut().zip(viewpoints) {
            seat.viewpoint = Some(viewpoint);
        }
    }

    /// The first round, in which each member answers without seeing the others.
    fn ask_for_opinions(
        &mut self,
        agenda: &Agenda,
        check_citation: impl Fn(&mut Remark),
    ) -> Result<()> {
        let opinions = self.round::<Opinion>(
            &Opinion::schema(),
            |seat| Some(opinion_task(agenda, seat)),
            |_| Ok(()),
        )?;

        for (seat, mut opinion) in opinions {
            let member = self.member_name(seat);
            let result = &mut self.result;
            result.members[seat].summary = cleaned(&opinion.summary);
            add_questions(result, &opinion.questions);

            let raised = opinion.findings.len();
            if raised == 0 && agenda.has_question() {
                // With nothing to vote on, opposite answers would look like agreement.
                result.gaps.push(format!(
                    "{member} stated no conclusion for the others to check."
                ));
            } else if raised > MAX_POINTS_PER_MEMBER {
                result.gaps.push(format!(
                    "{member} raised {raised} points, of which only the worst 40 were kept."
                ));
            }

            opinion.findings.sort_by_key(|remark| remark.severity);
            opinion.findings.truncate(MAX_POINTS_PER_MEMBER);
            for mut remark in opinion.findings {
                check_citation(&mut remark);
                add_point(&mut result.points, agenda, &member, remark);
            }
        }
        Ok(())
    }

    /// The second round, in which each member votes on the points that it did not raise.
    fn ask_for_votes(&mut self) -> Result<()> {
        // The round borrows the whole meeting, so the points are taken out of it meanwhile.
        let mut points = std::mem::take(&mut self.result.points);
        let ballots = self.round::<Ballot>(
            &Ballot::schema(),
            |seat| ballot_task(&points, seat),
            |_| Ok(()),
        )?;

        for (seat, ballot) in ballots {
            let member = self.member_name(seat);
            for cast in &ballot.votes {
                add_vote(&mut points, &member, cast);
            }
        }
        self.result.points = merge_twins(points);
        Ok(())
    }

    /// Sorts the points, works out the support of each, and notes missing votes and disagreements.
    fn count_votes(&mut self, agenda: &Agenda) {
        let result = &mut self.result;
        result
            .points
            .sort_by_key(|point| (point.remark.severity, Reverse(point.agree.len())));

        // Severities sort worst first. The answer to a question has no severity of its own, so the conclusions are
        // taken to be the points with the worst severity that was given, and all that are P1 or worse.
        let deciding_severity = match result.points.first() {
            Some(worst) if agenda.has_question() => worst.remark.severity.max(Severity::P1),
            _ => self.contract.gate.block_on,
        };

        for (point, number) in result.points.iter_mut().zip(1..) {
            point.support = Support::of(point.agree.len(), result.members.len());

            let mut abstaining = Vec::new();
            for seat in &result.members {
                let member = seat.member.to_string();
                if point.has_vote(&member) {
                    continue;
                }
                if seat.is_present() {
                    abstaining.push(member.clone());
                }
                point.silent.push(member);
            }
            if !abstaining.is_empty() {
                result.gaps.push(format!(
                    "No vote on point {number} from {}.",
                    joined(abstaining)
                ));
            }

            let is_deciding = point.remark.severity <= deciding_severity;
            if is_deciding && !agenda.has_question() {
                result.blocks = true;
            }
            if is_deciding && !point.disagree.is_empty() {
                let agree = voters(&point.agree);
                let disagree = voters(&point.disagree);
                result
                    .disagreements
                    .push(format!("Point {number}: {agree} for, {disagree} against."));
            }
        }
    }
}

fn opinion_task(agenda: &Agenda, seat: &Seat) -> String {
    let task = if agenda.has_question() {
        ON_A_QUESTION
    } else {
        ON_A_CHANGE
    };
    match &seat.viewpoint {
        Some(viewpoint) => format!("Judge from this viewpoint: {viewpoint}. {task} {CITING}"),
        None => format!("{task} {CITING}"),
    }
}

/// Lists the points that the member has yet to vote on. Returns `None` if there are none.
fn ballot_task(points: &[Point], seat: &Seat) -> Option<String> {
    let member = seat.member.to_string();
    let mut listing = String::new();
    for (point, number) in points.iter().zip(1..) {
        if !point.has_vote(&member) {
            listing += &format!("{number}. {}\n", point.remark.describe("en", 1000));
        }
    }

    if listing.is_empty() {
        return None;
    }
    Some(format!("{BALLOT}\n{}", quoted(&listing, usize::MAX)))
}

/// Adds the questions that nobody has asked yet.
fn add_questions(result: &mut PanelResult, questions: &[String]) {
    for question in questions.iter().take(MAX_POINTS_PER_MEMBER) {
        let question = cleaned(question);
        let is_known = result
            .questions
            .iter()
            .any(|known| says_the_same(known, &question));
        if !is_known && !question.is_empty() {
            result.questions.push(question);
        }
    }
}

/// Counts `remark` as a vote for the same point of another member, or else adds it as a new point.
fn add_point(points: &mut Vec<Point>, agenda: &Agenda, member: &str, remark: Remark) {
    let vote = Vote {
        member: member.to_owned(),
        raised: Some(remark.severity),
        reason: format!("{}: {}", remark.title, remark.scenario),
    };
    let same_point = points
        .iter_mut()
        .find(|point| !point.has_vote(member) && is_same_point(agenda, &point.remark, &remark));

    match same_point {
        Some(point) => {
            point.remark.severity = point.remark.severity.min(remark.severity);
            point.agree.push(vote);
        }
        None => points.push(Point {
            remark,
            support: Support::Minority,
            agree: vec![vote],
            disagree: Vec::new(),
            silent: Vec::new(),
        }),
    }
}

fn is_same_point(agenda: &Agenda, one: &Remark, other: &Remark) -> bool {
    if agenda.has_question() {
        // Opposite conclusions cite the same code in nearly the same words, so only equal titles match.
        says_the_same(&one.title, &other.title)
    } else {
        is_same_fault(one, other)
    }
}

/// Records a vote, unless it names no point or the member has already voted on that point.
fn add_vote(points: &mut [Point], member: &str, cast: &Cast) {
    let Some(point) = cast
        .n
        .checked_sub(1)
        .and_then(|index| points.get_mut(index))
    else {
        return;
    };
    if point.has_vote(member) {
        return;
    }

    let vote = Vote {
        member: member.to_owned(),
        raised: None,
        reason: cleaned(&cast.reason),
    };
    if cast.agree {
        point.agree.push(vote);
    } else {
        point.disagree.push(vote);
    }
}

fn voters(votes: &[Vote]) -> String {
    joined(votes.iter().map(|vote| &vote.member))
}
