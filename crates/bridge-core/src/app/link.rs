//! Choosing the reviewer session that a project's reviews and questions go to.

use codex_peek_contract::{AgentId, Hint};
use codex_peek_rollout::{Log, find};

use super::Project;
use crate::{
    agent::log_format,
    attribution::Session,
    gate::Link,
    sys::{Error, Result},
};

impl Project {
    /// The linked session.
    pub fn link(&self) -> Result<Option<Link>> {
        Link::load(&self.checkout)
    }

    /// Links the reviewer's session whose id is, or starts with, `id`. An implementer's own is refused.
    pub fn link_to(&self, id: &str) -> Result<Link> {
        self.bridge.environment().require_writable(None)?;
        let agent = self.session_agent()?;
        let log = self.bridge.find_log(id, log_format(&agent))?;

        if self.is_implementer(log.id()) {
            return Err(Error::Refused(format!(
                "{} is an implementer's own session, and no one may review their own work",
                log.id()
            )));
        }
        if log.is_archived() {
            return Err(Error::Refused(format!(
                "{0} is archived; `codex unarchive {0}` brings it back",
                log.id()
            )));
        }

        Link::save(&self.checkout, agent, log.id())
    }

    /// Links the reviewer's newest session in this worktree that is not an implementer's.
    pub fn link_last(&self) -> Result<Link> {
        let agent = self.session_agent()?;
        let query = super::SessionQuery {
            agent: log_format(&agent),
            limit: 50,
            ..Default::default()
        };
        let sessions = self.bridge.sessions(self.root(), &query);

        for session in &sessions {
            let id = &session.summary.header.id;
            if session.in_project && !self.is_implementer(id) && !session.log.is_archived() {
                return self.link_to(id);
            }
        }
        Err(
            Error::Refused(format!("{agent} has no session of its own in this project"))
                .with_hint(Hint::StartSession),
        )
    }

    /// Removes the link and returns it. The session itself stays.
    pub fn unlink(&self) -> Result<Option<Link>> {
        self.bridge.environment().require_writable(None)?;
        // A link that cannot be read must still be removable.
        let link = self.link().unwrap_or_default();
        Link::remove(&self.checkout)?;
        Ok(link)
    }

    /// The log of the linked session.
    pub fn linked_log(&self) -> Option<Log> {
        // An unreadable link is treated as none here, because `status` already reports it.
        let link = self.link().ok()??;
        let agent = log_format(&link.agent)?;
        let home = self.bridge.environment().agent_home(agent);
        find(agent, &home, &link.thread)
    }

    /// The first of the contract's reviewers that can keep a session.
    pub(super) fn session_agent(&self) -> Result<AgentId> {
        let members = self.contract()?.reviewer.agent;
        let with_sessions = members
            .iter()
            .find(|member| log_format(&member.agent).is_some());
        match with_sessions {
            Some(member) => Ok(member.agent.clone()),
            None => Err(Error::Refused(format!(
                "`reviewer.agent` is \"{members}\", and only codex or claude can keep a session"
            ))),
        }
    }

    /// Whether the gate has seen the session `id` as an implementer, or this process was started from it.
    fn is_implementer(&self, id: &str) -> bool {
        Session::new(self.bridge.environment(), id).is_known()
            || self.bridge.environment().calling_session() == Some(id)
    }
}
