//! A stand-in for both agents that replays their recorded output. A step is a shell script.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::Lab;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support");

/// The thread of the recording that [`codex`] replays.
pub const THREAD: &str = "01a2d535-b6fd-71f1-9bd6-f041bcd03c1b";

fn recording(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/recordings/{name}")).unwrap()
}

fn printing(text: &str) -> String {
    format!("cat <<'END-OF-RECORDING'\n{text}END-OF-RECORDING\n")
}

/// Replays a recording as it is, with its exit code.
pub fn recorded(name: &str, code: u8) -> String {
    format!(
        "{}{}exit {code}",
        if name.ends_with(".stderr") {
            "exec >&2\n"
        } else {
            ""
        },
        printing(&recording(name))
    )
}

/// Codex answers with `text`.
pub fn codex(text: impl ToString) -> String {
    printing(&recording("codex-ok.jsonl").replace(
        "\"mock answer\"",
        &Value::from(text.to_string()).to_string(),
    ))
}

/// Claude Code reads a file and answers with `answer`.
pub fn claude(answer: &Value) -> String {
    let lines = recording("claude-structured.jsonl");
    let events = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .map(|mut event| {
            event
                .get_mut("structured_output")
                .into_iter()
                .for_each(|output| *output = answer.clone());
            format!("{event}\n")
        });
    printing(&events.collect::<String>())
}

/// Gemini CLI answers with `text`.
pub fn gemini(text: impl ToString) -> String {
    let events = [
        json!({"type": "init", "session_id": "9e31", "model": "gemini-test"}),
        json!({"type": "message", "role": "assistant", "content": text.to_string()}),
        json!({"type": "result", "status": "success"}),
    ];
    printing(&events.map(|event| format!("{event}\n")).concat())
}

impl Lab {
    /// Gives one agent steps of its own, for calls that run side by side.
    pub fn script(&self, agent: &str, steps: &[String]) {
        let _is_there = symlink(
            format!("{FOLDER}/replay-agent.sh"),
            self.home.join("bin").join(agent),
        );
        let _had_none = fs::remove_dir_all(self.home.join(format!("replay-{agent}")));
        steps
            .iter()
            .zip(1..)
            .for_each(|(step, number)| self.write(&format!("replay-{agent}/step-{number}"), step));
    }

    /// What that agent was sent in a call, which is empty if there was none.
    pub fn sent(&self, agent: &str, call: u32) -> String {
        self.read(&format!("replay-{agent}/call-{call}/request"))
    }

    /// A project whose reviewer takes these steps, and repeats the last.
    pub fn replaying(prepare: &str, steps: &[String]) -> Self {
        let lab = Self::empty();
        ["bin/codex", "bin/claude"].iter().for_each(|name| {
            symlink(format!("{FOLDER}/replay-agent.sh"), lab.home.join(name)).unwrap()
        });
        steps
            .iter()
            .zip(1..)
            .for_each(|(step, number)| lab.write(&format!("replay/step-{number}"), step));
        lab.project(prepare)
    }

    /// The request of each call, which must be `N` so far.
    #[track_caller]
    pub fn requests<const N: usize>(&self) -> [String; N] {
        let calls =
            (1..).take_while(|number| self.home.join(format!("replay/call-{number}")).exists());
        let requests: Vec<_> = calls
            .map(|number| self.read(&format!("replay/call-{number}/request")))
            .collect();
        requests
            .try_into()
            .unwrap_or_else(|all: Vec<_>| panic!("{} calls, not {N}: {all:#?}", all.len()))
    }

    pub fn arguments(&self, call: u32) -> String {
        self.read(&format!("replay/call-{call}/arguments"))
    }
}
