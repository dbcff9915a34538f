//! Installing our hooks, and checking that they can work.

mod doctor;
mod node_tool;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use camino::Utf8PathBuf;
use codex_peek_contract::{Mode, ReviewerKind, Timeout};
use codex_peek_hook_protocol::{EventKind, Host, Version};
use codex_peek_installer::{
    EntryState, FileChange, Hook, Installer, Manifest, McpServer, StatusLine, Target,
    stable_program,
};
use serde::{Deserialize, Serialize};

pub use self::{
    doctor::{Diagnosis, Health},
    node_tool::Imported,
};
use crate::{
    Bridge, Error, Project,
    environment::{CLAUDE_KEYS, CODEX_KEYS},
    error::Result,
    files,
    gate::log_agent,
    own_files, process,
};

const NAME: &str = "codex-peek";
/// Above any `reviewer.timeout`, so that we can always explain a timeout before the host kills us.
const REVIEW_HOOK_SECONDS: u32 = Timeout::MAX.as_secs() as u32 + 300;
/// Enough for the first snapshot of a tree at the limits.
const SNAPSHOT_HOOK_SECONDS: u32 = 120;
/// What the MCP server needs of the user's environment, to find our state and to start a reviewer.
const SERVER_VARIABLES: &[&str] = &[
    "CODEX_PEEK_HOME",
    "CODEX_HOME",
    "CODEX_BIN",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_BIN",
    "GEMINI_BIN",
    "GEMINI_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "XDG_CONFIG_HOME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

/// What the user has chosen. It is remembered, so that a repair installs the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupOptions {
    /// Have Codex trust our hooks and start our MCP server. Both run outside its sandbox.
    pub trust: bool,
    /// Add our status line to Claude Code, unless it has one.
    pub status_line: bool,
    /// Remove the hooks of Codex Peek for Node.
    pub replace_node_tool: bool,
}

/// A host on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HostInfo {
    /// Which.
    pub host: Host,
    /// Its program. A host that lives in an editor has settings but no program on `PATH`.
    pub program: Option<PathBuf>,
    /// Its version, if the program said.
    pub version: Option<Version>,
}

/// Installs or removes our entries in every host that was found.
#[derive(Debug)]
pub struct Setup {
    bridge: Bridge,
    program: Utf8PathBuf,
    hosts: Vec<HostInfo>,
}

impl Bridge {
    /// Whether the hooks have been installed. [`Setup::diagnose`] tells whether they still are.
    pub fn is_set_up(&self) -> bool {
        self.choices_path().exists()
    }

    fn choices_path(&self) -> PathBuf {
        self.state().join("setup.json")
    }

    /// Looks for the hosts. `program` is the name or path by which codex-peek was started in `cwd`.
    pub fn setup(&self, program: &Path, cwd: &Path) -> Result<Setup> {
        let environment = self.environment();
        let unknown = || {
            Error::Invalid(format!(
                "the hooks need the full UTF-8 path of {}, which cannot be found",
                program.display()
            ))
        };
        let program = stable_program(program.as_os_str(), environment.get("PATH"), cwd)
            .ok_or_else(unknown)?;
        let look = |host| {
            let mut command = environment.agent(log_agent(host), cwd).ok();
            let program = command.as_ref().map(|command| command.get_program().into());
            command
                .iter_mut()
                .for_each(|command| _ = command.arg("--version"));
            let version = command.and_then(|command| {
                Version::find_in(&process::output(command, Duration::from_secs(20)).ok()?)
            });
            (program.is_some() || environment.agent_home(log_agent(host)).is_dir()).then_some(
                HostInfo {
                    host,
                    program,
                    version,
                },
            )
        };
        let hosts = std::thread::scope(|scope| {
            Host::ALL
                .map(|host| scope.spawn(move || look(host)))
                .map(|thread| thread.join().ok().flatten())
        });
        Ok(Setup {
            bridge: self.clone(),
            program,
            hosts: hosts.into_iter().flatten().collect(),
        })
    }
}

fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    path.try_into().map_err(|error: camino::FromPathBufError| {
        Error::Invalid(format!("{} is not UTF-8", error.as_path().display()))
    })
}

impl Setup {
    /// The hosts that were found.
    pub fn hosts(&self) -> &[HostInfo] {
        &self.hosts
    }

    /// Whether Claude Code is here and has no status line, so that ours is worth offering.
    pub fn can_add_status_line(&self) -> Result<bool> {
        Ok(self.status_line()? == Some(EntryState::Missing))
    }

    fn status_line(&self) -> Result<Option<EntryState>> {
        let everything = self.manifest(SetupOptions {
            status_line: true,
            ..SetupOptions::default()
        });
        let status = self.installer_of(everything)?.status()?;
        Ok(status
            .entries
            .into_iter()
            .find(|entry| entry.what == "status line")
            .map(|entry| entry.state))
    }

    /// What [`Setup::install`] would change.
    pub fn plan_install(&self, options: SetupOptions) -> Result<Vec<FileChange>> {
        if self.hosts.is_empty() {
            return Err(Error::Refused(
                "neither Claude Code nor Codex was found; install one, or set CLAUDE_BIN or CODEX_BIN".into(),
            ));
        }
        Ok(self.installer(options)?.plan_install()?.changes().to_vec())
    }

    /// Installs or upgrades our entries, and returns the files that changed.
    pub fn install(&self, options: SetupOptions) -> Result<Vec<FileChange>> {
        self.bridge.require_writable(None)?;
        files::make_folder(&self.bridge.state().join("fired"))?;
        let changes = self.installer(options)?.plan_install()?.apply()?;
        files::save(
            &self.bridge.choices_path(),
            &SetupOptions {
                replace_node_tool: false,
                ..options
            },
        )?;
        Ok(changes)
    }

    /// What [`Setup::uninstall`] would change.
    pub fn plan_uninstall(&self) -> Result<Vec<FileChange>> {
        Ok(self.uninstaller()?.plan_uninstall()?.changes().to_vec())
    }

    /// Removes our entries. `purge` also deletes all our state: contracts, proofs and history.
    pub fn uninstall(&self, purge: bool) -> Result<Vec<FileChange>> {
        self.bridge.require_writable(None)?;
        let changes = self.uninstaller()?.plan_uninstall()?.apply()?;
        own_files::remove_json(&self.bridge.choices_path())?;
        if purge {
            self.bridge.purge()?;
        }
        Ok(changes)
    }

    /// Turns the gate on in `project`, if it is a git work tree, and returns its mode. A project without a contract
    /// is reviewed by Claude Code where there is no Codex.
    pub fn turn_on(&self, project: &Project, is_new: bool) -> Result<Option<Mode>> {
        if !project.is_git() || project.refuse_home().is_err() {
            return Ok(None);
        }
        let has = |host| {
            self.hosts
                .iter()
                .any(|found| found.host == host && found.program.is_some())
        };
        if is_new && !has(Host::Codex) && has(Host::Claude) {
            project.edit_contract(|file| {
                Ok(file.set("reviewer.agent", &ReviewerKind::Claude.to_string())?)
            })?;
        }
        let mode = project.contract()?.verify.max(Mode::Code);
        project.set_mode(mode)?;
        Ok(Some(mode))
    }

    fn installer(&self, mut options: SetupOptions) -> Result<Installer> {
        options.status_line |= matches!(
            self.status_line()?,
            Some(EntryState::Installed | EntryState::Outdated)
        );
        let replaced = if options.replace_node_tool {
            self.node_tool_hooks()?
        } else {
            Vec::new()
        };
        Ok(self
            .installer_of(self.manifest(options))?
            .trust(options.trust)
            .replacing(replaced))
    }

