//! Removes the worktrees of ended runs, unless that would lose work.

use std::path::Path;

use codex_peek_contract::{Change, RepoPath};
use serde::Serialize;

use super::Run;
use crate::{
    git::Trees,
    handoff::{
        Handoff, RunReport,
        workspace::{AllWork, Git, difference},
    },
    snapshot::{Stamp, Worktree},
    sys::{Result, below},
};

/// What became of a run's worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cleaned {
    /// The run.
    pub id: String,
    /// Why it was kept, or none if it was removed.
    pub kept: Option<String>,
}

impl Handoff {
    /// Removes the worktrees and branches of ended runs whose patch holds all their work. The evidence stays.
    pub fn clean_runs(&self) -> Result<Vec<Cleaned>> {
        self.check_handoff()?;
        let checkout = Git::at(self.gate.environment(), self.checkout.root())?;
        let trees = Trees::open(self.checkout.root())?;

        let mut cleaned = Vec::new();
        for run in self.runs(u32::MAX)? {
            let has_leftovers = run.worktree.exists() || trees.commit(&run.branch).is_ok();
            if !has_leftovers {
                continue;
            }
            let kept = match self.clean_run(&checkout, &run) {
                Ok(reason) => reason,
                Err(error) => Some(error.to_string()),
            };
            cleaned.push(Cleaned { id: run.id, kept });
        }
        Ok(cleaned)
    }

    /// Removes the worktree and branch of `run`, or returns why they must be kept.
    fn clean_run(&self, checkout: &Git<'_>, run: &Run) -> Result<Option<String>> {
        if let Some(reason) = self.reason_to_keep(run)? {
            return Ok(Some(reason));
        }
        remove_worktree_and_branch(checkout, run)?;
        Ok(None)
    }

    fn reason_to_keep(&self, run: &Run) -> Result<Option<String>> {
        if run.status.is_none() {
            return Ok(Some("it is still running".into()));
        }

        let has_worktree = run.worktree.exists();
        let has_commits = has_left_base(run, self.checkout.root(), &run.branch)?
            || (has_worktree && has_left_base(run, &run.worktree, "HEAD")?);
        if has_commits {
            return Ok(Some("it has commits of its own".into()));
        }
        if !has_worktree {
            return Ok(None);
        }

        let git = Git::at(self.gate.environment(), &run.worktree)?;
        if let Some(path) = self.nested_repository_with_work(&git, run)? {
            return Ok(Some(format!("no patch can hold the repository in {path}")));
        }
        self.work_outside_patch(&git, run)
    }

    /// Finds a submodule that was changed, or a repository that is not part of the base.
    fn nested_repository_with_work(&self, git: &Git<'_>, run: &Run) -> Result<Option<String>> {
        let submodules = git.submodules(&run.base.tree)?;
        let snapshot = Worktree::new(&run.worktree, self.gate.environment().state())
            .read_only()
            .snapshot()?;

        for (path, commit) in &submodules {
            if git.has_work_in(path, commit) {
                return Ok(Some(String::from_utf8_lossy(path).into_owned()));
            }
        }

        // The first repository is the worktree itself.
        for repository in snapshot.repositories().iter().skip(1) {
            let prefix = &repository.prefix;
            let is_in_submodule = submodules
                .iter()
                .any(|(path, _)| below(path, prefix).is_some());
            if !is_in_submodule {
                return Ok(Some(String::from_utf8_lossy(prefix).into_owned()));
            }
        }
        Ok(None)
    }

    /// Describes something in the files or the index of the worktree that the patch does not hold.
    fn work_outside_patch(&self, git: &Git<'_>, run: &Run) -> Result<Option<String>> {
        let saved_tree = match &run.tree {
            Some(tree) => {
                // The work counts as saved only while the patch is there and intact.
                run.patch()?;
                tree
            }
            None => &run.base.tree,
        };

        let AllWork {
            files_tree,
            staged_tree,
        } = git.all_work()?;
        if let Some(path) = git.file_with_stripped_content(&files_tree)? {
            return Ok(Some(format!(
                "{path} holds content that git does not store"
            )));
        }

        let since_patch = difference(self.checkout.root(), saved_tree, &files_tree)?;
        if let Some(path) = self.unsaved_staged_path(run, saved_tree, &staged_tree)? {
            return Ok(Some(format!(
                "what is staged for {path} is not in its patch"
            )));
        }
        if let Some(path) = unsaved_file(run, &since_patch)? {
            return Ok(Some(format!("{path} is not in its patch")));
        }
        Ok(None)
    }

    /// Finds a path whose staged content is not in the base commit, the base tree or `saved_tree`.
    fn unsaved_staged_path(
        &self,
        run: &Run,
        saved_tree: &str,
        staged_tree: &str,
    ) -> Result<Option<RepoPath>> {
        let root = self.checkout.root();
        let since_commit = difference(root, &run.base.commit, staged_tree)?;
        let since_base = difference(root, &run.base.tree, staged_tree)?;
        let since_patch = difference(root, saved_tree, staged_tree)?;

        for (path, edit) in since_patch.iter() {
            let is_new_content = since_commit.get(path).is_some() && since_base.get(path).is_some();
            if edit.after.is_some() && is_new_content {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }
}

/// Whether `revision`, in the repository at `root`, names a commit other than the base of `run`.
fn has_left_base(run: &Run, root: &Path, revision: &str) -> Result<bool> {
    let trees = Trees::open(root)?;
    Ok(trees.commit(revision).is_ok_and(|id| id != run.base.commit))
}

/// Finds a file in `since_patch` that may be someone's work. What a check wrote is not, unless it
/// was edited after the run.
fn unsaved_file(run: &Run, since_patch: &Change) -> Result<Option<String>> {
    let report = run.read_report()?;
    let report_stamp = Stamp::from(fs_err::metadata(&run.report)?);

    for (path, edit) in since_patch.iter() {
        if edit.after.is_none() {
            continue;
        }
        let path = path.to_string();
        let is_check_output = is_untouched_since(&run.worktree, &path, &report_stamp)
            && checks_may_have_written(run, &report, &path);
        if !is_check_output {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether `path` is as it was when the run ended by writing its report.
///
/// A file that is moved into the worktree keeps its modification time, but it or one of its folders
/// gets a new change time.
fn is_untouched_since(worktree: &Path, path: &str, report: &Stamp) -> bool {
    Path::new(path)
        .ancestors()
        .filter(|place| *place != Path::new(""))
        .all(|place| {
            let metadata = worktree.join(place).symlink_metadata();
            metadata.is_ok_and(|metadata| Stamp::from(metadata).changed <= report.modified)
        })
}

fn checks_may_have_written(run: &Run, report: &RunReport, path: &str) -> bool {
    let listed = &report.boundary.written_by_checks;
    if listed.iter().any(|written| written == path) {
        return true;
    }
    // The report does not list what the baseline checks wrote.
    !report.baseline_checks.is_empty() && run.tree.is_some()
}

fn remove_worktree_and_branch(checkout: &Git<'_>, run: &Run) -> Result<()> {
    let mut remove = checkout.command(["worktree", "remove", "--force"]);
    remove.arg(&run.worktree);
    // Git may already have forgotten a worktree that was deleted by hand, and that is no failure.
    if let Err(error) = checkout.run(remove, Vec::new())
        && run.worktree.exists()
    {
        return Err(error);
    }

    // Given the expected commit, git refuses to delete a branch that has moved meanwhile.
    let branch = format!("refs/heads/{}", run.branch);
    checkout.text(&["update-ref", "-d", &branch, &run.base.commit])?;
    Ok(())
}
