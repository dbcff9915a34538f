//! How HEAD has moved since some moment.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::{Content, RepoPath};
use gix::ObjectId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::{
    GitDirs, Repositories, Repository, Trees, ask, commit, references::may_have_moved,
    stashes::stash_ids,
};
use crate::sys::{OrLog, files};

/// How each repository stood at one moment, above all how long each HEAD's reflog was. The times in a reflog are whole seconds, which is too coarse to
/// tell which entries came later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub time: Timestamp,
    /// By git directory: bytes of the log, or entries for a reftable.
    lengths: BTreeMap<String, u64>,
    /// By git directory: the newest table of its reftable. Counting entries takes a process, so a length is used again
    /// for as long as this stays the same.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tables: BTreeMap<String, String>,
    /// By the directory that all worktrees share: the newest entries of the stash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    stashes: BTreeMap<String, Vec<String>>,
    /// By git directory: the commit that an unfinished merge or cherry-pick was bringing in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    merging: BTreeMap<String, String>,
}

/// One entry of HEAD's reflog.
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

    /// Whether this move created the commit `new`.
    pub fn makes_commit(&self) -> bool {
        self.is_commit()
            || self.has_stage(&["pick", "reword", "edit", "squash", "fixup", "continue"])
    }

    /// Whether someone may have written lines into the commit `new`. A plain pick or merge only repeats old ones.
    pub fn may_add_lines(&self) -> bool {
        let is_plain_pick = self.command() == "cherry-pick" || self.has_stage(&["pick", "reword"]);
        self.makes_commit() && !is_plain_pick
    }

    /// Whether git made the merge commit `new` by itself.
    pub fn is_merge(&self) -> bool {
        matches!(self.command(), "merge" | "pull") && self.detail.starts_with("Merge made")
    }

    pub fn leaves_detached_commit(&self) -> bool {
        self.command() == "checkout"
            && self
                .detail
                .starts_with(&format!("moving from {} ", self.old))
    }

    /// In a repository that it shares with git, jj notes every move of HEAD with these same words.
    pub fn is_by_jj(&self) -> bool {
        self.action == "export from jj"
    }

    /// For the end of a rebase, where the branch was before it, if the branch has not moved since.
    pub fn branch_before(&self, trees: &Trees) -> Option<ObjectId> {
        let branch = self.detail.strip_prefix("returning to ")?;
        if commit(&trees.repository, branch) != Some(self.new) {
            return None;
        }
        commit(&trees.repository, &format!("{branch}@{{1}}"))
    }

    pub fn is_commit(&self) -> bool {
        ["commit", "cherry-pick", "revert", "am"].contains(&self.command())
    }
}

impl Marks {
    /// The marks as of `time`, which is now. Any earlier marks in the file `cache` spare it some work.
    pub fn now(repositories: &[Repository], time: Timestamp, cache: &Path) -> Self {
        if !repositories
            .iter()
            .any(|repository| repository.dirs.has_reftable())
        {
            return Self::default().renewed(repositories, time);
        }
        let earlier: Self = files::load(cache)
            .or_log("cannot read the last marks")
            .flatten()
            .unwrap_or_default();
        let marks = earlier.renewed(repositories, time);
        if marks.tables != earlier.tables {
            files::save(cache, &marks).or_log("cannot keep the marks");
        }
        marks
    }

    fn renewed(&self, repositories: &[Repository], time: Timestamp) -> Self {
        let mut marks = Self {
            time,
            ..Self::default()
        };
        for Repository { dirs, .. } in repositories {
            for git in git_dirs(dirs) {
                // The table is read first. If it then changes, the length is counted again next time.
                if let Some(table) = newest_table(&git, dirs) {
                    marks.tables.insert(name_of(&git), table);
                }
                marks
                    .lengths
                    .insert(name_of(&git), self.length_now(&git, dirs));
            }
            let stashes: Vec<_> = stash_ids(dirs).iter().map(ToString::to_string).collect();
            if !stashes.is_empty() {
                marks.stashes.insert(name_of(&dirs.common), stashes);
            }
            if let Some(commit) = unfinished_merge(dirs) {
                marks.merging.insert(name_of(&dirs.git), commit.to_string());
            }
        }
        marks
    }

