//! The `codex-peek` program: arguments in, text or JSON out. Every rule lives in the libraries.

mod arguments;
mod commands;
mod dashboard;
mod help;
mod hints;
mod hook;
mod input;
mod log;
mod mcp;
mod output;
mod progress;

use std::{env, process::ExitCode};

use clap::FromArgMatches;

use crate::arguments::{Arguments, Command};

/// With the allocator of musl, whose threads share one lock, reading logs takes over twice as long.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    log::start();

    // Hooks run on every tool call, so they skip the cost of building clap's argument tree.
    let words: Vec<_> = env::args_os().skip(1).collect();
    if let [command, host] = &words[..]
        && command == "hook"
        && let Some(name) = host.to_str()
        && let Ok(host) = name.parse()
    {
        return hook::run(host);
    }

    let matches = help::command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Command::Hook { host } = arguments.command {
        return hook::run(host);
    }

    let result = commands::run(arguments.command, arguments.json);
    output::finish(result, arguments.json)
}
