//! `codex exec`, always in its sandbox.

mod isolation;
mod provider;
mod sandbox;
mod saved_sandbox;

use std::{path::PathBuf, process::Command};

use codex_peek_contract::ReviewerRun;
use codex_peek_rollout::{self as rollout, Conversation, Log, Tokens, codex::Counters};
use serde::Deserialize;
use serde_json::Value;
use tracing::debug;

use self::{provider::Route, sandbox::Sandbox};
use super::{
    Ability, Access, Agent, AgentError, Call, Definition, Exchange, Model, ModelChoice, Program,
    ReviewingProgram, Stream, Thread, locate,
    models::{ask_for_models, items},
    program::{TOPIC, diagnose_billing},
    run_quick_command,
    stream::{run_turn, text_of},
    tokens,
};
use crate::sys::{Diagnosis, Environment, Folder, files, read_toml};

pub(super) const DEFINITION: Definition = Definition {
    name: "codex",
    ability: Ability::Reviewer(|environment| Box::new(Codex { environment })),
    log: Some(rollout::Agent::Codex),
    model_choice: ModelChoice::ListedWithEfforts,
    takes_effort: true,
    is_on_default_panel: true,
    login_remedy: "Run `codex login`",
};

/// The variables that can hold its API key.
const KEYS: [&str; 1] = ["CODEX_API_KEY"];

/// A resumed thread forgets some of these and keeps others, depending on the version, so every call has them all.
const SETTINGS: [&str; 7] = [
    "approval_policy=never",
    "web_search=disabled",
    "notify=[]",
    "features.apps=false",
    "features.memories=false",
    "features.plugins=false",
    "features.unbounded_connection_retries=false",
];

/// A reviewer takes no instructions from the project, which the change under review may have written.
const REVIEWER_SETTINGS: [&str; 3] = [
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
];
/// Keeps the variables with `KEY`, `SECRET` or `TOKEN` in their names from the reviewer's commands. In Codex 0.144 a
/// snapshot of the shell would bring them back.
const WITHOUT_KEYS: [&str; 2] = [
    "shell_environment_policy.ignore_default_excludes=false",
    "features.shell_snapshot=false",
];
struct Codex<'a> {
    environment: &'a Environment,
}

impl Agent for Codex<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        // The stream reports the usage of the whole thread.
        let used_before = match call.thread {
            Thread::Resume(id) | Thread::Fork(id) => {
                self.last_turn(id).and_then(|turn| turn.running_total)
            }
            Thread::New => None,
        };
        if call.is_private
            && let Thread::Resume(id) = call.thread
        {
            self.set_archived(call, id, false);
        }
        let command = self.command(call, Access::Read);
        let mut is_overruled = false;
        let mut exchange = run_turn(command, call, |stream, event| {
            is_overruled |= overrules_sandbox(event);
            read_event(stream, event, used_before.unwrap_or_default(), call);
        });

        if is_overruled {
            exchange.answer = Err(AgentError::NotReadOnly);
        }

        self.complete_from_log(&mut exchange.run);
        if let Some(thread) = &exchange.run.thread
            && let Err(error) = self.forget_sandbox(call, thread)
        {
            // The thread can still be resumed by anyone who names a sandbox.
            debug!("the thread keeps our sandbox, since codex {error}");
        }
        if call.is_private
            && let Some(thread) = &exchange.run.thread
        {
            self.set_archived(call, thread, true);
        }
        exchange
    }
}

