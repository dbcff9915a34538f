//! The gate, driven as a harness would drive it.

mod backlog;
mod folder;
mod harness;
mod properties;

use codex_peek_contract::*;
use serde_json::json;

use crate::harness::{Harness, Script, answer};

macro_rules! assert_unverified {
    ($action:expr, $reason:pat) => {
        let action = $action;
        assert!(
            matches!(action, Action::End(Ending::Unverified($reason))),
            "{action:?}"
        );
    };
}

#[test]
fn a_later_round_resumes_with_only_what_is_new() {
    let mut harness = Harness::failed_once("");
    let script = answer("pass", &[], &[("F1", "fixed")]);
    let action = harness.write(2, 1).stop("a", "F1 fixed: done", &script);
    assert!(matches!(action, Action::End(Ending::Passed { .. })));

    let second = &harness.assignments[1];
    assert_eq!(second.thread.as_deref(), Some("thread"));
    assert_eq!(second.unseen.len(), 1);
    assert_eq!(second.change.len(), 2);
    assert_eq!(second.earlier[0].reply.as_ref().unwrap().text, "done");
    assert_eq!(harness.standing(), Standing::Verified);
    assert_eq!(harness.ledger.alerts(), []);

    harness.write(2, 9);
    assert_eq!(
        harness.standing(),
        Standing::Clean,
        "the user's edit is not what passed"
    );
}

#[test]
fn claiming_a_fix_without_one_costs_no_review() {
    let mut harness = Harness::failed_once("");
    for _ in 0..3 {
        assert!(matches!(
            harness.stop("a", "F1 fixed: really", &Script::default()),
            Action::Block(Block::Reminder(_))
        ));
    }
    assert_unverified!(
        harness.stop("a", "", &Script::default()),
        Unverified::NoProgress(_)
    );
    assert_eq!(harness.assignments.len(), 1);
}

#[test]
fn parking_and_touching_a_file_is_no_way_to_a_pass() {
    let mut harness = Harness::failed_once("");
    assert_unverified!(
        harness
            .write(2, 1)
            .stop("a", "F1 parked: later", &answer("pass", &[], &[])),
        Unverified::SetAside(_)
    );
}

#[test]
fn parked_work_stays_unverified_while_later_work_passes() {
    let mut harness = Harness::failed_once("");
    assert_unverified!(
        harness.stop("a", "F1 parked: later", &Script::default()),
        Unverified::SetAside(_)
    );

    let action = harness
        .prompt("a")
        .write(2, 1)
        .stop("a", "", &answer("pass", &[], &[]));
    assert!(
        matches!(
            action,
            Action::End(Ending::Incomplete {
                reason: Unverified::SetAside(_),
                ..
            })
        ),
        "{action:?}"
    );
    assert_eq!(harness.standing(), Standing::Unverified);
    assert_eq!(
        harness.proofs[0].change,
        Change::of("file2", None, Some(Entry::file("file2 version1")))
    );

    harness
        .prompt("a")
        .write(1, 2)
        .stop("a", "", &answer("pass", &[], &[("F1", "fixed")]));
    assert_eq!(harness.standing(), Standing::Verified);
}

#[test]
fn parked_work_that_moves_to_another_file_stays_unverified() {
    let mut harness = Harness::failed_once("");
    harness.stop("a", "F1 ask-user: may I?", &Script::default());
    harness.prompt("a").write(1, 0).write(2, 1);
    assert_unverified!(
        harness.stop("a", "", &answer("pass", &[], &[])),
        Unverified::SetAside(_)
    );
    assert_eq!(harness.proofs, []);
}

#[test]
fn parked_work_that_the_user_undoes_holds_nothing() {
    let mut harness = Harness::failed_once("");
    harness.stop("a", "F1 parked: later", &Script::default());
    assert_eq!(harness.write(1, 0).standing(), Standing::Clean);
    assert_eq!(harness.ledger.alerts(), []);
    harness
        .prompt("a")
        .write(2, 1)
        .stop("a", "", &answer("pass", &[], &[]));
    assert_eq!(harness.standing(), Standing::Verified);
}

