//! Making the worktree that a task runs in.

use std::path::Path;

use super::{Handoff, dependencies::copy_included, pipeline::Base, workspace::Git};
use crate::sys::{Lock, LockName, Observer, OrLog, Result};

const WHOLE_TREE: [&str; 2] = ["-c", "core.sparseCheckout=false"];

impl Handoff {
    /// Makes a worktree at `path` on the new `branch`, with the files of `base`. If that fails, neither is left.
    pub(super) fn add_worktree(
        &self,
        path: &Path,
        branch: &str,
        base: &Base,
        observer: &dyn Observer,
    ) -> Result<Git<'_>> {
        let environment = self.gate.environment();
        let checkout = Git::at(environment, self.checkout.root())?;
        // Git fails on a worktree that another git has only half made or removed, so one is handled at a time.
        let lock = || Lock::acquire(&environment.state_dir().lock(LockName::Worktrees));

        let mut add = checkout.command(WHOLE_TREE);
        add.args(["worktree", "add", "--quiet", "--no-checkout", "-b", branch]);
        add.arg(path).arg(&base.commit);
        {
            let _lock = lock()?;
            checkout.run(add, Vec::new())?;
        }

        let filled = Git::at(environment, path).and_then(|git| {
            check_out(&git, &base.tree, observer)?;
            git.copy_submodules(&checkout.root, &base.tree)?;
            copy_included(&checkout, path)?;
            Ok(git)
        });
        if filled.is_err() {
            let _lock = lock()?;
            let mut remove = checkout.command(["worktree", "remove", "--force"]);
            remove.arg(path);
            checkout
                .run(remove, Vec::new())
                .or_log("cannot remove a worktree");
            checkout
                .text(&["branch", "--delete", "--force", branch])
                .or_log("cannot remove a branch");
        }
        filled
    }
}

/// Writes the files of `tree`. A filter that decrypts keeps its key with the user's own worktree, so here it fails. It
/// is then turned off in this worktree, and its files are written as git has them.
fn check_out(git: &Git<'_>, tree: &str, observer: &dyn Observer) -> Result<()> {
    let mut without_filters = Vec::new();
    loop {
        let mut command = git.command(WHOLE_TREE);
        command.args([
            "-c",
            "checkout.workers=0",
            "read-tree",
            "--no-recurse-submodules",
            "--reset",
            "-u",
            tree,
        ]);
        let Err(error) = git.run(command, Vec::new()) else {
            return Ok(());
        };

        match failed_filter(&error.to_string()) {
            Some(filter) if !without_filters.contains(&filter) => {
                observer.activity(&format!(
                    "the filter {filter} fails in a new worktree, so its files stay as git has them"
                ));
                turn_filter_off(git, &filter)?;
                without_filters.push(filter);
            }
            _ => return Err(error),
        }
    }
}

fn turn_filter_off(git: &Git<'_>, filter: &str) -> Result<()> {
    for (key, value) in [
        ("clean", ""),
        ("smudge", ""),
        ("process", ""),
        ("required", "false"),
    ] {
        let mut command = git.command(["config", "--file"]);
        command.arg(git.own_config());
        command.args([&format!("filter.{filter}.{key}"), value]);
        git.run(command, Vec::new())?;
    }
    Ok(())
}

/// The name in git's "smudge filter NAME failed".
fn failed_filter(message: &str) -> Option<String> {
    let (_, rest) = message.rsplit_once("smudge filter ")?;
    Some(rest.split_once(" failed")?.0.to_owned())
}
