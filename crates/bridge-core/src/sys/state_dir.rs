//! The layout of the state folder. Every path in it starts here.

use std::path::{Path, PathBuf};

use super::files;

/// The folder that holds contracts, turns, snapshots and the history.
#[derive(Clone, Debug)]
pub(crate) struct StateDir {
    root: PathBuf,
}

/// A folder directly in the state folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folder {
    /// Copies of the hosts' settings.
    Backups,
    /// The settings that Claude Code is started with.
    Claude,
    /// Where Copilot CLI is started. It stays empty.
    Copilot,
    /// Contracts that are being edited.
    Drafts,
    /// When each hook last ran.
    Fired,
    /// Where Gemini CLI is started, and its policies.
    Gemini,
    /// The locks and signals of background jobs.
    Jobs,
    /// Each project's linked session.
    Links,
    /// The sessions that are running.
    Live,
    Locks,
    /// The reviews of replayed commits, from which a measurement resumes.
    Measurements,
    /// Files that other users must not read.
    Private,
    /// Each project's contract.
    Projects,
    /// The worktrees and evidence of handed-off tasks.
    Runs,
    /// The schemas of answers.
    Schemas,
    /// The locks of sessions, what has been asked in them, and small notes about them.
    Sessions,
    /// The open turns.
    Turns,
    /// Each worktree's snapshots and caches.
    Worktrees,
}

/// A lock that all projects share.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LockName {
    Contracts,
    HiddenSessions,
    History,
    /// Git cannot add two worktrees at once.
    #[cfg(feature = "handoff")]
    Worktrees,
}

impl StateDir {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folder(&self, folder: Folder) -> PathBuf {
        self.root.join(match folder {
            Folder::Backups => "backups",
            Folder::Claude => "claude",
            Folder::Copilot => "copilot",
            Folder::Drafts => "drafts",
            Folder::Fired => "fired",
            Folder::Gemini => "gemini",
            Folder::Jobs => "jobs",
            Folder::Links => "links",
            Folder::Live => "live",
            Folder::Locks => "locks",
            Folder::Measurements => "measurements",
            Folder::Private => "private",
            Folder::Projects => "projects",
            Folder::Runs => "runs",
            Folder::Schemas => "schemas",
            Folder::Sessions => "sessions",
            Folder::Turns => "turns",
            Folder::Worktrees => "worktrees",
        })
    }

    /// The entry `name` in one of the folders.
    pub fn entry(&self, folder: Folder, name: impl AsRef<Path>) -> PathBuf {
        self.folder(folder).join(name)
    }

    pub fn lock(&self, name: LockName) -> PathBuf {
        let name = match name {
            LockName::Contracts => "contracts",
            LockName::HiddenSessions => "hidden",
            LockName::History => "history",
            #[cfg(feature = "handoff")]
            LockName::Worktrees => "worktrees",
        };
        self.entry(Folder::Locks, name)
    }

    pub fn database(&self) -> PathBuf {
        self.root.join("history.db")
    }

    /// What the user chose when the hooks were installed.
    pub fn setup_choices(&self) -> PathBuf {
        self.root.join("setup.json")
    }

    pub fn seen_at_setup(&self) -> PathBuf {
        self.root.join("programs.json")
    }

    pub fn hidden_sessions(&self) -> PathBuf {
        self.root.join("hidden.json")
    }

    /// The user's routes for handed-off tasks.
    #[cfg(feature = "handoff")]
    pub fn routes(&self) -> PathBuf {
        self.root.join("delegate.toml")
    }

    pub fn contract(&self, project: &str) -> PathBuf {
        self.entry(Folder::Projects, project).join("contract.toml")
    }

    /// The file that says where a project is.
    pub fn project_root_note(&self, project: &str) -> PathBuf {
        self.entry(Folder::Projects, project).join("root")
    }

    /// It exists once a project's `gate.block_on` is known to be the user's choice, however its line is spelled.
    pub fn block_on_marker(&self, project: &str) -> PathBuf {
        self.entry(Folder::Projects, project)
            .join("block-on-chosen")
    }

    pub fn link(&self, project: &str) -> PathBuf {
        self.entry(Folder::Links, format!("{project}.json"))
    }

    /// A small file about the session or thread `id`. The `purpose` tells it from the others.
    pub fn session_note(&self, purpose: &str, id: &[u8]) -> PathBuf {
        self.entry(Folder::Sessions, files::key(purpose, id))
    }

    /// It is held while an agent's thread takes a call.
    pub fn thread_lock(&self, thread: &str) -> PathBuf {
        self.session_note("thread", thread.as_bytes())
    }

    /// An empty file whose time says when a host's event last reached us.
    pub fn fired_marker(&self, host: &str, event: &str) -> PathBuf {
        self.entry(Folder::Fired, format!("{host}-{event}"))
    }

    /// What holds copies of files, prompts and settings.
    pub fn private_parts(&self) -> Vec<PathBuf> {
        let folders = [
            Folder::Backups,
            Folder::Claude,
            Folder::Measurements,
            Folder::Projects,
            Folder::Sessions,
            Folder::Turns,
            Folder::Worktrees,
        ];
        let mut parts = vec![self.database()];
        parts.extend(folders.map(|folder| self.folder(folder)));
        parts
    }
}
