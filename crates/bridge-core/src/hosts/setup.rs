//! Installing and removing our hooks.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use camino::Utf8PathBuf;
use codex_peek_contract::{AgentId, Hint, Mode, Timeout};
use codex_peek_hook_protocol::{EventKind, Host, Version};
use codex_peek_installer::{
    EntryState, FileChange, Hook, Installer, Manifest, McpServer, StatusLine, Target,
};
use serde::{Deserialize, Serialize};

use super::{Imported, own_program, server_variables::server_variables, support_for};
use crate::{
    agent::{known_agents, locate},
    attribution::Checkout,
    gate::Gate,
    store::{Database, SqliteStore},
    sys::{
        Environment, Error, Folder, Lock, Result, SeenAtSetup, SeenHost, StateDir, canonical,
        files, process, side_by_side,
    },
};

const NAME: &str = "codex-peek";
pub(super) const NO_HOST: &str = "neither Claude Code nor Codex nor any other host was found";
/// Above any `reviewer.timeout`, so that we can always explain a timeout before the host kills us.
const REVIEW_HOOK_SECONDS: u32 = Timeout::MAX.as_secs() as u32 + 300;
/// Enough for the first snapshot of a tree at the limits.
const SNAPSHOT_HOOK_SECONDS: u32 = 120;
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

/// All that setting up would do in a project. See [`Setup::plan`].
#[derive(Debug)]
#[non_exhaustive]
pub struct SetupPlan {
    /// The hosts' files that would change.
    pub changes: Vec<FileChange>,
    /// What a project without a contract would take over from Codex Peek for Node.
    pub imported: Option<Imported>,
    options: SetupOptions,
    checkout: Checkout,
    is_new: bool,
}

/// Installs or removes our entries in every host that was found.
#[derive(Debug)]
pub struct Setup {
    pub(super) environment: Environment,
    pub(super) program: Utf8PathBuf,
    pub(super) hosts: Vec<HostInfo>,
}

/// Where the user's own settings for `host` are.
fn user_target(environment: &Environment, host: Host) -> Result<Target> {
    let home = utf8(environment.home().to_owned())?;
    let chosen = Target::folder_variable(host).and_then(|name| environment.folder(name));
    let folder = chosen.map(utf8).transpose()?;
    Ok(Target::user(host, &home, folder.as_deref()))
}

impl HostInfo {
    /// What there is of `host` on this machine, if anything.
    fn find(environment: &Environment, host: Host, cwd: &Path) -> Option<Self> {
        Self::find_program(environment, host, cwd).or_else(|| {
            let has_settings =
                user_target(environment, host).is_ok_and(|target| target.folder().is_dir());
            has_settings.then_some(Self {
                host,
                program: None,
                version: None,
            })
        })
    }

    fn find_program(environment: &Environment, host: Host, cwd: &Path) -> Option<Self> {
        let support = support_for(host);
        let mut command = locate(environment, support.program(), cwd).ok()?;
        let program = command.get_program().into();
        command.arg("--version");
        // `doctor` reports a program that gives no version.
        let printed = process::output(command, Duration::from_secs(20)).unwrap_or_default();
        support.is_own_version(&printed).then(|| Self {
            host,
            program: Some(program),
            version: Version::find_in(&printed),
        })
    }
}

fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    path.try_into().map_err(|error: camino::FromPathBufError| {
        Error::Invalid(format!("{} is not UTF-8", error.as_path().display()))
    })
}

impl Setup {
    /// Looks for the hosts. `program` is the name or path by which codex-peek was started in `cwd`.
    pub(crate) fn new(environment: &Environment, program: &Path, cwd: &Path) -> Result<Self> {
        let program = own_program::find(environment, program, cwd)?;
        let hosts = side_by_side(&Host::ALL, |host| HostInfo::find(environment, *host, cwd));
        Ok(Self {
            environment: environment.clone(),
            program,
            hosts: hosts.into_iter().flatten().collect(),
        })
    }

    /// The same as the last `setup` saw, with no program started. There is none before the first.
    pub(super) fn as_last_seen(environment: &Environment) -> Option<Self> {
        let seen = SeenAtSetup::load(environment)?;
        let mut hosts = Vec::new();
        for host in Host::ALL {
            // The user may have removed the host since, or have given it another folder in this shell.
            let folder = user_target(environment, host).ok()?.folder().to_owned();
            if let Some(SeenHost { version, settings }) = seen.hosts.get(host.name())
                && *settings == folder
                && folder.exists()
            {
                hosts.push(HostInfo {
                    host,
                    program: seen.programs.get(support_for(host).program()).cloned(),
                    version: version.as_deref().and_then(Version::find_in),
                });
            }
        }
        Some(Self {
            environment: environment.clone(),
            program: utf8(seen.own_program).ok()?,
            hosts,
        })
    }

