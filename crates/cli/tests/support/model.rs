//! A scripted model on loopback that speaks the APIs of OpenAI, Anthropic, Google and DeepSeek.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// One response of the model.
#[derive(Clone, Debug)]
pub enum Step {
    Say(String),
    /// A reviewer's structured answer.
    Answer(Value),
    Shell(String),
    /// A tool's name, which for Codex may be `namespace/name`, and its input.
    Call(String, Value),
    Fail(u16, Value),
    /// Plays a slow model: the step is answered only after this much time has passed.
    After(Duration, Box<Step>),
}

pub fn say(text: &str) -> Step {
    Step::Say(text.into())
}

pub fn shell(line: &str) -> Step {
    Step::Shell(line.into())
}

#[derive(Default)]
struct Role {
    steps: VecDeque<Step>,
    requests: Vec<Value>,
    /// The header that each request logged in with.
    credentials: Vec<String>,
}

/// The end of each maker's path, for agents that call side by side.
const MAKERS: [(&str, &str); 3] = [
    ("codex", "/responses"),
    ("claude", "/messages"),
    ("gemini", "Content"),
];

/// A request goes to its agent's own steps while there are any. Else one that carries an answer schema is the reviewer's. Any other is the implementer's.
pub struct Model {
    pub url: String,
    server: Arc<Server>,
    roles: Arc<Mutex<[Role; 5]>>,
}

