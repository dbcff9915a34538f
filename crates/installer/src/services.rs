//! The status line and MCP servers: single entries that are ours only if they run our program.

use codex_peek_hook_protocol::Host;
use serde_json::{Map, Value, json};

use crate::{
    EntryState, Error, McpServer, StatusLine, Target,
    command::Command,
    document::{Document, Key, child, keys},
};

pub(crate) struct Service {
    pub label: String,
    path: Vec<Key>,
    fields: Map<String, Value>,
    command: Command,
}

impl Service {
    pub fn status_line(line: &StatusLine, command: Command) -> Result<Self, Error> {
        let mut fields = Map::from_iter([
            ("type".into(), "command".into()),
            ("command".into(), command.line()?.into()),
        ]);
        fields.extend(
            line.refresh_interval
                .map(|seconds| ("refreshInterval".into(), seconds.into())),
        );
        Ok(Self {
            label: "status line".into(),
            path: keys!["statusLine"],
            fields,
            command,
        })
    }

    pub fn mcp_server(server: &McpServer, command: Command, target: &Target) -> Self {
        let mut fields =
            Map::from_iter((target.host == Host::Claude).then(|| ("type".into(), "stdio".into())));
        fields.extend([
            ("command".into(), json!(command.program)),
            ("args".into(), json!(command.args)),
        ]);
        if target.host == Host::Codex {
            fields.extend(
                server
                    .timeout
                    .map(|seconds| ("tool_timeout_sec".into(), seconds.into())),
            );
            fields.extend(
                (!server.env_vars.is_empty()).then(|| ("env_vars".into(), json!(server.env_vars))),
            );
        }
        let table: Vec<_> = target
            .servers_key
            .iter()
            .map(|key| key.as_str().into())
            .collect();
        Self {
            label: format!("MCP server {}", server.name),
            path: child(&table, server.name.as_str()),
            fields,
            command,
        }
    }

    /// Our fields, with the variables that the user has added.
    fn wanted(&self, document: &Document) -> Map<String, Value> {
        let mut fields = self.fields.clone();
        let listed = document
            .get(&child(&self.path, "env_vars"))
            .and_then(Value::as_array);
        if let (Some(Value::Array(ours)), Some(listed)) = (fields.get_mut("env_vars"), listed) {
            *ours = listed
                .iter()
                .chain(ours.iter().filter(|name| !listed.contains(name)))
                .cloned()
                .collect();
        }
        fields
    }

    pub fn state(&self, document: &Document) -> EntryState {
        let Some(entry) = document.get(&self.path) else {
            return EntryState::Missing;
        };
        let command = entry["command"].as_str().unwrap_or_default();
        // An interpreter runs other people's status lines too, so there the arguments must match as well.
        let is_ours = if self.fields.contains_key("args") {
            self.command.is_program(command) && entry["args"][0] == self.fields["args"][0]
        } else {
            self.command.is_line(command)
        };
        match self
            .wanted(document)
            .iter()
            .all(|(key, value)| entry[key] == *value)
        {
            true => EntryState::Installed,
            false if is_ours => EntryState::Outdated,
            false => EntryState::Taken,
        }
    }

    pub fn install(&self, document: &mut Document) -> Result<(), Error> {
        if self.state(document) == EntryState::Taken {
            Ok(())
        } else {
            document.update(&self.path, &self.wanted(document), &[])
        }
    }

    pub fn uninstall(&self, document: &mut Document) -> Result<(), Error> {
        match (self.state(document), document.original(&self.path).cloned()) {
            (EntryState::Taken | EntryState::Missing, _) => Ok(()),
            // The user had it before we came.
            (_, Some(Value::Object(own))) => document.update(
                &self.path,
                &own,
                &self.fields.keys().map(String::as_str).collect::<Vec<_>>(),
            ),
            _ => document.remove(&self.path),
        }
    }
}
