//! `find`, `show` and `usage`.

use std::{
    io::{BufRead, BufReader},
    path::Path,
};

use serde_json::{Value, json};

use crate::support::{
    Lab, pass,
    replay::{THREAD, codex},
};

fn event(time: &str, payload: Value) -> String {
    format!(
        "{}\n",
        json!({"timestamp": time, "type": "event_msg", "payload": payload})
    )
}

fn rollout(lab: &Lab, id: &str, cwd: &Path, prompt: &str, time: &str) -> String {
    let total = json!({"input_tokens": 1000, "cached_input_tokens": 400, "output_tokens": 50, "total_tokens": 1050});
    let limits = json!({"primary": {"used_percent": 12.5, "window_minutes": 300}, "secondary": {"used_percent": 99, "resets_at": 1}});
    let count = json!({"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": total, "model_context_window": 2100}, "rate_limits": limits});
    let head = [
        json!({"type": "session_meta", "payload": {"id": id, "cwd": cwd}}),
        json!({"type": "turn_context", "payload": {"model": "gpt-x"}}),
    ];
    let path = format!(".codex/sessions/2027/01/01/rollout-2027-01-01T00-00-00-{id}.jsonl");
    lab.write(
        &path,
        &format!(
            "{}\n{}\n{}{}",
            head[0],
            head[1],
            event(time, json!({"type": "user_message", "message": prompt})),
            event(time, count)
        ),
    );
    path
}

#[test]
fn find_puts_this_project_first_and_narrows_by_a_word() {
    let lab = Lab::replaying("", &[]);
    let old = rollout(
        &lab,
        "here-1",
        &lab.repo.join("sub"),
        "Fix the \x1b[31mParser",
        "2027-01-01T00:00:00Z",
    );
    rollout(
        &lab,
        "elsewhere-1",
        Path::new("/other"),
        "Write docs",
        "2027-01-01T00:00:00Z",
    );
    lab.sh(&format!("touch -t 202001010000 ~/{old}"));
    let ids = |arguments: &str| {
        lab.json(&format!("find {arguments}"))["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["id"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        [ids(""), ids("-n 1"), ids("DOCS")],
        [
            json!(["here-1", "elsewhere-1"]),
            json!(["here-1"]),
            json!(["elsewhere-1"])
        ]
    );
    for command in ["find", "show here"] {
        assert!(lab.peek(command).contains("Fix the \u{fffd}[31mParser"));
    }
    lab.run("codex-peek show nothing").exits(3);
}

#[test]
fn usage_follows_the_time_zone_and_tells_the_reviewer_apart() {
    let mut lab = Lab::replaying("echo x >> a.txt", &[codex(pass())]);
    rollout(&lab, THREAD, &lab.repo, "Review", "2027-01-01T10:00:00Z");
    let own = rollout(
        &lab,
        "own",
        &lab.repo.join("sub"),
        "Work",
        "2027-01-01T20:00:00Z",
    );
    lab.peek("review");
    assert_eq!(
        lab.peek("statusline ."),
        "peek: last review passed · reviewer context 50% left · 5h 12% used\n"
    );
    lab.set("TZ", "KST-9");
    assert_eq!(
        lab.json("usage --since 2027-01-02")["total"],
        json!({"input": 600, "cache_read": 400, "cache_write": 0, "output": 50, "total": 1050})
    );
    assert_eq!(
        lab.json("usage --until 2027-01-01")["reviewer"]["total"],
        1050
    );
    lab.sh(&format!("echo '{{\"torn' >> ~/{own}"));
    let tables = ["day", "model", "project"].map(|by| lab.peek(&format!("usage --by {by}")));
    insta::assert_snapshot!(tables.join("\n").replace(lab.home.to_str().unwrap(), "~"));
}

#[test]
fn show_follows_a_growing_log() {
    let lab = Lab::replaying("", &[]);
    let path = rollout(&lab, "growing", &lab.repo, "First", "2027-01-01T00:00:00Z");
    let mut shower = lab.spawn("exec codex-peek show growing --follow", &lab.repo, "");
    let mut lines = BufReader::new(shower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| !line.is_empty());
    assert_eq!(lines.next().unwrap(), "> First");
    lab.sh(&format!(
        "printf '%s' '{}' >> ~/{path}",
        event("", json!({"type": "agent_message", "message": "Later"}))
    ));
    assert_eq!(lines.next().unwrap(), "Later");
    lab.sh(&format!(
        "mkdir ~/.codex/archived_sessions; mv ~/{path} ~/.codex/archived_sessions"
    ));
    assert!(lines.next().unwrap().contains("archived"));
    assert!(shower.wait().unwrap().success());
}

#[test]
fn a_running_session_is_not_deleted() {
    let lab = Lab::replaying("mkdir -p ~/.codex-peek/fired", &[]);
    let mut session = lab.session();
    session.id = THREAD.into();
    rollout(&lab, THREAD, &lab.repo, "Work", "2027-01-01T00:00:00Z");
    session.send("SessionStart", json!({"source": "startup"}));
    let refusal = lab
        .dashboard()
        .call(json!({"call": "delete_session", "id": THREAD}));
    assert!(
        refusal["error"].as_str().unwrap().contains("is running"),
        "{refusal}"
    );
}
