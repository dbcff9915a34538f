//! Findings: what a reviewer says is wrong, and what becomes of it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Remark, text::one_line};

/// How bad a finding is. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Severity {
    /// Loses data, opens a security hole or breaks everything.
    P0,
    /// Gives a wrong result, a crash or a hang in ordinary use.
    P1,
    /// Does so for a less usual input or state.
    P2,
    /// Nothing goes wrong for a user.
    P3,
}

impl Severity {
    /// Each one, worst first.
    pub const ALL: [Self; 4] = [Self::P0, Self::P1, Self::P2, Self::P3];

    /// What it means, in a few words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::P0 => "Loses data, opens a security hole or breaks everything",
            Self::P1 => {
                "Gives a wrong result, a crash or a hang in ordinary use, or leaves the task undone"
            }
            Self::P2 => {
                "Gives a wrong result, a crash or a hang for a less usual input or state that real use can reach"
            }
            Self::P3 => {
                "Nothing goes wrong for a user: wording, style, a missing test or a contrived case"
            }
        }
    }
}

/// A finding's number within its project, written `F1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "String", try_from = "String")]
pub struct FindingId(pub u32);

impl fmt::Display for FindingId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("F{}", self.0))
    }
}

impl FromStr for FindingId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(digits) = text.trim().strip_prefix(['F', 'f'])
            && let Ok(number) = digits.parse()
        {
            return Ok(Self(number));
        }
        Err(format!("`{text}` is not a finding's id, such as F1"))
    }
}

impl TryFrom<String> for FindingId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.to_string()
    }
}

/// What a review looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// Changed files.
    Change,
    /// A plan. Its pass covers no path.
    Plan,
    /// The answer of a turn that changed nothing.
    Answer,
}

/// Where a finding stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingState {
    /// Waiting for a fix or an answer.
    Open,
    /// The implementer set it aside. It blocks no later turn, but its work stays unverified.
    Parked,
    /// It waits for the user's decision. It blocks no later turn, but its work stays unverified.
    AskUser,
    /// The reviewer confirmed the fix.
    Fixed,
    /// The reviewer took it back.
    Withdrawn,
    /// It was too mild to block, and its change passed.
    Noted,
    /// The user closed it.
    Waived,
    /// What it was about is gone.
    Dropped,
}

impl FindingState {
    /// Whether the finding has ended.
    pub fn is_closed(self) -> bool {
        !matches!(self, Self::Open | Self::Parked | Self::AskUser)
    }
}

/// The implementer's answer to a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reply {
    /// Which of the four answers.
    pub kind: ReplyKind,
    /// What it said.
    pub text: String,
}

/// The four answers to a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ReplyKind {
    /// The implementer changed the work.
    Fixed,
    /// The implementer says that the finding is wrong.
    Disputed,
    /// The implementer agrees, but will not fix it now.
    Parked,
    /// Only the user can decide.
    AskUser,
}

display_as_serialized!(Severity, Subject, FindingState, ReplyKind);

/// A reviewer's remark, numbered and followed until it ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// Its number.
    pub id: FindingId,
    /// Where it stands.
    pub state: FindingState,
    /// What was being reviewed.
    pub subject: Subject,
    /// What the reviewer said.
    #[serde(flatten)]
    pub remark: Remark,
    /// The number of the reviewer's rule that it reports as broken.
    pub rule: Option<u32>,
    /// The members that raised it.
    #[serde(default)]
    pub by: Vec<String>,
    /// Whether it is a P2 or P3 about code that an earlier round had already accepted. Such a finding never blocks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
    /// The implementer's answer. A fix or a dispute is cleared once the reviewer has seen it.
    pub reply: Option<Reply>,
    /// Why the reviewer last kept or closed it, or why the user waived it.
    pub resolution: Option<String>,
    /// What the user has answered, after it was put to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_answer: Option<String>,
    /// Whether the user has said that later reviewers are not to be told of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forgotten: bool,
}

impl Finding {
    /// Whether it keeps a turn from ending, given that `block_on` is the mildest severity that does.
    pub fn blocks(&self, block_on: Severity) -> bool {
        self.is_open() && self.is_serious(block_on)
    }

