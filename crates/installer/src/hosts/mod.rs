//! The trait behind which each host's settings differ, and the list of its implementations.
//!
//! To add a host, write `hosts/NAME.rs` with an [`Adapter`], declare the module here and add an arm to [`adapter`].

mod claude;
mod codex;

use camino::Utf8Path;
use codex_peek_hook_protocol::{EventKind, Host};

use crate::{
    EntryState, Error, McpServer, Platform, StatusLine, Target,
    command::{Command, Shell},
    document::Document,
    hooks::Position,
    service::Service,
    settings::Settings,
};

pub(crate) fn adapter(host: Host) -> &'static dyn Adapter {
    match host {
        Host::Claude => &claude::Claude,
        Host::Codex => &codex::Codex,
    }
}

/// Everything in which one host's settings differ from another's.
///
/// No method has a default, so that a new host cannot take on another's behaviour by accident.
pub(crate) trait Adapter {
    /// The user's own settings. `folder` replaces the host's default folder below `home`.
    fn user_target(&self, home: &Utf8Path, folder: Option<&Utf8Path>) -> Target;

    /// The variable with which a user replaces the host's default folder.
    fn folder_variable(&self) -> &'static str;

    /// The settings that the project at `root` shares, if the host has any.
    fn project_target(&self, root: &Utf8Path) -> Option<Target>;

    /// This user's settings for the project at `root`, if the host has any.
    fn local_target(
        &self,
        root: &Utf8Path,
        home: &Utf8Path,
        folder: Option<&Utf8Path>,
    ) -> Option<Target>;

    /// Every file from which the host reads hooks. The first is the one to use if none has any yet.
    fn hook_files<'a>(&self, target: &'a Target) -> Vec<&'a Utf8Path>;

    /// Fails if the host would ignore this one of its hook files.
    fn validate(&self, document: &Document) -> Result<(), Error>;

    /// The shell through which the host runs a command line.
    fn shell(&self, platform: Platform) -> Shell;

    /// The key under which the host's settings list the hooks of `event`.
    fn event_key(&self, event: EventKind) -> &'static str;

    /// The `timeout` to write for a hook that may run for `seconds`, in the host's unit and within its limits.
    fn timeout(&self, event: EventKind, seconds: u32) -> u64;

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
    ) -> Result<(), Error>;

    /// The file in which the host records the hooks that it trusts, if it keeps such a record.
    fn trust_file<'a>(&self, target: &'a Target) -> Option<&'a Utf8Path>;

    /// Records that the user trusts a hook in `file`. It is called only with their consent.
    fn trust_hook(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        file: &Utf8Path,
        position: &Position,
    ) -> Result<(), Error>;

    /// The entry for a status line, or `None` if the host cannot run one.
    fn status_line(
        &self,
        target: &Target,
        line: &StatusLine,
        command: Command,
    ) -> Result<Option<Service>, Error>;

    /// The entry for an MCP server.
    fn mcp_server(&self, target: &Target, server: &McpServer, command: Command) -> Service;
}
