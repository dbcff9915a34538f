//! `setup`, `uninstall`, `doctor`, and coming from the Node tool.

use serde_json::{Value, json};

use crate::support::{Lab, replay::THREAD};

fn hooks(lab: &Lab, file: &str) -> Vec<String> {
    serde_json::from_str::<Value>(&lab.read(file)).unwrap()["hooks"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[test]
fn setup_asks_first_and_uninstall_undoes_it() {
    let lab = Lab::replaying("", &[]);
    let settings = "{\r\n    \"env\": {\"KEY\": \"sk-ant-a1b2c3d4e5f6a1b2c3d4e5f6\"}\r\n}";
    lab.write(".claude/settings.json", settings);
    lab.peek("off");
    let shown = lab.run("codex-peek setup").exits(3);
    assert!(shown.contains("hook claude"));
    assert!(shown.contains("--yes"));
    assert!(!shown.contains("a1b2c3"));
    lab.run("echo n | codex-peek setup").exits(3);
    lab.peek("setup --dry-run");
    assert_eq!(
        (&*lab.read(".claude/settings.json"), &*lab.state()),
        (settings, "off")
    );

    assert!(
        lab.sh("echo y | codex-peek setup --statusline")
            .contains("The gate is on in ~/repo")
    );
    assert!(
        lab.read(".claude/settings.json")
            .contains(&format!("{}/bin/codex-peek statusline", lab.home.display()))
    );
    assert_eq!(lab.json("setup --yes")["changes"], json!([]));
    lab.write(".codex-peek/not-ours", "");
    lab.peek("uninstall --yes --purge");
    assert_eq!(lab.read(".claude/settings.json"), settings);
    assert_eq!(lab.sh("ls -A ~/.codex-peek; ls -A ~/.codex"), "not-ours\n");
}

#[test]
fn an_old_host_gets_only_its_events_and_trust_can_be_left_to_the_user() {
    let mut lab = Lab::replaying("", &[]);
    lab.set("REPLAY_VERSION", "0.144.1");
    assert!(
        lab.peek("setup --yes --no-trust")
            .contains("Start `codex` and trust them")
    );
    assert_eq!(
        hooks(&lab, ".codex/hooks.json"),
        ["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"]
    );
    lab.run("codex-peek doctor --fix").exits(1);
    assert_eq!(lab.read(".codex/config.toml"), "");
}

#[test]
fn setup_outside_a_work_tree_gates_nothing_and_without_codex_picks_claude() {
    let lab = Lab::replaying("", &[]);
    assert!(
        lab.sh("rm -r ~/bin/codex ~/.codex ~/.codex-peek; cd ~/tmp; codex-peek setup --yes")
            .contains("no git work tree")
    );
    assert!(
        lab.peek("setup --yes")
            .contains("claude reviews each change")
    );
}

#[test]
fn doctor_names_each_problem_and_repairs_what_is_ours() {
    let mut lab = Lab::replaying("", &[]);
    assert!(
        lab.run("codex-peek doctor")
            .exits(1)
            .contains("Run `codex-peek setup`")
    );
    lab.peek("setup --yes");
    lab.turn();
    assert!(lab.peek("doctor").contains("last fired: UserPromptSubmit"));
    lab.sh(
        "echo {} > ~/.claude/settings.json; echo > ~/.codex/config.toml; chmod 755 ~/.codex-peek",
    );
    let report = lab.run("codex-peek doctor").exits(1);
    assert!(
        ["missing: SessionStart", "not trusted", "other users"]
            .iter()
            .all(|text| report.contains(text)),
        "{report}"
    );
    assert!(!lab.peek("doctor --fix").contains("warning"));

    lab.set("CODEX_API_KEY", "key");
    lab.write(
        "repo/.claude/settings.local.json",
        "{\"disableAllHooks\": true}",
    );
    let report = lab.run("codex-peek doctor").exits(1);
    assert!(
        report.contains("billed to the API key in CODEX_API_KEY"),
        "{report}"
    );
    assert!(report.contains("settings.local.json"), "{report}");
    let [] = lab.requests();
}

#[test]
fn the_node_tool_is_replaced_and_imported_without_touching_its_files() {
    let lab = Lab::replaying("", &[]);
    let workspace = lab.repo.to_str().unwrap().to_lowercase();
    let key = &lab.sh(&format!(
        "printf %s '{workspace}' | (sha1sum || shasum) 2>/dev/null"
    ))[..16];
    let contract = json!({"claude": ["Be brief."], "claudeChecklist": false, "codex": ["No unwrap."], "verifyMode": "plancode"});
    let links = json!({"byWorkspace": {&workspace: {"codexSession": THREAD}}, "modelPrefs": {&workspace: {"model": "m", "reasoning": "high"}}, "settings": {"verifyTimeoutMin": 25}});
    lab.write(
        &format!(".codex-bridge/contracts/{key}.json"),
        &contract.to_string(),
    );
    lab.write(".codex-bridge/links.json", &links.to_string());
    let handlers = [
        format!(
            "node \"{}/.codex-bridge/verify-guard.js\"",
            lab.home.display()
        ),
        "say done".into(),
    ]
    .map(|command| json!({"type": "command", "command": command}));
    lab.write(
        ".claude/settings.json",
        &json!({"hooks": {"Stop": [{"hooks": handlers}]}}).to_string(),
    );
    let listing = "cd ~/.codex-bridge; find . -type f -exec cksum {} +";
    let before = lab.sh(&format!("rm -r ~/.codex-peek; {listing}"));

    lab.peek("setup --yes");
    assert!(!lab.read(".claude/settings.json").contains("verify-guard"));
    assert!(lab.read(".claude/settings.json").contains("say done"));
    let contract = lab.json("config get");
    let implementer = &contract["implementer"];
    let reviewer = &contract["reviewer"];
    assert_eq!(
        json!([
            contract["verify"],
            implementer["rules"],
            implementer["checklist"]
        ]),
        json!(["plan-code", ["Be brief."], false])
    );
    assert_eq!(
        json!([
            reviewer["rules"],
            reviewer["checklist"],
            reviewer["model"],
            reviewer["effort"],
            reviewer["timeout"]
        ]),
        json!([["No unwrap."], true, "m", "high", "25m"])
    );
    assert_eq!(
        (&lab.json("status")["link"]["thread"], lab.sh(listing)),
        (&json!(THREAD), before)
    );
}

#[test]
fn setup_says_when_codex_has_its_hooks_turned_off() {
    let lab = Lab::empty().project("");
    lab.write(".codex/config.toml", "[features]\nhooks = false\n");
    assert!(lab.peek("setup --yes").contains("Remove `hooks = false`"));
}
