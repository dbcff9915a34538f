//! The manifest of a Kubernetes `Secret`, in which every value of `data` is a secret, whatever its name.

use std::ops::Range;

use super::values::is_reference;

const KIND: &str = "kind: Secret";

/// The values below `data` and `stringData`, in each YAML document of `text` that is a `Secret`.
pub(super) fn secret_data(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if !text.contains(KIND) {
        return found;
    }

    // `kind` may come after `data`, so the values are held back until their document ends.
    let mut in_document = Vec::new();
    let mut is_secret = false;
    let mut data_indent = None;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();

        // A diff puts a mark before each line, and starts each file with `=== `.
        let unindented = line.trim_start_matches([' ', '+', '-']);
        let indent = line.len() - unindented.len();
        let content = unindented.trim_end();
        let is_separator = line.contains("---") && content.is_empty();

        if is_separator || line.starts_with("=== ") {
            if is_secret {
                found.append(&mut in_document);
            }
            in_document.clear();
            is_secret = false;
            data_indent = None;
        } else if content == KIND {
            is_secret = true;
            data_indent = None;
        } else if matches!(content, "data:" | "stringData:") {
            data_indent = Some(indent);
        } else if data_indent.is_some_and(|outer| indent > outer) {
            if let Some(value) = value_in(content) {
                let offset = start + indent;
                in_document.push(offset + value.start..offset + value.end);
            }
        } else if !content.is_empty() {
            data_indent = None;
        }
    }

    if is_secret {
        found.append(&mut in_document);
    }
    found
}

/// Where the value is in `name: value`.
fn value_in(entry: &str) -> Option<Range<usize>> {
    let (_, rest) = entry.split_once(": ")?;
    let from = rest.trim_start_matches([' ', '"', '\'']);
    let value = from.trim_end_matches(['"', '\'']);
    if value.len() < 6 || value.contains(' ') || is_reference(value) {
        return None;
    }
    let start = entry.len() - from.len();
    Some(start..start + value.len())
}
