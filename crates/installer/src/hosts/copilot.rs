//! Copilot CLI runs every file in its `hooks` folder, so each tool gets one of its own.

use camino::{Utf8Path, Utf8PathBuf};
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
    has_groups: false,
    allows_comments: false,
    has_version: true,
    // Any failure of a hook before a tool call denies that call.
    denies_without_program: true,
    setting_keys: &["timeoutSec"],
};

pub(super) struct Copilot;

impl Adapter for Copilot {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target {
        let default = home.join(".copilot");
        let folder = folder.unwrap_or(&default);
        Target {
            folder: folder.to_owned(),
            ..Target::new(
                Host::Copilot,
                folder.join("hooks/hooks.json"),
                folder.join("mcp-config.json"),
            )
        }
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("COPILOT_HOME")
    }

    fn own_hook_file(&self, target: &Target, tool: &str) -> Option<Utf8PathBuf> {
        Some(target.hooks_file.with_file_name(format!("{tool}.json")))
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        check_if_present(document, &keys!["hooks"], OBJECT)
    }

    fn shell(&self, platform: Platform) -> Shell {
        Shell::posix_or_powershell(platform)
    }

    fn handler_settings(&self, hook: &Hook, _: &str) -> Map<String, Value> {
        object([("timeoutSec", json!(hook.timeout))])
    }

    fn hook_state(
        &self,
        settings: &Settings<'_>,
        _: &Target,
        file: &Utf8Path,
        _: &Position,
    ) -> EntryState {
        EntryState::disabled_if(settings.opened(file).is_true(&keys!["disableAllHooks"]))
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        let fields = object([
            ("type", json!("local")),
            ("command", json!(command.program)),
            ("args", json!(command.args)),
            ("tools", json!(["*"])),
            ("timeout", milliseconds(server.timeout)),
        ]);
        Service::mcp_server(target, &server.name, fields, command)
    }
}
