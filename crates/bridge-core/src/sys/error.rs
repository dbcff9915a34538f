//! Why something could not be done.

use std::path::{Path, PathBuf};

use codex_peek_contract::{ContractError, Hint, Hints, UnclearWaiver, UnknownFinding};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. The message names the cause; [`Error::hint`] says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file operation failed. The message holds the path.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A contract file has a mistake.
    #[error("{}: {source}", path.display())]
    Contract {
        /// The file.
        path: PathBuf,
        /// The mistake.
        source: ContractError,
    },
    /// A file of our own cannot be read. It is left as it is.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A file of our own has a format that this version does not know.
    #[error("{} was written by a newer codex-peek; upgrade to use it", .0.display())]
    Newer(PathBuf),
    /// The database could not be read or written.
    #[error("{}: {source}", path.display())]
    Database {
        /// The database.
        path: PathBuf,
        /// What went wrong.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A repository could not be read.
    #[error("git cannot be read in {}: {reason}", root.display())]
    Git {
        /// Its work tree.
        root: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// A folder is past a limit of snapshots.
    #[error("{} has {excess}; put what needs no review in .gitignore", root.display())]
    TooLarge {
        /// The folder.
        root: PathBuf,
        /// Which limit.
        excess: String,
    },
    /// A host's settings could not be read or changed.
    #[error(transparent)]
    Install(#[from] codex_peek_installer::Error),
    /// A log could not be opened.
    #[error(transparent)]
    Log(#[from] codex_peek_rollout::Error),
    /// The request makes no sense as it was given.
    #[error("{0}")]
    Invalid(String),
    /// The request is understood, but not possible here or now.
    #[error("{0}")]
    Refused(String),
    /// An agent could not answer.
    #[error("{0}")]
    Unavailable(String),
    /// A failure whose cause a caller can act on.
    #[error("{message}")]
    Known {
        /// The cause.
        kind: ErrorKind,
        /// The same in words.
        message: String,
        /// What the user can do next.
        hint: Option<Hint>,
    },
}

/// The cause of an [`Error`], for a caller to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request, or a contract, makes no sense as it was given.
    Invalid,
    /// A file, the database or a repository could not be read or written.
    Io,
    /// A file of our own cannot be understood.
    Damaged,
    /// A file of our own was written by a newer version.
    Newer,
    /// A folder is past a limit of snapshots.
    TooLarge,
    /// Another process has the review or the session. It may work later.
    Busy,
    /// This process runs in a sandbox that cannot write our state.
    Sandboxed,
    /// The observer asked to stop.
    Cancelled,
    /// The request is not possible here or now, for another reason.
    Refused,
    /// The agent's program was not found.
    NotInstalled,
    /// The agent is not logged in, or its key was refused.
    Login,
    /// The agent has hit a usage or rate limit.
    Quota,
    /// The agent did not answer in time.
    TimedOut,
    /// The agent could not answer, for another reason.
    Unavailable,
}

impl ErrorKind {
    /// Whether the request was understood, and declined.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::Busy | Self::Sandboxed | Self::Cancelled | Self::Refused
        )
    }

    /// Whether an agent was asked and gave no answer.
    pub fn is_agent_failure(self) -> bool {
        matches!(
            self,
            Self::NotInstalled | Self::Login | Self::Quota | Self::TimedOut | Self::Unavailable
        )
    }
}

impl Error {
    /// Its cause.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_) | Self::Contract { .. } => ErrorKind::Invalid,
            Self::Io(_)
            | Self::Database { .. }
            | Self::Git { .. }
            | Self::Install(_)
            | Self::Log(_) => ErrorKind::Io,
            Self::Damaged { .. } => ErrorKind::Damaged,
            Self::Newer(_) => ErrorKind::Newer,
            Self::TooLarge { .. } => ErrorKind::TooLarge,
            Self::Refused(_) => ErrorKind::Refused,
            Self::Unavailable(_) => ErrorKind::Unavailable,
            Self::Known { kind, .. } => *kind,
        }
    }

    pub(crate) fn known(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Known {
            kind,
            message: message.into(),
            hint: None,
        }
    }

    /// What the user can do next.
    pub fn hint(&self) -> Option<&Hint> {
        match self {
            Self::Known { hint, .. } => hint.as_ref(),
            _ => None,
        }
    }

    /// The message, followed by the hint as `hints` words it.
    pub fn describe(&self, hints: Hints) -> String {
        match self.hint() {
            Some(hint) => hints.after(&self.to_string(), hint),
            None => self.to_string(),
        }
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self::Known {
            kind: self.kind(),
            message: self.to_string(),
            hint: Some(hint),
        }
    }

    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn git(root: &Path, error: impl std::error::Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        Self::Git {
            root: root.to_owned(),
            reason: causes
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": "),
        }
    }
}

impl From<UnknownFinding> for Error {
    fn from(error: UnknownFinding) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<ContractError> for Error {
    fn from(error: ContractError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<UnclearWaiver> for Error {
    fn from(error: UnclearWaiver) -> Self {
        Self::Invalid(error.to_string())
    }
}
