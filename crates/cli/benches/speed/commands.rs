//! Every command, MCP tool and dashboard view, on a usual input and on ten times that. Agents answer at once.

use serde_json::{Value, json};

use crate::{
    inputs,
    measure::{median, milliseconds, peek},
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

/// Gives the fake Codex one answer that fits every schema.
///
/// This also clears its record of calls, which would otherwise slow each case more than the last.
fn reset_agent(lab: &Lab) {
    let mut answer = pass();
    answer["message"] = json!("");
    answer["agrees"] = json!(true);
    for section in [
        "direct",
        "indirect",
        "tests",
        "docs_and_config",
        "out_of_scope",
    ] {
        answer[section] = json!([]);
    }
    lab.script("codex", &[codex(answer)]);
}

fn median_of_five(mut timed_run: impl FnMut() -> f64) -> f64 {
    median((0..5).map(|_| timed_run()).collect())
}

/// The name and the median milliseconds of one case.
type Row = (String, f64);

fn measure(lab: &Lab) -> Vec<Row> {
    let mut rows = Vec::new();
    for command in COMMANDS {
        rows.push(measure_command(lab, command));
    }

    lab.sh("codex-peek unlink; codex-peek ask --allow-new Why");
    let mut client = lab.mcp();
    let server = lab.dashboard();

    for (name, arguments) in tools() {
        reset_agent(lab);
        let mut call_tool = || {
            let (is_error, _) = client.call(name, arguments.clone());
            assert!(!is_error, "{name}");
        };
        let time = median_of_five(|| milliseconds(&mut call_tool));
        rows.push((format!("MCP: `{name}`"), time));
    }
    client.close();

    for (name, own_calls) in views() {
        // The preview is part of a view that is already open, so the frame is not loaded again.
        let mut calls = Vec::new();
        if name != "its preview" {
            calls.push(json!({"call": "projects"}));
            calls.push(json!({"call": "now"}));
        }
        calls.extend(own_calls);

        let load_view = || {
            for call in &calls {
                assert!(server.call(call.clone())["error"].is_null());
            }
        };
        let time = median_of_five(|| milliseconds(load_view));
        rows.push((format!("Dashboard: {name}"), time));
    }
    rows
}

fn measure_command(lab: &Lab, command: &str) -> Row {
    reset_agent(lab);
    let prepare = match command {
        "uninstall --yes" => "codex-peek setup --yes",
        "scout map" => "codex-peek config set scout.enabled true",
        "run clean" => "codex-peek delegate --to instant Edit",
        _ => "true",
    };
    let time = median_of_five(|| {
        lab.sh(prepare);
        peek(lab, command)
    });

    let words: Vec<_> = command
        .split(' ')
        .take_while(|word| !is_sample_input(word))
        .collect();
    (format!("`{}`", words.join(" ")), time)
}

/// Whether a word of a command is a text, a folder or a session id, which the table leaves out.
fn is_sample_input(word: &str) -> bool {
    word.starts_with(|first: char| first.is_uppercase() || first == '.' || first == '0')
}

pub fn all() {
    println!("\n| Case | Usual | Ten times that |\n|---|--:|--:|");
    let usual_rows = measure(&lab(1));
    let large_rows = measure(&lab(10));
    for ((case, usual), (_, large)) in usual_rows.iter().zip(large_rows) {
        println!("| {case} | {usual:.1} ms | {large:.1} ms |");
    }
}
