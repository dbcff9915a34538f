//! Merging and comparing the versions of one file.

use std::collections::HashSet;

use bstr::ByteSlice;
use codex_peek_contract::{Content, Entry, RepoPath, Workspace};
use similar::TextMerge;

/// The versions of the file at one path.
#[derive(Clone, Copy)]
pub(super) struct Versions<'a> {
    pub workspace: &'a dyn Workspace,
    pub path: &'a RepoPath,
}

impl Versions<'_> {
    /// What merging the two sides gives, or `None` if they conflict.
    pub fn merge(self, [ancestor, ours, theirs]: [Content; 3]) -> Option<Content> {
        if ancestor == ours {
            return Some(theirs);
        }
        if ancestor == theirs || ours == theirs {
            return Some(ours);
        }

        let [ancestor, ours, theirs] = [ancestor?, ours?, theirs?];
        let [base, left, right] =
            [ancestor, ours, theirs].map(|side| self.workspace.text(self.path, side));
        let [base, left, right] = [base?, left?, right?];
        let merge = TextMerge::from_lines(&base[..], &left[..], &right[..]);
        let mut merged = Vec::new();
        if merge.is_conflicted() || merge.to_writer(&mut merged).is_err() {
            return None;
        }
        Some(Some(Entry {
            mode: if ancestor.mode == ours.mode {
                theirs.mode
            } else {
                ours.mode
            },
            id: self.workspace.keep(&merged, ours.id),
        }))
    }

    /// Whether `result` is what merging the two sides gives without a conflict.
    pub fn is_merge(self, sides: [Content; 3], result: Content) -> bool {
        self.merge(sides) == Some(result)
    }

    /// Of `candidates`, the first of those from which the least has to change to get `goal`.
    pub fn nearest(self, candidates: &[Content], goal: Content) -> Content {
        if candidates.contains(&goal) {
            return goal;
        }
        let [first, rest @ ..] = candidates else {
            return None;
        };
        if rest.iter().all(|other| other == first) {
            return *first;
        }
        let goal = self.lines(goal);
        let distance =
            |content: &&Content| self.lines(**content).symmetric_difference(&goal).count();
        *candidates.iter().min_by_key(distance).unwrap_or(first)
    }

    /// The different lines of a version. One that is not text has none.
    pub fn lines(self, content: Content) -> HashSet<Vec<u8>> {
        let text = content.and_then(|entry| self.workspace.text(self.path, entry));
        text.unwrap_or_default()
            .lines()
            .map(<[u8]>::to_vec)
            .collect()
    }
}
