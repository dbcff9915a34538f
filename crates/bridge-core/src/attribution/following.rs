//! The debt follows the files: through edits, renames, stashes and merges.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use codex_peek_contract::{Change, Content, Edit, Observed, RepoPath};

use super::{Attribution, WorktreeState};
use crate::git::Marks;

impl Attribution<'_> {
    /// Brings the debt up to date with the files.
    pub fn observe(&self, state: &mut WorktreeState) {
        let debt = state.ledger.debt();
        let marks = state.marks.clone();
        let without_pass = state.ledger.without_pass();
        let mut is_restored = self.files.repositories.restored_test(&marks);
        state.ledger.observe(self.snapshot.generation(), |path| {
            let content = self.snapshot.get(path);
            let moved = without_pass
                .get(path)
                .filter(|owed| ![owed.before, owed.after].contains(&content));
            Observed {
                content,
                restored: moved.is_some_and(|owed| is_restored(path, owed.after, content)),
            }
        });
        self.follow_renames(&debt, state);
        self.wake_merged(state);
        state.ledger.ignore(|path| self.ignored.matches(path));
        state.marks = Marks::now(
            self.snapshot.repositories(),
            self.checkout.environment().now(),
        );
    }

    /// Debt goes with a file that the user has moved.
    fn follow_renames(&self, debt: &Change, state: &mut WorktreeState) {
        let gone = debt
            .iter()
            .filter(|(path, _)| self.snapshot.get(path).is_none());
        let gone: BTreeSet<_> = gone
            .filter_map(|(_, edit)| edit.after)
            .filter(|entry| {
                self.files
                    .text(&"".into(), Some(*entry))
                    .is_none_or(|text| !text.is_empty())
            })
            .collect();
        if gone.is_empty() {
            return;
        }
        for (path, entry) in self
            .snapshot
            .files()
            .filter(|(path, entry)| gone.contains(entry) && !self.ignored.matches(path))
        {
            let edit = Edit {
                before: self.files.repositories.committed_at(&state.marks, &path),
                after: Some(entry),
            };
            if edit.before != edit.after && debt.get(&path).is_none() {
                state
                    .ledger
                    .wake(&path, edit, edit, self.snapshot.generation());
            }
        }
    }

    /// A sleeping change can come back merged with others, as when a stash is popped after a pull. It is then known
    /// by the lines that it added.
    fn wake_merged(&self, state: &mut WorktreeState) {
        let debt = state.ledger.debt();
        let tried = std::mem::take(&mut state.not_merged);
        for (path, sleeper) in state.ledger.sleeping() {
            let content = self.snapshot.get(&path);
            let attempt = (path.clone(), [sleeper.before, sleeper.after, content]);
            if content.is_none() || content == sleeper.before {
                continue;
            }
            state.not_merged.insert(attempt.clone());
            if tried.contains(&attempt) {
                continue;
            }
            let holds = |content| self.holds(&path, content, &sleeper);
            if holds(content) {
                state.not_merged.remove(&attempt);
                // If the lines are new in what is owed already, that shows them.
                let before = debt
                    .get(&path)
                    .filter(|owed| !holds(owed.before))
                    .map_or(sleeper.before, |owed| owed.before);
                state.ledger.wake(
                    &path,
                    sleeper,
                    Edit {
                        before,
                        after: content,
                    },
                    self.snapshot.generation(),
                );
            }
        }
    }

    /// Whether `content` is the result of `edit`, or has all the lines that it added.
    pub(super) fn holds(&self, path: &RepoPath, content: Content, edit: &Edit) -> bool {
        let has_lines = || {
            let [Some(before), Some(after), Some(text)] =
                [edit.before, edit.after, content].map(|side| self.files.text(path, side))
            else {
                return false;
            };
            let added = &lines(&after) - &lines(&before);
            !added.is_empty() && added.is_subset(&lines(&text))
        };
        content == edit.after || has_lines()
    }
}

fn lines(text: &[u8]) -> BTreeSet<&[u8]> {
    text.lines()
        .map(ByteSlice::trim)
        .filter(|line| !line.is_empty())
        .collect()
}
