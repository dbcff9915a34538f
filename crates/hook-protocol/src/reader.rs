use std::io::{BufRead, BufReader, ErrorKind, Read};

use crate::{HookInput, InputError, wire::Fields};

/// The most that [`read_input`] takes: 64 MiB.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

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
    let mut object = read_object(BufReader::with_capacity(32 << 10, source))?;
    replace_lone_surrogates(&mut object);
    // Validating first is several times as fast as the lossy conversion alone.
    let text =
        str::from_utf8(&object).map_or_else(|_| String::from_utf8_lossy(&object), Into::into);
    serde_json::from_str::<Fields>(&text)
        .map_err(InputError::Json)?
        .try_into()
}

/// The bytes from the first `{` to its closing brace, or to the end of input.
fn read_object(mut source: impl BufRead) -> Result<Vec<u8>, InputError> {
    let mut object = Vec::new();
    let (mut depth, mut in_string, mut escaped, mut total) = (0_usize, false, false, 0);
    loop {
        let chunk = match source.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other.map_err(InputError::Io)?,
        };
        if chunk.is_empty() {
            return if depth == 0 {
                Err(InputError::Empty)
            } else {
                Ok(object)
            };
        }
        let mut start = 0;
        let mut end = None;
        for (at, byte) in chunk.iter().enumerate() {
            match byte {
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' if depth > 0 => in_string = !in_string,
                _ if in_string => {}
                b'{' => depth += 1,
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
        total += used;
        if total > MAX_INPUT_BYTES {
            return Err(InputError::TooLarge);
        }
        object.extend_from_slice(&chunk[start..used]);
        if end.is_some() {
            return Ok(object);
        }
        source.consume(used);
    }
}

fn replace_lone_surrogates(json: &mut [u8]) {
    fn unit(json: &[u8], at: usize) -> Option<u16> {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    }
    let mut at = 0;
    while let Some(distance) = json
        .get(at..)
        .and_then(|rest| rest.iter().position(|&byte| byte == b'\\'))
    {
        at += distance;
        match unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(unit(json, at + 6), Some(0xDC00..=0xDFFF)) => at += 6,
            Some(0xD800..=0xDFFF) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
}
