//! Ending what a pass or a waiver has covered.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    Backlog, Body, EditId, Workspace,
    lines::LineHash,
    matching::Match,
    search::{Found, Search},
    sightings::{Sighting, Sightings},
    traces::{Traces, Weight},
};
use crate::{Change, Edit, RepoPath};

impl Backlog {
    /// Ends all that is in the result of `covered` and was not there before it, since a reviewer was shown that.
    pub(super) fn settle(
        &mut self,
        covered: &Change,
        sightings: &mut Sightings,
        workspace: &dyn Workspace,
    ) {
        if self.is_empty() || covered.is_empty() {
            return;
        }
        let has_changed_any = self.end_shown(covered, sightings, workspace);
        sightings.forget_settled(covered);
        // An edit that has lost its telling lines is now sought by its others, and those may have been shown too.
        if has_changed_any {
            self.end_shown(covered, &Sightings::default(), workspace);
        }
    }

    /// Returns whether any edit is left that has changed.
    fn end_shown(
        &mut self,
        covered: &Change,
        sightings: &Sightings,
        workspace: &dyn Workspace,
    ) -> bool {
        let search = Search::new(self, workspace);
        let mut whole = BTreeSet::new();
        let mut parts = BTreeMap::<EditId, Vec<Match>>::new();
        for (path, edit) in covered.iter() {
            let shown = search.shown_by(path, *edit, sightings.at(path));
            whole.extend(shown.whole);
            for (id, part) in shown.parts.into_iter().filter(|(_, part)| !part.is_empty()) {
                parts.entry(id).or_default().push(part);
            }
        }

        let revision = self.next_revision();
        let mut passed_lines = HashSet::new();
        for id in &whole {
            if let Some(Body::Lines(traces)) = self.edits.remove(id).map(|owed| owed.body) {
                passed_lines.extend(traces.telling().map(|line| line.hash));
            }
        }
        for (id, parts) in parts {
            if let Some(owed) = self.edits.get_mut(&id)
                && let Body::Lines(traces) = &mut owed.body
            {
                let has_ended_any = traces.end(&parts, &mut passed_lines);
                owed.revision = revision;
                owed.is_partial |= has_ended_any;
                owed.is_listed &= !has_ended_any;
                if !traces.has_evidence() {
                    self.edits.remove(&id);
                }
            }
        }
        self.discount(&passed_lines, revision);
        self.edits.values().any(|owed| owed.revision == revision)
    }

    /// A line that has passed in one place may still be wrong in another, so there it stays owed. But to find it
    /// somewhere no longer shows that edit, unless it is at its place.
    fn discount(&mut self, passed_lines: &HashSet<LineHash>, revision: u64) {
        for owed in self.edits.values_mut() {
            let Body::Lines(traces) = &mut owed.body else {
                continue;
            };
            for line in &mut traces.added {
                if line.weight == Weight::Telling && passed_lines.contains(&line.hash) {
                    line.weight = Weight::Repeated;
                    owed.revision = revision;
                }
            }
        }
    }
}

impl Search<'_> {
    /// What a diff of `edit` shows of the backlog.
    fn shown_by(&self, path: &RepoPath, edit: Edit, seen: Option<&Sighting>) -> Found {
        let mut shown = self.find(path, edit.after, seen);
        if shown.before == edit.before || shown.before == edit.after {
            return shown;
        }

        // The diff starts from another content than that without the edits, so some of them may have been there.
        let same_edits = Sighting {
            edit: Edit {
                after: edit.before,
                ..edit
            },
            ids: shown.ids(),
        };
        let earlier = self.find(path, edit.before, Some(&same_edits));
        let is_touched = |id: &EditId| earlier.whole.contains(id) || earlier.parts.contains_key(id);
        shown.whole.retain(|id| !is_touched(id));
        for (id, part) in &mut shown.parts {
            if let Some(there) = earlier.parts.get(id) {
                part.subtract(there);
            }
        }
        shown
    }
}

impl Traces {
    /// Takes out what `parts` have at its place, and adds all their lines to `passed_lines`. Returns whether it has
    /// taken out anything.
    fn end(&mut self, parts: &[Match], passed_lines: &mut HashSet<LineHash>) -> bool {
        let mut added = BTreeSet::new();
        let mut removed = BTreeSet::new();
        let mut has_mode = false;
        for part in parts {
            for &index in part.added.keys() {
                passed_lines.insert(self.added[index].hash);
                if !part.displaced.contains(&index) {
                    added.insert(index);
                }
            }
            removed.extend(part.removed.keys());
            has_mode |= part.has_mode;
            // The pass was for the altered line. The line as it was written may still come back, from a commit.
            for &index in part.altered.keys() {
                self.added[index].was_altered = true;
            }
        }
        self.changes_mode &= !has_mode;
        remove_at(&mut self.added, &added);
        remove_at(&mut self.removed, &removed);
        has_mode || !added.is_empty() || !removed.is_empty()
    }
}

fn remove_at<T>(items: &mut Vec<T>, indices: &BTreeSet<usize>) {
    let all = std::mem::take(items).into_iter().enumerate();
    let kept = all.filter(|(index, _)| !indices.contains(index));
    items.extend(kept.map(|(_, item)| item));
}
