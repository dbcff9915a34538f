use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::{EventKind, Host, Version};

use crate::{
    document::{Key, keys},
    hosts::{self, Adapter},
};

/// One host's settings at one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub(crate) host: Host,
    pub(crate) version: Option<Version>,
    /// The user's home, if it is known. A command in the settings may name it as `$HOME`.
    pub(crate) home: Option<Utf8PathBuf>,
    pub(crate) folder: Utf8PathBuf,
    /// The host's main file for hooks.
    pub(crate) hooks_file: Utf8PathBuf,
    /// The file that holds MCP servers. A host may keep other things there too.
    pub(crate) config_file: Utf8PathBuf,
    /// Where the MCP servers are within `config_file`.
    pub(crate) servers_path: Vec<Key>,
}

impl Target {
    /// The settings in the folder of `hooks_file`, with MCP servers under `mcpServers`.
    pub(crate) fn new(host: Host, hooks_file: Utf8PathBuf, config_file: Utf8PathBuf) -> Self {
        Self {
            host,
            version: None,
            home: None,
            folder: hooks_file.parent().unwrap_or(&hooks_file).to_owned(),
            hooks_file,
            config_file,
            servers_path: keys!["mcpServers"],
        }
    }

    /// The user's own settings. `folder` is the value of [`Self::folder_variable`], if that is set.
    ///
    /// Codex gets its hooks in `config.toml` if the user keeps theirs there, else in `hooks.json`.
    pub fn user(host: Host, home: &Utf8Path, folder: Option<&Utf8Path>) -> Self {
        Self {
            home: Some(home.to_owned()),
            ..hosts::adapter(host).user_target(home, folder)
        }
    }

    /// The settings that the project at `root` shares, if `host` has any.
    pub fn project(host: Host, root: &Utf8Path) -> Option<Self> {
        hosts::adapter(host).project_target(root)
    }

    /// This user's settings for the project at `root`, if `host` has any.
    pub fn local(
        host: Host,
        root: &Utf8Path,
        home: &Utf8Path,
        folder: Option<&Utf8Path>,
    ) -> Option<Self> {
        hosts::adapter(host).local_target(root, home, folder)
    }

    /// The variable with which a user moves the settings of `host`, such as `CODEX_HOME`. Cursor has none.
    pub fn folder_variable(host: Host) -> Option<&'static str> {
        hosts::adapter(host).folder_variable()
    }

    /// Installs only the events that this version of the host has. Claude Code warns about others at each start.
    pub fn version(self, version: impl Into<Option<Version>>) -> Self {
        Self {
            version: version.into(),
            ..self
        }
    }

    /// The host.
    pub fn host(&self) -> Host {
        self.host
    }

    /// The folder of the settings.
    pub fn folder(&self) -> &Utf8Path {
        &self.folder
    }

    /// Whether hooks for `event` are installed here.
    pub fn has_event(&self, event: EventKind) -> bool {
        match self.version {
            Some(version) => event.is_in(self.host, version),
            None => event.since(self.host).is_some(),
        }
    }

    pub(crate) fn adapter(&self) -> &'static dyn Adapter {
        hosts::adapter(self.host)
    }

    /// Every file from which the host reads hooks.
    pub(crate) fn hook_files(&self) -> Vec<&Utf8Path> {
        self.adapter().hook_files(self)
    }
}