impl Program for Codex<'_> {
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, rollout::Agent::Codex, call.folder)?;
        // A user's exec rule that allows a command would let it write despite the sandbox.
        command
            .args([
                "exec",
                "--json",
                "--skip-git-repo-check",
                "--ignore-rules",
                "-C",
            ])
            .arg(call.folder);
        // A task goes wherever the user has routed its lane.
        let route = if access == Access::Read {
            Route::choose(self.environment, call)?
        } else {
            Route::Default
        };
        self.configure(&mut command, call, access, &route)?;
        if access == Access::Read {
            let sandbox = Sandbox::choose(self.environment, call)?;
            if sandbox.is_plain() {
                command.args(["-s", "read-only"]);
            } else {
                set(&mut command, sandbox.settings());
            }
            set(&mut command, WITHOUT_KEYS.map(str::to_owned));
            set(
                &mut command,
                REVIEWER_SETTINGS
                    .map(str::to_owned)
                    .into_iter()
                    .chain(isolation::without_skills(self.environment, call.folder)),
            );
        } else {
            command.args(["-s", "workspace-write"]);
        }
        set(
            &mut command,
            call.effort
                .map(|effort| format!("model_reasoning_effort={}", Value::from(effort))),
        );
        let model = call.model.or(route.model());
        command.args(model.map(|model| format!("--model={model}")));
        if let Some(schema) = call.schema {
            command.arg("--output-schema").arg(
                self.schema_file(schema)
                    .map_err(|error| AgentError::Failed(error.to_string()))?,
            );
        }
        match call.thread {
            Thread::New => &mut command,
            Thread::Resume(id) => command.args(["resume", id]),
            Thread::Fork(id) => command.args(["fork", id]),
        }
        .arg("-");
        Ok(command)
    }

    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>) {
        read_event(stream, event, Tokens::default(), call);
    }

    fn complete_from_log(&self, run: &mut ReviewerRun) {
        if let Some(turn) = run.thread.as_deref().and_then(|id| self.last_turn(id)) {
            run.model = turn.model;
            run.effort = turn.effort;
        }
    }

    fn models(&self) -> Result<Vec<Model>, String> {
        let mut models = Vec::new();
        for reply in ask_for_models(self.environment, DEFINITION.name, &["debug", "models"], "")? {
            for model in items(&reply["models"]) {
                let Some(name) = model["slug"].as_str() else {
                    continue;
                };
                let levels = items(&model["supported_reasoning_levels"]);
                let efforts =
                    levels.filter_map(|level| level.as_str().or(level["effort"].as_str()));
                models.push(Model {
                    name: name.into(),
                    is_listed: model["visibility"] != "hide",
                    efforts: efforts.map(str::to_owned).collect(),
                });
            }
        }
        Ok(models)
    }

    fn configured_model(&self) -> Option<String> {
        let config = codex_config(self.environment);
        Some(config.get("model")?.as_str()?.to_owned())
    }
}

impl ReviewingProgram for Codex<'_> {
    fn variables(&self) -> Vec<String> {
        let names = [
            "CODEX_BIN",
            "CODEX_HOME",
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
        ];
        let mut names: Vec<_> = names.into_iter().chain(KEYS).map(str::to_owned).collect();
        names.extend(provider::key_variables(&codex_config(self.environment)));
        names
    }

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        let mut status = locate(self.environment, DEFINITION.name, call.folder)?;
        let mut found = Vec::new();
        if !Sandbox::choose(self.environment, call)?.is_complete {
            let message = "codex cannot be kept from every secret file here";
            let remedy = "Codex 0.177 can be kept from 64 files, and 0.144 from one.";
            found.push(Diagnosis::warning(TOPIC, message, remedy));
        }

        // With a provider of the user's own, `codex login status` fails although all is well.
        status.args(["login", "status"]);
        let own_provider = provider::diagnose(self.environment);
        found.push(
            own_provider.unwrap_or_else(|| diagnose_billing(self.environment, call, status, &KEYS)),
        );
        Ok(found)
    }
}

