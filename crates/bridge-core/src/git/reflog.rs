//! How HEAD has moved since some moment.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::{Content, RepoPath};
use gix::ObjectId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{GitDirs, Repositories, Repository, Trees, ask, commit};
use crate::sys::files;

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
    /// The rest of it.
    pub detail: String,
}

impl Move {
    fn new(old: ObjectId, new: ObjectId, message: &str) -> Self {
        let (action, detail) = message
            .split_once(": ")
            .unwrap_or((message.trim_end_matches(':'), ""));
        Self {
            old,
            new,
            action: action.into(),
            detail: detail.into(),
        }
    }

    pub fn command(&self) -> &str {
        self.action.split(' ').next().unwrap_or_default()
    }

    /// Whether it is one of these stages of a rebase.
    pub fn has_stage(&self, stages: &[&str]) -> bool {
        let stage = self
            .action
            .strip_suffix(')')
            .and_then(|action| action.rsplit_once('('));
        matches!(self.command(), "rebase" | "pull")
            && stage.is_some_and(|(_, stage)| stages.contains(&stage))
    }

    /// Whether `new` came into being by it.
    pub fn makes_commit(&self) -> bool {
        self.is_commit()
            || self.has_stage(&["pick", "reword", "edit", "squash", "fixup", "continue"])
    }

    /// For the end of a rebase, where the branch was before it, if the branch has not moved since.
    pub fn branch_before(&self, trees: &Trees) -> Option<ObjectId> {
        let (branch, at) = (self.detail.strip_prefix("returning to ")?, |name: &str| {
            commit(&trees.repository, name)
        });
        (at(branch) == Some(self.new)).then(|| at(&format!("{branch}@{{1}}")))?
    }

    pub fn is_commit(&self) -> bool {
        ["commit", "cherry-pick", "revert", "am"].contains(&self.command())
    }
}

impl Marks {
    pub fn now(repositories: &[Repository], time: Timestamp) -> Self {
        let logs = repositories.iter().flat_map(|repository| {
            git_dirs(&repository.dirs).map(move |git| (git, &repository.dirs))
        });
        Self {
            time,
            lengths: logs
                .map(|(git, dirs)| (git.to_string_lossy().into_owned(), length(&git, dirs)))
                .collect(),
        }
    }

    /// The marks that `repositories` would have had when `self` was taken.
    pub fn extended_to(&self, repositories: &[Repository]) -> Self {
        let mut marks = Self::now(repositories, self.time);
        for (git, length) in &mut marks.lengths {
            *length = self
                .lengths
                .get(git)
                .copied()
                .or_else(|| length_at(Path::new(git), self.time))
                .unwrap_or(*length);
        }
        marks
    }

    /// Whether a worktree has been added to one of `repositories`.
    pub fn misses_worktree(&self, repositories: &[Repository]) -> bool {
        repositories
            .iter()
            .flat_map(|repository| git_dirs(&repository.dirs))
            .any(|git| !self.knows(&git))
    }

    pub fn knows(&self, git: &Path) -> bool {
        self.lengths.contains_key(&*git.to_string_lossy())
    }

    /// The moves of the HEAD in `git` since these marks, oldest first. A log that was pruned meanwhile gives none.
    pub(super) fn moves(&self, git: &Path, dirs: &GitDirs) -> Vec<Move> {
        let mark = self
            .lengths
            .get(&*git.to_string_lossy())
            .copied()
            .unwrap_or(0);
        let added = length(git, dirs).saturating_sub(mark);
        if added == 0 {
            Vec::new()
        } else if dirs.has_reftable() {
            let log = ask(
                git,
                &[
                    "log",
                    "-g",
                    "--no-show-signature",
                    "--format=%H %gs",
                    &format!("-{}", added + 1),
                    "HEAD",
                    "--",
                ],
            )
            .unwrap_or_default();
            let entries = log.lines().filter_map(|line| {
                line.split_once(' ')
                    .and_then(|(id, message)| Some((id.parse().ok()?, message)))
            });
            let entries: Vec<(ObjectId, _)> = entries.collect();
            entries
                .windows(2)
                .rev()
                .map(|pair| Move::new(pair[1].0, pair[0].0, pair[0].1))
                .collect()
        } else {
            let mut log = Vec::new();
            let _ = File::open(git.join("logs/HEAD")).and_then(|mut file| {
                file.seek(SeekFrom::Start(mark))
                    .and_then(|_| file.read_to_end(&mut log))
            });
            let lines = gix::refs::file::log::iter::forward(&log).flatten();
            lines
                .map(|line| {
                    Move::new(
                        line.previous_oid(),
                        line.new_oid(),
                        &line.message.to_str_lossy(),
                    )
                })
                .collect()
        }
    }
}

impl Repositories<'_> {
    /// The commit that HEAD was at when `marks` were taken.
    pub fn head_at(&self, marks: &Marks, repository: &Repository) -> Option<ObjectId> {
        let dirs = &repository.dirs;
        let first = marks
            .knows(&dirs.git)
            .then(|| marks.moves(&dirs.git, dirs).into_iter().next())
            .flatten();
        first
            .map(|step| step.old)
            .or_else(|| self.trees(repository)?.head())
    }

    /// What `path` held in that commit.
    pub fn committed_at(&self, marks: &Marks, path: &RepoPath) -> Content {
        let (repository, path) = self.around(path.as_bytes())?;
        self.trees(repository)?
            .content(self.head_at(marks, repository), path)
            .ok()?
    }
}

/// The git directories of all the worktrees of a repository.
pub(super) fn git_dirs(dirs: &GitDirs) -> impl Iterator<Item = PathBuf> + use<> {
    [dirs.common.clone()]
        .into_iter()
        .chain(files::list(&dirs.common.join("worktrees")).unwrap_or_default())
}

/// The bytes of the entries before the second of `time`, and of the one that made the worktree.
fn length_at(git: &Path, time: Timestamp) -> Option<u64> {
    let is_earlier = |line: &&[u8]| {
        let entry = gix::refs::file::log::iter::forward(line).flatten().next();
        entry.is_none_or(|entry| {
            entry.previous_oid().is_null() || entry.signature.seconds() < time.as_second()
        })
    };
    let log = std::fs::read(git.join("logs/HEAD")).ok()?;
    Some(
        log.lines_with_terminator()
            .take_while(is_earlier)
            .map(|line| line.len() as u64)
            .sum(),
    )
}

fn length(git: &Path, dirs: &GitDirs) -> u64 {
    if dirs.has_reftable() {
        return ask(git, &["rev-list", "--count", "-g", "HEAD", "--"])
            .ok()
            .and_then(|count| count.trim().parse().ok())
            .unwrap_or(0);
    }
    git.join("logs/HEAD")
        .metadata()
        .map_or(0, |metadata| metadata.len())
}
