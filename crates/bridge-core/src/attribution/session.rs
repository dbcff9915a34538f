//! Where a session's open turn is kept: one small file, so that the hook before a tool call needs nothing else.

use std::path::PathBuf;

use tracing::debug;

use super::{OpenTurn, TaskLog};
use crate::sys::{Environment, Error, Folder, Lock, OrLog, Result, files};

/// The files of one session of an implementer.
pub(crate) struct Session {
    turn_file: PathBuf,
    /// It outlives the turn, and so also tells that the gate has seen the session.
    lock: PathBuf,
}

impl Session {
    pub fn new(environment: &Environment, id: &str) -> Self {
        let name = files::key(id, id.as_bytes());
        let state = environment.state_dir();
        Self {
            turn_file: state.entry(Folder::Turns, format!("{name}.json")),
            lock: state.entry(Folder::Sessions, name),
        }
    }

    /// Where else something about the session may be kept. It is swept away with the rest.
    pub fn file(&self, extension: &str) -> PathBuf {
        self.lock.with_extension(extension)
    }

    pub fn read(&self) -> Result<Option<OpenTurn>> {
        files::load(&self.turn_file)
    }

    /// Like `read`, but a damaged turn is reported only this once.
    pub fn read_or_discard(&self) -> Result<Option<OpenTurn>> {
        self.read().or_else(|_| self.update(|turn| turn.clone()))
    }

    pub fn is_known(&self) -> bool {
        self.lock.exists()
    }

    /// Notes that the turn was closed for its silence. Its host may only have slept, and must then hear at its Stop
    /// that there was no review.
    pub fn note_given_up(&self) -> Result<()> {
        Ok(files::replace(&self.file("given-up"), b"")?)
    }

    /// Whether that has happened. It is true only once.
    pub fn was_given_up(&self) -> bool {
        std::fs::remove_file(self.file("given-up")).is_ok()
    }

    /// Keeps what the user was last told of unverified work, or with `None` forgets it.
    pub fn keep_warning(&self, warning: Option<&str>) -> Result<()> {
        let file = self.file("warning");
        match warning {
            Some(text) => files::replace(&file, text.as_bytes())?,
            None => files::remove(&file)?,
        }
        Ok(())
    }

    pub fn take_warning(&self) -> Option<String> {
        let file = self.file("warning");
        // Most sessions have none.
        let warning = std::fs::read_to_string(&file).ok()?;
        // At worst it is told again when a resumed session ends.
        let _ = files::remove(&file);
        Some(warning)
    }

    /// A log that cannot be read starts again, and the turn's own prompts stand in for it.
    pub(super) fn task_log(&self) -> TaskLog {
        let loaded = files::load(&self.file("task"));
        loaded
            .or_log("cannot read the task log")
            .flatten()
            .unwrap_or_default()
    }

    /// Brings the task log up to date with `turn`, and then applies `change`. The gate can work without the log, so a
    /// failure is not reported.
    pub fn log_task(&self, turn: &OpenTurn, change: impl FnOnce(&mut TaskLog)) {
        let save = || -> Result<()> {
            let _lock = Lock::acquire(&self.lock)?;
            let mut log = self.task_log();
            log.catch_up(turn);
            change(&mut log);
            let text = files::encode(&log)?;
            Ok(files::replace_quickly(&self.file("task"), text.as_bytes())?)
        };
        if let Err(error) = save() {
            debug!(%error, "cannot write the task log");
        }
    }

    /// Changes the turn under a lock. `None` is no turn. A damaged one is moved away, so that it is reported once.
    pub fn update<T>(&self, change: impl FnOnce(&mut Option<OpenTurn>) -> T) -> Result<T> {
        let _lock = Lock::acquire(&self.lock)?;
        let before = self.read();
        if matches!(before, Err(Error::Damaged { .. })) {
            // If it cannot be moved, it is reported again.
            let _ = std::fs::rename(&self.turn_file, self.file("damaged"));
        }
        let before = before?;

        let mut turn = before.clone();
        let result = change(&mut turn);
        if turn != before {
            match turn {
                Some(turn) => {
                    files::replace_quickly(&self.turn_file, files::encode(&turn)?.as_bytes())?
                }
                None => files::remove(&self.turn_file)?,
            }
        }
        Ok(result)
    }
}

/// Every session's turn, dormant ones too.
pub(crate) fn all_turns(environment: &Environment) -> Result<Vec<OpenTurn>> {
    let mut turns = Vec::new();
    for path in files::list(&environment.state_dir().folder(Folder::Turns))? {
        // A damaged one is left for its own session to report.
        if path.extension().is_some_and(|ending| ending == "json")
            && let Ok(Some(turn)) = files::load(&path)
        {
            turns.push(turn);
        }
    }
    Ok(turns)
}
