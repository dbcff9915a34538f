//! What the operating system gives us: variables, the clock, files, locks and processes.

mod days;
mod diagnosis;
mod environment;
mod error;
pub(crate) mod files;
mod network_files;
mod or_log;
mod own_files;
mod paths;
mod permissions;
pub(crate) mod process;
mod progress;
mod seen_at_setup;
mod state_dir;
mod threads;

#[cfg(feature = "handoff")]
pub(crate) use self::progress::Labelled;
#[cfg(feature = "scout")]
pub(crate) use self::threads::result_of;
pub(crate) use self::{
    days::Days,
    environment::INSIDE_AGENT,
    error::Result,
    files::{Lock, read_toml},
    or_log::OrLog,
    paths::{below, canonical, child, join, real_path},
    process::{Exit, Finished, Process},
    state_dir::{Folder, LockName, StateDir},
    threads::side_by_side,
};
pub use self::{
    diagnosis::{Diagnosis, Health},
    environment::Environment,
    error::{Error, ErrorKind},
    progress::{Observer, Phase, Step},
};

pub(crate) use self::{
    network_files::is_on_network,
    seen_at_setup::{SeenAtSetup, SeenHost},
};
