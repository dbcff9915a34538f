//! `codex exec`, always in its sandbox.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use codex_peek_rollout::{self as rollout, Conversation, Tokens, codex::Counters};
use serde::Deserialize;
use serde_json::Value;

use super::{Access, Agent, AgentError, Call, Exchange, Stream, Thread, converse, tokens};
use crate::{Environment, environment::CODEX_KEYS, files, process};

/// A resumed thread forgets some of these and keeps others, depending on the version, so every call has them all.
const SETTINGS: [&str; 6] = [
    "approval_policy=never",
    "web_search=disabled",
    "notify=[]",
    "features.apps=false",
    "features.plugins=false",
    "features.unbounded_connection_retries=false",
];

pub(crate) struct Codex<'a>(pub &'a Environment);

impl Agent for Codex<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        // The stream reports the usage of the whole thread.
        let used_before = match call.thread {
            Thread::Resume(id) | Thread::Fork(id) => {
                self.last_turn(id).and_then(|turn| turn.running_total).unwrap_or_default()
            }
            Thread::New => Tokens::default(),
        };
        let mut exchange = converse("codex", self.command(call, Access::Read), &CODEX_KEYS, call, |stream, event| {
            hear(stream, &event, used_before, call)
        });
        if let Some(turn) = exchange.run.thread.as_deref().and_then(|id| self.last_turn(id)) {
            (exchange.run.model, exchange.run.effort) = (turn.model, turn.effort);
        }
        exchange
    }
}

impl Codex<'_> {
    pub fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = self.0.agent(rollout::Agent::Codex, call.folder)?;
        // A user's exec rule that allows a command would let it write despite the sandbox.
        command
            .args(["exec", "--json", "--skip-git-repo-check", "--ignore-rules", "--disable", "hooks", "-C"])
            .arg(call.folder);
        let mut settings = SETTINGS.map(str::to_owned).to_vec();
        if call.network {
            settings.push(r#"default_permissions="codex-peek""#.into());
            settings.push(r#"permissions.codex-peek={extends=":read-only",network={enabled=true}}"#.into());
        } else {
            command.args(["-s", if access == Access::Read { "read-only" } else { "workspace-write" }]);
        }
        settings.extend(call.effort.map(|effort| format!("model_reasoning_effort={}", Value::from(effort))));
        let servers: Vec<_> = self
            .mcp_servers(call.folder)?
            .into_iter()
            .map(|name| format!("{}={{enabled=false}}", Value::from(name)))
            .collect();
        settings.extend((!servers.is_empty()).then(|| format!("mcp_servers={{{}}}", servers.join(","))));
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.args(call.model.map(|model| format!("--model={model}")));
        if let Some(schema) = call.schema {
            command
                .arg("--output-schema")
                .arg(self.schema_file(schema).map_err(|error| AgentError::Failed(error.to_string()))?);
        }
        match call.thread {
            Thread::New => &mut command,
            Thread::Resume(id) => command.args(["resume", id]),
            Thread::Fork(id) => command.args(["fork", id]),
        }
        .arg("-");
        Ok(command)
    }

    fn schema_file(&self, schema: &str) -> std::io::Result<PathBuf> {
        let path = self.0.state.join("schemas").join(files::key("answer", schema.as_bytes()) + ".json");
        files::ensure(&path, schema.as_bytes()).map(|()| path)
    }

    /// Each server must be turned off by name, and a name that Codex does not know is an error. Asking Codex takes
    /// a process, so that is done only where a layer other than the user's own file might add one.
    fn mcp_servers(&self, folder: &Path) -> Result<Vec<String>, AgentError> {
        let own = self.0.agent_home(rollout::Agent::Codex).join("config.toml");
        let projects = folder.ancestors().map(|folder| folder.join(".codex/config.toml")).filter(|path| *path != own);
        let mut layers =
            projects.chain(["/etc/codex/config.toml", "/etc/codex/managed_config.toml"].map(PathBuf::from));
        if !layers.any(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("mcp_servers"))) {
            let config = self.0.codex_config();
            let servers = config.get("mcp_servers").and_then(toml_edit::Item::as_table_like);
            return Ok(servers
                .into_iter()
                .flat_map(|servers| servers.iter())
                .map(|(name, _)| name.to_owned())
                .collect());
        }
        let mut list = self.0.agent(rollout::Agent::Codex, folder)?;
        list.args(["-c", "features.plugins=false", "mcp", "list", "--json"]);
        let listed = process::output(list, Duration::from_secs(30))
            .and_then(|json| serde_json::from_str::<Vec<Value>>(&json).map_err(|error| error.to_string()));
        let servers = listed
            .map_err(|reason| AgentError::from_message(&format!("its MCP servers could not be listed: {reason}")))?;
        Ok(servers.iter().filter_map(|server| Some(server["name"].as_str()?.to_owned())).collect())
    }

    pub fn last_turn(&self, thread: &str) -> Option<Conversation> {
        rollout::find(rollout::Agent::Codex, &self.0.agent_home(rollout::Agent::Codex), thread)?.last_turn().ok()
    }
}

/// `error` events are mere retries or warnings. Only `turn.completed` and `turn.failed` end a turn.
pub(crate) fn hear(stream: &mut Stream, event: &Value, used_before: Tokens, call: &Call<'_>) {
    let (item, text) = (&event["item"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
    match (event["type"].as_str().unwrap_or_default(), item["type"].as_str()) {
        ("thread.started", _) => stream.start(&text(&event["thread_id"]), call),
        ("item.completed", Some("agent_message")) => stream.answer = text(&item["text"]),
        ("item.completed", Some("command_execution")) if item["exit_code"] == 0 => {
            stream.looked_at(&text(&item["command"]), call)
        }
        ("turn.failed", _) => stream.ending = Some(Err(text(&event["error"]["message"]))),
        ("turn.completed", _) => {
            stream.run.usage =
                tokens(Tokens::from(Counters::deserialize(&event["usage"]).unwrap_or_default()).since(used_before));
            stream.ending = Some(Ok(()));
        }
        _ => {}
    }
}
