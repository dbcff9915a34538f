//! Turns, reviews and waivers, on each store.

use codex_peek_bridge_core::{
    AgentError, Bridge, ErrorKind, Question, Reply, ReviewOptions, ToolUse,
};
use codex_peek_contract::{FindingId, Mode, Outcome};
use jiff::Timestamp;

use crate::lab::{Lab, fail, pass};

#[test]
fn a_turn_is_held_until_its_fault_is_fixed() {
    for lab in Lab::each() {
        lab.reviewer.will_answer([fail(), pass()]);
        lab.prompt("Count on");
        lab.write("one\nfault\n");
        let held = lab.stop("Done.");
        assert!(held.holds());
        assert!(held.for_implementer[0].contains("F1"), "{held:?}");
        assert_eq!(lab.ledger().debt().len(), 1);

        lab.write("one\ntwo\n");
        let passed = lab.stop("F1 fixed: it counts now");
        assert!(!passed.holds());
        assert!(passed.is_verified(), "{passed:?}");
        assert!(lab.ledger().debt().is_empty());
        assert_eq!(
            lab.store
                .proofs_since(&lab.checkout, Timestamp::MIN)
                .unwrap()
                .len(),
            1
        );

        let first_request = &lab.reviewer.requests()[0];
        assert!(first_request.contains("Count on"));
        assert!(first_request.contains("+fault"));
    }
}

#[test]
fn the_users_own_edit_during_a_turn_that_only_reads_is_named_and_not_reviewed() {
    for lab in Lab::each() {
        lab.prompt("Explain");
        lab.write_by_hand("mine\n");
        let reply = lab.stop("It counts.");
        assert!(!reply.is_verified());
        assert!(reply.for_user[0].contains("NOT reviewed"), "{reply:?}");
        assert!(lab.ledger().debt().is_empty());
    }
}

#[test]
fn a_stop_without_a_prompt_is_not_verified() {
    for lab in Lab::each() {
        lab.write_by_hand("unseen\n");
        assert!(lab.stop("Done.").is_unverified);
    }
}

#[test]
fn a_reviewer_that_is_unavailable_leaves_the_work_unverified() {
    for lab in Lab::each() {
        lab.reviewer
            .will_answer([Err(AgentError::Quota("until Monday".into()))]);
        lab.prompt("Go");
        lab.write("two\n");
        let reply = lab.stop("Done.");
        assert!(!reply.holds());
        assert!(reply.is_unverified);
        assert!(reply.for_user[0].contains("until Monday"), "{reply:?}");
        assert_eq!(lab.ledger().debt().len(), 1);
    }
}

#[test]
fn an_interrupted_turn_leaves_debt_that_a_review_ends() {
    for lab in Lab::each() {
        lab.reviewer.will_answer([pass()]);
        lab.prompt("Go");
        lab.write("two\n");
        assert!(lab.gate.interrupt(&lab.caller()).unwrap());

        let result = lab
            .gate
            .review(&lab.checkout, &ReviewOptions::default(), &())
            .unwrap();
        assert_eq!(result.outcome, Some(Outcome::Pass));
        assert!(result.proof.is_some());
        assert!(lab.ledger().debt().is_empty());
    }
}

#[test]
fn a_waiver_lets_a_held_turn_end() {
    for lab in Lab::each() {
        lab.reviewer.will_answer([fail()]);
        lab.prompt("Go");
        lab.write("fault\n");
        assert!(lab.stop("Done.").holds());

        let unknown = lab
            .gate
            .waive(&lab.checkout, &[FindingId(2)], "by design")
            .unwrap_err();
        assert_eq!(unknown.kind(), ErrorKind::Invalid);
        let waiver = lab
            .gate
            .waive(&lab.checkout, &[FindingId(1)], "by design")
            .unwrap();
        assert!(waiver.proof.is_some());
        assert_eq!(lab.stop("Done."), Reply::default());
    }
}

#[test]
fn a_plan_is_reviewed_only_in_a_mode_that_asks_for_it() {
    for lab in Lab::each() {
        let present = || {
            lab.gate
                .before_tool(&lab.caller(), ToolUse::Plan("Delete everything."))
        };
        assert_eq!(present(), Reply::default());

        lab.gate
            .contract_editor(&lab.checkout)
            .set_mode(Mode::PlanCode)
            .unwrap();
        lab.reviewer.will_answer([fail()]);
        assert!(present().holds());
        assert!(lab.reviewer.requests()[0].contains("Delete everything."));
    }
}

#[test]
fn an_agents_failure_has_a_kind() {
    let lab = Lab::on_sqlite();
    let bridge = Bridge::new(lab.gate.environment().clone()).with_reviewer(lab.reviewer.clone());
    let project = bridge.project(lab.checkout.root()).unwrap();
    let question = Question {
        text: "Why?".into(),
        allow_new: true,
        network: false,
    };
    for (failure, kind) in [
        (AgentError::Quota(String::new()), ErrorKind::Quota),
        (AgentError::Login(String::new()), ErrorKind::Login),
        (AgentError::Missing("codex".into()), ErrorKind::NotInstalled),
        (AgentError::ThreadBusy, ErrorKind::Busy),
    ] {
        lab.reviewer.will_answer([Err(failure)]);
        assert_eq!(project.ask(&question, &()).unwrap_err().kind(), kind);
    }
}
