//! The settings that are one person's choice, and so do not travel with a team's contract.

use serde_json::Value as Json;

use super::{Contract, ContractError, ContractFile};

/// Who reviews, in which language and on whose account. Each person has other agents, models and logins.
const PERSONAL: [&str; 12] = [
    "language",
    "implementer.model",
    "implementer.effort",
    "reviewer.agent",
    "reviewer.fallback",
    "reviewer.model",
    "reviewer.effort",
    "reviewer.provider",
    "reviewer.schema",
    "reviewer.billing",
    "scout.agent",
    "scout.model",
];
/// The settings that only make sense for the agent that they were chosen for.
const OF_THE_AGENT: [&str; 3] = ["reviewer.model", "reviewer.effort", "reviewer.provider"];

/// The personal settings of `contract` that differ from the default.
fn personal_entries(contract: &Contract) -> Vec<(String, Json)> {
    let defaults = Contract::default().entries();
    let mut entries = contract.entries();
    entries.retain(|entry| {
        let (key, _) = entry;
        key.starts_with("reviewers.")
            || (PERSONAL.contains(&key.as_str()) && !defaults.contains(entry))
    });
    entries
}

impl ContractFile {
    /// The contract to give to a team: this one without its personal settings.
    pub fn shared(&self) -> Result<Self, ContractError> {
        let mut shared = self.clone();
        for (key, _) in self.contract()?.entries() {
            let is_personal = key.starts_with("reviewers.") || PERSONAL.contains(&key.as_str());
            if is_personal && shared.has(&key) {
                shared.unset(&key)?;
            }
        }
        Ok(shared)
    }

    /// This contract with the personal settings of `own` wherever it does not set them itself. The same goes for
    /// `verify`, so that taking over a team's rules does not turn the gate off.
    pub fn with_choices_of(&self, own: &Contract) -> Result<Self, ContractError> {
        let has_other_agent =
            self.has("reviewer.agent") && self.contract()?.reviewer.agent != own.reviewer.agent;
        let mut merged = self.clone();
        for (key, value) in personal_entries(own) {
            if !self.has(&key) && !(has_other_agent && OF_THE_AGENT.contains(&key.as_str())) {
                merged.set_json(&key, &value)?;
            }
        }
        if !self.has("verify") {
            merged.set("verify", &own.verify.to_string())?;
        }
        Ok(merged)
    }
}

impl Contract {
    /// The dotted keys whose values differ in `other`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [own, others] = [self, other].map(Self::entries);
        let mut keys = Vec::new();
        for entry in own.iter().chain(&others) {
            let (key, _) = entry;
            if own.contains(entry) != others.contains(entry) && !keys.contains(key) {
                keys.push(key.clone());
            }
        }
        keys
    }
}
