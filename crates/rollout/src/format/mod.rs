//! The three formats: a line to a typed record, and a record to common events.

pub mod claude;
pub mod codex;
pub mod dsh;

use std::{collections::HashMap, path::PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use crate::{Agent, Entry, Event};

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

fn kind_of(line: &str) -> serde_json::Result<std::borrow::Cow<'_, str>> {
    crate::json::peek(line, &["type"]).ok_or_else(|| {
        serde_json::from_str::<serde::de::IgnoredAny>(line)
            .err()
            .unwrap_or_else(|| serde::de::Error::missing_field("type"))
    })
}

/// What turning records into events must remember.
#[derive(Debug, Default)]
pub(crate) struct Translator {
    events: Vec<Event>,
    has_header: bool,
    model: Option<(String, Option<String>)>,
    window: Option<u64>,
    /// The calls that have no result yet, each with the file that it edits.
    open_calls: HashMap<String, Option<PathBuf>>,
}

impl Translator {
    pub fn entries(&mut self, record: Record) -> impl Iterator<Item = Entry> {
        let time = record.time();
        match record {
            Record::Codex(record) => self.codex(record),
            Record::Claude(record) => self.claude(record),
            Record::Dsh(record) => self.dsh(record),
        }
        self.events
            .drain(..)
            .map(move |event| Entry { time, event })
    }

    /// A fork repeats its parent's header after its own.
    fn header(&mut self, header: impl FnOnce() -> crate::Header) {
        if !std::mem::replace(&mut self.has_header, true) {
            self.events.push(Event::Session(header()));
        }
    }

    fn prompt(&mut self, text: String) {
        self.open_calls.retain(|_, edited| edited.is_some());
        self.events.push(Event::Prompt(text));
    }

    fn answer(&mut self, text: String) {
        self.events
            .extend((!text.trim().is_empty()).then_some(Event::Answer(text)));
    }

    fn model(&mut self, name: String, effort: Option<String>) {
        let model = Some((name.clone(), effort.clone()));
        if self.model != model {
            self.model = model;
            self.events.push(Event::Model { name, effort });
        }
    }

    fn call(&mut self, id: String, name: String, input: Value) {
        let edits = ["edit", "multiedit", "notebookedit", "write"]
            .iter()
            .any(|tool| name.eq_ignore_ascii_case(tool));
        let file = input
            .get("file_path")
            .or(input.get("notebook_path"))
            .and_then(Value::as_str)
            .filter(|_| edits);
        self.open_calls.insert(id.clone(), file.map(PathBuf::from));
        self.events.push(Event::ToolCall { id, name, input });
    }

    fn result(&mut self, id: String, ok: Option<bool>, output: String) {
        let edited = self
            .open_calls
            .remove(&id)
            .flatten()
            .filter(|_| ok != Some(false));
        self.events.push(Event::ToolResult { id, ok, output });
        self.events
            .extend(edited.map(|file| Event::FilesChanged(vec![file])));
    }
}
