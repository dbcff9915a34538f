//! How good the ranking is in a repository: hide one file of each commit, and see whether it is found.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use codex_peek_contract::{Content, Edit, RepoPath};
use serde::Serialize;

use super::{
    Scout,
    history::{self, Commit},
    identifiers::WantedNames,
    rank::{Evidence, folder},
    related::is_worth_reading,
    words::{FILE_LIMIT, WordHash, words_in},
};
use crate::{
    git::{Blob, Trees},
    sys::{Error, Observer, Result},
};

/// The hidden file counts as found if it is among this many.
const TOP: usize = 5;

/// How often the hidden file was among the first five.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// How many commits had a file to hide.
    pub commits: usize,
    /// With the ranking of [`Project::related`](crate::Project::related).
    pub related: usize,
    /// With the files in the changed files' folders, the most often changed first.
    pub same_folder: usize,
    /// With the files that had most often changed.
    pub most_changed: usize,
}

impl Scout {
    /// Replays the newest `commits`. Each is ranked from its parent's files and from older commits alone.
    pub fn replay_history(&self, commits: usize, observer: &dyn Observer) -> Result<Replay> {
        let trees = Trees::open(self.checkout.root())?;
        let all = history::read(
            self.checkout.root(),
            trees.commit("HEAD")?,
            commits.saturating_add(history::DEPTH),
            Vec::new(),
        )?;

        let mut replay = Replay::default();
        let mut word_cache = WordCache::new();
        for (index, commit) in all.iter().enumerate().take(commits) {
            if commit.paths.len() < 2 {
                continue;
            }
            if !observer.keep_going() {
                return Err(Error::Refused("the replay was cancelled".into()));
            }
            observer.activity(&commit.id);

            let older = &all[index + 1..];
            let older = &older[..older.len().min(history::DEPTH)];
            if let Some(found) = replay_commit(&trees, commit, older, &mut word_cache)? {
                replay.commits += 1;
                replay.related += usize::from(found.by_ranking);
                replay.same_folder += usize::from(found.in_same_folder);
                replay.most_changed += usize::from(found.in_most_changed);
            }
        }

        if replay.commits == 0 {
            return Err(Error::Refused(
                "no commit here changes 2 to 30 files; a shallow clone needs `git fetch --unshallow`".into(),
            ));
        }
        Ok(replay)
    }
}

/// The words of the files in the tree that was replayed last. The next tree has nearly the same files.
type WordCache = HashMap<Content, Vec<WordHash>>;

/// Which of the methods that [`Replay`] compares found the hidden file.
struct Found {
    by_ranking: bool,
    in_same_folder: bool,
    in_most_changed: bool,
}

/// Returns `None` if the commit has no file that can be hidden.
fn replay_commit(
    trees: &Trees,
    commit: &Commit,
    older: &[Commit],
    word_cache: &mut WordCache,
) -> Result<Option<Found>> {
    let id = trees.commit(&commit.id)?;
    let parent = trees.commit(&format!("{}^", commit.id))?;
    let (mut edits, _) = trees.difference(b"", [Some(parent), Some(id)])?;
    edits.sort_by(|one, other| one.0.cmp(&other.0));

    // The commit's id makes the choice arbitrary but repeatable.
    let Some(hidden) = hide_one(&mut edits, id.as_bytes()[0]) else {
        return Ok(None);
    };
    let seeds: Vec<_> = edits.iter().map(|(path, _)| path.to_string()).collect();
    let mut wanted = WantedNames::default();
    for ((path, edit), name) in edits.iter().zip(&seeds) {
        if is_worth_reading(path) {
            wanted.add_file(
                name,
                &read_text(trees, edit.before),
                &read_text(trees, edit.after),
            );
        }
    }

    let (parent_files, _) = trees.difference(b"", [None, Some(parent)])?;
    let mut candidates = Vec::new();
    for (path, edit) in &parent_files {
        if is_worth_reading(path) && edits.iter().all(|(seed, _)| seed != path) {
            candidates.push((path.to_string(), edit.after));
        }
    }
    refresh_words(word_cache, trees, &candidates);
    let finder = wanted.finder();
    let files: Vec<_> = candidates
        .into_iter()
        .map(|(path, content)| (path, finder.find(&word_cache[&content])))
        .collect();

    let seeds: Vec<_> = seeds.iter().map(String::as_str).collect();
    let evidence = Evidence {
        seeds: &seeds,
        files: &files,
        names: &wanted.names(),
        history: &history::under_current_names(older),
    };
    Ok(Some(search_for(&hidden, &evidence)))
}

/// Removes one modified file from `edits`, picked by `choice`, and returns its path.
/// An added file is never picked, because no ranking can name a file that does not exist yet.
fn hide_one(edits: &mut Vec<(RepoPath, Edit)>, choice: u8) -> Option<String> {
    let mut modified = Vec::new();
    for (index, (path, edit)) in edits.iter().enumerate() {
        if edit.before.is_some() && edit.after.is_some() && is_worth_reading(path) {
            modified.push(index);
        }
    }
    if modified.is_empty() {
        return None;
    }

    let (path, _) = edits.remove(modified[usize::from(choice) % modified.len()]);
    Some(path.to_string())
}

/// Empty for a file that is missing, binary or too large.
fn read_text(trees: &Trees, content: Content) -> Vec<u8> {
    match content.and_then(|entry| trees.blob(entry.id)) {
        Some(Blob::Text(text)) if text.len() as u64 <= FILE_LIMIT => text,
        _ => Vec::new(),
    }
}

/// Leaves `cache` with the words of exactly `files`.
fn refresh_words(cache: &mut WordCache, trees: &Trees, files: &[(String, Content)]) {
    let mut previous = std::mem::replace(cache, WordCache::with_capacity(files.len()));
    for &(_, content) in files {
        let words = previous
            .remove(&content)
            .unwrap_or_else(|| words_in(&read_text(trees, content)));
        cache.insert(content, words);
    }
}

fn search_for(hidden: &str, evidence: &Evidence<'_>) -> Found {
    let ranked = evidence.rank(TOP);

    let mut change_counts = HashMap::<&str, usize>::new();
    for (_, paths) in evidence.history {
        for path in paths {
            *change_counts.entry(path).or_default() += 1;
        }
    }
    let mut most_changed: Vec<_> = evidence
        .files
        .iter()
        .map(|(path, _)| path.as_str())
        .collect();
    most_changed.sort_by_key(|path| (Reverse(change_counts.get(path)), *path));

    let seed_folders: BTreeSet<_> = evidence.seeds.iter().map(|seed| folder(seed)).collect();
    let same_folder = most_changed
        .iter()
        .filter(|path| seed_folders.contains(folder(path)));
    Found {
        by_ranking: ranked.iter().any(|file| file.path == hidden),
        in_same_folder: same_folder.take(TOP).any(|path| *path == hidden),
        in_most_changed: most_changed.iter().take(TOP).any(|path| *path == hidden),
    }
}
