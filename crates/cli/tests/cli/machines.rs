//! Machines as people have them: a bare `PATH`, agents inside editors, shared settings and unusual repositories.

use std::{
    env::consts::{ARCH, OS},
    os::unix::fs::symlink,
};

use serde_json::json;

use crate::support::{Lab, on_path, pass, replay::codex};

/// A project in which the agents are found by their names. None of this machine's can be on its `PATH`.
fn without_named_agents() -> Lab {
    let mut lab = Lab::replaying("", &[codex(pass())]);
    lab.sh("mkdir ~/system ~/agents; mv ~/bin/codex ~/bin/claude ~/agents");
    for tool in ["sh", "cat", "env", "ls", "mkdir", "mv", "rm", "sed"] {
        symlink(on_path(tool), lab.home.join("system").join(tool)).unwrap();
    }
    lab.variables.remove("CODEX_BIN");
    lab.variables.remove("CLAUDE_BIN");
    set_path(&mut lab, &[]);
    lab
}

fn set_path(lab: &mut Lab, more: &[&str]) {
    let names = ["bin", "system"].iter().chain(more);
    let folders = names.map(|name| lab.home.join(name));
    lab.set("PATH", std::env::join_paths(folders).unwrap());
}

#[track_caller]
fn assert_reviews(lab: &Lab, edit: &str) {
    let told = lab.turn().shell(edit).stop();
    told.assert_ends_with("codex-peek: verified");
}

