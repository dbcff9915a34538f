//! The gate inside another harness, with only the pure contract crate: no git, no hooks and a reviewer of its own.

use codex_peek_contract::*;
use serde_json::json;

/// Your model goes here. This one objects to `unwrap` in new lines.
fn reviewer(request: &str) -> String {
    let adds_unwrap = request
        .lines()
        .any(|line| line.starts_with('+') && line.contains("unwrap"));

    let answer = if adds_unwrap {
        json!({
            "findings": [{
                "severity": "P1",
                "title": "Panics on bad input",
                "scenario": "\"x\"",
                "fix": "Return the error.",
            }],
            "earlier": [],
            "rules": [],
            "summary": "",
            "verdict": "fail",
        })
    } else {
        json!({
            "findings": [],
            "earlier": [{ "id": "F1", "status": "fixed", "reason": "" }],
            "rules": [],
            "summary": "",
            "verdict": "pass",
        })
    };
    answer.to_string()
}

/// Tells the gate that the agent wants to stop, and does what it asks until it has decided.
/// Returns the gate's message: to the agent if it is blocked, and otherwise to the user.
fn stop(ledger: &mut Ledger, contract: &Contract, turn: &Turn<'_>, code: &str) -> String {
    let mut event = Event::Stop;
    loop {
        event = match ledger.decide(contract, turn, event) {
            Action::RunChecks(_) => Event::Checked(Vec::new()),
            Action::Review(assignments) => {
                let background = Background {
                    message: turn.message,
                    ..Background::default()
                };
                let request = Request::new(contract, &assignments[0], background, |_, _| {
                    FileView::Hunks(format!("+{code}\n"))
                });
                let answer = reviewer(&request.text);
                Event::Reviewed(vec![Report::from_text("my-model", &answer)])
            }
            Action::Block(block) => return block.for_implementer(contract, 4000),
            Action::End(ending) => return ending.for_user(contract).unwrap_or_default(),
        };
    }
}

fn main() -> Result<(), ContractError> {
    let contract: Contract = "verify = 'code'".parse()?;
    let mut ledger = Ledger::default();
    let path = RepoPath::from("parse.rs");

    // In one turn, the agent writes a bug, is blocked, and fixes it.
    let attempts = [
        ("text.parse().unwrap()", "Done."),
        ("text.parse()?", "F1 fixed: it returns the error"),
    ];
    let mut content = None;
    for (code, message) in attempts {
        let turn = Turn {
            id: "turn-1",
            message,
            ..Turn::default()
        };
        let new_content = Some(Entry::file(code));
        ledger.record(turn.id, Change::of(path.clone(), content, new_content));
        content = new_content;

        println!("{}\n", stop(&mut ledger, &contract, &turn, code));
    }

    let mut proofs = ProofIndex::default();
    for record in ledger.take_records() {
        if let Record::Proof(proof) = record {
            proofs.add(&proof);
        }
    }

    // The pass left a proof, which covers the reviewed content and no other.
    let reviewed = Edit {
        before: None,
        after: content,
    };
    assert_eq!(proofs.coverage(&path, &reviewed), Coverage::Reviewed);

    let other = Edit {
        before: None,
        after: Some(Entry::file("other")),
    };
    assert_eq!(proofs.coverage(&path, &other), Coverage::Uncovered);
    Ok(())
}
