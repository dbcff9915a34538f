//! What each built-in agent declares about itself, and how its program is found.

use std::{
    ffi::OsStr,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use codex_peek_contract::{Billing, ReviewerKind, ReviewerRun, secrets::mask, text::one_line};
use serde_json::Value;

use super::{Access, Agent, AgentError, Call, Model, Stream, as_text, definition_of};
use crate::sys::{Diagnosis, Environment, Process, process};

/// The topic of what `doctor` finds out about an agent.
pub(super) const TOPIC: &str = "Reviewer";

/// The facts about a built-in agent.
pub(crate) struct Definition {
    pub kind: ReviewerKind,
    /// The format of its logs, if we can read them. Only such an agent can keep a linked session.
    pub log: Option<codex_peek_rollout::Agent>,
    /// Whether it can be told how hard to think.
    #[cfg_attr(not(feature = "handoff"), expect(dead_code))]
    pub takes_effort: bool,
    /// What to do when it is not logged in.
    pub login_remedy: &'static str,
    pub new: fn(&Environment) -> Box<dyn Program + '_>,
}

impl Definition {
    pub fn program<'a>(&self, environment: &'a Environment) -> Box<dyn Program + 'a> {
        (self.new)(environment)
    }
}

/// A built-in agent's program. As an [`Agent`] it reviews; the parts below also let it work on a task.
#[cfg_attr(not(feature = "handoff"), expect(dead_code))]
pub(crate) trait Program: Agent {
    /// The command for one turn, which reads the prompt on stdin.
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError>;

    /// `prompt` so that the agent takes all of it as text.
    fn escape(&self, prompt: &str) -> String {
        as_text(prompt).into_owned()
    }

    /// Adds one of its JSON events to `stream`.
    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>);

    /// Fills in what only its log says about a finished run.
    fn complete_from_log(&self, _run: &mut ReviewerRun) {}

    /// The variables that it needs from the user's environment.
    fn variables(&self) -> Vec<String>;

    /// The models that it lists, without a model call.
    fn models(&self) -> Result<Vec<Model>, String> {
        Ok(Vec::new())
    }

    /// Whether it could answer `call`, and who would pay. It makes no model call.
    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError>;
}

/// The program of `agent`: `CODEX_BIN` and the like, else its name on `PATH`, where npm's `.cmd` shims count too.
pub(crate) fn locate(
    environment: &Environment,
    agent: impl ToString,
    folder: &Path,
) -> Result<Command, AgentError> {
    let default = agent.to_string();
    let chosen = environment.get(&format!("{}_BIN", default.to_uppercase()));
    let name = chosen.unwrap_or(default.as_ref());
    match which::which_in(name, environment.get("PATH"), folder) {
        Ok(program) => Ok(environment.command(program, folder)),
        Err(_) => Err(AgentError::Missing(name.to_string_lossy().into_owned())),
    }
}

/// What one of `agent`'s own quick commands prints, or else why it failed.
pub(crate) fn run_quick_command(
    environment: &Environment,
    agent: impl ToString,
    folder: &Path,
    arguments: &[&str],
) -> Result<String, String> {
    let mut command = locate(environment, agent, folder).map_err(|error| error.to_string())?;
    command.args(arguments);
    process::output(command, Duration::from_secs(60))
}

/// What `command` will have in the variable `name`, unless that is nothing.
pub(crate) fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a OsStr> {
    let (_, value) = command.get_envs().find(|(key, _)| *key == name)?;
    value.filter(|value| !value.is_empty())
}

/// The first of the variables `keys` that `command` has.
pub(super) fn key_in<'a>(command: &Command, keys: &[&'a str]) -> Option<&'a str> {
    keys.iter()
        .copied()
        .find(|key| variable(command, key).is_some())
}

/// Who pays for `call`: one of the API `keys`, or else the login that the command `status` reports.
pub(super) fn diagnose_billing(call: &Call<'_>, mut status: Command, keys: &[&str]) -> Diagnosis {
    let agent = call.agent;
    if call.billing == Billing::Auto
        && let Some(key) = key_in(&status, keys)
    {
        let remedy =
            "To use your subscription instead, run `codex-peek config set reviewer.billing login`.";
        return Diagnosis::warning(
            TOPIC,
            format!("{agent}, billed to the API key in {key}"),
            remedy,
        );
    }

    for key in keys {
        status.env_remove(key);
    }
    match Process::new(status, Instant::now() + Duration::from_secs(20)).run() {
        Ok(finished) if finished.exit.is_success() => {
            let account = one_line(&mask(&account_in(&finished.tail)), 200);
            Diagnosis::ok(TOPIC, format!("{agent}: {account}"))
        }
        _ => {
            let remedy = format!("{}.", definition_of(agent).login_remedy);
            Diagnosis::problem(TOPIC, format!("{agent} is not logged in"), &remedy)
        }
    }
}

/// The account that a status command has printed, as JSON or as its last line.
fn account_in(printed: &str) -> String {
    let status: Value = serde_json::from_str(printed).unwrap_or_default();
    if let Some(kind) = status["subscriptionType"]
        .as_str()
        .or(status["authMethod"].as_str())
    {
        return format!("logged in ({kind})");
    }
    let line = printed.lines().last().unwrap_or_default();
    // After a dash Codex shows part of the key.
    line.split(" - ").next().unwrap_or_default().to_owned()
}
