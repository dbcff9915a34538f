//! The shape `debate`: each member scores the options, the top two get one rebuttal, and the scores rank them.

use std::{cmp::Reverse, str::FromStr};

use codex_peek_contract::{
    Hint,
    text::{cleaned, joined, one_line, quoted},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Agenda, Seat, matching::says_the_same, meeting::Meeting};
use crate::{
    agent::answer::{list, object, typed},
    sys::Result,
};

/// The most options, and the most criteria.
pub(super) const LIMIT: usize = 8;
/// How many of one member's proposals are considered.
const PROPOSALS_PER_MEMBER: usize = 4;
const DEFAULT_CRITERIA: [&str; 4] = [
    "fitness for the need",
    "simplicity",
    "ease of operation",
    "safety of the move",
];

const PROPOSE: &str = "Name the two to four serious options, each in a few words. Where the question names them, use \
    its words. Do not judge them yet.";
const SCORE: &str = "Score each option on each criterion, in their order, from 1 (worst) to 5 (best). In `reason` give \
    the strongest point for it and the strongest against.";
const REBUT: &str = "These two options lead. Below is what each agent said of them. In `reason`, rebut what is wrong \
    there, then score the two again. Change a score only for an argument that you have checked.";

/// What options are scored on, written `name` or `name=weight`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criterion {
    /// Its name.
    pub name: String,
    /// From 1 to 100.
    pub weight: u8,
}

impl FromStr for Criterion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, weight) = text.rsplit_once('=').unwrap_or((text, "1"));
        match weight.trim().parse() {
            Ok(weight @ 1..=100) if !name.trim().is_empty() => Ok(Self {
                name: name.trim().into(),
                weight,
            }),
            _ => Err(
                "expected a name, or a name with a weight from 1 to 100, as in `speed=2`".into(),
            ),
        }
    }
}

/// What one member made of one option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The member's name.
    pub member: String,
    /// From 1 to 5 for each criterion, after any rebuttal.
    pub scores: Vec<u8>,
    /// Their weighted mean, in hundredths.
    pub hundredths: u32,
    /// Its first judgement.
    pub reason: String,
    /// What it answered to the others, if the option was one of the top two.
    pub rebuttal: Option<String>,
}

/// An option with its scores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ranked {
    /// The option.
    pub option: String,
    /// The mean over the members, in hundredths.
    pub hundredths: u32,
    /// Each member's score.
    pub by: Vec<Score>,
}

impl Ranked {
    /// The sum of all weighted scores. Options are compared by it, since rounded means can hide a tie or make one.
    fn total(&self, criteria: &[Criterion]) -> u32 {
        self.by
            .iter()
            .map(|score| weighted_sum(&score.scores, criteria))
            .sum()
    }

    fn was_rebutted(&self) -> bool {
        self.by.iter().any(|score| score.rebuttal.is_some())
    }

    /// Records a member's scores and updates the mean. Its second scores are its rebuttal, and replace its first.
    fn record(&mut self, member: &str, row: &Row, criteria: &[Criterion]) {
        let weights = criteria.iter().map(|criterion| u32::from(criterion.weight));
        let total_weight = weights.sum::<u32>().max(1);
        let hundredths = weighted_sum(&row.scores, criteria) * 100 / total_weight;

        match self.by.iter_mut().find(|score| score.member == member) {
            Some(earlier) => {
                earlier.scores.clone_from(&row.scores);
                earlier.hundredths = hundredths;
                earlier.rebuttal = Some(cleaned(&row.reason));
            }
            None => self.by.push(Score {
                member: member.to_owned(),
                scores: row.scores.clone(),
                hundredths,
                reason: cleaned(&row.reason),
                rebuttal: None,
            }),
        }
        self.hundredths = self.total(criteria) * 100 / (total_weight * self.by.len() as u32);
    }
}

fn weighted_sum(scores: &[u8], criteria: &[Criterion]) -> u32 {
    scores
        .iter()
        .zip(criteria)
        .map(|(score, criterion)| u32::from(*score) * u32::from(criterion.weight))
        .sum()
}

/// A member's answer when it is asked to name the options.
#[derive(Deserialize)]
struct Proposal {
    options: Vec<String>,
}

/// A member's answer when it is asked to score the options.
#[derive(Deserialize)]
struct Sheet {
    options: Vec<Row>,
    summary: String,
}

/// A member's scores for one option.
#[derive(Deserialize)]
struct Row {
    /// The option's number in the prompt, from 1.
    n: usize,
    scores: Vec<u8>,
    reason: String,
}

impl Sheet {
    fn schema() -> Value {
        let row = object(json!({
            "n": typed("integer"),
            "scores": list(typed("integer")),
            "reason": typed("string"),
        }));
        object(json!({"options": list(row), "summary": typed("string")}))
    }

    fn row(&self, number: usize) -> Option<&Row> {
        self.options.iter().find(|row| row.n == number)
    }

    /// Rejects a sheet that lacks a valid score for any option on any criterion.
    fn check(&self, option_count: usize, criterion_count: usize) -> Result<(), String> {
        for number in 1..=option_count {
            if !self
                .row(number)
                .is_some_and(|row| row.is_complete(criterion_count))
            {
                return Err(format!(
                    "it did not give option {number} a score from 1 to 5 on each criterion"
                ));
            }
        }
        Ok(())
    }
}

impl Row {
    fn is_complete(&self, criterion_count: usize) -> bool {
        self.scores.len() == criterion_count
            && self.scores.iter().all(|score| (1..=5).contains(score))
    }
}

