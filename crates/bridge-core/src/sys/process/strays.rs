//! Finding the descendants that have left a run's process group, by a variable in their environment.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};

/// The longest that the search goes on, if processes keep appearing or one is stuck in `exec`.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Kills every process that has `variable`, which is `NAME=value`, in its environment.
pub(super) fn kill_all_with(variable: &str) {
    let variable = format!("{variable}\0");
    let deadline = Instant::now() + TIME_LIMIT;
    let mut seen = BTreeSet::new();

    // A process may start another just before it is killed, so the search ends with a pass that kills none.
    let mut has_killed = true;
    while has_killed && Instant::now() < deadline {
        has_killed = false;
        let Ok(entries) = fs::read_dir("/proc") else {
            return;
        };
        for entry in entries.flatten() {
            let Ok(number) = entry.file_name().to_string_lossy().parse() else {
                continue;
            };
            if seen.insert(number)
                && environment_of(&entry.path(), deadline).contains_str(&variable)
                && let Some(pid) = Pid::from_raw(number)
            {
                // This fails if it has ended meanwhile.
                let _ = kill_process(pid, Signal::KILL);
                has_killed = true;
            }
        }
    }
}

/// The environment of the process with this folder in /proc. It is empty if that has ended or is another user's.
fn environment_of(process: &Path, deadline: Instant) -> Vec<u8> {
    loop {
        let Ok(environment) = fs::read(process.join("environ")) else {
            return Vec::new();
        };
        // Linux shows no environment while a process is in `exec`.
        if !environment.is_empty() || has_no_environment(process) || Instant::now() >= deadline {
            return environment;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Whether the process has ended, belongs to the kernel, or runs a program that was given no variables.
fn has_no_environment(process: &Path) -> bool {
    // These are the numbers of the fields in proc_pid_stat(5).
    const STATE: usize = 3;
    const MEMORY_SIZE: usize = 23;
    const CODE_END: usize = 27;
    const ENVIRONMENT_START: usize = 50;
    const ENVIRONMENT_END: usize = 51;

    let stat = fs::read(process.join("stat")).unwrap_or_default();
    // The program's name comes before the state, in brackets, and may hold any character.
    let Some((_, from_state)) = stat.rsplit_once_str(")") else {
        return true;
    };
    let field = |number: usize| from_state.fields().nth(number - STATE).unwrap_or(b"0");

    if field(MEMORY_SIZE) == b"0" {
        return true;
    }
    let is_loaded = field(CODE_END) != b"0";
    is_loaded && field(ENVIRONMENT_START) == field(ENVIRONMENT_END)
}

#[test]
fn a_process_is_found_while_it_execs() {
    use std::{os::unix::process::ExitStatusExt, process::Command};

    for round in 0..100 {
        let value = format!("{}-{round}", std::process::id());
        // Each `env` replaces itself with the next, so the process spends much of its early life in `exec`.
        let mut child = Command::new("env")
            .args(["env"; 40])
            .args(["sleep", "3"])
            .env("STRAY", &value)
            .spawn()
            .unwrap();
        kill_all_with(&format!("STRAY={value}"));
        assert_eq!(child.wait().unwrap().signal(), Some(9), "round {round}");
    }
}
