//! Every command, MCP tool and dashboard view, on a usual input and on ten times that. Agents answer at once.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{
    inputs, median, peek,
    support::{Lab, pass, replay::codex},
};

const COMMANDS: &[&str] = &[
    "--help",
    "completions bash",
    "man",
    "setup --dry-run",
    "setup --yes",
    "doctor",
    "uninstall --yes",
    "off",
    "on",
    "config get",
    "config set gate.rounds 3",
    "rule list",
    "review",
    "findings --all",
    "waive Later",
    "proof list",
    "proof show",
    "proof export",
    "proof verify",
    "scout related",
    "scout map --dry-run",
    "scout map",
    "scout show",
    "scout journal",
    "scout publish",
    "scout measure --commits 10",
    "ask --allow-new Why",
    "unlink",
    "link --last",
    "job list",
    "delegate --to instant Edit",
    "run list",
    "run clean",
    "panel --with codex:a,codex:b",
    "peer codex codex Why",
    "live list",
    "status",
    "statusline .",
    "stats",
    "usage",
    "find",
    "show 00000000-0000-7000-8000-000000000001",
];

fn tools() -> Vec<(&'static str, Value)> {
    vec![
        ("ask", json!({"text": "Why"})),
        ("review", json!({})),
        ("panel", json!({"with": ["codex:a", "codex:b"]})),
        ("scout", json!({})),
        ("delegate", json!({"task": "Edit", "category": "instant"})),
        ("findings", json!({})),
        ("jobs", json!({})),
    ]
}

/// The calls that each view makes, beside those of the page's frame.
fn views() -> Vec<(&'static str, Vec<Value>)> {
    vec![
        (
            "Now",
            vec![
                json!({"call": "reviews", "limit": 5}),
                json!({"call": "waivers"}),
            ],
        ),
        (
            "Reviews",
            vec![
                json!({"call": "reviews", "limit": 50}),
                json!({"call": "waivers"}),
            ],
        ),
        ("One review", vec![json!({"call": "review", "id": 1})]),
        ("Contract", vec![json!({"call": "contract"})]),
        ("its preview", vec![json!({"call": "preview", "edits": {}})]),
        (
            "Sessions",
            vec![json!({"call": "sessions", "search": "", "hidden": false})],
        ),
        ("Stats", vec![json!({"call": "stats", "all": true})]),
        ("Work", vec![json!({"call": "work"})]),
    ]
}

fn lab(scale: usize) -> Lab {
    let lab = inputs::history(1000 * scale, 2000 * scale);
    inputs::add_reviews(&lab, 1000 * scale);
    inputs::rollouts(&lab, 200 * scale, 10);
    lab.write(
        ".codex-peek/delegate.toml",
        "lanes.instant.command = ['sh', '-c', 'echo x >> a.txt']",
    );
    lab.sh(&format!(
        "git add -A; git commit -qm more; git ls-files d0 | head -{} | xargs sed -i '1s/$/ changed/'; sleep 1.1",
        10 * scale
    ));
    lab
}

/// One answer that fits every schema. The stand-in slows with each call that it has kept, so each case starts anew.
fn rescript(lab: &Lab) {
    let mut answer = pass();
    let more = json!({"message": "", "agrees": true, "direct": [], "indirect": [], "tests": [], "docs_and_config": [], "out_of_scope": []});
    answer
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    lab.script("codex", &[codex(answer)]);
}

fn timed(mut work: impl FnMut()) -> f64 {
    median(Vec::from_iter((0..5).map(|_| {
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64() * 1000.0
    })))
}

fn measure(lab: &Lab) -> Vec<(String, f64)> {
    let mut rows = Vec::new();
    for command in COMMANDS {
        rescript(lab);
        let prepare = match *command {
            "uninstall --yes" => "codex-peek setup --yes",
            "scout map" => "codex-peek config set scout.enabled true",
            "run clean" => "codex-peek delegate --to instant Edit",
            _ => "true",
        };
        let name = command.split(' ').take_while(|word| {
            !word.starts_with(|c: char| c.is_uppercase() || c == '.' || (c == '0'))
        });
        rows.push((
            format!("`{}`", Vec::from_iter(name).join(" ")),
            median(Vec::from_iter(
                (0..5).map(|_| (lab.sh(prepare), peek(lab, command)).1),
            )),
        ));
    }
    lab.sh("codex-peek unlink; codex-peek ask --allow-new Why");
    let (mut client, server) = (lab.mcp(), lab.dashboard());
    for (name, arguments) in tools() {
        rescript(lab);
        rows.push((
            format!("MCP: `{name}`"),
            timed(|| assert!(!client.call(name, arguments.clone()).0, "{name}")),
        ));
    }
    client.close();
    for (name, calls) in views() {
        let frame = [json!({"call": "projects"}), json!({"call": "now"})]
            .into_iter()
            .filter(|_| name != "its preview");
        let calls: Vec<_> = frame.chain(calls).collect();
        rows.push((
            format!("Dashboard: {name}"),
            timed(|| {
                calls
                    .iter()
                    .for_each(|call| assert!(server.call(call.clone())["error"].is_null()))
            }),
        ));
    }
    rows
}

pub fn all() {
    println!("\n| Case | Usual | Ten times that |\n|---|--:|--:|");
    let [usual, large] = [1, 10].map(|scale| measure(&lab(scale)));
    usual
        .iter()
        .zip(large)
        .for_each(|((case, usual), (_, large))| {
            println!("| {case} | {usual:.1} ms | {large:.1} ms |")
        });
}
