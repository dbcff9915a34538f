//! Worktrees, trees and patches. These need the git program.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use codex_peek_contract::{Change, RepoPath};

use crate::{
    git::{GitDirs, Trees},
    sys::{Environment, Error, Exit, Process, Result, files, join},
};

const TIMEOUT: Duration = Duration::from_secs(900);
/// A caller inside a git hook has these set for another repository.
pub(super) const REPOSITORY_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];
const SETTINGS: [&str; 3] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
];

/// Git for one work tree.
#[derive(Clone)]
pub(crate) struct Git<'a> {
    environment: &'a Environment,
    pub root: PathBuf,
    pub dirs: GitDirs,
    /// Variables that put a file of ours in the place of one of the repository.
    private: Vec<(&'static str, PathBuf)>,
}

impl<'a> Git<'a> {
    pub fn at(environment: &'a Environment, root: &Path) -> Result<Self> {
        let dirs = GitDirs::at(root)
            .ok_or_else(|| Error::Refused(format!("{} is not a git repository", root.display())))?;
        Ok(Self {
            environment,
            root: root.to_owned(),
            dirs,
            private: Vec::new(),
        })
    }

    /// The same with a copy of its index in `folder`, so that nothing we stage shows, and nothing later hides from us.
    pub fn with_private_index(&self, folder: &Path) -> Result<Self> {
        let (original, copy) = (self.dirs.git.join("index"), folder.join("index"));
        if let Ok(modified) = original.metadata().and_then(|metadata| metadata.modified()) {
            fs_err::copy(&original, &copy)?;
            // Git distrusts the entries that are as new as their index.
            std::fs::File::options()
                .write(true)
                .open(&copy)?
                .set_modified(modified)?;
        }
        Ok(Self {
            private: vec![("GIT_INDEX_FILE", copy)],
            ..self.clone()
        })
    }

    /// The same with an empty index, and new objects, in `folder`. It works where `.git` cannot be written.
    pub fn with_private_store(&self, folder: &Path) -> Result<Self> {
        let (objects, own) = (folder.join("objects"), self.dirs.common.join("objects"));
        files::replace(
            &objects.join("info/alternates"),
            own.as_os_str().as_encoded_bytes(),
        )?;
        Ok(Self {
            private: vec![
                ("GIT_INDEX_FILE", folder.join("index")),
                ("GIT_OBJECT_DIRECTORY", objects),
            ],
            ..self.clone()
        })
    }

    fn bare_command(&self) -> Command {
        let mut command = self.environment.command("git", &self.root);
        REPOSITORY_VARIABLES
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.bare_command();
        command.envs(self.private.clone());
        command
            .arg("--git-dir")
            .arg(&self.dirs.git)
            .arg("--work-tree")
            .arg(&self.root)
            .args(arguments);
        command
    }

    /// The output of `command`, as bytes.
    pub fn run(&self, command: Command, input: Vec<u8>) -> Result<Vec<u8>> {
        let mut streams = [Vec::new(), Vec::new()];
        let mut tap = |is_stdout: bool, chunk: &[u8]| {
            streams[usize::from(is_stdout)].extend_from_slice(chunk)
        };
        let finished = Process::new(command, Instant::now() + TIMEOUT)
            .input(input)
            .tap(&mut tap)
            .spare_daemons()
            .run();
        let [stderr, stdout] = streams;
        let reason = match finished.map(|finished| finished.exit) {
            Ok(exit) if exit.is_success() => return Ok(stdout),
            Ok(Exit::Exited(_)) => stderr.trim().to_str_lossy().into_owned(),
            Ok(_) => "it took more than 15 minutes".into(),
            Err(error) => format!("it could not be started: {error}"),
        };
        Err(Error::Unavailable(format!(
            "git failed in {}: {reason}",
            self.root.display()
        )))
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(self
            .run(self.command(arguments), Vec::new())?
            .trim_end()
            .to_str_lossy()
            .into_owned())
    }

