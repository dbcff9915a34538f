//! Keeping the state bounded.

use std::{collections::HashSet, path::Path, time::Duration};

use jiff::SignedDuration;

use crate::{Project, error::Result, files, own_files, snapshot::join};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A turn that has been silent for this long lost its host without a word.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

impl Project {
    pub(crate) fn prune_snapshots(&self) -> Result<()> {
        self.worktree.prune_snapshots(|| {
            Ok(self
                .turns()?
                .iter()
                .flat_map(|turn| turn.generations(self))
                .collect())
        })
    }

    /// Removes old snapshots, and about once an hour all else that nothing needs. A failure changes no result, so it
    /// is returned as a notice for the user.
    pub(crate) fn tidy(&self) -> Option<String> {
        let pruned = self.prune_snapshots();
        let swept = self.sweep_if_due();
        let error = pruned.and(swept).err()?;
        Some(format!("Some old state could not be removed: {error}"))
    }

    fn sweep_if_due(&self) -> Result<()> {
        // The stamp also says which worktree the folder is for.
        let stamp = self.worktree.folder().join("tidied");
        if stamp.exists() && !files::is_older_than(&stamp, DAY / 24) {
            return Ok(());
        }
        let is_first = !stamp.exists();
        files::replace(&stamp, self.root().as_os_str().as_encoded_bytes())?;
        if is_first {
            return Ok(());
        }
        // Each step runs whether or not an earlier one has failed.
        let results = [
            self.give_up_silent_turns(),
            self.bridge.prune_jobs(30 * DAY),
            self.bridge.read(|store| store.prune_reviews(self)),
            #[cfg(feature = "panel")]
            self.bridge.live_sessions().map(drop),
            self.prune_objects(),
            self.remove_old_notes(),
            self.remove_caches_of_gone_worktrees(),
        ];
        results.into_iter().collect()
    }

    fn give_up_silent_turns(&self) -> Result<()> {
        let bridge = &self.bridge;
        for turn in bridge
            .turns()?
            .iter()
            .filter(|turn| bridge.now().duration_since(turn.active) > ABANDONED_AFTER)
        {
            // Another project's trouble is not this turn's to report; its own `status` does that.
            if !turn.dormant && turn.can_write() {
                let _ = bridge.session(&turn.session).note_given_up();
            }
            let _ = bridge.abandon(turn);
        }
        Ok(())
    }

    fn prune_objects(&self) -> Result<()> {
        let needed: HashSet<_> = self
            .books()?
            .ledger
            .contents()
            .map(|entry| entry.id)
            .collect();
        self.worktree.prune_objects(needed)
    }

    fn remove_old_notes(&self) -> Result<()> {
        let state = self.bridge.state();
        let mut notes = own_files::list(state, "turns")?;
        notes.retain(|path| path.extension().is_none());
        for folder in ["sessions", "drafts", "claude", "gemini"] {
            notes.extend(own_files::list(state, folder)?);
        }
        for path in notes
            .iter()
            .filter(|path| files::is_older_than(path, 30 * DAY))
        {
            files::remove(path)?;
        }
        Ok(())
    }

    /// The history of a worktree that is gone stays. Only its cache goes.
    fn remove_caches_of_gone_worktrees(&self) -> Result<()> {
        for folder in own_files::list(self.bridge.state(), "worktrees")? {
            let Ok(root) = fs_err::read(folder.join("tidied")) else {
                continue;
            };
            if files::is_older_than(&folder.join("snapshots"), 30 * DAY)
                && !join(Path::new(""), &root).exists()
            {
                fs_err::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}
