//! Who reviews: one agent, several, or none.

use std::{fmt, ops::Deref, str::FromStr};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, SeqAccess, Visitor, value::SeqAccessDeserializer},
};

/// An agent that can be run read-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReviewerKind {
    /// The Codex CLI.
    Codex,
    /// Claude Code.
    Claude,
    /// Gemini CLI.
    Gemini,
}

display_as_serialized!(ReviewerKind);

impl ReviewerKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Codex, Self::Claude, Self::Gemini];
}

/// One agent with its model, written `codex` or `claude:opus`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Member {
    /// The agent.
    pub agent: ReviewerKind,
    /// Its model, or the agent's own default.
    pub model: Option<String>,
}

impl From<ReviewerKind> for Member {
    fn from(agent: ReviewerKind) -> Self {
        Self { agent, model: None }
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (agent, model) = text
            .split_once(':')
            .map_or((text, None), |(agent, model)| (agent, Some(model.trim())));
        let Some(agent) = ReviewerKind::ALL
            .into_iter()
            .find(|kind| kind.to_string() == agent.trim())
        else {
            let nearest =
                super::file::nearest(agent, &["codex", "claude", "gemini"]).unwrap_or_default();
            return Err(format!(
                "unknown agent `{agent}`; did you mean `{nearest}`? (one of: codex, claude, gemini)"
            ));
        };
        match model {
            Some(model)
                if model.is_empty()
                    || model.contains(|c: char| c.is_whitespace() || c.is_control()) =>
            {
                Err(format!(
                    "`{agent}:` must be followed by a model's name, as in `claude:opus`"
                ))
            }
            _ => Ok(Self {
                agent,
                model: model.map(Into::into),
            }),
        }
    }
}

impl TryFrom<String> for Member {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Member> for String {
    fn from(member: Member) -> Self {
        member.to_string()
    }
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(
            &self
                .model
                .iter()
                .fold(self.agent.to_string(), |agent, model| {
                    format!("{agent}:{model}")
                }),
        )
    }
}

/// Up to eight different members. In TOML it is one name, a list of them, or `"none"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Members(Vec<Member>);

impl Members {
    /// The most members.
    pub const LIMIT: usize = 8;
}

impl From<ReviewerKind> for Members {
    fn from(agent: ReviewerKind) -> Self {
        Self(vec![agent.into()])
    }
}

impl TryFrom<Vec<Member>> for Members {
    type Error = String;

    fn try_from(members: Vec<Member>) -> Result<Self, String> {
        if members.len() > Self::LIMIT {
            return Err(format!(
                "there may be at most {} members, not {}",
                Self::LIMIT,
                members.len()
            ));
        }
        match members
            .iter()
            .enumerate()
            .find(|(at, member)| members[..*at].contains(member))
        {
            Some((_, twice)) => Err(format!(
                "`{twice}` is named twice; give each a model, as in `claude:opus`"
            )),
            None => Ok(Self(members)),
        }
    }
}

/// Names with commas between them, or `none`.
impl FromStr for Members {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "none" {
            return Ok(Self::default());
        }
        text.split(',')
            .map(|name| name.trim().parse())
            .collect::<Result<Vec<Member>, _>>()?
            .try_into()
    }
}

impl Deref for Members {
    type Target = [Member];

    fn deref(&self) -> &[Member] {
        &self.0
    }
}

impl fmt::Display for Members {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&if self.is_empty() {
            "none".into()
        } else {
            crate::text::joined(&self.0)
        })
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.len() > 1 {
            self.0.serialize(serializer)
        } else {
            serializer.collect_str(self)
        }
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrList;

        impl<'de> Visitor<'de> for NameOrList {
            type Value = Members;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an agent's name, a list of them, or \"none\"")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Members, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Members, A::Error> {
                Vec::<Member>::deserialize(SeqAccessDeserializer::new(list))?
                    .try_into()
                    .map_err(A::Error::custom)
            }
        }

        deserializer.deserialize_any(NameOrList)
    }
}
