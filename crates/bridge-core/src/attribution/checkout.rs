//! Finding the project that a folder lies in.

use std::{
    collections::BTreeSet,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use codex_peek_contract::{Contract, ContractFile, Hint, Mode};

use super::{OpenTurn, all_turns};
use crate::{
    agent::known_agents,
    git::GitDirs,
    snapshot::{Snapshot, Worktree},
    sys::{Environment, Error, Folder, Result, canonical, files, join, real_path},
};

/// One worktree of a project. A project is a git common directory, or a plain folder where the gate was turned
/// on. Its subfolders, symlinks and linked worktrees share one contract.
#[derive(Clone, Debug)]
pub struct Checkout {
    environment: Environment,
    project_key: Arc<str>,
    worktree: Worktree,
    is_git: bool,
}

impl Checkout {
    /// The one that `folder` lies in: the nearest with a contract, else the innermost repository, else `folder` itself.
    pub(crate) fn find(environment: &Environment, folder: &Path) -> Result<Self> {
        match Self::configured_around(environment, &canonical(folder)?) {
            Some(checkout) => Ok(checkout),
            None => Self::innermost(environment, folder),
        }
    }

    /// The innermost repository or plain folder with a contract around `folder`, else `folder` itself.
    pub(crate) fn innermost(environment: &Environment, folder: &Path) -> Result<Self> {
        let folder = canonical(folder)?;
        let home = canonical(environment.home()).unwrap_or_default();
        for root in folder
            .ancestors()
            .take_while(|root| !home.starts_with(root))
        {
            if let Some(checkout) = Self::configured_at(environment, root) {
                return Ok(checkout);
            }
            if let Some(dirs) = GitDirs::at(root) {
                if dirs.is_bare() {
                    return Self::first_worktree(environment, root, &dirs);
                }
                return Ok(Self::at(environment, root, Some(dirs)));
            }
        }
        Ok(Self::at(environment, &folder, GitDirs::at(&folder)))
    }

    /// A folder with a bare repository has no files of the project, so one of its worktrees stands for it.
    fn first_worktree(environment: &Environment, folder: &Path, dirs: &GitDirs) -> Result<Self> {
        match dirs.worktrees().min() {
            Some(top) => Ok(Self::at(environment, &top, GitDirs::at(&top))),
            None => Err(Error::Refused(format!(
                "{} is a bare repository with no worktree",
                folder.display()
            ))),
        }
    }

    /// The worktrees with a contract below the real path `place`.
    pub(crate) fn configured_below(environment: &Environment, place: &Path) -> Result<Vec<Self>> {
        let state = environment.state_dir();
        let mut tops = BTreeSet::new();
        for folder in state.own_entries(Folder::Projects)? {
            let key = folder.file_name().unwrap_or_default().to_string_lossy();
            if let Some(noted) = files::if_exists(fs_err::read(state.project_root_note(&key)))? {
                let root = join(Path::new(""), &noted);
                tops.extend(GitDirs::at(&root).iter().flat_map(GitDirs::worktrees));
                tops.insert(root);
            }
        }
        // A folder with a bare repository knows its worktrees, even if the one that was noted is gone.
        tops.extend(GitDirs::at(place).iter().flat_map(GitDirs::worktrees));

        let own_folder = real_path(environment.state());
        tops.retain(|top| top.starts_with(place) && !top.starts_with(&own_folder));
        Ok(tops
            .iter()
            .filter_map(|top| Self::configured_at(environment, top))
            .collect())
    }

    /// The nearest one with a contract at or above the real path `place`. It opens no repository.
    pub(crate) fn configured_around(environment: &Environment, place: &Path) -> Option<Self> {
        place
            .ancestors()
            .find_map(|root| Self::configured_at(environment, root))
    }

    /// The one whose top is `root`, if it has a contract.
    pub(crate) fn configured_at(environment: &Environment, root: &Path) -> Option<Self> {
        let dirs = GitDirs::at(root);
        let is_git = dirs.is_some();
        if let Some(dirs) = dirs {
            let repository = Self::at(environment, root, Some(dirs.clone()));
            if repository.is_configured() && !dirs.is_bare() {
                return Some(repository);
            }
        }
        // A folder that was gated before `git init` keeps its contract.
        let folder = Self {
            is_git,
            ..Self::at(environment, root, None)
        };
        // A repository's project is named after its git directory, which is no plain folder of that project.
        let is_git_directory = || root.join("HEAD").is_file() && root.join("objects").is_dir();
        (folder.is_configured() && !is_git_directory()).then_some(folder)
    }

    /// A contract that cannot be read counts as on, so that the stop reports it.
    pub(crate) fn is_gate_on(&self) -> bool {
        match self.contract() {
            Ok(contract) => contract.verify != Mode::Off,
            Err(_) => true,
        }
    }

    pub(crate) fn at(environment: &Environment, root: &Path, dirs: Option<GitDirs>) -> Self {
        let identity = dirs.as_ref().map_or(root, |dirs| &dirs.common);
        let named = if identity.ends_with(".git") {
            identity.parent().unwrap_or(identity)
        } else {
            identity
        };
        let label = named.file_name().unwrap_or_default().to_string_lossy();
        Self {
            environment: environment.clone(),
            project_key: files::key(&label, identity.as_os_str().as_encoded_bytes()).into(),
            worktree: Worktree::new(root, environment.state()),
            is_git: dirs.is_some(),
        }
    }

    /// The top of the worktree.
    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    /// A name that all worktrees of the project share, and no other project has.
    pub fn project_key(&self) -> &str {
        &self.project_key
    }

    /// Whether it is a git work tree.
    pub fn is_git(&self) -> bool {
        self.is_git
    }

    /// Its files, for snapshots.
    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// Where its contract is, or would be.
    pub fn contract_path(&self) -> PathBuf {
        self.environment.state_dir().contract(&self.project_key)
    }

    /// Its contract as text. A project that never had one has the default, with the gate off.
    pub fn contract_file(&self) -> Result<ContractFile> {
        match self.stored_contract()? {
            Some(file) => Ok(file),
            // We never store an empty one, so this is damage, and must not pass for a gate that is off.
            None if self.is_configured() => {
                Err(Error::damaged(&self.contract_path(), "it is empty or gone")
                    .with_hint(Hint::NewContract))
            }
            None => Ok(ContractFile::default()),
        }
    }

    /// Its settings.
    pub fn contract(&self) -> Result<Contract> {
        settings_in(&self.contract_path(), &self.contract_file()?)
    }

    /// The settings in `file`, or without one the project's own.
    pub(crate) fn contract_or(&self, file: Option<&Path>) -> Result<Contract> {
        match file {
            Some(path) => settings_in(path, &read_contract(path)?),
            None => self.contract(),
        }
    }

    /// Its contract, unless that is missing or empty.
    pub(crate) fn stored_contract(&self) -> Result<Option<ContractFile>> {
        match read_contract(&self.contract_path()) {
            Ok(file) if file.is_empty() => Ok(None),
            Err(Error::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The project's folder in our state.
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.environment
            .state_dir()
            .entry(Folder::Projects, self.project_key())
    }

    fn is_configured(&self) -> bool {
        self.state_folder().is_dir()
    }

    /// Notes where the project is. A linked worktree may be removed at any time, so the main one stands for it.
    pub(crate) fn note_root(&self) -> Result<()> {
        let dirs = GitDirs::at(self.root());
        let root = dirs
            .as_ref()
            .and_then(GitDirs::main_worktree)
            .unwrap_or(self.root());
        let note = self
            .environment
            .state_dir()
            .project_root_note(&self.project_key);
        Ok(files::ensure(&note, root.as_os_str().as_encoded_bytes())?)
    }

    /// The turns that have a baseline here.
    pub(crate) fn turns(&self) -> Result<Vec<OpenTurn>> {
        let mut turns = all_turns(&self.environment)?;
        turns.retain(|turn| turn.baseline(self).is_some());
        Ok(turns)
    }

    /// Removes the snapshots that no turn needs.
    pub(crate) fn prune_snapshots(&self) -> Result<()> {
        self.worktree.prune_snapshots(|| {
            Ok(self
                .turns()?
                .iter()
                .flat_map(|turn| turn.generations(self))
                .collect())
        })
    }

    /// A snapshot for a view, which must work where the state cannot be written too.
    pub(crate) fn snapshot_for_reading(&self) -> Result<Snapshot> {
        if self.environment.is_read_only() {
            return self.worktree.read_only().snapshot();
        }
        // The next Stop reports a failure to prune.
        let _ = self.prune_snapshots();
        self.worktree.snapshot()
    }

    pub(crate) fn refuse_home(&self) -> Result<()> {
        if canonical(self.environment.home()).is_ok_and(|home| home.starts_with(self.root())) {
            let root = self.root().display();
            return Err(Error::Refused(format!(
                "{root} is your home folder or lies above it; run this inside a project"
            )));
        }
        Ok(())
    }
}

impl AsRef<Self> for Checkout {
    fn as_ref(&self) -> &Self {
        self
    }
}

pub(crate) fn read_contract(path: &Path) -> Result<ContractFile> {
    let text = files::read_text(path)?;
    text.parse().map_err(|source| Error::Contract {
        path: path.to_owned(),
        source,
    })
}

/// The settings in `file`. An error names the `path` that it came from.
pub(crate) fn settings_in(path: &Path, file: &ContractFile) -> Result<Contract> {
    file.contract_for(&known_agents())
        .map_err(|source| Error::Contract {
            path: path.to_owned(),
            source,
        })
}
