//! Never a pass, never silent, and nothing left behind.

use serde_json::json;

use crate::support::{
    Lab, Reply, pass,
    replay::{codex, recorded},
    wait_until,
};

#[test]
fn each_failure_of_a_reviewer_is_named() {
    let failures = [
        (
            "codex",
            recorded("codex-usage-limit.jsonl", 1),
            "hit a usage limit",
        ),
        (
            "codex",
            recorded("codex-http-401.jsonl", 0),
            "`codex login`",
        ),
        (
            "codex",
            recorded("codex-stream-cut.jsonl", 1),
            "stream disconnected",
        ),
        (
            "codex",
            recorded("codex-empty-answer.jsonl", 0),
            "answer was empty",
        ),
        (
            "codex",
            codex("Looks fine. Verdict: pass"),
            "not the agreed JSON",
        ),
        ("codex", codex(pass()) + "exit 3", "exit status: 3"),
        ("codex", "echo starting".into(), "without an answer"),
        (
            "codex",
            "printf 'boom \\033[2J' >&2; kill -9 $$".into(),
            "boom \u{fffd}[2J",
        ),
        (
            "claude",
            recorded("claude-error-not-logged-in.jsonl", 1),
            "not logged in",
        ),
        (
            "claude",
            recorded("claude-error-429-plan-limit.jsonl", 1),
            "hit a usage limit",
        ),
        (
            "claude",
            recorded("claude-structured-missing.jsonl", 0),
            "it said \"prose\"",
        ),
    ];
    for (agent, step, cause) in failures {
        let lab = Lab::replaying(
            &format!("codex-peek config set reviewer.agent {agent}"),
            &[step],
        );
        lab.turn()
            .shell("echo x >> a.txt")
            .stop()
            .assert_ends_with(cause);
        lab.run("codex-peek status --check").exits(1);
    }
}

#[test]
fn a_cooldown_spares_the_next_turn_but_not_a_requested_review() {
    let lab = Lab::replaying("", &[recorded("codex-usage-limit.jsonl", 1), codex(pass())]);
    lab.turn().shell("echo x >> a.txt").stop();
    lab.turn()
        .shell("echo y >> b.txt")
        .stop()
        .assert_ends_with("a moment ago");
    assert!(lab.peek("review").contains("passed 2 files"));
    assert_eq!(
        (lab.requests::<2>().len(), &lab.json("status")["alerts"]),
        (2, &json!([]))
    );
}

#[test]
fn blocking_on_an_unavailable_reviewer_ends_too() {
    let lab = Lab::replaying(
        "codex-peek config set gate.on_unavailable block",
        &["exit 1".into()],
    );
    let session = lab.turn();
    session.shell("echo x >> a.txt");
    assert_eq!(
        [(); 3].map(|()| session.stop().held().is_empty()),
        [false, false, true]
    );
}

#[test]
fn a_lost_thread_gets_the_whole_diff_again() {
    let lab = Lab::replaying(
        "",
        &[
            codex(crate::support::fail()),
            recorded("codex-unknown-id.stderr", 1),
            codex(pass()),
        ],
    );
    let session = lab.turn();
    session.shell("echo first >> a.txt").stop();
    session
        .shell("echo second >> b.txt")
        .stop()
        .assert_ends_with("a fresh one");
    assert!(lab.requests::<3>()[2].contains("+first"));
}

#[cfg(target_os = "linux")]
mod processes {
    use super::*;

    /// It ignores SIGTERM, and has a child in its own group and one that has left it.
    const STUBBORN: &str = "trap '' TERM; sleep 60 & echo $! > ~/pids; setsid sleep 60 & echo $! $$ >> ~/pids; touch ~/started; wait";

    fn wait_for_their_end(lab: &Lab) {
        let is_alive = |pid: &str| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| !stat.contains(") Z "))
        };
        assert_eq!(lab.read("pids").split_whitespace().count(), 3);
        wait_until("the processes have ended", || {
            !lab.read("pids").split_whitespace().any(is_alive)
        });
    }

    #[test]
    fn a_reviewer_that_hangs_is_ended_with_all_it_started() {
        let lab = Lab::replaying(
            "codex-peek config set reviewer.timeout 3s",
            &[STUBBORN.into()],
        );
        lab.turn()
            .shell("echo x >> a.txt")
            .stop()
            .assert_ends_with("timed out");
        wait_for_their_end(&lab);
    }

    #[test]
    fn a_killed_hook_leaves_no_process_and_is_reported_once() {
        let lab = Lab::replaying("", &[STUBBORN.into(), codex(pass())]);
        let mut session = lab.turn();
        let mut hook = session.shell("echo x >> a.txt").begin("Stop", json!({}));
        wait_until("the reviewer runs", || lab.home.join("started").exists());
        hook.kill().and_then(|()| hook.wait()).unwrap();
        wait_for_their_end(&lab);
        assert_eq!(
            json!([lab.state(), lab.json("status")["alerts"][0]["kind"]]),
            json!(["unverified", "review-died"])
        );
        session.prompt("Go on").assert_ends_with("cut off");
        session.prompt("Go on").assert_silent();
        session.stop().assert_ends_with("verified: codex");
    }

    #[test]
    fn a_killed_worker_is_a_dead_job() {
        let lab = Lab::replaying("", &[format!("echo $PPID > ~/worker; {STUBBORN}")]);
        let id = lab.peek("ask --allow-new --background Hello");
        wait_until("the agent runs", || lab.home.join("started").exists());
        lab.sh("kill -9 $(cat ~/worker)");
        assert!(
            lab.run(&format!("codex-peek job wait {id}"))
                .exits(4)
                .contains("is dead")
        );
        wait_for_their_end(&lab);
    }
}

