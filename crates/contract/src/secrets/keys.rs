//! The lines of private keys. A diff can show either end of one without the other.

use std::ops::Range;

/// The most bytes between two lines of a key, or before its first: quotes, indentation and PEM's own headers.
const MAX_GAP: usize = 160;
const KEY_NAME: &str = "PRIVATE KEY";
const DASHES: &str = "-----";

/// A line such as `-----BEGIN RSA PRIVATE KEY-----`.
struct Marker<'a> {
    /// The words before `PRIVATE KEY`, such as `BEGIN RSA `.
    label: &'a str,
    /// Where `PRIVATE KEY` starts.
    start: usize,
    /// Where the closing dashes end.
    end: usize,
}

/// The base64 that follows each `BEGIN` line of a private key, or leads up to an `END` line.
pub(super) fn private_keys(text: &str) -> Vec<Range<usize>> {
    let markers: Vec<_> = text
        .match_indices(KEY_NAME)
        .filter_map(|(start, _)| marker_at(text, start))
        .collect();

    let mut found = Vec::new();
    let mut previous_end = 0;
    for (index, marker) in markers.iter().enumerate() {
        if marker.label.starts_with("BEGIN") {
            let next_start = markers.get(index + 1).map_or(text.len(), |next| next.start);
            found.extend(key_lines_from_start(text, marker.end..next_start));
        } else if marker.label.starts_with("END") {
            found.extend(key_lines_from_end(text, previous_end..marker.start));
        }
        previous_end = marker.end;
    }
    found
}

/// The marker whose `PRIVATE KEY` is at `start`, if those words have dashes around them.
fn marker_at(text: &str, start: usize) -> Option<Marker<'_>> {
    let before = &text[text.floor_char_boundary(start.saturating_sub(40))..start];
    let (_, label) = before.rsplit_once(DASHES)?;

    let after = text[start + KEY_NAME.len()..].trim_start_matches(" BLOCK");
    let rest = after.strip_prefix(DASHES)?;
    Some(Marker {
        label,
        start,
        end: text.len() - rest.len(),
    })
}

/// The lines of a key at the start of `region`, up to the first gap that is too wide.
fn key_lines_from_start(text: &str, region: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut edge = region.start;
    for line in key_lines(text, region) {
        if line.start - edge > MAX_GAP {
            break;
        }
        edge = line.end;
        lines.push(line);
    }
    lines
}

/// The lines of a key at the end of `region`, back to the first gap that is too wide.
fn key_lines_from_end(text: &str, region: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut edge = region.end;
    let candidates: Vec<_> = key_lines(text, region).collect();
    for line in candidates.into_iter().rev() {
        if edge - line.end > MAX_GAP {
            break;
        }
        edge = line.start;
        lines.push(line);
    }
    lines
}

/// The runs of base64 in `region` that could be lines of a key.
fn key_lines(text: &str, region: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let mut end = region.start;
    let runs = std::iter::from_fn(move || {
        // A leading `+` is taken for the mark of a diff.
        let start = end + text[end..region.end].find(|c| is_base64(c) && c != '+')?;
        end = match text[start..region.end].find(|c| !is_base64(c)) {
            Some(length) => start + length,
            None => region.end,
        };
        Some(start..end)
    });
    runs.filter(|run| is_key_line(&text[run.clone()], &text[run.end..]))
}

/// Whether a run of base64, with the text `after` it, is more like a line of a key than a long name in code.
fn is_key_line(run: &str, after: &str) -> bool {
    if run.len() < 20 {
        return false;
    }
    let ends_line = after.starts_with(['\n', '\r', '\\', '"', '\'']);
    ends_line || run.len() >= 48 || run.bytes().filter(u8::is_ascii_digit).count() > 1
}
