//! The implementers' changes that no pass covers.
//!
//! An edit is *awake* while its content is in the files. It is *asleep* while that content is elsewhere, as after a
//! stash, and does not count as unreviewed until the content comes back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Change, Content, Edit, RepoPath};

/// How many sleeping entries and baseline moves are remembered for a path.
const REMEMBERED: usize = 16;

/// What one turn changed. `Work::from(change)` is enough where turns never overlap.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The implementer's edits from the baseline to now, without anyone else's.
    pub change: Change,
    /// When the baseline was taken, by any counter that grows with each snapshot of the worktree.
    pub from: u64,
    /// When the later snapshot was taken, by the same counter.
    pub to: u64,
    /// The paths that the turn's edit tools named.
    pub edited: BTreeSet<RepoPath>,
    /// The paths whose content at the baseline had come from HEAD, by a stash or a switch.
    pub restored: BTreeSet<RepoPath>,
    /// The files that this turn edited and then reverted, with their content, where a later turn started while the
    /// edit was in place. That turn must not treat the temporary edit as its settled baseline.
    pub undone: BTreeMap<RepoPath, Content>,
    /// What the turn made and then left outside the files, by where it is, such as on a branch. It counts as
    /// unreviewed when it comes back.
    pub left: BTreeMap<String, Change>,
}

impl From<Change> for Work {
    fn from(change: Change) -> Self {
        Self {
            change,
            ..Self::default()
        }
    }
}

/// What a path holds now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observed {
    /// Its content.
    pub content: Content,
    /// Whether the user put HEAD's content in place of the implementer's, as a stash or a switch does.
    pub restored: bool,
}

/// An edit, with the counters of the snapshots at its two ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Owed {
    #[serde(flatten)]
    edit: Edit,
    from: u64,
    to: u64,
}

/// A move of a path's baseline for the turns that were open when it happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Moved {
    #[serde(flatten)]
    span: Owed,
    /// Whether the edit was passed, waived or reverted. If not, it is only known to be another turn's debt.
    settled: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Debt {
    awake: BTreeMap<RepoPath, Owed>,
    asleep: BTreeMap<RepoPath, Vec<Owed>>,
    moved: BTreeMap<RepoPath, Vec<Moved>>,
}

