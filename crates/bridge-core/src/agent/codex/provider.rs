//! Sending a review to the provider that the implementer's own Codex uses, and to no other unasked.

use std::{collections::BTreeSet, ffi::OsStr, path::PathBuf};

use codex_peek_rollout::{Agent, Log};
use toml_edit::DocumentMut;

use crate::{
    agent::{AgentError, Call, codex_config, program::TOPIC},
    sys::{Diagnosis, Environment, OrLog, files, read_toml},
};

/// The providers that Codex knows without any settings.
const BUILT_IN: &[&str] = &["openai", "ollama", "lmstudio", "amazon-bedrock"];

/// Where the session of a Codex implementer sends its requests.
#[derive(Clone, Debug, PartialEq, Eq)]
struct HostProvider {
    id: String,
    model: Option<String>,
}

impl HostProvider {
    fn of(log: &Log) -> Option<Self> {
        let conversation = log
            .last_turn()
            .or_log("cannot read the implementer's provider from its log")?;
        Some(Self {
            id: conversation.header.provider?,
            model: conversation.model,
        })
    }
}

/// The providers of the Codex sessions that work in the call's folder, and of the one whose shell we run in.
fn host_providers(environment: &Environment, call: &Call<'_>) -> Vec<HostProvider> {
    let thread = environment.get("CODEX_THREAD_ID").and_then(OsStr::to_str);
    let home = environment.agent_home(Agent::Codex);
    let calling = thread.and_then(|thread| codex_peek_rollout::find(Agent::Codex, &home, thread));
    let working = call
        .implementer_logs
        .iter()
        .filter(|log| log.agent == Agent::Codex);
    working
        .chain(&calling)
        .filter_map(HostProvider::of)
        .collect()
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
        let config = codex_config(environment);
        let default = provider_of(&config).unwrap_or("openai");
        let host = host_providers(environment, call)
            .into_iter()
            .find(|host| host.id != default);
        let (id, model) = match (call.provider, &host) {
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

/// The variables that hold the keys of the providers in `settings`.
pub(super) fn key_variables(settings: &DocumentMut) -> Vec<String> {
    let Some(providers) = settings
        .get("model_providers")
        .and_then(toml_edit::Item::as_table_like)
    else {
        return Vec::new();
    };
    providers
        .iter()
        .filter_map(|(id, _)| key_variable(settings, id))
        .map(str::to_owned)
        .collect()
}

/// Whether the user's default provider has its key. There is no answer for OpenAI, which has a login.
pub(super) fn diagnose(environment: &Environment) -> Option<Diagnosis> {
    let config = codex_config(environment);
    let id = provider_of(&config).filter(|id| *id != "openai")?;
    Some(match key_variable(&config, id) {
        Some(key) if environment.get(key).is_none() => Diagnosis::problem(
            TOPIC,
            format!("codex needs {key} for the provider {id}"),
            "Set that variable.",
        ),
        _ => Diagnosis::ok(TOPIC, format!("codex, billed by the provider {id}")),
    })
}

fn key_variable<'a>(settings: &'a DocumentMut, id: &str) -> Option<&'a str> {
    settings
        .get("model_providers")?
        .get(id)?
        .get("env_key")?
        .as_str()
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
