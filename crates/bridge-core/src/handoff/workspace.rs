//! Worktrees, trees and patches. These need the git program.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;

use crate::{
    Environment, Error,
    error::Result,
    git::GitDirs,
    process::{Exit, Process},
};

const TIMEOUT: Duration = Duration::from_secs(900);
/// A caller inside a git hook has these set for another repository.
pub(super) const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
const SETTINGS: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false"];

/// Git for one work tree.
#[derive(Clone)]
pub(crate) struct Git<'a> {
    environment: &'a Environment,
    pub root: PathBuf,
    pub dirs: GitDirs,
    index: Option<PathBuf>,
}

impl<'a> Git<'a> {
    pub fn at(environment: &'a Environment, root: &Path) -> Result<Self> {
        let dirs =
            GitDirs::at(root).ok_or_else(|| Error::Refused(format!("{} is not a git repository", root.display())))?;
        Ok(Self { environment, root: root.to_owned(), dirs, index: None })
    }

    /// The same with a copy of its index in `folder`, so that nothing we stage shows, and nothing later hides from us.
    pub fn with_private_index(&self, folder: &Path) -> Result<Self> {
        let (original, copy) = (self.dirs.git.join("index"), folder.join("index"));
        if let Ok(modified) = original.metadata().and_then(|metadata| metadata.modified()) {
            fs_err::copy(&original, &copy)?;
            // Git distrusts the entries that are as new as their index.
            std::fs::File::options().write(true).open(&copy)?.set_modified(modified)?;
        }
        Ok(Self { index: Some(copy), ..self.clone() })
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.environment.command("git", &self.root);
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.env("GIT_OPTIONAL_LOCKS", "0").envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.arg("--git-dir").arg(&self.dirs.git).arg("--work-tree").arg(&self.root).args(arguments);
        command
    }

    /// The output of `command`, as bytes.
    pub fn run(&self, command: Command, input: Vec<u8>) -> Result<Vec<u8>> {
        let mut streams = [Vec::new(), Vec::new()];
        let mut tap = |is_stdout: bool, chunk: &[u8]| streams[usize::from(is_stdout)].extend_from_slice(chunk);
        let finished = Process::new(command, Instant::now() + TIMEOUT).input(input).tap(&mut tap).spare_daemons().run();
        let [stderr, stdout] = streams;
        let reason = match finished.map(|finished| finished.exit) {
            Ok(exit) if exit.is_success() => return Ok(stdout),
            Ok(Exit::Exited(_)) => stderr.trim().to_str_lossy().into_owned(),
            Ok(_) => "it took more than 15 minutes".into(),
            Err(error) => format!("it could not be started: {error}"),
        };
        Err(Error::Unavailable(format!("git failed in {}: {reason}", self.root.display())))
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.run(self.command(arguments), Vec::new())?.trim_end().to_str_lossy().into_owned())
    }

    /// The tree that committing all unignored files would give.
    pub fn working_tree(&self) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let private = self.with_private_index(scratch.path())?;
        private.text(&["add", "--all"])?;
        private.text(&["write-tree"])
    }

    /// Updates these paths in the index, whatever ignores them, and returns its tree.
    pub fn stage(&self, gone: &[RepoPath], present: &[RepoPath]) -> Result<String> {
        for (paths, flags) in [(gone, &["--force-remove"][..]), (present, &["--add", "--replace"])] {
            if !paths.is_empty() {
                let list = paths.iter().flat_map(|path| [path.as_bytes(), b"\0"]).flatten().copied().collect();
                self.run(self.command(["update-index"].iter().chain(flags).chain(&["-z", "--stdin"])), list)?;
            }
        }
        self.text(&["write-tree"])
    }

    pub fn patch(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        let flags =
            ["diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv"];
        self.run(self.command(flags.iter().chain(&[from, to])), Vec::new())
    }

    /// Changes all of the patch's files or none, and never the index.
    pub fn apply(&self, patch: Vec<u8>, flags: &[&str]) -> Result<()> {
        self.run(self.command(["apply", "--whitespace=nowarn"].iter().chain(flags)), patch).map(drop)
    }
}
