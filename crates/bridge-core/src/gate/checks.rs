//! The project's own checks.

use std::time::Instant;

use codex_peek_contract::{Change, Check, CheckResult, secrets::mask, text::tail};
use tracing::debug;

use crate::{
    attribution::Checkout,
    git::Patterns,
    sys::{Exit, INSIDE_AGENT, Observer, Process},
};

const KEPT_OUTPUT: usize = 4000;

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
    for check in checks {
        if !Patterns::any_or_none(&check.paths, change) {
            debug!(
                check = check.run,
                "skipping a check: none of its paths has changed"
            );
            continue;
        }
        if !observer.keep_going() {
            break;
        }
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

/// Returns whether the check passed, and the end of its output.
fn run_one(
    check: &Check,
    checkout: &Checkout,
    deadline: Instant,
    observer: &dyn Observer,
) -> (bool, String) {
    let mut command = checkout.environment().shell(&check.run, checkout.root());
    // A check that starts an agent must not set off the gate that is waiting for it.
    command.env("NO_COLOR", "1").env(INSIDE_AGENT, "1");

    let keep_going = || observer.keep_going();
    let finished = match Process::new(command, deadline)
        .while_true(&keep_going)
        .spare_daemons()
        .run()
    {
        Ok(finished) => finished,
        Err(error) => return (false, format!("(could not be started: {error})")),
    };
    let ending = match finished.exit {
        Exit::Exited(status) if status.success() => return (true, finished.tail),
        Exit::Exited(status) => status.to_string(),
        Exit::TimedOut | Exit::Cancelled => {
            "timed out: `reviewer.timeout` also covers the checks".to_owned()
        }
    };
    (false, format!("{}\n({ending})", finished.tail.trim_end()))
}
