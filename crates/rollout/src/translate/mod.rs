//! Turning each agent's typed records into the events that all agents have in common.

mod claude;
mod codex;
mod dsh;

use std::{collections::HashMap, path::PathBuf};

use serde_json::Value;

use crate::{Entry, Event, Header, Record};

/// The tools that edit the file which their input names.
const EDIT_TOOLS: [&str; 4] = ["edit", "multiedit", "notebookedit", "write"];
/// The tools that put a question or a plan to the user.
const ASKING_TOOLS: [&str; 3] = [
    claude::QUESTION_TOOL,
    claude::PLAN_TOOL,
    codex::QUESTION_TOOL,
];

/// Turns the records of one log into events. It must be given them in order.
#[derive(Debug, Default)]
pub(crate) struct Translator {
    /// The events of the current record.
    events: Vec<Event>,
    has_header: bool,
    /// The model and effort that were reported last.
    model: Option<(String, Option<String>)>,
    /// The size of the context, which DSH logs apart from the usage.
    context_window: Option<u64>,
    /// The calls that have no result yet, each with the file that it edits.
    open_calls: HashMap<String, Option<PathBuf>>,
    /// The name and input of those among them that wait for the user.
    open_questions: HashMap<String, (String, Value)>,
    /// Whether the last prompt was a command whose text has yet to come.
    awaits_skill: bool,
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

    /// Reports only the first header, because a fork repeats its parent's after its own.
    fn push_header(&mut self, header: impl FnOnce() -> Header) {
        if !self.has_header {
            self.has_header = true;
            self.events.push(Event::Session(header()));
        }
    }

    fn push_prompt(&mut self, text: String) {
        // Forget the unanswered calls, except edits: a late result must still report its file.
        self.open_calls.retain(|_, edited| edited.is_some());
        self.events.push(Event::Prompt(text));
    }

    fn push_answer(&mut self, text: String) {
        if !text.trim().is_empty() {
            self.events.push(Event::Answer(text));
        }
    }

    /// Reports the model and effort only when they change.
    fn push_model(&mut self, name: String, effort: Option<String>) {
        let model = Some((name.clone(), effort.clone()));
        if self.model != model {
            self.model = model;
            self.events.push(Event::Model { name, effort });
        }
    }

    fn push_call(&mut self, id: String, name: String, input: Value) {
        self.open_calls
            .insert(id.clone(), edited_file(&name, &input));
        if ASKING_TOOLS.contains(&name.as_str()) {
            self.open_questions
                .insert(id.clone(), (name.clone(), input.clone()));
        }
        self.events.push(Event::ToolCall { id, name, input });
    }

    fn push_result(&mut self, id: String, ok: Option<bool>, output: String) {
        let edited = self.open_calls.remove(&id).flatten();
        self.events.push(Event::ToolResult { id, ok, output });

        let failed = ok == Some(false);
        if let Some(file) = edited
            && !failed
        {
            self.events.push(Event::FilesChanged(vec![file]));
        }
    }
}

fn edited_file(tool: &str, input: &Value) -> Option<PathBuf> {
    let is_edit = EDIT_TOOLS
        .iter()
        .any(|name| tool.eq_ignore_ascii_case(name));
    if !is_edit {
        return None;
    }
    let path = input.get("file_path").or(input.get("notebook_path"))?;
    path.as_str().map(PathBuf::from)
}