    /// Notes where the programs are, for hooks that will run with another environment.
    fn remember_programs(&self) -> Result<()> {
        let environment = &self.environment;
        let mut seen = SeenAtSetup {
            own_program: self.program.clone().into(),
            folders: SeenAtSetup::folders_to_remember(environment),
            ..SeenAtSetup::default()
        };
        for info in &self.hosts {
            let version = info.version.as_ref().map(Version::to_string);
            let settings = user_target(environment, info.host)?.folder().into();
            seen.hosts
                .insert(info.host.name().into(), SeenHost { version, settings });
            if let Some(program) = info.program.clone().filter(|path| path.to_str().is_some()) {
                seen.programs
                    .insert(support_for(info.host).program().into(), program);
            }
        }
        seen.save(environment)
    }

    /// The hosts that were found.
    pub fn hosts(&self) -> &[HostInfo] {
        &self.hosts
    }

    /// An agent that is installed and could review in `project` when its reviewer cannot, if it has no fallback yet.
    /// It is only offered, since it would send the work to another provider.
    pub fn possible_fallback(&self, project: &impl AsRef<Checkout>) -> Result<Option<AgentId>> {
        let checkout = project.as_ref();
        let reviewer = checkout.contract()?.reviewer;
        let [only] = &reviewer.agent[..] else {
            return Ok(None);
        };
        let installed = self.installed_reviewers();
        if !checkout.is_git() || !reviewer.fallback.is_empty() || !installed.contains(&only.agent) {
            return Ok(None);
        }
        Ok(installed.into_iter().find(|other| *other != only.agent))
    }

