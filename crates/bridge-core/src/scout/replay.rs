//! How good the ranking is in a repository: hide one file of each commit, and see whether it is found.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use codex_peek_contract::{Content, RepoPath};
use serde::Serialize;

use super::{
    Scout,
    history::{self, Commit},
    identifiers::Wanted,
    rank::{Evidence, folder},
    related::is_worth_reading,
    words::{FILE_LIMIT, Word, words_in},
};
use crate::{
    git::{Blob, Trees},
    sys::{Error, Observer, Result},
};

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
        let (mut replay, mut words) = (Replay::default(), HashMap::new());
        for (at, commit) in all
            .iter()
            .enumerate()
            .take(commits)
            .filter(|(_, commit)| commit.paths.len() > 1)
        {
            if !observer.keep_going() {
                return Err(Error::Refused("the replay was cancelled".into()));
            }
            observer.activity(&commit.id);
            let older = &all[at + 1..all.len().min(at + 1 + history::DEPTH)];
            if let Some(found) = replay_one(&trees, commit, older, &mut words)? {
                let sums = [
                    &mut replay.related,
                    &mut replay.same_folder,
                    &mut replay.most_changed,
                ];
                sums.into_iter()
                    .zip(found)
                    .for_each(|(sum, is_found)| *sum += usize::from(is_found));
                replay.commits += 1;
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

fn replay_one(
    trees: &Trees,
    commit: &Commit,
    older: &[Commit],
    words: &mut HashMap<Content, Vec<Word>>,
) -> Result<Option<[bool; 3]>> {
    let (id, parent) = (
        trees.commit(&commit.id)?,
        trees.commit(&format!("{}^", commit.id))?,
    );
    let read = |content: Content| match content.and_then(|entry| trees.blob(entry.id)) {
        Some(Blob::Text(text)) if text.len() as u64 <= FILE_LIMIT => text,
        _ => Vec::new(),
    };
    let (mut edits, _) = trees.difference(b"", [Some(parent), Some(id)])?;
    edits.sort_by(|one, other| one.0.cmp(&other.0));
    // No ranking can name a file that is not there yet. The commit's id makes the choice arbitrary but repeatable.
    let is_modified = |at: &usize| {
        edits[*at].1.before.and(edits[*at].1.after).is_some() && is_worth_reading(&edits[*at].0)
    };
    let modified: Vec<_> = (0..edits.len()).filter(is_modified).collect();
    let Some(choice) = usize::from(id.as_bytes()[0]).checked_rem(modified.len()) else {
        return Ok(None);
    };
    let (hidden, mut wanted) = (
        edits.remove(modified[choice]).0.to_string(),
        Wanted::default(),
    );
    let seeds: Vec<_> = edits.iter().map(|(path, _)| path.to_string()).collect();
    for ((path, edit), name) in edits.iter().zip(&seeds) {
        is_worth_reading(path).then(|| wanted.add(name, &read(edit.before), &read(edit.after)));
    }

    let (tree, _) = trees.difference(b"", [None, Some(parent)])?;
    let is_other =
        |path: &RepoPath| is_worth_reading(path) && edits.iter().all(|(seed, _)| seed != path);
    let others: Vec<_> = tree
        .iter()
        .filter(|(path, _)| is_other(path))
        .map(|(path, edit)| (path.to_string(), edit.after))
        .collect();
    let mut words_of = |content| {
        words
            .remove(&content)
            .unwrap_or_else(|| words_in(&read(content)))
    };
    *words = others
        .iter()
        .map(|(_, content)| (*content, words_of(*content)))
        .collect();
    let find = wanted.finder();
    let files: Vec<_> = others
        .iter()
        .map(|(path, content)| (path.clone(), find(&words[content])))
        .collect();
    let (history, seeds): (_, Vec<_>) = (
        history::under_current_names(older),
        seeds.iter().map(String::as_str).collect(),
    );
    let ranked = Evidence {
        seeds: &seeds,
        files: &files,
        names: &wanted.names(),
        history: &history,
    }
    .rank(TOP);

    let mut changes = HashMap::<&str, usize>::new();
    history
        .iter()
        .flat_map(|(_, paths)| paths)
        .for_each(|path| *changes.entry(path).or_default() += 1);
    let mut busiest: Vec<_> = files.iter().map(|(path, _)| path.as_str()).collect();
    busiest.sort_by_key(|path| (Reverse(changes.get(path)), *path));
    let folders: BTreeSet<_> = seeds.iter().map(|seed| folder(seed)).collect();
    Ok(Some([
        ranked.iter().any(|file| file.path == hidden),
        busiest
            .iter()
            .filter(|path| folders.contains(folder(path)))
            .take(TOP)
            .any(|path| *path == hidden),
        busiest.iter().take(TOP).any(|path| *path == hidden),
    ]))
}
