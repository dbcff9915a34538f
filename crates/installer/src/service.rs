//! A *service* is a status line or an MCP server. Unlike a hook it is a single entry that does not name its
//! installer, so it counts as ours only if it runs our program.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value};

use crate::{
    EntryState, Error, Target,
    command::Command,
    document::{Document, Key, child},
};

/// A service of the manifest, as one host's settings should hold it.
pub(crate) struct Service {
    /// What to call it in a status report.
    pub label: String,
    pub file: Utf8PathBuf,
    kind: Kind,
    path: Vec<Key>,
    fields: Map<String, Value>,
    /// The field, if any, that is a list to which the user may add items of their own.
    shared_list: Option<&'static str>,
    command: Command,
}

enum Kind {
    /// Its `command` is a whole command line.
    StatusLine,
    /// Its `command` is the program, and `args` holds the arguments.
    McpServer,
}

impl Service {
    pub fn status_line(
        file: &Utf8Path,
        path: Vec<Key>,
        fields: Map<String, Value>,
        command: Command,
    ) -> Self {
        Self {
            label: "status line".into(),
            file: file.to_owned(),
            kind: Kind::StatusLine,
            path,
            fields,
            shared_list: None,
            command,
        }
    }

    pub fn mcp_server(
        target: &Target,
        name: &str,
        fields: Map<String, Value>,
        command: Command,
    ) -> Self {
        Self {
            label: format!("MCP server {name}"),
            file: target.config_file.clone(),
            kind: Kind::McpServer,
            path: child(&target.servers_path, name),
            fields,
            shared_list: None,
            command,
        }
    }

    /// Keeps the items that the user has added to the list in this field.
    pub fn with_shared_list(mut self, field: &'static str) -> Self {
        self.shared_list = Some(field);
        self
    }

    pub fn state(&self, document: &Document) -> EntryState {
        let Some(entry) = document.get(&self.path) else {
            return EntryState::Missing;
        };

        let wanted = self.wanted_fields(document);
        if wanted.iter().all(|(key, value)| entry[key] == *value) {
            EntryState::Installed
        } else if self.runs_our_program(entry) {
            EntryState::Outdated
        } else {
            EntryState::Taken
        }
    }

    pub fn install(&self, document: &mut Document) -> Result<(), Error> {
        if self.state(document) == EntryState::Taken {
            return Ok(());
        }
        document.update(&self.path, &self.wanted_fields(document), &[])
    }

    pub fn uninstall(&self, document: &mut Document) -> Result<(), Error> {
        if matches!(
            self.state(document),
            EntryState::Taken | EntryState::Missing
        ) {
            return Ok(());
        }

        // If the user had written this entry before the install, put their version back.
        if let Some(Value::Object(original)) = document.original(&self.path).cloned() {
            let our_keys: Vec<_> = self.fields.keys().map(String::as_str).collect();
            return document.update(&self.path, &original, &our_keys);
        }
        document.remove(&self.path)
    }

    /// Our fields, with the shared list extended rather than replaced, and a command line spelled as the user has it.
    fn wanted_fields(&self, document: &Document) -> Map<String, Value> {
        let mut fields = self.fields.clone();

        if let Kind::StatusLine = self.kind
            && let Some(Value::String(written)) = document.get(&child(&self.path, "command"))
            && let Some(Value::String(wanted)) = fields.get_mut("command")
            && self.command.is_same_line(written, wanted)
        {
            wanted.clone_from(written);
        }
        if let Some(key) = self.shared_list
            && let Some(Value::Array(ours)) = fields.get_mut(key)
            && let Some(Value::Array(existing)) = document.get(&child(&self.path, key))
        {
            ours.retain(|item| !existing.contains(item));
            *ours = [existing.as_slice(), ours.as_slice()].concat();
        }
        fields
    }

    /// Our program may be an interpreter that also runs other people's scripts, so the arguments count too.
    fn runs_our_program(&self, entry: &Value) -> bool {
        let command = entry["command"].as_str().unwrap_or_default();
        match self.kind {
            Kind::StatusLine => self.command.matches_line(command),
            Kind::McpServer => {
                let has_same_first_argument = entry["args"][0] == self.fields["args"][0];
                self.command.matches_program(command) && has_same_first_argument
            }
        }
    }
}