    /// Whether later reviews of its file are told of it, since it was withdrawn or waived.
    pub fn is_dismissed(&self) -> bool {
        matches!(self.state, FindingState::Withdrawn | FindingState::Waived)
            && self.remark.file.is_some()
            && !self.forgotten
    }

    /// Whether it waits for a fix or an answer from the implementer.
    pub(crate) fn is_open(&self) -> bool {
        self.state == FindingState::Open
    }

    /// Whether the implementer has disputed it, and the reviewer has yet to respond.
    pub(crate) fn is_disputed(&self) -> bool {
        self.reply
            .as_ref()
            .is_some_and(|reply| reply.kind == ReplyKind::Disputed)
    }

    /// Whether it would block a turn if it were open.
    pub fn is_serious(&self, block_on: Severity) -> bool {
        self.rule.is_some() || (self.remark.severity <= block_on && !self.late)
    }

    /// Whether it is parked or waits for the user.
    pub(crate) fn is_set_aside(&self) -> bool {
        matches!(self.state, FindingState::Parked | FindingState::AskUser)
    }

    /// One printable line: number, severity, place and title.
    pub fn headline(&self, language: &str) -> String {
        format!("{} {}", self.id, self.remark.headline(language))
    }

    /// The headline, then the details on indented printable lines of at most `limit` bytes each.
    pub fn describe(&self, language: &str, limit: usize) -> String {
        let labels = Labels::of(language);
        let mut text = format!("{} {}", self.id, self.remark.describe(language, limit));
        text += &detail(labels.resolution, self.resolution.as_deref(), limit);
        if let Some(reply) = &self.reply {
            text += &format!(
                "\n  {} ({}): {}",
                labels.reply,
                reply.kind,
                one_line(&reply.text, limit)
            );
        }
        text + &detail(labels.user_answer, self.user_answer.as_deref(), limit)
    }
}

impl Remark {
    /// One printable line: severity, place and title.
    pub fn headline(&self, language: &str) -> String {
        let mut text = format!("[{}]", self.severity);
        if let Some(file) = &self.file {
            text += &format!(" {}", one_line(file, 200));
            if let Some(line) = self.line {
                text += &format!(":{line}");
            }
        }
        if self.unconfirmed {
            text += &format!(" ({})", Labels::of(language).unconfirmed);
        }
        format!("{text} {}", one_line(&self.title, 300))
    }

    /// The headline, then the details on indented printable lines of at most `limit` bytes each.
    pub fn describe(&self, language: &str, limit: usize) -> String {
        let labels = Labels::of(language);
        self.headline(language)
            + &detail(labels.quote, self.quote.as_deref(), limit)
            + &detail(labels.scenario, Some(&self.scenario), limit)
            + &detail(labels.fix, Some(&self.fix), limit)
    }
}

/// An indented line with `label` and `text`, or nothing if there is no text.
fn detail(label: &str, text: Option<&str>, limit: usize) -> String {
    match text {
        Some(text) if !text.trim().is_empty() => format!("\n  {label}: {}", one_line(text, limit)),
        _ => String::new(),
    }
}

/// The fixed words in the description of a finding, in one language.
struct Labels {
    unconfirmed: &'static str,
    quote: &'static str,
    scenario: &'static str,
    fix: &'static str,
    resolution: &'static str,
    reply: &'static str,
    user_answer: &'static str,
}

impl Labels {
    fn of(language: &str) -> Self {
        match language.split(['-', '_']).next() {
            Some("ko") => Self {
                unconfirmed: "미확인: 인용한 코드를 찾지 못함",
                quote: "코드",
                scenario: "문제 상황",
                fix: "수정 방법",
                resolution: "판단",
                reply: "구현자 답변",
                user_answer: "사용자 답변",
            },
            _ => Self {
                unconfirmed: "unconfirmed: the cited code was not found",
                quote: "Code",
                scenario: "Fails when",
                fix: "Fix",
                resolution: "Last word",
                reply: "Implementer",
                user_answer: "User",
            },
        }
    }
}
