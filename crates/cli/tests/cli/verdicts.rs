//! The turn's message, `status`, the alerts and `proof verify` tell one story.

use serde_json::{Value, json};

use crate::support::{Finished, Lab, answer, fail, finding, pass, replay::codex};

const OLD_LINE: &str = r#"block_on = "P1"          # P0 (worst) to P3"#;

fn silent_pass() -> String {
    codex(answer("pass", &[], &[]))
}

fn p2_at(line: u32) -> Value {
    let mut found = finding("A rare fault");
    found["severity"] = "P2".into();
    found["file"] = "long.txt".into();
    found["line"] = line.into();
    found["quote"] = format!("line {line};").into();
    found
}

#[test]
fn a_new_p2_in_round_two_holds_only_near_the_lines_that_changed() {
    for (line, holds) in [(30, true), (5, false)] {
        let second = codex(answer("fail", &[p2_at(line)], &["F1"]));
        let lab = Lab::replaying("", &[codex(answer("pass", &[p2_at(1)], &[])), second]);
        let turn = lab.turn();
        turn.shell("seq -f 'line %g;' 40 > long.txt")
            .stop()
            .assert_held_by("F1 [P2]");
        let reply = turn
            .shell("sed -i '31a more' long.txt")
            .say("F1 fixed: yes");
        if holds {
            reply.assert_held_by("F2 [P2]");
        } else {
            reply.assert_ends_with("F2 [P2] long.txt:5 A rare fault");
            assert_eq!(lab.state(), "verified");
        }
    }
}

#[test]
fn the_old_default_is_taken_out_of_a_contract_once() {
    let lab = Lab::replaying("", &[]);
    let contract = lab.peek("config path");
    let write_old = || {
        std::fs::write(
            contract.trim(),
            format!("verify = 'code'\n[gate]\n{OLD_LINE}\n"),
        )
        .unwrap()
    };
    write_old();
    assert!(lab.session().prompt("Go").told().contains("P2 now hold"));
    lab.session().prompt("Go").assert_silent();
    assert_eq!(lab.peek("config get gate.block_on"), "P2\n");
    assert_eq!(lab.json("status")["alerts"][0]["kind"], "contract");

    write_old();
    assert_eq!(lab.peek("config get gate.block_on"), "P1\n");
}

#[test]
fn a_severity_that_the_user_chose_stays() {
    let lab = Lab::replaying("", &[]);
    lab.write("team.toml", &format!("[gate]\n{OLD_LINE}\n"));
    for choose in ["config set gate.block_on P1", "config import ../team.toml"] {
        lab.peek(choose);
        assert_eq!(lab.peek("config get gate.block_on"), "P1\n", "{choose}");
    }
}

#[test]
fn parked_work_has_no_proof_until_the_user_waives_it() {
    let lab = Lab::replaying("", &[codex(fail()), silent_pass()]);
    let mut turn = lab.turn();
    turn.shell("echo fault >> a.txt")
        .stop()
        .assert_held_by("F1");
    turn.say("F1 parked: later")
        .assert_ends_with("NOT verified");
    let later = turn.again().shell("echo fine >> b.txt").stop();
    later.assert_ends_with("NOT verified. F1 is parked");
    later.assert_ends_with("Apart from that, codex passed 1 file.");
    assert_eq!(lab.state(), "unverified");
    assert!(
        lab.run("codex-peek proof verify")
            .exits(1)
            .starts_with("uncovered    a.txt\nreviewed     b.txt")
    );
    lab.run("codex-peek review").exits(1);

    lab.peek("waive F1: a known limit");
    assert_eq!(lab.state(), "clean");
    assert!(
        lab.peek("proof verify")
            .starts_with("waived       a.txt\nreviewed     b.txt")
    );
}

#[test]
fn hand_edits_that_failed_stay_failed_and_hold_no_other_turn() {
    let lab = Lab::replaying(
        "echo fault >> sub/c.txt; echo x >> a.txt",
        &[codex(fail()), silent_pass()],
    );
    lab.run("codex-peek review").exits(1);
    lab.sh("echo y >> a.txt");
    assert_eq!(lab.state(), "unverified");

    lab.turn()
        .shell("echo z >> b.txt")
        .stop()
        .assert_ends_with("NOT verified. F1 needs your decision");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt", "sub/c.txt"]));

    lab.sh("git checkout -q a.txt sub");
    assert_eq!(lab.state(), "clean");
    assert_eq!(lab.json("status")["alerts"], json!([]));
}

#[test]
fn a_second_review_of_hand_edits_sees_a_fix_in_another_file() {
    let lab = Lab::replaying("echo fault >> a.txt", &[codex(fail()), codex(pass())]);
    lab.run("codex-peek review").exits(1);
    lab.sh("echo mended > new.txt; codex-peek review; codex-peek proof verify");
    assert_eq!(lab.state(), "verified");
}

#[test]
fn work_that_is_left_on_another_branch_is_not_verified_anywhere() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let work = "git switch -qc side; echo x >> a.txt; git commit -qam x; git switch -q main; echo y >> b.txt";
    let reply = lab.turn().shell(work).stop();
    assert!(
        reply
            .told()
            .starts_with("codex-peek: NOT verified. Work on a.txt was left in"),
        "{reply:?}"
    );
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn an_applied_patch_is_owed() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let run = lab.delegate_script("echo theirs >> b.txt");
    assert!(
        lab.peek(&format!("run apply {run}"))
            .contains("NOT verified")
    );
    assert_eq!(lab.json("status")["debt"], json!(["b.txt"]));
    lab.turn()
        .shell("true")
        .stop()
        .assert_ends_with("verified: codex");
}

