//! The gate inside an agent loop of your own, with your reviewer and your store. No hook, database or model is involved.

use std::{collections::HashMap, env, error::Error, fs, path::PathBuf, sync::Mutex};

use codex_peek_bridge_core::{
    self as bridge, Agent, Call, Caller, Checkout, Environment, Exchange, Gate, Prompt,
    StopRequest, Store, ToolUse, Update, WorktreeState,
};
use codex_peek_contract::{Backlog, Mode, Proof, Record, Review, ReviewerRun};
use jiff::Timestamp;
use serde_json::json;

/// Objects to any change that adds a `TODO`.
struct NoTodos;

impl Agent for NoTodos {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let mut answer =
            json!({"findings": [], "earlier": [], "rules": [], "summary": "", "verdict": "pass"});
        if call.prompt.contains("+# TODO") {
            answer["verdict"] = json!("fail");
            answer["findings"] = json!([{
                "severity": "P1",
                "title": "It is not done",
                "file": "sum.py",
                "quote": "# TODO",
                "scenario": "There is no function to call.",
                "fix": "Write it.",
            }]);
        } else {
            answer["earlier"] = json!([{"id": "F1", "status": "fixed", "reason": "It adds now."}]);
        }
        Exchange {
            run: ReviewerRun {
                agent: "no-todos".into(),
                ..ReviewerRun::default()
            },
            answer: Ok(answer.to_string()),
        }
    }
}

/// A store for one project. All that it holds serialises with serde.
#[derive(Default)]
struct Notebook {
    backlog: Mutex<Backlog>,
    /// By the top of each worktree.
    pages: Mutex<HashMap<PathBuf, Page>>,
}

#[derive(Clone, Default)]
struct Page {
    state: WorktreeState,
    reviews: Vec<Review>,
    proofs: Vec<Proof>,
}

impl Notebook {
    fn page(&self, checkout: &Checkout) -> Page {
        let pages = self.pages.lock().unwrap();
        pages.get(checkout.root()).cloned().unwrap_or_default()
    }
}

impl Store for Notebook {
    fn load(&self, checkout: &Checkout) -> Result<WorktreeState, bridge::Error> {
        Ok(self.page(checkout).state)
    }

    fn backlog(&self, _: &Checkout) -> Result<Backlog, bridge::Error> {
        Ok(self.backlog.lock().unwrap().clone())
    }

    fn update(&self, checkout: &Checkout, update: Update<'_>) -> Result<(), bridge::Error> {
        let mut pages = self.pages.lock().unwrap();
        // The update works on copies, so that nothing is kept of one that fails.
        let mut page = pages.get(checkout.root()).cloned().unwrap_or_default();
        let mut backlog = self.backlog(checkout)?;
        for record in update(&mut page.state, &mut backlog)?.records {
            match record {
                Record::Review(review) => page.reviews.push(review),
                Record::Proof(proof) => page.proofs.push(proof),
                _ => {}
            }
        }
        *self.backlog.lock().unwrap() = backlog;
        pages.insert(checkout.root().to_owned(), page);
        Ok(())
    }

    fn last_review(&self, checkout: &Checkout) -> Result<Option<(i64, Review)>, bridge::Error> {
        let mut reviews = self.page(checkout).reviews;
        let number = reviews.len() as i64;
        Ok(reviews.pop().map(|review| (number, review)))
    }

    fn proofs_since(&self, _: &Checkout, since: Timestamp) -> Result<Vec<Proof>, bridge::Error> {
        let pages = self.pages.lock().unwrap();
        let proofs = pages.values().flat_map(|page| &page.proofs);
        Ok(proofs
            .filter(|proof| proof.time >= since)
            .cloned()
            .collect())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let project = tempfile::tempdir()?;
    let state = tempfile::tempdir()?;
    let environment = Environment::new(env::vars_os())?;

    // The notebook ends with this process, and so does the state folder that belongs to it.
    let gate = Gate::new(environment, state.path(), Notebook::default()).with_reviewer(NoTodos);
    let checkout = gate.checkout(project.path())?;
    gate.contract_editor(&checkout).set_mode(Mode::Code)?;

    let caller = Caller::new("my-session", project.path());
    let opening = gate.begin_turn(&caller, Prompt::Text("Write a function that adds."));
    assert!(!opening.is_unverified);

    // These stand in for a model: what it writes, and what it then says.
    let attempts = [
        ("# TODO\n", "Done."),
        (
            "def add(a, b):\n    return a + b\n",
            "F1 fixed: it adds now",
        ),
    ];
    for (code, message) in attempts {
        let before = gate.before_tool(&caller, ToolUse::Edit(&["sum.py".as_ref()]));
        assert!(!before.holds());
        fs::write(project.path().join("sum.py"), code)?;

        let reply = gate.stop(&caller, &StopRequest::new(message));
        println!("To the user: {}", reply.for_user.join(" "));
        if !reply.holds() {
            assert!(reply.is_verified());
            return Ok(());
        }
        println!("To the model: {}", reply.for_implementer.join("\n"));
    }
    Err("the second attempt should have passed".into())
}
