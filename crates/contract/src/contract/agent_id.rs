//! The names of agents. Which agents exist is for the harness to say.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Contract, ContractError, ContractFile, error::nearest};
use crate::text::{joined, one_line};

const MAX_LENGTH: usize = 64;

/// The name of an agent, such as `codex`: up to 64 letters, digits, dashes and underscores.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct AgentId(Cow<'static, str>);

impl AgentId {
    /// The Codex CLI, which reviews by default.
    pub const CODEX: Self = Self::new("codex");

    /// The id of an agent that is compiled in. Parse a name that comes from outside, so that it is checked.
    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Fails unless it is one of `known`. The message names the nearest.
    pub fn require_among(&self, known: &[&str]) -> Result<(), String> {
        if known.contains(&self.as_str()) {
            return Ok(());
        }
        let nearest = nearest(self.as_str(), known).unwrap_or_default();
        let all = joined(known);
        Err(format!(
            "unknown agent `{self}`; did you mean `{nearest}`? (one of: {all})"
        ))
    }
}

impl FromStr for AgentId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        if name.is_empty() || name.len() > MAX_LENGTH || !name.chars().all(is_allowed) {
            let name = one_line(name, 100);
            return Err(format!("`{name}` is not an agent's name, such as `codex`"));
        }
        Ok(Self(name.to_owned().into()))
    }
}

impl TryFrom<String> for AgentId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<AgentId> for String {
    fn from(id: AgentId) -> Self {
        id.0.into_owned()
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// The agents that a harness can start.
#[derive(Clone, Debug, Default)]
pub struct KnownAgents<'a> {
    /// Those that `reviewer.agent` may name, beside the contract's own.
    pub reviewers: Vec<&'a str>,
    /// Those that `scout.agent` may name.
    pub scouts: Vec<&'a str>,
}

impl ContractFile {
    /// Like [`Self::contract`], but an agent that is not `known` is an error too.
    pub fn contract_for(&self, known: &KnownAgents<'_>) -> Result<Contract, ContractError> {
        let contract = self.contract()?;
        let mut reviewers = known.reviewers.clone();
        for name in contract.reviewers.keys().map(AgentId::as_str) {
            if name == "none" || known.scouts.contains(&name) || known.reviewers.contains(&name) {
                let message = format!("the name `{name}` is taken; give your own reviewer another");
                return Err(self.error_at("reviewers", name, &message));
            }
            reviewers.push(name);
        }

        let lists = [
            ("agent", &*contract.reviewer.agent),
            ("fallback", &contract.reviewer.fallback),
        ];
        for (key, members) in lists {
            for member in members {
                let checked = member.agent.require_among(&reviewers);
                checked.map_err(|message| self.error_at("reviewer", key, &message))?;
            }
        }
        if let Some(scout) = &contract.scout.agent {
            let checked = scout.require_among(&known.scouts);
            checked.map_err(|message| self.error_at("scout", "agent", &message))?;
        }
        Ok(contract)
    }

    /// An error at the line of `key` in `table`.
    fn error_at(&self, table: &str, key: &str, message: &str) -> ContractError {
        // Only a document that has not been edited knows where its keys are, so the text is parsed again.
        let text = self.to_string();
        let span = match toml_edit::Document::parse(&text) {
            Ok(document) => document[table][key].span(),
            Err(_) => None,
        };
        ContractError::at(&text, span, message)
    }
}
