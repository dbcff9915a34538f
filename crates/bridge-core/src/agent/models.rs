//! What an agent says that it offers. No model's name is compiled in.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::locate;
use crate::sys::{Environment, INSIDE_AGENT, process};

/// A model in an agent's catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Model {
    /// What to ask for.
    pub name: String,
    /// Whether the agent shows it in its own list.
    #[serde(skip)]
    pub(crate) is_listed: bool,
    /// The efforts that it takes.
    pub efforts: Vec<String>,
}

#[cfg(feature = "handoff")]
impl Model {
    /// A listed model of which only the name is known.
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            is_listed: true,
            efforts: Vec::new(),
        }
    }
}

/// The JSON values that `agent` prints when it is asked for its models with `arguments` and `input`.
pub(super) fn ask_for_models(
    environment: &Environment,
    agent: &str,
    arguments: &[&str],
    input: &str,
) -> Result<Vec<Value>, String> {
    let mut command =
        locate(environment, agent, environment.home()).map_err(|error| error.to_string())?;
    command.args(arguments).env(INSIDE_AGENT, "1");
    let printed = process::output_for(command, input, Duration::from_secs(60))?;
    let replies = serde_json::Deserializer::from_str(&printed).into_iter();
    // What follows the JSON is no part of the answer.
    Ok(replies.map_while(Result::ok).collect())
}

/// The items of a JSON array. Anything else has none.
pub(super) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
