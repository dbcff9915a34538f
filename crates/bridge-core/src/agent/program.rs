//! What each built-in agent declares about itself, and how its program is found.

use std::{
    ffi::OsStr,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use codex_peek_contract::{AgentId, Billing, Hint, ReviewerRun, secrets::mask, text::one_line};
use serde_json::Value;

use super::{Access, Agent, AgentError, Call, Model, Stream, as_text, extensions};
use crate::sys::{Diagnosis, Environment, Process, SeenAtSetup, process};

/// The topic of what `doctor` finds out about an agent.
pub(super) const TOPIC: &str = "Reviewer";

/// The facts about a built-in agent.
pub(crate) struct Definition {
    pub name: &'static str,
    pub ability: Ability,
    /// The format of its logs, if we can read them. Only such an agent can keep a linked session.
    pub log: Option<codex_peek_rollout::Agent>,
    #[cfg_attr(not(feature = "handoff"), expect(dead_code))]
    pub model_choice: ModelChoice,
    /// Whether it can be told how hard to think.
    #[cfg_attr(not(feature = "handoff"), expect(dead_code))]
    pub takes_effort: bool,
    /// Whether it sits on a panel that names no members, if it is installed.
    #[cfg_attr(not(feature = "panel"), expect(dead_code))]
    pub is_on_default_panel: bool,
    /// What to do when it is not logged in.
    pub login_remedy: &'static str,
}

/// What an agent can be used for, and how to make it.
pub(crate) enum Ability {
    /// It can read the project without changing it. It reviews, sits on panels, scouts and takes tasks.
    Reviewer(fn(&Environment) -> Box<dyn ReviewingProgram + '_>),
    /// It cannot be kept from writing, so it only takes tasks.
    #[cfg_attr(not(feature = "handoff"), expect(dead_code))]
    Worker(fn(&Environment) -> Box<dyn Program + '_>),
    /// It is a model behind an API, which sees only the prompt, so it only scouts.
    #[cfg_attr(not(feature = "scout"), expect(dead_code))]
    Api {
        /// The variable that holds its key.
        key: &'static str,
        new: fn(&Environment) -> Box<dyn Agent + '_>,
    },
}

/// How the name of a model family becomes a model.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "handoff"), expect(dead_code))]
pub(crate) enum ModelChoice {
    /// The agent takes the family's name for its newest model.
    Alias,
    /// We pick the newest from the agent's list.
    Listed,
    /// The same, and the list also says which efforts each model takes.
    ListedWithEfforts,
}

impl Definition {
    #[cfg_attr(not(any(feature = "handoff", feature = "panel")), expect(dead_code))]
    pub fn id(&self) -> AgentId {
        AgentId::new(self.name)
    }

    pub fn reviewer<'a>(
        &self,
        environment: &'a Environment,
    ) -> Option<Box<dyn ReviewingProgram + 'a>> {
        match self.ability {
            Ability::Reviewer(new) => Some(new(environment)),
            Ability::Worker(_) | Ability::Api { .. } => None,
        }
    }

    /// The agent, if it can answer a prompt without changing a file.
    pub fn agent<'a>(&self, environment: &'a Environment) -> Option<Box<dyn Agent + 'a>> {
        match self.ability {
            Ability::Reviewer(new) => Some(new(environment)),
            Ability::Api { new, .. } => Some(new(environment)),
            Ability::Worker(_) => None,
        }
    }

    /// Its program, if it has one.
    #[cfg(feature = "handoff")]
    pub fn program<'a>(&self, environment: &'a Environment) -> Option<Box<dyn Program + 'a>> {
        match self.ability {
            Ability::Reviewer(new) => Some(new(environment)),
            Ability::Worker(new) => Some(new(environment)),
            Ability::Api { .. } => None,
        }
    }
}

/// A built-in agent's program.
#[cfg_attr(not(feature = "handoff"), expect(dead_code))]
pub(crate) trait Program {
    /// The command for one turn, which reads the prompt on stdin.
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError>;

    /// What it reads on stdin, so that it takes all of `prompt` as text.
    fn input(&self, prompt: &str) -> String {
        as_text(prompt).into_owned()
    }

    /// Adds one of its JSON events to `stream`.
    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>);

    /// Fills in what only its log says about a finished run.
    fn complete_from_log(&self, _run: &mut ReviewerRun) {}

    /// The models that it lists, without a model call.
    fn models(&self) -> Result<Vec<Model>, String> {
        Ok(Vec::new())
    }

    /// The model that the user's own settings choose for it.
    fn configured_model(&self) -> Option<String> {
        None
    }
}

/// A program that can also be run read-only, as an [`Agent`].
pub(crate) trait ReviewingProgram: Program + Agent {
    /// The variables that it needs from the user's environment.
    fn variables(&self) -> Vec<String>;

    /// Whether it could answer `call`, and who would pay. It makes no model call.
    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError>;
}

/// The program of `agent`: `CODEX_BIN` and the like, else its name on `PATH`, where npm's `.cmd` shims count too, else
/// the one that `setup` saw, else the one in an editor's extension.
pub(crate) fn locate(
    environment: &Environment,
    agent: impl ToString,
    folder: &Path,
) -> Result<Command, AgentError> {
    let default = agent.to_string();
    let chosen = environment.get(&format!("{}_BIN", default.to_uppercase().replace('-', "_")));
    let name = chosen.unwrap_or(default.as_ref());

    // The error says no more than that it was not found.
    let mut program = which::which_in(name, environment.search_path(), folder).ok();
    if program.is_none() && chosen.is_none() {
        let seen =
            SeenAtSetup::load(environment).and_then(|mut seen| seen.programs.remove(&default));
        // An extension gets a new folder with each version, so its program is sought afresh.
        program = seen
            .filter(|program| program.is_file() && !extensions::holds(environment.home(), program))
            .or_else(|| extensions::find(environment.home(), &default));
    }
    match program {
        Some(program) => Ok(environment.command(program, folder)),
        None => Err(AgentError::Missing(name.to_string_lossy().into_owned())),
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
pub(super) fn diagnose_billing(
    environment: &Environment,
    call: &Call<'_>,
    mut status: Command,
    keys: &[&str],
) -> Diagnosis {
    let hints = environment.hints();
    let agent = call.agent;
    if call.billing == Billing::Auto
        && let Some(key) = key_in(&status, keys)
    {
        let remedy = hints.after("Your subscription could pay instead.", &Hint::BillToLogin);
        return Diagnosis::warning(
            TOPIC,
            format!("{agent}, billed to the API key in {key}"),
            &remedy,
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
            let remedy = AgentError::Login(String::new()).remedy(agent.as_str(), hints) + ".";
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
