//! Which paths a task may change.

use std::path::Path;

use codex_peek_contract::{Change, FileMode, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use crate::sys::{Error, Result, below, join, real_path};

/// The most names in a list that only informs.
const LISTED: usize = 1000;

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
}

impl std::fmt::Display for Violation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} ({})",
            self.path,
            serde_json::json!(self.reason).as_str().unwrap_or_default()
        )
    }
}

#[derive(Clone, Debug)]
pub(super) struct Limits {
    allowed: Vec<Glob>,
    forbidden: Vec<Glob>,
    /// About patterns that are valid, but are often taken for those of `.gitignore`.
    pub warnings: Vec<String>,
}

impl Limits {
    /// `root` tells which patterns name a folder.
    pub fn new(allowed: &[String], forbidden: &[String], root: &Path) -> Result<Self> {
        let glob = |text: &String| match Glob::new(text)? {
            glob if root
                .join(&glob.text)
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir()) =>
            {
                Err(format!(
                    "`{text}` is a folder and matches no file; write `{text}/**`"
                ))
            }
            glob => Ok(glob),
        };
        let globs = |texts: &[String]| {
            texts
                .iter()
                .map(glob)
                .collect::<Result<_, String>>()
                .map_err(Error::Invalid)
        };
        let (allowed, forbidden): (_, Vec<Glob>) = (globs(allowed)?, globs(forbidden)?);
        let is_top_only = |text: &&String| {
            !text.contains('/') && !text.starts_with("**") && !root.join(text).exists()
        };
        let top_only = forbidden.iter().map(|glob| &glob.text).filter(is_top_only);
        let warnings = top_only.map(|text| {
            format!("warning: `{text}` forbids only at the top; `**/{text}` covers subfolders too")
        });
        Ok(Self {
            warnings: warnings.collect(),
            allowed,
            forbidden,
        })
    }

    /// A name that turns out to be a folder's forbids all that is in it.
    fn forbids(&self, path: &str) -> bool {
        self.forbidden.iter().any(|glob| {
            glob.matches(path) || below(glob.text.as_bytes(), path.as_bytes()).is_some()
        })
    }

    pub fn judge(&self, worktree: &Path, change: &Change, ignored: &[RepoPath]) -> Boundary {
        let mut boundary = Boundary {
            ignored_files: listed(ignored),
            ..Boundary::default()
        };
        for (raw, edit) in change.iter() {
            let (path, is_link) = (
                lossy(raw),
                edit.after
                    .is_some_and(|entry| entry.mode == FileMode::Symlink),
            );
            let reason = match &path {
                path if self.forbids(path) => Some(ViolationReason::ExplicitlyForbidden),
                path if !self.allowed.iter().any(|glob| glob.matches(path)) => {
                    Some(ViolationReason::NotAllowed)
                }
                _ => (is_link && escapes(worktree, raw)).then_some(ViolationReason::SymlinkEscape),
            };
            boundary.changed_files.push(path.clone());
            match reason {
                Some(reason) => boundary.violations.push(Violation { path, reason }),
                None => boundary.allowed_files.push(path),
            }
        }
        let forbidden = ignored
            .iter()
            .map(lossy)
            .filter(|path| self.forbids(path))
            .take(LISTED);
        boundary.violations.extend(forbidden.map(|path| Violation {
            path,
            reason: ViolationReason::ExplicitlyForbidden,
        }));
        boundary
    }
}

fn lossy(path: &RepoPath) -> String {
    String::from_utf8_lossy(path.as_bytes()).into_owned()
}

pub(super) fn listed(paths: &[RepoPath]) -> Vec<String> {
    paths.iter().take(LISTED).map(lossy).collect()
}

/// An absolute target always does: once applied, the link would lead back to this worktree.
fn escapes(worktree: &Path, path: &RepoPath) -> bool {
    let link = join(worktree, path.as_bytes());
    let (Ok(target), Some(folder)) = (link.read_link(), link.parent()) else {
        return true;
    };
    let mut place = folder.to_owned();
    target.components().any(|step| {
        place = real_path(&place.join(step));
        !place.starts_with(worktree) || place.starts_with(worktree.join(".git"))
    })
}