#[test]
fn a_host_with_a_bare_path_finds_the_reviewer_and_the_checks_that_setup_saw() {
    let mut lab = without_named_agents();
    symlink(on_path("true"), lab.home.join("agents/lint")).unwrap();
    set_path(&mut lab, &["agents"]);
    lab.peek("setup --yes");
    lab.peek(r#"config set gate.checks '["lint"]'"#);

    set_path(&mut lab, &[]);
    lab.peek("doctor --fix");
    assert_reviews(&lab, "echo x >> a.txt");
}

#[test]
fn agents_that_only_an_editor_has_get_hooks_and_review_after_its_update() {
    let lab = without_named_agents();
    let extensions = "~/.vscode/extensions";
    let codex = format!("{extensions}/openai.chatgpt-0.9.0/bin/{OS}-{ARCH}");
    let claude = format!("{extensions}/anthropic.claude-code-2.1.358/resources/native-binary");
    lab.sh(&format!(
        "mkdir -p {codex} {claude}; mv ~/agents/codex {codex}; mv ~/agents/claude {claude}; rm -r ~/.codex ~/.claude"
    ));
    lab.peek("setup --yes");
    assert!(lab.read(".codex/hooks.json").contains("hook codex"));
    assert!(lab.read(".claude/settings.json").contains("hook claude"));

    lab.sh(&format!(
        "mv {extensions}/openai.chatgpt-0.9.0 {extensions}/openai.chatgpt-0.10.0"
    ));
    assert_reviews(&lab, "echo x >> a.txt");
}

#[test]
fn a_hook_that_names_the_home_by_its_variable_is_left_alone() {
    let lab = Lab::replaying("", &[]);
    lab.peek("setup --yes");
    let shared = lab
        .read(".claude/settings.json")
        .replace(lab.home.to_str().unwrap(), "$HOME");
    assert!(shared.contains("$HOME/bin/codex-peek hook claude"));
    lab.write(".claude/settings.json", &shared);

    assert!(!lab.run("codex-peek doctor").stdout.contains("out of date"));
    assert_eq!(lab.json("setup --yes")["changes"], json!([]));
    assert_eq!(lab.read(".claude/settings.json"), shared);
}

#[test]
fn status_says_that_the_hooks_are_off_or_run_a_program_that_has_moved() {
    let lab = Lab::replaying("", &[]);
    lab.peek("setup --yes");
    assert_eq!(lab.json("status")["hook_problems"], json!([]));

    let config = lab.read(".codex/config.toml");
    lab.write(
        ".codex/config.toml",
        &format!("features.codex_hooks = false\n{config}"),
    );
    assert!(lab.peek("status").contains("`codex_hooks = false`"));
    assert!(
        lab.run("codex-peek doctor")
            .exits(1)
            .contains("codex_hooks")
    );

    let moved = lab.sh("mv ~/bin/codex-peek ~/tmp; ~/tmp/codex-peek status");
    assert!(moved.contains("bin/codex-peek, which is gone"), "{moved}");
}

#[test]
fn status_goes_by_what_the_hosts_settings_say_now() {
    let mut lab = Lab::replaying("", &[]);
    lab.sh("mkdir ~/.gemini; codex-peek setup --yes; rm -r ~/.gemini");
    assert_eq!(lab.json("status")["hook_problems"], json!([]));

    let synced = lab
        .read(".claude/settings.json")
        .replace(lab.home.to_str().unwrap(), "/Users/me");
    lab.write(".claude/settings.json", &synced);
    assert!(
        lab.peek("status")
            .contains("/Users/me/bin/codex-peek, which is gone")
    );

    lab.set("CLAUDE_CONFIG_DIR", lab.home.join("tmp"));
    assert_eq!(lab.json("status")["hook_problems"], json!([]));
}

#[test]
fn setup_refuses_a_program_in_a_package_managers_cache() {
    let lab = Lab::replaying("", &[]);
    let set_up_from = |folder: &str| {
        lab.run(&format!(
            "mkdir -p ~/{folder}; cp ~/bin/codex-peek ~/{folder}; ~/{folder}/codex-peek setup --yes"
        ))
    };
    assert!(
        set_up_from(".cache/pnpm/dlx/1")
            .exits(3)
            .contains("in a cache")
    );
    set_up_from("dlx/bin").exits(0);
}

#[test]
fn a_claude_code_that_is_too_old_to_review_is_called_that() {
    let refusal = "echo \"error: unknown option '--restricted'\" >&2; exit 1";
    let mut lab = Lab::replaying("", &[refusal.into()]);
    lab.set("REPLAY_VERSION", "2.1.200");
    lab.peek("config set reviewer.agent claude");

    let reply = lab.turn().shell("echo x >> a.txt").stop();
    assert!(reply.told().contains("2.1.248"), "{}", reply.told());
    assert!(lab.run("codex-peek doctor").exits(1).contains("2.1.248"));
}

#[test]
fn codex_passes_proxies_and_the_agents_keys_on_to_our_server() {
    let lab = Lab::replaying("", &[]);
    lab.peek("setup --yes");
    let config = lab.read(".codex/config.toml");
    for name in [
        "https_proxy",
        "AWS_PROFILE",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "GEMINI_API_KEY",
        "DEEPSEEK_API_KEY",
    ] {
        assert!(config.contains(&format!("\"{name}\"")), "{name}");
    }
}

#[test]
fn a_file_in_a_legacy_encoding_is_unchanged_until_it_is_edited() {
    for (encoding, bytes, text) in [
        ("CP1252", r"caf\351", "café"),
        ("Shift_JIS", r"\223\372\226\173", "日本"),
        ("EUC-KR", r"\307\321\261\333", "한글"),
    ] {
        let prepare = format!(
            "echo 'old.txt working-tree-encoding={encoding}' > .gitattributes; printf '{bytes}\\n' > old.txt
            git add -A; git commit -qm encoded"
        );
        let lab = Lab::replaying(&prepare, &[codex(pass())]);
        lab.turn().shell("touch old.txt").stop().assert_silent();
        assert_eq!(lab.state(), "clean", "{encoding}");

        assert_reviews(&lab, "echo more >> old.txt");
        let [request] = lab.requests();
        assert!(request.contains(&format!(" {text}\n+more")), "{request}");
    }
}

#[test]
fn the_idle_worktrees_of_a_reftable_cost_no_process() {
    let lab = Lab::replaying(
        "rm -rf .git; git init -q --ref-format=reftable; git add -A; git commit -qm start
        for n in $(seq 20); do git worktree add -q ~/other$n; done",
        &[],
    );
    lab.turn().shell("true").stop().assert_silent();

    let git = on_path("git");
    lab.sh("rm ~/bin/git");
    lab.write(
        "bin/git",
        &format!("#!/bin/sh\necho >> ~/calls\nexec {} \"$@\"", git.display()),
    );
    lab.sh("chmod +x ~/bin/git");
    lab.turn().shell("true").stop().assert_silent();
    let calls = lab.read("calls").lines().count();
    assert!(calls < 20, "{calls}");
}
