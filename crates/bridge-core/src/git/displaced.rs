//! Work that git has taken out of the worktree: by a stash, a switch or a reset.

use std::{collections::BTreeMap, path::Path};

use codex_peek_contract::{Change, Content, Edit, RepoPath};
use gix::ObjectId;

use super::{
    GitDirs, Marks, Repositories, Repository, Trees, ask,
    authorship::is_later,
    commit,
    reflog::{Move, git_dirs},
    steps::{Kind, Step, Texts, past_imports, steps},
};
use crate::sys::below;

/// Where some work is now, such as "the stash", and its edits.
type Left = (String, Vec<(RepoPath, Edit)>);

impl Repositories<'_> {
    /// Returns the edits that were committed or stashed since `marks` and are not in HEAD, grouped by where they are
    /// now. That includes the commits in each new worktree for whose top folder `is_unwatched` is true.
    pub fn left_behind(
        &self,
        marks: &Marks,
        is_unwatched: impl Fn(&Path) -> bool,
        text: Texts<'_>,
    ) -> BTreeMap<String, Change> {
        let mut left = BTreeMap::<String, BTreeMap<RepoPath, Edit>>::new();
        for repository in self
            .each()
            .filter(|repository| marks.knows(&repository.dirs.git))
        {
            let dirs = &repository.dirs;
            let moves = marks.moves(&dirs.git, dirs);
            let is_new = |git: &Path| {
                !marks.knows(git) && GitDirs::top_of(git).is_some_and(|top| is_unwatched(&top))
            };
            let elsewhere: Vec<_> = git_dirs(dirs)
                .filter(|git| is_new(git))
                .map(|git| marks.moves(&git, dirs))
                .collect();
            let Some(trees) = (moves.len() + elsewhere.len() > 0)
                .then(|| self.trees(repository))
                .flatten()
            else {
                continue;
            };
            let search = Search {
                repository,
                trees,
                text,
            };
            let found = elsewhere
                .iter()
                .flat_map(|moves| search.in_commits(moves, true));
            for (place, edits) in found
                .chain(search.in_commits(&moves, false))
                .chain(search.in_stash(&moves, marks))
            {
                let known = left.entry(place).or_default();
                edits
                    .into_iter()
                    .for_each(|(path, edit)| known.entry(path).or_insert(edit).after = edit.after);
            }
        }
        left.into_iter()
            .map(|(place, edits)| (place, edits.into_iter().collect()))
            .collect()
    }

    /// Returns a test of whether, since `marks`, a stash or a switch has replaced a path's unreviewed content (`owed`)
    /// with that of HEAD. A commit, or a merge or rebase of a commit that held the content, builds on it and so does not
    /// count as replacing it.
    pub fn restored_test<'s>(
        &'s self,
        marks: &'s Marks,
    ) -> impl FnMut(&RepoPath, Content, Content) -> bool + 's {
        let mut commits = BTreeMap::new();
        move |path, owed, content| {
            let mut test = || {
                let (repository, path) = self.around(path.as_bytes())?;
                let trees = self.trees(repository)?;
                let moves = commits
                    .entry(&repository.prefix)
                    .or_insert_with(|| marks.moves(&repository.dirs.git, &repository.dirs));
                let at = |commit| trees.content(Some(commit), path).ok();
                let mut was_committed = false;
                let mut builds_on = false;
                for step in moves.iter().filter(|step| at(step.old) != at(step.new)) {
                    was_committed |= step.is_commit() && at(step.new) == Some(content);
                    let is_switch = matches!(&*step.action, "checkout" | "reset");
                    builds_on =
                        !is_switch && (builds_on || step.is_commit() || at(step.old) == Some(owed));
                }
                Some(at(trees.head()?) == Some(content) && !was_committed && !builds_on)
            };
            test().unwrap_or(false)
        }
    }
}

struct Search<'a> {
    repository: &'a Repository,
    trees: &'a Trees,
    text: Texts<'a>,
}

