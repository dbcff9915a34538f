//! Runs the git program for the work on worktrees, trees and patches that a handoff needs.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use bstr::ByteSlice;
use codex_peek_contract::{Change, RepoPath};
use tracing::debug;

use crate::{
    git::{GitDirs, Trees, program},
    sys::{Environment, Error, Result, files, join},
};

const TIMEOUT: Duration = Duration::from_secs(900);
/// Runs git commands in one work tree.
#[derive(Clone)]
pub(crate) struct Git<'a> {
    environment: &'a Environment,
    pub root: PathBuf,
    pub dirs: GitDirs,
    /// The variables that make git use our index or object folder instead of the repository's.
    overrides: Vec<(&'static str, PathBuf)>,
}

/// The ids of two trees that together hold all uncommitted work.
pub(crate) struct AllWork {
    /// The unignored files, with the edits that an index flag hides.
    pub files_tree: String,
    /// What is staged.
    pub staged_tree: String,
}

impl<'a> Git<'a> {
    pub fn at(environment: &'a Environment, root: &Path) -> Result<Self> {
        let dirs = GitDirs::at(root)
            .ok_or_else(|| Error::Refused(format!("{} is not a git repository", root.display())))?;
        Ok(Self {
            environment,
            root: root.to_owned(),
            dirs,
            overrides: Vec::new(),
        })
    }

    /// Returns a `Git` that uses a copy of the index, kept in `folder`. What we stage then does not
    /// show in the real index, and later changes to that index cannot hide files from us.
    pub fn with_private_index(&self, folder: &Path) -> Result<Self> {
        let original = self.dirs.git.join("index");
        let copy = folder.join("index");

        // A repository may have no index yet.
        if let Ok(modified) = original.metadata().and_then(|metadata| metadata.modified()) {
            fs_err::copy(&original, &copy)?;
            // Git rereads files that are as new as the index, so the copy must keep its time.
            std::fs::File::options()
                .write(true)
                .open(&copy)?
                .set_modified(modified)?;
        }
        Ok(Self {
            overrides: vec![("GIT_INDEX_FILE", copy)],
            ..self.clone()
        })
    }

    /// Returns a `Git` that starts with an empty index and keeps it, and all new objects, in
    /// `folder`. It works where `.git` cannot be written.
    pub fn with_private_store(&self, folder: &Path) -> Result<Self> {
        let objects = folder.join("objects");
        let repository_objects = self.dirs.common.join("objects");
        files::replace(
            &objects.join("info/alternates"),
            repository_objects.as_os_str().as_encoded_bytes(),
        )?;
        Ok(Self {
            overrides: vec![
                ("GIT_INDEX_FILE", folder.join("index")),
                ("GIT_OBJECT_DIRECTORY", objects),
            ],
            ..self.clone()
        })
    }

    /// The file of the settings that hold only in this task's worktree, if it needs any. Git's own file for that
    /// would need a change to the repository's config.
    pub fn own_config(&self) -> PathBuf {
        self.dirs.git.join("codex-peek.config")
    }

    /// A git command that is not tied to this repository.
    fn base_command(&self) -> Command {
        program::isolated(self.environment.command("git", &self.root))
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.base_command();
        command.envs(self.overrides.clone());
        let own_config = self.own_config();
        if own_config.exists() {
            let mut setting = OsString::from("include.path=");
            setting.push(own_config);
            command.arg("-c").arg(setting);
        }
        command
            .arg("--git-dir")
            .arg(&self.dirs.git)
            .arg("--work-tree")
            .arg(&self.root)
            .args(arguments);
        command
    }

    /// Runs `command` with `input` on its stdin, and returns its stdout.
    pub fn run(&self, command: Command, input: Vec<u8>) -> Result<Vec<u8>> {
        program::run(command, input, TIMEOUT).map_err(|reason| {
            Error::Unavailable(format!("git failed in {}: {reason}", self.root.display()))
        })
    }