#[test]
fn a_later_round_holds_a_new_p2_only_in_what_has_changed() {
    for (severity, file, holds) in [
        ("P2", "file2", true),
        ("P2", "file1", false),
        ("P1", "file1", true),
    ] {
        let mut script = answer("fail", &[severity], &[("F1", "fixed")]);
        script.answer = script
            .answer
            .replace(r#""fix":"#, &format!(r#""file":"{file}","fix":"#));
        let mut harness = Harness::failed_once("");
        match harness.write(2, 1).stop("a", "F1 fixed: done", &script) {
            Action::End(ending) => {
                let told = ending.for_user(&harness.contract).unwrap();
                assert!(!holds, "{severity} in {file}: {told}");
                assert!(told.ends_with("F2 [P2] file1 Bad P2"), "{told}");
            }
            action => assert!(holds, "{severity} in {file}: {action:?}"),
        }
    }
}

#[test]
fn a_round_that_judged_nothing_does_not_make_a_p2_late() {
    let mut harness = Harness::new("gate.on_unavailable = 'block'");
    harness
        .prompt("a")
        .write(1, 1)
        .stop("a", "", &Script::default());
    let action = harness.stop("a", "", &answer("pass", &["P2"], &[]));
    assert!(
        matches!(action, Action::Block(Block::Findings { round: 2, .. })),
        "{action:?}"
    );
}

#[test]
fn a_second_session_shares_a_failure_instead_of_asking_again() {
    let mut harness = Harness::new("");
    harness
        .prompt("a")
        .prompt("b")
        .write(1, 1)
        .stop("a", "", &answer("fail", &["P0"], &[]));
    assert!(matches!(
        harness.stop("b", "", &Script::default()),
        Action::Block(Block::Findings { round: 0, .. })
    ));
    assert_eq!(harness.assignments.len(), 1);
}

#[test]
fn work_of_overlapping_turns_is_reviewed_once() {
    let mut harness = Harness::new("");
    harness
        .prompt("early")
        .write(1, 1)
        .prompt("a")
        .prompt("late")
        .write(1, 2);
    harness.stop("a", "", &answer("pass", &[], &[]));
    assert_eq!(
        harness.assignments[0].change,
        Change::of("file1", None, Some(Entry::file("file1 version2")))
    );

    for turn in ["late", "early"] {
        let action = harness.stop(turn, "", &Script::default());
        assert!(matches!(action, Action::End(Ending::Quiet)), "{action:?}");
    }
}

#[test]
fn a_turn_is_not_held_for_what_another_has_not_finished() {
    let mut harness = Harness::new("");
    harness.prompt("early").write(1, 1).prompt("a").write(2, 1);
    let action = harness.stop("a", "", &answer("pass", &[], &[]));
    assert!(
        matches!(action, Action::End(Ending::Passed { .. })),
        "{action:?}"
    );
    assert_eq!(
        Vec::from_iter(harness.assignments[0].change.paths()),
        [&"file2".into()]
    );
    assert_eq!(harness.standing(), Standing::Unverified);
}

#[test]
fn undone_work_is_not_unverified_until_its_content_returns() {
    let mut harness = Harness::new("");
    assert_unverified!(
        harness
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &Script::default()),
        Unverified::Unavailable { .. }
    );
    assert_eq!(harness.write(1, 0).standing(), Standing::Clean);
    assert_eq!(harness.write(1, 1).standing(), Standing::Unverified);
    assert_unverified!(
        harness
            .prompt("a")
            .write(2, 1)
            .stop("a", "", &answer("pass", &[], &[])),
        Unverified::CoolingDown(_)
    );
}

