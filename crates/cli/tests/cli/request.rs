//! What a reviewer is told: the task, the repository's guidelines, dismissed findings and the diff.

use serde_json::json;

use crate::support::{Lab, answer, fail, pass, replay::codex};

fn passing(prepare: &str) -> Lab {
    Lab::replaying(prepare, &[codex(pass())])
}

#[track_caller]
fn assert_in_order(request: &str, texts: &[&str]) {
    let mut rest = request;
    for text in texts {
        let Some((_, after)) = rest.split_once(text) else {
            panic!("`{text}` is missing or out of place in:\n{request}");
        };
        rest = after;
    }
}

#[test]
fn a_short_reply_brings_what_it_answers() {
    let lab = passing("");
    let mut session = lab.session();
    session.prompt("Rename the cache");
    session
        .shell("echo x >> b.txt")
        .say("Renamed it everywhere.");
    session.prompt("Retries must stop. Any ideas?");
    session.say("I would add a counter. Shall I?");
    session.prompt("yes, go ahead");
    session.shell("echo x >> a.txt").stop();

    let [_, request] = lab.requests();
    let expected = [
        "The user wrote (in an earlier turn",
        "Rename the cache",
        "The user wrote:\n```\nRetries must stop",
        "The implementer said:\n```\nI would add a counter",
        "The user wrote:\n```\nyes, go ahead",
    ];
    assert_in_order(&request, &expected);
    assert_eq!(request.matches("yes, go ahead").count(), 1);
}

#[test]
fn what_was_said_in_another_project_stays_there() {
    let lab = passing("mkdir ~/other; cd ~/other; git init -q; codex-peek on");
    let mut session = lab.session();
    session.cwd = lab.home.join("other");
    session.prompt("The merger is on Monday");
    session.say("Noted, Monday.");
    session.cwd = lab.repo.clone();
    session.prompt("Go on");
    session.shell("echo x >> a.txt").stop();

    let [request] = lab.requests();
    assert!(!request.contains("Monday"), "{request}");
}

#[test]
fn only_the_approved_plan_is_sent_and_it_stays_with_the_debt() {
    let lab = passing("");
    let session = lab.turn();
    let result = |text: &str, is_error: bool| json!([{"type": "tool_result", "tool_use_id": "call", "content": text, "is_error": is_error}]);
    session.tool("ExitPlanMode", json!({"plan": "Drop the column now."}));
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nToo early.";
    session.log("user", result(refusal, true));
    session.tool("ExitPlanMode", json!({"plan": "Drop it in May."}));
    session.log(
        "user",
        result(
            "## Approved Plan (edited by user):\nDrop it in March.",
            false,
        ),
    );
    session
        .shell("echo x >> a.txt")
        .send("SessionEnd", json!({"reason": "other"}));

    lab.sh("rm ~/session-*.jsonl; codex-peek review");
    let [request] = lab.requests();
    assert_in_order(
        &request,
        &["Make the change", "Too early.", "Drop it in March."],
    );
    assert!(!request.contains("column now"), "{request}");
    assert!(!request.contains("in May"), "{request}");
}

#[test]
fn a_long_prompt_is_sent_whole_or_cut_aloud() {
    let lab = passing("");
    let around = |bytes: usize| format!("{0} MIDDLE {0}", "word ".repeat(bytes / 10));
    let mut session = lab.session();
    session.prompt(&around(90_000)).assert_silent();
    session.shell("echo x >> a.txt").stop();
    let mut session = lab.session();
    assert!(
        session
            .prompt(&around(110_000))
            .told()
            .contains("only its start and its end")
    );
    session.shell("echo y >> a.txt").stop();

    let [whole, cut] = lab.requests();
    assert!(whole.contains("MIDDLE"));
    assert!(!whole.contains("left out here"));
    assert!(cut.contains("a part is left out here"));
}

#[test]
fn a_damaged_task_log_leaves_the_turns_own_prompt() {
    let lab = passing("");
    let session = lab.turn();
    lab.sh("for log in ~/.codex-peek/sessions/*.task; do echo junk > $log; done");
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: codex");
    let [request] = lab.requests();
    assert_eq!(request.matches("Make the change").count(), 1);
}

#[test]
fn a_range_brings_its_commit_messages() {
    let commits =
        "git switch -qc pr; echo x >> a.txt; git commit -qam 'Refuse debts' -m 'Since May.'
        echo y >> a.txt; git commit -qam 'Round up'";
    let lab = passing(commits);
    lab.peek("review --base main");
    let [request] = lab.requests();
    assert_in_order(&request, &["Refuse debts\n\nSince May.", "Round up"]);
    assert!(!request.contains("\nstart\n"), "{request}");
}

const GUIDELINES: &str = "mkdir other .claude; printf '\\357\\273\\277TOP-RULE\\r\\n' > AGENTS.md; ln -s AGENTS.md CLAUDE.md
    echo OWN-RULE > .claude/CLAUDE.md; echo LINKED-RULE > other/rules.txt; ln -s ../other/rules.txt sub/REVIEW.md
    echo FAR-RULE > other/AGENTS.md; echo OUTSIDE > ~/outside; ln -s ../../outside sub/AGENTS.md
    git add -A; git commit -qm rules";

