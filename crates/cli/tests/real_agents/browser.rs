//! The dashboard in headless Chromium, after real turns. It leaves a picture of each view in `target/tmp/screenshots`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Finished, Lab,
    agents::{CODEX, PLAYWRIGHT},
    answer,
    model::{Model, Step, say, shell},
    on_path,
};

sealed_tests! {
    the_dashboard_works_in_a_browser => flows();
}

const START: &str = r#"use std::net::SocketAddr;

/// Where the server listens.
pub struct Config {
    pub host: String,
    pub port: u16,
}

impl Config {
    pub fn address(&self) -> Option<SocketAddr> {
        format!("{}:{}", self.host, self.port).parse().ok()
    }
}
"#;
const WRAPS: &str = r#"cat >> src/config.rs <<'END'

/// Reads the value of `--port`.
pub fn parse_port(text: &str) -> u16 {
    text.trim().parse::<u32>().unwrap_or(8080) as u16
}
END"#;
const MENDS: &str = "sed -i 's/::<u32>().unwrap_or(8080) as u16/()/; s/-> u16 {/-> Result<u16, ParseIntError> {/' src/config.rs";
const HOSTILE: &str =
    "<img src=x onerror=document.title=1><script>alert(1)</script>[a](javascript:alert(1))";

fn finding(title: &str, [file, quote, scenario, fix]: [&str; 4]) -> Value {
    json!({"severity": "P1", "title": title, "file": file, "line": 1, "quote": quote, "scenario": scenario, "fix": fix})
}

fn says(summary: &str, mut answer: Value) -> Step {
    answer["summary"] = summary.into();
    Step::Answer(answer)
}

/// A fail, a fix and a pass; then a finding that is put to the user.
fn work(lab: &Lab, model: &Model) {
    lab.write("repo/src/config.rs", START);
    lab.sh("git add -A; git commit -qm config; codex-peek setup --yes; codex-peek rule add Return errors, and never panic on input.");
    lab.sh("codex-peek config set gate.checks '[\"git diff --check\"]'; codex-peek config set scout.enabled true");
    let scenario = "`--port 70000` makes the server listen on 4464, with no error.";
    let fix = "Parse as `u16` and return the error.";
    let wraps = finding(
        "A port above 65535 wraps around",
        ["src/config.rs", "unwrap_or(8080) as u16", scenario, fix],
    );
    model.implementer([
        shell(WRAPS),
        say("Added parse_port."),
        shell(MENDS),
        say("F1 fixed: it now parses as `u16` and returns the error."),
    ]);
    model.reviewer([
        shell("grep -rn parse_port src"),
        says(
            "The new parser accepts ports that do not exist.",
            answer("fail", &[wraps], &[]),
        ),
    ]);
    model.reviewer([says(
        "Ports out of range are now refused.",
        answer("pass", &[], &["F1"]),
    )]);
    lab.host("claude", "Add a parser for the --port option");

    let scenario =
        "A fresh install is reachable from the whole network. src/config.rs passes it on.";
    let fix = "Default to `127.0.0.1`.";
    let open = finding(
        "The default host exposes the server",
        ["src/defaults.rs", "\"0.0.0.0\"", scenario, fix],
    );
    model.implementer([
        shell("echo 'pub const HOST: &str = \"0.0.0.0\";' > src/defaults.rs"),
        say("Done."),
        say("F2 ask-user: must it be reachable from inside Docker?"),
    ]);
    model.reviewer([says(
        "The default opens the server to the network.",
        answer("fail", &[open], &[]),
    )]);
    lab.host("claude", "Give the host a default");

    let files = |path: &str, reason: &str| json!([{"path": path, "reason": reason}]);
    let direct = files("src/defaults.rs", "Holds the default.");
    let indirect = files("src/config.rs", "Builds the address from it.");
    model.reviewer([Step::Answer(json!({"summary": "One constant, used in one place.", "direct": direct, "indirect": indirect, "tests": [], "docs_and_config": [], "out_of_scope": []}))]);
    model.implementer([
        shell("echo note >> b.txt"),
        say("Added."),
        say("Loopback is the safer default."),
    ]);
    lab.sh(
        "codex-peek scout map; codex-peek job wait $(codex-peek delegate --background Add a note)",
    );
    lab.sh("codex-peek ask --allow-new Which default host is safer; codex-peek unlink");
}

fn hostile_project(lab: &Lab, model: &Model) {
    let file = "<svg onload=alert(1)>.js";
    lab.write(&format!("hostile/{file}"), HOSTILE);
    model.reviewer([says(
        HOSTILE,
        answer(
            "fail",
            &[finding(HOSTILE, [file, HOSTILE, HOSTILE, HOSTILE])],
            &[],
        ),
    )]);
    lab.run("cd ~/hostile; git init -q; codex-peek on; codex-peek review")
        .exits(1);
    lab.sh("mkdir ~/fresh; cd ~/fresh; git init -q; codex-peek on");
}

fn flows() {
    let (lab, model) = Lab::real(CODEX);
    work(&lab, &model);
    hostile_project(&lab, &model);
    model.reviewer([Step::After(
        Duration::from_secs(3),
        says("Fine.", answer("pass", &[], &[])).into(),
    )]);
    let server = lab.dashboard();
    let mut node = lab.command(on_path("node"), &lab.repo);
    node.args([
        "--test-reporter=spec",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/flows.mjs"),
    ]);
    node.env("URL", &server.url)
        .env("PLAYWRIGHT", PLAYWRIGHT.path())
        .env("CHROMIUM", on_path("chromium"))
        .env("HOSTILE", HOSTILE);
    Finished::of(
        node.env(
            "SCREENSHOTS",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots"),
        )
        .spawn()
        .unwrap(),
    )
    .exits(0);
}
