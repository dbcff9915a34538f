//! The variables that our MCP server needs. Codex passes a server only those that its entry names.

use std::collections::BTreeSet;

use crate::{
    agent::{Ability, DEFINITIONS},
    sys::Environment,
};

const FOLDERS: &[&str] = &[
    "CODEX_PEEK_HOME",
    "CODEX_PEEK_LOG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
];

const NETWORK: &[&str] = &[
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "CODEX_CA_CERTIFICATE",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "SSH_AUTH_SOCK",
];

/// Each of the agents can be served by one of these clouds.
const CLOUDS: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_TENANT_ID",
    "CLOUD_ML_REGION",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
];

/// For the agents that only take tasks.
const LANES: &[&str] = &[
    "AGY_BIN",
    "DEEPSEEK_API_KEY",
    "DEEPSEEK_BASE_URL",
    "DSH_BIN",
    "DSH_HOME",
];

pub(super) fn server_variables(environment: &Environment) -> Vec<String> {
    let general = [FOLDERS, NETWORK, CLOUDS, LANES].concat();
    let mut names: BTreeSet<_> = general.into_iter().map(str::to_owned).collect();
    for definition in DEFINITIONS {
        if let Ability::Reviewer(new) = definition.ability {
            names.extend(new(environment).variables());
        }
    }
    names.into_iter().collect()
}
