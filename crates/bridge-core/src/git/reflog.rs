//! How HEAD has moved since some moment.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use gix::ObjectId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{GitDirs, ask};
use crate::{Snapshot, files};

/// How long each HEAD's reflog was at one moment. Its own times are too coarse to tell what came after.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub time: Timestamp,
    /// By git directory: bytes of the log, or entries for a reftable.
    lengths: BTreeMap<String, u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Move {
    pub old: ObjectId,
    pub new: ObjectId,
    /// The reflog's message up to the colon, such as `pull --rebase (start)`.
    pub action: String,
}

impl Move {
    /// Whether it only brings in what other commits hold. A rebase that stopped for a conflict holds new work too.
    pub fn is_import(&self) -> bool {
        let command = self.action.split(' ').next().unwrap_or_default();
        matches!(command, "checkout" | "pull" | "merge" | "rebase") && !self.action.ends_with("(continue)")
    }

    pub fn is_commit(&self) -> bool {
        ["commit", "cherry-pick", "revert", "am"].contains(&self.action.split(' ').next().unwrap_or_default())
    }
}

impl Marks {
    pub fn now(snapshot: &Snapshot, time: Timestamp) -> Self {
        let logs = snapshot
            .repositories()
            .iter()
            .flat_map(|repository| git_dirs(&repository.dirs).map(move |git| (git, &repository.dirs)));
        Self {
            time,
            lengths: logs.map(|(git, dirs)| (git.to_string_lossy().into_owned(), length(&git, dirs))).collect(),
        }
    }

    pub(super) fn knows(&self, git: &Path) -> bool {
        self.lengths.contains_key(&*git.to_string_lossy())
    }

    /// The moves of the HEAD in `git` since these marks, oldest first. A log that was pruned meanwhile gives none.
    pub(super) fn moves(&self, git: &Path, dirs: &GitDirs) -> Vec<Move> {
        let mark = self.lengths.get(&*git.to_string_lossy()).copied().unwrap_or(0);
        let added = length(git, dirs).saturating_sub(mark);
        let action = |message: &str| message.split(':').next().unwrap_or_default().to_owned();
        if added == 0 {
            Vec::new()
        } else if dirs.has_reftable() {
            let log = ask(
                git,
                &["log", "-g", "--no-show-signature", "--format=%H %gs", &format!("-{}", added + 1), "HEAD", "--"],
            )
            .unwrap_or_default();
            let entries = log
                .lines()
                .filter_map(|line| line.split_once(' ').and_then(|(id, message)| Some((id.parse().ok()?, message))));
            let entries: Vec<(ObjectId, _)> = entries.collect();
            entries
                .windows(2)
                .rev()
                .map(|pair| Move { old: pair[1].0, new: pair[0].0, action: action(pair[0].1) })
                .collect()
        } else {
            let mut log = Vec::new();
            let _ = File::open(git.join("logs/HEAD"))
                .and_then(|mut file| file.seek(SeekFrom::Start(mark)).and_then(|_| file.read_to_end(&mut log)));
            let lines = gix::refs::file::log::iter::forward(&log).flatten();
            lines
                .map(|line| Move {
                    old: line.previous_oid(),
                    new: line.new_oid(),
                    action: action(&line.message.to_str_lossy()),
                })
                .collect()
        }
    }
}

/// The git directories of all the worktrees of a repository.
pub(super) fn git_dirs(dirs: &GitDirs) -> impl Iterator<Item = PathBuf> + use<> {
    [dirs.common.clone()].into_iter().chain(files::list(&dirs.common.join("worktrees")).unwrap_or_default())
}

fn length(git: &Path, dirs: &GitDirs) -> u64 {
    if dirs.has_reftable() {
        return ask(git, &["rev-list", "--count", "-g", "HEAD", "--"])
            .ok()
            .and_then(|count| count.trim().parse().ok())
            .unwrap_or(0);
    }
    git.join("logs/HEAD").metadata().map_or(0, |metadata| metadata.len())
}
