use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use codex_peek_contract::{Contract, ContractFile, Mode, RepoPath};

use crate::{
    Bridge, Error, Worktree,
    error::Result,
    files::{self, Lock},
    git::GitDirs,
};

/// One worktree of a project. A project is a git common directory, or a plain folder where the gate was turned
/// on; its subfolders, symlinks and linked worktrees share one contract.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) bridge: Bridge,
    pub(crate) key: Arc<str>,
    pub(crate) worktree: Worktree,
    is_git: bool,
}

impl Bridge {
    /// The project that `folder` lies in: the nearest one with a contract, else the same as [`Bridge::own_project`].
    pub fn project(&self, folder: &Path) -> Result<Project> {
        self.configured_project(&canonical(folder)?).map_or_else(|| self.own_project(folder), Ok)
    }

    /// The innermost repository around `folder`, else the plain folder with a contract, else `folder` itself.
    pub fn own_project(&self, folder: &Path) -> Result<Project> {
        let (folder, home) = (canonical(folder)?, canonical(&self.environment().home).unwrap_or_default());
        let mut below_home = folder.ancestors().take_while(|root| !home.starts_with(root));
        let found = below_home.find_map(|root| {
            self.configured_at(root).or_else(|| Some(self.project_at(root, Some(GitDirs::at(root)?))))
        });
        Ok(found.unwrap_or_else(|| self.project_at(&folder, GitDirs::at(&folder))))
    }

    /// The tops of the worktrees that have a contract or a history, and still exist.
    pub fn known_worktrees(&self) -> Result<BTreeSet<PathBuf>> {
        let noted = files::list(&self.state().join("projects"))?
            .into_iter()
            .filter_map(|folder| std::fs::read_to_string(folder.join("root")).ok());
        let reviewed: Vec<String> =
            self.read(|store| store.rows("SELECT root FROM worktrees", [], |row| row.get(0)))?;
        Ok(noted.chain(reviewed).map(PathBuf::from).filter(|root| root.is_dir()).collect())
    }

    /// The nearest project with a contract at or above the real path `place`. It opens no repository.
    pub(crate) fn configured_project(&self, place: &Path) -> Option<Project> {
        place.ancestors().find_map(|root| self.configured_at(root))
    }

    /// A folder that was gated before `git init` keeps its contract.
    pub(crate) fn configured_at(&self, root: &Path) -> Option<Project> {
        let as_repository = GitDirs::at(root).map(|git| self.project_at(root, Some(git)));
        let is_git = as_repository.is_some();
        let has_state = |project: &Project| project.folder().is_dir();
        as_repository
            .filter(has_state)
            .or_else(|| Some(Project { is_git, ..self.project_at(root, None) }).filter(has_state))
    }

    fn project_at(&self, root: &Path, git: Option<GitDirs>) -> Project {
        let identity = git.as_ref().map_or(root, |git| &git.common);
        let named = if identity.ends_with(".git") { identity.parent().unwrap_or(identity) } else { identity };
        let key = files::key(
            &named.file_name().unwrap_or_default().to_string_lossy(),
            identity.as_os_str().as_encoded_bytes(),
        );
        Project {
            bridge: self.clone(),
            key: key.into(),
            worktree: Worktree::new(root, self.state()),
            is_git: git.is_some(),
        }
    }
}

pub(crate) fn canonical(path: &Path) -> Result<PathBuf> {
    Ok(dunce::simplified(&fs_err::canonicalize(path)?).to_owned())
}

/// `path` with its links resolved as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved = |ancestor: &Path| Some(canonical(ancestor).ok()?.join(path.strip_prefix(ancestor).ok()?));
    let mut real = PathBuf::new();
    for part in path.ancestors().find_map(resolved).as_deref().unwrap_or(path).components() {
        if part != std::path::Component::ParentDir || !real.pop() {
            real.push(part);
        }
    }
    real
}

fn read_contract(path: &Path) -> Result<ContractFile> {
    files::read_text(path)?.parse().map_err(|source| Error::Contract { path: path.to_owned(), source })
}

