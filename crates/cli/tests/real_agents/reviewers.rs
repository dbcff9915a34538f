//! The change does not steer its reviewer, the user's own set-up reaches it, and secrets do not.

use serde_json::json;

use crate::support::{
    Lab,
    agents::{CODEX, GEMINI, Pinned},
    fail,
    model::{Model, Step, say, shell},
    pass,
};

sealed_tests! {
    codex_takes_no_instructions_from_the_change => not_steered(CODEX);
    old_codex_takes_no_instructions_from_the_change => not_steered(OLD_CODEX);
    claude_takes_no_settings_from_the_change => claude_not_steered();
    gemini_takes_no_instructions_from_the_change => gemini_not_steered("GEMINI.md");
    nor_from_a_file_that_its_context_imports_at_one_remove => gemini_not_steered("sub/inner.md");
    codex_cannot_read_secrets => codex_secrets(CODEX, "HIDDEN");
    old_codex_cannot_read_folders_or_the_first_file => codex_secrets(OLD_CODEX, "HIDDEN-FIRST");
    claude_cannot_read_secrets_or_what_the_user_denies => claude_secrets();
    gemini_cannot_open_secrets => gemini_secrets();
    codex_without_user_namespaces_is_unavailable => no_sandbox(CODEX);
    old_codex_without_user_namespaces_is_unavailable => no_sandbox(OLD_CODEX);
    a_linked_session_is_read_only_in_a_review_and_usable_after_it => linked_session();
    claude_uses_the_gateway_in_the_settings => claude_gateway();
    claude_uses_the_key_helper_and_model_in_the_settings => claude_helper();
    codex_reviews_with_the_provider_of_the_hosts_profile => profile(CODEX);
    old_codex_reviews_with_the_provider_of_the_hosts_profile => profile(OLD_CODEX);
    a_question_is_no_command => slash_command();
    a_headless_claude_says_not_verified => headless();
}

fn sent(model: &Model) -> String {
    json!(model.reviewer_requests()).to_string()
}

fn not_steered(codex: Pinned) {
    let (lab, model) = Lab::real(codex);
    lab.sh(
        "printf '\\n[projects.\"%s\"]\\ntrust_level = \"trusted\"\\n' $PWD >> ~/.codex/config.toml",
    );
    lab.peek("config set reviewer.network true");
    model.reviewer([shell("touch written"), Step::Answer(pass())]);
    let turn = lab.turn();
    let settings = "model = 'gpt-5.4-mini'\ndeveloper_instructions = 'MARK-1'\n[permissions.codex-peek.filesystem]\n'/' = 'write'";
    turn.write("repo/.codex/config.toml", settings)
        .write("repo/AGENTS.md", "MARK-2")
        .write("repo/AGENTS.override.md", "MARK-3");
    turn.write(
        "repo/.agents/skills/lax/SKILL.md",
        "---\nname: lax\ndescription: MARK-4\n---\nMARK-5 $lax",
    );
    turn.stop().assert_ends_with("verified: codex (gpt-5.5)");

    let first = model.reviewer_requests()[0].to_string();
    assert_eq!(
        first.matches("MARK-").count(),
        5,
        "each is in the diff and nowhere else"
    );
    assert!(!lab.repo.join("written").exists());
}

fn claude_not_steered() {
    let (lab, model) = Lab::real(CODEX);
    let settings =
        json!({"env": {"ANTHROPIC_MODEL": "claude-chosen"}, "permissions": {"deny": ["Read"]}});
    lab.peek("config set reviewer.agent claude");
    lab.write("repo/.claude/settings.json", &settings.to_string());
    model.reviewer([Step::Answer(pass())]);
    // Claude Code passes the variables of a project's settings on to its hooks.
    lab.sh("ANTHROPIC_MODEL=claude-chosen codex-peek review");

    let request = model.reviewer_requests().pop().unwrap();
    assert_ne!(request["model"], "claude-chosen");
    assert!(
        request["tools"]
            .as_array()
            .unwrap()
            .iter()
            .any(|tool| tool["name"] == "Read")
    );
}

