//! The agents that we start. Reviews, questions, panels, scouts and tasks all start them here.

#[cfg(any(feature = "panel", feature = "scout"))]
pub(crate) mod answer;
mod call;
mod claude;
mod codex;
#[cfg(feature = "scout")]
pub(crate) mod deepseek;
mod error;
mod gemini;
mod logs;
mod models;
mod off_limits;
mod program;
mod stream;

use std::sync::Arc;

use codex_peek_contract::{ReviewerKind, ReviewerRun, secrets::mask};
use tracing::debug;

use crate::sys::{Environment, Lock, Result};

pub(crate) use self::{
    call::{Access, as_text, check_text},
    codex::codex_config,
    logs::{all_logs, find_log},
    program::{Definition, Program, locate, run_quick_command, variable},
    stream::{Stream, tokens},
};
pub use self::{
    call::{Call, Exchange, Thread},
    error::AgentError,
    models::Model,
};

/// Every agent that can review.
pub(crate) const DEFINITIONS: &[Definition] =
    &[codex::DEFINITION, claude::DEFINITION, gemini::DEFINITION];

/// A second agent. It must not change any file. Implement it to review with something other than Codex or Claude.
pub trait Agent: Send + Sync {
    /// Sends one prompt and waits for the answer, until the call's deadline at most.
    fn call(&self, call: &Call<'_>) -> Exchange;
}

/// What we know about the agent of this kind.
pub(crate) fn definition_of(kind: ReviewerKind) -> &'static Definition {
    let found = DEFINITIONS
        .iter()
        .find(|definition| definition.kind == kind);
    found.expect("a test checks that every kind has a definition")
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
        let exchange = match &self.replacement {
            Some(agent) => agent.call(call),
            None => definition_of(call.agent).program(environment).call(call),
        };
        if let Err(error) = &exchange.answer {
            debug!("{} {error}", call.agent);
        }
        Ok(exchange)
    }

    /// Why `agent` cannot be started, if that is known.
    #[cfg(feature = "scout")]
    pub fn missing(&self, environment: &Environment, agent: ReviewerKind) -> Option<AgentError> {
        if self.replacement.is_some() {
            return None;
        }
        locate(environment, agent, environment.home()).err()
    }
}

#[test]
fn every_kind_has_one_definition() {
    let defined: Vec<_> = DEFINITIONS
        .iter()
        .map(|definition| definition.kind)
        .collect();
    assert_eq!(defined, ReviewerKind::ALL);
}
