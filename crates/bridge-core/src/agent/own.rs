//! A reviewer of the user's own: any program that reads the request on stdin and prints its answer.

use std::{path::Path, process::Command, time::Instant};

use codex_peek_contract::{Change, ReviewerRun, text::tail};

use super::{Agent, AgentError, Call, Exchange, stream::run_agent};
use crate::sys::{Environment, Exit, join, real_path};

/// The most bytes of an answer, with any thinking before it.
const ANSWER_LIMIT: usize = 8 << 20;

pub(crate) struct OwnProgram<'a> {
    pub environment: &'a Environment,
    /// The program and its arguments. A contract has at least the first.
    pub words: &'a [String],
}

impl Agent for OwnProgram<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let started = Instant::now();
        let answer = self.run(call);
        let run = ReviewerRun {
            agent: call.agent.to_string(),
            milliseconds: started.elapsed().as_millis() as u64,
            ..ReviewerRun::default()
        };
        Exchange { run, answer }
    }
}

impl OwnProgram<'_> {
    /// The command for `call`. It fails if the program is not there, or is part of what it would review.
    pub fn command(&self, call: &Call<'_>) -> Result<Command, AgentError> {
        let name = self.words.first().map_or("", String::as_str);
        let Ok(program) = which::which_in(name, self.environment.search_path(), call.folder) else {
            return Err(AgentError::Missing(name.to_owned()));
        };
        let arguments = &self.words[1..];
        if let Some(change) = call.change {
            refuse_changed(&program, change, call.folder)?;
            for argument in arguments {
                refuse_changed(Path::new(argument), change, call.folder)?;
            }
        }

        let mut command = self.environment.command(program, call.folder);
        command.args(arguments);
        command.envs(call.model.map(|model| ("CODEX_PEEK_MODEL", model)));
        command.envs(call.effort.map(|effort| ("CODEX_PEEK_EFFORT", effort)));
        Ok(command)
    }

    fn run(&self, call: &Call<'_>) -> Result<String, AgentError> {
        let mut answer = Vec::new();
        let mut keep_stdout = |is_stdout: bool, chunk: &[u8]| {
            if is_stdout && answer.len() <= ANSWER_LIMIT {
                answer.extend_from_slice(chunk);
            }
        };
        let finished = run_agent(
            self.command(call)?,
            call.prompt,
            call,
            &mut |_| {},
            &mut keep_stdout,
        )?;

        match finished.exit {
            Exit::TimedOut => Err(AgentError::TimedOut),
            Exit::Cancelled => Err(AgentError::Cancelled),
            Exit::Exited(_) if answer.len() > ANSWER_LIMIT => {
                Err(AgentError::Failed("its answer has over 8 MiB".into()))
            }
            Exit::Exited(status) if status.success() => {
                Ok(String::from_utf8_lossy(&answer).into_owned())
            }
            Exit::Exited(status) => {
                let message = format!("{} ({status})", tail(finished.tail.trim(), 300));
                Err(AgentError::from_message(&message))
            }
        }
    }
}

/// A change must not choose its own reviewer, as it would by editing the script that reviews it.
fn refuse_changed(file: &Path, change: &Change, root: &Path) -> Result<(), AgentError> {
    let named = root.join(file);
    if !named.is_file() {
        return Ok(());
    }
    let spellings = [real_path(&named), named];
    let changed = change
        .paths()
        .find(|path| spellings.contains(&join(root, path.as_bytes())));
    match changed {
        Some(path) => Err(AgentError::Edited(path.to_string())),
        None => Ok(()),
    }
}