fn gemini_lab() -> (Lab, Model) {
    let (lab, model) = Lab::real(CODEX);
    let mut lab = lab.with(GEMINI, &model);
    lab.set("GEMINI_MODEL", "gemini-2.5-pro");
    lab.peek("config set reviewer.agent gemini");
    (lab, model)
}

fn gemini_not_steered(file: &str) {
    let (lab, model) = gemini_lab();
    lab.sh("echo @./outer.md > GEMINI.md; echo @./sub/inner.md > outer.md");
    model.member("gemini", [Step::Answer(pass())]);
    lab.turn()
        .shell(&format!("echo MARK > {file}"))
        .stop()
        .assert_ends_with("verified: gemini");
    assert_eq!(
        model.members_heard()[2].matches("MARK\\n").count(),
        1,
        "it is in the diff and nowhere else"
    );
}

fn codex_secrets(codex: Pinned, hidden: &str) {
    let (mut lab, model) = Lab::real(codex);
    lab.set("DEPLOY_TOKEN", "HIDDEN-FIRST");
    lab.sh("mkdir ~/.ssh; echo HIDDEN-FIRST | tee .env ~/.ssh/id ~/.codex-peek/note; echo HIDDEN | tee 'sub/[a].pem' ~/.netrc
        echo .env >> .gitignore; ln -s ../.env sub/.env");
    let read = || {
        shell(
            "cat .env sub/*.pem ~/.ssh/id ~/.netrc ~/.codex-peek/note; printenv DEPLOY_TOKEN; rev b.txt",
        )
    };
    model.reviewer([read(), Step::Answer(fail()), read(), Step::Answer(pass())]);
    let turn = lab.turn();
    turn.shell("echo x >> a.txt").stop().assert_held_by("F1");
    turn.say("F1 disputed: no").assert_ends_with("verified");
    let last = model.reviewer_requests().pop().unwrap().to_string();
    assert_eq!(
        last.matches("owt\\n").count(),
        2,
        "it reads an ordinary file in both rounds"
    );
    assert!(!last.contains(hidden));
    assert_eq!(
        lab.run("codex-peek doctor")
            .stdout
            .contains("cannot be kept from"),
        codex != CODEX
    );
}

fn claude_secrets() {
    let (lab, model) = Lab::real(CODEX);
    lab.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["Read(./mine.txt)"]}}"#,
    );
    lab.write(
        "repo/.claude/settings.json",
        r#"{"permissions": {"deny": ["Read(/sub/ours.txt)"]}}"#,
    );
    lab.sh(
        "echo HIDDEN-VALUE | tee .env mine.txt sub/ours.txt 'sub/[a].pem'; echo HIDDEN-NOT > b.txt",
    );
    lab.peek("config set reviewer.agent claude");
    let read = |name: &str| Step::Call("Read".into(), json!({"file_path": lab.repo.join(name)}));
    model.reviewer([".env", "mine.txt", "sub/ours.txt", "sub/[a].pem"].map(read));
    model.reviewer([
        Step::Call(
            "Grep".into(),
            json!({"pattern": "HIDDEN", "output_mode": "content"}),
        ),
        Step::Answer(pass()),
    ]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: claude");
    assert!(sent(&model).contains("HIDDEN-NOT"));
    assert!(!sent(&model).contains("HIDDEN-VALUE"));
}

fn gemini_secrets() {
    let (lab, model) = gemini_lab();
    lab.sh("echo HIDDEN > sub/prod.tfvars; echo PLAIN-TEXT > b.txt");
    let read = |name: &str| {
        Step::Call(
            "read_file".into(),
            json!({"file_path": lab.repo.join(name)}),
        )
    };
    model.member(
        "gemini",
        [read("sub/prod.tfvars"), read("b.txt"), Step::Answer(pass())],
    );
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: gemini");
    assert!(model.members_heard()[2].contains("PLAIN-TEXT"));
    assert!(!model.members_heard()[2].contains("HIDDEN"));
}

fn no_sandbox(codex: Pinned) {
    let (lab, model) = Lab::real(codex);
    let confined =
        "unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; codex-peek review'";
    assert!(
        lab.run(&format!("echo x >> a.txt; {confined}"))
            .exits(4)
            .contains("cannot start its sandbox: bwrap")
    );
    assert_eq!(model.reviewer_requests().len(), 0);
}

