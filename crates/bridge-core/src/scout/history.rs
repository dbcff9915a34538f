//! Which files each recent commit changed, under the names that they have now.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use bstr::ByteSlice;
use codex_peek_rollout::map_in_parallel;
use gix::{
    ObjectId,
    diff::tree::{Recorder, State, recorder::Change},
    objs::FindExt,
};
use serde::{Deserialize, Serialize};

use crate::{
    git,
    sys::{Error, Result},
};

/// How many commits are read, merges aside.
pub(super) const DEPTH: usize = 500;
/// A commit of more files is a reformatting, an import or a move, and links nothing.
pub(super) const BULK: usize = 30;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Commit {
    pub id: String,
    pub time: i64,
    /// None for a bulk commit.
    pub paths: Vec<String>,
    /// From the old name to the new.
    pub renames: Vec<(String, String)>,
}

/// The newest commits from `head`, newest first. Those in `known` are not read again.
pub(super) fn read(
    root: &Path,
    head: ObjectId,
    depth: usize,
    known: Vec<Commit>,
) -> Result<Vec<Commit>> {
    let failed = |error: gix::Error| Error::git(root, error);
    let repository = with_cache(root)?;
    let sorting = gix::revision::walk::Sorting::ByCommitTime(Default::default());
    let walk = repository
        .rev_walk([head])
        .sorting(sorting)
        .all()
        .map_err(failed)?;
    // The first commit, like the edge of a shallow clone, has nothing to differ from.
    let steps = walk
        .map_while(Result::ok)
        .filter(|info| info.parent_ids.len() == 1)
        .take(depth);
    let mut known: HashMap<_, _> = known
        .into_iter()
        .map(|commit| (commit.id.clone(), commit))
        .collect();
    let tree = |commit| {
        Some(
            repository
                .find_commit(commit)
                .ok()?
                .tree_id()
                .ok()?
                .detach(),
        )
    };
    let (mut ids, mut missing) = (Vec::new(), Vec::new());
    for info in steps {
        let id = info.id.to_string();
        if !known.contains_key(&id)
            && let (Some(before), Some(after)) = (tree(info.parent_ids[0]), tree(info.id))
        {
            missing.push((id.clone(), info.commit_time(), [before, after]));
        }
        ids.push(id);
    }
    // Neighbours share their trees, so each thread takes a long run of them.
    let runs: Vec<_> = missing.chunks(missing.len().div_ceil(3).max(8)).collect();
    for run in map_in_parallel(&runs, |run| {
        let repository = with_cache(root)?;
        let read = run.iter().filter_map(|(id, time, trees)| {
            Some(Commit {
                id: id.clone(),
                time: *time,
                ..changes(&repository, *trees)?
            })
        });
        Ok::<Vec<_>, Error>(read.collect())
    }) {
        known.extend(run?.into_iter().map(|commit| (commit.id.clone(), commit)));
    }
    Ok(ids.iter().filter_map(|id| known.remove(id)).collect())
}

/// Each commit and each tree is needed twice: for itself, and for the commit after it.
fn with_cache(root: &Path) -> Result<gix::Repository> {
    let mut repository = git::open(root)?;
    repository.object_cache_size(4 << 20);
    Ok(repository)
}

