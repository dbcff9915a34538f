//! Telling a turn's own work from what git brought in. On any doubt, a path stays the turn's.

use std::collections::BTreeMap;

use codex_peek_contract::{Change, Content, Edit, RepoPath};
use gix::ObjectId;
use similar::TextMerge;

use super::{
    Marks, Repositories, Trees,
    authorship::made_since,
    commit,
    reflog::{Move, git_dirs},
};
use crate::{error::Result, snapshot::Repository};

/// The text that a path held, if it was text.
type Texts<'a> = &'a dyn Fn(Content) -> Option<Vec<u8>>;

/// What one git command, or a whole rebase, did to HEAD.
struct Step {
    old: ObjectId,
    /// None for a merge that is not committed yet.
    new: Option<ObjectId>,
    kind: Kind,
}

enum Kind {
    /// It only puts another commit's content in place.
    Switch,
    /// It joins `theirs` to the old HEAD. Whatever differs from a plain merge of the two was somebody's decision.
    Join {
        ancestor: ObjectId,
        theirs: ObjectId,
        is_automatic: bool,
    },
    Own,
}

/// What has happened in one repository since some marks.
struct History<'a> {
    trees: &'a Trees,
    steps: Vec<Step>,
    /// Commits made meanwhile in other worktrees or without moving HEAD, as parent and commit.
    made_elsewhere: Vec<(ObjectId, ObjectId)>,
}

impl Repositories<'_> {
    /// Moves the start of each edit past what checkouts, pulls, merges and rebases brought in since `marks`.
    pub fn drop_imports(
        &self,
        marks: &Marks,
        change: &mut Change,
        text: impl Fn(&RepoPath, Content) -> Option<Vec<u8>>,
    ) {
        let mut histories = BTreeMap::new();
        change.retain(|path, edit| {
            if let Some((repository, inner)) = self.around(path.as_bytes())
                && let Some(history) =
                    histories.entry(&repository.prefix).or_insert_with(|| self.history(repository, marks))
            {
                edit.before =
                    history.after_imports(inner, *edit, &|content| text(path, content)).unwrap_or(edit.before);
            }
            true
        });
    }

    fn history(&self, repository: &Repository, marks: &Marks) -> Option<History<'_>> {
        let dirs = &repository.dirs;
        let (mut moves, is_merging) = (marks.moves(&dirs.git, dirs), dirs.git.join("MERGE_HEAD").exists());
        let trees = (is_merging || !moves.is_empty()).then(|| self.trees(repository))??;
        match self.pin(repository, marks) {
            // Checking out a submodule brings in what the outer repository names. Choosing its version is work.
            Some((pin, was_moved)) if was_moved || trees.head() != Some(pin) => return None,
            Some(_) => {
                moves.iter_mut().filter(|step| step.action == "clone").for_each(|step| step.action = "checkout".into())
            }
            None if !marks.knows(&dirs.git) => return None,
            None => {}
        }
        let mut steps = steps(trees, &moves);
        if let Some((old, theirs)) = trees
            .head()
            .filter(|_| is_merging)
            .zip(is_merging.then(|| commit(&trees.repository, "MERGE_HEAD")).flatten())
        {
            steps.push(Step { old, new: None, kind: join(trees, old, theirs, false) });
        }
        let elsewhere = git_dirs(dirs).filter(|git| *git != dirs.git).flat_map(|git| marks.moves(&git, dirs));
        let mut made_elsewhere: Vec<_> = elsewhere.filter(Move::is_commit).map(|step| (step.old, step.new)).collect();
        let sources = steps.iter().filter_map(|step| match step.kind {
            Kind::Switch => step.new,
            Kind::Join { theirs, .. } => Some(theirs),
            Kind::Own => None,
        });
        made_elsewhere.extend(made_since(trees, sources.collect(), marks.time));
        made_elsewhere.retain(|(_, commit)| !moves.iter().any(|step| step.new == *commit && step.makes_commit()));
        Some(History { trees, steps, made_elsewhere })
    }

    /// The commit that the outer repository names for a submodule, and whether a commit since `marks` has changed that.
    fn pin(&self, inner: &Repository, marks: &Marks) -> Option<(ObjectId, bool)> {
        let parent =
            inner.prefix.iter().rposition(|byte| *byte == b'/').map_or(&[][..], |slash| &inner.prefix[..slash]);
        let (outer, _) = self.around(parent).filter(|_| !inner.prefix.is_empty())?;
        let (trees, path) = (self.trees(outer)?, crate::snapshot::below(&outer.prefix, &inner.prefix)?);
        let pin = |commit| trees.pin(Some(commit), path);
        let is_repin =
            |step: &Move| step.is_commit() && step.action != "commit (merge)" && pin(step.old) != pin(step.new);
        Some((pin(trees.head()?)?, marks.moves(&outer.dirs.git, &outer.dirs).iter().any(is_repin)))
    }
}

