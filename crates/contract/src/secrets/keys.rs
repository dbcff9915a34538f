//! The lines of private keys. A diff can show either end of one without the other.

use std::ops::Range;

/// The most that lies between two lines of a key, or before its first: quotes, indentation and PEM's own headers.
const GAP: usize = 160;

/// The base64 that follows each `BEGIN` line of a private key, or leads up to an `END` line.
pub(super) fn private_keys(text: &str) -> Vec<Range<usize>> {
    let marker = |(at, name): (usize, &str)| {
        let label = text[text.floor_char_boundary(at.saturating_sub(40))..at]
            .rsplit_once("-----")?
            .1;
        let rest = text[at + name.len()..]
            .trim_start_matches(" BLOCK")
            .strip_prefix("-----")?;
        Some((label, text.len() - rest.len(), at))
    };
    let markers: Vec<_> = text
        .match_indices("PRIVATE KEY")
        .filter_map(marker)
        .collect();
    let mut found = Vec::new();
    for (index, &(label, end, start)) in markers.iter().enumerate() {
        if label.starts_with("BEGIN") {
            let (stretch, mut edge) = (
                end..markers.get(index + 1).map_or(text.len(), |next| next.2),
                end,
            );
            found.extend(
                runs(text, stretch)
                    .take_while(|run| run.start - std::mem::replace(&mut edge, run.end) <= GAP),
            );
        } else if label.starts_with("END") {
            let (stretch, mut edge) = (
                index.checked_sub(1).map_or(0, |last| markers[last].1)..start,
                start,
            );
            let before = runs(text, stretch).collect::<Vec<_>>().into_iter().rev();
            found.extend(
                before.take_while(|run| std::mem::replace(&mut edge, run.start) - run.end <= GAP),
            );
        }
    }
    found
}

/// The long runs of base64 in `stretch` that are no names in a line of code.
fn runs(text: &str, stretch: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let mut end = stretch.start;
    let all = std::iter::from_fn(move || {
        let start = end + text[end..stretch.end].find(|c| is_base64(c) && c != '+')?;
        end = text[start..stretch.end]
            .find(|c| !is_base64(c))
            .map_or(stretch.end, |length| start + length);
        Some(start..end)
    });
    all.filter(|run| {
        let ends_line = text[run.end..].starts_with(['\n', '\r', '\\', '"', '\'']);
        run.len() >= 20
            && (ends_line
                || run.len() >= 48
                || text[run.clone()]
                    .matches(|c: char| c.is_ascii_digit())
                    .count()
                    > 1)
    })
}
