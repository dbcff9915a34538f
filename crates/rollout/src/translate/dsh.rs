//! The events in a DeepSeek Harness log.

use serde_json::Value;

use super::Translator;
use crate::{
    Event, Tokens,
    dsh::{Item, Message, Record, Usage},
    json::{arguments, text_of},
};

impl Translator {
    pub(super) fn dsh(&mut self, record: Record) {
        match record.item {
            Item::Session(session) => self.push_header(|| session.header()),
            Item::Request(Some(model), effort) => self.push_model(model, effort),
            Item::ContextWindow(window) => self.context_window = window,
            Item::UserMessage(message) if message.source["kind"] == "user" => {
                self.push_prompt(text_of(&message.content))
            }
            Item::AssistantMessage(message, usage) => self.dsh_assistant(&message, usage),
            Item::Compaction(_) => self.events.push(Event::Compacted),
            Item::ToolCall(call) => {
                self.push_call(call.call_id, call.name, arguments(call.arguments))
            }
            Item::ToolResult(message) => self.dsh_tool_result(&message),
            Item::TurnEnd(reason) => self.dsh_turn_end(&reason),
            _ => {}
        }
    }

    fn dsh_assistant(&mut self, message: &Message, usage: Option<Usage>) {
        let parts = message.content.as_array().into_iter().flatten();
        let text = parts
            .filter(|part| part["type"] == "text")
            .map(text_of)
            .collect();
        self.push_answer(text);

        if let Some(usage) = usage {
            self.events.push(Event::Context {
                used: Tokens::from(usage).total(),
                window: self.context_window,
            });
        }
    }

    fn dsh_tool_result(&mut self, message: &Message) {
        let id = text_of(&message.source["callId"]);
        // Before format 4, the flag is in the first part of the content.
        let failed = message.is_error.or(message.content[0]["isError"].as_bool());
        let ok = failed.map(|failed| !failed);
        self.push_result(id, ok, text_of(&message.content));
    }

    fn dsh_turn_end(&mut self, reason: &Value) {
        match reason["kind"].as_str() {
            Some("completed") | None => {}
            Some("aborted" | "interrupted") => self.events.push(Event::Interrupted),
            Some(kind) => {
                let message = reason["error"]["message"].as_str().unwrap_or(kind);
                self.events.push(Event::Error(message.to_owned()));
            }
        }
    }
}
