//! Whole-process speed, as ratios to references that run in turn with it. See docs/performance.md.

#[path = "../../tests/support/mod.rs"]
pub mod support;

mod backlog;
mod commands;
mod inputs;
mod measure;

use std::time::Duration;

use measure::{compare, git_status, hook, memory, milliseconds, node, peek, time};
use serde_json::json;
use support::{
    Lab,
    agents::{CLAUDE, CODEX, Pinned, seal},
    host::Session,
    model::Step,
    pass,
};

const TOKSCALE: Pinned = Pinned(
    "@tokscale/cli-linux-x64-gnu@4.17.0",
    "node_modules/@tokscale/*/bin/tokscale",
);
const GROUPS: [(&str, fn()); 12] = [
    ("hooks", hooks),
    ("large", large),
    ("backlog", backlog::all),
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
    if !seal(&[CODEX, CLAUDE, TOKSCALE], &wanted) {
        return;
    }

    println!("| Case | Ours | Reference | Times as fast | Goal |\n|---|--:|---|--:|--:|");
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

/// A turn that changes nothing takes a snapshot at each end. Returns the time of the slower one.
fn quiet_turn(lab: &Lab, session: &Session<'_>) -> f64 {
    let opening = hook(lab, session, "UserPromptSubmit", json!({"prompt": "Hello"}));
    session.shell("true");
    opening.max(hook(lab, session, "Stop", json!({})))
}

fn hooks() {
    let lab = &inputs::repository(1000, 50);
    let session = lab.turn();
    let call = |command: &str| json!({"tool_name": "Bash", "tool_input": {"command": command}});
    compare(
        "Before a shell command",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", call("cargo test | tail")),
        node(lab),
    );

    compare(
        "The same, when the guard parses it",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", call("grep -r codex . | tail")),
        node(lab),
    );

    let edit = json!({"tool_name": "Write", "tool_input": {"file_path": "new.rs", "content": "let x = 1;\n".repeat(2000)}});
    compare(
        "Before an edit of 22 kB",
        51,
        Some(10.0),
        || hook(lab, &session, "PreToolUse", edit.clone()),
        node(lab),
    );

    for _ in 0..100 {
        session.log("assistant", "word ".repeat(200_000).into());
    }
    compare(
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

    compare(
        "The same after an edit by hand",
        51,
        Some(4.0),
        || after_an_edit(lab, &session),
        node(lab),
    );

    lab.peek("off");
    let session = lab.session();
    compare(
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
        compare(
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

        compare(
            "The same after an edit by hand",
            15,
            Some(1.4),
            || after_an_edit(lab, &session),
            git_status(lab),
        );
        let first = || {
            lab.sh("rm -r ~/.codex-peek/worktrees");
            peek(lab, "on")
        };
        compare(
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
    compare(
        "A Stop with a review",
        21,
        Some(0.77),
        ours,
        ("bare `codex exec`", || {
            time(&lab, CODEX.path(), "exec -s read-only -", "Hello")
        }),
    );
    // Each of the 21 runs, and the one that warms up, must really have been reviewed.
    assert_eq!(model.reviewer_requests().len(), 22);
    assert_eq!(lab.state(), "verified");
    compare(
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
        let lab = &lab;
        let arguments = &format!("usage --json --agent {agent}");
        assert_eq!(write(lab, 200, 200), lab.json("usage")["total"]["total"]);
        let tokscale = || {
            lab.sh("rm -rf ~/.config ~/.cache");
            let arguments = format!("--json --no-spinner -c {agent}");
            time(lab, TOKSCALE.path(), &arguments, "")
        };
        compare(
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

        compare(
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
    compare(
        "`find` among 2,000 rollouts",
        31,
        Some(2.0),
        || peek(&lab, "find"),
        node(&lab),
    );

    compare(
        "`find` with a word that none has",
        31,
        None,
        || peek(&lab, "find nothing"),
        node(&lab),
    );

    lab.repo = lab.home.join("tmp");
    compare(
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
    for turn in 0..1000 {
        let folder = turn % 20;
        let edit = format!("echo {turn} >> d0/e{folder}/f{}.txt", folder * 50);
        lab.turn().shell(&edit).stop().assert_ends_with("verified");
    }
    lab.sh("git commit -qm work d0");
    compare(
        "`proof verify` after 1,000 passes",
        21,
        None,
        || peek(lab, "proof verify start"),
        node(lab),
    );

    let session = lab.session();
    compare(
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
        "version": 1,
        "taskId": "task",
        "repository": "repo",
        "objective": "Make the change",
        "allowedPaths": ["**"],
        "acceptanceCriteria": ["It works"],
        "requiredChecks": [],
        "harness": {"command": agent[0], "args": agent[1..]},
    });
    lab.write("task.json", &task.to_string());
    lab.write(
        ".codex-peek/delegate.toml",
        &format!("lanes.instant.command = {}", json!(agent)),
    );

    let mut worktrees = 0;
    let mut add_worktree = || {
        let arguments = format!("worktree add -q ../w{worktrees}");
        worktrees += 1;
        time(lab, "git", &arguments, "")
    };
    for command in ["run ../task.json", "delegate --to instant Change it"] {
        let case = format!(
            "`{}` of 1,000 files with an instant agent",
            command.split(' ').next().unwrap()
        );

        compare(
            &case,
            15,
            Some(0.5),
            || peek(lab, command),
            ("`git worktree add`", &mut add_worktree),
        );
    }
}

/// The fake model waits before it answers, as a real one does, so the members can overlap.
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
    compare(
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
            lab.sh("rm -rf ~/.codex-peek/worktrees");
            peek(lab, "scout related")
        };
        compare(
            &format!("`scout related` among {files} files, from nothing"),
            11,
            Some(1.0),
            first,
            log(),
        );

        compare(
            "The same, repeated",
            21,
            Some(10.0),
            || peek(lab, "scout related"),
            log(),
        );
        let edited = || {
            lab.sh("echo 'item_7();' >> d0/e0/file_1.rs; sleep 0.03");
            peek(lab, "scout related")
        };
        compare("The same after an edit", 11, Some(1.0), edited, log());
    }
}

/// Times the dashboard's views on a history of 10,000 reviews.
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
            milliseconds(|| {
                for call in &calls {
                    assert!(server.call(call.clone())["error"].is_null());
                }
            })
        };
        compare(
            &format!("Dashboard with 10,000 reviews: {view}"),
            21,
            Some(1.0),
            ours,
            ("the limit", || 100.0),
        );
    }
}
