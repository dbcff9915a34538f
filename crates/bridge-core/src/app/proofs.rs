//! Following proofs through commits, and carrying them to another machine.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Change, Contract, Coverage, Edit, Hint, Proof, ProofIndex, RepoPath};
use gix::ObjectId;
use serde::Serialize;
use serde_json::value::RawValue;
use tracing::debug;

use super::Project;
use crate::{
    attribution::{Attribution, Files},
    gate::follow_lines,
    git::{self, Patterns, Trees},
    sys::{Error, Result, files, join},
};

const NOTES_REF: &str = "refs/notes/codex-peek";

/// Where proofs are read from, in place of this machine's history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProofSource {
    /// A file from [`Project::export_proofs`].
    File(PathBuf),
    /// The git notes that [`Project::write_proof_notes`] writes.
    Notes,
}

/// How each changed path of a range is accounted for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether no path is uncovered.
    pub covered: bool,
    /// The commit that the range starts from. Before the first commit there is none.
    pub from: Option<String>,
    /// The commit that it ends at, or none for the files as they are.
    pub to: Option<String>,
    /// The paths.
    pub paths: Vec<VerifiedPath>,
}

/// One changed path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VerifiedPath {
    /// The path.
    pub path: RepoPath,
    /// How it is accounted for.
    pub coverage: Coverage,
    /// The first and last line of each stretch that no proof has, if the path is uncovered and some proof is about it.
    pub lines: Vec<[usize; 2]>,
    /// Why it is uncovered, if it is.
    pub reason: Option<String>,
}

impl VerifiedPath {
    fn new(path: &RepoPath, coverage: Coverage) -> Self {
        Self {
            path: path.clone(),
            coverage,
            lines: Vec::new(),
            reason: None,
        }
    }

    /// For an edit that no chain of proofs covers.
    fn by_lines(index: &ProofIndex, files: &Files<'_>, path: &RepoPath, edit: &Edit) -> Self {
        let mut verified = Self::new(path, Coverage::Uncovered);
        let reason = match follow_lines(index, files, path, edit) {
            Some(followed) if followed.coverage != Coverage::Uncovered => {
                return Self::new(path, followed.coverage);
            }
            Some(followed) if followed.lines.is_empty() => {
                "no review saw the file come to be, or change its mode"
            }
            Some(followed) => {
                verified.lines = followed
                    .lines
                    .into_iter()
                    .map(|lines| [*lines.start(), *lines.end()])
                    .collect();
                "changed outside any review"
            }
            None if index.mentions(path) => "it is not as any review left it",
            None => "no review has seen this file",
        };
        verified.reason = Some(reason.into());
        verified
    }
}

/// A revision range, resolved to its commits and the change between them.
struct Range {
    /// `None` if the range starts before the first commit.
    from: Option<ObjectId>,
    /// `None` if the range ends at the files as they are.
    to: Option<ObjectId>,
    change: Change,
}

impl Project {
    /// Follows proofs from each changed path's content at the start of `range` to that at its end.
    ///
    /// `A..B` compares two commits, `A...B` starts from their merge base, and `A` is `A..HEAD`. Without a range it
    /// goes from what the upstream branch has, or else from HEAD, to the files as they are.
    pub fn verify_proofs(
        &self,
        range: Option<&str>,
        sources: &[ProofSource],
        contract: Option<&Path>,
    ) -> Result<Verification> {
        let ignored = Patterns::new(&self.checkout.contract_or(contract)?.gate.ignore);
        let range = self.resolve_range(range)?;
        let proofs = self.load_proofs(&range, sources)?;
        let index = ProofIndex::from_iter(&proofs);

        let mut paths = Vec::new();
        let mut unchained = Vec::new();
        for (path, edit) in range.change.iter() {
            match index.coverage(path, edit) {
                Coverage::Uncovered if ignored.matches(path) => {
                    paths.push(VerifiedPath::new(path, Coverage::Ignored))
                }
                Coverage::Uncovered => unchained.push((path, edit)),
                coverage => paths.push(VerifiedPath::new(path, coverage)),
            }
        }
        // Reading the files' texts takes a snapshot, which most ranges are spared.
        if !unchained.is_empty() {
            let snapshot = self.checkout.snapshot_for_reading()?;
            let files = Files::new(&self.checkout, &snapshot);
            for (path, edit) in unchained {
                paths.push(VerifiedPath::by_lines(&index, &files, path, edit));
            }
            paths.sort_by(|one, other| one.path.cmp(&other.path));
        }

        let covered = paths
            .iter()
            .all(|path| path.coverage != Coverage::Uncovered);
        Ok(Verification {
            covered,
            from: range.from.map(|id| id.to_string()),
            to: range.to.map(|id| id.to_string()),
            paths,
        })
    }