    fn length_now(&self, git: &Path, dirs: &GitDirs) -> u64 {
        let name = name_of(git);
        if let Some(table) = self.tables.get(&name)
            && newest_table(git, dirs).as_ref() == Some(table)
            && let Some(length) = self.lengths.get(&name)
        {
            return *length;
        }
        log_length(git, dirs)
    }

    pub(super) fn stashes(&self, dirs: &GitDirs) -> Vec<ObjectId> {
        let ids = self
            .stashes
            .get(&name_of(&dirs.common))
            .into_iter()
            .flatten();
        ids.flat_map(|id| id.parse()).collect()
    }

    pub(super) fn unfinished_merge(&self, dirs: &GitDirs) -> Option<ObjectId> {
        self.merging.get(&name_of(&dirs.git))?.parse().ok()
    }

    /// The tops of the worktrees that it knows, and that still exist.
    pub fn worktrees(&self) -> impl Iterator<Item = PathBuf> {
        self.lengths
            .keys()
            .filter_map(|git| GitDirs::top_of(Path::new(git)))
    }

    /// The marks that `repositories` would have had when `self` was taken.
    pub fn extended_to(&self, repositories: &[Repository]) -> Self {
        let mut marks = self.renewed(repositories, self.time);
        marks.tables.clone_from(&self.tables);
        // An entry that was stashed since then is not from before.
        marks.stashes.clone_from(&self.stashes);
        marks.merging.clone_from(&self.merging);
        for (git, length) in &mut marks.lengths {
            if let Some(known) = self.lengths.get(git) {
                *length = *known;
            } else if let Some(earlier) = log_length_at(Path::new(git), self.time) {
                *length = earlier;
            }
        }
        marks
    }

    /// Whether a commit, a stash or a worktree may have been made in one of `repositories` since.
    pub fn are_outdated(&self, repositories: &[Repository]) -> bool {
        repositories.iter().any(|Repository { dirs, .. }| {
            self.lengths.get(&name_of(&dirs.git)) != Some(&self.length_now(&dirs.git, dirs))
                || git_dirs(dirs).any(|git| !self.knows(&git))
                || may_have_moved(dirs, self.time)
        })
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
        let added = self.length_now(git, dirs).saturating_sub(mark);
        if added == 0 {
            Vec::new()
        } else if dirs.has_reftable() {
            moves_in_reftable(git, added)
        } else {
            moves_in_log_file(git, mark)
        }
    }
}

fn name_of(git: &Path) -> String {
    git.to_string_lossy().into_owned()
}

/// The commit that a merge or a cherry-pick is bringing in, while it waits for its conflicts to be resolved.
pub(super) fn unfinished_merge(dirs: &GitDirs) -> Option<ObjectId> {
    ["MERGE_HEAD", "CHERRY_PICK_HEAD"].iter().find_map(|name| {
        // Nearly always there is no such file.
        let text = std::fs::read_to_string(dirs.git.join(name)).ok()?;
        text.lines().next()?.parse().ok()
    })
}

/// The last `count` moves, oldest first. If git fails, there are none.
fn moves_in_reftable(git: &Path, count: u64) -> Vec<Move> {
    // Git prints only where each move ended, so one more entry is needed to tell where the first began.
    let limit = format!("-{}", count + 1);
    let arguments = [
        "log",
        "-g",
        "--no-show-signature",
        "--format=%H %gs",
        &limit,
        "HEAD",
        "--",
    ];
    let log = ask(git, &arguments).unwrap_or_default();

    let mut newest_first: Vec<(ObjectId, &str)> = Vec::new();
    for line in log.lines() {
        if let Some((id, message)) = line.split_once(' ')
            && let Ok(id) = id.parse()
        {
            newest_first.push((id, message));
        }
    }

    let mut moves = Vec::new();
    for pair in newest_first.windows(2).rev() {
        let (new, message) = pair[0];
        let (old, _) = pair[1];
        moves.push(Move::new(old, new, message));
    }
    moves
}

