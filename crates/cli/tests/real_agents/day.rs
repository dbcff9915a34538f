//! A day's work in each host's interactive interface, from `setup` to `uninstall`.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    Lab,
    agents::CODEX,
    answer, fail,
    model::{Step, say, shell},
    pass, wait_until,
};

sealed_tests! {
    a_day_in_claude_code => day("claude --permission-mode default --allowedTools=Bash", "codex", "Compacted");
    a_day_in_codex => day("codex -s workspace-write -a never", "claude", "compacted");
}

fn day(host: &str, reviewer: &str, compacted: &str) {
    let (mut lab, model) = Lab::real(CODEX);
    lab.onboard(true);
    lab.sh(&format!(
        "git tag morning; codex-peek rule add Name every constant.; codex-peek config set reviewer.agent {reviewer}"
    ));
    let terminal = lab.terminal("codex-peek setup");
    terminal.wait_for("[y/N]");
    terminal.enter("y");
    terminal.wait_for("Go ahead?");
    terminal.enter("y");
    terminal.wait_for("out of quota or logged out?");
    terminal.enter("y");
    terminal.wait_for("The gate is on");
    assert!(lab.peek("config export").contains("fallback = "));

    model.implementer([say("It holds three files.")]);
    terminal.enter(&format!("clear; {host} 'What is here'"));
    terminal.wait_for("It holds three files.");

    let mut withdrawn = answer("pass", &[], &["F1"]);
    withdrawn["earlier"][0]["status"] = json!("withdrawn");
    model.implementer([
        shell("echo first >> sub/c.txt"),
        say("Added."),
        say("F1 disputed: the list is never empty."),
    ]);
    model.reviewer([fail(), withdrawn].map(Step::Answer));
    terminal.enter("Add a line");
    terminal.wait_for("passed 1 file in round 2");

    model.implementer([
        shell("echo second >> a.txt"),
        Step::After(Duration::from_secs(90), say("Too late.").into()),
    ]);
    let requests = model.implementer_requests().len();
    terminal.enter("Add another");
    wait_until("the model stalls", || {
        model.implementer_requests().len() == requests + 2
    });
    terminal.press("Escape");
    terminal.wait_for("nterrupted");
    assert_eq!(lab.state(), "unverified");

    model.implementer([say("We added lines.")]);
    terminal.enter("/compact");
    terminal.wait_for(compacted);
    model.implementer([shell("echo third >> b.txt"), say("Finished.")]);
    model.reviewer([Step::Answer(pass())]);
    terminal.enter("Finish it");
    terminal.wait_for("passed 2 files");
    assert!(
        model
            .implementer_requests()
            .last()
            .unwrap()
            .to_string()
            .contains("Name every constant.")
    );
    drop(terminal);

    assert_eq!(
        lab.sh("git commit -qam work; codex-peek proof verify morning..HEAD")
            .matches("reviewed  ")
            .count(),
        3
    );
    model.implementer([shell("echo fourth >> a.txt"), say("Added.")]);
    let run = lab.json("delegate Add a fourth")["tasks"][0]["attempts"][0]["run"].take();
    lab.sh(&format!(
        "codex-peek run apply {run}; grep fourth a.txt; codex-peek run clean"
    ));
    lab.run("codex-peek proof verify morning..HEAD && codex-peek proof verify")
        .exits(1);
    lab.peek("uninstall --yes --purge");
    let left = lab
        .run(
            "cd; grep -l 'codex-peek hook\\|hooks.state' .claude/settings.json .codex/hooks.json .codex/config.toml; :",
        )
        .stdout;
    assert_eq!(
        (&*left, lab.run("ls -A ~/.codex-peek").stdout),
        ("", "runs\n".into())
    );
}
