//! Whole-process speed, as ratios to references that run in turn with it. See docs/performance.md.

#[path = "../../tests/support/mod.rs"]
pub mod support;

mod commands;
mod inputs;

use std::{
    fs::File,
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use support::{
    Lab,
    agents::{CLAUDE, CODEX, Pinned, seal},
    host::Session,
    model::Step,
    on_path, pass,
};

const TOKSCALE: Pinned = Pinned(
    "@tokscale/cli-linux-x64-gnu@4.17.0",
    "node_modules/@tokscale/*/bin/tokscale",
);
const GROUPS: [(&str, fn()); 11] = [
    ("hooks", hooks),
    ("large", large),
    ("review", review),
    ("usage", usage),
    ("find", find),
    ("history", history),
    ("handoff", handoff),
    ("panel", panel),
    ("scout", scout),
    ("dashboard", dashboard),
    ("commands", commands::all),
];

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if seal(&[CODEX, CLAUDE, TOKSCALE], &wanted) {
        println!("| Case | Ours | Reference | Times as fast | Goal |\n|---|--:|---|--:|--:|");
        GROUPS
            .iter()
            .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
            .for_each(|(_, run)| run());
    }
}

/// The milliseconds of one run. `program` is a name in the lab's `bin`, or a path.
fn time(lab: &Lab, program: impl AsRef<std::path::Path>, arguments: &str, input: &str) -> f64 {
    lab.write("stdin", input);
    let mut command = lab.command(lab.home.join("bin").join(program), &lab.repo);
    command
        .args(arguments.split_whitespace())
        .stdin(File::open(lab.home.join("stdin")).unwrap())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    started.elapsed().as_secs_f64() * 1000.0
}

fn peek(lab: &Lab, arguments: &str) -> f64 {
    time(lab, "codex-peek", arguments, "")
}

fn hook(lab: &Lab, session: &Session<'_>, event: &str, fields: Value) -> f64 {
    time(
        lab,
        "codex-peek",
        "hook claude",
        &session.payload(event, fields),
    )
}

fn node(lab: &Lab) -> (&'static str, impl FnMut() -> f64) {
    ("`node -e 0`", || time(lab, on_path("node"), "-e 0", ""))
}

fn git_status(lab: &Lab) -> (&'static str, impl FnMut() -> f64) {
    ("`git status`", || {
        time(lab, "git", "status --porcelain", "")
    })
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Medians, after one run of each to warm up.
fn race(
    case: &str,
    runs: usize,
    goal: Option<f64>,
    mut ours: impl FnMut() -> f64,
    (name, mut theirs): (&str, impl FnMut() -> f64),
) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=runs).map(|_| (ours(), theirs())).skip(1).unzip();
    let [ours, theirs] = [ours, theirs].map(median);
    let goal = goal
        .map(|goal| {
            format!(
                "{goal}{}",
                if theirs / ours < goal { ", missed" } else { "" }
            )
        })
        .unwrap_or_default();
    println!(
        "| {case} | {ours:.1} ms | {name}, {theirs:.1} ms | {:.2} | {goal} |",
        theirs / ours
    );
}

fn memory(lab: &Lab, case: &str, arguments: &str, input: &str, goal: Option<f64>) {
    time(
        lab,
        "/usr/bin/time",
        &format!("-f %M -o ../peak codex-peek {arguments}"),
        input,
    );
    let megabytes = lab.read("peak").trim().parse::<f64>().unwrap() / 1024.0;
    let goal = goal
        .map(|goal| {
            format!(
                "{goal} MB{}",
                if megabytes > goal { ", missed" } else { "" }
            )
        })
        .unwrap_or_default();
    println!("| {case}: peak memory | {megabytes:.1} MB | | | {goal} |");
}

/// The slower of the two snapshots of a turn that changes nothing.
fn quiet_turn(lab: &Lab, session: &Session<'_>) -> f64 {
    let opening = hook(lab, session, "UserPromptSubmit", json!({"prompt": "Hello"}));
    session.shell("true");
    opening.max(hook(lab, session, "Stop", json!({})))
}

fn hooks() {
    let lab = &inputs::repository(1000, 50);
    let session = lab.turn();
    let call = |command: &str| json!({"tool_name": "Bash", "tool_input": {"command": command}});
    race(
        "Before a shell command",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", call("cargo test | tail")),
        node(lab),
    );
    race(
        "The same, when the guard parses it",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", call("grep -r codex . | tail")),
        node(lab),
    );
    let edit = json!({"tool_name": "Write", "tool_input": {"file_path": "new.rs", "content": "let x = 1;\n".repeat(2000)}});
    race(
        "Before an edit of 22 kB",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", edit.clone()),
        node(lab),
    );
    (0..100).for_each(|_| _ = session.log("assistant", "word ".repeat(200_000).into()));
    race(
        "Snapshot of 1,000 files, 100 MB transcript",
        51,
        Some(4.0),
        || quiet_turn(lab, &session),
        node(lab),
    );
    memory(
        lab,
        "The same",
        "hook claude",
        &session.payload("UserPromptSubmit", json!({"prompt": "Hello"})),
        Some(16.0),
    );
    race(
        "The same after an edit by hand",
        51,
        Some(4.0),
        || after_an_edit(lab, &session),
        node(lab),
    );
    lab.peek("off");
    let session = lab.session();
    race(
        "A prompt with the gate off",
        51,
        Some(10.0),
        || {
            hook(
                lab,
                &session,
                "UserPromptSubmit",
                json!({"prompt": "Hello"}),
            )
        },
        node(lab),
    );
}

