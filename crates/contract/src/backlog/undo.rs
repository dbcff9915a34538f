//! What a text would be without the parts of edits that were found in it.

use std::collections::{BTreeMap, HashMap, HashSet};

use bstr::ByteSlice;

use super::{Body, EditId, matching::Match, search::Search};
use crate::{Content, Entry};

impl Search<'_> {
    /// `content` with `parts` undone. If that cannot be worked out it is nothing, so that a reviewer
    /// is shown the whole file.
    pub(super) fn without(
        &self,
        content: Content,
        text: Option<&[u8]>,
        parts: &BTreeMap<EditId, Match>,
    ) -> Content {
        let (Some(entry), Some(text), false) = (content, text, parts.is_empty()) else {
            return content;
        };

        let mut dropped = HashSet::new();
        let mut restored = BTreeMap::<usize, Vec<u8>>::new();
        // Several edits may have removed one line, which must come back only once.
        let mut restored_by = HashMap::new();
        let mut old_mode = entry.mode;
        let mut is_new_file = false;
        for (id, part) in parts.iter().rev() {
            let owed = &self.backlog.edits[id];
            dropped.extend(
                part.added
                    .values()
                    .flatten()
                    .chain(part.altered.values())
                    .copied(),
            );
            is_new_file |= owed.edit.before.is_none();
            if part.has_mode {
                old_mode = owed.edit.before?.mode;
            }
            let (Body::Lines(traces), false) = (&owed.body, part.removed.is_empty()) else {
                continue;
            };

            let old_text = self.text(&owed.path, owed.edit.before)?;
            let old_lines: Vec<_> = old_text.lines_with_terminator().collect();
            for (&index, &position) in &part.removed {
                for &line in old_lines.get(traces.removed[index].old.clone())? {
                    if *restored_by.entry(line.to_vec()).or_insert(id) == id {
                        push_line(restored.entry(position).or_default(), line);
                    }
                }
            }
        }

        let undone = rebuild(text, &dropped, restored);
        if undone.is_empty() && is_new_file {
            return None;
        }
        Some(Entry {
            mode: old_mode,
            id: self.workspace.keep(&undone, entry.id),
        })
    }
}

/// `text` without the lines at `dropped`, and with each of `restored` before the line at its position.
fn rebuild(
    text: &[u8],
    dropped: &HashSet<usize>,
    mut restored: BTreeMap<usize, Vec<u8>>,
) -> Vec<u8> {
    let mut result = Vec::new();
    for (position, line) in text.lines_with_terminator().enumerate() {
        if let Some(lines) = restored.remove(&position) {
            push_line(&mut result, &lines);
        }
        if !dropped.contains(&position) {
            push_line(&mut result, line);
        }
    }
    for lines in restored.values() {
        push_line(&mut result, lines);
    }
    result
}

/// The last line of a file may lack its line end, and needs one once another follows it.
pub(super) fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend_from_slice(line);
}
