//! A project keeps its gate when it is renamed or moved.

use serde_json::json;

use crate::support::{Lab, fail, pass, replay::codex};

/// A project with failed work, and the id of a run that is not applied yet.
fn with_history() -> (Lab, String) {
    let lab = Lab::replaying(
        "touch -d 2024-01-01 a.txt b.txt sub/c.txt",
        &[codex(fail()), codex(pass())],
    );
    let turn = lab.turn();
    turn.shell("echo fault > new.txt")
        .stop()
        .assert_held_by("F1");
    turn.send("SessionEnd", json!({}));
    let run = lab.delegate_script("echo theirs >> b.txt");
    (lab, run)
}

#[test]
fn a_renamed_repository_keeps_its_contract_debt_and_runs() {
    let (mut lab, run) = with_history();
    for name in ["renamed", "repo"] {
        lab.sh(&format!("mv \"$PWD\" ~/{name}"));
        lab.repo = lab.home.join(name);
        let mut session = lab.session();
        assert!(session.prompt("Hello").told().contains("has moved from"));
        session.stop().assert_silent();
        let status = lab.json("status");
        assert_eq!(status["debt"], json!(["new.txt"]));
        assert_eq!(status["findings"][0]["id"], "F1");
    }
    lab.peek(&format!("run apply {run}"));
    lab.peek("review");
    assert!(lab.requests::<2>()[1].contains("+fault"));
}

#[test]
fn so_does_one_in_a_home_that_has_moved() {
    let (mut lab, run) = with_history();
    lab.sh(
        "mkdir ~/new; cp -a ~/.codex-peek ~/.gitconfig ~/repo ~/new; rm -rf ~/.codex-peek ~/repo",
    );
    lab.set("HOME", lab.home.join("new"));
    lab.repo = lab.home.join("new/repo");
    assert_eq!(lab.state(), "unverified");
    lab.peek(&format!("run apply {run}"));
    assert_eq!(lab.read("new/repo/b.txt"), "two\ntheirs\n");
}

#[test]
fn a_clone_in_its_place_inherits_nothing_but_is_told_of() {
    let mut lab = Lab::replaying("", &[]);
    lab.sh("git clone -q . ../clone; mkdir ../other; rm -rf ~/repo");
    lab.repo = lab.home.join("other");
    lab.session().prompt("Go").assert_silent();

    lab.repo = lab.home.join("clone");
    let mut session = lab.session();
    assert!(session.prompt("Go").told().contains("The gate is off here"));
    session.prompt("Go on").assert_silent();
    assert_eq!(lab.state(), "off");
    lab.peek("off");
    lab.session().prompt("Go").assert_silent();
}

#[test]
fn a_link_in_the_old_place_does_not_hide_the_move() {
    let (lab, _) = with_history();
    lab.sh("mv ~/repo ~/renamed; ln -s renamed ~/repo");
    assert!(
        lab.session()
            .prompt("Hello")
            .told()
            .contains("has moved from")
    );
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_backup_does_not_take_the_place_of_the_project() {
    let (mut lab, _) = with_history();
    lab.sh("cp -a ~/repo ~/backup; mv ~/repo ~/renamed");
    lab.repo = lab.home.join("backup");
    assert_eq!(lab.state(), "off");
    lab.repo = lab.home.join("renamed");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_turn_that_renames_its_repository_is_reviewed() {
    let lab = Lab::replaying(
        "touch -d 2024-01-01 a.txt b.txt sub/c.txt",
        &[codex(fail())],
    );
    let mut turn = lab.turn();
    turn.shell("echo fault > new.txt; mv ~/repo ~/renamed");
    turn.cwd = lab.home.join("renamed");
    turn.stop().assert_held_by("F1");
}
