//! Finding the files that were renamed and edited at once.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
};

use bstr::ByteSlice;
use codex_peek_contract::{Change, Edit, RepoPath};

/// A line that more deleted files than this have says nothing about any one of them.
const COMMON: usize = 20;

/// For each new file of `change` that shares at least half its lines with a deleted one, that one's path and edit.
/// `text_of` gives the text that was added or deleted.
pub(super) fn find(
    change: &Change,
    text_of: impl Fn(&RepoPath, &Edit) -> Option<Vec<u8>>,
) -> BTreeMap<RepoPath, (RepoPath, Edit)> {
    let mut added: Vec<_> = change
        .iter()
        .filter(|(_, edit)| edit.before.is_none())
        .collect();
    let mut deleted: Vec<_> = change
        .iter()
        .filter(|(_, edit)| edit.after.is_none())
        .collect();

    // A file that has moved unchanged is told apart by its content alone.
    let new_contents: BTreeSet<_> = added.iter().map(|(_, edit)| edit.after).collect();
    let old_contents: BTreeSet<_> = deleted.iter().map(|(_, edit)| edit.before).collect();
    added.retain(|(_, edit)| !old_contents.contains(&edit.after));
    deleted.retain(|(_, edit)| !new_contents.contains(&edit.before));
    if added.is_empty() || deleted.is_empty() {
        return BTreeMap::new();
    }

    let lines_of =
        |&(path, edit): &(&RepoPath, &Edit)| lines(&text_of(path, edit).unwrap_or_default());
    let old_lines: Vec<_> = deleted.iter().map(lines_of).collect();
    let mut holders = HashMap::<u64, Vec<usize>>::new();
    for (old, lines) in old_lines.iter().enumerate() {
        for line in lines {
            holders.entry(*line).or_default().push(old);
        }
    }
    holders.retain(|_, files| files.len() <= COMMON);

    let mut pairs = Vec::new();
    for (new, file) in added.iter().enumerate() {
        let lines = lines_of(file);
        let mut votes = BTreeMap::<usize, usize>::new();
        for old in lines.iter().filter_map(|line| holders.get(line)).flatten() {
            *votes.entry(*old).or_default() += 1;
        }
        let Some((old, _)) = votes.into_iter().max_by_key(|&(_, votes)| votes) else {
            continue;
        };
        let shared = lines.intersection(&old_lines[old]).count();
        let percent = 100 * shared / lines.len().max(old_lines[old].len());
        if percent >= 50 {
            pairs.push((Reverse(percent), new, old));
        }
    }

    // The best match gets a deleted file that several new ones resemble.
    pairs.sort();
    let mut taken = BTreeSet::new();
    let mut renames = BTreeMap::new();
    for (_, new, old) in pairs {
        if taken.insert(old) {
            let (from, edit) = deleted[old];
            renames.insert(added[new].0.clone(), (from.clone(), *edit));
        }
    }
    renames
}

/// A hash of each line that is not blank. A collision can only pair two files whose diff is then longer.
fn lines(text: &[u8]) -> BTreeSet<u64> {
    let mut hashes = BTreeSet::new();
    for line in text
        .lines()
        .map(ByteSlice::trim)
        .filter(|line| !line.is_empty())
    {
        let mut hasher = DefaultHasher::new();
        line.hash(&mut hasher);
        hashes.insert(hasher.finish());
    }
    hashes
}
