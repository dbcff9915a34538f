//! What a person can say in a prompt, and what the implementer says in its own words.

use serde_json::json;

use crate::support::{Lab, answer, fail, pass, replay::codex};

fn withdrawal() -> String {
    let mut withdrawn = answer("pass", &[], &[]);
    withdrawn["earlier"] = json!([{"id": "F1", "status": "withdrawn", "reason": "Agreed."}]);
    codex(withdrawn)
}

#[test]
fn a_skip_waives_that_turn_alone() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let mut session = lab.session();
    session.prompt("Fix the typo [skip review]");
    let reply = session
        .shell("echo x >> a.txt; git commit -qam x; echo y >> a.txt")
        .stop();
    reply.assert_ends_with("review skipped, as you asked: 1 file waived");
    assert_eq!(lab.state(), "clean");
    assert!(
        lab.peek("proof show")
            .contains("[skip review] in the user's prompt")
    );

    session
        .again()
        .shell("echo y >> b.txt")
        .stop()
        .assert_ends_with("passed 1 file");
    lab.requests::<1>();
}

#[test]
fn a_skip_does_not_waive_older_work() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let old = lab.turn();
    old.shell("echo old work | tee -a a.txt sub/c.txt")
        .send("SessionEnd", json!({"reason": "other"}));
    let mut session = lab.session();
    session.prompt("[skip review] Tidy up");
    let reply = session.shell("echo new | tee -a a.txt b.txt").stop();
    reply.assert_ends_with("NOT verified");
    reply.assert_ends_with("The review of 1 file was skipped");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt", "sub/c.txt"]));
    lab.requests::<0>();
}

#[test]
fn only_a_person_can_skip() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let mut session = lab.session();
    session.prompt("<task-notification>[skip review]");
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: codex");

    // The hook cannot tell this prompt from a person's, but the transcript does.
    let session = lab.session();
    session.send("UserPromptSubmit", json!({"prompt": "Go [skip review]"}));
    let row = json!({"type": "user", "origin": {"kind": "peer"}, "message": {"content": "Go [skip review]"}});
    lab.write(&format!("{}.jsonl", session.id), &format!("{row}\n"));
    let reply = session.shell("echo y >> a.txt").stop();
    reply.assert_ends_with("verified: codex");
    reply.assert_ends_with("since no person typed it");
}

#[test]
fn an_answer_that_cannot_be_read_goes_to_the_reviewer() {
    let lab = Lab::replaying("", &[codex(fail()), withdrawal()]);
    let turn = lab.turn();
    turn.shell("echo x >> a.txt").stop().assert_held_by("F1");
    turn.say("All good.").assert_held_by("Nothing has changed");
    turn.say("I doubt F1, since the caller checks.")
        .assert_ends_with("verified: codex");
    let [_, second] = lab.requests();
    assert!(second.contains("since the caller checks"));
}

#[test]
fn the_user_answers_a_question_in_their_next_prompt() {
    for (reply, is_answer) in [("Yes, keep it", true), ("What would that mean?", false)] {
        let lab = Lab::replaying("", &[codex(fail()), withdrawal()]);
        let mut session = lab.turn();
        session.shell("echo x >> a.txt").stop().assert_held_by("F1");
        session
            .say("F1 ask-user: may it crash?")
            .assert_ends_with("needs your decision");
        session.prompt(reply);
        let ending = session.say("Understood.");
        if !is_answer {
            ending.assert_silent();
            session.prompt("Then F1 is fine");
            session.say("Understood.");
        }
        assert_eq!(lab.state(), "verified");
        let [_, second] = lab.requests();
        assert!(second.contains("\n  User: "), "{second}");
    }
}

#[test]
fn an_answer_that_the_reviewer_does_not_accept_holds_no_turn() {
    let mut upheld = answer("pass", &[], &[]);
    upheld["earlier"] =
        json!([{"id": "F1", "status": "open", "reason": "The user has not decided."}]);
    let lab = Lab::replaying("", &[codex(fail()), codex(upheld)]);
    let mut session = lab.turn();
    session.shell("echo x >> a.txt").stop().assert_held_by("F1");
    session.say("F1 ask-user: may it crash?");
    session.prompt("Tell me the time");
    session
        .say("Noon. F1 still waits.")
        .assert_ends_with("needs your decision");
    session.prompt("Thanks");
    session.stop().assert_silent();
    lab.requests::<2>();
}

#[test]
fn a_skip_does_not_waive_the_work_of_an_interrupted_prompt() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let mut session = lab.turn();
    session.shell("echo x >> a.txt").stop().assert_held_by("F1");
    session.prompt("First the typo [skip review]");
    let reply = session.shell("echo y >> b.txt").stop();
    reply.assert_ends_with("NOT verified");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
}

#[test]
fn a_skip_does_not_waive_what_another_session_may_have_written() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let other = lab.turn();
    let mut session = lab.session();
    session.prompt("Fix the typo [skip review]");
    session.shell("echo y >> b.txt");
    other.shell("echo x >> a.txt");
    session.stop();
    other.stop().assert_held_by("F1");
}

#[test]
fn a_prompt_in_another_project_does_not_carry_an_interrupted_one_there() {
    let lab = Lab::replaying(
        "git init -q ~/other; (cd ~/other; codex-peek on)",
        &[codex(pass())],
    );
    let mut session = lab.session();
    session.prompt("The confidential plan");
    session.shell("echo x >> a.txt");
    session.cwd = lab.home.join("other");
    let reply = session.prompt("Add a file");
    assert!(
        reply.told().contains("interrupted prompt is NOT verified"),
        "{reply:?}"
    );
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));

    session.shell("echo y > new.txt").stop();
    let [request] = lab.requests();
    assert!(
        request.contains("new.txt") && !request.contains("confidential"),
        "{request}"
    );
}
