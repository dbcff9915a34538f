//! Secrets stay on this machine. Each one here is made up.

use crate::support::{Lab, answer, finding, pass, replay::codex};

const SECRET: &str = "q9XfLm27ZpRt41KdWv83NcHs";

#[test]
fn a_masked_value_that_the_reviewer_repeats_goes_nowhere() {
    let mut found = finding(&format!("{SECRET} is hard-coded"));
    found["severity"] = "P3".into();
    found["file"] = "c.py".into();
    found["quote"] = SECRET.into();
    let mut said = answer("pass", &[found], &[]);
    said["summary"] = format!("I saw {SECRET}.").into();
    let lab = Lab::replaying("", &[codex(said)]);
    lab.sh(&format!(
        "echo 'password = \"{SECRET}\"' > c.py; git add -A; git commit -qm x"
    ));

    let printed = lab.sh(
        "codex-peek review --base HEAD~ --sarif ../out.sarif --markdown ../out.md
        codex-peek proof export HEAD~..HEAD --notes; git notes --ref codex-peek show; cat ../out.*",
    );
    assert!(printed.contains("[masked] is hard-coded"), "{printed}");
    assert!(!printed.contains(SECRET), "{printed}");
}

#[test]
fn a_session_is_shown_masked() {
    let lab = Lab::replaying("", &[]);
    let row = serde_json::json!({"type": "user", "sessionId": "abc", "message": {"role": "user", "content": format!("Use ghp_{SECRET}")}});
    lab.write(".claude/projects/p/abc.jsonl", &format!("{row}\n"));
    let page = lab
        .dashboard()
        .call(serde_json::json!({"call": "session", "id": "abc"}));
    for shown in [
        lab.peek("show abc"),
        lab.peek("--json show abc"),
        page.to_string(),
    ] {
        assert!(shown.contains("Use [masked]"), "{shown}");
    }
}

#[test]
fn a_value_is_masked_where_its_name_is_out_of_sight() {
    let pair = "- name: DB_PASSWORD\\n  value: Old9Pw81xKq2\\n";
    let setup =
        format!("printf -- '{pair}' > k.yml; echo .env > .gitignore; git add -A; git commit -qm x");
    let lab = Lab::replaying(&setup, &[codex(pass())]);
    lab.write("repo/.env", &format!("DB={SECRET}\nREGION=eu-west-1\n"));
    lab.peek(r#"config set gate.checks '["tail -c 13 k.yml"]'"#);
    let turn = lab.turn();
    turn.shell("sed -i s/Old9/New9/ k.yml; cp .env env.txt")
        .say("It is New9Pw81xKq2 now.");

    let [request] = lab.requests();
    assert!(request.contains("+REGION=eu-west-1"), "{request}");
    assert!(!request.contains("9Pw81xKq2"), "{request}");
    assert!(!request.contains(SECRET), "{request}");
    let notes =
        lab.sh("git commit -qam y; codex-peek proof export HEAD~..HEAD --notes; git notes --ref codex-peek show");
    assert!(!notes.contains("9Pw81xKq2"), "{notes}");
}

#[test]
fn the_log_says_why_each_path_counts_and_masks_what_was_started() {
    let mut lab = Lab::replaying("", &[codex(pass())]);
    lab.peek(r#"config set gate.ignore '["b.txt"]'"#);
    lab.peek(&format!(
        r#"config set gate.checks '["true ghp_{SECRET}"]'"#
    ));
    lab.set("CODEX_PEEK_LOG", lab.home.join("peek.log"));
    lab.turn()
        .shell("echo x | tee -a a.txt b.txt")
        .stop()
        .assert_ends_with("verified");

    let log = lab.read("peek.log");
    assert!(
        log.contains("attributed: it changed while the turn could write path=a.txt"),
        "{log}"
    );
    assert!(
        log.contains("not attributed: the contract ignores it path=b.txt"),
        "{log}"
    );
    assert!(log.contains("true [masked]"), "{log}");
    assert!(!log.contains(SECRET), "{log}");
}

#[test]
fn a_secret_at_the_cut_of_a_shown_command_is_masked() {
    let lab = Lab::replaying("", &[]);
    let command = format!("{} ghp_{SECRET}", "x".repeat(180));
    let call = serde_json::json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}});
    let row = serde_json::json!({"type": "assistant", "sessionId": "abc", "message": {"role": "assistant", "content": [call]}});
    lab.write(".claude/projects/p/abc.jsonl", &format!("{row}\n"));
    let shown = lab.peek("show abc");
    assert!(shown.contains("x [masked]"), "{shown}");
}