fn after_an_edit(lab: &Lab, session: &Session<'_>) -> f64 {
    lab.sh("echo x >> a.txt");
    std::thread::sleep(Duration::from_millis(30));
    quiet_turn(lab, session)
}

fn large() {
    for (name, files, per_folder) in [
        ("50,000 files", 50_000, 50),
        ("50,000 files, 4 in each folder", 50_000, 4),
        ("500,000 files", 500_000, 50),
    ] {
        let lab = &inputs::repository(files, per_folder);
        let session = lab.session();
        race(
            &format!("Snapshot of {name}"),
            15,
            Some(1.4),
            || quiet_turn(lab, &session),
            git_status(lab),
        );
        memory(
            lab,
            "The same",
            "hook claude",
            &session.payload("UserPromptSubmit", json!({"prompt": "Hello"})),
            None,
        );
        race(
            "The same after an edit by hand",
            15,
            Some(1.4),
            || after_an_edit(lab, &session),
            git_status(lab),
        );
        let first = || (lab.sh("rm -r ~/.codex-peek/worktrees"), peek(lab, "on")).1;
        race(
            "The first snapshot, at `on`",
            3,
            None,
            first,
            git_status(lab),
        );
    }
}

fn review() {
    let (lab, model) = Lab::real(CODEX);
    let session = lab.session();
    let ours = || {
        model.reviewer([Step::Answer(pass())]);
        hook(
            &lab,
            &session,
            "UserPromptSubmit",
            json!({"prompt": "Hello"}),
        );
        hook(&lab, session.shell("echo x >> a.txt"), "Stop", json!({}))
    };
    race(
        "A Stop with a review",
        21,
        Some(0.77),
        ours,
        ("bare `codex exec`", || {
            time(&lab, CODEX.path(), "exec -s read-only -", "Hello")
        }),
    );
    assert_eq!(
        (model.reviewer_requests().len(), &*lab.state()),
        (22, "verified")
    );
    race(
        "`statusline`",
        51,
        Some(5.0),
        || peek(&lab, "statusline ."),
        node(&lab),
    );
}

fn usage() {
    for (agent, write) in [
        ("codex", inputs::rollouts as fn(&Lab, usize, usize) -> u64),
        ("claude", inputs::transcripts),
    ] {
        let mut lab = Lab::empty();
        lab.set("TOKSCALE_PRICING_CACHE_ONLY", "1");
        let (lab, arguments) = (&lab, &format!("usage --json --agent {agent}"));
        assert_eq!(write(lab, 200, 200), lab.json("usage")["total"]["total"]);
        let tokscale = || {
            (
                lab.sh("rm -rf ~/.config ~/.cache"),
                time(
                    lab,
                    TOKSCALE.path(),
                    &format!("--json --no-spinner -c {agent}"),
                    "",
                ),
            )
                .1
        };
        race(
            &format!("`usage` of 200 MB from {agent}"),
            7,
            Some(6.0),
            || peek(lab, arguments),
            ("tokscale 4.17", tokscale),
        );
        memory(lab, "The same", arguments, "", Some(32.0));
        let large = &Lab::empty();
        assert_eq!(
            write(large, 2000, 200),
            large.json("usage")["total"]["total"]
        );
        race(
            &format!("`usage` of 2 GB from {agent}"),
            5,
            Some(0.1),
            || peek(large, arguments),
            ("ours of 200 MB", || peek(lab, arguments)),
        );
        memory(large, "The same", arguments, "", None);
    }
}

fn find() {
    let mut lab = Lab::empty().project("");
    inputs::rollouts(&lab, 2000, 2);
    race(
        "`find` among 2,000 rollouts",
        31,
        Some(2.0),
        || peek(&lab, "find"),
        node(&lab),
    );
    race(
        "`find` with a word that none has",
        31,
        None,
        || peek(&lab, "find nothing"),
        node(&lab),
    );
    lab.repo = lab.home.join("tmp");
    race(
        "`find` in a project that has none of them",
        31,
        None,
        || peek(&lab, "find"),
        node(&lab),
    );
}

fn history() {
    let lab = &inputs::repository(1000, 50);
    lab.sh("git tag start; codex-peek config set reviewer.agent none; codex-peek config set gate.checks '[\"true\"]'");
    (0..1000).for_each(|turn| {
        lab.turn()
            .shell(&format!(
                "echo {turn} >> d0/e{}/f{}.txt",
                turn % 20,
                turn % 20 * 50
            ))
            .stop()
            .assert_ends_with("verified")
    });
    lab.sh("git commit -qm work d0");
    race(
        "`proof verify` after 1,000 passes",
        21,
        None,
        || peek(lab, "proof verify start"),
        node(lab),
    );
    let session = lab.session();
    race(
        "Snapshot of 1,000 files after those",
        51,
        Some(4.0),
        || quiet_turn(lab, &session),
        node(lab),
    );
}