impl Meeting<'_> {
    /// Holds a debate, and leaves its ranking in the result.
    pub fn debate(&mut self, agenda: &Agenda) -> Result<()> {
        self.result.criteria = criteria_of(agenda);
        let options = if agenda.options.is_empty() {
            self.ask_for_options()?
        } else {
            agenda.options.clone()
        };
        if options.len() < 2 {
            // If every member is missing, that already explains the lack of options.
            if self.result.members.iter().any(Seat::is_present) {
                let hints = self.hints();
                let gap = hints.after("Fewer than two options were named.", &Hint::PanelOptions);
                self.result.gaps.push(gap);
            }
            return Ok(());
        }

        for option in &options {
            self.result.ranking.push(Ranked {
                option: cleaned(option),
                hundredths: 0,
                by: Vec::new(),
            });
        }
        let answer_count = self.ask_for_scores(SCORE, options.len())?;
        if answer_count > 1 {
            self.ask_for_scores(REBUT, 2)?;
        }

        self.result.ranking.retain(|ranked| !ranked.by.is_empty());
        self.note_disagreements();
        Ok(())
    }

    /// Has the members propose options, and returns the distinct ones.
    fn ask_for_options(&mut self) -> Result<Vec<String>> {
        let schema = object(json!({"options": list(typed("string"))}));
        let proposals = self.round::<Proposal>(&schema, |_| Some(PROPOSE.into()), |_| Ok(()))?;

        // Every member's first choice comes before anyone's second, so that the limit drops the least wanted.
        let mut options = Vec::<String>::new();
        for position in 0..PROPOSALS_PER_MEMBER {
            for (_, proposal) in &proposals {
                let Some(option) = proposal.options.get(position) else {
                    continue;
                };
                let is_known = options.iter().any(|known| says_the_same(known, option));
                if !is_known && !option.trim().is_empty() {
                    options.push(one_line(&cleaned(option), 300));
                }
            }
        }

        let kept = options.len().min(LIMIT);
        let dropped = joined(options.drain(kept..));
        if !dropped.is_empty() {
            self.result
                .gaps
                .push(format!("Proposed, but past the limit of 8: {dropped}."));
        }
        Ok(options)
    }

    /// Has the first `count` options scored, and sorts the ranking again. Returns how many members answered.
    fn ask_for_scores(&mut self, instruction: &str, count: usize) -> Result<usize> {
        let criteria = self.result.criteria.clone();
        let task = self.scoring_task(instruction, count);
        let sheets = self.round(
            &Sheet::schema(),
            |_| Some(task.clone()),
            |sheet: &Sheet| sheet.check(count, criteria.len()),
        )?;

        for (seat, sheet) in &sheets {
            let summary = &mut self.result.members[*seat].summary;
            if summary.is_empty() {
                *summary = cleaned(&sheet.summary);
            }

            let member = self.member_name(*seat);
            for (ranked, number) in self.result.ranking.iter_mut().zip(1..=count) {
                if let Some(row) = sheet.row(number) {
                    ranked.record(&member, row, &criteria);
                }
            }
        }

        self.result
            .ranking
            .sort_by_key(|ranked| Reverse(ranked.total(&criteria)));
        Ok(sheets.len())
    }

    /// Lists the criteria and the first `count` options, each with what the members have said of it so far.
    fn scoring_task(&self, instruction: &str, count: usize) -> String {
        let mut listing = String::from("Criteria, one on each line:\n");
        for criterion in &self.result.criteria {
            listing += &format!("- {}\n", criterion.name);
        }

        listing += "\nOptions:\n";
        for (ranked, number) in self.result.ranking.iter().zip(1..=count) {
            listing += &format!("{number}. {}\n", ranked.option);
            for score in &ranked.by {
                listing += &format!("   - {}\n", one_line(&score.reason, 2000));
            }
        }
        format!("{instruction}\n{}", quoted(&listing, usize::MAX))
    }

    /// Notes each reason why the leading option is not a clear winner.
    fn note_disagreements(&mut self) {
        let ranking = &self.result.ranking;
        let criteria = &self.result.criteria;
        let disagreements = &mut self.result.disagreements;
        let [first, second, ..] = &ranking[..] else {
            return;
        };

        if first.total(criteria) == second.total(criteria) {
            disagreements.push(format!(
                "\"{}\" and \"{}\" tie.",
                first.option, second.option
            ));
        }
        if !first.was_rebutted() && ranking.iter().any(Ranked::was_rebutted) {
            disagreements.push(format!(
                "\"{}\" leads only since the top two were rebutted, and it was not.",
                first.option
            ));
        }

        // Every option has the same members' scores in the same order, so one index finds a member in all of them.
        for (index, score) in first.by.iter().enumerate() {
            let own_score = |ranked: &Ranked| weighted_sum(&ranked.by[index].scores, criteria);
            if let Some(favourite) = ranking.iter().max_by_key(|ranked| own_score(ranked))
                && own_score(favourite) > own_score(first)
            {
                disagreements.push(format!(
                    "{} prefers \"{}\".",
                    score.member, favourite.option
                ));
            }
        }
    }
}

/// The agenda's criteria, made safe to put in a prompt, or else the default ones.
fn criteria_of(agenda: &Agenda) -> Vec<Criterion> {
    if agenda.criteria.is_empty() {
        let defaults = DEFAULT_CRITERIA.map(|name| Criterion {
            name: name.into(),
            weight: 1,
        });
        return defaults.into();
    }
    agenda
        .criteria
        .iter()
        .map(|criterion| Criterion {
            name: one_line(&cleaned(&criterion.name), 300),
            weight: criterion.weight,
        })
        .collect()
}