    /// Runs git with `arguments`, and returns its stdout without trailing white space.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        let stdout = self.run(self.command(arguments), Vec::new())?;
        Ok(stdout.trim_end().to_str_lossy().into_owned())
    }

    /// The tree that committing all unignored files would give.
    pub fn working_tree(&self) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let private = self.with_private_index(scratch.path())?;
        // What git cannot add, such as a nested repository with no commit, is left out.
        if let Err(error) = private.text(&["add", "--all", "--ignore-errors"]) {
            debug!(%error, "some files were left out of the working tree");
        }
        private.text(&["write-tree"])
    }

    /// Like [`Self::working_tree`], but it also finds work that is only staged or is hidden by an
    /// index flag.
    pub fn all_work(&self) -> Result<AllWork> {
        let scratch = tempfile::tempdir()?;
        let private = self.with_private_index(scratch.path())?;
        let staged_tree = private.text(&["write-tree"])?;

        let paths = private.run(private.command(["ls-files", "-z"]), Vec::new())?;
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            let clear_flag = private.command(["update-index", flag, "-z", "--stdin"]);
            private.run(clear_flag, paths.clone())?;
        }

        if let Err(error) = private.text(&["add", "--all", "--sparse", "--ignore-errors"]) {
            debug!(%error, "some files were left out of the tree of all work");
        }
        Ok(AllWork {
            files_tree: private.text(&["write-tree"])?,
            staged_tree,
        })
    }

    /// Finds a file that holds more than `tree` has of it, because a clean filter strips a part,
    /// such as a notebook's outputs.
    pub fn file_with_stripped_content(&self, tree: &str) -> Result<Option<RepoPath>> {
        let mut list = self.command([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ]);
        // Only files with a filter are listed. LFS strips nothing, and is often on very many files.
        list.args([
            "--",
            ".",
            ":(exclude,attr:!filter)",
            ":(exclude,attr:filter=lfs)",
        ]);
        let listing = self.run(list, Vec::new())?;

        for path in listing.split_str("\0").filter(|path| !path.is_empty()) {
            let file = join(&self.root, path);
            if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                continue;
            }
            let mut check_out = self.command(["cat-file", "--filters"]);
            check_out.arg(&*[tree.as_bytes(), b":", path].concat().to_os_str_lossy());
            if self.run(check_out, Vec::new())? != fs_err::read(file)? {
                return Ok(Some(path.to_vec().into()));
            }
        }
        Ok(None)
    }

    /// The id of each file in the index.
    pub fn staged_ids(&self) -> Result<BTreeMap<RepoPath, gix::ObjectId>> {
        let listing = self.run(self.command(["ls-files", "--stage", "-z"]), Vec::new())?;
        Ok(listing
            .split_str("\0")
            .filter_map(parse_index_row)
            .collect())
    }

    /// Updates these paths in the index, even if they are ignored, and returns its tree.
    pub fn stage(&self, gone: &[RepoPath], present: &[RepoPath]) -> Result<String> {
        self.update_index(&["--force-remove"], gone)?;
        self.update_index(&["--add", "--replace"], present)?;
        self.text(&["write-tree"])
    }

    fn update_index(&self, flags: &[&str], paths: &[RepoPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }

        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(path.as_bytes());
            input.push(b'\0');
        }

        let mut command = self.command(["update-index"]);
        command.args(flags).args(["-z", "--stdin"]);
        self.run(command, input)?;
        Ok(())
    }

    /// The path and the commit of each submodule of `tree`.
    pub fn submodules(&self, tree: &str) -> Result<Vec<(Vec<u8>, String)>> {
        // Compared with nothing, every submodule shows as added.
        let trees = Trees::open(&self.root)?;
        let (_files, submodules) = trees.difference(b"", [None, Some(parse_id(tree)?)])?;
        Ok(submodules
            .into_iter()
            .filter_map(|(path, [_, commit])| Some((path, commit?.to_string())))
            .collect())
    }

    /// Checks out the submodules of `tree` by cloning them from the checkout at `source`. One whose
    /// commit is not there is skipped.
    pub fn copy_submodules(&self, source: &Path, tree: &str) -> Result<()> {
        for (path, commit) in self.submodules(tree)? {
            let from = join(source, &path);
            let to = join(&self.root, &path);
            let source_has_commit =
                Trees::open(&from).is_ok_and(|trees| trees.commit(&commit).is_ok());
            if !source_has_commit {
                continue;
            }

            let mut clone = self.base_command();
            clone
                .args(["clone", "--quiet", "--shared", "--no-checkout"])
                .arg(&from)
                .arg(&to);
            self.run(clone, Vec::new())?;

            let submodule = Self::at(self.environment, &to)?;
            submodule.text(&["checkout", "--quiet", "--detach", &commit])?;
            submodule.copy_submodules(&from, &commit)?;
        }
        Ok(())
    }

    /// Whether the submodule at `path` holds anything but `commit`. If git fails, it is assumed to.
    pub fn has_work_in(&self, path: &[u8], commit: &str) -> bool {
        let folder = join(&self.root, path);
        let Ok(submodule) = Self::at(self.environment, &folder) else {
            // It is not checked out, so any file in its folder is new.
            return folder
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some());
        };

        let list_changes = ["status", "--porcelain", "--untracked-files=normal"];
        // The brackets make the stash's name a pattern, which may match nothing. Without them git
        // would add `/*` to it.
        let list_local_commits = [
            "rev-list",
            "-n1",
            "--branches",
            "--glob=refs/stas[h]",
            "--not",
            "--remotes",
            "HEAD",
        ];

        let is_untouched = submodule.prints(&["rev-parse", "HEAD"], commit)
            && submodule.prints(&list_changes, "")
            && submodule.prints(&list_local_commits, "");
        !is_untouched
    }

    /// Whether git succeeds with `arguments` and prints exactly `expected`.
    fn prints(&self, arguments: &[&str], expected: &str) -> bool {
        self.text(arguments).is_ok_and(|text| text == expected)
    }

    /// The patch between two trees, in a form that `git apply` takes.
    pub fn patch(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        let flags = [
            "diff-tree",
            "-r",
            "-p",
            "--binary",
            "--full-index",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
        ];
        self.run(self.command(flags.iter().chain(&[from, to])), Vec::new())
    }

    /// Runs `git apply` on `patch`. It leaves the index alone unless `flags` say otherwise.
    pub fn apply(&self, patch: Vec<u8>, flags: &[&str]) -> Result<Vec<u8>> {
        let mut command = self.command(["apply", "--whitespace=nowarn"]);
        command.args(flags);
        self.run(command, patch)
    }
}

/// Parses a row of `git ls-files --stage`: the mode, the id and the stage, then a tab and the path.
fn parse_index_row(row: &[u8]) -> Option<(RepoPath, gix::ObjectId)> {
    let (fields, path) = row.split_once_str("\t")?;
    let id = gix::ObjectId::from_hex(fields.fields().nth(1)?).ok()?;
    Some((path.to_vec().into(), id))
}

fn parse_id(text: &str) -> Result<gix::ObjectId> {
    text.parse()
        .map_err(|_| Error::Invalid(format!("`{text}` is no git id")))
}

/// The change between two trees or commits.
pub(super) fn difference(root: &Path, from: &str, to: &str) -> Result<Change> {
    let trees = Trees::open(root)?;
    let from = parse_id(from)?;
    let to = parse_id(to)?;
    let (files, _submodules) = trees.difference(b"", [Some(from), Some(to)])?;
    Ok(files.into_iter().collect())
}
