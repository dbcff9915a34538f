//! What every store must do, and what the one on SQLite adds.

use std::{fs, thread};

use codex_peek_bridge_core::{Bridge, Error, ErrorKind, NewHistory, WorktreeState};
use codex_peek_contract::{Alert, AlertKind, Outcome};

use crate::lab::{Lab, fail, pass};

#[test]
fn an_update_that_fails_stores_nothing() {
    for lab in Lab::each() {
        let update = |state: &mut WorktreeState, _: &mut codex_peek_contract::Backlog| {
            state
                .ledger
                .raise(Alert::new(AlertKind::Unverified, "lost"));
            Err(Error::Refused("no".into()))
        };
        assert!(lab.store.update(&lab.checkout, Box::new(update)).is_err());
        assert_eq!(lab.ledger().alerts(), []);
    }
}

#[test]
fn updates_at_the_same_time_lose_nothing() {
    const WRITERS: usize = 8;
    for lab in Lab::each() {
        // Each update makes the one alert a letter longer.
        let lengthen = |state: &mut WorktreeState, _: &mut codex_peek_contract::Backlog| {
            let so_far = state
                .ledger
                .alerts()
                .first()
                .map(|alert| alert.message.clone());
            state.ledger.raise(Alert::new(
                AlertKind::Unverified,
                so_far.unwrap_or_default() + "x",
            ));
            Ok(NewHistory::default())
        };
        thread::scope(|scope| {
            for _ in 0..WRITERS {
                scope.spawn(|| lab.store.update(&lab.checkout, Box::new(lengthen)).unwrap());
            }
        });
        assert_eq!(lab.ledger().alerts()[0].message.len(), WRITERS);
    }
}

#[test]
fn each_review_gets_a_new_number() {
    for lab in Lab::each() {
        assert!(lab.store.last_review(&lab.checkout).unwrap().is_none());
        lab.reviewer.will_answer([fail(), pass()]);
        lab.prompt("Go");
        let review_of = |text| {
            lab.write(text);
            let _ = lab.stop("F1 fixed: yes");
            lab.store.last_review(&lab.checkout).unwrap().unwrap()
        };
        let (first, failed) = review_of("fault\n");
        let (second, passed) = review_of("fine\n");
        assert_ne!(first, second);
        assert_eq!(
            [failed.outcome, passed.outcome],
            [Outcome::Fail, Outcome::Pass]
        );
    }
}

#[test]
fn a_turn_with_no_work_creates_no_database() {
    let lab = Lab::on_sqlite();
    lab.prompt("Explain");
    assert!(!lab.stop("Done.").holds());
    assert!(!lab.gate.environment().state().join("history.db").exists());
}

#[test]
fn the_program_sees_what_an_embedded_gate_keeps_on_sqlite() {
    let lab = Lab::on_sqlite();
    lab.reviewer.will_answer([fail()]);
    lab.prompt("Go");
    lab.write("fault\n");
    assert!(lab.stop("Done.").holds());

    let project = Bridge::new(lab.gate.environment().clone())
        .project(lab.checkout.root())
        .unwrap();
    assert_eq!(project.status().unwrap().findings.len(), 1);
    let (id, _) = lab.store.last_review(&lab.checkout).unwrap().unwrap();
    assert_eq!(
        project.review_record(id).unwrap().requests[0].text,
        lab.reviewer.requests()[0]
    );
}

#[test]
fn a_damaged_database_is_reported_and_left_as_it_is() {
    let lab = Lab::on_sqlite();
    let path = lab.gate.environment().state().join("history.db");
    let junk = "not a database, but long enough for SQLite to read a header from it. ".repeat(3);
    fs::write(&path, &junk).unwrap();
    assert_eq!(
        lab.store.load(&lab.checkout).unwrap_err().kind(),
        ErrorKind::Damaged
    );

    lab.prompt("Go");
    lab.write("two\n");
    assert!(lab.stop("Done.").is_unverified);
    assert_eq!(fs::read_to_string(&path).unwrap(), junk);
}
