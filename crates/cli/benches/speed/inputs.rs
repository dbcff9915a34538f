//! Generated repositories and logs. The functions that write logs return their true token total.

use std::fmt::Write;

use serde_json::{Value, json};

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
    // Git rereads any file that is not older than the index. The sleeps spare the reference that cost.
    lab.project("sleep 1.1; echo dirty >> a.txt; git status --short; sleep 1.1")
}

/// A `git fast-import` command that writes one source file of 4 kB, which calls 100 others.
fn file_command(file: usize, files: usize, version: usize) -> String {
    let mut text = format!("fn item_{file}() {{ // {version}\n");
    for line in 0..100 {
        let callee = (file * 31 + line * 17) % files;
        text += &format!("    let value = item_{callee}(value, {line});\n");
    }
    text += "}\n";

    let path = format!("d{}/e{}/file_{file}.rs", file / 500, file / 25 % 20);
    format!("M 644 inline {path}\ndata {}\n{text}\n", text.len())
}

/// A packed repository whose first commit adds all files. Each later one changes two to five.
pub fn history(files: usize, commits: usize) -> Lab {
    let lab = Lab::empty();
    let mut stream = String::new();
    for commit in 0..=commits {
        let time = 1_700_000_000 + commit * 3600;
        write!(
            stream,
            "commit refs/heads/main\ncommitter User <user@example.com> {time} +0000\ndata 4\nwork\n"
        )
        .unwrap();

        if commit == 0 {
            for file in 0..files {
                stream += &file_command(file, files, commit);
            }
        } else {
            for index in 0..2 + commit % 4 {
                let file = (commit * 7919 + index * index * 13) % files;
                stream += &file_command(file, files, commit);
            }
        }
    }

    lab.write("stream", &stream);
    lab.sh(
        "git init -q; git fast-import --quiet < ../stream; git repack -adfq; git reset -q --hard",
    );
    lab.sh("sleep 1.1; git status --short; echo 'item_5();' >> d0/e0/file_1.rs; sleep 1.1");
    lab
}

/// Runs a failing and a passing review of 20 files, then copies their rows to earlier times.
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

fn timestamp(day: &str, second: usize) -> String {
    format!("{day}T10:{:02}:{:02}.000Z", second / 60, second % 60)
}

fn codex_usage(input: usize, output: usize) -> Value {
    json!({
        "input_tokens": input,
        "cached_input_tokens": 0,
        "output_tokens": output,
        "reasoning_output_tokens": 0,
        "total_tokens": input + output,
    })
}

fn codex_token_count(total: Value, last: Value) -> Value {
    let limit = json!({"used_percent": 12.0, "window_minutes": 300, "resets_at": 1_798_873_405});
    json!({
        "type": "token_count",
        "info": {
            "total_token_usage": total,
            "last_token_usage": last,
            "model_context_window": 258_400,
        },
        "rate_limits": {"limit_id": "codex", "primary": limit, "secondary": limit},
    })
}

/// Writes Codex's session logs.
pub fn rollouts(lab: &Lab, sessions: usize, responses: usize) -> u64 {
    (0..sessions)
        .map(|session| rollout(lab, session, responses))
        .sum()
}

fn rollout(lab: &Lab, session: usize, responses: usize) -> u64 {
    let id = format!("00000000-0000-7000-8000-{session:012}");
    let day = day(session);
    let mut text = String::new();
    let mut add = |second: usize, kind: &str, payload: Value| {
        let row = json!({"timestamp": timestamp(&day, second), "type": kind, "payload": payload});
        writeln!(text, "{row}").unwrap();
    };

    let meta = json!({
        "id": id,
        "cwd": lab.repo,
        "source": "exec",
        "base_instructions": {"text": "Be helpful. ".repeat(1800)},
    });
    let context = json!({"cwd": lab.repo, "model": "gpt-5.5"});
    let prompt = json!({"type": "user_message", "message": "Make the change"});
    add(0, "session_meta", meta);
    add(0, "turn_context", context);
    add(0, "event_msg", prompt);

    let mut total_input = 0;
    let mut total_output = 0;
    for step in 0..responses {
        let tool_output = json!({
            "type": "function_call_output",
            "call_id": format!("call_{step}"),
            "output": source_text(),
        });
        add(step, "response_item", tool_output);

        let input = 500 + session * 7 + step * 13;
        let output = 10 + step;
        total_input += input;
        total_output += output;
        let total = codex_usage(total_input, total_output);
        let last = codex_usage(input, output);
        add(step, "event_msg", codex_token_count(total, last));
    }

    let folder = day.replace('-', "/");
    let path = format!(".codex/sessions/{folder}/rollout-{day}T10-00-00-{id}.jsonl");
    lab.write(&path, &text);
    (total_input + total_output) as u64
}

/// Writes Claude Code's session logs.
pub fn transcripts(lab: &Lab, sessions: usize, responses: usize) -> u64 {
    (0..sessions)
        .map(|session| transcript(lab, session, responses))
        .sum()
}

fn transcript(lab: &Lab, session: usize, responses: usize) -> u64 {
    let id = format!("00000000-0000-4000-8000-{session:012}");
    let day = day(session);
    let mut text = String::new();
    let mut total = 0;
    for step in 0..responses {
        for (kind, message) in claude_messages(session, step) {
            let row = json!({
                "parentUuid": id,
                "isSidechain": false,
                "message": message,
                "requestId": format!("req_{session}_{step}"),
                "type": kind,
                "uuid": id,
                "timestamp": timestamp(&day, step),
                "cwd": lab.repo,
                "sessionId": id,
            });
            writeln!(text, "{row}").unwrap();
        }
        // The sum of the four counters in `claude_messages`.
        total += (363 + step + session) as u64;
    }

    let path = format!(".claude/projects/project-{}/{id}.jsonl", session % 10);
    lab.write(&path, &text);
    total
}

/// One response and its tool's result. Both rows of the response repeat the same usage.
fn claude_messages(session: usize, step: usize) -> [(&'static str, Value); 3] {
    let usage = json!({
        "input_tokens": 3 + step,
        "cache_creation_input_tokens": 20,
        "cache_read_input_tokens": 300 + session,
        "output_tokens": 40,
        "service_tier": "standard",
    });
    let assistant = |block: Value| {
        json!({
            "id": format!("msg_{session}_{step}"),
            "role": "assistant",
            "model": "claude-opus-5-6",
            "content": [block],
            "usage": usage,
        })
    };

    let text = json!({"type": "text", "text": "I will read the file."});
    let tool_use = json!({
        "type": "tool_use",
        "id": "toolu_1",
        "name": "Read",
        "input": {"file_path": "/project/a.rs"},
    });
    let tool_result = json!({
        "type": "tool_result",
        "tool_use_id": "toolu_1",
        "content": &source_text()[..2900],
    });
    [
        ("assistant", assistant(text)),
        ("assistant", assistant(tool_use)),
        ("user", json!({"role": "user", "content": [tool_result]})),
    ]
}
