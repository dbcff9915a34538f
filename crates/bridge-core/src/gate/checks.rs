//! The project's own checks.

use std::{cell::Cell, time::Instant};

use codex_peek_contract::{Change, Check, CheckResult, secrets::mask, text::tail};

use crate::{
    Observer, Project,
    environment::INSIDE_AGENT,
    git::Patterns,
    process::{Exit, Process},
};

const KEPT_OUTPUT: usize = 4000;

/// Runs the checks whose paths have changed, in order. All run, so that one block can report every failure,
/// unless one takes all the time.
pub(super) fn run(
    checks: &[Check],
    change: &Change,
    project: &Project,
    deadline: Instant,
    observer: &dyn Observer,
) -> Vec<CheckResult> {
    let applies = |check: &&Check| Patterns::any_or_none(&check.paths, change);
    let keep_going = || observer.keep_going();
    let is_late = Cell::new(false);
    let results = checks
        .iter()
        .filter(applies)
        .take_while(|_| keep_going() && !is_late.get())
        .map(|check| {
            observer.activity(&check.run);
            let mut command = project
                .bridge
                .environment()
                .shell(&check.run, project.root());
            // A check that starts an agent must not set off the gate that is waiting for it.
            command.env("NO_COLOR", "1").env(INSIDE_AGENT, "1");
            let (passed, output) = match Process::new(command, deadline)
                .while_true(&keep_going)
                .spare_daemons()
                .run()
            {
                Ok(finished) => match finished.exit {
                    Exit::Exited(status) if status.success() => (true, finished.tail),
                    Exit::Exited(status) => {
                        (false, format!("{}\n({status})", finished.tail.trim_end()))
                    }
                    _ => (
                        false,
                        format!(
                            "{}\n(timed out: `reviewer.timeout` also covers the checks)",
                            finished.tail.trim_end()
                        ),
                    ),
                },
                Err(error) => (false, format!("(could not be started: {error})")),
            };
            is_late.set(!passed && Instant::now() >= deadline);
            CheckResult {
                command: mask(&check.run).into_owned(),
                passed,
                output: tail(mask(&output).trim(), KEPT_OUTPUT).into_owned(),
            }
        });
    results.collect()
}
