use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::Host;
use serde_json::Value;

use crate::{
    Entry, EntryState, Error, FileChange, Manifest, Plan, Platform, Status, Target,
    command::Command,
    document::Document,
    hooks::{self, Pairing, Position, WantedHook},
    service::Service,
    settings::{Settings, Validation},
};

/// Installs one manifest into any number of targets.
#[derive(Clone, Debug)]
pub struct Installer {
    pub(crate) manifest: Manifest,
    pub(crate) backups: Utf8PathBuf,
    pub(crate) targets: Vec<Target>,
    grants_trust: bool,
    /// The command lines of the hooks that an install takes over from another tool.
    replaced_commands: Vec<String>,
    platform: Platform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Install,
    Uninstall,
}

impl Installer {
    /// An installer that keeps its backups below `backups`. Uninstalling needs them to restore every byte.
    pub fn new(manifest: Manifest, backups: impl Into<Utf8PathBuf>) -> Self {
        Self {
            manifest,
            backups: backups.into(),
            targets: Vec::new(),
            grants_trust: false,
            replaced_commands: Vec::new(),
            platform: Platform::CURRENT,
        }
    }

    /// Adds a target.
    pub fn target(mut self, mut target: Target) -> Self {
        if let Some(file) = target.adapter().own_hook_file(&target, &self.manifest.name) {
            target.hooks_file = file;
        }
        self.targets.push(target);
        self
    }

    /// Whether to tell Codex to trust the manifest's own hooks. Ask the user first: they run outside its sandbox.
    /// Without it, Codex asks at its next interactive start and skips them until then.
    pub fn trust(self, consent: bool) -> Self {
        Self {
            grants_trust: consent,
            ..self
        }
    }

    /// Has an install also remove the hooks that run exactly these `commands`: those of a tool that yours replaces,
    /// as [`Installer::other_hooks`] lists them. Uninstalling does not bring them back.
    pub fn replacing(self, commands: Vec<String>) -> Self {
        Self {
            replaced_commands: commands,
            ..self
        }
    }

    /// Writes commands for another system than this one.
    pub fn platform(self, platform: Platform) -> Self {
        Self { platform, ..self }
    }

