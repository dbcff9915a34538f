//! The events in a Claude Code transcript.

use serde_json::Value;

use super::Translator;
use crate::{
    Event, Tokens,
    claude::{Message, Record, Row},
    json::{parse_leniently, peek, text_of},
};

/// How the texts begin that Claude Code itself sends in the user's name.
const HOST_TEXT_STARTS: [&str; 5] = [
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "Stop hook feedback:",
];

pub(super) const QUESTION_TOOL: &str = "AskUserQuestion";
pub(super) const PLAN_TOOL: &str = "ExitPlanMode";

impl Translator {
    pub(super) fn claude(&mut self, record: Record) {
        if let Some(row) = record.row() {
            self.push_header(|| row.header());
        }
        match record {
            Record::User(row) => self.claude_user(&row),
            Record::Assistant(row) => self.claude_assistant(&row),
            Record::System(row) => match row.subtype.as_deref() {
                Some("compact_boundary") => self.events.push(Event::Compacted),
                Some("turn_duration") => self.events.push(Event::TurnEnded),
                _ => {}
            },
            Record::Attachment(row) => self.claude_attachment(&row),
            Record::Unknown(_) => {}
        }
    }

    /// A prompt that was typed during a turn is logged as an attachment.
    fn claude_attachment(&mut self, row: &Row) {
        let Some(json) = &row.attachment else {
            return;
        };
        if peek(json.get(), &["type"]).as_deref() != Some("queued_command") {
            return;
        }
        if let Ok(queued) = parse_leniently::<Value>(json.get()) {
            self.claude_user_text(text_of(&queued["prompt"]), &queued["origin"]);
        }
    }

    fn claude_user(&mut self, row: &Row) {
        let content = row
            .message
            .as_ref()
            .map(Message::content)
            .unwrap_or_default();

        let mut has_results = false;
        for block in content.as_array().into_iter().flatten() {
            if block["type"] == "tool_result" {
                has_results = true;
                let id = text_of(&block["tool_use_id"]);
                let ok = block["is_error"] != true;
                let output = text_of(&block["content"]);
                let from_user = self.claude_users_part(&id, ok, &output);
                self.push_result(id, Some(ok), output);
                self.events.extend(from_user);
            }
        }

        let follows_command = std::mem::take(&mut self.awaits_skill);
        if has_results || row.is_compact_summary {
            return;
        }
        if !row.is_meta {
            self.claude_user_text(text_of(&content), &row.origin);
        } else if follows_command {
            self.events.push(Event::Skill(text_of(&content)));
        }
    }

    /// What the user has contributed to the result of the tool call `id`, if anything.
    fn claude_users_part(&mut self, id: &str, ok: bool, output: &str) -> Option<Event> {
        let question = self.open_questions.remove(id);
        if !ok {
            let refusal = output.strip_prefix("The user doesn't want to proceed")?;
            let (_, words) = refusal.split_once("the user said:")?;
            return Some(Event::UserReply(words.trim().to_owned()));
        }

        let (tool, input) = question?;
        if tool != PLAN_TOOL {
            return Some(Event::UserReply(output.to_owned()));
        }
        // The result has the plan as it was approved, which the user may have edited.
        let approved = output
            .split_once("## Approved Plan")
            .and_then(|(_, rest)| rest.split_once('\n'));
        match approved {
            Some((_, plan)) => Some(Event::Plan(plan.to_owned())),
            None => Some(Event::Plan(input["plan"].as_str()?.to_owned())),
        }
    }

    /// Reports `text` as a prompt if a person typed it. Without an origin, only the text can tell.
    fn claude_user_text(&mut self, text: String, origin: &Value) {
        match origin["kind"].as_str() {
            None if text.starts_with("[Request interrupted by user") => {
                self.events.push(Event::Interrupted)
            }
            None if HOST_TEXT_STARTS.iter().any(|start| text.starts_with(start)) => {}
            None | Some("human") => {
                let command = slash_command(&text);
                self.awaits_skill = command.is_some();
                self.push_prompt(command.unwrap_or(text));
            }
            Some(_) => {}
        }
    }

    fn claude_assistant(&mut self, row: &Row) {
        self.awaits_skill = false;
        let Some(message) = &row.message else { return };
        if row.is_api_error_message {
            self.events.push(Event::Error(text_of(&message.content())));
            return;
        }

        if let Some(model) = &message.model
            && model != "<synthetic>"
        {
            let effort = row.effort.as_str().or(row.effort["level"].as_str());
            self.push_model(model.clone(), effort.map(str::to_owned));
            if let Some(usage) = &message.usage {
                let used = Tokens::from(usage).total();
                self.events.push(Event::Context { used, window: None });
            }
        }

        match message.content() {
            Value::Array(blocks) => {
                for block in blocks {
                    self.claude_assistant_block(block);
                }
            }
            other => self.push_answer(text_of(&other)),
        }
    }

    fn claude_assistant_block(&mut self, mut block: Value) {
        match block["type"].as_str() {
            Some("text") => self.push_answer(text_of(&block)),
            Some("tool_use") => {
                let id = text_of(&block["id"]);
                let name = text_of(&block["name"]);
                self.push_call(id, name, block["input"].take());
            }
            _ => {}
        }
    }
}

/// Returns a slash command as it was typed, from the tags in which Claude Code logs it.
fn slash_command(text: &str) -> Option<String> {
    if !text.starts_with("<command-") {
        return None;
    }
    let name = tag_content(text, "command-name")?;
    let arguments = tag_content(text, "command-args").unwrap_or_default();
    Some(format!("{name} {arguments}").trim_end().to_owned())
}

fn tag_content<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    let (content, _) = rest.split_once(&format!("</{tag}>"))?;
    Some(content)
}
