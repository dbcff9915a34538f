//! The real agents against a scripted model. See "Test" in the README for the command.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
pub mod support;

/// Each test installs the agents, then runs itself again in a network namespace.
macro_rules! sealed_tests {
    ($($name:ident => $body:expr;)*) => {$(
        #[test]
        fn $name() {
            use crate::support::agents::{CLAUDE, CODEX, COPILOT, DSH, GEMINI, OLD_CODEX, OLD_DSH, PLAYWRIGHT, PREK, QWEN, seal};
            let name = concat!(module_path!(), "::", stringify!($name)).split_once("::").unwrap().1;
            if seal(&[CODEX, OLD_CODEX, CLAUDE, COPILOT, GEMINI, QWEN, DSH, OLD_DSH, PLAYWRIGHT, PREK], &["--exact".into(), "--quiet".into(), name.into()]) {
                $body
            }
        }
    )*};
}

mod browser;
mod daily;
mod day;
mod dsh_web;
mod endurance;
mod gate;
mod inside_hosts;
mod kills;
mod lanes;
mod links;
mod live;
mod machines;
mod more_hosts;
mod outputs;
mod panel;
mod remote;
mod reviewers;
mod task;