#[test]
fn a_reviewer_whose_sandbox_cannot_start_is_unavailable() {
    let lab = Lab::replaying(
        "echo 'bwrap: No permissions to create new namespace' > ~/no-sandbox",
        &[codex(pass())],
    );
    let cause = "codex cannot start its sandbox: bwrap: No permissions";
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with(cause);
    let [] = lab.requests();
    assert!(lab.run("codex-peek doctor").exits(1).contains(cause));
}

#[test]
fn a_waiver_in_doubt_waives_nothing() {
    let three = answer("fail", &["One", "Two", "Three"].map(finding), &[]);
    let lab = Lab::replaying("", &[codex(three)]);
    lab.turn().shell("echo x >> a.txt").stop();
    lab.run("codex-peek waive all but F3").exits(2);
    assert_eq!(lab.peek("waive 'F1,F2 are wrong'"), "Waived F1, F2.\n");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_headless_run_ends_with_its_warning() {
    for (reviewer, stops, code) in [
        ("exit 1".into(), true, 1),
        (codex(pass()), true, 0),
        (codex(pass()), false, 1),
    ] {
        let mut lab = Lab::replaying("", &[reviewer]);
        lab.set("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
        let turn = lab.turn();
        turn.shell("echo x >> a.txt");
        if stops {
            turn.stop();
        }
        let ended = Finished::of(turn.begin("SessionEnd", json!({"reason": "other"})));
        assert_eq!(ended.code, code, "{ended:?}");
        assert_eq!(
            ended.stderr.contains("NOT verified"),
            code == 1,
            "{ended:?}"
        );
    }
}

#[test]
fn an_emptied_contract_is_damage_and_not_a_gate_that_is_off() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.sh(": > \"$(codex-peek config path)\"");
    assert!(lab.session().prompt("Go").told().contains("it is empty"));
    lab.run("codex-peek rule add x").exits(4);
    lab.peek("on");
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
}

#[test]
fn a_sweep_that_fails_changes_no_result() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let stuck = "~/.codex-peek/sessions/stuck-0123456789abcdef";
    let make_due = || {
        lab.sh(&format!(
            "mkdir -p {stuck}; touch -d 2020-01-01 {stuck} ~/.codex-peek/worktrees/*/tidied"
        ))
    };
    lab.turn().stop();
    make_due();
    let reply = lab.turn().shell("echo x >> a.txt").stop();
    assert!(
        reply.told().starts_with("codex-peek: verified"),
        "{reply:?}"
    );
    reply.assert_ends_with("could not be removed");
    make_due();
    lab.sh("echo y >> b.txt; codex-peek review");
}

#[test]
fn hand_edits_that_no_reviewer_judged_are_not_cleared_by_another_pass() {
    let lab = Lab::replaying("echo fault >> a.txt", &[silent_pass(), silent_pass()]);
    lab.peek(r#"config set gate.checks '[{run = "! grep fault a.txt", paths = ["a.txt"]}]'"#);
    lab.run("codex-peek review").exits(1);
    lab.turn()
        .shell("echo z >> b.txt")
        .stop()
        .assert_ends_with("NOT verified");
    assert_eq!(lab.state(), "unverified");

    lab.sh("sed -i s/fault/fine/ a.txt; git commit -qam x; codex-peek review");
    assert!(lab.requests::<2>()[1].contains("+fine"));
    assert_eq!(lab.state(), "verified");
}

#[test]
fn checks_alone_do_not_verify_parked_work() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let turn = lab.turn();
    turn.shell("echo fault >> a.txt")
        .stop()
        .assert_held_by("F1");
    lab.sh(r#"codex-peek config set gate.checks '["true"]'; codex-peek config set reviewer.agent none"#);
    turn.say("F1 parked: later")
        .assert_ends_with("NOT verified");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_failed_file_does_not_escape_under_the_name_of_a_generated_one() {
    let lab = Lab::replaying("", &[codex(fail()), silent_pass()]);
    let turn = lab.turn();
    turn.shell("echo fault > n.js").stop().assert_held_by("F1");
    turn.shell("mv n.js n.min.js").stop();
    assert!(lab.requests::<2>()[1].contains("F1"));
}

#[test]
fn a_generated_file_that_takes_the_name_of_source_is_shown() {
    let lab = Lab::replaying("", &[silent_pass()]);
    let mut turn = lab.turn();
    turn.shell("echo unseen > x.min.js").stop();
    turn.again().shell("mv x.min.js x.js").stop();
    assert!(lab.requests::<1>()[0].contains("+unseen"));
}

#[test]
fn what_a_turn_hides_as_build_output_or_by_the_users_own_list_is_named() {
    for (script, hidden) in [
        (
            "mkdir sub/build; echo x > sub/build/steps.py; echo build/ >> .gitignore",
            "sub/build",
        ),
        (
            "mkdir -p ~/.config/git; echo h.py >> ~/.config/git/ignore; echo x > h.py",
            "h.py",
        ),
    ] {
        let lab = Lab::replaying("", &[silent_pass()]);
        let reply = lab.turn().shell(script).shell("echo x >> a.txt").stop();
        reply.assert_ends_with(&format!("own ignore rules hide it: {hidden}."));
    }
}
