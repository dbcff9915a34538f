//! Codex reads hooks from both `hooks.json` and `config.toml`. The latter also holds trust and MCP servers.

mod trust;

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::{Map, Value, json};

use super::{Adapter, Format, object};
use crate::{
    EntryState, Error, Hook, McpServer, Platform, Target,
    command::{Command, Shell},
    document::{Document, Key, dotted, keys},
    hooks::{self, Position},
    service::Service,
    settings::Settings,
    validate::{HandlerType, HookRules, OBJECT, STRING, WHOLE_NUMBER, check_if_present},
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
        HandlerType::named("prompt"),
        HandlerType::named("agent"),
        HandlerType::named("mcp_tool"),
    ],
    timeout: WHOLE_NUMBER,
    group_requires_handlers: false,
    null_means_absent: true,
    check_not_repeated,
};

/// The events whose hooks Codex gives at most [`BRIEF_EVENT_MAX_SECONDS`].
const BRIEF_EVENTS: [&str; 2] = ["SessionEnd", "Interrupt"];
const BRIEF_EVENT_MAX_SECONDS: u64 = 3;

pub(super) struct Codex;

impl Adapter for Codex {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target {
        // Trust is keyed by path, and Codex resolves links in `CODEX_HOME` but not in its default folder.
        let folder = match folder {
            Some(folder) => resolve_links(folder),
            None => home.join(".codex"),
        };
        Target {
            servers_path: keys!["mcp_servers"],
            ..Target::new(
                Host::Codex,
                folder.join("hooks.json"),
                folder.join("config.toml"),
            )
        }
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("CODEX_HOME")
    }

    fn hook_files<'a>(&self, target: &'a Target) -> Vec<&'a Utf8Path> {
        vec![&target.hooks_file, &target.config_file]
    }

    fn validate(&self, document: &Document) -> Result<(), Error> {
        check_if_present(document, &keys!["hooks"], OBJECT)?;
        if !document.is_toml() {
            check_top_level_of_hooks_json(document)?;
        }

        for &event in EventKind::ALL {
            if event.since(Host::Codex).is_some() {
                HOOK_RULES.check_event(document, event.name())?;
            }
        }
        Ok(())
    }

    fn shell(&self, platform: Platform) -> Shell {
        Shell::posix_or_unquoted(platform)
    }

    fn handler_settings(&self, hook: &Hook, _: &str) -> Map<String, Value> {
        let mut timeout = hook.timeout.map(u64::from);
        if BRIEF_EVENTS.contains(&hook.event.name()) {
            // Codex warns at each start about a timeout that it has to shorten.
            timeout = timeout.map(|seconds| seconds.min(BRIEF_EVENT_MAX_SECONDS));
        }
        object([
            ("timeout", json!(timeout)),
            ("statusMessage", json!(hook.status_message)),
        ])
    }

    fn hook_state(
        &self,
        settings: &Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> EntryState {
        let config = settings.opened(&target.config_file);
        // The switch's older name counts where the newer is absent.
        let switch = config
            .get(&keys!["features", "hooks"])
            .or(config.get(&keys!["features", "codex_hooks"]));
        if switch == Some(&Value::Bool(false)) {
            return EntryState::Disabled;
        }
        trust::state(config, settings.opened(file), position)
    }

    fn remove_hook(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> Result<(), Error> {
        // Trust is keyed by position. Later groups therefore stay where they are, and the later handlers of the same
        // group, which have to move up, take their trust with them.
        let document = settings.open(target, file)?;
        let later_handlers = position.group_size(document) - position.handler - 1;
        hooks::remove_keeping_later_groups(document, position)?;

        let config = settings.open(target, &target.config_file)?;
        trust::withdraw(config, file, position, later_handlers)
    }

    fn trust_file<'a>(&self, target: &'a Target) -> Option<&'a Utf8Path> {
        Some(&target.config_file)
    }

    fn trust_hook(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> Result<(), Error> {
        let hash = trust::hash(settings.open(target, file)?, position);
        let config = settings.open(target, &target.config_file)?;
        trust::grant(config, file, position, hash)
    }

    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service {
        let mut fields = Map::new();
        fields.insert("command".into(), json!(command.program));
        fields.insert("args".into(), json!(command.args));
        if let Some(seconds) = server.timeout {
            fields.insert("tool_timeout_sec".into(), json!(seconds));
        }
        if !server.env_vars.is_empty() {
            fields.insert("env_vars".into(), json!(server.env_vars));
        }

        Service::mcp_server(target, &server.name, fields, command).with_shared_list("env_vars")
    }
}

/// The real path of `folder`. One that does not exist yet, or whose real path is not UTF-8, is kept as given.
fn resolve_links(folder: &Utf8Path) -> Utf8PathBuf {
    let Ok(real) = dunce::canonicalize(folder) else {
        return folder.to_owned();
    };
    Utf8PathBuf::try_from(real).unwrap_or_else(|_| folder.to_owned())
}

fn check_top_level_of_hooks_json(document: &Document) -> Result<(), Error> {
    HOOK_RULES.check_optional(document, &keys!["description"], STRING)?;

    if document.has_bom() {
        let reason = "Codex ignores this file because it starts with a byte order mark; save it as plain UTF-8";
        return Err(document.error_at(&[], reason));
    }

    let Some(Value::Object(top_level)) = document.get(&[]) else {
        return Ok(());
    };
    for key in top_level.keys() {
        let path = keys![key.as_str()];
        let is_known = matches!(key.as_str(), "hooks" | "description");
        if !is_known || document.repeats_key(&path) {
            let reason =
                format!("Codex ignores this file because of the unknown or repeated key `{key}`");
            return Err(document.error_at(&path, reason));
        }
    }
    Ok(())
}

fn check_not_repeated(document: &Document, path: &[Key]) -> Result<(), Error> {
    if document.repeats_key(path) {
        let name = dotted(path);
        let reason = format!("Codex ignores this file because `{name}` is repeated");
        return Err(document.error_at(path, reason));
    }
    Ok(())
}
