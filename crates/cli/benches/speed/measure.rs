//! Timing processes, and printing the rows of the table. All times are in milliseconds.

use std::{fs::File, path::Path, process::Stdio, time::Instant};

use serde_json::Value;

use crate::support::{Lab, host::Session, on_path};

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// Times one run of `program`, which is a name in the lab's `bin` or a path.
pub fn time(lab: &Lab, program: impl AsRef<Path>, arguments: &str, input: &str) -> f64 {
    lab.write("stdin", input);
    let mut command = lab.command(lab.home.join("bin").join(program), &lab.repo);
    command
        .args(arguments.split_whitespace())
        .stdin(File::open(lab.home.join("stdin")).unwrap())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    milliseconds(|| assert!(command.status().unwrap().success(), "{command:?}"))
}

/// Times one run of `codex-peek`.
pub fn peek(lab: &Lab, arguments: &str) -> f64 {
    time(lab, "codex-peek", arguments, "")
}

/// Times the hook on one event from Claude Code.
pub fn hook(lab: &Lab, session: &Session<'_>, event: &str, fields: Value) -> f64 {
    let payload = session.payload(event, fields);
    time(lab, "codex-peek", "hook claude", &payload)
}

/// A reference for [`compare`]: the least that any hook written for Node must take.
pub fn node(lab: &Lab) -> (&'static str, impl FnMut() -> f64) {
    ("`node -e 0`", || time(lab, on_path("node"), "-e 0", ""))
}

/// A reference for [`compare`]: git's own scan of the worktree.
pub fn git_status(lab: &Lab) -> (&'static str, impl FnMut() -> f64) {
    ("`git status`", || {
        time(lab, "git", "status --porcelain", "")
    })
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Runs our case and a named reference in turn, and prints their medians.
///
/// `goal` is how many times as fast as the reference ours should be.
pub fn compare(
    case: &str,
    runs: usize,
    goal: Option<f64>,
    mut run_ours: impl FnMut() -> f64,
    (name, mut run_theirs): (&str, impl FnMut() -> f64),
) {
    // The first run of each only warms the caches.
    run_ours();
    run_theirs();

    let mut our_times = Vec::new();
    let mut their_times = Vec::new();
    for _ in 0..runs {
        our_times.push(run_ours());
        their_times.push(run_theirs());
    }

    let ours = median(our_times);
    let theirs = median(their_times);
    let ratio = theirs / ours;
    let goal = match goal {
        Some(goal) if ratio < goal => format!("{goal}, missed"),
        Some(goal) => goal.to_string(),
        None => String::new(),
    };
    println!("| {case} | {ours:.1} ms | {name}, {theirs:.1} ms | {ratio:.2} | {goal} |");
}

/// Prints the peak memory of one run of `codex-peek`. `goal` is the most megabytes it should take.
pub fn memory(lab: &Lab, case: &str, arguments: &str, input: &str, goal: Option<f64>) {
    let arguments = format!("-f %M -o ../peak codex-peek {arguments}");
    time(lab, "/usr/bin/time", &arguments, input);

    let kilobytes: f64 = lab.read("peak").trim().parse().unwrap();
    let megabytes = kilobytes / 1024.0;
    let goal = match goal {
        Some(goal) if megabytes > goal => format!("{goal} MB, missed"),
        Some(goal) => format!("{goal} MB"),
        None => String::new(),
    };
    println!("| {case}: peak memory | {megabytes:.1} MB | | | {goal} |");
}
