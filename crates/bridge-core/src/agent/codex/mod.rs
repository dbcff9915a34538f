//! `codex exec`, always in its sandbox.

mod provider;
mod sandbox;

use std::{
    cell::Cell,
    collections::BTreeSet,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use codex_peek_contract::{ReviewerKind, ReviewerRun};
use codex_peek_rollout::{self as rollout, Conversation, Tokens, codex::Counters};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::debug;

use self::{provider::Route, sandbox::Sandbox};
use super::{
    Access, Agent, AgentError, Call, Definition, Exchange, Model, Program, Stream, Thread, locate,
    models::{ask_for_models, items},
    program::{TOPIC, diagnose_billing},
    stream::{run_turn, text_of},
    tokens,
};
use crate::sys::{
    Diagnosis, Environment, Folder, INSIDE_AGENT, Process, files, process, read_toml,
};

pub(super) const DEFINITION: Definition = Definition {
    kind: ReviewerKind::Codex,
    log: Some(rollout::Agent::Codex),
    takes_effort: true,
    login_remedy: "Run `codex login`",
    new: |environment| Box::new(Codex { environment }),
};

/// The variables that can hold its API key.
const KEYS: [&str; 1] = ["CODEX_API_KEY"];

/// A resumed thread forgets some of these and keeps others, depending on the version, so every call has them all.
const SETTINGS: [&str; 6] = [
    "approval_policy=never",
    "web_search=disabled",
    "notify=[]",
    "features.apps=false",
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
/// How deep Codex looks for skills.
const SKILL_DEPTH: usize = 7;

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
        let command = self.command(call, Access::Read);
        let mut exchange = run_turn(DEFINITION.kind, command, call, |stream, event| {
            read_event(stream, event, used_before.unwrap_or_default(), call);
        });

        self.complete_from_log(&mut exchange.run);
        if let Some(thread) = &exchange.run.thread
            && let Err(error) = self.forget_sandbox(call, thread)
        {
            // The thread can still be resumed by anyone who names a sandbox.
            debug!("the thread keeps our sandbox, since codex {error}");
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
        let route = Route::choose(self.environment, call)?;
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
                    .chain(self.without_skills(call.folder)),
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

    fn variables(&self) -> Vec<String> {
        let names = ["CODEX_BIN", "CODEX_HOME", "OPENAI_API_KEY"];
        let mut names: Vec<_> = names.into_iter().chain(KEYS).map(str::to_owned).collect();
        names.extend(provider::key_variables(&codex_config(self.environment)));
        names
    }

    fn models(&self) -> Result<Vec<Model>, String> {
        let mut models = Vec::new();
        for reply in ask_for_models(self.environment, DEFINITION.kind, &["debug", "models"], "")? {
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

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        let mut status = locate(self.environment, DEFINITION.kind, call.folder)?;
        let mut found = Vec::new();
        if !Sandbox::choose(self.environment, call)?.is_complete {
            let message = "codex cannot be kept from every secret file here";
            let remedy = "Codex 0.177 can be kept from 64 files, and 0.144 from one.";
            found.push(Diagnosis::warning(TOPIC, message, remedy));
        }

        // With a provider of the user's own, `codex login status` fails although all is well.
        status.args(["login", "status"]);
        let own_provider = provider::diagnose(self.environment);
        found.push(own_provider.unwrap_or_else(|| diagnose_billing(call, status, &KEYS)));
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
            set(command, [distrust(call.folder)]);
        }
        let mut servers = self.mcp_servers(call.folder, access)?;
        let mut has_gateway = self.environment.get("OPENAI_BASE_URL").is_some()
            || codex_config(self.environment).contains_key("openai_base_url");
        match route {
            Route::Default => {}
            Route::Profile { name, settings } => {
                command.arg(format!("--profile={name}"));
                servers.extend(server_names(settings));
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

    /// Codex 0.177 saves the name of our sandbox with the thread, and then refuses to resume it for the user, whose
    /// settings have no such sandbox. Loading the thread once as plainly read-only replaces that, with no model call.
    fn forget_sandbox(&self, call: &Call<'_>, thread: &str) -> Result<(), AgentError> {
        // Older versions save no name with a turn, and their server would add to the user's settings.
        if !self.has_saved_sandbox(thread) {
            return Ok(());
        }
        let mut command = locate(self.environment, rollout::Agent::Codex, call.folder)?;
        let route = Route::choose(self.environment, call)?;
        if let Route::Profile { settings, .. } = &route {
            set(&mut command, provider::outline(settings));
        }
        // The server takes no profile.
        let route = if matches!(route, Route::Profile { .. }) {
            Route::Default
        } else {
            route
        };
        self.configure(&mut command, call, Access::Read, &route)?;
        command.arg("app-server").env(INSIDE_AGENT, "1");
        let client = json!({"name": "codex-peek", "version": env!("CARGO_PKG_VERSION")});
        let greeting = json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}});
        let request = json!({"id": 2, "method": "thread/resume", "params": {"threadId": thread, "sandbox": "read-only"}});

        let is_answered = Cell::new(false);
        let mut on_line = |line: &str| {
            if serde_json::from_str::<Value>(line).is_ok_and(|reply| reply["id"] == 2) {
                is_answered.set(true);
            }
        };
        let is_done = || is_answered.get();
        let process = Process::new(command, Instant::now() + Duration::from_secs(3));
        let finished = process
            .input(format!("{greeting}\n{request}\n"))
            .lines(&mut on_line)
            .close_input_when(&is_done)
            .run();
        finished
            .map(drop)
            .map_err(|error| AgentError::Failed(error.to_string()))
    }

    fn has_saved_sandbox(&self, thread: &str) -> bool {
        let log = rollout::find(
            rollout::Agent::Codex,
            &self.environment.agent_home(rollout::Agent::Codex),
            thread,
        );
        let Some(file) = log.and_then(|log| std::fs::File::open(log.path).ok()) else {
            return false;
        };
        let mut lines = BufReader::new(file).lines().map_while(Result::ok);
        let names_it =
            |line: &str| line.contains(r#""active_permission_profile":{"id":"codex-peek""#);
        lines.any(|line| names_it(&line) && line.contains(r#""type":"turn_context""#))
    }

    fn schema_file(&self, schema: &str) -> std::io::Result<PathBuf> {
        let path = self
            .environment
            .state_dir()
            .folder(Folder::Schemas)
            .join(files::key("answer", schema.as_bytes()) + ".json");
        files::ensure(&path, schema.as_bytes()).map(|()| path)
    }

    /// Each server must be turned off by name, and a name that Codex does not know is an error. Asking Codex takes
    /// a process, so that is done only where a layer other than the user's own file might add one.
    fn mcp_servers(&self, folder: &Path, access: Access) -> Result<BTreeSet<String>, AgentError> {
        let own = self
            .environment
            .agent_home(rollout::Agent::Codex)
            .join("config.toml");
        let projects = folder
            .ancestors()
            .map(|folder| folder.join(".codex/config.toml"))
            .filter(|path| *path != own && access != Access::Read);
        let mut layers = projects
            .chain(["/etc/codex/config.toml", "/etc/codex/managed_config.toml"].map(PathBuf::from));
        if !layers.any(|path| {
            std::fs::read_to_string(path).is_ok_and(|text| text.contains("mcp_servers"))
        }) {
            return Ok(server_names(&codex_config(self.environment)));
        }
        let mut list = locate(self.environment, rollout::Agent::Codex, folder)?;
        if access == Access::Read {
            list.arg("-c").arg(distrust(folder));
        }
        list.args(["-c", "features.plugins=false", "mcp", "list", "--json"]);
        let listed = process::output(list, Duration::from_secs(30)).and_then(|json| {
            serde_json::from_str::<Vec<Value>>(&json).map_err(|error| error.to_string())
        });
        let servers = listed.map_err(|reason| {
            AgentError::from_message(&format!("its MCP servers could not be listed: {reason}"))
        })?;
        Ok(servers
            .iter()
            .filter_map(|server| Some(server["name"].as_str()?.to_owned()))
            .collect())
    }

    /// Turns off every skill by its path. Codex loads those of a project that it does not trust too, and a `$name`
    /// anywhere in a prompt, as in a diff, would make one an instruction.
    fn without_skills(&self, project: &Path) -> Option<String> {
        let roots = project
            .ancestors()
            .flat_map(|folder| [folder.join(".agents"), folder.join(".codex")]);
        let roots = roots.chain([
            self.environment.agent_home(rollout::Agent::Codex),
            self.environment.home().join(".agents"),
        ]);
        let mut pending: Vec<_> = roots.map(|root| (root.join("skills"), 0)).collect();
        let mut seen = BTreeSet::new();
        let mut skills = Vec::new();
        while let Some((folder, depth)) = pending.pop() {
            let Some(real) = dunce::canonicalize(&folder)
                .ok()
                .filter(|real| seen.insert(real.clone()))
            else {
                continue;
            };
            let skill = real.join("SKILL.md");
            if skill.is_file() {
                skills.push(format!(
                    "{{path={},enabled=false}}",
                    Value::from(skill.to_string_lossy())
                ));
            }
            let inner = files::list(&real)
                .unwrap_or_default()
                .into_iter()
                .filter(|path| depth < SKILL_DEPTH && path.is_dir());
            pending.extend(inner.map(|path| (path, depth + 1)));
        }
        (!skills.is_empty()).then(|| format!("skills.config=[{}]", skills.join(",")))
    }

    fn last_turn(&self, thread: &str) -> Option<Conversation> {
        rollout::find(
            rollout::Agent::Codex,
            &self.environment.agent_home(rollout::Agent::Codex),
            thread,
        )?
        .last_turn()
        .ok()
    }
}

fn set(command: &mut Command, settings: impl IntoIterator<Item = String>) {
    for setting in settings {
        command.arg("-c").arg(setting);
    }
}

/// The setting that keeps Codex from loading the `.codex` of `project`, or of any folder above it.
fn distrust(project: &Path) -> String {
    let entry = |folder: &Path| {
        format!(
            "{}={{trust_level=\"untrusted\"}}",
            Value::from(folder.to_string_lossy())
        )
    };
    format!(
        "projects={{{}}}",
        project.ancestors().map(entry).collect::<Vec<_>>().join(",")
    )
}

fn server_names(settings: &toml_edit::DocumentMut) -> BTreeSet<String> {
    let servers = settings
        .get("mcp_servers")
        .and_then(toml_edit::Item::as_table_like);
    servers
        .into_iter()
        .flat_map(|servers| servers.iter())
        .map(|(name, _)| name.to_owned())
        .collect()
}

/// The user's own `config.toml`.
pub(crate) fn codex_config(environment: &Environment) -> toml_edit::DocumentMut {
    read_toml(
        &environment
            .agent_home(rollout::Agent::Codex)
            .join("config.toml"),
    )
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
