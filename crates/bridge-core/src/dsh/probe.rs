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
    /// Which.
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
        self.probe(project, endpoint, artifact_root)
            .map(|(found, _)| found)
    }

    /// Also returns the client, if the host is compatible.
    pub(super) fn probe(
        &self,
        project: &Path,
        endpoint: &Endpoint,
        root: Option<&Path>,
    ) -> Result<(Compatibility, Option<Client>)> {
        let folder = canonical(project).ok().filter(|path| path.is_dir());
        let folder =
            folder.ok_or_else(|| Error::Invalid(format!("{} is no folder", project.display())))?;
        let (root, environment) = (
            outside(&self.artifact_root(root), &folder, "the artifact root")?,
            &self.environment,
        );
        let version = locate(environment, "dsh", &folder)
            .map_err(|error| error.to_string())
            .and_then(|mut command| {
                command.arg("--version");
                process::output(command, Duration::from_secs(30)).map(|text| text.trim().to_owned())
            });
        // The protocol decides, so a missing or unknown program is no obstacle.
        let (status, detail) = version.clone().map_or_else(
            |reason| ("not-run", format!("dsh {reason}")),
            |version| ("passed", version),
        );
        let mut checks = vec![ProbeCheck {
            id: "dsh-cli-version",
            status,
            detail,
        }];
        let client = Client::connect(
            endpoint,
            environment
                .get("DSH_WEB_TOKEN")
                .and_then(|token| token.to_str()),
        );
        for id in [
            "host-describe",
            "workspace-list",
            "session-list",
            "mux-downlink",
            "host-downlink",
        ] {
            let (status, detail) = match client.as_ref().map(|client| check(client, id)) {
                Ok(Ok(())) => ("passed", "it answers".into()),
                // Some builds lack workspaces, and a session can do without one.
                Ok(Err(error)) if id == "workspace-list" => ("not-run", error.message),
                Ok(Err(error)) => ("failed", error.message),
                Err(error) if id == "host-describe" => ("failed", error.message.clone()),
                Err(_) => ("not-run", "the host was not reached".into()),
            };
            checks.push(ProbeCheck { id, status, detail });
        }
        let failed = checks.iter().filter(|check| check.status == "failed");
        let failure_reasons: Vec<_> = failed
            .map(|check| format!("{}: {}", check.id, check.detail))
            .collect();
        let host = client.as_ref().map_or(Value::Null, |client| {
            let (host, protocol) = (&client.host, if client.is_slashed() { "slashed" } else { "dotted" });
            json!({"protocol": protocol, "protocolVersion": host["version"], "provider": host["provider"], "model": host["model"]})
        });
        let (observed_at, id) = (iso(self.environment.now()), Uuid::new_v4().to_string());
        let client = client.ok().filter(|_| failure_reasons.is_empty());
        let found = Compatibility {
            version: 1,
            kind: "web-host-compatibility",
            status: if client.is_some() {
                "compatible"
            } else {
                "incompatible"
            },
            probe_path: root
                .join(&observed_at[..10])
                .join(&id)
                .join("compatibility.json"),
            observed_at,
            endpoint: endpoint.to_string(),
            read_only: true,
            dsh: json!({"command": "dsh", "version": version.ok()}),
            host,
            checks,
            failure_reasons,
            mutations: json!({"workspaceCreated": false, "sessionCreated": false, "promptSent": false}),
            planned_session_id: id,
        };
        files::create(&found.probe_path, &pretty(&found)?)?;
        Ok((found, client))
    }
}

fn check(client: &Client, id: &str) -> Reply<()> {
    let list = |method| match client.call(method, json!({}))?["items"].is_array() {
        true => Ok(()),
        false => Err(WebError::new(
            "invalid-response",
            format!("{method} gave no list"),
        )),
    };
    let stream = |endpoint| {
        let (mut socket, deadline) = (client.socket("remote.mux")?, Instant::now() + CALL_TIMEOUT);
        socket.open(endpoint, json!({}))?;
        while socket.next()?.is_null() {
            if Instant::now() > deadline {
                return Err(WebError::new("timeout", format!("{endpoint} sent nothing")));
            }
        }
        Ok(())
    };
    match (id, client.is_slashed()) {
        ("workspace-list", false) => list("workspace.list"),
        ("workspace-list", true) => stream("workspace/follow"),
        ("session-list", _) => list("session.list"),
        ("mux-downlink", is_slashed) => client
            .socket(if is_slashed {
                "remote.mux"
            } else {
                "events.mux"
            })
            .map(drop),
        ("host-downlink", false) => client.socket("events.host").map(drop),
        ("host-downlink", true) => stream("$events"),
        _ => Ok(()),
    }
}
