//! The gate inside another harness, with only the pure contract crate: no git, no hooks and a reviewer of its own.

use codex_peek_contract::*;
use serde_json::json;

/// Your model goes here. This one objects to `unwrap` in new lines.
fn reviewer(request: &str) -> String {
    let fails = request
        .lines()
        .any(|line| line.starts_with('+') && line.contains("unwrap"));
    let finding = json!({"severity": "P1", "title": "Panics on bad input", "scenario": "\"x\"", "fix": "Return the error."});
    let (findings, earlier) = if fails {
        (json!([finding]), json!([]))
    } else {
        (
            json!([]),
            json!([{"id": "F1", "status": "fixed", "reason": ""}]),
        )
    };
    json!({"findings": findings, "earlier": earlier, "rules": [], "summary": "", "verdict": if fails { "fail" } else { "pass" }}).to_string()
}

fn main() -> Result<(), ContractError> {
    let (contract, mut ledger): (Contract, _) = ("verify = 'code'".parse()?, Ledger::default());
    let (path, mut before) = (RepoPath::from("parse.rs"), None);
    for (code, message) in [
        ("text.parse().unwrap()", "Done."),
        ("text.parse()?", "F1 fixed: it returns the error"),
    ] {
        let (turn, after) = (
            Turn {
                id: "turn-1",
                message,
                ..Turn::default()
            },
            Some(Entry::file(code)),
        );
        ledger.record(
            turn.id,
            Change::of(path.clone(), std::mem::replace(&mut before, after), after),
        );
        let mut event = Event::Stop;
        let said = loop {
            event = match ledger.decide(&contract, &turn, event) {
                Action::RunChecks(_) => Event::Checked(Vec::new()),
                Action::Review(assignments) => {
                    let background = Background {
                        message,
                        ..Background::default()
                    };
                    let request = Request::new(&contract, &assignments[0], background, |_, _| {
                        FileView::Hunks(format!("+{code}\n"))
                    });
                    Event::Reviewed(vec![Report::from_text(
                        "my-model",
                        &reviewer(&request.text),
                    )])
                }
                Action::Block(block) => break block.for_implementer(&contract, 4000),
                Action::End(ending) => break ending.for_user(&contract).unwrap_or_default(),
            };
        };
        println!("{said}\n");
    }

    let mut proofs = ProofIndex::default();
    for record in ledger.take_records() {
        if let Record::Proof(proof) = record {
            proofs.add(&proof);
        }
    }
    assert_eq!(
        proofs.coverage(
            &path,
            &Edit {
                before: None,
                after: before
            }
        ),
        Coverage::Reviewed
    );
    assert_eq!(
        proofs.coverage(
            &path,
            &Edit {
                before: None,
                after: Some(Entry::file("other"))
            }
        ),
        Coverage::Uncovered
    );
    Ok(())
}
