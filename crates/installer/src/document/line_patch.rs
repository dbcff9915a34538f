//! Carrying an edit over from a tidied copy of a TOML text to the text as the user wrote it.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::line_end;

/// What to do to each line of the user's text.
struct Patch<'a> {
    /// Whether each line is dropped.
    removed: Vec<bool>,
    /// The new lines that go before each line. One more entry holds those that go at the end.
    inserted: Vec<Vec<&'a str>>,
}

/// Applies to `text` the difference between `tidied`, which means the same as `text`, and `edited`.
pub(super) fn carry_over(text: &str, tidied: &str, edited: &str) -> String {
    let user_lines: Vec<_> = text.lines().collect();
    let tidied_lines: Vec<_> = tidied.lines().collect();
    let edited_lines: Vec<_> = edited.lines().collect();

    Patch::new(&user_lines, &tidied_lines, &edited_lines).apply(text)
}

impl<'a> Patch<'a> {
    fn new(user_lines: &[&str], tidied: &[&'a str], edited: &[&'a str]) -> Self {
        let user_index = match_lines(tidied, user_lines);
        let mut removed = vec![false; user_lines.len()];
        let mut inserted = vec![Vec::new(); user_lines.len() + 1];

        for operation in capture_diff_slices(Algorithm::Myers, tidied, edited) {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }

            // New lines go before the next line that the user's text has too.
            let next_shared_line = user_index[old_range.start..]
                .iter()
                .find_map(|index| *index);
            let insert_at = next_shared_line.unwrap_or(user_lines.len());
            inserted[insert_at].extend_from_slice(&edited[new_range]);

            for &index in user_index[old_range].iter().flatten() {
                // A comment above a removed table is the user's, so it stays.
                let is_comment = user_lines[index].trim_start().starts_with('#');
                removed[index] = !is_comment;
            }
        }

        Self { removed, inserted }
    }

    fn apply(&self, text: &str) -> String {
        let line_end = line_end(text);
        let mut result = String::new();

        for (index, line) in text.split_inclusive('\n').enumerate() {
            push_lines(&mut result, &self.inserted[index], line_end);
            if self.removed[index] {
                continue;
            }
            result.push_str(line);
            if !line.ends_with('\n') {
                result.push_str(line_end);
            }
        }
        push_lines(&mut result, &self.inserted[self.removed.len()], line_end);

        // A file that did not end in a line break still does not.
        if !text.is_empty() && !text.ends_with('\n') {
            let length = result.trim_end_matches(['\r', '\n']).len();
            result.truncate(length);
        }
        result
    }
}

/// For each tidied line, the index of the same line in the user's text, or `None` if tidying changed it.
fn match_lines(tidied: &[&str], user_lines: &[&str]) -> Vec<Option<usize>> {
    let mut matches = vec![None; tidied.len()];
    for operation in capture_diff_slices(Algorithm::Myers, tidied, user_lines) {
        let (tag, tidied_range, user_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            for (tidied_index, user_index) in tidied_range.zip(user_range) {
                matches[tidied_index] = Some(user_index);
            }
        }
    }
    matches
}

fn push_lines(text: &mut String, lines: &[&str], line_end: &str) {
    for line in lines {
        text.push_str(line);
        text.push_str(line_end);
    }
}
