//! Plays a host: sends hook events, and keeps a transcript as Claude Code does.

use std::{
    fs::File,
    io::Write,
    path::PathBuf,
    process::Child,
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::{Value, json};

use super::{Finished, Lab};

pub struct Session<'a> {
    lab: &'a Lab,
    pub id: String,
    pub cwd: PathBuf,
    pub host: &'static str,
    turn: u32,
}

/// What a hook printed.
#[derive(Debug, Default)]
pub struct Reply(pub Value);

impl Reply {
    pub fn of(hook: Child) -> Self {
        let Finished {
            code,
            stdout,
            stderr,
        } = Finished::of(hook);
        assert_eq!(code, 0, "exit {code}, {} bytes: {stderr}", stdout.len());
        assert!(
            stdout.len() < 9000,
            "exit {code}, {} bytes: {stderr}",
            stdout.len()
        );
        Self(if stdout.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&stdout).unwrap()
        })
    }

    pub fn is_silent(&self) -> bool {
        self.0.is_null()
    }

    /// The reason of a block or a denial.
    pub fn held(&self) -> &str {
        self.0["reason"]
            .as_str()
            .or(self.0["hookSpecificOutput"]["permissionDecisionReason"].as_str())
            .unwrap_or_default()
    }

    pub fn context(&self) -> &str {
        self.0["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap_or_default()
    }

    pub fn told(&self) -> &str {
        self.0["systemMessage"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_ends_with(&self, message: &str) {
        assert!(self.held().is_empty(), "{:#}", self.0);
        assert!(self.told().contains(message), "{:#}", self.0);
    }

    #[track_caller]
    pub fn assert_held_by(&self, reason: &str) {
        assert!(self.held().contains(reason), "{:#}", self.0);
    }

    #[track_caller]
    pub fn assert_silent(&self) {
        assert!(self.is_silent(), "{:#}", self.0);
    }
}

impl Lab {
    pub fn session(&self) -> Session<'_> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Session {
            lab: self,
            id: format!("session-{}", COUNT.fetch_add(1, Ordering::Relaxed)),
            cwd: self.repo.clone(),
            host: "claude",
            turn: 0,
        }
    }

    /// A session with an open turn.
    pub fn turn(&self) -> Session<'_> {
        let mut session = self.session();
        session.prompt("Make the change");
        session
    }
}

impl Session<'_> {
    fn transcript(&self) -> PathBuf {
        self.lab.home.join(format!("{}.jsonl", self.id))
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> String {
        let turn = if self.host == "claude" {
            "prompt_id"
        } else {
            "turn_id"
        };
        let common = json!({"hook_event_name": event, "session_id": self.id, "cwd": self.cwd, "transcript_path": self.transcript(), turn: self.turn.to_string()});
        fields
            .as_object_mut()
            .unwrap()
            .extend(common.as_object().unwrap().clone());
        fields.to_string()
    }

    pub fn begin(&self, event: &str, fields: Value) -> Child {
        self.lab.spawn(
            &format!("exec codex-peek hook {}", self.host),
            &self.lab.home,
            &self.payload(event, fields),
        )
    }

    pub fn send(&self, event: &str, fields: Value) -> Reply {
        Reply::of(self.begin(event, fields))
    }

    pub fn log(&self, role: &str, content: Value) -> &Self {
        let row = json!({"type": role, "message": {"role": role, "model": "claude-test-1", "content": content}});
        writeln!(
            File::options()
                .create(true)
                .append(true)
                .open(self.transcript())
                .unwrap(),
            "{row}"
        )
        .unwrap();
        self
    }

    pub fn prompt(&mut self, text: &str) -> Reply {
        self.turn += 1;
        let reply = self.send("UserPromptSubmit", json!({"prompt": text}));
        self.log("user", text.into());
        reply
    }

    pub fn again(&mut self) -> &Self {
        self.prompt("Go on");
        self
    }

    pub fn tool(&self, name: &str, input: Value) -> Reply {
        self.log(
            "assistant",
            json!([{"type": "tool_use", "id": "call", "name": name, "input": input}]),
        );
        self.send(
            "PreToolUse",
            json!({"tool_name": name, "tool_input": input}),
        )
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> &Self {
        self.tool("Bash", json!({"command": line})).assert_silent();
        Finished::of(self.lab.spawn(line, &self.cwd, "")).exits(0);
        self
    }

    /// `path` is below the home.
    pub fn write(&self, path: &str, text: &str) -> &Self {
        self.tool(
            "Write",
            json!({"file_path": self.lab.home.join(path), "content": text}),
        )
        .assert_silent();
        self.lab.write(path, text);
        self
    }

    pub fn stop(&self) -> Reply {
        self.say("Done.")
    }

    pub fn say(&self, message: &str) -> Reply {
        self.send("Stop", json!({"last_assistant_message": message}))
    }

    pub fn stop_with_task(&self, kind: &str) -> Reply {
        self.send(
            "Stop",
            json!({"background_tasks": [{"id": "t", "type": kind, "status": "running"}]}),
        )
    }
}
