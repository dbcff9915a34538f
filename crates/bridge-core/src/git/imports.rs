//! Telling a turn's own work from what git brought in. When in doubt, an edit counts as the turn's own.

use std::collections::BTreeMap;

use codex_peek_contract::{Change, Content, Edit, RepoPath};
use gix::ObjectId;

use super::{
    Marks, Repositories, Repository, Trees,
    authorship::made_since,
    commit,
    reflog::{Move, git_dirs},
    steps::{Kind, Step, Texts, past_imports, steps},
};
use crate::sys::{Result, below};

/// What has happened in one repository since some marks.
struct History<'a> {
    trees: &'a Trees,
    steps: Vec<Step>,
    /// Commits made meanwhile in other worktrees or without moving HEAD, as parent and commit.
    made_elsewhere: Vec<(ObjectId, ObjectId)>,
}

impl Repositories<'_> {
    /// Takes the imports out of `change`: what checkouts, pulls, merges and rebases have brought in since `marks`.
    /// Each edit then starts from the imported content.
    pub fn drop_imports(&self, marks: &Marks, change: &mut Change, text: Texts<'_>) {
        let mut histories = BTreeMap::new();
        change.retain(|path, edit| {
            if let Some((repository, inner)) = self.around(path.as_bytes())
                && let Some(history) = histories
                    .entry(&repository.prefix)
                    .or_insert_with(|| self.history(repository, marks))
            {
                edit.before = history
                    .after_imports(path, inner, *edit, text)
                    .unwrap_or(edit.before);
            }
            true
        });
    }

    fn history(&self, repository: &Repository, marks: &Marks) -> Option<History<'_>> {
        let dirs = &repository.dirs;
        let mut moves = marks.moves(&dirs.git, dirs);
        let is_merging = dirs.git.join("MERGE_HEAD").exists();
        let trees = (is_merging || !moves.is_empty()).then(|| self.trees(repository))??;
        match self.pin(repository, marks) {
            // Checking out the commit that the outer repository names is an import. Choosing another commit for the
            // submodule is the turn's own work.
            Some((pin, was_moved)) if was_moved || trees.head() != Some(pin) => return None,
            Some(_) => moves
                .iter_mut()
                .filter(|step| step.action == "clone")
                .for_each(|step| step.action = "checkout".into()),
            None if !marks.knows(&dirs.git) => return None,
            None => {}
        }
        let mut steps = steps(trees, &moves);
        if is_merging
            && let (Some(old), Some(theirs)) =
                (trees.head(), commit(&trees.repository, "MERGE_HEAD"))
        {
            steps.push(Step {
                old,
                new: None,
                kind: Kind::join(trees, old, theirs, false),
            });
        }
        let elsewhere = git_dirs(dirs)
            .filter(|git| *git != dirs.git)
            .flat_map(|git| marks.moves(&git, dirs));
        let mut made_elsewhere: Vec<_> = elsewhere
            .filter(Move::is_commit)
            .map(|step| (step.old, step.new))
            .collect();
        let sources = steps.iter().filter_map(|step| match step.kind {
            Kind::Switch { .. } => step.new,
            Kind::Join { theirs, .. } => Some(theirs),
            Kind::Reset | Kind::Commit => None,
        });
        made_elsewhere.extend(made_since(trees, sources.collect(), marks.time));
        made_elsewhere.retain(|(_, commit)| {
            !moves
                .iter()
                .any(|step| step.new == *commit && step.makes_commit())
        });
        Some(History {
            trees,
            steps,
            made_elsewhere,
        })
    }

    /// The commit that the outer repository names for a submodule, and whether a commit since `marks` has changed that.
    fn pin(&self, inner: &Repository, marks: &Marks) -> Option<(ObjectId, bool)> {
        let parent = inner
            .prefix
            .iter()
            .rposition(|byte| *byte == b'/')
            .map_or(&[][..], |slash| &inner.prefix[..slash]);
        let (outer, _) = self.around(parent).filter(|_| !inner.prefix.is_empty())?;
        let trees = self.trees(outer)?;
        let path = below(&outer.prefix, &inner.prefix)?;
        let pin = |commit| trees.pin(Some(commit), path);
        let is_repin = |step: &Move| {
            step.is_commit() && step.action != "commit (merge)" && pin(step.old) != pin(step.new)
        };
        Some((
            pin(trees.head()?)?,
            marks
                .moves(&outer.dirs.git, &outer.dirs)
                .iter()
                .any(is_repin),
        ))
    }
}

impl History<'_> {
    fn after_imports(
        &self,
        path: &RepoPath,
        inner: &[u8],
        edit: Edit,
        text: Texts<'_>,
    ) -> Result<Content> {
        let at = |commit| self.trees.content(Some(commit), inner);
        for &(parent, commit) in &self.made_elsewhere {
            if at(parent)? != at(commit)? {
                return Ok(edit.before);
            }
        }
        past_imports(&self.steps, edit, at, |content| text(path, content))
    }
}
