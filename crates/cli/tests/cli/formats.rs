//! State from every earlier version opens whole, and state from a later one is refused.

use std::{fs, path::Path};

use serde_json::Value;

use crate::support::{Lab, answer, fail, replay::codex};

const FOLDER: &str = "/var/tmp/codex-peek-format";

/// Whether `now` has all that `then` had. It may have gained keys.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().all(|(key, then)| holds(&now[key], then))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn the_state_of_each_version_opens_whole_and_its_turn_goes_on() {
    let lock = fs::File::create(format!("{FOLDER}.lock")).unwrap();
    lock.lock().unwrap();
    let mut newest = 0;
    for version in 1..=4 {
        let mut lab = Lab::replaying("", &[codex(answer("pass", &[], &["F2"]))]);
        lab.sh(&format!(
            "rm -rf {FOLDER}; mkdir {FOLDER}; tar -C {FOLDER} -xozf '{}/tests/formats/{version}.tar.gz'",
            env!("CARGO_MANIFEST_DIR")
        ));
        lab.set("CODEX_PEEK_HOME", format!("{FOLDER}/.codex-peek"));
        lab.repo = Path::new(FOLDER).join("repo");
        if version < 3 {
            assert!(
                lab.peek("status").contains("P2 now hold"),
                "the contract is upgraded, and the user is told"
            );
            assert_eq!(lab.peek("config get gate.block_on"), "P2\n");
            lab.peek("config set gate.block_on P1");
        }
        for view in fs::read_dir(format!("{FOLDER}/views"))
            .unwrap()
            .map(Result::unwrap)
        {
            let mut now = lab.json(view.file_name().to_str().unwrap());
            let then = serde_json::from_slice(&fs::read(view.path()).unwrap()).unwrap();
            if let Some(alerts) = now.get_mut("alerts").and_then(Value::as_array_mut) {
                alerts.retain(|alert| alert["kind"] != "contract");
            }
            assert!(
                holds(&now, &then),
                "{view:?} of version {version}: {now:#}\nwas {then:#}"
            );
        }
        assert_eq!(lab.json("stats")["models"]["codex"], 300);
        let mut session = lab.session();
        session.id = "s".into();
        session.stop().assert_ends_with("verified");
        assert!(
            lab.sh("cat ~/replay/call-*/request")
                .contains("+unreviewed")
        );
        assert!(lab.peek("proof verify").starts_with("waived"));
        let database =
            rusqlite::Connection::open(format!("{FOLDER}/.codex-peek/history.db")).unwrap();
        newest = database
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .unwrap();
        lab.sh(&format!("rm -rf {FOLDER}"));
    }
    assert_eq!(
        newest, 4,
        "a new version needs its fixture: run tests/formats/make.sh"
    );
}

#[test]
fn state_from_a_newer_version_is_refused_and_kept() {
    for change in [
        "PRAGMA user_version = 99",
        "UPDATE worktrees SET json = '{\"format\": 99, \"data\": 0}'",
        "turn",
    ] {
        let lab = Lab::replaying("", &[codex(fail())]);
        let turn = lab.turn();
        turn.shell("echo x >> a.txt").stop().assert_held_by("F1");
        match change {
            "turn" => {
                drop(lab.sh("for file in ~/.codex-peek/turns/*; do echo '{\"format\": 99, \"data\": 0}' > $file; done"))
            }
            sql => {
                rusqlite::Connection::open(lab.home.join(".codex-peek/history.db")).unwrap().execute_batch(sql).unwrap()
            }
        }
        let stored = || {
            lab.sh(if change == "turn" {
                "cat ~/.codex-peek/turns/*"
            } else {
                "cksum ~/.codex-peek/history.db"
            })
        };
        let before = stored();
        turn.stop().assert_ends_with("newer codex-peek");
        assert!(change == "turn" || lab.run("codex-peek status").exits(4).contains("upgrade"));
        assert_eq!(stored(), before, "{change}");
    }
}
