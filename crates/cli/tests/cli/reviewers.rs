//! Who reviews: fallbacks, retries, and programs of the user's own.

use serde_json::json;

use crate::support::{
    Lab, fail, pass,
    replay::{claude, codex, recorded},
};

const WITH_FALLBACK: &str = "codex-peek config set reviewer.fallback '[\"gemini\", \"claude\"]'";

/// Codex fails with `message`.
fn failing(message: &str) -> String {
    let event = json!({"type": "turn.failed", "error": {"message": message}});
    format!("cat <<'END'\n{event}\nEND\nexit 1")
}

#[test]
fn the_first_fallback_that_works_reviews_and_is_on_record() {
    let lab = Lab::replaying(
        &format!("{WITH_FALLBACK}; codex-peek config set reviewer.model gpt-5.5"),
        &[],
    );
    lab.script("codex", &[recorded("codex-usage-limit.jsonl", 1)]);
    lab.script("claude", &[claude(&fail()), claude(&pass())]);

    let turn = lab.turn();
    let held = turn.shell("echo x >> a.txt").stop();
    held.assert_held_by("F1");
    assert!(
        held.told()
            .contains("claude reviewed as the fallback, since codex hit a usage limit")
    );
    let reply = turn.shell("echo y >> b.txt").say("F1 fixed: yes");
    reply.assert_ends_with("verified: claude");
    reply.assert_ends_with("gemini was not found");

    assert!(
        lab.sent("claude", 2).contains("=== a.txt"),
        "a new thread needs the whole diff"
    );
    assert!(
        !lab.read("replay-claude/call-1/arguments")
            .contains("gpt-5.5")
    );
    assert!(
        lab.peek("proof show")
            .contains("since codex hit a usage limit")
    );
    assert_eq!(lab.json("status")["alerts"], json!([]));
}

#[test]
fn a_reviewer_that_answers_badly_is_not_replaced() {
    let lab = Lab::replaying(WITH_FALLBACK, &[codex("Looks fine.")]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("inconclusive");
    lab.requests::<1>();
}

#[test]
fn when_all_fail_the_user_hears_of_each() {
    let lab = Lab::replaying(WITH_FALLBACK, &[]);
    lab.script("codex", &[failing("unexpected status 401 Unauthorized")]);
    lab.script(
        "claude",
        &[recorded("claude-error-429-plan-limit.jsonl", 1)],
    );
    let reply = lab.turn().shell("echo x >> a.txt").stop();
    for text in [
        "NOT verified",
        "codex is not logged in",
        "gemini was not found",
        "claude hit a usage limit",
    ] {
        reply.assert_ends_with(text);
    }
}

#[test]
fn an_overloaded_provider_is_tried_again() {
    let lab = Lab::replaying(
        "",
        &[
            failing("unexpected status 503 Service Unavailable"),
            codex(pass()),
        ],
    );
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: codex");
    lab.requests::<2>();
}

#[test]
fn each_failure_has_its_own_remedy() {
    let failures = [
        (
            "Quota exceeded. Check your plan and billing details.",
            "Add credit",
        ),
        ("Credit balance is too low", "Add credit"),
        (
            "unexpected status 401 Unauthorized: Incorrect API key provided",
            "Replace the API key",
        ),
        (
            "Codex ran out of room in the model's context window.",
            "a larger context",
        ),
        ("Prompt is too long", "a larger context"),
    ];
    for (message, remedy) in failures {
        let lab = Lab::replaying("echo x >> a.txt", &[failing(message)]);
        let said = lab.run("codex-peek review").exits(4);
        assert!(said.contains(remedy), "{said}");
        lab.requests::<1>();
    }
}

/// A project whose reviewer is the committed script `review.sh`, which then runs `script`.
fn with_own_reviewer(script: &str) -> Lab {
    let lab = Lab::replaying("", &[]);
    lab.write("repo/review.sh", &format!("cat > ~/request; {script}"));
    lab.sh("git add -A; git commit -qm reviewer");
    lab.peek("config set reviewers.local.command '[\"sh\", \"review.sh\"]'");
    lab.peek("config set reviewer.agent local:qwen");
    lab
}

#[test]
fn any_program_can_review_and_may_think_aloud_first() {
    let script = format!(
        "echo \"<think>I am $CODEX_PEEK_MODEL. {{ Hm. </think>\" | tee ~/thought; echo '{}'",
        pass()
    );
    let lab = with_own_reviewer(&script);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: local passed 1 file");
    assert!(lab.read("request").contains("=== a.txt"));
    assert!(lab.read("thought").contains("I am qwen."));
    assert!(
        lab.run("codex-peek doctor")
            .stdout
            .contains("local: your own")
    );
}

#[test]
fn an_own_reviewer_that_fails_passes_nothing() {
    let lab = with_own_reviewer(&format!(
        "echo '{}'; echo no model is loaded >&2; exit 3",
        pass()
    ));
    let reply = lab.turn().shell("echo x >> a.txt").stop();
    reply.assert_ends_with("NOT verified");
    reply.assert_ends_with("local failed: no model is loaded");
}

#[test]
fn a_change_to_the_reviewers_script_is_not_reviewed_by_it() {
    let lab = with_own_reviewer(&format!("echo '{}'", pass()));
    let reply = lab.turn().shell("echo '# edited' >> review.sh").stop();
    reply.assert_ends_with("local cannot review a change to review.sh");
    assert_eq!(lab.read("request"), "");
}

#[test]
fn own_reviewers_are_checked_like_other_settings() {
    let lab = with_own_reviewer("");
    let refusals = [
        (
            "set reviewers.codex.command '[\"true\"]'",
            "the name `codex` is taken",
        ),
        (
            "set reviewers.local.command '[]'",
            "must start with a program",
        ),
        (
            "set reviewer.fallback '[\"locl\"]'",
            "did you mean `local`?",
        ),
        ("unset reviewers.local.command", "unknown agent `local`"),
    ];
    for (arguments, cause) in refusals {
        let said = lab.run(&format!("codex-peek config {arguments}"));
        assert!(said.stderr.contains(cause), "{said:?}");
    }
    lab.peek("config unset reviewer.agent");
    lab.peek("config unset reviewers.local.command");
    assert!(!lab.peek("config export").contains("[reviewers"));
}

#[test]
fn setup_offers_the_other_agent_but_does_not_choose_it() {
    let lab = Lab::replaying("", &[]);
    assert!(
        lab.peek("setup --yes")
            .contains("config set reviewer.fallback '[\"claude\"]'")
    );
    assert_eq!(
        lab.json("config get reviewer.fallback")
            .to_string()
            .matches("claude")
            .count(),
        0
    );
    lab.peek("config set reviewer.fallback '[\"claude\"]'");
    assert!(!lab.peek("setup --yes").contains("reviewer.fallback"));
}
