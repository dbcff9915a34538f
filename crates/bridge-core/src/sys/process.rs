//! The one way in which other programs are run: with a deadline, and with nothing left behind.

use std::{
    io::{self, Read, Write},
    process::{Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError, SyncSender},
    thread,
    time::{Duration, Instant},
};

use process_wrap::std::{ChildWrapper, CommandWrap};
use tracing::debug;

/// Marks a run's descendants, which may have left its process group.
const RUN_MARK: &str = "CODEX_PEEK_RUN";
const TICK: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of the output is kept.
const TAIL: usize = 64 << 10;
/// A longer line of stdout is dropped.
const LINE_LIMIT: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

impl Exit {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

pub(crate) struct Finished {
    pub exit: Exit,
    /// The end of what was not read as lines.
    pub tail: String,
}

/// Gets every byte of output, and whether it is from stdout.
type Tap<'a> = &'a mut dyn FnMut(bool, &[u8]);

pub(crate) struct Process<'a> {
    command: Command,
    deadline: Instant,
    input: Vec<u8>,
    on_line: Option<&'a mut dyn FnMut(&str)>,
    tap: Option<Tap<'a>>,
    keep_going: &'a dyn Fn() -> bool,
    spare_daemons: bool,
    may_close_input: &'a dyn Fn() -> bool,
}

impl<'a> Process<'a> {
    pub fn new(command: Command, deadline: Instant) -> Self {
        Self {
            command,
            deadline,
            input: Vec::new(),
            on_line: None,
            tap: None,
            keep_going: &|| true,
            spare_daemons: false,
            may_close_input: &|| true,
        }
    }

    /// What it reads on stdin, which is then closed.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    /// Keeps stdin open until `is_done`, for a server that would exit before it has answered.
    pub fn close_input_when(self, is_done: &'a dyn Fn() -> bool) -> Self {
        Self {
            may_close_input: is_done,
            ..self
        }
    }

    /// Passes on each line of stdout. Without this, stdout goes to the tail together with stderr.
    pub fn lines(self, on_line: &'a mut dyn FnMut(&str)) -> Self {
        Self {
            on_line: Some(on_line),
            ..self
        }
    }

    #[cfg(feature = "handoff")]
    pub fn tap(self, tap: Tap<'a>) -> Self {
        Self {
            tap: Some(tap),
            ..self
        }
    }

    /// Asked twenty times a second.
    pub fn while_true(self, keep_going: &'a dyn Fn() -> bool) -> Self {
        Self { keep_going, ..self }
    }

    /// After an exit in time, leaves descendants that have made themselves daemons, as build servers do.
    pub fn spare_daemons(self) -> Self {
        Self {
            spare_daemons: true,
            ..self
        }
    }

    pub fn run(mut self) -> io::Result<Finished> {
        debug!(
            program = ?self.command.get_program(),
            arguments = ?Vec::from_iter(self.command.get_args()),
            "starting a process"
        );
        let mark = format!("{}-{:?}", std::process::id(), Instant::now())
            .replace(|c: char| !c.is_ascii_digit() && c != '-', "");
        let (sender, chunks) = mpsc::sync_channel(16);
        let (rest, rest_writer) = io::pipe()?;
        let stdout = if self.on_line.is_some() || self.tap.is_some() {
            Stdio::piped()
        } else {
            rest_writer.try_clone()?.into()
        };
        self.command
            .env(RUN_MARK, &mark)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(rest_writer);
        let mut tree = Tree::spawn(self.command, mark)?;
        let (hold_input, release) = mpsc::channel::<()>();
        let mut hold_input = Some(hold_input);
        if let Some(mut stdin) = tree.child.stdin().take() {
            thread::spawn(move || {
                // A program that exits without reading has its own story to tell.
                let _ = stdin.write_all(&self.input);
                let _ = release.recv();
            });
        }
        if let Some(stdout) = tree.child.stdout().take() {
            forward(stdout, true, sender.clone());
        }
        forward(rest, false, sender);

        let (mut line, mut tail) = (Vec::new(), Vec::new());
        let mut take = |(is_stdout, chunk): (bool, Vec<u8>)| {
            self.tap.iter_mut().for_each(|tap| tap(is_stdout, &chunk));
            match self.on_line.as_mut().filter(|_| is_stdout) {
                Some(on_line) => chunk
                    .split_inclusive(|&byte| byte == b'\n')
                    .for_each(|piece| {
                        line.extend(if line.len() < LINE_LIMIT { piece } else { &[] });
                        if piece.ends_with(b"\n") {
                            on_line(
                                String::from_utf8_lossy(&std::mem::take(&mut line))
                                    .trim_end_matches(['\r', '\n']),
                            );
                        }
                    }),
                None => {
                    tail.extend(chunk);
                    tail.drain(..tail.len().saturating_sub(TAIL));
                }
            }
        };
        let (mut asked, mut pause) = (Instant::now(), Duration::from_micros(200));
        let exit = loop {
            hold_input.take_if(|_| (self.may_close_input)());
            match chunks.recv_timeout(TICK) {
                Ok(chunk) => take(chunk),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(pause);
                    pause = TICK.min(pause * 2);
                }
            }
            if let Some(status) = tree.child.try_wait()? {
                break Exit::Exited(status);
            } else if Instant::now() >= self.deadline {
                break Exit::TimedOut;
            } else if asked.elapsed() >= TICK {
                asked = Instant::now();
                if !(self.keep_going)() {
                    break Exit::Cancelled;
                }
            }
        };
        tree.spare_daemons = self.spare_daemons && matches!(exit, Exit::Exited(_));
        drop(tree);
        // A spared daemon may hold the pipes for ever.
        let last_call = Instant::now() + GRACE / 4;
        while let Some(chunk) = last_call
            .checked_duration_since(Instant::now())
            .and_then(|left| chunks.recv_timeout(left).ok())
        {
            take(chunk);
        }
        if let Some(on_line) = self.on_line.filter(|_| !line.is_empty()) {
            on_line(&String::from_utf8_lossy(&line));
        }
        Ok(Finished {
            exit,
            tail: String::from_utf8_lossy(&tail).into_owned(),
        })
    }
}

