//! Applies a run's patch to the user's checkout, either completely or not at all.

mod backup;
mod write;

use std::path::Path;

use codex_peek_contract::{Change, Coverage, Hint, Mode, ProofIndex};
use jiff::Timestamp;

use self::{backup::Backup, write::PlannedWrite};
use super::{AllRuns, Run, RunStatus, workspace::Git};
use crate::{
    attribution::Checkout,
    git::Patterns,
    store::Database,
    sys::{Error, Result},
};

impl AllRuns {
    /// Applies a run's patch to the files of the checkout that it came from: all of it or, on a conflict, none. A run
    /// that did not pass needs `force`. Nothing is staged or committed.
    pub fn apply_run(&self, id: &str, force: bool) -> Result<Run> {
        let environment = self.gate.environment();
        let mut run = self.run(id)?;
        let patch = patch_to_apply(&run, force)?;
        let Ok(git) = Git::at(environment, &run.repository) else {
            return Err(checkout_is_gone(&run));
        };

        let backup = Backup::take(&git, &patch)?;
        let gated = self.gated_checkout(&run.repository)?;
        let started = environment.now();
        let before = match &gated {
            Some(checkout) => Some(checkout.worktree().snapshot()?),
            None => None,
        };

        apply_or_restore(&git, &run, patch, &backup)?;
        run.applied = true;

        // A sandboxed agent may change its own checkout, but cannot write our database.
        if !environment.is_sandboxed() {
            Database::open(environment)?.update_run(&run.id, &run)?;
        }
        if let (Some(checkout), Some(before)) = (gated, before) {
            let mut change = checkout.worktree().snapshot()?.since(&before);
            change.retain(|path, _| backup.contains(path));
            self.add_unreviewed_to_debt(&checkout, change, started)?;
        }
        Ok(run)
    }

    /// Adds to the debt the part of `change` that the gate does not ignore and no proof covers.
    fn add_unreviewed_to_debt(
        &self,
        checkout: &Checkout,
        mut change: Change,
        started: Timestamp,
    ) -> Result<()> {
        let ignored = Patterns::new(&checkout.contract()?.gate.ignore);
        let proofs = Database::read(self.gate.environment(), |database| {
            database.proofs_touching(checkout, &change)
        })?;
        let proofs = ProofIndex::from_iter(&proofs);

        change.retain(|path, edit| {
            !ignored.matches(path) && proofs.coverage(path, edit) == Coverage::Uncovered
        });
        self.gate.add_debt(checkout, &change, started)
    }

    /// Returns the checkout at `root` if its gate must be told of the patch.
    ///
    /// In a sandbox it need not be, since the patch counts as work of the calling agent's own turn.
    fn gated_checkout(&self, root: &Path) -> Result<Option<Checkout>> {
        let environment = self.gate.environment();
        let checkout = Checkout::find(environment, root)?;
        if checkout.contract()?.verify == Mode::Off || environment.is_sandboxed() {
            return Ok(None);
        }
        Ok(Some(checkout))
    }
}

fn patch_to_apply(run: &Run, force: bool) -> Result<Vec<u8>> {
    let id = &run.id;
    if run.status != Some(RunStatus::Passed) && !force {
        return Err(
            Error::Refused(format!("{id} did not pass ({})", run.outcome()))
                .with_hint(Hint::ForceApply),
        );
    }

    let patch = run.patch()?;
    if patch.is_empty() {
        return Err(Error::Refused(format!("{id} changed nothing")));
    }
    Ok(patch)
}

fn apply_or_restore(git: &Git<'_>, run: &Run, patch: Vec<u8>, backup: &Backup) -> Result<()> {
    let planned = match PlannedWrite::new(git, &patch, backup) {
        Ok(planned) => planned,
        Err(conflict) => return Err(explain_conflict(git, run, patch, &conflict)),
    };
    if planned.is_empty() {
        return Err(already_applied(run));
    }

    let Err(fault) = planned.write(git) else {
        return Ok(());
    };
    // Git removes the old files first and stops at the first write that fails, so the checkout may
    // be half patched.
    if let Err(error) = backup.restore() {
        return Err(Error::Unavailable(format!(
            "the patch could be neither applied nor undone: {error}. {fault}"
        )));
    }
    Err(explain_conflict(git, run, patch, &fault))
}

/// Returns what has changed since `before` in the paths of the patch.
fn explain_conflict(git: &Git<'_>, run: &Run, patch: Vec<u8>, conflict: &Error) -> Error {
    if run.applied && git.apply(patch, &["--reverse", "--check"]).is_ok() {
        return already_applied(run);
    }
    let command = manual_command(run, &git.root);
    Error::Refused(format!(
        "the patch does not fit, so nothing was changed. {conflict}\nTo merge it by hand, `git add` those files and run: {command}"
    ))
}

fn already_applied(run: &Run) -> Error {
    Error::Refused(format!("the patch of {} is already applied", run.id))
}

fn checkout_is_gone(run: &Run) -> Error {
    let root = run.repository.display();
    let command = manual_command(run, Path::new("CHECKOUT"));
    Error::Refused(format!(
        "its checkout is no longer at {root}. With the place where it is now, run: {command}"
    ))
}

/// The command with which the user can apply the patch to the checkout at `root`.
fn manual_command(run: &Run, root: &Path) -> String {
    let patch = run.patch_path().unwrap_or_default();
    format!(
        "git -C {} apply --3way {}",
        shell_quote(root),
        shell_quote(&patch)
    )
}

fn shell_quote(path: &Path) -> String {
    // Quoting fails only on a NUL byte, which no real path has.
    shlex::try_quote(&path.to_string_lossy())
        .map(String::from)
        .unwrap_or_default()
}
