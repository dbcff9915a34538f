//! A check that is red holds a turn once, and runs once on each content.

use crate::support::{Lab, pass, replay::codex};

/// A project whose check counts its runs, and fails with what `~/failures` holds unless that is empty.
fn lab() -> Lab {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.write(
        "check",
        "echo >> ~/runs; cat ~/failures; echo \"finished in 0.$$s\"; ! test -s ~/failures",
    );
    lab.write("failures", "test_old failed\n");
    lab.peek("config set gate.checks '[\"sh ~/check\"]'");
    lab
}

#[test]
fn a_failure_holds_once_and_the_work_is_still_reviewed() {
    let lab = lab();
    let turn = lab.turn();
    turn.shell("echo x >> a.txt")
        .stop()
        .assert_held_by("test_old");
    turn.say("It failed before too.")
        .assert_ends_with("It has been red since 20");
    assert_eq!(lab.read("runs").len(), 1);
    assert!(
        lab.peek("status")
            .contains("ago. The check `sh ~/check` failed.")
    );

    lab.turn()
        .shell("echo y >> b.txt")
        .stop()
        .assert_ends_with("reviewed all the same");
    assert_eq!(lab.read("runs").len(), 2);
    assert_eq!(lab.state(), "unverified");
    lab.requests::<2>();
}

#[test]
fn a_new_failure_holds_again_and_so_does_one_that_comes_back() {
    let lab = lab();
    let edit = || {
        let turn = lab.turn();
        let first = turn.shell("echo x >> a.txt").stop();
        turn.stop();
        first
    };
    edit().assert_held_by("test_old");
    lab.write("failures", "test_old failed\ntest_new failed\n");
    edit().assert_held_by("test_new");
    lab.write("failures", "test_new failed\n");
    edit().assert_ends_with("NOT verified");
    lab.write("failures", "");
    edit().assert_ends_with("verified: codex");
    lab.write("failures", "test_old failed\n");
    edit().assert_held_by("test_old");
}

#[test]
fn a_request_runs_a_failed_check_again() {
    let lab = lab();
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("test_old");
    lab.write("failures", "");
    assert!(lab.peek("review").contains("Verified"));
    assert_eq!(lab.read("runs").len(), 2);
}

#[test]
fn a_failure_that_only_the_user_has_seen_still_holds_the_implementer() {
    let lab = lab();
    lab.sh("echo x >> b.txt");
    assert!(
        lab.run("codex-peek review")
            .exits(1)
            .contains("no reviewer was asked")
    );
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("test_old");
}

#[test]
fn a_check_that_is_not_installed_is_called_that() {
    let lab = lab();
    lab.peek("config set gate.checks '[\"A=1 true && no-such-runner --all\", \"cd sub && ./elsewhere\"]'");
    let reply = lab.turn().shell("echo x >> a.txt").stop();
    assert!(
        reply
            .told()
            .contains("--all` needs a program that is not installed"),
        "{reply:?}"
    );
    let diagnosis = lab.run("codex-peek doctor").exits(1);
    assert!(
        diagnosis.contains("needs no-such-runner, which is not installed"),
        "{diagnosis}"
    );
    assert!(!diagnosis.contains("elsewhere"), "{diagnosis}");
}

#[test]
fn stats_tell_how_long_turns_waited_and_what_reviews_cost() {
    let lab = lab();
    lab.peek("config set reviewer.agent claude");
    lab.script("claude", &[crate::support::replay::claude(&pass())]);
    let turn = lab.turn();
    turn.shell("echo x >> a.txt")
        .stop()
        .assert_held_by("test_old");
    turn.stop();
    lab.turn().shell("echo x >> a.txt").stop();
    lab.turn().stop().assert_silent();

    let stats = lab.json("stats");
    assert_eq!(
        [&stats["turns"], &stats["turns_held"], &stats["priced"]],
        [2, 1, 2]
    );
    assert!(stats["waited"]["total"].as_u64().unwrap() > 0);
    assert!(
        lab.peek("stats")
            .contains("sent back to work: 1 of 2 turns")
    );
}

#[test]
fn a_file_that_was_only_touched_does_not_run_the_check_again() {
    let lab = lab();
    let turn = lab.turn();
    turn.shell("echo x >> a.txt")
        .stop()
        .assert_held_by("test_old");
    turn.shell("touch -d 2020-01-01 b.txt")
        .stop()
        .assert_ends_with("NOT verified");
    assert_eq!(lab.read("runs").len(), 1);
}
