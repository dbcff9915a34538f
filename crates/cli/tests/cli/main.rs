//! The built program in a throwaway home. The agents are stand-ins that replay recorded output.
#![cfg(unix)]

#[path = "../support/mod.rs"]
pub mod support;

mod action;
mod attribution;
mod background;
mod commands;
mod content;
mod dashboard;
mod debt;
mod delegate;
mod docs;
mod faults;
mod formats;
mod jobs;
mod leaks;
mod limits;
mod logs;
mod loss;
mod machines;
mod mcp;
mod measure;
mod more_hosts;
mod moves;
mod panel;
mod parts;
mod proofs;
mod push;
mod red_checks;
mod request;
mod reviewers;
mod rounds;
mod run;
mod scout;
mod setup;
mod shown;
mod team;
mod users_word;
mod verdicts;
