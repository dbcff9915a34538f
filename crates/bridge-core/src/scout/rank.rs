//! From history, names and paths to one ranking. It reads nothing.

use std::fmt;

use codex_peek_contract::text::{count, joined, one_line};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A commit counts half after so many seconds.
const HALF_LIFE: f32 = 90.0 * 86_400.0;
/// History and names each add up to about 1 to a score.
const NAMESAKE: f32 = 0.5;
const TIEBREAK: f32 = 0.1;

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
        write!(
            formatter,
            "{}: {}",
            self.path,
            self.reasons
                .iter()
                .map(Reason::to_string)
                .collect::<Vec<_>>()
                .join("; ")
        )
    }
}

pub(super) struct Evidence<'a> {
    pub seeds: &'a [&'a str],
    /// The files that may be named, each with the places in `names` of those that it uses.
    pub files: &'a [(String, Vec<usize>)],
    pub names: &'a [(&'a [u8], f32)],
    /// The time and paths of each commit, newest first.
    pub history: &'a [(i64, Vec<&'a str>)],
}

pub(super) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The file's name without endings, or its folder's where the name is one that every folder has.
pub(super) fn stem(path: &str) -> &str {
    let mut names = path.rsplit('/').map(|name| {
        name.trim_start_matches('.')
            .split('.')
            .next()
            .unwrap_or(name)
    });
    names
        .find(|name| !["mod", "index", "__init__", "lib", "main", "src"].contains(name))
        .unwrap_or_default()
}

/// What a file is about: its stem, less what marks it as a test.
fn subject(path: &str) -> &str {
    let (stem, endings) = (
        stem(path),
        [
            "_test", "_tests", "_spec", "-test", "-spec", "Tests", "Test", "Spec",
        ],
    );
    let marked = endings.iter().find_map(|end| stem.strip_suffix(end));
    marked
        .or(stem.strip_prefix("test_"))
        .or(stem.strip_prefix("Test"))
        .unwrap_or(stem)
}

fn is_test(path: &str) -> bool {
    subject(path) != stem(path)
        || path
            .split(['/', '.'])
            .any(|part| ["test", "tests", "spec", "__tests__"].contains(&part))
}

#[derive(Clone, Default)]
struct Tally {
    together: f32,
    strongest: Option<(f32, Reason)>,
    activity: f32,
}

impl Evidence<'_> {
    /// The best `limit` files that have a reason.
    pub fn rank(&self, limit: usize) -> Vec<RelatedFile> {
        let tallies = self.tally_history();
        let mut users = vec![0_u32; self.names.len()];
        self.files
            .iter()
            .flat_map(|(_, used)| used)
            .for_each(|name| users[*name] += 1);
        // A name shares its weight among the files that use it, so a common one says nothing.
        let common = (self.files.len() as u32 / 4).clamp(4, 50);
        let share = |name: &usize| {
            if users[*name] > common {
                0.0
            } else {
                self.names[*name].1 / users[*name] as f32
            }
        };
        let uses: Vec<f32> = self
            .files
            .iter()
            .map(|(_, used)| used.iter().map(share).sum())
            .collect();
        let most = uses.iter().copied().fold(0.5, f32::max);
        let subjects: FxHashMap<_, _> = self
            .seeds
            .iter()
            .map(|seed| (subject(seed), *seed))
            .collect();
        let folders: rustc_hash::FxHashSet<_> =
            self.seeds.iter().map(|seed| folder(seed)).collect();
        let busiest = tallies
            .iter()
            .map(|tally| tally.activity)
            .fold(1.0, f32::max);

        let related =
            self.files
                .iter()
                .zip(tallies)
                .zip(uses)
                .filter_map(|(((path, used), tally), uses)| {
                    let about = subject(path);
                    let namesake = subjects
                        .get(about)
                        .filter(|_| !about.is_empty())
                        .map(|seed| seed.to_string());
                    if namesake.is_none() && tally.strongest.is_none() && uses == 0.0 {
                        return None;
                    }
                    let score = tally.together
                        + uses / most
                        + NAMESAKE * f32::from(namesake.is_some())
                        + TIEBREAK
                            * (f32::from(folders.contains(folder(path)))
                                + tally.activity / busiest);
                    let mut names: Vec<_> = used.iter().filter(|name| share(name) > 0.0).collect();
                    names.sort_by(|one, other| share(other).total_cmp(&share(one)));
                    let names: Vec<_> = names
                        .iter()
                        .take(3)
                        .map(|name| String::from_utf8_lossy(self.names[**name].0).into())
                        .collect();
                    let reasons: Vec<_> = [
                        namesake.map(|file| {
                            if is_test(path) {
                                Reason::Tests { of: file }
                            } else {
                                Reason::NamedLike { file }
                            }
                        }),
                        tally.strongest.map(|(_, reason)| reason),
                        (!names.is_empty()).then_some(Reason::Uses { names }),
                    ]
                    .into_iter()
                    .flatten()
                    .collect();
                    Some(RelatedFile {
                        path: path.to_string(),
                        score,
                        reasons,
                    })
                });
        let mut related: Vec<_> = related.collect();
        related.sort_by(|one, other| {
            other
                .score
                .total_cmp(&one.score)
                .then_with(|| one.path.cmp(&other.path))
        });
        related.truncate(limit);
        related
    }

    /// For each file, how much of each seed's history it shares. Old and large commits count less.
    fn tally_history(&self) -> Vec<Tally> {
        let places: FxHashMap<_, _> = self
            .files
            .iter()
            .map(|(path, _)| path.as_str())
            .zip(0_usize..)
            .collect();
        let (mut tallies, newest) = (
            vec![Tally::default(); self.files.len()],
            self.history.first().map_or(0, |(time, _)| *time),
        );
        let mut commits_of: FxHashMap<_, Vec<_>> =
            self.seeds.iter().map(|seed| (*seed, Vec::new())).collect();
        for (time, paths) in self.history {
            let age = newest.saturating_sub(*time).max(0) as f32;
            let weight =
                0.5_f32.powf(age / HALF_LIFE).max(0.02) / (paths.len().max(2) as f32 - 1.0).sqrt();
            for path in paths {
                places
                    .get(path)
                    .into_iter()
                    .for_each(|at| tallies[*at].activity += weight);
                commits_of
                    .get_mut(path)
                    .into_iter()
                    .for_each(|commits| commits.push((weight, paths)));
            }
        }
        for seed in self.seeds {
            let (commits, mut shared) = (
                &commits_of[seed],
                FxHashMap::<usize, (f32, usize)>::default(),
            );
            // One commit is not certainty.
            let whole = commits.iter().map(|(weight, _)| weight).sum::<f32>() + 0.5;
            for (weight, paths) in commits {
                for at in paths.iter().filter_map(|path| places.get(path)) {
                    let (sum, times) = shared.entry(*at).or_default();
                    (*sum, *times) = (*sum + weight, *times + 1);
                }
            }
            for (at, (sum, times)) in shared {
                let (tally, part) = (&mut tallies[at], sum / whole);
                tally.together += part / (self.seeds.len() as f32).sqrt();
                // One shared commit is no reason.
                if times > 1
                    && tally
                        .strongest
                        .as_ref()
                        .is_none_or(|(best, _)| part > *best)
                {
                    tally.strongest = Some((
                        part,
                        Reason::ChangedTogether {
                            with: seed.to_string(),
                            times,
                            of: commits.len(),
                        },
                    ));
                }
            }
        }
        tallies
    }
}
