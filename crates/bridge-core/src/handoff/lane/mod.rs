//! The agents that can take a task.
//!
//! A lane is an agent's program with the settings to run it by. Whether the agent finished is read from its own events
//! or its log where it has them, because an exit code of 0 does not prove that.

mod dsh;

use std::{
    ffi::OsString,
    path::Path,
    process::Command,
    time::{Duration, Instant, SystemTime},
};

use codex_peek_contract::{
    AgentId, Reviewer, ReviewerRun,
    secrets::mask,
    text::{both_ends, tail},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cause, Execution, execute::Recorder};
use crate::{
    agent::{Access, AgentError, Call, Program, Stream, Thread, definition_of, locate, run_agent},
    git::program::REPOSITORY_VARIABLES,
    sys::{Environment, Finished, Observer},
};

/// How much of an agent's tool calls and their results the audit keeps.
const CALLS_LIMIT: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LaneProgram {
    /// One of the built-in agents.
    BuiltIn(AgentId),
    /// Any other program, including DSH. Its arguments may hold placeholders such as `{prompt}`.
    Command { command: String, args: Vec<String> },
}

impl LaneProgram {
    pub fn dsh_arguments() -> Vec<String> {
        ["--profile", "headless", "{prompt}"].map(Into::into).into()
    }

    pub fn name(&self) -> String {
        match self {
            Self::BuiltIn(agent) => agent.to_string(),
            Self::Command { command, .. } => command.clone(),
        }
    }

    pub fn built_in<'a>(&self, environment: &'a Environment) -> Option<Box<dyn Program + 'a>> {
        match self {
            Self::BuiltIn(agent) => definition_of(agent.as_str())?.program(environment),
            Self::Command { .. } => None,
        }
    }

    /// A command for it, with no arguments yet.
    pub fn locate(&self, environment: &Environment, folder: &Path) -> Result<Command, AgentError> {
        locate(environment, self.name(), folder)
    }
}

/// An agent's program, with the settings to run it by.
#[derive(Clone, Debug)]
pub(super) struct Lane {
    pub name: String,
    pub program: LaneProgram,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Whether an agent without a sandbox may run commands.
    pub shell: bool,
    pub timeout: Duration,
}

/// The agent's part of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentRun {
    /// Its process.
    #[serde(flatten)]
    pub execution: Execution,
    /// Its lane, with the model, thread and tokens that it reported.
    #[schemars(with = "serde_json::Map<String, Value>")]
    pub agent: ReviewerRun,
    /// Its last message.
    pub answer: String,
}

/// What an agent is to do in one call, and where.
pub(super) struct Assignment<'a> {
    pub environment: &'a Environment,
    pub prompt: &'a str,
    pub worktree: &'a Path,
    pub log: &'a Path,
    pub variables: &'a [(&'static str, OsString)],
    pub skill_patch: Option<&'a Path>,
    pub observer: &'a dyn Observer,
}

/// How one call to an agent went.
pub(super) struct AgentOutcome {
    pub run: AgentRun,
    pub failure: Option<AgentError>,
    /// Its tool calls and their results as text, if the lane shows them.
    pub calls: Option<String>,
}

impl From<&AgentError> for Cause {
    fn from(error: &AgentError) -> Self {
        match error {
            AgentError::Missing(_) => Self::NotInstalled,
            AgentError::TimedOut => Self::Timeout,
            AgentError::Cancelled => Self::Cancelled,
            AgentError::Quota(_) | AgentError::NoCredit(_) => Self::RateLimit,
            AgentError::Login(_) | AgentError::BadKey(_) => Self::Login,
            _ => Self::Crash,
        }
    }
}

impl Lane {
    pub fn new(program: LaneProgram, timeout: Duration) -> Self {
        let name = Path::new(&program.name())
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Self {
            name,
            program,
            model: None,
            effort: None,
            shell: false,
            timeout,
        }
    }

