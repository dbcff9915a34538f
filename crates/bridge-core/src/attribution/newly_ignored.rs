//! Files that are hidden only by an ignore rule that the turn added. They are reviewed like any others.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use codex_peek_contract::{RepoPath, secrets::is_secret_file};
use tracing::debug;

use super::{Baseline, Checkout, Files};
use crate::{
    git::{self, GitDirs, Patterns},
    snapshot::{PLAIN_IGNORES, Snapshot, Stamp},
    sys::{Result, below, child, join},
};

/// A hidden folder with more files than this is taken for a build's output.
const FOLDER_LIMIT: usize = 50;
/// The most hidden files of one turn that are reviewed.
const TOTAL_LIMIT: usize = 200;

/// The text of the repository's own list of ignored files, which no snapshot holds.
pub(super) fn exclude_list(snapshot: &Snapshot) -> Option<String> {
    let top = snapshot
        .repositories()
        .first()
        .filter(|repository| repository.prefix.is_empty())?;
    let text = std::fs::read(exclude_file(&top.dirs)).unwrap_or_default();
    let patterns = text.lines().filter(|line| !line.starts_with(b"#"));
    Some(bstr::join("\n", patterns).to_str_lossy().into_owned())
}

fn exclude_file(dirs: &GitDirs) -> PathBuf {
    dirs.common.join("info/exclude")
}

/// A snapshot that also has the files which only the open turns' own ignore rules hide. With it come the hidden paths
/// that it still lacks.
pub(crate) fn snapshot_after_turns(checkout: &Checkout) -> Result<(Snapshot, Vec<RepoPath>)> {
    let worktree = checkout.worktree();
    let snapshot = worktree.snapshot()?;
    let turns = checkout.turns()?;
    let mut starts = Vec::new();
    for turn in turns.iter().filter(|turn| !turn.dormant) {
        // A baseline that is lost is reported when its turn's work is recorded.
        if let Some(start) = turn.baseline(checkout)
            && start.generation < snapshot.generation()
            && worktree.has_snapshot(start.generation)
            && turn.can_write()
        {
            starts.push(start);
        }
    }
    let Some(start) = starts.into_iter().min_by_key(|start| start.generation) else {
        return Ok((snapshot, Vec::new()));
    };

    let search = Search {
        root: checkout.root(),
        files: Files::new(checkout, &snapshot),
        snapshot: &snapshot,
        baseline: worktree.stored(start.generation)?,
        start,
    };
    let Hidden { files, only_named } = search.run();
    drop(search);
    if files.is_empty() {
        return Ok((snapshot, only_named));
    }
    debug!(
        count = files.len(),
        "reviewing files that the turn's own ignore rules hide"
    );
    worktree.edit_revealed(|revealed| revealed.extend(files))?;
    Ok((worktree.snapshot()?, only_named))
}

#[derive(Default)]
struct Hidden {
    files: BTreeSet<RepoPath>,
    /// What is too large to review, or was likely hidden for a good reason.
    only_named: Vec<RepoPath>,
}

struct Search<'a> {
    root: &'a Path,
    files: Files<'a>,
    snapshot: &'a Snapshot,
    baseline: Snapshot,
    start: &'a Baseline,
}

