use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::{EventKind, Host, Version};

/// One host's settings at one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub(crate) host: Host,
    pub(crate) version: Option<Version>,
    /// `settings.json` or `hooks.json`.
    pub(crate) hooks_file: Utf8PathBuf,
    /// The file that holds MCP servers. For Codex it is `config.toml`, which also holds trust and may hold hooks.
    pub(crate) config_file: Utf8PathBuf,
    pub(crate) servers_key: Vec<String>,
}

impl Target {
    /// The user's own settings. `folder` is `CLAUDE_CONFIG_DIR` or `CODEX_HOME`, if that is set.
    ///
    /// Codex gets its hooks in `config.toml` if the user keeps theirs there, else in `hooks.json`.
    pub fn user(host: Host, home: &Utf8Path, folder: Option<&Utf8Path>) -> Self {
        match host {
            Host::Claude => {
                let settings = folder
                    .map_or_else(|| home.join(".claude"), Utf8Path::to_owned)
                    .join("settings.json");
                Self::claude(settings, folder.unwrap_or(home).join(".claude.json"))
            }
            Host::Codex => {
                // Trust is keyed by path, and Codex resolves links in `CODEX_HOME` but not in its default.
                let real = |folder: &Utf8Path| {
                    dunce::canonicalize(folder)
                        .ok()
                        .and_then(|real| real.try_into().ok())
                        .unwrap_or(folder.to_owned())
                };
                let folder = folder.map_or_else(|| home.join(".codex"), real);
                let (hooks_file, config_file) =
                    (folder.join("hooks.json"), folder.join("config.toml"));
                Self {
                    host,
                    version: None,
                    hooks_file,
                    config_file,
                    servers_key: vec!["mcp_servers".into()],
                }
            }
        }
    }

    /// Claude Code's settings that a project shares: `.claude/settings.json` and `.mcp.json`.
    pub fn claude_project(root: &Utf8Path) -> Self {
        Self::claude(root.join(".claude/settings.json"), root.join(".mcp.json"))
    }

    /// Claude Code's settings of this user for one project: `.claude/settings.local.json`.
    pub fn claude_local(root: &Utf8Path, home: &Utf8Path, folder: Option<&Utf8Path>) -> Self {
        Self {
            hooks_file: root.join(".claude/settings.local.json"),
            servers_key: vec!["projects".into(), root.to_string(), "mcpServers".into()],
            ..Self::user(Host::Claude, home, folder)
        }
    }

    fn claude(hooks_file: Utf8PathBuf, config_file: Utf8PathBuf) -> Self {
        Self {
            host: Host::Claude,
            version: None,
            hooks_file,
            config_file,
            servers_key: vec!["mcpServers".into()],
        }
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
        self.hooks_file.parent().unwrap_or(&self.hooks_file)
    }

    /// Whether hooks for `event` are installed here.
    pub fn has_event(&self, event: EventKind) -> bool {
        event
            .since(self.host)
            .is_some_and(|since| self.version.is_none_or(|version| since <= version))
    }
}
