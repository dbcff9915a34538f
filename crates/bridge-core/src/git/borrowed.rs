//! Other people's work that git puts into the files, or takes out of them, without moving HEAD.

use codex_peek_contract::Content;
use gix::ObjectId;

use super::{
    Activity, GitDirs, Marks, Trees,
    references::{may_be_written_since, newest_branches},
    reflog::unfinished_merge,
    stashes::Stash,
    versions::Versions,
};
use crate::sys::Result;

/// The work that a turn may have moved about, but did not write.
pub(super) struct Borrowed<'a> {
    trees: &'a Trees,
    /// The turn's own entries of the stash, which may hold the user's uncommitted work.
    stashed: &'a [Stash],
    /// The entries from before the turn, and the branches that it may have squashed.
    applicable: Vec<Stash>,
    /// What a merge was bringing in when the turn began, if that merge is over.
    unfinished: Option<Stash>,
}

impl<'a> Borrowed<'a> {
    pub fn new(trees: &'a Trees, dirs: &GitDirs, marks: &Marks, activity: &'a Activity) -> Self {
        let since_head = |tip: ObjectId| {
            Some(Stash {
                base: trees.merge_base(trees.head()?, tip)?,
                tracked: tip,
                untracked: None,
            })
        };

        let stashes = marks.stashes(dirs).into_iter();
        let mut applicable: Vec<_> = stashes.filter_map(|id| Stash::read(trees, id)).collect();
        // This file is the only trace that `git merge --squash` leaves once its result is committed.
        if may_be_written_since(&dirs.git.join("ORIG_HEAD"), marks.time) {
            let mut tips =
                newest_branches(dirs, &["--no-merged=HEAD", "refs/heads", "refs/remotes"]);
            tips.retain(|&tip| !activity.builds_on_own_work(tip, trees));
            applicable.extend(tips.into_iter().filter_map(since_head));
        }

        // `jj edit` puts a commit's content into the files, and only moves HEAD to its parent.
        if dirs.is_shared_with_jj() {
            let mut commits = newest_branches(dirs, &["refs/jj/keep"]);
            commits.retain(|&id| !activity.builds_on_own_work(id, trees));
            applicable.extend(commits.into_iter().filter_map(since_head));
        }

        let was_merging = marks
            .unfinished_merge(dirs)
            .filter(|_| unfinished_merge(dirs).is_none());
        Self {
            trees,
            stashed: &activity.stashes,
            applicable,
            unfinished: was_merging.and_then(since_head),
        }
    }

    /// What `path` may have gone back to from `content` without anything being lost: by a stash, or by giving up a merge.
    pub fn taken_out(&self, path: &[u8], content: Content) -> Result<Vec<Content>> {
        let mut starts = Vec::new();
        for stash in self.stashed {
            let edit = stash.edit(self.trees, path)?;
            if edit.after == content {
                starts.push(edit.before);
            }
        }
        if let Some(merge) = &self.unfinished {
            let edit = merge.edit(self.trees, path)?;
            if edit.before != edit.after {
                starts.push(self.trees.content(self.trees.head(), path)?);
            }
        }
        Ok(starts)
    }

    /// What `path` would hold if a stash or a branch had been applied to `content`.
    pub fn put_in(
        &self,
        path: &[u8],
        content: Content,
        versions: Versions<'_>,
    ) -> Result<Vec<Content>> {
        let mut starts = Vec::new();
        for work in &self.applicable {
            let edit = work.edit(self.trees, path)?;
            // Many branches delete a file, which does not make it theirs when the turn does.
            let is_applicable = edit.after.is_some() || edit.before == content;
            if edit.before != edit.after && is_applicable {
                starts.extend(versions.merge([edit.before, content, edit.after]));
            }
        }
        Ok(starts)
    }
}
