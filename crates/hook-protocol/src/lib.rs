#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

#[macro_use]
mod wire;

pub mod event;
mod hosts;
mod input;
mod output;
mod reader;
#[cfg(feature = "schema")]
mod schema;
mod tool;
mod translation;
mod version;

pub use event::{Event, EventKind};
pub use hosts::{Host, OtherAgent};
pub use input::{HookInput, InputError};
pub use output::{AcceptsContext, Blockable, HookEvent, Output, OutputError, notice};
pub use reader::{MAX_INPUT_BYTES, read_input};
#[cfg(feature = "schema")]
pub use schema::input_schema;
pub use tool::Tool;
pub use version::Version;
