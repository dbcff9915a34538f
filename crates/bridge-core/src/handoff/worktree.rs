//! Making the worktree that a task runs in.

use std::path::Path;

use bstr::ByteSlice;
use codex_peek_contract::Change;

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
            copy_included(&checkout, &git)?;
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
    let mut turned_off = Vec::new();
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
            Some(filter) if !turned_off.contains(&filter) => {
                observer.activity(&format!(
                    "the filter {filter} fails in a new worktree, so its files stay as git has them"
                ));
                turn_filter_off(git, &filter)?;
                turned_off.push(filter);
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

/// The paths of `change` whose filter is turned off. Applying their patch would decrypt what was never encrypted.
pub(super) fn paths_without_filter(git: &Git<'_>, change: &Change) -> Result<Vec<String>> {
    if !git.own_config().exists() {
        return Ok(Vec::new());
    }
    let mut list_settings = git.command(["config", "--list", "--file"]);
    list_settings.arg(git.own_config());
    let settings = git.run(list_settings, Vec::new())?;

    let mut input = Vec::new();
    for (path, _) in change.iter() {
        input.extend(path.as_bytes());
        input.push(0);
    }
    let output = git.run(
        git.command(["check-attr", "-z", "--stdin", "filter"]),
        input,
    )?;
    let output = output.to_str_lossy();
    let fields: Vec<_> = output.split('\0').collect();

    let mut paths = Vec::new();
    for [path, _, filter] in fields.as_chunks().0 {
        if settings.contains_str(format!("filter.{filter}.required")) {
            paths.push(path.to_string());
        }
    }
    Ok(paths)
}

/// Takes back what has been written to the files that git does not ignore.
pub(super) fn restore(git: &Git<'_>, base: &Base) -> Result<()> {
    check_out(git, &base.tree, &())?;
    git.text(&["clean", "-d", "--force"]).map(drop)
}

/// The name in git's "smudge filter NAME failed".
fn failed_filter(message: &str) -> Option<String> {
    let (_, rest) = message.rsplit_once("smudge filter ")?;
    Some(rest.split_once(" failed")?.0.to_owned())
}
