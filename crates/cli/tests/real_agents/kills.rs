//! SIGKILL at 200 seeded points. strace delivers it on entry to one system call that changes something.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Finished, Lab, fail, pass, replay::codex, wait_until};

sealed_tests! {
    a_killed_stop_verifies_nothing_unreviewed => hook("Stop", 80);
    a_killed_prompt_or_interrupt_loses_no_work => [("UserPromptSubmit", 10), ("StopFailure", 20)].into_iter().for_each(|(event, kills)| hook(event, kills));
    a_killed_worker_is_dead_or_done => worker();
    a_killed_installer_tears_no_file => installer();
}

const CALLS: &str = "write,pwrite64,?rename,?renameat,renameat2,?unlink,unlinkat,?mkdir,ftruncate,fsync,flock,clone,clone3,kill,wait4";

struct Killer {
    /// Each call's name, and which of its kind it was.
    points: Vec<(String, usize)>,
    seed: u64,
    hits: usize,
}

impl Killer {
    /// Learns the points from one whole run of `line`.
    fn watching(lab: &Lab, line: &str, input: &str) -> Self {
        Finished::of(lab.spawn(
            &format!("strace -o ~/trace -e trace={CALLS} {line}"),
            &lab.repo,
            input,
        ))
        .exits(0);
        let trace = lab.read("trace");
        let mut seen = BTreeMap::<_, usize>::new();
        let names = trace
            .lines()
            .filter_map(|line| Some(line.split_once('(')?.0).filter(|name| !name.contains(' ')));
        let points = names.map(|name| {
            (
                name.into(),
                *seen.entry(name).and_modify(|nth| *nth += 1).or_insert(1),
            )
        });
        Self {
            points: points.collect(),
            seed: 11,
            hits: 0,
        }
    }

    /// Runs differ a little, so a point may not come. Only real kills count.
    fn strike(&mut self, lab: &Lab, line: &str, input: &str) -> String {
        self.seed = self
            .seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let (name, nth) = &self.points[(self.seed >> 33) as usize % self.points.len()];
        let line = format!(
            "strace -o ~/trace -e trace={name} -e inject={name}:signal=KILL:when={nth} {line} >/dev/null 2>&1"
        );
        Finished::of(lab.spawn(&line, &lab.repo, input));
        self.hits += usize::from(lab.read("trace").contains("killed by SIGKILL"));
        format!("{name} number {nth}")
    }
}

/// The reviewer leaves a process of its own behind, and fails any work that has a fault.
fn lab() -> Lab {
    let judge = format!(
        "setsid sleep 600 >/dev/null 2>&1 &\nif grep -q fault a.txt; then\n{}else\n{}fi",
        codex(fail()),
        codex(pass_all())
    );
    Lab::replaying("codex-peek config set gate.checks '[\"true\"]'", &[judge])
}

fn pass_all() -> Value {
    let mut answer = pass();
    answer["earlier"] = (1..200)
        .map(|n| json!({"id": format!("F{n}"), "status": "fixed", "reason": ""}))
        .collect();
    answer
}

fn nothing_stays(lab: &Lab) {
    let running = format!(
        "grep -lszxF HOME={} /proc/[0-9]*/environ",
        lab.home.display()
    );
    wait_until("no process stays", || {
        std::process::Command::new("sh")
            .args(["-c", &running])
            .output()
            .unwrap()
            .stdout
            .is_empty()
    });
    let database = rusqlite::Connection::open(lab.home.join(".codex-peek/history.db")).unwrap();
    assert_eq!(
        database
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
}

/// After a kill: faulty work is not verified, the earlier proofs are whole, and the next review passes good work.
fn recovers(lab: &Lab, is_faulty: bool, point: &str) {
    assert!(!is_faulty || lab.state() == "unverified", "{point}");
    lab.sh("sed -i s/fault/mended/ a.txt");
    lab.peek("review");
    assert_eq!(lab.state(), "verified", "{point}");
    assert!(lab.peek("proof verify").starts_with("reviewed"), "{point}");
}

fn hook(event: &str, kills: usize) {
    let lab = &lab();
    let line = "codex-peek hook claude";
    // The first run makes the database, which no later one does.
    lab.turn().shell("echo start >> a.txt").stop();
    let mut session = lab.turn();
    let fields = || json!({"prompt": "More", "error": "unknown"});
    let mut killer = Killer::watching(
        lab,
        line,
        &session
            .shell("echo first >> a.txt")
            .payload(event, fields()),
    );
    for round in 0..kills * 3 {
        if killer.hits == kills {
            break;
        }
        let is_faulty = round % 2 == 0;
        session.again().shell(&format!(
            "echo {round} {} >> a.txt",
            if is_faulty { "fault" } else { "good" }
        ));
        let point = killer.strike(lab, line, &session.payload(event, fields()));
        recovers(lab, is_faulty, &point);
        assert!(session.stop().held().is_empty(), "{point}");
    }
    assert_eq!(killer.hits, kills);
    nothing_stays(lab);
}

fn worker() {
    let lab = &lab();
    let first = lab.sh("echo first >> a.txt; codex-peek review --background");
    lab.peek(&format!("job wait {first}"));
    // The job of a worker that has yet to start.
    let job = |number: usize| {
        let sql = format!(
            "INSERT INTO jobs SELECT '{number}', project, time, json, NULL, NULL FROM jobs LIMIT 1"
        );
        rusqlite::Connection::open(lab.home.join(".codex-peek/history.db"))
            .unwrap()
            .execute(&sql, [])
            .unwrap();
        format!("codex-peek worker {number}")
    };
    let mut killer = Killer::watching(lab, &job(0), "");
    for round in 1..120 {
        if killer.hits == 40 {
            break;
        }
        let is_faulty = round % 2 == 0;
        lab.sh(&format!(
            "echo {round} {} >> a.txt",
            if is_faulty { "fault" } else { "good" }
        ));
        let point = killer.strike(lab, &job(round), "");
        let state = lab.json(&format!("job wait {round}"))["state"].take();
        assert!(state == "dead" || state == "done", "{state} after {point}");
        // Work outside any turn is not owed, but it must have no proof.
        assert!(
            !is_faulty || lab.run("codex-peek proof verify").code == 1,
            "{point}"
        );
        recovers(lab, false, &point);
    }
    assert_eq!(killer.hits, 40);
    nothing_stays(lab);
}

fn installer() {
    let lab = &Lab::replaying("", &[]);
    let theirs = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "theirs"}]}]}}"#;
    let files = [
        (".claude/settings.json", theirs),
        (".codex/hooks.json", theirs),
        (".codex/config.toml", "model = 'm' # mine\n"),
    ];
    files.iter().for_each(|(path, text)| lab.write(path, text));
    let read = || files.map(|(path, _)| lab.read(path));
    let lines = ["codex-peek setup --yes", "codex-peek uninstall --yes"];
    let [(installing, after), (removing, before)] =
        lines.map(|line| (Killer::watching(lab, line, ""), read()));
    let mut killers = [installing, removing];
    for round in 0..150 {
        if killers[0].hits + killers[1].hits == 50 {
            break;
        }
        let point = killers[round % 2].strike(lab, lines[round % 2], "");
        assert!(
            read()
                .iter()
                .enumerate()
                .all(|(at, text)| [&before[at], &after[at]].contains(&text)),
            "{point}: {:#?}",
            read()
        );
        lab.sh(lines[round % 2]);
        assert_eq!(&read(), [&after, &before][round % 2], "{point}");
    }
    assert_eq!(
        (killers[0].hits + killers[1].hits, before),
        (50, files.map(|(_, text)| text.to_owned()))
    );
}
