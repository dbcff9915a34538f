//! Related files for a worktree as it is now.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    thread,
};

use codex_peek_contract::{Change, Content, Contract, Edit, FileMode, RepoPath, secrets::mask};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracing::debug;

use super::{
    Scout,
    history::{self, Commit},
    identifiers::WantedNames,
    rank::{Evidence, RelatedFile},
    words::FILE_LIMIT,
};
use crate::{
    attribution::{Attribution, Files},
    git,
    snapshot::Snapshot,
    sys::{Error, Result, below, files, real_path, result_of},
};

/// The most files that are ranked.
const MAX_RELATED: usize = 100;
/// If fewer commits changed the seeds, a file that changed with them may have done so by chance.
const MIN_COMMITS: usize = 5;
/// How many related files a review's request lists.
const MAX_HINTS: usize = 5;
/// The most seeds that are read for names.
const MAX_SEEDS_READ: usize = 200;

/// The files that a change may affect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Related {
    /// The files that it started from.
    pub seeds: Vec<String>,
    /// The others, the likeliest first, up to a hundred.
    pub files: Vec<RelatedFile>,
    /// How many of the commits that were read changed a seed.
    pub commits: usize,
    /// Whether that is too few to tell what changes together.
    pub thin_history: bool,
}

/// Files whose name shows them to be locks, generated or secret are neither read nor named.
pub(super) fn is_worth_reading(path: &RepoPath) -> bool {
    codex_peek_contract::Diff::only_names(path).is_none()
}

/// Like [`is_worth_reading`], but slower: it also rules out what `.gitattributes` marks as generated or encrypted.
pub(super) fn may_read(files: &Files<'_>, path: &RepoPath) -> bool {
    is_worth_reading(path)
        && !files.repositories.is_generated(path)
        && !files.repositories.is_encrypted(path)
}

/// The edit of a seed that has not changed.
pub(super) fn unchanged(content: Content) -> Edit {
    Edit {
        before: content,
        after: content,
    }
}

fn wanted_in<'a>(
    files: &Files<'_>,
    seeds: impl Iterator<Item = &'a (RepoPath, Edit)>,
) -> WantedNames {
    let mut wanted = WantedNames::default();
    for (path, edit) in seeds {
        let before = masked_text(files, path, edit.before);
        let after = masked_text(files, path, edit.after);
        wanted.add_file(&path.to_string(), before.as_bytes(), after.as_bytes());
    }
    wanted
}

/// Names from this text are shown as reasons, so secrets are masked first.
fn masked_text(files: &Files<'_>, path: &RepoPath, content: Content) -> String {
    match files.text(path, content) {
        Some(text) if text.len() as u64 <= FILE_LIMIT => {
            mask(&String::from_utf8_lossy(&text)).into_owned()
        }
        _ => String::new(),
    }
}

/// A cache that cannot be read counts as missing.
fn load_cache<T: DeserializeOwned>(path: &Path) -> Option<T> {
    files::load(path).unwrap_or_else(|error| {
        debug!(%error, "could not read a scout cache");
        None
    })
}

/// A cache that cannot be written only makes the next call slower.
fn save_cache(path: &Path, value: &impl Serialize) {
    if let Err(error) = files::save(path, value) {
        debug!(%error, "could not write a scout cache");
    }
}

impl Scout {
    /// The files that are related to `paths`, or without any to all that is uncommitted. A folder stands for its
    /// files. It calls no model, and works with scouting off.
    pub fn related(&self, paths: &[PathBuf]) -> Result<Related> {
        self.checkout.refuse_home()?;
        let contract = self.checkout.contract()?;
        let cache = self.checkout.worktree().folder().join("related.json");
        let history_key = self.history_key();
        let cached = match load_cache::<(String, String, Related)>(&cache) {
            Some((cached_history_key, query_key, related)) if cached_history_key == history_key => {
                Some((query_key, related))
            }
            _ => None,
        };

        thread::scope(|scope| {
            // Without a cached result the history is sure to be needed, so it is read while the snapshot is taken.
            let history_thread = cached.is_none().then(|| scope.spawn(|| self.history()));
            let snapshot = self.checkout.snapshot_for_reading()?;
            let query_key = files::encode(&(snapshot.generation(), paths, &contract.gate.ignore))?;

            let related = match cached {
                Some((cached_query_key, related)) if cached_query_key == query_key => related,
                _ => {
                    let seeds = self.seeds(&contract, &snapshot, paths)?;
                    let related = self.rank_with(&snapshot, &seeds, || match history_thread {
                        Some(thread) => result_of(thread),
                        None => self.history(),
                    })?;
                    save_cache(&cache, &(&history_key, query_key, &related));
                    related
                }
            };

            if !contract.scout.enabled {
                return Ok(related);
            }
            Ok(self.with_journal(related, &self.journal()?, &snapshot))
        })
    }

    /// The most related files, one a line, for a review's request.
    pub(crate) fn hints(
        &self,
        contract: &Contract,
        snapshot: &Snapshot,
        change: &Change,
    ) -> Result<String> {
        if !contract.scout.enabled {
            return Ok(String::new());
        }
        let seeds: Vec<_> = change
            .iter()
            .map(|(path, edit)| (path.clone(), *edit))
            .collect();
        let ranked = self.rank_related(snapshot, &seeds)?;
        let related = self.with_journal(ranked, &self.journal()?, snapshot);

        let best = related.files.iter().take(MAX_HINTS);
        Ok(best.map(|file| format!("{file}\n")).collect())
    }

