//! `codex-peek-installer`: the library for shell scripts.

mod arguments;
mod report;
mod setup;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;
use serde_json::json;

use crate::{
    arguments::{Action, Arguments},
    report::{Failure, Report},
};

fn main() -> ExitCode {
    let arguments = Arguments::parse();

    let exit = match run(&arguments) {
        Ok(report) => {
            if arguments.json {
                print(&format!("{:#}\n", report.json));
            } else {
                print(&report.text);
            }
            report.exit
        }
        Err(failure) => {
            eprintln!("error: {}", failure.message);
            if arguments.json {
                print(&format!("{:#}\n", json!({ "error": failure.message })));
            }
            failure.exit
        }
    };
    ExitCode::from(exit as u8)
}

fn run(arguments: &Arguments) -> Result<Report, Failure> {
    let installer = setup::installer(arguments)?;

    let report = match arguments.action {
        Action::Plan => {
            let plan = installer.plan_install()?;
            Report::planned(plan.changes(), plan.diff())
        }
        Action::Apply => Report::applied(&installer.plan_install()?.apply()?),
        Action::Uninstall => Report::applied(&installer.plan_uninstall()?.apply()?),
        Action::Status => Report::status(&installer.status()?),
    };
    Ok(report)
}

fn print(text: &str) {
    // A reader may close the pipe early. That is no failure of the action, whose exit code still holds.
    let _ = io::stdout().write_all(text.as_bytes());
}
