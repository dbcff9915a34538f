//! Making sure that a program and all that it starts come to an end, even if we are killed first.

use std::{
    io::{self, Write},
    process::Command,
    time::Instant,
};

use process_wrap::std::{ChildWrapper, CommandWrap};

/// The environment variable that marks a run's descendants, which may have left its process group.
const RUN_MARK: &str = "CODEX_PEEK_RUN";

/// A child and all that it starts. Dropping it ends them.
pub(super) struct ProcessTree {
    pub child: Box<dyn ChildWrapper>,
    /// The value of [`RUN_MARK`] for this run.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    mark: String,
    /// Whether descendants that have left the process group may live on.
    pub spare_daemons: bool,
    _watchdog: Watchdog,
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mark = unique_mark();
        command.env(RUN_MARK, &mark);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        // Windows ends the job when its last handle closes, and so also if we are killed.
        #[cfg(windows)]
        command
            .wrap(process_wrap::std::KillOnDrop)
            .wrap(process_wrap::std::JobObject);

        // The watchdog starts first, so that the child is never left behind if we are killed in between.
        let watchdog = Watchdog::start(&mark)?;
        let child = command.spawn()?;
        watchdog.watch_group(child.id())?;
        Ok(Self {
            child,
            mark,
            spare_daemons: false,
            _watchdog: watchdog,
        })
    }

    /// Sends SIGTERM to a child that is still running, and gives it a second to exit.
    #[cfg(unix)]
    fn ask_to_exit(&mut self) {
        use std::time::Duration;

        if !self.is_running() {
            return;
        }
        // If the signal fails, the kill that follows still ends the child.
        let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
        let deadline = Instant::now() + Duration::from_secs(1);
        while Instant::now() < deadline && self.is_running() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[cfg(unix)]
    fn is_running(&mut self) -> bool {
        self.child.try_wait().is_ok_and(|status| status.is_none())
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.ask_to_exit();

        // Killing and waiting fail if everything has ended already, which is the usual case.
        let _ = self.child.start_kill();
        #[cfg(target_os = "linux")]
        if !self.spare_daemons {
            super::strays::kill_all_with(&format!("{RUN_MARK}={}", self.mark));
        }
        let _ = self.child.wait();
    }
}

/// Our process id and the time. `Instant` shows its value only through `Debug`, so the digits are taken from that.
fn unique_mark() -> String {
    let text = format!("{}-{:?}", std::process::id(), Instant::now());
    text.replace(|c: char| !c.is_ascii_digit() && c != '-', "")
}

/// A shell that ends a tree when its stdin closes, as it does if we are killed. No signal handler could promise as much.
struct Watchdog(Option<std::process::Child>);

impl Watchdog {
    #[cfg(unix)]
    fn start(mark: &str) -> io::Result<Self> {
        use std::{os::unix::process::CommandExt, process::Stdio};

        // The script reads the process group and waits for stdin to close. It then ends that group, and every process
        // that has the mark.
        const SCRIPT: &str =
            "read -r group; read -r _; signal() { [ -z \"$group\" ] || kill -s $1 -- \"-$group\"; }
            signal TERM; sleep 1; signal KILL
            grep -lsF \"$1\" /proc/[0-9]*/environ | cut -d/ -f3 | xargs kill -s KILL";
        let variable = format!("{RUN_MARK}={mark}");
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "codex-peek-watchdog", &variable])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self(Some(shell)))
    }

    #[cfg(not(unix))]
    fn start(_: &str) -> io::Result<Self> {
        Ok(Self(None))
    }

    /// Tells the shell which process group to end.
    fn watch_group(&self, group: u32) -> io::Result<()> {
        if let Some(shell) = &self.0
            && let Some(mut stdin) = shell.stdin.as_ref()
        {
            writeln!(stdin, "{group}")?;
        }
        Ok(())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // The shell is killed before its stdin closes, so it never acts. A failure means that it is gone already.
        if let Some(shell) = &mut self.0
            && shell.kill().is_ok()
        {
            let _ = shell.wait();
        }
    }
}
