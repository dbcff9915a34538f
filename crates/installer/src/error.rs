use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why nothing was installed or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A settings file that its host would reject, or a faulty manifest.
    #[error("{path}{}: {reason}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    Invalid {
        /// The file.
        path: Utf8PathBuf,
        /// The line of the fault, counting from 1.
        line: Option<usize>,
        /// The fault.
        reason: String,
    },
    /// A manifest that cannot be installed.
    #[error("{0}")]
    Manifest(String),
    /// A settings file is read-only, as it is when a dotfile manager owns it.
    #[error("{0} is read-only; make it writable, or make the change in whatever generates it")]
    ReadOnly(Utf8PathBuf),
    /// A file could not be read or written.
    #[error("{path}: {source}")]
    Io {
        /// The file.
        path: Utf8PathBuf,
        /// What went wrong.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Utf8Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn invalid(path: &Utf8Path, line: Option<usize>, reason: impl Into<String>) -> Self {
        Self::Invalid {
            path: path.to_owned(),
            line,
            reason: reason.into(),
        }
    }

    pub(crate) fn json(path: &Utf8Path, text: &str, error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let reason = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(reason, _)| reason);
        let line = text
            .lines()
            .nth(error.line().saturating_sub(1))
            .unwrap_or_default();
        let is_comment = error.is_syntax()
            && line.as_bytes().get(error.column().saturating_sub(1)) == Some(&b'/');
        Self::invalid(
            path,
            Some(error.line()),
            if is_comment {
                "JSON allows no comments"
            } else {
                reason
            },
        )
    }

    pub(crate) fn toml(
        path: &Utf8Path,
        text: &str,
        span: Option<std::ops::Range<usize>>,
        message: &str,
    ) -> Self {
        Self::invalid(path, span.map(|span| line_at(text, span.start)), message)
    }
}

pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
        + 1
}
