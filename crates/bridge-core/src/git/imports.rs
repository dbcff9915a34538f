//! Telling a turn's own work from what git brought in. When in doubt, an edit counts as the turn's own.

use codex_peek_contract::{Change, Content, Edit, RepoPath, Workspace};
use gix::ObjectId;

use super::{
    Activity, Marks, Repositories, Repository, Trees,
    authorship::made_since,
    borrowed::Borrowed,
    commit,
    reflog::{Move, git_dirs},
    steps::{Kind, Step, past_imports, steps},
    versions::Versions,
};
use crate::sys::{OrLog, Result, below};

/// What has happened in one repository since some marks.
struct History<'a> {
    trees: &'a Trees,
    steps: Vec<Step>,
    /// Commits made meanwhile in other worktrees or without moving HEAD, as parent and commit.
    made_elsewhere: Vec<(ObjectId, ObjectId)>,
}

impl Repositories<'_> {
    /// Takes the imports out of the part of `change` that is in `repository`: what checkouts, pulls, merges, rebases
    /// and stashes have brought in or taken out since `marks`. Each edit then starts from the imported content.
    pub fn drop_imports(
        &self,
        repository: &Repository,
        marks: &Marks,
        activity: &Activity,
        change: &mut Change,
        workspace: &dyn Workspace,
    ) {
        let Some(trees) = self.trees(repository) else {
            return;
        };
        let history = self.history(repository, marks).unwrap_or(History {
            trees,
            steps: Vec::new(),
            made_elsewhere: Vec::new(),
        });
        let kept_ours = history
            .kept_ours(repository, workspace)
            .or_log("cannot read a merge");

        let mut borrowed = None;
        change.retain(|path, edit| {
            if let Some((around, inner)) = self.around(path.as_bytes())
                && around == repository
            {
                let borrowed = borrowed
                    .get_or_insert_with(|| Borrowed::new(trees, &repository.dirs, marks, activity));
                let start = history.start_of(inner, *edit, borrowed, Versions { workspace, path });
                edit.before = start
                    .or_log("cannot tell what git brought in")
                    .unwrap_or(edit.before);
            }
            true
        });
        *change = kept_ours
            .into_iter()
            .flatten()
            .chain(change.clone())
            .collect();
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
            Kind::Switch => step.new,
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
    /// The content that the turn's own part of `edit` starts from. Git leaves no record of some of what it does, so
    /// of all that it may have done, that counts which explains most.
    fn start_of(
        &self,
        inner: &[u8],
        edit: Edit,
        borrowed: &Borrowed<'_>,
        versions: Versions<'_>,
    ) -> Result<Content> {
        let mut starts = vec![self.after_imports(inner, edit, versions)?];
        for before in borrowed.taken_out(inner, edit.before)? {
            starts.push(self.after_imports(inner, Edit { before, ..edit }, versions)?);
        }
        if !starts.contains(&edit.after) {
            for start in starts.clone() {
                starts.extend(borrowed.put_in(inner, start, versions)?);
            }
        }
        Ok(versions.nearest(&starts, edit.after))
    }

    fn after_imports(&self, inner: &[u8], edit: Edit, versions: Versions<'_>) -> Result<Content> {
        let at = |commit| self.trees.content(Some(commit), inner);
        for &(parent, commit) in &self.made_elsewhere {
            if at(parent)? != at(commit)? {
                return Ok(edit.before);
            }
        }
        match self.left_for(at)? {
            Some(commit) => at(commit),
            None => past_imports(&self.steps, edit, at, versions),
        }
    }

    /// The commit that the turn has switched to after committing a file, if that holds none of its commits. Those are
    /// recorded by themselves. `at` gives the file's content in a commit.
    fn left_for(&self, at: impl Fn(ObjectId) -> Result<Content>) -> Result<Option<ObjectId>> {
        let mut own_commits = Vec::new();
        let mut last = None;
        for step in &self.steps {
            let Some(new) = step.new else {
                return Ok(None);
            };
            if at(step.old)? != at(new)? {
                last = Some((step.kind, new));
                if matches!(step.kind, Kind::Commit) {
                    own_commits.push(new);
                }
            }
        }

        let Some((Kind::Switch, target)) = last else {
            return Ok(None);
        };
        let has_left_them = !own_commits.is_empty()
            && own_commits
                .iter()
                .all(|&own| !self.trees.is_ancestor(own, target));
        Ok(has_left_them.then_some(target))
    }

    /// The files in which a merge has kept our side and so dropped theirs. Such a file has not changed, and its edit
    /// starts from what a plain merge would have given.
    fn kept_ours(
        &self,
        repository: &Repository,
        workspace: &dyn Workspace,
    ) -> Result<Vec<(RepoPath, Edit)>> {
        let mut edits = Vec::new();
        for step in &self.steps {
            let Kind::Join {
                ancestor, theirs, ..
            } = step.kind
            else {
                continue;
            };
            let (their_edits, _) = self
                .trees
                .difference(&repository.prefix, [Some(ancestor), Some(theirs)])?;
            for (path, theirs) in their_edits {
                let inner = below(&repository.prefix, path.as_bytes()).unwrap_or_default();
                let ours = self.trees.content(Some(step.old), inner)?;
                let may_be_renamed = ours.is_none() && theirs.before.is_some();
                let is_kept = step.new.is_some() && self.trees.content(step.new, inner)? == ours;
                if !is_kept || may_be_renamed || workspace.file(&path) != ours {
                    continue;
                }
                if let Some(before) = dropped_side(
                    Versions {
                        workspace,
                        path: &path,
                    },
                    ours,
                    theirs,
                ) {
                    edits.push((
                        path,
                        Edit {
                            before,
                            after: ours,
                        },
                    ));
                }
            }
        }
        Ok(edits)
    }
}

/// What a file would hold with `theirs` in it, unless `ours` has all their lines already.
fn dropped_side(versions: Versions<'_>, ours: Content, theirs: Edit) -> Option<Content> {
    if let Some(merged) = versions.merge([theirs.before, ours, theirs.after]) {
        return Some(merged);
    }
    let their_lines = &versions.lines(theirs.after) - &versions.lines(theirs.before);
    let has_them = !their_lines.is_empty() && their_lines.is_subset(&versions.lines(ours));
    if has_them { None } else { Some(theirs.after) }
}
