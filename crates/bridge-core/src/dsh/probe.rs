//! `compatibility.json`: whether a host can take a task, found out without changing anything.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Dsh, Endpoint, WebError,
    client::{CALL_TIMEOUT, Client, Reply},
};
use crate::{
    agent::locate,
    handoff::{iso, outside, pretty},
    sys::{Error, Result, canonical, files, process},
};

/// The ids of the checks that are made on the host, in their order.
const HOST_CHECKS: [&str; 5] = [
    "host-describe",
    "workspace-list",
    "session-list",
    "mux-downlink",
    "host-downlink",
];

/// What a probe found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Compatibility {
    version: u32,
    kind: &'static str,
    /// `compatible` or `incompatible`.
    pub status: &'static str,
    /// When.
    pub observed_at: String,
    /// The host's origin.
    pub endpoint: String,
    read_only: bool,
    /// The `command` and `version` of the local program. The host may be another.
    pub dsh: Value,
    /// Its `protocol`, and with the dotted one its `protocolVersion`, `provider` and `model`.
    pub host: Value,
    /// Each step.
    pub checks: Vec<ProbeCheck>,
    /// Why it is incompatible.
    pub failure_reasons: Vec<String>,
    mutations: Value,
    /// This file.
    pub probe_path: PathBuf,
    /// The id for the session that would follow.
    pub planned_session_id: String,
}

/// One step of a probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProbeCheck {
    /// The name of the step.
    pub id: &'static str,
    /// `passed`, `failed` or `not-run`.
    pub status: &'static str,
    /// What it found.
    pub detail: String,
}

impl Dsh {
    pub(super) fn artifact_root(&self, chosen: Option<&Path>) -> PathBuf {
        chosen.map_or_else(
            || self.environment.home().join(".dsh-bridge/runs"),
            Path::to_owned,
        )
    }

    /// Probes a web host, and writes the result below `artifact_root`, by default `~/.dsh-bridge/runs`.
    pub fn probe_dsh(
        &self,
        project: &Path,
        endpoint: &Endpoint,
        artifact_root: Option<&Path>,
    ) -> Result<Compatibility> {
        let (compatibility, _) = self.probe(project, endpoint, artifact_root)?;
        Ok(compatibility)
    }

    /// Does what `probe_dsh` does, and also returns the client if the host is compatible.
    pub(super) fn probe(
        &self,
        project: &Path,
        endpoint: &Endpoint,
        root: Option<&Path>,
    ) -> Result<(Compatibility, Option<Client>)> {
        let folder = match canonical(project) {
            Ok(folder) if folder.is_dir() => folder,
            _ => {
                return Err(Error::Invalid(format!(
                    "{} is no folder",
                    project.display()
                )));
            }
        };
        let root = outside(&self.artifact_root(root), &folder, "the artifact root")?;

        let version = self.cli_version(&folder);
        let token = self
            .environment
            .get("DSH_WEB_TOKEN")
            .and_then(|token| token.to_str());
        let client = Client::connect(endpoint, token);

        let mut checks = vec![version_check(&version)];
        for id in HOST_CHECKS {
            checks.push(host_check(&client, id));
        }
        let failure_reasons: Vec<_> = checks
            .iter()
            .filter(|check| check.status == "failed")
            .map(|check| format!("{}: {}", check.id, check.detail))
            .collect();

        // The checks already say why the host was not reached, or the program gave no version.
        let client = client.ok();
        let version = version.ok();
        let is_compatible = client.is_some() && failure_reasons.is_empty();

        let observed_at = iso(self.environment.now());
        let day = &observed_at[..10];
        let session_id = Uuid::new_v4().to_string();
        let found = Compatibility {
            version: 1,
            kind: "web-host-compatibility",
            status: if is_compatible {
                "compatible"
            } else {
                "incompatible"
            },
            probe_path: root.join(day).join(&session_id).join("compatibility.json"),
            observed_at,
            endpoint: endpoint.to_string(),
            read_only: true,
            dsh: json!({"command": "dsh", "version": version}),
            host: client.as_ref().map_or(Value::Null, describe_host),
            checks,
            failure_reasons,
            mutations: json!({"workspaceCreated": false, "sessionCreated": false, "promptSent": false}),
            planned_session_id: session_id,
        };
        files::create(&found.probe_path, &pretty(&found)?)?;
        Ok((found, if is_compatible { client } else { None }))
    }

    fn cli_version(&self, folder: &Path) -> Result<String, String> {
        let mut command =
            locate(&self.environment, "dsh", folder).map_err(|error| error.to_string())?;
        command.arg("--version");
        let output = process::output(command, Duration::from_secs(30))?;
        Ok(output.trim().to_owned())
    }
}

/// Only the host's protocol decides compatibility, so a missing or unknown local program does not fail the probe.
fn version_check(version: &Result<String, String>) -> ProbeCheck {
    let (status, detail) = match version {
        Ok(version) => ("passed", version.clone()),
        Err(reason) => ("not-run", format!("dsh {reason}")),
    };
    ProbeCheck {
        id: "dsh-cli-version",
        status,
        detail,
    }
}

fn host_check(client: &Reply<Client>, id: &'static str) -> ProbeCheck {
    let (status, detail) = match client {
        Ok(client) => match try_host(client, id) {
            Ok(()) => ("passed", "it answers".into()),
            // Some builds lack workspaces, and a session can do without one.
            Err(error) if id == "workspace-list" => ("not-run", error.message),
            Err(error) => ("failed", error.message),
        },
        Err(error) if id == "host-describe" => ("failed", error.message.clone()),
        Err(_) => ("not-run", "the host was not reached".into()),
    };
    ProbeCheck { id, status, detail }
}

/// Makes the request of the check `id`, in the host's protocol.
fn try_host(client: &Client, id: &str) -> Reply<()> {
    let is_slashed = client.is_slashed();
    match id {
        "workspace-list" if is_slashed => expect_stream(client, "workspace/follow"),
        "workspace-list" => expect_list(client, "workspace.list"),
        "session-list" => expect_list(client, "session.list"),
        "mux-downlink" if is_slashed => expect_socket(client, "remote.mux"),
        "mux-downlink" => expect_socket(client, "events.mux"),
        "host-downlink" if is_slashed => expect_stream(client, "$events"),
        "host-downlink" => expect_socket(client, "events.host"),
        // Connecting has already made the request of `host-describe`.
        _ => Ok(()),
    }
}

fn expect_list(client: &Client, method: &str) -> Reply<()> {
    let reply = client.call(method, json!({}))?;
    if !reply["items"].is_array() {
        return Err(WebError::new(
            "invalid-response",
            format!("{method} gave no list"),
        ));
    }
    Ok(())
}

fn expect_socket(client: &Client, name: &str) -> Reply<()> {
    client.socket(name)?;
    Ok(())
}

/// Opens a stream of the slashed protocol, and waits for its first item.
fn expect_stream(client: &Client, endpoint: &str) -> Reply<()> {
    let mut socket = client.socket("remote.mux")?;
    let deadline = Instant::now() + CALL_TIMEOUT;
    socket.open(endpoint, json!({}))?;
    while socket.next()?.is_null() {
        if Instant::now() > deadline {
            return Err(WebError::new("timeout", format!("{endpoint} sent nothing")));
        }
    }
    Ok(())
}

fn describe_host(client: &Client) -> Value {
    let protocol = if client.is_slashed() {
        "slashed"
    } else {
        "dotted"
    };
    json!({
        "protocol": protocol,
        "protocolVersion": client.host["version"],
        "provider": client.host["provider"],
        "model": client.host["model"],
    })
}
