//! Sending a review to the provider that the implementer's own Codex uses, and to no other unasked.

use std::{collections::BTreeSet, path::PathBuf};

use codex_peek_rollout::{Agent, Log};
use toml_edit::DocumentMut;

use super::{AgentError, Call};
use crate::{Environment, environment::read_toml, files};

/// The providers that Codex knows without any settings.
const BUILT_IN: &[&str] = &["openai", "ollama", "lmstudio", "amazon-bedrock"];

/// Where the session of a Codex implementer sends its requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostProvider {
    id: String,
    model: Option<String>,
}

impl HostProvider {
    pub fn of(log: &Log) -> Option<Self> {
        let conversation = log.last_turn().ok()?;
        Some(Self {
            id: conversation.header.provider?,
            model: conversation.model,
        })
    }
}

/// How Codex is made to use a provider.
pub(super) enum Route {
    /// Its settings use that provider already.
    Default,
    Profile {
        name: String,
        settings: DocumentMut,
    },
    Provider {
        id: String,
        model: Option<String>,
    },
}

impl Route {
    /// The model to use unless the contract names one. The default model of another provider may not exist here.
    pub fn model(&self) -> Option<&str> {
        if let Self::Provider { model, .. } = self {
            model.as_deref()
        } else {
            None
        }
    }

    pub fn choose(environment: &Environment, call: &Call<'_>) -> Result<Self, AgentError> {
        let config = environment.codex_config();
        let default = provider_of(&config).unwrap_or("openai");
        let host = call.host_providers.iter().find(|host| host.id != default);
        let (id, model) = match (call.provider, host) {
            (Some(chosen), _) if chosen != default => (chosen, None),
            (None, Some(host)) => (host.id.as_str(), host.model.clone()),
            _ => return Ok(Self::Default),
        };
        let mut profiles = profiles(environment);
        profiles.retain(|(_, settings)| provider_of(settings) == Some(id));
        let definitions: BTreeSet<_> = profiles
            .iter()
            .map(|(_, settings)| definition(settings, id))
            .collect();
        if definitions.len() > 1 {
            return Err(AgentError::Provider(format!(
                "several profiles define the provider `{id}` in different ways"
            )));
        }
        let has_model = |settings: &DocumentMut| {
            settings.get("model").and_then(|item| item.as_str()) == model.as_deref()
        };
        if let Some((name, settings)) = profiles
            .into_iter()
            .min_by_key(|(_, settings)| !has_model(settings))
        {
            return Ok(Self::Profile { name, settings });
        }
        if definition(&config, id).is_some() || BUILT_IN.contains(&id) {
            return Ok(Self::Provider {
                id: id.to_owned(),
                model,
            });
        }
        Err(AgentError::Provider(format!(
            "none of its settings files defines the provider `{id}`"
        )))
    }
}

/// The settings that name the provider of a profile and its address, without its keys.
pub(super) fn outline(profile: &DocumentMut) -> Vec<String> {
    let Some(id) = provider_of(profile) else {
        return Vec::new();
    };
    let name = serde_json::Value::from(id);
    let mut settings = vec![format!("model_provider={name}")];
    if let Some(address) = profile
        .get("model_providers")
        .and_then(|all| all.get(id)?.get("base_url")?.as_str())
    {
        let address = serde_json::Value::from(address);
        settings.push(format!(
            "model_providers={{{name}={{name={name},base_url={address}}}}}"
        ));
    }
    settings
}

fn provider_of(settings: &DocumentMut) -> Option<&str> {
    settings.get("model_provider")?.as_str()
}

fn definition(settings: &DocumentMut, id: &str) -> Option<String> {
    let provider = settings.get("model_providers")?.get(id)?;
    Some(
        provider
            .get("base_url")
            .map(ToString::to_string)
            .unwrap_or_default()
            .trim()
            .to_owned(),
    )
}

/// Each `NAME.config.toml` in Codex's folder, by name.
fn profiles(environment: &Environment) -> Vec<(String, DocumentMut)> {
    let mut paths = files::list(&environment.agent_home(Agent::Codex)).unwrap_or_default();
    paths.sort();
    let profile = |path: PathBuf| {
        let name = path
            .file_name()?
            .to_str()?
            .strip_suffix(".config.toml")?
            .to_owned();
        Some((name, read_toml(&path)))
    };
    paths.into_iter().filter_map(profile).collect()
}
