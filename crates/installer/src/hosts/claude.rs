//! Claude Code keeps hooks and the status line in `settings.json`, and MCP servers in a second file.

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::{Map, Value, json};

use super::{Adapter, Format, object};
use crate::{
    EntryState, Error, Hook, McpServer, Platform, StatusLine, Target,
    command::{Command, Shell},
    document::{Document, keys},
    hooks::Position,
    service::Service,
    settings::Settings,
    validate::{
        BOOLEAN, HandlerType, HookRules, LIST, OBJECT, STRING, Shape, WHOLE_NUMBER,
        check_if_present, require,
    },
};

const FORMAT: Format = Format {
    has_groups: true,
    allows_comments: false,
    has_version: false,
    denies_without_program: false,
    setting_keys: &["timeout", "statusMessage"],
};

const HOOK_RULES: HookRules = HookRules {
    handler_types: &[
        HandlerType::requiring("command", "command"),
        HandlerType::requiring("prompt", "prompt"),
        HandlerType::requiring("agent", "prompt"),
        HandlerType::requiring("http", "url"),
        HandlerType::named("mcp_tool"),
    ],
    timeout: Shape {
        description: "a number above 0",
        matches: |value| value.as_f64().is_some_and(|seconds| seconds > 0.0),
    },
    group_requires_handlers: true,
    null_means_absent: false,
    // Claude Code takes the last of two equal keys.
    check_not_repeated: |_, _| Ok(()),
};

/// The set of modes differs between versions, so only the lower-case first letter is checked.
const PERMISSION_MODE: Shape = Shape {
    description: "a mode, such as \"plan\"",
    matches: |value| {
        value
            .as_str()
            .is_some_and(|mode| mode.starts_with(char::is_lowercase))
    },
};

pub(super) struct Claude;

impl Adapter for Claude {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target {
        match folder {
            Some(folder) => new_target(folder.join("settings.json"), folder.join(".claude.json")),
            None => new_target(
                home.join(".claude").join("settings.json"),
                home.join(".claude.json"),
            ),
        }
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_CONFIG_DIR")
    }

    fn project_target(&self, root: &Utf8Path) -> Option<Target> {
        Some(Target::claude_project(root))
    }

    fn local_target(
        &self,
        root: &Utf8Path,
        home: &Utf8Path,
        folder: Option<&Utf8Path>,
    ) -> Option<Target> {
        Some(Target::claude_local(root, home, folder))
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        let known_settings = [
            (keys!["hooks"], OBJECT),
            (keys!["model"], STRING),
            (keys!["env"], OBJECT),
            (keys!["statusLine"], OBJECT),
            (keys!["disableAllHooks"], BOOLEAN),
            (keys!["cleanupPeriodDays"], WHOLE_NUMBER),
            (keys!["permissions"], OBJECT),
            (keys!["permissions", "defaultMode"], PERMISSION_MODE),
            (keys!["permissions", "allow"], LIST),
            (keys!["permissions", "ask"], LIST),
            (keys!["permissions", "deny"], LIST),
        ];
        for (path, shape) in known_settings {
            check_if_present(document, &path, shape)?;
        }

        if document.get(&keys!["statusLine"]).is_some() {
            require(document, &keys!["statusLine", "type"], STRING)?;
            require(document, &keys!["statusLine", "command"], STRING)?;
        }

        // Under other events Claude Code skips only the faulty entry, not the whole file.
        for event in [EventKind::PreToolUse, EventKind::PermissionRequest] {
            HOOK_RULES.check_event(document, event.name())?;
        }
        Ok(())
    }

    fn shell(&self, _: Platform) -> Shell {
        // On Windows, Claude Code uses Git Bash.
        Shell::Posix
    }

    fn handler_settings(&self, hook: &Hook, _: &str) -> Map<String, Value> {
        object([
            ("timeout", json!(hook.timeout)),
            ("statusMessage", json!(hook.status_message)),
        ])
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

    fn status_line(
        &self,
        target: &Target,
        line: &StatusLine,
        command: Command,
    ) -> Result<Option<Service>, Error> {
        let mut fields = Map::new();
        fields.insert("type".into(), json!("command"));
        fields.insert("command".into(), json!(command.line()?));
        if let Some(seconds) = line.refresh_interval {
            fields.insert("refreshInterval".into(), json!(seconds));
        }

        let service =
            Service::status_line(&target.hooks_file, keys!["statusLine"], fields, command);
        Ok(Some(service))
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        let mut fields = Map::new();
        fields.insert("type".into(), json!("stdio"));
        fields.insert("command".into(), json!(command.program));
        fields.insert("args".into(), json!(command.args));

        Service::mcp_server(target, &server.name, fields, command)
    }
}

impl Target {
    /// Claude Code's settings that a project shares: `.claude/settings.json` and `.mcp.json`.
    pub fn claude_project(root: &Utf8Path) -> Self {
        new_target(root.join(".claude/settings.json"), root.join(".mcp.json"))
    }

    /// Claude Code's settings of this user for one project: `.claude/settings.local.json`.
    pub fn claude_local(root: &Utf8Path, home: &Utf8Path, folder: Option<&Utf8Path>) -> Self {
        Self {
            folder: root.join(".claude"),
            hooks_file: root.join(".claude/settings.local.json"),
            servers_path: keys!["projects", root.as_str(), "mcpServers"],
            ..Claude.user_target(home, folder)
        }
    }
}

fn new_target(hooks_file: Utf8PathBuf, config_file: Utf8PathBuf) -> Target {
    Target::new(Host::Claude, hooks_file, config_file)
}
