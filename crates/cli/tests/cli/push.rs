//! Nothing leaves unreviewed, and where something has, the user hears what the remote holds.

use serde_json::json;

use crate::support::{
    Lab, Reply, fail,
    host::Session,
    pass,
    replay::{codex, recorded},
};

const REMOTE: &str =
    "git init -q --bare ~/remote; git remote add origin ~/remote; git push -qu origin main
    rm -r .git/logs/refs/remotes";
const FAULT: &str = "echo 'divide(total, zero)' >> a.txt; git commit -qam fault";
const FIX: &str = "sed -i 's/divide(total, zero)/share(total, people)/' a.txt";

/// Runs `line` unless the hook denies it.
fn attempt(lab: &Lab, turn: &Session<'_>, line: &str) -> Reply {
    let reply = turn.tool("Bash", json!({"command": line}));
    if reply.held().is_empty() {
        lab.sh(line);
    }
    reply
}

#[test]
fn a_push_is_denied_until_its_work_has_passed_and_the_stop_asks_no_more() {
    let lab = Lab::replaying(REMOTE, &[codex(fail()), codex(pass())]);
    let turn = lab.turn();
    turn.shell(FAULT);
    attempt(&lab, &turn, "git push").assert_held_by("Crashes on empty input");
    attempt(&lab, &turn, "gh pr create --fill").assert_held_by("The push was not run");

    turn.shell(FIX);
    attempt(&lab, &turn, "git push").assert_held_by("a version of a.txt that never passed");
    attempt(&lab, &turn, "git commit -qam fix && git push -q").assert_silent();
    turn.say("F1 fixed: yes").assert_silent();
    assert_eq!(lab.state(), "verified");
    lab.requests::<2>();
}

#[test]
fn many_pushes_in_one_turn_do_not_use_up_its_rounds() {
    let lab = Lab::replaying(REMOTE, &[codex(pass())]);
    let turn = lab.turn();
    for number in 0..4 {
        turn.shell(&format!(
            "echo 'step({number})' >> a.txt; git commit -qam step"
        ));
        attempt(&lab, &turn, "git push -q").assert_ends_with("verified: codex");
    }
    attempt(&lab, &turn, "git push -q").assert_silent();
    lab.requests::<4>();
}

#[test]
fn a_dispute_is_heard_at_the_next_push_and_parking_lets_nothing_out() {
    let lab = Lab::replaying(REMOTE, &[codex(fail()), codex(pass())]);
    let turn = lab.turn();
    attempt(&lab, turn.shell(FAULT), "git push").assert_held_by("F1");
    turn.log("assistant", "F1 parked: later".into());
    attempt(&lab, &turn, "git push").assert_held_by("Do not try it again");
    turn.log("assistant", "F1 disputed: it cannot be empty".into());
    attempt(&lab, &turn, "git push -q").assert_ends_with("verified: codex");
}

#[test]
fn work_on_a_branch_that_is_not_checked_out_is_not_pushed() {
    let lab = Lab::replaying(REMOTE, &[codex(pass())]);
    let turn = lab.turn();
    turn.shell(&format!(
        "git switch -qc topic; {FAULT}; git switch -q main"
    ));
    attempt(&lab, &turn, "git push origin topic").assert_held_by("never passed");
    attempt(&lab, &turn, "git push -q origin main").assert_silent();
}

#[test]
fn a_command_that_writes_and_pushes_is_followed_by_what_the_remote_holds() {
    let lab = Lab::replaying(REMOTE, &[codex(fail()), codex(pass())]);
    let turn = lab.turn();
    turn.shell(&format!("{FAULT}; git push -q"))
        .stop()
        .assert_held_by("F1");
    let reply = turn
        .shell(&format!("{FIX}; git commit -qam fix"))
        .say("F1 fixed: yes");
    reply.assert_ends_with("The remote branch origin/main is NOT verified: the version of a.txt");

    let reply = lab
        .turn()
        .shell("echo more >> b.txt; git commit -qam more; git push -q")
        .stop();
    reply.assert_ends_with("origin/main has no work without a pass");
}

