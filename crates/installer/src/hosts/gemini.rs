//! Gemini CLI keeps hooks and MCP servers in `settings.json`.

use camino::Utf8Path;
use codex_peek_hook_protocol::Host;
use serde_json::{Map, Value, json};

use super::{Adapter, Format, milliseconds, object};
use crate::{
    EntryState, Error, Hook, McpServer, Platform, Target,
    command::{Command, Shell},
    document::{Document, keys},
    hooks::Position,
    service::Service,
    settings::Settings,
    validate::{OBJECT, check_if_present},
};

const FORMAT: Format = Format {
    has_groups: true,
    allows_comments: true,
    has_version: false,
    // It takes the shell's complaint, with any exit code but 0 and 1, as the reason to deny.
    denies_without_program: true,
    setting_keys: &["name", "timeout"],
};

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target {
        // Its variable stands for the home, and not for the folder in it.
        target_below(folder.unwrap_or(home))
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("GEMINI_CLI_HOME")
    }

    fn project_target(&self, root: &Utf8Path) -> Option<Target> {
        Some(target_below(root))
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        check_if_present(document, &keys!["hooks"], OBJECT)
    }

    fn shell(&self, platform: Platform) -> Shell {
        Shell::posix_or_powershell(platform)
    }

    fn handler_settings(&self, hook: &Hook, tool: &str) -> Map<String, Value> {
        // Without a name, it shows the whole command beside each message.
        object([
            ("name", json!(tool)),
            ("timeout", milliseconds(hook.timeout)),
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
        let are_all_off = document.is_false(&keys!["hooksConfig", "enabled"]);
        EntryState::disabled_if(
            are_all_off || position.is_named_in(document, &keys!["hooksConfig", "disabled"]),
        )
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        let fields = object([
            ("command", json!(command.program)),
            ("args", json!(command.args)),
            ("timeout", milliseconds(server.timeout)),
        ]);
        Service::mcp_server(target, &server.name, fields, command)
    }
}

fn target_below(parent: &Utf8Path) -> Target {
    let settings = parent.join(".gemini/settings.json");
    Target::new(Host::Gemini, settings.clone(), settings)
}
