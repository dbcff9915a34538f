//! The commits and stashes that this user has made since some moment, whether or not HEAD's reflog shows them.

use std::collections::HashSet;

use gix::ObjectId;
use jiff::Timestamp;

use super::{Trees, references::modified};
use crate::sys::OrLog;

/// How many new commits are looked at.
const WALK_LIMIT: usize = 1000;

/// Returns this user's commits since `start` among `tips` and their ancestors, as pairs of parent and commit. It needs
/// no reflog, so it also finds those from a worktree that has been removed.
pub(super) fn made_since(
    trees: &Trees,
    mut tips: Vec<ObjectId>,
    start: Timestamp,
) -> Vec<(ObjectId, ObjectId)> {
    let repository = &trees.repository;
    let [author, committer] = [repository.author(), repository.committer()]
        .map(|user| user.and_then(Result::ok).map(|user| user.email));
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(id) = tips.pop().filter(|_| seen.len() < WALK_LIMIT) {
        let Some(commit) = seen
            .insert(id)
            .then(|| repository.find_commit(id).or_log("cannot read a commit"))
            .flatten()
        else {
            continue;
        };
        let (Ok(wrote), Ok(committed)) = (commit.author(), commit.committer()) else {
            continue;
        };
        if is_later(trees, id, committed.seconds(), start) {
            let is_own = committer == Some(committed.email)
                || (is_later(trees, id, wrote.seconds(), start)
                    && author.is_none_or(|user| user == wrote.email));
            let parents = trees.parents(id);
            let is_work = parents.len() == 1 || is_stash(trees, &parents);
            found.extend((is_own && is_work).then(|| (parents[0], id)));
            tips.extend(parents);
        }
    }
    found
}

fn is_stash(trees: &Trees, parents: &[ObjectId]) -> bool {
    let index = parents.get(1).and_then(|id| {
        trees
            .repository
            .find_commit(*id)
            .or_log("cannot read a commit")
    });
    index.is_some_and(|index| index.message_raw_sloppy().starts_with(b"index on "))
}

/// Whether the commit `id`, dated `second`, was made after `start`. Commit times are whole seconds, so within the same
/// second the time of the object's file decides, unless a fetch may have written that file.
pub(super) fn is_later(trees: &Trees, id: ObjectId, second: i64, start: Timestamp) -> bool {
    if second != start.as_second() {
        return second > start.as_second();
    }
    let is_fetched = || {
        let fetch_head = trees.repository.git_dir().join("FETCH_HEAD");
        let fetched = std::fs::read_to_string(&fetch_head).unwrap_or_default();
        let mut tips = fetched
            .lines()
            .filter_map(|line| line.split('\t').next())
            .flat_map(str::parse);
        modified(&fetch_head) > Some(start) && tips.any(|tip| trees.is_ancestor(id, tip))
    };
    trees.written_at(id) > Some(start) && !is_fetched()
}
