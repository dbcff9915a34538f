//! What work without a pass costs: in the time of a Stop, and in state.

use codex_peek_bridge_core::{Bridge, Caller, Environment, StopRequest, ToolUse};
use serde_json::json;

use crate::{
    inputs,
    measure::{compare, hook, peek},
    support::Lab,
};

pub fn all() {
    stops();
    state();
}

/// A check that fails keeps work owed, and one that passes ends it. Neither takes any time.
fn let_checks_decide(lab: &Lab, check: &str) {
    lab.peek("config set reviewer.agent none");
    lab.peek(&format!("config set gate.checks '[\"{check}\"]'"));
}

fn stops() {
    let labs = [(); 2].map(|()| inputs::repository(50_000, 50));
    let [owing, settled] = &labs;
    let edit_all = "for file in d0/*/*.txt; do echo \"edited_in $file\" >> $file; done";
    for lab in &labs {
        let_checks_decide(lab, "false");
        lab.turn()
            .shell(edit_all)
            .send("SessionEnd", json!({"reason": "other"}));
    }
    settled.peek("waive It is only the reference");
    // The next turn that can write takes on interrupted work, so one does that before any is timed.
    let first = owing.turn();
    first.shell("true");
    while !first.stop().held().is_empty() {}
    assert_eq!(owing.json("status")["debt"].as_array().unwrap().len(), 1000);

    let stop_after = |lab: &Lab, command: &str| {
        let session = lab.turn();
        session.shell(command);
        let time = hook(lab, &session, "Stop", json!({}));
        session.send("SessionEnd", json!({"reason": "other"}));
        time
    };
    for (case, command) in [
        ("A quiet Stop with 1,000 owed edits in 50,000 files", "true"),
        (
            "The same after one more edit, up to the checks",
            "echo \"more_$$\" >> a.txt",
        ),
    ] {
        let reference = || {
            let time = stop_after(settled, command);
            settled.peek("waive It is only the reference");
            time
        };
        compare(
            case,
            15,
            Some(0.5),
            || stop_after(owing, command),
            ("with nothing owed", reference),
        );
    }

    let reference = ("with nothing owed", || peek(settled, "status"));
    compare(
        "`status` with those edits",
        15,
        None,
        || peek(owing, "status"),
        reference,
    );
}

/// In each turn a first version of a file is interrupted and a second passes, so that a replaced edit stays behind.
fn state() {
    let lab = &Lab::empty().project("");
    let_checks_decide(lab, "true");
    let gate = Bridge::new(Environment::new(lab.variables.clone()).unwrap()).gate();
    let caller = Caller::new("session", &lab.repo);
    let write = |text: String| {
        assert!(!gate.before_tool(&caller, ToolUse::Command("")).holds());
        lab.write("repo/a.txt", &text);
    };

    let size_after = |turns: std::ops::Range<usize>| {
        for turn in turns {
            write(format!("first_attempt({turn})\n"));
            gate.interrupt(&caller).unwrap();
            write(format!("solution_{turn}\n"));
            assert!(gate.stop(&caller, &StopRequest::new("Done.")).is_verified());
        }
        let database = rusqlite::Connection::open(lab.home.join(".codex-peek/history.db")).unwrap();
        let sql = "SELECT (SELECT sum(length(json)) FROM backlogs) + (SELECT sum(length(json)) FROM worktrees)";
        let bytes: f64 = database.query_row(sql, [], |row| row.get(0)).unwrap();
        bytes / 1000.0
    };
    let early = size_after(0..1000);
    let late = size_after(1000..10_000);
    let goal = if early / late < 0.9 {
        "0.9, missed"
    } else {
        "0.9"
    };
    println!(
        "| The stored backlog and ledger after 10,000 turns | {late:.0} kB | after 1,000, {early:.0} kB | {:.2} | {goal} |",
        early / late
    );
}