impl Debt {
    pub fn change(&self) -> Change {
        self.awake
            .iter()
            .map(|(path, owed)| (path.clone(), owed.edit))
            .collect()
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit> {
        let moves = self.moved.values().flatten().map(|moved| &moved.span);
        self.awake
            .values()
            .chain(self.asleep.values().flatten())
            .chain(moves)
            .map(|owed| owed.edit)
    }

    pub fn is_empty(&self) -> bool {
        self.awake.is_empty()
    }

    pub fn owes(&self, path: &RepoPath) -> bool {
        self.awake.contains_key(path)
    }

    pub fn is_asleep(&self, path: &RepoPath, content: Content) -> bool {
        self.asleep
            .get(path)
            .is_some_and(|sleepers| sleepers.iter().any(|owed| owed.edit.after == content))
    }

    pub fn forget_awake(&mut self, mut is_forgotten: impl FnMut(&RepoPath) -> bool) {
        self.awake.retain(|path, _| !is_forgotten(path));
    }

    pub fn rebase(&self, work: &mut Work, mut content: impl FnMut(&RepoPath) -> Content) {
        let rebased = self.moved.iter().map(|(path, moves)| {
            let own = work.change.get(path).copied();
            let after = own.map_or_else(|| content(path), |edit| edit.after);
            let mut before = own.map_or(after, |edit| edit.before);
            let mut at = work.from;
            for Moved { span, settled } in moves {
                // If the turn started earlier and from other content, it may have made an edit that this move omits.
                let starts_within = span.from <= at || span.edit.before == before;
                let is_undone = own.is_none() && (after == span.edit.before || !settled);
                if at < span.to
                    && starts_within
                    && !is_undone
                    && (*settled || !work.edited.contains(path))
                {
                    before = span.edit.after;
                    at = span.to;
                }
            }
            (path.clone(), Edit { before, after })
        });
        let untouched = work
            .change
            .iter()
            .filter(|(path, _)| !self.moved.contains_key(path));
        let change: Change = untouched
            .map(|(path, edit)| (path.clone(), *edit))
            .chain(rebased)
            .collect();
        let is_unchanged = |path| work.change.get(path).is_none() && change.get(path).is_none();
        let younger = self
            .awake
            .iter()
            .filter(|(path, owed)| work.from < owed.from && is_unchanged(path));
        work.undone
            .extend(younger.map(|(path, _)| (path.clone(), content(path))));
        work.undone.retain(|path, _| change.get(path).is_none());
        work.change = change;
    }

    pub fn record(&mut self, work: &Work) {
        for (path, &content) in &work.undone {
            if self
                .awake
                .get(path)
                .is_some_and(|owed| owed.from <= work.from)
            {
                continue;
            }
            self.awake.remove(path);
            self.note_return(path, content, work.from, work.to);
        }
        // Deletions are not remembered, since a missing file has no content to recognise it by later.
        for (path, &edit) in work
            .left
            .values()
            .flat_map(Change::iter)
            .filter(|(_, edit)| edit.after.is_some())
        {
            self.put_to_sleep(
                path,
                Owed {
                    edit,
                    from: work.from,
                    to: work.to,
                },
            );
        }
        for (path, &edit) in work.change.iter() {
            let fresh = Owed {
                edit,
                from: work.from,
                to: work.to,
            };
            // The baseline may hold debt that was put to sleep, or woke unseen, while the turn ran.
            let sleeper = self.asleep.get_mut(path).and_then(|all| {
                all.extract_if(.., |owed| owed.edit.after == edit.before)
                    .last()
            });
            if let Some(displaced) = sleeper.and_then(|owed| self.awake.insert(path.clone(), owed))
            {
                self.put_to_sleep(path, displaced);
            }
            let mut owed = match self.awake.remove(path) {
                None => fresh,
                Some(mut owed) if work.from < owed.to => {
                    if work.from < owed.from {
                        owed.edit.before = edit.before;
                        owed.from = work.from;
                    }
                    owed
                }
                Some(owed) if edit.before == owed.edit.after => owed,
                Some(owed) if edit.before == owed.edit.before || work.restored.contains(path) => {
                    self.put_to_sleep(path, owed);
                    fresh
                }
                Some(owed) => owed,
            };
            if edit.after == owed.edit.before {
                // A stash looks like a revert, so the edit is remembered in case it returns. A deletion cannot be
                // recognised again.
                if owed.edit.after.is_some() {
                    self.put_to_sleep(path, owed);
                }
                self.note_return(path, edit.after, owed.from, work.to);
                continue;
            }
            owed.edit.after = edit.after;
            owed.to = work.to;
            if work.edited.contains(path) {
                remember(
                    self.moved.entry(path.clone()).or_default(),
                    Moved {
                        span: owed,
                        settled: false,
                    },
                );
            }
            self.awake.insert(path.clone(), owed);
        }
    }

    pub fn observe(&mut self, at: u64, mut look: impl FnMut(&RepoPath) -> Observed) {
        let paths: BTreeSet<_> = self
            .awake
            .keys()
            .chain(self.asleep.keys())
            .cloned()
            .collect();
        for path in paths {
            let Observed { content, restored } = look(&path);
            let sleepers = self.asleep.entry(path.clone()).or_default();
            let returned = sleepers
                .extract_if(.., |owed| owed.edit.after == content)
                .last();
            let awake = match self.awake.remove(&path) {
                Some(owed) if owed.edit.after == content => Some(owed),
                Some(owed) if owed.edit.before == content || restored || returned.is_some() => {
                    self.put_to_sleep(&path, owed);
                    if owed.edit.before == content {
                        self.note_return(&path, content, owed.from, at);
                    }
                    returned
                }
                Some(owed) => Some(Owed {
                    edit: Edit {
                        after: content,
                        ..owed.edit
                    },
                    ..owed
                }),
                None => returned,
            };
            self.awake.extend(awake.map(|owed| {
                (
                    path,
                    Owed {
                        to: at.max(owed.to),
                        ..owed
                    },
                )
            }));
        }
        self.asleep.retain(|_, sleepers| !sleepers.is_empty());
    }

    pub fn ignore(&mut self, mut is_ignored: impl FnMut(&RepoPath) -> bool) {
        for (path, owed) in self
            .awake
            .extract_if(.., |path, _| is_ignored(path))
            .collect::<Vec<_>>()
        {
            self.put_to_sleep(&path, owed);
        }
    }

    pub fn sleeping(&self) -> Vec<(RepoPath, Edit)> {
        self.asleep
            .iter()
            .flat_map(|(path, all)| all.iter().map(move |owed| (path.clone(), owed.edit)))
            .collect()
    }

    pub fn wake(&mut self, path: &RepoPath, sleeper: Edit, edit: Edit, at: u64) {
        self.asleep
            .get_mut(path)
            .into_iter()
            .for_each(|all| all.retain(|owed| owed.edit != sleeper));
        self.awake
            .entry(path.clone())
            .or_insert(Owed {
                edit,
                from: at,
                to: at,
            })
            .edit = edit;
    }

    /// Removes `covered`, a change as of the snapshot `at`, from the debt. Edits made since then stay in it.
    pub fn settle(&mut self, covered: &Change, at: u64) {
        for (path, &edit) in covered.iter() {
            let mut span = Owed {
                edit,
                from: at,
                to: at,
            };
            if let Some(owed) = self
                .awake
                .get_mut(path)
                .filter(|owed| owed.edit.before == edit.before)
            {
                span.from = owed.from;
                owed.edit.before = edit.after;
                owed.from = at;
                if owed.edit.after == edit.after {
                    self.awake.remove(path);
                }
            }
            if let Some(sleepers) = self.asleep.get_mut(path) {
                sleepers.retain(|owed| owed.edit != edit);
            }
            remember(
                self.moved.entry(path.clone()).or_default(),
                Moved {
                    span,
                    settled: true,
                },
            );
        }
    }

    pub fn forget_moves_until(&mut self, oldest_baseline: u64) {
        self.moved
            .values_mut()
            .for_each(|moves| moves.retain(|moved| moved.span.to > oldest_baseline));
        self.moved.retain(|_, moves| !moves.is_empty());
    }

    /// Notes that a path is back at `content`, so that no baseline between `from` and `to` counts for it.
    fn note_return(&mut self, path: &RepoPath, content: Content, from: u64, to: u64) {
        let span = Owed {
            edit: Edit {
                before: content,
                after: content,
            },
            from,
            to,
        };
        remember(
            self.moved.entry(path.clone()).or_default(),
            Moved {
                span,
                settled: true,
            },
        );
    }

    fn put_to_sleep(&mut self, path: &RepoPath, owed: Owed) {
        let sleepers = self.asleep.entry(path.clone()).or_default();
        sleepers.retain(|other| other.edit != owed.edit);
        remember(sleepers, owed);
    }
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.push(item);
    list.drain(..list.len().saturating_sub(REMEMBERED));
}