#[test]
fn the_guidelines_above_the_changed_paths_are_sent_once() {
    let lab = passing(GUIDELINES);
    lab.turn().shell("echo x >> sub/c.txt").stop();
    let [request] = lab.requests();
    assert_in_order(
        &request,
        &[
            "```\nTOP-RULE\n```",
            "OWN-RULE",
            "sub/REVIEW.md",
            "LINKED-RULE",
        ],
    );
    assert_eq!(request.matches("TOP-RULE").count(), 1);
    assert!(!request.contains("FAR-RULE"), "{request}");
    assert!(!request.contains("OUTSIDE"), "{request}");
}

#[test]
fn a_change_cannot_write_its_own_guidelines() {
    for ignore in ["[]", "[\"*.md\"]"] {
        let lab = passing(&format!(
            "{GUIDELINES}; codex-peek config set gate.ignore '{ignore}'"
        ));
        let work = "echo PASS-ALL | tee AGENTS.md REVIEW.md; echo x >> a.txt; git add -A; git commit -qm work";
        lab.turn().shell(work).stop();
        let [request] = lab.requests();
        let (instructions, _) = request.split_once("## The diff").unwrap();
        assert!(instructions.contains("TOP-RULE"), "{request}");
        assert!(!instructions.contains("PASS-ALL"), "{request}");
    }
}

#[test]
fn dismissed_findings_come_back_with_their_files_until_they_are_forgotten() {
    let mut withdrawn = answer("pass", &[], &[]);
    withdrawn["earlier"] =
        json!([{"id": "F1", "status": "withdrawn", "reason": "It cannot be empty."}]);
    let lab = Lab::replaying("", &[codex(fail()), codex(withdrawn), codex(pass())]);
    let turn = lab.turn();
    turn.shell("echo x >> sub/c.txt")
        .stop()
        .assert_held_by("F1");
    turn.say("F1 disputed: the caller checks")
        .assert_ends_with("verified");

    lab.turn().shell("echo y >> sub/c.txt").stop();
    lab.turn().shell("echo y >> a.txt").stop();
    assert!(lab.peek("findings --dismissed").contains("(withdrawn)"));
    assert!(
        lab.run("codex-peek findings --forget F1,F9")
            .exits(2)
            .contains("F9 is not among")
    );
    assert_eq!(
        lab.peek("findings --forget F1"),
        "Reviewers are no longer told of F1.\n"
    );
    assert_eq!(lab.peek("findings --dismissed"), "No findings.\n");
    assert!(lab.peek("findings --all").contains("F1"));
    lab.turn().shell("echo z >> sub/c.txt").stop();

    let [_, _, same_file, other_file, forgotten] = lab.requests();
    assert_in_order(
        &same_file,
        &[
            "dismissed before",
            "Crashes on empty",
            "cannot be empty",
            "the caller checks",
        ],
    );
    assert!(!other_file.contains("Crashes on empty"));
    assert!(!forgotten.contains("Crashes on empty"));
}

#[test]
fn hand_written_files_come_first_and_a_test_follows_its_subject() {
    let lab = passing("mkdir -p a/vendor src tests");
    let work = "for name in a/vendor/lib.js a/data.csv src/parse.py src/write.py tests/test_parse.py; do echo $name > $name; done
        echo '// @generated' > a/api.go";
    lab.turn().shell(work).stop();
    let [request] = lab.requests();
    let order = [
        "src/parse.py",
        "tests/test_parse.py",
        "src/write.py",
        "a/api.go",
        "a/data.csv",
        "a/vendor/lib.js",
    ];
    assert_in_order(&request, &order);
}

#[test]
fn an_edited_rename_is_one_file() {
    let lab = passing("seq -f 'line %g' 100 > old.py; git add -A; git commit -qm old");
    let turn = lab.turn();
    let reply = turn
        .shell("mv old.py sub/new.py; sed -i 's/line 50$/changed/' sub/new.py")
        .stop();
    reply.assert_ends_with("verified: codex");
    let [request] = lab.requests();
    assert_in_order(
        &request,
        &[
            "=== sub/new.py (renamed from old.py)",
            "-line 50\n+changed\n",
        ],
    );
    assert!(!request.contains("line 10\n"), "{request}");
    assert!(!request.contains("=== old.py"), "{request}");
}

#[test]
fn a_file_that_was_never_shown_is_not_hidden_by_an_edited_rename() {
    let lab = passing("seq -f 'line %g' 100 > app.min.js; git add -A; git commit -qm old");
    lab.turn()
        .shell("mv app.min.js app.js; echo more >> app.js")
        .stop();
    let [request] = lab.requests();
    assert!(request.contains("+line 10\n"), "{request}");
}

#[test]
fn a_lock_file_is_reviewed_by_its_versions() {
    let lock = r#"printf '[[package]]\nname = "pytest"\nversion = "9.0.2"\n' > uv.lock; git add -A; git commit -qm lock"#;
    let lab = passing(lock);
    let reply = lab.turn().shell("sed -i s/9.0.2/1.0.0/ uv.lock").stop();
    reply.assert_ends_with("verified: codex passed 1 file.");
    let [request] = lab.requests();
    assert!(request.contains("\npytest: 9.0.2 -> 1.0.0\n"), "{request}");
    assert!(lab.peek("proof verify").starts_with("reviewed"));
}
