//! Adding edits to the backlog.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::{
    Backlog, Body, EditId, Origin, OriginId, OwedEdit, Workspace,
    lines::{LineHash, Lines, Neighbour},
    search::Search,
    sightings::Sightings,
    traces::{Added, Traces, Weight},
};
use crate::{Change, Content, Diff, Edit, RepoPath};

/// How many added lines are kept for one change. Its further files are recognised only whole.
const MAX_TRACED_LINES: usize = 50_000;
/// How many origins an edit remembers.
const MAX_ORIGINS: usize = 8;

/// A commit or a stash that the implementer has made. Only what is new in it is the implementer's work.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// What it changed.
    pub change: Change,
    /// For each of those paths, the versions that were there before the turn or came from someone else. The first is
    /// the one that the implementer started from, and only its lines can have been removed.
    pub known: BTreeMap<RepoPath, Vec<Content>>,
}

/// An edit on its way into the backlog.
struct Pending {
    path: RepoPath,
    edit: Edit,
    /// The edits that the file held before.
    builds_on: BTreeSet<EditId>,
    body: Body,
    is_partial: bool,
    /// Whether those edits were followed here through someone's edit of the file.
    is_carried: bool,
}

/// What is the same for all the edits that one call records.
#[derive(Clone, Copy)]
pub(super) struct Recording<'a> {
    pub workspace: &'a dyn Workspace,
    pub origin: &'a Origin,
    pub now: Timestamp,
}

impl Backlog {
    /// Adds a `change` of the files that `sightings` is about.
    pub(super) fn add_change(
        &mut self,
        change: &Change,
        sightings: &mut Sightings,
        recording: Recording<'_>,
    ) {
        if !change.is_empty() {
            let edits = change.iter().map(|(path, edit)| (path, *edit));
            let prepared = self.prepare(edits, sightings, recording.workspace);
            self.add_prepared(prepared, sightings, recording);
        }
    }

    /// Where someone has edited a file with owed lines, adds those lines as they are now as an edit of their own.
    pub(super) fn follow_edits(&mut self, sightings: &mut Sightings, recording: Recording<'_>) {
        let workspace = recording.workspace;
        let paths = sightings.changed(|path| workspace.file(path));
        if paths.is_empty() {
            return;
        }
        let no_edits = paths.iter().map(|path| {
            let content = workspace.file(path);
            (
                path,
                Edit {
                    before: content,
                    after: content,
                },
            )
        });
        let mut prepared = self.prepare(no_edits, sightings, workspace);
        prepared.retain(|pending| pending.is_carried);
        if !prepared.is_empty() {
            self.add_prepared(prepared, sightings, recording);
        }
    }

    fn add_prepared(
        &mut self,
        prepared: Vec<Pending>,
        sightings: &mut Sightings,
        recording: Recording<'_>,
    ) {
        let origin = self.add_origin(recording.origin);
        for pending in prepared {
            for id in &pending.builds_on {
                if let Some(earlier) = self.edits.get_mut(id) {
                    earlier.is_listed = false;
                }
            }

            let path = pending.path.clone();
            let edit = pending.edit;
            let mut ids = pending.builds_on.clone();
            // Undoing work that had no pass is no new work.
            if edit.before != edit.after {
                let id = self.insert(pending, origin, recording.now, true);
                self.findings.pass_on(&ids, id);
                ids.insert(id);
            }
            sightings.note(&path, edit, ids);
        }
    }

    /// Adds what is new in `commit`. It is listed only once it turns out to have been left somewhere.
    pub(super) fn add_commit(&mut self, commit: &Commit, recording: Recording<'_>) {
        if commit.change.is_empty() {
            return;
        }
        let workspace = recording.workspace;
        // A line may have come with a file that was renamed, so the lines of all the paths count.
        let mut known_lines = KnownLines::default();
        for (path, versions) in &commit.known {
            for &version in BTreeSet::from_iter(versions) {
                known_lines.add(&Lines::new(&text_of(workspace, path, version)));
            }
        }

        let origin = self.add_origin(recording.origin);
        let edits = commit.change.iter().map(|(path, edit)| (path, *edit));
        for mut pending in self.prepare(edits, &Sightings::default(), workspace) {
            let known = commit
                .known
                .get(&pending.path)
                .map_or(&[][..], Vec::as_slice);
            let started_from = known.first().copied().flatten();
            let is_new = match &mut pending.body {
                Body::Lines(traces) => {
                    let had = text_of(workspace, &pending.path, started_from);
                    pending.is_partial = traces.keep_new(&known_lines, &Lines::new(&had));
                    traces.has_evidence()
                }
                _ if pending.edit.after.is_none() => started_from.is_some(),
                _ => true,
            };
            let is_known = pending.edit.after.is_some() && known.contains(&pending.edit.after);
            if is_new && !is_known && pending.edit.before != pending.edit.after {
                self.insert(pending, origin, recording.now, false);
            }
        }
    }

    /// The `edits`, each from a content that holds nothing of the backlog.
    fn prepare<'p>(
        &self,
        edits: impl Iterator<Item = (&'p RepoPath, Edit)>,
        sightings: &Sightings,
        workspace: &dyn Workspace,
    ) -> Vec<Pending> {
        let search = Search::new(self, workspace);
        let mut all = Vec::new();
        let mut old_lines = HashSet::new();
        let mut traced_lines = 0;
        for (path, edit) in edits {
            let found = search.find(path, edit.before, sightings.at(path));
            let edit = Edit {
                before: found.before,
                ..edit
            };

            let mut body = Body::Opaque;
            if traced_lines < MAX_TRACED_LINES {
                body = read_body(workspace, path, edit, &mut old_lines);
            }
            if let Body::Lines(traces) = &body {
                traced_lines += traces.added.len();
            }
            all.push(Pending {
                path: path.clone(),
                edit,
                builds_on: found.ids(),
                body,
                is_partial: false,
                is_carried: !found.carried.is_empty(),
            });
        }

        for pending in &mut all {
            if let Body::Lines(traces) = &mut pending.body {
                traces.discount(&old_lines);
            }
        }
        all
    }

