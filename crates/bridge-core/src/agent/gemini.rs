//! Runs Gemini CLI without its interactive interface.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use codex_peek_contract::{Change, RepoPath, Tokens};
use serde_json::Value;

use super::{
    Ability, Access, Agent, AgentError, Call, Definition, Exchange, ModelChoice, Program,
    ReviewingProgram, Stream, Thread, as_text, locate, off_limits,
    program::TOPIC,
    stream::{run_turn, text_of},
};
use crate::{
    snapshot::{Snapshot, Worktree},
    sys::{Diagnosis, Environment, Folder, files, join},
};

pub(super) const DEFINITION: Definition = Definition {
    name: "gemini",
    ability: Ability::Reviewer(|environment| Box::new(Gemini { environment })),
    log: None,
    model_choice: ModelChoice::Alias,
    takes_effort: false,
    is_on_default_panel: true,
    login_remedy: "Sign in by running `gemini`",
};

/// The variables that can hold its API key.
const KEYS: [&str; 2] = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];
/// Turns off hooks, skills and subagents. These are workspace settings, which override the user's.
const SETTINGS: &str = r#"{"hooksConfig": {"enabled": false}, "skills": {"enabled": false},
"experimental": {"enableAgents": false}}"#;
/// Allows only the tools that read. This is an admin policy, which overrides any rule of the user's.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 997

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 998
"#;

struct Gemini<'a> {
    environment: &'a Environment,
}

impl Agent for Gemini<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let place = if self.may_see_project(call) {
            format!("The project is in {}.", call.folder.display())
        } else {
            "You cannot open the project's files, so judge by this message alone.".into()
        };
        let prompt = format!("{place}\n\n{}", escape_at_signs(call.prompt));
        let call = &Call {
            prompt: &prompt,
            ..*call
        };
        let command = self.command(call, Access::Read);
        run_turn(command, call, |stream, event| {
            self.read_event(stream, event, call)
        })
    }
}

impl Program for Gemini<'_> {
    fn command(&self, call: &Call<'_>, access: Access) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, "gemini", call.folder)?;
        call.apply_billing(
            &mut command,
            &KEYS,
            self.environment.get("GOOGLE_GEMINI_BASE_URL").is_some(),
        );
        // It does not start in a folder that it does not trust.
        command.args([
            "--output-format",
            "stream-json",
            "--skip-trust",
            "--approval-mode",
        ]);
        match access {
            Access::Shell => {
                command.arg("yolo");
            }
            Access::Write => {
                command.arg("auto_edit");
            }
            Access::Read => {
                command.arg("default");
                self.restrict_to_reading(&mut command, call)?;
            }
        }

        if let Some(model) = call.model {
            command.arg(format!("--model={model}"));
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

    fn input(&self, prompt: &str) -> String {
        escape_at_signs(&as_text(prompt))
    }

    fn read_event(&self, stream: &mut Stream, event: &Value, call: &Call<'_>) {
        match event["type"].as_str().unwrap_or_default() {
            "init" => {
                stream.start(&text_of(&event["session_id"]), call);
                stream.run.model = event["model"].as_str().map(Into::into);
            }
            "message" if event["role"] == "assistant" => {
                stream.answer += &text_of(&event["content"])
            }
            "tool_use" => {
                stream.answer.clear();
                stream
                    .open_calls
                    .insert(text_of(&event["tool_id"]), describe_tool_use(event));
            }
            "tool_result" if event["status"] == "success" => {
                stream.succeeded(&text_of(&event["tool_id"]), call)
            }
            "result" => {
                stream.run.usage = tokens_in(&event["stats"]);
                stream.ending = if event["status"] == "success" {
                    Some(Ok(()))
                } else {
                    let message = event["error"]["message"].as_str();
                    Some(Err(message
                        .unwrap_or("its turn ended with an error")
                        .into()))
                };
            }
            _ => {}
        }
    }
}

impl ReviewingProgram for Gemini<'_> {
    fn variables(&self) -> Vec<String> {
        let names = [
            "GEMINI_BIN",
            "GEMINI_CLI_HOME",
            "GOOGLE_GEMINI_BASE_URL",
            "GOOGLE_GENAI_USE_VERTEXAI",
        ];
        names.into_iter().chain(KEYS).map(str::to_owned).collect()
    }

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        locate(self.environment, DEFINITION.name, call.folder)?;
        Ok(vec![Diagnosis::ok(
            TOPIC,
            "gemini, which has no command that shows its login",
        )])
    }
}

