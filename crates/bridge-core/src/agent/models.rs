//! What an agent says that it offers. No model's name is compiled in.

use std::time::Duration;

use codex_peek_contract::ReviewerKind;
use serde::Serialize;
use serde_json::Value;

use crate::{Bridge, Environment, Error, environment::INSIDE_AGENT, error::Result, process};

/// A model in an agent's catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

impl Bridge {
    /// The models that `agent` lists, without a model call. Gemini CLI lists none.
    pub fn models(&self, agent: ReviewerKind) -> Result<Vec<Model>> {
        let all = catalogue(self.environment(), agent);
        let all = all.map_err(|reason| {
            Error::Unavailable(format!("{agent} could not list its models: {reason}"))
        })?;
        Ok(all.into_iter().filter(|model| model.is_listed).collect())
    }
}

pub(crate) fn catalogue(
    environment: &Environment,
    agent: ReviewerKind,
) -> Result<Vec<Model>, String> {
    let (arguments, input) = match agent {
        ReviewerKind::Codex => ("debug models", ""),
        ReviewerKind::Claude => (
            "-p --safe-mode --restricted --strict-mcp-config --input-format stream-json --output-format stream-json --verbose",
            "{\"type\": \"control_request\", \"request_id\": \"1\", \"request\": {\"subtype\": \"initialize\"}}\n",
        ),
        _ => return Ok(Vec::new()),
    };
    let mut command = environment
        .agent(agent, environment.home())
        .map_err(|error| error.to_string())?;
    command.args(arguments.split(' ')).env(INSIDE_AGENT, "1");
    let printed = process::output_for(command, input, Duration::from_secs(60))?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let replies = serde_json::Deserializer::from_str(&printed)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let models = replies.flat_map(|reply| {
        list(
            reply
                .pointer("/response/response/models")
                .unwrap_or(&reply["models"]),
        )
    });
    let model = |model: Value| {
        let levels = [
            list(&model["supported_reasoning_levels"]),
            list(&model["supportedEffortLevels"]),
        ]
        .concat();
        let efforts = levels
            .iter()
            .filter_map(|level| Some(level.as_str().or(level["effort"].as_str())?.to_owned()));
        let name = model["slug"].as_str().or(model["value"].as_str())?.into();
        Some(Model {
            name,
            is_listed: model["visibility"] != "hide",
            efforts: efforts.collect(),
        })
    };
    Ok(models.filter_map(model).collect())
}
