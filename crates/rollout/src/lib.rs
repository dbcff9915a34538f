#![doc = include_str!("../README.md")]
#![deny(missing_docs, clippy::print_stdout, clippy::print_stderr)]

mod agent;
mod conversation;
mod discover;
mod error;
mod event;
mod follow;
mod format;
mod json;
mod lines;
mod log;
mod parallel;
mod reader;
mod shorten;
mod translate;
mod usage;

pub use agent::Agent;
pub use conversation::{Conversation, Step, ToolUse, Turn};
pub use discover::{Found, discover, find};
pub use error::Error;
pub use event::{Entry, Event, Header, RateLimit, Tokens};
pub use follow::{Follower, Update};
pub use format::{Record, claude, codex, dsh};
pub use log::{Log, Summary};
pub use parallel::map as map_in_parallel;
pub use reader::{Entries, Records, SkipReason, Skipped};
pub use usage::{Caveat, Doubt, Response, SessionUsage, Usage};