impl Codex<'_> {
    /// Sets the provider and who pays, and turns off all that would run beside the model.
    fn configure(
        &self,
        command: &mut Command,
        call: &Call<'_>,
        access: Access,
        route: &Route,
    ) -> Result<(), AgentError> {
        command.args(["--disable", "hooks"]);
        set(command, SETTINGS.map(str::to_owned));
        if access == Access::Read {
            set(command, [isolation::distrust(call.folder)]);
        }
        let mut servers = isolation::mcp_servers(self.environment, call.folder, access)?;
        let mut has_gateway = self.environment.get("OPENAI_BASE_URL").is_some()
            || codex_config(self.environment).contains_key("openai_base_url");
        match route {
            Route::Default => {}
            Route::Profile { name, settings } => {
                command.arg(format!("--profile={name}"));
                servers.extend(isolation::server_names(settings));
                has_gateway |= settings.contains_key("openai_base_url");
            }
            Route::Provider { id, .. } => set(
                command,
                [format!("model_provider={}", Value::from(id.as_str()))],
            ),
        }
        call.apply_billing(command, &KEYS, has_gateway);
        if !servers.is_empty() {
            let each: Vec<_> = servers
                .into_iter()
                .map(|name| format!("{}={{enabled=false}}", Value::from(name)))
                .collect();
            set(command, [format!("mcp_servers={{{}}}", each.join(","))]);
        }
        Ok(())
    }

    /// `codex exec resume --last` takes the newest thread that is not archived, so ours are archived between their calls.
    fn set_archived(&self, call: &Call<'_>, thread: &str, is_wanted: bool) {
        if self
            .log_of(thread)
            .is_none_or(|log| log.is_archived() == is_wanted)
        {
            return;
        }
        let action = if is_wanted { "archive" } else { "unarchive" };
        // A thread that stays archived is replaced by a new one.
        if let Err(reason) = run_quick_command(
            self.environment,
            DEFINITION.name,
            call.folder,
            &[action, thread],
        ) {
            debug!("cannot {action} a thread: {reason}");
        }
    }

    fn log_of(&self, thread: &str) -> Option<Log> {
        let home = self.environment.agent_home(rollout::Agent::Codex);
        rollout::find(rollout::Agent::Codex, &home, thread)
    }

    /// A log that cannot be read only leaves the model and the usage of a run less exact.
    fn last_turn(&self, thread: &str) -> Option<Conversation> {
        self.log_of(thread)?.last_turn().ok()
    }

    fn schema_file(&self, schema: &str) -> std::io::Result<PathBuf> {
        let path = self
            .environment
            .state_dir()
            .folder(Folder::Schemas)
            .join(files::key("answer", schema.as_bytes()) + ".json");
        files::ensure(&path, schema.as_bytes()).map(|()| path)
    }
}

fn set(command: &mut Command, settings: impl IntoIterator<Item = String>) {
    for setting in settings {
        command.arg("-c").arg(setting);
    }
}

/// The user's own `config.toml`.
pub(crate) fn codex_config(environment: &Environment) -> toml_edit::DocumentMut {
    read_toml(
        &environment
            .agent_home(rollout::Agent::Codex)
            .join("config.toml"),
    )
}

/// Whether `event` says that a policy has replaced our sandbox. Where the sandbox cannot be tried first, only this tells.
fn overrules_sandbox(event: &Value) -> bool {
    let message = event["item"]["message"].as_str().unwrap_or_default();
    ["`permission_profile`", "`sandbox_mode`"]
        .iter()
        .any(|setting| message.contains(&format!("{setting} is disallowed by requirements")))
}

/// `error` events are mere retries or warnings. Only `turn.completed` and `turn.failed` end a turn.
fn read_event(stream: &mut Stream, event: &Value, used_before: Tokens, call: &Call<'_>) {
    let item = &event["item"];
    match event["type"].as_str().unwrap_or_default() {
        "thread.started" => stream.start(&text_of(&event["thread_id"]), call),
        "item.completed" if item["type"] == "agent_message" => {
            stream.answer = text_of(&item["text"])
        }
        "item.completed" if item["type"] == "command_execution" && item["exit_code"] == 0 => {
            stream.looked_at(&text_of(&item["command"]), call);
        }
        "turn.failed" => stream.ending = Some(Err(text_of(&event["error"]["message"]))),
        "turn.completed" => {
            let total = Counters::deserialize(&event["usage"]).unwrap_or_default();
            stream.run.usage = tokens(Tokens::from(total).since(used_before));
            stream.ending = Some(Ok(()));
        }
        _ => {}
    }
}
