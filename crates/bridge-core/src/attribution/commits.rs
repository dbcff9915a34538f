//! What a turn's commits and stashes hold, and which of it was there before.

use std::collections::{BTreeMap, BTreeSet};

use codex_peek_contract::{Change, Commit, Content, Edit, RepoPath};
use gix::ObjectId;

use super::{
    Attribution,
    work::{Span, Work},
};
use crate::{
    git::{Activity, Repository, Trees},
    sys::{OrLog, below},
};

/// The turn's commits and stashes in one repository.
pub(super) struct Commits<'a> {
    pub here: &'a Attribution<'a>,
    pub repository: &'a Repository,
    pub trees: &'a Trees,
    pub activity: &'a Activity,
    /// There is none if the turn's files are gone.
    pub span: Option<&'a Span<'a>>,
}

impl Commits<'_> {
    pub fn add_to(&self, work: &mut Work, earlier_paths: &BTreeSet<RepoPath>) {
        let mut paths = earlier_paths.clone();
        for &sides in &self.activity.commits {
            let change = self.difference(sides);
            paths.extend(change.paths().cloned());
            work.commits.push(self.commit(change, work));
        }
        for (place, commit) in &self.activity.places {
            let versions = paths
                .iter()
                .map(|path| (path.clone(), self.content(Some(*commit), path)));
            work.places.push((place.clone(), versions.collect()));
        }

        work.commits.push(self.commit(self.staged(), work));
        for stash in &self.activity.stashes {
            let tracked = self.difference([Some(stash.base), Some(stash.tracked)]);
            let change: Change = tracked
                .into_iter()
                .chain(self.difference([None, stash.untracked]))
                .collect();
            let versions = change.iter().map(|(path, edit)| (path.clone(), edit.after));
            work.places.push(("the stash".into(), versions.collect()));
            work.commits.push(self.commit(change, work));
        }
    }

    /// What the turn has staged and then changed again in the files. The user's next commit would have it.
    fn staged(&self) -> Change {
        let Some(span) = self.span else {
            return Change::default();
        };
        let is_in_files = |path: &RepoPath, entry| self.here.snapshot.get(path) == Some(entry);
        let staged =
            self.trees
                .staged_since(&self.repository.prefix, span.start.marks.time, is_in_files);

        let mut edits = Vec::new();
        for (path, entry) in staged.or_log("cannot read the index").unwrap_or_default() {
            let before = self.content(self.trees.head(), &path);
            edits.push((
                path,
                Edit {
                    before,
                    after: Some(entry),
                },
            ));
        }
        edits.into_iter().collect()
    }

    /// `change`, with the versions whose lines are not new.
    fn commit(&self, mut change: Change, work: &Work) -> Commit {
        change.retain(|path, edit| {
            !self.here.ignored.matches(path) && work.change.get(path) != Some(edit)
        });

        let mut known = BTreeMap::new();
        for (path, edit) in change.iter() {
            let mut versions = vec![self.started_from(path, edit)];
            versions.extend(self.span.map(|span| self.at_start(span, path)));
            versions.extend(
                self.activity
                    .sources
                    .iter()
                    .map(|&source| self.content(Some(source), path)),
            );
            // If the files have this version, all in it that is not the turn's edit of them came from others.
            if self.span.is_some()
                && !self.activity.moves_head
                && self.here.snapshot.get(path) == edit.after
            {
                versions.push(work.change.get(path).map_or(edit.after, |own| own.before));
            }
            known.insert(path.clone(), versions);
        }
        Commit { change, known }
    }

    /// The version of `path` that the turn found, with the user's uncommitted edits. If the turn made `edit` on
    /// another commit's version of the file, it is that version.
    fn started_from(&self, path: &RepoPath, edit: &Edit) -> Content {
        let Some(span) = self.span else {
            return edit.before;
        };
        let first_head = self
            .here
            .files
            .repositories
            .head_at(&span.start.marks, self.repository);
        let is_elsewhere = edit.before != self.content(first_head, path)
            && self
                .activity
                .sources
                .iter()
                .any(|&source| self.content(Some(source), path) == edit.before);
        if is_elsewhere {
            edit.before
        } else {
            self.at_start(span, path)
        }
    }

    fn at_start(&self, span: &Span<'_>, path: &RepoPath) -> Content {
        match span
            .start
            .unseen
            .as_ref()
            .and_then(|unseen| unseen.get(path))
        {
            Some(edit) => edit.before,
            None => span.files.get(path),
        }
    }

    fn difference(&self, sides: [Option<ObjectId>; 2]) -> Change {
        let difference = self.trees.difference(&self.repository.prefix, sides);
        let (edits, _) = difference
            .or_log("cannot read a commit")
            .unwrap_or_default();
        edits.into_iter().collect()
    }

    fn content(&self, commit: Option<ObjectId>, path: &RepoPath) -> Content {
        let inner = below(&self.repository.prefix, path.as_bytes())?;
        self.trees
            .content(commit, inner)
            .or_log("cannot read a commit")?
    }
}
