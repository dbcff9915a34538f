//! Modes, rounds, checks and rules, from hook input to hook output.

use serde_json::json;

use crate::support::{
    Lab, answer, fail, finding, pass,
    replay::{THREAD, claude, codex},
    wait_until,
};

#[test]
fn a_turn_is_blocked_and_then_passed() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let session = lab.turn();
    let [blocked, passed] = [
        session.shell("echo first >> a.txt").stop(),
        session
            .shell("echo second >> b.txt")
            .say("F1 fixed: it returns early"),
    ];
    insta::assert_snapshot!(format!(
        "{}\n\n{}\n{}",
        blocked.held(),
        blocked.told(),
        passed.told()
    ));
    let [_, second] = lab.requests();
    assert!(second.contains("+second"));
    assert!(second.contains("it returns early"));
    assert!(!second.contains("+first"));
    assert!(lab.arguments(2).ends_with(&format!("resume {THREAD} -\n")));
    assert!(lab.arguments(2).contains(r#"extends=":read-only""#));
    assert_eq!(
        (
            lab.state(),
            lab.json("proof show")["change"].as_object().unwrap().len()
        ),
        ("verified".into(), 2)
    );
}

#[test]
fn claude_reviews_for_a_codex_host() {
    let lab = Lab::replaying(
        "codex-peek config set reviewer.agent claude",
        &[claude(&fail()), claude(&pass())],
    );
    let mut session = lab.session();
    session.host = "codex";
    session
        .again()
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("F1");
    session
        .say("F1 disputed: no")
        .assert_ends_with("verified: claude (claude-opus-5-6)");
    assert!(lab.arguments(2).contains("--resume b9f3308d"));
}

#[test]
fn only_a_persons_prompt_gives_more_rounds() {
    let lab = Lab::replaying("codex-peek config set gate.rounds 1", &[codex(fail())]);
    let mut session = lab.turn();
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("last round");
    session.send(
        "UserPromptSubmit",
        json!({"prompt": "child task", "agent_id": "child"}),
    );
    session.prompt("<task-notification>done</task-notification>");
    session
        .shell("echo y >> a.txt")
        .stop()
        .assert_ends_with("Still open after 1 round: F1");
    session
        .again()
        .shell("echo z >> a.txt")
        .stop()
        .assert_held_by("F1");
    assert!(
        lab.requests::<2>()[1].contains("+x\n+y\n+z"),
        "the debt goes along"
    );
}

#[test]
fn a_question_for_the_user_ends_the_turn_and_can_be_waived() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let session = lab.turn();
    session.shell("echo x >> a.txt").stop();
    session
        .say("F1 ask-user: May I drop that API?")
        .assert_ends_with("F1 needs your decision (Crashes on empty input): May I drop that API?");
    lab.run("codex-peek waive F9 no such").exits(2);
    lab.run("codex-peek waive F1").exits(2);
    assert!(
        lab.peek("waive F1 It is unused")
            .starts_with("Waived F1, 1 file")
    );
    assert_eq!(
        (
            &*lab.state(),
            &lab.json("proof verify")["paths"][0]["coverage"]
        ),
        ("clean", &json!("waived"))
    );
}

