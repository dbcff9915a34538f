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
    let mut schema = kind.own_schema().to_value();
    let name = json!({"properties": {"hook_event_name": {"const": kind.name()}}, "required": ["hook_event_name"]});
    for part in [name, schemars::schema_for!(HookInput).to_value()] {
        for key in ["properties", "$defs", "required"] {
            match (&mut schema[key], part[key].clone()) {
                (Value::Object(own), Value::Object(more)) => own.extend(more),
                (Value::Array(own), Value::Array(more)) => own.extend(more),
                (own @ Value::Null, more) => *own = more,
                _ => {}
            }
        }
    }
    schema
}