/// None where a shallow or partial clone lacks a tree.
fn changes(repository: &gix::Repository, [before, after]: [ObjectId; 2]) -> Option<Commit> {
    let (objects, mut recorder, [old, new]) = (
        &repository.objects,
        Recorder::default(),
        &mut [Vec::new(), Vec::new()],
    );
    let (before, after) = (
        objects.find_tree_iter(&before, old).ok()?,
        objects.find_tree_iter(&after, new).ok()?,
    );
    gix::diff::tree(before, after, State::default(), objects, &mut recorder).ok()?;
    let (mut paths, mut added, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    for change in recorder.records {
        match change {
            Change::Addition {
                entry_mode,
                oid,
                path,
                ..
            } if entry_mode.is_blob() => added.push((name(&path), oid)),
            Change::Deletion {
                entry_mode,
                oid,
                path,
                ..
            } if entry_mode.is_blob() => deleted.push((name(&path), oid)),
            Change::Modification {
                entry_mode, path, ..
            } if entry_mode.is_blob() => paths.push(name(&path)),
            _ => {}
        }
    }
    paths.extend(added.iter().map(|(path, _)| path.clone()));
    let renames = renames(repository, &mut deleted, added);
    paths.extend(deleted.into_iter().map(|(path, _)| path));
    Some(Commit {
        paths: if paths.len() > BULK {
            Vec::new()
        } else {
            paths
        },
        renames,
        ..Commit::default()
    })
}

fn name(path: &[u8]) -> String {
    codex_peek_contract::RepoPath::from(path.to_vec()).to_string()
}

type File = (String, ObjectId);

/// Pairs files by their content, then by their name, then by half of their lines. The paired leave `deleted`.
fn renames(
    repository: &gix::Repository,
    deleted: &mut Vec<File>,
    mut added: Vec<File>,
) -> Vec<(String, String)> {
    let mut renames = Vec::new();
    let keys: [fn(&File) -> Vec<u8>; 2] = [
        |(_, id)| id.as_bytes().into(),
        |(path, _)| path.rsplit('/').next().unwrap_or(path).into(),
    ];
    for key in keys {
        // A key that several files have, as an empty file's content or `mod.rs`, tells nothing.
        let mut gone = HashMap::new();
        deleted.iter().for_each(|file| {
            _ = gone
                .entry(key(file))
                .and_modify(|old| *old = None)
                .or_insert(Some(file.0.clone()))
        });
        added.retain(|file| {
            gone.remove(&key(file))
                .flatten()
                .map(|old| renames.push((old, file.0.clone())))
                .is_none()
        });
        let moved: BTreeSet<_> = renames.iter().map(|(old, _)| old).collect();
        deleted.retain(|(path, _)| !moved.contains(path));
    }
    if !(1..=BULK).contains(&deleted.len()) || !(1..=BULK).contains(&added.len()) {
        return renames;
    }
    let text = |(_, id): &File| {
        let is_small = repository
            .find_header(*id)
            .is_ok_and(|header| header.size() < 256 << 10);
        is_small
            .then(|| repository.find_blob(*id).ok())
            .flatten()
            .map(|mut blob| blob.take_data())
            .unwrap_or_default()
    };
    fn lines(text: &[u8]) -> BTreeSet<&[u8]> {
        text.lines()
            .map(ByteSlice::trim)
            .filter(|line| line.len() > 3)
            .collect()
    }
    let texts: Vec<_> = added.iter().map(text).collect();
    let mut candidates: Vec<_> = added
        .iter()
        .map(|(path, _)| path)
        .zip(texts.iter().map(|text| lines(text)))
        .collect();
    deleted.retain(|file| {
        let old = text(file);
        let old = lines(&old);
        let percent = |new: &BTreeSet<_>| {
            old.intersection(new).count() * 100 / old.len().max(new.len()).max(1)
        };
        let best = candidates
            .iter()
            .map(|(_, new)| percent(new))
            .zip(0..)
            .max()
            .filter(|(percent, _)| *percent >= 50);
        best.map(|(_, at)| renames.push((file.0.clone(), candidates.swap_remove(at).0.clone())))
            .is_none()
    });
    renames
}

/// Each commit's time and paths, with every later rename applied.
pub(super) fn under_current_names(commits: &[Commit]) -> Vec<(i64, Vec<&str>)> {
    let mut current = HashMap::<&str, &str>::new();
    let renamed = commits.iter().map(|commit| {
        let now = |path| current.get(path).copied().unwrap_or(path);
        let paths = commit.paths.iter().map(|path| now(path.as_str())).collect();
        let older: Vec<_> = commit
            .renames
            .iter()
            .map(|(old, new)| (old.as_str(), now(new.as_str())))
            .collect();
        current.extend(older);
        (commit.time, paths)
    });
    renamed.collect()
}
