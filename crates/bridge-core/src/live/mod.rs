//! Running Claude Code and Codex sessions, as our hooks have seen them, and messages to them.

mod extension;
mod pane;
mod send;

use std::{cmp::Reverse, path::PathBuf};

use codex_peek_hook_protocol::Host;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::{Environment, Error, Folder, Result, SHELLS, files};

pub(crate) use self::extension::LiveExtension;
pub use self::{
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

/// A process, told from a later one with the same id where the system says when each began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostProcess {
    /// Its id.
    pub id: u32,
    began: Option<String>,
}

/// The name, parent and start time in Linux's `/proc/ID/stat`. A zombie has none.
#[cfg(unix)]
fn stat(id: u32) -> Option<(String, u32, String)> {
    let text = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let (name, rest) = text
        .split_once('(')?
        .1
        .rsplit_once(") ")
        .filter(|(_, rest)| !rest.starts_with('Z'))?;
    Some((
        name.into(),
        rest.split(' ').nth(1)?.parse().ok()?,
        rest.split(' ').nth(19)?.into(),
    ))
}

#[cfg(unix)]
impl HostProcess {
    /// The nearest ancestor that is not the shell which runs a hook's command.
    fn calling() -> Option<Self> {
        let mut id = std::os::unix::process::parent_id();
        loop {
            match stat(id) {
                Some((name, parent, _)) if SHELLS.contains(&&*name) && parent > 1 => id = parent,
                found => {
                    return Some(Self {
                        id,
                        began: found.map(|(.., began)| began),
                    });
                }
            }
        }
    }

    fn is_alive(&self) -> bool {
        match (
            &self.began,
            rustix::process::Pid::from_raw(self.id.cast_signed().max(0)),
        ) {
            (Some(began), _) => stat(self.id).is_some_and(|(.., now)| now == *began),
            (None, id) => id.is_some_and(|id| rustix::process::test_kill_process(id).is_ok()),
        }
    }
}

#[cfg(not(unix))]
impl HostProcess {
    fn calling() -> Option<Self> {
        None
    }

    fn is_alive(&self) -> bool {
        false
    }
}

impl LiveSession {
    /// When its log last grew.
    pub fn active(&self) -> Option<Timestamp> {
        self.log
            .as_ref()?
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .try_into()
            .ok()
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

    /// The running sessions, the last active first. It forgets those whose host has died without a word.
    pub fn live_sessions(&self) -> Result<Vec<LiveSession>> {
        let mut sessions = Vec::new();
        for path in self.environment.state_dir().own_entries(Folder::Live)? {
            match files::load::<LiveSession>(&path) {
                // A sandbox can hide every process but its own.
                Ok(Some(session))
                    if session.process.is_alive() || self.environment.is_sandboxed() =>
                {
                    sessions.push(session)
                }
                Err(error @ Error::Newer(_)) => return Err(error),
                _ => drop(files::remove(&path)),
            }
        }
        sessions.sort_by_cached_key(|session| Reverse(session.active()));
        Ok(sessions)
    }

    pub(crate) fn is_live(&self, id: &str) -> Result<bool> {
        Ok(self.live_sessions()?.iter().any(|session| session.id == id))
    }

    fn live_session(&self, id: &str) -> Result<LiveSession> {
        let mut matching = self.live_sessions()?;
        matching.retain(|session| !id.is_empty() && session.id.starts_with(id));
        match matching.len() {
            1 => Ok(matching.remove(0)),
            0 => Err(Error::Refused(format!(
                "no running session has the id `{id}`; `codex-peek live list` shows them"
            ))),
            many => Err(Error::Invalid(format!(
                "{many} sessions start with `{id}`; give more of the id"
            ))),
        }
    }
}
