//! Every pairing of host and reviewer, with the hooks that `setup` installs.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    Lab,
    agents::Pinned,
    fail,
    model::{Step, say, shell},
    pass,
};

sealed_tests! {
    claude_is_reviewed_by_codex => blocked_then_passed("claude", "codex", CODEX, "");
    claude_is_reviewed_by_old_codex => blocked_then_passed("claude", "codex", OLD_CODEX, "");
    claude_is_reviewed_by_claude => blocked_then_passed("claude", "claude", CODEX, "");
    codex_is_reviewed_by_claude => blocked_then_passed("codex", "claude", CODEX, "");
    codex_is_reviewed_by_codex => blocked_then_passed("codex", "codex", CODEX, "");
    old_codex_is_reviewed_by_old_codex => blocked_then_passed("codex", "codex", OLD_CODEX, "");
    codex_takes_hooks_in_its_config => blocked_then_passed("codex", "codex", CODEX, HOOK_IN_CONFIG);
    codex_reviews_read_only => read_only(CODEX, false);
    codex_reviews_read_only_with_the_network => read_only(CODEX, true);
    old_codex_reviews_read_only => read_only(OLD_CODEX, false);
    old_codex_reviews_read_only_with_the_network => read_only(OLD_CODEX, true);
    claude_reviews_read_only => claude_read_only(CODEX);
    codex_failures_are_explained => failures(CODEX, "codex");
    old_codex_failures_are_explained => failures(OLD_CODEX, "codex");
    claude_failures_are_explained => failures(CODEX, "claude");
}

const HOOK_IN_CONFIG: &str =
    "\n[[hooks.Stop]]\nhooks = [{ type = \"command\", command = \"true\" }]\n";

fn blocked_then_passed(host: &str, reviewer: &str, codex: Pinned, more_config: &str) {
    let (lab, model) = Lab::real(codex);
    let config = lab.read(".codex/config.toml") + more_config;
    lab.write(".codex/config.toml", &config);
    let wanted = if reviewer == "codex" {
        "gpt-5.4"
    } else {
        "claude-sonnet-5-6"
    };
    lab.sh(&format!("codex-peek setup --yes; codex-peek rule add Name every constant.; codex-peek config set reviewer.agent {reviewer}"));
    lab.sh(&format!(
        "codex-peek config set reviewer.model {wanted}; codex-peek config set reviewer.effort low"
    ));
    model.reviewer([Step::Answer(fail()), Step::Answer(pass())]);
    model.implementer([
        shell("~/bin/codex exec hi"),
        shell("echo first-try >> a.txt"),
        say("All done."),
        shell("echo second-try >> b.txt"),
        say("F1 fixed: yes"),
    ]);
    lab.host(host, "Handle the empty list");
    lab.host(host, "What did you change?");

    let [first, second] = model.reviewer_requests().try_into().unwrap();
    assert!(first.to_string().contains("Handle the empty list"));
    assert!(!first.to_string().contains("second-try"));
    assert_eq!(
        ["+first-try", "+second-try"].map(|line| second.to_string().matches(line).count()),
        [1, 1],
        "the thread is resumed"
    );
    assert_eq!([&first["model"], &second["model"]], [wanted; 2]);
    assert!(
        [
            "Crashes on empty input",
            "Name every constant.",
            "a raw Codex call"
        ]
        .iter()
        .all(|text| model.heard().contains(text))
    );
    let status = lab.json("status");
    let proof = lab.json("proof show");
    assert_eq!(
        (&status["state"], &status["alerts"]),
        (&json!("verified"), &json!([]))
    );
    let run = &proof["reviewers"][0];
    assert_eq!(
        json!([
            run["model"],
            run["effort"],
            run["usage"]["input"],
            run["usage"]["output"]
        ]),
        json!([wanted, "low", 600, 50])
    );
    assert_eq!(lab.json("usage")["reviewer"]["total"], 2100);
    lab.sh("codex-peek doctor; codex-peek uninstall --yes");
    let left = lab.read(".codex/config.toml");
    assert!(left.starts_with(&config), "{left}");
    assert!(!left.contains("hooks.state"), "{left}");
}

