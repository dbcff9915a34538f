//! Ranks files by their history, the names that they use, and their paths. It does no I/O.
//!
//! A *seed* is a file that the search starts from, usually one that has changed.

use std::fmt;

use codex_peek_contract::text::{count, joined, one_line};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// The age, in seconds, at which a commit counts half as much as the newest.
const HALF_LIFE: f32 = 90.0 * 86_400.0;
/// The score for being named like a seed. For comparison, history and names each add up to about 1.
const NAMESAKE_SCORE: f32 = 0.5;
/// The weight of the signals that only break ties: sharing a folder with a seed, and changing often.
const TIEBREAK_WEIGHT: f32 = 0.1;
/// How many names a [`Reason::Uses`] lists.
const NAMES_SHOWN: usize = 3;
/// File and folder names that are too common to say what a file is about.
const GENERIC_STEMS: [&str; 6] = ["mod", "index", "__init__", "lib", "main", "src"];
const TEST_SUFFIXES: [&str; 8] = [
    "_test", "_tests", "_spec", "-test", "-spec", "Tests", "Test", "Spec",
];

/// Why a file is thought to be related.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// It changed together with a changed file.
    ChangedTogether {
        /// That file.
        with: String,
        /// In how many commits.
        times: usize,
        /// Of how many that changed that file.
        of: usize,
    },
    /// It uses names that the change is about.
    Uses {
        /// The most telling of them.
        names: Vec<String>,
    },
    /// Its name makes it the likely test of a changed file.
    Tests {
        /// That file.
        of: String,
    },
    /// It has the name of a changed file, as a header or a tested file does.
    NamedLike {
        /// That file.
        file: String,
    },
    /// The journal trusts a link to a changed file.
    Journal {
        /// That file.
        with: String,
        /// What the journal says.
        claim: String,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::ChangedTogether { with, times, of } => {
                format!("changed with {with} in {times} of {}", count(*of, "commit"))
            }
            Self::Uses { names } => format!("uses {}", joined(names)),
            Self::Tests { of } => format!("likely tests {of}"),
            Self::NamedLike { file } => format!("is named like {file}"),
            Self::Journal { with, claim } => format!("linked to {with} in the journal: {claim}"),
        };
        formatter.write_str(&one_line(&text, 500))
    }
}

/// A file that a change may affect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelatedFile {
    /// Its path from the worktree's top.
    pub path: String,
    /// What it is ranked by. It is no probability.
    pub score: f32,
    /// Why.
    pub reasons: Vec<Reason>,
}

impl fmt::Display for RelatedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons: Vec<_> = self.reasons.iter().map(Reason::to_string).collect();
        write!(formatter, "{}: {}", self.path, reasons.join("; "))
    }
}

/// Everything that a ranking is computed from.
pub(super) struct Evidence<'a> {
    pub seeds: &'a [&'a str],
    /// The candidate files, each with the indices in `names` of the names that it uses.
    pub files: &'a [(String, Vec<usize>)],
    /// The names that the change is about, each with its weight.
    pub names: &'a [(&'a [u8], f32)],
    /// The time and paths of each commit, newest first.
    pub history: &'a [(i64, Vec<&'a str>)],
}

pub(super) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The file's name without extensions. For a generic name such as `mod.rs`, its folder's name.
pub(super) fn stem(path: &str) -> &str {
    path.rsplit('/')
        .map(without_extensions)
        .find(|name| !GENERIC_STEMS.contains(name))
        .unwrap_or_default()
}

fn without_extensions(name: &str) -> &str {
    let undotted = name.trim_start_matches('.');
    undotted.split('.').next().unwrap_or(name)
}

/// What a file is about: its stem, without any prefix or suffix that marks it as a test.
fn subject(path: &str) -> &str {
    let stem = stem(path);
    for suffix in TEST_SUFFIXES {
        if let Some(subject) = stem.strip_suffix(suffix) {
            return subject;
        }
    }
    stem.strip_prefix("test_")
        .or(stem.strip_prefix("Test"))
        .unwrap_or(stem)
}

