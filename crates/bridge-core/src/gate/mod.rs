//! The gate. It gathers the facts of a turn, has the contract crate decide, and does what that asks for.

mod background;
mod baseline;
mod briefing;
pub(crate) mod checks;
mod contract_editor;
mod driver;
mod events;
mod extension;
mod link;
mod places;
mod prompt;
mod push;
mod remotes;
mod reply;
mod review;
mod review_lock;
mod reviewers;
mod round;
mod showing;
mod skip;
mod stop;
mod store;
mod team;
mod tidy;
mod tool;
mod tracking;
mod uncovered;
mod unfinished;
mod waiver;

use std::{fmt, path::Path, sync::Arc};

use codex_peek_contract::{Alert, Finding, Hint};

use crate::{
    agent::{Agent, Agents, Call, Exchange},
    attribution::{Checkout, OpenTurn, all_turns},
    sys::{Environment, Result},
};

pub use self::{
    background::TurnReview,
    contract_editor::{ContractEditor, Draft},
    events::{Caller, Prompt, StopRequest, ToolUse},
    link::Link,
    push::Push,
    reply::Reply,
    review::{ReviewOptions, ReviewResult},
    store::{NewHistory, Store, Update, Wait},
    team::TeamContract,
    waiver::Waiver,
};
pub(crate) use self::{
    briefing::{Briefing, Provenance, guidelines},
    extension::{Extension, SessionEvent},
    reply::REPLY_LIMIT,
    review_lock::ReviewFiles,
    showing::ChangeView,
    uncovered::follow_lines,
};

/// One user's review gate, over all their projects.
///
/// A harness tells it of each turn with [`begin_turn`](Self::begin_turn), [`before_tool`](Self::before_tool) and
/// [`stop`](Self::stop), and passes each [`Reply`] on. A person uses [`review`](Self::review) and
/// [`waive`](Self::waive). Contracts, open turns and snapshots are files in its state folder, and all else is in
/// the [`Store`].
#[derive(Clone)]
pub struct Gate {
    environment: Environment,
    store: Arc<dyn Store>,
    pub(crate) agents: Agents,
    pub(crate) extensions: &'static [&'static dyn Extension],
    /// A gate that cannot start a job waits for each review, whatever `gate.wait` says.
    pub(crate) start_job: Option<Arc<background::StartJob>>,
}

impl fmt::Debug for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Gate")
            .field("environment", &self.environment)
            .finish_non_exhaustive()
    }
}

impl Gate {
    /// A gate that keeps its debt, findings, reviews and proofs in `store`, and all else in the folder `state`.
    ///
    /// The two belong together. Give each store a folder that no other store uses and that lives exactly as long, so
    /// a temporary one for a store in memory. [`Bridge::gate`](crate::Bridge::gate) shares both with the program.
    pub fn new(environment: Environment, state: &Path, store: impl Store + 'static) -> Self {
        let environment = environment.with_state(state);
        Self {
            environment,
            store: Arc::new(store),
            agents: Agents::default(),
            extensions: &[],
            start_job: None,
        }
    }

    /// Uses `agent` wherever a contract names an agent as a reviewer.
    pub fn with_reviewer(mut self, agent: impl Agent + 'static) -> Self {
        self.agents.replacement = Some(Arc::new(agent));
        self
    }

    /// Its environment.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The worktree that `folder` lies in: the nearest with a contract, else the innermost repository, else `folder`.
    pub fn checkout(&self, folder: &Path) -> Result<Checkout> {
        Checkout::find(&self.environment, folder)
    }

    /// Changes the contract of `checkout`'s project, as to turn the gate on there.
    pub fn contract_editor<'a>(&'a self, checkout: &'a Checkout) -> ContractEditor<'a> {
        ContractEditor {
            gate: self,
            checkout,
        }
    }

    /// Calls an agent. It learns which sessions work in its folder, so that it can use their provider.
    pub(crate) fn call(&self, call: &Call<'_>) -> Result<Exchange> {
        let mut turns = all_turns(&self.environment)?;
        turns.retain(|turn| turn.baselines.contains_key(call.folder));
        let logs: Vec<_> = turns.iter().filter_map(OpenTurn::log).collect();
        self.agents.call(
            &self.environment,
            &Call {
                implementer_logs: &logs,
                ..*call
            },
        )
    }

    /// The findings that later reviewers of their files are told of, oldest first.
    pub(crate) fn dismissed_findings(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        let mut findings = self.store.withdrawn_or_waived(checkout)?;
        findings.retain(Finding::is_dismissed);
        Ok(findings)
    }

    /// `message`, followed by how to have the work reviewed.
    pub(crate) fn suggest_review(&self, message: &str) -> String {
        self.environment.hints().after(message, &Hint::ReviewNow)
    }

    fn raise(&self, checkout: &Checkout, alert: Alert) -> Result<()> {
        self.update(checkout, |state| {
            state.ledger.raise(alert);
            Ok(())
        })
    }
}
