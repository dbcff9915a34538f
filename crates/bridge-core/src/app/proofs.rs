//! Following proofs through commits, and carrying them to another machine.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use codex_peek_contract::{Change, Contract, Coverage, Proof, ProofIndex, RepoPath};
use gix::ObjectId;
use serde::Serialize;
use serde_json::value::RawValue;

use super::Project;
use crate::{
    attribution::Attribution,
    git::{self, Patterns, Trees},
    sys::{Error, Process, Result, files, join},
};

const NOTES: &str = "refs/notes/codex-peek";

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
}

struct Range {
    from: Option<ObjectId>,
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
        let (ignored, range) = (
            Patterns::new(&self.checkout.contract_or(contract)?.gate.ignore),
            self.range(range)?,
        );
        let mut proofs = if sources.is_empty() {
            self.proofs_touching(&range.change)?
        } else {
            Vec::new()
        };
        for source in sources {
            proofs.extend(match source {
                ProofSource::File(path) => match fs_err::read(path)? {
                    bytes if bytes.trim_ascii().is_empty() => {
                        return Err(Error::damaged(path, "it is empty"));
                    }
                    bytes => parse(path, &bytes)?,
                },
                ProofSource::Notes => parse(Path::new(NOTES), self.notes(&range)?.as_bytes())?,
            });
        }
        let index = ProofIndex::from_iter(&proofs);
        let paths = range
            .change
            .iter()
            .map(|(path, edit)| match index.coverage(path, edit) {
                Coverage::Uncovered if ignored.matches(path) => VerifiedPath {
                    path: path.clone(),
                    coverage: Coverage::Ignored,
                },
                coverage => VerifiedPath {
                    path: path.clone(),
                    coverage,
                },
            });
        let paths: Vec<_> = paths.collect();
        let [from, to] = [range.from, range.to].map(|commit| commit.map(|id| id.to_string()));
        Ok(Verification {
            covered: paths
                .iter()
                .all(|path| path.coverage != Coverage::Uncovered),
            from,
            to,
            paths,
        })
    }

    /// The proof whose id is, or starts with, `id`.
    pub fn proof(&self, id: &str) -> Result<Proof> {
        let mut found: Vec<Proof> = self
            .bridge
            .read(|database| database.proofs_starting_with(&self.checkout, id))?;
        match (found.pop(), found.is_empty()) {
            (Some(proof), true) => Ok(proof),
            (Some(_), false) => Err(Error::Invalid(format!(
                "several proofs start with `{id}`; give more of the id"
            ))),
            (None, _) => Err(Error::Invalid(format!(
                "this project has no proof `{id}`; `codex-peek proof list` shows them"
            ))),
        }
    }

    /// The proofs for the paths of `range`, or else all, as one line of JSON; and how many they are.
    pub fn export_proofs(&self, range: Option<&str>) -> Result<(String, usize)> {
        let proofs = if range.is_some() {
            self.proofs_touching(&self.range(range)?.change)?
        } else {
            self.proofs(None)?
        };
        // An older proof may hold what the masking of its day let through.
        let mut json = serde_json::to_value(&proofs).map_err(std::io::Error::from)?;
        codex_peek_contract::secrets::mask_json(&mut json);
        Ok((files::encode(&json)?, proofs.len()))
    }

    /// Adds the proofs for `range` to the git note of its last commit. Returns that commit and how many they are.
    pub fn write_proof_notes(&self, range: &str) -> Result<(String, usize)> {
        let (commit, (json, count)) = (
            self.range(Some(range))?
                .to
                .map(|id| id.to_string())
                .unwrap_or_default(),
            self.export_proofs(Some(range))?,
        );
        let git_dir = self.git_dir()?;
        if !git::ask(&git_dir, &["notes", "--ref", NOTES, "show", &commit])
            .is_ok_and(|note| note.contains(&json))
        {
            let mut command = git::command(&git_dir);
            command.args(["notes", "--ref", NOTES, "append", "-F", "-", &commit]);
            let finished = Process::new(command, Instant::now() + Duration::from_secs(60))
                .input(json)
                .run()?;
            if !finished.exit.is_success() {
                return Err(Error::Git {
                    root: self.root().to_owned(),
                    reason: finished.tail.trim().to_owned(),
                });
            }
        }
        Ok((commit, count))
    }

    fn notes(&self, range: &Range) -> Result<String> {
        let tip = range.to.map_or("HEAD".into(), |id| id.to_string());
        let commits = range
            .from
            .map_or(tip.clone(), |from| format!("{from}..{tip}"));
        let notes = git::ask(
            &self.git_dir()?,
            &[
                "log",
                "--no-show-signature",
                "--no-notes",
                &format!("--notes={NOTES}"),
                "--format=%N",
                &commits,
                "--",
            ],
        );
        notes.map_err(|reason| Error::Git {
            root: self.root().to_owned(),
            reason,
        })
    }

    fn git_dir(&self) -> Result<PathBuf> {
        let dirs = git::GitDirs::at(self.root());
        Ok(dirs
            .ok_or_else(|| {
                Error::Refused(format!(
                    "{} is not a git work tree, so it has no commits to follow",
                    self.root().display()
                ))
            })?
            .git)
    }

    fn proofs_touching(&self, change: &Change) -> Result<Vec<Proof>> {
        self.bridge
            .read(|database| database.proofs_touching(&self.checkout, change))
    }

    fn range(&self, range: Option<&str>) -> Result<Range> {
        let (git_dir, trees) = (self.git_dir()?, Trees::open(self.root())?);
        let Some(range) = range else {
            // gix does not know an upstream that is a local branch.
            let base = git::ask(&git_dir, &["merge-base", "@{upstream}", "HEAD"]).ok();
            let from = base.and_then(|id| id.trim().parse().ok()).or(trees.head());
            let snapshot = self.checkout.snapshot_for_reading()?;
            let files = Attribution::new(&self.checkout, &Contract::default(), &snapshot)?
                .since_commit(from)?;
            // The files do not show the version of a submodule that is not checked out.
            let (_, pins) = trees.difference(b"", [from, trees.head()])?;
            let absent = pins
                .into_iter()
                .filter(|(path, _)| git::GitDirs::at(&join(self.root(), path)).is_none());
            let change = files.into_iter().chain(absent.map(git::as_one_path));
            return Ok(Range {
                from,
                to: None,
                change: change.collect(),
            });
        };
        let (from, to) = range.split_once("..").unwrap_or((range, ""));
        let [from, tip] = [from, to.trim_start_matches('.')]
            .map(|name| if name.is_empty() { "HEAD" } else { name });
        // A pre-push hook is given zeros for a branch that the remote does not have.
        let from = match from {
            _ if from.len() >= 40 && from.bytes().all(|digit| digit == b'0') => None,
            _ if to.starts_with('.') => Some(trees.fork_point(from, tip)?),
            _ => Some(trees.commit(from)?),
        };
        let to = Some(trees.commit(tip)?);
        Ok(Range {
            from,
            to,
            change: trees.change(self.root(), b"", [from, to])?,
        })
    }
}

/// Reads any number of exports, one after another.
fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Proof>> {
    let text = str::from_utf8(bytes).map_err(|_| {
        Error::damaged(
            path,
            "it is not UTF-8; export it with `--output`, since some shells redirect as UTF-16",
        )
    })?;
    let mut proofs = Vec::new();
    for export in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
        .into_iter::<&RawValue>()
    {
        proofs.extend(files::decode::<Vec<Proof>>(
            path,
            export
                .map_err(|error| Error::damaged(path, error))?
                .get()
                .as_bytes(),
        )?);
    }
    Ok(proofs)
}
