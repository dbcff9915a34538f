//! The shape `debate`: options are scored apart, the top two get one rebuttal, and the scores rank them.

use std::{cmp::Reverse, str::FromStr};

use codex_peek_contract::text::{cleaned, joined, one_line, quoted};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Agenda, likeness::says_the_same, sitting::Sitting};
use crate::{
    agent::answer::{list, object, typed},
    sys::Result,
};

/// The most options, and the most criteria.
pub(super) const LIMIT: usize = 8;
const CRITERIA: [&str; 4] = [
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
    /// Who.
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
    /// Each member's.
    pub by: Vec<Score>,
}

impl Ranked {
    /// Options are compared by this, since rounded means can hide a tie or make one.
    fn total(&self, criteria: &[Criterion]) -> u32 {
        self.by
            .iter()
            .map(|score| weighted(&score.scores, criteria))
            .sum()
    }
}

fn weighted(scores: &[u8], criteria: &[Criterion]) -> u32 {
    scores
        .iter()
        .zip(criteria)
        .map(|(score, of)| u32::from(*score) * u32::from(of.weight))
        .sum()
}

#[derive(Deserialize)]
struct Proposal {
    options: Vec<String>,
}

#[derive(Deserialize)]
struct Sheet {
    options: Vec<Row>,
    summary: String,
}

#[derive(Deserialize)]
struct Row {
    n: usize,
    scores: Vec<u8>,
    reason: String,
}

