//! Reading from stdin.

use std::{
    io::{self, IsTerminal, Read, Write},
    time::{Duration, Instant},
};

use codex_peek_bridge_core::Error;

use crate::output::Result;

/// One byte more than the library accepts, so that a longer text is refused and not silently cut.
const STDIN_LIMIT: u64 = 1_000_001;

/// Joins the words of an argument. Reads stdin instead if they are a lone `-`, or if there are
/// none and stdin is not a terminal.
pub fn words_or_stdin(words: &[String]) -> io::Result<String> {
    let use_stdin = words == ["-"] || (words.is_empty() && !io::stdin().is_terminal());
    if !use_stdin {
        return Ok(words.join(" "));
    }

    let mut bytes = Vec::new();
    io::stdin().take(STDIN_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Asks a yes-or-no question on stderr. Anything but a yes counts as no.
pub fn ask(question: &str) -> Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
        return Err(Error::Refused(
            "no answer came, so nothing was changed; pass --yes to go ahead".into(),
        ));
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Fails unless the user answers yes.
pub fn confirm(question: &str) -> Result<()> {
    if ask(question)? {
        Ok(())
    } else {
        Err(Error::Refused("nothing was changed".into()))
    }
}

/// Stdin that fails at a deadline, because a host may leave it open for ever.
pub struct TimedStdin {
    deadline: Instant,
}

impl TimedStdin {
    pub fn new(limit: Duration) -> Self {
        Self {
            deadline: Instant::now() + limit,
        }
    }
}

impl Read for TimedStdin {
    #[cfg(unix)]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use rustix::event::{PollFd, PollFlags, poll};

        let stdin = io::stdin();
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        // A time that is too long for `poll` to represent is as good as no timeout.
        let timeout = time_left.try_into().ok();

        let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], timeout.as_ref())?;
        if ready == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(rustix::io::read(&stdin, buffer)?)
    }

    /// Windows cannot poll a pipe, so a thread reads. One that is still waiting ends with the program.
    #[cfg(not(unix))]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let mut bytes = vec![0; buffer.len()];
        std::thread::spawn(move || {
            let read = io::stdin().read(&mut bytes);
            sender.send(read.map(|length| bytes[..length].to_vec()))
        });

        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let bytes = receiver
            .recv_timeout(time_left)
            .map_err(|_| io::ErrorKind::TimedOut)??;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}
