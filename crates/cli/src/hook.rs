//! `codex-peek hook`, which a host runs for each event.
//!
//! It prints nothing or JSON. It exits 0, unless it ends a headless run with a warning.

use std::{
    env,
    io::{self, Write},
    panic,
    process::ExitCode,
    time::Duration,
};

use codex_peek_bridge_core::{Bridge, Environment, HookAnswer};
use codex_peek_contract::text::one_line;
use codex_peek_hook_protocol::{Host, InputError, read_input};

use crate::{commands::jobs::worker_command, hints::HINTS, input::TimedStdin};

const INPUT_DEADLINE: Duration = Duration::from_secs(10);

pub fn run(host: Host) -> ExitCode {
    let (output, warning) = match panic::catch_unwind(|| answer(host)) {
        Ok(Ok(answer)) => (answer.output, answer.warning),
        Ok(Err(reason)) => (failure_notice(host, &reason), None),
        Err(_) => (failure_notice(host, "it crashed"), None),
    };

    // Both writes may fail unnoticed: a host that has closed our pipes no longer wants an answer.
    let _ = write_answer(&output);
    let Some(warning) = warning else {
        return ExitCode::SUCCESS;
    };
    let _ = write!(io::stderr(), "{warning}");
    ExitCode::FAILURE
}

fn write_answer(output: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(output.as_bytes())?;
    stdout.flush()
}

/// The answer that tells the user of our own failure, so that it is not mistaken for a pass.
fn failure_notice(host: Host, reason: &str) -> String {
    let reason = one_line(reason, 1000);
    host.notice(&format!(
        "codex-peek: the gate cannot do its job, so this work is NOT verified: {reason}"
    ))
}

fn answer(host: Host) -> Result<HookAnswer, String> {
    let input = read_input(TimedStdin::new(INPUT_DEADLINE));
    let environment = Environment::new(env::vars_os()).map_err(|error| error.to_string())?;
    let environment = environment.with_hints(HINTS);
    let mut bridge = Bridge::new(environment);
    // If we cannot tell where this program is, turns wait for their reviews.
    if let Ok(worker) = worker_command() {
        bridge = bridge.with_worker(&worker);
    }
    match input {
        Ok(input) => Ok(bridge.answer_hook(host, &input)),
        Err(InputError::OtherAgent { agent, .. }) => {
            let cwd = env::current_dir().map_err(|error| error.to_string())?;
            Ok(bridge.answer_other_agent(&agent, &cwd))
        }
        Err(error) => Err(error.to_string()),
    }
}
