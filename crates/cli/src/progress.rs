//! Signs of life on stderr. Bars and spinners are shown only on a terminal.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use codex_peek_bridge_core::{Observer, Phase};
use codex_peek_contract::text::one_line;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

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
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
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

/// A line for each step of a long run. Ctrl-C cancels that run, so that its report is still written.
pub struct Journal {
    interrupted: Arc<AtomicBool>,
}

impl Journal {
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

impl Observer for Journal {
    fn activity(&self, what: &str) {
        let _ = writeln!(
            io::stderr(),
            "[{}] {}",
            jiff::tz::TimeZone::system()
                .to_datetime(jiff::Timestamp::now())
                .strftime("%T"),
            one_line(what, 300)
        );
    }

    fn keep_going(&self) -> bool {
        !self.interrupted.load(Ordering::Relaxed)
    }
}
