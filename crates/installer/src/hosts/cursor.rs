//! Cursor keeps hooks in `hooks.json`, and MCP servers in `mcp.json`.

use camino::Utf8Path;
use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::{Map, Value, json};

use super::{Adapter, Format, object};
use crate::{
    EntryState, Error, Hook, McpServer, Platform, Target,
    command::{Command, Shell},
    document::{Document, child, keys},
    hooks::Position,
    service::Service,
    settings::Settings,
    validate::{LIST, OBJECT, WHOLE_NUMBER, check_if_present, require},
};

const FORMAT: Format = Format {
    has_groups: false,
    allows_comments: true,
    has_version: true,
    denies_without_program: false,
    setting_keys: &["timeout", "loop_limit"],
};

/// How often in a row a hook may hold a turn. By default Cursor skips a hook after five, and tells no one.
const LOOP_LIMIT: u32 = 50;

pub(super) struct Cursor;

impl Adapter for Cursor {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, _: Option<&Utf8Path>) -> Target {
        target_below(home)
    }

    fn folder_variable(&self) -> Option<&'static str> {
        None
    }

    fn project_target(&self, root: &Utf8Path) -> Option<Target> {
        Some(target_below(root))
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        let hooks = keys!["hooks"];
        check_if_present(document, &hooks, OBJECT)?;
        let Some(Value::Object(events)) = document.get(&hooks) else {
            return Ok(());
        };
        if !events.is_empty() {
            require(document, &keys!["version"], WHOLE_NUMBER)?;
        }

        for name in events.keys() {
            let path = child(&hooks, name.as_str());
            check_if_present(document, &path, LIST)?;
            // A later version may have events that we do not know, but none is spelled as in Claude Code.
            if name.starts_with(char::is_uppercase) {
                let reason = format!("Cursor ignores this file because it has no event `{name}`");
                return Err(document.error_at(&path, reason));
            }
        }
        Ok(())
    }

    fn shell(&self, platform: Platform) -> Shell {
        Shell::posix_or_unquoted(platform)
    }

    fn handler_settings(&self, hook: &Hook, _: &str) -> Map<String, Value> {
        let can_loop = matches!(hook.event, EventKind::Stop | EventKind::SubagentStop);
        object([
            ("timeout", json!(hook.timeout)),
            ("loop_limit", json!(can_loop.then_some(LOOP_LIMIT))),
        ])
    }

    fn hook_state(&self, _: &Settings<'_>, _: &Target, _: &Utf8Path, _: &Position) -> EntryState {
        EntryState::Installed
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        let fields = object([
            ("type", json!("stdio")),
            ("command", json!(command.program)),
            ("args", json!(command.args)),
        ]);
        Service::mcp_server(target, &server.name, fields, command)
    }
}

fn target_below(parent: &Utf8Path) -> Target {
    let folder = parent.join(".cursor");
    Target::new(
        Host::Cursor,
        folder.join("hooks.json"),
        folder.join("mcp.json"),
    )
}