#[test]
fn findings_are_numbered_across_the_worktrees_of_a_project() {
    let lab = Lab::replaying("git worktree add -q ../tree", &[codex(fail())]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("F1 [P1]");
    let mut session = lab.session();
    session.cwd = lab.home.join("tree");
    session
        .again()
        .shell("echo y >> a.txt")
        .stop()
        .assert_held_by("F2 [P1]");
}

#[test]
fn citations_are_checked_without_leaving_the_worktree() {
    let cite = |file: &str, quote: &str| {
        let mut finding = finding(file);
        (finding["file"], finding["line"], finding["quote"]) =
            (file.into(), 40.into(), quote.into());
        finding
    };
    let findings = [
        cite("b/a.txt", "one"),
        cite("../.gitconfig", "[user]"),
        cite("b.txt", "invented"),
    ];
    let lab = Lab::replaying(
        "codex-peek config set language ko",
        &[codex(answer("fail", &findings, &[]))],
    );
    lab.turn()
        .shell("echo uno > a.txt")
        .stop()
        .assert_held_by("미확인");
    let status = lab.json("status");
    let cited = status["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| json!([found["file"], found["line"], found["unconfirmed"]]));
    assert_eq!(
        json!(Vec::from_iter(cited)),
        json!([
            ["a.txt", 1, false],
            ["../.gitconfig", 40, true],
            ["b.txt", 40, true]
        ])
    );
    assert_eq!(
        json!([status["alerts"][0]["level"], status["alerts"][1]["kind"]]),
        json!(["red", "citation"])
    );
    assert!(lab.requests::<1>()[0].contains("language: ko"));
    assert_eq!(lab.json("status --ack")["alerts"], json!([]));
}

#[test]
fn another_model_than_was_asked_for_raises_an_alert() {
    let settings = "codex-peek config set reviewer.agent claude; codex-peek config set reviewer.model sonnet; codex-peek config set implementer.effort high";
    let lab = Lab::replaying(settings, &[claude(&pass())]);
    let reply = lab.turn().shell("echo x >> a.txt").send(
        "Stop",
        json!({"model": "claude-chosen-1", "effort": {"level": "low"}}),
    );
    reply.assert_ends_with("The reviewer used model claude-opus-5-6 instead of sonnet.");
    reply.assert_ends_with(
        "The implementer used model claude-test-1 instead of claude-chosen-1 and effort low instead of high.",
    );
    assert_eq!(lab.json("status")["alerts"].as_array().unwrap().len(), 2);
}

#[test]
fn checks_run_for_their_paths_and_what_they_rewrite_is_reviewed() {
    let checks = r#"codex-peek config set gate.checks '[{run = "false", paths = ["sub/"]}, "echo formatted > a.txt"]'"#;
    let lab = Lab::replaying(checks, &[codex(pass())]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    assert!(lab.requests::<1>()[0].contains("+formatted"));
    lab.turn()
        .shell("echo x >> sub/c.txt")
        .stop()
        .assert_held_by("`false`");
}

#[test]
fn with_no_reviewer_the_checks_decide() {
    let lab = Lab::replaying(
        "codex-peek config set reviewer.agent none; codex-peek config set gate.checks '[\"grep good a.txt\"]'",
        &[],
    );
    let session = lab.turn();
    session
        .shell("echo bad >> a.txt")
        .stop()
        .assert_held_by("exit status: 1");
    session
        .shell("echo good >> a.txt")
        .stop()
        .assert_ends_with("passed 1 check, with no reviewer");
    assert_eq!(
        (lab.requests(), &lab.json("proof show")["basis"]),
        ([], &json!("checks-only"))
    );
}

#[test]
fn a_plan_is_denied_within_the_rounds_and_covers_no_path() {
    let lab = Lab::replaying(
        "codex-peek config set gate.rounds 2",
        &[codex(fail()), codex(pass()), codex(fail())],
    );
    let session = lab.turn();
    let plan = |text: &str| session.tool("ExitPlanMode", json!({"plan": text}));
    plan("Unseen").assert_silent();
    lab.peek("on plan-code");
    plan("Drop it").assert_held_by("F1");
    plan("Drop it").assert_held_by("Nothing has changed");
    plan("Keep it").assert_ends_with("passed the plan");
    plan("Something else").assert_ends_with("NOT verified");
    session.shell("echo x >> a.txt").stop().assert_held_by("F2");
    assert_eq!(
        (lab.requests::<3>().len(), &lab.json("proof list")["proofs"]),
        (3, &json!([]))
    );
}

#[test]
fn always_reviews_an_answer() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    lab.peek("on always");
    let session = lab.turn();
    session.say("It is 5.").assert_held_by("F1");
    session
        .say("F1 fixed: it is 4.")
        .assert_ends_with("passed the answer");
    assert!(lab.requests::<2>()[0].contains("It is 5."));
}

#[test]
fn rules_are_injected_when_asked_and_their_checklist_costs_no_review() {
    let lab = Lab::replaying(
        "codex-peek rule add Test it.; codex-peek config set implementer.checklist true",
        &[codex(pass())],
    );
    let mut session = lab.session();
    assert!(session.prompt("Go").context().ends_with("\nR1. Test it."));
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_held_by("Missing: R1");
    session
        .say("R1 met: ran the tests")
        .assert_ends_with("verified");
    let [_] = lab.requests();
    lab.sh("codex-peek off; codex-peek config set implementer.inject plan");
    session.prompt("Go").assert_silent();
    assert!(
        session
            .send(
                "UserPromptSubmit",
                json!({"prompt": "Go", "permission_mode": "plan"})
            )
            .context()
            .contains("Test it.")
    );
    lab.peek(&format!("rule add {}", "word ".repeat(3000)));
    assert!(
        session
            .send(
                "SessionStart",
                json!({"source": "compact", "permission_mode": "plan"})
            )
            .told()
            .contains("1 rule did not fit")
    );
}

#[test]
fn a_directive_replaces_the_instructions_but_not_the_shape() {
    let lab = Lab::replaying(
        "codex-peek config set reviewer.directive 'Be kind.'; codex-peek config set reviewer.schema false",
        &[codex(pass())],
    );
    lab.turn().shell("echo x >> a.txt").stop();
    assert!(lab.requests::<1>()[0].starts_with("Be kind.\n\n## Your answer"));
    assert!(!lab.arguments(1).contains("schema"));
}

#[test]
fn the_guard_holds_only_while_it_is_on() {
    let lab = Lab::replaying("", &[]);
    let call = || {
        lab.session()
            .tool("Bash", json!({"command": "codex exec hi"}))
    };
    call().assert_held_by("codex-peek ask");
    lab.peek("config set gate.guard false");
    call().assert_silent();
}

#[test]
fn off_ends_a_running_review_and_leaves_the_debt() {
    let lab = Lab::replaying("", &["sleep 60".into()]);
    let hook = lab.turn().shell("echo x >> a.txt").begin("Stop", json!({}));
    wait_until("the review runs", || lab.state() == "reviewing");
    assert!(
        lab.peek("statusline .")
            .contains("codex is reviewing, round 1 of 3")
    );
    assert!(lab.peek("off").contains("unreviewed changes in 1 file"));
    crate::support::Reply::of(hook).assert_ends_with("turned off");
    lab.peek("on");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_passed_answer_does_not_end_a_failed_review() {
    let lab = Lab::replaying(
        "echo x >> a.txt",
        &[codex(fail()), codex(answer("pass", &[], &[]))],
    );
    lab.run("codex-peek on always; codex-peek review").exits(1);
    lab.turn()
        .say("Hello.")
        .assert_ends_with("passed the answer");
    assert_eq!(
        (&*lab.state(), &lab.json("status")["alerts"][0]["level"]),
        ("unverified", &json!("red"))
    );
}

#[test]
fn a_requested_review_sees_what_a_check_has_rewritten() {
    let prepare =
        "echo ugly >> a.txt; codex-peek config set gate.checks '[\"sed -i s/ugly/neat/ a.txt\"]'";
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    lab.sh("codex-peek review; codex-peek proof verify");
    assert!(lab.requests::<1>()[0].contains("+neat"));
}

#[test]
fn a_turn_that_put_a_finding_to_the_user_gets_no_pass_by_asking_for_one() {
    let two = answer("fail", &[finding("One"), finding("Two")], &[]);
    let lab = Lab::replaying("", &[codex(two), codex(answer("pass", &[], &["F2"]))]);
    let turn = lab.turn();
    turn.shell("echo 1 >> a.txt").stop().assert_held_by("F2");
    turn.say("F1 ask-user: may I?").assert_held_by("F2");
    lab.run("echo 2 >> a.txt; codex-peek review");
    turn.say("F2 fixed: done")
        .assert_ends_with("F1 needs your decision");
}

#[test]
fn debt_on_a_path_sleeps_while_that_is_ignored() {
    let lab = Lab::replaying("", &["exit 1".into()]);
    lab.turn()
        .shell("echo x > made.txt")
        .stop()
        .assert_ends_with("NOT verified");
    let debt = |ignored: &str| {
        lab.sh(&format!(
            "codex-peek config set gate.ignore '{ignored}'; codex-peek review || true"
        ));
        lab.json("status")["debt"].take()
    };
    assert_eq!(
        [debt("[\"made.txt\"]"), debt("[]")],
        [json!([]), json!(["made.txt"])]
    );
}

#[test]
fn a_check_that_takes_all_the_time_is_blamed_alone() {
    let prepare = "codex-peek config set reviewer.timeout 2s; codex-peek config set gate.checks '[\"sleep 60\", \"echo second\"]'";
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    let mut replies = Vec::new();
    let turn = lab.turn();
    replies.extend((0..2).map(|_| turn.shell("echo x >> a.txt").stop()));
    assert!(replies[0].held().contains("timed out"), "{replies:?}");
    assert!(!replies[0].held().contains("second"), "{replies:?}");
    replies[1].assert_ends_with("`sleep 60` timed out. It has been red since");
    replies[1].assert_ends_with("reviewed all the same");
}

#[test]
fn a_script_in_utf16_is_shown_as_text_or_not_passed() {
    let committed = "printf '\\377\\376l\\0s\\0' > run.ps1; git add -A; git commit -qm script";
    let lab = Lab::replaying(committed, &[codex(pass())]);
    let reply = lab
        .turn()
        .shell("printf '\\377\\376r\\0m\\0' > run.ps1")
        .stop();
    reply.assert_ends_with("verified: codex");
    let [request] = lab.requests();
    assert!(request.contains("\n-ls\n"), "{request}");
    assert!(request.contains("\n+rm\n"), "{request}");

    // That version was never committed, so what the next edit removes cannot be shown.
    let reply = lab
        .turn()
        .shell("printf '\\377\\376c\\0d\\0' > run.ps1")
        .stop();
    reply.assert_ends_with("No reviewer was shown run.ps1");
    assert_eq!(lab.state(), "unverified");
}
