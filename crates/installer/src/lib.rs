#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

mod backup;
mod command;
mod document;
mod error;
mod files;
mod hooks;
mod hosts;
mod installer;
mod manifest;
mod plan;
mod program;
mod service;
mod settings;
mod status;
mod target;
mod validate;

pub use codex_peek_hook_protocol::{EventKind, Host, Version};
pub use command::Platform;
pub use error::Error;
pub use installer::Installer;
pub use manifest::{Hook, Manifest, McpServer, StatusLine};
pub use plan::{FileChange, Plan};
pub use program::stable_program;
pub use status::{Entry, EntryState, Status};
pub use target::Target;
