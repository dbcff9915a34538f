//! A gated folder in a home of its own, and a reviewer that answers from a script.

use std::{
    collections::VecDeque,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use codex_peek_bridge_core::{
    Agent, AgentError, Call, Caller, Checkout, Environment, Exchange, Gate, MemoryStore, Prompt,
    Reply, SqliteStore, StopRequest, Store, ToolUse,
};
use codex_peek_contract::{Ledger, Mode, ReviewerRun};
use serde_json::json;

pub type Answer = Result<String, AgentError>;

pub fn pass() -> Answer {
    let earlier = [json!({"id": "F1", "status": "fixed", "reason": ""})];
    Ok(json!({"findings": [], "earlier": earlier, "rules": [], "summary": "Fine.", "verdict": "pass"}).to_string())
}

pub fn fail() -> Answer {
    let finding = json!({"severity": "P1", "title": "A fault", "file": "a.txt", "scenario": "Always.", "fix": ""});
    Ok(json!({"findings": [finding], "earlier": [], "rules": [], "summary": "No.", "verdict": "fail"}).to_string())
}

#[derive(Clone, Default)]
pub struct Scripted {
    answers: Arc<Mutex<VecDeque<Answer>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    pub fn will_answer(&self, answers: impl IntoIterator<Item = Answer>) {
        self.answers.lock().unwrap().extend(answers);
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Agent for Scripted {
    fn call(&self, call: &Call<'_>) -> Exchange {
        self.requests.lock().unwrap().push(call.prompt.to_owned());
        let answer = self.answers.lock().unwrap().pop_front();
        Exchange {
            run: ReviewerRun {
                agent: "scripted".into(),
                ..ReviewerRun::default()
            },
            answer: answer.expect("the reviewer was asked once too often"),
        }
    }
}

pub struct Lab {
    pub gate: Gate,
    /// Another handle on what the gate keeps.
    pub store: Box<dyn Store>,
    pub reviewer: Scripted,
    pub checkout: Checkout,
    folder: PathBuf,
    _home: tempfile::TempDir,
}

impl Lab {
    pub fn on_sqlite() -> Self {
        Self::new(SqliteStore::default)
    }

    /// One for each store.
    pub fn each() -> [Self; 2] {
        let memory = MemoryStore::default();
        [Self::new(|| memory.clone()), Self::on_sqlite()]
    }

    fn new<S: Store + 'static>(open: impl Fn() -> S) -> Self {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("project");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("a.txt"), "one\n").unwrap();

        let environment =
            Environment::new([("HOME", home.path()), ("USERPROFILE", home.path())]).unwrap();
        let reviewer = Scripted::default();
        let gate = Gate::new(environment, &home.path().join("state"), open())
            .with_reviewer(reviewer.clone());
        let checkout = gate.checkout(&folder).unwrap();
        gate.contract_editor(&checkout)
            .set_mode(Mode::Code)
            .unwrap();
        Self {
            gate,
            store: Box::new(open()),
            reviewer,
            checkout,
            folder,
            _home: home,
        }
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller::new("session", &self.folder)
    }

    pub fn prompt(&self, text: &str) {
        assert_eq!(
            self.gate.begin_turn(&self.caller(), Prompt::Text(text)),
            Reply::default()
        );
    }

    /// Writes a file as the user would, with no word to the gate.
    pub fn write_by_hand(&self, text: &str) {
        fs::write(self.folder.join("a.txt"), text).unwrap();
    }

    /// Writes it as the implementer would.
    pub fn write(&self, text: &str) {
        let reply = self
            .gate
            .before_tool(&self.caller(), ToolUse::Edit(&["a.txt".as_ref()]));
        assert_eq!(reply, Reply::default());
        self.write_by_hand(text);
    }

    pub fn stop(&self, message: &str) -> Reply {
        self.gate.stop(&self.caller(), &StopRequest::new(message))
    }

    pub fn ledger(&self) -> Ledger {
        self.store.load(&self.checkout).unwrap().ledger
    }
}
