//! What a repository's history says about a commit: its size, and where the lines come from that it replaces.

use std::{ops::Range, path::Path, time::Duration};

use bstr::ByteSlice;
use codex_peek_contract::{Content, RepoPath};
use gix::ObjectId;
use similar::{DiffTag, TextDiff};

use super::Case;
use crate::{
    attribution::Checkout,
    git::{Blob, Trees, program},
    sys::{Environment, Error, Result},
};

/// The time for one git command. Blaming a file with a long history takes a while.
const GIT_TIME: Duration = Duration::from_secs(300);

pub(super) struct History<'a> {
    checkout: &'a Checkout,
    pub trees: Trees,
}

/// A line as it was in the commit that brought it in.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub commit: ObjectId,
    pub path: RepoPath,
    pub line: usize,
}

/// How a commit changes one text file.
pub(super) struct FileChange {
    pub path: RepoPath,
    /// How many lines it adds and removes.
    pub size: usize,
    /// The old lines that it replaces or removes, counting from 0.
    pub replaced: Vec<Range<usize>>,
    /// The old lines next to which it only adds some.
    pub added_at: Vec<Range<usize>>,
}

impl<'a> History<'a> {
    pub fn open(checkout: &'a Checkout) -> Result<Self> {
        let trees = Trees::open(checkout.root())?;
        Ok(Self { checkout, trees })
    }

    /// The parent of a commit that has exactly one, which is here. The oldest commit of a shallow clone has none.
    pub fn parent(&self, commit: ObjectId) -> Option<ObjectId> {
        match self.trees.parents(commit)[..] {
            [parent] if self.trees.has_object(&parent) => Some(parent),
            _ => None,
        }
    }

    pub fn subject(&self, commit: ObjectId) -> Result<String> {
        let message = self.trees.message(commit)?;
        Ok(message.lines().next().unwrap_or_default().to_owned())
    }

    /// The text files that `commit` changes. `None` for a merge, or if it changes more than `max_files` files.
    pub fn changes(&self, commit: ObjectId, max_files: usize) -> Result<Option<Vec<FileChange>>> {
        let Some(parent) = self.parent(commit) else {
            return Ok(None);
        };
        let (edits, _) = self.trees.difference(b"", [Some(parent), Some(commit)])?;
        if edits.len() > max_files {
            return Ok(None);
        }

        let mut changes = Vec::new();
        for (path, edit) in edits {
            if let Some(before) = self.text(edit.before)
                && let Some(after) = self.text(edit.after)
            {
                changes.push(FileChange::new(path, &before, &after));
            }
        }
        Ok(Some(changes))
    }

    fn text(&self, content: Content) -> Option<Vec<u8>> {
        let Some(entry) = content else {
            return Some(Vec::new());
        };
        match self.trees.blob(entry.id)? {
            Blob::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Where each of the `lines` of `path` comes from, as the file was just before `commit`.
    pub fn blame(
        &self,
        commit: ObjectId,
        path: &RepoPath,
        lines: &[Range<usize>],
    ) -> Result<Vec<Place>> {
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        // The user's list of commits to skip may name a file that this checkout lacks.
        let mut arguments = vec![
            "blame".to_owned(),
            "--line-porcelain".into(),
            "--no-ignore-revs-file".into(),
            "--no-textconv".into(),
        ];
        arguments.extend(
            lines
                .iter()
                .map(|range| format!("-L{},{}", range.start + 1, range.end)),
        );
        arguments.extend([
            format!("{commit}^"),
            "--".into(),
            path.as_bytes().to_str_lossy().into_owned(),
        ]);
        let output = git(
            self.checkout.environment(),
            self.checkout.root(),
            &arguments,
        )?;

        // Each line has a header with its commit and its number there, and further down the file's name there.
        let mut places = Vec::new();
        let mut header = None;
        for line in output.lines() {
            let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
            if let Ok(commit) = first.parse::<ObjectId>()
                && let Some(Ok(number)) = rest.split(' ').next().map(str::parse)
            {
                header = Some((commit, number));
            } else if first == "filename"
                && let Some((commit, line)) = header.take()
            {
                let path = RepoPath::from(rest);
                places.push(Place { commit, path, line });
            }
        }
        Ok(places)
    }

    /// The lines of the commit of `case` that its fix changed, or added something next to.
    pub fn fixed_lines(&self, case: &Case) -> Result<Vec<Place>> {
        /// A fix with more files than this does not point at any lines.
        const MAX_FILES: usize = 100;

        let Some(fix) = &case.fixed_by else {
            return Ok(Vec::new());
        };
        let commit = self.trees.commit(&case.commit)?;
        let fix = self.trees.commit(fix)?;

        let mut places = Vec::new();
        for file in self.changes(fix, MAX_FILES)?.unwrap_or_default() {
            let lines = [file.replaced, file.added_at].concat();
            places.extend(self.blame(fix, &file.path, &lines)?);
        }
        places.retain(|place| place.commit == commit);
        Ok(places)
    }
}

impl FileChange {
    fn new(path: RepoPath, before: &[u8], after: &[u8]) -> Self {
        let mut change = Self {
            path,
            size: 0,
            replaced: Vec::new(),
            added_at: Vec::new(),
        };
        // The lines are split here because git, which will number them, does not end one at a lone carriage return.
        let [old, new] = [before, after].map(|text| Vec::from_iter(text.lines_with_terminator()));
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_slices(&old, &new);
        for step in diff
            .ops()
            .iter()
            .filter(|step| step.tag() != DiffTag::Equal)
        {
            let lines = step.old_range();
            change.size += lines.len() + step.new_range().len();
            if !lines.is_empty() {
                change.replaced.push(lines);
            } else if !old.is_empty() {
                change
                    .added_at
                    .push(lines.start.saturating_sub(1)..old.len().min(lines.start + 1));
            }
        }
        change
    }
}

/// Runs git in `folder`, and returns what it prints.
pub(super) fn git(
    environment: &Environment,
    folder: &Path,
    arguments: &[impl AsRef<str>],
) -> Result<String> {
    let mut command = program::isolated(environment.command("git", folder));
    // A replay has no use for large files, and must not download them.
    command.env("GIT_LFS_SKIP_SMUDGE", "1");
    command.args(arguments.iter().map(AsRef::as_ref));
    match program::run(command, Vec::new(), GIT_TIME) {
        Ok(output) => Ok(output.to_str_lossy().into_owned()),
        Err(reason) => Err(Error::Unavailable(format!(
            "git failed in {}: {reason}",
            folder.display()
        ))),
    }
}
