//! The list of hosts, and the table of facts that each host's file fills in.
//!
//! To add a host, write `hosts/NAME.rs` with a `PROTOCOL` constant, declare the module here and add a row to `hosts!`.

mod claude;
pub(crate) mod codex;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{EventKind, OutputError, Tool, Version, output::Answer, wire::Fields};

/// Everything in which one host's hooks differ from another's.
pub(crate) struct Protocol {
    /// The name of the host's program, which also stands for the host in arguments.
    pub name: &'static str,
    /// The name that is shown to people.
    pub product_name: &'static str,
    /// The earliest version that was seen to have an event, or `None` if the host lacks it.
    pub first_version_with: fn(EventKind) -> Option<Version>,
    /// The typed view of a call, or `None` if the host has no such tool or the input has another shape.
    pub parse_tool: for<'a> fn(name: &str, input: &'a Value) -> Option<Tool<'a>>,
    /// The tools that cannot change a file. Starting a subagent counts, because its calls fire their own hooks.
    ///
    /// A name in this list is taken as read-only whichever host sent it.
    pub read_only_tools: &'static [&'static str],
    /// The longest text that reaches the model whole, as measured by `text_length`.
    pub text_limit: usize,
    /// The length of a text in the unit that the host counts in.
    pub text_length: fn(&str) -> usize,
    /// Writes an answer as the host's JSON, or refuses one that the host would ignore or cut.
    pub write_output: fn(EventKind, &Answer) -> Result<Fields, OutputError>,
}

/// Defines `Host`, `Host::ALL` and `Host::protocol` from one list, so that none of them can miss a host.
macro_rules! hosts {
    ($($(#[$doc:meta])* $variant:ident => $protocol:path,)*) => {
        /// The agent whose hooks call you. Input does not say which it is, so install a command that does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub enum Host {
            $($(#[$doc])* $variant,)*
        }

        const HOST_COUNT: usize = [$(Host::$variant),*].len();

        impl Host {
            /// Every host.
            pub const ALL: [Self; HOST_COUNT] = [$(Self::$variant),*];

            pub(crate) fn protocol(self) -> &'static Protocol {
                match self {
                    $(Self::$variant => &$protocol,)*
                }
            }
        }
    };
}

hosts! {
    /// Claude Code.
    Claude => claude::PROTOCOL,
    /// The Codex CLI.
    Codex => codex::PROTOCOL,
}

impl Host {
    /// The name of the host's program, such as `claude` or `codex`.
    pub fn name(self) -> &'static str {
        self.protocol().name
    }

    /// Fails if this host would cut `text` before the model sees it.
    pub(crate) fn check_length(self, text: &str) -> Result<(), OutputError> {
        let protocol = self.protocol();
        let length = (protocol.text_length)(text);
        if length > protocol.text_limit {
            return Err(OutputError::TooLong { host: self, length });
        }
        Ok(())
    }

    /// The error for an output that this host does not take at `event`.
    pub(crate) fn unsupported(self, event: EventKind, what: &'static str) -> OutputError {
        OutputError::Unsupported {
            host: self,
            event,
            what,
        }
    }
}

/// The product's name, for people.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.protocol().product_name)
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if let Some(host) = Self::ALL.into_iter().find(|host| host.name() == name) {
            return Ok(host);
        }

        let expected = Self::ALL
            .map(|host| format!("`{}`", host.name()))
            .join(" or ");
        Err(format!("unknown host `{name}`; expected {expected}"))
    }
}