    /// The proofs in `sources`. If there is no source, those in this machine's history that touch `range`.
    fn load_proofs(&self, range: &Range, sources: &[ProofSource]) -> Result<Vec<Proof>> {
        if sources.is_empty() {
            return self.proofs_touching(&range.change);
        }

        let mut proofs = Vec::new();
        for source in sources {
            let found = match source {
                ProofSource::File(path) => read_export_file(path)?,
                ProofSource::Notes => {
                    let notes = self.read_proof_notes(range)?;
                    parse_exports(Path::new(NOTES_REF), notes.as_bytes())?
                }
            };
            proofs.extend(found);
        }
        Ok(proofs)
    }

    /// The proof whose id is, or starts with, `id`.
    pub fn proof(&self, id: &str) -> Result<Proof> {
        let mut found: Vec<Proof> = self
            .bridge
            .read(|database| database.proofs_starting_with(&self.checkout, id))?;

        if found.len() > 1 {
            return Err(Error::Invalid(format!(
                "several proofs start with `{id}`; give more of the id"
            )));
        }
        found.pop().ok_or_else(|| {
            Error::Invalid(format!("this project has no proof `{id}`")).with_hint(Hint::ListProofs)
        })
    }

    /// The proofs for the paths of `range`, or else all, as one line of JSON; and how many they are.
    pub fn export_proofs(&self, range: Option<&str>) -> Result<(String, usize)> {
        let proofs = if range.is_some() {
            self.proofs_touching(&self.resolve_range(range)?.change)?
        } else {
            self.proofs(None)?
        };

        // Mask again, because a proof from an older version may hold a secret that it did not recognise.
        let mut json = serde_json::to_value(&proofs).map_err(std::io::Error::from)?;
        codex_peek_contract::secrets::mask_json(&mut json);
        Ok((files::encode(&json)?, proofs.len()))
    }

    /// Adds the proofs for `range` to the git note of its last commit. Returns that commit and how many they are.
    pub fn write_proof_notes(&self, range: &str) -> Result<(String, usize)> {
        let tip = self.resolve_range(Some(range))?.to;
        let commit = tip.map(|id| id.to_string()).unwrap_or_default();
        let (json, count) = self.export_proofs(Some(range))?;
        let git_dir = self.git_dir()?;

        // `git notes show` fails if the commit has no note yet.
        let note = git::ask(&git_dir, &["notes", "--ref", NOTES_REF, "show", &commit]);
        if note.is_ok_and(|note| note.contains(&json)) {
            return Ok((commit, count));
        }

        let append = ["notes", "--ref", NOTES_REF, "append", "-F", "-", &commit];
        git::ask_with_input(&git_dir, &append, json.into_bytes()).map_err(|reason| Error::Git {
            root: self.root().to_owned(),
            reason,
        })?;
        Ok((commit, count))
    }

    /// The notes of all commits in `range`, one after another.
    fn read_proof_notes(&self, range: &Range) -> Result<String> {
        let tip = match range.to {
            Some(id) => id.to_string(),
            None => "HEAD".to_owned(),
        };
        let commits = match range.from {
            Some(from) => format!("{from}..{tip}"),
            None => tip,
        };

        let notes_option = format!("--notes={NOTES_REF}");
        let arguments = [
            "log",
            "--no-show-signature",
            "--no-notes",
            &notes_option,
            "--format=%N",
            &commits,
            "--",
        ];
        git::ask(&self.git_dir()?, &arguments).map_err(|reason| Error::Git {
            root: self.root().to_owned(),
            reason,
        })
    }

    fn git_dir(&self) -> Result<PathBuf> {
        match git::GitDirs::at(self.root()) {
            Some(dirs) => Ok(dirs.git),
            None => Err(Error::Refused(format!(
                "{} is not a git work tree, so it has no commits to follow",
                self.root().display()
            ))),
        }
    }

