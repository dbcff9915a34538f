//! Matching paths as `.gitignore` does.

use bstr::ByteSlice;
use codex_peek_contract::{Change, RepoPath};
use gix::glob::pattern::Case;

/// Gitignore patterns, as the contract has them.
pub(crate) struct Patterns(gix::ignore::Search);

impl Patterns {
    pub fn new(patterns: &[String]) -> Self {
        Self(gix::ignore::Search::from_overrides(
            patterns,
            Default::default(),
        ))
    }

    /// The patterns in the text of an ignore file.
    pub fn of_file(text: &[u8]) -> Self {
        let lines: Vec<_> = text
            .to_str_lossy()
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::to_owned)
            .collect();
        Self::new(&lines)
    }

    /// Whether the last pattern that matches `path` ignores it, or `None` if none matches. Letter case does not count.
    pub fn ignores(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        self.last_match(path, is_folder, Case::Fold)
    }

    /// Whether a check with these `patterns` applies to `change`.
    pub fn any_or_none(patterns: &[String], change: &Change) -> bool {
        let search = Self::new(patterns);
        patterns.is_empty() || change.paths().any(|path| search.matches(path))
    }

    /// Whether `path` or a folder above it matches. As in git, `!` cannot take out anything below a matching folder.
    pub fn matches(&self, path: &RepoPath) -> bool {
        let path = path.as_bytes();
        for slash in path.find_iter("/") {
            if self.last_match(&path[..slash], true, Case::Sensitive) == Some(true) {
                return true;
            }
        }
        self.last_match(path, false, Case::Sensitive) == Some(true)
    }

    /// `Some(false)` if the last pattern that matches starts with `!`, and `None` if none matches.
    fn last_match(&self, path: &[u8], is_folder: bool, case: Case) -> Option<bool> {
        let found = self
            .0
            .pattern_matching_relative_path(path.as_bstr(), Some(is_folder), case)?;
        Some(!found.pattern.is_negative())
    }
}
