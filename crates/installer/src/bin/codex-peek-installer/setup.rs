//! Turning the arguments and the environment into an installer.

use std::{env, path::PathBuf};

use camino::Utf8PathBuf;
use codex_peek_installer::{Host, Installer, Manifest, Target, stable_program};

use crate::{
    arguments::{Action, Arguments, Scope},
    report::{Exit, Failure},
};

/// The other hosts name their tools differently, so a manifest goes there only on request.
const DEFAULT_HOSTS: [Host; 2] = [Host::Claude, Host::Codex];

pub fn installer(arguments: &Arguments) -> Result<Installer, Failure> {
    let folders = Folders::from_environment()?;
    let manifest = load_manifest(arguments, &folders)?;
    let backups = match &arguments.backups {
        Some(folder) => folder.clone(),
        None => folders.default_backups(),
    };

    let mut installer = Installer::new(manifest, backups).trust(arguments.trust);
    for target in choose_targets(arguments, &folders)? {
        installer = installer.target(target);
    }
    Ok(installer)
}

fn load_manifest(arguments: &Arguments, folders: &Folders) -> Result<Manifest, Failure> {
    let mut manifest = Manifest::load(&arguments.manifest)
        .map_err(|error| Failure::new(Exit::BadArguments, error))?;

    // A project's shared settings keep a bare name, since the path would be wrong on other machines.
    if arguments.scope == Scope::Project && !manifest.program.is_absolute() {
        return Ok(manifest);
    }

    let search_path = env::var_os("PATH");
    let found = stable_program(
        manifest.program.as_os_str(),
        search_path.as_deref(),
        folders.current.as_std_path(),
    );
    match found {
        Some(program) => manifest.program = program,
        // The program may have been deleted before its hooks.
        None if arguments.action == Action::Uninstall => {}
        None => {
            let program = &manifest.program;
            let message = format!("the program {program} is not there, or not executable");
            return Err(Failure::new(Exit::BadArguments, message));
        }
    }
    Ok(manifest)
}

fn choose_targets(arguments: &Arguments, folders: &Folders) -> Result<Vec<Target>, Failure> {
    let mut targets = Vec::new();
    for host in Host::ALL {
        let is_named = arguments.hosts.contains(&host);
        let Some(target) = target_for(host, arguments, folders) else {
            if is_named {
                let message = format!("{host} has no settings at this scope");
                return Err(Failure::new(Exit::BadArguments, message));
            }
            continue;
        };

        // A user's settings folder shows that they use the host. A project need not have one yet.
        let is_used = arguments.scope != Scope::User || target.folder().is_dir();
        let is_default = is_used && DEFAULT_HOSTS.contains(&host);
        if is_named || (arguments.hosts.is_empty() && is_default) {
            targets.push(target);
        }
    }

    if targets.is_empty() {
        let hosts = DEFAULT_HOSTS.map(|host| host.to_string()).join(" nor ");
        let message = format!("neither {hosts} has a settings folder; name one with --host");
        return Err(Failure::new(Exit::NoHost, message));
    }
    Ok(targets)
}

/// The settings of `host` at the chosen scope, or `None` if it has no such scope.
fn target_for(host: Host, arguments: &Arguments, folders: &Folders) -> Option<Target> {
    let Folders { home, current } = folders;
    let folder = Target::folder_variable(host).and_then(|variable| folders.named_by(variable));
    let target = match arguments.scope {
        Scope::User => Target::user(host, home, folder.as_deref()),
        Scope::Project => Target::project(host, current)?,
        Scope::Local => Target::local(host, current, home, folder.as_deref())?,
    };
    Some(target.version(arguments.versions.of(host)))
}

/// The folders from which all other paths are derived.
struct Folders {
    home: Utf8PathBuf,
    current: Utf8PathBuf,
}

impl Folders {
    fn from_environment() -> Result<Self, Failure> {
        // Whatever keeps the current folder from being read, it is reported as unknown.
        Ok(Self {
            home: require_utf8(env::home_dir(), "the home folder")?,
            current: require_utf8(env::current_dir().ok(), "the current folder")?,
        })
    }

    /// The folder in an environment variable. A value that is empty or not UTF-8 counts as unset.
    fn named_by(&self, variable: &str) -> Option<Utf8PathBuf> {
        match env::var(variable) {
            Ok(value) if !value.is_empty() => Some(self.current.join(value)),
            _ => None,
        }
    }

    fn default_backups(&self) -> Utf8PathBuf {
        let state = self
            .named_by("XDG_STATE_HOME")
            .unwrap_or_else(|| self.home.join(".local/state"));
        state.join("codex-peek-installer")
    }
}

fn require_utf8(path: Option<PathBuf>, what: &str) -> Result<Utf8PathBuf, Failure> {
    if let Some(path) = path
        && let Ok(path) = Utf8PathBuf::try_from(path)
    {
        return Ok(path);
    }

    let message = format!("{what} is unknown or not UTF-8");
    Err(Failure::new(Exit::BadArguments, message))
}