impl Search<'_> {
    fn run(&self) -> Hidden {
        let mut hidden = Hidden::default();
        for folder in self.snapshot.folders_with_other_rules(&self.baseline) {
            let absent = self
                .entries(&folder)
                .filter(|(path, _)| !self.snapshot.has(path));
            let absent: Vec<_> = absent.collect();
            if absent.is_empty() {
                continue;
            }
            let rules = self.earlier_rules(&folder);
            let mut absent = absent
                .into_iter()
                .filter(|(path, is_folder)| !rules.ignore(path, *is_folder))
                .peekable();
            // Tools mark their caches with a `.gitignore` that hides everything, itself too.
            if absent.peek().is_some() && !folder.is_empty() && self.hides_itself(&folder) {
                hidden.only_named.push(folder.into());
                continue;
            }
            for (path, is_folder) in absent {
                if rules.may_ignore(&path, is_folder) {
                    if !self.is_from_before(&join(self.root, &path)) {
                        hidden.only_named.push(path.into());
                    }
                    continue;
                }
                match self.files_at(&path, is_folder, &rules) {
                    Some(files) if hidden.files.len() + files.len() <= TOTAL_LIMIT => {
                        hidden.files.extend(files)
                    }
                    _ => hidden.only_named.push(path.into()),
                }
            }
        }
        hidden
    }

    fn hides_itself(&self, folder: &[u8]) -> bool {
        self.files
            .is_ignored_on_disk(&child(folder, b".gitignore").into())
    }

    /// The files and folders in `folder`, each with whether it is a folder.
    fn entries(&self, folder: &[u8]) -> impl Iterator<Item = (Vec<u8>, bool)> + use<> {
        let folder = folder.to_vec();
        // Like git, we pass over a folder that we may not read.
        let entries = std::fs::read_dir(join(self.root, &folder))
            .into_iter()
            .flatten()
            .flatten();
        entries.filter_map(move |entry| {
            let kind = entry.file_type().ok()?;
            let is_content = entry.file_name() != ".git"
                && (kind.is_dir() || kind.is_file() || kind.is_symlink());
            is_content.then(|| {
                (
                    child(&folder, entry.file_name().as_encoded_bytes()),
                    kind.is_dir(),
                )
            })
        })
    }

    /// The files at or below `path` that the earlier rules do not ignore, unless they are too many.
    fn files_at(
        &self,
        path: &[u8],
        is_folder: bool,
        rules: &EarlierRules,
    ) -> Option<Vec<RepoPath>> {
        let mut files = Vec::new();
        let mut pending = vec![(path.to_vec(), is_folder)];
        while let Some((path, is_folder)) = pending.pop() {
            if rules.ignore(&path, is_folder) || rules.may_ignore(&path, is_folder) {
                continue;
            }
            if !is_folder {
                files.extend(Some(RepoPath::from(path)).filter(|path| !is_secret_file(path)));
            } else if !self.is_apart(&path) {
                pending.extend(self.entries(&path));
            }
            if files.len() > FOLDER_LIMIT {
                return None;
            }
        }
        Some(files)
    }

    /// Whether a folder is a worktree or a repository of its own, or holds our state.
    fn is_apart(&self, folder: &[u8]) -> bool {
        let folder = join(self.root, folder);
        folder.join(".git").exists() || folder.join("history.db").exists()
    }

    /// The ignore rules that applied in `folder` at the baseline.
    fn earlier_rules(&self, folder: &[u8]) -> EarlierRules {
        let repository = self
            .files
            .repositories
            .around(folder)
            .map(|(repository, _)| repository);
        let top = repository.map_or(&[][..], |repository| &repository.prefix);
        let usual = (top.to_vec(), PLAIN_IGNORES.join("\n").into_bytes());
        let mut lists = Vec::new();
        let mut likely = Vec::new();
        if repository.is_none() {
            lists.push(usual);
        } else {
            likely.push(usual);
        }
        if let Some(repository) = repository {
            let trees = self.files.repositories.trees(repository);
            let global = trees.and_then(|trees| git::global_ignore_file(&trees.repository));
            if let Some(file) = global {
                let list = (top.to_vec(), std::fs::read(&file).unwrap_or_default());
                if self.is_from_before(&file) {
                    lists.push(list)
                } else {
                    likely.push(list)
                }
            }
            let excluded = match &self.start.excluded {
                Some(text) if top.is_empty() => text.clone().into_bytes(),
                _ => std::fs::read(exclude_file(&repository.dirs)).unwrap_or_default(),
            };
            lists.push((top.to_vec(), excluded));
        }
        let above = folder.find_iter("/").map(|slash| &folder[..slash]);
        for base in [&b""[..]]
            .into_iter()
            .chain(above)
            .chain([folder])
            .filter(|base| below(top, base).is_some())
        {
            lists.push((
                base.to_vec(),
                self.earlier_gitignore(base).unwrap_or_default(),
            ));
        }
        EarlierRules {
            known: Lists::parse(lists),
            likely: Lists::parse(likely),
        }
    }

    fn earlier_gitignore(&self, folder: &[u8]) -> Option<Vec<u8>> {
        let path = RepoPath::from(child(folder, b".gitignore"));
        let file = join(self.root, path.as_bytes());
        match self.baseline.get(&path) {
            Some(entry) => self
                .files
                .text(&path, Some(entry))
                .or_else(|| std::fs::read(file).ok()),
            // One that ignores itself is in no snapshot.
            None if self.snapshot.get(&path).is_none() && self.is_from_before(&file) => {
                std::fs::read(file).ok()
            }
            None => None,
        }
    }

    fn is_from_before(&self, file: &Path) -> bool {
        i128::from(Stamp::of(file).changed) < self.start.marks.time.as_nanosecond()
    }
}

struct EarlierRules {
    known: Lists,
    /// The usual build and cache folders, and the user's own list if it has changed and its old text is lost.
    likely: Lists,
}

impl EarlierRules {
    fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        self.known.ignore(path, is_folder)
    }

    fn may_ignore(&self, path: &[u8], is_folder: bool) -> bool {
        self.likely.ignore(path, is_folder)
    }
}

/// Lists of patterns, each with the folder that it applies to. A later one counts before an earlier one.
struct Lists(Vec<(Vec<u8>, Patterns)>);

impl Lists {
    fn parse(texts: Vec<(Vec<u8>, Vec<u8>)>) -> Self {
        Self(
            texts
                .into_iter()
                .map(|(base, text)| (base, Patterns::of_file(&text)))
                .collect(),
        )
    }

    fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let mut verdicts = self
            .0
            .iter()
            .rev()
            .filter_map(|(base, list)| list.ignores(below(base, path)?, is_folder));
        verdicts.next().unwrap_or(false)
    }
}
