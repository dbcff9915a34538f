//! The events in a Codex rollout.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Translator;
use crate::{
    Event,
    codex::{Command, Item, Patch, Record, TokenCount, ToolOutput},
    json::{arguments, text_of},
};

pub(super) const QUESTION_TOOL: &str = "request_user_input";

impl Translator {
    pub(super) fn codex(&mut self, record: Record) {
        match record.item {
            Item::SessionMeta(meta) => self.push_header(|| meta.header(record.time)),
            Item::TurnContext(context) => {
                if let Some(model) = context.model {
                    self.push_model(model, context.effort);
                }
            }
            Item::UserMessage(text) => self.push_prompt(text),
            Item::AgentMessage(text) => self.push_answer(text),
            Item::Plan(text) => self.events.push(Event::Plan(text)),
            Item::Message(role, text) if role == "user" && text.starts_with("<skill>") => {
                self.events.push(Event::Skill(text));
            }
            Item::Compacted => self.events.push(Event::Compacted),
            Item::TurnAborted => self.events.push(Event::Interrupted),
            Item::RolledBack(turns) => self.events.push(Event::RolledBack(turns)),
            Item::TaskComplete(error) => {
                if let Some(error) = error {
                    self.events.push(Event::Error(error));
                }
                self.events.push(Event::TurnEnded);
            }
            Item::TokenCount(count) => self.codex_token_count(&count),
            Item::ToolCall(call) => {
                self.push_call(call.call_id, call.name, arguments(call.arguments))
            }
            Item::ToolOutput(ToolOutput { call_id, output }) => {
                let output = text_of(&output);
                let ok = exit_code(&output).map(|code| code == 0);
                let question = self.open_questions.remove(&call_id);
                let answers = question.and_then(|(_, input)| answers_to(&input, &output));
                self.push_result(call_id, ok, output);
                self.events.extend(answers.map(Event::UserReply));
            }
            Item::Command(command) => self.codex_command(command),
            Item::Patch(patch) => self.codex_patch(&patch),
            _ => {}
        }
    }

    fn codex_token_count(&mut self, count: &TokenCount) {
        if let Some(info) = &count.info
            && let Some(last) = info.last_token_usage
        {
            self.events.push(Event::Context {
                used: last.total_tokens,
                window: info.model_context_window,
            });
        }

        if let Some(both) = &count.rate_limits {
            let limits: Vec<_> = both.primary.into_iter().chain(both.secondary).collect();
            if !limits.is_empty() {
                self.events.push(Event::RateLimits(limits));
            }
        }
    }

    /// Reports a command as a call and its result, unless the log has a call for it already.
    fn codex_command(&mut self, command: Command) {
        if self.open_calls.contains_key(&command.id) {
            return;
        }

        let line = match command.command.as_slice() {
            // Of `bash -lc SCRIPT` and the like, the model wrote only the script.
            [_, flag, script] if flag.starts_with('-') && flag.ends_with('c') => script.clone(),
            words => words.join(" "),
        };
        let input = json!({ "cmd": line });
        self.push_call(command.id.clone(), "exec_command".into(), input);

        let ok = command.exit_code.map(|code| code == 0);
        let output = command.aggregated_output.unwrap_or_default();
        self.push_result(command.id, ok, output);
    }

    fn codex_patch(&mut self, patch: &Patch) {
        let is_completed = patch.status.as_deref() == Some("completed");
        let was_applied = patch.success.unwrap_or(is_completed);
        if !was_applied {
            return;
        }

        let mut files: Vec<PathBuf> = patch.changes.keys().cloned().collect();
        for change in patch.changes.values() {
            if let Some(destination) = change["move_path"].as_str() {
                files.push(destination.into());
            }
        }
        self.events.push(Event::FilesChanged(files));
    }
}

/// Each question in a call's `input` with the user's answer. Its `output` has only the questions' ids.
fn answers_to(input: &Value, output: &str) -> Option<String> {
    // A call that was refused or cancelled has prose for its output.
    let output: Value = serde_json::from_str(output).ok()?;
    let mut lines = Vec::new();
    for question in input["questions"].as_array()? {
        let chosen = output["answers"][text_of(&question["id"])]["answers"].as_array();
        for answer in chosen.into_iter().flatten() {
            lines.push(format!(
                "{} {}",
                text_of(&question["question"]),
                text_of(answer)
            ));
        }
    }
    if lines.is_empty() {
        return None;
    }
    Some(lines.join("\n"))
}

/// Returns the exit code that Codex puts around a tool's output, as JSON or in a few lines before
/// it.
///
/// Many tools have none, so output of any other shape is not an error.
fn exit_code(output: &str) -> Option<i64> {
    if output.starts_with('{') {
        let json: Value = serde_json::from_str(output).ok()?;
        return json["metadata"]["exit_code"].as_i64();
    }

    let preamble = output.lines().take(6).take_while(|line| *line != "Output:");
    for line in preamble {
        let code = line
            .strip_prefix("Exit code: ")
            .or(line.strip_prefix("Process exited with code "));
        if let Some(code) = code
            && let Ok(code) = code.parse()
        {
            return Some(code);
        }
    }
    None
}
