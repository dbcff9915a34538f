//! Which files each recent commit changed, under the names that they have now.

use std::{collections::HashMap, path::Path};

use codex_peek_rollout::map_in_parallel;
use gix::{
    ObjectId,
    diff::tree::{Recorder, State, recorder::Change},
    objs::FindExt,
};
use serde::{Deserialize, Serialize};

use super::renames::{self, File, Rename};
use crate::{
    git,
    sys::{Error, OrLog, Result},
};

/// How many commits are read, not counting merges.
pub(super) const DEPTH: usize = 500;
/// A commit of more files is a reformatting, an import or a move, and says nothing about which belong together.
pub(super) const MAX_COMMIT_FILES: usize = 30;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Commit {
    pub id: String,
    pub time: i64,
    /// The files that it changed. Empty if there are more than [`MAX_COMMIT_FILES`].
    pub paths: Vec<String>,
    pub renames: Vec<Rename>,
}

/// A commit whose trees have yet to be compared.
struct UnreadCommit {
    id: String,
    time: i64,
    parent_tree: ObjectId,
    tree: ObjectId,
}

/// The newest commits from `head`, newest first. Those in `known` are not read again.
pub(super) fn read(
    root: &Path,
    head: ObjectId,
    depth: usize,
    known: Vec<Commit>,
) -> Result<Vec<Commit>> {
    let failed = |error: gix::Error| Error::git(root, error);
    let repository = open_with_cache(root)?;
    let sorting = gix::revision::walk::Sorting::ByCommitTime(Default::default());
    let walk = repository
        .rev_walk([head])
        .sorting(sorting)
        .all()
        .map_err(failed)?;
    // Merges are skipped. So are the first commit and the edge of a shallow clone, which have no parent to compare with.
    // A commit that cannot be read ends the history there.
    let commits = walk
        .map_while(Result::ok)
        .filter(|info| info.parent_ids.len() == 1)
        .take(depth);

    let mut known: HashMap<_, _> = known
        .into_iter()
        .map(|commit| (commit.id.clone(), commit))
        .collect();
    let mut ids = Vec::new();
    let mut unread = Vec::new();
    for info in commits {
        let id = info.id.to_string();
        if !known.contains_key(&id)
            && let Some(parent_tree) = tree_of(&repository, info.parent_ids[0])
            && let Some(tree) = tree_of(&repository, info.id)
        {
            unread.push(UnreadCommit {
                id: id.clone(),
                time: info.commit_time(),
                parent_tree,
                tree,
            });
        }
        ids.push(id);
    }

    // Consecutive commits share trees, so each thread takes one long batch to make use of its cache.
    let batch_size = unread.len().div_ceil(3).max(8);
    let batches: Vec<_> = unread.chunks(batch_size).collect();
    for batch in map_in_parallel(&batches, |batch| read_batch(root, batch)) {
        for commit in batch? {
            known.insert(commit.id.clone(), commit);
        }
    }
    Ok(ids.iter().filter_map(|id| known.remove(id)).collect())
}

/// Returns `None` if a shallow or partial clone lacks the commit.
fn tree_of(repository: &gix::Repository, commit: ObjectId) -> Option<ObjectId> {
    let commit = repository.find_commit(commit).ok()?;
    let tree = commit.tree_id().ok()?;
    Some(tree.detach())
}

fn read_batch(root: &Path, batch: &[UnreadCommit]) -> Result<Vec<Commit>> {
    let repository = open_with_cache(root)?;
    let commits = batch
        .iter()
        .filter_map(|commit| read_commit(&repository, commit));
    Ok(commits.collect())
}

/// The cache pays because each commit and tree is needed twice: for itself, and as the parent of the next.
fn open_with_cache(root: &Path) -> Result<gix::Repository> {
    let mut repository = git::open(root)?;
    repository.object_cache_size(4 << 20);
    Ok(repository)
}

/// Returns `None` if a shallow or partial clone lacks one of the trees.
fn read_commit(repository: &gix::Repository, commit: &UnreadCommit) -> Option<Commit> {
    let objects = &repository.objects;
    let mut before_buffer = Vec::new();
    let mut after_buffer = Vec::new();
    let before = objects
        .find_tree_iter(&commit.parent_tree, &mut before_buffer)
        .or_log("cannot read a tree")?;
    let after = objects
        .find_tree_iter(&commit.tree, &mut after_buffer)
        .or_log("cannot read a tree")?;
    let mut recorder = Recorder::default();
    gix::diff::tree(before, after, State::default(), objects, &mut recorder)
        .or_log("cannot compare two trees")?;

    let mut paths = Vec::new();
    let mut added = Vec::new();
    let mut deleted = Vec::new();
    for change in recorder.records {
        match change {
            Change::Addition {
                entry_mode,
                oid,
                path,
                ..
            } if entry_mode.is_blob() => added.push(File {
                path: path_text(&path),
                id: oid,
            }),
            Change::Deletion {
                entry_mode,
                oid,
                path,
                ..
            } if entry_mode.is_blob() => deleted.push(File {
                path: path_text(&path),
                id: oid,
            }),
            Change::Modification {
                entry_mode, path, ..
            } if entry_mode.is_blob() => paths.push(path_text(&path)),
            _ => {}
        }
    }

    // A renamed file is listed once, under its new path.
    paths.extend(added.iter().map(|file| file.path.clone()));
    let renames = renames::find(repository, &mut deleted, added);
    paths.extend(deleted.into_iter().map(|file| file.path));
    if paths.len() > MAX_COMMIT_FILES {
        paths = Vec::new();
    }
    Some(Commit {
        id: commit.id.clone(),
        time: commit.time,
        paths,
        renames,
    })
}

fn path_text(path: &[u8]) -> String {
    codex_peek_contract::RepoPath::from(path.to_vec()).to_string()
}

/// Each commit's time and paths, with every later rename applied. `commits` must be newest first.
pub(super) fn under_current_names(commits: &[Commit]) -> Vec<(i64, Vec<&str>)> {
    let mut current_names = HashMap::<&str, &str>::new();
    let mut history = Vec::with_capacity(commits.len());
    for commit in commits {
        let current_name = |path| current_names.get(path).copied().unwrap_or(path);
        let paths = commit
            .paths
            .iter()
            .map(|path| current_name(path.as_str()))
            .collect();
        history.push((commit.time, paths));

        // A commit's renames happen at once, so all are resolved before any is recorded.
        let renames: Vec<_> = commit
            .renames
            .iter()
            .map(|(old, new)| (old.as_str(), current_name(new.as_str())))
            .collect();
        current_names.extend(renames);
    }
    history
}
