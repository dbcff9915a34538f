//! A full disk, a read-only home, a clock that jumps, too many files and 10,000 turns. Mounts stay inside the seal.

use std::fs;

use codex_peek_bridge_core::{Agent, Bridge, Call, Environment, Exchange};
use codex_peek_hook_protocol::{Host, read_input};
use serde_json::json;

use crate::support::{Lab, Reply, answer, fail, pass, replay::codex};

sealed_tests! {
    a_full_disk_is_reported_and_loses_nothing => full_disk();
    a_read_only_home_is_reported => read_only_home();
    a_clock_that_jumps_hides_no_work => clock();
    one_file_too_many_is_refused => too_many_files();
    the_state_stays_bounded_over_10_000_turns => many_turns();
}

/// Lets the lab's folder be removed.
struct Mount<'a>(&'a Lab, &'static str);

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        self.0.run(&format!("umount -l {}", self.1));
    }
}

fn full_disk() {
    let lab = &Lab::replaying("", &[codex(pass())]);
    let _disk = Mount(lab, "~/disk");
    lab.sh("cd; mkdir disk; mount -t tmpfs -o size=2m none disk; mv .codex-peek .claude disk; ln -s disk/.codex-peek disk/.claude .");
    lab.write(".claude/settings.json", "{}");
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let kept = || lab.sh("cat ~/.claude/settings.json $(codex-peek config path)");
    let before = kept();
    let mut told = 0;
    // Each amount of room makes another write the one that fails.
    for room in (0..400).step_by(16) {
        let turn = lab.turn();
        turn.shell(&format!(
            "echo {room} >> a.txt; cat /dev/zero > ~/disk/filler || truncate -s -{room}K ~/disk/filler"
        ));
        if room == 0 {
            assert!(
                lab.run("codex-peek rule add More")
                    .exits(4)
                    .contains("No space")
            );
            assert!(
                lab.run("codex-peek setup --yes")
                    .exits(4)
                    .contains("No space")
            );
        }
        let reply = turn.stop();
        told += usize::from(reply.told().contains("NOT verified"));
        assert!(reply.told().contains("verified"), "{room}: {reply:?}");
        lab.sh("rm ~/disk/filler");
        assert!(
            reply.told().contains(": verified") || lab.state() != "clean",
            "{room}: {reply:?}"
        );
        assert!(
            lab.sh("codex-peek review; codex-peek proof verify")
                .contains("reviewed  "),
            "{room}: {reply:?}"
        );
    }
    assert!((1..25).contains(&told), "{told}");
    assert_eq!(kept(), before, "{told}");
}

fn read_only_home() {
    let lab = &Lab::replaying("", &[codex(pass())]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let open = lab.turn();
    let mut fresh = lab.session();
    open.shell("echo y >> a.txt");
    let mount = Mount(lab, "~/.codex-peek");
    lab.sh("mount --bind -o ro ~/.codex-peek ~/.codex-peek");
    for reply in [open.stop(), fresh.prompt("Hello")] {
        assert!(reply.told().contains("NOT verified"), "{reply:?}");
        assert!(reply.told().contains("Read-only"), "{reply:?}");
    }
    assert!(lab.run("codex-peek off").exits(4).contains("Read-only"));
    assert_eq!(
        (
            &*lab.state(),
            lab.json("proof list")["proofs"].as_array().unwrap().len()
        ),
        ("unverified", 1)
    );
    drop(mount);
    open.stop().assert_ends_with("verified");
}

fn clock() {
    for jump in ["-400d", "+400d"] {
        let lab = &Lab::replaying("git branch side", &["exit 1".into(), codex(fail())]);
        let at = |session: &crate::support::host::Session<'_>, event| {
            let line = format!(
                "NO_FAKE_STAT=1 FAKETIME_DONT_FAKE_MONOTONIC=1 faketime -f {jump} codex-peek hook claude"
            );
            Reply::of(lab.spawn(
                &line,
                &lab.repo,
                &session.payload(event, json!({"prompt": "Go"})),
            ))
        };
        // A cooldown begins, and then an edit that keeps the file's size is committed elsewhere and merged.
        lab.turn()
            .shell("echo x >> b.txt")
            .stop()
            .assert_ends_with("unavailable");
        let session = lab.session();
        at(&session, "UserPromptSubmit").assert_silent();
        session.shell("git worktree add -q ../side side; cd ../side; echo owe > a.txt; git commit -qam work; cd ../repo; git merge -q side");
        at(&session, "Stop").assert_held_by("F1");
        assert!(lab.requests::<2>()[1].contains("+owe"), "{jump}");

        // Another session tidies up after a jump, while this one's turn is open.
        let sleeper = lab.turn();
        let other = lab.session();
        sleeper.shell("echo late > sub/c.txt");
        ["UserPromptSubmit", "Stop"]
            .into_iter()
            .for_each(|event| drop(at(&other, event)));
        assert!(!sleeper.stop().is_silent(), "{jump}");
        assert!(
            lab.json("status")["debt"].to_string().contains("sub/c.txt"),
            "{jump}"
        );
    }
}

