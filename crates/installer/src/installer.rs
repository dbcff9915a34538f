use std::collections::{BTreeMap, btree_map};

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::Host;

use crate::{
    Entry, EntryState, Error, FileChange, Manifest, Plan, Platform, Status, Target,
    command::Command,
    document::Document,
    files,
    hooks::{self, Place, Wanted},
    plan::Backup,
    services::Service,
    trust, validate,
};

/// Installs one manifest into any number of targets.
#[derive(Clone, Debug)]
pub struct Installer {
    pub(crate) manifest: Manifest,
    pub(crate) backups: Utf8PathBuf,
    pub(crate) targets: Vec<Target>,
    trust: bool,
    replaced: Vec<String>,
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
            trust: false,
            replaced: Vec::new(),
            platform: Platform::CURRENT,
        }
    }

    /// Adds a target.
    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    /// Whether to tell Codex to trust the manifest's own hooks. Ask the user first: they run outside its sandbox.
    /// Without it, Codex asks at its next interactive start and skips them until then.
    pub fn trust(self, consent: bool) -> Self {
        Self {
            trust: consent,
            ..self
        }
    }

    /// Has an install also remove the hooks that run exactly these `commands`: those of a tool that yours replaces,
    /// as [`Installer::other_hooks`] lists them. Uninstalling does not bring them back.
    pub fn replacing(self, commands: Vec<String>) -> Self {
        Self {
            replaced: commands,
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
        let mut settings = Settings::new(self)?;
        let mut entries = Vec::new();
        for target in &self.targets {
            let mut add = |file: &Utf8Path, what, state| {
                entries.push(Entry {
                    host: target.host,
                    file: file.to_owned(),
                    what,
                    state,
                })
            };
            let (file, wanted) = (settings.hooks_file(target)?, self.wanted(target)?);
            let mut owned = settings.owned(target, &file)?;
            let (hooks, config) = (
                &settings.open[&file],
                settings
                    .open
                    .get(&target.config_file)
                    .filter(|_| target.host == Host::Codex),
            );
            let all_off = match config {
                Some(config) => config
                    .get(&["features".into(), "hooks".into()])
                    .is_some_and(|on| on == false),
                None => hooks
                    .get(&["disableAllHooks".into()])
                    .is_some_and(|off| off == true),
            };
            for (hook, place) in wanted.iter().zip(hooks::pair(hooks, &wanted, &mut owned)) {
                let state = match place {
                    None => EntryState::Missing,
                    Some(place) if !hook.is_at(hooks, &place) => EntryState::Outdated,
                    Some(_) if all_off => EntryState::Disabled,
                    Some(place) => config.map_or(EntryState::Installed, |config| {
                        trust::state(config, hooks, &place)
                    }),
                };
                add(&file, format!("{} hook", hook.event), state);
            }
            owned.iter().for_each(|place| {
                add(&file, format!("{} hook", place.event), EntryState::Outdated)
            });
            for (file, service) in self.services(target)? {
                add(
                    file,
                    service.label.clone(),
                    service.state(settings.document(target, file)?),
                );
            }
        }
        Ok(Status { entries })
    }

    /// The commands of other tools' hooks in the targets.
    pub fn other_hooks(&self) -> Result<Vec<(Host, String)>, Error> {
        let (mut settings, mut commands) = (Settings::new(self)?, Vec::new());
        for (target, file) in self
            .targets
            .iter()
            .flat_map(|target| hook_files(target).map(move |file| (target, file)))
        {
            let owned = settings.owned(target, file)?;
            let others = hooks::handlers(&settings.open[file])
                .into_iter()
                .filter(|(place, _)| !owned.contains(place));
            commands.extend(others.filter_map(|(_, handler)| {
                Some((target.host, handler["command"].as_str()?.to_owned()))
            }));
        }
        Ok(commands)
    }

    pub(crate) fn changes(&self, goal: Goal) -> Result<Vec<FileChange>, Error> {
        let mut settings = Settings {
            validates: goal == Goal::Install,
            ..Settings::new(self)?
        };
        for target in &self.targets {
            let chosen = settings.hooks_file(target)?;
            for file in hook_files(target) {
                let wanted = if goal == Goal::Install && *file == chosen {
                    self.wanted(target)?
                } else {
                    Vec::new()
                };
                settings.reconcile(
                    target,
                    file,
                    &wanted,
                    if goal == Goal::Install {
                        &self.replaced
                    } else {
                        &[]
                    },
                )?;
            }
            for (file, service) in self.services(target)? {
                let document = settings.document(target, file)?;
                if goal == Goal::Install {
                    service.install(document)
                } else {
                    service.uninstall(document)
                }?;
            }
        }
        let changes = settings.open.into_values().map(|document| FileChange {
            after: document.result(),
            before: document.stored,
            path: document.path,
        });
        Ok(changes
            .filter(|change| change.before != change.after)
            .collect())
    }

    fn command(&self, target: &Target, args: &[String]) -> Command {
        Command::new(&self.manifest.program, args, target.host, self.platform)
    }

    fn wanted(&self, target: &Target) -> Result<Vec<Wanted>, Error> {
        let hooks = self.manifest.hooks.iter().filter(|hook| {
            hook.host.is_none_or(|host| host == target.host) && target.has_event(hook.event)
        });
        hooks
            .map(|hook| {
                Wanted::new(
                    hook,
                    &self.command(target, &hook.args),
                    &self.manifest.name,
                    target.host,
                )
            })
            .collect()
    }

    fn services<'a>(&self, target: &'a Target) -> Result<Vec<(&'a Utf8Path, Service)>, Error> {
        let mut services = Vec::new();
        if let Some(line) = self
            .manifest
            .status_line
            .as_ref()
            .filter(|_| target.host == Host::Claude)
        {
            services.push((
                &*target.hooks_file,
                Service::status_line(line, self.command(target, &line.args))?,
            ));
        }
        for server in self
            .manifest
            .mcp_servers
            .iter()
            .filter(|server| server.host.is_none_or(|host| host == target.host))
        {
            services.push((
                &*target.config_file,
                Service::mcp_server(server, self.command(target, &server.args), target),
            ));
        }
        Ok(services)
    }
}