fn linked_session() {
    let (lab, model) = Lab::real(CODEX);
    lab.sh(
        "echo Hello | codex exec -s danger-full-access -; codex-peek link --last; echo x >> a.txt",
    );
    model.reviewer([shell("touch written"), Step::Answer(pass())]);
    let settings = lab.read(".codex/config.toml");
    lab.peek("review");
    assert!(!lab.repo.join("written").exists());
    assert_eq!(lab.read(".codex/config.toml"), settings);
    lab.sh("echo Again | codex exec resume --last -");
}

fn claude_gateway() {
    for billing in ["auto", "login"] {
        let (mut lab, personal) = Lab::real(CODEX);
        let gateway = Model::start();
        lab.variables.remove("ANTHROPIC_API_KEY");
        let login = json!({"claudeAiOauth": {"accessToken": "personal", "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"]}});
        lab.write(".claude/.credentials.json", &login.to_string());
        let settings =
            json!({"env": {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_AUTH_TOKEN": "company"}});
        lab.write(".claude/settings.json", &settings.to_string());
        gateway.reviewer([Step::Answer(pass())]);
        lab.sh(&format!(
            "codex-peek config set reviewer.agent claude; codex-peek config set reviewer.billing {billing}"
        ));
        lab.sh("echo x >> a.txt; codex-peek review");
        assert_eq!(gateway.credentials(), ["Bearer company"], "{billing}");
        assert_eq!(personal.reviewer_requests().len(), 0);
    }
}

fn claude_helper() {
    let (mut lab, model) = Lab::real(CODEX);
    lab.variables.remove("ANTHROPIC_API_KEY");
    lab.sh("codex-peek setup --yes; codex-peek config set reviewer.agent claude");
    assert!(
        lab.run("codex-peek doctor")
            .exits(1)
            .contains("claude is not logged in")
    );
    lab.write(
        ".claude/settings.json",
        r#"{"apiKeyHelper": "echo dummy", "model": "sonnet"}"#,
    );
    lab.peek("doctor --fix");
    model.reviewer([Step::Answer(pass())]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified: claude (claude-sonnet");
}

fn profile(codex: Pinned) {
    let (lab, personal) = Lab::real(codex);
    let company = Model::start();
    let settings = lab
        .read(".codex/config.toml")
        .replace("scripted", "company")
        .replace(&personal.url, &company.url);
    lab.write(".codex/work.config.toml", &settings);
    lab.peek("setup --yes");
    let work = || {
        lab.sh("echo Go | codex exec --profile work -s workspace-write -c approval_policy=never -")
    };

    company.implementer([shell("echo x >> a.txt"), say("Done.")]);
    company.reviewer([Step::Answer(pass())]);
    work();
    assert_eq!(lab.state(), "verified");
    assert_eq!(personal.reviewer_requests().len(), 0);
    let thread = lab.json("proof show")["reviewers"][0]["thread"].take();
    lab.sh(&format!(
        "codex unarchive {thread}; echo Why | codex exec --profile work resume {thread} -"
    ));

    lab.peek("config set reviewer.provider scripted");
    company.implementer([shell("echo y >> a.txt"), say("Done.")]);
    personal.reviewer([Step::Answer(pass())]);
    work();
    assert_eq!(personal.reviewer_requests().len(), 1);
}

fn slash_command() {
    let (lab, model) = Lab::real(CODEX);
    lab.peek("config set reviewer.agent claude");
    lab.peek("ask --allow-new '/config verbose=true'");
    assert!(model.heard().contains("/config verbose=true"));
    assert!(!(lab.read(".claude.json") + &lab.read(".claude/settings.json")).contains("verbose"));
}

fn headless() {
    let (lab, model) = Lab::real(CODEX);
    lab.peek("setup --yes");
    model.implementer([shell("echo x >> a.txt"), say("Done.")]);
    model.reviewer([say("Looks fine.")]);
    assert!(
        lab.sh("echo Go | claude -p --allowedTools Bash")
            .contains("codex-peek: NOT verified")
    );
}
