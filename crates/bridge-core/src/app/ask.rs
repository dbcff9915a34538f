//! Questions to the linked session.

use codex_peek_contract::{AgentId, Hint, Member, ReviewerRun, secrets::mask};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::Project;
use crate::{
    agent::{Call, Thread, check_text},
    gate::Link,
    store::Database,
    sys::{Error, Observer, Phase, Result},
};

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

impl Project {
    /// Puts a question to the linked session, read-only and with the reviewer's rules.
    pub fn ask(&self, question: &Question, observer: &dyn Observer) -> Result<Answer> {
        let link = self.check_question(question)?;
        let settings = self.contract()?.reviewer;
        let (agent, thread) = match &link {
            Some(link) => (link.agent.clone(), Thread::Resume(&link.thread)),
            None => (self.session_agent()?, Thread::New),
        };
        let member = settings
            .agent
            .iter()
            .find(|member| member.agent == agent)
            .cloned()
            .unwrap_or(Member::from(agent.clone()));

        let prompt = prompt_with_rules(&question.text, &settings.rules);
        let linker = Linker {
            project: self,
            agent,
            is_new: link.is_none(),
            observer,
        };
        let exchange = self.bridge.gate().call(&Call {
            prompt: &prompt,
            thread,
            network: settings.network || question.network,
            ..Call::to(&member, &settings, self.root(), &linker)
        })?;

        Database::open(self.bridge.environment())?.keep_thread(&self.checkout, &exchange.run)?;
        Ok(Answer {
            answer: mask(&exchange.text(self.bridge.environment().hints())?).into_owned(),
            run: exchange.run,
        })
    }

    /// Refuses a question that cannot be asked, and otherwise returns the link that it goes to.
    pub(crate) fn check_question(&self, question: &Question) -> Result<Option<Link>> {
        self.bridge.environment().require_outside_agent()?;
        self.bridge.environment().require_writable(Some("ask"))?;
        check_text(&question.text, "a question")?;

        let link = self.link()?;
        if link.is_none() && !question.allow_new {
            return Err(Error::Refused("no session is linked".into()).with_hint(Hint::LinkSession));
        }
        Ok(link)
    }
}

fn prompt_with_rules(question: &str, rules: &[String]) -> String {
    if rules.is_empty() {
        return question.to_owned();
    }
    let list: String = rules.iter().map(|rule| format!("- {rule}\n")).collect();
    format!("This project's rules for reviews:\n{list}\n{question}")
}

/// Links a new thread as soon as it exists, so that a question which is cut off does not lose it.
struct Linker<'a> {
    project: &'a Project,
    agent: AgentId,
    is_new: bool,
    observer: &'a dyn Observer,
}

impl Observer for Linker<'_> {
    fn thread_started(&self, id: &str) {
        // The question can be answered without the link, so a failure to save it is only logged.
        if self.is_new
            && let Err(error) = Link::save(&self.project.checkout, self.agent.clone(), id)
        {
            debug!(%error, "could not link the new session");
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
