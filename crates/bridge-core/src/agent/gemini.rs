//! Gemini CLI, headless.

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
};

use codex_peek_contract::{Change, ReviewerKind, Tokens};
use serde_json::Value;

use super::{
    Access, Agent, AgentError, Call, Definition, Exchange, Program, Stream, Thread, as_text,
    locate, off_limits,
    program::TOPIC,
    stream::{run_turn, text_of},
};
use crate::{
    snapshot::Worktree,
    sys::{Diagnosis, Environment, Folder, files, join},
};

pub(super) const DEFINITION: Definition = Definition {
    kind: ReviewerKind::Gemini,
    log: None,
    takes_effort: false,
    login_remedy: "Sign in by running `gemini`",
    new: |environment| Box::new(Gemini { environment }),
};

/// The variables that can hold its API key.
const KEYS: [&str; 2] = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];
/// A workspace's settings beat the user's.
const SETTINGS: &str = r#"{"hooksConfig": {"enabled": false}, "skills": {"enabled": false},
"experimental": {"enableAgents": false}}"#;
/// An admin policy beats any rule of the user's that allows a command.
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
        let prompt = format!("{place}\n\n{}", literal(call.prompt));
        let call = &Call {
            prompt: &prompt,
            ..*call
        };
        let command = self.command(call, Access::Read);
        run_turn(DEFINITION.kind, command, call, |stream, event| {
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
            Access::Shell => command.arg("yolo"),
            Access::Write => command.arg("auto_edit"),
            // Trusting the project would run its hooks and servers, so a reader starts in a folder of ours.
            Access::Read => {
                let (start_folder, policy) = self
                    .start_folder(call.folder)
                    .map_err(|error| AgentError::Failed(error.to_string()))?;
                // The flag comes too late for the folder's settings to count.
                command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
                command.args([
                    "default",
                    "--extensions=none",
                    "--allowed-mcp-server-names=none",
                    "--admin-policy",
                ]);
                command.arg(policy);
                if self.may_see_project(call) {
                    command.arg("--include-directories").arg(call.folder);
                }
                command.current_dir(start_folder)
            }
        };
        command.args(call.model.map(|model| format!("--model={model}")));
        match call.thread {
            Thread::New => &mut command,
            Thread::Resume(id) => command.arg(format!("--resume={id}")),
            Thread::Fork(_) => return Err(AgentError::ThreadGone),
        };
        Ok(command)
    }

    fn escape(&self, prompt: &str) -> String {
        literal(&as_text(prompt))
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
                let target = ["file_path", "command", "pattern"]
                    .iter()
                    .find_map(|key| event["parameters"][key].as_str());
                let what = format!(
                    "{} {}",
                    text_of(&event["tool_name"]),
                    target.unwrap_or_default()
                );
                stream.open_calls.insert(text_of(&event["tool_id"]), what);
            }
            "tool_result" if event["status"] == "success" => {
                stream.succeeded(&text_of(&event["tool_id"]), call)
            }
            "result" => {
                let [input, cache_read, output] = ["input", "cached", "output_tokens"]
                    .map(|key| event["stats"][key].as_u64().unwrap_or(0));
                stream.run.usage = Tokens {
                    input,
                    cache_read,
                    cache_write: 0,
                    output,
                };
                let failure = event["error"]["message"]
                    .as_str()
                    .unwrap_or("its turn ended with an error");
                stream.ending = Some(if event["status"] == "success" {
                    Ok(())
                } else {
                    Err(failure.into())
                });
            }
            _ => {}
        }
    }

    fn variables(&self) -> Vec<String> {
        ["GEMINI_BIN", "GEMINI_API_KEY"].map(str::to_owned).into()
    }

    fn diagnose(&self, call: &Call<'_>) -> Result<Vec<Diagnosis>, AgentError> {
        locate(self.environment, DEFINITION.kind, call.folder)?;
        Ok(vec![Diagnosis::ok(
            TOPIC,
            "gemini, which has no command that shows its login",
        )])
    }
}

impl Gemini<'_> {
    /// The folder that a reader of `project` starts in, and its policy.
    fn start_folder(&self, project: &Path) -> io::Result<(PathBuf, PathBuf)> {
        let folder = self.environment.state_dir().folder(Folder::Gemini);
        files::ensure(&folder.join(".gemini/settings.json"), SETTINGS.as_bytes())?;
        let policy =
            POLICY.to_owned() + &denial_of(&off_limits::in_project(self.environment, project));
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

    fn writes_context(&self, change: &Change, project: &Path) -> bool {
        let names = self.context_file_names();
        let written = change
            .iter()
            .filter(|(_, edit)| edit.after.is_some())
            .map(|(path, _)| path);
        let written: Vec<_> = written
            .map(|path| String::from_utf8_lossy(path.file_name()).to_lowercase())
            .collect();
        if written.iter().any(|name| names.contains(name)) {
            return true;
        }
        let Some(snapshot) = Worktree::new(project, self.environment.state()).last_stored() else {
            return false;
        };
        let is_context = |name: &[u8]| {
            names
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        };
        let contexts = snapshot
            .files()
            .filter(|(path, _)| is_context(path.file_name()));
        let texts = contexts
            .filter_map(|(path, _)| std::fs::read_to_string(join(project, path.as_bytes())).ok());
        texts.into_iter().any(|text| {
            let imports = text.split_whitespace().filter(|word| word.starts_with('@'));
            imports
                .map(str::to_lowercase)
                .any(|import| written.iter().any(|name| import.ends_with(name)))
        })
    }

    /// In lower case.
    fn context_file_names(&self) -> Vec<String> {
        let text = files::read_text(&self.environment.home().join(".gemini/settings.json"))
            .unwrap_or_default();
        let settings: Value = serde_json::from_str(&text).unwrap_or_default();
        let chosen = &settings["context"]["fileName"];
        let chosen = chosen
            .as_array()
            .into_iter()
            .flatten()
            .chain([chosen])
            .filter_map(Value::as_str);
        chosen.chain(["GEMINI.md"]).map(str::to_lowercase).collect()
    }
}

/// The rule that denies any tool call with an argument that ends in the name of one of `files`.
fn denial_of(files: &[PathBuf]) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() {
            c.to_string()
        } else {
            format!("\\x{{{:x}}}", u32::from(c))
        }
    };
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    let names: std::collections::BTreeSet<String> = names
        .map(|name| name.chars().map(escape).collect())
        .collect();
    if names.is_empty() {
        return String::new();
    }
    let pattern = format!(r#"["/\\]({})""#, Vec::from_iter(names).join("|"));
    format!(
        "\n[[rule]]\ntoolName = \"*\"\nargsPattern = '{pattern}'\ndecision = \"deny\"\npriority = 999\n"
    )
}

/// It would attach the file that any `@path` names, be it in a diff or in a model's words.
fn literal(prompt: &str) -> String {
    let note = if prompt.contains('@') {
        "In this message, read each `\\@` as the at sign alone.\n"
    } else {
        ""
    };
    format!("{note}{}", prompt.replace('@', "\\@"))
}
