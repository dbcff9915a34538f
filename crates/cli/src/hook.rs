//! `codex-peek hook`. It prints nothing or one JSON value, and exits 0 unless it ends a headless run with a warning.

use std::{
    env,
    io::{self, Write},
    panic,
    process::ExitCode,
    time::Duration,
};

use codex_peek_bridge_core::{Bridge, Environment, HookAnswer};
use codex_peek_contract::text::one_line;
use codex_peek_hook_protocol::{Host, notice, read_input};

use crate::input::TimedStdin;

const INPUT_DEADLINE: Duration = Duration::from_secs(10);

pub fn run(host: Host) -> ExitCode {
    let answer = panic::catch_unwind(|| answer(host)).unwrap_or_else(|_| Err("it crashed".into()));
    let (output, warning) = match answer {
        Ok(answer) => (answer.output, answer.warning),
        Err(reason) => {
            let reason = one_line(&reason, 1000);
            (
                notice(&format!(
                    "codex-peek: the gate cannot do its job, so this work is NOT verified: {reason}"
                )),
                None,
            )
        }
    };
    // A host that has closed our pipes no longer waits for an answer.
    let _ = io::stdout()
        .write_all(output.as_bytes())
        .and_then(|()| io::stdout().flush());
    let Some(warning) = warning else {
        return ExitCode::SUCCESS;
    };
    let _ = write!(io::stderr(), "{warning}");
    ExitCode::FAILURE
}

fn answer(host: Host) -> Result<HookAnswer, String> {
    let input = read_input(TimedStdin::new(INPUT_DEADLINE)).map_err(|error| error.to_string())?;
    let environment = Environment::new(env::vars_os()).map_err(|error| error.to_string())?;
    Ok(Bridge::new(environment).answer_hook(host, &input))
}
