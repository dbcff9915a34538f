//! Reading what a program writes, and sorting it into lines and a tail.

use std::{io::Read, sync::mpsc::SyncSender, thread};

use super::Tap;

/// How much of the end of the output is kept.
const TAIL_LIMIT: usize = 64 << 10;
/// Once a line of stdout is this long, the rest of it is dropped.
const LINE_LIMIT: usize = 32 << 20;

/// What one read from a pipe returned.
pub(super) struct Chunk {
    is_stdout: bool,
    bytes: Vec<u8>,
}

/// Sends on what `source` yields, from another thread, until it ends or nobody listens.
pub(super) fn forward(
    mut source: impl Read + Send + 'static,
    is_stdout: bool,
    sender: SyncSender<Chunk>,
) {
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            let bytes = buffer[..length].to_vec();
            if sender.send(Chunk { is_stdout, bytes }).is_err() {
                break;
            }
        }
    });
}

/// Passes the lines of stdout to `on_line`, if there is one, and keeps the end of all other output.
pub(super) struct Capture<'a> {
    on_line: Option<&'a mut dyn FnMut(&str)>,
    tap: Option<Tap<'a>>,
    unfinished_line: Vec<u8>,
    tail: Vec<u8>,
}

impl<'a> Capture<'a> {
    pub fn new(on_line: Option<&'a mut dyn FnMut(&str)>, tap: Option<Tap<'a>>) -> Self {
        Self {
            on_line,
            tap,
            unfinished_line: Vec::new(),
            tail: Vec::new(),
        }
    }

    pub fn push(&mut self, chunk: Chunk) {
        if let Some(tap) = &mut self.tap {
            tap(chunk.is_stdout, &chunk.bytes);
        }

        if chunk.is_stdout
            && let Some(on_line) = &mut self.on_line
        {
            for piece in chunk.bytes.split_inclusive(|&byte| byte == b'\n') {
                if self.unfinished_line.len() < LINE_LIMIT {
                    self.unfinished_line.extend(piece);
                }
                if piece.ends_with(b"\n") {
                    let line = std::mem::take(&mut self.unfinished_line);
                    on_line(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
                }
            }
        } else {
            self.tail.extend(chunk.bytes);
            let excess = self.tail.len().saturating_sub(TAIL_LIMIT);
            self.tail.drain(..excess);
        }
    }

    /// Passes on a last line that has no line ending, and returns the tail.
    pub fn finish(self) -> String {
        if let Some(on_line) = self.on_line
            && !self.unfinished_line.is_empty()
        {
            on_line(&String::from_utf8_lossy(&self.unfinished_line));
        }
        String::from_utf8_lossy(&self.tail).into_owned()
    }
}