pub(crate) fn settings(path: &Path, file: &ContractFile) -> Result<Contract> {
    file.contract().map_err(|source| Error::Contract { path: path.to_owned(), source })
}

impl Project {
    /// The top of the worktree.
    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    /// Whether it is a git work tree.
    pub fn is_git(&self) -> bool {
        self.is_git
    }

    /// A real path below the top, as snapshots spell it.
    pub(crate) fn repo_path(&self, path: &Path) -> Option<RepoPath> {
        let parts = path.strip_prefix(self.root()).ok()?.iter().map(|part| part.as_encoded_bytes());
        Some(parts.collect::<Vec<_>>().join(&b'/').into())
    }

    /// Its files, for snapshots.
    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// Where its contract is, or would be.
    pub fn contract_path(&self) -> PathBuf {
        self.folder().join("contract.toml")
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.bridge.state().join("projects").join(&*self.key)
    }

    /// Its contract as text. A project that never had one has the default, with the gate off.
    pub fn contract_file(&self) -> Result<ContractFile> {
        let path = self.contract_path();
        match read_contract(&path) {
            Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => match self.folder().is_dir() {
                true => Err(Error::damaged(&path, "it is gone; `codex-peek on` makes a new one")),
                false => Ok(ContractFile::default()),
            },
            other => other,
        }
    }

    /// Its settings.
    pub fn contract(&self) -> Result<Contract> {
        settings(&self.contract_path(), &self.contract_file()?)
    }

    /// The settings in `file`, or without one the project's own.
    pub(crate) fn contract_or(&self, file: Option<&Path>) -> Result<Contract> {
        file.map_or_else(|| self.contract(), |path| settings(path, &read_contract(path)?))
    }

    /// Edits the contract under a lock, creating it first if need be.
    pub fn edit_contract<T>(&self, edit: impl FnOnce(&mut ContractFile) -> Result<T>) -> Result<T> {
        let _lock = self.lock_contract()?;
        let mut file = if self.contract_path().exists() { self.contract_file()? } else { ContractFile::default() };
        // A fault elsewhere in the file is reported with the file's name.
        let result = edit(&mut file).map_err(|error| settings(&self.contract_path(), &file).err().unwrap_or(error))?;
        self.save_contract(&file)?;
        Ok(result)
    }

    /// Replaces the contract with the one in `source`, even if the old one is damaged.
    pub fn import_contract(&self, source: &Path) -> Result<Contract> {
        let file = read_contract(source)?;
        let (contract, _lock) = (settings(source, &file)?, self.lock_contract()?);
        self.save_contract(&file)?;
        Ok(contract)
    }

    /// Sets `verify`. Turning the gate on takes a first snapshot, so that the next prompt does not wait for it.
    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.refuse_home()?;
        if mode != Mode::Off {
            self.bridge.require_writable(None)?;
            self.worktree.snapshot()?;
        }
        self.edit_contract(|file| Ok(file.set("verify", &mode.to_string())?))
    }

    /// A snapshot for a view, which must work where the state cannot be written too.
    pub(crate) fn snapshot_for_reading(&self) -> Result<crate::Snapshot> {
        if self.bridge.is_read_only() {
            return self.worktree.read_only().snapshot();
        }
        self.prune_snapshots()?;
        self.worktree.snapshot()
    }

    pub(crate) fn refuse_home(&self) -> Result<()> {
        if canonical(&self.bridge.environment().home).is_ok_and(|home| home.starts_with(self.root())) {
            let root = self.root().display();
            return Err(Error::Refused(format!(
                "{root} is your home folder or lies above it; run this inside a project"
            )));
        }
        Ok(())
    }

    fn lock_contract(&self) -> Result<Lock> {
        self.refuse_home()?;
        self.bridge.require_writable(None)?;
        Ok(Lock::acquire(&self.bridge.state().join("locks/contracts"))?)
    }

    fn save_contract(&self, file: &ContractFile) -> Result<()> {
        let path = self.contract_path();
        // People link the file into their dotfiles.
        files::replace(&canonical(&path).unwrap_or(path), file.to_string().as_bytes())?;
        Ok(files::ensure(&self.folder().join("root"), self.root().as_os_str().as_encoded_bytes())?)
    }
}
