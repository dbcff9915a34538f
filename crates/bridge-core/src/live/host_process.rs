//! Finds the process of the host that runs a hook, and later tells whether it is still alive.

use serde::{Deserialize, Serialize};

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

#[cfg(windows)]
impl HostProcess {
    pub(super) fn calling() -> Option<Self> {
        let mut id = ProcessStat::read(std::process::id())?.parent;
        // Windows uses an id again, so a chain of parents can be a circle.
        for _ in 0..8 {
            let stat = ProcessStat::read(id)?;
            let name = stat.name.trim_end_matches(".exe");
            if !SHELLS.contains(&name) && !["cmd", "powershell", "pwsh"].contains(&name) {
                return Some(Self {
                    id,
                    began: Some(stat.start_time),
                });
            }
            id = stat.parent;
        }
        None
    }

    pub(super) fn is_alive(&self) -> bool {
        ProcessStat::read(self.id).is_some_and(|stat| Some(stat.start_time) == self.began)
    }
}

/// What is needed of a running process.
struct ProcessStat {
    name: String,
    parent: u32,
    start_time: String,
}

impl ProcessStat {
    /// Returns `None` if the process is gone.
    #[cfg(windows)]
    fn read(id: u32) -> Option<Self> {
        use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

        let id = Pid::from_u32(id);
        let mut system = System::new().ok()?;
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[id]),
            true,
            ProcessRefreshKind::nothing(),
        );
        let process = system.process(id)?;
        Some(Self {
            name: process.name().to_string_lossy().to_lowercase(),
            parent: process.parent().map_or(0, Pid::as_u32),
            start_time: process.start_time().to_string(),
        })
    }

    /// Returns `None` if the process is gone or a zombie, or if the system has no `/proc/ID/stat`.
    #[cfg(unix)]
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
