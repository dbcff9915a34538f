//! Matching paths as `.gitignore` does.

use bstr::ByteSlice;
use codex_peek_contract::{Change, RepoPath};

/// Gitignore patterns, as the contract has them.
pub(crate) struct Patterns(gix::ignore::Search);

impl Patterns {
    pub fn new(patterns: &[String]) -> Self {
        Self(gix::ignore::Search::from_overrides(
            patterns,
            Default::default(),
        ))
    }

    /// Those of an ignore file.
    pub fn of_file(text: &[u8]) -> Self {
        let lines: Vec<_> = text
            .to_str_lossy()
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::to_owned)
            .collect();
        Self::new(&lines)
    }

    /// What the last pattern that matches `path` in any case says, if one does.
    pub fn ignores(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        let found = self.0.pattern_matching_relative_path(
            path.as_bstr(),
            Some(is_folder),
            gix::glob::pattern::Case::Fold,
        );
        Some(!found?.pattern.is_negative())
    }

    /// Whether a check with these `patterns` applies to `change`.
    pub fn any_or_none(patterns: &[String], change: &Change) -> bool {
        let search = Self::new(patterns);
        patterns.is_empty() || change.paths().any(|path| search.matches(path))
    }

    /// As in git, nothing below a matching folder can be taken out again.
    pub fn matches(&self, path: &RepoPath) -> bool {
        let path = path.as_bytes();
        let folders = path.find_iter("/").map(|slash| (&path[..slash], true));
        folders.chain([(path, false)]).any(|(path, is_folder)| {
            let found = self.0.pattern_matching_relative_path(
                path.as_bstr(),
                Some(is_folder),
                gix::glob::pattern::Case::Sensitive,
            );
            found.is_some_and(|found| !found.pattern.is_negative())
        })
    }
}
