use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why nothing was installed or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A settings file that its host would reject, or a faulty manifest.
    #[error("{path}{}: {reason}", line_suffix(*line))]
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
    pub(crate) fn io(path: &Utf8Path, source: io::Error) -> Self {
        Self::Io {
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
        let line = Some(error.line());
        if is_at_comment(text, error) {
            return Self::invalid(path, line, "JSON allows no comments");
        }

        // The message ends with the position, which this error shows in its own way.
        let message = error.to_string();
        let reason = match message.rsplit_once(" at line ") {
            Some((reason, _position)) => reason,
            None => &message,
        };
        Self::invalid(path, line, reason)
    }

    pub(crate) fn toml(path: &Utf8Path, text: &str, error: &toml_edit::de::Error) -> Self {
        let line = error.span().map(|span| line_at(text, span.start));
        Self::invalid(path, line, error.message())
    }
}

fn line_suffix(line: Option<usize>) -> String {
    match line {
        Some(line) => format!(":{line}"),
        None => String::new(),
    }
}

/// Whether the JSON parser stopped at a `/`, which is how a comment starts.
fn is_at_comment(text: &str, error: &serde_json::Error) -> bool {
    let line_index = error.line().saturating_sub(1);
    let column_index = error.column().saturating_sub(1);
    let line = text.lines().nth(line_index).unwrap_or_default();
    error.is_syntax() && line.as_bytes().get(column_index) == Some(&b'/')
}

/// The number of the line that holds the byte at `offset`, counting from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    before.filter(|&byte| byte == b'\n').count() + 1
}
