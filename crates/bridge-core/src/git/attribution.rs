//! Telling a turn's own work from what git brought in. On any doubt, a path stays the turn's.

use std::{cmp::Ordering, collections::BTreeMap, path::PathBuf};

use codex_peek_contract::{Change, Content, Edit, RepoPath};
use gix::ObjectId;
use jiff::Timestamp;

use super::{
    Marks, Repositories, Trees, commit,
    reflog::{Move, git_dirs},
};
use crate::{error::Result, snapshot::Repository};

/// How many new commits behind one move are looked at.
const WALK_LIMIT: usize = 1000;

/// What has happened in one repository since some marks.
struct History<'a> {
    trees: &'a Trees,
    moves: Vec<Move>,
    /// Commits made meanwhile in other worktrees or without moving HEAD, as parent and commit.
    made_elsewhere: Vec<(ObjectId, ObjectId)>,
}

impl Repositories<'_> {
    /// Moves the start of each edit past what checkouts, pulls, merges and rebases brought in since `marks`.
    pub fn drop_imports(&self, marks: &Marks, change: &mut Change) {
        let mut histories = BTreeMap::new();
        change.retain(|path, edit| {
            if let Some((repository, path)) = self.around(path.as_bytes())
                && let Some(history) =
                    histories.entry(&repository.prefix).or_insert_with(|| self.history(repository, marks))
            {
                edit.before = history.after_imports(path, *edit).unwrap_or(edit.before);
            }
            true
        });
    }

    /// What the turn committed and then took out of the worktree by switching away, with the new content.
    pub fn committed_and_left(&self, marks: &Marks) -> BTreeMap<RepoPath, Content> {
        let mut left = BTreeMap::new();
        for repository in self.each() {
            let moves = marks.moves(&repository.dirs.git, &repository.dirs);
            let Some(away) = moves.iter().rposition(|step| step.action == "checkout" && step.old != step.new) else {
                continue;
            };
            let Some(trees) = self.trees(repository) else { continue };
            for step in moves[..away].iter().filter(|step| step.is_commit()) {
                let is_merged = trees.head().is_some_and(|head| {
                    trees
                        .repository
                        .merge_base(head, step.new)
                        .is_ok_and(|base| base.is_some_and(|base| base == step.new))
                });
                let (edits, _) =
                    trees.difference(&repository.prefix, [Some(step.old), Some(step.new)]).unwrap_or_default();
                left.extend(edits.into_iter().filter(|_| !is_merged).map(|(path, edit)| (path, edit.after)));
            }
        }
        left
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

    /// What `path` held in the commit that HEAD was at when `marks` were taken.
    pub fn committed_at(&self, marks: &Marks, path: &RepoPath) -> Content {
        let (repository, path) = self.around(path.as_bytes())?;
        let (trees, moves) = (self.trees(repository)?, marks.moves(&repository.dirs.git, &repository.dirs));
        let first = moves.first().filter(|_| marks.knows(&repository.dirs.git));
        trees.content(first.map(|step| step.old).or(trees.head()), path).ok()?
    }

    /// Whether a commit since `marks` has pinned the submodule at `prefix` to another version.
    fn was_repinned(&self, prefix: &[u8], marks: &Marks) -> bool {
        self.each().filter(|outer| outer.prefix != prefix && prefix.starts_with(&outer.prefix)).any(|outer| {
            let commits = marks
                .moves(&outer.dirs.git, &outer.dirs)
                .into_iter()
                .filter(|step| step.is_commit() && step.action != "commit (merge)");
            let mut pins = commits
                .filter_map(|step| self.trees(outer)?.difference(&outer.prefix, [Some(step.old), Some(step.new)]).ok());
            pins.any(|(_, moved)| moved.iter().any(|(path, [before, _])| path == prefix && before.is_some()))
        })
    }

    fn history(&self, repository: &Repository, marks: &Marks) -> Option<History<'_>> {
        if self.was_repinned(&repository.prefix, marks) {
            return None;
        }
        let dirs = &repository.dirs;
        let mut moves = marks.moves(&dirs.git, dirs);
        if !marks.knows(&dirs.git) {
            // Checking out a submodule brings in what the outer repository names. Any other new repository is work.
            dirs.git.iter().any(|part| part == "modules").then_some(())?;
            moves.iter_mut().filter(|step| step.action == "clone").for_each(|step| step.action = "checkout".into());
        }
        let is_merging = dirs.git.join("MERGE_HEAD").exists();
        let trees = (is_merging || !moves.is_empty()).then(|| self.trees(repository))??;
        if let Some((old, new)) =
            trees.head().zip(is_merging.then(|| commit(&trees.repository, "MERGE_HEAD")).flatten())
        {
            moves.push(Move { old, new, action: "merge pending".into() });
        }
        let elsewhere = git_dirs(dirs).filter(|git| *git != dirs.git).flat_map(|git| marks.moves(&git, dirs));
        let mut made_elsewhere: Vec<_> = elsewhere.filter(Move::is_commit).map(|step| (step.old, step.new)).collect();
        for step in moves.iter().filter(|step| step.is_import()) {
            made_elsewhere.extend(authored_since(trees, step.new, marks.time));
        }
        Some(History { trees, moves, made_elsewhere })
    }
}

