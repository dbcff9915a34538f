//! Keeping the state bounded.

use std::{collections::HashSet, path::Path, time::Duration};

use jiff::SignedDuration;
use tracing::debug;

use super::Gate;
use crate::{
    attribution::{Checkout, Session, all_turns},
    sys::{Folder, Result, StateDir, files, join},
};

const HOUR: Duration = Duration::from_secs(3600);
/// How long a note or a cache is kept that nothing has used.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);
/// A turn that has been silent for this long lost its host without a word.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// The file in a worktree's folder whose time is that of the last sweep, and whose text is the worktree's top.
const SWEEP_STAMP: &str = "tidied";

impl Gate {
    /// Removes old snapshots, and about once an hour all else that nothing needs. A failure changes no result, so it
    /// is returned as a notice for the user.
    pub(super) fn tidy(&self, checkout: &Checkout) -> Option<String> {
        let pruned = checkout.prune_snapshots();
        let swept = self.sweep_if_due(checkout);
        let error = pruned.and(swept).err()?;
        Some(format!("Some old state could not be removed: {error}"))
    }

    fn sweep_if_due(&self, checkout: &Checkout) -> Result<()> {
        let stamp = checkout.worktree().folder().join(SWEEP_STAMP);
        let is_first = !stamp.exists();
        if !is_first && !files::is_older_than(&stamp, HOUR) {
            return Ok(());
        }
        files::replace(&stamp, checkout.root().as_os_str().as_encoded_bytes())?;
        if is_first {
            return Ok(());
        }

        // Each step runs whether or not an earlier one has failed.
        let state = self.environment.state_dir();
        let mut results = vec![self.give_up_silent_turns()];
        results.extend(
            self.extensions
                .iter()
                .map(|extension| extension.sweep(&self.environment)),
        );
        results.push(self.store.prune(checkout));
        results.push(self.prune_objects(checkout));
        results.push(remove_old_notes(state));
        results.push(remove_caches_of_gone_worktrees(state));
        results.into_iter().collect()
    }

    fn give_up_silent_turns(&self) -> Result<()> {
        for turn in all_turns(&self.environment)? {
            if self.environment.now().duration_since(turn.active) <= ABANDONED_AFTER {
                continue;
            }
            // Another project's trouble is not this turn's to report. Its own `status` does that.
            if !turn.dormant && turn.can_write() {
                let _ = Session::new(&self.environment, &turn.session).note_given_up();
            }
            if let Err(error) = self.abandon(&turn) {
                debug!(turn = turn.id, "a silent turn could not be closed: {error}");
            }
        }
        Ok(())
    }

    fn prune_objects(&self, checkout: &Checkout) -> Result<()> {
        let state = self.store.load(checkout)?;
        let backlog = self.store.backlog(checkout)?;
        let contents = state.ledger.contents().chain(backlog.contents());
        let needed: HashSet<_> = contents.map(|entry| entry.id).collect();
        checkout.worktree().prune_objects(needed)
    }
}

fn remove_old_notes(state: &StateDir) -> Result<()> {
    // Beside the open turns lie only the temporary files of writes that were killed.
    let mut notes = state.own_entries(Folder::Turns)?;
    notes.retain(|path| path.extension().is_none());
    for folder in [
        Folder::Sessions,
        Folder::Drafts,
        Folder::Claude,
        Folder::Gemini,
        Folder::Measurements,
    ] {
        notes.extend(state.own_entries(folder)?);
    }
    for path in notes {
        if files::is_older_than(&path, KEPT_UNUSED) {
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// The history of a worktree that is gone stays. Only its cache goes.
fn remove_caches_of_gone_worktrees(state: &StateDir) -> Result<()> {
    for folder in state.own_entries(Folder::Worktrees)? {
        let Ok(root) = fs_err::read(folder.join(SWEEP_STAMP)) else {
            continue;
        };
        let is_gone = !join(Path::new(""), &root).exists();
        if is_gone && files::is_older_than(&folder.join("snapshots"), KEPT_UNUSED) {
            fs_err::remove_dir_all(folder)?;
        }
    }
    Ok(())
}