impl Model {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self {
            url: format!("http://{}", server.server_addr()),
            server: server.clone(),
            roles: Arc::default(),
        };
        let roles = model.roles.clone();
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let roles = roles.clone();
                thread::spawn(move || respond(request, &roles));
            }
        });
        model
    }

    pub fn implementer(&self, steps: impl IntoIterator<Item = Step>) {
        self.roles.lock().unwrap()[0].steps.extend(steps);
    }

    pub fn reviewer(&self, steps: impl IntoIterator<Item = Step>) {
        self.roles.lock().unwrap()[1].steps.extend(steps);
    }

    pub fn member(&self, agent: &str, steps: impl IntoIterator<Item = Step>) {
        self.roles.lock().unwrap()[2 + MAKERS.iter().position(|(name, _)| *name == agent).unwrap()]
            .steps
            .extend(steps);
    }

    /// All that the members have been sent.
    pub fn members_heard(&self) -> [String; 3] {
        [2, 3, 4].map(|role| json!(self.roles.lock().unwrap()[role].requests).to_string())
    }

    pub fn implementer_requests(&self) -> Vec<Value> {
        self.roles.lock().unwrap()[0].requests.clone()
    }

    pub fn reviewer_requests(&self) -> Vec<Value> {
        self.roles.lock().unwrap()[1].requests.clone()
    }

    /// What the reviewer has logged in with.
    pub fn credentials(&self) -> Vec<String> {
        self.roles.lock().unwrap()[1].credentials.clone()
    }

    /// All that the implementer has been sent.
    pub fn heard(&self) -> String {
        json!(self.implementer_requests()).to_string()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn respond(mut request: Request, roles: &Mutex<[Role; 5]>) {
    let body: Value =
        serde_json::from_reader(std::io::BufReader::new(request.as_reader())).unwrap_or_default();
    let events = match request.url().split('?').next() {
        Some("/v1/responses") => |step, _: &Value| openai(step),
        Some("/v1/messages") => anthropic,
        Some("/chat/completions" | "/v1/chat/completions") => chat_completions,
        Some(path) if path.ends_with(":streamGenerateContent") => |step, _: &Value| google(step),
        _ => return drop(request.respond(Response::empty(404))),
    };
    let has_schema_tool = body["tools"]
        .as_array()
        .is_some_and(|tools| tools.iter().any(|tool| tool["name"] == "StructuredOutput"));
    // DSH and the interactive Claude Code ask for a title, with no tools, while the first real request is on the way.
    let is_aside = (request
        .headers()
        .iter()
        .any(|header| header.value.as_str().contains("deepseek"))
        || request.url().starts_with("/v1/messages"))
        && body["tools"].as_array().is_none_or(Vec::is_empty);
    // Qwen Code asks what to remember, with a tool for that alone.
    let is_qwens_aside = request.url() == "/v1/chat/completions" && !has_function(&body, "glob");
    let mut step = if is_aside || is_qwens_aside {
        say("A title")
    } else if body["text"]["format"]["schema"]["required"] == json!(["title"]) {
        // The interactive Codex does too, at a time of its own, and its schema would make it the reviewer.
        Step::Answer(json!({"title": "A title"}))
    } else {
        let roles = &mut roles.lock().unwrap();
        let path = request.url().split('?').next().unwrap();
        let own = MAKERS
            .iter()
            .position(|(_, end)| path.ends_with(end))
            .filter(|at| !roles[2 + at].steps.is_empty());
        // Copilot CLI takes no schema, and is the reviewer when it has no shell.
        let is_reading_copilot = has_function(&body, "view") && !has_function(&body, "bash");
        let has_schema = has_schema_tool
            || is_reading_copilot
            || body["text"]["format"]["type"] == "json_schema";
        let role = &mut roles[own.map_or(has_schema.into(), |at| 2 + at)];
        role.requests.push(body.clone());
        let is_login = |header: &&Header| {
            header.field.equiv("authorization") || header.field.equiv("x-api-key")
        };
        role.credentials.extend(
            request
                .headers()
                .iter()
                .filter(is_login)
                .map(|header| header.value.to_string()),
        );
        role.steps.pop_front().unwrap_or_else(|| say("Done."))
    };
    while let Step::After(delay, next) = step {
        thread::sleep(delay);
        step = *next;
    }
    let (status, kind, text) = match step {
        Step::Fail(status, error) => (
            status,
            "application/json",
            json!({ "error": error }).to_string(),
        ),
        step => (
            200,
            "text/event-stream",
            events(step, &body)
                .iter()
                .map(|event| match (event["type"].as_str(), event.as_str()) {
                    (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
                    (_, Some(text)) => format!("data: {text}\n\n"),
                    _ => format!("data: {event}\n\n"),
                })
                .collect(),
        ),
    };
    let _agent_was_stopped = request.respond(
        Response::from_string(text)
            .with_status_code(status)
            .with_header(Header::from_bytes("content-type", kind).unwrap()),
    );
}

fn id(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}_{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn openai(step: Step) -> Vec<Value> {
    let item = match step {
        Step::Answer(answer) => return openai(Step::Say(answer.to_string())),
        Step::Shell(line) => {
            return openai(Step::Call("exec_command".into(), json!({ "cmd": line })));
        }
        Step::Say(text) => {
            json!({"type": "message", "id": id("msg"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Step::Call(name, input) => {
            let mut call = json!({"type": "function_call", "id": id("fc"), "call_id": id("call"), "name": name.rsplit('/').next(), "arguments": input.to_string()});
            name.split_once('/')
                .into_iter()
                .for_each(|(namespace, _)| call["namespace"] = namespace.into());
            call
        }
        Step::Fail(..) | Step::After(..) => unreachable!(),
    };
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 50, "total_tokens": 1050});
    let response = id("resp");
    vec![
        json!({"type": "response.created", "response": {"id": response}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": response, "usage": usage}}),
    ]
}

fn anthropic(step: Step, body: &Value) -> Vec<Value> {
    let (block, delta, stop) = match step {
        Step::Answer(answer) => {
            return anthropic(Step::Call("StructuredOutput".into(), answer), body);
        }
        Step::Shell(line) => {
            return anthropic(Step::Call("Bash".into(), json!({ "command": line })), body);
        }
        Step::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Step::Call(name, input) => (
            json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Step::Fail(..) | Step::After(..) => unreachable!(),
    };
    let usage = json!({"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": id("msg"), "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn has_function(body: &Value, name: &str) -> bool {
    let mut tools = body["tools"].as_array().into_iter().flatten();
    tools.any(|tool| tool["function"]["name"] == name)
}

fn chat_completions(step: Step, body: &Value) -> Vec<Value> {
    let (delta, finish) = match step {
        Step::Answer(answer) => return chat_completions(Step::Say(answer.to_string()), body),
        Step::Shell(line) => {
            let tool = if has_function(body, "bash") {
                "bash"
            } else {
                "run_shell_command"
            };
            let input = json!({"command": line, "description": "A command"});
            return chat_completions(Step::Call(tool.into(), input), body);
        }
        Step::Say(text) => (json!({ "content": text }), "stop"),
        Step::Call(name, input) => {
            let call = json!({"index": 0, "id": id("call"), "type": "function", "function": {"name": name, "arguments": input.to_string()}});
            (json!({ "tool_calls": [call] }), "tool_calls")
        }
        _ => unreachable!(),
    };
    let last = json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": {"prompt_tokens": 1000, "completion_tokens": 50}});
    vec![
        json!({"choices": [{"delta": delta}]}),
        last,
        "[DONE]".into(),
    ]
}

fn google(step: Step) -> Vec<Value> {
    let part = match step {
        Step::Answer(answer) => json!({ "text": answer.to_string() }),
        Step::Say(text) => json!({ "text": text }),
        Step::Shell(line) => {
            return google(Step::Call(
                "run_shell_command".into(),
                json!({ "command": line }),
            ));
        }
        Step::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
        _ => unreachable!(),
    };
    let usage =
        json!({"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}
