//! The JSON that a reviewer answers with.

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use crate::{
    Failure, FindingId, Severity,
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

    /// Reads an answer, bare or in one Markdown fence, after any `<think>` block. Secrets in its text are masked.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let answer: Self = parse_answer(text).map_err(Failure::Unreadable)?;

        // Prose around a passing answer could be quoting that answer from the diff, or taking it back.
        if answer.verdict == Verdict::Pass && find_json(text).has_prose_around {
            let reason = "it said pass, but with other text around its JSON";
            return Err(Failure::Unreadable(reason.into()));
        }
        Ok(answer)
    }

    /// Whether the answer says explicitly that the finding `id` still holds.
    pub(crate) fn keeps_open(&self, id: FindingId) -> bool {
        self.earlier
            .iter()
            .any(|earlier| earlier.status == EarlierStatus::Open && earlier.id.parse() == Ok(id))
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

/// The part of a model's answer that should be JSON.
struct JsonPart<'a> {
    json: &'a str,
    has_prose_around: bool,
}

/// `text` without the thinking with which many local models begin. The opening tag may have been part of the prompt.
fn without_thinking(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let end = if text.starts_with("<think>") {
        "</think>"
    } else if text.starts_with("Thinking...") {
        "...done thinking."
    } else {
        // JSON has no line break inside a string, so this cannot be part of the answer.
        "\n</think>"
    };
    match text.split_once(end) {
        Some((_, answer)) => answer.trim_start(),
        None => text,
    }
}

/// Finds what the one Markdown fence in `text` holds, or else takes all of `text`.
fn find_json(text: &str) -> JsonPart<'_> {
    let text = without_thinking(text);

    // In a bare object, a fence can only be part of a string.
    if !text.starts_with('{')
        && let Some((before, rest)) = text.split_once("```")
        && let Some((inner, after)) = rest.rsplit_once("```")
    {
        let without_language = inner.trim_start_matches(char::is_alphabetic);
        return JsonPart {
            json: without_language.trim_start(),
            has_prose_around: !before.is_empty() || !after.is_empty(),
        };
    }
    JsonPart {
        json: text,
        has_prose_around: false,
    }
}

/// Reads a model's JSON object, bare or in one Markdown fence. The error is safe to show.
pub fn parse_answer<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let text = without_thinking(text);
    if text.is_empty() {
        return Err("its answer was empty".into());
    }

    let json = find_json(text).json;
    let fault = if json.starts_with('{') {
        match serde_json::from_str(json) {
            Ok(answer) => return Ok(answer),
            Err(error) => error.to_string(),
        }
    } else {
        format!("it said \"{}\"", one_line(&mask(text), 120))
    };

    let fault = one_line(&mask(&fault), 200);
    Err(format!("its answer is not the agreed JSON: {fault}"))
}

/// What a reviewer says is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

/// What the reviewer says about a finding from an earlier round.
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

/// What the reviewer says about one of its rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RuleStatus {
    /// The rule was kept.
    Met,
    /// The rule was broken.
    Broken,
    /// It does not apply.
    #[serde(rename = "n/a")]
    NotApplicable,
}

/// A reviewer's own verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The work may be called done.
    Pass,
    /// The work needs a fix.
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
    match Option::<String>::deserialize(deserializer)? {
        Some(text) if !text.trim().is_empty() => Ok(Some(cleaned(&text))),
        _ => Ok(None),
    }
}

/// The schema allows any integer, and models use 0 and -1 for "no line".
fn line_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let line = Option::<i64>::deserialize(deserializer)?;
    match line.map(u32::try_from) {
        Some(Ok(line)) if line > 0 => Ok(Some(line)),
        _ => Ok(None),
    }
}