    /// The hosts whose programs are here and can review, with the default reviewer first.
    fn installed_reviewers(&self) -> Vec<AgentId> {
        let has_program = |name: &&str| {
            let mut hosts = self.hosts.iter();
            hosts.any(|found| found.host.name() == *name && found.program.is_some())
        };
        let reviewers = known_agents().reviewers.into_iter();
        reviewers.filter(has_program).map(AgentId::new).collect()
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

    /// Works out how to install the hooks and turn the gate on in `project`, for a user who is in `cwd`.
    pub fn plan(
        &self,
        project: &impl AsRef<Checkout>,
        cwd: &Path,
        options: SetupOptions,
    ) -> Result<SetupPlan> {
        let checkout = project.as_ref().clone();
        let changes = self.plan_install(options)?;
        let is_new = !checkout.contract_path().exists();
        let imported = if is_new && checkout.is_git() {
            self.read_node_tool(&checkout, cwd)?
        } else {
            None
        };
        Ok(SetupPlan {
            changes,
            imported,
            options,
            checkout,
            is_new,
        })
    }

    /// Carries out `plan`. Returns the files that changed, and the project's mode if its gate is now on.
    pub fn apply(&self, plan: &SetupPlan) -> Result<(Vec<FileChange>, Option<Mode>)> {
        let changes = self.install(plan.options)?;
        if let Some(imported) = &plan.imported {
            imported.adopt(&self.gate(), &plan.checkout)?;
        }
        let mode = self.turn_on(&plan.checkout, plan.is_new && plan.imported.is_none())?;
        Ok((changes, mode))
    }

    /// The folder of handed-off tasks, if there is one. A purge leaves it, since it may hold work.
    pub fn runs_folder(&self) -> Option<PathBuf> {
        let folder = self.environment.state_dir().folder(Folder::Runs);
        folder.exists().then_some(folder)
    }

    /// What [`Setup::install`] would change.
    pub fn plan_install(&self, options: SetupOptions) -> Result<Vec<FileChange>> {
        if self.hosts.is_empty() {
            return Err(Error::Refused(format!(
                "{NO_HOST}; install one, or set CLAUDE_BIN or CODEX_BIN"
            )));
        }
        own_program::require_lasting(&self.program)?;
        Ok(self.installer(options)?.plan_install()?.changes().to_vec())
    }

    /// Installs or upgrades our entries, and returns the files that changed.
    pub fn install(&self, options: SetupOptions) -> Result<Vec<FileChange>> {
        self.environment.require_writable(None)?;
        files::make_folder(&self.environment.state_dir().folder(Folder::Fired))?;
        let changes = self.installer(options)?.plan_install()?.apply()?;
        self.remember_programs()?;
        files::save(
            &self.environment.state_dir().setup_choices(),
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
        self.environment.require_writable(None)?;
        let changes = self.uninstaller()?.plan_uninstall()?.apply()?;
        StateDir::remove_own_json(&self.environment.state_dir().setup_choices())?;
        StateDir::remove_own_json(&self.environment.state_dir().seen_at_setup())?;
        if purge {
            self.purge()?;
        }
        Ok(changes)
    }

    /// Turns the gate on in `project`, if it is a git work tree, and returns its mode. A project without a contract
    /// is reviewed by another agent where there is no Codex.
    pub fn turn_on(&self, project: &impl AsRef<Checkout>, is_new: bool) -> Result<Option<Mode>> {
        let checkout = project.as_ref();
        if !checkout.is_git() || checkout.refuse_home().is_err() {
            return Ok(None);
        }
        let gate = self.gate();
        let editor = gate.contract_editor(checkout);
        if is_new
            && let Some(first) = self.installed_reviewers().first()
            && first.as_str() != Host::Codex.name()
        {
            editor.edit(|file| Ok(file.set("reviewer.agent", first.as_str())?))?;
        }
        let mode = checkout.contract()?.verify.max(Mode::Code);
        editor.set_mode(mode)?;
        Ok(Some(mode))
    }

    pub(super) fn gate(&self) -> Gate {
        Gate::new(
            self.environment.clone(),
            self.environment.state(),
            SqliteStore::default(),
        )
    }

    pub(super) fn installer(&self, mut options: SetupOptions) -> Result<Installer> {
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

    pub(super) fn installer_of(&self, manifest: Manifest) -> Result<Installer> {
        let environment = &self.environment;
        let backups = utf8(environment.state_dir().folder(Folder::Backups))?;
        let mut installer = Installer::new(manifest, backups);
        for &HostInfo { host, version, .. } in &self.hosts {
            // A host that does not say its version gets the events that every supported one has.
            installer = installer.target(
                user_target(environment, host)?.version(version.or(EventKind::Stop.since(host))),
            );
        }
        Ok(installer)
    }

    pub(super) fn manifest(&self, options: SetupOptions) -> Manifest {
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
            hook(EventKind::AgentResponse),
            hook(EventKind::StopFailure),
            hook(EventKind::Interrupt),
            hook(EventKind::SessionEnd).timeout(10),
        ];
        for host in Host::ALL {
            if let Some(tool) = support_for(host).question_tool() {
                manifest
                    .hooks
                    .push(hook(EventKind::PostToolUse).matcher(tool).only(host));
            }
        }
        if options.status_line {
            manifest.status_line = Some(StatusLine {
                args: vec!["statusline".into()],
                refresh_interval: Some(2),
            });
        }
        // Claude Code's shell can run our commands itself, and the plugin brings the server to those who want it.
        if options.trust {
            manifest.mcp_servers.push(McpServer {
                name: NAME.into(),
                args: vec!["mcp".into()],
                host: Some(Host::Codex),
                timeout: Some(REVIEW_HOOK_SECONDS),
                env_vars: server_variables(&self.environment),
            });
        }
        manifest
    }

    /// Deletes what we made in the state folder and nothing else, since `CODEX_PEEK_HOME` may name any folder.
    fn purge(&self) -> Result<()> {
        let state = self.environment.state_dir();
        let root = state.root();
        if canonical(root).is_ok_and(|root| self.environment.home().starts_with(root)) {
            return Err(Error::Refused(format!(
                "{} is your home folder; remove codex-peek's files from it by hand",
                root.display()
            )));
        }
        if files::list(&state.folder(Folder::Jobs))?
            .iter()
            .any(|path| Lock::is_held(path))
        {
            return Err(Error::Refused(
                "the hooks are removed, but a job is running, so the state is kept".into(),
            )
            .with_hint(Hint::ListJobs));
        }
        state.remove_own_files()?;
        StateDir::remove_own_json(&state.hidden_sessions())?;
        Database::remove_if_ours(state)?;
        // It fails, as it should, if the folder holds anything else.
        let _ = std::fs::remove_dir(root);
        Ok(())
    }
}
