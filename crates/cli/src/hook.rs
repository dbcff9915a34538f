//! `codex-peek hook`. Whatever happens, it exits 0 and prints nothing or one JSON value.

use std::{
    env,
    io::{self, Write},
    panic,
    time::Duration,
};

use codex_peek_bridge_core::{Bridge, Environment};
use codex_peek_contract::text::one_line;
use codex_peek_hook_protocol::{Host, notice, read_input};

use crate::input::TimedStdin;

const INPUT_DEADLINE: Duration = Duration::from_secs(10);

pub fn run(host: Host) {
    let json =
        panic::catch_unwind(|| answer(host)).unwrap_or_else(|_| Err("it crashed".into())).unwrap_or_else(|reason| {
            notice(&format!(
                "codex-peek: the gate cannot do its job, so this work is NOT verified: {}",
                one_line(&reason, 1000)
            ))
        });
    let _ = io::stdout().write_all(json.as_bytes()).and_then(|()| io::stdout().flush());
}

fn answer(host: Host) -> Result<String, String> {
    let input = read_input(TimedStdin::new(INPUT_DEADLINE)).map_err(|error| error.to_string())?;
    let environment = Environment::new(env::vars_os()).map_err(|error| error.to_string())?;
    Ok(Bridge::new(environment).hook(host, &input))
}
