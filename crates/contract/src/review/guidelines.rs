//! The repository's own rules for its code.

use crate::{
    RepoPath,
    text::{count, fair_share, quoted},
};

/// The bytes of a request for all guidelines together.
const BUDGET: usize = 40_000;
/// How many files a request has at most. Past that, those in the deepest folders are left out.
const MAX_FILES: usize = 40;

/// A file of guidelines, as it was before the change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guideline {
    /// Where it is.
    pub path: RepoPath,
    /// What it said.
    pub text: String,
}

impl Guideline {
    /// The paths, from a folder, of the files whose guidelines apply to all that is below that folder.
    pub const NAMES: [&str; 4] = ["REVIEW.md", "AGENTS.md", ".claude/CLAUDE.md", "CLAUDE.md"];

    /// The heading under which a model gets them.
    pub const HEADING: &str =
        "The repository's guidelines from before the change: what its code must keep to";

    /// The start that all paths have to which it applies. It is empty at the top of the repository.
    pub(super) fn scope(&self) -> &[u8] {
        let path = self.path.as_bytes();
        let folder = Self::NAMES
            .iter()
            .find_map(|name| path.strip_suffix(name.as_bytes()));
        folder.unwrap_or_default()
    }

    /// `guidelines` as Markdown, outer ones first and within the budget.
    pub fn describe<'a>(guidelines: impl IntoIterator<Item = &'a Self>) -> String {
        let mut guidelines: Vec<_> = guidelines.into_iter().collect();
        guidelines.sort_by_key(|guideline| guideline.scope().len());
        let (shown, left_out) = guidelines.split_at(guidelines.len().min(MAX_FILES));
        let share = fair_share(shown.iter().map(|guideline| guideline.text.len()), BUDGET);

        let mut text = String::new();
        for guideline in shown {
            text += &format!("{}:\n{}", guideline.path, quoted(&guideline.text, share));
        }
        if !left_out.is_empty() {
            text += &format!("({} left out here.)\n", count(left_out.len(), "file"));
        }
        text
    }
}
