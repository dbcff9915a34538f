//! The entries of the stash.

use bstr::ByteSlice;
use codex_peek_contract::Edit;
use gix::ObjectId;

use super::{GitDirs, Marks, Trees, ask, authorship::is_later, reflog::git_dirs};
use crate::sys::{OrLog, Result};

/// How many of the newest entries are looked at.
const MAX_ENTRIES: usize = 8;

/// One entry.
pub(crate) struct Stash {
    /// The commit that was checked out.
    pub base: ObjectId,
    /// The tracked files.
    pub tracked: ObjectId,
    /// The untracked files, if they were stashed too.
    pub untracked: Option<ObjectId>,
}

impl Stash {
    pub(super) fn read(trees: &Trees, id: ObjectId) -> Option<Self> {
        let parents = trees.parents(id);
        Some(Self {
            base: *parents.first()?,
            tracked: id,
            untracked: parents.get(2).copied(),
        })
    }

    /// What it does to `path`.
    pub(super) fn edit(&self, trees: &Trees, path: &[u8]) -> Result<Edit> {
        let tracked = trees.content(Some(self.tracked), path)?;
        Ok(Edit {
            before: trees.content(Some(self.base), path)?,
            after: tracked.or(trees.content(self.untracked, path)?),
        })
    }
}

/// The ids of the newest entries, newest first.
pub(super) fn stash_ids(dirs: &GitDirs) -> Vec<ObjectId> {
    if dirs.has_reftable() {
        // Git fails if there is no stash.
        let listed = ask(&dirs.git, &["rev-list", "-g", "refs/stash", "--"]).unwrap_or_default();
        return listed
            .lines()
            .take(MAX_ENTRIES)
            .flat_map(str::parse)
            .collect();
    }
    // Most repositories have no such file.
    let log = std::fs::read(dirs.common.join("logs/refs/stash")).unwrap_or_default();
    let lines = log.lines_with_terminator().rev().take(MAX_ENTRIES);
    let entries = lines
        .flat_map(gix::refs::file::log::iter::forward)
        .flatten();
    entries.map(|entry| entry.new_oid()).collect()
}

/// The entries that this worktree has made since `marks`, oldest first.
pub(super) fn stashed_since(trees: &Trees, dirs: &GitDirs, marks: &Marks) -> Vec<Stash> {
    let earlier = marks.stashes(dirs);
    let mut stashes = Vec::new();
    for id in stash_ids(dirs).into_iter().rev() {
        let Some(commit) = trees
            .repository
            .find_commit(id)
            .or_log("cannot read a stash")
        else {
            continue;
        };
        let is_new = !earlier.contains(&id)
            && commit
                .time()
                .is_ok_and(|time| is_later(trees, id, time.seconds, marks.time));
        if is_new && !is_from_another_worktree(commit.message_raw_sloppy(), dirs) {
            stashes.extend(Stash::read(trees, id));
        }
    }
    stashes
}

/// All worktrees share the stash. An entry's message starts like `On main:`, and a branch has only one worktree.
fn is_from_another_worktree(message: &[u8], dirs: &GitDirs) -> bool {
    let start = message.split_str(":").next().unwrap_or_default();
    let Some(branch) = start.fields().last() else {
        return false;
    };
    let head = [b"ref: refs/heads/", branch].concat();
    let mut others = git_dirs(dirs).filter(|git| *git != dirs.git);
    others.any(|git| std::fs::read(git.join("HEAD")).is_ok_and(|text| text.trim_end() == head))
}
