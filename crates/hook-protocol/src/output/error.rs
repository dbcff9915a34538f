use std::fmt;

use crate::{EventKind, Host};

/// An output that the host would ignore or cut without telling anyone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputError {
    /// The named text is empty.
    Blank(&'static str),
    /// The host has no such output at this event.
    Unsupported {
        /// The host.
        host: Host,
        /// The event.
        event: EventKind,
        /// The output.
        what: &'static str,
    },
    /// Text for the model is over the host's limit, such as 10,000 UTF-16 units on Claude Code and bytes on Codex.
    TooLong {
        /// The host.
        host: Host,
        /// The text's length in that host's unit.
        length: usize,
    },
}

impl fmt::Display for OutputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank(what) => write!(formatter, "{what} is empty"),
            Self::Unsupported { host, event, what } => {
                write!(formatter, "{host} does not take {what} at {event}")
            }
            Self::TooLong { host, length } => {
                let limit = host.protocol().text_limit;
                write!(
                    formatter,
                    "{host} would cut this text: its length is {length}, and the limit is {limit}"
                )
            }
        }
    }
}

impl std::error::Error for OutputError {}