fn hook_files(target: &Target) -> impl Iterator<Item = &Utf8PathBuf> {
    [&target.hooks_file]
        .into_iter()
        .chain((target.host == Host::Codex).then_some(&target.config_file))
}

/// The files of one plan, each read and checked once.
struct Settings<'a> {
    installer: &'a Installer,
    open: BTreeMap<Utf8PathBuf, Document>,
    /// Leaving a file must not depend on the host accepting it.
    validates: bool,
}

impl<'a> Settings<'a> {
    fn new(installer: &'a Installer) -> Result<Self, Error> {
        installer.manifest.check()?;
        Ok(Self {
            installer,
            open: BTreeMap::new(),
            validates: true,
        })
    }

    fn document(&mut self, target: &Target, path: &Utf8Path) -> Result<&mut Document, Error> {
        Ok(match self.open.entry(path.to_owned()) {
            btree_map::Entry::Occupied(open) => open.into_mut(),
            btree_map::Entry::Vacant(vacant) => {
                let mut document = Document::new(path, files::read(path)?)?;
                if self.validates && hook_files(target).any(|file| file == path) {
                    validate::settings(target.host, &document)?;
                }
                if let Some(original) = Backup::of(self.installer, path).original() {
                    document.remember_original(original);
                }
                vacant.insert(document)
            }
        })
    }

    fn owned(&mut self, target: &Target, file: &Utf8Path) -> Result<Vec<Place>, Error> {
        let installer = self.installer;
        let commands: Vec<_> = installer
            .manifest
            .hooks
            .iter()
            .map(|hook| installer.command(target, &hook.args))
            .collect();
        Ok(hooks::owned(
            self.document(target, file)?,
            &installer.manifest.name,
            &commands,
        ))
    }

    /// The file that already holds our hooks, else the one that holds the user's. Codex warns if both have some.
    fn hooks_file(&mut self, target: &Target) -> Result<Utf8PathBuf, Error> {
        let mut best = (0, &target.hooks_file);
        for file in hook_files(target) {
            let has_ours = !self.owned(target, file)?.is_empty();
            let score =
                u8::from(has_ours) + u8::from(!hooks::handlers(&self.open[file]).is_empty());
            best = if score > best.0 { (score, file) } else { best };
        }
        Ok(best.1.clone())
    }

    fn reconcile(
        &mut self,
        target: &Target,
        file: &Utf8Path,
        wanted: &[Wanted],
        replaced: &[String],
    ) -> Result<(), Error> {
        let ours = self.owned(target, file)?;
        let is_replaced = |handler: &serde_json::Value| {
            replaced
                .iter()
                .any(|command| handler["command"] == **command)
        };
        let handlers = hooks::handlers(&self.open[file]).into_iter();
        let owned = handlers
            .filter(|(place, handler)| ours.contains(place) || is_replaced(handler))
            .map(|(place, _)| place)
            .collect();
        let is_codex = target.host == Host::Codex;
        for place in hooks::add(self.document(target, file)?, wanted, owned)? {
            let followers = hooks::remove(self.document(target, file)?, target.host, &place)?;
            if is_codex {
                trust::withdraw(
                    self.document(target, &target.config_file)?,
                    file,
                    &place,
                    followers,
                )?;
            }
        }
        if is_codex && self.installer.trust {
            for place in self.owned(target, file)? {
                let hash = trust::hash(&self.open[file], &place);
                trust::grant(
                    self.document(target, &target.config_file)?,
                    file,
                    &place,
                    hash,
                )?;
            }
        }
        Ok(())
    }
}
