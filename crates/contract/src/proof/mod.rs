//! Records of what was passed or waived, and the search for those that cover a change.

mod lines;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::lines::{Followed, ProvenLines};
use crate::{
    Change, CheckResult, Content, Diff, Edit, Entry, Finding, Outcome, RepoPath, Review,
    ReviewerRun, text::digest,
};

/// The record that exactly this change was passed or waived. It is not signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Proof {
    /// Twelve hex digits, from a hash of the rest when it was made.
    pub id: String,
    /// When it was made.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: Timestamp,
    /// What it rests on.
    pub basis: Basis,
    /// The review's outcome. A waiver has none.
    pub outcome: Option<Outcome>,
    /// The content that it covers.
    pub change: Change,
    /// The paths of that change which the reviewer was not shown.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_shown: BTreeSet<RepoPath>,
    /// The lock files of that change whose packages and versions the reviewer was shown.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub shown_lock_files: BTreeSet<RepoPath>,
    /// Hashes of the lines that it covers in each text file, by which it is followed through a rebase.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lines: BTreeMap<RepoPath, ProvenLines>,
    /// The reviewer's summary, or the user's reason for a waiver.
    pub summary: String,
    /// The findings of the last round, or those that were waived.
    pub findings: Vec<Finding>,
    /// The checks that ran.
    pub checks: Vec<CheckResult>,
    /// Who reviewed.
    pub reviewers: Vec<ReviewerRun>,
    /// The hash of the contract in force.
    pub contract: String,
}

impl Proof {
    pub(crate) fn of_pass(review: &Review) -> Self {
        let not_shown: BTreeSet<_> = review.not_shown.keys().cloned().collect();
        let basis = if not_shown.len() == review.change.len() {
            Basis::NotShown
        } else if review.reviewers.is_empty() {
            Basis::ChecksOnly
        } else {
            Basis::Reviewed
        };
        let lock_files = review
            .change
            .paths()
            .filter(|path| Diff::is_lock_file(path));
        let shown_lock_files = lock_files
            .filter(|path| !not_shown.contains(path))
            .cloned()
            .collect();
        let proof = Self {
            id: String::new(),
            time: review.time,
            basis,
            outcome: Some(review.outcome),
            change: review.change.clone(),
            not_shown,
            shown_lock_files,
            lines: BTreeMap::new(),
            summary: review.summary.clone(),
            findings: review.findings.clone(),
            checks: review.checks.clone(),
            reviewers: review.reviewers.clone(),
            contract: review.contract.clone(),
        };
        proof.with_id()
    }

    pub(crate) fn of_waiver(
        time: Timestamp,
        change: Change,
        reason: &str,
        findings: Vec<Finding>,
        contract: String,
    ) -> Self {
        let proof = Self {
            id: String::new(),
            time,
            basis: Basis::Waived,
            outcome: None,
            change,
            not_shown: BTreeSet::new(),
            shown_lock_files: BTreeSet::new(),
            lines: BTreeMap::new(),
            summary: reason.to_owned(),
            findings,
            checks: Vec::new(),
            reviewers: Vec::new(),
            contract,
        };
        proof.with_id()
    }

    /// Fills in [`Self::lines`]. `text` gives any version of a file, unless it is no text or holds secrets.
    pub(crate) fn add_lines(&mut self, text: impl Fn(&RepoPath, Entry) -> Option<Vec<u8>>) {
        /// The most hashes in one proof. The files past that are covered only by their whole content.
        const MAX_HASHES: usize = 20_000;

        let mut room = MAX_HASHES;
        for (path, edit) in self
            .change
            .iter()
            .filter(|(path, _)| Diff::only_names(path).is_none())
        {
            // A deleted file has no lines left to follow.
            let Some(after) = edit.after.and_then(|entry| text(path, entry)) else {
                continue;
            };
            let Some(before) = edit
                .before
                .map_or(Some(Vec::new()), |entry| text(path, entry))
            else {
                continue;
            };
            let lines = ProvenLines::new(&before, &after);
            let Some(left) = room.checked_sub(lines.len()) else {
                break;
            };
            room = left;
            self.lines.insert(path.clone(), lines);
        }
    }

    /// What it rests on for one of its paths.
    fn basis_of(&self, path: &RepoPath) -> Basis {
        // A stored proof may lack the `not_shown` list, so the file's name is checked as well.
        let is_named_by_kind =
            Diff::only_names(path).is_some() && !self.shown_lock_files.contains(path);
        let was_only_named = self.not_shown.contains(path) || is_named_by_kind;
        if self.basis == Basis::Reviewed && was_only_named {
            Basis::NotShown
        } else {
            self.basis
        }
    }

    fn with_id(self) -> Self {
        Self {
            id: digest(&self)[..12].to_owned(),
            ..self
        }
    }
}

/// What a proof rests on, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// An agent's review.
    Reviewed,
    /// The project's checks alone.
    ChecksOnly,
    /// The files are of a kind that no reviewer is shown. Any checks that apply have passed.
    NotShown,
    /// The user's waiver.
    Waived,
}