    fn uninstaller(&self) -> Result<Installer> {
        self.installer_of(self.manifest(SetupOptions {
            trust: true,
            status_line: true,
            replace_node_tool: false,
        }))
    }

    fn installer_of(&self, manifest: Manifest) -> Result<Installer> {
        let environment = self.bridge.environment();
        let (home, mut installer) = (
            utf8(environment.home.clone())?,
            Installer::new(manifest, utf8(environment.state.join("backups"))?),
        );
        for &HostInfo { host, version, .. } in &self.hosts {
            let folder = environment
                .chosen_home(log_agent(host))
                .map(utf8)
                .transpose()?;
            // A host that does not say its version gets the events that every supported one has.
            installer = installer.target(
                Target::user(host, &home, folder.as_deref())
                    .version(version.or(EventKind::Stop.since(host))),
            );
        }
        Ok(installer)
    }

    fn manifest(&self, options: SetupOptions) -> Manifest {
        let hook = |event| Hook::new(event, ["hook", "{host}"]).timeout(SNAPSHOT_HOOK_SECONDS);
        let mut manifest = Manifest::new(NAME, &self.program);
        manifest.hooks = vec![
            hook(EventKind::SessionStart),
            hook(EventKind::UserPromptSubmit),
            hook(EventKind::PreToolUse).timeout(REVIEW_HOOK_SECONDS),
            hook(EventKind::PreSkillShellCommand),
            hook(EventKind::Stop)
                .timeout(REVIEW_HOOK_SECONDS)
                .status_message("codex-peek is reviewing this turn"),
            hook(EventKind::StopFailure),
            hook(EventKind::Interrupt),
            hook(EventKind::SessionEnd).timeout(10),
        ];
        manifest.status_line = options.status_line.then(|| StatusLine {
            args: vec!["statusline".into()],
            refresh_interval: Some(2),
        });
        // Claude Code's shell can run our commands itself, and the plugin brings the server to those who want it.
        manifest
            .mcp_servers
            .extend(options.trust.then(|| McpServer {
                name: NAME.into(),
                args: vec!["mcp".into()],
                host: Some(Host::Codex),
                timeout: Some(REVIEW_HOOK_SECONDS),
                env_vars: self.server_variables(),
            }));
        manifest
    }

    fn server_variables(&self) -> Vec<String> {
        let config = self.bridge.environment().codex_config();
        let providers = config
            .get("model_providers")
            .and_then(toml_edit::Item::as_table_like)
            .into_iter()
            .flat_map(|providers| providers.iter());
        let provider_keys = providers.filter_map(|(_, provider)| provider.get("env_key")?.as_str());
        let names: std::collections::BTreeSet<_> = SERVER_VARIABLES
            .iter()
            .copied()
            .chain(CODEX_KEYS)
            .chain(CLAUDE_KEYS)
            .chain(provider_keys)
            .collect();
        names.into_iter().map(str::to_owned).collect()
    }
}

impl Bridge {
    /// Deletes what we made in the state folder and nothing else, since `CODEX_PEEK_HOME` may name any folder.
    fn purge(&self) -> Result<()> {
        let state = self.state();
        if crate::project::canonical(state)
            .is_ok_and(|state| self.environment().home.starts_with(state))
        {
            return Err(Error::Refused(format!(
                "{} is your home folder; remove codex-peek's files from it by hand",
                state.display()
            )));
        }
        if files::list(&state.join("jobs"))?
            .iter()
            .any(|path| files::Lock::is_held(path))
        {
            return Err(Error::Refused(
                "the hooks are removed, but a job is running, so the state is kept; see `codex-peek job list`".into(),
            ));
        }
        own_files::remove_all(state)?;
        own_files::remove_json(&state.join("hidden.json"))?;
        if self.has_own_store() {
            for name in ["history.db", "history.db-wal", "history.db-shm"] {
                files::remove(&state.join(name))?;
            }
        }
        let _still_holds_other_files = std::fs::remove_dir(state);
        Ok(())
    }
}
