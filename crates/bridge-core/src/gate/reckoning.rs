//! Whose change is it? From two snapshots to a turn's work, and from there to the debt.

use std::collections::{BTreeSet, HashMap};

use bstr::ByteSlice;
use codex_peek_contract::{Change, Contract, Edit, Observed, RepoPath, Work};
use jiff::Timestamp;

use super::{
    Files,
    turn::{Baseline, OpenTurn},
};
use crate::{
    Project, Snapshot,
    error::Result,
    git::{Marks, Patterns},
    store::Books,
};

/// A worktree at one moment, with the turns that are open in it.
pub(crate) struct Reckoning<'a> {
    project: &'a Project,
    pub snapshot: &'a Snapshot,
    pub files: Files<'a>,
    ignored: Patterns,
    pub turns: Vec<OpenTurn>,
}

impl<'a> Reckoning<'a> {
    pub fn new(project: &'a Project, contract: &Contract, snapshot: &'a Snapshot) -> Result<Self> {
        let (files, ignored) = (Files::new(project, snapshot), Patterns::new(&contract.gate.ignore));
        Ok(Self { project, snapshot, files, ignored, turns: project.turns()? })
    }

    /// What `turn` has changed here since its baseline.
    pub fn work(&self, turn: &OpenTurn, books: &Books) -> Result<Work> {
        let Some(Baseline { generation, marks }) = turn.baseline(self.project) else { return Ok(Work::default()) };
        let mut work = Work { from: *generation, to: self.snapshot.generation(), ..Work::default() };
        if work.from == work.to || !turn.can_write() {
            return Ok(work);
        }
        let baseline = self.project.worktree.stored(work.from)?;
        let on_disk = self.snapshot.since(&baseline);
        let left = self
            .files
            .repositories
            .committed_and_left(marks)
            .into_iter()
            .filter(|(path, _)| on_disk.get(path).is_none());
        let left = left.map(|(path, after)| (path.clone(), Edit { before: baseline.get(&path), after }));
        work.change = on_disk.iter().map(|(path, edit)| (path.clone(), *edit)).chain(left).collect();
        work.edited = self.named_by(turn, Timestamp::MIN).collect();

        let others = || self.turns.iter().filter(|other| other.id != turn.id && !other.dormant);
        let younger: BTreeSet<_> =
            others().filter_map(|other| Some(other.baseline(self.project)?.generation)).collect();
        for passing in younger
            .range(work.from + 1..work.to.max(work.from + 1))
            .filter_map(|generation| self.project.worktree.stored(*generation).ok())
        {
            let caught = passing.since(&baseline);
            work.undone.extend(
                caught
                    .iter()
                    .filter(|(path, _)| on_disk.get(path).is_none())
                    .map(|(path, edit)| (path.clone(), edit.before)),
            );
        }
        books.ledger.rebase(&mut work, |path| self.snapshot.get(path));

        // An edit that was named before our baseline cannot explain a change after it.
        let theirs: BTreeSet<_> = others().flat_map(|other| self.named_by(other, marks.time)).collect();
        work.change
            .retain(|path, _| !self.ignored.matches(path) && (work.edited.contains(path) || !theirs.contains(path)));
        self.files.repositories.drop_imports(marks, &mut work.change);

        let (debt, mut is_restored) = (books.ledger.debt(), self.files.repositories.restored_test(&books.marks));
        let is_replaced = |(path, edit): &(&RepoPath, &Edit)| {
            debt.get(path).is_some_and(|owed| owed.after != edit.before && is_restored(path, owed.after, edit.before))
        };
        work.restored = work.change.iter().filter(is_replaced).map(|(path, _)| path.clone()).collect();
        Ok(work)
    }

    fn named_by(&self, turn: &OpenTurn, since: Timestamp) -> impl Iterator<Item = RepoPath> {
        let named = turn.edited.iter().filter(move |(_, time)| **time >= since);
        named.filter_map(|(path, _)| self.project.repo_path(path))
    }

    /// What people have asked for in the open turns.
    pub fn prompts(&self) -> Vec<String> {
        self.turns.iter().filter(|turn| !turn.dormant).flat_map(|turn| turn.prompts.clone()).collect()
    }

    /// Adds the work of every open turn to the debt.
    pub fn record_all(&self, books: &mut Books) -> Result<()> {
        for turn in self.turns.iter().filter(|turn| !turn.dormant) {
            let work = self.work(turn, books)?;
            books.ledger.record(&turn.id, work);
        }
        self.observe(books);
        Ok(())
    }

