//! The `codex-peek` program: arguments in, text or JSON out. Every rule lives in the libraries.

mod arguments;
mod commands;
mod dashboard;
mod help;
mod hook;
mod input;
mod mcp;
mod output;
mod progress;

use std::{env, process::ExitCode};

use clap::FromArgMatches;

fn main() -> ExitCode {
    // Hooks run on every tool call, so they do not wait for the argument tree to be built.
    let words: Vec<_> = env::args_os().skip(1).collect();
    if let [command, host] = &words[..]
        && command == "hook"
        && let Some(host) = host.to_str().and_then(|name| name.parse().ok())
    {
        return hook::run(host);
    }
    let arguments = arguments::Arguments::from_arg_matches(&help::command().get_matches())
        .unwrap_or_else(|error| error.exit());
    output::finish(
        commands::run(arguments.command, arguments.json),
        arguments.json,
    )
}
