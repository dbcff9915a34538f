//! The contract's commands, `review` and `status`, and what all commands share.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::{Finished, Lab, fail, pass, replay::codex};

/// The commands with what they print, less what differs from run to run.
fn session(lab: &Lab, commands: &[&str]) -> String {
    let each = commands.iter().map(|arguments| {
        let Finished {
            code,
            stdout,
            stderr,
        } = lab.run(&format!("codex-peek {arguments}"));
        format!(
            "$ codex-peek {arguments}\n{stdout}{stderr}{}\n",
            if code == 0 {
                String::new()
            } else {
                format!("(exit {code})\n")
            }
        )
    });
    each.collect()
}

#[test]
fn the_commands_read_well() {
    let lab = Lab::replaying("echo x >> a.txt", &[codex(fail()), codex(pass())]);
    let commands = [
        "on plan-code",
        "config set gate.checks '[\"true\", {run = \"false\", paths = [\"docs/\"]}]'",
        "config set reviewer.timeout 2h",
        "config set reviewer.modle x",
        "config get gate.rounds",
        "rule add Keep it small.",
        "rule add --reviewer 'No unwrap.'",
        "rule remove 1",
        "rule remove 1",
        "review",
        "findings",
        "status --check",
        "statusline .",
        "review Look again",
        "status --check",
        "proof show",
        "proof verify",
        "stats",
        "ask Hello",
        "off",
    ];
    let filters = vec![
        (r"\b[0-9a-f]{64}\b", "[hash]"),
        (r"Proof +[0-9a-f]{12}", "Proof [id]"),
        (r"\d{4}-\S+Z", "[time]"),
        (r"\b\d+s ago", "[age] ago"),
        (r"Time +\d.*", "Time [costs]"),
    ];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(session(&lab, &commands)) });
}

#[test]
fn the_help_is_grouped() {
    let lab = Lab::empty();
    insta::assert_snapshot!(lab.peek("--help"));
    assert!(lab.peek("completions zsh").contains("--allow-new"));
    assert!(
        lab.sh("codex-peek man pages; cat pages/codex-peek-proof-verify.1")
            .contains("notes")
    );
}

#[test]
fn a_contract_in_a_repository_takes_effect_only_by_import() {
    let lab = Lab::replaying("", &[]);
    lab.write(
        "repo/codex-peek.toml",
        "\u{feff}# ours\r\nverify = 'always'\r\n[gate]\r\nchecks = ['make']\r\n",
    );
    assert_eq!(lab.peek("config get verify"), "code\n");
    assert!(
        lab.peek("config import codex-peek.toml")
            .contains("will run on your machine: make")
    );
    assert!(
        lab.sh("cd sub; codex-peek off; codex-peek config export")
            .contains("# ours\r\nverify = \"off\"\r\n")
    );
    lab.write("repo/bad.toml", "[gate]\nround = 1");
    assert!(
        lab.run("codex-peek config import bad.toml")
            .exits(4)
            .contains("bad.toml: line 2: unknown key `round`; did you mean `rounds`?")
    );
    assert!(
        lab.run("EDITOR='cp bad.toml' codex-peek config edit")
            .exits(4)
            .contains("line 2")
    );
}

#[test]
fn a_plain_folder_can_be_gated_but_not_the_home() {
    let lab = Lab::replaying("", &[codex(fail())]);
    assert!(
        lab.run("cd ~; codex-peek on")
            .exits(3)
            .contains("home folder")
    );
    lab.sh("mkdir -p ~/plain/sub; cd ~/plain; codex-peek on; codex-peek review | grep -i 'nothing to review'");
    let mut session = lab.session();
    session.cwd = lab.home.join("plain/sub");
    session
        .again()
        .shell("mkdir node_modules; echo x > node_modules/x")
        .stop()
        .assert_silent();
    session
        .again()
        .shell("echo x > new.txt; git init -q ..")
        .stop()
        .assert_held_by("F1");
}

#[test]
fn review_works_with_the_gate_off_and_writes_files_for_ci() {
    let mut finding = crate::support::finding("<img src=x> @team [a](b) ``` {0}");
    finding["file"] = "sub/c.txt".into();
    let lab = Lab::replaying(
        "git switch -qc topic; echo mine >> a.txt; git commit -qam x",
        &[codex(crate::support::answer("fail", &[finding], &[]))],
    );
    lab.sh("rm -r ~/.codex-peek; echo 'reviewer.rules = [\"From the file.\"]' > ~/ci.toml");
    assert!(lab.peek("review").contains("Nothing to review"));
    lab.run("codex-peek review --base nowhere").exits(2);
    lab.run("codex-peek review --base main --contract ~/ci.toml --sarif ~/out.sarif --markdown ~/out.md").exits(1);
    assert!(
        ["+mine", "From the file."]
            .iter()
            .all(|text| lab.requests::<1>()[0].contains(text))
    );
    insta::assert_snapshot!(lab.read("out.md") + &lab.read("out.sarif"));
}

#[test]
fn watching_prints_a_line_for_each_change() {
    let lab = Lab::replaying("", &[]);
    let mut watcher = lab.spawn("exec codex-peek status --watch --json", &lab.repo, "");
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines();
    let mut next_state = || {
        serde_json::from_str::<serde_json::Value>(&lines.next().unwrap().unwrap()).unwrap()["state"]
            .clone()
    };
    assert_eq!(next_state(), json!("clean"));
    lab.peek("off");
    assert_eq!(next_state(), json!("off"));
    drop(lines);
    lab.peek("on");
    assert_eq!(
        Finished::of(watcher).exits(0),
        "",
        "a closed pipe ends it quietly"
    );
}

#[test]
fn the_status_line_follows_claudes_folder_and_never_fails() {
    let lab = Lab::replaying("", &[]);
    lab.turn().shell("true");
    let from_claude = lab.spawn(
        "NO_COLOR=1 codex-peek statusline",
        &lab.home,
        &json!({"cwd": lab.repo}).to_string(),
    );
    assert_eq!(Finished::of(from_claude).exits(0), "peek: review pending\n");
    assert!(
        lab.peek("statusline --tmux '/#(x)'")
            .starts_with("peek: #[fg=red]failed to canonicalize path `/##(x)`")
    );
}
