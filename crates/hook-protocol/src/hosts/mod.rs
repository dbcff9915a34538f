//! The list of hosts, and the table of facts that each host's file fills in.
//!
//! To add a host, write `hosts/NAME.rs` with a `PROTOCOL` constant, declare the module here and add a row to `hosts!`.

mod claude;
pub(crate) mod codex;
mod copilot;
pub(crate) mod cursor;
mod gemini;
mod others;
mod qwen;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::others::OtherAgent;
use crate::{
    EventKind, OutputError, Tool, Version, output::Answer, translation::Translation, wire::Fields,
};

/// Everything in which one host's hooks differ from another's.
pub(crate) struct Protocol {
    /// The name of the host's program, which also stands for the host in arguments.
    pub name: &'static str,
    /// The name that is shown to people.
    pub product_name: &'static str,
    /// The earliest version that was seen to have an event, or `None` if the host lacks it.
    pub first_version_with: fn(EventKind) -> Option<Version>,
    /// The events for which it has a name of its own.
    pub renamed_events: &'static [(EventKind, &'static str)],
    /// Whether input has this host's marks. The hosts are asked in the order of `hosts!`.
    pub recognises: fn(&Fields) -> bool,
    /// Gives its input the fields that all hosts share. The event has been renamed already.
    pub translate: fn(&mut Translation),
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
    /// Whether the user sees a message at an event.
    pub shows_messages_at: fn(EventKind) -> bool,
    /// How many blocks of a stop it honours in a row, if it has a limit.
    pub max_blocks: Option<u32>,
    /// Writes an answer as the host's JSON, or refuses one that the host would ignore or cut.
    pub write_output: fn(EventKind, &Answer) -> Result<String, OutputError>,
    /// Writes a message to the user and nothing else.
    pub write_notice: fn(&str) -> String,
}

/// Defines `Host`, `Host::ALL` and `Host::protocol` from one list, so that none of them can miss a host.
macro_rules! hosts {
    ($($(#[$doc:meta])* $variant:ident => $protocol:path,)*) => {
        /// The agent whose hooks call you. Not all input says which it is, so install a command that does.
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
    /// GitHub Copilot CLI.
    Copilot => copilot::PROTOCOL,
    /// Cursor, as an editor and as `cursor-agent`.
    Cursor => cursor::PROTOCOL,
    /// Gemini CLI.
    Gemini => gemini::PROTOCOL,
    /// Qwen Code.
    Qwen => qwen::PROTOCOL,
}

impl Host {
    /// The name of the host's program, such as `claude` or `codex`.
    pub fn name(self) -> &'static str {
        self.protocol().name
    }

    /// Whether the user sees what [`Output::tell_user`](crate::Output::tell_user) says at `event`.
    pub fn shows_messages_at(self, event: EventKind) -> bool {
        (self.protocol().shows_messages_at)(event)
    }

    /// How many blocks of a stop the host honours in a row by default, if it has a limit. It then ends the turn anyway.
    pub fn max_blocks(self) -> Option<u32> {
        self.protocol().max_blocks
    }

    /// An output that only has `message` for the user. It is harmless at any event, so it can report input that could
    /// not be read.
    pub fn notice(self, message: &str) -> String {
        (self.protocol().write_notice)(message)
    }

    /// The host whose marks `fields` have.
    pub(crate) fn recognise(fields: &Fields) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|host| (host.protocol().recognises)(fields))
    }

    /// Brings this host's input into the form that all hosts share.
    pub(crate) fn translate(self, input: &mut Translation) {
        let protocol = self.protocol();
        let sent = input.text("hook_event_name");
        if let Some((event, _)) = protocol
            .renamed_events
            .iter()
            .find(|(_, name)| *name == sent)
        {
            input.set_event(*event);
        }
        (protocol.translate)(input);
    }

    /// Fails unless `event` is one of the `events` at which this host takes `what`.
    pub(crate) fn require(
        self,
        event: EventKind,
        events: &[EventKind],
        what: &'static str,
    ) -> Result<(), OutputError> {
        if events.contains(&event) {
            return Ok(());
        }
        Err(self.unsupported(event, what))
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

        let expected = Self::ALL.map(Self::name).join(", ");
        Err(format!("unknown host `{name}`; expected one of {expected}"))
    }
}