impl Search<'_> {
    /// The work at each tip that HEAD has moved away from, and also at its last tip if `to_the_end` is set.
    fn in_commits(&self, moves: &[Move], to_the_end: bool) -> Vec<Left> {
        let moves = &moves[moves.iter().take_while(|step| step.old.is_null()).count()..];
        let steps = steps(self.trees, moves);
        let mut start = 0;
        let mut left = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            let stretch = &steps[start..at];
            match step.kind {
                Kind::Switch { from_branch }
                    if step
                        .new
                        .is_some_and(|new| !self.trees.is_ancestor(step.old, new)) =>
                {
                    left.extend(self.at_tip(stretch, !from_branch));
                }
                // After a reset, only work that a branch still holds counts. The rest was thrown away, or is about to
                // be committed anew.
                Kind::Reset if let Some(work) = self.at_tip(stretch, false) => left.push(work),
                _ => continue,
            }
            start = at + 1;
        }
        left.extend(
            to_the_end
                .then(|| self.at_tip(&steps[start..], true))
                .flatten(),
        );
        left
    }

    /// Returns the edits that `steps` committed and HEAD no longer contains, with their branch. Edits that are on no
    /// branch count only if `may_be_detached` is set.
    fn at_tip(&self, steps: &[Step], may_be_detached: bool) -> Option<Left> {
        let Self {
            repository,
            trees,
            text,
        } = self;
        let from = steps.first()?.old;
        let tip = steps.last()?.new?;
        if steps
            .iter()
            .all(|step| matches!(step.kind, Kind::Switch { .. }))
            || trees.is_ancestor(tip, trees.head()?)
        {
            return None;
        }
        let contains = format!("--contains={tip}");
        let query = [
            "for-each-ref",
            "--count=1",
            "--format=%(refname:short)",
            &contains,
            "refs/heads",
            "refs/remotes",
        ];
        let branch = ask(&repository.dirs.git, &query)
            .ok()
            .filter(|name| !name.is_empty());
        let detached =
            || may_be_detached.then(|| format!("the commit {}", tip.to_hex_with_len(12)));
        let place = branch
            .map(|name| format!("the branch {}", name.trim()))
            .or_else(detached)?;
        let (mut edits, _) = trees
            .difference(&repository.prefix, [Some(from), Some(tip)])
            .ok()?;
        for (path, edit) in &mut edits {
            let at = |commit| {
                trees.content(
                    Some(commit),
                    below(&repository.prefix, path.as_bytes()).unwrap_or_default(),
                )
            };
            edit.before = past_imports(steps, *edit, at, |content| text(path, content))
                .unwrap_or(edit.before);
        }
        Some((place, edits))
    }

    /// Returns the edits that this worktree has stashed since `marks`. All worktrees share the stash, so an entry counts
    /// as ours only if our reflog has a reset to its parent.
    fn in_stash(&self, moves: &[Move], marks: &Marks) -> Option<Left> {
        let trees = self.trees;
        let resets = Vec::from_iter(moves.iter().filter(|step| step.command() == "reset"));
        let entries = (0..).map_while(|at| {
            resets
                .first()
                .and_then(|_| commit(&trees.repository, &format!("refs/stash@{{{at}}}")))
        });
        let time =
            |id: &ObjectId| Some(trees.repository.find_commit(*id).ok()?.time().ok()?.seconds);
        let fresh: Vec<_> = entries
            .take_while(|id| {
                time(id).is_some_and(|second| is_later(trees, *id, second, marks.time))
            })
            .collect();
        let own = fresh.into_iter().rev().map(|id| (id, trees.parents(id)));
        let own =
            own.filter(|(_, parents)| resets.iter().any(|step| parents.first() == Some(&step.new)));
        // A third parent holds the untracked files.
        let sides = own.flat_map(|(id, parents)| {
            [
                [parents.first().copied(), Some(id)],
                [None, parents.get(2).copied()],
            ]
        });
        let edits: Vec<_> = sides
            .flat_map(|sides| {
                trees
                    .difference(&self.repository.prefix, sides)
                    .unwrap_or_default()
                    .0
            })
            .collect();
        (!edits.is_empty()).then(|| ("the stash".into(), edits))
    }
}
