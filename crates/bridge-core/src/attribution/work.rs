//! Whose change is it? From a turn's baseline to what it has written, in the files and in its commits.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use codex_peek_contract::{Change, Commit, Content, Contract, Coverage, Edit, RepoPath, Workspace};
use tracing::debug;

use super::{Attribution, Baseline, Checkout, OpenTurn, all_turns, commits::Commits};
use crate::{
    git::{Activity, Reach, Repository, Trees},
    snapshot::{Snapshot, Worktree},
    sys::{OrLog, Result, join, real_path},
};

/// What a turn has done since its baseline.
#[derive(Default)]
pub(super) struct Work {
    /// Its edits of the files, without what git brought in.
    pub change: Change,
    /// Its commits and stashes, and the uncommitted work in the worktrees that it has added.
    pub commits: Vec<Commit>,
    /// The versions that it may have left outside the files, by where they are.
    pub places: Vec<(String, BTreeMap<RepoPath, Content>)>,
}

/// One turn's time in a worktree.
pub(super) struct Span<'a> {
    pub turn: &'a OpenTurn,
    pub start: &'a Baseline,
    /// The files at the start.
    pub files: Snapshot,
    /// Every difference of the files since then.
    pub on_disk: Change,
}

impl<'a> Attribution<'a> {
    pub(super) fn span<'s>(&self, turn: &'s OpenTurn, start: &'s Baseline) -> Result<Span<'s>> {
        let files = self.checkout.worktree().stored(start.generation)?;
        let mut edits: BTreeMap<_, _> = self.snapshot.since(&files).into_iter().collect();
        // These are the files that the turn may have changed before its baseline here was taken.
        for (path, edit) in start.unseen.iter().flat_map(Change::iter) {
            let after = self.snapshot.get(path);
            edits.insert(path.clone(), Edit { after, ..*edit });
        }
        Ok(Span {
            turn,
            start,
            files,
            on_disk: edits.into_iter().collect(),
        })
    }

    /// What was written during `span`. `earlier_paths` are those that the turn had changed before it.
    pub(super) fn work(
        &self,
        span: &Span<'_>,
        earlier_paths: &BTreeSet<RepoPath>,
        workspace: &dyn Workspace,
    ) -> Work {
        let marks = &span.start.marks;
        let mut work = Work {
            change: span.on_disk.clone(),
            ..Work::default()
        };
        work.change
            .retain(|path, edit| self.may_be_work(path, edit));
        let candidates = work.change.clone();

        let repositories = &self.files.repositories;
        for repository in repositories.each() {
            let Some(trees) = repositories.trees(repository) else {
                continue;
            };
            let mut activity = Activity::default();
            if marks.knows(&repository.dirs.git) {
                activity = self.activity(span.start, repository, trees, true);
            }
            repositories.drop_imports(repository, marks, &activity, &mut work.change, workspace);

            let commits = Commits {
                here: self,
                repository,
                trees,
                activity: &activity,
                span: Some(span),
            };
            commits.add_to(&mut work, earlier_paths);
            for top in &activity.new_worktrees {
                self.add_new_worktree(top, &mut work);
            }
        }

        work.change.retain(|path, _| !self.ignored.matches(path));
        for path in candidates.paths() {
            if work.change.get(path).is_some() {
                debug!(%path, "attributed: it changed while the turn could write");
            } else {
                debug!(%path, "not attributed: git brought it in, or took it out");
            }
        }
        work
    }

    /// The commits of a turn whose own worktree of this repository is gone.
    pub(super) fn work_elsewhere(&self, start: &Baseline) -> Work {
        let mut work = Work::default();
        let repositories = &self.files.repositories;
        if let Some((repository, _)) = repositories.around(b"")
            && let Some(trees) = repositories.trees(repository)
        {
            let activity = &self.activity(start, repository, trees, false);
            Commits {
                here: self,
                repository,
                trees,
                activity,
                span: None,
            }
            .add_to(&mut work, &BTreeSet::new());
        }
        work
    }

    fn may_be_work(&self, path: &RepoPath, edit: &Edit) -> bool {
        let reason = if self.ignored.matches(path) {
            "the contract ignores it"
        } else if self.proofs.coverage(path, edit) != Coverage::Uncovered {
            "it has had a pass or a waiver"
        } else if self.is_placeholder(path, edit) {
            "it is a sandbox's placeholder"
        } else {
            return true;
        };
        debug!(%path, "not attributed: {reason}");
        false
    }

    /// While a command runs, Claude Code's sandbox on Linux keeps empty read-only files where settings could be.
    fn is_placeholder(&self, path: &RepoPath, edit: &Edit) -> bool {
        match (edit.before, edit.after) {
            (None, Some(_)) => {
                let file = join(self.checkout.root(), path.as_bytes()).symlink_metadata();
                file.is_ok_and(|file| {
                    file.is_file() && file.len() == 0 && file.permissions().readonly()
                })
            }
            // Its permissions went with it, so it is known by its name and by git not having it.
            (Some(_), None) if path.as_bytes().starts_with(b".") => {
                let is_empty = self
                    .files
                    .text(path, edit.before)
                    .is_some_and(|text| text.is_empty());
                is_empty && self.files.repositories.committed(path).is_none()
            }
            _ => false,
        }
    }

    fn activity(
        &self,
        start: &Baseline,
        repository: &Repository,
        trees: &Trees,
        includes_this_one: bool,
    ) -> Activity {
        let environment = self.checkout.environment();
        let state = environment.state();
        // A worktree that a hook has seen has a gate of its own, and one in our state holds a task that is audited.
        let is_seen = |top: &Path| {
            let turns = all_turns(environment)
                .or_log("cannot read the open turns")
                .unwrap_or_default();
            turns.iter().any(|turn| turn.baselines.contains_key(top))
                || Worktree::new(top, state).was_searched_since(start.marks.time)
        };
        let is_unwatched = |top: &Path| !top.starts_with(real_path(state)) && !is_seen(top);
        let reach = Reach {
            includes_this_one,
            is_unwatched: &is_unwatched,
        };
        Activity::since(&start.marks, repository, trees, reach)
    }

    /// Adds what is uncommitted in the worktree at `top`, which the turn has made and no hook has seen.
    fn add_new_worktree(&self, top: &Path, work: &mut Work) {
        let Some(change) = self
            .uncommitted_in(top)
            .or_log("cannot read a new worktree")
        else {
            return;
        };
        let versions = change
            .iter()
            .map(|(path, edit)| (path.clone(), edit.after))
            .collect();
        let known = change
            .iter()
            .map(|(path, edit)| (path.clone(), vec![edit.before, self.snapshot.get(path)]))
            .collect();
        work.places
            .push((format!("the worktree {}", top.display()), versions));
        work.commits.push(Commit { change, known });
    }

    fn uncommitted_in(&self, top: &Path) -> Result<Change> {
        let checkout = Checkout::innermost(self.checkout.environment(), top)?;
        let snapshot = checkout.worktree().snapshot()?;
        let there = Attribution::new(&checkout, &Contract::default(), &snapshot)?;
        let mut change = there.since_commit(None)?;
        change.retain(|path, _| !self.ignored.matches(path));
        for (path, edit) in change.iter() {
            if let (Some(entry), Some(blob)) = (edit.after, there.files.blob(path, edit.after)) {
                self.files.keep(entry.id, blob);
            }
        }
        Ok(change)
    }
}
