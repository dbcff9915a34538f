//! Asking a file's content which of the backlog's edits it holds, and what it would hold without them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bstr::ByteSlice;

use super::{
    Backlog, Body, EditId, OwedEdit, Workspace,
    lines::{LineHash, Lines},
    matching::{Match, Relation},
    traces::{Traces, Weight},
};
use crate::{BlobId, Content, Entry, FileMode, RepoPath};

/// How alike two lines must be, from 0 to 1, for one to count as a mended form of the other.
const MENDED_LIKENESS: f64 = 0.6;
/// Longer lines are not compared, since that takes quadratic time.
const MAX_COMPARED_BYTES: usize = 400;

/// What one content holds of the backlog.
#[derive(Debug, Default)]
pub(super) struct Found {
    /// What the file would hold without any of it.
    pub before: Content,
    /// The edits that it holds whole.
    pub whole: BTreeSet<EditId>,
    /// The lines that it holds of each edit.
    pub parts: BTreeMap<EditId, Match>,
}

impl Found {
    pub fn ids(&self) -> BTreeSet<EditId> {
        self.whole
            .iter()
            .chain(self.parts.keys())
            .copied()
            .collect()
    }
}

/// The backlog, arranged so that a file is compared only with the edits that it could hold.
pub(super) struct Search<'a> {
    backlog: &'a Backlog,
    workspace: &'a dyn Workspace,
    by_path: HashMap<&'a RepoPath, Vec<EditId>>,
    by_line: HashMap<LineHash, Vec<EditId>>,
    /// The edits that have no lines to go by, by their result.
    by_content: HashMap<BlobId, Vec<EditId>>,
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
        };
        for (&id, owed) in &backlog.edits {
            search.by_path.entry(&owed.path).or_default().push(id);
            match (&owed.body, owed.edit.after) {
                (Body::Lines(traces), _) => {
                    let telling = traces.telling().map(|line| line.hash);
                    for hash in telling.chain(traces.samples.iter().copied()) {
                        search.by_line.entry(hash).or_default().push(id);
                    }
                }
                (Body::NotText, Some(after)) => {
                    search.by_content.entry(after.id).or_default().push(id)
                }
                _ => {}
            }
        }
        search
    }

    /// What `content` at `path` holds, given the edits that the path `held` before it was last edited.
    pub fn find(&self, path: &RepoPath, content: Content, held: &BTreeSet<EditId>) -> Found {
        let mut found = Found {
            before: content,
            ..Found::default()
        };
        if self.backlog.edits.is_empty() {
            return found;
        }
        let subject = Subject {
            path,
            content,
            held,
        };
        found.whole = self.whole_edits(&subject);
        let text = self.text(path, content);
        found.parts = self.parts(&subject, text.as_deref(), None);

        // An edit that is there whole says exactly what was there before. That may still hold parts of others.
        let Some(&newest) = found.whole.last() else {
            found.before = self.without(&subject, text.as_deref(), &found.parts);
            return found;
        };
        let content = self.backlog.edits[&newest].edit.before;
        let rest = Subject { content, ..subject };
        let text = self.text(path, content);
        let parts = self.parts(&rest, text.as_deref(), Some(newest));
        found.before = self.without(&rest, text.as_deref(), &parts);
        for (id, part) in parts {
            found.parts.entry(id).or_insert(part);
        }
        found
    }

    fn text(&self, path: &RepoPath, content: Content) -> Option<Vec<u8>> {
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
        let follows_edits = self.backlog.is_the_users || !matches!(owed.body, Body::Lines(_));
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
            // Reading the other files is slow, so it is put off until there is something to explain.
            if traces.has_moved_to(lines, &found) {
                self.drop_usual_lines(subject.path, owed, traces, &mut found);
            }
            if !traces.has_moved_to(lines, &found) {
                return Match::default();
            }
        }
        traces.find_removals(lines, relation, &mut found);
        if relation != Relation::OtherFile {
            self.find_mended(lines, owed, traces, &mut found);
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
        for (other, entry) in self.workspace.earlier_siblings(path, origin) {
            if let Some(text) = self.workspace.text(&other, entry) {
                found.subtract(&traces.find_telling(&Lines::new(&text)));
            }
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
            self.find_mended(&lines, owed, traces, &mut old);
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

    /// Adds the telling lines that are still at their place in a slightly changed form, as after a typo was mended.
    fn find_mended(&self, lines: &Lines<'_>, owed: &OwedEdit, traces: &Traces, found: &mut Match) {
        let mut candidates = Vec::new();
        for (index, line) in traces.added.iter().enumerate() {
            if line.weight == Weight::Telling
                && !line.was_mended
                && !found.added.contains_key(&index)
                && let Some(&position) = lines.between(line.above, line.below).first()
            {
                candidates.push((index, position));
            }
        }
        if candidates.is_empty() {
            return;
        }

        let [old_text, new_text] = [owed.edit.before, owed.edit.after]
            .map(|side| self.text(&owed.path, side).unwrap_or_default());
        let old_lines = Lines::new(&old_text);
        let new_lines = Lines::new(&new_text);
        for (index, position) in candidates {
            let line = &lines.all[position];
            let written_at = traces.added[index].position;
            let Some(written) = new_lines.all.get(written_at) else {
                continue;
            };
            // A line that is more like the one that the edit replaced is someone's own change to that one.
            let replaced = traces
                .removed
                .iter()
                .find(|removal| removal.new.contains(&written_at));
            let replaced = replaced.and_then(|removal| old_lines.all.get(removal.old.clone()));
            let to_written = likeness(line.raw, written.raw);
            let is_nearest = replaced
                .unwrap_or_default()
                .iter()
                .all(|old| likeness(line.raw, old.raw) < to_written);
            if to_written >= MENDED_LIKENESS && is_nearest && !old_lines.contains(line.hash) {
                found.mended.insert(index, position);
            }
        }
    }

    /// The content of `subject` with `parts` undone. If that cannot be worked out it is nothing, so that a reviewer
    /// is shown the whole file.
    fn without(
        &self,
        subject: &Subject<'_>,
        text: Option<&[u8]>,
        parts: &BTreeMap<EditId, Match>,
    ) -> Content {
        let (Some(entry), Some(text), false) = (subject.content, text, parts.is_empty()) else {
            return subject.content;
        };

        let mut dropped = HashSet::new();
        let mut restored = BTreeMap::<usize, Vec<u8>>::new();
        // Several edits may have removed one line, which must come back only once.
        let mut restored_by = HashMap::new();
        let mut old_mode = entry.mode;
        let mut is_new_file = false;
        for (id, part) in parts.iter().rev() {
            let owed = &self.backlog.edits[id];
            dropped.extend(
                part.added
                    .values()
                    .flatten()
                    .chain(part.mended.values())
                    .copied(),
            );
            is_new_file |= owed.edit.before.is_none();
            if part.has_mode {
                old_mode = mode(owed.edit.before)?;
            }
            let (Body::Lines(traces), false) = (&owed.body, part.removed.is_empty()) else {
                continue;
            };

            let old_text = self.text(&owed.path, owed.edit.before)?;
            let old_lines: Vec<_> = old_text.lines_with_terminator().collect();
            for (&index, &position) in &part.removed {
                for &line in old_lines.get(traces.removed[index].old.clone())? {
                    if *restored_by.entry(line.to_vec()).or_insert(id) == id {
                        push_line(restored.entry(position).or_default(), line);
                    }
                }
            }
        }

        let undone = rebuild(text, &dropped, restored);
        if undone.is_empty() && is_new_file {
            return None;
        }
        Some(Entry {
            mode: old_mode,
            id: self.workspace.keep(&undone, entry.id),
        })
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

fn likeness(one: &[u8], other: &[u8]) -> f64 {
    if one.len().max(other.len()) > MAX_COMPARED_BYTES {
        return 0.0;
    }
    strsim::normalized_levenshtein(&one.trim().to_str_lossy(), &other.trim().to_str_lossy())
}

/// `text` without the lines at `dropped`, and with each of `restored` before the line at its position.
fn rebuild(
    text: &[u8],
    dropped: &HashSet<usize>,
    mut restored: BTreeMap<usize, Vec<u8>>,
) -> Vec<u8> {
    let mut result = Vec::new();
    for (position, line) in text.lines_with_terminator().enumerate() {
        if let Some(lines) = restored.remove(&position) {
            push_line(&mut result, &lines);
        }
        if !dropped.contains(&position) {
            push_line(&mut result, line);
        }
    }
    for lines in restored.values() {
        push_line(&mut result, lines);
    }
    result
}

/// The last line of a file may lack its line end, and needs one once another follows it.
fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend_from_slice(line);
}