#[test]
fn a_revert_ends_the_findings() {
    let mut harness = Harness::failed_once("");
    let action = harness.write(1, 0).stop("a", "", &Script::default());

    assert!(matches!(action, Action::End(Ending::Reverted)));
    assert_eq!(harness.standing(), Standing::Clean);
    assert_eq!(harness.ledger.findings().count(), 0);
    assert_eq!(harness.ledger.alerts(), []);
}

#[test]
fn a_check_blocks_once_and_then_forbids_a_pass() {
    let mut harness = Harness::new("gate.checks = ['test']");
    let script = Script {
        check_fails: true,
        ..answer("pass", &[], &[])
    };
    harness.prompt("a").write(1, 1);
    assert!(matches!(
        harness.stop("a", "", &script),
        Action::Block(Block::Checks(_))
    ));
    assert!(harness.assignments.is_empty());
    assert_unverified!(harness.stop("a", "", &script), Unverified::CheckFails(_));
    assert_eq!(harness.assignments.len(), 1);
    assert_eq!(harness.proofs, []);
}

#[test]
fn without_a_reviewer_or_a_check_nothing_is_verified() {
    let mut harness = Harness::new("reviewer.agent = 'none'");
    assert_unverified!(
        harness
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &Script::default()),
        Unverified::NothingChecked
    );
}

#[test]
fn a_broken_rule_fails_whatever_the_verdict() {
    let mut harness = Harness::new("reviewer.rules = ['No unwrap.']\nreviewer.checklist = true");
    let with_rule = |status| Script {
        answer: answer("pass", &[], &[]).answer.replace(
            r#""rules":[]"#,
            &format!(r#""rules":[{{"n":1,"status":"{status}","evidence":"e"}}]"#),
        ),
        ..Script::default()
    };
    assert!(matches!(
        harness
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &with_rule("broken")),
        Action::Block(_)
    ));
    assert!(matches!(
        harness.write(1, 2).stop("a", "", &with_rule("broken")),
        Action::Block(_)
    ));
    assert_eq!(harness.ledger.findings().count(), 1);
    assert!(matches!(
        harness.write(1, 3).stop("a", "", &with_rule("met")),
        Action::End(Ending::Passed { .. })
    ));
    assert_unverified!(
        harness
            .prompt("a")
            .write(1, 4)
            .stop("a", "", &answer("pass", &[], &[])),
        Unverified::Inconclusive(_)
    );
}

#[test]
fn waiving_the_last_blocking_finding_waives_its_change() {
    let mut harness = Harness::failed_once("");
    let contract = harness.contract.clone();
    let mut waive =
        |id| harness.track(|tracker| tracker.waive(&contract, &[FindingId(id)], "By design."));
    assert_eq!(waive(7).unwrap_err(), UnknownFinding(FindingId(7)));
    assert_eq!(waive(1).unwrap().1.unwrap().basis, Basis::Waived);
    assert!(matches!(
        harness.stop("a", "", &Script::default()),
        Action::End(Ending::Quiet)
    ));
    assert_eq!(harness.standing(), Standing::Clean);
}

#[test]
fn many_findings_fit_the_limit_with_instructions_first() {
    let mut harness = Harness::new("");
    let finding = |n| json!({"severity": "P1", "title": format!("{n} \x1b{}", "가".repeat(500)), "scenario": "s", "fix": "f"});
    let findings: Vec<_> = (0..200).map(finding).collect();
    let answer =
        json!({"findings": findings, "earlier": [], "rules": [], "summary": "", "verdict": "fail"})
            .to_string();
    let script = Script {
        answer,
        ..Script::default()
    };

    let action = harness.prompt("a").write(1, 1).stop("a", "", &script);
    let Action::Block(block) = action else {
        panic!("expected a block, got {action:?}");
    };

    let text = block.for_implementer(&harness.contract, 7000);
    assert!(text.len() <= 7000);
    assert!(!text.contains('\x1b'));
    assert!(text.find("`F1 disputed:").unwrap() < 1000);
    assert!(text.ends_with("Only their titles fit here."));
}