fn handoff() {
    let lab = &inputs::repository(1000, 50);
    let agent = ["sh", "-c", "echo x >> a.txt"];
    let task = json!({
        "version": 1, "taskId": "task", "repository": "repo", "objective": "Make the change", "allowedPaths": ["**"],
        "acceptanceCriteria": ["It works"], "requiredChecks": [], "harness": {"command": agent[0], "args": agent[1..]},
    });
    lab.write("task.json", &task.to_string());
    lab.write(
        ".codex-peek/delegate.toml",
        &format!("lanes.instant.command = {}", json!(agent)),
    );
    let mut count = 0..;
    let mut add = || {
        time(
            lab,
            "git",
            &format!("worktree add -q ../w{}", count.next().unwrap()),
            "",
        )
    };
    for command in ["run ../task.json", "delegate --to instant Change it"] {
        let case = format!(
            "`{}` of 1,000 files with an instant agent",
            command.split(' ').next().unwrap()
        );
        race(
            &case,
            15,
            Some(0.5),
            || peek(lab, command),
            ("`git worktree add`", &mut add),
        );
    }
}

/// A real model takes many seconds, in which the members need no processor. The slowest here takes two.
fn panel() {
    let (lab, model) = Lab::real(CODEX);
    lab.sh("echo x >> a.txt");
    let after = |seconds, answer| {
        [Step::After(
            Duration::from_secs(seconds),
            Step::Answer(answer).into(),
        )]
    };
    let ours = || {
        let opinion = json!({"findings": [], "questions": [], "summary": ""});
        model.member("codex", after(2, opinion.clone()));
        model.member("claude", after(1, opinion));
        peek(&lab, "panel --with codex,claude")
    };
    let alone = || {
        model.member("codex", after(2, pass()));
        time(&lab, CODEX.path(), "exec -s read-only -", "Hello")
    };
    race(
        "`panel` of Codex and Claude Code",
        5,
        Some(0.84),
        ours,
        ("its slowest member alone", alone),
    );
}

fn scout() {
    for (files, commits) in [(1000, 2000), (10_000, 20_000)] {
        let lab = &inputs::history(files, commits);
        let log = || {
            ("`git log --name-only -1000`", || {
                time(lab, "git", "log --name-only -1000", "")
            })
        };
        let first = || {
            (
                lab.sh("rm -rf ~/.codex-peek/worktrees"),
                peek(lab, "scout related"),
            )
                .1
        };
        race(
            &format!("`scout related` among {files} files, from nothing"),
            11,
            Some(1.0),
            first,
            log(),
        );
        race(
            "The same, repeated",
            21,
            Some(10.0),
            || peek(lab, "scout related"),
            log(),
        );
        let edited = || {
            (
                lab.sh("echo 'item_7();' >> d0/e0/file_1.rs; sleep 0.03"),
                peek(lab, "scout related"),
            )
                .1
        };
        race("The same after an edit", 11, Some(1.0), edited, log());
    }
}

/// Real reviews, copied in the database until there are 10,000.
fn dashboard() {
    let lab = &inputs::repository(1000, 50);
    inputs::add_reviews(lab, 10_000);
    inputs::rollouts(lab, 2000, 2);
    let server = lab.dashboard();
    assert_eq!(
        server.call(json!({"call": "stats", "all": true}))["reviews"],
        10_000
    );
    let views = [
        (
            "Now",
            vec![
                json!({"call": "projects"}),
                json!({"call": "now"}),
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
        (
            "Reviews, of an outcome that none has",
            vec![json!({"call": "reviews", "limit": 50, "outcome": "inconclusive"})],
        ),
        ("One review", vec![json!({"call": "review", "id": 1})]),
        (
            "Contract",
            vec![
                json!({"call": "contract"}),
                json!({"call": "preview", "edits": {}}),
            ],
        ),
        (
            "Sessions, among 2,000",
            vec![json!({"call": "sessions", "search": "", "hidden": false})],
        ),
        (
            "Sessions, with a word that none has",
            vec![json!({"call": "sessions", "search": "nothing", "hidden": false})],
        ),
        ("Stats", vec![json!({"call": "stats", "all": true})]),
        ("Work", vec![json!({"call": "work"})]),
    ];
    for (view, calls) in views {
        let ours = || {
            let started = Instant::now();
            calls
                .iter()
                .for_each(|call| assert!(server.call(call.clone())["error"].is_null()));
            started.elapsed().as_secs_f64() * 1000.0
        };
        race(
            &format!("Dashboard with 10,000 reviews: {view}"),
            21,
            Some(1.0),
            ours,
            ("the limit", || 100.0),
        );
    }
}
