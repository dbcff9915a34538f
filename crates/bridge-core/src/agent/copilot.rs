//! Runs GitHub Copilot CLI without its interactive interface.

use std::{path::PathBuf, process::Command};

use serde_json::Value;

use super::{
    Ability, Access, Agent, AgentError, Call, Definition, Exchange, ModelChoice, Program,
    ReviewingProgram, Stream, Thread, locate, off_limits,
    program::TOPIC,
    stream::{run_turn, text_of},
};
use crate::sys::{Diagnosis, Environment, Folder, files};

pub(super) const DEFINITION: Definition = Definition {
    name: "copilot",
    ability: Ability::Reviewer(|environment| Box::new(Copilot { environment })),
    log: None,
    model_choice: ModelChoice::Alias,
    takes_effort: true,
    // Editors put its program on `PATH` for people who have never chosen it.
    is_on_default_panel: false,
    login_remedy: "Sign in by running `copilot login`",
};

/// The most secret files that fit on a command line on any system, with one rule for each.
const MOST_DENIED_FILES: usize = 100;

struct Copilot<'a> {
    environment: &'a Environment,
}

/// How much of the project a read-only call is given.
enum View {
    /// It may open and search every file.
    All,
    /// It may open all files but these. Its search would ignore that rule, so it has none.
    AllBut(Vec<PathBuf>),
    /// Not every secret file can be named in a rule.
    Nothing,
}

impl Agent for Copilot<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let view = self.view_of(call);
        let place = match view {
            View::Nothing => {
                "You cannot open the project's files, so judge by this message alone.".into()
            }
            _ => format!("The project is in {}.", call.folder.display()),
        };
        let prompt = format!("{place}\n\n{}", call.prompt);
        let call = &Call {
            prompt: &prompt,
            ..*call
        };
        run_turn(self.reading_command(call, &view), call, |stream, event| {
            self.read_event(stream, event, call)
        })
    }
}

impl Program for Copilot<'_> {
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let permissions = match access {
            Access::Read => return self.reading_command(call, &self.view_of(call)),
            Access::Write => ["--allow-tool=write", "--deny-tool=shell"].as_slice(),
            Access::Shell => &["--allow-all-tools"],
        };
        let mut command = self.bare_command(call)?;
        command.args(permissions);
        Ok(command)
    }

    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>) {
        // A subagent's words are not the answer.
        if event.get("agentId").is_some() {
            return;
        }
        let data = &event["data"];
        match event["type"].as_str().unwrap_or_default() {
            "assistant.message" => {
                stream.answer = text_of(&data["content"]);
                stream.run.model = data["model"].as_str().map(Into::into);
            }
            "tool.execution_start" => {
                stream
                    .open_calls
                    .insert(text_of(&data["toolCallId"]), describe_tool_use(data));
            }
            "tool.execution_complete" if data["success"] == true => {
                stream.succeeded(&text_of(&data["toolCallId"]), call);
            }
            "session.error" => {
                let mut message = text_of(&data["message"]);
                if let Some(status) = data["statusCode"].as_u64() {
                    message = format!("status {status}: {message}");
                }
                stream.ending = Some(Err(message));
            }
            "result" => {
                stream.start(&text_of(&event["sessionId"]), call);
                if event["exitCode"] == 0 {
                    stream.ending = Some(Ok(()));
                }
            }
            _ => {}
        }
    }
}

impl ReviewingProgram for Copilot<'_> {
    fn variables(&self) -> Vec<String> {
        let names = [
            "COPILOT_BIN",
            "COPILOT_GITHUB_TOKEN",
            "COPILOT_HOME",
            "COPILOT_MODEL",
            "COPILOT_OFFLINE",
            "COPILOT_PROVIDER_API_KEY",
            "COPILOT_PROVIDER_BASE_URL",
            "COPILOT_PROVIDER_TYPE",
            "GH_TOKEN",
        ];
        names.map(str::to_owned).into()
    }

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        locate(self.environment, DEFINITION.name, call.folder)?;
        Ok(vec![Diagnosis::ok(
            TOPIC,
            "copilot, which has no command that shows its login",
        )])
    }
}

impl Copilot<'_> {
    /// A command that is allowed nothing yet.
    fn bare_command(&self, call: &Call<'_>) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, DEFINITION.name, call.folder)?;
        command.env_remove("COPILOT_ALLOW_ALL");
        command.args([
            "--output-format=json",
            "--no-ask-user",
            "--disable-builtin-mcps",
        ]);
        if let Some(model) = call.model {
            command.arg(format!("--model={model}"));
        }
        if let Some(effort) = call.effort {
            command.arg(format!("--reasoning-effort={effort}"));
        }
        match call.thread {
            Thread::New => {}
            Thread::Resume(id) => {
                command.arg(format!("--resume={id}"));
            }
            Thread::Fork(_) => return Err(AgentError::ThreadGone),
        }
        Ok(command)
    }

    /// In the project it would run that project's hooks and servers, so it starts in an empty folder of ours.
    fn reading_command(&self, call: &Call<'_>, view: &View) -> Result<Command, AgentError> {
        let mut command = self.bare_command(call)?;
        let start_folder = self.environment.state_dir().folder(Folder::Copilot);
        files::make_folder(&start_folder).map_err(|error| AgentError::Failed(error.to_string()))?;
        command.current_dir(start_folder);
        command.args(["--no-custom-instructions", "--disallow-temp-dir"]);

        match view {
            // Which of the two searches it has depends on the model.
            View::All => command.arg("--available-tools=view,glob,grep,rg"),
            View::AllBut(_) | View::Nothing => command.arg("--available-tools=view,glob"),
        };
        if let View::AllBut(secrets) = view {
            for path in secrets {
                command.arg(format!("--deny-tool=read({})", path.display()));
            }
        }
        if !matches!(view, View::Nothing) {
            command.arg("--add-dir").arg(call.folder);
        }
        Ok(command)
    }

    fn view_of(&self, call: &Call<'_>) -> View {
        let secrets = off_limits::in_project(self.environment, call.folder);
        let can_be_named = |path: &PathBuf| {
            path.to_str()
                .is_some_and(|path| !path.contains(['(', ')', ',', '*']))
        };
        if secrets.is_empty() {
            View::All
        } else if secrets.len() <= MOST_DENIED_FILES && secrets.iter().all(can_be_named) {
            View::AllBut(secrets)
        } else {
            View::Nothing
        }
    }
}

/// The tool's name, and the file, command or pattern that it was given.
fn describe_tool_use(call: &Value) -> String {
    let arguments = &call["arguments"];
    let target = ["path", "command", "pattern"]
        .iter()
        .find_map(|key| arguments[key].as_str());
    format!(
        "{} {}",
        text_of(&call["toolName"]),
        target.unwrap_or_default()
    )
}
