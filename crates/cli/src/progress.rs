//! Progress on stderr. Bars and spinners are shown only on a terminal.

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use codex_peek_bridge_core::{Observer, Phase};
use codex_peek_contract::text::one_line;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

use crate::output::print_to_stderr;

fn with_template(template: &str) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

pub fn scan_bar() -> ProgressBar {
    with_template("reading logs {bar:30} {pos}/{len}")
}

/// One line that shows the current step and how long the work has taken.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new(doing: &'static str) -> Self {
        let bar =
            with_template("{spinner} {prefix} ({elapsed}) {wide_msg:.dim}").with_prefix(doing);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    /// Takes the spinner off the screen while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Observer for Spinner {
    fn phase(&self, phase: &Phase) {
        self.0.set_prefix(phase.step.to_string());
        self.0.set_message("");
    }

    fn activity(&self, what: &str) {
        self.0.set_message(one_line(what, 200));
    }
}

/// Prints a line for each step of a long run.
///
/// It turns Ctrl-C into a request to cancel, so that the run still writes its report.
pub struct ProgressLog {
    interrupted: Arc<AtomicBool>,
}

impl ProgressLog {
    pub fn new() -> io::Result<Self> {
        let interrupted = Arc::<AtomicBool>::default();
        #[cfg(unix)]
        flag::register(signal_hook::consts::SIGHUP, interrupted.clone())?;
        for signal in [SIGINT, SIGTERM] {
            flag::register(signal, interrupted.clone())?;
        }
        Ok(Self { interrupted })
    }
}

impl Observer for ProgressLog {
    fn activity(&self, what: &str) {
        let now = TimeZone::system().to_datetime(Timestamp::now());
        print_to_stderr(&format!("[{}] {}", now.strftime("%T"), one_line(what, 300)));
    }

    fn keep_going(&self) -> bool {
        !self.interrupted.load(Ordering::Relaxed)
    }
}
