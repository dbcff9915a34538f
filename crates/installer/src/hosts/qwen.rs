//! Qwen Code keeps hooks and MCP servers in `settings.json`.

use camino::Utf8Path;
use codex_peek_hook_protocol::Host;
use serde_json::{Map, Value, json};

use super::{Adapter, Format, gemini::Gemini, milliseconds, object};
use crate::{
    EntryState, Error, Hook, McpServer, Platform, Target,
    command::{Command, Shell},
    document::{Document, child, keys},
    hooks::Position,
    service::Service,
    settings::Settings,
    validate::{OBJECT, check_if_present},
};

const FORMAT: Format = Format {
    has_groups: true,
    allows_comments: true,
    has_version: false,
    denies_without_program: false,
    setting_keys: &["name", "timeout", "statusMessage"],
};

pub(super) struct Qwen;

impl Adapter for Qwen {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target {
        target_in(folder.unwrap_or(&home.join(".qwen")))
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("QWEN_HOME")
    }

    fn project_target(&self, root: &Utf8Path) -> Option<Target> {
        Some(target_in(&root.join(".qwen")))
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        check_if_present(document, &keys!["hooks"], OBJECT)
    }

    fn shell(&self, platform: Platform) -> Shell {
        Shell::posix_or_unquoted(platform)
    }

    fn handler_settings(&self, hook: &Hook, tool: &str) -> Map<String, Value> {
        object([
            ("name", json!(tool)),
            // It reads a number below 1000 as seconds and any other as milliseconds, so only those can say every time.
            ("timeout", milliseconds(hook.timeout)),
            ("statusMessage", json!(hook.status_message)),
        ])
    }

    fn hook_state(
        &self,
        settings: &Settings<'_>,
        _: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> EntryState {
        let document = settings.opened(file);
        EntryState::disabled_if(
            document.is_true(&keys!["disableAllHooks"])
                || document.is_false(&child(&position.handler_path(), "enabled"))
                || position.is_named_in(document, &keys!["hooks", "disabled"]),
        )
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        Gemini.mcp_server(target, server, command)
    }
}

fn target_in(folder: &Utf8Path) -> Target {
    let settings = folder.join("settings.json");
    Target::new(Host::Qwen, settings.clone(), settings)
}
