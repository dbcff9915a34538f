//! Unreviewed work stays owed, whatever git, the user or a background task does with it.

use serde_json::json;

use crate::support::{Lab, fail, pass, replay::codex};

/// Upstream changes the first line of a long file, so that it merges with a change at the end.
const UPSTREAM: &str = "seq 20 > a.txt; git commit -qam long; git clone -q . ../up; git remote add origin ../up
    git fetch -q; git branch -qu origin/main; (cd ../up; sed -i 1s/1/theirs/ a.txt; git commit -qam theirs)";

fn interrupted(prepare: &str, work: &str) -> Lab {
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    lab.turn()
        .shell(work)
        .send("SessionEnd", json!({"reason": "other"}));
    lab
}

#[test]
fn a_pull_over_a_failed_commit_does_not_end_it() {
    for pull in ["git pull -q --rebase", "git pull -q --no-rebase --no-edit"] {
        let lab = Lab::replaying(UPSTREAM, &[codex(fail())]);
        let turn = lab.turn();
        turn.shell("sed -i /20/d a.txt; git commit -qam mine")
            .stop()
            .assert_held_by("F1");
        turn.shell(pull)
            .say("F1 fixed: pulled")
            .assert_held_by("F1");
        assert_eq!(lab.state(), "unverified", "{pull}");
    }
}

#[test]
fn a_stash_that_is_popped_after_a_pull_is_owed_again() {
    let lab = interrupted(UPSTREAM, "echo mine >> a.txt");
    lab.sh("git stash -q; git pull -q");
    lab.turn()
        .shell("echo x >> b.txt")
        .stop()
        .assert_ends_with("verified");
    lab.sh("git stash pop -q");
    assert_eq!(lab.state(), "unverified");
    lab.peek("review");
    assert!(lab.requests::<2>()[1].contains("+mine"));
    assert_eq!(lab.state(), "verified");
}

#[test]
fn a_failed_change_that_is_stashed_and_popped_has_its_findings_again() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let mut turn = lab.turn();
    turn.shell("echo mine >> a.txt").stop().assert_held_by("F1");
    turn.shell("git stash -q")
        .stop()
        .assert_ends_with("left in the stash");
    turn.again()
        .shell("git stash pop -q")
        .stop()
        .assert_held_by("F1");
    let [_] = lab.requests();
}

#[test]
fn verifying_the_files_counts_submodules_as_a_range_does() {
    let library = "git init -q ../lib; (cd ../lib; echo x > x.txt; git add .; git commit -qm x)
        git branch base; git branch -qu base; git submodule add -q ../lib lib; git commit -qm lib";
    let lab = Lab::replaying(library, &[]);
    for (step, path) in [
        ("true", "uncovered    lib/x.txt\n"),
        ("git submodule deinit -q -f lib", "uncovered    lib\n"),
    ] {
        lab.sh(step);
        for range in ["", "base"] {
            assert!(
                lab.run(&format!("codex-peek proof verify {range}"))
                    .exits(1)
                    .contains(path),
                "{step} {range}"
            );
        }
    }
}

#[test]
fn debt_follows_a_file_that_the_user_moves() {
    let lab = interrupted("", "echo mine > new.txt");
    lab.sh("mv new.txt sub/moved.txt");
    lab.turn()
        .shell("echo x >> b.txt")
        .stop()
        .assert_ends_with("verified");
    let [request] = lab.requests();
    assert!(request.contains("sub/moved.txt"), "{request}");
    assert!(request.contains("+mine"), "{request}");
}

#[test]
fn a_question_does_not_make_the_gate_forget_a_background_task() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let mut turn = lab.turn();
    turn.shell("true").stop_with_task("shell").assert_silent();
    lab.sh("echo late >> a.txt");
    turn.again().stop().assert_silent();
    turn.send(
        "UserPromptSubmit",
        json!({"prompt": "<task-notification>\n<task-id>t</task-id>\n</task-notification>"}),
    );
    turn.stop().assert_held_by("F1");
    assert!(lab.requests::<1>()[0].contains("+late"));
}

#[test]
fn work_that_meets_a_damaged_contract_is_owed_once_that_is_mended() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let turn = lab.turn();
    turn.shell("echo x >> a.txt; echo '[' >> \"$(codex-peek config path)\"")
        .stop()
        .assert_ends_with("NOT verified");
    lab.sh("sed -i '$d' \"$(codex-peek config path)\"");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_committed_downgrade_of_a_submodule_is_reviewed() {
    let library =
        "git init -q ../lib; (cd ../lib; for v in old new; do echo $v > x.txt; git add .; git commit -qm $v; done)
        git submodule add -q ../lib lib; git commit -qm lib";
    let lab = Lab::replaying(library, &[codex(fail())]);
    lab.turn()
        .shell("git -C lib checkout -q HEAD~; git commit -qam downgrade")
        .stop()
        .assert_held_by("F1");
    assert!(lab.requests::<1>()[0].contains("+old"));
}

#[test]
fn a_commit_that_the_turn_made_in_a_clone_and_pulled_is_reviewed() {
    let lab = Lab::replaying("", &[codex(fail())]);
    // Git dates commits in whole seconds. The sleep dates this one after the turn's start.
    let work = "sleep 1.1; git clone -q . ../clone; (cd ../clone; echo mine >> a.txt; git commit -qam x); git pull -q ../clone";
    lab.turn().shell(work).stop().assert_held_by("F1");
}

#[test]
fn a_commit_from_a_worktree_that_is_gone_is_reviewed_when_it_is_merged() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let work = "git worktree add -q ../side; (cd ../side; echo mine >> a.txt; git commit -qam x); git worktree remove ../side";
    lab.turn()
        .shell(work)
        .shell("git merge -q side")
        .stop()
        .assert_held_by("F1");
}

#[test]
fn a_file_that_becomes_ignored_is_not_sent() {
    let lab = Lab::replaying("echo private > notes.txt", &[codex(pass())]);
    lab.turn()
        .shell("echo notes.txt >> .gitignore")
        .stop()
        .assert_ends_with("verified");
    assert!(!lab.requests::<1>()[0].contains("private"));
}
