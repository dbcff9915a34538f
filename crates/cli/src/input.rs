//! Stdin from a host that may leave it open.

use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

/// Fails at a deadline instead of waiting for ever. On Windows, which cannot poll a pipe, it waits.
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
        let (stdin, left) = (
            io::stdin(),
            self.deadline.saturating_duration_since(Instant::now()),
        );
        match poll(
            &mut [PollFd::new(&stdin, PollFlags::IN)],
            left.try_into().ok().as_ref(),
        )? {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(rustix::io::read(&stdin, buffer)?),
        }
    }

    #[cfg(not(unix))]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() < self.deadline {
            io::stdin().read(buffer)
        } else {
            Err(io::ErrorKind::TimedOut.into())
        }
    }
}
