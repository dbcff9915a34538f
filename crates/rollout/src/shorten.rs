//! Cutting the long strings of a huge line, so that it stays valid JSON and fits in memory.

/// A line that is longer than this has its long strings cut.
pub(crate) const MAX_WHOLE_LINE: usize = 2 << 20;
/// A line that is longer than this even when shortened is dropped.
pub(crate) const MAX_SHORTENED_LINE: usize = 6 << 20;
/// How much of each string in a shortened line is kept.
const KEPT_STRING: usize = 64 << 10;
/// How much of each further string is kept once the shortened line exceeds `MAX_WHOLE_LINE` too.
const KEPT_LATE_STRING: usize = 256;

/// Copies JSON piece by piece, cutting long strings between two characters or escapes.
#[derive(Default)]
pub(crate) struct Shortener {
    in_string: bool,
    /// Whether the rest of the current string is being left out.
    cutting: bool,
    string_length: usize,
    after_backslash: bool,
    hex_digits_left: u8,
}

impl Shortener {
    pub fn copy(&mut self, mut json: &[u8], kept: &mut Vec<u8>) {
        while kept.len() <= MAX_SHORTENED_LINE {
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
                let limit = if kept.len() > MAX_WHOLE_LINE {
                    KEPT_LATE_STRING
                } else {
                    KEPT_STRING
                };
                self.advance_in_string(byte, escaped, limit);
            }

            if !self.cutting {
                kept.push(byte);
            }
        }
    }

    /// Notes one byte of a string, and starts cutting at the first safe place after `limit` bytes.
    fn advance_in_string(&mut self, byte: u8, escaped: bool, limit: usize) {
        let in_escape = escaped || self.hex_digits_left > 0;
        let continues_character = byte & 0xC0 == 0x80;
        if self.string_length >= limit && !in_escape && !continues_character {
            self.cutting = true;
        }

        self.hex_digits_left = if escaped && byte == b'u' {
            4
        } else {
            self.hex_digits_left.saturating_sub(1)
        };
        self.after_backslash = byte == b'\\' && !escaped;
        self.string_length += 1;
    }
}
