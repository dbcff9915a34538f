//! A project's pinned reviewer session, and questions to it.

use std::path::PathBuf;

use codex_peek_contract::{Member, ReviewerKind, ReviewerRun, secrets::mask};
use codex_peek_rollout::{Agent, find};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Call, Error, Observer, Phase, Project, Thread, error::Result, files};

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

/// A question for the linked session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The text.
    pub text: String,
    /// Whether to start and link a session if none is linked.
    pub allow_new: bool,
    /// Whether the agent may use the network for this question.
    pub network: bool,
}

/// The linked session's answer. It is never a proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// What it said.
    pub answer: String,
    /// Who said it.
    #[serde(flatten)]
    pub run: ReviewerRun,
}

pub(crate) fn check_text(text: &str, what: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > 1_000_000 {
        return Err(Error::Invalid(format!("{what} must have from 1 to 1,000,000 bytes")));
    }
    Ok(())
}

fn log_agent(reviewer: ReviewerKind) -> Agent {
    if reviewer == ReviewerKind::Claude { Agent::Claude } else { Agent::Codex }
}

impl Project {
    fn link_path(&self) -> PathBuf {
        self.bridge.state().join("links").join(format!("{}.json", self.key))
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
        if log.path.iter().any(|part| part == "archived_sessions") {
            return Err(Error::Refused(format!("{0} is archived; `codex unarchive {0}` brings it back", log.id())));
        }
        self.save_link(agent, log.id())
    }

    /// Links the reviewer's newest session in this worktree that is not an implementer's.
    pub fn link_last(&self) -> Result<Link> {
        let agent = self.talking_agent()?;
        let query = crate::SessionQuery { agent: Some(log_agent(agent)), limit: 50, ..Default::default() };
        let last = self.bridge.sessions(self.root(), &query).into_iter().find(|session| {
            session.in_project
                && !self.is_implementer(&session.summary.header.id)
                && !session.log.path.iter().any(|part| part == "archived_sessions")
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
        find(log_agent(link.agent), &self.bridge.environment().agent_home(log_agent(link.agent)), &link.thread)
    }

    /// Puts a question to the linked session, read-only and with the reviewer's rules.
    pub fn ask(&self, question: &Question, observer: &dyn Observer) -> Result<Answer> {
        let link = self.check_question(question)?;
        let settings = self.contract()?.reviewer;
        let agent = link.as_ref().map_or_else(|| self.talking_agent(), |link| Ok(link.agent))?;
        let member = settings.agent.iter().find(|member| member.agent == agent).cloned().unwrap_or(Member::from(agent));
        let rules: String = settings.rules.iter().map(|rule| format!("- {rule}\n")).collect();
        let prompt = if rules.is_empty() {
            question.text.clone()
        } else {
            format!("This project's rules for reviews:\n{rules}\n{}", question.text)
        };
        let linker = Linker { project: self, agent, is_new: link.is_none(), observer };
        let exchange = self.bridge.call(&Call {
            prompt: &mask(&prompt),
            thread: link.as_ref().map_or(Thread::New, |link| Thread::Resume(&link.thread)),
            network: settings.network || question.network,
            ..Call::to(&member, &settings, self.root(), &linker)
        })?;
        self.bridge.store()?.keep_thread(self, &exchange.run)?;
        Ok(Answer { answer: mask(&exchange.text()?).into_owned(), run: exchange.run })
    }

    /// Refuses a question that cannot be asked, and otherwise returns the link that it goes to.
    pub(crate) fn check_question(&self, question: &Question) -> Result<Option<Link>> {
        self.bridge.require_outside_agent()?;
        self.bridge.require_writable(Some("ask"))?;
        check_text(&question.text, "a question")?;
        match self.link()? {
            None if !question.allow_new => Err(Error::Refused(
                "no session is linked. Pick one with `codex-peek find` and `codex-peek link ID`, or start one with `--allow-new`".into(),
            )),
            link => Ok(link),
        }
    }

    fn talking_agent(&self) -> Result<ReviewerKind> {
        let members = self.contract()?.reviewer.agent;
        let talking = members.iter().map(|member| member.agent).find(|agent| *agent != ReviewerKind::Gemini);
        talking.ok_or_else(|| {
            Error::Refused(format!("`reviewer.agent` is \"{members}\", and only codex or claude can keep a session"))
        })
    }

    fn is_implementer(&self, id: &str) -> bool {
        self.bridge.session(id).is_known() || self.bridge.environment().calling_session() == Some(id)
    }

    pub(crate) fn save_link(&self, agent: ReviewerKind, thread: &str) -> Result<Link> {
        let link = Link { agent, thread: thread.to_owned(), since: self.bridge.now() };
        files::save(&self.link_path(), &link)?;
        Ok(link)
    }

    /// The link that a review may use. A session that has since become an implementer may not review.
    pub(crate) fn review_link(&self, notices: &mut Vec<String>) -> Result<Option<Link>> {
        let link = self.link()?;
        if link.as_ref().is_some_and(|link| {
            self.turns().is_ok_and(|turns| turns.iter().any(|turn| turn.session == link.thread && turn.can_write()))
        }) {
            notices.push("The linked session is doing the work itself, so the review used a fresh one.".into());
            return Ok(None);
        }
        Ok(link)
    }
}

/// Links a new thread as soon as it exists, so that a question which is cut off does not lose it.
struct Linker<'a> {
    project: &'a Project,
    agent: ReviewerKind,
    is_new: bool,
    observer: &'a dyn Observer,
}

impl Observer for Linker<'_> {
    fn thread_started(&self, id: &str) {
        if self.is_new {
            let _ = self.project.save_link(self.agent, id);
        }
        self.observer.thread_started(id);
    }

    fn phase(&self, phase: &Phase) {
        self.observer.phase(phase);
    }

    fn activity(&self, what: &str) {
        self.observer.activity(what);
    }

    fn keep_going(&self) -> bool {
        self.observer.keep_going()
    }
}
