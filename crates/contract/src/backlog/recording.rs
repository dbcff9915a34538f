//! Adding edits to the backlog, and ending them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::{
    Backlog, Body, EditId, Origin, OriginId, OwedEdit, Workspace,
    lines::{LineHash, Lines},
    matching::Match,
    search::Search,
    sightings::Sightings,
    traces::Traces,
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
        if change.is_empty() {
            return;
        }
        let origin = self.add_origin(recording.origin);
        for pending in self.prepare(change, sightings, recording.workspace) {
            for id in &pending.builds_on {
                if let Some(earlier) = self.edits.get_mut(id) {
                    earlier.is_superseded = true;
                }
            }

            let path = pending.path.clone();
            let edit = pending.edit;
            let mut ids = pending.builds_on.clone();
            // Undoing work that had no pass is no new work.
            if edit.before != edit.after {
                ids.insert(self.insert(pending, origin, recording.now, false));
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
        let mut known_lines = HashSet::new();
        for (path, versions) in &commit.known {
            for &version in BTreeSet::from_iter(versions) {
                known_lines.extend(line_hashes(workspace, path, version));
            }
        }

        let origin = self.add_origin(recording.origin);
        for mut pending in self.prepare(&commit.change, &Sightings::default(), workspace) {
            let known = commit
                .known
                .get(&pending.path)
                .map_or(&[][..], Vec::as_slice);
            let started_from = known.first().copied().flatten();
            let is_new = match &mut pending.body {
                Body::Lines(traces) => {
                    let had = line_hashes(workspace, &pending.path, started_from);
                    pending.is_partial = traces.keep_new(&known_lines, &had);
                    traces.has_evidence()
                }
                _ if pending.edit.after.is_none() => started_from.is_some(),
                _ => true,
            };
            let is_known = pending.edit.after.is_some() && known.contains(&pending.edit.after);
            if is_new && !is_known && pending.edit.before != pending.edit.after {
                self.insert(pending, origin, recording.now, true);
            }
        }
    }

    /// The edits of `change`, each from a content that holds nothing of the backlog.
    fn prepare(
        &self,
        change: &Change,
        sightings: &Sightings,
        workspace: &dyn Workspace,
    ) -> Vec<Pending> {
        let search = Search::new(self, workspace);
        let mut all = Vec::new();
        let mut old_lines = HashSet::new();
        let mut traced_lines = 0;
        for (path, edit) in change.iter() {
            let found = search.find(path, edit.before, &sightings.ids_at(path));
            let edit = Edit {
                before: found.before,
                ..*edit
            };

            let mut body = Body::NotText;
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
        is_superseded: bool,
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
            is_superseded,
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
            is_partial: false,
        };
        self.insert(pending, origin, now, false)
    }

    pub(super) fn read_unread(&mut self, workspace: &dyn Workspace) {
        for owed in self.edits.values_mut() {
            if matches!(owed.body, Body::Unread) {
                owed.body = read_body(workspace, &owed.path, owed.edit, &mut HashSet::new());
            }
        }
    }

    /// Ends all that is in the result of `covered` and was not there before it, since a reviewer was shown that.
    pub(super) fn settle(
        &mut self,
        covered: &Change,
        sightings: &Sightings,
        workspace: &dyn Workspace,
    ) {
        if self.is_empty() {
            return;
        }
        let search = Search::new(self, workspace);
        let mut ended = Vec::new();
        for (path, edit) in covered.iter() {
            let mut shown = search.find(path, edit.after, &sightings.ids_at(path));
            if shown.before != edit.before && shown.before != edit.after {
                let earlier = search.find(path, edit.before, &shown.ids());
                // An edit with lines may have been there in part, so only its lines decide.
                let has_lines = |id: &EditId| matches!(self.edits[id].body, Body::Lines(_));
                shown
                    .whole
                    .retain(|id| !has_lines(id) && !earlier.whole.contains(id));
                for (id, part) in &mut shown.parts {
                    part.subtract(earlier.parts.get(id).unwrap_or(&Match::default()));
                }
            }
            ended.push(shown);
        }

        let revision = self.next_revision();
        let mut parts = BTreeMap::<EditId, Vec<Match>>::new();
        for shown in ended {
            for id in &shown.whole {
                self.edits.remove(id);
            }
            for (id, part) in shown.parts.into_iter().filter(|(_, part)| !part.is_empty()) {
                parts.entry(id).or_default().push(part);
            }
        }
        for (id, parts) in parts {
            self.end_parts(id, &parts, revision);
        }
    }

    fn end_parts(&mut self, id: EditId, parts: &[Match], revision: u64) {
        let Some(owed) = self.edits.get_mut(&id) else {
            return;
        };
        let Body::Lines(traces) = &mut owed.body else {
            return;
        };
        traces.end(parts);
        owed.revision = revision;
        owed.is_partial = true;
        owed.is_superseded = true;
        if !traces.has_evidence() {
            self.edits.remove(&id);
        }
    }
}

impl Traces {
    /// Keeps only the added lines that are not `known`, and the removals of lines that the file `had`. Returns
    /// whether that has dropped any.
    fn keep_new(&mut self, known: &HashSet<LineHash>, had: &HashSet<LineHash>) -> bool {
        let count = self.added.len() + self.removed.len();
        self.added.retain(|line| !known.contains(&line.hash));
        self.removed.retain(|removal| {
            !removal.gone.is_empty() && removal.gone.iter().all(|hash| had.contains(hash))
        });
        self.added.len() + self.removed.len() < count
    }

    fn end(&mut self, parts: &[Match]) {
        let mut added = BTreeSet::<usize>::new();
        let mut removed = BTreeSet::<usize>::new();
        for part in parts {
            added.extend(part.added.keys());
            removed.extend(part.removed.keys());
            self.changes_mode &= !part.has_mode;
            // The pass was for the mended line. The line as it was written may still come back, from a commit.
            for &index in part.mended.keys() {
                self.added[index].was_mended = true;
            }
        }
        remove_at(&mut self.added, &added);
        remove_at(&mut self.removed, &removed);
    }
}

fn remove_at<T>(items: &mut Vec<T>, indices: &BTreeSet<usize>) {
    let all = std::mem::take(items).into_iter().enumerate();
    items.extend(
        all.filter(|(index, _)| !indices.contains(index))
            .map(|(_, item)| item),
    );
}

fn line_hashes(workspace: &dyn Workspace, path: &RepoPath, content: Content) -> HashSet<LineHash> {
    let text = content.and_then(|entry| workspace.text(path, entry));
    Lines::new(&text.unwrap_or_default()).hashes().collect()
}

/// What `edit` can be recognised by. The lines that it takes out of the file are added to `old_lines`.
fn read_body(
    workspace: &dyn Workspace,
    path: &RepoPath,
    edit: Edit,
    old_lines: &mut HashSet<LineHash>,
) -> Body {
    if Diff::only_names(path).is_some() {
        return Body::NotText;
    }
    let text_of = |content: Content| match content {
        Some(entry) => workspace.text(path, entry),
        None => Some(Vec::new()),
    };
    let Some(after) = text_of(edit.after) else {
        return Body::NotText;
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
        Body::NotText
    } else if traces.has_evidence() {
        Body::Lines(traces)
    } else {
        Body::Whole
    }
}
