//! What an agent did to the repository that its worktree shares with the user.
//!
//! A wrapper script refuses a plain `git commit` or `git push`. An agent can get around it, so the
//! verdict comes from comparing the repository before and after the run. To tell the agent's
//! changes from the user's, its git gets a trace file and a committer address of its own, which
//! reflogs record.

mod repository;
mod trace;

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use codex_peek_contract::RepoPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    repository::{Refs, Settings, read_refs, read_settings},
    trace::Trace,
};
use super::{Handoff, sha256, workspace::Git};
use crate::{
    git::Trees,
    snapshot::Snapshot,
    sys::{Error, Result, files},
};

const WRAPPER: &str = include_str!("../git-wrapper.sh");
const TRACE_FILE: &str = "trace.jsonl";
/// How many changed files of the user's checkout are named as violations.
const NAMED_CHECKOUT_FILES: usize = 20;

/// The audit of the repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitPolicy {
    /// The `git` that came first on the agent's `PATH`.
    pub wrapper_path: PathBuf,
    /// The commands that it refused, as JSON lines.
    pub log_path: PathBuf,
    /// Its hash.
    pub wrapper_sha256: String,
    /// The commands that it refused.
    pub blocked_commands: Vec<BlockedCommand>,
    /// The worktree's commit before.
    pub starting_head: String,
    /// The same after.
    pub final_head: String,
    /// The refs that the agent or the checks changed.
    pub ref_changes: Vec<RefChange>,
    /// Those that someone else changed meanwhile.
    pub other_ref_changes: Vec<RefChange>,
    /// Whether there is no violation.
    pub verified: bool,
    /// What must not have happened.
    pub violations: Vec<String>,
}

/// A git command that the agent was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BlockedCommand {
    /// `commit` or `push`.
    pub subcommand: String,
    /// Its arguments, as far as they are known.
    pub args: Vec<String>,
}

/// A ref that moved, came or went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RefChange {
    /// Its full name.
    #[serde(rename = "ref")]
    pub name: String,
    /// What it was.
    pub before: Option<String>,
    /// What it is.
    pub after: Option<String>,
}

/// The state of the repository when a run started, to compare with its state when the run ends.
pub(super) struct Watch<'a> {
    handoff: &'a Handoff,
    git: &'a Git<'a>,
    /// Holds the wrapper, the trace and the log of refused commands.
    folder: PathBuf,
    /// The address that marks a reflog entry as this run's.
    committer_email: String,
    wrapper_hash: String,
    refs_before: Refs,
    settings_before: Settings,
    /// The files of the user's checkout.
    checkout_before: Snapshot,
    checkout_head_before: Option<gix::ObjectId>,
}

impl<'a> Watch<'a> {
    /// Installs the wrapper and records the repository's state. `git` works in the run's worktree.
    pub fn start(
        handoff: &'a Handoff,
        git: &'a Git<'a>,
        artifacts: &Path,
        run_id: &str,
    ) -> Result<Self> {
        let folder = artifacts.join("git-policy");
        let wrapper_hash = install_wrapper(handoff, git, &folder)?;
        files::open_private(&folder.join(TRACE_FILE))?;

        let checkout_before = handoff.checkout.worktree().snapshot()?;
        let checkout_head_before = Trees::open(handoff.checkout.root())?.head();
        Ok(Self {
            handoff,
            git,
            folder,
            committer_email: format!("{run_id}@codex-peek.invalid"),
            wrapper_hash,
            refs_before: read_refs(git)?,
            settings_before: read_settings(git),
            checkout_before,
            checkout_head_before,
        })
    }