impl Gemini<'_> {
    /// Trusting the project would run its hooks and servers, so a read-only call starts in a folder of ours.
    fn restrict_to_reading(
        &self,
        command: &mut Command,
        call: &Call<'_>,
    ) -> Result<(), AgentError> {
        let (start_folder, policy) = self
            .start_folder(call.folder)
            .map_err(|error| AgentError::Failed(error.to_string()))?;
        command.current_dir(start_folder);
        // `--skip-trust` takes effect too late for the folder's settings to be loaded.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        command.args(["--extensions=none", "--allowed-mcp-server-names=none"]);
        command.arg("--admin-policy").arg(policy);
        if self.may_see_project(call) {
            command.arg("--include-directories").arg(call.folder);
        }
        Ok(())
    }

    /// Prepares the folder that a read-only call about `project` starts in. Returns it and the path of the policy file.
    fn start_folder(&self, project: &Path) -> io::Result<(PathBuf, PathBuf)> {
        let folder = self.environment.state_dir().folder(Folder::Gemini);
        files::ensure(&folder.join(".gemini/settings.json"), SETTINGS.as_bytes())?;
        let policy =
            POLICY.to_owned() + &denial_rule(&off_limits::in_project(self.environment, project));
        let file = folder.join(files::key("policy", policy.as_bytes()) + ".toml");
        // It is written each time, since the sweep removes one that looks old.
        files::replace(&file, policy.as_bytes())?;
        Ok((folder, file))
    }

    /// Gemini CLI takes the context files of every folder that it may read as instructions, and no setting stops that.
    /// So it may not read a project in which the change under review has written one, or a file that one imports.
    fn may_see_project(&self, call: &Call<'_>) -> bool {
        call.change
            .is_none_or(|change| !self.writes_context(change, call.folder))
    }

    /// Whether `change` writes a file with the name of a context file, or of a file that one imports.
    fn writes_context(&self, change: &Change, project: &Path) -> bool {
        let mut names = BTreeSet::from_iter(self.context_file_names());
        if let Some(snapshot) = Worktree::new(project, self.environment.state()).last_stored() {
            add_imports(&mut names, &snapshot, project);
        }
        change
            .iter()
            .any(|(path, edit)| edit.after.is_some() && names.contains(&lower_case_name(path)))
    }

    /// The names that Gemini CLI treats as context files, in lower case.
    fn context_file_names(&self) -> Vec<String> {
        // If the user's settings are missing or cannot be parsed, only the default name is known.
        let text = files::read_text(&self.environment.home().join(".gemini/settings.json"))
            .unwrap_or_default();
        let settings: Value = serde_json::from_str(&text).unwrap_or_default();

        let mut names = match &settings["context"]["fileName"] {
            Value::String(name) => vec![name.as_str()],
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        names.push("GEMINI.md");
        names.into_iter().map(str::to_lowercase).collect()
    }
}

/// Adds to `names` those of the files that they import with `@path`, through any number of steps.
fn add_imports(names: &mut BTreeSet<String>, snapshot: &Snapshot, project: &Path) {
    let mut unread = names.clone();
    while !unread.is_empty() {
        let mut imported = BTreeSet::new();
        for (path, _) in snapshot
            .files()
            .filter(|(path, _)| unread.contains(&lower_case_name(path)))
        {
            // What we cannot read, Gemini CLI cannot either.
            let text = std::fs::read(join(project, path.as_bytes())).unwrap_or_default();
            for word in String::from_utf8_lossy(&text).split_whitespace() {
                if let Some(import) = word.strip_prefix('@') {
                    imported.insert(lower_case_name(&import.into()));
                }
            }
        }
        unread = &imported - names;
        names.append(&mut imported);
    }
}

fn lower_case_name(path: &RepoPath) -> String {
    String::from_utf8_lossy(path.file_name()).to_lowercase()
}

/// The tool's name, and the file, command or pattern that it was given.
fn describe_tool_use(event: &Value) -> String {
    let target = ["file_path", "command", "pattern"]
        .iter()
        .find_map(|key| event["parameters"][key].as_str())
        .unwrap_or_default();
    format!("{} {target}", text_of(&event["tool_name"]))
}

fn tokens_in(stats: &Value) -> Tokens {
    let count = |key: &str| stats[key].as_u64().unwrap_or(0);
    Tokens {
        input: count("input"),
        cache_read: count("cached"),
        cache_write: 0,
        output: count("output_tokens"),
    }
}

/// The rule that denies any tool call with an argument that ends in the name of one of `files`.
fn denial_rule(files: &[PathBuf]) -> String {
    let names: BTreeSet<_> = files
        .iter()
        .filter_map(|file| file.file_name()?.to_str())
        .map(escape_for_regex)
        .collect();
    if names.is_empty() {
        return String::new();
    }

    let pattern = format!(r#"["/\\]({})""#, Vec::from_iter(names).join("|"));
    format!(
        "\n[[rule]]\ntoolName = \"*\"\nargsPattern = '{pattern}'\ndecision = \"deny\"\npriority = 999\n"
    )
}

/// Writes everything but letters and digits as a hexadecimal escape, which is also safe inside a TOML string.
fn escape_for_regex(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if character.is_alphanumeric() {
            escaped.push(character);
        } else {
            escaped.push_str(&format!("\\x{{{:x}}}", u32::from(character)));
        }
    }
    escaped
}

/// Without this, Gemini CLI would attach the file that any `@path` names, even in a diff or in a model's words.
fn escape_at_signs(prompt: &str) -> String {
    let note = if prompt.contains('@') {
        "In this message, read each `\\@` as the at sign alone.\n"
    } else {
        ""
    };
    format!("{note}{}", prompt.replace('@', "\\@"))
}
