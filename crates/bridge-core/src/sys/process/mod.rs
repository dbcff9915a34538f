//! The one way in which other programs are run: with a deadline, and with nothing left behind.

mod capture;
mod detached;
#[cfg(target_os = "linux")]
mod strays;
mod tree;

use std::{
    io::{self, Write},
    process::{ChildStdin, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use tracing::debug;

pub(crate) use self::detached::Detached;
use self::{
    capture::{Capture, Chunk, forward},
    tree::ProcessTree,
};

/// How often a running program is checked on.
const TICK: Duration = Duration::from_millis(50);
/// How long output is still read after the program has ended. A spared daemon may hold the pipes open for ever.
const DRAIN_TIME: Duration = Duration::from_millis(250);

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

/// A program to run. Set it up with the builder methods, then call [`Process::run`].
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

    pub fn tap(self, tap: Tap<'a>) -> Self {
        Self {
            tap: Some(tap),
            ..self
        }
    }

    /// Cancels the run once `keep_going` returns false. It is asked twenty times a second.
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

    /// Runs the program until it exits, times out or is cancelled, and then ends what it has left running.
    pub fn run(mut self) -> io::Result<Finished> {
        debug!(
            program = ?self.command.get_program(),
            arguments = ?Vec::from_iter(self.command.get_args()),
            "starting a process"
        );

        // If nobody reads stdout, it shares the pipe of stderr, which keeps the two in order.
        let (tail_reader, tail_writer) = io::pipe()?;
        let stdout = if self.on_line.is_some() || self.tap.is_some() {
            Stdio::piped()
        } else {
            tail_writer.try_clone()?.into()
        };
        self.command
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(tail_writer);
        let mut tree = ProcessTree::spawn(self.command)?;

        let stdin = tree.child.stdin().take();
        let mut open_input = stdin.map(|stdin| write_input(stdin, self.input));
        let (sender, chunks) = mpsc::sync_channel(16);
        if let Some(stdout) = tree.child.stdout().take() {
            forward(stdout, true, sender.clone());
        }
        forward(tail_reader, false, sender);

        let mut capture = Capture::new(self.on_line, self.tap);
        let mut last_asked = Instant::now();
        let mut pause = Duration::from_micros(200);
        let exit = loop {
            if open_input.is_some() && (self.may_close_input)() {
                drop(open_input.take());
            }
            match chunks.recv_timeout(TICK) {
                Ok(chunk) => capture.push(chunk),
                Err(RecvTimeoutError::Timeout) => {}
                // The pipes are closed, so the exit is probably near. Look soon, and then less and less often.
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(pause);
                    pause = TICK.min(pause * 2);
                }
            }

            if let Some(status) = tree.child.try_wait()? {
                break Exit::Exited(status);
            }
            if Instant::now() >= self.deadline {
                break Exit::TimedOut;
            }
            if last_asked.elapsed() >= TICK {
                last_asked = Instant::now();
                if !(self.keep_going)() {
                    break Exit::Cancelled;
                }
            }
        };

        tree.spare_daemons = self.spare_daemons && matches!(exit, Exit::Exited(_));
        drop(tree);
        drain(&chunks, &mut capture);
        Ok(Finished {
            exit,
            tail: capture.finish(),
        })
    }
}

/// Writes `input` from another thread, which keeps stdin open until the returned sender is dropped.
fn write_input(mut stdin: ChildStdin, input: Vec<u8>) -> Sender<()> {
    let (keep_open, closed) = mpsc::channel();
    thread::spawn(move || {
        // A program may exit without reading. Its exit status and output then say why.
        let _ = stdin.write_all(&input);
        // Nothing is ever sent, so this returns an error as soon as the sender is dropped.
        let _ = closed.recv();
    });
    keep_open
}

/// Takes the output that is still on its way, until the pipes close or [`DRAIN_TIME`] is over.
fn drain(chunks: &Receiver<Chunk>, capture: &mut Capture<'_>) {
    let deadline = Instant::now() + DRAIN_TIME;
    while let Some(left) = deadline.checked_duration_since(Instant::now())
        && let Ok(chunk) = chunks.recv_timeout(left)
    {
        capture.push(chunk);
    }
}

/// The stdout of a quick command, or else why it failed.
pub(crate) fn output(command: Command, limit: Duration) -> Result<String, String> {
    output_for(command, "", limit)
}

/// As [`output`], with `input` on stdin.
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
