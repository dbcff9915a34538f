//! Keeping the state bounded.

use std::{collections::HashSet, time::Duration};

use jiff::SignedDuration;

use crate::{Project, error::Result, files};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A turn that has been silent for this long lost its host without a word.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

impl Project {
    pub(crate) fn prune_snapshots(&self) -> Result<()> {
        self.worktree.prune_snapshots(|| Ok(self.turns()?.iter().flat_map(|turn| turn.generations(self)).collect()))
    }

    /// Removes old snapshots, and about once an hour all else that nothing needs.
    pub(crate) fn tidy(&self) -> Result<()> {
        self.prune_snapshots()?;
        // The stamp also says which worktree the folder is for.
        let stamp = self.worktree.folder().join("tidied");
        if stamp.exists() && !files::is_older_than(&stamp, DAY / 24) {
            return Ok(());
        }
        let is_first = !stamp.exists();
        files::replace(&stamp, self.root().as_os_str().as_encoded_bytes())?;
        if is_first { Ok(()) } else { self.sweep() }
    }

    fn sweep(&self) -> Result<()> {
        let (bridge, state) = (&self.bridge, self.bridge.state());
        for turn in bridge.turns()?.iter().filter(|turn| bridge.now().duration_since(turn.active) > ABANDONED_AFTER) {
            // Another project's trouble is not this turn's to report; its own `status` does that.
            if !turn.dormant && turn.can_write() {
                let _ = bridge.session(&turn.session).note_given_up();
            }
            let _ = bridge.abandon(turn);
        }
        bridge.prune_jobs(30 * DAY)?;
        bridge.read(|store| store.prune_reviews(self))?;
        #[cfg(feature = "panel")]
        bridge.live_sessions()?;
        let needed: HashSet<_> = self.books()?.ledger.contents().map(|entry| entry.id).collect();
        self.worktree.prune_objects(needed)?;
        let leftovers = files::list(&state.join("turns"))?.into_iter().filter(|path| path.extension().is_none());
        let old =
            leftovers.chain(files::list(&state.join("sessions"))?).filter(|path| files::is_older_than(path, 30 * DAY));
        old.into_iter().try_for_each(|path| files::remove(&path))?;

        // The history of a worktree that is gone stays. Only its cache goes.
        for folder in files::list(&state.join("worktrees"))?
            .into_iter()
            .filter(|folder| files::is_older_than(&folder.join("snapshots"), 30 * DAY))
        {
            let root = fs_err::read(folder.join("tidied"))
                .ok()
                .map(|root| crate::snapshot::join(std::path::Path::new(""), &root));
            if root.is_some_and(|root| !root.exists()) {
                fs_err::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}
