//! A project's pinned reviewer session.

use std::path::PathBuf;

use codex_peek_contract::ReviewerKind;
use codex_peek_rollout::{Agent, find};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Project, error::Result, files};

/// The session that a project's reviews and questions go to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// Whose session it is.
    pub agent: ReviewerKind,
    /// Its id.
    pub thread: String,
    /// When it was linked.
    pub since: Timestamp,
}

fn log_agent(reviewer: ReviewerKind) -> Agent {
    if reviewer == ReviewerKind::Claude {
        Agent::Claude
    } else {
        Agent::Codex
    }
}

impl Project {
    fn link_path(&self) -> PathBuf {
        self.bridge
            .state()
            .join("links")
            .join(format!("{}.json", self.key))
    }

    /// The linked session.
    pub fn link(&self) -> Result<Option<Link>> {
        files::load(&self.link_path())
    }

    /// Links the reviewer's session whose id is, or starts with, `id`. An implementer's own is refused.
    pub fn link_to(&self, id: &str) -> Result<Link> {
        self.bridge.require_writable(None)?;
        let agent = self.talking_agent()?;
        let log = self.bridge.find_log(id, Some(log_agent(agent)))?;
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
        self.save_link(agent, log.id())
    }

    /// Links the reviewer's newest session in this worktree that is not an implementer's.
    pub fn link_last(&self) -> Result<Link> {
        let agent = self.talking_agent()?;
        let query = crate::SessionQuery {
            agent: Some(log_agent(agent)),
            limit: 50,
            ..Default::default()
        };
        let last = self
            .bridge
            .sessions(self.root(), &query)
            .into_iter()
            .find(|session| {
                session.in_project
                    && !self.is_implementer(&session.summary.header.id)
                    && !session.log.is_archived()
            });
        let none = || {
            Error::Refused(format!(
                "{agent} has no session of its own in this project; start one with `codex-peek ask --allow-new`"
            ))
        };
        self.link_to(&last.ok_or_else(none)?.summary.header.id)
    }

    /// Removes the link and returns it. The session itself stays.
    pub fn unlink(&self) -> Result<Option<Link>> {
        self.bridge.require_writable(None)?;
        let link = self.link().unwrap_or_default();
        files::remove(&self.link_path())?;
        Ok(link)
    }

    /// The log of the linked session.
    pub fn linked_log(&self) -> Option<codex_peek_rollout::Log> {
        let link = self.link().ok()??;
        find(
            log_agent(link.agent),
            &self.bridge.environment().agent_home(log_agent(link.agent)),
            &link.thread,
        )
    }

    pub(crate) fn talking_agent(&self) -> Result<ReviewerKind> {
        let members = self.contract()?.reviewer.agent;
        let talking = members
            .iter()
            .map(|member| member.agent)
            .find(|agent| *agent != ReviewerKind::Gemini);
        talking.ok_or_else(|| {
            Error::Refused(format!(
                "`reviewer.agent` is \"{members}\", and only codex or claude can keep a session"
            ))
        })
    }

    fn is_implementer(&self, id: &str) -> bool {
        self.bridge.session(id).is_known()
            || self.bridge.environment().calling_session() == Some(id)
    }

    pub(crate) fn save_link(&self, agent: ReviewerKind, thread: &str) -> Result<Link> {
        let link = Link {
            agent,
            thread: thread.to_owned(),
            since: self.bridge.now(),
        };
        files::save(&self.link_path(), &link)?;
        Ok(link)
    }

    /// The link that a review may use. A session that has since become an implementer may not review.
    pub(crate) fn review_link(&self, notices: &mut Vec<String>) -> Result<Option<Link>> {
        let link = self.link()?;
        if link.as_ref().is_some_and(|link| {
            self.turns().is_ok_and(|turns| {
                turns
                    .iter()
                    .any(|turn| turn.session == link.thread && turn.can_write())
            })
        }) {
            notices.push(
                "The linked session is doing the work itself, so the review used a fresh one."
                    .into(),
            );
            return Ok(None);
        }
        Ok(link)
    }
}
