//! Related files for a worktree as it is now.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    thread,
};

use codex_peek_contract::{Change, Contract, Edit, FileMode, RepoPath, secrets::mask};
use serde::{Deserialize, Serialize};

use super::{
    Scout,
    history::{self, Commit},
    identifiers::Wanted,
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
const KEPT: usize = 100;
/// With fewer commits of the changed files, what changed with them is chance.
const THIN: usize = 5;
/// Of a larger change, only so many files are read for names.
const SEEDS_READ: usize = 200;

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

/// The same with those that `.gitattributes` marks, which takes longer to tell.
pub(super) fn is_open(files: &Files<'_>, path: &RepoPath) -> bool {
    is_worth_reading(path)
        && !files.repositories.is_generated(path)
        && !files.repositories.is_encrypted(path)
}

fn wanted_in<'a>(files: &Files<'_>, seeds: impl Iterator<Item = &'a (RepoPath, Edit)>) -> Wanted {
    let mut wanted = Wanted::default();
    for (path, edit) in seeds {
        let texts = [edit.before, edit.after].map(|side| {
            files
                .text(path, side)
                .filter(|text| text.len() as u64 <= FILE_LIMIT)
        });
        // A name is shown as a reason, so it must not be part of a secret.
        let [before, after] = texts
            .map(|text| mask(&String::from_utf8_lossy(&text.unwrap_or_default())).into_owned());
        wanted.add(&path.to_string(), before.as_bytes(), after.as_bytes());
    }
    wanted
}

impl Scout {
    /// The files that are related to `paths`, or without any to all that is uncommitted. A folder stands for its
    /// files. It calls no model, and works with scouting off.
    pub fn related(&self, paths: &[PathBuf]) -> Result<Related> {
        self.checkout.refuse_home()?;
        let (contract, cache, tip) = (
            self.checkout.contract()?,
            self.checkout.worktree().folder().join("related.json"),
            self.history_key(),
        );
        let known = files::load::<(String, String, Related)>(&cache)
            .ok()
            .flatten()
            .filter(|(at, ..)| *at == tip);
        thread::scope(|scope| {
            // New commits have to be read in any case, and the snapshot leaves a core idle.
            let early = known.is_none().then(|| scope.spawn(|| self.history()));
            let snapshot = self.checkout.snapshot_for_reading()?;
            let key = files::encode(&(snapshot.generation(), paths, &contract.gate.ignore))?;
            let related = match known {
                Some((_, known, related)) if known == key => related,
                _ => {
                    let history = || early.map_or_else(|| self.history(), result_of);
                    let related = self.rank_with(
                        &snapshot,
                        &self.seeds(&contract, &snapshot, paths)?,
                        history,
                    )?;
                    let _is_only_a_cache = files::save(&cache, &(&tip, key, &related));
                    related
                }
            };
            Ok(if contract.scout.enabled {
                self.with_journal(related, &self.journal()?, &snapshot)
            } else {
                related
            })
        })
    }

    /// The lines for a review's request.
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
        let related = self.with_journal(
            self.rank_related(snapshot, &seeds)?,
            &self.journal()?,
            snapshot,
        );
        Ok(related
            .files
            .iter()
            .take(5)
            .map(|file| format!("{file}\n"))
            .collect())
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
        let mut seeds = std::collections::BTreeMap::new();
        for path in paths {
            let prefix = self.relative(path)?;
            let unchanged = snapshot.files().map(|(path, entry)| {
                (
                    path,
                    Edit {
                        before: Some(entry),
                        after: Some(entry),
                    },
                )
            });
            let named: Vec<_> = unchanged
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

    /// A path that is absolute, or from the worktree's top, as the snapshots spell it.
    pub(super) fn relative(&self, path: &Path) -> Result<RepoPath> {
        let whole = self.checkout.root().join(path);
        // The file itself may be a link.
        let real = whole.file_name().zip(whole.parent()).map_or_else(
            || real_path(&whole),
            |(name, folder)| real_path(folder).join(name),
        );
        self.checkout.repo_path(&real).ok_or_else(|| {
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
            .filter(|(path, _)| is_open(&files, path))
            .take(SEEDS_READ);
        let (commits, wanted, others) = thread::scope(|scope| {
            let (commits, wanted) = (scope.spawn(history), wanted_in(&files, readable));
            let uses = self.find_uses(snapshot, seeds, &wanted);
            (result_of(commits), wanted, uses)
        });
        let (commits, seeds): (_, Vec<_>) = (
            commits?,
            seeds.iter().map(|(path, _)| path.to_string()).collect(),
        );
        let (history, names): (_, Vec<_>) = (
            history::under_current_names(&commits),
            seeds.iter().map(String::as_str).collect(),
        );
        let mut ranked = Evidence {
            seeds: &names,
            files: &others,
            names: &wanted.names(),
            history: &history,
        }
        .rank(KEPT);
        ranked.retain(|file| is_open(&files, &file.path.as_str().into()));
        let names: BTreeSet<_> = names.into_iter().collect();
        let commits = history
            .iter()
            .filter(|(_, paths)| paths.iter().any(|path| names.contains(path)))
            .count();
        Ok(Related {
            seeds,
            files: ranked,
            commits,
            thin_history: commits < THIN,
        })
    }

    /// Every file but the seeds, with the wanted names that it uses.
    fn find_uses(
        &self,
        snapshot: &Snapshot,
        seeds: &[(RepoPath, Edit)],
        wanted: &Wanted,
    ) -> Vec<(String, Vec<usize>)> {
        let known: BTreeSet<_> = seeds.iter().map(|(path, _)| path).collect();
        let others = snapshot
            .files()
            .filter(|(path, entry)| entry.mode != FileMode::Symlink && !known.contains(path));
        let (others, find): (Vec<_>, _) = (
            others.map(|(path, entry)| (path, entry.id)).collect(),
            wanted.finder(),
        );
        self.map_words(&others, |path, words| (path.to_string(), find(words)))
    }

    fn history(&self) -> Result<Vec<Commit>> {
        let Some(head) = git::head(self.checkout.root()) else {
            return Ok(Vec::new());
        };
        let cache = self.checkout.worktree().folder().join("commits.json");
        let (at, known): (String, Vec<Commit>) =
            files::load(&cache).ok().flatten().unwrap_or_default();
        let now = self.history_key();
        if at == now {
            return Ok(known);
        }
        let commits = history::read(self.checkout.root(), head, history::DEPTH, known)?;
        let _is_only_a_cache = files::save(&cache, &(now, &commits));
        Ok(commits)
    }

    /// HEAD, and where a shallow clone ends, since that can be deepened with HEAD where it is.
    fn history_key(&self) -> String {
        let edge = git::GitDirs::at(self.checkout.root())
            .and_then(|dirs| std::fs::read_to_string(dirs.common.join("shallow")).ok());
        format!("{:?} {edge:?}", git::head(self.checkout.root()))
    }
}
