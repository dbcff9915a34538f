//! Hiding and deleting the agents' sessions.

use std::collections::BTreeSet;

use codex_peek_contract::text::one_line;
use codex_peek_rollout::Agent;

use super::{Bridge, Project};
use crate::{
    agent::run_quick_command,
    attribution::all_turns,
    sys::{Error, Lock, LockName, Result, files},
};

impl Bridge {
    /// The ids of the sessions that the user does not want to see.
    pub fn hidden_sessions(&self) -> Result<BTreeSet<String>> {
        let ids = files::load(&self.environment.state_dir().hidden_sessions())?;
        Ok(ids.unwrap_or_default())
    }

    /// Hides a session, or shows it again. Its log is not touched.
    pub fn hide_session(&self, id: &str, hidden: bool) -> Result<()> {
        let _lock = Lock::acquire(&self.environment.state_dir().lock(LockName::HiddenSessions))?;
        let mut ids = self.hidden_sessions()?;
        if hidden {
            ids.insert(id.into());
        } else {
            ids.remove(id);
        }
        files::save(&self.environment.state_dir().hidden_sessions(), &ids)
    }
}

impl Project {
    /// Has Codex delete one of its sessions for good, and drops this project's link to it. `id` must be whole.
    pub fn delete_session(&self, id: &str) -> Result<()> {
        let bridge = &self.bridge;
        let environment = bridge.environment();
        if bridge.find_log(id, Some(Agent::Codex))?.id() != id {
            return Err(Error::Invalid(
                "deleting needs the session's whole id".into(),
            ));
        }
        self.require_idle_session(id)?;

        let deleted = run_quick_command(
            environment,
            Agent::Codex,
            self.root(),
            &["delete", "--force", "--", id],
        );
        deleted.map_err(|reason| {
            Error::Unavailable(format!("`codex delete` failed: {}", one_line(&reason, 400)))
        })?;

        if self.link()?.is_some_and(|link| link.thread == id) {
            self.unlink()?;
        }
        // The session is gone, so its id need not stay on the list of hidden ones.
        bridge.hide_session(id, false)
    }

    /// Refuses a session that is in use.
    fn require_idle_session(&self, id: &str) -> Result<()> {
        let environment = self.bridge.environment();
        let has_turn = all_turns(environment)?
            .iter()
            .any(|turn| turn.session == id);
        if has_turn || Lock::is_held(&environment.state_dir().thread_lock(id)) {
            return Err(Error::Refused(
                "that session is in the middle of a turn; delete it when that has ended".into(),
            ));
        }

        #[cfg(feature = "panel")]
        if self.bridge.live().is_live(id)? {
            return Err(Error::Refused(
                "that session is running; close it first".into(),
            ));
        }
        Ok(())
    }
}
