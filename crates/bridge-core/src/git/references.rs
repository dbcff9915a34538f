//! Which of a repository's references have moved, told from file times so that a hook need not open it.

use std::path::{Path, PathBuf};

use gix::ObjectId;
use jiff::{SignedDuration, Timestamp};

use super::{GitDirs, Trees, ask};
use crate::sys::OrLog;

/// File times come from a coarse clock, which lags behind ours by less than this.
pub(super) const FILE_TIME_LAG: SignedDuration = SignedDuration::from_millis(20);
/// What is there comes from other repositories, or only names a commit.
const NOT_OWN_WORK: [&str; 4] = ["remotes", "tags", "notes", "prefetch"];
/// How many of the newest branches are looked at, where no file tells which have moved.
const NEWEST_BRANCHES: &str = "--count=50";

pub(super) fn modified(path: &Path) -> Option<Timestamp> {
    // A file that is not there has no time.
    let time = path.metadata().and_then(|file| file.modified()).ok()?;
    Timestamp::try_from(time).ok()
}

pub(super) fn may_be_written_since(path: &Path, start: Timestamp) -> bool {
    modified(path).is_some_and(|time| time.duration_until(start) <= FILE_TIME_LAG)
}

/// Whether a local branch or the stash may have moved since `start`.
pub(super) fn may_have_moved(dirs: &GitDirs, start: Timestamp) -> bool {
    is_packed_since(dirs, start) || !written_since(dirs, start).is_empty()
}

/// The commits of the local references that may have moved since `start`, without the stash.
pub(super) fn moved_tips(trees: &Trees, dirs: &GitDirs, start: Timestamp) -> Vec<ObjectId> {
    let mut tips = Vec::new();
    for file in written_since(dirs, start) {
        if !file.ends_with("refs/stash")
            && let Some(text) = std::fs::read_to_string(&file).or_log("cannot read a reference")
            && let Ok(id) = text.trim().parse::<ObjectId>()
            && trees.has_object(&id)
        {
            tips.push(id);
        }
    }
    if is_packed_since(dirs, start) {
        tips.extend(newest_branches(dirs, &["refs/heads"]));
    }
    tips
}

/// The tips of the newest branches that the arguments of `git for-each-ref` select.
pub(super) fn newest_branches(dirs: &GitDirs, selection: &[&str]) -> Vec<ObjectId> {
    let query = [
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(objectname)",
        NEWEST_BRANCHES,
    ];
    let listed = ask(&dirs.git, &[&query, selection].concat()).or_log("cannot list the branches");
    listed
        .unwrap_or_default()
        .lines()
        .flat_map(str::parse)
        .collect()
}

/// Whether the one file that holds many references has been written.
fn is_packed_since(dirs: &GitDirs, start: Timestamp) -> bool {
    ["packed-refs", "reftable/tables.list"]
        .iter()
        .any(|file| may_be_written_since(&dirs.common.join(file), start))
}

fn written_since(dirs: &GitDirs, start: Timestamp) -> Vec<PathBuf> {
    let top = dirs.common.join("refs");
    let mut files = Vec::new();
    let mut folders = vec![top.clone()];
    while let Some(folder) = folders.pop() {
        // Git renames a reference into place, so an old folder has no new one.
        let is_written = may_be_written_since(&folder, start);
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let is_skipped =
                folder == top && NOT_OWN_WORK.iter().any(|name| entry.file_name() == *name);
            if is_skipped {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if is_written && may_be_written_since(&entry.path(), start) {
                files.push(entry.path());
            }
        }
    }
    files
}
