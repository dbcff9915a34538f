//! Asking a file's content which of the backlog's edits it holds, and what it would hold without them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
};

use super::{
    Backlog, Body, EditId, OwedEdit, Workspace,
    carrying::carry,
    lines::{LineHash, Lines},
    matching::{Match, Relation},
    sightings::Sighting,
    traces::Traces,
};
use crate::{BlobId, Content, Entry, FileMode, RepoPath};

/// For how many edits one line leads to a comparison. A line that a script has put in many files tells none apart.
const EDITS_PER_LINE: usize = 8;

/// What one content holds of the backlog.
#[derive(Debug, Default)]
pub(super) struct Found {
    /// What the file would hold without any of it.
    pub before: Content,
    /// The edits that it holds whole.
    pub whole: BTreeSet<EditId>,
    /// The lines that it holds of each edit.
    pub parts: BTreeMap<EditId, Match>,
    /// The edits whose lines were followed here from the content that the file had before.
    pub carried: BTreeSet<EditId>,
}

impl Found {
    pub fn ids(&self) -> BTreeSet<EditId> {
        self.whole
            .iter()
            .chain(self.parts.keys())
            .chain(&self.carried)
            .copied()
            .collect()
    }
}

/// The backlog, arranged so that a file is compared only with the edits that it could hold.
pub(super) struct Search<'a> {
    pub backlog: &'a Backlog,
    pub workspace: &'a dyn Workspace,
    by_path: HashMap<&'a RepoPath, Vec<EditId>>,
    by_line: HashMap<LineHash, Vec<EditId>>,
    /// The edits that have no lines to go by, by their result.
    by_content: HashMap<BlobId, Vec<EditId>>,
    /// The lines of the older files that have been read for comparison.
    old_lines: RefCell<HashMap<BlobId, HashSet<LineHash>>>,
}

/// The file that is being asked.
struct Subject<'a> {
    path: &'a RepoPath,
    content: Content,
    /// The edits that it held when it was last looked at.
    held: &'a BTreeSet<EditId>,
}

impl<'a> Search<'a> {
    pub fn new(backlog: &'a Backlog, workspace: &'a dyn Workspace) -> Self {
        let mut search = Self {
            backlog,
            workspace,
            by_path: HashMap::new(),
            by_line: HashMap::new(),
            by_content: HashMap::new(),
            old_lines: RefCell::default(),
        };
        for (&id, owed) in backlog.edits.iter().rev() {
            search.by_path.entry(&owed.path).or_default().push(id);
            match (&owed.body, owed.edit.after) {
                (Body::Lines(traces), _) => {
                    let telling = traces.telling().map(|line| line.hash);
                    for hash in telling.chain(traces.samples.iter().copied()) {
                        let ids = search.by_line.entry(hash).or_default();
                        if ids.len() < EDITS_PER_LINE && ids.last() != Some(&id) {
                            ids.push(id);
                        }
                    }
                }
                (Body::Opaque, Some(after)) => {
                    search.by_content.entry(after.id).or_default().push(id)
                }
                _ => {}
            }
        }
        search
    }

    /// What `content` at `path` holds. `seen` is what the path held before, if it has only been edited since.
    pub fn find(&self, path: &RepoPath, content: Content, seen: Option<&Sighting>) -> Found {
        let mut found = Found {
            before: content,
            ..Found::default()
        };
        if self.backlog.edits.is_empty() {
            return found;
        }
        let none = BTreeSet::new();
        let held = seen.map_or(&none, |seen| &seen.ids);
        let subject = Subject {
            path,
            content,
            held,
        };
        found.whole = self.whole_edits(&subject);
        let text = self.text(path, content);
        found.parts = self.parts(&subject, text.as_deref(), None);

        // An edit that is there whole says exactly what was there before. That may still hold parts of others.
        let newest = found.whole.last().copied();
        let content = if let Some(newest) = newest {
            self.backlog.edits[&newest].edit.before
        } else if let Some(undone) =
            seen.and_then(|seen| self.carried(&subject, text.as_deref(), seen))
        {
            found.carried = held.clone();
            undone
        } else {
            found.before = self.without(content, text.as_deref(), &found.parts);
            return found;
        };
        let text = self.text(path, content);
        let parts = self.parts(&Subject { content, ..subject }, text.as_deref(), newest);
        found.before = self.without(content, text.as_deref(), &parts);
        for (id, part) in parts {
            found.parts.entry(id).or_insert(part);
        }
        found
    }

