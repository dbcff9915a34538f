//! With `gate.wait = false` a turn ends at once, and its review's result comes later.

use serde_json::json;

use crate::support::{
    Lab, fail, pass,
    replay::{codex, recorded},
    wait_until,
};

/// A project whose reviewer takes each step only once `~/go` exists.
fn lab(steps: &[String]) -> Lab {
    let wait = |step: &String| format!("while [ ! -e ~/go ]; do sleep 0.02; done\n{step}");
    let steps: Vec<_> = steps.iter().map(wait).collect();
    Lab::replaying("codex-peek config set gate.wait false", &steps)
}

fn let_reviews_end(lab: &Lab) {
    lab.write("go", "");
    wait_until("the jobs have ended", || {
        !lab.peek("job list").contains("running")
    });
}

#[test]
fn findings_come_with_the_next_prompt_and_the_fix_is_reviewed_in_turn() {
    let lab = lab(&[codex(fail()), codex(pass())]);
    let mut session = lab.turn();
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("not verified yet");
    assert_eq!(lab.state(), "reviewing");
    let_reviews_end(&lab);
    assert!(lab.peek("statusline").contains("1 finding"));

    let prompted = session.prompt("Next");
    assert!(
        prompted.context().contains("Crashes on empty input"),
        "{prompted:?}"
    );
    assert!(prompted.told().contains("NOT verified"));
    session
        .shell("echo y >> a.txt")
        .say("F1 fixed: yes")
        .assert_ends_with("not verified yet");
    let_reviews_end(&lab);

    assert_eq!(lab.state(), "verified");
    assert!(
        session
            .prompt("Next")
            .told()
            .contains("in the background, codex passed 1 file")
    );
    session.stop().assert_silent();
    let [first, second] = lab.requests();
    assert!(first.contains("Make the change"));
    assert!(second.contains("Implementer (fixed): yes"));
}

#[test]
fn findings_that_come_during_a_turn_hold_its_stop() {
    let lab = lab(&[codex(fail()), codex(pass())]);
    let mut session = lab.turn();
    session.shell("echo x >> a.txt").stop();
    session.again();
    let_reviews_end(&lab);
    session.stop().assert_held_by("Crashes on empty input");
    session
        .say("F1 disputed: no")
        .assert_ends_with("not verified yet");
    let_reviews_end(&lab);
    assert_eq!(lab.state(), "verified");
}

#[test]
fn edits_made_meanwhile_go_to_the_next_review() {
    let lab = lab(&[codex(pass())]);
    let mut session = lab.turn();
    session.shell("echo first thing >> a.txt").stop();
    session
        .again()
        .shell("echo second thing >> a.txt")
        .stop()
        .assert_ends_with("not verified yet");
    session.again().shell("echo unfinished >> b.txt");
    let_reviews_end(&lab);

    let [first, second] = lab.requests();
    assert!(!first.contains("second thing"), "{first}");
    assert!(second.contains("+second thing"), "{second}");
    assert!(!second.contains("+first thing"), "{second}");
    assert!(!second.contains("+unfinished"), "{second}");
    assert_eq!(lab.json("status")["debt"], json!(["b.txt"]));
    assert!(!session.stop().told().contains("verified: "));
    let_reviews_end(&lab);
    assert_eq!(lab.state(), "verified");
}

#[test]
fn a_push_waits_for_the_running_review() {
    let lab = lab(&[codex(fail())]);
    let mut session = lab.turn();
    session.shell("echo x >> a.txt; git commit -qam x").stop();
    session.again();
    let push = session.begin(
        "PreToolUse",
        json!({"tool_name": "Bash", "tool_input": {"command": "git push"}}),
    );
    let_reviews_end(&lab);
    crate::support::Reply::of(push).assert_held_by("Crashes on empty input");
    lab.requests::<1>();
}

#[test]
fn a_failed_check_and_an_outage_are_told_too() {
    let lab = lab(&[recorded("codex-usage-limit.jsonl", 1)]);
    lab.peek("config set gate.checks '[\"echo test_a failed; false\"]'");
    let mut session = lab.turn();
    session.shell("echo x >> a.txt").stop();
    let_reviews_end(&lab);
    assert!(session.prompt("Next").context().contains("test_a failed"));
    session
        .say("That is not my doing.")
        .assert_ends_with("not verified yet");
    let_reviews_end(&lab);

    let prompted = lab.session().prompt("Hello");
    assert!(
        prompted.told().contains("hit a usage limit"),
        "{prompted:?}"
    );
    assert_eq!(prompted.context(), "");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_waived_finding_is_not_delivered_and_a_cancelled_review_verifies_nothing() {
    let lab = lab(&[codex(fail())]);
    let mut session = lab.turn();
    session.shell("echo x >> a.txt").stop();
    let_reviews_end(&lab);
    lab.peek("waive F1 by design");
    assert_eq!(session.prompt("Next").context(), "");

    lab.sh("rm ~/go");
    session.shell("echo y >> b.txt").stop();
    let id = lab.json("job list")["jobs"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    lab.run(&format!("codex-peek job cancel {id}"));
    assert_eq!(lab.state(), "unverified");
    assert!(session.prompt("Next").told().contains("NOT verified"));
}

#[test]
fn checks_that_read_a_later_version_do_not_pass_the_earlier_one() {
    let lab = lab(&[codex(pass())]);
    lab.write(
        "check",
        "while [ ! -e ~/go ]; do sleep 0.02; done; ! grep -q broken a.txt",
    );
    lab.peek("config set gate.checks '[\"sh ~/check\"]'");
    let mut session = lab.turn();
    session
        .shell("echo 'broken(thing)' >> a.txt; git commit -qam x")
        .stop();
    session.again().shell("sed -i s/broken/mended/ a.txt");
    let_reviews_end(&lab);
    lab.requests::<0>();
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
}
