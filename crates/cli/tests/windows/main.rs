//! The built program on Windows. `.ci/windows` runs this under Wine. There is no git, so the project is a plain folder.
#![cfg(windows)]

#[path = "../support/model.rs"]
#[cfg(feature = "real-agents")]
pub mod model;

mod lab;

use std::{fs, io::Write, os::windows::process::CommandExt, thread, time::Duration};

use serde_json::json;

use self::lab::{Lab, finish, wait_until};

/// A command that takes `seconds`, since cmd has none that only waits.
fn pause(seconds: u32) -> String {
    format!("ping -n {} 127.0.0.1 >nul", seconds + 1)
}

#[test]
fn a_turn_is_held_and_passes_with_a_reviewer_behind_a_cmd_shim() {
    let lab = Lab::new();
    lab.reviewer("", false);
    lab.edit("sub/a.txt", "fault\r\n");
    let held = lab.stop();
    assert!(held["reason"].to_string().contains("sub/a.txt"), "{held}");

    lab.reviewer("", true);
    lab.edit("sub/a.txt", "mended\r\n");
    assert!(lab.stop().to_string().contains("codex-peek: verified"));
    assert_eq!(lab.state(), "verified");
}

#[test]
fn codexs_hook_runs_through_cmd_from_a_folder_with_spaces() {
    let lab = Lab::new();
    lab.reviewer("", true);
    lab.peek(&["setup", "--yes"]);
    lab.edit("a.txt", "new");

    let hooks: serde_json::Value =
        serde_json::from_slice(&fs::read(lab.home.join(".codex/hooks.json")).unwrap()).unwrap();
    let line = hooks["hooks"]["Stop"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    assert!(!line.contains('"'), "{line}");
    let mut shell = lab.command("cmd.exe");
    shell.raw_arg(format!("/D /C {line}"));
    let printed = finish(lab.start(&mut shell, &lab.payload("Stop", json!({}))));
    assert!(
        printed.contains("codex-peek: verified"),
        "{line}: {printed}"
    );
}

#[test]
fn checks_run_in_cmd_and_a_missing_one_is_called_that() {
    let lab = Lab::new();
    lab.reviewer("", true);
    lab.set("gate.checks", json!([r#"echo "two words" && exit 3"#]));
    lab.edit("a.txt", "one");
    let held = lab.stop()["reason"].as_str().unwrap().to_owned();
    assert!(held.contains("two words"), "{held}");
    assert!(!held.contains(r#"\""#), "{held}");

    lab.set("gate.checks", json!(["no-such-program"]));
    lab.edit("a.txt", "two");
    let held = lab.stop().to_string();
    assert!(held.contains("not installed"), "{held}");
}

#[test]
fn a_reviewer_is_ended_at_its_deadline() {
    let lab = Lab::new();
    lab.reviewer(&pause(120), true);
    lab.set("reviewer.timeout", json!("2s"));
    lab.edit("a.txt", "new");
    let told = lab.stop().to_string();
    assert!(told.contains("timed out"), "{told}");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_reviewer_does_not_outlive_a_killed_hook() {
    let lab = Lab::new();
    let beats = lab.home.join("beats");
    lab.reviewer(
        &format!(
            ":again\r\necho beat>>\"{}\"\r\n{}\r\ngoto again",
            beats.display(),
            pause(1)
        ),
        true,
    );
    lab.edit("a.txt", "new");
    let mut hook = lab.hook("Stop", json!({}));
    wait_until(|| beats.exists());
    hook.kill().unwrap();
    hook.wait().unwrap();

    // It is dead once it has missed three beats in a row.
    wait_until(|| {
        let before = fs::read(&beats).unwrap_or_default();
        thread::sleep(Duration::from_secs(3));
        fs::read(&beats).unwrap_or_default() == before
    });
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn two_reviews_of_one_worktree_take_turns() {
    let lab = Lab::new();
    let calls = lab.home.join("calls");
    lab.reviewer(
        &format!("echo call>>\"{}\"\r\n{}", calls.display(), pause(2)),
        true,
    );
    lab.edit("a.txt", "new");
    let first = lab.hook("Stop", json!({}));
    wait_until(|| calls.exists());
    assert_eq!(lab.state(), "reviewing");

    let second = lab.hook("Stop", json!({}));
    finish(first);
    finish(second);
    assert_eq!(fs::read_to_string(calls).unwrap().lines().count(), 1);
    assert_eq!(lab.state(), "verified");
}

#[test]
fn input_that_never_ends_has_a_deadline() {
    let lab = Lab::new();
    let mut hook = lab
        .command(lab.program())
        .args(["hook", "claude"])
        .spawn()
        .unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    stdin.write_all(b"{\"hook_event_name\":").unwrap();
    assert!(finish(hook).contains("timed out"));
}

#[test]
fn a_background_review_does_not_keep_the_hooks_pipes_open() {
    let lab = Lab::new();
    let go = lab.home.join("go");
    lab.reviewer(
        &format!(
            ":wait\r\n{}\r\nif not exist \"{}\" goto wait",
            pause(1),
            go.display()
        ),
        true,
    );
    lab.set("gate.wait", json!(false));
    lab.set("reviewer.timeout", json!("40s"));
    lab.edit("a.txt", "new");

    let told = lab.stop().to_string();
    assert!(told.contains("background"), "{told}");
    assert_eq!(lab.state(), "reviewing");
    fs::write(go, "").unwrap();
    wait_until(|| lab.state() == "verified");
}

#[test]
fn live_knows_a_running_session() {
    let lab = Lab::new();
    lab.peek(&["setup", "--yes"]);
    finish(lab.hook("SessionStart", json!({})));
    let listed = lab.peek(&["live", "list", "--json"]);
    assert!(listed.contains(&std::process::id().to_string()), "{listed}");
}

#[test]
#[cfg(feature = "real-agents")]
fn the_real_codex_reviews() {
    let codex = std::env::var_os("CODEX_PEEK_TEST_CODEX")
        .expect("CODEX_PEEK_TEST_CODEX must name codex.exe");
    let model = model::Model::start();
    let mut lab = Lab::new();
    lab.variables.insert("CODEX_BIN".into(), codex);
    lab.variables.insert("SCRIPTED_KEY".into(), "dummy".into());
    let config = format!(
        "model = 'gpt-5.5'\nmodel_provider = 'scripted'\nanalytics.enabled = false\n[model_providers.scripted]\n\
         name = 'scripted'\nbase_url = '{}/v1'\nwire_api = 'responses'\nenv_key = 'SCRIPTED_KEY'\n",
        model.url
    );
    fs::write(lab.home.join(".codex/config.toml"), config).unwrap();
    // Codex would make this file under a lock that Wine 8 does not grant.
    let id = "00000000-0000-4000-8000-000000000000";
    fs::write(lab.home.join(".codex/installation_id"), id).unwrap();
    model.reviewer([false, true].map(|passes| model::Step::Answer(lab::answer(passes))));

    lab.edit("sub/a.txt", "fault");
    let held = lab.stop().to_string();
    assert!(held.contains("It has a fault"), "{held}");
    lab.edit("sub/a.txt", "mended");
    let told = lab.stop().to_string();
    assert!(told.contains("codex-peek: verified"), "{told}");
    assert!(model.reviewer_requests()[1].to_string().contains("+mended"));
}