fn join(trees: &Trees, ours: ObjectId, theirs: ObjectId, is_automatic: bool) -> Kind {
    trees.merge_base(ours, theirs).map_or(Kind::Own, |ancestor| Kind::Join { ancestor, theirs, is_automatic })
}

fn steps(trees: &Trees, mut moves: &[Move]) -> Vec<Step> {
    let mut steps = Vec::new();
    while let Some(first) = moves.split_off_first() {
        let end = moves.iter().position(|step| step.has_stage(&["start", "finish", "abort"]));
        match end.filter(|end| first.has_stage(&["start"]) && moves[*end].has_stage(&["finish"])) {
            Some(end) => {
                let (last, onto) = (&moves[end], first.new);
                // `git rebase main other` switches to `other` without a word in the log.
                let tip = last.branch_before(trees).unwrap_or(first.old);
                steps.push(Step { old: first.old, new: Some(tip), kind: Kind::Switch });
                steps.push(Step { old: tip, new: Some(last.new), kind: join(trees, tip, onto, false) });
                moves = &moves[end + 1..];
            }
            None => steps.push(Step { old: first.old, new: Some(first.new), kind: kind(trees, first) }),
        }
    }
    steps
}

fn kind(trees: &Trees, step: &Move) -> Kind {
    let merged = || Some(trees.parents(step.new)).filter(|parents| parents.len() == 2 && parents[0] == step.old);
    match step.command() {
        _ if step.has_stage(&["continue"]) => Kind::Own,
        "checkout" | "rebase" => Kind::Switch,
        "merge" | "pull" if step.detail.starts_with("Merge made") => {
            merged().map_or(Kind::Own, |parents| join(trees, step.old, parents[1], true))
        }
        "merge" | "pull" => Kind::Switch,
        "commit" => merged().map_or(Kind::Own, |parents| join(trees, step.old, parents[1], false)),
        // A reset that leaves commits behind discards their work.
        "reset" | "branch" if trees.merge_base(step.old, step.new) == Some(step.old) => Kind::Switch,
        _ => Kind::Own,
    }
}

impl History<'_> {
    fn after_imports(&self, path: &[u8], edit: Edit, text: Texts<'_>) -> Result<Content> {
        let at = |commit| self.trees.content(Some(commit), path);
        let mut base = edit.before;
        for &(parent, commit) in &self.made_elsewhere {
            if at(parent)? != at(commit)? {
                return Ok(base);
            }
        }
        for step in &self.steps {
            let (old, new) = (at(step.old)?, step.new.map_or(Ok(edit.after), at)?);
            // Committing what was there at the baseline adds nothing.
            if old == new || new == base {
                continue;
            }
            let is_import = match step.kind {
                Kind::Switch => true,
                Kind::Join { ancestor, theirs, is_automatic } => {
                    let sides = [at(ancestor)?, old, at(theirs)?];
                    // Git carries an edit along with a rename, which one path does not show.
                    (is_automatic && sides.contains(&None)) || is_merge(sides, new, text)
                }
                Kind::Own => false,
            };
            if !is_import {
                break;
            } else if old == base {
                base = new;
            } else if is_merge([old, base, new], edit.after, text) {
                // Uncommitted work was stashed for the step, and put back.
                return Ok(edit.after);
            }
        }
        Ok(base)
    }
}

/// Whether `result` is what merging the two sides gives without a conflict.
fn is_merge([ancestor, ours, theirs]: [Content; 3], result: Content, text: Texts<'_>) -> bool {
    if ancestor == ours || ancestor == theirs || ours == theirs {
        return result == if ancestor == ours { theirs } else { ours };
    }
    let all = [ancestor, ours, theirs, result];
    let [Some(ancestor), Some(ours), Some(theirs), Some(result)] = all.map(|side| side.map(|entry| entry.mode)) else {
        return false;
    };
    let has_mode = result == if ancestor == ours { theirs } else { ours };
    let [Some(ancestor), Some(ours), Some(theirs), Some(result)] = all.map(text) else { return false };
    let (merge, mut merged) = (TextMerge::from_lines(&ancestor[..], &ours[..], &theirs[..]), Vec::new());
    has_mode && !merge.is_conflicted() && merge.to_writer(&mut merged).is_ok() && merged == result
}
