//! The trait behind which each host's settings differ, and the list of its implementations.
//!
//! To add a host, write `hosts/NAME.rs` with an [`Adapter`], declare the module here and add an arm to [`adapter`].

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod qwen;

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::Host;
use serde_json::{Map, Value, json};

use crate::{
    EntryState, Error, Hook, McpServer, Platform, StatusLine, Target,
    command::{Command, Shell},
    document::Document,
    hooks::{self, Position},
    service::Service,
    settings::Settings,
};

pub(crate) fn adapter(host: Host) -> &'static dyn Adapter {
    match host {
        Host::Claude => &claude::Claude,
        Host::Codex => &codex::Codex,
        Host::Copilot => &copilot::Copilot,
        Host::Cursor => &cursor::Cursor,
        Host::Gemini => &gemini::Gemini,
        Host::Qwen => &qwen::Qwen,
    }
}

/// How a host's hook files are laid out.
pub(crate) struct Format {
    /// Whether an event lists groups of handlers. Otherwise it lists the handlers, each with its own matcher.
    pub has_groups: bool,
    /// Whether its JSON files may have comments.
    pub allows_comments: bool,
    /// Whether a file with hooks has `"version": 1`.
    pub has_version: bool,
    /// Whether the host takes a hook whose program is missing for one that denies.
    pub denies_without_program: bool,
    /// The keys of a handler that [`Adapter::handler_settings`] may write.
    pub setting_keys: &'static [&'static str],
}

/// Everything in which one host's settings differ from another's.
///
/// A method has a default only where that means that the host lacks the feature.
pub(crate) trait Adapter {
    fn format(&self) -> &'static Format;

    /// The user's own settings. `folder` is the value of [`Self::folder_variable`].
    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target;

    /// The variable with which a user moves the host's settings.
    fn folder_variable(&self) -> Option<&'static str>;

    /// The settings that the project at `root` shares.
    fn project_target(&self, _root: &Utf8Path) -> Option<Target> {
        None
    }

    /// This user's settings for the project at `root`.
    fn local_target(
        &self,
        _root: &Utf8Path,
        _home: &Utf8Path,
        _folder: Option<&Utf8Path>,
    ) -> Option<Target> {
        None
    }

    /// The file for the hooks of `tool`, if the host lets each tool have its own.
    fn own_hook_file(&self, _target: &Target, _tool: &str) -> Option<Utf8PathBuf> {
        None
    }

    /// Every file from which the host reads hooks. The first is the one to use if none has any yet.
    fn hook_files<'a>(&self, target: &'a Target) -> Vec<&'a Utf8Path> {
        vec![&target.hooks_file]
    }

    /// Fails if the host would ignore this one of its hook files.
    fn validate(&self, document: &Document) -> Result<(), Error>;

    /// The shell through which the host runs a command line.
    fn shell(&self, platform: Platform) -> Shell;

    /// What a handler of `tool` has beside its command, such as the timeout in the host's unit.
    fn handler_settings(&self, hook: &Hook, tool: &str) -> Map<String, Value>;

    /// Whether the host will run a hook that is in `file` and up to date. All hook files are already open.
    fn hook_state(
        &self,
        settings: &Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> EntryState;

    /// Removes a hook from `file`, along with whatever else the host has recorded about it.
    fn remove_hook(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> Result<(), Error> {
        hooks::remove(settings.open(target, file)?, position)
    }

    /// The file in which the host records the hooks that it trusts.
    fn trust_file<'a>(&self, _target: &'a Target) -> Option<&'a Utf8Path> {
        None
    }

    /// Records that the user trusts a hook in `file`. It is called only with their consent.
    fn trust_hook(
        &self,
        _settings: &mut Settings<'_>,
        _target: &Target,
        _file: &Utf8Path,
        _position: &Position,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The entry for a status line.
    fn status_line(
        &self,
        _target: &Target,
        _line: &StatusLine,
        _command: Command,
    ) -> Result<Option<Service>, Error> {
        Ok(None)
    }

    /// The entry for an MCP server.
    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service;
}

/// An object with those of the `fields` that are not null.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let mut object = Map::new();
    for (key, value) in fields {
        if !value.is_null() {
            object.insert(key.to_owned(), value);
        }
    }
    object
}

/// A time in milliseconds, or null if there is none.
fn milliseconds(seconds: Option<u32>) -> Value {
    json!(seconds.map(|seconds| u64::from(seconds) * 1000))
}
