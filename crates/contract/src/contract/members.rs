//! Who reviews: one agent, several, or none.

use std::{fmt, ops::Deref, str::FromStr};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, SeqAccess, Visitor, value::SeqAccessDeserializer},
};

use super::AgentId;
use crate::text::joined;

/// One agent with its model, written `codex` or `claude:opus`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Member {
    /// The agent.
    pub agent: AgentId,
    /// Its model, or the agent's own default.
    pub model: Option<String>,
}

impl From<AgentId> for Member {
    fn from(agent: AgentId) -> Self {
        Self { agent, model: None }
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((agent, model)) = text.split_once(':') else {
            return Ok(text.parse::<AgentId>()?.into());
        };

        let agent: AgentId = agent.parse()?;
        let model = model.trim();
        if model.is_empty() || model.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(format!(
                "`{agent}:` must be followed by a model's name, as in `claude:opus`"
            ));
        }
        Ok(Self {
            agent,
            model: Some(model.to_owned()),
        })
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
        match &self.model {
            Some(model) => formatter.pad(&format!("{}:{model}", self.agent)),
            None => formatter.pad(&self.agent.to_string()),
        }
    }
}

/// Up to eight different members. In TOML it is one name, a list of them, or `"none"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Members(Vec<Member>);

impl Members {
    /// The most members.
    pub const LIMIT: usize = 8;
}

impl From<AgentId> for Members {
    fn from(agent: AgentId) -> Self {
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

        for (index, member) in members.iter().enumerate() {
            if members[..index].contains(member) {
                return Err(format!(
                    "`{member}` is named twice; give each a model, as in `claude:opus`"
                ));
            }
        }
        Ok(Self(members))
    }
}

/// Names with commas between them, or `none`.
impl FromStr for Members {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "none" {
            return Ok(Self::default());
        }

        let mut members: Vec<Member> = Vec::new();
        for name in text.split(',') {
            members.push(name.trim().parse()?);
        }
        Self::try_from(members)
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
        if self.is_empty() {
            formatter.pad("none")
        } else {
            formatter.pad(&joined(&self.0))
        }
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

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Members {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Members".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let one_or_none = generator.subschema_for::<String>();
        let several = generator.subschema_for::<Vec<Member>>();
        schemars::json_schema!({ "anyOf": [one_or_none, several] })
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
                let members = Vec::<Member>::deserialize(SeqAccessDeserializer::new(list))?;
                Members::try_from(members).map_err(A::Error::custom)
            }
        }

        deserializer.deserialize_any(NameOrList)
    }
}