fn too_many_files() {
    let lab = &Lab::empty();
    let _files = Mount(lab, "~/repo");
    lab.sh("mount -t tmpfs -o nr_inodes=0 none ~/repo");
    lab.write("repo/first", "");
    for folder in 0..1000 {
        fs::create_dir(lab.repo.join(folder.to_string())).unwrap();
        (0..1000).for_each(|file| {
            fs::hard_link(
                lab.repo.join("first"),
                lab.repo.join(format!("{folder}/{file}")),
            )
            .unwrap()
        });
    }
    assert!(
        lab.run("ulimit -d 500000; codex-peek on")
            .exits(3)
            .contains("more than 1,000,000 files")
    );
}

struct Passes;

impl Agent for Passes {
    fn call(&self, _: &Call<'_>) -> Exchange {
        let noted = answer(
            "pass",
            &[json!({"severity": "P3", "title": "A note", "scenario": "", "fix": ""})],
            &[],
        );
        Exchange {
            run: Default::default(),
            answer: Ok(noted.to_string()),
        }
    }
}

fn many_turns() {
    let lab = &Lab::empty();
    let _state = Mount(lab, "~/.codex-peek");
    lab.sh("mkdir ~/.codex-peek; mount -t tmpfs none ~/.codex-peek; git init -q; echo 0 > a.txt; git add -A; git commit -qm start; codex-peek on");
    let bridge =
        Bridge::new(Environment::new(lab.variables.clone()).unwrap()).with_reviewer(Passes);
    let turn = |number: usize, path: &str, ending: &str| {
        let mut session = lab.session();
        session.id = format!("session-{}", number / 20);
        let send = |event, fields| {
            bridge.hook(
                Host::Claude,
                &read_input(session.payload(event, fields).as_bytes()).unwrap(),
            )
        };
        send(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_input": {"command": "true"}}),
        );
        lab.write(path, &format!("{number}\n"));
        send(ending, json!({"reason": "other"}))
    };
    // This unreviewed work stays stashed throughout, so its stored content must survive pruning.
    turn(777_777, "repo/draft", "SessionEnd");
    lab.sh("git stash -qu");
    let measure = |turns: std::ops::Range<usize>| {
        turns
            .clone()
            .for_each(|number| assert!(turn(number, "repo/a.txt", "Stop").contains(": verified")));
        lab.sh("find ~/.codex-peek -type f -exec touch -t 202001010000 {} +");
        turn(turns.end, "repo/a.txt", "Stop");
        let sizes = lab.sh("cd ~/.codex-peek; find . -type f | wc -l; cat history.db | wc -c");
        sizes
            .lines()
            .map(|line| line.parse().unwrap())
            .collect::<Vec<usize>>()
    };
    let early = measure(1..500);
    let late = measure(501..10_100);
    assert!(
        late[0] <= early[0] + 2,
        "files and bytes: {early:?}, then {late:?}"
    );
    assert!(
        late[1] < 30 << 20,
        "files and bytes: {early:?}, then {late:?}"
    );
    assert_eq!(lab.json("stats")["reviews"], 10_000);
    let findings = lab.json("findings --all")["findings"]
        .as_array()
        .unwrap()
        .len();
    assert!((10_000..10_010).contains(&findings), "{findings}");
    assert!(lab.peek("proof verify").starts_with("reviewed"));
    assert_eq!(
        lab.sh("grep -rl 777777 ~/.codex-peek/worktrees/*/objects")
            .lines()
            .count(),
        1
    );
    lab.sh("git stash pop");
    assert_eq!(lab.json("status")["debt"], json!(["draft"]));
}