#[test]
fn without_a_reviewer_the_contract_decides_and_the_user_is_told_twice() {
    for (choice, is_pushed) in [("warn", true), ("block", false)] {
        let lab = Lab::replaying(REMOTE, &[recorded("codex-usage-limit.jsonl", 1)]);
        lab.peek(&format!("config set gate.on_unavailable {choice}"));
        let turn = lab.turn();
        let reply = attempt(&lab, turn.shell(FAULT), "git push -q");
        assert_eq!(reply.held().is_empty(), is_pushed);
        assert!(reply.told().contains("usage limit"), "{reply:?}");
        assert!(turn.stop().told().contains("usage limit"));
    }
}

#[test]
fn a_check_stops_a_push_only_if_this_turn_has_made_it_red() {
    let lab = Lab::replaying(
        &format!("{REMOTE}; codex-peek config set gate.checks '[\"false\"]'"),
        &[codex(pass())],
    );
    let turn = lab.turn();
    attempt(&lab, turn.shell(FAULT), "git push").assert_held_by("does not pass");
    attempt(&lab, &turn, "git push").assert_held_by("Do not try it again");
    turn.stop().assert_ends_with("NOT verified");
    attempt(&lab, &lab.turn(), "git push -q").assert_ends_with("The push goes ahead");
}

#[test]
fn it_can_be_turned_off() {
    let lab = Lab::replaying(
        &format!("{REMOTE}; codex-peek config set gate.before_push false"),
        &[codex(fail())],
    );
    let turn = lab.turn();
    attempt(&lab, turn.shell(FAULT), "git push -q").assert_silent();
    assert!(turn.stop().told().contains("origin/main is NOT verified"));
}

#[test]
fn other_commands_before_a_push_hide_nothing() {
    let lab = Lab::replaying(REMOTE, &[codex(pass())]);
    let turn = lab.turn();
    turn.shell(&format!(
        "git switch -qc topic; {FAULT}; git tag v1; git switch -q main"
    ));
    for line in [
        "git branch --show-current && git push origin topic",
        "git merge topic && git push",
        "git switch topic && git push origin HEAD",
        "git push --all",
        "git push --tags origin",
    ] {
        attempt(&lab, &turn, line).assert_held_by("never passed");
    }
    attempt(
        &lab,
        &turn,
        "git switch -qc other && git push -q origin other",
    )
    .assert_silent();
}

#[test]
fn an_outage_does_not_let_an_open_finding_out() {
    let lab = Lab::replaying(
        REMOTE,
        &[codex(fail()), recorded("codex-usage-limit.jsonl", 1)],
    );
    let turn = lab.turn();
    attempt(&lab, turn.shell(FAULT), "git push").assert_held_by("F1");
    attempt(&lab, turn.shell("echo more >> b.txt"), "git push")
        .assert_held_by("No review has closed F1");
}

#[test]
fn a_red_check_costs_no_second_review_and_a_new_failure_stops_the_push() {
    let lab = Lab::replaying(
        &format!("{REMOTE}; codex-peek config set gate.checks '[\"cat ~/failures; false\"]'"),
        &[codex(pass())],
    );
    lab.write("failures", "test_old failed\n");
    let turn = lab.turn();
    turn.shell(FAULT).stop().assert_held_by("test_old");
    turn.stop().assert_ends_with("reviewed all the same");
    let turn = lab.turn();
    for _ in 0..4 {
        attempt(&lab, &turn, "git push -q").assert_ends_with("The push goes ahead");
    }
    lab.requests::<1>();

    lab.write("failures", "test_old failed\ntest_new failed\n");
    turn.shell("echo more >> b.txt; git commit -qam more");
    attempt(&lab, &turn, "git push").assert_held_by("test_new");
    attempt(&lab, &turn, "git push").assert_held_by("No earlier turn saw that failure");
}

#[test]
fn what_an_interrupted_turn_has_pushed_is_told_with_the_next_review() {
    let lab = Lab::replaying(REMOTE, &[codex(pass())]);
    lab.turn()
        .shell(&format!("{FAULT}; git push -q; sleep 1"))
        .send("SessionEnd", json!({"reason": "other"}));
    let reply = lab.turn().shell(FIX).stop();
    reply.assert_ends_with("The remote branch origin/main is NOT verified");
}
