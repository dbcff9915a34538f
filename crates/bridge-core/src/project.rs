use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use codex_peek_contract::RepoPath;

use crate::{Bridge, Error, Worktree, error::Result, files, git::GitDirs};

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
        self.configured_project(&canonical(folder)?)
            .map_or_else(|| self.own_project(folder), Ok)
    }

    /// The innermost repository around `folder`, else the plain folder with a contract, else `folder` itself.
    pub fn own_project(&self, folder: &Path) -> Result<Project> {
        let (folder, home) = (
            canonical(folder)?,
            canonical(&self.environment().home).unwrap_or_default(),
        );
        let mut below_home = folder
            .ancestors()
            .take_while(|root| !home.starts_with(root));
        let found = below_home.find_map(|root| {
            self.configured_at(root)
                .or_else(|| Some(self.project_at(root, Some(GitDirs::at(root)?))))
        });
        Ok(found.unwrap_or_else(|| self.project_at(&folder, GitDirs::at(&folder))))
    }

    /// Catches up with what has happened to the project around `folder`: a move, or an upgrade of ours. Returns what
    /// the user should be told. Hooks do this by themselves.
    pub fn catch_up(&self, folder: &Path) -> Result<Vec<String>> {
        let place = canonical(folder)?;
        let mut notices = Vec::new();
        if self.configured_project(&place).is_none() {
            notices.extend(
                self.follow_move(&place, None)?
                    .map(|moved| moved.to_string()),
            );
        }
        if let Some(project) = self.configured_project(&place) {
            notices.extend(project.upgrade_contract()?);
        }
        Ok(notices)
    }

    /// The tops of the worktrees that have a contract or a history, and still exist.
    pub fn known_worktrees(&self) -> Result<BTreeSet<PathBuf>> {
        let noted = files::list(&self.state().join("projects"))?
            .into_iter()
            .filter_map(|folder| std::fs::read_to_string(folder.join("root")).ok());
        let reviewed: Vec<String> =
            self.read(|store| store.rows("SELECT root FROM worktrees", [], |row| row.get(0)))?;
        Ok(noted
            .chain(reviewed)
            .map(PathBuf::from)
            .filter(|root| root.is_dir())
            .collect())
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
        as_repository.filter(has_state).or_else(|| {
            Some(Project {
                is_git,
                ..self.project_at(root, None)
            })
            .filter(has_state)
        })
    }

    pub(crate) fn project_at(&self, root: &Path, git: Option<GitDirs>) -> Project {
        let identity = git.as_ref().map_or(root, |git| &git.common);
        let named = if identity.ends_with(".git") {
            identity.parent().unwrap_or(identity)
        } else {
            identity
        };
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
    let resolved = |ancestor: &Path| {
        Some(
            canonical(ancestor)
                .ok()?
                .join(path.strip_prefix(ancestor).ok()?),
        )
    };
    let mut real = PathBuf::new();
    for part in path
        .ancestors()
        .find_map(resolved)
        .as_deref()
        .unwrap_or(path)
        .components()
    {
        if part != std::path::Component::ParentDir || !real.pop() {
            real.push(part);
        }
    }
    real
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
        let parts = path
            .strip_prefix(self.root())
            .ok()?
            .iter()
            .map(|part| part.as_encoded_bytes());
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

    /// A snapshot for a view, which must work where the state cannot be written too.
    pub(crate) fn snapshot_for_reading(&self) -> Result<crate::Snapshot> {
        if self.bridge.is_read_only() {
            return self.worktree.read_only().snapshot();
        }
        // The next Stop reports a failure to prune.
        let _ = self.prune_snapshots();
        self.worktree.snapshot()
    }

    pub(crate) fn refuse_home(&self) -> Result<()> {
        if canonical(&self.bridge.environment().home)
            .is_ok_and(|home| home.starts_with(self.root()))
        {
            let root = self.root().display();
            return Err(Error::Refused(format!(
                "{root} is your home folder or lies above it; run this inside a project"
            )));
        }
        Ok(())
    }
}
