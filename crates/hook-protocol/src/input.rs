use std::{fmt, io, str::FromStr};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{
    Event, MAX_INPUT_BYTES,
    event::Effort,
    wire::{Fields, take_optional, take_required},
};

/// One call of a hook, from either host. Serialising it gives back the JSON value that was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!try_from))]
#[non_exhaustive]
pub struct HookInput {
    /// The session. A subagent's events carry the id of its parent.
    pub session_id: String,
    /// The session's working directory now, which may be below the one where it started.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub cwd: Utf8PathBuf,
    /// The session's log. It can lag behind the event, or not exist yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub transcript_path: Option<Utf8PathBuf>,
    /// Claude Code's id of the running turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<String>,
    /// Codex's id of the running turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// `default`, `plan`, `acceptEdits` and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<String>,
    /// The model that the session is set to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Its reasoning effort, on Claude Code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// Set inside a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// The kind of that subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
    /// What happened.
    #[serde(flatten)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub event: Event,
}

impl HookInput {
    /// The id of the running turn, whichever host sent it.
    pub fn turn(&self) -> Option<&str> {
        self.prompt_id.as_deref().or(self.turn_id.as_deref())
    }
}

impl TryFrom<Fields> for HookInput {
    type Error = InputError;

    fn try_from(mut fields: Fields) -> Result<Self, InputError> {
        let name = take_required(&mut fields, "hook_event_name")?;
        Ok(Self {
            session_id: take_required(&mut fields, "session_id")?,
            cwd: take_required(&mut fields, "cwd")?,
            transcript_path: take_optional(&mut fields, "transcript_path"),
            prompt_id: take_optional(&mut fields, "prompt_id"),
            turn_id: take_optional(&mut fields, "turn_id"),
            permission_mode: take_optional(&mut fields, "permission_mode"),
            model: take_optional(&mut fields, "model"),
            effort: take_optional(&mut fields, "effort"),
            agent_id: take_optional(&mut fields, "agent_id"),
            agent_type: take_optional(&mut fields, "agent_type"),
            event: Event::from_fields(name, fields)?,
        })
    }
}

impl FromStr for HookInput {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        crate::read_input(text.as_bytes())
    }
}

/// Why hook input could not be read.
#[derive(Debug)]
#[non_exhaustive]
pub enum InputError {
    /// Reading failed.
    Io(io::Error),
    /// The input ended before a value began.
    Empty,
    /// The input does not start with `{`.
    NotAnObject,
    /// The input is over [`MAX_INPUT_BYTES`].
    TooLarge,
    /// The input is not valid JSON.
    Json(serde_json::Error),
    /// A field that every host sends with this event is absent.
    MissingField(&'static str),
    /// A field that every host sends with this event has an unexpected type.
    InvalidField {
        /// The field.
        name: &'static str,
        /// What is wrong with it.
        source: serde_json::Error,
    },
}

impl fmt::Display for InputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => write!(formatter, "the hook input could not be read: {error}"),
            Self::Empty => write!(formatter, "the hook input is empty"),
            Self::NotAnObject => write!(formatter, "the hook input is not a JSON object"),
            Self::TooLarge => write!(
                formatter,
                "the hook input is over the limit of {} MiB",
                MAX_INPUT_BYTES >> 20
            ),
            Self::Json(error) => write!(formatter, "the hook input is not valid JSON: {error}"),
            Self::MissingField(name) => write!(formatter, "the hook input has no `{name}`"),
            Self::InvalidField { name, source } => {
                write!(formatter, "the hook input has a bad `{name}`: {source}")
            }
        }
    }
}

impl std::error::Error for InputError {}