#[test]
fn a_check_that_leaves_its_output_open_does_not_hold_the_gate() {
    let lab = Lab::replaying(
        "codex-peek config set gate.checks '[\"sleep 600 & yes | head -c 9000000\"]'",
        &[codex(pass())],
    );
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
}

#[test]
fn damage_to_any_part_of_the_state_is_reported_and_the_database_kept() {
    for (files, cause) in [
        ("projects/*/contract.toml", "contract.toml: line 1"),
        ("turns/*", "is damaged"),
        ("worktrees/*/snapshots/*", "is damaged"),
        ("history.db", "move it away"),
    ] {
        let lab = Lab::replaying("", &[codex(pass())]);
        lab.turn().shell("echo x >> a.txt").stop();
        let session = lab.turn();
        session.shell(&format!(
            "echo y >> a.txt; for file in ~/.codex-peek/{files}; do echo '[[broken text' > $file; done"
        ));
        let reply = session.stop();
        reply.assert_ends_with(cause);
        assert!(reply.told().contains("NOT verified"));
        if files == "history.db" {
            assert_eq!(lab.read(".codex-peek/history.db"), "[[broken text\n");
        }
    }
}

#[test]
fn a_turn_that_the_gate_never_saw_begin_is_reported() {
    let lab = Lab::replaying("", &[]);
    let session = lab.session();
    session.log("user", "Go".into()).log(
        "assistant",
        json!([{"type": "tool_use", "id": "1", "name": "Bash", "input": {}}]),
    );
    session.stop().assert_ends_with("before the gate saw it");
}

#[test]
fn the_user_hears_of_a_limit_at_stop() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.turn()
        .shell("dd of=huge bs=1048576 seek=50000 count=0 2>/dev/null")
        .stop()
        .assert_ends_with("huge (added, over the limit of 1 GiB");
    let parts = "for n in 1 2 3 4 5 6 7 8 9; do dd of=part$n bs=1048576 seek=1000 count=0 2>/dev/null; done";
    lab.turn()
        .shell(parts)
        .stop()
        .assert_ends_with("more than 8 GiB");
}

#[test]
fn foreign_or_unusable_input_never_blocks() {
    let mut lab = Lab::replaying("codex-peek rule add Rule.", &[]);
    let hook =
        |lab: &Lab, input: &str| Reply::of(lab.spawn("codex-peek hook claude", &lab.repo, input));
    hook(&lab, "not json").assert_ends_with("not a JSON object");
    hook(
        &lab,
        "\u{feff}{\"hook_event_name\": \"Stop\", \"session_id\": \"s\", \"cwd\": \"\", \"cursor_version\": \"1\"}",
    )
    .assert_silent();
    hook(&lab, &lab.session().payload("SomeFutureEvent", json!({}))).assert_silent();
    lab.set("CODEX_PEEK_INSIDE_AGENT", "1");
    lab.session().prompt("Hello").assert_silent();
}

#[test]
fn old_snapshots_and_objects_go_but_what_debt_needs_stays() {
    let lab = Lab::replaying("echo draft > new.txt", &["exit 1".into(), codex(pass())]);
    lab.turn().shell("echo owed > new.txt").stop();
    for number in 0..3 {
        lab.sh(&format!("echo passing-{number} > scratch.txt"));
        lab.turn().stop();
    }
    // File times are coarse. The sleep dates the last change clearly before the next snapshot.
    lab.sh("rm scratch.txt; sleep 0.1; codex-peek status; find ~/.codex-peek -type f -exec touch -t 202001010000 {} +");
    lab.turn().stop();
    assert!(
        lab.sh("ls ~/.codex-peek/worktrees/*/snapshots")
            .lines()
            .count()
            <= 2
    );
    assert_eq!(lab.run("grep -rl passing- ~/.codex-peek").stdout, "");
    lab.peek("review");
    assert!(lab.requests::<2>()[1].contains("-draft\n+owed"));
}

#[test]
fn thirty_two_sessions_share_eight_worktrees() {
    let lab = &Lab::replaying(
        "for n in $(seq 0 7); do git worktree add -q ../w$n; done",
        &[codex(pass())],
    );
    let begun = &std::sync::Barrier::new(32);
    std::thread::scope(|scope| {
        for number in 0..32 {
            scope.spawn(move || {
                let mut session = lab.session();
                session.cwd = lab.home.join(format!("w{}", number % 8));
                begun.wait();
                session.prompt("Make the change").assert_silent();
                let reply = session
                    .write(
                        &format!("w{}/file{number}", number % 8),
                        &format!("work {number}\n"),
                    )
                    .stop();
                // Another session's review may have passed this one's file already.
                assert!(
                    reply.is_silent() || reply.told().starts_with("codex-peek: verified"),
                    "{reply:?}"
                );
            });
        }
    });
    let sent = lab.sh("cat ~/replay/call-*/request");
    assert!((0..32).all(|number| sent.contains(&format!("+work {number}\n"))));
    let proven = lab.sh("for w in ~/w?; do cd $w; codex-peek status --check >/dev/null; codex-peek proof verify; done");
    assert_eq!(
        proven
            .lines()
            .filter(|line| line.starts_with("reviewed"))
            .count(),
        32
    );
}