    /// The content of `subject` without what is left in it of the work that was `seen` there, if anything is.
    fn carried(
        &self,
        subject: &Subject<'_>,
        text: Option<&[u8]>,
        seen: &Sighting,
    ) -> Option<Content> {
        let entry = subject.content?;
        let oldest = seen.ids.iter().find_map(|id| self.backlog.edits.get(id))?;
        let is_edited = ![seen.edit.before, seen.edit.after].contains(&subject.content);
        if !is_edited
            || self
                .earlier(subject.path, oldest)
                .contains(&subject.content)
        {
            return None;
        }

        let base = match seen.edit.before {
            Some(_) => self.text(subject.path, seen.edit.before)?,
            None => Vec::new(),
        };
        let undone = carry(&base, &self.text(subject.path, seen.edit.after)?, text?)?;
        if undone.is_empty() && seen.edit.before.is_none() {
            return Some(None);
        }
        let id = self.workspace.keep(&undone, entry.id);
        Some(Some(Entry { id, ..entry }))
    }

    pub fn text(&self, path: &RepoPath, content: Content) -> Option<Vec<u8>> {
        self.workspace.text(path, content?)
    }

    fn at_path(&self, path: &RepoPath) -> &[EditId] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }

    /// The versions of `path` that are older than `owed`. What they have too cannot be its doing.
    fn earlier(&self, path: &RepoPath, owed: &OwedEdit) -> Vec<Content> {
        match self.backlog.first_origin(owed) {
            Some(origin) => self.workspace.earlier(path, origin),
            None => Vec::new(),
        }
    }

    fn whole_edits(&self, subject: &Subject<'_>) -> BTreeSet<EditId> {
        let same_content = subject
            .content
            .and_then(|entry| self.by_content.get(&entry.id));
        let candidates = self
            .at_path(subject.path)
            .iter()
            .chain(same_content.into_iter().flatten());
        candidates
            .filter(|&&id| self.holds_whole(subject, id))
            .copied()
            .collect()
    }

    fn holds_whole(&self, subject: &Subject<'_>, id: EditId) -> bool {
        let owed = &self.backlog.edits[&id];
        let was_held = subject.held.contains(&id);
        if owed.is_partial {
            return false;
        }
        if subject.content == owed.edit.after {
            return was_held || !is_as_before(subject.content, &self.earlier(subject.path, owed));
        }

        // With no lines to go by, an edit is taken to be under whatever was done to its file since.
        let follows_edits = self.backlog.is_the_users || matches!(owed.body, Body::Opaque);
        let is_edited = subject.content.is_some()
            && owed.edit.after.is_some()
            && subject.content != owed.edit.before;
        was_held
            && follows_edits
            && is_edited
            && !self.earlier(subject.path, owed).contains(&subject.content)
    }

    /// The parts of each edit but `skipped` that `text` has.
    fn parts(
        &self,
        subject: &Subject<'_>,
        text: Option<&[u8]>,
        skipped: Option<EditId>,
    ) -> BTreeMap<EditId, Match> {
        let mut parts = BTreeMap::new();
        let Some(text) = text else {
            return parts;
        };
        let lines = Lines::new(text);
        let mut candidates: BTreeSet<_> = self
            .at_path(subject.path)
            .iter()
            .chain(subject.held)
            .copied()
            .collect();
        for hash in lines.hashes() {
            candidates.extend(self.by_line.get(&hash).into_iter().flatten());
        }

        for id in candidates {
            let Some(owed) = self.backlog.edits.get(&id) else {
                continue;
            };
            let Body::Lines(traces) = &owed.body else {
                continue;
            };
            if Some(id) == skipped {
                continue;
            }
            let relation = if subject.held.contains(&id) {
                Relation::HeldItBefore
            } else if owed.path == *subject.path {
                Relation::SameFile
            } else {
                Relation::OtherFile
            };
            let part = self.part(subject, &lines, owed, traces, relation);
            if !part.is_empty() {
                parts.insert(id, part);
            }
        }
        parts
    }

    fn part(
        &self,
        subject: &Subject<'_>,
        lines: &Lines<'_>,
        owed: &OwedEdit,
        traces: &Traces,
        relation: Relation,
    ) -> Match {
        let mut found = traces.find_telling(lines);
        if relation == Relation::OtherFile {
            let is_own_file_gone = self.workspace.file(&owed.path).is_none();
            // Reading the other files is slow, so it is put off until there is something to explain.
            if traces.has_moved_to(lines, &found, is_own_file_gone) {
                self.drop_usual_lines(subject.path, owed, traces, &mut found);
            }
            if !traces.has_moved_to(lines, &found, is_own_file_gone) {
                return Match::default();
            }
        }
        traces.find_removals(lines, relation, &mut found);
        // What resembles a version that the implementer has replaced is most likely its replacement.
        let may_be_altered = relation == Relation::HeldItBefore
            || (relation == Relation::SameFile && owed.is_listed);
        if may_be_altered {
            self.find_altered(lines, owed, traces, &mut found);
        }
        if relation != Relation::OtherFile {
            found.has_mode = traces.changes_mode && mode(subject.content) == mode(owed.edit.after);
        }

        // Common lines alone show an edit only if it has nothing better to be known by.
        let has_only_common_lines = traces.telling().next().is_none();
        if relation == Relation::HeldItBefore || has_only_common_lines || !found.added.is_empty() {
            traces.find_placed(lines, relation, &mut found);
        }
        if !found.is_empty() {
            let removals = found.removed.clone();
            self.drop_coincidences(subject.path, owed, traces, &mut found);
            // The removed lines may have been the user's uncommitted work, which no commit ever had.
            if relation == Relation::HeldItBefore {
                found.removed = removals;
            }
        }
        traces.complete(lines, &mut found);
        found
    }

    /// Drops the lines that the files around had even before the edit, such as a licence header.
    fn drop_usual_lines(
        &self,
        path: &RepoPath,
        owed: &OwedEdit,
        traces: &Traces,
        found: &mut Match,
    ) {
        let Some(origin) = self.backlog.first_origin(owed) else {
            return;
        };
        let mut old_lines = self.old_lines.borrow_mut();
        for (other, entry) in self.workspace.earlier_siblings(path, origin) {
            let usual = old_lines.entry(entry.id).or_insert_with(|| {
                let text = self.workspace.text(&other, entry).unwrap_or_default();
                Lines::new(&text).hashes().collect()
            });
            found
                .added
                .retain(|&index, _| !usual.contains(&traces.added[index].hash));
        }
    }

    /// Drops what the file had, or lacked, even before the edit was made.
    fn drop_coincidences(
        &self,
        path: &RepoPath,
        owed: &OwedEdit,
        traces: &Traces,
        found: &mut Match,
    ) {
        let earlier = self.earlier(path, owed);
        // Where one of the merged branches had the lines, it took the edit to remove them.
        let mut real_removals = BTreeSet::<usize>::new();
        for &content in &earlier {
            let text = self.text(path, content).unwrap_or_default();
            let lines = Lines::new(&text);
            let mut old = traces.find_telling(&lines);
            traces.find_placed(&lines, Relation::SameFile, &mut old);
            if !found.altered.is_empty() {
                self.find_altered(&lines, owed, traces, &mut old);
            }
            old.has_mode = mode(content) == mode(owed.edit.after);
            found.subtract(&old);

            traces.find_removals(&lines, Relation::SameFile, &mut old);
            real_removals.extend(
                found
                    .removed
                    .keys()
                    .filter(|index| !old.removed.contains_key(index)),
            );
        }
        if !earlier.is_empty() {
            found
                .removed
                .retain(|index, _| real_removals.contains(index));
        }
    }
}

/// Whether `content` is what the path held before the edit was made. A file counts as deleted if any side had it.
fn is_as_before(content: Content, earlier: &[Content]) -> bool {
    match content {
        Some(_) => earlier.contains(&content),
        None => !earlier.is_empty() && earlier.iter().all(Option::is_none),
    }
}

fn mode(content: Content) -> Option<FileMode> {
    content.map(|entry| entry.mode)
}
