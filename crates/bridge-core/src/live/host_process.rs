//! Finds the process of the host that runs a hook, and later tells whether it is still alive.

use serde::{Deserialize, Serialize};

#[cfg(unix)]
use crate::hosts::shell::SHELLS;

/// A host's process. Its start time, where the system gives one, tells it from a later process with the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostProcess {
    /// Its id.
    pub id: u32,
    began: Option<String>,
}

#[cfg(unix)]
impl HostProcess {
    /// Returns the nearest ancestor of this process that is not a shell, since hosts run hooks through one.
    pub(super) fn calling() -> Option<Self> {
        let mut id = std::os::unix::process::parent_id();
        loop {
            let Some(stat) = ProcessStat::read(id) else {
                return Some(Self { id, began: None });
            };
            let is_shell = SHELLS.contains(&stat.name.as_str());
            if !is_shell || stat.parent <= 1 {
                return Some(Self {
                    id,
                    began: Some(stat.start_time),
                });
            }
            id = stat.parent;
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        if let Some(began) = &self.began {
            return ProcessStat::read(self.id).is_some_and(|stat| stat.start_time == *began);
        }
        let pid = rustix::process::Pid::from_raw(self.id.cast_signed().max(0));
        pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    }
}

#[cfg(not(unix))]
impl HostProcess {
    pub(super) fn calling() -> Option<Self> {
        None
    }

    pub(super) fn is_alive(&self) -> bool {
        false
    }
}

/// The fields that are needed from Linux's `/proc/ID/stat`.
#[cfg(unix)]
struct ProcessStat {
    name: String,
    parent: u32,
    start_time: String,
}

#[cfg(unix)]
impl ProcessStat {
    /// Returns `None` if the process is gone or a zombie, or if the system has no such file.
    fn read(id: u32) -> Option<Self> {
        let text = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;

        // The name is in parentheses, and may itself contain parentheses and spaces.
        let (_, from_name) = text.split_once('(')?;
        let (name, fields) = from_name.rsplit_once(") ")?;
        let is_zombie = fields.starts_with('Z');
        if is_zombie {
            return None;
        }

        let field = |index| fields.split(' ').nth(index);
        Some(Self {
            name: name.into(),
            parent: field(1)?.parse().ok()?,
            start_time: field(19)?.into(),
        })
    }
}
