//! Running Claude Code and Codex sessions, as our hooks have seen them, and messages to them.

mod answer;
mod extension;
mod host_process;
mod pane;
mod screen;
mod send;

use std::{cmp::Reverse, path::PathBuf};

use codex_peek_contract::Hint;
use codex_peek_hook_protocol::Host;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::sys::{Environment, Error, Folder, Result, files};

pub(crate) use self::extension::LiveExtension;
pub use self::{
    host_process::HostProcess,
    pane::Pane,
    send::{Delivery, Message, Way},
};

/// A session whose host is running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveSession {
    /// Its id.
    pub id: String,
    /// Its host.
    pub host: Host,
    /// Its folder at its last prompt.
    pub cwd: PathBuf,
    /// Its log.
    pub log: Option<PathBuf>,
    /// The host's process, which for Codex may be a daemon that serves several sessions.
    pub process: HostProcess,
    /// The tmux pane that the host's environment names.
    pub pane: Option<Pane>,
}

impl LiveSession {
    /// When its log last grew, or `None` if it has no log that can be read.
    pub fn active(&self) -> Option<Timestamp> {
        let metadata = self.log.as_ref()?.metadata().ok()?;
        let modified = metadata.modified().ok()?;
        Timestamp::try_from(modified).ok()
    }
}

/// The sessions that are running on this machine.
pub(crate) struct LiveSessions {
    environment: Environment,
}

impl LiveSessions {
    pub fn new(environment: &Environment) -> Self {
        Self {
            environment: environment.clone(),
        }
    }

    /// Lists the running sessions, the most recently active first.
    ///
    /// It also removes records that are damaged, or whose host died without reporting the end of its session.
    pub fn live_sessions(&self) -> Result<Vec<LiveSession>> {
        let mut sessions = Vec::new();
        for path in self.environment.state_dir().own_entries(Folder::Live)? {
            match files::load::<LiveSession>(&path) {
                Ok(Some(session)) if self.may_be_running(&session) => sessions.push(session),
                Err(error @ Error::Newer(_)) => return Err(error),
                _ => {
                    // The next listing tries again.
                    if let Err(error) = files::remove(&path) {
                        debug!(%error, "could not remove the record of a dead session");
                    }
                }
            }
        }
        sessions.sort_by_cached_key(|session| Reverse(session.active()));
        Ok(sessions)
    }

    fn may_be_running(&self, session: &LiveSession) -> bool {
        // A sandbox can hide every process but its own, so a host that is not found there may still be alive.
        session.process.is_alive() || self.environment.is_sandboxed()
    }

    pub(crate) fn is_live(&self, id: &str) -> Result<bool> {
        Ok(self.live_sessions()?.iter().any(|session| session.id == id))
    }

    /// Finds the one running session whose id starts with `id`.
    fn find_by_prefix(&self, id: &str) -> Result<LiveSession> {
        let mut matching = self.live_sessions()?;
        matching.retain(|session| !id.is_empty() && session.id.starts_with(id));
        match matching.len() {
            1 => Ok(matching.remove(0)),
            0 => Err(
                Error::Refused(format!("no running session has the id `{id}`"))
                    .with_hint(Hint::ListLiveSessions),
            ),
            many => Err(Error::Invalid(format!(
                "{many} sessions start with `{id}`; give more of the id"
            ))),
        }
    }
}