    /// The files that `paths` name, else the changed ones, each with how it differs from HEAD.
    pub(super) fn seeds(
        &self,
        contract: &Contract,
        snapshot: &Snapshot,
        paths: &[PathBuf],
    ) -> Result<Vec<(RepoPath, Edit)>> {
        let change = Attribution::new(&self.checkout, contract, snapshot)?.since_commit(None)?;
        let changed = || change.iter().map(|(path, edit)| (path.clone(), *edit));
        if paths.is_empty() {
            return Ok(changed().collect());
        }
        let mut seeds = BTreeMap::new();
        for path in paths {
            let prefix = self.relative(path)?;
            let all = snapshot
                .files()
                .map(|(path, entry)| (path, unchanged(Some(entry))));
            // The changed files come last, so that their edits replace the unchanged ones in `seeds`.
            let named: Vec<_> = all
                .chain(changed())
                .filter(|(path, _)| below(prefix.as_bytes(), path.as_bytes()).is_some())
                .collect();
            if named.is_empty() {
                return Err(Error::Invalid(format!(
                    "{} is no file of this project, or is ignored",
                    path.display()
                )));
            }
            seeds.extend(named);
        }
        Ok(seeds.into_iter().collect())
    }

    /// Converts a path that is absolute, or relative to the worktree's top, to the form that snapshots use.
    pub(super) fn relative(&self, path: &Path) -> Result<RepoPath> {
        let whole = self.checkout.root().join(path);
        // Only the folder is resolved, because the file itself may be a symbolic link.
        let real = match (whole.parent(), whole.file_name()) {
            (Some(folder), Some(name)) => real_path(folder).join(name),
            _ => real_path(&whole),
        };
        repo_path(self.checkout.root(), &real).ok_or_else(|| {
            Error::Invalid(format!(
                "{} lies outside {}",
                path.display(),
                self.checkout.root().display()
            ))
        })
    }

    pub(super) fn rank_related(
        &self,
        snapshot: &Snapshot,
        seeds: &[(RepoPath, Edit)],
    ) -> Result<Related> {
        self.rank_with(snapshot, seeds, || self.history())
    }

    /// Ranks the files, calling `history` on another thread while the names are searched for.
    fn rank_with(
        &self,
        snapshot: &Snapshot,
        seeds: &[(RepoPath, Edit)],
        history: impl FnOnce() -> Result<Vec<Commit>> + Send,
    ) -> Result<Related> {
        if seeds.is_empty() {
            return Ok(Related::default());
        }
        let files = Files::new(&self.checkout, snapshot);
        let readable = seeds
            .iter()
            .filter(|(path, _)| may_read(&files, path))
            .take(MAX_SEEDS_READ);
        let (commits, wanted, candidates) = thread::scope(|scope| {
            let history_thread = scope.spawn(history);
            let wanted = wanted_in(&files, readable);
            let candidates = self.find_uses(snapshot, seeds, &wanted);
            (result_of(history_thread), wanted, candidates)
        });
        let commits = commits?;
        let history = history::under_current_names(&commits);

        let seeds: Vec<_> = seeds.iter().map(|(path, _)| path.to_string()).collect();
        let seed_paths: Vec<_> = seeds.iter().map(String::as_str).collect();
        let evidence = Evidence {
            seeds: &seed_paths,
            files: &candidates,
            names: &wanted.names(),
            history: &history,
        };
        let mut ranked = evidence.rank(MAX_RELATED);
        ranked.retain(|file| may_read(&files, &file.path.as_str().into()));

        let seed_paths: BTreeSet<_> = seed_paths.into_iter().collect();
        let commits = history
            .iter()
            .filter(|(_, paths)| paths.iter().any(|path| seed_paths.contains(path)))
            .count();
        Ok(Related {
            seeds,
            files: ranked,
            commits,
            thin_history: commits < MIN_COMMITS,
        })
    }

    /// Every file but the seeds, with the wanted names that it uses.
    fn find_uses(
        &self,
        snapshot: &Snapshot,
        seeds: &[(RepoPath, Edit)],
        wanted: &WantedNames,
    ) -> Vec<(String, Vec<usize>)> {
        let seed_paths: BTreeSet<_> = seeds.iter().map(|(path, _)| path).collect();
        let others: Vec<_> = snapshot
            .files()
            .filter(|(path, entry)| entry.mode != FileMode::Symlink && !seed_paths.contains(path))
            .map(|(path, entry)| (path, entry.id))
            .collect();
        let finder = wanted.finder();
        self.map_words(&others, |path, words| {
            (path.to_string(), finder.find(words))
        })
    }

    /// The recent commits, newest first. Only those that are not cached are read from git.
    fn history(&self) -> Result<Vec<Commit>> {
        let Some(head) = git::head(self.checkout.root()) else {
            return Ok(Vec::new());
        };
        let cache = self.checkout.worktree().folder().join("commits.json");
        let (cached_key, cached): (String, Vec<Commit>) = load_cache(&cache).unwrap_or_default();
        let key = self.history_key();
        if cached_key == key {
            return Ok(cached);
        }

        let commits = history::read(self.checkout.root(), head, history::DEPTH, cached)?;
        save_cache(&cache, &(key, &commits));
        Ok(commits)
    }

    /// A key that changes whenever the history does. Besides HEAD it holds the edge of a shallow clone, because
    /// deepening a clone does not move HEAD.
    fn history_key(&self) -> String {
        // A full clone has no such file.
        let edge = git::GitDirs::at(self.checkout.root())
            .and_then(|dirs| std::fs::read_to_string(dirs.common.join("shallow")).ok());
        format!("{:?} {edge:?}", git::head(self.checkout.root()))
    }
}

/// A real path below `root`, as snapshots spell it.
fn repo_path(root: &Path, path: &Path) -> Option<RepoPath> {
    let relative = path.strip_prefix(root).ok()?;
    let parts: Vec<_> = relative
        .iter()
        .map(|name| name.as_encoded_bytes())
        .collect();
    Some(parts.join(&b'/').into())
}
