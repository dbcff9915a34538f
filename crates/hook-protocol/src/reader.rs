use std::{
    borrow::Cow,
    io::{BufRead, BufReader, ErrorKind, Read},
};

use crate::{HookInput, InputError, wire::Fields};

/// The most that [`read_input`] takes: 64 MiB.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

const BUFFER_BYTES: usize = 32 << 10;

/// The length of a JSON escape such as `\ud83d`.
const UNICODE_ESCAPE_BYTES: usize = 6;

/// Reads one hook input and returns as soon as its last byte has arrived, since some hosts leave stdin open.
///
/// A byte order mark is skipped. Half an emoji, which hosts produce by cutting text between two UTF-16 units,
/// becomes U+FFFD.
///
/// ```
/// let text = "\u{feff}{\"hook_event_name\":\"Stop\",\"session_id\":\"s\",\"cwd\":\"/p\",\"model\":\"\\ud83d\"}";
/// let input = codex_peek_hook_protocol::read_input(text.as_bytes())?;
/// assert_eq!(input.model.as_deref(), Some("\u{fffd}"));
/// # Ok::<(), codex_peek_hook_protocol::InputError>(())
/// ```
pub fn read_input(source: impl Read) -> Result<HookInput, InputError> {
    let mut object = read_object(BufReader::with_capacity(BUFFER_BYTES, source))?;
    replace_lone_surrogates(&mut object);

    // Validating first is several times as fast as the lossy conversion alone.
    let text = match str::from_utf8(&object) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(&object),
    };

    let fields: Fields = serde_json::from_str(&text).map_err(InputError::Json)?;
    fields.try_into()
}

/// The bytes from the first `{` to its closing brace, or to the end of input.
fn read_object(mut source: impl BufRead) -> Result<Vec<u8>, InputError> {
    let mut object = Vec::new();
    let mut bytes_read = 0;

    // These describe the position in the JSON text, and carry over from one chunk to the next.
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut after_backslash = false;

    loop {
        let chunk = match source.fill_buf() {
            Ok(chunk) => chunk,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(InputError::Io(error)),
        };
        if chunk.is_empty() {
            if depth == 0 {
                return Err(InputError::Empty);
            }
            // The object is unfinished. The JSON parser will say where.
            return Ok(object);
        }

        let mut start = 0;
        let mut end = None;
        for (at, byte) in chunk.iter().enumerate() {
            match byte {
                _ if after_backslash => after_backslash = false,
                b'\\' if in_string => after_backslash = true,
                b'"' if depth > 0 => in_string = !in_string,
                _ if in_string => {}
                b'{' => depth += 1,
                // White space and the three bytes of a byte order mark may come before the object.
                b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF if depth == 0 => start = at + 1,
                _ if depth == 0 => return Err(InputError::NotAnObject),
                b'}' if depth == 1 => {
                    end = Some(at + 1);
                    break;
                }
                b'}' => depth -= 1,
                _ => {}
            }
        }

        let used = end.unwrap_or(chunk.len());
        bytes_read += used;
        if bytes_read > MAX_INPUT_BYTES {
            return Err(InputError::TooLarge);
        }

        object.extend_from_slice(&chunk[start..used]);
        if end.is_some() {
            return Ok(object);
        }
        source.consume(used);
    }
}

/// Overwrites each escape that is only half of a UTF-16 surrogate pair with `\ufffd`. The JSON parser would reject it.
fn replace_lone_surrogates(json: &mut [u8]) {
    let mut from = 0;
    while let Some(at) = next_backslash(json, from) {
        let end = at + UNICODE_ESCAPE_BYTES;
        // Step over the escaped character too, because it may be another backslash.
        from = at + 2;

        match escaped_unit(json, at) {
            Some(0xD800..=0xDBFF) if is_low_surrogate(json, end) => from += UNICODE_ESCAPE_BYTES,
            Some(0xD800..=0xDFFF) => json[at..end].copy_from_slice(br"\ufffd"),
            _ => {}
        }
    }
}

fn next_backslash(json: &[u8], from: usize) -> Option<usize> {
    let distance = json.get(from..)?.iter().position(|&byte| byte == b'\\')?;
    Some(from + distance)
}

fn is_low_surrogate(json: &[u8], at: usize) -> bool {
    matches!(escaped_unit(json, at), Some(0xDC00..=0xDFFF))
}

/// The UTF-16 unit of the `\uXXXX` escape at `at`. A malformed escape gives `None`, and the JSON parser reports it.
fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let escape = json.get(at..at + UNICODE_ESCAPE_BYTES)?;
    let digits = str::from_utf8(escape.strip_prefix(br"\u")?).ok()?;
    u16::from_str_radix(digits, 16).ok()
}