    /// The tree that committing all unignored files would give.
    pub fn working_tree(&self) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let private = self.with_private_index(scratch.path())?;
        // What git cannot add, such as a nested repository with no commit, is left out.
        let _ = private.text(&["add", "--all", "--ignore-errors"]);
        private.text(&["write-tree"])
    }

    /// The same, with the edits that an index flag hides, and then the tree of what is staged.
    pub fn all_work(&self) -> Result<[String; 2]> {
        let scratch = tempfile::tempdir()?;
        let private = self.with_private_index(scratch.path())?;
        let staged = private.text(&["write-tree"])?;
        let paths = private.run(private.command(["ls-files", "-z"]), Vec::new())?;
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            private.run(
                private.command(["update-index", flag, "-z", "--stdin"]),
                paths.clone(),
            )?;
        }
        let _ = private.text(&["add", "--all", "--sparse", "--ignore-errors"]);
        Ok([private.text(&["write-tree"])?, staged])
    }

    /// A file that holds more than `tree` has of it, since a clean filter strips part, as of a notebook's outputs.
    pub fn file_with_stripped_content(&self, tree: &str) -> Result<Option<RepoPath>> {
        let list = [
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
            ".",
        ];
        // LFS strips nothing, and is often on a great many files.
        let only_filtered = [":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)"];
        let listing = self.command(list.iter().chain(&only_filtered));
        for path in self
            .run(listing, Vec::new())?
            .split_str("\0")
            .filter(|path| !path.is_empty())
        {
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
        let entry = |row: &[u8]| {
            let (fields, path) = row.split_once_str("\t")?;
            Some((
                path.to_vec().into(),
                gix::ObjectId::from_hex(fields.fields().nth(1)?).ok()?,
            ))
        };
        Ok(listing.split_str("\0").filter_map(entry).collect())
    }

    /// Updates these paths in the index, whatever ignores them, and returns its tree.
    pub fn stage(&self, gone: &[RepoPath], present: &[RepoPath]) -> Result<String> {
        for (paths, flags) in [
            (gone, &["--force-remove"][..]),
            (present, &["--add", "--replace"]),
        ] {
            if !paths.is_empty() {
                let list = paths
                    .iter()
                    .flat_map(|path| [path.as_bytes(), b"\0"])
                    .flatten()
                    .copied()
                    .collect();
                self.run(
                    self.command(
                        ["update-index"]
                            .iter()
                            .chain(flags)
                            .chain(&["-z", "--stdin"]),
                    ),
                    list,
                )?;
            }
        }
        self.text(&["write-tree"])
    }

    /// The submodules of `tree`, each with its folder here and its commit.
    pub fn submodules(&self, tree: &str) -> Result<Vec<(Vec<u8>, String)>> {
        let (_, pinned) = Trees::open(&self.root)?.difference(b"", [None, Some(id(tree)?)])?;
        Ok(pinned
            .into_iter()
            .filter_map(|(path, [_, commit])| Some((path, commit?.to_string())))
            .collect())
    }

    /// Checks out the submodules of `tree` that `source` has, from there.
    pub fn copy_submodules(&self, source: &Path, tree: &str) -> Result<()> {
        for (path, commit) in self.submodules(tree)? {
            let (from, to) = (join(source, &path), join(&self.root, &path));
            if Trees::open(&from).is_ok_and(|trees| trees.commit(&commit).is_ok()) {
                let mut clone = self.bare_command();
                clone
                    .args(["clone", "--quiet", "--shared", "--no-checkout"])
                    .arg(&from)
                    .arg(&to);
                self.run(clone, Vec::new())?;
                let inner = Self::at(self.environment, &to)?;
                inner.text(&["checkout", "--quiet", "--detach", &commit])?;
                inner.copy_submodules(&from, &commit)?;
            }
        }
        Ok(())
    }

    /// Whether the submodule at `path` holds anything but `commit`.
    pub fn has_work_in(&self, path: &[u8], commit: &str) -> bool {
        let folder = join(&self.root, path);
        let Ok(inner) = Self::at(self.environment, &folder) else {
            return folder
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some());
        };
        let says = |arguments: &[&str], expected: &str| {
            inner.text(arguments).is_ok_and(|text| text == expected)
        };
        !(says(&["rev-parse", "HEAD"], commit)
            && says(&["status", "--porcelain", "--untracked-files=normal"], "")
            && says(
                &[
                    "rev-list",
                    "-n1",
                    "--branches",
                    "--glob=refs/stas[h]",
                    "--not",
                    "--remotes",
                    "HEAD",
                ],
                "",
            ))
    }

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

    /// It never changes the index.
    pub fn apply(&self, patch: Vec<u8>, flags: &[&str]) -> Result<Vec<u8>> {
        self.run(
            self.command(["apply", "--whitespace=nowarn"].iter().chain(flags)),
            patch,
        )
    }
}

fn id(text: &str) -> Result<gix::ObjectId> {
    text.parse()
        .map_err(|_| Error::Invalid(format!("`{text}` is no git id")))
}

/// The change between two trees or commits.
pub(super) fn difference(root: &Path, from: &str, to: &str) -> Result<Change> {
    Ok(Trees::open(root)?
        .difference(b"", [Some(id(from)?), Some(id(to)?)])?
        .0
        .into_iter()
        .collect())
}
