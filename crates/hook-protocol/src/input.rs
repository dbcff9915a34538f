use std::{fmt, io, str::FromStr};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Value, json};

use crate::{
    Event, Host, MAX_INPUT_BYTES, OtherAgent,
    event::Effort,
    hosts::cursor::without_slash_before_drive,
    translation::{Originals, Translation},
    wire::{Fields, take_optional, take_required},
};

/// One call of a hook, from any host. Serialising it gives back the JSON value that was read.
///
/// Events and fields have the same names whichever host sent them. A host's own fields are in [`Event::extra`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HookInput {
    /// The session. A subagent's events carry the id of its parent.
    pub session_id: String,
    /// The session's working directory now, which may be below the one where it started.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub cwd: Utf8PathBuf,
    /// The session's log. It can lag behind the event, or not exist yet.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub transcript_path: Option<Utf8PathBuf>,
    /// The id of the running turn, on Claude Code and Qwen Code.
    pub prompt_id: Option<String>,
    /// The same, on Codex and Cursor.
    pub turn_id: Option<String>,
    /// `default`, `plan`, `acceptEdits` and so on.
    pub permission_mode: Option<String>,
    /// The model that the session is set to use.
    pub model: Option<String>,
    /// Its reasoning effort, on Claude Code.
    pub effort: Option<Effort>,
    /// Set inside a subagent.
    pub agent_id: Option<String>,
    /// The kind of that subagent.
    pub agent_type: Option<String>,
    /// What happened.
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub event: Event,
    #[cfg_attr(feature = "schema", schemars(skip))]
    host: Option<Host>,
    #[cfg_attr(feature = "schema", schemars(skip))]
    other_agent: Option<OtherAgent>,
    #[cfg_attr(feature = "schema", schemars(skip))]
    originals: Originals,
}

impl HookInput {
    /// The id of the running turn, whichever host sent it.
    pub fn turn(&self) -> Option<&str> {
        self.prompt_id.as_deref().or(self.turn_id.as_deref())
    }

    /// The folders that are open in Cursor's window. The first is [`Self::cwd`], unless a tool call names another.
    pub fn workspace_roots(&self) -> Vec<&Utf8Path> {
        let roots = self
            .event
            .extra()
            .get("workspace_roots")
            .and_then(Value::as_array);
        let texts = roots.into_iter().flatten().filter_map(Value::as_str);
        texts
            .map(|root| Utf8Path::new(without_slash_before_drive(root)))
            .collect()
    }

    /// The host whose marks the input has. Claude Code's and Codex's input has none.
    ///
    /// Cursor and Copilot CLI also run hooks from Claude Code's settings, so this may not be the host that you
    /// installed the hook for.
    pub fn host(&self) -> Option<Host> {
        self.host
    }

    /// The agent that sent the input, if that is known not to be a host.
    pub fn other_agent(&self) -> Option<&OtherAgent> {
        self.other_agent.as_ref()
    }

    fn from_shared_form(mut fields: Fields) -> Result<Self, InputError> {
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
            host: None,
            other_agent: None,
            originals: Originals::default(),
        })
    }
}

impl TryFrom<Fields> for HookInput {
    type Error = InputError;

    fn try_from(fields: Fields) -> Result<Self, InputError> {
        if let Some(agent) = OtherAgent::recognise(&fields) {
            return match Self::from_shared_form(fields) {
                Ok(input) => Ok(Self {
                    other_agent: Some(agent),
                    ..input
                }),
                Err(fault) => Err(InputError::OtherAgent {
                    agent: Box::new(agent),
                    fault: Box::new(fault),
                }),
            };
        }

        let host = Host::recognise(&fields);
        let mut translation = Translation::new(fields);
        if let Some(host) = host {
            host.translate(&mut translation);
        }
        let (fields, originals) = translation.finish();
        Ok(Self {
            host,
            originals,
            ..Self::from_shared_form(fields)?
        })
    }
}

impl<'de> Deserialize<'de> for HookInput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Fields::deserialize(deserializer)?;
        fields.try_into().map_err(de::Error::custom)
    }
}

impl Serialize for HookInput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shared = [
            ("session_id", json!(self.session_id)),
            ("cwd", json!(self.cwd)),
            ("transcript_path", json!(self.transcript_path)),
            ("prompt_id", json!(self.prompt_id)),
            ("turn_id", json!(self.turn_id)),
            ("permission_mode", json!(self.permission_mode)),
            ("model", json!(self.model)),
            ("effort", json!(self.effort)),
            ("agent_id", json!(self.agent_id)),
            ("agent_type", json!(self.agent_type)),
        ];
        let mut fields = Fields::new();
        for (key, value) in shared {
            // A null that the host has sent is among the event's extra fields.
            if !value.is_null() {
                fields.insert(key.to_owned(), value);
            }
        }
        if let Value::Object(own) = serde_json::to_value(&self.event).map_err(ser::Error::custom)? {
            fields.extend(own);
        }
        self.originals.restore(&mut fields);
        fields.serialize(serializer)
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
    /// The input is from an agent that is not a host, and is in a form of its own.
    OtherAgent {
        /// What can be told about the call.
        agent: Box<OtherAgent>,
        /// Why it is not a host's input.
        fault: Box<InputError>,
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
            Self::OtherAgent { agent, fault } => match agent.name {
                Some(name) => write!(formatter, "{name} is not supported: {fault}"),
                None => write!(formatter, "{fault}"),
            },
        }
    }
}

impl std::error::Error for InputError {}
