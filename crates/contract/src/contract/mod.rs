//! The settings of one project.

mod agent_id;
mod error;
mod file;
mod injection;
mod keys;
mod lists;
mod members;
mod personal;
mod values;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::injection::{CHECKLIST_FORMAT, numbered};
pub use self::{
    agent_id::{AgentId, KnownAgents},
    error::ContractError,
    file::{ContractFile, Role},
    injection::Injection,
    members::{Member, Members},
    values::{Billing, Check, Inject, Mode, OnUnavailable, Timeout},
};
use crate::{Severity, text::digest};

/// What is reviewed, by whom and under which rules. Parse one from TOML, or start from the default.
///
/// ```
/// use codex_peek_contract::{Contract, Mode};
///
/// let contract: Contract = "verify = 'code'\n[gate]\nchecks = ['cargo test']".parse()?;
/// assert_eq!(contract.verify, Mode::Code);
/// assert_eq!(contract.gate.rounds, 3);
///
/// let error = "[gate]\nround = 2".parse::<Contract>().unwrap_err();
/// assert_eq!(error.to_string(), "line 2: unknown key `round`; did you mean `rounds`?");
/// # Ok::<(), codex_peek_contract::ContractError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Contract {
    /// What the gate reviews. Rules are injected in every mode.
    pub verify: Mode,
    /// The language of findings and their labels.
    pub language: String,
    /// The model that does the work.
    pub implementer: Implementer,
    /// The agent that checks it.
    pub reviewer: Reviewer,
    /// Programs of the user's own that can review, by the names that `reviewer.agent` may then use.
    pub reviewers: BTreeMap<AgentId, OwnReviewer>,
    /// When a turn may end.
    pub gate: GateSettings,
    /// Looking for what else a change touches.
    pub scout: ScoutSettings,
}

impl Default for Contract {
    fn default() -> Self {
        Self {
            verify: Mode::Off,
            language: "en".into(),
            implementer: Implementer::default(),
            reviewer: Reviewer::default(),
            reviewers: BTreeMap::new(),
            gate: GateSettings::default(),
            scout: ScoutSettings::default(),
        }
    }
}

impl Contract {
    /// The SHA-256 of the settings, in hex. Comments and layout do not count.
    pub fn hash(&self) -> String {
        digest(self)
    }
}

/// The `[implementer]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Implementer {
    /// Injected with each prompt.
    pub rules: Vec<String>,
    /// Whether it must say, before it stops, how it kept each rule.
    pub checklist: bool,
    /// When the rules are injected.
    pub inject: Inject,
    /// The model that it should be. Another one raises an alert.
    pub model: Option<String>,
    /// The effort that it should use. Another one raises an alert.
    pub effort: Option<String>,
}

/// The `[reviewer]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Reviewer {
    /// Who reviews. With no one, the checks alone decide.
    pub agent: Members,
    /// Who reviews when one of those cannot, in the order in which they are tried.
    pub fallback: Vec<Member>,
    /// The first member's model, or the agent's own default.
    pub model: Option<String>,
    /// The first member's reasoning effort, or the agent's own default.
    pub effort: Option<String>,
    /// The `model_provider` that Codex reviews with. Without one, it is that of a Codex implementer.
    pub provider: Option<String>,
    /// Replaces the built-in instructions, but never the shape of the answer.
    pub directive: Option<String>,
    /// Rules that the change must keep. A broken one fails the review.
    pub rules: Vec<String>,
    /// Whether the reviewer must report on every rule.
    pub checklist: bool,
    /// Whether the reviewer may use the network.
    pub network: bool,
    /// The one deadline for waiting, checks and review.
    pub timeout: Timeout,
    /// Whether the answer's schema is enforced by the agent too. The answer is validated either way.
    pub schema: bool,
    /// Which account pays.
    pub billing: Billing,
}

impl Reviewer {
    /// The model and the effort to ask of `member`. This table's `model` and `effort` apply only to the first member.
    pub fn choices<'a>(&'a self, member: &'a Member) -> [Option<&'a str>; 2] {
        let own_model = member.model.as_deref();
        if self.agent.first() != Some(member) {
            return [own_model, None];
        }
        [own_model.or(self.model.as_deref()), self.effort.as_deref()]
    }
}

impl Default for Reviewer {
    fn default() -> Self {
        Self {
            agent: AgentId::CODEX.into(),
            fallback: Vec::new(),
            model: None,
            effort: None,
            provider: None,
            directive: None,
            rules: Vec::new(),
            checklist: false,
            network: false,
            timeout: Timeout::default(),
            schema: true,
            billing: Billing::Auto,
        }
    }
}

/// A `[reviewers.NAME]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OwnReviewer {
    /// The program and its arguments. It gets the request on stdin, and prints the answer.
    #[serde(deserialize_with = "values::command")]
    pub command: Vec<String>,
}

/// The `[gate]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GateSettings {
    /// The most reviews for one prompt, from 1 to 20.
    #[serde(deserialize_with = "values::rounds")]
    pub rounds: u32,
    /// The mildest severity that fails a review.
    pub block_on: Severity,
    /// Commands that must succeed before the reviewer is asked.
    pub checks: Vec<Check>,
    /// Gitignore patterns of paths that need no review.
    pub ignore: Vec<String>,
    /// What a review without a result does to the turn.
    pub on_unavailable: OnUnavailable,
    /// Whether the implementer is denied commands that would go around the gate.
    pub guard: bool,
    /// Whether a turn waits for its review. If not, the review runs in the background.
    pub wait: bool,
    /// Whether the implementer's pushes and pull requests wait for the review that is owed.
    pub before_push: bool,
}

impl Default for GateSettings {
    fn default() -> Self {
        Self {
            rounds: 3,
            block_on: Severity::P2,
            checks: Vec::new(),
            ignore: Vec::new(),
            on_unavailable: OnUnavailable::Warn,
            guard: true,
            wait: true,
            before_push: true,
        }
    }
}

/// The `[scout]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ScoutSettings {
    /// Whether reviews get related files and fill the journal, and maps can be made.
    pub enabled: bool,
    /// Who makes an impact map. The default is the first reviewer.
    pub agent: Option<AgentId>,
    /// Its model.
    pub model: Option<String>,
    /// Whether a plan is refused, twice at most, for want of a fresh map.
    pub plan_gate: bool,
}
