//! Lines of any length in bounded memory.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use crate::shorten::{MAX_SHORTENED_LINE, MAX_WHOLE_LINE, Shortener};

const BUFFER_SIZE: usize = 64 << 10;

pub(crate) struct Line<'a> {
    /// Empty if the line was dropped for its length.
    pub bytes: &'a [u8],
    pub shortened: bool,
    /// Whether a line end follows. If not, the agent may still be writing the line.
    pub complete: bool,
}

pub(crate) struct Lines<R> {
    source: BufReader<R>,
    /// The length of the last line, if it was returned straight from the buffer of `source`.
    /// The next call consumes those bytes.
    borrowed: usize,
    /// The last line, if it had to be put together from several reads.
    assembled: Vec<u8>,
    /// The number of the last line.
    pub number: u64,
    /// The number of bytes up to the end of the last line.
    pub offset: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(BUFFER_SIZE, source),
            borrowed: 0,
            assembled: Vec::new(),
            number: 0,
            offset: 0,
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.source.consume(std::mem::take(&mut self.borrowed));
        self.assembled.clear();
        self.number += 1;

        let start = self.offset;
        let mut shortener: Option<Shortener> = None;
        let complete = loop {
            let chunk = match self.source.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            };
            let end = memchr::memchr(b'\n', chunk);
            let (piece, used) = match end {
                Some(end) => (&chunk[..end], end + 1),
                None => (chunk, chunk.len()),
            };
            let is_first_chunk = self.offset == start;
            self.offset += used as u64;

            match end {
                // The usual case: the whole line is in the buffer, and needs no copy.
                Some(end) if is_first_chunk => {
                    self.borrowed = used;
                    return Ok(Some(Line {
                        bytes: &self.source.buffer()[..end],
                        shortened: false,
                        complete: true,
                    }));
                }
                None if used == 0 && is_first_chunk => return Ok(None),
                None if used == 0 => break false,
                _ => {}
            }

            if shortener.is_none() && self.assembled.len() + piece.len() > MAX_WHOLE_LINE {
                let whole = std::mem::take(&mut self.assembled);
                shortener
                    .insert(Shortener::default())
                    .copy(&whole, &mut self.assembled);
            }
            match &mut shortener {
                Some(shortener) => shortener.copy(piece, &mut self.assembled),
                None => self.assembled.extend_from_slice(piece),
            }
            self.source.consume(used);
            if end.is_some() {
                break true;
            }
        };

        let bytes = if self.assembled.len() > MAX_SHORTENED_LINE {
            &[]
        } else {
            self.assembled.as_slice()
        };
        Ok(Some(Line {
            bytes,
            shortened: shortener.is_some(),
            complete,
        }))
    }
}