fn is_test(path: &str) -> bool {
    subject(path) != stem(path)
        || path
            .split(['/', '.'])
            .any(|part| ["test", "tests", "spec", "__tests__"].contains(&part))
}

/// The reason to give for the file at `path`, which has the same subject as `seed`.
fn namesake_reason(path: &str, seed: &str) -> Reason {
    if is_test(path) {
        Reason::Tests { of: seed.into() }
    } else {
        Reason::NamedLike { file: seed.into() }
    }
}

/// Old commits and large commits count less.
fn commit_weight(age_seconds: i64, file_count: usize) -> f32 {
    let recency = 0.5_f32.powf(age_seconds as f32 / HALF_LIFE).max(0.02);
    let other_files = file_count.max(2) as f32 - 1.0;
    recency / other_files.sqrt()
}

/// What the history says about one candidate file.
#[derive(Clone, Default)]
struct HistoryScore {
    /// How much of the seeds' history it shares.
    together: f32,
    /// The largest share of any one seed's history, and the reason that names that seed.
    strongest: Option<(f32, Reason)>,
    /// The total weight of the commits that changed it.
    activity: f32,
}

/// The commits that changed both a seed and a candidate file.
#[derive(Default)]
struct SharedCommits {
    weight: f32,
    count: usize,
}

/// What a file scores for each name that it uses.
struct NameScores<'a> {
    names: &'a [(&'a [u8], f32)],
    /// How many files use each of `names`.
    users: Vec<u32>,
    /// A name that more files use is too common to mean anything.
    max_users: u32,
}

impl<'a> NameScores<'a> {
    fn new(evidence: &Evidence<'a>) -> Self {
        let mut users = vec![0; evidence.names.len()];
        for (_, used) in evidence.files {
            for &name in used {
                users[name] += 1;
            }
        }
        Self {
            names: evidence.names,
            users,
            max_users: (evidence.files.len() as u32 / 4).clamp(4, 50),
        }
    }

    /// A name's weight is divided among the files that use it.
    fn score(&self, name: usize) -> f32 {
        if self.users[name] > self.max_users {
            return 0.0;
        }
        let (_, weight) = self.names[name];
        weight / self.users[name] as f32
    }

    fn total(&self, used: &[usize]) -> f32 {
        used.iter().map(|&name| self.score(name)).sum()
    }

    /// The highest-scoring of the `used` names, as text.
    fn best_names(&self, used: &[usize]) -> Vec<String> {
        let mut scoring: Vec<_> = used
            .iter()
            .copied()
            .filter(|&name| self.score(name) > 0.0)
            .collect();
        scoring.sort_by(|&one, &other| self.score(other).total_cmp(&self.score(one)));
        scoring
            .into_iter()
            .take(NAMES_SHOWN)
            .map(|name| String::from_utf8_lossy(self.names[name].0).into())
            .collect()
    }
}

