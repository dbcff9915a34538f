//! Asking an agent for JSON of our own design.

use codex_peek_contract::Contract;
use serde_json::{Value, json};

/// A JSON Schema in the strict form that the agents accept.
pub(crate) fn object(properties: Value) -> Value {
    let names: Vec<_> = properties
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys())
        .collect();
    json!({"type": "object", "additionalProperties": false, "required": names, "properties": properties})
}

pub(crate) fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

pub(crate) fn typed(name: &str) -> Value {
    json!({ "type": name })
}

pub(crate) fn answer_format(schema: &Value, contract: &Contract) -> String {
    let language = &contract.language;
    format!(
        "Answer with one JSON object in this schema and nothing else, its texts in the language `{language}`:\n{schema}\n"
    )
}

#[cfg(feature = "panel")]
impl super::Exchange {
    /// The answer as JSON, or why there is none.
    pub(crate) fn json<T: serde::de::DeserializeOwned>(
        &self,
        hints: codex_peek_contract::Hints,
    ) -> Result<T, String> {
        codex_peek_contract::parse_answer(&self.text(hints).map_err(|error| error.to_string())?)
    }
}
