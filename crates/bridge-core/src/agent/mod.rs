//! The agents that we start. Reviews, questions, panels, scouts and tasks all start them here.

#[cfg(feature = "handoff")]
mod agy;
#[cfg(any(feature = "panel", feature = "scout"))]
pub(crate) mod answer;
mod call;
mod claude;
mod codex;
mod copilot;
#[cfg(feature = "scout")]
mod deepseek;
mod error;
mod extensions;
mod gemini;
mod logs;
mod models;
mod off_limits;
mod own;
mod program;
mod stream;

use std::sync::Arc;

use codex_peek_contract::{AgentId, KnownAgents, ReviewerRun, secrets::mask};
use tracing::debug;

use crate::sys::{Environment, Error, Lock, Result};

#[cfg(feature = "handoff")]
pub(crate) use self::stream::run_agent;
pub(crate) use self::{
    call::{Access, as_text, check_text},
    claude::POLICY_FOLDER as CLAUDE_POLICY_FOLDER,
    codex::codex_config,
    logs::{all_logs, find_log},
    own::OwnProgram,
    program::{
        Ability, Definition, ModelChoice, Program, ReviewingProgram, locate, run_quick_command,
        variable,
    },
    stream::{Stream, tokens},
};
pub use self::{
    call::{Call, Exchange, Thread},
    error::AgentError,
    models::Model,
};

/// Every built-in agent.
pub(crate) const DEFINITIONS: &[Definition] = &[
    codex::DEFINITION,
    claude::DEFINITION,
    gemini::DEFINITION,
    copilot::DEFINITION,
    #[cfg(feature = "handoff")]
    agy::DEFINITION,
    #[cfg(feature = "scout")]
    deepseek::DEFINITION,
];

/// A second agent. It must not change any file. Implement it to review with something other than Codex or Claude.
pub trait Agent: Send + Sync {
    /// Sends one prompt and waits for the answer, until the call's deadline at most.
    fn call(&self, call: &Call<'_>) -> Exchange;
}

/// What we know about the agent of this name.
pub(crate) fn definition_of(name: &str) -> Option<&'static Definition> {
    DEFINITIONS
        .iter()
        .find(|definition| definition.name == name)
}

/// The format of the agent's logs, if we can read them.
pub(crate) fn log_format(agent: &AgentId) -> Option<codex_peek_rollout::Agent> {
    definition_of(agent.as_str())?.log
}

/// The names that a contract may use.
pub(crate) fn known_agents() -> KnownAgents<'static> {
    let mut known = KnownAgents::default();
    for definition in DEFINITIONS {
        match definition.ability {
            Ability::Reviewer(_) => {
                known.reviewers.push(definition.name);
                known.scouts.push(definition.name);
            }
            Ability::Api { .. } => known.scouts.push(definition.name),
            Ability::Worker(_) => {}
        }
    }
    known
}

/// Refuses a name that is not that of an agent which can review.
pub(crate) fn require_reviewer(agent: &AgentId) -> Result<()> {
    let reviewers = known_agents().reviewers;
    agent.require_among(&reviewers).map_err(Error::Invalid)
}

/// The agents that a contract can name: the built-in ones, or one of the caller's in place of them all.
#[derive(Clone, Default)]
pub(crate) struct Agents {
    pub replacement: Option<Arc<dyn Agent>>,
}

impl Agents {
    /// Calls the agent, with secrets masked. A thread takes one call at a time, whichever worktree it is for.
    pub fn call(&self, environment: &Environment, call: &Call<'_>) -> Result<Exchange> {
        let mut _thread_lock = None;
        if let Thread::Resume(thread) = call.thread {
            let path = environment.state_dir().thread_lock(thread);
            _thread_lock =
                Lock::acquire_observed(&path, call.deadline, call.observer, environment.now())?;
            if _thread_lock.is_none() {
                let run = ReviewerRun {
                    agent: call.agent.to_string(),
                    ..ReviewerRun::default()
                };
                return Ok(Exchange {
                    run,
                    answer: Err(AgentError::TimedOut),
                });
            }
        }

        let prompt = mask(call.prompt);
        let call = &Call {
            prompt: &prompt,
            ..*call
        };
        debug!(agent = %call.agent, thread = ?call.thread, bytes = prompt.len(), "calling an agent");
        let exchange = match (&self.replacement, call.command) {
            (Some(agent), _) => agent.call(call),
            (None, Some(words)) => OwnProgram { environment, words }.call(call),
            (None, None) => built_in(environment, call.agent)?.call(call),
        };
        if let Err(error) = &exchange.answer {
            debug!("{} {error}", call.agent);
        }
        Ok(exchange)
    }

    /// Fails if `agent` is known not to be able to start.
    #[cfg(feature = "scout")]
    pub fn require_available(&self, environment: &Environment, agent: &AgentId) -> Result<()> {
        if self.replacement.is_some() {
            return Ok(());
        }
        let ability = definition_of(agent.as_str()).map(|definition| &definition.ability);
        let cause = match ability {
            // It is one of the user's own, whose call will say if it cannot start.
            None => return Ok(()),
            Some(Ability::Api { key, .. }) if environment.get(key).is_some() => return Ok(()),
            Some(Ability::Api { key, .. }) => format!("the scout needs {key} in the environment"),
            _ => match locate(environment, agent, environment.home()) {
                Ok(_) => return Ok(()),
                Err(error) => {
                    let remedy = error.remedy(agent.as_str(), environment.hints());
                    format!("{agent} {error}. {remedy}.")
                }
            },
        };
        Err(Error::Unavailable(cause))
    }
}

fn built_in<'a>(environment: &'a Environment, id: &AgentId) -> Result<Box<dyn Agent + 'a>> {
    let agent = definition_of(id.as_str()).and_then(|definition| definition.agent(environment));
    agent.ok_or_else(|| Error::Invalid(format!("`{id}` is not an agent that can answer")))
}
