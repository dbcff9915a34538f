use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use crate::{
    Failure, Severity,
    secrets::{KnownSecrets, mask},
    text::{cleaned, one_line},
};

/// A reviewer's answer, in the shape of [`ReviewAnswer::SCHEMA`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ReviewAnswer {
    /// New findings.
    pub findings: Vec<Remark>,
    /// What became of the open ones. One that is left out stays open.
    pub earlier: Vec<Earlier>,
    /// How the reviewer's rules were kept.
    pub rules: Vec<RuleReport>,
    /// A sentence or two.
    #[serde(deserialize_with = "model_text")]
    pub summary: String,
    /// The reviewer's own verdict.
    pub verdict: Verdict,
}

impl ReviewAnswer {
    /// The answer's JSON Schema, in the strict form that both Codex and Claude Code accept.
    pub const SCHEMA: &str = include_str!("answer.schema.json");

    /// Reads an answer, bare or in one Markdown fence. Secrets in its text are masked.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        match parse_answer::<Self>(text).map_err(Failure::Unreadable)? {
            // The prose could be quoting it from the diff, or taking it back.
            answer if answer.verdict == Verdict::Pass && !fenced_part(text).1 => Err(
                Failure::Unreadable("it said pass, but with other text around its JSON".into()),
            ),
            answer => Ok(answer),
        }
    }

    /// Masks `secrets` in each of its texts.
    pub fn mask(&mut self, secrets: &KnownSecrets) {
        for remark in &mut self.findings {
            remark.mask(secrets);
        }
        let reasons = self.earlier.iter_mut().map(|earlier| &mut earlier.reason);
        let evidence = self.rules.iter_mut().map(|rule| &mut rule.evidence);
        for text in reasons.chain(evidence).chain([&mut self.summary]) {
            *text = secrets.mask(text).into_owned();
        }
    }
}

/// What the one Markdown fence in `text` holds, or else all of it; and whether that is the whole answer.
fn fenced_part(text: &str) -> (&str, bool) {
    let text = text.trim();
    let fence = text.split_once("```").filter(|_| !text.starts_with('{'));
    match fence.and_then(|(before, rest)| Some((before, rest.rsplit_once("```")?))) {
        Some((before, (inner, after))) => (
            inner.trim_start_matches(char::is_alphabetic).trim_start(),
            before.is_empty() && after.is_empty(),
        ),
        None => (text, true),
    }
}

/// Reads a model's JSON object, bare or in one Markdown fence. The error is safe to show.
pub fn parse_answer<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let text = text.trim();
    if text.is_empty() {
        return Err("its answer was empty".into());
    }
    let (json, _) = fenced_part(text);
    let fault = match serde_json::from_str(json) {
        Ok(answer) if json.starts_with('{') => return Ok(answer),
        Err(error) if json.starts_with('{') => error.to_string(),
        _ => format!("it said \"{}\"", one_line(&mask(text), 120)),
    };
    Err(format!(
        "its answer is not the agreed JSON: {}",
        one_line(&mask(&fault), 200)
    ))
}

/// What a reviewer says is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remark {
    /// How bad it is.
    pub severity: Severity,
    /// The fault in a few words.
    #[serde(deserialize_with = "model_text")]
    pub title: String,
    /// The file, relative to the worktree's root.
    #[serde(default, deserialize_with = "optional_model_text")]
    pub file: Option<String>,
    /// The line in that file.
    #[serde(default, deserialize_with = "line_number")]
    pub line: Option<u32>,
    /// The code in question.
    #[serde(default, deserialize_with = "optional_model_text")]
    pub quote: Option<String>,
    /// A concrete case that goes wrong.
    #[serde(deserialize_with = "model_text")]
    pub scenario: String,
    /// The smallest change that mends it.
    #[serde(deserialize_with = "model_text")]
    pub fix: String,
    /// Whether [`Remark::check_citation`] could not find the file or the quote.
    #[serde(default)]
    pub unconfirmed: bool,
    /// Set it if the file has changed [since the last round](crate::Assignment::since_last_round), but not near the
    /// cited line.
    #[serde(skip)]
    pub cites_old_lines: bool,
}

/// The reviewer's word on a finding from an earlier round.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Earlier {
    /// The finding's id.
    pub id: String,
    /// What became of it.
    pub status: EarlierStatus,
    /// Why.
    #[serde(deserialize_with = "model_text")]
    pub reason: String,
}

/// What became of an earlier finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EarlierStatus {
    /// The fault is gone.
    Fixed,
    /// The finding was wrong.
    Withdrawn,
    /// It still holds.
    Open,
}

/// The reviewer's word on one of its rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's number, counting from 1.
    pub n: u32,
    /// Whether it was kept.
    pub status: RuleStatus,
    /// How the reviewer knows.
    #[serde(deserialize_with = "model_text")]
    pub evidence: String,
}

/// Whether a rule was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleStatus {
    /// It was.
    Met,
    /// It was not.
    Broken,
    /// It does not apply.
    #[serde(rename = "n/a")]
    NotApplicable,
}

/// A reviewer's own verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The work may be called done.
    Pass,
    /// It may not.
    Fail,
    /// The reviewer could not tell.
    Inconclusive,
}

fn model_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(cleaned(&String::deserialize(deserializer)?))
}

fn optional_model_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?
        .as_deref()
        .filter(|text| !text.trim().is_empty())
        .map(cleaned))
}

/// The schema allows any integer, and models use 0 and -1 for "no line".
fn line_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    Ok(Option::<i64>::deserialize(deserializer)?
        .and_then(|line| u32::try_from(line).ok())
        .filter(|&line| line > 0))
}