    /// Runs the agent once. A failure is part of the outcome, since the agent may still have left work behind.
    pub fn work(&self, assignment: &Assignment<'_>) -> AgentOutcome {
        let environment = assignment.environment;
        let started = SystemTime::now();

        // A `Call` is built from a reviewer and its settings. A lane has neither, so these stand in.
        let member = AgentId::CODEX.into();
        let settings = Reviewer::default();
        let call = &Call {
            prompt: assignment.prompt,
            model: self.model.as_deref(),
            effort: self.effort.as_deref(),
            deadline: Instant::now() + self.timeout,
            ..Call::to(&member, &settings, assignment.worktree, assignment.observer)
        };

        let mut stream = Stream::default();
        let mut events = String::new();
        let program = self.program.built_in(environment);
        let mut on_line = |line: &str| {
            let Some(program) = &program else {
                assignment.observer.activity(&mask(line));
                return;
            };
            // A line that is not JSON becomes null, which is no event.
            let event: Value = serde_json::from_str(line).unwrap_or_default();
            program.read_event(&mut stream, &event, call);
            if events.len() < CALLS_LIMIT {
                events.push_str(line);
            }
        };
        let (execution, finished) = self.launch(assignment, call, &mut on_line);

        let calls = match &program {
            Some(program) => {
                program.complete_from_log(&mut stream.run);
                Some(events)
            }
            None => {
                stream.answer = execution.stdout.trim().to_owned();
                let calls = dsh::read_log(environment, assignment.worktree, started, &mut stream);
                // A command other than DSH has no log, so its exit code has to do.
                if calls.is_none() && self.name != "dsh" {
                    stream.ending = Some(ending_by_exit_code(&execution));
                }
                calls
            }
        };

        let answer = both_ends(&mask(&stream.answer), 16_000).into_owned();
        let failure = match finished {
            Ok(finished) => stream.conclude(finished, Thread::New).err(),
            Err(error) => Some(error),
        };
        let agent = ReviewerRun {
            agent: self.name.clone(),
            model: stream.run.model.or(self.model.clone()),
            effort: stream.run.effort.or(self.effort.clone()),
            milliseconds: execution.duration_ms,
            ..stream.run
        };
        AgentOutcome {
            run: AgentRun {
                execution,
                agent,
                answer,
            },
            failure,
            calls,
        }
    }

    /// Runs the agent's process. There is a record of it even if it could not be started.
    fn launch(
        &self,
        assignment: &Assignment<'_>,
        call: &Call<'_>,
        on_line: &mut dyn FnMut(&str),
    ) -> (Execution, Result<Finished, AgentError>) {
        let (mut command, input) = match self.command(assignment, call) {
            Ok(command_and_input) => command_and_input,
            Err(error) => {
                let execution = Execution {
                    command: self.program.name(),
                    cwd: assignment.worktree.into(),
                    ..Execution::default()
                };
                return (execution, Err(error));
            }
        };
        for name in REPOSITORY_VARIABLES.iter() {
            command.env_remove(name);
        }
        command.envs(assignment.variables.iter().cloned());

        let mut recorder = Recorder::start(&command, Some(assignment.log));
        let mut tap = |is_stdout, chunk: &[u8]| recorder.push(is_stdout, chunk);
        let finished = run_agent(command, &input, call, on_line, &mut tap);
        let execution = recorder.finish(&finished);
        (execution, finished)
    }

    /// The command, and what it reads on stdin.
    fn command(
        &self,
        assignment: &Assignment<'_>,
        call: &Call<'_>,
    ) -> Result<(Command, String), AgentError> {
        let environment = assignment.environment;
        if let Some(program) = self.program.built_in(environment) {
            let access = if self.shell {
                Access::Shell
            } else {
                Access::Write
            };
            return Ok((program.command(call, access)?, program.input(call.prompt)));
        }

        let mut command = self.program.locate(environment, call.folder)?;
        let mut input = call.prompt;
        if let LaneProgram::Command { args, .. } = &self.program {
            command.args(self.fill_arguments(args, assignment));
            if args.iter().any(|argument| argument.contains("{prompt}")) {
                input = "";
            }
        }
        Ok((command, input.to_owned()))
    }

    /// The arguments of a custom command, with their placeholders replaced.
    fn fill_arguments(&self, templates: &[String], assignment: &Assignment<'_>) -> Vec<String> {
        let worktree = assignment.worktree.to_string_lossy();
        let skill_patch = assignment
            .skill_patch
            .map(Path::to_string_lossy)
            .unwrap_or_default();
        let values = [
            ("{prompt}", assignment.prompt),
            ("{worktree}", &worktree),
            ("{skillPatch}", &skill_patch),
            ("{model}", self.model.as_deref().unwrap_or_default()),
            ("{effort}", self.effort.as_deref().unwrap_or_default()),
        ];
        templates
            .iter()
            .map(|template| fill(template, &values))
            .collect()
    }
}

fn ending_by_exit_code(execution: &Execution) -> Result<(), String> {
    if execution.passed() {
        return Ok(());
    }
    let stderr = tail(execution.stderr.trim(), 300);
    let reason = format!("it {}: {stderr}", execution.ending());
    Err(reason.trim_end_matches([':', ' ']).into())
}

/// Replaces placeholders from left to right in one pass, so that a placeholder inside a value stays text.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let first = values
        .iter()
        .filter_map(|(name, value)| Some((template.find(name)?, name, value)))
        .min();
    let Some((start, name, value)) = first else {
        return template.into();
    };

    let before = &template[..start];
    let after = fill(&template[start + name.len()..], values);
    format!("{before}{value}{after}")
}
