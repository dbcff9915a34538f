//! Following owed lines through someone's edit of their file.
//!
//! Here both the old and the new text are known, so the lines can be followed by position. That also follows those
//! which no search would recognise, such as a moved brace, or a call that a formatter has wrapped.

use std::{collections::HashSet, ops::Range};

use super::{
    diff::{changed_runs, hunks},
    lines::{Line, Lines, has_most, words_of},
    undo::push_line,
};

/// `now` without what it still has of the edit from `base` to `owed`. `None` if it has nothing of it.
pub(super) fn carry(base: &[u8], owed: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    let [base, owed, now] = [base, owed, now].map(Lines::new);
    let edit = OwedLines::of(&base, &owed);
    let kept = edit.kept_in(&owed, &now);

    let mut undone = Vec::new();
    let mut has_any = false;
    let mut next = 0;
    for (old, new) in hunks(&base, &now) {
        push_all(&mut undone, &now.all[next..new.start]);
        next = new.end;

        // Where someone has written their own version of the old lines, those are theirs to have removed.
        let is_still_replaced = new.clone().any(|position| kept.contains(&position));
        let deleted = old
            .clone()
            .filter(|position| edit.deleted.contains(position));
        let deleted_words = words_of(deleted.map(|position| &base.all[position]));
        let is_still_deleted =
            is_still_replaced || !has_most(&words_of(&now.all[new.clone()]), &deleted_words);
        for position in old {
            let is_owed = (is_still_deleted && edit.deleted.contains(&position))
                || (is_still_replaced && edit.replaced.contains(&position));
            if is_owed {
                push_line(&mut undone, base.all[position].raw);
                has_any = true;
            }
        }
        for position in new {
            if kept.contains(&position) {
                has_any = true;
            } else {
                push_line(&mut undone, now.all[position].raw);
            }
        }
    }
    push_all(&mut undone, &now.all[next..]);
    has_any.then_some(undone)
}

/// An edit, as positions in the text before and after it.
#[derive(Default)]
struct OwedLines<'a> {
    added: HashSet<usize>,
    /// The removed lines that have nothing in their place.
    deleted: HashSet<usize>,
    /// The other removed lines, and their words.
    replaced: HashSet<usize>,
    old_words: HashSet<&'a [u8]>,
}

impl<'a> OwedLines<'a> {
    fn of(base: &Lines<'a>, owed: &Lines<'_>) -> Self {
        let mut edit = Self::default();
        for (old, new) in hunks(base, owed) {
            if new.is_empty() {
                edit.deleted.extend(old);
            } else {
                edit.old_words.extend(words_of(&base.all[old.clone()]));
                edit.replaced.extend(old);
            }
            edit.added.extend(new);
        }
        edit
    }

    /// The positions in `now` of the added lines, as they were or reformatted.
    fn kept_in(&self, owed: &Lines<'_>, now: &Lines<'_>) -> HashSet<usize> {
        let [old_hashes, new_hashes] =
            [owed, now].map(|lines| Vec::from_iter(lines.all.iter().map(|line| line.hash)));
        let end = (
            old_hashes.len()..old_hashes.len(),
            new_hashes.len()..new_hashes.len(),
        );

        let mut kept = HashSet::new();
        let mut old_next = 0;
        let mut new_next = 0;
        for (old, new) in changed_runs(&old_hashes, &new_hashes)
            .into_iter()
            .chain([end])
        {
            for (was, is) in (old_next..old.start).zip(new_next..) {
                if self.added.contains(&was) {
                    kept.insert(is);
                }
            }
            old_next = old.end;
            new_next = new.end;

            let added = old.filter(|position| self.added.contains(position));
            let own_words = words_of(added.map(|position| &owed.all[position]));
            kept.extend(self.reformatted(&own_words, now, new));
        }
        kept
    }

    /// Those lines of a rewritten `run` that are made of the `own_words` of the added lines which were there.
    fn reformatted(
        &self,
        own_words: &HashSet<&[u8]>,
        now: &Lines<'_>,
        run: Range<usize>,
    ) -> Vec<usize> {
        let introduced = own_words - &self.old_words;
        let surviving = introduced
            .intersection(&words_of(&now.all[run.clone()]))
            .count();
        if surviving == 0 || surviving * 3 < introduced.len() * 2 {
            return Vec::new();
        }

        // A line is a piece of them, or holds them and something more, such as a comment.
        let is_made_of_them = |position: &usize| {
            let words = words_of([&now.all[*position]]);
            words.is_empty() || has_most(own_words, &words) || has_most(&words, &introduced)
        };
        run.filter(is_made_of_them).collect()
    }
}

fn push_all(text: &mut Vec<u8>, lines: &[Line<'_>]) {
    for line in lines {
        push_line(text, line.raw);
    }
}