/// How a path's change is accounted for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    /// Every step was reviewed.
    Reviewed,
    /// Some step passed only the checks.
    ChecksOnly,
    /// In some step the reviewer got only the file's name, as for a binary, generated or secret file.
    NotShown,
    /// Some step was waived.
    Waived,
    /// The contract ignores the path. [`ProofIndex`] never says so: matching patterns is left to the caller.
    Ignored,
    /// No chain of proofs leads from the old content to the new.
    #[default]
    Uncovered,
}

display_as_serialized!(Basis, Coverage);

/// Proofs arranged to answer whether a change is covered, however it was cut into turns and commits.
#[derive(Debug, Default)]
pub struct ProofIndex {
    edits: BTreeMap<RepoPath, ProvenEdits>,
    lines: BTreeMap<RepoPath, Vec<(Basis, Edit, ProvenLines)>>,
}

const STRONGEST_FIRST: [(Basis, Coverage); 4] = [
    (Basis::Reviewed, Coverage::Reviewed),
    (Basis::ChecksOnly, Coverage::ChecksOnly),
    (Basis::NotShown, Coverage::NotShown),
    (Basis::Waived, Coverage::Waived),
];

/// The edits of one path that have a proof: for each old content, the new contents and what their proofs rest on.
type ProvenEdits = BTreeMap<Content, Vec<(Content, Basis)>>;

impl ProofIndex {
    /// Adds a proof.
    pub fn add(&mut self, proof: &Proof) {
        for (path, edit) in proof.change.iter() {
            let proven = self.edits.entry(path.clone()).or_default();
            let successors = proven.entry(edit.before).or_default();
            successors.push((edit.after, proof.basis_of(path)));
            if let Some(lines) = proof.lines.get(path) {
                let known = self.lines.entry(path.clone()).or_default();
                // The same proof may be in several exports, and its lines must count once.
                if known
                    .iter()
                    .all(|(basis, other, _)| other != edit || *basis > proof.basis_of(path))
                {
                    known.retain(|(_, other, _)| other != edit);
                    known.push((proof.basis_of(path), *edit, lines.clone()));
                }
            }
        }
    }

    /// The best label of any chain of proofs that leads `path` through `edit`. A chain is as good as its weakest link.
    pub fn coverage(&self, path: &RepoPath, edit: &Edit) -> Coverage {
        let Some(proven) = self.edits.get(path) else {
            return Coverage::Uncovered;
        };
        for (weakest, coverage) in STRONGEST_FIRST {
            if has_chain(proven, edit, weakest) {
                return coverage;
            }
        }
        Coverage::Uncovered
    }

    /// Follows the proofs of `path` line by line, for an `edit` that no chain covers, as after a rebase. `texts` are
    /// those before and after it. The file's mode must be unchanged, or have changed so in a proof too.
    pub fn follow(&self, path: &RepoPath, edit: &Edit, texts: [&[u8]; 2]) -> Followed {
        let modes =
            |edit: &Edit| [edit.before, edit.after].map(|side| side.map(|entry| entry.mode));
        let [old_mode, new_mode] = modes(edit);
        let known = self.lines.get(path).map_or(&[][..], Vec::as_slice);

        let mut followed = Followed::default();
        for (weakest, coverage) in STRONGEST_FIRST {
            let strong_enough = known.iter().filter(|(basis, ..)| *basis <= weakest);
            let changes_mode_so = |(_, proven, _): &(Basis, Edit, ProvenLines)| {
                let [old, new] = modes(proven);
                old != new && new == new_mode
            };
            let is_mode_proven = old_mode == new_mode || strong_enough.clone().any(changes_mode_so);

            followed = lines::follow(strong_enough.map(|(.., lines)| lines), texts);
            if followed.lines.is_empty() && is_mode_proven {
                followed.coverage = coverage;
                break;
            }
        }
        followed
    }

    /// Whether any proof is about `path`.
    pub fn mentions(&self, path: &RepoPath) -> bool {
        self.edits.contains_key(path)
    }
}

/// Whether proofs no weaker than `weakest` lead from the old content of `edit` to its new content.
fn has_chain(proven: &ProvenEdits, edit: &Edit, weakest: Basis) -> bool {
    let mut reached = BTreeSet::from([edit.before]);
    let mut pending = vec![edit.before];
    while let Some(content) = pending.pop() {
        let Some(successors) = proven.get(&content) else {
            continue;
        };
        for &(after, basis) in successors {
            if basis <= weakest && reached.insert(after) {
                pending.push(after);
            }
        }
    }
    reached.contains(&edit.after)
}

impl<'a> FromIterator<&'a Proof> for ProofIndex {
    fn from_iter<I: IntoIterator<Item = &'a Proof>>(proofs: I) -> Self {
        let mut index = Self::default();
        for proof in proofs {
            index.add(proof);
        }
        index
    }
}
