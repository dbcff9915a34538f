//! One prompt for an agent, and how it went.

use std::{borrow::Cow, path::Path, process::Command, time::Instant};

use codex_peek_contract::{
    AgentId, Billing, Change, Contract, Hints, Member, Reviewer, ReviewerRun,
};
use codex_peek_rollout::Log;

use super::AgentError;
use crate::sys::{Error, Observer, Result};

/// One prompt for an agent.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The text.
    pub prompt: &'a str,
    /// The worktree that it may read.
    pub folder: &'a Path,
    /// The thread to use.
    pub thread: Thread<'a>,
    /// The JSON Schema that the answer should follow.
    pub schema: Option<&'a str>,
    /// The agent that is meant.
    pub agent: &'a AgentId,
    /// Its model, or its own default.
    pub model: Option<&'a str>,
    /// Its effort, or its own default.
    pub effort: Option<&'a str>,
    /// Whether it may use the network.
    pub network: bool,
    /// Which account pays.
    pub billing: Billing,
    /// When to give up.
    pub deadline: Instant,
    /// Who hears of progress, and can cancel.
    pub observer: &'a dyn Observer,
    /// The provider that the contract chooses for Codex.
    pub(crate) provider: Option<&'a str>,
    /// The program and its arguments, if the agent is one of the user's own.
    pub(crate) command: Option<&'a [String]>,
    /// The logs of the sessions that work in `folder`.
    pub(crate) implementer_logs: &'a [Log],
    /// The change that it is asked about, which must not instruct it.
    pub(crate) change: Option<&'a Change>,
    /// Whether the thread is ours alone, so that the user's "continue the last session" must not land in it.
    pub(crate) is_private: bool,
}

impl<'a> Call<'a> {
    /// A call in a new thread, with the contract's settings and no prompt yet.
    pub(crate) fn to(
        member: &'a Member,
        settings: &'a Reviewer,
        folder: &'a Path,
        observer: &'a dyn Observer,
    ) -> Self {
        let [model, effort] = settings.choices(member);
        Self {
            prompt: "",
            folder,
            thread: Thread::New,
            schema: None,
            agent: &member.agent,
            model,
            effort,
            network: settings.network,
            billing: settings.billing,
            deadline: Instant::now() + settings.timeout.get(),
            observer,
            provider: settings.provider.as_deref(),
            command: None,
            implementer_logs: &[],
            change: None,
            is_private: false,
        }
    }

    /// The same for a member that may be one of the contract's own reviewers, in a thread that is ours alone.
    pub(crate) fn under(
        contract: &'a Contract,
        member: &'a Member,
        folder: &'a Path,
        observer: &'a dyn Observer,
    ) -> Self {
        let own = contract.reviewers.get(&member.agent);
        Self {
            command: own.map(|reviewer| &reviewer.command[..]),
            is_private: true,
            ..Self::to(member, &contract.reviewer, folder, observer)
        }
    }

    /// Keeps the API `keys` from `command` if the stored login is to pay, and returns whether it did. The keys stay for
    /// a gateway, which would otherwise be sent the user's own login.
    pub(super) fn apply_billing(
        &self,
        command: &mut Command,
        keys: &[&str],
        has_gateway: bool,
    ) -> bool {
        let uses_login = self.billing == Billing::Login && !has_gateway;
        if uses_login {
            for key in keys {
                command.env_remove(key);
            }
        }
        uses_login
    }
}

/// Which thread a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread<'a> {
    /// A new one.
    New,
    /// This one.
    Resume(&'a str),
    /// A copy of this one.
    Fork(&'a str),
}

/// What an agent may do in its folder.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "handoff"), expect(dead_code))]
pub(crate) enum Access {
    Read,
    /// Edit files, and run commands only inside a sandbox.
    Write,
    /// Also run commands that nothing confines.
    Shell,
}

/// How a call went.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Who answered, in which thread, and at what cost.
    pub run: ReviewerRun,
    /// The last message.
    pub answer: Result<String, AgentError>,
}

impl Exchange {
    /// The answer, or an error with the cause and the remedy.
    pub(crate) fn text(&self, hints: Hints) -> Result<String, Error> {
        let agent = &self.run.agent;
        match &self.answer {
            Ok(answer) if answer.trim().is_empty() => {
                Err(Error::Unavailable(format!("{agent} gave an empty answer")))
            }
            Ok(answer) => Ok(answer.clone()),
            Err(error) => {
                let cause = error.to_string();
                let message = format!(
                    "{agent} {}. {}.",
                    cause.trim_end_matches('.'),
                    error.remedy(agent, hints)
                );
                Err(Error::known(error.kind(), message))
            }
        }
    }
}

/// `prompt` so that no agent takes it for one of its own commands, which start with a slash.
pub(crate) fn as_text(prompt: &str) -> Cow<'_, str> {
    let start = prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if start.starts_with('/') {
        format!("Message:\n{prompt}").into()
    } else {
        prompt.into()
    }
}

/// Refuses a text from the user that is empty or too long to send.
pub(crate) fn check_text(text: &str, what: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > 1_000_000 {
        return Err(Error::Invalid(format!(
            "{what} must have from 1 to 1,000,000 bytes"
        )));
    }
    Ok(())
}