    pub(super) fn add_origin(&mut self, origin: &Origin) -> OriginId {
        if let Some((&id, last)) = self.origins.last_key_value()
            && last == origin
        {
            return id;
        }
        let id = self.next_revision();
        self.origins.insert(id, origin.clone());
        id
    }

    fn insert(
        &mut self,
        pending: Pending,
        origin: OriginId,
        now: Timestamp,
        is_listed: bool,
    ) -> EditId {
        let mut origins = BTreeSet::from([origin]);
        for earlier in pending.builds_on.iter().filter_map(|id| self.edits.get(id)) {
            origins.extend(&earlier.origins);
        }
        // The first origin dates the edit, and the newest have the tasks that matter most.
        while origins.len() > MAX_ORIGINS {
            let second = *origins.iter().nth(1).expect("there are several");
            origins.remove(&second);
        }

        let id = self.next_revision();
        let owed = OwedEdit {
            path: pending.path,
            edit: pending.edit,
            body: pending.body,
            origins,
            revision: id,
            last_seen: now,
            is_partial: pending.is_partial,
            is_listed,
        };
        self.edits.insert(id, owed);
        id
    }

    /// Adds an edit that an older version has stored. Its lines are read at the next search.
    pub(super) fn add_unread(
        &mut self,
        path: RepoPath,
        edit: Edit,
        origin: OriginId,
        now: Timestamp,
    ) -> EditId {
        let pending = Pending {
            path,
            edit,
            builds_on: BTreeSet::new(),
            body: Body::Unread,
            is_carried: false,
            is_partial: false,
        };
        self.insert(pending, origin, now, true)
    }

    pub(super) fn read_unread(&mut self, workspace: &dyn Workspace) {
        for owed in self.edits.values_mut() {
            if matches!(owed.body, Body::Unread) {
                owed.body = read_body(workspace, &owed.path, owed.edit, &mut HashSet::new());
            }
        }
    }
}

/// Lines that are not the implementer's.
#[derive(Default)]
struct KnownLines {
    hashes: HashSet<LineHash>,
    /// Each with its indentation and the neighbour above, and the same for below.
    after: HashSet<(LineHash, u16, Neighbour)>,
    before: HashSet<(LineHash, u16, Neighbour)>,
}

impl KnownLines {
    fn add(&mut self, lines: &Lines<'_>) {
        for line in &lines.all {
            self.hashes.insert(line.hash);
            self.after.insert((line.hash, line.indent, line.above));
            self.before.insert((line.hash, line.indent, line.below));
        }
    }

    /// A line that does not tell by itself is known only at its place.
    fn has(&self, line: &Added) -> bool {
        let above = self.after.contains(&(line.hash, line.indent, line.above));
        let below = self.before.contains(&(line.hash, line.indent, line.below));
        match line.weight {
            Weight::Telling => self.hashes.contains(&line.hash),
            Weight::Common => above || below,
            Weight::Repeated => above && below,
            Weight::Filler => false,
        }
    }
}

impl Traces {
    /// Keeps only the added lines that are not `known`, and the removals of lines that the file `had`. Returns
    /// whether that has dropped any.
    fn keep_new(&mut self, known: &KnownLines, had: &Lines<'_>) -> bool {
        let count = self.added.len() + self.removed.len();
        self.added.retain(|line| !known.has(line));
        self.removed.retain(|removal| {
            let had_the_lines = removal.gone.iter().all(|&hash| had.contains(hash));
            let had_the_gap =
                !removal.is_ambiguous && had.gap(removal.above, removal.below).is_some();
            had_the_lines && !had_the_gap
        });
        self.added.len() + self.removed.len() < count
    }
}

fn text_of(workspace: &dyn Workspace, path: &RepoPath, content: Content) -> Vec<u8> {
    content
        .and_then(|entry| workspace.text(path, entry))
        .unwrap_or_default()
}

/// What `edit` can be recognised by. The lines that it takes out of the file are added to `old_lines`.
fn read_body(
    workspace: &dyn Workspace,
    path: &RepoPath,
    edit: Edit,
    old_lines: &mut HashSet<LineHash>,
) -> Body {
    if Diff::only_names(path).is_some() {
        return Body::Opaque;
    }
    let text_of = |content: Content| match content {
        Some(entry) => workspace.text(path, entry),
        None => Some(Vec::new()),
    };
    let Some(after) = text_of(edit.after) else {
        return Body::Opaque;
    };
    // If the old text is lost, every line counts as added.
    let before = text_of(edit.before).unwrap_or_default();
    let before = Lines::new(&before);
    let after = Lines::new(&after);
    old_lines.extend(before.hashes().filter(|&hash| !after.contains(hash)));

    let Some(result) = edit.after else {
        return Body::Whole;
    };
    let mut traces = Traces::of(&before, &after);
    traces.changes_mode = edit.before.is_some_and(|start| start.mode != result.mode);
    if traces.added.len() > MAX_TRACED_LINES {
        Body::Opaque
    } else if traces.has_evidence() {
        Body::Lines(traces)
    } else {
        Body::Whole
    }
}
