//! Lines of any length in bounded memory.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

const BUFFER: usize = 64 << 10;
/// A longer line has its strings cut.
const WHOLE_LINE: usize = 2 << 20;
/// What is kept of each string of such a line, until the line is that long again, and after that.
const KEPT_STRING: [usize; 2] = [64 << 10, 256];
/// A line that is longer even so is given up.
const SHORTENED_LINE: usize = 6 << 20;

pub(crate) struct Line<'a> {
    /// Empty if the line was given up.
    pub bytes: &'a [u8],
    pub shortened: bool,
    /// Whether a line end follows. Otherwise the writer may still be at it.
    pub complete: bool,
}

pub(crate) struct Lines<R> {
    source: BufReader<R>,
    /// The length of a line that was lent out of the source's own buffer.
    lent: usize,
    spill: Vec<u8>,
    /// The number of the last line, and the bytes up to its end.
    pub number: u64,
    pub offset: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(BUFFER, source),
            lent: 0,
            spill: Vec::new(),
            number: 0,
            offset: 0,
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.source.consume(std::mem::take(&mut self.lent));
        self.spill.clear();
        self.number += 1;
        let (start, mut shortener) = (self.offset, None::<Shortener>);
        let complete = loop {
            let chunk = match self.source.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            };
            let end = memchr::memchr(b'\n', chunk);
            let (piece, used) = end.map_or((chunk, chunk.len()), |end| (&chunk[..end], end + 1));
            let is_first = self.offset == start;
            self.offset += used as u64;
            match end {
                Some(end) if is_first => {
                    self.lent = used;
                    return Ok(Some(Line {
                        bytes: &self.source.buffer()[..end],
                        shortened: false,
                        complete: true,
                    }));
                }
                None if used == 0 && is_first => return Ok(None),
                None if used == 0 => break false,
                _ => {}
            }
            if shortener.is_none() && self.spill.len() + piece.len() > WHOLE_LINE {
                let whole = std::mem::take(&mut self.spill);
                shortener
                    .insert(Shortener::default())
                    .copy(&whole, &mut self.spill);
            }
            match &mut shortener {
                Some(shortener) => shortener.copy(piece, &mut self.spill),
                None => self.spill.extend_from_slice(piece),
            }
            self.source.consume(used);
            if end.is_some() {
                break true;
            }
        };
        let bytes = if self.spill.len() > SHORTENED_LINE {
            &[]
        } else {
            self.spill.as_slice()
        };
        Ok(Some(Line {
            bytes,
            shortened: shortener.is_some(),
            complete,
        }))
    }
}

/// Copies JSON piece by piece, cutting long strings between two characters or escapes.
#[derive(Default)]
struct Shortener {
    in_string: bool,
    cutting: bool,
    string_length: usize,
    after_backslash: bool,
    hex_digits_left: u8,
}

impl Shortener {
    fn copy(&mut self, mut json: &[u8], kept: &mut Vec<u8>) {
        while kept.len() <= SHORTENED_LINE {
            if self.cutting && !self.after_backslash {
                json = &json[memchr::memchr2(b'"', b'\\', json).unwrap_or(json.len())..];
            }
            let Some((&byte, rest)) = json.split_first() else {
                return;
            };
            json = rest;
            let escaped = std::mem::take(&mut self.after_backslash);
            if byte == b'"' && !escaped {
                *self = Self {
                    in_string: !self.in_string,
                    ..Self::default()
                };
            } else if self.in_string {
                let at_boundary = !escaped && self.hex_digits_left == 0 && byte & 0xC0 != 0x80;
                self.cutting |= at_boundary
                    && self.string_length >= KEPT_STRING[usize::from(kept.len() > WHOLE_LINE)];
                self.hex_digits_left = if escaped && byte == b'u' {
                    4
                } else {
                    self.hex_digits_left.saturating_sub(1)
                };
                self.after_backslash = byte == b'\\' && !escaped;
                self.string_length += 1;
            }
            if !self.cutting {
                kept.push(byte);
            }
        }
    }
}