fn forward(
    mut source: impl Read + Send + 'static,
    is_stdout: bool,
    sender: SyncSender<(bool, Vec<u8>)>,
) {
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            if sender.send((is_stdout, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}

/// A child and all that it starts. Dropping it ends them.
struct Tree {
    child: Box<dyn ChildWrapper>,
    mark: String,
    spare_daemons: bool,
    _watchdog: Watchdog,
}

impl Tree {
    fn spawn(command: Command, mark: String) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        // It comes first, so that there is no moment in which our death would leave the child.
        let watchdog = Watchdog::start(&mark)?;
        let child = command.spawn()?;
        watchdog
            .0
            .iter()
            .filter_map(|shell| shell.stdin.as_ref())
            .try_for_each(|mut stdin| writeln!(stdin, "{}", child.id()))?;
        Ok(Self {
            child,
            mark,
            spare_daemons: false,
            _watchdog: watchdog,
        })
    }
}

/// A shell that ends a tree when its stdin closes, as it does if we are killed. No signal handler could promise as much.
struct Watchdog(Option<std::process::Child>);

impl Watchdog {
    #[cfg(unix)]
    fn start(mark: &str) -> io::Result<Self> {
        use std::os::unix::process::CommandExt;
        const SCRIPT: &str =
            "read -r group; read -r _; signal() { [ -z \"$group\" ] || kill -s $1 -- \"-$group\"; }
            signal TERM; sleep 1; signal KILL
            grep -lsF \"$1\" /proc/[0-9]*/environ | cut -d/ -f3 | xargs kill -s KILL";
        let mut shell = Command::new("/bin/sh");
        shell
            .args([
                "-c",
                SCRIPT,
                "codex-peek-watchdog",
                &format!("{RUN_MARK}={mark}"),
            ])
            .process_group(0);
        Ok(Self(Some(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        )))
    }

    #[cfg(not(unix))]
    fn start(_: &str) -> io::Result<Self> {
        Ok(Self(None))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0
            .iter_mut()
            .for_each(|shell| _ = shell.kill().and_then(|()| shell.wait()));
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        #[cfg(unix)]
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
            let patience = Instant::now() + GRACE;
            while Instant::now() < patience
                && self.child.try_wait().is_ok_and(|status| status.is_none())
            {
                thread::sleep(Duration::from_millis(5));
            }
        }
        let _ = self.child.start_kill();
        if !self.spare_daemons {
            kill_marked(&self.mark);
        }
        let _ = self.child.wait();
    }
}

#[cfg(target_os = "linux")]
fn kill_marked(mark: &str) {
    use bstr::ByteSlice;
    use rustix::process::{Pid, Signal, kill_process};
    let variable = format!("{RUN_MARK}={mark}\0");
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry
            .file_name()
            .to_str()
            .and_then(|name| Pid::from_raw(name.parse().ok()?));
        if let Some(pid) = pid.filter(|_| {
            std::fs::read(entry.path().join("environ")).is_ok_and(|all| all.contains_str(&variable))
        }) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn kill_marked(_: &str) {}

/// The stdout of a quick command, or else why it failed.
pub(crate) fn output(command: Command, limit: Duration) -> Result<String, String> {
    output_for(command, "", limit)
}

pub(crate) fn output_for(command: Command, input: &str, limit: Duration) -> Result<String, String> {
    let mut stdout = String::new();
    let mut keep = |line: &str| stdout.extend([line, "\n"]);
    let finished = Process::new(command, Instant::now() + limit)
        .input(input)
        .lines(&mut keep)
        .spare_daemons()
        .run()
        .map_err(|error| error.to_string())?;
    match finished.exit {
        exit if exit.is_success() => Ok(stdout),
        Exit::Exited(_) => Err((finished.tail + &stdout).trim().to_owned()),
        _ => Err(format!("no answer in {} seconds", limit.as_secs())),
    }
}
