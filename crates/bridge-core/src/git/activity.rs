//! The commits and stashes that a turn has made, wherever they are now.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use gix::ObjectId;

use super::{
    GitDirs, Marks, Repository, Trees, ask,
    authorship::made_since,
    commit,
    references::moved_tips,
    reflog::{Move, git_dirs},
    stashes::{Stash, stashed_since},
};
use crate::sys::OrLog;

/// How many commits are looked up on the branches. Each takes a run of git.
const MAX_PLACES: usize = 16;

/// What a turn has done in one repository.
#[derive(Default)]
pub(crate) struct Activity {
    /// Its commits, oldest first, each after the commit that it builds on or amends.
    pub commits: Vec<[Option<ObjectId>; 2]>,
    pub stashes: Vec<Stash>,
    /// The commits that it has come across and did not make.
    pub sources: Vec<ObjectId>,
    /// The commits that it has left outside HEAD, each with where it is, such as "the branch x".
    pub places: Vec<(String, ObjectId)>,
    /// Whether git has put other commits' content in its files, as a switch, a merge or a rebase does.
    pub moves_head: bool,
    /// The tops of the worktrees that it has added.
    pub new_worktrees: Vec<PathBuf>,
}

/// Which worktrees of a repository are the turn's.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    /// Whether the worktree that is asked is. It is not if it only stands in for one that the turn has removed.
    pub includes_this_one: bool,
    /// Whether nothing else accounts for the new worktree with this top.
    pub is_unwatched: &'a dyn Fn(&Path) -> bool,
}

/// The moves of each HEAD since the marks.
#[derive(Default)]
struct Moves {
    own: Vec<Move>,
    others: Vec<Move>,
    /// Where the HEAD of each new worktree is.
    new_heads: Vec<ObjectId>,
}

impl Activity {
    pub fn since(marks: &Marks, repository: &Repository, trees: &Trees, reach: Reach<'_>) -> Self {
        let dirs = &repository.dirs;
        let mut activity = Self::default();
        let moves = activity.read_moves(marks, dirs, reach);
        if reach.includes_this_one {
            activity.stashes = stashed_since(trees, dirs, marks);
        }

        // A reflog tells who made a commit. One that is in none was made in a worktree that is gone, or by another tool.
        let mut tips = moved_tips(trees, dirs, marks.time);
        tips.extend(moves.own.iter().map(|step| step.new));
        let all_moves = moves.own.iter().chain(&moves.others);
        let mut made: HashSet<_> = all_moves
            .filter(|step| step.makes_commit() || step.is_merge())
            .map(|step| step.new)
            .collect();
        for (parent, id) in made_since(trees, tips, marks.time).into_iter().rev() {
            if made.insert(id) {
                activity.commits.push([Some(parent), Some(id)]);
            }
        }
        for step in moves.own.iter().filter(|step| step.may_add_lines()) {
            let old = if step.old.is_null() {
                None
            } else {
                Some(step.old)
            };
            activity.commits.push([old, Some(step.new)]);
        }

        for step in &moves.own {
            let parents = trees.parents(step.new).into_iter().skip(1);
            for id in [step.old, step.new].into_iter().chain(parents) {
                if !id.is_null() && !made.contains(&id) && !activity.sources.contains(&id) {
                    activity.sources.push(id);
                }
            }
        }
        activity.moves_head = moves
            .own
            .iter()
            .any(|step| !step.is_commit() && step.old != step.new);
        activity.find_places(&moves, dirs, trees);
        activity
    }

    /// Whether `tip` has one of the turn's commits in its history.
    pub(super) fn builds_on_own_work(&self, tip: ObjectId, trees: &Trees) -> bool {
        let mut own = self.commits.iter().filter_map(|[_, new]| *new);
        own.any(|id| trees.is_ancestor(id, tip))
    }

    fn read_moves(&mut self, marks: &Marks, dirs: &GitDirs, reach: Reach<'_>) -> Moves {
        let mut moves = Moves::default();
        for git in git_dirs(dirs) {
            let mut steps = marks.moves(&git, dirs);
            let new_top =
                GitDirs::top_of(&git).filter(|top| !marks.knows(&git) && (reach.is_unwatched)(top));
            if git == dirs.git && reach.includes_this_one {
                moves.own.append(&mut steps);
            } else if let Some(top) = new_top {
                self.new_worktrees.push(top);
                moves.new_heads.extend(steps.last().map(|step| step.new));
                moves.own.append(&mut steps);
            } else {
                moves.others.append(&mut steps);
            }
        }
        moves
    }

    fn find_places(&mut self, moves: &Moves, dirs: &GitDirs, trees: &Trees) {
        // A commit on no branch was thrown away or amended, unless HEAD only went away from it.
        let mut detached = moves.new_heads.clone();
        let mut candidates = Vec::new();
        for step in moves.own.iter().rev() {
            if step.leaves_detached_commit() {
                detached.push(step.old);
            } else if step.command() == "checkout" {
                candidates.push(step.old);
            }
        }
        let built_on: HashSet<_> = self.commits.iter().filter_map(|[old, _]| *old).collect();
        let own = self.commits.iter().rev().filter_map(|[_, new]| *new);
        candidates.extend(own.filter(|id| !built_on.contains(id)));

        let mut seen = HashSet::new();
        let is_in_head = |id| trees.head().is_some_and(|head| trees.is_ancestor(id, head));
        if dirs.is_shared_with_jj() {
            for (change, id) in self.newest_of_each_jj_change(trees) {
                if !is_in_head(id) {
                    self.places.push((format!("the change {change}"), id));
                }
            }
            return;
        }
        for &id in detached.iter().chain(&candidates) {
            if seen.len() >= MAX_PLACES || id.is_null() || !seen.insert(id) || is_in_head(id) {
                continue;
            }
            if let Some(branch) = branch_with(dirs, id) {
                let tip = commit(&trees.repository, &branch).unwrap_or(id);
                self.places.push((format!("the branch {branch}"), tip));
            } else if detached.contains(&id) {
                self.places
                    .push((format!("the commit {}", id.to_hex_with_len(12)), id));
            }
        }
    }

    /// jj makes a new commit whenever the files have changed. The newest of each of its changes is what it holds now.
    fn newest_of_each_jj_change(&self, trees: &Trees) -> BTreeMap<String, ObjectId> {
        let mut commits: Vec<_> = self.commits.iter().filter_map(|[_, new]| *new).collect();
        commits.sort_by_key(|&id| trees.written_at(id));
        commits
            .into_iter()
            .filter_map(|id| Some((jj_change_of(id, trees)?, id)))
            .collect()
    }
}

fn jj_change_of(commit: ObjectId, trees: &Trees) -> Option<String> {
    let commit = trees
        .repository
        .find_commit(commit)
        .or_log("cannot read a commit")?;
    let commit = commit.decode().or_log("cannot read a commit")?;
    let change = commit.extra_headers().find("change-id")?;
    Some(change.to_string().chars().take(8).collect())
}

fn branch_with(dirs: &GitDirs, commit: ObjectId) -> Option<String> {
    let contains = format!("--contains={commit}");
    let query = [
        "for-each-ref",
        "--count=1",
        "--format=%(refname:short)",
        &contains,
        "refs/heads",
        "refs/remotes",
    ];
    // If git fails, the work is still recognised when it comes back. Only the notice is lost.
    let name = ask(&dirs.git, &query).unwrap_or_default();
    name.lines().next().map(str::to_owned)
}