impl Evidence<'_> {
    /// The best `limit` files. A file is left out if no [`Reason`] can be given for it.
    pub fn rank(&self, limit: usize) -> Vec<RelatedFile> {
        let history_scores = self.score_history();
        let max_activity = history_scores
            .iter()
            .map(|score| score.activity)
            .fold(1.0, f32::max);

        let name_scores = NameScores::new(self);
        let name_totals: Vec<_> = self
            .files
            .iter()
            .map(|(_, used)| name_scores.total(used))
            .collect();
        let max_name_total = name_totals.iter().copied().fold(0.5, f32::max);

        let mut seed_by_subject: FxHashMap<_, _> = self
            .seeds
            .iter()
            .map(|seed| (subject(seed), *seed))
            .collect();
        // Two files that both lack a subject are not named alike.
        seed_by_subject.remove("");
        let seed_folders: FxHashSet<_> = self.seeds.iter().map(|seed| folder(seed)).collect();

        let mut related = Vec::new();
        for (index, history) in history_scores.into_iter().enumerate() {
            let (path, used) = &self.files[index];
            let name_total = name_totals[index];
            let namesake = seed_by_subject.get(subject(path));
            if namesake.is_none() && history.strongest.is_none() && name_total == 0.0 {
                continue;
            }

            let is_beside_seed = seed_folders.contains(folder(path));
            let tiebreak = f32::from(is_beside_seed) + history.activity / max_activity;
            let score = history.together
                + name_total / max_name_total
                + NAMESAKE_SCORE * f32::from(namesake.is_some())
                + TIEBREAK_WEIGHT * tiebreak;

            let mut reasons = Vec::new();
            if let Some(seed) = namesake {
                reasons.push(namesake_reason(path, seed));
            }
            if let Some((_, reason)) = history.strongest {
                reasons.push(reason);
            }
            let names = name_scores.best_names(used);
            if !names.is_empty() {
                reasons.push(Reason::Uses { names });
            }
            related.push(RelatedFile {
                path: path.clone(),
                score,
                reasons,
            });
        }

        related.sort_by(|one, other| {
            let by_score = other.score.total_cmp(&one.score);
            by_score.then_with(|| one.path.cmp(&other.path))
        });
        related.truncate(limit);
        related
    }

    /// Scores each of `files`, in order, by how much of the seeds' history it shares.
    fn score_history(&self) -> Vec<HistoryScore> {
        let index_of: FxHashMap<_, _> = self
            .files
            .iter()
            .enumerate()
            .map(|(index, (path, _))| (path.as_str(), index))
            .collect();
        let newest = self.history.first().map_or(0, |(time, _)| *time);

        let mut scores = vec![HistoryScore::default(); self.files.len()];
        let mut commits_of_seed: FxHashMap<_, Vec<_>> =
            self.seeds.iter().map(|seed| (*seed, Vec::new())).collect();
        for (time, paths) in self.history {
            let age = newest.saturating_sub(*time).max(0);
            let weight = commit_weight(age, paths.len());
            for path in paths {
                if let Some(&index) = index_of.get(path) {
                    scores[index].activity += weight;
                }
                if let Some(commits) = commits_of_seed.get_mut(path) {
                    commits.push((weight, paths.as_slice()));
                }
            }
        }

        for seed in self.seeds {
            self.score_shared_commits(seed, &commits_of_seed[seed], &index_of, &mut scores);
        }
        scores
    }

    /// Adds to the score of each file in `commits`, which are the weight and paths of those that changed `seed`.
    fn score_shared_commits(
        &self,
        seed: &str,
        commits: &[(f32, &[&str])],
        index_of: &FxHashMap<&str, usize>,
        scores: &mut [HistoryScore],
    ) {
        let mut shared_by_file = FxHashMap::<usize, SharedCommits>::default();
        for (weight, paths) in commits {
            for index in paths.iter().filter_map(|path| index_of.get(path)) {
                let shared = shared_by_file.entry(*index).or_default();
                shared.weight += weight;
                shared.count += 1;
            }
        }

        // The extra half keeps a seed with a single commit from giving a full score.
        let total_weight = commits.iter().map(|(weight, _)| weight).sum::<f32>() + 0.5;
        for (index, shared) in shared_by_file {
            let score = &mut scores[index];
            let share = shared.weight / total_weight;
            score.together += share / (self.seeds.len() as f32).sqrt();

            // A single shared commit may be chance, so it is not given as a reason.
            let is_strongest = score
                .strongest
                .as_ref()
                .is_none_or(|(best, _)| share > *best);
            if shared.count > 1 && is_strongest {
                let reason = Reason::ChangedTogether {
                    with: seed.to_owned(),
                    times: shared.count,
                    of: commits.len(),
                };
                score.strongest = Some((share, reason));
            }
        }
    }
}