/// The moves from byte `offset` of the log on. Lines that cannot be parsed are skipped.
fn moves_in_log_file(git: &Path, offset: u64) -> Vec<Move> {
    let mut log = Vec::new();
    if let Err(error) = read_from(&git.join("logs/HEAD"), offset, &mut log) {
        debug!(?git, %error, "cannot read the reflog");
    }

    let mut moves = Vec::<Move>::new();
    for line in gix::refs::file::log::iter::forward(&log).flatten() {
        let message = line.message.to_str_lossy();
        let mut step = Move::new(line.previous_oid(), line.new_oid(), &message);
        // When jj detaches HEAD from a branch, it does not note where HEAD was.
        if step.is_by_jj() && step.old.is_null() {
            let previous = moves.last().map(|previous| previous.new);
            step.old = previous
                .or_else(|| head_before(git, offset))
                .unwrap_or(step.old);
        }
        moves.push(step);
    }
    moves
}

/// Where the last entry before byte `offset` of the log has left HEAD.
fn head_before(git: &Path, offset: u64) -> Option<ObjectId> {
    let log = std::fs::read(git.join("logs/HEAD")).or_log("cannot read the reflog")?;
    let line = log
        .get(..offset as usize)?
        .lines_with_terminator()
        .next_back()?;
    let entry = gix::refs::file::log::iter::forward(line).flatten().next()?;
    Some(entry.new_oid())
}

fn read_from(path: &Path, offset: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    file.read_to_end(buffer)
}

impl Repositories<'_> {
    /// The commit that HEAD was at when `marks` were taken.
    pub fn head_at(&self, marks: &Marks, repository: &Repository) -> Option<ObjectId> {
        let dirs = &repository.dirs;
        if marks.knows(&dirs.git)
            && let Some(first) = marks.moves(&dirs.git, dirs).first()
        {
            return Some(first.old);
        }
        self.trees(repository)?.head()
    }

    /// The same, but only if that is certain. Without a reflog, HEAD may since have moved to the turn's own commit.
    pub fn first_head(&self, marks: &Marks, repository: &Repository) -> Option<ObjectId> {
        let has_log = marks
            .lengths
            .get(&name_of(&repository.dirs.git))
            .is_some_and(|length| *length > 0);
        if has_log {
            self.head_at(marks, repository)
        } else {
            None
        }
    }

    /// What `path` holds in the commit that is checked out.
    pub fn committed(&self, path: &RepoPath) -> Content {
        let (repository, path) = self.around(path.as_bytes())?;
        let trees = self.trees(repository)?;
        trees
            .content(trees.head(), path)
            .or_log("cannot read HEAD")?
    }
}

/// The git directories of all the worktrees of a repository.
pub(super) fn git_dirs(dirs: &GitDirs) -> impl Iterator<Item = PathBuf> + use<> {
    [dirs.common.clone()]
        .into_iter()
        .chain(files::list(&dirs.common.join("worktrees")).unwrap_or_default())
}

/// How long the log was at `time`, to the second. The entry that made the worktree always counts as earlier.
fn log_length_at(git: &Path, time: Timestamp) -> Option<u64> {
    let is_earlier = |line: &&[u8]| {
        let entry = gix::refs::file::log::iter::forward(line).flatten().next();
        entry.is_none_or(|entry| {
            entry.previous_oid().is_null() || entry.signature.seconds() < time.as_second()
        })
    };
    let log = std::fs::read(git.join("logs/HEAD")).ok()?;
    let earlier = log.lines_with_terminator().take_while(is_earlier);
    Some(earlier.map(|line| line.len() as u64).sum())
}

/// The name of the last table that was added to the reftable in `git`, which any change of its HEAD does.
fn newest_table(git: &Path, dirs: &GitDirs) -> Option<String> {
    if !dirs.has_reftable() {
        return None;
    }
    // Without the list, the entries are counted each time.
    let list = std::fs::read_to_string(git.join("reftable/tables.list")).ok()?;
    list.lines().last().map(str::to_owned)
}

/// The length of HEAD's reflog in bytes, or in entries for a reftable. A log that cannot be read counts as empty.
fn log_length(git: &Path, dirs: &GitDirs) -> u64 {
    if dirs.has_reftable() {
        let count = ask(git, &["rev-list", "--count", "-g", "HEAD", "--"]).unwrap_or_default();
        return count.trim().parse().unwrap_or(0);
    }
    git.join("logs/HEAD")
        .metadata()
        .map_or(0, |metadata| metadata.len())
}