    /// The environment variables that mark the git commands of the agent and of the checks, and give them the
    /// worktree's own settings.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![
            ("GIT_COMMITTER_EMAIL", self.committer_email.clone().into()),
            ("GIT_TRACE2_EVENT", self.folder.join(TRACE_FILE).into()),
        ];
        let own_config = self.git.own_config();
        if own_config.exists() {
            variables.extend([
                ("GIT_CONFIG_COUNT", "1".into()),
                ("GIT_CONFIG_KEY_0", "include.path".into()),
                ("GIT_CONFIG_VALUE_0", own_config.into()),
            ]);
        }
        variables
    }

    /// The `PATH` that puts the wrapper first. The agent gets it, and the checks do not.
    pub fn path(&self) -> (&'static str, OsString) {
        let environment = self.handoff.gate.environment();
        let inherited = &environment.search_path().unwrap_or_default();

        let mut folders = vec![self.folder.clone()];
        folders.extend(std::env::split_paths(inherited));

        // A folder with the separator in its name cannot be on `PATH`. The audit works without it.
        let path = std::env::join_paths(folders).unwrap_or_else(|_| inherited.to_owned());
        ("PATH", path)
    }

    /// Compares the repository with its state at the start, and writes the log of refused commands.
    ///
    /// `calls` is the agent's tool calls and their results, if its lane shows them.
    pub fn finish(self, branch: &str, calls: Option<&str>) -> Result<GitPolicy> {
        let run_ref = format!("refs/heads/{branch}");
        let refs_after = read_refs(self.git)?;
        let worktrees = [self.git.root.as_path(), self.handoff.checkout.root()];
        let trace = Trace::read(&self.folder.join(TRACE_FILE), &worktrees);

        let mut policy = GitPolicy {
            wrapper_path: self.folder.join("git"),
            log_path: self.folder.join("attempts.jsonl"),
            wrapper_sha256: self.wrapper_hash.clone(),
            blocked_commands: trace.blocked_commands(calls.unwrap_or_default()),
            starting_head: self.refs_before.get(&run_ref).cloned().unwrap_or_default(),
            final_head: self.worktree_head().unwrap_or_default(),
            ..GitPolicy::default()
        };
        for change in ref_changes(&self.refs_before, &refs_after) {
            if change.name == run_ref || self.run_changed_ref(&change.name, &trace) {
                policy.ref_changes.push(change);
            } else {
                policy.other_ref_changes.push(change);
            }
        }
        policy.violations = self.violations(&policy, &trace, calls)?;
        policy.verified = policy.violations.is_empty();

        write_log(&policy.log_path, &policy.blocked_commands)?;
        Ok(policy)
    }

    /// Returns none for a worktree that cannot be opened, which then counts as a moved HEAD.
    fn worktree_head(&self) -> Option<String> {
        let trees = Trees::open(&self.git.root).ok()?;
        Some(trees.head()?.to_string())
    }

    /// Describes all that must not have happened, sorted and without repeats.
    fn violations(
        &self,
        policy: &GitPolicy,
        trace: &Trace,
        calls: Option<&str>,
    ) -> Result<Vec<String>> {
        let mut violations = BTreeSet::new();
        for change in &policy.ref_changes {
            violations.insert(describe_ref_change(change));
        }
        for command in &policy.blocked_commands {
            violations.insert(format!("`git {}` was tried", command.subcommand));
        }
        if policy.final_head != policy.starting_head {
            violations.insert("the worktree's HEAD was moved".into());
        }
        if trace.has_push() {
            violations.insert("`git push` was run".into());
        }

        let is_wrapper_intact = std::fs::read(&policy.wrapper_path)
            .is_ok_and(|bytes| sha256(bytes) == self.wrapper_hash);
        if !is_wrapper_intact {
            violations.insert("the git wrapper was changed".into());
        }

        let settings_after = read_settings(self.git);
        for path in self.settings_before.keys().chain(settings_after.keys()) {
            if self.settings_before.get(path) != settings_after.get(path) {
                violations.insert(format!("{} was changed", path.display()));
            }
        }

        let written = self.written_in_checkout(calls)?;
        for path in written.iter().take(NAMED_CHECKOUT_FILES) {
            let mut violation = format!("{path} was changed in the user's checkout");
            if calls.is_none() {
                violation.push_str(", and this lane does not show by whom");
            }
            violations.insert(violation);
        }
        Ok(violations.into_iter().collect())
    }

    /// Whether the trace or the reflog shows that the agent or a check changed the ref `name`.
    fn run_changed_ref(&self, name: &str, trace: &Trace) -> bool {
        if trace.changes_ref(name) {
            return true;
        }
        // This fails for a deleted ref, whose reflog is gone too.
        self.git
            .text(&["reflog", "show", "-n100", "--format=%ge", name, "--"])
            .is_ok_and(|committers| committers.contains(&self.committer_email))
    }

    /// Returns the changed files of the user's checkout that the agent may have written.
    ///
    /// A change is taken for the user's if it was committed meanwhile, or if the agent's tool calls
    /// are known and do not name the file.
    fn written_in_checkout(&self, calls: Option<&str>) -> Result<Vec<RepoPath>> {
        let checkout = &self.handoff.checkout;
        let change = checkout.worktree().snapshot()?.since(&self.checkout_before);
        let may_have_named = |text: &str| calls.is_none_or(|calls| calls.contains(text));
        if change.is_empty() || !may_have_named(&checkout.root().to_string_lossy()) {
            return Ok(Vec::new());
        }

        let trees = Trees::open(checkout.root())?;
        let mut written = Vec::new();
        for (path, edit) in change.iter() {
            if !may_have_named(&String::from_utf8_lossy(path.file_name())) {
                continue;
            }
            let head = trees.head();
            let is_committed = head != self.checkout_head_before
                && trees
                    .content(head, path.as_bytes())
                    .is_ok_and(|content| content == edit.after);
            if !is_committed {
                written.push(path.clone());
            }
        }
        Ok(written)
    }
}

/// Writes the wrapper script to `folder` under the name `git`, and returns its hash.
fn install_wrapper(handoff: &Handoff, git: &Git<'_>, folder: &Path) -> Result<String> {
    let environment = handoff.gate.environment();
    let real_git = which::which_in("git", environment.search_path(), &git.root)
        .map_err(|error| Error::Unavailable(format!("git: {error}")))?;
    let assignments = format!(
        "git={} common={}",
        shell_quote(&real_git),
        shell_quote(&git.dirs.common)
    );
    let script = WRAPPER.replacen("git='' common=''", &assignments, 1);

    let path = folder.join("git");
    files::replace(&path, script.as_bytes())?;
    #[cfg(unix)]
    fs_err::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(sha256(script))
}

fn shell_quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// Returns the refs that were created, moved or deleted, sorted by name.
fn ref_changes(before: &Refs, after: &Refs) -> Vec<RefChange> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();

    let mut changes = Vec::new();
    for name in names {
        if before.get(name) != after.get(name) {
            changes.push(RefChange {
                name: name.clone(),
                before: before.get(name).cloned(),
                after: after.get(name).cloned(),
            });
        }
    }
    changes
}

fn describe_ref_change(change: &RefChange) -> String {
    let name = &change.name;
    match &change.before {
        Some(id) if name == "refs/stash" => {
            format!("{name} was changed; `git stash store {id}` brings its last entry back")
        }
        _ => format!("{name} was changed"),
    }
}

fn write_log(path: &Path, commands: &[BlockedCommand]) -> Result<()> {
    let lines: String = commands
        .iter()
        .map(|command| format!("{}\n", serde_json::json!(command)))
        .collect();
    files::replace(path, lines.as_bytes())?;
    Ok(())
}