    /// Plans to add what is missing, update in place what has changed, and remove hooks that the manifest has lost.
    pub fn plan_install(&self) -> Result<Plan<'_>, Error> {
        Ok(Plan {
            installer: self,
            goal: Goal::Install,
            changes: self.changes(Goal::Install)?,
        })
    }

    /// Plans to remove the manifest's entries and nothing else.
    pub fn plan_uninstall(&self) -> Result<Plan<'_>, Error> {
        Ok(Plan {
            installer: self,
            goal: Goal::Uninstall,
            changes: self.changes(Goal::Uninstall)?,
        })
    }

    /// Reads how much of the manifest is in force.
    pub fn status(&self) -> Result<Status, Error> {
        self.manifest.check()?;
        let mut settings = Settings::new(self, Validation::On);

        let mut entries = Vec::new();
        for target in &self.targets {
            entries.extend(self.hook_entries(&mut settings, target)?);
            entries.extend(self.service_entries(&mut settings, target)?);
        }
        Ok(Status { entries })
    }

    /// The commands of other tools' hooks in the targets.
    pub fn other_hooks(&self) -> Result<Vec<(Host, String)>, Error> {
        self.manifest.check()?;
        let mut settings = Settings::new(self, Validation::On);

        let mut commands = Vec::new();
        for target in &self.targets {
            for file in target.hook_files() {
                let document = settings.open(target, file)?;
                let ours = self.our_handlers(target, document);
                for (position, handler) in hooks::handlers(document, target.adapter().format()) {
                    if !ours.contains(&position)
                        && let Some(command) = handler["command"].as_str()
                    {
                        commands.push((target.host, command.to_owned()));
                    }
                }
            }
        }
        Ok(commands)
    }

    /// Reads the files as they are now, and works out what they should hold instead.
    pub(crate) fn changes(&self, goal: Goal) -> Result<Vec<FileChange>, Error> {
        self.manifest.check()?;
        let validation = match goal {
            Goal::Install => Validation::On,
            // It must be possible to uninstall even from a file that the host rejects.
            Goal::Uninstall => Validation::Off,
        };

        let mut settings = Settings::new(self, validation);
        for target in &self.targets {
            self.edit_hooks(&mut settings, target, goal)?;
            self.edit_services(&mut settings, target, goal)?;
        }
        Ok(settings.into_changes())
    }

    fn edit_hooks(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        goal: Goal,
    ) -> Result<(), Error> {
        let adapter = target.adapter();
        let chosen_file = self.choose_hook_file(settings, target)?;

        for file in target.hook_files() {
            // Our hooks belong in one file, and are removed from any other.
            let wanted = if goal == Goal::Install && file == chosen_file {
                self.wanted_hooks(target)?
            } else {
                Vec::new()
            };

            let document = settings.open(target, file)?;
            let editable = self.editable_handlers(target, document, goal);
            let has_version = adapter.format().has_version;
            if has_version && !wanted.is_empty() {
                hooks::add_version(document)?;
            }
            let surplus = hooks::install(document, &wanted, editable)?;

            // Removing from the end keeps the remaining positions valid.
            for position in surplus.iter().rev() {
                adapter.remove_hook(settings, target, file, position)?;
            }

            if has_version && !surplus.is_empty() {
                hooks::remove_version(settings.open(target, file)?)?;
            }

            if self.grants_trust {
                for position in self.our_handlers(target, settings.opened(file)) {
                    adapter.trust_hook(settings, target, file, &position)?;
                }
            }
        }
        Ok(())
    }

    fn edit_services(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
        goal: Goal,
    ) -> Result<(), Error> {
        for service in self.wanted_services(target)? {
            let document = settings.open(target, &service.file)?;
            match goal {
                Goal::Install => service.install(document)?,
                Goal::Uninstall => service.uninstall(document)?,
            }
        }
        Ok(())
    }

    fn hook_entries(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
    ) -> Result<Vec<Entry>, Error> {
        let file = self.choose_hook_file(settings, target)?;
        let wanted = self.wanted_hooks(target)?;
        let document = settings.opened(file);
        let ours = self.our_handlers(target, document);
        let Pairing { pairs, surplus } = hooks::pair(document, &wanted, ours);

        let entry = |event: &str, state, program| Entry {
            host: target.host,
            file: file.to_owned(),
            what: format!("{event} hook"),
            state,
            program,
        };

        let mut entries = Vec::new();
        for (hook, position) in pairs {
            let program = position
                .as_ref()
                .and_then(|position| hook.program_at(document, position));
            let state = match position {
                None => EntryState::Missing,
                Some(position) if !hook.is_up_to_date(document, &position) => EntryState::Outdated,
                Some(position) => target
                    .adapter()
                    .hook_state(settings, target, file, &position),
            };
            entries.push(entry(hook.event.name(), state, program));
        }
        for position in surplus {
            entries.push(entry(&position.event, EntryState::Outdated, None));
        }
        Ok(entries)
    }

    fn service_entries(
        &self,
        settings: &mut Settings<'_>,
        target: &Target,
    ) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        for service in self.wanted_services(target)? {
            let state = service.state(settings.open(target, &service.file)?);
            entries.push(Entry {
                host: target.host,
                file: service.file,
                what: service.label,
                state,
                program: None,
            });
        }
        Ok(entries)
    }

    /// Opens all of the target's hook files, and chooses the one for our hooks.
    ///
    /// A host may warn about hooks that are spread over several files. So the choice is the file that already holds
    /// our hooks, or else the one that holds the user's.
    fn choose_hook_file<'a>(
        &self,
        settings: &mut Settings<'_>,
        target: &'a Target,
    ) -> Result<&'a Utf8Path, Error> {
        let files = target.hook_files();
        for file in &files {
            settings.open(target, file)?;
        }

        for &file in &files {
            if !self.our_handlers(target, settings.opened(file)).is_empty() {
                return Ok(file);
            }
        }
        for &file in &files {
            if !hooks::handlers(settings.opened(file), target.adapter().format()).is_empty() {
                return Ok(file);
            }
        }
        Ok(files[0])
    }

    fn our_handlers(&self, target: &Target, document: &Document) -> Vec<Position> {
        let mut commands = Vec::new();
        for hook in &self.manifest.hooks {
            commands.push(self.command(target, &hook.args));
        }

        let mut ours = Vec::new();
        for (position, handler) in hooks::handlers(document, target.adapter().format()) {
            if hooks::is_owned(handler, &self.manifest.name, &commands) {
                ours.push(position);
            }
        }
        ours
    }

    /// The handlers that may be overwritten or removed: ours and, in an install, those of the tool that we replace.
    fn editable_handlers(&self, target: &Target, document: &Document, goal: Goal) -> Vec<Position> {
        let ours = self.our_handlers(target, document);
        if goal == Goal::Uninstall {
            return ours;
        }

        let mut editable = Vec::new();
        for (position, handler) in hooks::handlers(document, target.adapter().format()) {
            if ours.contains(&position) || self.replaces(handler) {
                editable.push(position);
            }
        }
        editable
    }

    fn replaces(&self, handler: &Value) -> bool {
        self.replaced_commands
            .iter()
            .any(|command| handler["command"] == *command)
    }

    fn wanted_hooks(&self, target: &Target) -> Result<Vec<WantedHook>, Error> {
        let owner = &self.manifest.name;

        let mut wanted = Vec::new();
        for hook in &self.manifest.hooks {
            let is_for_host = hook.host.is_none_or(|host| host == target.host);
            if is_for_host && target.has_event(hook.event) {
                let command = self.command(target, &hook.args);
                wanted.push(WantedHook::new(hook, &command, owner, target.host)?);
            }
        }
        Ok(wanted)
    }

    fn wanted_services(&self, target: &Target) -> Result<Vec<Service>, Error> {
        let adapter = target.adapter();
        let mut services = Vec::new();

        if let Some(line) = &self.manifest.status_line {
            let command = self.command(target, &line.args);
            if let Some(service) = adapter.status_line(target, line, command)? {
                services.push(service);
            }
        }

        for server in &self.manifest.mcp_servers {
            if server.host.is_none_or(|host| host == target.host) {
                let command = self.command(target, &server.args);
                services.push(adapter.mcp_server(target, server, command));
            }
        }
        Ok(services)
    }

    fn command(&self, target: &Target, args: &[String]) -> Command {
        Command::new(&self.manifest.program, args, target, self.platform)
    }
}
