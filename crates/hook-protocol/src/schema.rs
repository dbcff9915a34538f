use serde_json::{Value, json};

use crate::{EventKind, HookInput};

/// The JSON Schema (draft 2020-12) of an event's whole input.
///
/// ```
/// use codex_peek_hook_protocol::{EventKind, input_schema};
///
/// let schema = input_schema(EventKind::UserPromptSubmit);
/// assert_eq!(schema["properties"]["prompt"]["type"], "string");
/// assert_eq!(schema["required"], serde_json::json!(["prompt", "hook_event_name", "session_id", "cwd"]));
/// ```
pub fn input_schema(kind: EventKind) -> Value {
    let event_name = json!({
        "properties": { "hook_event_name": { "const": kind.name() } },
        "required": ["hook_event_name"],
    });
    let shared_fields = schemars::schema_for!(HookInput).to_value();

    let mut schema = kind.event_schema().to_value();
    merge(&mut schema, &event_name);
    merge(&mut schema, &shared_fields);
    schema
}

/// Adds the properties, definitions and required names of `other` to `schema`.
fn merge(schema: &mut Value, other: &Value) {
    for key in ["properties", "$defs", "required"] {
        match (&mut schema[key], other[key].clone()) {
            (Value::Object(existing), Value::Object(added)) => existing.extend(added),
            (Value::Array(existing), Value::Array(added)) => existing.extend(added),
            (absent @ Value::Null, added) => *absent = added,
            _ => {}
        }
    }
}
