//! The commits that are older than some work, and so cannot hold it.

use std::collections::HashSet;

use gix::ObjectId;
use jiff::Timestamp;

use super::{Trees, references::FILE_TIME_LAG};

/// How many newer commits are passed on the way.
const WALK_LIMIT: usize = 5000;
/// How many older ones are returned.
const MAX_FOUND: usize = 4;

impl Trees {
    /// The newest ancestors of HEAD, one for each merged line of history, that were made before `start`.
    /// `checked_out` is known to be one such. It is `[None]` if the whole history is newer.
    pub fn commits_before(
        &self,
        start: Timestamp,
        checked_out: Option<ObjectId>,
    ) -> Vec<Option<ObjectId>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut pending = Vec::from_iter(self.head());
        while let Some(id) = pending.pop() {
            if seen.len() > WALK_LIMIT || found.len() == MAX_FOUND {
                return found;
            }
            if !seen.insert(id) {
                continue;
            }
            if Some(id) == checked_out || self.is_surely_before(id, start) {
                found.push(Some(id));
            } else {
                // The first parent is looked at first.
                pending.extend(self.parents(id).into_iter().rev());
            }
        }
        if found.is_empty() {
            found.push(None);
        }
        found
    }

    /// A commit's date is in whole seconds and can be set at will, so the time of its file must agree.
    fn is_surely_before(&self, id: ObjectId, start: Timestamp) -> bool {
        let date = self.repository.find_commit(id).map(|commit| commit.time());
        let Ok(Ok(date)) = date else {
            return false;
        };
        match self.written_at(id) {
            Some(written) => {
                date.seconds <= start.as_second() && written.duration_until(start) > FILE_TIME_LAG
            }
            None => date.seconds < start.as_second(),
        }
    }

    /// When the object's own file was written. One that is in a pack has none.
    pub(super) fn written_at(&self, id: ObjectId) -> Option<Timestamp> {
        let name = id.to_string();
        let objects = self.repository.common_dir().join("objects");
        super::references::modified(&objects.join(&name[..2]).join(&name[2..]))
    }
}
