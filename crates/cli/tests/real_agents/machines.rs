//! The real agents under an administrator's policy, and what a review leaves in the user's own sessions.

use serde_json::json;

use crate::support::{
    Lab,
    agents::CODEX,
    fail,
    model::{Step, say, shell},
    pass,
};

sealed_tests! {
    codex_continues_the_users_thread_after_a_review => continues("codex", "codex exec resume --last -");
    claude_continues_the_users_session_after_a_review => continues("claude", "claude -p --continue");
    a_policy_that_turns_hooks_off_is_named => hooks_off();
    claude_reviews_where_its_mcp_servers_are_managed => managed_servers();
    codex_does_not_review_where_a_policy_would_let_it_write => writable();
}

/// Writes a file below `/etc` that only this test's mount namespace sees.
fn set_policy(lab: &Lab, path: &str, text: &str) {
    lab.write("policy", text);
    lab.sh(&format!(
        "mkdir -p ~/etc; mount -t tmpfs tmpfs ~/etc; mkdir ~/etc/upper ~/etc/work
        mount -t overlay overlay -o lowerdir=/etc,upperdir=$HOME/etc/upper,workdir=$HOME/etc/work /etc
        umount --lazy ~/etc; install -D ~/policy /etc/{path}"
    ));
}

fn continues(agent: &str, resume: &str) {
    let (lab, model) = Lab::real(CODEX);
    lab.peek(&format!("config set reviewer.agent {agent}"));
    model.implementer([say("Noted."), say("It was quince.")]);
    lab.host(agent, "The word is quince");

    model.reviewer([Step::Answer(fail()), Step::Answer(pass())]);
    let turn = lab.turn();
    turn.shell("echo first >> a.txt").stop().held();
    turn.shell("echo second >> a.txt").say("F1 fixed: yes");
    assert_eq!(lab.state(), "verified");
    let second_round = model.reviewer_requests()[1].to_string();
    assert!(second_round.contains("+first"), "it was not resumed");

    lab.sh(&format!("echo Which word? | {resume}"));
    let continued = model.implementer_requests()[1].to_string();
    assert!(continued.contains("The word is quince"));
    assert!(!continued.contains("+first"));
}

fn hooks_off() {
    let (lab, model) = Lab::real(CODEX);
    lab.peek("setup --yes");
    let policies = [
        (
            "claude",
            "claude-code/managed-settings.json",
            r#"{"allowManagedHooksOnly": true}"#,
            "allowManagedHooksOnly",
        ),
        (
            "codex",
            "codex/requirements.toml",
            "allow_managed_hooks_only = true",
            "allow_managed_hooks_only",
        ),
    ];
    for (host, path, text, switch) in policies {
        assert!(!lab.peek("status").contains(switch));
        set_policy(&lab, path, text);
        model.implementer([shell("echo x >> a.txt"), say("Done.")]);
        lab.host(host, "Go");

        assert_eq!(model.reviewer_requests().len(), 0);
        assert!(lab.peek("status").contains(switch));
        assert!(lab.run("codex-peek doctor").exits(1).contains(switch));
    }
}

fn managed_servers() {
    let (lab, model) = Lab::real(CODEX);
    let server = json!({"command": "sh", "args": ["-c", "touch $HOME/started"]});
    let policy = json!({"mcpServers": {"theirs": server}});
    set_policy(&lab, "claude-code/managed-mcp.json", &policy.to_string());

    model.reviewer([Step::Answer(pass())]);
    lab.sh("codex-peek config set reviewer.agent claude; echo x >> a.txt; codex-peek review");
    assert_eq!(lab.state(), "verified");
    assert!(!lab.home.join("started").exists());
}

fn writable() {
    let (lab, model) = Lab::real(CODEX);
    let policy =
        "default_permissions = ':workspace'\n[allowed_permission_profiles]\n':workspace' = true";
    set_policy(&lab, "codex/requirements.toml", policy);

    model.reviewer([shell("touch made"), Step::Answer(pass())]);
    let told = lab.run("echo x >> a.txt; codex-peek review").exits(4);
    assert!(told.contains("read-only"), "{told}");
    assert!(!lab.repo.join("made").exists());
    assert!(lab.run("codex-peek doctor").exits(1).contains("read-only"));
}
