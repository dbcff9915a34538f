//! Reading a contract's settings by dotted keys, such as `gate.rounds`.

use serde_json::{Map, Value as Json};

use super::{AgentId, Contract, ContractError, error::nearest};

impl Contract {
    /// Every dotted key, such as `gate.rounds`.
    pub fn keys() -> Vec<String> {
        Self::default()
            .entries()
            .into_iter()
            .map(|(key, _)| key)
            .collect()
    }

    /// Every dotted key with its value. An unset one is null.
    pub fn entries(&self) -> Vec<(String, Json)> {
        let mut entries = Vec::new();
        if let Ok(Json::Object(top)) = serde_json::to_value(self) {
            add_entries(&mut entries, "", top);
        }
        entries
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Result<Json, ContractError> {
        for (name, value) in self.entries() {
            if name == key {
                return Ok(value);
            }
        }

        if is_own_reviewers_command(key) {
            return Ok(Json::Array(Vec::new()));
        }

        let keys = Self::keys();
        let suggestion = nearest(key, &keys).unwrap_or_default();
        let message = format!("unknown key `{key}`; did you mean `{suggestion}`?");
        Err(ContractError::new(message))
    }
}

fn add_entries(entries: &mut Vec<(String, Json)>, prefix: &str, table: Map<String, Json>) {
    for (name, value) in table {
        let key = format!("{prefix}{name}");
        match value {
            Json::Object(inner) => add_entries(entries, &format!("{key}."), inner),
            value => entries.push((key, value)),
        }
    }
}

/// Whether `key` is `reviewers.NAME.command`, which exists for any name.
pub(super) fn is_own_reviewers_command(key: &str) -> bool {
    let name = key.strip_circumfix("reviewers.", ".command");
    name.is_some_and(|name| name.parse::<AgentId>().is_ok())
}
