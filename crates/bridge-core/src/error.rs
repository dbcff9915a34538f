use std::path::{Path, PathBuf};

use codex_peek_contract::{ContractError, UnclearWaiver, UnknownFinding};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each message names the cause and, where there is one, the remedy.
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
}

impl Error {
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