    fn proofs_touching(&self, change: &Change) -> Result<Vec<Proof>> {
        self.bridge
            .read(|database| database.proofs_touching(&self.checkout, change))
    }

    /// Resolves a range that is written as [`Self::verify_proofs`] describes.
    fn resolve_range(&self, range: Option<&str>) -> Result<Range> {
        let git_dir = self.git_dir()?;
        let trees = Trees::open(self.root())?;
        match range {
            Some(range) => self.range_between_commits(&trees, range),
            None => self.range_to_working_files(&trees, &git_dir),
        }
    }

    fn range_between_commits(&self, trees: &Trees, range: &str) -> Result<Range> {
        let (left, right) = range.split_once("..").unwrap_or((range, ""));
        let has_three_dots = right.starts_with('.');
        let base = revision_or_head(left);
        let tip = revision_or_head(right.trim_start_matches('.'));

        let from = if is_null_commit(base) {
            None
        } else if has_three_dots {
            Some(trees.fork_point(base, tip)?)
        } else {
            Some(trees.commit(base)?)
        };
        let to = Some(trees.commit(tip)?);
        if let Some(from) = from {
            trees.fetch_contents(from, to);
        }
        let change = trees.change(self.root(), b"", [from, to])?;
        Ok(Range { from, to, change })
    }

    /// The range from what the upstream branch has, or else from HEAD, to the files as they are.
    fn range_to_working_files(&self, trees: &Trees, git_dir: &Path) -> Result<Range> {
        let from = upstream_merge_base(git_dir).or(trees.head());
        let snapshot = self.checkout.snapshot_for_reading()?;
        let changed_files = Attribution::new(&self.checkout, &Contract::default(), &snapshot)?
            .since_commit(from)?;

        // A submodule that is not checked out has no files to compare, so the commits that pin it are compared.
        let (_, changed_submodules) = trees.difference(b"", [from, trees.head()])?;
        let absent_submodules = changed_submodules
            .into_iter()
            .filter(|(path, _)| git::GitDirs::at(&join(self.root(), path)).is_none())
            .map(git::as_one_path);

        let change = changed_files.into_iter().chain(absent_submodules).collect();
        Ok(Range {
            from,
            to: None,
            change,
        })
    }
}

/// As in git, a side of a range that is left out means HEAD.
fn revision_or_head(revision: &str) -> &str {
    if revision.is_empty() {
        "HEAD"
    } else {
        revision
    }
}

/// A pre-push hook is given an id of all zeros for a branch that the remote does not have.
fn is_null_commit(revision: &str) -> bool {
    revision.len() >= 40 && revision.bytes().all(|digit| digit == b'0')
}

/// The newest commit that HEAD shares with its upstream branch, if it has one.
fn upstream_merge_base(git_dir: &Path) -> Option<ObjectId> {
    // This runs git, because gix does not resolve an upstream that is a local branch.
    match git::ask(git_dir, &["merge-base", "@{upstream}", "HEAD"]) {
        Ok(id) => id.trim().parse().ok(),
        Err(reason) => {
            debug!(%reason, "found no merge base with an upstream branch");
            None
        }
    }
}

fn read_export_file(path: &Path) -> Result<Vec<Proof>> {
    let bytes = fs_err::read(path)?;
    if bytes.trim_ascii().is_empty() {
        return Err(Error::damaged(path, "it is empty"));
    }
    parse_exports(path, &bytes)
}

/// Reads any number of exports, one after another. `path` names their source in errors.
fn parse_exports(path: &Path, bytes: &[u8]) -> Result<Vec<Proof>> {
    let Ok(text) = str::from_utf8(bytes) else {
        return Err(Error::damaged(path, "it is not UTF-8").with_hint(Hint::ExportToFile));
    };
    let without_bom = text.trim_start_matches('\u{feff}');

    let mut proofs = Vec::new();
    for export in serde_json::Deserializer::from_str(without_bom).into_iter::<&RawValue>() {
        let export = export.map_err(|error| Error::damaged(path, error))?;
        let exported: Vec<Proof> = files::decode(path, export.get().as_bytes())?;
        proofs.extend(exported);
    }
    Ok(proofs)
}
