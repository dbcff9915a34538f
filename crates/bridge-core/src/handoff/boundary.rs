//! Which paths a task may change.

use std::path::Path;

use codex_peek_contract::{Change, FileMode, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use crate::sys::{Error, Result, below, join, real_path};

/// The most paths in a report's lists of ignored files and of files that checks wrote.
const LIST_LIMIT: usize = 1000;

/// What the agent changed, and whether it was allowed to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Boundary {
    /// The paths of the patch. A rename is two.
    pub changed_files: Vec<String>,
    /// Those without a violation.
    pub allowed_files: Vec<String>,
    /// What it must not have changed.
    pub violations: Vec<Violation>,
    /// The first 1,000 paths that it wrote and the base ignores. They are not in the patch.
    pub ignored_files: Vec<String>,
    /// The first 1,000 paths that the checks wrote afterwards and the base does not ignore.
    pub written_by_checks: Vec<String>,
}

/// A path that must not have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Violation {
    /// The path.
    pub path: String,
    /// Why not.
    pub reason: ViolationReason,
}

/// Why a path must not have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ViolationReason {
    /// A forbidden pattern matches it.
    ExplicitlyForbidden,
    /// No allowed pattern matches it.
    NotAllowed,
    /// It is a link that leads out of the worktree, or into its `.git`.
    SymlinkEscape,
    /// It is a submodule with changes, which no patch of the outer repository can hold.
    InsideSubmodule,
    /// Its filter needs a key that the worktree lacks, so the agent saw it encrypted.
    Encrypted,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The reason is spelled as in the JSON report.
        let reason = serde_json::json!(self.reason);
        let reason = reason.as_str().unwrap_or_default();
        write!(formatter, "{} ({reason})", self.path)
    }
}

/// The path patterns that a task allows and forbids.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    allowed: Vec<Glob>,
    forbidden: Vec<Glob>,
    /// One for each pattern that is valid, but forbids less than it would in a `.gitignore`.
    pub warnings: Vec<String>,
}

impl Limits {
    /// Parses the patterns. The checkout at `root` shows which of them name a folder.
    pub fn new(allowed: &[String], forbidden: &[String], root: &Path) -> Result<Self> {
        let allowed = parse_globs(allowed, root)?;
        let forbidden = parse_globs(forbidden, root)?;

        let mut warnings = Vec::new();
        for glob in &forbidden {
            let text = &glob.text;
            let matches_only_at_top = !text.contains('/') && !text.starts_with("**");
            if matches_only_at_top && !root.join(text).exists() {
                warnings.push(format!(
                    "warning: `{text}` forbids only at the top; `**/{text}` covers subfolders too"
                ));
            }
        }
        Ok(Self {
            allowed,
            forbidden,
            warnings,
        })
    }

    /// Checks the paths of `change`, and the `ignored` paths that were written, against the limits.
    pub fn judge(&self, worktree: &Path, change: &Change, ignored: &[RepoPath]) -> Boundary {
        let mut boundary = Boundary {
            ignored_files: listed(ignored),
            ..Boundary::default()
        };

        for (repo_path, edit) in change.iter() {
            let path = path_text(repo_path);
            let is_link = edit
                .after
                .is_some_and(|entry| entry.mode == FileMode::Symlink);
            let reason = if self.forbids(&path) {
                Some(ViolationReason::ExplicitlyForbidden)
            } else if !self.allows(&path) {
                Some(ViolationReason::NotAllowed)
            } else if is_link && link_escapes(worktree, repo_path) {
                Some(ViolationReason::SymlinkEscape)
            } else {
                None
            };

            boundary.changed_files.push(path.clone());
            match reason {
                Some(reason) => boundary.violations.push(Violation { path, reason }),
                None => boundary.allowed_files.push(path),
            }
        }

        // An ignored path need not be allowed, but it must not be forbidden.
        let forbidden = ignored
            .iter()
            .map(path_text)
            .filter(|path| self.forbids(path));
        for path in forbidden.take(LIST_LIMIT) {
            boundary.violations.push(Violation {
                path,
                reason: ViolationReason::ExplicitlyForbidden,
            });
        }
        boundary
    }

    fn allows(&self, path: &str) -> bool {
        self.allowed.iter().any(|glob| glob.matches(path))
    }

    /// If a forbidden name has become a folder, all that is in that folder is forbidden too.
    fn forbids(&self, path: &str) -> bool {
        self.forbidden.iter().any(|glob| {
            glob.matches(path) || below(glob.text.as_bytes(), path.as_bytes()).is_some()
        })
    }
}

fn parse_globs(patterns: &[String], root: &Path) -> Result<Vec<Glob>> {
    let mut globs = Vec::new();
    for text in patterns {
        let glob = Glob::new(text).map_err(Error::Invalid)?;
        let metadata = root.join(&glob.text).symlink_metadata();
        if metadata.is_ok_and(|found| found.is_dir()) {
            return Err(Error::Invalid(format!(
                "`{text}` is a folder and matches no file; write `{text}/**`"
            )));
        }
        globs.push(glob);
    }
    Ok(globs)
}

fn path_text(path: &RepoPath) -> String {
    String::from_utf8_lossy(path.as_bytes()).into_owned()
}

/// Returns as many of `paths` as a report lists.
pub(super) fn listed(paths: &[RepoPath]) -> Vec<String> {
    paths.iter().take(LIST_LIMIT).map(path_text).collect()
}

/// Whether the link at `path` leaves the worktree, or enters its `.git`, at any step of its target.
///
/// An absolute target always escapes. Even one inside the worktree would, once the patch is applied,
/// lead from the user's checkout back to this worktree.
fn link_escapes(worktree: &Path, path: &RepoPath) -> bool {
    let link = join(worktree, path.as_bytes());
    let Ok(target) = link.read_link() else {
        return true;
    };
    let Some(folder) = link.parent() else {
        return true;
    };

    let mut place = folder.to_owned();
    for step in target.components() {
        place = real_path(&place.join(step));
        if !place.starts_with(worktree) || place.starts_with(worktree.join(".git")) {
            return true;
        }
    }
    false
}
