//! Work that git has taken out of the worktree: by a stash, a switch or a reset.

use std::{collections::BTreeMap, path::Path};

use codex_peek_contract::{Change, Content, Edit, RepoPath};
use gix::ObjectId;

use super::{
    GitDirs, Marks, Repositories, Trees, ask,
    authorship::is_later,
    commit,
    reflog::{Move, git_dirs},
};

/// Where some work is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Stash,
    /// With whether HEAD was switched away from it. Otherwise it may have been amended or discarded.
    Commit(ObjectId, bool),
}

impl Repositories<'_> {
    /// What was committed or stashed since `marks` and `is_missing` from the worktree, by where it is. That includes
    /// the commits in each new worktree whose top `is_unwatched`.
    pub fn left_behind(
        &self,
        marks: &Marks,
        is_unwatched: impl Fn(&Path) -> bool,
        is_missing: impl Fn(&RepoPath, &Edit) -> bool,
    ) -> BTreeMap<String, Change> {
        let mut left = BTreeMap::<_, Vec<_>>::new();
        for repository in self.each().filter(|repository| marks.knows(&repository.dirs.git)) {
            let (dirs, moves) = (&repository.dirs, marks.moves(&repository.dirs.git, &repository.dirs));
            let new = git_dirs(dirs)
                .filter(|git| !marks.knows(git) && GitDirs::top_of(git).is_some_and(|top| is_unwatched(&top)));
            let elsewhere: Vec<_> = new.flat_map(|git| marks.moves(&git, dirs)).collect();
            let Some(trees) = (moves.len() + elsewhere.len() > 0).then(|| self.trees(repository)).flatten() else {
                continue;
            };
            let away = moves.iter().rposition(|step| step.command() == "checkout" && step.old != step.new);
            let is_lost = |step: &Move| {
                let is_merged = || trees.head().is_some_and(|head| trees.merge_base(head, step.new) == Some(step.new));
                step.is_commit() && step.action != "commit (merge)" && !is_merged()
            };
            let commits = moves.iter().chain(&elsewhere).zip(0..).filter(|(step, _)| is_lost(step));
            let commits =
                commits.map(|(step, at)| (Place::Commit(step.new, Some(at) < away), [Some(step.old), Some(step.new)]));
            // All worktrees share the stash. The one that made an entry has a reset in its log.
            let has_reset = moves.iter().any(|step| step.command() == "reset");
            let stashes = if has_reset { stashed_since(trees, marks) } else { Vec::new() };
            let mut edits = BTreeMap::new();
            for (place, sides) in commits.chain(stashes.into_iter().map(|sides| (Place::Stash, sides))) {
                for (path, edit) in trees.difference(&repository.prefix, sides).unwrap_or_default().0 {
                    let (known, last) = edits.entry(path).or_insert((edit, place));
                    (known.after, *last) = (edit.after, place);
                }
            }
            let mut names = BTreeMap::new();
            for (path, (edit, place)) in
                edits.into_iter().filter(|(path, (edit, _))| edit.before != edit.after && is_missing(path, edit))
            {
                if let Some(name) = names.entry(place).or_insert_with(|| place.name(dirs)) {
                    left.entry(name.clone()).or_default().push((path, edit));
                }
            }
        }
        left.into_iter().map(|(place, edits)| (place, edits.into_iter().collect())).collect()
    }

    /// Tells whether a stash or a switch has put HEAD's content in place of what a path `owed`, since `marks`. A
    /// commit, or a merge or rebase of a commit that held it, builds on that content instead.
    pub fn restored_test<'s>(&'s self, marks: &'s Marks) -> impl FnMut(&RepoPath, Content, Content) -> bool + 's {
        let mut commits = BTreeMap::new();
        move |path, owed, content| {
            let mut test = || {
                let (repository, path) = self.around(path.as_bytes())?;
                let trees = self.trees(repository)?;
                let moves = commits
                    .entry(&repository.prefix)
                    .or_insert_with(|| marks.moves(&repository.dirs.git, &repository.dirs));
                let at = |commit| trees.content(Some(commit), path).ok();
                let (mut was_committed, mut builds_on) = (false, false);
                for step in moves.iter().filter(|step| at(step.old) != at(step.new)) {
                    was_committed |= step.is_commit() && at(step.new) == Some(content);
                    let is_switch = matches!(&*step.action, "checkout" | "reset");
                    builds_on = !is_switch && (builds_on || step.is_commit() || at(step.old) == Some(owed));
                }
                Some(at(trees.head()?) == Some(content) && !was_committed && !builds_on)
            };
            test().unwrap_or(false)
        }
    }
}

impl Place {
    /// None for a commit that was thrown away.
    fn name(self, dirs: &GitDirs) -> Option<String> {
        let Self::Commit(id, was_left) = self else { return Some("the stash".into()) };
        let contains = format!("--contains={id}");
        let query = ["for-each-ref", "--count=1", "--format=%(refname:short)", &contains, "refs/heads", "refs/remotes"];
        let branch = ask(&dirs.git, &query).ok().filter(|name| !name.is_empty());
        let detached = || was_left.then(|| format!("the commit {}", id.to_hex_with_len(12)));
        branch.map(|name| format!("the branch {}", name.trim())).or_else(detached)
    }
}

/// The two sides of each such entry and of its untracked files, oldest first.
fn stashed_since(trees: &Trees, marks: &Marks) -> Vec<[Option<ObjectId>; 2]> {
    let entries = (0..).map_while(|at| commit(&trees.repository, &format!("refs/stash@{{{at}}}")));
    let time = |id: &ObjectId| Some(trees.repository.find_commit(*id).ok()?.time().ok()?.seconds);
    let fresh = entries.take_while(|id| time(id).is_some_and(|second| is_later(trees, *id, second, marks.time)));
    let sides = fresh
        .map(|id| (id, trees.parents(id)))
        .flat_map(|(id, parents)| [[parents.first().copied(), Some(id)], [None, parents.get(2).copied()]]);
    sides.collect::<Vec<_>>().into_iter().rev().collect()
}
