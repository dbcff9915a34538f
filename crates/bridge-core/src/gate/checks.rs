//! The project's own checks.

use std::{path::Path, process::Command, time::Instant};

use codex_peek_contract::{Change, Check, CheckFailure, CheckResult, secrets::mask, text::tail};
use tracing::debug;

use crate::{
    attribution::Checkout,
    git::Patterns,
    sys::{Environment, Exit, INSIDE_AGENT, Observer, Process},
};

const KEPT_OUTPUT: usize = 4000;
/// The exit code of the shell for a program that it cannot find.
const NOT_FOUND: i32 = if cfg!(windows) { 9009 } else { 127 };

/// Runs the checks whose paths have changed, in order. All run, so that one block can report every failure,
/// unless one takes all the time.
pub(super) fn run(
    checks: &[Check],
    change: &Change,
    checkout: &Checkout,
    deadline: Instant,
    observer: &dyn Observer,
) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for check in due(checks, change, observer) {
        observer.activity(&check.run);
        let (passed, output) = run_one(check, checkout, deadline, observer);
        results.push(CheckResult {
            command: mask(&check.run).into_owned(),
            passed,
            output: tail(mask(&output).trim(), KEPT_OUTPUT).into_owned(),
        });
        if !passed && Instant::now() >= deadline {
            break;
        }
    }
    results
}

/// The checks that apply to `change`, until the observer cancels. A hand-off picks its checks here too.
pub(crate) fn due<'a>(
    checks: &'a [Check],
    change: &'a Change,
    observer: &'a dyn Observer,
) -> impl Iterator<Item = &'a Check> {
    let applies = |check: &&Check| {
        let applies = Patterns::any_or_none(&check.paths, change);
        debug!(
            check = check.run,
            applies, "comparing a check's paths with the change"
        );
        applies
    };
    checks
        .iter()
        .filter(applies)
        .take_while(|_| observer.keep_going())
}

/// The command for a check's `line`. It is no login shell, which could reset PATH and so lose the caller's tools.
pub(crate) fn command(environment: &Environment, line: &str, folder: &Path) -> Command {
    let mut command = environment.shell(line, folder);
    command.env("NO_COLOR", "1");
    command
}

/// The process for a check's `command`.
pub(crate) fn process<'a>(mut command: Command, deadline: Instant) -> Process<'a> {
    // A check that starts an agent must not set off the gate that is waiting for it.
    command.env(INSIDE_AGENT, "1");
    Process::new(command, deadline)
}

/// Returns whether the check passed, and the end of its output.
fn run_one(
    check: &Check,
    checkout: &Checkout,
    deadline: Instant,
    observer: &dyn Observer,
) -> (bool, String) {
    let command = command(checkout.environment(), &check.run, checkout.root());
    let keep_going = || observer.keep_going();
    let finished = match process(command, deadline)
        .while_true(&keep_going)
        .spare_daemons()
        .run()
    {
        Ok(finished) => finished,
        Err(error) => return (false, format!("(could not be started: {error})")),
    };
    let ending = match finished.exit {
        Exit::Exited(status) if status.success() => return (true, finished.tail),
        Exit::Exited(status) if status.code() == Some(NOT_FOUND) => {
            CheckFailure::NotInstalled.note().into()
        }
        Exit::Exited(status) => format!("({status})"),
        Exit::TimedOut | Exit::Cancelled => CheckFailure::TimedOut.note().into(),
    };
    (false, format!("{}\n{ending}", finished.tail.trim_end()))
}