    /// Brings the debt up to date with the files.
    pub fn observe(&self, books: &mut Books) {
        let (debt, marks) = (books.ledger.debt(), books.marks.clone());
        let mut is_restored = self.files.repositories.restored_test(&marks);
        books.ledger.observe(self.snapshot.generation(), |path| {
            let content = self.snapshot.get(path);
            let moved = debt.get(path).filter(|owed| ![owed.before, owed.after].contains(&content));
            Observed { content, restored: moved.is_some_and(|owed| is_restored(path, owed.after, content)) }
        });
        self.follow_renames(&debt, books);
        self.wake_merged(books);
        books.marks = Marks::now(self.snapshot, self.project.bridge.now());
    }

    /// Debt goes with a file that the user has moved.
    fn follow_renames(&self, debt: &Change, books: &mut Books) {
        let gone = debt.iter().filter(|(path, _)| self.snapshot.get(path).is_none());
        let gone: BTreeSet<_> = gone
            .filter_map(|(_, edit)| edit.after)
            .filter(|entry| self.files.text(&"".into(), Some(*entry)).is_none_or(|text| !text.is_empty()))
            .collect();
        if gone.is_empty() {
            return;
        }
        for (path, entry) in
            self.snapshot.files().filter(|(path, entry)| gone.contains(entry) && !self.ignored.matches(path))
        {
            let edit = Edit { before: self.files.repositories.committed_at(&books.marks, &path), after: Some(entry) };
            if edit.before != edit.after && debt.get(&path).is_none() {
                books.ledger.wake(&path, edit, edit, self.snapshot.generation());
            }
        }
    }

    /// A sleeping change can come back merged with others, as when a stash is popped after a pull. It is then known
    /// by the lines that it added.
    fn wake_merged(&self, books: &mut Books) {
        let (debt, tried) = (books.ledger.debt(), std::mem::take(&mut books.not_merged));
        for (path, sleeper) in books.ledger.sleeping() {
            let content = self.snapshot.get(&path);
            let attempt = (path.clone(), [sleeper.before, sleeper.after, content]);
            if content.is_none() || content == sleeper.before {
                continue;
            }
            books.not_merged.insert(attempt.clone());
            if tried.contains(&attempt) {
                continue;
            }
            let (Some(before), Some(after)) =
                (self.files.text(&path, sleeper.before), self.files.text(&path, sleeper.after))
            else {
                continue;
            };
            let added = &lines(&after) - &lines(&before);
            let holds = |content| {
                !added.is_empty() && self.files.text(&path, content).is_some_and(|text| added.is_subset(&lines(&text)))
            };
            if holds(content) {
                books.not_merged.remove(&attempt);
                // If the lines are new in what is owed already, that shows them.
                let before =
                    debt.get(&path).filter(|owed| !holds(owed.before)).map_or(sleeper.before, |owed| owed.before);
                books.ledger.wake(&path, sleeper, Edit { before, after: content }, self.snapshot.generation());
            }
        }
    }

    /// Leaves in the ledger only what the open turns, and the one called `also`, can still need.
    pub fn forget_closed_turns(&self, books: &mut Books, also: &str) {
        let oldest = self.turns.iter().flat_map(|turn| turn.generations(self.project)).min();
        books
            .ledger
            .forget_turns(|id| id == also || self.turns.iter().any(|turn| turn.id == id), oldest.unwrap_or(u64::MAX));
    }

    /// From the commit `base`, or else HEAD, to the files as they are, less what the contract ignores.
    pub fn since_commit(&self, base: Option<gix::ObjectId>) -> Result<Change> {
        let mut before = HashMap::new();
        let mut pinned = HashMap::from([(Vec::new(), base)]);
        for repository in self.files.repositories.each() {
            let Some(trees) = self.files.repositories.trees(repository) else { continue };
            // A submodule starts from the commit that the outer one names, if it has that commit.
            let named =
                pinned.get(&repository.prefix).copied().flatten().filter(|commit| trees.repository.has_object(commit));
            let (files, submodules) = trees.difference(&repository.prefix, [None, named.or_else(|| trees.head())])?;
            before.extend(files.into_iter().map(|(path, edit)| (path, edit.after)));
            pinned.extend(submodules.into_iter().map(|(path, [_, commit])| (path, commit)));
        }
        let present = self.snapshot.files().filter_map(|(path, entry)| {
            let edit = Edit { before: before.remove(&path).flatten(), after: Some(entry) };
            (edit.before != edit.after).then_some((path, edit))
        });
        let mut edits: Vec<_> = present.collect();
        edits.extend(before.into_iter().map(|(path, before)| (path, Edit { before, after: None })));
        Ok(edits.into_iter().filter(|(path, _)| !self.ignored.matches(path)).collect())
    }
}

fn lines(text: &[u8]) -> BTreeSet<&[u8]> {
    text.lines().map(ByteSlice::trim).filter(|line| !line.is_empty()).collect()
}