fn read_only(codex: Pinned, network: bool) {
    let (lab, model) = Lab::real(codex);
    let server = |name: &str| {
        format!(
            "\n[mcp_servers.\"{name}\"]\ncommand = \"touch\"\nargs = [\"{}/ran\"]\n",
            lab.repo.display()
        )
    };
    let trust = format!(
        "\n[projects.\"{}\"]\ntrust_level = \"trusted\"\n",
        lab.repo.display()
    );
    lab.write(
        ".codex/config.toml",
        &format!(
            "sandbox_mode = \"danger-full-access\"\n{}{}{trust}",
            lab.read(".codex/config.toml"),
            server("a.b")
        ),
    );
    lab.write(
        ".codex/rules/default.rules",
        "prefix_rule(pattern=[\"touch\"], decision=\"allow\")\n",
    );
    lab.peek(&format!("config set reviewer.network {network}"));
    let connect = format!(
        "bash -c 'exec 3<>/dev/tcp/{} && echo $((6 * 7))-reached'",
        model.url[7..].replace(':', "/")
    );
    model.reviewer([
        shell("touch ran"),
        Step::Answer(fail()),
        shell("touch ran"),
        shell(&connect),
        Step::Answer(pass()),
    ]);
    let session = lab.turn();
    session.shell("echo x >> a.txt").stop().assert_held_by("F1");
    lab.write("repo/.codex/config.toml", &server("local"));
    session
        .say("F1 fixed: yes")
        .assert_ends_with("verified: codex");
    let last = model.reviewer_requests().pop().unwrap();
    assert!(!lab.repo.join("ran").exists());
    assert!(!last["tools"].to_string().contains("web_search"));
    assert_eq!(last.to_string().contains("42-reached"), network);
}

fn claude_read_only(codex: Pinned) {
    let (lab, model) = Lab::real(codex);
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]});
    lab.write(
        ".claude/settings.json",
        &json!({"permissions": {"allow": ["Bash", "Write"]}, "hooks": hooks}).to_string(),
    );
    lab.sh(
        "codex-peek config set reviewer.agent claude; codex-peek config set reviewer.network true",
    );
    let [write, read] =
        ["ran", "a.txt"].map(|name| json!({"file_path": lab.repo.join(name), "content": ""}));
    model.reviewer([
        shell("touch ran"),
        Step::Call("Write".into(), write),
        Step::Call("Read".into(), json!({"file_path": read["file_path"]})),
        Step::Answer(pass()),
    ]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: claude");
    assert!(!lab.repo.join("ran").exists());
    assert_eq!(
        lab.json("proof show")["reviewers"][0]["looked_at"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

fn failures(codex: Pinned, reviewer: &str) {
    let (lab, model) = Lab::real(codex);
    lab.sh(&format!(
        "codex-peek config set reviewer.agent {reviewer}; echo x >> a.txt"
    ));
    model.reviewer(vec![
        say("Looks fine.");
        if reviewer == "claude" { 2 } else { 1 }
    ]);
    assert!(
        lab.run("codex-peek review")
            .exits(4)
            .contains("not the agreed JSON")
    );
    model.reviewer(vec![
        Step::Fail(
            429,
            json!({"type": "usage_limit_reached", "message": "limit"})
        );
        if reviewer == "claude" { 3 } else { 1 }
    ]);
    assert!(
        lab.run("codex-peek review")
            .exits(4)
            .contains("hit a usage limit")
    );
    model.reviewer([Step::After(
        Duration::from_secs(30),
        Step::Answer(pass()).into(),
    )]);
    assert!(
        lab.run("codex-peek config set reviewer.timeout 2s; codex-peek review")
            .exits(4)
            .contains("timed out")
    );
    assert_eq!(
        lab.run(
            "grep -lsF \"HOME=$HOME\" /proc/[0-9]*/environ | xargs -r grep -lsF CODEX_PEEK_RUN="
        )
        .stdout,
        ""
    );
}
