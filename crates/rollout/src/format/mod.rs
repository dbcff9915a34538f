//! Parsing a line of each agent's log into a typed record.

pub mod claude;
pub mod codex;
pub mod dsh;

use std::borrow::Cow;

use jiff::Timestamp;

use crate::{Agent, json::peek};

/// One line of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Record {
    /// Of a Codex rollout.
    Codex(codex::Record),
    /// Of a Claude Code transcript.
    Claude(claude::Record),
    /// Of a DSH log.
    Dsh(dsh::Record),
}

impl Record {
    pub(crate) fn parse(agent: Agent, line: &str) -> serde_json::Result<Self> {
        match agent {
            Agent::Codex => codex::Record::parse(line).map(Self::Codex),
            Agent::Claude => claude::Record::parse(line).map(Self::Claude),
            Agent::Dsh => dsh::Record::parse(line).map(Self::Dsh),
        }
    }

    /// When it was logged.
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Codex(record) => record.time,
            Self::Claude(record) => record.row().and_then(|row| row.timestamp),
            Self::Dsh(record) => record.time,
        }
    }

    /// Its type, if this crate has no typed form for it. Such a record is kept whole.
    pub fn unknown_kind(&self) -> Option<&str> {
        match self {
            Self::Codex(codex::Record {
                item: codex::Item::Unknown(unknown),
                ..
            })
            | Self::Claude(claude::Record::Unknown(unknown))
            | Self::Dsh(dsh::Record {
                item: dsh::Item::Unknown(unknown),
                ..
            }) => Some(&unknown.kind),
            _ => None,
        }
    }
}

/// A valid record of a type that has no typed form here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unknown {
    /// Its type.
    pub kind: String,
    /// The whole line.
    pub json: Box<serde_json::value::RawValue>,
}

impl Unknown {
    fn parse(kind: &str, line: &str) -> serde_json::Result<Self> {
        Ok(Self {
            kind: kind.to_owned(),
            json: serde_json::from_str(line)?,
        })
    }
}

/// Returns the `type` of a record without parsing the rest of it.
fn kind_of(line: &str) -> serde_json::Result<Cow<'_, str>> {
    if let Some(kind) = peek(line, &["type"]) {
        return Ok(kind);
    }
    // If the line is not valid JSON, that is the more useful error.
    serde_json::from_str::<serde::de::IgnoredAny>(line)?;
    Err(serde::de::Error::missing_field("type"))
}
