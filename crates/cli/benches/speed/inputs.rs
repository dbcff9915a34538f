//! Generated repositories and logs. The logs return their true token total.

use std::fmt::Write;

use serde_json::json;

use crate::support::{Lab, fail, pass, replay::codex};

pub fn repository(files: usize, per_folder: usize) -> Lab {
    let lab = Lab::empty();
    for number in 0..files {
        let folder = number / per_folder;
        lab.write(
            &format!("repo/d{}/e{}/f{number}.txt", folder / 20, folder % 20),
            &format!("file {}\n", number % 200).repeat(20),
        );
    }
    // Git reads a file again for as long as it is as young as the index.
    lab.project("sleep 1.1; echo dirty >> a.txt; git status --short; sleep 1.1")
}

/// Files of 4 kB that call each other, and packed commits of two to five of them.
pub fn history(files: usize, commits: usize) -> Lab {
    let (lab, mut stream) = (Lab::empty(), String::new());
    let put = |stream: &mut String, file: usize, version: usize| {
        let call = |line: usize| {
            format!(
                "    let value = item_{}(value, {line});\n",
                (file * 31 + line * 17) % files
            )
        };
        let text = format!(
            "fn item_{file}() {{ // {version}\n{}}}\n",
            (0..100).map(call).collect::<String>()
        );
        let path = format!("d{}/e{}/file_{file}.rs", file / 500, file / 25 % 20);
        write!(stream, "M 644 inline {path}\ndata {}\n{text}\n", text.len()).unwrap();
    };
    for commit in 0..=commits {
        let time = 1_700_000_000 + commit * 3600;
        write!(
            stream,
            "commit refs/heads/main\ncommitter User <user@example.com> {time} +0000\ndata 4\nwork\n"
        )
        .unwrap();
        let touched = if commit == 0 { files } else { 2 + commit % 4 };
        let spread = |at: usize| {
            if commit == 0 {
                at
            } else {
                (commit * 7919 + at * at * 13) % files
            }
        };
        (0..touched).for_each(|at| put(&mut stream, spread(at), commit));
    }
    lab.write("stream", &stream);
    lab.sh(
        "git init -q; git fast-import --quiet < ../stream; git repack -adfq; git reset -q --hard",
    );
    lab.sh("sleep 1.1; git status --short; echo 'item_5();' >> d0/e0/file_1.rs; sleep 1.1");
    lab
}

/// A fail and a pass on 20 files, whose rows are then copied over a year.
pub fn add_reviews(lab: &Lab, reviews: usize) {
    lab.script("codex", &[codex(fail()), codex(pass())]);
    lab.sh("git checkout -q .; echo one > a.txt; codex-peek on");
    let turn = lab.turn();
    turn.shell("for n in $(seq 20); do seq 200 > file$n; done")
        .stop()
        .assert_held_by("F1");
    turn.shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let copies = format!(
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {})",
        reviews / 2 - 1
    );
    let rows = [
        (
            "reviews",
            "NULL, project, worktree, time - n * 6000000, round, outcome, milliseconds, tokens, json",
        ),
        ("spending", "project, time - n * 6000000, model, tokens"),
        ("proofs", "id || n, project, time, json"),
        (
            "findings",
            "project, number + n, worktree, time, state, json",
        ),
    ];
    let sql = rows.map(|(table, row)| {
        format!("{copies} INSERT INTO {table} SELECT {row} FROM copies, {table};")
    });
    rusqlite::Connection::open(lab.home.join(".codex-peek/history.db"))
        .unwrap()
        .execute_batch(&sql.concat())
        .unwrap();
}

fn source_text() -> String {
    "let x = \"some line of source\";\n".repeat(120)
}

fn day(session: usize) -> String {
    format!("2026-{:02}-{:02}", session / 28 % 12 + 1, session % 28 + 1)
}

pub fn rollouts(lab: &Lab, sessions: usize, responses: usize) -> u64 {
    let counters = |input: usize, output: usize| json!({"input_tokens": input, "cached_input_tokens": 0, "output_tokens": output, "reasoning_output_tokens": 0, "total_tokens": input + output});
    let mut total = 0;
    for session in 0..sessions {
        let (id, day, mut text) = (
            format!("00000000-0000-7000-8000-{session:012}"),
            day(session),
            String::new(),
        );
        let mut add = |second: usize, kind: &str, payload| {
            writeln!(text, "{}", json!({"timestamp": format!("{day}T10:{:02}:{:02}.000Z", second / 60, second % 60), "type": kind, "payload": payload})).unwrap();
        };
        add(
            0,
            "session_meta",
            json!({"id": id, "cwd": lab.repo, "source": "exec", "base_instructions": {"text": "Be helpful. ".repeat(1800)}}),
        );
        add(
            0,
            "turn_context",
            json!({"cwd": lab.repo, "model": "gpt-5.5"}),
        );
        add(
            0,
            "event_msg",
            json!({"type": "user_message", "message": "Make the change"}),
        );
        let (mut input, mut output) = (0, 0);
        for step in 0..responses {
            let last = (500 + session * 7 + step * 13, 10 + step);
            (input, output) = (input + last.0, output + last.1);
            add(
                step,
                "response_item",
                json!({"type": "function_call_output", "call_id": format!("call_{step}"), "output": source_text()}),
            );
            let info = json!({"total_token_usage": counters(input, output), "last_token_usage": counters(last.0, last.1), "model_context_window": 258_400});
            let limit =
                json!({"used_percent": 12.0, "window_minutes": 300, "resets_at": 1_798_873_405});
            add(
                step,
                "event_msg",
                json!({"type": "token_count", "info": info, "rate_limits": {"limit_id": "codex", "primary": limit, "secondary": limit}}),
            );
        }
        total += (input + output) as u64;
        lab.write(
            &format!(
                ".codex/sessions/{}/rollout-{day}T10-00-00-{id}.jsonl",
                day.replace('-', "/")
            ),
            &text,
        );
    }
    total
}

pub fn transcripts(lab: &Lab, sessions: usize, responses: usize) -> u64 {
    let mut total = 0;
    for session in 0..sessions {
        let (id, day, mut text) = (
            format!("00000000-0000-4000-8000-{session:012}"),
            day(session),
            String::new(),
        );
        for step in 0..responses {
            let usage = json!({"input_tokens": 3 + step, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300 + session, "output_tokens": 40, "service_tier": "standard"});
            let assistant = |block| json!({"id": format!("msg_{session}_{step}"), "role": "assistant", "model": "claude-opus-5-6", "content": [block], "usage": usage});
            let rows = [
                (
                    "assistant",
                    assistant(json!({"type": "text", "text": "I will read the file."})),
                ),
                (
                    "assistant",
                    assistant(
                        json!({"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "/project/a.rs"}}),
                    ),
                ),
                (
                    "user",
                    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": &source_text()[..2900]}]}),
                ),
            ];
            for (kind, message) in rows {
                let time = format!("{day}T10:{:02}:{:02}.000Z", step / 60, step % 60);
                let row = json!({"parentUuid": id, "isSidechain": false, "message": message, "requestId": format!("req_{session}_{step}"), "type": kind, "uuid": id, "timestamp": time, "cwd": lab.repo, "sessionId": id});
                writeln!(text, "{row}").unwrap();
            }
            total += (363 + step + session) as u64;
        }
        lab.write(
            &format!(".claude/projects/project-{}/{id}.jsonl", session % 10),
            &text,
        );
    }
    total
}