/// The commits at and behind `tip` that this user wrote after `start`, even in a worktree that is gone by now.
fn authored_since(trees: &Trees, tip: ObjectId, start: Timestamp) -> Vec<(ObjectId, ObjectId)> {
    let (repository, user) =
        (&trees.repository, trees.repository.author().and_then(Result::ok).map(|user| user.email.to_owned()));
    let is_fresh = |file: PathBuf| {
        file.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| Timestamp::try_from(time).is_ok_and(|time| time > start))
    };
    // A commit has only whole seconds. Within the first, its object's file tells, unless a fetch may have written that.
    let is_later = |id: ObjectId, second: i64| match second.cmp(&start.as_second()) {
        Ordering::Equal => {
            let (name, objects) = (id.to_string(), repository.common_dir().join("objects"));
            is_fresh(objects.join(&name[..2]).join(&name[2..])) && !is_fresh(repository.git_dir().join("FETCH_HEAD"))
        }
        order => order.is_gt(),
    };
    let (mut pending, mut found) = (vec![tip], Vec::new());
    for _ in 0..WALK_LIMIT {
        let Some(commit) = pending.pop().and_then(|id| repository.find_commit(id).ok()) else { break };
        let parents: Vec<_> = commit.parent_ids().map(gix::Id::detach).collect();
        if commit.time().is_ok_and(|time| is_later(commit.id, time.seconds)) {
            let is_new = commit.author().is_ok_and(|author| {
                is_later(commit.id, author.seconds()) && user.as_ref().is_none_or(|user| user == author.email)
            });
            found.extend(parents.first().filter(|_| is_new && parents.len() == 1).map(|parent| (*parent, commit.id)));
            pending.extend(parents);
        }
    }
    found
}

impl History<'_> {
    fn after_imports(&self, path: &[u8], edit: Edit) -> Result<Content> {
        let at = |commit| self.trees.content(Some(commit), path);
        let mut base = edit.before;
        for &(parent, commit) in &self.made_elsewhere {
            let is_own_step = || self.moves.iter().any(|step| step.is_commit() && step.new == commit);
            if at(parent)? != at(commit)? && !is_own_step() {
                return Ok(base);
            }
        }
        for step in &self.moves {
            let (old, new) = (at(step.old)?, at(step.new)?);
            // Committing what was there at the baseline adds nothing.
            if old == new || new == base || (step.action == "merge pending" && new != edit.after) {
                continue;
            }
            let is_theirs =
                step.action == "commit (merge)" && self.second_parent(step.new).map(at).transpose()? == Some(new);
            if !step.is_import() && !is_theirs {
                break;
            }
            base = if old == base { new } else { base };
        }
        Ok(base)
    }

    fn second_parent(&self, commit: ObjectId) -> Option<ObjectId> {
        Some(self.trees.repository.find_commit(commit).ok()?.parent_ids().nth(1)?.detach())
    }
}