impl Sitting<'_> {
    pub fn debate(&mut self, agenda: &Agenda) -> Result<()> {
        let usual = CRITERIA.map(|name| Criterion {
            name: name.into(),
            weight: 1,
        });
        let chosen = agenda.criteria.iter().map(|each| Criterion {
            name: one_line(&cleaned(&each.name), 300),
            ..*each
        });
        self.result.criteria = if agenda.criteria.is_empty() {
            usual.into()
        } else {
            chosen.collect()
        };
        let options = if agenda.options.is_empty() {
            self.propose()?
        } else {
            agenda.options.clone()
        };
        if options.len() < 2 {
            let is_attended = self
                .result
                .members
                .iter()
                .any(|seat| seat.missing.is_none());
            self.result.gaps.extend(
                is_attended.then(|| {
                    "Fewer than two options were named. Give them with `--option`.".into()
                }),
            );
            return Ok(());
        }
        let unscored = |option: &String| Ranked {
            option: cleaned(option),
            hundredths: 0,
            by: Vec::new(),
        };
        self.result.ranking = options.iter().map(unscored).collect();
        if self.score(SCORE, options.len())? > 1 {
            self.score(REBUT, 2)?;
        }
        self.result.ranking.retain(|ranked| !ranked.by.is_empty());
        self.note_disagreements();
        Ok(())
    }

    /// Each member's first choice comes before anyone's second, so the limit takes the least wanted.
    fn propose(&mut self) -> Result<Vec<String>> {
        let schema = object(json!({"options": list(typed("string"))}));
        let proposals = self.round::<Proposal>(&schema, |_, _| Some(PROPOSE.into()), |_| Ok(()))?;
        let mut options = Vec::<String>::new();
        for option in (0..4).flat_map(|at| {
            proposals
                .iter()
                .filter_map(move |(_, proposal)| proposal.options.get(at))
        }) {
            let is_new = !option.trim().is_empty()
                && !options.iter().any(|known| says_the_same(known, option));
            options.extend(is_new.then(|| one_line(&cleaned(option), 300)));
        }
        let dropped = joined(options.drain(LIMIT.min(options.len())..));
        self.result.gaps.extend(
            (!dropped.is_empty()).then(|| format!("Proposed, but past the limit of 8: {dropped}.")),
        );
        Ok(options)
    }

    /// Has the first `count` options scored, and ranks all anew. Returns how many members answered.
    fn score(&mut self, instruction: &str, count: usize) -> Result<usize> {
        let criteria = self.result.criteria.clone();
        let options = self
            .result
            .ranking
            .iter()
            .take(count)
            .zip(1..)
            .map(|(ranked, n)| {
                let said: String = ranked
                    .by
                    .iter()
                    .map(|score| format!("   - {}\n", one_line(&score.reason, 2000)))
                    .collect();
                format!("{n}. {}\n{said}", ranked.option)
            });
        let names: String = criteria
            .iter()
            .map(|criterion| format!("- {}\n", criterion.name))
            .collect();
        let task = format!(
            "{instruction}\n{}",
            quoted(
                &format!(
                    "Criteria, one on each line:\n{names}\nOptions:\n{}",
                    options.collect::<String>()
                ),
                usize::MAX
            )
        );
        let row = object(
            json!({"n": typed("integer"), "scores": list(typed("integer")), "reason": typed("string")}),
        );
        let is_whole = |row: &Row| {
            row.scores.len() == criteria.len()
                && row.scores.iter().all(|score| (1..=5).contains(score))
        };
        let check = |sheet: &Sheet| match (1..=count).find(|n| {
            !sheet
                .options
                .iter()
                .find(|row| row.n == *n)
                .is_some_and(is_whole)
        }) {
            Some(n) => Err(format!(
                "it did not give option {n} a score from 1 to 5 on each criterion"
            )),
            None => Ok(()),
        };
        let schema = object(json!({"options": list(row), "summary": typed("string")}));
        let sheets = self.round(&schema, |_, _| Some(task.clone()), check)?;
        let weights: u32 = criteria
            .iter()
            .map(|criterion| u32::from(criterion.weight))
            .sum();
        for (seat, sheet) in &sheets {
            let (member, summary) = (self.name(*seat), &mut self.result.members[*seat].summary);
            summary.extend(summary.is_empty().then(|| cleaned(&sheet.summary)));
            for (ranked, n) in self.result.ranking.iter_mut().zip(1..=count) {
                let Some(Row { scores, reason, .. }) = sheet.options.iter().find(|row| row.n == n)
                else {
                    continue;
                };
                let (hundredths, scores) = (
                    weighted(scores, &criteria) * 100 / weights.max(1),
                    scores.clone(),
                );
                match ranked.by.iter_mut().find(|score| score.member == member) {
                    Some(first) => {
                        (first.scores, first.hundredths, first.rebuttal) =
                            (scores, hundredths, Some(cleaned(reason)))
                    }
                    None => ranked.by.push(Score {
                        member: member.clone(),
                        scores,
                        hundredths,
                        reason: cleaned(reason),
                        rebuttal: None,
                    }),
                }
                ranked.hundredths =
                    ranked.total(&criteria) * 100 / (weights.max(1) * ranked.by.len() as u32);
            }
        }
        self.result
            .ranking
            .sort_by_key(|ranked| Reverse(ranked.total(&criteria)));
        Ok(sheets.len())
    }

    fn note_disagreements(&mut self) {
        let [first, second, ..] = &self.result.ranking[..] else {
            return;
        };
        let criteria = &self.result.criteria;
        if first.total(criteria) == second.total(criteria) {
            self.result.disagreements.push(format!(
                "\"{}\" and \"{}\" tie.",
                first.option, second.option
            ));
        }
        if first.by.iter().all(|score| score.rebuttal.is_none())
            && self
                .result
                .ranking
                .iter()
                .flat_map(|ranked| &ranked.by)
                .any(|score| score.rebuttal.is_some())
        {
            self.result.disagreements.push(format!(
                "\"{}\" leads only since the top two were rebutted, and it was not.",
                first.option
            ));
        }
        // Every option has the same members' scores, in the same order.
        for (at, score) in first.by.iter().enumerate() {
            let given = |ranked: &&Ranked| weighted(&ranked.by[at].scores, criteria);
            if let Some(other) = self
                .result
                .ranking
                .iter()
                .max_by_key(given)
                .filter(|other| given(other) > given(&first))
            {
                self.result
                    .disagreements
                    .push(format!("{} prefers \"{}\".", score.member, other.option));
            }
        }
    }
}
