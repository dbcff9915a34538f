//! The agents that can take a task. Each says in its own events whether it finished.

mod agy;
mod dsh;

use std::{
    ffi::OsString,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use codex_peek_contract::{Reviewer, ReviewerKind, ReviewerRun, secrets::mask, text::both_ends};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cause, Execution, execute::Launch, workspace::REPOSITORY_VARIABLES};
use crate::{
    agent::{Access, AgentError, Call, Stream, Thread, as_text, definition_of, locate},
    sys::{Environment, Observer},
};

/// How much of an agent's tool calls and their results the audit keeps.
const CALLS_LIMIT: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LaneProgram {
    /// An agent that can also review.
    BuiltIn(ReviewerKind),
    Agy,
    /// DSH too.
    Command {
        command: String,
        args: Vec<String>,
    },
}

impl LaneProgram {
    pub fn dsh_arguments() -> Vec<String> {
        ["--profile", "headless", "{prompt}"].map(Into::into).into()
    }

    pub fn name(&self) -> String {
        match self {
            Self::BuiltIn(agent) => agent.to_string(),
            Self::Agy => "agy".into(),
            Self::Command { command, .. } => command.clone(),
        }
    }

    /// A command for it, with no arguments yet.
    pub fn locate(&self, environment: &Environment, folder: &Path) -> Result<Command, AgentError> {
        locate(environment, self.name(), folder)
    }
}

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

pub(super) struct Assignment<'a> {
    pub environment: &'a Environment,
    pub prompt: &'a str,
    pub worktree: &'a Path,
    pub log: &'a Path,
    pub variables: &'a [(&'static str, OsString)],
    pub skill_patch: Option<&'a Path>,
    pub observer: &'a dyn Observer,
}

pub(super) struct Worked {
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
            AgentError::Quota(_) => Self::RateLimit,
            AgentError::Login(_) => Self::Login,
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

    pub fn work(&self, assignment: &Assignment<'_>) -> Worked {
        let Assignment {
            environment,
            prompt,
            worktree,
            observer,
            ..
        } = *assignment;
        let (started, member, settings) = (
            SystemTime::now(),
            ReviewerKind::Codex.into(),
            Reviewer::default(),
        );
        let call = &Call {
            prompt,
            model: self.model.as_deref(),
            effort: self.effort.as_deref(),
            ..Call::to(&member, &settings, worktree, observer)
        };
        let (mut stream, mut calls) = (Stream::default(), String::new());
        let mut on_line = |line: &str| {
            let event: Value = serde_json::from_str(line).unwrap_or_default();
            match self.program {
                LaneProgram::BuiltIn(agent) => definition_of(agent)
                    .program(environment)
                    .read_event(&mut stream, &event, call),
                LaneProgram::Agy => agy::read_event(&mut stream, &event, call),
                LaneProgram::Command { .. } => return observer.activity(&mask(line)),
            }
            calls.extend((calls.len() < CALLS_LIMIT).then_some(line));
        };
        let (execution, finished) = match self.command(assignment, call) {
            Ok((mut command, input)) => {
                REPOSITORY_VARIABLES
                    .iter()
                    .for_each(|name| _ = command.env_remove(name));
                command.envs(assignment.variables.iter().cloned());
                let launch = Launch {
                    command,
                    timeout: self.timeout,
                    input: &input,
                    log: Some(assignment.log),
                    observer,
                };
                let (execution, finished) = launch.run(&mut on_line);
                (
                    execution,
                    finished.map_err(|error| {
                        AgentError::Failed(format!("it could not be started: {error}"))
                    }),
                )
            }
            Err(error) => (
                Execution {
                    command: self.program.name(),
                    cwd: worktree.into(),
                    ..Execution::default()
                },
                Err(error),
            ),
        };
        let mut calls = Some(calls);
        if let LaneProgram::Command { .. } = self.program {
            stream.answer = execution.stdout.trim().to_owned();
            calls = dsh::read_log(environment, worktree, started, &mut stream);
            // All that we know of any other command is its exit code, and then what the audit and the checks say.
            if calls.is_none() && self.name != "dsh" {
                let why = format!(
                    "it {}: {}",
                    execution.ending(),
                    codex_peek_contract::text::tail(execution.stderr.trim(), 300)
                );
                stream.ending = Some(if execution.passed() {
                    Ok(())
                } else {
                    Err(why.trim_end_matches([':', ' ']).into())
                });
            }
        } else if let LaneProgram::BuiltIn(agent) = self.program {
            definition_of(agent)
                .program(environment)
                .complete_from_log(&mut stream.run);
        }
        let answer = both_ends(&mask(&stream.answer), 16_000).into_owned();
        let failure = finished
            .and_then(|finished| stream.conclude(finished, Thread::New))
            .err();
        let (model, effort) = (
            stream.run.model.take().or(self.model.clone()),
            stream.run.effort.take().or(self.effort.clone()),
        );
        let agent = ReviewerRun {
            agent: self.name.clone(),
            model,
            effort,
            milliseconds: execution.duration_ms,
            ..stream.run
        };
        Worked {
            run: AgentRun {
                execution,
                agent,
                answer,
            },
            failure,
            calls,
        }
    }

    /// The command, and what it reads on stdin.
    fn command(
        &self,
        assignment: &Assignment<'_>,
        call: &Call<'_>,
    ) -> Result<(Command, String), AgentError> {
        let (environment, access) = (
            assignment.environment,
            if self.shell {
                Access::Shell
            } else {
                Access::Write
            },
        );
        let (locate, prompt) = (
            || self.program.locate(environment, call.folder),
            as_text(call.prompt).into_owned(),
        );
        Ok(match &self.program {
            LaneProgram::BuiltIn(agent) => {
                let program = definition_of(*agent).program(environment);
                (program.command(call, access)?, program.escape(call.prompt))
            }
            LaneProgram::Agy => (
                agy::command(locate()?, self),
                format!(
                    "{}\n",
                    json!({"event": "user", "message": {"content": prompt}})
                ),
            ),
            LaneProgram::Command { args, .. } => {
                let (worktree, patch) = (
                    call.folder.to_string_lossy(),
                    assignment
                        .skill_patch
                        .unwrap_or("".as_ref())
                        .to_string_lossy(),
                );
                let [model, effort] =
                    [&self.model, &self.effort].map(|value| value.as_deref().unwrap_or_default());
                let values = [
                    ("{prompt}", call.prompt),
                    ("{worktree}", &worktree),
                    ("{skillPatch}", &patch),
                    ("{model}", model),
                    ("{effort}", effort),
                ];
                let mut command = locate()?;
                command.args(args.iter().map(|argument| fill(argument, &values)));
                (
                    command,
                    if args.iter().any(|argument| argument.contains("{prompt}")) {
                        String::new()
                    } else {
                        call.prompt.to_owned()
                    },
                )
            }
        })
    }
}

/// One pass, so that a placeholder inside a value stays text.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let first = values
        .iter()
        .filter_map(|(name, value)| Some((template.find(name)?, name, value)))
        .min();
    first.map_or(template.into(), |(at, name, value)| {
        [
            &template[..at],
            value,
            &fill(&template[at + name.len()..], values),
        ]
        .concat()
    })
}
