//! Reading a contract's settings by dotted keys, such as `gate.rounds`.

use serde_json::Value as Json;

use super::{Contract, ContractError, error::nearest};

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
        let Ok(Json::Object(top)) = serde_json::to_value(self) else {
            return Vec::new();
        };

        let mut entries = Vec::new();
        for (name, value) in top {
            match value {
                Json::Object(table) => {
                    for (key, value) in table {
                        entries.push((format!("{name}.{key}"), value));
                    }
                }
                value => entries.push((name, value)),
            }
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

        let keys = Self::keys();
        let suggestion = nearest(key, &keys).unwrap_or_default();
        let message = format!("unknown key `{key}`; did you mean `{suggestion}`?");
        Err(ContractError::new(message))
    }
}
